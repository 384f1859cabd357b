//! A conversation as a person reads it, and the stored events that it is made from.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
pub use ws_log::event::{Step, StepStatus};

use crate::terminal::Purpose;
use crate::{Diff, EventId, Millis, Name, Order, Paging, SessionId, TerminalId};

/// Lists the conversation of a session or a sub-agent as it stands, without what was rewound. The items that come of one
/// reply stay together, so a page can pass its limit.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListTranscript {
    pub session: Name,
    #[serde(default)]
    pub order: Order,
    #[serde(flatten)]
    pub paging: Paging,
}

/// Starts `transcript/changed` and `transcript/draft` for a session or a sub-agent.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SubscribeToTranscript {
    pub session: Name,
    /// A `cursor` that an earlier subscription gave, or the `after` of a message. Without it, the first notification has
    /// the latest page.
    pub after: Option<EventId>,
    /// Also send the items of the session's sub-agents. A rewind then shows only as a marker.
    #[serde(default)]
    pub sub_agents: bool,
}

/// Ends a subscription to a transcript.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UnsubscribeFromTranscript {
    pub session: Name,
}

/// Items that are new or have changed. Each takes the place of the one with its id.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TranscriptChanged {
    pub session: SessionId,
    pub items: Vec<Item>,
    /// Subscribe with this as `after`, to go on from here.
    pub cursor: EventId,
    /// These are the latest page, at the start or after a rewind. Drop all other items.
    pub is_fresh: bool,
    /// With `is_fresh`, the `after` for which `transcript/list` gives what came before, newest first. It is null where
    /// nothing did.
    pub earlier: Option<String>,
}

/// More of the reply that is being streamed. When the reply is whole, its items come, and then an empty, fresh draft.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Draft {
    pub session: SessionId,
    /// This is all of the draft. Otherwise it goes after what came before.
    pub is_fresh: bool,
    /// The model's reasoning.
    pub thinking: String,
    /// What the agent says.
    pub text: String,
}

/// An item's place in its transcript: the event that began it, and its position among that event's items.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct ItemId {
    pub event: EventId,
    pub index: usize,
}

impl ItemId {
    /// A reply's thinking and its text come before its calls.
    const FIRST_CALL: usize = 2;

    pub fn of_call(call: ws_log::CallKey) -> Self {
        Self { event: call.reply, index: Self::FIRST_CALL + call.index }
    }
}

impl From<EventId> for ItemId {
    fn from(event: EventId) -> Self {
        Self { event, index: 0 }
    }
}

impl fmt::Display for ItemId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}", self.event, self.index)
    }
}

impl FromStr for ItemId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = || {
            let (event, index) = text.split_once('.')?;
            Some(Self { event: event.parse().ok()?, index: index.parse().ok()? })
        };
        parsed().ok_or_else(|| format!("no item is called {text:?}; ids look like e4.0"))
    }
}

impl From<ItemId> for String {
    fn from(id: ItemId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for ItemId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl JsonSchema for ItemId {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "ItemId".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "pattern": "^e[0-9]+\\.[0-9]+$"})
    }
}

/// One entry of a transcript. A client that does not know its kind can still show its title and text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Item {
    /// As in `e12.3`. Items are in the order of the first number, and then of the second.
    pub id: ItemId,
    /// The agent in whose conversation it is.
    pub agent: SessionId,
    pub at: Millis,
    pub kind: ItemKind,
    /// For a tool, what it acts on. For a command, its line. Otherwise a label, such as `You`.
    pub title: String,
    pub status: ItemStatus,
    /// A message, Markdown from the agent, or output.
    pub text: String,
    /// The name of the tool that was called.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// The tool's arguments as the model wrote them, which may not be JSON. They are left out past 16 KiB.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<String>,
    /// How a tool or a command ended, in a few words, as in "exit 2".
    #[serde(skip_serializing_if = "String::is_empty")]
    pub remark: String,
    /// Where its command runs or ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub terminal: Option<TerminalId>,
    /// Why a command was run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub purpose: Option<Purpose>,
    /// No sandbox or container held its command.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_on_host: bool,
    /// The sub-agent that it started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sub_agent: Option<SessionId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Millis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<Millis>,
    /// What a tool changed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub diffs: Vec<Diff>,
    /// A plan's steps.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Step>,
    /// The names of the files that went with a prompt.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<String>,
    /// The images that went with a prompt or came from a tool, as ids for `image/get`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<String>,
}

/// Gives one of a transcript's images.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetImage {
    pub session: Name,
    /// One of an item's `images`.
    pub image: String,
}

/// A picture that a model was shown.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Image")]
pub struct ImageView {
    /// As in `image/png`.
    pub media_type: String,
    /// The bytes of the file, in base64.
    pub data: String,
}

/// What an entry of a transcript is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ItemKind {
    /// A message to the agent.
    Prompt,
    /// A person's answer to a question in words.
    Answer,
    /// The model's reasoning.
    Thinking,
    /// What the agent said.
    Reply,
    /// A call of a tool, with its result.
    Tool,
    /// A command that is no tool call: a person's, an objective's check, or an outside agent's.
    Command,
    /// The agent's plan, which `steps` has.
    Plan,
    /// The summary that took the place of the conversation before it.
    Summary,
    /// Something that ws tells the person.
    #[default]
    Notice,
    /// Something that happened to the conversation, such as an interrupt or a rewind.
    Marker,
    /// A request that was denied because nobody was there to ask.
    Denial,
    /// Why a turn failed.
    Failure,
}

/// How far an entry of a transcript has got. One that is `pending` or `running` will change again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ItemStatus {
    /// It has not begun, and may wait for approval.
    Pending,
    /// It has begun.
    Running,
    /// It has ended well.
    #[default]
    Done,
    /// It has ended with an error.
    Failed,
    /// A person or a rule refused it.
    Denied,
    /// Someone ended it.
    Interrupted,
    /// It never began.
    NotRun,
    /// ws did not see how it ended. Its terminal, if it has one, may tell.
    Unknown,
}

impl ItemStatus {
    /// The item will change again.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Pending | Self::Running)
    }
}

/// Finds the latest hundred places, in all sessions, that have every word or a word that starts with it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SearchTranscripts {
    /// The words to look for.
    pub query: String,
    #[serde(flatten)]
    pub paging: Paging,
}

/// A place in a conversation that a search found.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "SearchHit")]
pub struct Hit {
    pub session: SessionId,
    /// The session's name.
    pub name: String,
    /// The agent in whose conversation it is.
    pub agent: SessionId,
    /// The event that has the words.
    pub event: EventId,
    pub at: Millis,
    pub excerpt: String,
}

/// Lists all that is stored of a session and its sub-agents, for an export.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListEvents {
    pub session: Name,
    #[serde(flatten)]
    pub paging: Paging,
}

/// Gives one stored event of a session or its sub-agents, without its images.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetEvent {
    pub session: Name,
    /// An item's id begins with that of its event.
    pub event: EventId,
}

/// Starts `event/added` for a session and its sub-agents.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SubscribeToEvents {
    pub session: Name,
    /// The last event that the client has. Without it, they start from the first.
    pub after: Option<EventId>,
}

/// Ends a subscription to events.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UnsubscribeFromEvents {
    pub session: Name,
}

/// The next of a session's events, without their images.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct EventsAdded {
    pub session: SessionId,
    pub events: Vec<EventView>,
}

/// An entry of a session's log. Its types and its other fields are private to ws, and change between releases.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Event")]
pub struct EventView {
    /// As in `e4`. A later event has a higher number.
    pub id: EventId,
    /// The agent whose log it is in.
    pub session: SessionId,
    pub at: Millis,
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(flatten)]
    pub private: Map<String, Value>,
}
