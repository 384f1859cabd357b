//! Where a client was started.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use ws_api::Env;

/// A folder and its environment variables. A session takes both from the client that makes it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    pub cwd: PathBuf,
    pub env: Env,
}

impl Origin {
    pub fn here() -> Result<Self> {
        Ok(Self { cwd: current_folder()?, env: current_variables() })
    }
}

pub(crate) fn current_folder() -> Result<PathBuf> {
    let cwd = std::env::current_dir().context("the current folder no longer exists")?;
    ensure!(cwd.to_str().is_some(), "the name of the current folder is not UTF-8");
    Ok(cwd)
}

/// Those that are UTF-8, and the umask as one more.
pub(crate) fn current_variables() -> Env {
    let mut env = ws_sys::processes::variables();
    env.insert(ws_pty::UMASK.into(), format!("{:o}", ws_sys::processes::current_umask()));
    env
}
