//! The conversations that an agent has stored: listing them, and carrying one between the person's home and a private one.
//!
//! No agent is started for this, since it would obey the project's files on the host. It all reads and writes files.

mod logs;
mod opencode;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ws_log::event::Millis;
use ws_sys::files::no_follow::Attributes;
use ws_sys::paths::Canonical;

use super::Recipe;
use super::watch::LogFormat;
use crate::safety::Env;

const PRIVATE_FILE: Attributes = Attributes { mode: 0o600, owner: None };
/// Nobody looks further back than this.
const MAX_LISTED: usize = 200;

/// How an agent keeps its conversations.
pub(super) enum Storage {
    /// Each is a log in its first home folder.
    Logs(LogFormat),
    OpenCode,
}

/// A conversation that an agent has stored.
#[derive(Clone, Debug, PartialEq)]
pub struct Conversation {
    /// The agent's own id for it.
    pub id: String,
    /// Its title, or its first message.
    pub title: String,
    pub folder: PathBuf,
    pub updated_at: Millis,
}

/// Whose folders a conversation is in.
#[derive(Clone, Debug, PartialEq)]
pub enum Owner {
    Person,
    /// A confined agent's, with the private home that it has.
    Confined(PathBuf),
}

/// An id comes from an agent's files, and goes into a path and a command line.
pub fn check_id(id: &str) -> Result<()> {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || matches!(character, '-' | '_');
    ensure!(id.starts_with(char::is_alphanumeric) && id.chars().all(is_plain), "{id:?} is not a conversation's id");
    Ok(())
}

impl Recipe {
    /// The person may have linked their folders elsewhere. A link in a private one is the agent's, and is not followed.
    fn conversations_folder(&self, owner: &Owner, env: &Env) -> Result<PathBuf> {
        let (home, inner) = match self.storage {
            Storage::Logs(format) => (self.homes.first(), format.folder),
            Storage::OpenCode => (self.homes.iter().find(|home| home.variable == opencode::HOME), opencode::FOLDER),
        };
        let home = home.context("the agent has no home")?;
        match owner {
            Owner::Confined(private_home) => Ok(home.within(private_home).join(inner)),
            Owner::Person => {
                let folder = home.folder(env).context("HOME is not set")?.join(inner);
                let existing = folder.ancestors().find(|path| path.exists()).context("HOME does not exist")?;
                Ok(existing.canonical()?.join(folder.strip_prefix(existing)?))
            }
        }
    }

    /// The person's conversations that began in `project` or below it, the latest first.
    pub fn conversations(&self, project: &Path, env: &Env) -> Result<Vec<Conversation>> {
        let folder = self.conversations_folder(&Owner::Person, env)?;
        let mut found = match &self.storage {
            Storage::Logs(format) => logs::list(format, &folder, project),
            Storage::OpenCode => opencode::list(&folder, project)?,
        };
        found.retain(|conversation| check_id(&conversation.id).is_ok());
        Ok(found)
    }

    /// Copies a conversation to where its next process will look for it. No process may have it open.
    pub fn carry(&self, id: &str, from: &Owner, to: &Owner, env: &Env) -> Result<()> {
        check_id(id)?;
        if from == to {
            return Ok(());
        }
        let source = self.conversations_folder(from, env)?;
        let target = self.conversations_folder(to, env)?;
        let carried = match &self.storage {
            Storage::Logs(format) => logs::carry(format, id, &source, &target),
            Storage::OpenCode => opencode::carry(id, &source, &target, to),
        };
        carried.with_context(|| format!("cannot copy the conversation {id} of {}", self.name))
    }
}
