//! The history that an agent replays when it takes up a conversation, and its way into the log.

use std::path::PathBuf;

use agent_client_protocol::v1::schema::{SessionUpdate, ToolCallUpdate};
use anyhow::{Context, Result};
use serde_json::Value;
use ws_log::event::{Block, Call, CallStatus, Event, Reply, Stop, ToolResult};
use ws_log::outside::PendingAdoption;
use ws_log::{CallKey, EventId};

use super::AcpHost;
use super::calls::{Pending, Reported, amended, text_of};
use super::dialect::Dialect;
use super::readable;

pub struct History {
    dialect: Dialect,
    cwd: PathBuf,
    entries: Vec<Entry>,
    /// The id of the message that the last piece of text was part of, where the agent gives ids.
    last_message: Option<String>,
}

enum Entry {
    Prompt(String),
    Thinking(String),
    Text(String),
    Call(Box<ReplayedCall>),
}

#[derive(Default)]
struct ReplayedCall {
    call: Call,
    pending: Pending,
    reported: Option<Reported>,
}

impl History {
    pub fn new(dialect: Dialect, cwd: PathBuf) -> Self {
        Self { dialect, cwd, entries: Vec::new(), last_message: None }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn add(&mut self, update: SessionUpdate) {
        let (chunk, entry): (_, fn(String) -> Entry) = match update {
            SessionUpdate::UserMessageChunk(chunk) => (chunk, Entry::Prompt),
            SessionUpdate::AgentThoughtChunk(chunk) => (chunk, Entry::Thinking),
            SessionUpdate::AgentMessageChunk(chunk) => (chunk, Entry::Text),
            SessionUpdate::ToolCall(call) => return self.add_to_call(&call.into()),
            SessionUpdate::ToolCallUpdate(update) => return self.add_to_call(&update),
            _ => return,
        };
        let piece = text_of(&chunk.content);
        if self.dialect.is_replayed_noise(&piece) {
            return;
        }
        let message = chunk.message_id.map(|id| id.to_string());
        let is_same_message = message == self.last_message;
        self.last_message = message;
        match (self.entries.last_mut(), entry(piece)) {
            (Some(Entry::Prompt(text)), Entry::Prompt(piece))
            | (Some(Entry::Thinking(text)), Entry::Thinking(piece))
            | (Some(Entry::Text(text)), Entry::Text(piece))
                if is_same_message =>
            {
                *text += &piece;
            }
            (_, entry) => self.entries.push(entry),
        }
    }

    fn add_to_call(&mut self, update: &ToolCallUpdate) {
        let id = update.tool_call_id.to_string();
        let is_it = |entry: &Entry| matches!(entry, Entry::Call(replayed) if replayed.call.id == id);
        let place = self.entries.iter().rposition(is_it).unwrap_or(self.entries.len());
        if place == self.entries.len() {
            let call = Call { id, ..Call::default() };
            self.entries.push(Entry::Call(Box::new(ReplayedCall { call, ..ReplayedCall::default() })));
        }
        let Entry::Call(replayed) = &mut self.entries[place] else { return };
        replayed.call = amended(replayed.call.clone(), update);
        replayed.pending.take_output(update, &replayed.call, &self.cwd);
        replayed.reported = Reported::by(update.fields.status).or(replayed.reported);
    }

    /// Stores what an earlier try has not. It goes an entry at a time, so that a long history holds nothing up.
    pub async fn store(self, host: &dyn AcpHost, model: &str) -> Result<()> {
        let reply = |block| {
            Event::Reply(Reply { model: model.into(), blocks: vec![block], stop: Stop::Partial, ..Reply::default() })
        };
        for entry in self.entries.into_iter().skip(adoption(host)?.stored) {
            match entry {
                Entry::Prompt(text) => {
                    let text = readable::prompt(&text).into();
                    host.record(Event::Prompt { queued: EventId::default(), text })?;
                }
                Entry::Thinking(text) => host.record(reply(Block::Thinking { text, raw: Value::Null }))?,
                Entry::Text(text) => host.record(reply(Block::Text(text)))?,
                Entry::Call(replayed) => {
                    let result = replayed.result();
                    host.record(reply(Block::Call(replayed.call)))?;
                    let call = CallKey { reply: adoption(host)?.last_reply, index: 0 };
                    host.record(Event::ToolFinished { call, result })?;
                }
            }
            tokio::task::yield_now().await;
        }
        Ok(())
    }
}

impl ReplayedCall {
    fn result(&self) -> ToolResult {
        let mut result = self.pending.result(&self.call, self.reported.unwrap_or(Reported::Completed));
        if self.reported.is_none() {
            result.ending = CallStatus::Unknown;
        }
        result
    }
}

fn adoption(host: &dyn AcpHost) -> Result<PendingAdoption> {
    host.ledger().borrow().outside.adoption.clone().context("no conversation is being taken up")
}
