//! The shim's leader: it holds the command's PTY, relays it to the keeper, and gives the agent a clean copy.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{OFlags, fcntl_setfl};
use rustix::termios::{self, LocalModes, OptionalActions};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};

use super::clean::Cleaner;
use crate::process;
use crate::program::{Enclosure, Program};
use crate::protocol::{Exit, Touches};
use crate::relay::{self, Order, Piece, Report, Visit};
use crate::screen::Size;

/// The silence before the first look for a prompt, and the longest gap between later looks.
const FIRST_LOOK: Duration = Duration::from_millis(400);
const LONGEST_GAP: Duration = Duration::from_secs(4);
const KILL_GRACE: Duration = Duration::from_secs(2);
const KILL_REPEAT: Duration = Duration::from_millis(100);
const READ_SLICE: Duration = Duration::from_millis(2);
/// How long the last output is read for, since a background child may never stop talking.
const LAST_WORDS: Duration = Duration::from_millis(200);
const MAX_INPUT_BYTES: usize = 32 << 20;
const END_OF_FILE: u8 = 0x04;

pub struct Leader {
    program: Program,
    /// Until the keeper is gone.
    visit: Option<Visit>,
    /// Until the agent has the exit status, or has killed the process that waited for it.
    agent: Option<Agent>,
    input: VecDeque<u8>,
    touches: Touches,
    report: Report,
    active_at: Instant,
    look_at: Option<Instant>,
    kill_at: Option<Instant>,
}

struct Agent {
    front: PipeWriter,
    output: File,
    /// While it may still write to the command.
    input: Option<File>,
    has_written: bool,
    cleaner: Cleaner,
}

impl Agent {
    /// Takes the standard streams, so that dropping this is what closes them.
    fn take(front: PipeWriter, takes_input: bool) -> io::Result<Self> {
        let (output, input) = (io::stdout().as_fd().try_clone_to_owned()?, io::stdin().as_fd().try_clone_to_owned()?);
        // Where the agent brings a PTY of its own, ours does the echoing and the signals.
        if let Some(mut modes) = termios::tcgetattr(&input).ok().filter(|_| takes_input) {
            modes.local_modes -= LocalModes::ECHO | LocalModes::ICANON | LocalModes::ISIG;
            termios::tcsetattr(&input, OptionalActions::Now, &modes)?;
        }
        let nothing = File::options().read(true).write(true).open("/dev/null")?;
        rustix::stdio::dup2_stdout(&nothing)?;
        rustix::stdio::dup2_stderr(&nothing)?;
        Ok(Self {
            front,
            output: output.into(),
            input: takes_input.then(|| input.into()),
            has_written: false,
            cleaner: Cleaner::default(),
        })
    }

    /// The agent may have made its end non-blocking.
    fn give(&mut self, text: &str) {
        let mut rest = text.as_bytes();
        while !rest.is_empty() {
            match self.output.write(rest) {
                Ok(length) => rest = &rest[length..],
                Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => {
                    _ = poll(&mut [PollFd::new(&self.output, PollFlags::OUT)], None);
                }
                Err(_) => return,
            }
        }
    }
}

fn hear_signals(told_to_quit: &Arc<AtomicBool>) -> io::Result<PipeReader> {
    let (signals, writer) = io::pipe()?;
    fcntl_setfl(&signals, OFlags::NONBLOCK)?;
    for signal in [SIGTERM, SIGINT] {
        signal_hook::flag::register(signal, told_to_quit.clone())?;
    }
    for signal in [SIGCHLD, SIGTERM, SIGINT, SIGHUP] {
        signal_hook::low_level::pipe::register(signal, writer.try_clone()?)?;
    }
    Ok(signals)
}

impl Leader {
    /// Runs the command until it and all that it started have ended. Where no PTY is to be had, it says so to `front`.
    pub fn lead(visit: Visit, mut front: PipeWriter, command: Command, takes_input: bool) {
        let told_to_quit = Arc::default();
        let prepare = || {
            rustix::process::setsid()?;
            let (program, signals) =
                (Program::open(Size::default(), None, &Enclosure::Nothing)?, hear_signals(&told_to_quit)?);
            anyhow::Ok((program, signals, Agent::take(front.try_clone()?, takes_input)?))
        };
        let Ok((mut program, mut signals, agent)) = prepare() else { return drop(front.write_all(b"null")) };
        drop(front);
        process::adopt_orphans();
        program.start(command, takes_input, Enclosure::Nothing);
        let (input, touches, report, active_at) =
            (VecDeque::new(), Touches::default(), Report::default(), Instant::now());
        let (visit, agent, look_at) = (Some(visit), Some(agent), Some(active_at + FIRST_LOOK));
        let mut leader = Self { program, visit, agent, input, touches, report, active_at, look_at, kill_at: None };
        let mut has_processes = leader.reap();
        while has_processes {
            leader.wait(&signals);
            if told_to_quit.swap(false, Ordering::Relaxed) {
                leader.terminate();
            }
            leader.take_orders();
            leader.read_output(READ_SLICE);
            let is_due = |timer: &mut Option<Instant>| timer.take_if(|at| *at <= Instant::now()).is_some();
            if is_due(&mut leader.kill_at) {
                leader.program.kill();
                leader.kill_at = Some(Instant::now() + KILL_REPEAT);
            }
            let is_time_to_look = is_due(&mut leader.look_at);
            if signals.read(&mut [0; 64]).is_ok() || is_time_to_look {
                has_processes = leader.reap();
            }
            if is_time_to_look {
                leader.look();
            }
        }
        leader.read_output(LAST_WORDS);
    }

    /// Sleeps until something happens, and sees to those ends that have closed or that the agent has written to.
    fn wait(&mut self, signals: &PipeReader) {
        let (master, visit, agent) = (self.program.master.as_fd(), self.visit.as_ref(), self.agent.as_ref());
        let has_room = self.input.len() < MAX_INPUT_BYTES;
        let wanted = [
            (agent.map(|it| it.front.as_fd()), relay::CLOSING),
            (visit.map(|it| it.up.as_fd()), relay::CLOSING),
            (agent.and_then(|it| Some(it.input.as_ref().filter(|_| has_room)?.as_fd())), PollFlags::IN),
            (visit.map(|it| it.down.as_fd()), PollFlags::IN),
            (Some(signals.as_fd()), PollFlags::IN),
            (Some(master), if self.input.is_empty() { PollFlags::IN } else { PollFlags::IN | PollFlags::OUT }),
        ];
        // One that is gone keeps its place, with a descriptor that has nothing to report.
        let mut ends = wanted.map(|(end, flags)| match end {
            Some(end) => PollFd::from_borrowed_fd(end, flags),
            None => PollFd::new(signals, PollFlags::empty()),
        });
        let deadline = self.look_at.into_iter().chain(self.kill_at).min();
        let timeout = deadline.and_then(|at| Timespec::try_from(at.saturating_duration_since(Instant::now())).ok());
        _ = poll(&mut ends, timeout.as_ref());
        let [front_is_gone, keeper_is_gone, agent_wrote, ..] = ends.map(|end| !end.revents().is_empty());
        if let Some(Agent { input, has_written, .. }) = self.agent.as_mut().filter(|_| agent_wrote) {
            let mut buffer = [0; 4096];
            match input.as_mut().map(|input| input.read(&mut buffer)) {
                Some(Ok(length @ 1..)) => {
                    self.input.extend(&buffer[..length]);
                    *has_written = true;
                }
                // The end of an empty input is not passed on: a person may want to type.
                _ => {
                    self.input.extend(has_written.then_some(END_OF_FILE));
                    *input = None;
                }
            }
        }
        if front_is_gone {
            self.agent = None;
            self.terminate();
        }
        if keeper_is_gone {
            self.visit = None;
        }
    }

    fn terminate(&mut self) {
        self.program.terminate();
        self.kill_at.get_or_insert(Instant::now() + KILL_GRACE);
    }

    fn note_activity(&mut self) {
        (self.active_at, self.report.waiting) = (Instant::now(), None);
        self.look_at = Some(self.active_at + FIRST_LOOK);
    }

    fn take_orders(&mut self) {
        let mut pieces = Vec::new();
        if let Some(Visit { down, frames, .. }) = &mut self.visit {
            _ = frames.fill(down);
            pieces.extend(std::iter::from_fn(|| frames.next().ok()?));
        }
        for piece in pieces {
            match piece {
                Piece::Bytes(bytes) => {
                    self.input.extend(bytes.iter().take(MAX_INPUT_BYTES.saturating_sub(self.input.len())))
                }
                Piece::Message(Order::Resize(size)) => self.program.resize(size),
                Piece::Message(Order::Touched(touches)) => self.touches = touches,
                Piece::Message(Order::Terminate) => self.program.terminate(),
                Piece::Message(Order::Kill) => self.program.kill(),
                Piece::Message(Order::Interrupt) => {
                    self.input.clear();
                    self.program.interrupt(self.program.exit.is_some());
                }
            }
            self.note_activity();
        }
        while !self.input.is_empty()
            && let Ok(length @ 1..) = self.program.master.write(self.input.as_slices().0)
        {
            self.input.drain(..length);
            self.note_activity();
        }
    }

    fn send(&mut self, frame: &[u8]) {
        self.visit.take_if(|visit| visit.up.write_all(frame).is_err());
    }

    fn read_output(&mut self, slice: Duration) {
        let (started, mut buffer) = (Instant::now(), [0; 16 << 10]);
        let mut late_bytes = 0;
        // What the PTY holds is read whole, however slowly the keeper and the agent take it.
        while late_bytes < 128 << 10
            && let Ok(length @ 1..) = self.program.master.read(&mut buffer)
        {
            self.send(&relay::bytes(&buffer[..length]));
            if let Some(agent) = &mut self.agent {
                let text = agent.cleaner.feed(&buffer[..length]);
                agent.give(&text);
            }
            self.note_activity();
            late_bytes += if started.elapsed() > slice { length } else { 0 };
        }
    }

    fn tell(&mut self, report: Report) {
        if report != self.report {
            self.send(&relay::message(&report));
            self.report = report;
        }
    }

    /// Tells whether any process is left.
    fn reap(&mut self) -> bool {
        let has_processes = self.program.reap();
        let Some(exit) = self.program.exit else { return has_processes };
        if self.report.exit.is_none() {
            self.read_output(LAST_WORDS);
            self.look_at = Some(Instant::now() + FIRST_LOOK);
        }
        let survivors = if has_processes { self.program.survivors() } else { Vec::new() };
        // The keeper hears first, since a sandbox may end everything in it once the agent has its answer.
        self.tell(Report { waiting: None, exit: Some(exit), survivors });
        if let Some(mut agent) = self.agent.take() {
            let last = agent.cleaner.finish(account(self.touches, exit));
            agent.give(&last);
            _ = serde_json::to_writer(&agent.front, &exit);
            _ = File::open("/dev/null").map(rustix::stdio::dup2_stdin);
        }
        has_processes
    }

    fn look(&mut self) {
        let waiting = self.program.waiting(&self.program.foreground_job());
        self.tell(Report { waiting, ..self.report.clone() });
        if let Some(agent) = &mut self.agent {
            let prompt = agent.cleaner.flush();
            agent.give(&prompt);
        }
        if waiting.is_some() && self.visit.is_none() {
            self.input.push_back(END_OF_FILE);
        }
        // Without subreapers, nothing announces the end of a background child.
        let goes_on = self.program.exit.is_none() || cfg!(target_os = "macos");
        self.look_at = goes_on.then(|| Instant::now() + self.active_at.elapsed().clamp(FIRST_LOOK, LONGEST_GAP));
    }
}

/// Some agents never show the model an exit status, so a killed command would look like a success.
fn account(touches: Touches, exit: Exit) -> Option<String> {
    touches.deeds_since(Touches::default()).map(|deeds| format!("[The user {deeds} this command ({exit}).]"))
}
