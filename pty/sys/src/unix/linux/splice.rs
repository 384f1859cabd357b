//! Passing bytes between two sockets without copying them, so that a download costs the holder next to nothing.

use std::cell::RefCell;
use std::io;
use std::os::fd::OwnedFd;

use rustix::net::{Shutdown, shutdown};
use rustix::pipe::{PipeFlags, SpliceFlags, fcntl_setpipe_size, pipe_with, splice};
use tokio::io::Interest;
use tokio::net::TcpStream;

const PIPE_BYTES: usize = 1 << 20;
const MAX_SPARE_PIPES: usize = 2;

struct Pipe {
    reader: OwnedFd,
    writer: OwnedFd,
}

thread_local! {
    /// A connection has a pipe only while bytes are on their way, since all of a user's pipes share one allowance.
    static SPARE_PIPES: RefCell<Vec<Pipe>> = const { RefCell::new(Vec::new()) };
}

impl Pipe {
    fn take() -> io::Result<Self> {
        if let Some(spare) = SPARE_PIPES.with_borrow_mut(Vec::pop) {
            return Ok(spare);
        }
        let (reader, writer) = pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK)?;
        if let Err(error) = fcntl_setpipe_size(&writer, PIPE_BYTES) {
            tracing::debug!(%error, "cannot enlarge a pipe, so a connection is slower");
        }
        Ok(Self { reader, writer })
    }

    /// The pipe has to be empty.
    fn give_back(self) {
        SPARE_PIPES.with_borrow_mut(|spare| {
            if spare.len() < MAX_SPARE_PIPES {
                spare.push(self);
            }
        });
    }
}

async fn pass_on(from: &TcpStream, to: &TcpStream) -> io::Result<()> {
    let flags = SpliceFlags::MOVE | SpliceFlags::NONBLOCK;
    loop {
        from.readable().await?;
        let pipe = Pipe::take()?;
        let filled = from.try_io(Interest::READABLE, || Ok(splice(from, None, &pipe.writer, None, PIPE_BYTES, flags)?));
        let mut left = match filled {
            Ok(0) => return Ok(shutdown(to, Shutdown::Write)?),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => 0,
            filled => filled?,
        };
        while left > 0 {
            left -= to.async_io(Interest::WRITABLE, || Ok(splice(&pipe.reader, None, to, None, left, flags)?)).await?;
        }
        pipe.give_back();
        // One busy connection must not starve the others, or a command's system calls.
        tokio::task::coop::consume_budget().await;
    }
}

pub async fn relay(one: TcpStream, other: TcpStream) -> io::Result<()> {
    one.set_nodelay(true)?;
    other.set_nodelay(true)?;
    tokio::try_join!(pass_on(&one, &other), pass_on(&other, &one))?;
    Ok(())
}
