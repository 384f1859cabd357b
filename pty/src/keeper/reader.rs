//! Finding the foreground process that reads the terminal, and what the system tells of it.
//!
//! A shim sends this to keepers of other versions, so its enums cannot grow.

use serde::{Deserialize, Serialize};
use ws_sys::process_table::{self, Process};
use ws_sys::pty::{Pty, TerminalWait};

use super::tree::{is_interactive_shell, is_shell};

/// These take data from their input, and never ask a person anything.
const FILTERS: &[&str] = &[
    "awk",
    "base64",
    "cat",
    "cut",
    "gawk",
    "grep",
    "head",
    "jq",
    "mawk",
    "patch",
    "sed",
    "sha256sum",
    "sort",
    "tail",
    "tee",
    "tr",
    "uniq",
    "wc",
    "xargs",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reader {
    pub pid: i32,
    pub kind: Kind,
    pub mode: Mode,
    pub wait: Wait,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    InteractiveShell,
    /// A shell that runs a script, and is in its `read`.
    Script,
    Filter,
    /// It listens on a port or watches files.
    Server,
    Other,
}

/// How the terminal hands over what is typed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    Lines,
    /// It hands over lines, and does not echo them.
    Password,
    Keys,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Wait {
    /// The process can do nothing until something is typed.
    OnlyForInput,
    AlsoForInput,
    /// The system does not tell whether it reads at all, as on macOS and for `sudo`.
    Hidden,
}

impl Reader {
    /// Stands for a process of which it is only known that it reads, as in a container.
    pub const UNSEEN: Self = Self { pid: 0, kind: Kind::Other, mode: Mode::Keys, wait: Wait::OnlyForInput };

    /// Gives a process of `job` that reads `pty`, or failing that one that might.
    pub fn find(pty: &Pty, job: &[Process]) -> Option<Self> {
        let mut hidden = None;
        for process in job {
            match pty.wait_of(process.pid) {
                TerminalWait::Only => return Some(Self::describe(pty, process, Wait::OnlyForInput)),
                TerminalWait::AmongOthers => return Some(Self::describe(pty, process, Wait::AlsoForInput)),
                TerminalWait::Hidden if hidden.is_none() => hidden = Some(process),
                TerminalWait::Hidden | TerminalWait::None => {}
            }
        }
        Some(Self::describe(pty, hidden?, Wait::Hidden))
    }

    fn describe(pty: &Pty, process: &Process, wait: Wait) -> Self {
        let mode = if !pty.edits_lines() {
            Mode::Keys
        } else if pty.echoes() {
            Mode::Lines
        } else {
            Mode::Password
        };
        let kind = if is_interactive_shell(process) {
            Kind::InteractiveShell
        } else if wait == Wait::Hidden {
            Kind::Other
        } else if is_shell(process) {
            Kind::Script
        } else if FILTERS.contains(&process.name.as_str()) {
            Kind::Filter
        } else if wait == Wait::AlsoForInput && process_table::serves_or_watches(process.pid) {
            Kind::Server
        } else {
            Kind::Other
        };
        Self { pid: process.pid.number(), kind, mode, wait }
    }

    /// Whether anything shows that it reads. Where the system hides that, the terminal's mode is the only sign.
    pub fn is_evident(&self) -> bool {
        self.wait != Wait::Hidden || self.mode != Mode::Lines
    }
}
