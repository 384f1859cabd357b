//! The keeper of a program's pipes. It sends each line as its number, a space and the line; number 0 is the end.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Pid, WaitOptions};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixListener;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf, pipe};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep, sleep_until};

use super::{Ending, Launch, MAX_KEPT_BYTES, Order, SPEC};
use crate::program::{self, Enclosure};
use crate::protocol::Exit;
use crate::sandbox::{Joined, Reaper};
use crate::wire::{self, Lines};
use crate::{doorbell, guest, process};

const STDERR_BYTES: usize = 4096;
/// How long the last lines may take after the program has ended, or its end after it has closed its output.
const LINGER: Duration = Duration::from_millis(300);
/// How long it gets after its input closes, and again after SIGTERM.
const GRACE: Duration = Duration::from_secs(1);

/// The connection from the server.
struct Link {
    lines: Lines<OwnedReadHalf>,
    writer: OwnedWriteHalf,
}

#[derive(Default)]
struct Kept {
    /// As they are sent.
    lines: BTreeMap<u64, Vec<u8>>,
    held: HashSet<u64>,
    /// Of the lines that are not held.
    bytes: usize,
    keys: HashSet<String>,
    for_program: VecDeque<u8>,
}

impl Kept {
    fn obey(&mut self, order: Order) {
        let line = match order {
            Order::Send { key, line } => self.keys.insert(key).then_some(line),
            Order::Answer { to, line } => self.held.remove(&to).then(|| self.lines.remove(&to)).map(|_| line),
            Order::Hold(number) => {
                self.bytes -= self.lines.get(&number).filter(|_| self.held.insert(number)).map_or(0, Vec::len);
                None
            }
            Order::Release(last) => {
                let released = self.lines.extract_if(..=last, |number, _| !self.held.contains(number));
                self.bytes -= released.map(|(_, line)| line.len()).sum::<usize>();
                None
            }
            Order::Quit => None,
        };
        self.for_program.extend(line.map(|line| line + "\n").unwrap_or_default().bytes());
    }
}

/// Collects every child that has ended. Tells whether any is left.
fn reap(child: Option<Pid>, exit: &mut Option<Exit>) -> bool {
    loop {
        match rustix::process::wait(WaitOptions::NOHANG) {
            Ok(Some((pid, status))) if Some(pid) == child => {
                *exit = status.exit_status().map(Exit::Code).or(status.terminating_signal().map(Exit::Signal));
            }
            Ok(Some(_)) => {}
            other => return other.is_ok(),
        }
    }
}

fn enclose(launch: &Launch, command: &mut Command) -> Result<Option<Reaper>> {
    let enclosure = match &launch.entry {
        Some(entry) => Enclosure::Joined(Joined::new(entry).context("cannot enter the sandbox")?),
        None if launch.is_sandbox => Enclosure::Bubblewrap,
        None => Enclosure::Nothing,
    };
    Ok(enclosure.prepare(command)?)
}

async fn maybe<T>(work: Option<impl Future<Output = T>>) -> T {
    match work {
        Some(work) => work.await,
        None => std::future::pending().await,
    }
}

fn report(exit: Option<Exit>, stderr: &[u8]) -> Vec<u8> {
    let ending = Ending { exit, stderr: String::from_utf8_lossy(stderr).into() };
    [b"0 ".into(), wire::to_line(&ending).unwrap_or_default()].concat()
}

/// Its doorbell is standard input, and its socket standard output.
pub async fn run(folder: PathBuf) -> Result<()> {
    rustix::process::setsid()?;
    let (launch, socket): (Launch, PathBuf) = serde_json::from_slice(&std::fs::read(folder.join(SPEC))?)?;
    let mut bell = pipe::Receiver::from_file(File::from(io::stdin().as_fd().try_clone_to_owned()?))?;
    let mut listener = UnixListener::from_std(io::stdout().as_fd().try_clone_to_owned()?.into())?;
    let (mut deaths, mut terminate) = (signal(SignalKind::child())?, signal(SignalKind::terminate())?);
    if launch.guest.is_none() {
        process::adopt_orphans();
    }
    let (name, arguments) = launch.argv.split_first().context("no command was given")?;
    let mut command = Command::new(name);
    command
        .args(arguments)
        .current_dir(&launch.cwd)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    program::set_up(&mut command, true);
    let mut reaper = None;
    let started = enclose(&launch, &mut command).and_then(|made| {
        reaper = made;
        Ok(command.spawn()?)
    });
    drop(command);
    let (mut exit, mut stderr, mut end_at) = (None, Vec::new(), None);
    let (mut child, mut input, mut output, mut errors) = (None, None, None, None);
    match started {
        Ok(started) => {
            let receiver = |end: OwnedFd| pipe::Receiver::from_owned_fd(end).ok();
            child = Pid::from_raw(started.id() as i32);
            input = started.stdin.and_then(|end| pipe::Sender::from_owned_fd(end.into()).ok());
            output = started.stdout.and_then(|end| receiver(end.into())).map(Lines::new);
            errors = started.stderr.and_then(|end| receiver(end.into()));
        }
        Err(error) => (stderr, end_at) = (format!("cannot start {name}: {error:#}").into(), Some(Instant::now())),
    }
    let (mut kept, mut last_line) = (Kept::default(), launch.last_line);
    let (mut server, mut outbox, mut sent, mut has_told) = (None::<Link>, VecDeque::new(), 0, false);
    let mut buffer = [0; STDERR_BYTES];
    loop {
        let has_room = kept.bytes < MAX_KEPT_BYTES;
        let has_ended = end_at.is_some_and(|at| at <= Instant::now()) && has_room;
        if outbox.is_empty() {
            match kept.lines.range(sent + 1..).next() {
                Some((number, line)) => (sent, outbox) = (*number, line.clone().into()),
                None if has_ended && !has_told => (has_told, outbox) = (true, report(exit, &stderr).into()),
                None => {}
            }
        }
        let (orders, writer) = server.as_mut().map(|link| (&mut link.lines, &mut link.writer)).unzip();
        tokio::select! {
            biased;
            _ = terminate.recv() => break,
            Ok((stream, _)) = listener.accept() => {
                let (reader, writer) = stream.into_split();
                (server, outbox, sent, has_told) = (Some(Link { lines: Lines::new(reader), writer }), VecDeque::new(), 0, false);
            }
            order = maybe(orders.map(Lines::next)) => match order.map(|line| serde_json::from_slice(&line)) {
                None => server = None,
                Some(Ok(Order::Quit)) => break,
                Some(order) => order.into_iter().for_each(|order| kept.obey(order)),
            },
            written = maybe(writer.map(|it| it.write(outbox.as_slices().0))), if !outbox.is_empty() => {
                outbox.drain(..written.unwrap_or(outbox.len()));
            }
            written = maybe(input.as_mut().map(|it| it.write(kept.for_program.as_slices().0))), if !kept.for_program.is_empty() => {
                kept.for_program.drain(..written.unwrap_or(kept.for_program.len()));
            }
            line = maybe(output.as_mut().map(Lines::next)), if has_room => {
                match line.filter(|line| line.len() < wire::MAX_LINE_BYTES - 32) {
                    Some(line) => {
                        last_line += 1;
                        let line = [format!("{last_line} ").into(), line].concat();
                        kept.bytes += line.len();
                        kept.lines.insert(last_line, line);
                    }
                    None => (output, end_at) = (None, end_at.or(Some(Instant::now() + LINGER))),
                }
            }
            read = maybe(errors.as_mut().map(|it| it.read(&mut buffer))) => match read {
                Ok(length @ 1..) => {
                    stderr.extend(&buffer[..length]);
                    stderr.drain(..stderr.len().saturating_sub(STDERR_BYTES));
                }
                _ => errors = None,
            },
            _ = deaths.recv() => {
                reap(child, &mut exit);
                exit = reaper.as_mut().and_then(Reaper::exit).or(exit);
                end_at = end_at.or(exit.map(|_| Instant::now() + LINGER));
            }
            _ = bell.read_u8() => {
                if !socket.exists() {
                    listener = UnixListener::from_std(doorbell::bind(&socket)?)?;
                }
            }
            () = maybe(end_at.filter(|at| *at > Instant::now()).map(sleep_until)) => {}
        }
    }
    drop((input, output));
    end_everything(&launch, child, &mut exit).await;
    exit = reaper.as_mut().and_then(Reaper::exit).or(exit);
    if let Some(errors) = errors {
        _ = tokio::time::timeout(LINGER, errors.take(1 << 20).read_to_end(&mut stderr)).await;
    }
    if let Some(Link { writer, .. }) = &mut server {
        outbox.extend(report(exit, &stderr));
        _ = tokio::time::timeout(GRACE, writer.write_all(outbox.make_contiguous())).await;
    }
    _ = std::fs::remove_file(socket);
    // The connection closes with the process, so whoever waits for that finds the doorbell free.
    std::mem::forget(server);
    Ok(())
}

async fn end_everything(launch: &Launch, child: Option<Pid>, exit: &mut Option<Exit>) {
    const PAUSE: Duration = Duration::from_millis(10);
    let (started, mut has_terminated) = (Instant::now(), false);
    while reap(child, exit) && started.elapsed() < 5 * GRACE {
        if !has_terminated && (exit.is_some() || started.elapsed() > GRACE) {
            process::terminate_tree();
            has_terminated = true;
        } else if started.elapsed() > 2 * GRACE {
            process::kill_tree();
        }
        sleep(PAUSE).await;
    }
    for argv in launch.guest.iter().flat_map(|guest| [&guest.kill, &guest.remove]) {
        _ = guest::command(argv).status();
    }
}
