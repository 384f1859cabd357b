//! Pipes, both those that a process makes for its child and named ones, which any process can open by their path.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use rustix::fs::{OFlags, fcntl_setfl};
use tokio::net::unix::pipe;

use crate::forward::{forward_read, forward_write};

/// An end of a pipe that never blocks, for a process that waits with a [`Poller`](crate::events::Poller).
pub type Polled = File;

/// Gives the reading end and the writing end of a new pipe. Both block.
pub fn pair() -> io::Result<(File, File)> {
    let (reader, writer) = io::pipe()?;
    Ok((OwnedFd::from(reader).into(), OwnedFd::from(writer).into()))
}

pub fn make_nonblocking(end: &File) -> io::Result<()> {
    Ok(fcntl_setfl(end, OFlags::NONBLOCK)?)
}

pub fn make_blocking(end: &File) -> io::Result<()> {
    Ok(fcntl_setfl(end, OFlags::empty())?)
}

/// Makes a named pipe for this user alone. One that is there already is fine.
pub fn make_named(path: &Path) -> io::Result<()> {
    let name = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: `name` is a valid C string.
    #[expect(unsafe_code)]
    if unsafe { libc::mkfifo(name.as_ptr(), 0o600) } == 0 {
        return Ok(());
    }
    match io::Error::last_os_error() {
        error if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        error => Err(error),
    }
}

/// Opens a named pipe as reader and writer at once, so that reading never finds its end. The file does not block.
pub fn open_both_ways(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(path)
}

/// Opens a named pipe, which fails while it has no reader. The file does not block.
pub fn open_to_write(path: &Path) -> io::Result<File> {
    File::options().write(true).custom_flags(libc::O_NONBLOCK).open(path)
}

/// The reading end of a pipe, for async code.
pub struct Reader(pipe::Receiver);

impl Reader {
    /// `end` is a file, or a child's standard output or error.
    pub fn new(end: impl Into<OwnedFd>) -> io::Result<Self> {
        Ok(Self(pipe::Receiver::from_owned_fd(end.into())?))
    }

    pub fn open_named(path: &Path) -> io::Result<Self> {
        Ok(Self(pipe::OpenOptions::new().open_receiver(path)?))
    }

    /// The file does not block.
    pub fn into_file(self) -> io::Result<File> {
        Ok(self.0.into_nonblocking_fd()?.into())
    }
}

/// The writing end of a pipe, for async code.
pub struct Writer(pipe::Sender);

impl Writer {
    /// `end` is a file, or a child's standard input.
    pub fn new(end: impl Into<OwnedFd>) -> io::Result<Self> {
        Ok(Self(pipe::Sender::from_owned_fd(end.into())?))
    }
}

forward_read!(Reader);
forward_write!(Writer);
