//! The fold over all of a session's events: its figures, its queue, and what is left to do in the turn.
//!
//! A ledger is cloned often, so what grows with the work is behind an `Arc`. Its serialised form is only a cache.

mod calls;
mod costs;
mod fold;
mod turn;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::calls::{OpenCall, OpenCalls};
pub use self::turn::Turn;
use crate::access::Access;
use crate::delivery::Delivery;
use crate::event::{AgentKind, Event, KnownTerminal, Millis, Outcome, Question, Step, Usage};
use crate::lineage::Lineage;
use crate::model::ModelFacts;
use crate::outside::OutsideAgentState;
use crate::place::Place;
use crate::quota::Quota;
use crate::role::Role;
use crate::settings::{Environment, Mode, Settings};
use crate::spend::Spend;
use crate::task::Task;
use crate::{CallKey, EventId, SessionId, TerminalId, workflow};

/// The state of one session, as its events so far leave it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    pub last_event: EventId,
    pub updated_at: Millis,
    pub name: String,
    /// The session that this one is a sub-agent of.
    pub parent: Option<SessionId>,
    pub kind: AgentKind,
    pub outside: OutsideAgentState,
    pub access: Access,
    pub tasks: Arc<Vec<Task>>,
    pub run: Arc<workflow::Run>,
    pub place: Place,
    pub settings: Settings,
    pub role: Role,
    pub lineage: Lineage,
    /// The [`Self::situation`] that the model was last told.
    pub briefed_on: Option<String>,
    was_reconfigured: bool,
    /// The subfolders whose instructions the model has.
    pub instructed: Arc<BTreeSet<PathBuf>>,
    pub plan: Vec<Step>,
    /// The notices that the person has been shown, and need not be again.
    pub notices: Arc<BTreeSet<String>>,
    pub last_prompt: EventId,
    /// When the oldest of the open questions came. Ids cannot order those of several machines.
    pub asked_at: Millis,
    pub last_snapshot: EventId,
    pub worktree: WorktreeState,
    // A checkpoint of another build stands in for a damaged event.
    #[serde(default)]
    pub delivery: Delivery,
    /// Whether hooks were told that the session began, and not yet that it ended.
    #[serde(default)]
    pub has_started_hooks: bool,
    /// The model that was last looked up, and what its provider said of it.
    pub described: Option<DescribedModel>,

    /// The start of the latest message.
    pub last_message: String,
    /// The messages that have not entered the conversation yet.
    pub queue: Vec<Message>,
    /// What the model has yet to be told, such as the results of `!cmd`.
    pub notes: Arc<Vec<String>>,
    pub turn: Option<Turn>,
    pub last_turn: Option<EndedTurn>,
    /// Whether a headless client was waiting for the last turn.
    pub was_unattended: bool,
    /// The text of the latest reply in this or the last turn.
    pub answer: String,

    pub usage: Option<Usage>,
    /// The size of the conversation at the last reply.
    pub context_tokens: Option<u64>,
    pub context_window: Option<u64>,
    /// Whether tokens were used and not reported, so that their total is unknown.
    pub has_uncounted: bool,
    /// The number of requests that were cut short. The other figures leave these out.
    pub cut_requests: u64,
    pub tool_calls: u64,
    pub replies: u64,
    pub dollars: f64,
    /// Whether some reply's cost is unknown, so that the total is too.
    pub has_unpriced: bool,
    pub quotas: Vec<Quota>,
    /// What the whole session had spent when a person was last heard from.
    pub allowance_from: Spend,
    pub allowance_at: Millis,
    /// The tokens that nobody reported. Only the limits count these.
    estimated_tokens: u64,
    /// The tokens whose price is unknown. Only the limits count these.
    unpriced_tokens: u64,
    /// The most that one reply has cost, which is set aside for each request that is open.
    pub dearest_reply: Spend,
    /// The time spent in turns that have ended.
    pub worked: Millis,
    /// The files that the agent's tools have changed.
    pub files: Arc<BTreeSet<String>>,
    /// The terminals whose end the model has not heard of.
    pub terminals: BTreeMap<TerminalId, KnownTerminal>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum WorktreeState {
    /// The agent can work: its worktree is checked out, or it was given none.
    #[default]
    Ready,
    CheckingOut,
    Failed(String),
}

/// A message in the queue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub id: EventId,
    pub text: String,
    /// Whether nobody is there to answer questions about it.
    pub unattended: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EndedTurn {
    /// The event that ended it.
    pub event: EventId,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DescribedModel {
    pub name: String,
    pub facts: ModelFacts,
}

impl Ledger {
    /// How the last turn ended.
    pub fn outcome(&self) -> Option<&Outcome> {
        self.last_turn.as_ref().map(|turn| &turn.outcome)
    }

    /// The event that ended the last turn.
    pub fn last_turn_end(&self) -> Option<EventId> {
        self.last_turn.as_ref().map(|turn| turn.event)
    }

    pub fn calls(&self) -> &OpenCalls {
        match &self.turn {
            Some(turn) => &turn.calls,
            None => OpenCalls::NONE,
        }
    }

    pub fn call(&self, key: CallKey) -> Option<&OpenCall> {
        self.calls().get(key)
    }

    /// The tasks that are queued or being worked on.
    pub fn open_tasks(&self) -> impl Iterator<Item = &Task> {
        self.tasks.iter().filter(|task| !task.state.is_over())
    }

    /// The time spent in turns, the open one included.
    pub fn elapsed(&self, now: Millis) -> Millis {
        self.worked + self.turn.as_ref().map_or(0, |turn| turn.elapsed(now))
    }

    /// Whether any of this agent's own questions waits for a person.
    pub fn is_asking(&self) -> bool {
        self.questions().next().is_some() || self.access.questions().next().is_some()
    }

    /// The turn's open questions. Each comes with its call, unless it is about a limit.
    pub fn questions(&self) -> impl Iterator<Item = (Option<CallKey>, &(EventId, Question))> {
        let about_limit = self.turn.iter().filter_map(|turn| Some((None, turn.pause.as_ref()?)));
        let about_calls = self.calls().asking().filter_map(|open| Some((Some(open.key), open.open_question()?)));
        about_limit.chain(about_calls)
    }

    /// The events that move every queued message into the conversation.
    pub fn prompts(&self) -> Vec<Event> {
        self.queue.iter().map(|message| Event::Prompt { queued: message.id, text: message.text.clone() }).collect()
    }

    /// What the settings mean for the model. A change is told in a note, so that the system prompt stays fixed.
    pub fn situation(&self) -> String {
        let environment = match self.settings.environment {
            Environment::Sandbox => {
                " Commands are sandboxed: they write only to the project, $TMPDIR and tools' caches, the home folder is \
                 hidden, and the user is asked about a new host."
            }
            Environment::Container(_) => " Each command gets a fresh container; only the project and /tmp last.",
            Environment::Host => "",
        };
        self.describe_mode() + environment
    }

    fn describe_mode(&self) -> String {
        let settings = &self.settings;
        if settings.mode == Mode::Researcher {
            return "You cannot change files. Investigate, and answer with evidence.".into();
        }
        if settings.is_read_only() {
            return "You cannot change files. Investigate, then propose a plan for the user to accept.".into();
        }
        if let Some(check) = self.objective() {
            return format!("You are done only when this check passes: {check}");
        }
        if self.place.project.is_none() && self.place.cwd.is_absolute() && settings.environment != Environment::Host {
            return "This folder is no project, so you cannot change it. To have files changed, the user has to start \
                    ws in one."
                .into();
        }
        "You may change the project.".into()
    }

    /// The command that has to pass before a turn may end. A sub-agent has none.
    pub fn objective(&self) -> Option<&str> {
        if self.settings.mode == Mode::Objective && self.parent.is_none() {
            self.settings.check.as_deref()
        } else {
            None
        }
    }
}
