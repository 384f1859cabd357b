//! The keeper: one thread that holds a PTY, emulates its screen and serves both on a socket.
//!
//! It depends on no other process. When everything it started has ended, it saves what is left and quits.
//! This file has its loop. [`Terminal`](crate::Terminal) is the side that other processes use.

pub(crate) mod command;
mod connections;
pub(crate) mod ending;
mod folder;
pub(crate) mod guest;
mod occupant;
mod pause;
pub(crate) mod program;
pub(crate) mod reader;
mod relayed;
mod requests;
mod status;
mod streams;
pub(crate) mod terminal;
mod timers;
pub(crate) mod tree;
mod unseen;
mod viewer;

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use ws_sys::events::{Events, Handle, Interest, Poller};
use ws_sys::signals::{Signal, SignalQueue};
use ws_sys::sockets::polled::Listener;

use self::folder::{Folder, Spec};
use self::occupant::{Control, Occupant};
pub(crate) use self::streams::{END_OF_FILE, LAST_WORDS, MAX_INPUT_BYTES};
use self::timers::Timers;
pub(crate) use self::timers::{KILL_GRACE, KILL_REPEAT};
use self::viewer::Viewer;
use crate::emulator::Emulator;
use crate::protocol::{Snapshot, Status};
use crate::resident;
use crate::screen::Size;

/// The first argument that makes `ws` a keeper.
pub const ARGUMENT: &str = "__keeper";

// The poller knows its sources by these numbers, and each viewer by its id.
const PTY: usize = 0;
const LISTENER: usize = 1;
const DOORBELL: usize = 2;
const SIGNALS: usize = 3;
const EXITS: usize = 4;
const FIRST_VIEWER: usize = 5;

/// How long output is read before keys and viewers get their turn.
const READ_SLICE: Duration = Duration::from_micros(500);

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
    poller: Poller,
    listener: Listener,
    viewers: BTreeMap<usize, Viewer>,
    next_viewer: usize,
    /// The size that the deciding viewer has room for.
    chosen_size: Option<Size>,
    /// Stands for what the terminal showed when it last went out of sight.
    seen_digest: Option<u64>,
    /// What the program has yet to take.
    input: VecDeque<u8>,
    /// What the poller reports about the program's output.
    interest: Interest,
    /// The program may have output that has not been read.
    has_output: bool,
    /// When the program last printed, or was typed into.
    active_at: Instant,
    /// The last pause in the output, if nothing was typed since and it was short enough to be a log's pace.
    pace: Option<Duration>,
    timers: Timers,
    unsaved_since: Option<Instant>,
    /// The last save failed, and that has been logged.
    cannot_save: bool,
    /// The use of SIGKILL has been logged. It is sent again and again, until nothing is left.
    is_killing: bool,
    /// Each of these becomes readable when a foreground process ends.
    exit_notices: Vec<File>,
    /// The last process whose wait the keeper has tried to end.
    ended_reader: Option<i32>,
    /// The terminal's folder was removed. The same paths may be another terminal's by now, so they are left alone.
    is_abandoned: bool,
}

/// Runs the keeper of the terminal in `folder`. The process must have been started by a [`Terminal`](crate::Terminal).
pub fn run(folder: PathBuf) -> Result<()> {
    ws_sys::processes::detach()?;
    let signals = SignalQueue::listen(&[Signal::ChildChanged, Signal::Terminate, Signal::Hangup, Signal::Abandon])?;
    let spec: Spec = resident::read_spec(&folder)?;
    if let Some(log) = &spec.log {
        log.start("keeper");
    }
    let _span = tracing::info_span!("terminal", id = %resident::id(&folder)).entered();
    tracing::debug!(is_relayed = spec.is_relayed, joins_sandbox = spec.entry.is_some(), "started");
    resident::log_end(serve(Folder(folder), spec, signals))
}

fn serve(folder: Folder, spec: Spec, mut signals: SignalQueue) -> Result<()> {
    let mut doorbell = ws_sys::resident::inherit_polled_doorbell()?;
    let mut keeper = Keeper::start(folder, spec, ws_sys::resident::inherit_polled_listener()?)?;
    keeper.poller.add(Handle::of(&doorbell), DOORBELL, Interest::Read)?;
    keeper.poller.add(signals.handle(), SIGNALS, Interest::Read)?;

    let mut events = Events::with_capacity(16);
    let mut has_processes = keeper.reap();
    while has_processes && !signals.take(Signal::Terminate) {
        let timeout = keeper.next_deadline().map(|deadline| deadline.saturating_duration_since(Instant::now()));
        keeper.poller.wait(&mut events, timeout)?;
        for event in events.iter() {
            match event.token {
                PTY => {
                    if event.can_read {
                        keeper.has_output = true;
                    }
                    keeper.flush_input();
                }
                LISTENER => keeper.accept(),
                DOORBELL => {
                    // How often it was rung does not matter.
                    while let Ok(1..) = doorbell.read(&mut [0; 64]) {}
                    if let Err(error) = keeper.bind_again() {
                        tracing::warn!(%error, "cannot bind the socket again");
                    }
                }
                SIGNALS => {
                    signals.drain();
                    if signals.take(Signal::Abandon) {
                        keeper.is_abandoned = true;
                        keeper.terminate(Instant::now());
                    }
                    has_processes = keeper.reap();
                }
                EXITS => keeper.look_soon(Instant::now()),
                viewer => keeper.attend(viewer),
            }
        }
        keeper.read_output(READ_SLICE);
        if keeper.program.take_news() {
            has_processes = keeper.reap();
            keeper.timers.look.set(keeper.mid_line_until);
        }
        if !keeper.run_timers(Instant::now()) {
            has_processes = false;
        }
        if has_processes {
            keeper.publish();
            keeper.update_interest();
        }
    }
    keeper.close(doorbell)
}

impl Keeper {
    fn start(folder: Folder, mut spec: Spec, listener: Listener) -> Result<Self> {
        let program = occupant::start(&mut spec)?;
        let poller = Poller::new()?;
        poller.add(program.output(), PTY, Interest::Read)?;
        if let Some(input) = program.separate_input() {
            poller.add(input, PTY, Interest::Write)?;
        }
        poller.add(listener.handle(), LISTENER, Interest::Read)?;
        let now = Instant::now();
        let mut keeper = Self {
            emulator: Emulator::new(spec.size, &folder.0),
            spec,
            folder,
            program,
            status: Status::default(),
            has_typing_to_count: false,
            mid_line_until: now,
            poller,
            listener,
            viewers: BTreeMap::new(),
            next_viewer: FIRST_VIEWER,
            chosen_size: None,
            seen_digest: None,
            input: VecDeque::new(),
            interest: Interest::Read,
            has_output: true,
            active_at: now,
            pace: None,
            timers: Timers::default(),
            unsaved_since: None,
            cannot_save: false,
            is_killing: false,
            exit_notices: Vec::new(),
            ended_reader: None,
            is_abandoned: false,
        };
        keeper.hear_guest();
        keeper.note_activity(now);
        keeper.note_change(now);
        Ok(keeper)
    }

    fn snapshot(&mut self) -> Snapshot {
        self.count_typing();
        Snapshot {
            history: self.emulator.flush_history(),
            cwd: self.program.cwd(),
            screen: self.emulator.screen().clone(),
            status: self.status.clone(),
        }
    }

    /// Viewers learn the end from the saved snapshot, once their connection closes.
    fn close(mut self, doorbell: ws_sys::doorbell::Polled) -> Result<()> {
        self.program.control(Control::Close);
        if self.is_abandoned {
            return Ok(());
        }
        self.read_last_words();
        let mut snapshot = self.snapshot();
        if snapshot.cwd.is_none()
            && let Ok(earlier) = self.folder.saved()
        {
            snapshot.cwd = earlier.cwd;
        }
        let saved = self.folder.save(&snapshot);
        resident::remove_socket(&self.spec.socket);
        // The doorbell goes first, or a viewer would find it held and wait for the socket to come back.
        drop(doorbell);
        drop(self.viewers);
        Ok(saved?)
    }
}
