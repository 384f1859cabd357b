//! The sub-agents that an agent runs in its own process. Each is an agent of the session, with a log of its own.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::{Value, from_value};
use ws_log::event::{Call, CallStatus, Event, Spent, Stop, ToolResult, Usage};
use ws_log::{EventId, SessionId};

use super::conversation::{Conversation, PromptEnd};
use super::{Driver, MAIN};
use crate::outside;
use crate::outside::acp::calls::{SUB_AGENT, text_of};
use crate::outside::acp::dialect::{self, SubAgentUsage};
use crate::outside::acp::usage;
use crate::outside::watch::{items, text};

/// A sub-agent has this name until its agent gives it one.
const UNTITLED: &str = "sub-agent";

/// The latest report of a sub-agent's tokens. A reply that comes in parts is reported with each of them.
#[derive(Default)]
pub struct LastUsages(HashMap<SessionId, CountedReply>);

struct CountedReply {
    id: String,
    usage: Usage,
}

fn end_of(state: &Value) -> PromptEnd {
    let usage = from_value(state["usage"].clone()).ok().map(|reported| usage::of(&reported));
    match state["stopReason"].as_str() {
        Some("cancelled") => PromptEnd { usage, ..PromptEnd::default() },
        Some("error") => {
            let failure = state["error"]["message"].as_str().unwrap_or("the sub-agent failed");
            PromptEnd { stop: None, failure: Some(failure.into()), usage }
        }
        _ => PromptEnd { stop: Some(Stop::Finished), failure: None, usage },
    }
}

impl Driver<'_> {
    /// Takes a `subagent_update`, which has only what has changed, and comes in the conversation of the parent.
    pub(super) async fn update_sub_agent(&mut self, parent: usize, update: &Value) -> Result<()> {
        let Some(id) = update["sessionId"].as_str() else { return Ok(()) };
        let title = update["title"].as_str().filter(|title| !title.trim().is_empty());
        let place = match self.find(&update["sessionId"]) {
            Some(MAIN) => return Ok(()),
            Some(place) => place,
            None => self.add_sub_agent(parent, id, title.unwrap_or(UNTITLED))?,
        };
        if !self.is_new_to(place) {
            return Ok(());
        }
        let host = self.conversations[place].host.clone();
        if let Some(title) = title
            && host.ledger().borrow().name == UNTITLED
        {
            host.record(Event::Renamed { name: title.replace(char::is_control, " ") })?;
        }
        let handed = self.conversations[place].handed();
        match update["state"]["state"].as_str() {
            Some("running" | "requires_action") if handed.as_ref().is_none_or(|handed| handed.text.is_empty()) => {
                self.begin_work(parent, place, update["_meta"]["toolCallId"].as_str())
            }
            Some("idle" | "unknown") if handed.is_some() => self.end_work(parent, place, &update["state"]).await,
            _ => Ok(()),
        }
    }

    fn add_sub_agent(&mut self, parent: usize, id: &str, name: &str) -> Result<usize> {
        let connected =
            outside::Event::Connected { conversation: id.into(), can_resume: false, can_fork: false, steering: None };
        let host = self.conversations[parent].host.add_sub_agent(name, vec![Event::Outside(connected)])?;
        self.conversations.push(Conversation::new(host, self.profile.clone()));
        Ok(self.conversations.len() - 1)
    }

    /// Opens the sub-agent's turn, and gives its parent a call that leads to it. `call` is the agent's own, if it has one.
    fn begin_work(&mut self, parent: usize, place: usize, call: Option<&str>) -> Result<()> {
        let host = self.conversations[place].host.clone();
        let name = host.ledger().borrow().name.clone();
        let line = self.channel.line;
        let parent = &mut self.conversations[parent];
        let parents_ledger = parent.host.ledger();
        let has_call = parents_ledger.borrow().calls().running().any(|open| open.agent == Some(host.id()));
        if parent.is_listening() && !has_call {
            let id = format!("{SUB_AGENT} {line}");
            let new_call = Call { id, name: SUB_AGENT.into(), subject: Some(name.clone()), ..Call::default() };
            let mut events = Vec::new();
            let mut open = call.and_then(|id| parent.open_call(id));
            match &open {
                Some(own) => {
                    let now = Call { id: own.call.id.clone(), ..new_call };
                    events.push(Event::CallAmended { call: own.key, now });
                }
                None => open = parent.add_call(new_call)?,
            }
            events.extend(open.map(|open| Event::AgentStarted { call: open.key, agent: host.id() }));
            parent.commit(events)?;
        }
        let mut events = Vec::new();
        if host.ledger().borrow().turn.is_none() {
            let parents_ledger = parents_ledger.borrow();
            let unattended = parents_ledger.turn.as_ref().map_or(parents_ledger.was_unattended, |turn| turn.unattended);
            events.push(Event::TurnStarted { unattended });
        }
        events.push(Event::Outside(outside::Event::Handed { text: name }));
        events.push(Event::Outside(outside::Event::Delivered));
        self.conversations[place].commit(events)
    }

    async fn end_work(&mut self, parent: usize, place: usize, state: &Value) -> Result<()> {
        let end = end_of(state);
        let ending = match (&end.failure, end.stop) {
            (Some(_), _) => CallStatus::Failed,
            (None, None) => CallStatus::Interrupted,
            (None, Some(_)) => CallStatus::Done,
        };
        let failure = end.failure.clone();
        let sub_agent = &mut self.conversations[place];
        sub_agent.finish_prompt(end).await?;
        let agent = Some(sub_agent.host.id());
        let output = failure.unwrap_or_else(|| sub_agent.host.ledger().borrow().answer.clone());
        let parent = &mut self.conversations[parent];
        let call = parent.host.ledger().borrow().calls().running().find(|it| it.agent == agent).map(|it| it.key);
        match call {
            // This leaves the parent's draft whole, since the sub-agent may end in the middle of its sentence.
            Some(call) => parent.host.record(Event::ToolFinished { call, result: ToolResult::new(ending, output) }),
            None => Ok(()),
        }
    }

    /// Takes a `session_message`. A sub-agent's log gets its task and its report, and its parent's has the call.
    pub(super) fn take_message_between_agents(&mut self, place: usize, message: &Value) -> Result<()> {
        let blocks = items(&message["content"]).iter().filter_map(|block| from_value(block.clone()).ok());
        let text = blocks.map(|block| text_of(&block)).collect::<Vec<_>>().join("\n\n");
        if place == MAIN || text.is_empty() {
            return Ok(());
        }
        let recipient = self.find(&message["recipientSessionId"]);
        let parent = self.conversations[place].host.ledger().borrow().parent;
        let is_report = recipient.is_some_and(|recipient| Some(self.conversations[recipient].host.id()) == parent);
        let sub_agent = &mut self.conversations[place];
        if is_report && sub_agent.is_listening() {
            sub_agent.commit(Vec::new())?;
            sub_agent.say(text);
        } else if recipient == Some(place) {
            let mut events = vec![Event::Prompt { queued: EventId::default(), text }];
            if let Some(id) = message["messageId"].as_str() {
                events.push(Event::Outside(outside::Event::Tasked { message: id.into() }));
            }
            sub_agent.commit(events)?;
        }
        Ok(())
    }

    pub(super) fn take_claude_usage(&mut self, params: &Value) -> Result<()> {
        let Some(SubAgentUsage { task, reply, usage }) = dialect::claude_sub_agent_usage(params) else { return Ok(()) };
        let has_task = |it: &Conversation| it.host.ledger().borrow().outside.task_messages.contains(&task);
        match self.conversations.iter().rposition(has_task) {
            Some(place) => self.count_reply(place, reply, usage),
            None => Ok(()),
        }
    }

    pub(super) fn take_opencode_usage(&mut self, params: &Value) -> Result<()> {
        match self.find(&params["sessionId"]).zip(from_value(params["usage"].clone()).ok()) {
            Some((place, usage)) => self.count_reply(place, text(&params["reply"]), usage),
            None => Ok(()),
        }
    }

    /// Counts what a sub-agent's reply has used beyond what was last reported of it.
    fn count_reply(&mut self, place: usize, reply: String, usage: Usage) -> Result<()> {
        let agent = self.conversations[place].host.id();
        let before = self.last_usages.0.insert(agent, CountedReply { id: reply.clone(), usage });
        let counted = before.filter(|before| before.id == reply).map(|before| before.usage).unwrap_or_default();
        let more = usage.minus(counted);
        if !self.is_new_to(place) || more == Usage::default() {
            return Ok(());
        }
        self.conversations[place].commit(vec![Event::Spent(Spent { usage: Some(more), ..Spent::default() })])
    }
}
