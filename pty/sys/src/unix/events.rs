//! Waiting for files, pipes and sockets in a process that has no async runtime.

use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::time::Duration;

use mio::Token;
use mio::unix::SourceFd;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;

use super::native;
pub use crate::types::{Awaited, Event, Interest};

/// Whether a [`Poller`] reports that the last writer of a named pipe has gone. Otherwise only a read finds out.
pub const REPORTS_END_OF_NAMED_PIPES: bool = native::REPORTS_END_OF_NAMED_PIPES;

/// Something that is open, as the system knows it.
#[derive(Clone, Copy)]
pub struct Handle<'a>(pub(super) BorrowedFd<'a>);

impl<'a> Handle<'a> {
    pub fn of(source: &'a impl AsFd) -> Self {
        Self(source.as_fd())
    }
}

impl Interest {
    fn for_poller(self) -> mio::Interest {
        match self {
            Self::Read => mio::Interest::READABLE,
            Self::Write => mio::Interest::WRITABLE,
            Self::ReadOrWrite => mio::Interest::READABLE | mio::Interest::WRITABLE,
        }
    }
}

/// Watches many sources, each under a number of the caller's.
///
/// It reports a source only when that becomes ready, so read or write until that would block. Closing a source removes it.
pub struct Poller(mio::Poll);

impl Poller {
    pub fn new() -> io::Result<Self> {
        Ok(Self(mio::Poll::new()?))
    }

    pub fn add(&self, source: Handle, token: usize, interest: Interest) -> io::Result<()> {
        self.0.registry().register(&mut SourceFd(&source.0.as_raw_fd()), Token(token), interest.for_poller())
    }

    pub fn change(&self, source: Handle, token: usize, interest: Interest) -> io::Result<()> {
        self.0.registry().reregister(&mut SourceFd(&source.0.as_raw_fd()), Token(token), interest.for_poller())
    }

    pub fn remove(&self, source: Handle) -> io::Result<()> {
        self.0.registry().deregister(&mut SourceFd(&source.0.as_raw_fd()))
    }

    /// Fills `events`. They are empty after the timeout, or when a signal has ended the wait.
    pub fn wait(&mut self, events: &mut Events, timeout: Option<Duration>) -> io::Result<()> {
        match self.0.poll(&mut events.0, timeout) {
            Err(error) if error.kind() == ErrorKind::Interrupted => Ok(()),
            waited => waited,
        }
    }
}

pub struct Events(mio::Events);

impl Events {
    pub fn with_capacity(capacity: usize) -> Self {
        Self(mio::Events::with_capacity(capacity))
    }

    pub fn iter(&self) -> impl Iterator<Item = Event> {
        self.0.iter().map(|it| Event { token: it.token().0, can_read: it.is_readable() || it.is_read_closed() })
    }
}

/// Tells for each of `awaited` whether it holds. None does after the timeout, or when a signal has ended the wait.
pub fn wait_for_any<const N: usize>(awaited: [Awaited; N], timeout: Option<Duration>) -> io::Result<[bool; N]> {
    let mut polled = Vec::with_capacity(N);
    let mut positions = Vec::with_capacity(N);
    for (position, one) in awaited.into_iter().enumerate() {
        let (handle, flags) = match one {
            Awaited::Ready(handle, Interest::Read) => (handle, PollFlags::IN),
            Awaited::Ready(handle, Interest::Write) => (handle, PollFlags::OUT),
            Awaited::Ready(handle, Interest::ReadOrWrite) => (handle, PollFlags::IN | PollFlags::OUT),
            Awaited::ReaderGone(handle) => (handle, native::READER_GONE),
            Awaited::Nothing => continue,
        };
        polled.push(PollFd::from_borrowed_fd(handle.0, flags));
        positions.push(position);
    }
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    match rustix::event::poll(&mut polled, timeout.as_ref()) {
        Ok(_) | Err(Errno::INTR) => {}
        Err(error) => return Err(error.into()),
    }
    let mut holds = [false; N];
    for (position, one) in positions.into_iter().zip(&polled) {
        holds[position] = !one.revents().is_empty();
    }
    Ok(holds)
}
