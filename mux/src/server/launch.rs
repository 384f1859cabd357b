//! Starting the server, under a small parent that starts it again after a crash.
//!
//! The client takes the lock and hands it down as standard input, so that exactly one server starts.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::process::{Resource, getrlimit, setrlimit};
use ws_pty::{shortage, signals};

use super::removal_watch;
use crate::paths::Paths;

/// The first arguments that make `ws` the parent and the server.
pub const SUPERVISOR: &str = "__supervisor";
pub const SERVER: &str = "__server";

/// Crashes in quick succession after which the parent gives up.
const MAX_CRASHES: u32 = 10;
const STEADY_AFTER: Duration = Duration::from_secs(30);

/// The server holds a socket for each terminal and each client.
const WANTED_DESCRIPTORS: u64 = 4096;
/// Nothing else of the first client's environment stays with the server.
const KEPT_VARIABLES: &[&str] = &["SSL_CERT_FILE", "SSL_CERT_DIR", "RUST_BACKTRACE", "TZ"];

fn command(mode: &str, paths: &Paths) -> Result<Command> {
    let mut command = Command::new(ws_pty::own_executable()?);
    command.arg0("ws").arg(mode).args([&paths.config, &paths.state]);
    Ok(command)
}

pub(crate) fn start(paths: &Paths, lock: File) -> Result<tokio::process::Child> {
    _ = std::fs::remove_file(paths.stop_marker());
    let log = File::options().create(true).append(true).open(paths.log())?;

    let mut command = command(SUPERVISOR, paths)?;
    command.env_clear().envs(KEPT_VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    command.current_dir("/").stdin(lock).stdout(Stdio::null()).stderr(log);
    tokio::process::Command::from(command).spawn().context("cannot start the server").map_err(shortage::explain)
}

pub fn supervise(paths: &Paths) -> Result<ExitCode> {
    rustix::process::setsid()?;
    // A pipe inherited from a script would keep that script waiting for as long as the server lives.
    portable_pty::unix::close_random_fds();
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.current.map(|current| current.max(WANTED_DESCRIPTORS.min(limit.maximum.unwrap_or(u64::MAX))));
    _ = setrlimit(Resource::Nofile, limit);

    let mut crashes = 0;
    while crashes < MAX_CRASHES {
        let started = Instant::now();
        let status = command(SERVER, paths)?.status().map_err(|error| shortage::explain(error.into()))?;
        match status.code() {
            Some(0) => return Ok(ExitCode::SUCCESS),
            // It could not start, and has said why.
            Some(1) => return Ok(ExitCode::FAILURE),
            _ => super::log::note(format_args!("the server crashed ({status})")),
        }
        if removal_watch::is_removed(paths) {
            signals::abandon_keepers(&paths.state);
            return Ok(ExitCode::SUCCESS);
        }
        crashes = if started.elapsed() > STEADY_AFTER { 1 } else { crashes + 1 };
    }
    Ok(ExitCode::FAILURE)
}
