//! Requests that come from the sandbox and not from a call: for a host, a path, a variable or a guarded file.
//!
//! They belong to no turn, since a server that an agent has left running can raise one too.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::EventId;
use crate::event::{Answer, Event, Question, Record};

/// More answers than this cannot come between two looks of whoever waits for one.
const MAX_ANSWERS: usize = 32;

/// Something beyond the sandbox that a person has allowed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grant {
    Host(String),
    /// A port on the host's loopback.
    Port(u16),
    Readable(PathBuf),
    Writable(PathBuf),
    Variable(String),
    /// Fetching from this URL with the person's login. No setting stands for it.
    Fetch(String),
}

/// How much depends on the answer to a request for access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Urgency {
    /// A command waits for the answer.
    Blocking,
    /// Nothing waits, but some work is held back until a person has looked.
    Pending,
    /// The request may be ignored. The next message withdraws it.
    Offer,
}

/// What an agent made of a guarded file, which is kept out of the project until a person agrees.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SetAside {
    pub path: PathBuf,
    /// This is `None` if the agent deleted the file.
    pub version: Option<FileVersion>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileVersion {
    /// The hash of the file's bytes, or of a link's target.
    pub sha256: String,
    /// The permission bits. A link has none.
    pub mode: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AccessRequest {
    pub question: Question,
    pub urgency: Urgency,
    /// What an approval allows for the rest of the session.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub grants: Vec<Grant>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub set_aside: Vec<SetAside>,
}

/// One ref that a `git push` would change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Push {
    pub url: String,
    /// A branch or a tag of the remote, by its short name.
    pub name: String,
    pub is_forced: bool,
    pub is_deletion: bool,
}

impl Push {
    /// Whether a person who agreed to this agreed to `other`.
    pub fn covers(&self, other: &Self) -> bool {
        let is_same_ref = self.url == other.url && self.name == other.name;
        is_same_ref && self.is_deletion == other.is_deletion && (self.is_forced || !other.is_forced)
    }

    /// Whether a lasting approval may stand for it. Only the remote itself knows its default branch for sure.
    pub fn is_routine(&self) -> bool {
        !self.is_forced && !self.is_deletion && !["main", "master"].contains(&self.name.as_str())
    }

    pub fn words(&self) -> String {
        let verb = if self.is_deletion {
            "Deletes"
        } else if self.is_forced {
            "Overwrites"
        } else {
            "Updates"
        };
        format!("{verb} {} at {}, with your login", self.name, self.url)
    }
}

/// An agent's part of the ledger.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Access {
    /// The requests that have no answer yet, each with the event that made it.
    pub open: Vec<(EventId, AccessRequest)>,
    pub granted: Vec<Grant>,
    /// These are not asked about again before the next message.
    pub denied: Vec<Grant>,
    /// The pushes that a person has seen and approved in this turn.
    pub pushes: Vec<Push>,
    /// The latest answers, each with its request. One that was taken back has none.
    pub answers: Vec<(EventId, Option<Answer>)>,
}

impl Grant {
    /// The list in `[sandbox]` that would hold it, and its entry there.
    pub fn setting(&self) -> Option<(&'static str, serde_json::Value)> {
        Some(match self {
            Self::Host(host) => ("hosts", host.as_str().into()),
            Self::Port(port) => ("ports", (*port).into()),
            Self::Readable(path) => ("readable", path.to_str()?.into()),
            Self::Writable(path) => ("writable", path.to_str()?.into()),
            Self::Variable(name) => ("env", name.as_str().into()),
            Self::Fetch(_) => return None,
        })
    }
}

/// The lines of the config that would allow these, as in `sandbox.ports = [5432]`.
pub fn settings_for(grants: &[Grant]) -> Option<String> {
    let lines: Vec<_> =
        grants.iter().filter_map(Grant::setting).map(|(list, entry)| format!("sandbox.{list} = [{entry}]")).collect();
    if lines.is_empty() { None } else { Some(lines.join(", ")) }
}

impl AccessRequest {
    pub fn new(urgency: Urgency, action: impl Into<String>, subject: impl Into<String>, grants: Vec<Grant>) -> Self {
        let question = Question {
            action: action.into(),
            subject: subject.into(),
            rule: settings_for(&grants),
            ..Question::default()
        };
        Self { question, urgency, grants, set_aside: Vec::new() }
    }
}

impl Access {
    /// Whether a command stands still until a person answers.
    pub fn is_blocked(&self) -> bool {
        self.open.iter().any(|(_, request)| request.urgency == Urgency::Blocking)
    }

    /// The questions that make the session wait for a person.
    pub fn questions(&self) -> impl Iterator<Item = &Question> {
        self.open.iter().filter(|(_, request)| request.urgency != Urgency::Offer).map(|(_, request)| &request.question)
    }

    /// Returns what to tell the model, if anything.
    pub(crate) fn apply(&mut self, record: &Record) -> Option<String> {
        match &record.event {
            Event::AccessAsked(request) => self.open.push((record.id, request.clone())),
            Event::AccessAnswered { request, answer, .. } => return self.answer(*request, *answer),
            Event::Prompt { .. } => {
                self.denied.clear();
                self.open.retain(|(_, request)| request.urgency != Urgency::Offer);
            }
            Event::TurnEnded { .. } => self.pushes.clear(),
            Event::Branched { .. } => self.open.clear(),
            _ => {}
        }
        None
    }

    fn answer(&mut self, id: EventId, answer: Option<Answer>) -> Option<String> {
        let position = self.open.iter().position(|(asked, _)| *asked == id)?;
        let (_, AccessRequest { question, urgency, grants, .. }) = self.open.remove(position);
        self.answers.drain(..self.answers.len().saturating_sub(MAX_ANSWERS));
        self.answers.push((id, answer));
        let verb = if answer?.is_approval() {
            self.granted.extend(grants);
            self.pushes.extend(question.pushes);
            "allowed"
        } else {
            self.denied.extend(grants);
            "refused"
        };
        // A command that waited for the answer shows the model what came of it.
        if urgency == Urgency::Blocking {
            return None;
        }
        let subject = question.subject.lines().next().unwrap_or_default();
        Some(format!("The user has now {verb} you to {}: {subject}", question.action))
    }
}
