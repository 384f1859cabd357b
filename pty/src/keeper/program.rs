//! The command on its PTY: starting it, reaping it, and signalling everything under it.
//!
//! The keeper, or a shim's leader, leads the PTY's session. The kernel hangs up on a session when its leader exits, so
//! this is what lets `cmd &` outlive the command that started it.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use ws_sys::children::{self, Change};
use ws_sys::console;
use ws_sys::process_table::{self, Pid, Process};
use ws_sys::pty::Pty;
use ws_sys::signals::{self, Signal};

use super::command::{Enclosure, to_exit};
use super::guest::{self, Guest};
use super::tree::{self, is_interactive_shell};
use crate::protocol::{Exit, Survivor};
use crate::sandbox::Reaper;
use crate::screen::Size;

pub const MAX_LISTED_SURVIVORS: usize = 20;
/// Bubblewrap's own processes are no part of the command.
pub const BUBBLEWRAP: &str = "bwrap";
/// A shell gives this status for a command that it cannot start.
const NOT_STARTED: Exit = Exit::Code(127);
const CTRL_C: u8 = 0x03;

pub struct Program {
    pub pty: Pty,
    /// In a sandbox that the command has joined, this is its reaper. It is `None` once that child has ended.
    child: Option<Pid>,
    reaper: Option<Reaper>,
    guest: Option<Guest>,
    pub exit: Option<Exit>,
}

/// Where a command's standard input comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Stdin {
    Terminal,
    /// The command keeps the standard input that it has been given.
    Unchanged,
    Empty,
}

impl Program {
    /// Opens a PTY that controls this process's session, with nothing on it yet.
    pub fn open(size: Size, guest: Option<Guest>, enclosure: &Enclosure) -> io::Result<Self> {
        let pty = match enclosure {
            Enclosure::Joined(joined) => joined.open_pty()?,
            Enclosure::Nothing | Enclosure::Bubblewrap => Pty::open()?,
        };
        let program = Self { pty, child: None, reaper: None, guest, exit: None };
        program.resize(size.clamped());
        Ok(program)
    }

    /// A failure to start shows on the PTY.
    pub fn start(&mut self, mut command: Command, stdin: Stdin, enclosure: Enclosure) {
        if let Err(error) = self.spawn(&mut command, stdin, enclosure) {
            tracing::warn!(%error, "cannot start the command");
            self.fail(&format!("cannot start {}: {error}", command.get_program().display()));
        }
    }

    pub fn fail(&mut self, why: &str) {
        if let Err(error) = self.pty.print(&format!("ws: {why}\n")) {
            tracing::warn!(%error, "cannot show why the command did not start");
        }
        self.exit = Some(NOT_STARTED);
    }

    fn spawn(&mut self, command: &mut Command, stdin: Stdin, enclosure: Enclosure) -> io::Result<()> {
        command.stdin(match stdin {
            Stdin::Terminal => self.pty.stream()?,
            Stdin::Unchanged => Stdio::inherit(),
            Stdin::Empty => Stdio::null(),
        });
        if matches!(enclosure, Enclosure::Joined(_)) {
            // Only the reaper's child may take the terminal, so the reaper splits off first.
            self.reaper = enclosure.prepare(command)?;
            self.pty.attach(command)?;
        } else {
            // Attaching resets all signals, and bubblewrap has to keep those that it is given.
            self.pty.attach(command)?;
            enclosure.prepare(command)?;
        }
        self.child = Some(self.pty.spawn(command)?);
        Ok(())
    }

    pub fn resize(&self, size: Size) {
        if let Err(error) = self.pty.resize(console::Size { columns: size.cols, rows: size.rows }) {
            tracing::warn!(%error, "cannot resize the PTY");
        }
    }

    /// Collects children that have ended, and tells whether any process is left.
    pub fn reap(&mut self) -> bool {
        let has_processes = self.reap_children();
        let Some(reaper) = &mut self.reaper else { return has_processes };
        if let Some(ending) = reaper.ending() {
            self.exit = Some(to_exit(ending));
        }
        if reaper.is_done() {
            self.collect_reaper();
            return false;
        }
        has_processes
    }

    /// The reaper reports just before it exits. As an orphan it might never be collected, and keep the sandbox from ending.
    fn collect_reaper(&mut self) {
        let Some(reaper) = self.child.take() else { return };
        // It has nothing left to do, and the wait would not end if a command had stopped it.
        signals::send(reaper, Signal::Kill);
        if let Err(error) = children::collect(reaper) {
            tracing::warn!(%error, "cannot collect the command's reaper");
        }
    }

    fn reap_children(&mut self) -> bool {
        loop {
            match children::next_change() {
                Change::Ended(pid, ending) if Some(pid) == self.child => {
                    self.exit = Some(to_exit(ending));
                    self.child = None;
                }
                // No shell is there to bring the command back from Ctrl+Z.
                Change::Suspended(pid) if Some(pid) == self.child => signals::send_to_group(pid, Signal::Continue),
                Change::Stopped(pid) if Some(pid) == self.child && self.reaper.is_some() => {
                    signals::send_to_group(pid, Signal::Continue);
                }
                Change::Ended(..) | Change::Suspended(_) | Change::Stopped(_) => {}
                // An engine leaves helpers behind that are not ours to wait for.
                Change::Nothing | Change::NoChildren if self.guest.is_some() => return self.child.is_some(),
                Change::Nothing => return true,
                Change::NoChildren => return !children::CAN_ADOPT_ORPHANS && !process_table::descendants().is_empty(),
            }
        }
    }

    pub fn survivors(&self) -> Vec<Survivor> {
        let processes = process_table::descendants().into_iter().filter(|process| process.name != BUBBLEWRAP);
        let mut survivors = Vec::new();
        for Process { pid, name, .. } in processes.take(MAX_LISTED_SURVIVORS) {
            let pid_inside = if self.reaper.is_some() { process_table::innermost_pid(pid) } else { None };
            survivors.push(Survivor { pid: Some(pid.number()), pid_inside, name });
        }
        survivors
    }

    pub fn cwd(&self) -> Option<PathBuf> {
        let of_foreground = self.pty.foreground_group().and_then(process_table::cwd);
        of_foreground.or_else(|| process_table::cwd(self.child?))
    }

    pub fn job_name(&self) -> Option<String> {
        let leader = self.pty.foreground_group().filter(|group| Some(*group) != self.child)?;
        process_table::name(leader)
    }

    pub fn foreground_job(&self) -> Vec<Process> {
        match self.pty.foreground_group() {
            Some(group) if self.exit.is_none() => process_table::group_members(group),
            _ => Vec::new(),
        }
    }

    /// Tells whether the PTY took it.
    fn type_ctrl_c(&mut self) -> bool {
        match self.pty.write(&[CTRL_C]) {
            Ok(written) => written == 1,
            Err(error) => {
                tracing::debug!(%error, "the PTY does not take Ctrl+C");
                false
            }
        }
    }

    /// Interrupts what a command that has ended left behind.
    pub fn interrupt_survivors(&self) {
        if let Some(guest) = &self.guest {
            guest::start(&guest.interrupt);
            return;
        }
        for process in process_table::descendants() {
            signals::send(process.pid, Signal::Interrupt);
        }
    }

    /// Does as Ctrl+C, and also reaches those children of the foreground job that have left its process group.
    pub fn interrupt(&mut self) {
        if self.guest.is_some() {
            self.type_ctrl_c();
            return;
        }
        if self.exit.is_some() {
            self.interrupt_survivors();
            return;
        }
        let processes = process_table::descendants();
        let foreground = self.pty.foreground_group();
        if !self.type_ctrl_c()
            && let Some(group) = foreground
        {
            signals::send_to_group(group, Signal::Interrupt);
        }
        if !self.pty.makes_signals() {
            return;
        }
        let has_job_control = processes.iter().any(is_interactive_shell);
        let mut job: Vec<Pid> = Vec::new();
        for process in processes.iter().filter(|process| !is_interactive_shell(process)) {
            if process.group == foreground {
                job.push(process.pid);
            } else if !has_job_control || process.parent.is_some_and(|parent| job.contains(&parent)) {
                job.push(process.pid);
                signals::send(process.pid, Signal::Interrupt);
            }
        }
    }

    pub fn terminate(&self) {
        match &self.guest {
            Some(guest) => guest::start(&guest.terminate),
            None => tree::terminate(),
        }
    }

    /// Leaves no container behind.
    pub fn remove_guest(&self) {
        let Some(guest) = &self.guest else { return };
        if self.child.is_some() {
            guest::run(&guest.kill);
        }
        guest::run(&guest.remove);
    }

    pub fn kill(&self) {
        if let Some(guest) = &self.guest
            && let Some(client) = self.child
        {
            // This fails while the engine is still pulling the image, and then only its client is there to end.
            if !guest::run(&guest.kill) {
                signals::send(client, Signal::Kill);
            }
            return;
        }
        process_table::kill_descendants();
    }
}
