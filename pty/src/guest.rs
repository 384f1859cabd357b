//! A command whose processes the keeper cannot see or signal, as in a container.
//!
//! The keeper ends them through their engine, and a leader among them reports in window titles that start with `ws:`.

use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};

use crate::protocol::{Exit, Survivor};

/// The command line that does each of these.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Guest {
    pub interrupt: Vec<String>,
    pub terminate: Vec<String>,
    pub kill: Vec<String>,
    pub remove: Vec<String>,
}

pub(crate) fn command(argv: &[String]) -> Command {
    let mut command = Command::new(argv.first().map_or("", String::as_str));
    command.args(argv.iter().skip(1)).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    command
}

/// What the leader has last said.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Report {
    pub is_reading: bool,
    /// The command has ended, and this lives on.
    pub ending: Option<(Exit, Survivor)>,
}

impl Report {
    /// False when the title is no report.
    pub fn hear(&mut self, title: &str) -> bool {
        let Some(words) = title.strip_prefix("ws:") else { return false };
        self.is_reading = words == "reading";
        if let Some((code, name)) = words.strip_prefix("exit ").and_then(|rest| rest.split_once(' ')) {
            let survivor = Survivor { pid: None, pid_inside: None, name: name.trim_matches(['(', ')']).into() };
            self.ending = code.parse().ok().map(|code| (Exit::Code(code), survivor));
        }
        true
    }
}
