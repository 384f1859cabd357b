//! The processes in this one's job. Windows has no documented way to read another's folder, arguments or variables.

use std::ffi::OsString;
use std::fmt;
use std::fs::File;
use std::io;
use std::os::windows::ffi::OsStringExt;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::path::PathBuf;
use std::process::Child;
use std::sync::OnceLock;

use windows_sys::Win32::Foundation::FILETIME;
use windows_sys::Win32::System::Threading::{
    GetProcessTimes, OpenProcess, PROCESS_QUERY_LIMITED_INFORMATION, QueryFullProcessImageNameW,
};

use super::signals::{self, Signal};
use super::win32::{check, own};
use super::{children, paths};
pub use crate::types::{CommandLine, Process};

/// Windows starts one for each console, and ends it with that.
const CONSOLE_HOST: &str = "conhost";

/// A keeper's launcher, which is no part of the command.
pub(super) static LAUNCHER: OnceLock<Pid> = OnceLock::new();

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pid(pub(super) u32);

impl Pid {
    pub fn of(child: &Child) -> Self {
        Self(child.id())
    }

    pub fn number(self) -> i32 {
        self.0 as i32
    }

    pub(super) fn open(self, rights: u32) -> io::Result<OwnedHandle> {
        // SAFETY: the handle is new.
        unsafe { own(OpenProcess(rights, 0, self.0)) }
    }
}

impl fmt::Display for Pid {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

pub fn name(pid: Pid) -> Option<String> {
    let process = pid.open(PROCESS_QUERY_LIMITED_INFORMATION).ok()?;
    let mut path = [0; 1024];
    let mut length = path.len() as u32;
    // SAFETY: `length` is the room in `path`.
    check(unsafe { QueryFullProcessImageNameW(process.as_raw_handle(), 0, path.as_mut_ptr(), &mut length) }).ok()?;
    Some(paths::program_name(&OsString::from_wide(&path[..length as usize]).to_string_lossy()).to_lowercase())
}

fn started_at(pid: Pid) -> Option<(u32, u32)> {
    let process = pid.open(PROCESS_QUERY_LIMITED_INFORMATION).ok()?;
    let [mut start, mut end, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: the process is open.
    check(unsafe { GetProcessTimes(process.as_raw_handle(), &mut start, &mut end, &mut kernel, &mut user) }).ok()?;
    Some((start.dwHighDateTime, start.dwLowDateTime))
}

/// The oldest comes first.
pub fn descendants() -> Vec<Process> {
    let family = children::family().unwrap_or_else(|error| {
        tracing::warn!(%error, "cannot list the processes of the job");
        Vec::new()
    });
    let mut found = Vec::new();
    for pid in family.into_iter().map(Pid) {
        if pid.0 != std::process::id()
            && LAUNCHER.get() != Some(&pid)
            && let Some(name) = name(pid)
            && name != CONSOLE_HOST
        {
            found.push(Process { pid, parent: None, group: None, name });
        }
    }
    found.sort_by_cached_key(|process| started_at(process.pid));
    found
}

/// All on a console get its input and its Ctrl+C, so they are one group.
pub fn group_members(_group: Pid) -> Vec<Process> {
    descendants()
}

pub fn kill_descendants() {
    for process in descendants() {
        signals::send(process.pid, Signal::Kill);
    }
}

pub fn innermost_pid(pid: Pid) -> Option<i32> {
    Some(pid.number())
}

pub fn cwd(_pid: Pid) -> Option<PathBuf> {
    None
}

pub fn arguments(_pid: Pid) -> Vec<String> {
    Vec::new()
}

pub fn program_name(_pid: Pid) -> Option<String> {
    None
}

pub fn exit_notice(_pid: Pid) -> Option<File> {
    None
}

pub fn serves_or_watches(_pid: Pid) -> bool {
    false
}

/// Keepers are looked for when they are stopped, or when their folder is gone. Windows lets neither happen.
pub fn command_lines() -> Vec<CommandLine> {
    Vec::new()
}

/// This is for what a killed keeper leaves, and here its job leaves nothing.
pub fn kill_by_environment(_name: &str, _variables: &[String]) {}
