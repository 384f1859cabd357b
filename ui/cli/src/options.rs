//! The options of a new session, which several commands share.

use clap::Args;
use ws_api::{Effort, Environment, Mode, Options, Permissions};

#[derive(Args)]
pub struct SessionOptions {
    /// The session's name
    #[arg(long)]
    name: Option<String>,
    /// claude, codex, opencode, gemini, one of the config or of .agents/, or ws for the own loop
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// The model, where it is not the default one
    #[arg(long, value_name = "PROVIDER/MODEL")]
    model: Option<String>,
    /// auto, off, low, medium, high, xhigh or max
    #[arg(long, value_name = "EFFORT")]
    reasoning: Option<Effort>,
    /// What asks first: auto, manual, plan or accept-all
    #[arg(long)]
    permissions: Option<Permissions>,
    /// code, researcher, plan or objective
    #[arg(long)]
    mode: Option<Mode>,
    /// The command that has to pass; this implies the objective mode
    #[arg(long, value_name = "CMD")]
    check: Option<String>,
    /// Where the agent's commands run: sandbox, host, or an environment of the config
    #[arg(long)]
    env: Option<Environment>,
    /// Work in a git worktree, on a branch of its own
    #[arg(long)]
    worktree: bool,
}

impl From<SessionOptions> for Options {
    fn from(given: SessionOptions) -> Self {
        let mode = match given.mode {
            None if given.check.is_some() => Some(Mode::Objective),
            mode => mode,
        };
        Self {
            name: given.name,
            agent: given.agent,
            model: given.model,
            permissions: given.permissions,
            mode,
            check: given.check,
            environment: given.env,
            worktree: given.worktree,
            reasoning: given.reasoning,
            fast: None,
        }
    }
}
