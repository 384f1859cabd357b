//! The keeper: one thread that holds a PTY, emulates its screen and serves both on a socket.
//!
//! It depends on no other process. When everything it started has ended, it saves what is left and quits.

mod occupant;
mod relayed;
mod requests;
mod status;
mod viewer;

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use mio::net::UnixListener;
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGTERM, SIGUSR1};

use self::occupant::{Control, Occupant};
use self::viewer::Viewer;
use crate::emulator::Emulator;
use crate::folder::{Folder, Spec};
use crate::protocol::{Notice, Snapshot, Status};
use crate::screen::Size;
use crate::{doorbell, process};

/// The first argument that makes `ws` a keeper.
pub const ARGUMENT: &str = "__keeper";

const PTY: Token = Token(0);
const LISTENER: Token = Token(1);
const DOORBELL: Token = Token(2);
const SIGNALS: Token = Token(3);
const EXITS: Token = Token(4);
const FIRST_VIEWER: usize = 5;

/// How long output is read before keys and viewers get their turn.
const READ_SLICE: Duration = Duration::from_micros(500);
/// The screen is saved once it has been still for a moment, or has gone on changing for long.
const SAVE_WHEN_STILL: Duration = Duration::from_millis(700);
const SAVE_AT_LATEST: Duration = Duration::from_secs(10);
const KILL_REPEAT: Duration = Duration::from_millis(100);
/// How soon after a key press a program may set that person's clipboard.
const COPY_WINDOW: Duration = Duration::from_secs(3);
/// Input that the program has not read; past this, more is dropped.
const MAX_INPUT_BYTES: usize = 32 << 20;

#[derive(Default)]
struct Timers {
    look: Option<Instant>,
    save: Option<Instant>,
    kill: Option<Instant>,
}

struct Keeper {
    spec: Spec,
    folder: Folder,
    program: Box<dyn Occupant>,
    emulator: Emulator,
    status: Status,
    /// Keys are counted as one touch when the status is next read, so typing does not wake the server.
    has_typing_to_count: bool,
    /// A person who pauses in the middle of an answer is not yet being waited for again.
    mid_line_until: Instant,
    poll: Poll,
    listener: UnixListener,
    viewers: BTreeMap<usize, Viewer>,
    next_viewer: usize,
    chosen_size: Option<Size>,
    input: VecDeque<u8>,
    awaits_room: bool,
    has_output: bool,
    active_at: Instant,
    /// The last pause in the output, if nothing was typed since and it was short enough to be a log's pace.
    pace: Option<Duration>,
    timers: Timers,
    unsaved_since: Option<Instant>,
    /// Each becomes readable when a foreground process ends.
    exits: Vec<OwnedFd>,
    /// Its folder was removed. The same paths may be another terminal's by now, so it leaves them alone.
    is_abandoned: bool,
}

/// Runs the keeper of the terminal in `folder`. Its doorbell is standard input, its socket standard output.
pub fn run(folder: PathBuf) -> Result<()> {
    rustix::process::setsid()?;
    let mut doorbell = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    let listener = UnixListener::from(io::stdout().as_fd().try_clone_to_owned()?);
    let (mut signals, signal_writer) = UnixStream::pair()?;
    signals.set_nonblocking(true)?;
    let told_to_quit = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register(SIGTERM, told_to_quit.clone())?;
    let told_to_abandon = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register(SIGUSR1, told_to_abandon.clone())?;
    for signal in [SIGCHLD, SIGTERM, SIGHUP, SIGUSR1] {
        signal_hook::low_level::pipe::register(signal, signal_writer.try_clone()?)?;
    }

    let mut keeper = Keeper::start(Folder(folder), listener)?;
    for (source, token) in [(doorbell.as_raw_fd(), DOORBELL), (signals.as_raw_fd(), SIGNALS)] {
        keeper.poll.registry().register(&mut SourceFd(&source), token, Interest::READABLE)?;
    }
    let mut events = Events::with_capacity(16);
    let mut has_processes = keeper.reap();
    while has_processes && !told_to_quit.load(Ordering::Relaxed) {
        let timeout = keeper.next_deadline().map(|deadline| deadline.saturating_duration_since(Instant::now()));
        _ = keeper.poll.poll(&mut events, timeout);
        for event in &events {
            match event.token() {
                PTY => {
                    keeper.has_output |= event.is_readable() || event.is_read_closed();
                    keeper.write_input(&[]);
                }
                LISTENER => keeper.accept(),
                DOORBELL => {
                    _ = doorbell.read_to_end(&mut Vec::new());
                    _ = keeper.bind_again();
                }
                SIGNALS => {
                    _ = signals.read_to_end(&mut Vec::new());
                    if told_to_abandon.swap(false, Ordering::Relaxed) {
                        keeper.is_abandoned = true;
                        keeper.terminate(Instant::now());
                    }
                    has_processes = keeper.reap();
                }
                EXITS => keeper.look_soon(Instant::now()),
                Token(id) => keeper.attend(id),
            }
        }
        keeper.read_output(READ_SLICE);
        if keeper.program.take_news() {
            has_processes = keeper.reap();
            keeper.timers.look = Some(keeper.mid_line_until);
        }
        has_processes &= keeper.run_timers(Instant::now());
        if has_processes {
            keeper.publish();
        }
    }
    keeper.close(doorbell)
}

/// Hearing of room to write when there is nothing to write would wake the keeper twice for each key.
fn interest(awaits_room: bool) -> Interest {
    if awaits_room { Interest::READABLE | Interest::WRITABLE } else { Interest::READABLE }
}

impl Keeper {
    fn start(folder: Folder, mut listener: UnixListener) -> Result<Self> {
        let mut spec = folder.read_spec()?;
        let program = occupant::start(&mut spec)?;
        let poll = Poll::new()?;
        let (output, input) = program.descriptors();
        poll.registry().register(&mut SourceFd(&output), PTY, Interest::READABLE)?;
        input.iter().try_for_each(|input| poll.registry().register(&mut SourceFd(input), PTY, Interest::WRITABLE))?;
        poll.registry().register(&mut listener, LISTENER, Interest::READABLE)?;
        let now = Instant::now();
        let mut keeper = Self {
            emulator: Emulator::new(spec.size, &folder.0),
            spec,
            folder,
            program,
            status: Status::default(),
            has_typing_to_count: false,
            mid_line_until: now,
            poll,
            listener,
            viewers: BTreeMap::new(),
            next_viewer: FIRST_VIEWER,
            chosen_size: None,
            input: VecDeque::new(),
            awaits_room: false,
            has_output: true,
            active_at: now,
            pace: None,
            timers: Timers::default(),
            unsaved_since: None,
            exits: Vec::new(),
            is_abandoned: false,
        };
        keeper.hear_guest();
        keeper.note_activity(now);
        keeper.note_change(now);
        Ok(keeper)
    }

    fn accept(&mut self) {
        while let Ok((mut stream, _)) = self.listener.accept() {
            let id = self.next_viewer;
            if self.poll.registry().register(&mut stream, Token(id), Interest::READABLE).is_ok() {
                self.next_viewer += 1;
                self.viewers.insert(id, Viewer::new(stream));
                self.attend(id);
            }
        }
    }

    fn bind_again(&mut self) -> io::Result<()> {
        if !self.spec.socket.exists() && !self.is_abandoned {
            self.accept();
            self.poll.registry().deregister(&mut self.listener)?;
            self.listener = UnixListener::from_std(doorbell::bind(&self.spec.socket)?);
            self.poll.registry().register(&mut self.listener, LISTENER, Interest::READABLE)?;
        }
        Ok(())
    }

    fn attend(&mut self, id: usize) {
        let Some(viewer) = self.viewers.get_mut(&id) else { return };
        viewer.flush();
        let requests = viewer.receive();
        let is_gone = viewer.is_gone;
        for request in requests {
            self.serve(id, request, Instant::now());
        }
        if is_gone {
            self.viewers.remove(&id);
            self.choose_size();
        }
    }

    fn write_input(&mut self, bytes: &[u8]) {
        if self.input.len() < MAX_INPUT_BYTES {
            self.input.extend(bytes);
        }
        while !self.input.is_empty() {
            let Ok(length @ 1..) = self.program.write(self.input.as_slices().0) else { return };
            self.input.drain(..length);
        }
        self.input.shrink_to(256);
    }

    fn read_output(&mut self, slice: Duration) {
        let (started, mut buffer, mut has_read) = (Instant::now(), [0; 8192], false);
        while self.has_output && started.elapsed() < slice {
            match self.program.read(&mut buffer) {
                Ok(length @ 1..) => {
                    self.emulator.feed(&buffer[..length]);
                    has_read = true;
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                _ => self.has_output = false,
            }
        }
        if has_read {
            self.note_pace(started);
            self.note_activity(started);
            self.note_change(started);
            self.pass_on_replies();
            self.hear_guest();
        }
    }

    fn pass_on_replies(&mut self) {
        let replies = self.emulator.take_replies();
        self.write_input(replies.as_bytes());
        if let Some(text) = self.emulator.take_clipboard()
            && let Some(typist) = self.viewers.values_mut().max_by_key(|viewer| viewer.typed_at)
            && typist.typed_at.is_some_and(|at| at.elapsed() < COPY_WINDOW)
            && typist.is_ready()
        {
            typist.send(&Notice::Clipboard(text));
        }
    }

    fn note_change(&mut self, now: Instant) {
        self.viewers.values_mut().for_each(|viewer| viewer.is_stale = true);
        let unsaved_since = *self.unsaved_since.get_or_insert(now);
        self.timers.save = Some((now + SAVE_WHEN_STILL).min(unsaved_since + SAVE_AT_LATEST));
    }

    fn next_deadline(&self) -> Option<Instant> {
        if self.has_output {
            return Some(self.active_at);
        }
        let timers = [self.timers.look, self.timers.save, self.timers.kill, self.emulator.sync_deadline()];
        timers.into_iter().chain(self.viewers.values().map(Viewer::frame_due)).flatten().min()
    }

    /// Tells whether any process is left, as far as it found out.
    fn run_timers(&mut self, now: Instant) -> bool {
        let is_due = |timer: &mut Option<Instant>| timer.take_if(|at| *at <= now).is_some();
        if is_due(&mut self.emulator.sync_deadline()) {
            self.emulator.end_sync();
            self.pass_on_replies();
            self.note_change(now);
        }
        if is_due(&mut self.timers.kill) {
            self.program.control(Control::Kill);
            self.timers.kill = Some(now + KILL_REPEAT);
        }
        if [self.timers.save, self.timers.look].iter().flatten().any(|at| *at <= now)
            && let Some(overdue) = self.next_line_overdue()
        {
            let latest = self.unsaved_since.unwrap_or(now) + SAVE_AT_LATEST;
            self.timers.save = self.timers.save.map(|at| at.max(overdue).min(latest));
            self.timers.look = self.timers.look.map(|at| at.max(overdue));
        }
        if is_due(&mut self.timers.save) && !self.is_abandoned {
            let snapshot = self.snapshot();
            _ = self.folder.save(&snapshot);
            self.unsaved_since = None;
            process::release_memory();
        }
        if !is_due(&mut self.timers.look) {
            return true;
        }
        self.look(now)
    }

    fn publish(&mut self) {
        let now = Instant::now();
        for (id, viewer) in &mut self.viewers {
            if viewer.frame_due().is_some_and(|due| due <= now) {
                viewer.show(self.emulator.screen(), now);
            }
            viewer.tell(&self.status);
            viewer.update_interest(self.poll.registry(), Token(*id));
        }
        if std::mem::replace(&mut self.awaits_room, !self.input.is_empty()) != self.awaits_room {
            _ = self.poll.registry().reregister(
                &mut SourceFd(&self.program.descriptors().0),
                PTY,
                interest(self.awaits_room),
            );
        }
    }

    fn snapshot(&mut self) -> Snapshot {
        self.count_typing();
        let (history, cwd) = (self.emulator.flush_history(), self.program.cwd());
        Snapshot { screen: self.emulator.screen().clone(), status: self.status.clone(), history, cwd }
    }

    /// Viewers learn the end from the saved snapshot, once their connection closes.
    fn close(mut self, doorbell: File) -> Result<()> {
        self.program.control(Control::Close);
        if self.is_abandoned {
            return Ok(());
        }
        self.has_output = true;
        self.read_output(Duration::from_millis(200));
        let mut snapshot = self.snapshot();
        snapshot.cwd = snapshot.cwd.or_else(|| self.folder.saved().ok()?.cwd);
        let saved = self.folder.save(&snapshot);
        _ = std::fs::remove_file(&self.spec.socket);
        // In this order, or a viewer would find the doorbell held and wait for the socket to come back.
        drop((doorbell, self.viewers));
        Ok(saved?)
    }
}
