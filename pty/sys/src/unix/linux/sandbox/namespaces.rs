//! Opening, entering and handing on the namespaces that bubblewrap has made.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{DumpableBehavior, set_dumpable_behavior};
use rustix::thread::{UnshareFlags, move_into_link_name_space};

use crate::unix::children::ignore_signal;

/// What of a process can be held open.
#[derive(Clone, Copy, Debug)]
pub enum Part {
    User,
    Mount,
    Processes,
    Ipc,
    Network,
    /// The root folder, as the process's mounts show it.
    Root,
}

pub fn open(pid: u32, part: Part) -> io::Result<File> {
    let name = match part {
        Part::User => "ns/user",
        Part::Mount => "ns/mnt",
        Part::Processes => "ns/pid",
        Part::Ipc => "ns/ipc",
        Part::Network => "ns/net",
        Part::Root => "root",
    };
    File::open(format!("/proc/{pid}/{name}"))
}

/// Moves this thread into a namespace. For a user namespace, it has to be the only one of its process.
pub fn enter(namespace: &File) -> io::Result<()> {
    Ok(move_into_link_name_space(namespace.as_fd(), None)?)
}

/// Gives this thread a folder and a root of its own, without which it cannot enter a mount namespace.
pub fn separate_thread() -> io::Result<()> {
    // SAFETY: no descriptor is affected.
    #[expect(unsafe_code)]
    Ok(unsafe { rustix::thread::unshare_unsafe(UnshareFlags::FS) }?)
}

/// The number by which a child knows a file that was [passed](pass) to it.
pub fn descriptor_number(file: &File) -> String {
    file.as_raw_fd().to_string()
}

/// A path to an open file, for this process and for a child that it was [passed](pass) to.
pub fn descriptor_path(file: &File) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

/// Has the child inherit `files`, which have to stay open until it has started.
pub fn pass(command: &mut Command, files: &[&File]) {
    let descriptors: Vec<RawFd> = files.iter().map(|file| file.as_raw_fd()).collect();
    // SAFETY: the caller keeps the descriptors open, and between fork and exec this makes only system calls.
    #[expect(unsafe_code)]
    unsafe {
        command.pre_exec(move || {
            for descriptor in &descriptors {
                fcntl_setfd(BorrowedFd::borrow_raw(*descriptor), FdFlags::empty())?;
            }
            Ok(())
        });
    }
}

/// Readies this process to be a sandbox's process 1: nothing can look into it, and the kernel collects its orphans.
pub fn become_first_process() -> io::Result<()> {
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    ignore_signal(libc::SIGCHLD);
    Ok(())
}

/// Whether any process lives in a process namespace. If that cannot be found out, one is taken to.
pub fn has_living_process(processes: &File) -> bool {
    let Ok(wanted) = fs::read_link(descriptor_path(processes)) else { return true };
    let Ok(entries) = fs::read_dir("/proc") else { return true };
    entries.flatten().any(|entry| {
        let namespace = |kind| fs::read_link(entry.path().join("ns").join(kind));
        // A process that has died still names its process namespace, but has no mounts any more.
        namespace("pid").is_ok_and(|found| found == wanted) && namespace("mnt").is_ok()
    })
}
