//! PowerShell and `cmd`, and the program that opens a link for the person.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use super::processes;
pub use crate::dialect::Dialect;

/// It is there only if the person has put one on the `PATH`, as Git for Windows can.
pub const POSIX_SHELL: &str = "sh";
pub const SYSTEM_SHELL: &str = "cmd.exe";
/// Unlike `start`, this has no shell read the URL.
pub const OPENER: &[&str] = &["rundll32.exe", "url.dll,FileProtocolHandler"];

pub fn persons_shell(env: &BTreeMap<String, String>) -> String {
    env.get("SHELL").and_then(|shell| find(shell, env)).unwrap_or_else(|| agents_shell(env))
}

/// Never `bash`, which may be WSL's and see other files.
pub fn agents_shell(env: &BTreeMap<String, String>) -> String {
    let found = ["pwsh.exe", "powershell.exe", SYSTEM_SHELL].iter().find_map(|shell| find(shell, env));
    found.unwrap_or(SYSTEM_SHELL.into())
}

fn find(shell: &str, env: &BTreeMap<String, String>) -> Option<String> {
    Some(which::which_in(shell, env.get("PATH"), Path::new("/")).ok()?.display().to_string())
}

/// Runs `line` in `cmd`.
pub fn command(line: impl AsRef<OsStr>) -> Command {
    let words = Dialect::running(SYSTEM_SHELL, &line.as_ref().to_string_lossy());
    let mut command = processes::with_arguments(SYSTEM_SHELL.as_ref(), &words[1..]);
    // Otherwise a project's own notepad.bat would be taken for the person's editor.
    command.env("NoDefaultCurrentDirectoryInExePath", "1");
    command
}

/// Every process has the variables of a login.
pub use command as login_command;
