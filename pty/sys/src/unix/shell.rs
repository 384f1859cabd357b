//! The system's shell, and the program that opens a link for the person.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

pub use crate::dialect::Dialect;

/// A POSIX shell that is always there. It is the person's shell when they have chosen none.
pub const POSIX_SHELL: &str = "/bin/sh";

/// The shell for lines in the config, such as hooks.
pub const SYSTEM_SHELL: &str = POSIX_SHELL;

/// The words before a URL that open it with whatever the person uses for it.
pub const OPENER: &[&str] = &[super::native::OPENER];

pub fn persons_shell(env: &BTreeMap<String, String>) -> String {
    env.get("SHELL").filter(|shell| Path::new(shell).is_file()).map_or(POSIX_SHELL, String::as_str).into()
}

/// Models write bash, whatever shell the person prefers.
pub fn agents_shell(env: &BTreeMap<String, String>) -> String {
    which::which_in("bash", env.get("PATH"), "/").map_or(POSIX_SHELL.into(), |path| path.display().to_string())
}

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
