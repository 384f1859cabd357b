//! The processes under a keeper: who they are, and whether one waits for the terminal.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;

use rustix::process::{Pid, Signal, kill_process};
pub use system::{
    adopt_orphans, command_lines, cwd, end_sandboxes, exit_notice, innermost_pid, members, reads_terminal,
    release_memory, tree,
};

/// What a command's parent in a sandbox is called.
pub const REAPER_NAME: &std::ffi::CStr = c"ws-reaper";

pub struct Process {
    pub pid: Pid,
    pub parent: Option<Pid>,
    pub group: Option<Pid>,
    pub name: String,
}

impl Process {
    /// A shell that takes its commands from the terminal.
    pub fn is_interactive_shell(&self) -> bool {
        const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "fish", "ksh", "tcsh", "nu"];
        let is_plain_option = |word: &String| word.starts_with("--") || (word.starts_with('-') && !word.contains('c'));
        SHELLS.contains(&self.name.as_str()) && system::arguments(self.pid).iter().all(is_plain_option)
    }
}

pub fn terminate_tree() {
    for process in tree() {
        // Interactive shells ignore SIGTERM.
        _ = kill_process(process.pid, if process.is_interactive_shell() { Signal::HUP } else { Signal::TERM });
        _ = kill_process(process.pid, Signal::CONT);
    }
}

pub fn kill_tree() {
    tree().iter().for_each(|process| _ = kill_process(process.pid, Signal::KILL));
}

/// The living descendants of this process.
pub fn descendants() -> Vec<i32> {
    tree().iter().map(|process| process.pid.as_raw_pid()).collect()
}
