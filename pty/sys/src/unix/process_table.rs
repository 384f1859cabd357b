//! Other processes, as the system lists them. Any of them may have ended by the time that it is looked at.

use std::fmt;
use std::process::Child;

pub use super::native::process_table::{
    arguments, command_lines, cwd, descendants, exit_notice, group_members, innermost_pid, kill_by_environment, name,
    program_name, serves_or_watches,
};
use super::signals::{self, Signal};
pub use crate::types::{CommandLine, Process};

/// The id of a process, or of the group that it leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pid(pub(super) rustix::process::Pid);

impl Pid {
    pub fn of(child: &Child) -> Self {
        Self(rustix::process::Pid::from_child(child))
    }

    pub(super) fn own() -> Self {
        Self(rustix::process::getpid())
    }

    /// `None` for a number that is no process's, such as zero.
    pub(super) fn from_number(number: i32) -> Option<Self> {
        rustix::process::Pid::from_raw(number.max(0)).map(Self)
    }

    pub fn number(self) -> i32 {
        self.0.as_raw_pid()
    }
}

impl fmt::Display for Pid {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.number().fmt(formatter)
    }
}

pub fn kill_descendants() {
    for process in descendants() {
        signals::send(process.pid, Signal::Kill);
    }
}
