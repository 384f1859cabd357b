//! The command on its PTY: starting it, reaping it, and signalling everything under it.
//!
//! The keeper, or a shim's leader, leads the PTY's session. The kernel hangs up on a session when its leader exits, so
//! this is what lets `cmd &` outlive the command that started it.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use portable_pty::PtySize;
use rustix::fs::{Mode, OFlags, RawMode};
use rustix::io::Errno;
use rustix::process::{self as sys, Pid, Signal, WaitOptions};
use rustix::termios::{self, InputModes, LocalModes, OptionalActions, Winsize};

use crate::guest::{self, Guest};
use crate::process::{self, Process};
use crate::protocol::{Exit, Survivor, Waiting};
use crate::sandbox::{Joined, Reaper};
use crate::screen::Size;

/// The variable that carries a session's umask, in octal, to the process that starts its command.
pub const UMASK: &str = "WS_UMASK";
/// Well above the server's and a keeper's, which stay as the person has them.
const AGENTS_OOM_SCORE: &str = "500";

pub struct Program {
    /// Never blocks.
    pub master: File,
    slave: File,
    /// In a sandbox that it has joined, this is the reaper.
    child: Option<Pid>,
    reaper: Option<Reaper>,
    guest: Option<Guest>,
    pub exit: Option<Exit>,
}

/// What a command starts in.
pub enum Enclosure {
    Nothing,
    /// The command is bubblewrap, with a sandbox of its own.
    Bubblewrap,
    Joined(Joined),
}

impl Enclosure {
    /// Gives the reaper, where the command gets one.
    pub fn prepare(self, command: &mut Command) -> io::Result<Option<Reaper>> {
        match self {
            Self::Nothing => Ok(None),
            Self::Bubblewrap => crate::confine::prepare(command).map(|()| None),
            Self::Joined(joined) => joined.prepare(command).map(Some),
        }
    }
}

/// Call this before the process has a second thread, since reading it means setting it.
pub fn current_umask() -> u32 {
    let mask = sys::umask(Mode::RWXG | Mode::RWXO);
    sys::umask(mask);
    // On macOS it is narrower.
    mask.bits() as _
}

/// Gives `command` the session's umask, and makes an agent's the first to go when memory runs out.
pub fn set_up(command: &mut Command, is_agents: bool) {
    let umask = std::env::var(UMASK).ok().and_then(|text| RawMode::from_str_radix(&text, 8).ok());
    // SAFETY: whoever starts a command has one thread.
    #[expect(unsafe_code)]
    unsafe {
        command.env_remove(UMASK).pre_exec(move || {
            umask.map(|mask| sys::umask(Mode::from_bits_truncate(mask)));
            if is_agents {
                // Only Linux has it.
                _ = std::fs::write("/proc/self/oom_score_adj", AGENTS_OOM_SCORE);
            }
            Ok(())
        });
    }
}

fn open_on_host() -> Result<(File, File)> {
    let pair = portable_pty::native_pty_system().openpty(PtySize::default())?;
    let descriptor = pair.master.as_raw_fd().context("the PTY has no descriptor")?;
    // SAFETY: `pair.master` owns the descriptor and outlives this borrow.
    #[expect(unsafe_code)]
    let master = File::from(unsafe { BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned()?);
    let name = pair.master.tty_name().context("the PTY has no name")?;
    Ok((master, File::options().read(true).write(true).open(name)?))
}

impl Program {
    /// A PTY that controls this process's session, with nothing on it yet.
    pub fn open(size: Size, guest: Option<Guest>, enclosure: &Enclosure) -> Result<Self> {
        let (master, slave) = match enclosure {
            Enclosure::Joined(joined) => joined.open_pty()?,
            _ => open_on_host()?,
        };
        rustix::fs::fcntl_setfl(&master, OFlags::NONBLOCK)?;
        sys::ioctl_tiocsctty(&slave)?;
        let mut modes = termios::tcgetattr(&slave)?;
        modes.input_modes |= InputModes::IUTF8;
        termios::tcsetattr(&slave, OptionalActions::Now, &modes)?;
        let program = Self { master, slave, child: None, reaper: None, guest, exit: None };
        program.resize(size.clamped());
        Ok(program)
    }

    /// Without `takes_input`, the command keeps the standard input that it has. A failure to start shows on the PTY.
    pub fn start(&mut self, mut command: Command, takes_input: bool, enclosure: Enclosure) {
        if let Err(error) = self.spawn(&mut command, takes_input, enclosure) {
            self.fail(format_args!("cannot start {}: {error}", command.get_program().display()));
        }
    }

    pub fn fail(&mut self, why: std::fmt::Arguments) {
        _ = writeln!(self.slave, "ws: {why}");
        self.exit = Some(Exit::Code(127));
    }

    #[expect(unsafe_code)]
    fn spawn(&mut self, command: &mut Command, takes_input: bool, enclosure: Enclosure) -> io::Result<()> {
        command.process_group(0).stdout(self.slave.try_clone()?).stderr(self.slave.try_clone()?);
        if takes_input {
            command.stdin(self.slave.try_clone()?);
        }
        let take_the_terminal = || {
            // SAFETY: this process has one thread, and these calls touch only signals and the terminal.
            unsafe { libc::signal(libc::SIGTTOU, libc::SIG_IGN) };
            sys::setpgid(None, None)?;
            termios::tcsetpgrp(rustix::stdio::stdout(), sys::getpid())?;
            // SAFETY: as above. Whoever started the server may have had signals ignored, as `nohup` and `&` do.
            (1..32).for_each(|signal| _ = unsafe { libc::signal(signal, libc::SIG_DFL) });
            Ok(())
        };
        // SAFETY: this process has one thread.
        unsafe {
            libc::signal(libc::SIGTTOU, libc::SIG_IGN);
            // Only a reaper's child may take the terminal, and bubblewrap has to keep the signals that it is given.
            if matches!(enclosure, Enclosure::Joined(_)) {
                self.reaper = enclosure.prepare(command)?;
                command.pre_exec(take_the_terminal);
            } else {
                enclosure.prepare(command.pre_exec(take_the_terminal))?;
            }
        }
        self.child = Pid::from_raw(command.spawn()?.id() as i32);
        Ok(())
    }

    pub fn resize(&self, size: Size) {
        _ = termios::tcsetwinsize(
            &self.master,
            Winsize { ws_row: size.rows, ws_col: size.cols, ws_xpixel: 0, ws_ypixel: 0 },
        );
    }

    /// Collects children that have ended, and tells whether any process is left.
    pub fn reap(&mut self) -> bool {
        let has_processes = self.reap_children();
        self.exit = self.reaper.as_mut().and_then(Reaper::exit).or(self.exit);
        if self.reaper.as_ref().is_some_and(Reaper::is_done) {
            self.collect_reaper();
            return false;
        }
        has_processes
    }

    /// It reports just before it exits. As an orphan it might never be collected, and would keep the sandbox from ending.
    fn collect_reaper(&mut self) {
        let Some(reaper) = self.child.take() else { return };
        // It has nothing left to do, and the wait would not end if a command had stopped it.
        _ = sys::kill_process(reaper, Signal::KILL);
        _ = rustix::io::retry_on_intr(|| sys::waitpid(Some(reaper), WaitOptions::empty()));
    }

    fn reap_children(&mut self) -> bool {
        loop {
            match sys::wait(WaitOptions::NOHANG | WaitOptions::UNTRACED) {
                Ok(Some((pid, status))) if Some(pid) == self.child => {
                    if status.stopping_signal() == Some(libc::SIGTSTP) || status.stopped() && self.reaper.is_some() {
                        // No shell is there to bring it back from Ctrl+Z.
                        _ = sys::kill_process_group(pid, Signal::CONT);
                    }
                    let exit = status.exit_status().map(Exit::Code).or(status.terminating_signal().map(Exit::Signal));
                    self.exit = exit.or(self.exit);
                    self.child = self.child.filter(|_| exit.is_none());
                }
                Ok(Some(_)) | Err(Errno::INTR) => {}
                // An engine leaves helpers behind that are not ours to wait for.
                _ if self.guest.is_some() => return self.child.is_some(),
                Ok(None) => return true,
                Err(_) => return cfg!(target_os = "macos") && !process::tree().is_empty(),
            }
        }
    }

    pub fn survivors(&self) -> Vec<Survivor> {
        const MAX_LISTED: usize = 20;
        let listed = process::tree().into_iter().filter(|process| process.name != "bwrap").take(MAX_LISTED);
        let survivor = |Process { pid, name, .. }| Survivor {
            pid: Some(pid.as_raw_pid()),
            pid_inside: self.reaper.as_ref().and_then(|_| process::innermost_pid(pid)),
            name,
        };
        listed.map(survivor).collect()
    }

    fn foreground(&self) -> Option<Pid> {
        termios::tcgetpgrp(&self.master).ok()
    }

    fn local_modes(&self) -> LocalModes {
        termios::tcgetattr(self.slave.as_fd()).map_or(LocalModes::all(), |modes| modes.local_modes)
    }

    pub fn cwd(&self) -> Option<PathBuf> {
        self.foreground().and_then(process::cwd).or_else(|| process::cwd(self.child?))
    }

    pub fn foreground_job(&self) -> Vec<Process> {
        self.foreground().filter(|_| self.exit.is_none()).map(process::members).unwrap_or_default()
    }

    pub fn waiting(&self, job: &[Process]) -> Option<Waiting> {
        let reads_keys = !self.local_modes().contains(LocalModes::ICANON | LocalModes::ECHO);
        let is_reading = |process: &&Process| process::reads_terminal(process.pid, &self.slave).unwrap_or(reads_keys);
        let reader = job.iter().find(is_reading)?;
        Some(if reader.is_interactive_shell() { Waiting::Prompt } else { Waiting::Input })
    }

    /// Ctrl+C, which here also reaches the foreground job's children that left its process group.
    pub fn interrupt(&mut self, has_ended: bool) {
        match &self.guest {
            Some(guest) if has_ended => return drop(guest::command(&guest.interrupt).spawn()),
            Some(_) => return drop(self.master.write(b"\x03")),
            None => {}
        }
        let tree = process::tree();
        if self.exit.is_some() {
            return tree.iter().for_each(|process| _ = sys::kill_process(process.pid, Signal::INT));
        }
        let group = self.foreground();
        if !self.master.write(b"\x03").is_ok_and(|written| written == 1)
            && let Some(group) = group
        {
            _ = sys::kill_process_group(group, Signal::INT);
        }
        if !self.local_modes().contains(LocalModes::ISIG) {
            return;
        }
        let has_job_control = tree.iter().any(Process::is_interactive_shell);
        let mut job: Vec<Pid> = Vec::new();
        for process in tree.iter().filter(|process| !process.is_interactive_shell()) {
            if process.group == group {
                job.push(process.pid);
            } else if !has_job_control || process.parent.is_some_and(|parent| job.contains(&parent)) {
                job.push(process.pid);
                _ = sys::kill_process(process.pid, Signal::INT);
            }
        }
    }

    pub fn terminate(&self) {
        if let Some(guest) = &self.guest {
            return drop(guest::command(&guest.terminate).spawn());
        }
        process::terminate_tree();
    }

    /// Leaves no container behind.
    pub fn remove_guest(&self) {
        for argv in
            self.guest.iter().flat_map(|guest| [&guest.kill, &guest.remove]).skip(usize::from(self.child.is_none()))
        {
            _ = guest::command(argv).status();
        }
    }

    pub fn kill(&self) {
        if let Some((guest, client)) = self.guest.as_ref().zip(self.child) {
            // This fails while the engine is still pulling the image, and then only its client is there to end.
            if !guest::command(&guest.kill).status().is_ok_and(|status| status.success()) {
                _ = sys::kill_process(client, Signal::KILL);
            }
            return;
        }
        process::kill_tree();
    }
}
