//! A guest is a command whose processes the keeper cannot see or signal, as in a container.
//!
//! The keeper ends them through their engine, and a leader among them reports in window titles that start with `ws:`.

use std::io;
use std::process::{Command, ExitStatus, Stdio};

use serde::{Deserialize, Serialize};

use crate::protocol::{Exit, Survivor};

/// The engine's command line for each thing that can be done to a guest.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Guest {
    pub interrupt: Vec<String>,
    pub terminate: Vec<String>,
    pub kill: Vec<String>,
    pub remove: Vec<String>,
}

pub fn command(argv: &[String]) -> Command {
    let mut command = Command::new(argv.first().map_or("", String::as_str));
    command.args(argv.iter().skip(1)).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    ws_sys::processes::in_new_group(&mut command);
    command
}

/// Starts one of a guest's command lines. The keeper collects it with its other children.
pub fn start(argv: &[String]) {
    if let Err(error) = command(argv).spawn() {
        tracing::warn!(%error, "cannot start the container engine");
    }
}

/// Runs one of a guest's command lines, and tells whether it succeeded.
pub fn run(argv: &[String]) -> bool {
    has_succeeded(command(argv).status())
}

/// An engine refuses to act on a container that is gone, so that is no cause for a warning.
pub fn has_succeeded(status: io::Result<ExitStatus>) -> bool {
    match status {
        Ok(status) if status.success() => return true,
        Ok(status) => tracing::debug!(%status, "the container engine refused"),
        Err(error) => tracing::warn!(%error, "cannot run the container engine"),
    }
    false
}

/// What the leader has last said.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    pub is_reading: bool,
    pub ending: Option<Ending>,
}

/// The command has ended, and something that it started lives on.
#[derive(Clone, Debug, PartialEq)]
pub struct Ending {
    pub exit: Exit,
    pub survivor: Survivor,
}

impl Report {
    /// Takes in a window title, and tells whether it was a report.
    pub fn hear(&mut self, title: &str) -> bool {
        let Some(words) = title.strip_prefix("ws:") else { return false };
        self.is_reading = words == "reading";
        if let Some(rest) = words.strip_prefix("exit ")
            && let Some((code, name)) = rest.split_once(' ')
        {
            let survivor = Survivor { pid: None, pid_inside: None, name: name.trim_matches(['(', ')']).into() };
            self.ending = code.parse().ok().map(|code| Ending { exit: Exit::Code(code), survivor });
        }
        true
    }
}
