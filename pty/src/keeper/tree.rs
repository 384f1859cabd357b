//! The processes under a keeper, taken as a whole.

use ws_sys::process_table::{self, Process};
use ws_sys::signals::{self, Signal};

const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "fish", "ksh", "tcsh", "nu"];

pub fn is_shell(process: &Process) -> bool {
    SHELLS.contains(&process.name.as_str())
        || process_table::program_name(process.pid).is_some_and(|name| SHELLS.contains(&name.as_str()))
}

/// Whether this is a shell that takes its commands from the terminal.
pub fn is_interactive_shell(process: &Process) -> bool {
    let is_plain_option = |word: &String| word.starts_with("--") || (word.starts_with('-') && !word.contains('c'));
    SHELLS.contains(&process.name.as_str()) && process_table::arguments(process.pid).iter().all(is_plain_option)
}

/// Keeps the command's orphans under this process, where they can be listed and killed.
pub fn adopt_orphans() {
    if let Err(error) = ws_sys::children::adopt_orphans() {
        tracing::warn!(%error, "cannot adopt orphans, so background processes may be missed");
    }
}

/// Asks every descendant of this process to end.
pub fn terminate() {
    for process in process_table::descendants() {
        // Interactive shells ignore SIGTERM.
        let signal = if is_interactive_shell(&process) { Signal::Hangup } else { Signal::Terminate };
        signals::send(process.pid, signal);
        signals::send(process.pid, Signal::Continue);
    }
}

/// The ids of the living descendants of this process.
pub fn descendants() -> Vec<i32> {
    process_table::descendants().iter().map(|process| process.pid.number()).collect()
}
