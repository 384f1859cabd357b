//! What the link makes of each line from the agent.

use std::sync::Arc;

use agent_client_protocol::v1::schema::{
    Error, ErrorCode, PlanEntryStatus, PromptResponse, RequestId, RequestPermissionRequest, SessionNotification,
    SessionUpdate, StopReason, ToolCallStatus, ToolCallUpdate, UsageUpdate,
};
use anyhow::Result;
use futures_util::FutureExt;
use serde_json::{Value, from_value};
use tokio::time::Instant;
use ws_pty::pipes::MAX_KEPT_BYTES;
use ws_pty::protocol::Status;

use super::Link;
use crate::event::{Answer, Block, Call, Ending, Event, Reply, Spent, Step, StepStatus, Stop, ToolResult, Usage};
use crate::ledger::OpenCall;
use crate::outside::acp::calls::{amended, text_of};
use crate::outside::acp::channel::Incoming;
use crate::outside::acp::offer;
use crate::outside::acp::{handshake, permission, services, usage};
use crate::safety::policy::Verdict;
use crate::tools::report;
use crate::{Progress, outside};

/// How long a command's keeper may be behind the agent's word that the command has ended.
const KEEPER_LAG_MS: u64 = 500;

impl Link<'_> {
    pub(super) async fn hear(&mut self, incoming: Incoming) -> Result<()> {
        self.heard_at = Instant::now();
        let is_repeat = self.channel.line <= self.stage.heard();
        match incoming {
            Incoming::Request { id, method, params } => self.serve(id, method, params, is_repeat).await?,
            _ if is_repeat => {}
            Incoming::Response { id, result } => self.take_response(&id, result).await?,
            Incoming::Notification { method, params } if method == "session/update" => {
                let own = self.stage.ledger().borrow().outside.conversation.clone().unwrap_or_default();
                if let Some(it) = from_value::<SessionNotification>(params).ok().filter(|it| *it.session_id.0 == own) {
                    self.take_update(it.update).await?;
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
    pub(super) fn commit(&mut self, events: Vec<Event>) -> Result<()> {
        let mut blocks = std::mem::take(&mut self.draft);
        blocks.retain(|block| !matches!(block, Block::Text(text) if text.trim().is_empty()));
        let reply = Reply { model: self.profile.name.clone(), blocks, stop: Stop::Partial, ..Reply::default() };
        // The server has stored what was streamed before an interrupt.
        let reply = (!reply.blocks.is_empty() && self.is_listening()).then_some(Event::Reply(reply));
        self.stage.record_heard(reply.into_iter().chain(events).collect(), self.channel.line.max(self.stage.heard()))
    }

    fn is_listening(&self) -> bool {
        self.handed().is_some_and(|handed| !handed.is_cancelled)
    }

    /// Opens a turn for an agent that speaks up by itself. False when what it says is for one that has ended.
    fn listen(&mut self) -> Result<bool> {
        if self.handed().is_none() && self.stage.ledger().borrow().turn.is_none() {
            let own = [outside::Event::Handed { text: String::new() }, outside::Event::Delivered].map(Event::Outside);
            let events = [Event::TurnStarted { unattended: false }].into_iter().chain(own).collect();
            self.stage.record_heard(events, self.stage.heard())?;
        }
        Ok(self.is_listening())
    }

    async fn take_update(&mut self, update: SessionUpdate) -> Result<()> {
        match update {
            SessionUpdate::AgentMessageChunk(chunk) if self.listen()? => {
                let piece = text_of(&chunk.content);
                self.stage.show(Progress::Text(&piece));
                match self.draft.last_mut() {
                    Some(Block::Text(text)) => *text += &piece,
                    _ => self.draft.push(Block::Text(piece)),
                }
            }
            SessionUpdate::AgentThoughtChunk(chunk) if self.listen()? => {
                let piece = text_of(&chunk.content);
                self.stage.show(Progress::Thinking(&piece));
                match self.draft.last_mut() {
                    Some(Block::Thinking { text, .. }) => *text += &piece,
                    _ => self.draft.push(Block::Thinking { text: piece, raw: Value::Null }),
                }
            }
            SessionUpdate::ToolCall(call) if self.listen()? => _ = self.take_call(call.into(), true).await?,
            SessionUpdate::ToolCallUpdate(update) => _ = self.take_call(update, false).await?,
            SessionUpdate::Plan(plan) => {
                let status = |status| match status {
                    PlanEntryStatus::Completed => StepStatus::Completed,
                    PlanEntryStatus::InProgress => StepStatus::InProgress,
                    _ => StepStatus::Pending,
                };
                let steps =
                    plan.entries.into_iter().map(|it| Step { step: it.content, status: status(it.status) }).collect();
                self.commit(vec![Event::Planned { steps }])?;
            }
            SessionUpdate::Notice(notice) => {
                let text =
                    [Some(notice.title), notice.description].into_iter().flatten().collect::<Vec<_>>().join(": ");
                self.commit(vec![Event::Notice { text }])?;
            }
            SessionUpdate::UsageUpdate(update) => self.take_gauge(update)?,
            other => {
                let known = self.stage.ledger().borrow().outside.offer.clone();
                let mut offer = (*known).clone();
                offer::update(&mut offer, &other);
                if offer != *known {
                    self.stage
                        .record(Event::Outside(outside::Event::Offered { offer: Arc::new(offer), settled: None }))?;
                }
            }
        }
        Ok(())
    }

    /// Its cost is the conversation's so far, so hearing it twice changes nothing.
    fn take_gauge(&mut self, update: UsageUpdate) -> Result<()> {
        let (known, dollars) = {
            let ledger = self.stage.ledger();
            let ledger = ledger.borrow();
            (ledger.context_tokens.zip(ledger.context_window), ledger.dollars - ledger.outside.earlier_dollars)
        };
        let cost = update.cost.filter(|cost| cost.currency == "USD").map(|cost| (cost.amount - dollars).max(0.0));
        let context = Some((update.used, update.size)).filter(|now| now.0 > 0 && Some(*now) != known);
        if cost.is_some() || context.is_some() {
            self.stage.record(Event::Spent(Spent { cost, context, ..Spent::default() }))?;
        }
        Ok(())
    }

    fn open_call(&self, id: &str) -> Option<OpenCall> {
        self.stage.ledger().borrow().calls().iter().find(|open| open.call.id == id).cloned()
    }

    /// Gives the call, if it is open afterwards.
    async fn take_call(&mut self, update: ToolCallUpdate, may_be_new: bool) -> Result<Option<OpenCall>> {
        let id = update.tool_call_id.to_string();
        match self.open_call(&id) {
            None if may_be_new => {
                self.draft.push(Block::Call(amended(Call { id: id.clone(), ..Call::default() }, &update)));
                self.commit(Vec::new())?;
                self.is_past_limit |= self.stage.limit_reached()?.is_some();
            }
            Some(OpenCall { key, call, .. }) => {
                let now = amended(call.clone(), &update);
                if (&now.name, &now.subject) != (&call.name, &call.subject) || call.arguments.len() <= 2 && now != call
                {
                    self.commit(vec![Event::CallAmended { call: key, now }])?;
                }
            }
            None => {}
        }
        let Some(open) = self.open_call(&id) else { return Ok(None) };
        if !open.started {
            self.stage
                .record(Event::ToolStarted { call: open.key, why: format!("{}'s own rules", self.profile.name) })?;
        }
        let pending = self.pending.entry(open.key).or_default();
        pending.take(&update, &open, &self.stage.ledger().borrow().place.cwd, self.profile.recipe.is_some());
        pending.show().await;
        let Some(status @ (ToolCallStatus::Completed | ToolCallStatus::Failed)) = update.fields.status else {
            return Ok(Some(open));
        };
        let mut pending = self.pending.remove(&open.key).unwrap_or_default();
        if let Some(terminal) = open.terminal.filter(|_| pending.view.is_none()) {
            let (terminal, _) = self.stage.terminal(terminal)?;
            report::wait(&terminal, KEEPER_LAG_MS, Status::has_ended).await;
            pending.exit = terminal.snapshot().await.ok().and_then(|snapshot| snapshot.status.exit).or(pending.exit);
        }
        let result = pending.finish(&open, status == ToolCallStatus::Failed).await;
        let is_open = self.open_call(&id).is_some();
        self.commit(is_open.then_some(Event::ToolFinished { call: open.key, result }).into_iter().collect())?;
        Ok(None)
    }

    async fn serve(&mut self, id: RequestId, method: String, params: Value, is_repeat: bool) -> Result<()> {
        self.channel.hold().await;
        let (stage, line) = (self.stage, self.channel.line);
        if method != "session/request_permission" {
            self.commit(Vec::new())?;
            self.serving
                .push(async move { (line, id, services::serve(stage, &method, params, is_repeat).await) }.boxed());
            return Ok(());
        }
        let Ok(RequestPermissionRequest { mut tool_call, options, .. }) = from_value(params) else {
            return self.channel.answer(line, id, Err(Error::invalid_params())).await;
        };
        // One answer must not serve two questions, so a second one about a call is a call of its own.
        let apart = format!("{} {line}", tool_call.tool_call_id);
        let has_question = self.open_call(&tool_call.tool_call_id.0).is_some_and(|open| open.open_question().is_some());
        let is_apart = self.open_call(&apart).is_some() || has_question && !is_repeat;
        if is_apart {
            tool_call.tool_call_id = apart.into();
        }
        tool_call.fields.status = Some(ToolCallStatus::Pending);
        let may_be_new = self.listen()?;
        let open = self.take_call(tool_call, may_be_new).await?;
        let (mut settled, key) = (None, open.as_ref().map(|open| open.key));
        if let Some(OpenCall { key: call, call: made, .. }) = open.filter(|open| !is_repeat || open.question.is_none())
        {
            let diff = self.pending.get(&call).and_then(|pending| pending.diff.clone());
            match permission::judge(&stage.policy().await?, &made, diff, &options) {
                Verdict::Ask(question) => self.commit(vec![Event::Asked { call, question }])?,
                Verdict::Allow(why) => {
                    self.commit(vec![Event::ToolStarted { call, why }])?;
                    settled = Some(Answer::Approved);
                }
                Verdict::Refuse(why) => {
                    let result = ToolResult {
                        remark: why.clone(),
                        ..ToolResult::new(Ending::Denied, format!("Denied: {why}."))
                    };
                    self.commit(vec![Event::ToolFinished { call, result }])?;
                    settled = Some(Answer::Denied);
                }
            }
        }
        let answering = async move {
            let answer = match key.filter(|_| settled.is_none()) {
                Some(call) => permission::answer(stage, call).await,
                None => settled,
            };
            if let Some(call) = key.filter(|call| is_apart && stage.ledger().borrow().call(*call).is_some()) {
                _ = stage.record(Event::ToolFinished { call, result: ToolResult::default() });
            }
            (line, id, serde_json::to_value(permission::response(answer, &options)).map_err(Error::into_internal_error))
        };
        self.serving.push(answering.boxed());
        Ok(())
    }

    async fn take_response(&mut self, id: &str, result: Result<Value, Error>) -> Result<()> {
        let (Ok(id), handed) = (id.parse(), self.handed()) else { return Ok(()) };
        let Some(handed) = handed.filter(|handed| handed.id == id) else {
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
            Err(error) => return self.finish(None, Some(handshake::explain(&self.profile, error)), None).await,
        };
        let usage = response.ok().and_then(|response| response.usage).map(|reported| usage::of(&reported));
        self.finish(stop, None, usage.filter(|usage| *usage != Usage::default())).await
    }

    /// Ends the prompt. A command that the agent has left running is not ours to stop.
    pub(super) async fn finish(
        &mut self,
        stop: Option<Stop>,
        failure: Option<String>,
        usage: Option<Usage>,
    ) -> Result<()> {
        let mut events = Vec::new();
        let calls = self.stage.ledger().borrow().calls().to_vec();
        for open in calls.iter().filter(|_| self.is_listening() && failure.is_none()).collect::<Vec<_>>() {
            let mut result = self.pending.remove(&open.key).unwrap_or_default().finish(open, false).await;
            if stop.is_none() || open.open_question().is_some() {
                result.ending = Ending::Interrupted;
            }
            events.push(Event::ToolFinished { call: open.key, result });
        }
        let is_partial =
            self.profile.counts_last_request_only() && self.handed().is_some_and(|handed| handed.has_calls);
        let spent = Spent { usage: usage.filter(|_| !is_partial), is_uncounted: is_partial, ..Spent::default() };
        events.extend((spent != Spent::default()).then_some(Event::Spent(spent)));
        events.push(Event::Outside(outside::Event::Returned { stop, failure }));
        (self.cancelled_at, self.is_past_limit) = (None, false);
        self.commit(events)
    }
}
