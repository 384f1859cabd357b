//! One conversation of an agent's process, the main one or a sub-agent's: its updates, as events of its own log.
//!
//! Each has its own count of the lines that it has stored, so one that commits does not cut another's draft short.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use agent_client_protocol::v1::schema::{
    PlanEntry, PlanEntryStatus, SessionUpdate, ToolCallContent, ToolCallUpdate, UsageUpdate,
};
use anyhow::Result;
use serde_json::Value;
use tokio::time::Instant;
use tracing::debug;
use ws_log::CallKey;
use ws_log::event::{AgentKind, Block, Call, CallStatus, Event, Outcome, Reply, Spent, Step, StepStatus, Stop, Usage};
use ws_log::ledger::OpenCall;
use ws_pty::protocol::Status;

use crate::Progress;
use crate::outside::acp::calls::{Pending, Reported, Shim, amended, has_arguments, text_of};
use crate::outside::acp::services::Delivery;
use crate::outside::acp::{AcpHost, Dialect, Offer, offer};
use crate::outside::{self, Handed, Profile};
use crate::tools::{self, report};

/// How long a command's keeper may be behind the agent's word that the command has ended.
const KEEPER_LAG_MS: u64 = 500;

fn step_of(entry: PlanEntry) -> Step {
    let status = match entry.status {
        PlanEntryStatus::Completed => StepStatus::Completed,
        PlanEntryStatus::InProgress => StepStatus::InProgress,
        _ => StepStatus::Pending,
    };
    Step { step: entry.content, status }
}

/// How a prompt came back.
#[derive(Default)]
pub struct PromptEnd {
    /// A prompt that was cancelled, or that failed, has no reason for stopping.
    pub stop: Option<Stop>,
    pub failure: Option<String>,
    pub usage: Option<Usage>,
}

impl PromptEnd {
    pub fn finished() -> Self {
        Self { stop: Some(Stop::Finished), ..Self::default() }
    }
}

/// The whole text of a file, as a call has written it.
pub struct WrittenFile {
    pub path: PathBuf,
    pub text: String,
}

/// A command with a view, which the agent has left running beyond its prompt.
struct BackgroundCommand {
    call: Call,
    pending: Pending,
}

pub struct Conversation {
    pub host: Arc<dyn AcpHost>,
    profile: Arc<Profile>,
    /// The agent's own id for it.
    pub id: String,
    /// The number of the last line that was for this conversation.
    line: u64,
    /// What the agent has said since the last stored event.
    draft: Vec<Block>,
    pub pending: HashMap<CallKey, Pending>,
    background: Vec<BackgroundCommand>,
    /// A request about a plan may name this file and say no more.
    pub last_markdown: Option<WrittenFile>,
    pub cancelled_at: Option<Instant>,
    pub is_past_limit: bool,
    pub heard_at: Instant,
}

impl Conversation {
    pub fn new(host: Arc<dyn AcpHost>, profile: Arc<Profile>) -> Self {
        let id = host.ledger().borrow().outside.conversation.clone().unwrap_or_default();
        Self {
            line: host.heard(),
            host,
            profile,
            id,
            draft: Vec::new(),
            pending: HashMap::new(),
            background: Vec::new(),
            last_markdown: None,
            cancelled_at: None,
            is_past_limit: false,
            heard_at: Instant::now(),
        }
    }

    /// Notes that a line is for this conversation, and tells whether its log has that line already.
    pub fn receive(&mut self, line: u64) -> Delivery {
        self.heard_at = Instant::now();
        self.line = self.line.max(line);
        if line <= self.host.heard() { Delivery::Repeat } else { Delivery::First }
    }

    pub fn has_draft(&self) -> bool {
        !self.draft.is_empty()
    }

    fn is_sub_agent(&self) -> bool {
        matches!(self.host.ledger().borrow().kind, AgentKind::AcpSubAgent(_))
    }

    fn shim(&self) -> Shim {
        if self.profile.recipe.is_some() { Shim::Expected } else { Shim::Absent }
    }

    /// Returns the prompt that is open. This is asked for every line, so the text is cut to its first character.
    ///
    /// The text is empty where the agent spoke up by itself.
    pub fn handed(&self) -> Option<Handed> {
        let ledger = self.host.ledger();
        let ledger = ledger.borrow();
        let handed = ledger.outside.handed.as_ref()?;
        Some(Handed { text: handed.text.chars().take(1).collect(), ..*handed })
    }

    /// Stores the draft, then `events`, and that the log has everything up to this line.
    pub fn commit(&mut self, mut events: Vec<Event>) -> Result<()> {
        let mut blocks = std::mem::take(&mut self.draft);
        blocks.retain(|block| !matches!(block, Block::Text(text) if text.trim().is_empty()));
        // The server has stored what was streamed before an interrupt.
        if !blocks.is_empty() && self.is_listening() {
            let reply = Reply { model: self.profile.name.clone(), blocks, stop: Stop::Partial, ..Reply::default() };
            events.insert(0, Event::Reply(reply));
        }
        self.host.record_heard(events, self.line)
    }

    pub fn is_listening(&self) -> bool {
        self.handed().is_some_and(|handed| !handed.is_cancelled)
    }

    /// Opens a turn for an agent that speaks up by itself. Returns false when what it says is for a turn that has ended.
    pub fn listen(&mut self) -> Result<bool> {
        if self.handed().is_none() && self.host.ledger().borrow().turn.is_none() {
            let events = vec![
                Event::TurnStarted { unattended: false },
                Event::Outside(outside::Event::Handed { text: String::new() }),
                Event::Outside(outside::Event::Delivered),
            ];
            self.host.record_heard(events, self.host.heard())?;
        }
        Ok(self.is_listening())
    }

    pub async fn take_update(&mut self, update: SessionUpdate) -> Result<()> {
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => {
                let piece = text_of(&chunk.content);
                if let Some(mode) = Dialect::of(&self.profile).mode_in_message(&piece) {
                    self.change_offer(|offer| offer::set_mode(offer, mode))?;
                } else if self.listen()? {
                    self.say(piece);
                }
            }
            SessionUpdate::AgentThoughtChunk(chunk) if self.listen()? => {
                let piece = text_of(&chunk.content);
                self.host.show(Progress::Thinking(&piece));
                match self.draft.last_mut() {
                    Some(Block::Thinking { text, .. }) => *text += &piece,
                    _ => self.draft.push(Block::Thinking { text: piece, raw: Value::Null }),
                }
            }
            SessionUpdate::ToolCall(call) if self.listen()? => {
                self.start_or_update_call(call.into()).await?;
            }
            SessionUpdate::ToolCallUpdate(update) => {
                self.update_call(update).await?;
            }
            SessionUpdate::Plan(plan) => {
                let steps = plan.entries.into_iter().map(step_of).collect();
                self.commit(vec![Event::Planned { steps }])?;
            }
            SessionUpdate::Notice(notice) => {
                let text = match notice.description {
                    Some(description) => format!("{}: {description}", notice.title),
                    None => notice.title,
                };
                self.commit(vec![Event::Notice { text }])?;
            }
            SessionUpdate::UsageUpdate(update) => self.take_usage(update)?,
            other => self.change_offer(|offer| offer::update(offer, &other))?,
        }
        Ok(())
    }

    pub fn say(&mut self, piece: String) {
        self.host.show(Progress::Text(&piece));
        match self.draft.last_mut() {
            Some(Block::Text(text)) => *text += &piece,
            _ => self.draft.push(Block::Text(piece)),
        }
    }

    fn change_offer(&self, change: impl FnOnce(&mut Offer)) -> Result<()> {
        let known = self.host.ledger().borrow().outside.offer.clone();
        let mut offer = (*known).clone();
        change(&mut offer);
        if offer == *known {
            return Ok(());
        }
        self.host.record(Event::Outside(outside::Event::Offered { offer: Arc::new(offer), settled: None }))
    }

    /// Its cost is the conversation's so far, so hearing it twice changes nothing.
    fn take_usage(&mut self, update: UsageUpdate) -> Result<()> {
        let ledger = self.host.ledger();
        let known_context = {
            let ledger = ledger.borrow();
            ledger.context_tokens.zip(ledger.context_window)
        };
        let known_dollars = {
            let ledger = ledger.borrow();
            ledger.dollars - ledger.outside.earlier_dollars
        };
        let cost = update.cost.filter(|cost| cost.currency == "USD").map(|cost| (cost.amount - known_dollars).max(0.0));
        let mut context = Some((update.used, update.size));
        if update.used == 0 || context == known_context {
            context = None;
        }
        if cost.is_some() || context.is_some() {
            self.host.record(Event::Spent(Spent { cost, context, ..Spent::default() }))?;
        }
        Ok(())
    }

    pub fn open_call(&self, id: &str) -> Option<OpenCall> {
        self.host.ledger().borrow().calls().iter().find(|open| open.call.id == id).cloned()
    }

    /// Stores a call as begun. Returns it, unless the turn has ended.
    pub fn add_call(&mut self, call: Call) -> Result<Option<OpenCall>> {
        let id = call.id.clone();
        self.draft.push(Block::Call(call));
        self.commit(Vec::new())?;
        self.started_call(&id)
    }

    fn started_call(&self, id: &str) -> Result<Option<OpenCall>> {
        let Some(open) = self.open_call(id) else { return Ok(None) };
        if !open.started {
            let why = format!("{}'s own rules", self.profile.name);
            self.host.record(Event::ToolStarted { call: open.key, why })?;
        }
        Ok(Some(open))
    }

    /// Returns the call, if it is open afterwards.
    pub async fn start_or_update_call(&mut self, update: ToolCallUpdate) -> Result<Option<OpenCall>> {
        let id = update.tool_call_id.to_string();
        if self.open_call(&id).is_some() {
            return self.update_call(update).await;
        }
        self.add_call(amended(Call { id, ..Call::default() }, &update))?;
        self.is_past_limit |= self.host.limit_reached()?.is_some();
        self.take_progress(update).await
    }

    /// Returns the call, if it is open afterwards.
    pub async fn update_call(&mut self, update: ToolCallUpdate) -> Result<Option<OpenCall>> {
        let Some(OpenCall { key, call, .. }) = self.open_call(&update.tool_call_id.0) else {
            self.update_background_command(&update).await;
            return Ok(None);
        };
        let now = amended(call.clone(), &update);
        let is_renamed = now.name != call.name || now.subject != call.subject;
        if is_renamed || (!has_arguments(&call) && now != call) {
            self.commit(vec![Event::CallAmended { call: key, now }])?;
        }
        self.take_progress(update).await
    }

    /// Takes in a call's output and its status.
    async fn take_progress(&mut self, update: ToolCallUpdate) -> Result<Option<OpenCall>> {
        let Some(open) = self.started_call(&update.tool_call_id.0)? else { return Ok(None) };
        for content in update.fields.content.iter().flatten() {
            if let ToolCallContent::Diff(diff) = content
                && diff.path.extension().is_some_and(|ending| ending == "md")
            {
                self.last_markdown = Some(WrittenFile { path: diff.path.clone(), text: diff.new_text.clone() });
            }
        }
        let shim = self.shim();
        let pending = self.pending.entry(open.key).or_default();
        pending.apply(&update, &open, &self.host.ledger().borrow().place.cwd, shim);
        pending.show().await;
        let Some(reported) = Reported::by(update.fields.status) else { return Ok(Some(open)) };
        self.finish_call(&open, reported).await?;
        Ok(None)
    }

    async fn update_background_command(&mut self, update: &ToolCallUpdate) {
        let Some(place) = self.background.iter().position(|it| it.call.id == *update.tool_call_id.0) else { return };
        let BackgroundCommand { call, pending } = &mut self.background[place];
        pending.take_output(update, call, &self.host.ledger().borrow().place.cwd);
        pending.show().await;
        if let Some(reported) = Reported::by(update.fields.status) {
            self.background.remove(place).pending.end_view(reported).await;
        }
    }

    pub async fn finish_call(&mut self, open: &OpenCall, reported: Reported) -> Result<()> {
        let mut pending = self.pending.remove(&open.key).unwrap_or_default();
        if let Some(terminal) = open.terminal
            && pending.view.is_none()
        {
            let (terminal, _) = self.host.terminal(terminal)?;
            report::wait(&terminal, KEEPER_LAG_MS, Status::has_ended).await;
            match terminal.snapshot().await {
                Ok(snapshot) => pending.exit = snapshot.status.exit.or(pending.exit),
                Err(error) => debug!(%error, "the terminal of an agent's command does not say how it ended"),
            }
        }
        pending.end_view(reported).await;
        let mut events = Vec::new();
        // An interrupt may have closed it meanwhile.
        if self.open_call(&open.call.id).is_some() {
            events.push(Event::ToolFinished { call: open.key, result: pending.result_of_open(open, reported) });
        }
        self.commit(events)
    }

    /// Ends the prompt. A command that the agent has left running is not ours to stop.
    pub async fn finish_prompt(&mut self, PromptEnd { stop, failure, usage }: PromptEnd) -> Result<()> {
        let mut events = Vec::new();
        if self.is_listening() && (failure.is_none() || self.is_sub_agent()) {
            let calls = self.host.ledger().borrow().calls().to_vec();
            for open in calls {
                events.push(self.close_call_left_open(open, stop).await);
            }
        }
        let is_counted_in_part = self.profile.counts_last_request_only() && !self.is_sub_agent();
        if is_counted_in_part && self.handed().is_some_and(|handed| handed.has_calls) {
            events.push(Event::Spent(Spent { is_uncounted: true, ..Spent::default() }));
        } else if usage.is_some() {
            events.push(Event::Spent(Spent { usage, ..Spent::default() }));
        }
        let outcome = match &failure {
            Some(failure) => Outcome::Failed(failure.clone()),
            None if stop.is_none() => Outcome::Interrupted,
            None => Outcome::Done,
        };
        events.push(Event::Outside(outside::Event::Returned { stop, failure }));
        // No task runs a sub-agent's turn, which the agent may open again with its very next line.
        if self.is_sub_agent() && self.is_listening() {
            events.push(Event::TurnEnded { outcome });
        }
        self.cancelled_at = None;
        self.is_past_limit = false;
        self.commit(events)
    }

    async fn close_call_left_open(&mut self, open: OpenCall, stop: Option<Stop>) -> Event {
        let mut pending = self.pending.remove(&open.key).unwrap_or_default();
        let mut result = pending.result_of_open(&open, Reported::Completed);
        if stop.is_none() || open.open_question().is_some() {
            result.ending = CallStatus::Interrupted;
            pending.end_view(Reported::Completed).await;
        } else if pending.view.is_some() {
            self.background.push(BackgroundCommand { call: open.call, pending });
        }
        Event::ToolFinished { call: open.key, result }
    }

    /// Gives a view to each command that has gone too long without a terminal. Returns when the next one is due.
    pub async fn open_due_views(&mut self, now: Instant) -> Result<Option<Instant>> {
        let ledger = self.host.ledger();
        let shim = self.shim();
        self.pending.retain(|key, _| ledger.borrow().call(*key).is_some());
        for (key, pending) in &mut self.pending {
            if pending.view_at.is_none_or(|due| due > now) {
                continue;
            }
            let Some(open) = ledger.borrow().call(*key).cloned() else { continue };
            if open.open_question().is_some() {
                pending.postpone_view(shim);
                continue;
            }
            pending.view_at = None;
            if open.terminal.is_none() {
                pending.view = Some(self.host.open_view(*key, &tools::subject(&open.call))?);
                pending.show().await;
            }
        }
        Ok(self.pending.values().filter_map(|pending| pending.view_at).min())
    }
}
