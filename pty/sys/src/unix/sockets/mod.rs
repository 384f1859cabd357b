//! Connections between processes of this machine, which find each other by a path.

pub mod polled;

use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpStream, UnixListener, UnixStream};

use super::{files, native};
use crate::forward::{forward_read, forward_write};

/// A socket's path may have 104 bytes on macOS, and its name needs some of them.
pub const MAX_FOLDER_BYTES: usize = 84;

/// Binds a socket that never blocks, in a private folder and in the place of whatever was at `path`.
pub(super) fn bind(path: &Path) -> io::Result<std::os::unix::net::UnixListener> {
    files::private_folder(path.parent().unwrap_or(path))?;
    files::remove_if_present(path)?;
    let listener = std::os::unix::net::UnixListener::bind(path)?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// Dropping a listener leaves its path, which may be another's by then.
pub struct Listener(pub(super) UnixListener);

impl Listener {
    /// Listens at `path`, in the place of whatever was there. Its folder is made, for this user alone.
    pub fn bind(path: &Path) -> io::Result<Self> {
        Ok(Self(UnixListener::from_std(bind(path)?)?))
    }

    /// Safe to cancel.
    pub async fn accept(&self) -> io::Result<Stream> {
        let (stream, _address) = self.0.accept().await?;
        Ok(Stream(stream))
    }
}

pub struct Stream(UnixStream);

/// The process at the other end of a connection, as the system vouches for it.
#[derive(Clone, Copy, Debug)]
pub struct Peer {
    pub user: u32,
    pub pid: Option<i32>,
}

impl Stream {
    pub async fn connect(path: &Path) -> io::Result<Self> {
        Ok(Self(UnixStream::connect(path).await?))
    }

    pub fn peer(&self) -> io::Result<Peer> {
        let credentials = self.0.peer_cred()?;
        Ok(Peer { user: credentials.uid(), pid: credentials.pid() })
    }

    /// Dropping the half that writes tells the peer that no more will come.
    pub fn into_split(self) -> (ReadHalf, WriteHalf) {
        let (reader, writer) = self.0.into_split();
        (ReadHalf(reader), WriteHalf(writer))
    }
}

pub struct ReadHalf(OwnedReadHalf);

pub struct WriteHalf(OwnedWriteHalf);

impl WriteHalf {
    pub(super) fn socket(&self) -> &UnixStream {
        self.0.as_ref()
    }

    /// Whether the peer has yet to read some of what was written. It is false where the system does not tell.
    pub fn has_unread_bytes(&self) -> bool {
        let mut unread: libc::c_int = 0;
        // SAFETY: this request writes one `int`, and `unread` stays 0 where sockets do not know it.
        #[expect(unsafe_code)]
        unsafe {
            libc::ioctl(self.socket().as_raw_fd(), libc::TIOCOUTQ, &raw mut unread)
        };
        unread != 0
    }
}

/// The paths of all sockets that are bound on this machine. Only Linux lists them.
pub fn bound_paths() -> io::Result<Vec<PathBuf>> {
    native::bound_socket_paths()
}

/// Passes bytes both ways between two network connections, until both have closed or one has failed.
pub async fn relay(one: TcpStream, other: TcpStream) -> io::Result<()> {
    native::relay(one, other).await
}

forward_read!(Stream);
forward_write!(Stream);
forward_read!(ReadHalf);
forward_write!(WriteHalf);
