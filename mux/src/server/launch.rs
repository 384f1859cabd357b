//! The small parent that starts the server again after a crash.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use ws_client::launch::command;
pub use ws_client::launch::{SERVER, SUPERVISOR};
use ws_pty::{shortage, signals};

use crate::logged::Logged;
use crate::paths::Paths;

/// The parent gives up after this many crashes in quick succession.
const MAX_CRASHES: u32 = 10;
const STEADY_AFTER: Duration = Duration::from_secs(30);
/// The server holds a socket for each terminal and each client.
const WANTED_DESCRIPTORS: u64 = 4096;

pub fn supervise(paths: &Paths) -> Result<ExitCode> {
    ws_sys::processes::detach()?;
    // A pipe inherited from a script would keep that script waiting for as long as the server lives.
    ws_sys::processes::close_inherited_files();
    ws_pty::logging::start(&paths.log(), "supervisor");
    ws_sys::shortage::raise_descriptor_limit(WANTED_DESCRIPTORS).or_warn("the limit on open files stays low");

    let mut crashes = 0;
    while crashes < MAX_CRASHES {
        let started = Instant::now();
        let status = command(SERVER, paths)?.status().map_err(|error| shortage::explain(error.into()))?;
        match status.code() {
            Some(0) => return Ok(ExitCode::SUCCESS),
            // It could not start, and has said why.
            Some(1) => return Ok(ExitCode::FAILURE),
            _ => tracing::error!("the server crashed ({status})"),
        }
        if paths.is_removed() {
            signals::abandon_keepers(&paths.state);
            return Ok(ExitCode::SUCCESS);
        }
        crashes = if started.elapsed() > STEADY_AFTER { 1 } else { crashes + 1 };
    }
    tracing::error!("the server has crashed {MAX_CRASHES} times in a row, and is not started again");
    Ok(ExitCode::FAILURE)
}
