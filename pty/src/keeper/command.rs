//! Readying a command to be started: its umask, and the sandbox that it starts in.

use std::io;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use ws_sys::children::{self, Ending};

use crate::protocol::Exit;
use crate::sandbox::{self, Joined, Reaper};

/// The variable that carries a session's umask, in octal, to the process that starts its command.
pub const UMASK: &str = "WS_UMASK";

/// The command for `argv` in `cwd`, with the session's umask. It gets the rest of this process's environment.
pub fn from_argv(argv: &[String], cwd: &Path) -> Result<Command> {
    let (name, arguments) = argv.split_first().context("no command was given")?;
    let mut command = ws_sys::processes::command(name, arguments, std::env::var("PATH").ok().as_deref(), cwd);
    command.current_dir(cwd).env_remove(UMASK);
    if let Ok(text) = std::env::var(UMASK)
        && let Ok(umask) = u32::from_str_radix(&text, 8)
    {
        children::set_umask(&mut command, umask);
    }
    Ok(command)
}

/// What a command starts in.
pub enum Enclosure {
    Nothing,
    /// The command is bubblewrap, with a sandbox of its own.
    Bubblewrap,
    Joined(Joined),
}

impl Enclosure {
    /// The process must have one thread.
    pub fn join(entry: &sandbox::Entry) -> Result<Self> {
        Ok(Self::Joined(sandbox::join(entry).context("cannot enter the sandbox")?))
    }

    /// Gives the reaper, where the command gets one.
    pub fn prepare(self, command: &mut Command) -> io::Result<Option<Reaper>> {
        match self {
            Self::Nothing => Ok(None),
            Self::Bubblewrap => {
                ws_sys::confine::prepare(command)?;
                Ok(None)
            }
            Self::Joined(joined) => Ok(Some(joined.prepare(command)?)),
        }
    }
}

pub fn to_exit(ending: Ending) -> Exit {
    match ending {
        Ending::Code(code) => Exit::Code(code),
        Ending::Signal(number) => Exit::Signal(number),
    }
}
