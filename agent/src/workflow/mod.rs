//! Workflows: steps that a person has written down, run as a session whose calls they are.

mod engine;
mod file;
pub(crate) mod shell;
pub(crate) mod template;

pub use ws_log::workflow::{Run, Step, StepConfig, Work, Workflow};

pub(crate) use self::engine::run;
pub use self::file::parse;
pub(crate) use self::file::{FOLDER, needs_trust};
use crate::SessionId;

/// A step for an agent, with its values filled in.
#[derive(Clone, Debug)]
pub struct Assignment {
    pub step: String,
    pub agent: Option<String>,
    /// The conversation that it goes on with.
    pub continues: Option<SessionId>,
    /// The agent whose worktree it works in.
    pub folder_of: Option<SessionId>,
    pub config: StepConfig,
    pub command: Option<String>,
    pub prompt: String,
}
