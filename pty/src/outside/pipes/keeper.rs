//! The keeper of a program's pipes. It sends each line as its number, a space and the line; number 0 is the end.

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::{Instant, sleep_until, timeout};
use tracing::Instrument;
use ws_sys::signals::{Signal, Signals};
use ws_sys::sockets::{Listener, ReadHalf, Stream, WriteHalf};

use super::backlog::Backlog;
use super::program::{GRACE, Program, Streams};
use super::{Ending, Launch, Order};
use crate::wire::{self, Lines};
use crate::{logging, resident};

/// How much of the end of the program's standard error is kept.
const STDERR_BYTES: usize = 4096;
/// How much more of it is read once the program has been ended.
const LAST_STDERR_BYTES: u64 = 1 << 20;
/// A line has to fit the wire with its number in front.
const MAX_LINE_BYTES: usize = wire::MAX_LINE_BYTES - 32;
/// How long the last lines may take after the program has ended, or its end after it has closed its output.
const LINGER: Duration = Duration::from_millis(300);

/// The one connection from the server. Each new one is sent all that is kept, from the start.
#[derive(Default)]
struct Server {
    orders: Option<Lines<ReadHalf>>,
    writer: Option<WriteHalf>,
    outbox: VecDeque<u8>,
    /// The number of the last line that went into the outbox.
    sent: u64,
    knows_ending: bool,
}

impl Server {
    fn new(stream: Stream) -> Self {
        let (reader, writer) = stream.into_split();
        Self { orders: Some(Lines::new(reader)), writer: Some(writer), ..Self::default() }
    }
}

#[derive(Default)]
struct Keeper {
    program: Program,
    streams: Streams,
    backlog: Backlog,
    server: Server,
    stderr: Vec<u8>,
    /// When the server is to be told that the program has ended.
    end_at: Option<Instant>,
}

/// Runs the keeper in `folder`. The process must have been started by [`Pipes`](super::Pipes).
pub async fn run(folder: PathBuf) -> Result<()> {
    ws_sys::processes::detach()?;
    let spec: resident::Spec<Launch> = resident::read_spec(&folder)?;
    if let Some(log) = &spec.log {
        log.start("pipes");
    }
    let span = tracing::info_span!("agent", id = %resident::id(&folder));
    async { resident::log_end(serve(&spec.work, &spec.socket).await) }.instrument(span).await
}

async fn serve(launch: &Launch, socket: &Path) -> Result<()> {
    tracing::debug!(joins_sandbox = launch.entry.is_some(), "started");
    let mut doorbell = ws_sys::resident::inherit_doorbell()?;
    let mut listener = ws_sys::resident::inherit_listener()?;
    let mut children = Signals::listen(&[Signal::ChildChanged])?;
    let mut terminate = Signals::listen(&[Signal::Terminate])?;
    let mut keeper = Keeper::start(launch);
    let mut buffer = [0; STDERR_BYTES];
    loop {
        keeper.fill_outbox();
        let has_room = keeper.backlog.has_room();
        let future_end = keeper.end_at.filter(|at| *at > Instant::now());
        tokio::select! {
            biased;
            _ = terminate.next() => break,
            Some(stream) = accept(&listener) => keeper.server = Server::new(stream),
            line = or_never(keeper.server.orders.as_mut().map(Lines::next)) => match line {
                None => keeper.server = Server::default(),
                Some(line) => match wire::parse(&line) {
                    Some(Order::Quit) => break,
                    Some(order) => keeper.backlog.obey(order),
                    None => {}
                },
            },
            () = write_some(&mut keeper.server.writer, &mut keeper.server.outbox) => {}
            () = write_some(&mut keeper.streams.input, &mut keeper.backlog.for_program) => {}
            line = or_never(keeper.streams.output.as_mut().map(Lines::next)), if has_room => keeper.note_line(line),
            read = or_never(keeper.streams.errors.as_mut().map(|errors| errors.read(&mut buffer))) => match read {
                Ok(length @ 1..) => keeper.note_stderr(&buffer[..length]),
                Ok(0) | Err(_) => keeper.streams.errors = None,
            },
            _ = children.next() => {
                keeper.program.reap();
                if keeper.program.exit.is_some() {
                    keeper.end_soon();
                }
            }
            () = doorbell.rung() => {
                if !socket.exists() {
                    listener = Listener::bind(socket)?;
                }
            }
            () = or_never(future_end.map(sleep_until)) => {}
        }
    }
    keeper.close(launch).await;
    resident::remove_socket(socket);
    // The connection closes with the process, so whoever waits for that finds the doorbell free.
    std::mem::forget(keeper.server);
    Ok(())
}

/// A failure is tried again after the next event, so that it starves nothing.
async fn accept(listener: &Listener) -> Option<Stream> {
    listener.accept().await.inspect_err(|error| tracing::debug!(%error, "cannot accept the server")).ok()
}

/// Waits for ever when there is no work.
async fn or_never<T>(work: Option<impl Future<Output = T>>) -> T {
    match work {
        Some(work) => work.await,
        None => std::future::pending().await,
    }
}

/// Writes the start of `queue`, or waits for ever when there is nothing or nowhere to write. Safe to cancel.
async fn write_some(writer: &mut Option<impl AsyncWrite + Unpin>, queue: &mut VecDeque<u8>) {
    let (first_part, _) = queue.as_slices();
    let written = match writer {
        Some(writer) if !first_part.is_empty() => writer.write(first_part).await,
        _ => std::future::pending().await,
    };
    match written {
        Ok(length) => {
            queue.drain(..length);
        }
        Err(error) => {
            tracing::debug!(%error, bytes = queue.len(), "the reader has gone");
            queue.clear();
        }
    }
}

impl Keeper {
    /// A failure to start reaches the server as the program's standard error.
    fn start(launch: &Launch) -> Self {
        let mut keeper = Self { backlog: Backlog::new(launch.last_line), ..Self::default() };
        match keeper.program.start(launch) {
            Ok(streams) => keeper.streams = streams,
            Err(error) => {
                tracing::warn!(error = %logging::system_error(&error), "cannot start the program");
                let name = launch.argv.first().map_or("", String::as_str);
                keeper.stderr = format!("cannot start {name}: {error:#}").into();
                keeper.end_at = Some(Instant::now());
            }
        }
        keeper
    }

    fn end_soon(&mut self) {
        self.end_at.get_or_insert(Instant::now() + LINGER);
    }

    fn note_line(&mut self, line: Option<Vec<u8>>) {
        match line {
            Some(line) if line.len() < MAX_LINE_BYTES => self.backlog.push(&line),
            _ => {
                self.streams.output = None;
                self.end_soon();
            }
        }
    }

    fn note_stderr(&mut self, bytes: &[u8]) {
        self.stderr.extend(bytes);
        self.stderr.drain(..self.stderr.len().saturating_sub(STDERR_BYTES));
    }

    /// Once the outbox is empty, puts the next line into it, or after the last line the ending.
    fn fill_outbox(&mut self) {
        if !self.server.outbox.is_empty() {
            return;
        }
        if let Some((number, line)) = self.backlog.line_after(self.server.sent) {
            self.server.sent = *number;
            self.server.outbox = line.clone().into();
            return;
        }
        // With no room, some of the program's lines may still be unread.
        let has_ended = self.end_at.is_some_and(|at| at <= Instant::now()) && self.backlog.has_room();
        if has_ended && !self.server.knows_ending {
            self.queue_ending();
        }
    }

    fn queue_ending(&mut self) {
        let ending = Ending { exit: self.program.exit, stderr: String::from_utf8_lossy(&self.stderr).into() };
        self.server.knows_ending = true;
        match wire::to_line(&ending) {
            Ok(line) => {
                self.server.outbox.extend(b"0 ");
                self.server.outbox.extend(line);
            }
            Err(error) => tracing::warn!(%error, "cannot encode the program's ending"),
        }
    }

    /// Ends the program, and tells the server how that went.
    async fn close(&mut self, launch: &Launch) {
        self.streams.input = None;
        self.streams.output = None;
        self.program.end_everything(launch).await;
        if let Some(errors) = self.streams.errors.take()
            && let Err(error) = within(LINGER, errors.take(LAST_STDERR_BYTES).read_to_end(&mut self.stderr)).await
        {
            tracing::debug!(%error, "cannot read the program's standard error to its end");
        }
        self.queue_ending();
        if let Some(writer) = &mut self.server.writer
            && let Err(error) = within(GRACE, writer.write_all(self.server.outbox.make_contiguous())).await
        {
            tracing::debug!(%error, "cannot tell the server how the program ended");
        }
    }
}

async fn within<T>(patience: Duration, work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    timeout(patience, work).await?
}
