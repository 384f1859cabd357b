//! Handing a doorbell and a socket to a process that is to outlive this one, and taking them over in that process.
//!
//! Both exist before it starts, so it can be reached from that moment on. The doorbell travels as its standard input and
//! the socket as its standard output, so that nothing has to be said in its environment.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use super::doorbell::{self, Doorbell};
use super::sockets::{self, Listener, polled};
use super::{pipes, stdio};
pub use crate::types::PipeEnds;

/// Where [`pass_pipes`] puts the pipe to write to. The one to read from is standard error.
const OUTGOING_PIPE: RawFd = 3;

pub fn pass_doorbell_and_socket(command: &mut Command, doorbell: &Path, socket: &Path) -> io::Result<()> {
    command.stdin(doorbell::open_to_hold(doorbell)?);
    command.stdout(OwnedFd::from(sockets::bind(socket)?));
    Ok(())
}

pub fn inherit_doorbell() -> io::Result<Doorbell> {
    Ok(Doorbell(pipes::Reader::new(stdio::duplicate_input()?)?))
}

pub fn inherit_listener() -> io::Result<Listener> {
    let socket = io::stdout().as_fd().try_clone_to_owned()?;
    Ok(Listener(tokio::net::UnixListener::from_std(socket.into())?))
}

/// Dropping the result lets go of the doorbell.
pub fn inherit_polled_doorbell() -> io::Result<doorbell::Polled> {
    let doorbell = stdio::duplicate_input()?;
    stdio::release_input()?;
    Ok(doorbell)
}

pub fn inherit_polled_listener() -> io::Result<polled::Listener> {
    Ok(polled::Listener(io::stdout().as_fd().try_clone_to_owned()?.into()))
}

pub fn pass_pipes(command: &mut Command, ends: PipeEnds) -> io::Result<()> {
    let outgoing = rustix::io::fcntl_dupfd_cloexec(ends.outgoing, OUTGOING_PIPE + 1)?;
    // SAFETY: between fork and exec this makes one system call.
    #[expect(unsafe_code)]
    unsafe {
        command.pre_exec(move || match libc::dup2(outgoing.as_raw_fd(), OUTGOING_PIPE) {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        });
    }
    command.stderr(ends.incoming);
    Ok(())
}

/// Neither end blocks. Call this once, and only in a process that was started with [`pass_pipes`].
pub fn inherit_pipes() -> io::Result<PipeEnds<pipes::Polled>> {
    let incoming = File::from(io::stderr().as_fd().try_clone_to_owned()?);
    // SAFETY: `pass_pipes` has put this descriptor there, and nothing else in the process owns it.
    #[expect(unsafe_code)]
    let outgoing = unsafe { File::from_raw_fd(OUTGOING_PIPE) };
    pipes::make_nonblocking(&incoming)?;
    pipes::make_nonblocking(&outgoing)?;
    Ok(PipeEnds { incoming, outgoing })
}
