//! Finding out whether a process waits for its terminal, from the system call that it is blocked in.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use libc::c_long;

use super::process_table::numbered_entries;
use crate::process_table::Pid;
use crate::pty::TerminalWait;

/// Newer architectures have only the newer form of each call.
#[cfg(target_arch = "x86_64")]
mod calls {
    pub const POLL: &[libc::c_long] = &[libc::SYS_poll, libc::SYS_ppoll];
    pub const SELECT: &[libc::c_long] = &[libc::SYS_select, libc::SYS_pselect6];
    pub const EPOLL: &[libc::c_long] = &[libc::SYS_epoll_wait, libc::SYS_epoll_pwait, libc::SYS_epoll_pwait2];
}
#[cfg(not(target_arch = "x86_64"))]
mod calls {
    pub const POLL: &[libc::c_long] = &[libc::SYS_ppoll];
    pub const SELECT: &[libc::c_long] = &[libc::SYS_pselect6];
    pub const EPOLL: &[libc::c_long] = &[libc::SYS_epoll_pwait, libc::SYS_epoll_pwait2];
}

const READ: &[c_long] = &[libc::SYS_read, libc::SYS_readv, libc::SYS_splice];
const MAX_DESCRIPTORS: u64 = 1024;

/// Whether a thread of `pid` is blocked until `tty` has input.
pub fn terminal_wait(pid: Pid, tty: &File) -> TerminalWait {
    const DEV_TTY: u64 = libc::makedev(5, 0);
    // A sandbox has a `/dev/pts` of its own, so a name proves nothing.
    let Ok(tty) = tty.metadata() else { return TerminalWait::Hidden };
    let is_terminal = |descriptor: &u64| {
        let Ok(open) = fs::metadata(format!("/proc/{pid}/fd/{descriptor}")) else { return false };
        (open.dev() == tty.dev() && open.ino() == tty.ino()) || open.rdev() == DEV_TTY
    };
    let threads: Vec<i32> = numbered_entries(&format!("/proc/{pid}/task")).collect();
    for thread in &threads {
        let call = match fs::read_to_string(format!("/proc/{pid}/task/{thread}/syscall")) {
            Ok(call) => call,
            // The thread has just ended.
            Err(_) if !Path::new(&format!("/proc/{pid}/task/{thread}")).exists() => continue,
            Err(_) => return TerminalWait::Hidden,
        };
        let awaited = awaited_descriptors(pid, &call).unwrap_or_default();
        if awaited.iter().any(is_terminal) {
            let is_only = threads.len() == 1 && awaited.len() == 1;
            return if is_only { TerminalWait::Only } else { TerminalWait::AmongOthers };
        }
    }
    TerminalWait::None
}

/// The descriptors that a blocked system call waits to read. `call` is its number, and then its arguments.
fn awaited_descriptors(pid: Pid, call: &str) -> Option<Vec<u64>> {
    let mut words = call.split(' ');
    let number: c_long = words.next()?.parse().ok()?;
    let mut next_argument = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
    let first = next_argument()?;
    let second = next_argument()?;
    if READ.contains(&number) {
        Some(vec![first])
    } else if calls::POLL.contains(&number) {
        polled(pid, first, second.min(MAX_DESCRIPTORS))
    } else if calls::SELECT.contains(&number) {
        selected(pid, second, first.min(MAX_DESCRIPTORS))
    } else if calls::EPOLL.contains(&number) {
        epolled(pid, first)
    } else {
        None
    }
}

fn read_memory(pid: Pid, address: u64, length: u64) -> Option<Vec<u8>> {
    let mut bytes = vec![0; length as usize];
    File::open(format!("/proc/{pid}/mem")).ok()?.read_exact_at(&mut bytes, address).ok()?;
    Some(bytes)
}

/// Reads an array of `pollfd`, each of which is a descriptor in four bytes, the awaited events in two, and two more.
fn polled(pid: Pid, address: u64, count: u64) -> Option<Vec<u64>> {
    const ENTRY_BYTES: usize = size_of::<libc::pollfd>();
    let mut descriptors = Vec::new();
    for entry in read_memory(pid, address, count * ENTRY_BYTES as u64)?.chunks_exact(ENTRY_BYTES) {
        let descriptor = u32::from_ne_bytes(*entry.first_chunk()?);
        let events = i16::from_ne_bytes(*entry[4..].first_chunk()?);
        if events & libc::POLLIN != 0 {
            descriptors.push(descriptor.into());
        }
    }
    Some(descriptors)
}

/// Reads a set with a bit for each of the first `count` descriptors.
fn selected(pid: Pid, address: u64, count: u64) -> Option<Vec<u64>> {
    let bits = read_memory(pid, address, count.div_ceil(8))?;
    Some((0..count).filter(|descriptor| bits[*descriptor as usize / 8] & (1 << (descriptor % 8)) != 0).collect())
}

/// The kernel lists what an epoll instance watches in lines such as `tfd: 0 events: 19 data: 0`.
fn epolled(pid: Pid, instance: u64) -> Option<Vec<u64>> {
    let info = fs::read_to_string(format!("/proc/{pid}/fdinfo/{instance}")).ok()?;
    let mut descriptors = Vec::new();
    for line in info.lines().filter_map(|line| line.strip_prefix("tfd:")) {
        if let [descriptor, _label, events, ..] = line.split_whitespace().collect::<Vec<_>>()[..]
            && let Ok(descriptor) = descriptor.parse()
            && let Ok(events) = u32::from_str_radix(events, 16)
            && events & libc::EPOLLIN as u32 != 0
        {
            descriptors.push(descriptor);
        }
    }
    Some(descriptors)
}
