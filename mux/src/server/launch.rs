//! The small parent that starts the server again after a crash.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::process::{Resource, getrlimit, setrlimit};
use ws_client::launch::command;
pub use ws_client::launch::{SERVER, SUPERVISOR};
use ws_pty::{shortage, signals};

use super::removal_watch;
use crate::paths::Paths;

/// Crashes in quick succession after which the parent gives up.
const MAX_CRASHES: u32 = 10;
const STEADY_AFTER: Duration = Duration::from_secs(30);

/// The server holds a socket for each terminal and each client.
const WANTED_DESCRIPTORS: u64 = 4096;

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
