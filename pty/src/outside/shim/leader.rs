//! The shim's leader: it holds the command's PTY, relays it to the keeper, and gives the agent a clean copy.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Write};
use std::process::Command;
use std::time::{Duration, Instant};

use ws_sys::children;
use ws_sys::events::{self, Awaited, Handle, Interest};
use ws_sys::signals::{Signal, SignalQueue};

use super::agent::Agent;
use super::page::SETTLED_AFTER;
use crate::keeper::command::Enclosure;
use crate::keeper::program::{Program, Stdin};
use crate::keeper::reader::{Kind, Reader};
use crate::keeper::{END_OF_FILE, KILL_GRACE, KILL_REPEAT, LAST_WORDS, MAX_INPUT_BYTES, tree};
use crate::pace::{self, FIRST_LOOK};
use crate::protocol::{Touches, Waiting, WatchExit};
use crate::relay::{self, Order, Piece, Report, Visit};
use crate::screen::Size;
use crate::timer::Timer;

/// The longest gap between two looks for a prompt.
const LONGEST_GAP: Duration = Duration::from_secs(4);
/// How long output is read before orders get their turn.
const READ_SLICE: Duration = Duration::from_millis(2);
/// A PTY holds less than this.
const MAX_LATE_BYTES: usize = 128 << 10;

pub struct Leader {
    program: Program,
    signals: SignalQueue,
    /// This is `Some` until the keeper is gone.
    visit: Option<Visit>,
    /// This is `Some` until the agent has the exit status, or has killed the process that waited for it.
    agent: Option<Agent>,
    /// What the command has yet to take.
    input: VecDeque<u8>,
    touches: Touches,
    watch_exit: Option<WatchExit>,
    /// What the keeper has last been told.
    report: Report,
    active_at: Instant,
    /// The last pause in the output, if nothing was typed since and it was short enough to be a log's pace.
    pace: Option<Duration>,
    look: Timer,
    kill: Timer,
    /// This goes off when the agent may be due lines that were held back.
    settle: Timer,
}

impl Leader {
    /// This fails where no PTY is to be had.
    pub fn new(visit: Visit, front: &File, stdin: Stdin) -> io::Result<Self> {
        ws_sys::processes::detach()?;
        let heard = [Signal::ChildChanged, Signal::Terminate, Signal::Interrupt, Signal::Hangup];
        Ok(Self {
            program: Program::open(Size::default(), None, &Enclosure::Nothing)?,
            signals: SignalQueue::listen_without_sockets(&heard)?,
            visit: Some(visit),
            agent: Some(Agent::take(front.try_clone()?, stdin)?),
            input: VecDeque::new(),
            touches: Touches::default(),
            watch_exit: None,
            report: Report::default(),
            active_at: Instant::now(),
            pace: None,
            look: Timer::default(),
            kill: Timer::default(),
            settle: Timer::default(),
        })
    }

    /// Runs the command until it and all that it started have ended.
    pub fn run(mut self, command: Command, stdin: Stdin) {
        tree::adopt_orphans();
        self.program.start(command, stdin, Enclosure::Nothing);
        self.note_activity();
        let mut has_processes = self.reap();
        while has_processes {
            if let Err(error) = self.wait() {
                tracing::debug!(%error, "cannot wait for the command");
            }
            if self.signals.take(Signal::Terminate) || self.signals.take(Signal::Interrupt) {
                self.terminate();
            }
            self.take_orders();
            self.write_input();
            self.read_output(READ_SLICE);
            if self.kill.take_if_due(Instant::now()) {
                self.program.kill();
                self.kill.set(Instant::now() + KILL_REPEAT);
            }
            if self.settle.take_if_due(Instant::now())
                && let Some(agent) = &mut self.agent
                && let Some(next_at) = agent.give_settled(Instant::now())
            {
                self.settle.set(next_at);
            }
            let is_time_to_look = self.look.take_if_due(Instant::now());
            if self.signals.drain() || is_time_to_look {
                has_processes = self.reap();
            }
            if is_time_to_look {
                self.look();
            }
        }
        self.read_output(LAST_WORDS);
    }

    /// Sleeps until something happens, and sees to those ends that have closed or that the agent has written to.
    fn wait(&mut self) -> io::Result<()> {
        let mut front_end = Awaited::Nothing;
        let mut agents_input = Awaited::Nothing;
        if let Some(agent) = &self.agent {
            front_end = Awaited::ReaderGone(Handle::of(&agent.front));
            if let Some(input) = &agent.input
                && self.input.len() < MAX_INPUT_BYTES
            {
                agents_input = Awaited::Ready(Handle::of(input), Interest::Read);
            }
        }
        let mut keeper_end = Awaited::Nothing;
        let mut orders = Awaited::Nothing;
        if let Some(visit) = &self.visit {
            keeper_end = Awaited::ReaderGone(Handle::of(&visit.up));
            orders = Awaited::Ready(Handle::of(&visit.down), Interest::Read);
        }
        let signals = Awaited::Ready(self.signals.handle(), Interest::Read);
        let interest = if self.input.is_empty() { Interest::Read } else { Interest::ReadOrWrite };
        let pty = Awaited::Ready(self.program.pty.handle(), interest);
        let deadline = [self.look.due_at(), self.kill.due_at(), self.settle.due_at()].into_iter().flatten().min();
        let timeout = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));

        let [front_is_gone, keeper_is_gone, agent_wrote, ..] =
            events::wait_for_any([front_end, keeper_end, agents_input, orders, signals, pty], timeout)?;
        if agent_wrote && let Some(agent) = &mut self.agent {
            self.input.extend(agent.read_input());
        }
        if front_is_gone {
            self.agent = None;
            self.terminate();
        }
        if keeper_is_gone {
            self.visit = None;
        }
        Ok(())
    }

    fn terminate(&mut self) {
        self.program.terminate();
        self.kill.set_if_unset(Instant::now() + KILL_GRACE);
    }

    fn note_activity(&mut self) {
        self.active_at = Instant::now();
        self.report.forget_reader();
        // The agent is gone once the command has ended.
        let position = self.agent.as_ref().map(Agent::position);
        let overdue = position.and_then(|position| pace::next_line_overdue(self.pace, self.active_at, position));
        self.look.set(overdue.unwrap_or(self.active_at + FIRST_LOOK));
    }

    fn take_orders(&mut self) {
        let Some(Visit { down, frames, .. }) = &mut self.visit else { return };
        if let Err(error) = frames.fill(down)
            && error.kind() != io::ErrorKind::WouldBlock
        {
            tracing::debug!(%error, "cannot read the keeper's orders");
        }
        let mut pieces = Vec::new();
        while let Ok(Some(piece)) = frames.next() {
            pieces.push(piece);
        }
        for piece in pieces {
            match piece {
                Piece::Bytes(bytes) => {
                    let room = MAX_INPUT_BYTES.saturating_sub(self.input.len());
                    self.input.extend(bytes.iter().take(room));
                }
                Piece::Message(Order::Resize(size)) => self.resize(size),
                Piece::Message(Order::LeftWatchMode(exit)) => self.watch_exit = Some(exit),
                Piece::Message(Order::Touched(touches)) => self.touches = touches,
                Piece::Message(Order::Terminate) => self.program.terminate(),
                Piece::Message(Order::Kill) => self.program.kill(),
                Piece::Message(Order::Interrupt) => {
                    self.input.clear();
                    self.program.interrupt();
                }
            }
            self.note_activity();
        }
    }

    fn resize(&mut self, size: Size) {
        self.program.resize(size);
        if let Some(agent) = &mut self.agent {
            agent.resize(size);
        }
    }

    fn write_input(&mut self) {
        while !self.input.is_empty() {
            let (first_part, _) = self.input.as_slices();
            let Ok(length @ 1..) = self.program.pty.write(first_part) else { return };
            self.input.drain(..length);
            self.pace = None;
            self.note_activity();
        }
    }

    /// The command runs on when its keeper has gone.
    fn send(&mut self, frame: &[u8]) {
        if let Some(visit) = &mut self.visit
            && visit.up.write_all(frame).is_err()
        {
            self.visit = None;
        }
    }

    /// What the PTY holds is read whole, however slowly the keeper and the agent take it. So this can outlast `slice`.
    fn read_output(&mut self, slice: Duration) {
        let started = Instant::now();
        let mut buffer = [0; 16 << 10];
        let mut late_bytes = 0;
        while late_bytes < MAX_LATE_BYTES {
            let Ok(length @ 1..) = self.program.pty.read(&mut buffer) else { return };
            self.send(&relay::bytes(&buffer[..length]));
            if let Some(agent) = &mut self.agent {
                agent.show(&buffer[..length], started);
                self.settle.set_if_sooner(started + SETTLED_AFTER);
            }
            self.pace = pace::after_pause(self.pace, self.active_at.elapsed());
            self.note_activity();
            if started.elapsed() > slice {
                late_bytes += length;
            }
        }
    }

    fn tell(&mut self, report: Report) {
        if report == self.report {
            return;
        }
        match relay::message(&report) {
            Ok(frame) => self.send(&frame),
            Err(error) => tracing::debug!(%error, "cannot encode a report"),
        }
        self.report = report;
    }

    /// Tells whether any process is left.
    fn reap(&mut self) -> bool {
        let has_processes = self.program.reap();
        let Some(exit) = self.program.exit else { return has_processes };
        if self.report.exit.is_none() {
            self.read_output(LAST_WORDS);
            self.look.set(Instant::now() + FIRST_LOOK);
        }
        let survivors = if has_processes { self.program.survivors() } else { Vec::new() };
        // The keeper hears first, since a sandbox may end everything in it once the agent has its answer.
        self.tell(Report { exit: Some(exit), survivors, ..Report::default() });
        if let Some(agent) = self.agent.take()
            && let Err(error) = agent.finish(exit, self.touches, self.watch_exit)
        {
            tracing::debug!(%error, "cannot give the agent the exit status");
        }
        has_processes
    }

    fn look(&mut self) {
        let reader = Reader::find(&self.program.pty, &self.program.foreground_job());
        let waiting = match reader.filter(Reader::is_evident) {
            Some(Reader { kind: Kind::InteractiveShell, .. }) => Some(Waiting::Prompt),
            Some(_) => Some(Waiting::Input),
            None => None,
        };
        let agent_typed = self.agent.as_ref().is_some_and(|agent| agent.has_written);
        self.tell(Report { waiting, reader, agent_typed, ..self.report.clone() });
        // While a person moves through a menu, each of its states would be another prompt to the agent.
        if waiting.is_some()
            && (agent_typed || self.touches.typed == 0)
            && let Some(agent) = &mut self.agent
        {
            agent.flush();
        }
        // With no keeper, nobody can ever answer.
        if waiting.is_some() && self.visit.is_none() {
            self.input.push_back(END_OF_FILE);
        }
        if self.program.exit.is_none() || !children::CAN_ADOPT_ORPHANS {
            self.look.set(Instant::now() + self.active_at.elapsed().clamp(FIRST_LOOK, LONGEST_GAP));
        } else {
            self.look.unset();
        }
    }
}
