//! The parent of a command inside its sandbox.
//!
//! An orphan never goes to a subreaper outside its process namespace. Without this one, `cmd &` would leave the keeper's
//! tree, and could be neither listed nor killed with its terminal.

use std::ffi::CStr;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::process::Child;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{OFlags, fcntl_setfl};
use rustix::io::Errno;
use rustix::process::{Pid, kill_process, set_parent_process_death_signal};

use super::descriptors::Connection;
use crate::children::{self, Change, Ending};
use crate::process_table;
use crate::signals::{self, Signal};

/// What a reaper is called in the table of processes.
pub(in crate::unix) const NAME: &CStr = c"ws-reaper";
/// Tells the reaper to kill all below it. It also gets this when its keeper dies.
const DISMISSAL: rustix::process::Signal = rustix::process::Signal::USR1;
/// The `libc` crate lacks this request.
const F_SETSIG: libc::c_int = 10;

/// Each report is two bytes: one of these, and a number.
const EXITED: u8 = 0;
const SIGNALLED: u8 = 1;
const ANOTHER_ENDED: u8 = 2;
const NONE_IS_LEFT: u8 = 3;

/// The keeper's end of the reports. Each also sends it SIGCHLD, just as if the process had been its own child.
pub struct Reaper {
    reports: PipeReader,
    ending: Option<Ending>,
    is_done: bool,
    /// The holder stays for as long as this is open.
    _holder: Connection,
}

impl Reaper {
    pub(super) fn new(holder: Connection) -> io::Result<(Self, PipeWriter)> {
        let (reports, writer) = io::pipe()?;
        // SAFETY: these only choose who gets which signal when the pipe has something to read.
        #[expect(unsafe_code)]
        unsafe {
            libc::fcntl(reports.as_raw_fd(), libc::F_SETOWN, libc::getpid());
            libc::fcntl(reports.as_raw_fd(), F_SETSIG, libc::SIGCHLD);
        }
        fcntl_setfl(&reports, OFlags::NONBLOCK | OFlags::ASYNC)?;
        Ok((Self { reports, ending: None, is_done: false, _holder: holder }, writer))
    }

    /// How the command ended, once it has.
    pub fn ending(&mut self) -> Option<Ending> {
        let mut report = [0; 2];
        while self.reports.read_exact(&mut report).is_ok() {
            let [kind, number] = report;
            let number = i32::from(number);
            match kind {
                EXITED => self.ending = Some(Ending::Code(number)),
                // A shell reports Ctrl+C so, and so it comes out of a container or a sandbox of the command's own.
                SIGNALLED if number == libc::SIGINT => self.ending = Some(Ending::Code(128 + number)),
                SIGNALLED => self.ending = Some(Ending::Signal(number)),
                NONE_IS_LEFT => self.is_done = true,
                _ => {}
            }
        }
        self.ending
    }

    /// Nothing that the command started is left, as of the last call of [`Self::ending`].
    pub fn is_done(&self) -> bool {
        self.is_done
    }

    /// Waits for the command's end, and then kills what it has left behind. `process` is the reaper itself.
    pub fn finish(mut self, mut process: Child) -> io::Result<Ending> {
        let ending = self.wait()?;
        kill_process(Pid::from_child(&process), DISMISSAL)?;
        process.wait()?;
        Ok(ending)
    }

    fn wait(&mut self) -> io::Result<Ending> {
        loop {
            let mut ends = [PollFd::new(&self.reports, PollFlags::IN)];
            match poll(&mut ends, None) {
                Ok(_) | Err(Errno::INTR) => {}
                Err(error) => return Err(error.into()),
            }
            let is_gone = ends[0].revents().contains(PollFlags::HUP);
            if let Some(ending) = self.ending() {
                return Ok(ending);
            }
            if is_gone {
                return Ok(Ending::KILLED);
            }
        }
    }
}

/// Forks, and returns only in the child, with every signal as a new program expects it. The process must have one thread.
#[expect(unsafe_code)]
pub(super) fn split_off(reports: &PipeWriter) -> io::Result<()> {
    children::adopt_orphans()?;
    set_parent_process_death_signal(Some(DISMISSAL))?;
    let mut all = MaybeUninit::uninit();
    // SAFETY: there is one thread, so the child may do anything. `sigfillset` fills `all`.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::sigprocmask(libc::SIG_BLOCK, all.as_ptr(), std::ptr::null_mut());
        children::reset_signals();
        match libc::fork() {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                libc::sigprocmask(libc::SIG_UNBLOCK, all.as_ptr(), std::ptr::null_mut());
                Ok(())
            }
            command => {
                // Among the descriptors is the pipe on which the keeper waits to hear that the command has started.
                libc::dup2(reports.as_raw_fd(), libc::STDOUT_FILENO);
                libc::close(libc::STDIN_FILENO);
                libc::syscall(libc::SYS_close_range, libc::STDERR_FILENO, libc::c_uint::MAX, 0);
                libc::prctl(libc::PR_SET_NAME, NAME.as_ptr());
                // The reaper sees the sandbox's files, so the log's path is not to be trusted here.
                tracing::subscriber::with_default(tracing::subscriber::NoSubscriber::new(), || {
                    reap_until_none_is_left(command, || libc::sigwaitinfo(all.as_ptr(), std::ptr::null_mut()));
                });
                libc::_exit(0)
            }
        }
    }
}

fn reap_until_none_is_left(command: i32, next_signal: impl Fn() -> i32) {
    let mut is_dismissed = false;
    // The command's own end is told once it is known whether anything has outlived it.
    let mut untold = Vec::new();
    loop {
        match children::next_change() {
            Change::Ended(pid, Ending::Code(code)) if pid.number() == command => untold = vec![EXITED, code as u8],
            Change::Ended(pid, Ending::Signal(signal)) if pid.number() == command => {
                untold = vec![SIGNALLED, signal as u8];
            }
            // No shell is there to bring the command back from Ctrl+Z.
            Change::Suspended(pid) if pid.number() == command => signals::send_to_group(pid, Signal::Continue),
            Change::Stopped(pid) if pid.number() == command => {}
            Change::Ended(..) | Change::Suspended(_) | Change::Stopped(_) => {
                if untold.is_empty() {
                    untold = vec![ANOTHER_ENDED, 0];
                }
            }
            Change::Nothing => {
                tell(&std::mem::take(&mut untold));
                if is_dismissed {
                    process_table::kill_descendants();
                }
                if next_signal() == DISMISSAL.as_raw() {
                    is_dismissed = true;
                }
            }
            Change::NoChildren => {
                untold.extend([NONE_IS_LEFT, 0]);
                tell(&untold);
                return;
            }
        }
    }
}

fn tell(reports: &[u8]) {
    // This fails only if the keeper has gone, and then nobody needs to know. A reaper has no log.
    _ = rustix::io::write(io::stdout(), reports);
}
