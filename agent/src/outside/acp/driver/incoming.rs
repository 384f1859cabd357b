//! What the driver makes of each line from the agent.

use std::sync::Arc;

use agent_client_protocol::v1::schema::{
    Error, ErrorCode, PlanEntry, PlanEntryStatus, PromptResponse, SessionNotification, SessionUpdate, StopReason,
    ToolCallStatus, ToolCallUpdate, UsageUpdate,
};
use anyhow::Result;
use serde_json::{Value, from_value};
use tokio::time::Instant;
use tracing::debug;
use ws_pty::pipes::MAX_KEPT_BYTES;
use ws_pty::protocol::Status;

use super::Driver;
use crate::outside::acp::calls::{Reported, amended, has_arguments, text_of};
use crate::outside::acp::channel::Incoming;
use crate::outside::acp::services::Delivery;
use crate::outside::acp::{handshake, offer, usage};
use crate::tools::report;
use crate::{Progress, outside};
use ws_log::event::Block;
use ws_log::event::Call;
use ws_log::event::CallStatus;
use ws_log::event::Event;
use ws_log::event::Reply;
use ws_log::event::Spent;
use ws_log::event::Step;
use ws_log::event::StepStatus;
use ws_log::event::Stop;
use ws_log::event::Usage;
use ws_log::ledger::OpenCall;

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
pub(super) struct PromptEnd {
    /// A prompt that was cancelled, or that failed, has no reason for stopping.
    pub stop: Option<Stop>,
    pub failure: Option<String>,
    pub usage: Option<Usage>,
}

impl Driver<'_> {
    pub(super) async fn hear(&mut self, incoming: Incoming) -> Result<()> {
        self.heard_at = Instant::now();
        let delivery = if self.channel.line <= self.host.heard() { Delivery::Repeat } else { Delivery::First };
        match incoming {
            Incoming::Request { id, method, params } => self.serve(id, method, params, delivery).await?,
            _ if delivery == Delivery::Repeat => {}
            Incoming::Response { id, result } => self.take_response(&id, result).await?,
            Incoming::Notification { method, params } if method == "session/update" => {
                let conversation = self.host.ledger().borrow().outside.conversation.clone().unwrap_or_default();
                match from_value::<SessionNotification>(params) {
                    Ok(notification) if *notification.session_id.0 == conversation => {
                        self.take_update(notification.update).await?
                    }
                    Ok(_) => {}
                    // The error would quote what the agent said.
                    Err(_) => debug!(line = self.channel.line, "an agent's update is of an unknown form"),
                }
            }
            Incoming::Notification { .. } | Incoming::Junk => {}
        }
        if self.channel.unreleased > MAX_KEPT_BYTES / 4 {
            self.commit(Vec::new())?;
        }
        if self.draft.is_empty() {
            self.channel.release().await;
        }
        Ok(())
    }

    /// Stores the draft, then `events`, and that the log has everything up to this line.
    pub(super) fn commit(&mut self, mut events: Vec<Event>) -> Result<()> {
        let mut blocks = std::mem::take(&mut self.draft);
        blocks.retain(|block| !matches!(block, Block::Text(text) if text.trim().is_empty()));
        // The server has stored what was streamed before an interrupt.
        if !blocks.is_empty() && self.is_listening() {
            let reply = Reply { model: self.profile.name.clone(), blocks, stop: Stop::Partial, ..Reply::default() };
            events.insert(0, Event::Reply(reply));
        }
        self.host.record_heard(events, self.channel.line.max(self.host.heard()))
    }

    fn is_listening(&self) -> bool {
        self.handed().is_some_and(|handed| !handed.is_cancelled)
    }

    /// Opens a turn for an agent that speaks up by itself. Returns false when what it says is for a turn that has ended.
    pub(super) fn listen(&mut self) -> Result<bool> {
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

    async fn take_update(&mut self, update: SessionUpdate) -> Result<()> {
        match update {
            SessionUpdate::AgentMessageChunk(chunk) if self.listen()? => {
                let piece = text_of(&chunk.content);
                self.host.show(Progress::Text(&piece));
                match self.draft.last_mut() {
                    Some(Block::Text(text)) => *text += &piece,
                    _ => self.draft.push(Block::Text(piece)),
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
            other => {
                let known = self.host.ledger().borrow().outside.offer.clone();
                let mut offer = (*known).clone();
                offer::update(&mut offer, &other);
                if offer != *known {
                    self.host
                        .record(Event::Outside(outside::Event::Offered { offer: Arc::new(offer), settled: None }))?;
                }
            }
        }
        Ok(())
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

    pub(super) fn open_call(&self, id: &str) -> Option<OpenCall> {
        self.host.ledger().borrow().calls().iter().find(|open| open.call.id == id).cloned()
    }

    /// Returns the call, if it is open afterwards.
    pub(super) async fn start_or_update_call(&mut self, update: ToolCallUpdate) -> Result<Option<OpenCall>> {
        let id = update.tool_call_id.to_string();
        if self.open_call(&id).is_some() {
            return self.update_call(update).await;
        }
        self.draft.push(Block::Call(amended(Call { id, ..Call::default() }, &update)));
        self.commit(Vec::new())?;
        self.is_past_limit |= self.host.limit_reached()?.is_some();
        self.take_progress(update).await
    }

    /// Returns the call, if it is open afterwards. An update of a call that is not open is passed over.
    pub(super) async fn update_call(&mut self, update: ToolCallUpdate) -> Result<Option<OpenCall>> {
        let Some(OpenCall { key, call, .. }) = self.open_call(&update.tool_call_id.0) else { return Ok(None) };
        let now = amended(call.clone(), &update);
        let is_renamed = now.name != call.name || now.subject != call.subject;
        if is_renamed || (!has_arguments(&call) && now != call) {
            self.commit(vec![Event::CallAmended { call: key, now }])?;
        }
        self.take_progress(update).await
    }

    /// Takes in a call's output and its status.
    async fn take_progress(&mut self, update: ToolCallUpdate) -> Result<Option<OpenCall>> {
        let Some(open) = self.open_call(&update.tool_call_id.0) else { return Ok(None) };
        if !open.started {
            let why = format!("{}'s own rules", self.profile.name);
            self.host.record(Event::ToolStarted { call: open.key, why })?;
        }
        let shim = self.shim();
        let pending = self.pending.entry(open.key).or_default();
        pending.apply(&update, &open, &self.host.ledger().borrow().place.cwd, shim);
        pending.show().await;
        match update.fields.status {
            Some(ToolCallStatus::Completed) => self.finish_call(&open, Reported::Completed).await?,
            Some(ToolCallStatus::Failed) => self.finish_call(&open, Reported::Failed).await?,
            _ => return Ok(Some(open)),
        }
        Ok(None)
    }

    async fn finish_call(&mut self, open: &OpenCall, reported: Reported) -> Result<()> {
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
        let result = pending.finish(open, reported).await;
        let mut events = Vec::new();
        // An interrupt may have closed it meanwhile.
        if self.open_call(&open.call.id).is_some() {
            events.push(Event::ToolFinished { call: open.key, result });
        }
        self.commit(events)
    }

    async fn take_response(&mut self, id: &str, result: Result<Value, Error>) -> Result<()> {
        let Ok(id) = id.parse() else { return Ok(()) };
        let Some(handed) = self.handed().filter(|handed| handed.id == id) else {
            return self.settle(id, result.map_err(|error| handshake::explain(&self.profile, &error)));
        };
        let was_cancelled = self.cancelled_at.is_some() || handed.is_cancelled;
        let response = result.and_then(|value| from_value::<PromptResponse>(value).map_err(Error::into_internal_error));
        let stop = match response.as_ref().map(|response| response.stop_reason) {
            Ok(StopReason::MaxTokens | StopReason::MaxTurnRequests) => Some(Stop::OutputLimit),
            Ok(StopReason::Refusal) => Some(Stop::Refused),
            Ok(StopReason::Cancelled) | Err(_) if was_cancelled => None,
            Ok(StopReason::Cancelled) => Some(Stop::Interrupted),
            Ok(_) => Some(Stop::Finished),
            Err(error) if error.code == ErrorCode::RequestCancelled => Some(Stop::Interrupted),
            // It reads its login when it starts, so the next try needs a new process.
            Err(error) if error.code == ErrorCode::AuthRequired => {
                anyhow::bail!(handshake::explain(&self.profile, error))
            }
            Err(error) => {
                let failure = Some(handshake::explain(&self.profile, error));
                return self.finish_prompt(PromptEnd { failure, ..PromptEnd::default() }).await;
            }
        };
        let usage = response.ok().and_then(|response| response.usage).map(|reported| usage::of(&reported));
        let usage = usage.filter(|usage| *usage != Usage::default());
        self.finish_prompt(PromptEnd { stop, failure: None, usage }).await
    }

    /// Ends the prompt. A command that the agent has left running is not ours to stop.
    pub(super) async fn finish_prompt(&mut self, PromptEnd { stop, failure, usage }: PromptEnd) -> Result<()> {
        let mut events = Vec::new();
        if self.is_listening() && failure.is_none() {
            let calls = self.host.ledger().borrow().calls().to_vec();
            for open in &calls {
                let pending = self.pending.remove(&open.key).unwrap_or_default();
                let mut result = pending.finish(open, Reported::Completed).await;
                if stop.is_none() || open.open_question().is_some() {
                    result.ending = CallStatus::Interrupted;
                }
                events.push(Event::ToolFinished { call: open.key, result });
            }
        }
        if self.profile.counts_last_request_only() && self.handed().is_some_and(|handed| handed.has_calls) {
            events.push(Event::Spent(Spent { is_uncounted: true, ..Spent::default() }));
        } else if usage.is_some() {
            events.push(Event::Spent(Spent { usage, ..Spent::default() }));
        }
        events.push(Event::Outside(outside::Event::Returned { stop, failure }));
        self.cancelled_at = None;
        self.is_past_limit = false;
        self.commit(events)
    }
}
