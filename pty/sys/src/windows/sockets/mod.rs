//! Connections between this user's processes, over named pipes.

pub(super) mod address;
pub mod polled;

use std::io;
use std::os::windows::io::{IntoRawHandle, OwnedHandle};
use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::net::windows::named_pipe::{ClientOptions, NamedPipeServer};
use windows_sys::Win32::Foundation::ERROR_PIPE_BUSY;

use self::address::Address;
pub use super::lacking::bound_paths;
use super::security;
use super::wakeup::Wakeup;
use super::win32::has_code;
use crate::forward::{forward_read, forward_write};

/// A pipe's name does not depend on the path, so this is only the limit of any path.
pub const MAX_FOLDER_BYTES: usize = 32_000;
/// A listener is busy from one connection until it has made the next instance of its pipe.
const BUSY_PAUSE: Duration = Duration::from_millis(2);

pub struct Listener {
    address: Address,
    waiting: tokio::sync::Mutex<NamedPipeServer>,
}

fn for_tokio(instance: OwnedHandle) -> io::Result<NamedPipeServer> {
    // SAFETY: it is the server's end of a pipe, open for overlapped I/O, and nothing else owns it.
    unsafe { NamedPipeServer::from_raw_handle(instance.into_raw_handle()) }
}

impl Listener {
    pub fn bind(path: &Path) -> io::Result<Self> {
        Self::at(Address::publish(path)?)
    }

    pub(super) fn at(address: Address) -> io::Result<Self> {
        Ok(Self { waiting: for_tokio(address.first_instance()?)?.into(), address })
    }

    pub async fn accept(&self) -> io::Result<Stream> {
        let mut waiting = self.waiting.lock().await;
        let connected = waiting.connect().await;
        let taken = std::mem::replace(&mut *waiting, for_tokio(self.address.next_instance()?)?);
        connected.map(|()| Stream(Box::new(taken)))
    }
}

trait Pipe: AsyncRead + AsyncWrite + Unpin + Send + Sync {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send + Sync> Pipe for T {}

pub struct Stream(Box<dyn Pipe>);

impl Stream {
    pub async fn connect(path: &Path) -> io::Result<Self> {
        let name = Address::at(path)?.name();
        loop {
            // These options do not let the other end act as this user.
            match ClientOptions::new().open(&name) {
                Ok(pipe) => return security::ensure_own_pipe(&pipe).map(|()| Self(Box::new(pipe))),
                Err(error) if has_code(&error, ERROR_PIPE_BUSY) => tokio::time::sleep(BUSY_PAUSE).await,
                Err(error) => return Err(error),
            }
        }
    }

    /// A pipe cannot be half closed. So dropping the half that writes ends the one that reads, whose owner then lets go.
    pub fn into_split(self) -> (ReadHalf, WriteHalf) {
        let (reader, writer) = tokio::io::split(self);
        let closing = Arc::<Closing>::default();
        (ReadHalf { reader, closing: closing.clone() }, WriteHalf(writer, closing))
    }
}

#[derive(Default)]
struct Closing {
    has_begun: AtomicBool,
    wakeup: Wakeup,
}

pub struct ReadHalf {
    reader: tokio::io::ReadHalf<Stream>,
    closing: Arc<Closing>,
}

impl AsyncRead for ReadHalf {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        self.closing.wakeup.set(Some(context.waker().clone()));
        match Pin::new(&mut self.reader).poll_read(context, buffer) {
            Poll::Pending if self.closing.has_begun.load(Ordering::SeqCst) => Poll::Ready(Ok(())),
            polled => polled,
        }
    }
}

pub struct WriteHalf(tokio::io::WriteHalf<Stream>, Arc<Closing>);

impl WriteHalf {
    pub fn has_unread_bytes(&self) -> bool {
        false
    }
}

impl Drop for WriteHalf {
    fn drop(&mut self) {
        self.1.has_begun.store(true, Ordering::SeqCst);
        self.1.wakeup.wake();
    }
}

pub async fn relay(mut one: TcpStream, mut other: TcpStream) -> io::Result<()> {
    tokio::io::copy_bidirectional(&mut one, &mut other).await.map(drop)
}

forward_read!(Stream);
forward_write!(Stream);
forward_write!(WriteHalf);

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[test]
    fn a_new_listener_takes_the_place_of_the_last_and_hears_all_of_a_client_that_has_left() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("run/test.sock");
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            let _earlier = Listener::bind(&path).unwrap();
            let listener = Listener::bind(&path).unwrap();
            let sent = vec![7; 1 << 20];
            let sending = async { Stream::connect(&path).await.unwrap().write_all(&sent).await.unwrap() };
            let mut heard = Vec::new();
            let hearing = async { listener.accept().await.unwrap().read_to_end(&mut heard).await.unwrap() };
            tokio::join!(sending, hearing);
            assert!(heard == sent);
            std::fs::write(&path, r"..\..\elsewhere").unwrap();
            assert!(Stream::connect(&path).await.is_err_and(|error| error.to_string().contains("name a pipe")));
        });
    }
}
