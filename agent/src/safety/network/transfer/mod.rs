//! The sandbox's half of a `git push` or `git fetch` that needs the person's login.
//!
//! `ws` stands on the `PATH` as `git`, and for those two has git use a remote helper, which is `ws` again. So git itself
//! runs the hooks and moves the tracking branches, inside. Only the transfer is asked of the server, through a door.

mod git;
mod helper;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub(crate) use self::git::GIT_OPTIONS_WITH_VALUES;
pub use self::git::run_git;
pub use self::helper::run_helper;

/// The names under which `ws` is git, and git's helper for URLs that start with `ws::`.
pub const GIT: &str = "git";
pub const HELPER: &str = "git-remote-ws";
/// This variable holds the door through which the server is asked.
pub(crate) const DOOR_VARIABLE: &str = "WS_GIT_DOOR";
/// This variable holds the git folder of the one repository that this is for.
pub(crate) const REPOSITORY_VARIABLE: &str = "WS_GIT_FOLDER";

#[derive(Debug, Serialize, Deserialize)]
pub struct Transfer {
    pub git_folder: PathBuf,
    /// The URL is as the repository's config has it.
    pub url: String,
    pub step: Step,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Step {
    List,
    /// Fetches these commits and tags, by their ids.
    Fetch(Vec<String>),
    Push {
        updates: Vec<Update>,
        is_dry_run: bool,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Update {
    /// With no id, the ref is deleted.
    pub id: Option<String>,
    pub name: String,
    pub is_forced: bool,
    /// The ref has to be at this id for a forced update to go ahead.
    pub lease: Option<String>,
}

/// The server's answer.
#[derive(Default, Serialize, Deserialize)]
pub struct Outcome {
    /// A file in the door with what git printed on its standard output. It can be larger than a message.
    pub listing: String,
    /// What git showed on its terminal.
    pub said: String,
}
