//! Who may be writing in a checkout, and so whose a change is.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};

use serde::{Deserialize, Serialize};
use ws_log::CallKey;
use ws_log::SessionId;
use ws_log::event::Millis;

/// An agent, for as long as one piece of its work lasts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Writer {
    pub agent: SessionId,
    pub work: Work,
    /// This is false for an outside agent between its calls, where a change is more likely a person's.
    pub is_sure: bool,
    /// If this is set, it writes these paths and no others.
    pub paths: Option<BTreeSet<OsString>>,
    /// If it was heard of late, changes from this time on are its own, though it was not yet listed.
    pub began_at: Option<Millis>,
    /// If its end was heard of late, changes after this time are not its own, though it was still listed.
    pub ended_at: Option<Millis>,
    /// If it was cut off, as by a reboot, changes after this time are unclear.
    pub last_seen_at: Option<Millis>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    Call(CallKey),
    /// An objective's check, or a file that an outside agent has `ws` write.
    Other,
    /// An outside agent's turn, whose single writes `ws` does not see.
    Outside,
    Rollback,
    /// A commit, merge or discard that `ws` runs for the session.
    Git,
}

/// Who made a change. With no agents, it was a person or some other program.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Authors {
    agents: BTreeSet<SessionId>,
    is_sure: bool,
}

/// Whose a change is, as one session sees it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Whose {
    Own,
    Unclear,
    Others,
}

impl Writer {
    pub fn new(agent: SessionId, work: Work) -> Self {
        Self { agent, work, is_sure: true, paths: None, began_at: None, ended_at: None, last_seen_at: None }
    }

    fn has_named(&self, path: &OsStr) -> bool {
        self.paths.as_ref().is_some_and(|paths| paths.contains(path))
    }

    fn could_write_anywhere(&self, changed_at: impl Fn() -> Millis) -> bool {
        self.paths.is_none() && self.ended_at.is_none_or(|end| changed_at() <= end)
    }

    fn is_sure_of(&self, changed_at: impl Fn() -> Millis) -> bool {
        self.is_sure && self.last_seen_at.is_none_or(|last| changed_at() <= last)
    }
}

impl Authors {
    /// A writer that named the path comes first, then those with a call running, then those that only might write.
    pub fn among(writers: &[&Writer], path: &OsStr, changed_at: impl Fn() -> Millis) -> Self {
        let mut candidates: Vec<_> = writers.iter().filter(|writer| writer.has_named(path)).collect();
        if candidates.is_empty() {
            candidates = writers.iter().filter(|writer| writer.could_write_anywhere(&changed_at)).collect();
        }
        let is_sure = candidates.iter().any(|writer| writer.is_sure_of(&changed_at));
        if is_sure {
            candidates.retain(|writer| writer.is_sure_of(&changed_at));
        }
        Self { agents: candidates.iter().map(|writer| writer.agent).collect(), is_sure }
    }

    /// `own` are the agents of the session that asks.
    pub fn whose(&self, own: &[SessionId]) -> Whose {
        let count = self.agents.iter().filter(|agent| own.contains(agent)).count();
        match count {
            0 => Whose::Others,
            _ if self.is_sure && count == self.agents.len() => Whose::Own,
            _ => Whose::Unclear,
        }
    }

    /// Whether the same author surely made both changes.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self == other && (self.agents.is_empty() || (self.is_sure && self.agents.len() == 1))
    }
}
