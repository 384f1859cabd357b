//! The shim: it stands in for an agent's shell, and runs the command on a PTY that a keeper shows.
//!
//! The command stays the agent's descendant, so it keeps the agent's environment, folder and sandbox. The process that
//! the agent waits for, the front, only passes the exit status on. Its child, the leader, holds the PTY and may outlive it.

mod agent;
mod clean;
mod leader;
mod page;
mod row;

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::Path;
use std::process::Command;

use serde::{Deserialize, Serialize};
use ws_sys::children::{self, Ending, Forked};
use ws_sys::pipes;

use self::leader::Leader;
use crate::keeper::program::Stdin;
use crate::protocol::Exit;
use crate::relay::{self, Hello, Visit, Welcome};

/// A shell gives this status for a command that it may not run.
const REFUSED: i32 = 126;

/// The one thing that the leader tells the front.
#[derive(Serialize, Deserialize)]
enum Verdict {
    NotRun,
    Ended(Exit),
}

impl Verdict {
    fn send(&self, mut front: &File) -> io::Result<()> {
        front.write_all(&serde_json::to_vec(self)?)
    }
}

/// Ends the process as the command ended. It returns only if nothing was run, as when no server listens at `door`.
///
/// The process must have one thread. `command` is told whether a person may type into it.
pub fn run(door: &Path, hello: &Hello, command: impl FnOnce(bool) -> Command) -> io::Result<()> {
    let (visit, welcome) = relay::knock(door, hello)?;
    let stdin = match welcome {
        Welcome::Run { takes_input: true, .. } => Stdin::Terminal,
        Welcome::Run { hides_terminal: true, .. } if hello.has_terminal => Stdin::Empty,
        Welcome::Run { .. } => Stdin::Unchanged,
        Welcome::Refuse(reason) | Welcome::Granted(reason) => {
            // An error must not be returned, since the caller would then run the command itself.
            if let Err(error) = writeln!(io::stderr(), "{reason}") {
                tracing::debug!(%error, "the agent does not read why it was refused");
            }
            std::process::exit(REFUSED);
        }
    };
    let (from_leader, to_front) = pipes::pair()?;
    if let Forked::Child = children::fork()? {
        drop(from_leader);
        lead(visit, to_front, command(stdin == Stdin::Terminal), stdin);
        std::process::exit(0);
    }
    drop(visit);
    drop(to_front);
    // This reads to the end, which comes once the leader has closed the agent's streams.
    let ending = match serde_json::from_reader(BufReader::new(from_leader)) {
        Ok(Verdict::NotRun) => return Ok(()),
        Ok(Verdict::Ended(Exit::Code(code))) => Ending::Code(code),
        Ok(Verdict::Ended(Exit::Signal(number))) => Ending::Signal(number),
        // The leader has gone without a word.
        Err(_) => Ending::KILLED,
    };
    // The front never ends by a signal itself, since OpenCode waits for ever on a process that did.
    std::process::exit(ending.shell_code())
}

fn lead(visit: Visit, to_front: File, command: Command, stdin: Stdin) {
    match Leader::new(visit, &to_front, stdin) {
        Ok(leader) => {
            drop(to_front);
            leader.run(command, stdin);
        }
        Err(error) => {
            let is_told = Verdict::NotRun.send(&to_front).is_ok();
            tracing::debug!(%error, is_told, "cannot give the command a terminal");
        }
    }
}
