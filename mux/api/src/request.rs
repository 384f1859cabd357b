//! What agents ask of a person, and the answers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use ws_log::access::Urgency;

use crate::transcript::ItemId;
use crate::{Diff, EventId, Millis, Name, Paging, SessionId};

/// Lists the requests that wait for an answer, oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListRequests {
    /// Only this session's.
    pub session: Option<Name>,
    #[serde(flatten)]
    pub paging: Paging,
}

/// Approves or denies a request. The first answer wins, and a later one gets `not_found`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AnswerRequest {
    /// The request's id. It may be left out where `session` has only one.
    pub request: Option<EventId>,
    pub verdict: Verdict,
    /// The session that it has to be of.
    pub session: Option<Name>,
}

/// An answer to a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Approve it, this once.
    Approve,
    /// Approve it, and save its rule for this project.
    Always,
    /// Approve it, and save its rule for every project. This needs the `admin` scope.
    Everywhere,
    /// Deny it. The agent is told, and goes on.
    Deny,
}

/// Answers a question that has `choices`, with one of them or in other words.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReplyToRequest {
    pub request: EventId,
    /// The answer.
    pub text: String,
    /// The session that it has to be of.
    pub session: Option<Name>,
}

/// Something that waits for a person's answer. Show all of it before asking for one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Request")]
pub struct RequestView {
    pub id: EventId,
    pub session: SessionId,
    /// The agent that asks.
    pub agent: SessionId,
    /// The tool call that it is about. A question about a limit has none, and nor has one from the sandbox.
    pub item: Option<ItemId>,
    /// Only the sandbox's requests have one.
    pub urgency: Option<Urgency>,
    pub asked_at: Millis,
    /// What the agent wants to do, as in "run a command".
    pub action: String,
    /// The exact command, path or text.
    pub subject: String,
    pub diff: Option<Diff>,
    /// What the verdict `always` would save. Without it, only a single approval is possible.
    pub rule: Option<String>,
    /// Suggested answers. Where this is not null, `request/reply` answers it.
    pub choices: Option<Vec<String>>,
    /// What each of `choices` means, in the same order. It is empty where none has a note.
    #[serde(default)]
    pub choice_notes: Vec<String>,
    /// An answer may name several of `choices`, with commas between them.
    #[serde(default)]
    pub is_multiple_choice: bool,
    /// `subject` is an outside agent's plan in Markdown, and `choices` are its own ways to go on. A reply has to be one
    /// of them, and needs the `approve` scope. The verdict `approve` takes the one that allows nothing lasting.
    #[serde(default)]
    pub is_plan: bool,
    /// The transfers that an approval covers.
    pub pushes: Vec<PushView>,
}

/// A change to a remote repository.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Push")]
pub struct PushView {
    pub url: String,
    /// The branch or tag.
    pub name: String,
    /// All of it in a sentence, with whether it overwrites or deletes.
    pub description: String,
}

impl RequestView {
    /// Nothing waits for it, and it may be ignored.
    pub fn is_offer(&self) -> bool {
        self.urgency == Some(Urgency::Offer)
    }

    /// The words that follow the agent's name.
    pub fn wish(&self) -> String {
        format!("{} to {}", if self.is_offer() { "may need" } else { "asks" }, self.action)
    }

    pub fn words(&self) -> String {
        format!("{}: {}", self.wish(), self.subject)
    }
}
