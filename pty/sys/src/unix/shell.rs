//! The system's shell, and the program that opens a link for the person.

use std::ffi::OsStr;
use std::process::Command;

/// A POSIX shell that is always there. It is the person's shell when they have chosen none.
pub const POSIX_SHELL: &str = "/bin/sh";

/// The program that opens a URL or a file with whatever the person uses for it.
pub const OPENER: &str = super::native::OPENER;

/// Runs `line` in the POSIX shell. Arguments that are added become `$0`, `$1` and so on.
pub fn command(line: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(POSIX_SHELL);
    command.arg("-c").arg(line);
    command
}

/// Runs `line` in the person's own shell, with what a login sets up.
pub fn login_command(line: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(std::env::var_os("SHELL").unwrap_or(POSIX_SHELL.into()));
    command.args(["-l", "-c"]).arg(line);
    command
}
