//! Starting the server. The client takes the lock and hands it down as standard input, so that exactly one starts.

use std::fs::File;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use ws_pty::{logging, shortage};
use ws_sys::{files, processes};

use crate::Paths;

/// The first arguments that make `ws` the server, and the small parent that starts it again after a crash.
pub const SERVER: &str = "__server";
pub const SUPERVISOR: &str = "__supervisor";

/// Nothing else of the first client's environment stays with the server.
const KEPT_VARIABLES: &[&str] = &["RUST_BACKTRACE", "TZ", logging::LEVEL_VARIABLE];

pub fn command(mode: &str, paths: &Paths) -> Result<Command> {
    let mut command = Command::new(processes::own_executable()?);
    processes::set_name(&mut command, "ws").arg(mode).args([&paths.config, &paths.state]);
    Ok(command)
}

pub(crate) fn start(paths: &Paths, lock: File) -> Result<tokio::process::Child> {
    files::remove_if_present(&paths.stop_marker())?;
    let mut command = command(SUPERVISOR, paths)?;
    let kept = KEPT_VARIABLES.iter().chain(processes::SYSTEM_VARIABLES);
    processes::let_detach(&mut command).env_clear().envs(kept.filter_map(|name| Some((name, std::env::var_os(name)?))));
    command.current_dir("/").stdin(lock).stdout(Stdio::null()).stderr(logging::open(&paths.log())?);
    tokio::process::Command::from(command).spawn().context("cannot start the server").map_err(shortage::explain)
}

/// The lock that makes a server the only one, unless a server holds it.
pub fn try_lock(paths: &Paths) -> Result<Option<File>> {
    files::private_folder(&paths.state).with_context(|| format!("cannot use {}", paths.state.display()))?;
    files::try_inheritable_lock(&paths.lock()).context("cannot lock the state folder")
}
