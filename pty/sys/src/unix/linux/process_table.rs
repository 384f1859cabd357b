//! Processes as `/proc` shows them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use rustix::process::{PidfdFlags, pidfd_open};

use super::sandbox::reaper;
use crate::process_table::{CommandLine, Pid, Process};
use crate::signals::{self, Signal};

/// A file that becomes readable when the process ends. `None` where the system has no such thing.
pub fn exit_notice(pid: Pid) -> Option<File> {
    pidfd_open(pid.0, PidfdFlags::empty()).ok().map(File::from)
}

pub fn cwd(pid: Pid) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/cwd")).ok()
}

/// The id by which the process is known in its own sandbox.
pub fn innermost_pid(pid: Pid) -> Option<i32> {
    let status = read_lossily(pid, "status")?;
    let ids = status.lines().rfind(|line| line.starts_with("NSpid:"))?;
    ids.rsplit('\t').next()?.parse().ok()
}

/// The name that `ps` lists it under.
pub fn name(pid: Pid) -> Option<String> {
    Some(read_lossily(pid, "comm")?.trim_end().into())
}

/// The name of the file that the process runs. For a script that is its interpreter, whereas its name is the script's.
pub fn program_name(pid: Pid) -> Option<String> {
    Some(fs::read_link(format!("/proc/{pid}/exe")).ok()?.file_name()?.to_string_lossy().into_owned())
}

/// Whether the process listens on a TCP port, or watches files.
pub fn serves_or_watches(pid: Pid) -> bool {
    const LISTENING: &str = "0A";
    let mut sockets = Vec::new();
    for descriptor in numbered_entries(&format!("/proc/{pid}/fd")) {
        let Ok(open) = fs::read_link(format!("/proc/{pid}/fd/{descriptor}")) else { continue };
        let open = open.to_string_lossy();
        if open == "anon_inode:inotify" {
            return true;
        }
        if let Some(inode) = open.strip_prefix("socket:[") {
            sockets.push(inode.trim_end_matches(']').to_owned());
        }
    }
    if sockets.is_empty() {
        return false;
    }
    for table in ["net/tcp", "net/tcp6"] {
        for line in read_lossily(pid, table).unwrap_or_default().lines() {
            let fields: Vec<&str> = line.split_whitespace().collect();
            if let [_, _, _, LISTENING, _, _, _, _, _, inode, ..] = fields[..]
                && sockets.iter().any(|own| own == inode)
            {
                return true;
            }
        }
    }
    false
}

/// Every living descendant of this process, parents first. A reaper is left out: it ends by itself, after the rest.
pub fn descendants() -> Vec<Process> {
    let mut others: Vec<Process> = all_pids().filter_map(describe).collect();
    let mut found = Vec::new();
    let mut parents = vec![Pid::own()];
    while let Some(parent) = parents.pop() {
        for child in others.extract_if(.., |process| process.parent == Some(parent)) {
            parents.push(child.pid);
            if parent != Pid::own() || !is_reaper(&child) {
                found.push(child);
            }
        }
    }
    found
}

/// Any program can take a reaper's name, but a command of the host's is not in another process namespace.
fn is_reaper(process: &Process) -> bool {
    if process.name.as_bytes() != reaper::NAME.to_bytes() {
        return false;
    }
    let pid = process.pid;
    innermost_pid(pid) != Some(pid.number())
        || fs::read_link(format!("/proc/{pid}/exe")).ok() == std::env::current_exe().ok()
}

/// The members of a group that this process or its descendants started.
pub fn group_members(group: Pid) -> Vec<Process> {
    let candidates = listed_descendants().unwrap_or_else(|| all_pids().collect());
    // Kernel threads are in group 0, which the typed wrapper cannot express.
    // SAFETY: `getpgid` takes any number and touches no memory.
    #[expect(unsafe_code)]
    let is_member = |pid: &Pid| unsafe { libc::getpgid(pid.number()) } == group.number();
    candidates.into_iter().filter(is_member).filter_map(describe).collect()
}

/// From the kernel's lists of children, if it keeps them, so that the cost does not grow with the rest of the machine.
/// A list that changes while it is read may skip a child, so nothing that has to reach every process uses this.
fn listed_descendants() -> Option<Vec<Pid>> {
    if !Path::new("/proc/thread-self/children").exists() {
        return None;
    }
    let mut found = Vec::new();
    let mut parents = vec![Pid::own()];
    while let Some(parent) = parents.pop() {
        for thread in numbered_entries(&format!("/proc/{parent}/task")) {
            let children = read_lossily(parent, &format!("task/{thread}/children")).unwrap_or_default();
            for child in children.split_whitespace().filter_map(|number| Pid::from_number(number.parse().ok()?)) {
                found.push(child);
                parents.push(child);
            }
        }
    }
    found.sort_by_key(|pid| pid.number());
    Some(found)
}

/// Kills the processes called `name` that were started with all of `variables`, each of which reads `NAME=value`.
pub fn kill_by_environment(name: &str, variables: &[String]) {
    for process in all_pids().filter_map(describe) {
        if process.name != name {
            continue;
        }
        let environment = fs::read(format!("/proc/{}/environ", process.pid)).unwrap_or_default();
        let is_set = |wanted: &String| environment.split(|byte| *byte == 0).any(|own| own == wanted.as_bytes());
        if variables.iter().all(is_set) {
            signals::send(process.pid, Signal::Kill);
        }
    }
}

/// The words after the program's name.
pub fn arguments(pid: Pid) -> Vec<String> {
    let command = read_lossily(pid, "cmdline").unwrap_or_default();
    command.split_terminator('\0').skip(1).map(Into::into).collect()
}

pub fn command_lines() -> Vec<CommandLine> {
    all_pids().map(|pid| CommandLine { pid, arguments: arguments(pid) }).collect()
}

pub(super) fn numbered_entries(folder: &str) -> impl Iterator<Item = i32> + use<> {
    // A folder that cannot be listed is that of a process which has ended.
    let entries = fs::read_dir(folder).into_iter().flatten();
    entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

fn all_pids() -> impl Iterator<Item = Pid> {
    numbered_entries("/proc").filter_map(Pid::from_number)
}

/// A process can give itself a name that is not UTF-8.
fn read_lossily(pid: Pid, file: &str) -> Option<String> {
    let bytes = fs::read(format!("/proc/{pid}/{file}")).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// `None` for a process that has ended.
fn describe(pid: Pid) -> Option<Process> {
    let stat = read_lossily(pid, "stat")?;
    let (_pid, rest) = stat.split_once('(')?;
    let (name, fields) = rest.rsplit_once(") ")?;
    let mut fields = fields.split(' ');
    if fields.next()? == "Z" {
        return None;
    }
    let mut next_pid = || Pid::from_number(fields.next()?.parse().ok()?);
    let parent = next_pid();
    let group = next_pid();
    Some(Process { pid, parent, group, name: name.into() })
}
