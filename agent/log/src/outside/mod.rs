//! The events and the part of the ledger that only outside agents have.

mod offer;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::offer::{NotOffered, Offer, Role, Setting, Way};
use crate::event::{self, Call, Purpose, Record, Stop, Usage};
use crate::ledger::Ledger;
use crate::{CallKey, EventId};

/// What an agent's call is named when it runs a command.
pub const SHELL: &str = "shell";

/// Calls that may still get a terminal. A quick command's can arrive after its call has ended.
const MAX_UNLINKED: usize = 32;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "what", rename_all = "snake_case")]
pub enum Event {
    /// Stored before its process starts.
    Launched,
    /// `conversation` is its own id for the session.
    Connected {
        conversation: String,
        can_resume: bool,
    },
    /// With the choice that this answers.
    Offered {
        offer: Arc<Offer>,
        settled: Option<EventId>,
    },
    Chosen {
        option: String,
        value: String,
    },
    /// A prompt for it. This event's id is that of the request.
    Handed {
        text: String,
    },
    /// Stored before the prompt is sent.
    Delivered,
    /// The prompt is over. With neither a stop nor a failure, it was cancelled.
    Returned {
        stop: Option<Stop>,
        failure: Option<String>,
    },
    /// What its own interface shows.
    Observed {
        state: State,
        task: String,
        answer: String,
        tool_calls: u64,
    },
}

/// What an outside agent's own interface is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "OutsideState")]
pub enum State {
    /// The agent waits for a message.
    #[default]
    Idle,
    /// The agent is working.
    Working,
    /// The agent waits for a person's answer in its terminal.
    NeedsPerson,
    /// The agent has exited.
    Gone,
}

/// All that is known of an outside agent that runs its own interface in a terminal. The figures are totals.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "OutsideStatus")]
pub struct Sign {
    /// What the agent is doing.
    pub state: State,
    /// The latest message that it was given.
    pub task: String,
    /// Its latest answer.
    pub answer: String,
    /// The number of tools that it has called.
    pub tool_calls: u64,
    /// The tokens that it has used, if it reports them.
    pub usage: Option<Usage>,
    /// What it has cost in dollars, if it reports that.
    pub cost: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    pub is_connected: bool,
    pub conversation: Option<String>,
    pub can_resume: bool,
    /// The conversation has had a prompt, so there is something to resume.
    pub has_history: bool,
    /// The part of the ledger's cost that earlier conversations ran up.
    pub earlier_dollars: f64,
    pub offer: Arc<Offer>,
    pub offered_at: EventId,
    /// Those that the agent has yet to take: the event, the option and the value.
    pub choices: Vec<(EventId, String, String)>,
    pub unsent: Vec<String>,
    /// A prompt that failed before any reply, for `/retry`.
    pub unanswered: Option<String>,
    pub handed: Option<Handed>,
    pub unlinked: Vec<(CallKey, Call)>,
    pub state: State,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Handed {
    pub id: EventId,
    /// Empty when the agent spoke up by itself.
    pub text: String,
    pub is_delivered: bool,
    /// Its turn has ended.
    pub is_cancelled: bool,
    pub has_reply: bool,
    pub has_calls: bool,
}

impl Standing {
    /// Whether the agent's process has anything to do.
    pub fn has_work(&self) -> bool {
        self.handed.is_some() || !self.choices.is_empty()
    }

    /// The shell call that a command belongs to: by its id, else by its text.
    pub fn call_for(&self, id: Option<&str>, command: &str) -> Option<CallKey> {
        let has_text = |call: &Call| call.subject.as_ref().is_some_and(|subject| subject.trim() == command.trim());
        let by_id = self.unlinked.iter().find(|(_, call)| Some(call.id.as_str()) == id);
        by_id.or_else(|| self.unlinked.iter().rfind(|(_, call)| has_text(call))).map(|(key, _)| *key)
    }
}

pub(crate) fn fold(ledger: &mut Ledger, record: &Record) {
    let own = &mut ledger.outside;
    match &record.event {
        event::Event::Prompt { text, .. } => own.unsent.push(text.clone()),
        event::Event::TurnEnded { .. } => own.handed.iter_mut().for_each(|handed| handed.is_cancelled = true),
        event::Event::Reply(reply) => {
            let key = |(index, call): (usize, &Call)| (CallKey { reply: record.id, index }, call.clone());
            own.unlinked.extend(reply.calls().enumerate().filter(|(_, call)| call.name == SHELL).map(key));
            own.unlinked.drain(..own.unlinked.len().saturating_sub(MAX_UNLINKED));
            if let Some(handed) = &mut own.handed {
                (handed.has_reply, handed.has_calls) = (true, handed.has_calls || reply.calls().next().is_some());
            }
        }
        event::Event::CallAmended { call, now } => {
            own.unlinked.iter_mut().filter(|(key, _)| key == call).for_each(|(_, known)| *known = now.clone());
        }
        event::Event::TerminalOpened { purpose: Purpose::Tool(call), .. } => {
            own.unlinked.retain(|(key, _)| key != call)
        }
        event::Event::Outside(event) => apply(ledger, record.id, event),
        _ => {}
    }
}

fn apply(ledger: &mut Ledger, id: EventId, event: &Event) {
    let own = &mut ledger.outside;
    match event {
        Event::Launched => own.is_connected = false,
        Event::Connected { conversation, can_resume } => {
            if own.conversation.replace(conversation.clone()).as_ref() != Some(conversation) {
                (own.has_history, own.earlier_dollars) = (false, ledger.dollars);
            }
            (own.is_connected, own.can_resume) = (true, *can_resume);
        }
        Event::Offered { offer, settled } => {
            (own.offer, own.offered_at) = (offer.clone(), id);
            own.choices.retain(|(choice, ..)| Some(*choice) > *settled);
        }
        Event::Chosen { option, value } => own.choices.push((id, option.clone(), value.clone())),
        Event::Handed { text } => {
            let text = text.clone();
            own.handed =
                Some(Handed { id, text, is_delivered: false, is_cancelled: false, has_reply: false, has_calls: false });
            (own.unsent, own.unanswered, own.unlinked) = Default::default();
            ledger.turn.iter_mut().for_each(|turn| turn.has_prompt = true);
        }
        Event::Delivered => {
            own.handed.iter_mut().for_each(|handed| handed.is_delivered = true);
            own.has_history = true;
        }
        Event::Returned { stop, failure } => {
            let Some(handed) = own.handed.take() else { return };
            own.unanswered = (!handed.is_delivered || failure.is_some() && !handed.has_reply).then_some(handed.text);
            if let Some(turn) = ledger.turn.as_mut().filter(|_| !handed.is_cancelled) {
                (turn.final_stop, turn.failure, turn.resumes) = (*stop, failure.clone(), 0);
            }
        }
        Event::Observed { state, task, answer, tool_calls } => {
            (own.state, ledger.tool_calls) = (*state, *tool_calls);
            (ledger.task, ledger.answer) = (task.clone(), answer.clone());
        }
    }
}
