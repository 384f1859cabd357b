//! Being the parent of a command. This process joins a job of its own, which then holds all that it ever starts.

use std::collections::VecDeque;
use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::{Child, Command};
use std::sync::OnceLock;

use parking_lot::Mutex;
use windows_sys::Win32::Foundation::STATUS_CONTROL_C_EXIT;
use windows_sys::Win32::System::Threading::{CREATE_NO_WINDOW, GetCurrentProcess, GetExitCodeProcess};

use super::job::Job;
pub use super::lacking::fork;
use super::process_table::{self, Pid};
use super::signals::{self, Signal};
use super::win32::{check, in_background, wait_for};
pub use crate::types::{Change, Ending, Forked};

/// Orphans stay in the job, but Windows does not promise to announce their end.
pub const CAN_ADOPT_ORPHANS: bool = false;
/// The status of a process that `ws` has killed. It is in the range that Windows leaves to programs' own errors.
pub(super) const KILLED_STATUS: u32 = 0xe077_7309;
const INTERRUPTED: Ending = Ending::Signal(2);

// A process has one set of children, as it has one set of signals.
static JOB: OnceLock<Job> = OnceLock::new();
static CHILDREN: Mutex<Children> = Mutex::new(Children { running: 0, ended: VecDeque::new() });

struct Children {
    running: usize,
    ended: VecDeque<Change>,
}

pub fn adopt_orphans() -> io::Result<()> {
    if JOB.get().is_none() {
        // SAFETY: this only gives a constant.
        let job = Job::around(unsafe { GetCurrentProcess() })?;
        // Dropping a job would end this process.
        std::mem::forget(JOB.set(job));
    }
    Ok(())
}

/// The ids of this process and of all that it has started, in no order.
pub(super) fn family() -> io::Result<Vec<u32>> {
    JOB.get().map_or(Ok(Vec::new()), Job::members)
}

pub fn spawn(command: &mut Command) -> io::Result<Child> {
    // A keeper has no console to share, so Windows would open a window for the child.
    let child = command.creation_flags(CREATE_NO_WINDOW).spawn()?;
    watch(child.as_handle().try_clone_to_owned()?, Pid::of(&child), || {})?;
    Ok(child)
}

/// Announces the end of a child, once `before_telling` has returned.
pub(super) fn watch(process: OwnedHandle, pid: Pid, before_telling: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let mut children = CHILDREN.lock();
    in_background(move || {
        let ending = await_ending(&process).unwrap_or(Ending::KILLED);
        before_telling();
        let mut children = CHILDREN.lock();
        children.running -= 1;
        children.ended.push_back(Change::Ended(pid, ending));
        drop(children);
        signals::raise(Signal::ChildChanged);
    })?;
    children.running += 1;
    Ok(())
}

fn await_ending(process: &OwnedHandle) -> io::Result<Ending> {
    wait_for(process)?;
    let mut status = 0;
    // SAFETY: the process is open.
    check(unsafe { GetExitCodeProcess(process.as_raw_handle(), &mut status) })?;
    Ok(ending_of(status))
}

pub(super) fn ending_of(status: u32) -> Ending {
    match status {
        KILLED_STATUS => Ending::KILLED,
        _ if status as i32 == STATUS_CONTROL_C_EXIT => INTERRUPTED,
        _ => Ending::Code(status as i32),
    }
}

pub fn next_change() -> Change {
    let mut children = CHILDREN.lock();
    match children.ended.pop_front() {
        Some(change) => change,
        None if children.running > 0 || !process_table::descendants().is_empty() => Change::Nothing,
        None => Change::NoChildren,
    }
}

/// A process that has ended leaves nothing to collect.
pub fn collect(_child: Pid) -> io::Result<()> {
    Ok(())
}

/// New files get their rights from their folder.
pub fn set_umask(_command: &mut Command, _umask: u32) {}

/// Windows kills nothing when memory runs out.
pub fn make_expendable(_command: &mut Command) {}
