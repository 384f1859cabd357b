//! The options of a new session, which several commands share.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use ws_api::{Effort, Environment, Mode, Options, Permissions};
use ws_client::Paths;

#[derive(Args)]
pub struct SessionOptions {
    /// The session's name
    #[arg(long)]
    name: Option<String>,
    /// claude, codex, opencode, gemini, one of the config or of .agents/, or ws for the own agent; A,B makes one attempt each
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// The model, where it is not the default one; A,B makes one attempt each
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
    /// The same, beginning at this branch, tag or commit
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// The same, on a branch of this name, which may exist
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// The same, on this pull request
    #[arg(long, value_name = "NUMBER", conflicts_with_all = ["base", "branch"])]
    pr: Option<u32>,
    /// Act as if started in this folder
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
}

impl SessionOptions {
    /// Goes to the folder that they name, so call this before connecting.
    pub fn enter(self, paths: &Paths) -> Result<Options> {
        if let Some(folder) = &self.cwd {
            ensure!(paths.remote.is_none(), "--cwd is for this machine; a host has its `folder` in the config");
            std::env::set_current_dir(folder).with_context(|| format!("cannot use the folder {}", folder.display()))?;
        }
        Ok(self.into())
    }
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
            base: given.base,
            branch: given.branch,
            pull_request: given.pr,
            reasoning: given.reasoning,
            fast: None,
        }
    }
}
