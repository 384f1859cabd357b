//! The values that are the same on every system. The module of each one's subject exports it.

use std::fs::{File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::events::Handle;
use crate::files::{FileId, changed_at};
use crate::process_table::Pid;

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Code(i32),
    /// A signal of this number ended it.
    Signal(i32),
}

impl Ending {
    /// That is the number of SIGKILL on every system.
    pub const KILLED: Self = Self::Signal(9);

    /// The status as a shell gives it.
    pub fn shell_code(self) -> i32 {
        match self {
            Self::Code(code) => code,
            Self::Signal(number) => 128 + number,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Change {
    Ended(Pid, Ending),
    /// Ctrl+Z has stopped the child.
    Suspended(Pid),
    /// Something else has stopped the child.
    Stopped(Pid),
    /// There are children, and nothing new about them.
    Nothing,
    NoChildren,
}

pub enum Forked {
    Parent,
    Child,
}

pub struct Process {
    pub pid: Pid,
    pub parent: Option<Pid>,
    pub group: Option<Pid>,
    pub name: String,
}

pub struct CommandLine {
    pub pid: Pid,
    /// The words after the program's name.
    pub arguments: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// The person pressed Ctrl+C.
    Interrupt,
    /// The person pressed Ctrl+\.
    Quit,
    /// Another program, or the system, asks this one to end.
    Terminate,
    /// The terminal has closed.
    Hangup,
    /// The terminal has another size.
    Resize,
    /// A child has ended, stopped or continued.
    ChildChanged,
    /// Another of `ws`'s processes asks this one to end without touching its files.
    Abandon,
    /// The process goes on if it was stopped.
    Continue,
    /// The process ends at once. It cannot listen for this.
    Kill,
}

impl Signal {
    /// Every way of asking a program to end.
    pub const ENDINGS: &[Self] = &[Self::Terminate, Self::Hangup, Self::Interrupt, Self::Quit];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interest {
    Read,
    Write,
    ReadOrWrite,
}

pub struct Event {
    pub token: usize,
    /// A read would give bytes, or the end.
    pub can_read: bool,
}

/// One of the things that [`wait_for_any`](crate::events::wait_for_any) waits for.
#[derive(Clone, Copy)]
pub enum Awaited<'a> {
    Ready(Handle<'a>, Interest),
    /// The handle is the writing end of a pipe, and its reader is to go.
    ReaderGone(Handle<'a>),
    Nothing,
}

/// Whether a process is blocked until something is typed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TerminalWait {
    None,
    /// Its one thread waits for nothing else.
    Only,
    AmongOthers,
    /// The system does not tell, as for `sudo`.
    Hidden,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    pub columns: u16,
    pub rows: u16,
}

/// Two pipes, named as the resident process sees them.
pub struct PipeEnds<End = File> {
    pub incoming: End,
    pub outgoing: End,
}

/// What a call failed for lack of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lack {
    Descriptors,
    Memory,
    /// Threads count too. Only an error from starting one can be read so.
    Processes,
}

#[derive(Clone, Copy, Debug)]
pub struct DiskSpace {
    pub total_bytes: u64,
    /// What an ordinary user may still write.
    pub free_bytes: u64,
}

/// A time since 1970, as exact as the disk keeps it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileTime {
    pub seconds: i64,
    pub nanoseconds: i64,
}

impl FileTime {
    pub fn millis(self) -> i64 {
        self.seconds.saturating_mul(1000).saturating_add(self.nanoseconds / 1_000_000)
    }

    /// `None` for a time before 1970.
    pub fn to_system_time(self) -> Option<SystemTime> {
        let since_epoch = Duration::new(self.seconds.try_into().ok()?, self.nanoseconds.try_into().ok()?);
        SystemTime::UNIX_EPOCH.checked_add(since_epoch)
    }
}

/// Shows that a file has changed or been replaced, without reading it.
///
/// Two writes of the same length within one tick of the disk's clock can leave the same stamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stamp {
    id: FileId,
    size: u64,
    changed_at: FileTime,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self { id: FileId::of(metadata), size: metadata.len(), changed_at: changed_at(metadata) }
    }

    /// `None` where nothing can be found at `path`. A link is followed.
    pub fn at(path: &Path) -> Option<Self> {
        Some(Self::of(&path.metadata().ok()?))
    }
}

/// The user and the group that a file belongs to, or that a process acts as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Owner {
    pub user: u32,
    pub group: u32,
}

/// What a new file is given beside its bytes.
#[derive(Clone, Copy)]
pub struct Attributes {
    pub mode: u32,
    /// The owner is set as far as this user is allowed to.
    pub owner: Option<Owner>,
}

/// Use this in the place of `canonicalize`, whose paths on Windows are of a form that `cmd` and git refuse.
pub trait Canonical {
    /// The absolute path with no links in it.
    fn canonical(&self) -> io::Result<PathBuf>;
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::write_atomically;

    #[test]
    fn a_stamp_changes_when_its_file_grows_or_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        assert_eq!(Stamp::at(&path), None);

        std::fs::write(&path, "one").unwrap();
        let first = Stamp::at(&path);
        std::fs::read(&path).unwrap();
        assert_eq!(Stamp::at(&path), first);

        std::fs::write(&path, "three").unwrap();
        let grown = Stamp::at(&path);
        assert_ne!(grown, first);

        // Windows tells a file of the same length from its predecessor only by the time.
        write_atomically(&path, if cfg!(windows) { b"eleven" } else { b"seven" }).unwrap();
        assert_ne!(Stamp::at(&path), grown);
    }
}
