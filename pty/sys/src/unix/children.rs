//! Being the parent of a command: how it starts, and collecting it and its orphans when they end.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use rustix::fs::{Mode, RawMode};
use rustix::io::Errno;
use rustix::process::WaitOptions;

use super::native;
use super::process_table::Pid;
pub use crate::types::{Change, Ending, Forked};

/// Whether [`adopt_orphans`] works. Otherwise nothing announces the end of a background child, and one has to look.
pub const CAN_ADOPT_ORPHANS: bool = native::CAN_ADOPT_ORPHANS;

/// Starts a child that [`next_change`] will tell of.
pub fn spawn(command: &mut Command) -> io::Result<Child> {
    command.spawn()
}

/// Collects one child that has ended or stopped. It does not wait for one.
pub fn next_change() -> Change {
    loop {
        let (pid, status) = match rustix::process::wait(WaitOptions::NOHANG | WaitOptions::UNTRACED) {
            Ok(Some((pid, status))) => (Pid(pid), status),
            Ok(None) => return Change::Nothing,
            Err(Errno::INTR) => continue,
            Err(_) => return Change::NoChildren,
        };
        if let Some(code) = status.exit_status() {
            return Change::Ended(pid, Ending::Code(code));
        }
        if let Some(number) = status.terminating_signal() {
            return Change::Ended(pid, Ending::Signal(number));
        }
        let is_suspended = status.stopping_signal() == Some(libc::SIGTSTP);
        return if is_suspended { Change::Suspended(pid) } else { Change::Stopped(pid) };
    }
}

/// Waits until a child has ended, and collects it.
pub fn collect(child: Pid) -> io::Result<()> {
    rustix::io::retry_on_intr(|| rustix::process::waitpid(Some(child.0), WaitOptions::empty()))?;
    Ok(())
}

/// Makes this process the parent of those of its descendants whose own parent ends.
pub fn adopt_orphans() -> io::Result<()> {
    native::adopt_orphans()
}

/// Starts `command` with these mode bits kept from its new files.
pub fn set_umask(command: &mut Command, umask: u32) {
    let umask = Mode::from_bits_truncate(umask as RawMode);
    // SAFETY: between fork and exec this makes one system call.
    #[expect(unsafe_code)]
    unsafe {
        command.pre_exec(move || {
            rustix::process::umask(umask);
            Ok(())
        });
    }
}

/// Makes `command` the first to be killed when memory runs out, where the system lets one choose.
pub fn make_expendable(command: &mut Command) {
    native::make_expendable(command);
}

/// Goes on in two processes. This one must have a single thread.
pub fn fork() -> io::Result<Forked> {
    // SAFETY: there is one thread, so the child may do anything.
    #[expect(unsafe_code)]
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => Ok(Forked::Child),
        _ => Ok(Forked::Parent),
    }
}

/// Gives every signal its default action. Whoever started `ws` may have had some ignored, as `nohup` and `&` do.
pub(super) fn reset_signals() {
    for number in 1..32 {
        // SAFETY: this installs no handler.
        #[expect(unsafe_code)]
        unsafe {
            libc::signal(number, libc::SIG_DFL)
        };
    }
}

pub(super) fn ignore_signal(number: libc::c_int) {
    // SAFETY: this installs no handler.
    #[expect(unsafe_code)]
    unsafe {
        libc::signal(number, libc::SIG_IGN)
    };
}
