//! Handing a doorbell and a socket to a process that is to outlive this one, and taking them over in that process.
//!
//! The doorbell travels as its standard input, and the socket's file as its standard output. It makes the pipe itself.
//! Whoever comes sooner finds the doorbell held, and tries again.

use std::fs::File;
use std::io;
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::Command;

use windows_sys::Win32::System::Console::{STD_ERROR_HANDLE, STD_INPUT_HANDLE, STD_OUTPUT_HANDLE};
use windows_sys::Win32::System::Threading::DETACHED_PROCESS;

use super::doorbell::{self, Doorbell};
use super::sockets::address::Address;
use super::sockets::{Listener, polled};
use super::{pipes, processes, stdio};
pub use crate::types::PipeEnds;

pub fn pass_doorbell_and_socket(command: &mut Command, doorbell: &Path, socket: &Path) -> io::Result<()> {
    Address::publish(socket)?;
    command.stdin(doorbell::open_to_hold(doorbell)?).stdout(File::open(socket)?);
    // It is tied to no console, so it does not keep the server's alive.
    command.creation_flags(DETACHED_PROCESS);
    command.envs(processes::SYSTEM_VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    Ok(())
}

pub fn inherit_doorbell() -> io::Result<Doorbell> {
    Doorbell::listen(stdio::take(STD_INPUT_HANDLE)?)
}

pub use inherit_doorbell as inherit_polled_doorbell;

pub fn inherit_listener() -> io::Result<Listener> {
    Listener::at(Address::read(stdio::take(STD_OUTPUT_HANDLE)?)?)
}

pub fn inherit_polled_listener() -> io::Result<polled::Listener> {
    polled::Listener::at(Address::read(stdio::take(STD_OUTPUT_HANDLE)?)?)
}

/// Only a shim would read the outgoing pipe, so that one stays behind.
pub fn pass_pipes(command: &mut Command, ends: PipeEnds) -> io::Result<()> {
    command.stderr(ends.incoming);
    Ok(())
}

pub fn inherit_pipes() -> io::Result<PipeEnds<pipes::Polled>> {
    let incoming = pipes::Polled::reading(stdio::take(STD_ERROR_HANDLE)?)?;
    Ok(PipeEnds { incoming, outgoing: pipes::Polled::default() })
}
