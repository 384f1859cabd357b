//! How a command gets into a sandbox: its keeper takes the namespaces from the holder, and its first process enters them.

use std::ffi::OsString;
use std::fs::File;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail};
use ws_sys::linux_sandbox::descriptors::Connection;
use ws_sys::linux_sandbox::joining::{self, Handed, Joined};

use crate::sandbox::{Entry, Order};
use crate::wire;

/// What a holder has given in reply to an order.
pub struct Grant {
    /// A holder counts whoever stays connected as being in its sandbox.
    connection: Connection,
    files: std::vec::IntoIter<File>,
}

impl Grant {
    pub fn ask(socket: &Path, order: &Order) -> Result<Self> {
        let mut connection = Connection::open(socket)?;
        let reply = connection.ask(&wire::to_line(order)?)?.context("the sandbox has ended")?;
        if let Some(failure) = serde_json::from_slice::<Option<String>>(&reply.line)? {
            bail!(failure);
        }
        Ok(Self { connection, files: reply.files.into_iter() })
    }

    pub fn next_file(&mut self) -> Result<File> {
        self.files.next().context("the holder handed over too little")
    }
}

/// The process must have one thread. Whatever it starts from now on is among the sandbox's processes.
pub fn join(entry: &Entry) -> Result<Joined> {
    let order = Order::Join { member: entry.member.clone(), view: entry.view.clone() };
    let mut grant = Grant::ask(&entry.socket, &order)?;
    // The order of the files is part of the holder's protocol.
    let handed = Handed {
        root: grant.next_file()?,
        mount: grant.next_file()?,
        user: grant.next_file()?,
        processes: grant.next_file()?,
        ipc: grant.next_file()?,
        network: grant.files.next(),
    };
    Ok(Joined::new(grant.connection, handed, entry.cwd.clone())?)
}

/// Runs a command in a sandbox, with no terminal of its own. What it leaves behind ends with it.
///
/// The first argument is an [`Entry`] and a command line of bubblewrap's in JSON, and the rest is the command. That line
/// serves when the holder is gone, as after a reboot.
pub fn run_joined(arguments: Vec<OsString>) -> Result<ExitCode> {
    joining::end_with_parent()?;
    let [way_in, program, arguments @ ..] = &arguments[..] else { bail!("this mode is for ws's own use") };
    let (entry, without_holder): (Entry, Vec<String>) = serde_json::from_slice(way_in.as_encoded_bytes())?;
    if Connection::open(&entry.socket).is_err() {
        let (bubblewrap, options) = without_holder.split_first().context("no command was given")?;
        let mut command = Command::new(bubblewrap);
        command.args(options).arg(program).args(arguments);
        return Err(ws_sys::processes::replace_with(&mut command).into());
    }
    let mut command = Command::new(program);
    command.args(arguments);
    let reaper = join(&entry)?.prepare(&mut command)?;
    let child = command.spawn().with_context(|| format!("cannot run {}", program.display()))?;
    // The command holds the writing end of the reaper's reports, which has to close with the reaper.
    drop(command);
    Ok(ExitCode::from(reaper.finish(child)?.shell_code() as u8))
}
