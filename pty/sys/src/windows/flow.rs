//! Reading and writing that never block, over something that does. A thread does the waiting, with a buffer between.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::wakeup::Wakeup;
use super::win32::in_background;

/// Whoever fills a buffer has to wait once it holds this much, as with a pipe.
const CAPACITY: usize = 64 << 10;

#[derive(Default)]
struct State {
    bytes: VecDeque<u8>,
    /// The thread has met the end or an error.
    has_ended: bool,
    is_dropped: bool,
}

/// What a flow shares with its thread.
#[derive(Default)]
pub struct Buffer {
    state: Mutex<State>,
    changed: Condvar,
    wakeup: Arc<Wakeup>,
}

impl Buffer {
    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock());
        self.changed.notify_all();
        self.wakeup.wake();
    }

    pub fn push(&self, bytes: &[u8]) {
        self.change(|state| state.bytes.extend(bytes));
    }

    pub fn wait_for_end(&self, patience: Duration) {
        self.changed.wait_while_for(&mut self.state.lock(), |state| !state.has_ended, patience);
    }

    fn fill_from(&self, mut source: impl Read) {
        let mut chunk = [0; 16 << 10];
        // Pipes fail only by being broken, which is their end.
        while let Ok(length @ 1..) = source.read(&mut chunk) {
            self.push(&chunk[..length]);
            let mut state = self.state.lock();
            self.changed.wait_while(&mut state, |state| state.bytes.len() >= CAPACITY && !state.is_dropped);
            if state.is_dropped {
                break;
            }
        }
        self.change(|state| state.has_ended = true);
    }

    fn drain_into(&self, mut sink: impl Write) {
        loop {
            let mut state = self.state.lock();
            self.changed.wait_while(&mut state, |state| state.bytes.is_empty() && !state.is_dropped);
            let chunk = state.bytes.make_contiguous().to_vec();
            drop(state);
            if chunk.is_empty() || sink.write_all(&chunk).is_err() {
                break;
            }
            self.change(|state| drop(state.bytes.drain(..chunk.len())));
        }
        self.change(|state| state.has_ended = true);
    }
}

pub struct Inflow(pub Arc<Buffer>);

impl Inflow {
    pub fn new(source: impl Read + Send + 'static, wakeup: Arc<Wakeup>) -> io::Result<Self> {
        let buffer = Arc::new(Buffer { wakeup, ..Buffer::default() });
        let shared = buffer.clone();
        in_background(move || shared.fill_from(source))?;
        Ok(Self(buffer))
    }
}

impl Read for Inflow {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut state = self.0.state.lock();
        if state.bytes.is_empty() && !state.has_ended {
            return Err(ErrorKind::WouldBlock.into());
        }
        self.0.changed.notify_all();
        state.bytes.read(buffer)
    }
}

impl AsyncRead for Inflow {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        self.0.wakeup.set(Some(context.waker().clone()));
        pending_if_blocked(self.read(buffer.initialize_unfilled())).map_ok(|length| buffer.advance(length))
    }
}

impl Drop for Inflow {
    fn drop(&mut self) {
        self.0.change(|state| state.is_dropped = true);
    }
}

/// Once it is dropped, its thread writes what is left and then closes the sink.
pub struct Outflow(Arc<Buffer>);

impl Outflow {
    pub fn new(sink: impl Write + Send + 'static, wakeup: Arc<Wakeup>) -> io::Result<Self> {
        let buffer = Arc::new(Buffer { wakeup, ..Buffer::default() });
        let shared = buffer.clone();
        in_background(move || shared.drain_into(sink))?;
        Ok(Self(buffer))
    }

    pub fn wait_until_written(&self, patience: Duration) {
        let is_writing = |state: &mut State| !state.bytes.is_empty() && !state.has_ended;
        self.0.changed.wait_while_for(&mut self.0.state.lock(), is_writing, patience);
    }
}

impl Write for Outflow {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut state = self.0.state.lock();
        if state.has_ended {
            return Err(ErrorKind::BrokenPipe.into());
        }
        let room = CAPACITY - state.bytes.len();
        if room == 0 {
            return Err(ErrorKind::WouldBlock.into());
        }
        self.0.changed.notify_all();
        state.bytes.write(&bytes[..bytes.len().min(room)])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl AsyncWrite for Outflow {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.0.wakeup.set(Some(context.waker().clone()));
        pending_if_blocked(self.write(bytes))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

impl Drop for Outflow {
    fn drop(&mut self) {
        self.0.change(|state| state.is_dropped = true);
    }
}

fn pending_if_blocked<T>(result: io::Result<T>) -> Poll<io::Result<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Poll::Pending,
        result => Poll::Ready(result),
    }
}
