//! The events and the part of the ledger that only outside agents have.

mod offer;
pub mod seat;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::offer::{NotOffered, Offer, Role, SetMethod, Setting};
use crate::event::{self, Call, Purpose, Record, Stop, Usage};
use crate::ledger::Ledger;
use crate::{CallKey, EventId, TerminalId};

/// What an agent's call is named when it runs a command.
pub const SHELL: &str = "shell";

/// This many calls may still get a terminal. A quick command's can arrive after its call has ended.
const MAX_UNLINKED: usize = 32;

/// What happens between `ws` and an outside agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "what", rename_all = "snake_case")]
pub enum Event {
    /// The agent's next process is to take up a conversation that the agent already has.
    Adopted {
        conversation: String,
        method: Adoption,
    },
    /// This is stored before the agent's process starts.
    Launched,
    /// The agent could not be started, and is not tried again until a person asks for something.
    GaveUp,
    /// The agent has named a command with which a person signs in to it.
    SignInOffered {
        command: Vec<String>,
    },
    /// The agent refuses to work until a person has run `command`. `failure` is what to say if they do not.
    SignInNeeded {
        command: Vec<String>,
        failure: String,
    },
    SignInStarted {
        terminal: TerminalId,
    },
    /// `conversation` is its own id for the session.
    Connected {
        conversation: String,
        can_resume: bool,
        #[serde(default)]
        can_fork: bool,
        #[serde(default)]
        steering: Option<Steering>,
    },
    /// The agent has said what it offers. `settled` is the last choice that this answers.
    Offered {
        offer: Arc<Offer>,
        settled: Option<EventId>,
    },
    Chosen {
        option: String,
        value: String,
    },
    /// There is a prompt for the agent. This event's id is that of the request.
    Handed {
        text: String,
    },
    /// A sub-agent was given work by the message with this id, under which its agent reports its tokens.
    Tasked {
        message: String,
    },
    /// This is stored before the prompt is sent.
    Delivered,
    /// The latest messages have joined the open prompt. If they went as a prompt of their own, `request` is its id.
    Steered {
        request: Option<EventId>,
    },
    /// The open prompt takes no more messages.
    SteeringRefused,
    /// The prompt is over. With neither a stop nor a failure, it was cancelled.
    Returned {
        stop: Option<Stop>,
        failure: Option<String>,
    },
    /// The agent was at work, or open in a terminal, when the machine or the server stopped.
    CutOff,
    Seat {
        news: seat::Event,
    },
    /// What its own interface shows. Store format 1 has its task and its answer here, and no transcript.
    Observed {
        state: State,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        task: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        answer: Option<String>,
        tool_calls: u64,
    },
}

/// How an agent takes up a conversation that it already has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Adoption {
    /// It goes on, and its history is stored in the log.
    Load,
    /// It goes on, and nothing of its history is stored.
    Resume,
    /// A copy of it goes on, and its history is stored in the log.
    Fork,
}

/// How a message reaches an agent in the middle of a turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Steering {
    /// The agent has the request `_session/steering`.
    Request,
    /// The agent takes a second prompt at its next step, and ends both together.
    SecondPrompt,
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
pub struct SeatStatus {
    /// What the agent is doing.
    pub state: State,
    /// The number of tools that it has called.
    pub tool_calls: u64,
    /// The tokens that it has used, if it reports them.
    pub usage: Option<Usage>,
    /// What it has cost in dollars, if it reports that.
    pub cost: Option<f64>,
}

/// An outside agent's part of the ledger.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OutsideAgentState {
    pub is_connected: bool,
    pub conversation: Option<String>,
    pub can_resume: bool,
    pub can_fork: bool,
    pub steering: Option<Steering>,
    /// The conversation that the agent has yet to take up. It stays through failures, so that none begins a fresh one.
    pub adoption: Option<PendingAdoption>,
    /// The event with which it last took up a conversation.
    pub adopted_at: EventId,
    pub has_given_up: bool,
    /// It was cut off, and nobody has taken it up again.
    pub is_cut_off: bool,
    /// The command that the agent has named for signing in.
    pub sign_in_command: Option<Vec<String>>,
    pub sign_in: Option<SignIn>,
    /// Whether the conversation has had a prompt, so that there is something to resume.
    pub has_history: bool,
    /// The part of the ledger's cost that earlier conversations ran up.
    pub earlier_dollars: f64,
    pub offer: Arc<Offer>,
    pub offered_at: EventId,
    /// The choices that the agent has yet to take.
    pub choices: Vec<Choice>,
    /// The messages that the next prompt will carry.
    pub unsent: Vec<String>,
    /// A prompt that failed before any reply, for `/retry`.
    pub unanswered: Option<String>,
    pub handed: Option<Handed>,
    /// The ids of the messages that gave a sub-agent its work.
    pub task_messages: Vec<String>,
    /// The shell calls that have no terminal yet.
    pub unlinked: Vec<(CallKey, Call)>,
    pub state: State,
    pub seat: seat::Seat,
}

/// A conversation that an agent has been told to take up, and how far that has got.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PendingAdoption {
    pub conversation: String,
    pub method: Adoption,
    pub is_launched: bool,
    /// How many messages and replies of its history are stored, so that a second try does not repeat them.
    pub stored: usize,
    /// The latest of those replies.
    pub last_reply: EventId,
}

/// A sign-in that an agent waits for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SignIn {
    pub command: Vec<String>,
    pub failure: String,
    /// The command runs here, once a person has agreed to it.
    pub terminal: Option<TerminalId>,
}

/// A value that a person has chosen for one of an outside agent's options.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    pub id: EventId,
    pub option: String,
    pub value: String,
}

/// The prompt that an outside agent is working on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Handed {
    pub id: EventId,
    /// The text is empty when the agent spoke up by itself.
    pub text: String,
    pub is_delivered: bool,
    /// Whether the prompt's turn has ended.
    pub is_cancelled: bool,
    pub has_reply: bool,
    pub has_calls: bool,
    /// The id of the request whose answer ends the prompt. It is a later one's once a second prompt has joined.
    pub last_request: EventId,
    pub refuses_steering: bool,
}

impl OutsideAgentState {
    /// Whether the agent's process has anything to do.
    pub fn has_work(&self) -> bool {
        self.handed.is_some() || self.is_start_due() || (!self.has_given_up && !self.choices.is_empty())
    }

    /// Whether the agent is to be started although it has no prompt.
    pub fn is_start_due(&self) -> bool {
        !self.has_given_up && (self.adoption.is_some() || self.sign_in.is_some())
    }

    /// Whether a message can join the turn that is open. A slash command has to be a prompt of its own.
    pub fn can_steer_with(&self, message: &str) -> bool {
        let is_refused = self.handed.as_ref().is_some_and(|handed| handed.refuses_steering);
        self.steering.is_some() && !is_refused && !message.trim_start().starts_with('/')
    }

    /// The shell call that a command belongs to: by its id, else by its text.
    pub fn call_for(&self, id: Option<&str>, command: &str) -> Option<CallKey> {
        let has_text = |call: &Call| call.subject.as_ref().is_some_and(|subject| subject.trim() == command.trim());
        let by_id = self.unlinked.iter().find(|(_, call)| Some(call.id.as_str()) == id);
        by_id.or_else(|| self.unlinked.iter().rfind(|(_, call)| has_text(call))).map(|(key, _)| *key)
    }
}

pub(crate) fn fold(ledger: &mut Ledger, record: &Record) {
    let outside = &mut ledger.outside;
    if let Some(adoption) = &mut outside.adoption {
        match &record.event {
            // A message of the history was never queued here.
            event::Event::Prompt { queued: EventId(0), .. } => {
                adoption.stored += 1;
                return;
            }
            event::Event::Reply(_) => {
                adoption.last_reply = record.id;
                adoption.stored += 1;
                return;
            }
            _ => {}
        }
    }
    match &record.event {
        event::Event::TurnStarted { .. } => {
            outside.has_given_up = false;
            outside.is_cut_off = false;
        }
        event::Event::Prompt { text, .. } => outside.unsent.push(text.clone()),
        event::Event::TurnEnded { .. } => {
            if let Some(handed) = &mut outside.handed {
                handed.is_cancelled = true;
            }
        }
        event::Event::Reply(reply) => {
            for (index, call) in reply.calls().enumerate() {
                if call.name == SHELL {
                    outside.unlinked.push((CallKey { reply: record.id, index }, call.clone()));
                }
            }
            outside.unlinked.drain(..outside.unlinked.len().saturating_sub(MAX_UNLINKED));
            if let Some(handed) = &mut outside.handed {
                handed.has_reply = true;
                handed.has_calls |= reply.calls().next().is_some();
            }
        }
        event::Event::CallAmended { call, now } => {
            if let Some((_, known)) = outside.unlinked.iter_mut().find(|(key, _)| key == call) {
                *known = now.clone();
            }
        }
        event::Event::TerminalOpened { purpose: Purpose::Tool(call), .. } => {
            outside.unlinked.retain(|(key, _)| key != call);
        }
        event::Event::Outside(event) => apply(ledger, record.id, event),
        _ => {}
    }
}

fn apply(ledger: &mut Ledger, id: EventId, event: &Event) {
    let outside = &mut ledger.outside;
    match event {
        Event::Adopted { conversation, method } => {
            outside.adoption = Some(PendingAdoption {
                conversation: conversation.clone(),
                method: *method,
                is_launched: false,
                stored: 0,
                last_reply: EventId::default(),
            });
            outside.is_connected = false;
            outside.has_given_up = false;
            outside.adopted_at = id;
        }
        Event::Launched => {
            outside.is_connected = false;
            outside.has_given_up = false;
            outside.sign_in = None;
            if let Some(adoption) = &mut outside.adoption {
                adoption.is_launched = true;
            }
        }
        Event::GaveUp => {
            outside.has_given_up = true;
            outside.sign_in = None;
        }
        Event::SignInOffered { command } => outside.sign_in_command = Some(command.clone()),
        Event::SignInNeeded { command, failure } => {
            outside.sign_in = Some(SignIn { command: command.clone(), failure: failure.clone(), terminal: None });
            outside.is_connected = false;
            // The next process is sent the prompt again.
            if let Some(handed) = &mut outside.handed {
                handed.is_delivered = false;
                handed.last_request = handed.id;
            }
        }
        Event::SignInStarted { terminal } => {
            if let Some(sign_in) = &mut outside.sign_in {
                sign_in.terminal = Some(*terminal);
            }
        }
        Event::Connected { conversation, can_resume, can_fork, steering } => {
            if outside.conversation.as_ref() != Some(conversation) {
                outside.conversation = Some(conversation.clone());
                outside.has_history = false;
                outside.earlier_dollars = ledger.dollars;
            }
            outside.is_connected = true;
            outside.can_resume = *can_resume;
            outside.can_fork = *can_fork;
            outside.steering = *steering;
            outside.has_history |= outside.adoption.take().is_some();
        }
        Event::Offered { offer, settled } => {
            outside.offer = offer.clone();
            outside.offered_at = id;
            if let Some(settled) = settled {
                outside.choices.retain(|choice| choice.id > *settled);
            }
        }
        Event::Chosen { option, value } => {
            outside.choices.push(Choice { id, option: option.clone(), value: value.clone() });
            outside.has_given_up = false;
        }
        Event::Handed { text } => {
            outside.handed = Some(Handed {
                id,
                text: text.clone(),
                is_delivered: false,
                is_cancelled: false,
                has_reply: false,
                has_calls: false,
                last_request: id,
                refuses_steering: false,
            });
            outside.unsent.clear();
            outside.unanswered = None;
            outside.unlinked.clear();
            if let Some(turn) = &mut ledger.turn {
                turn.has_prompt = true;
            }
        }
        Event::Tasked { message } => outside.task_messages.push(message.clone()),
        Event::Delivered => {
            if let Some(handed) = &mut outside.handed {
                handed.is_delivered = true;
            }
            outside.has_history = true;
        }
        Event::Steered { request } => {
            outside.unsent.clear();
            if let Some(handed) = &mut outside.handed
                && let Some(request) = request
            {
                handed.last_request = *request;
            }
        }
        Event::SteeringRefused => {
            if let Some(handed) = &mut outside.handed {
                handed.refuses_steering = true;
            }
        }
        Event::Returned { stop, failure } => {
            let Some(handed) = outside.handed.take() else { return };
            let failed_before_replying = failure.is_some() && !handed.has_reply;
            outside.unanswered = if !handed.is_delivered || failed_before_replying { Some(handed.text) } else { None };
            if !handed.is_cancelled
                && let Some(turn) = &mut ledger.turn
            {
                turn.final_stop = *stop;
                turn.failure = failure.clone();
                turn.resumes = 0;
            }
        }
        Event::CutOff => outside.is_cut_off = true,
        Event::Seat { .. } => {}
        Event::Observed { state, task, answer, tool_calls } => {
            outside.state = *state;
            if let Some(task) = task {
                ledger.last_message = task.clone();
            }
            if let Some(answer) = answer {
                ledger.answer = answer.clone();
            }
            ledger.tool_calls = *tool_calls;
        }
    }
}
