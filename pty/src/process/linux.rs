//! Processes as `/proc` shows them.

use std::fs::{self, File};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;

use rustix::process::{Pid, PidfdFlags, getpid, pidfd_open, set_child_subreaper};

use super::Process;

pub fn adopt_orphans() {
    _ = set_child_subreaper(Some(getpid()));
}

/// Becomes readable when the process ends.
pub fn exit_notice(pid: Pid) -> Option<OwnedFd> {
    pidfd_open(pid, PidfdFlags::empty()).ok()
}

/// Gives the buffers of a flood that has passed back to the system.
pub fn release_memory() {
    // SAFETY: this only shrinks the allocator's free lists.
    #[cfg(target_env = "gnu")]
    #[expect(unsafe_code)]
    unsafe {
        libc::malloc_trim(0)
    };
}

pub fn cwd(pid: Pid) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/cwd")).ok()
}

/// Its id in its own process namespace.
pub fn innermost_pid(pid: Pid) -> Option<i32> {
    let status = String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/status")).ok()?).into_owned();
    status.lines().rfind(|line| line.starts_with("NSpid:"))?.rsplit('\t').next()?.parse().ok()
}

/// Every living descendant of this process, parents first. A reaper is left out: it ends by itself, after the rest.
pub fn tree() -> Vec<Process> {
    let mut others: Vec<Process> = numbered_entries("/proc").filter_map(Pid::from_raw).filter_map(describe).collect();
    let (mut found, mut parents) = (Vec::new(), vec![getpid()]);
    while let Some(parent) = parents.pop() {
        for child in others.extract_if(.., |process| process.parent == Some(parent)) {
            parents.push(child.pid);
            if parent != getpid() || child.name.as_bytes() != super::REAPER_NAME.to_bytes() || !is_reaper(child.pid) {
                found.push(child);
            }
        }
    }
    found
}

/// Any program can take a reaper's name, but a command of the host's is not in another process namespace.
fn is_reaper(pid: Pid) -> bool {
    innermost_pid(pid) != Some(pid.as_raw_pid())
        || fs::read_link(format!("/proc/{pid}/exe")).ok() == std::env::current_exe().ok()
}

pub fn members(group: Pid) -> Vec<Process> {
    // Kernel threads are in group 0, which the typed wrapper cannot express.
    // SAFETY: `getpgid` takes any number and touches no memory.
    #[expect(unsafe_code)]
    let is_member = |pid: &i32| unsafe { libc::getpgid(*pid) } == group.as_raw_pid();
    numbered_entries("/proc").filter(is_member).filter_map(Pid::from_raw).filter_map(describe).collect()
}

/// Kills the bubblewrap processes that were started with all of `variables`, and with them all in their sandboxes.
pub fn end_sandboxes(variables: &[String]) {
    for process in
        numbered_entries("/proc").filter_map(Pid::from_raw).filter_map(describe).filter(|it| it.name == "bwrap")
    {
        let environment = fs::read(format!("/proc/{}/environ", process.pid)).unwrap_or_default();
        if variables.iter().all(|wanted| environment.split(|byte| *byte == 0).any(|own| own == wanted.as_bytes())) {
            _ = rustix::process::kill_process(process.pid, rustix::process::Signal::KILL);
        }
    }
}

fn numbered_entries(folder: &str) -> impl Iterator<Item = i32> + use<> {
    fs::read_dir(folder).into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

fn describe(pid: Pid) -> Option<Process> {
    let stat = String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/stat")).ok()?).into_owned();
    let (name, fields) = stat.split_once('(')?.1.rsplit_once(") ")?;
    let mut fields = fields.split(' ');
    let is_dead = fields.next()? == "Z";
    let mut next_pid = || Pid::from_raw(fields.next()?.parse::<i32>().ok()?.max(0));
    (!is_dead).then(|| Process { pid, parent: next_pid(), group: next_pid(), name: name.into() })
}

/// The words after the program's name.
pub fn arguments(pid: Pid) -> Vec<String> {
    let command = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    String::from_utf8_lossy(&command).split_terminator('\0').skip(1).map(Into::into).collect()
}

/// Every process, with the words after its program's name.
pub fn command_lines() -> Vec<(Pid, Vec<String>)> {
    numbered_entries("/proc").filter_map(Pid::from_raw).map(|pid| (pid, arguments(pid))).collect()
}

/// Whether a thread of `pid` is blocked until `tty` has input. `None` where that is hidden, as with `sudo`.
pub fn reads_terminal(pid: Pid, tty: &File) -> Option<bool> {
    const DEV_TTY: u64 = libc::makedev(5, 0);
    // A sandbox has a `/dev/pts` of its own, so a name proves nothing.
    let tty = tty.metadata().ok()?;
    let is_terminal = |fd: &u64| {
        fs::metadata(format!("/proc/{pid}/fd/{fd}"))
            .is_ok_and(|open| (open.dev(), open.ino()) == (tty.dev(), tty.ino()) || open.rdev() == DEV_TTY)
    };
    for thread in numbered_entries(&format!("/proc/{pid}/task")) {
        let call = fs::read_to_string(format!("/proc/{pid}/task/{thread}/syscall")).ok()?;
        if awaited_descriptors(pid, &call).unwrap_or_default().iter().any(is_terminal) {
            return Some(true);
        }
    }
    Some(false)
}

/// The descriptors that a blocked system call waits to read.
fn awaited_descriptors(pid: Pid, call: &str) -> Option<Vec<u64>> {
    #[cfg(target_arch = "x86_64")]
    const OLDER_CALLS: [libc::c_long; 3] = [libc::SYS_poll, libc::SYS_select, libc::SYS_epoll_wait];
    #[cfg(not(target_arch = "x86_64"))]
    const OLDER_CALLS: [libc::c_long; 3] = [libc::SYS_ppoll, libc::SYS_pselect6, libc::SYS_epoll_pwait];
    const MAX_DESCRIPTORS: u64 = 1024;
    let [poll, select, epoll] = OLDER_CALLS;

    let mut words = call.split(' ');
    let number: libc::c_long = words.next()?.parse().ok()?;
    let mut argument = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
    let (first, second) = (argument()?, argument()?);
    let memory = |address: u64, length: u64| {
        let mut bytes = vec![0; length as usize];
        File::open(format!("/proc/{pid}/mem")).ok()?.read_exact_at(&mut bytes, address).ok()?;
        Some(bytes)
    };
    if [libc::SYS_read, libc::SYS_readv, libc::SYS_splice].contains(&number) {
        Some(vec![first])
    } else if [poll, libc::SYS_ppoll].contains(&number) {
        let entries = memory(first, second.min(MAX_DESCRIPTORS) * 8)?;
        let reading =
            entries.as_chunks::<8>().0.iter().filter(|e| i16::from_ne_bytes([e[4], e[5]]) & libc::POLLIN != 0);
        Some(reading.map(|e| u32::from_ne_bytes([e[0], e[1], e[2], e[3]]).into()).collect())
    } else if [select, libc::SYS_pselect6].contains(&number) {
        let count = first.min(MAX_DESCRIPTORS);
        let bits = memory(second, count.div_ceil(8))?;
        Some((0..count).filter(|fd| bits[*fd as usize / 8] & (1 << (fd % 8)) != 0).collect())
    } else if [epoll, libc::SYS_epoll_pwait, libc::SYS_epoll_pwait2].contains(&number) {
        let info = fs::read_to_string(format!("/proc/{pid}/fdinfo/{first}")).ok()?;
        let reading = |line: &str| {
            let fields: Vec<_> = line.strip_prefix("tfd:")?.split_whitespace().collect();
            let events = u32::from_str_radix(fields.get(2)?, 16).ok()?;
            fields[0].parse().ok().filter(|_| events & libc::EPOLLIN as u32 != 0)
        };
        Some(info.lines().filter_map(reading).collect())
    } else {
        None
    }
}
