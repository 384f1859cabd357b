//! Sockets for a process that waits with a [`Poller`](crate::events::Poller). They never block.

use std::io::{self, Read, Write};
use std::path::Path;

use crate::events::Handle;

pub struct Listener(pub(in crate::unix) mio::net::UnixListener);

impl Listener {
    /// Listens at `path`, in the place of whatever was there. Its folder is made, for this user alone.
    pub fn bind(path: &Path) -> io::Result<Self> {
        Ok(Self(mio::net::UnixListener::from_std(super::bind(path)?)))
    }

    pub fn accept(&self) -> io::Result<Stream> {
        let (stream, _address) = self.0.accept()?;
        Ok(Stream(stream))
    }

    pub fn handle(&self) -> Handle<'_> {
        Handle::of(&self.0)
    }
}

pub struct Stream(mio::net::UnixStream);

impl Stream {
    pub fn handle(&self) -> Handle<'_> {
        Handle::of(&self.0)
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
