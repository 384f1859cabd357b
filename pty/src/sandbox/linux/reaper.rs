//! The parent of a command inside its sandbox.
//!
//! An orphan never goes to a subreaper outside its process namespace. Without this one, `cmd &` would leave the keeper's
//! tree, and could be neither listed nor killed with its terminal.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::process::Child;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{OFlags, fcntl_setfl};
use rustix::io::Errno;
use rustix::process::{self as sys, Pid, Signal, WaitOptions};

use crate::process;
use crate::protocol::Exit;

/// Tells the reaper to kill all below it. It also gets this when its keeper dies.
const DISMISSAL: Signal = Signal::USR1;
/// `libc` lacks it.
const F_SETSIG: libc::c_int = 10;

/// Each report is two bytes: one of these, and a number.
const EXITED: u8 = 0;
const SIGNALLED: u8 = 1;
const ANOTHER_ENDED: u8 = 2;
const NONE_IS_LEFT: u8 = 3;

/// The keeper's end. Each report also sends it SIGCHLD, just as if the process had been its own child.
pub struct Reaper {
    reports: PipeReader,
    exit: Option<Exit>,
    is_done: bool,
    /// The holder stays for as long as this is open.
    _holder: UnixStream,
}

impl Reaper {
    pub(super) fn new(holder: UnixStream) -> io::Result<(Self, PipeWriter)> {
        let (reports, writer) = io::pipe()?;
        // SAFETY: these only choose who gets which signal when the pipe has something to read.
        #[expect(unsafe_code)]
        unsafe {
            libc::fcntl(reports.as_raw_fd(), libc::F_SETOWN, libc::getpid());
            libc::fcntl(reports.as_raw_fd(), F_SETSIG, libc::SIGCHLD);
        }
        fcntl_setfl(&reports, OFlags::NONBLOCK | OFlags::ASYNC)?;
        Ok((Self { reports, exit: None, is_done: false, _holder: holder }, writer))
    }

    /// How the command ended, once it has.
    pub fn exit(&mut self) -> Option<Exit> {
        let mut report = [0; 2];
        while self.reports.read_exact(&mut report).is_ok() {
            match report {
                [EXITED, code] => self.exit = Some(Exit::Code(code.into())),
                // As a shell reports Ctrl+C, and as it comes out of a container or a sandbox of the command's own.
                [SIGNALLED, signal] if i32::from(signal) == libc::SIGINT => {
                    self.exit = Some(Exit::Code(128 + libc::SIGINT))
                }
                [SIGNALLED, signal] => self.exit = Some(Exit::Signal(signal.into())),
                [NONE_IS_LEFT, _] => self.is_done = true,
                _ => {}
            }
        }
        self.exit
    }

    /// Nothing that the command started is left, as of the last call of [`Self::exit`].
    pub fn is_done(&self) -> bool {
        self.is_done
    }

    pub(super) fn wait(&mut self) -> Exit {
        loop {
            let mut ends = [PollFd::new(&self.reports, PollFlags::IN)];
            _ = poll(&mut ends, None);
            let is_gone = ends[0].revents().contains(PollFlags::HUP);
            if let Some(exit) = self.exit().or(is_gone.then_some(Exit::Signal(libc::SIGKILL))) {
                return exit;
            }
        }
    }
}

pub(super) fn dismiss(mut reaper: Child) -> io::Result<()> {
    sys::kill_process(Pid::from_child(&reaper), DISMISSAL)?;
    reaper.wait().map(drop)
}

/// Forks, and returns only in the child, with every signal as a new program expects it. The process must have one thread.
#[expect(unsafe_code)]
pub(super) fn split_off(reports: &PipeWriter) -> io::Result<()> {
    process::adopt_orphans();
    sys::set_parent_process_death_signal(Some(DISMISSAL))?;
    let mut all = MaybeUninit::uninit();
    // SAFETY: there is one thread, so the child may do anything. `sigfillset` fills `all`.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::sigprocmask(libc::SIG_BLOCK, all.as_ptr(), std::ptr::null_mut());
        for signal in 1..32 {
            libc::signal(signal, libc::SIG_DFL);
        }
        match libc::fork() {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                libc::sigprocmask(libc::SIG_UNBLOCK, all.as_ptr(), std::ptr::null_mut());
                Ok(())
            }
            command => {
                // Among them is the pipe on which the keeper waits to hear that the command has started.
                libc::dup2(reports.as_raw_fd(), libc::STDOUT_FILENO);
                libc::close(libc::STDIN_FILENO);
                libc::syscall(libc::SYS_close_range, libc::STDERR_FILENO, libc::c_uint::MAX, 0);
                reap_until_none_is_left(command, || libc::sigwaitinfo(all.as_ptr(), std::ptr::null_mut()));
                libc::_exit(0)
            }
        }
    }
}

fn reap_until_none_is_left(command: i32, next_signal: impl Fn() -> i32) {
    _ = rustix::thread::set_name(process::REAPER_NAME);
    let mut is_dismissed = false;
    // The command's own end is told once it is known whether anything has outlived it.
    let mut report = None;
    loop {
        match sys::wait(WaitOptions::NOHANG | WaitOptions::UNTRACED) {
            Ok(Some((pid, status))) if pid.as_raw_pid() == command => {
                if status.stopping_signal() == Some(libc::SIGTSTP) {
                    // No shell is there to bring it back from Ctrl+Z.
                    _ = sys::kill_process_group(pid, Signal::CONT);
                }
                report = status.exit_status().map(|code| [EXITED, code as u8]).or(report);
                report = status.terminating_signal().map(|signal| [SIGNALLED, signal as u8]).or(report);
            }
            Ok(Some(_)) => report = report.or(Some([ANOTHER_ENDED, 0])),
            Err(Errno::INTR) => {}
            waited => {
                let reports = [report.take(), waited.is_err().then_some([NONE_IS_LEFT, 0])];
                // If the keeper has gone, nobody needs to know.
                _ = rustix::io::write(io::stdout(), &reports.into_iter().flatten().flatten().collect::<Vec<_>>());
                if waited.is_err() {
                    return;
                }
                if is_dismissed {
                    process::kill_tree();
                }
                is_dismissed |= next_signal() == DISMISSAL.as_raw();
            }
        }
    }
}
