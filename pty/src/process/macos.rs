//! Processes as macOS shows them. It has no subreapers, so orphans are found by their session.

use std::path::PathBuf;

use rustix::process::{Pid, getpid, getsid};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::Process;

pub fn adopt_orphans() {}

pub fn exit_notice(_: Pid) -> Option<std::os::fd::OwnedFd> {
    None
}

pub fn release_memory() {}

pub fn innermost_pid(pid: Pid) -> Option<i32> {
    Some(pid.as_raw_pid())
}

/// Seatbelt has no process of its own.
pub fn end_sandboxes(_: &[String]) {}

fn inspect<T>(pid: Pid, details: ProcessRefreshKind, read: impl FnOnce(&sysinfo::Process) -> Option<T>) -> Option<T> {
    let (mut system, pid) = (System::new(), sysinfo::Pid::from_u32(pid.as_raw_pid() as u32));
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, details);
    read(system.process(pid)?)
}

pub fn cwd(pid: Pid) -> Option<PathBuf> {
    inspect(pid, ProcessRefreshKind::nothing().with_cwd(UpdateKind::Always), |process| process.cwd().map(Into::into))
}

/// The words after the program's name.
pub fn arguments(pid: Pid) -> Vec<String> {
    let words = |process: &sysinfo::Process| {
        Some(process.cmd().iter().skip(1).map(|word| word.to_string_lossy().into_owned()).collect())
    };
    inspect(pid, ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always), words).unwrap_or_default()
}

/// Every process, with the words after its program's name.
pub fn command_lines() -> Vec<(Pid, Vec<String>)> {
    let mut system = System::new();
    let details = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
    let describe = |process: &sysinfo::Process| {
        let words = process.cmd().iter().skip(1).map(|word| word.to_string_lossy().into_owned());
        Some((Pid::from_raw(process.pid().as_u32() as i32)?, words.collect()))
    };
    system.processes().values().filter_map(describe).collect()
}

/// Every living descendant of this process and member of its session, parents first.
pub fn tree() -> Vec<Process> {
    let mut system = System::new();
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, ProcessRefreshKind::nothing());
    let convert = |pid: sysinfo::Pid| Pid::from_raw(pid.as_u32() as i32);
    let living = system.processes().values().filter(|process| process.status() != sysinfo::ProcessStatus::Zombie);
    let describe = |process: &sysinfo::Process| {
        let pid = convert(process.pid()).filter(|pid| *pid != getpid())?;
        let (parent, group) = (process.parent().and_then(convert), rustix::process::getpgid(Some(pid)).ok());
        Some(Process { pid, parent, group, name: process.name().to_string_lossy().into_owned() })
    };
    let mut others: Vec<Process> = living.filter_map(describe).collect();
    let (mut found, mut parents) = (Vec::new(), vec![getpid()]);
    while let Some(parent) = parents.pop() {
        let is_orphan =
            |process: &Process| process.parent == Some(Pid::INIT) && getsid(Some(process.pid)) == Ok(parent);
        for child in others.extract_if(.., |process| process.parent == Some(parent) || is_orphan(process)) {
            parents.push(child.pid);
            found.push(child);
        }
    }
    found
}

pub fn members(group: Pid) -> Vec<Process> {
    tree().into_iter().filter(|process| process.group == Some(group)).collect()
}

/// macOS does not show what a process is blocked on.
pub fn reads_terminal(_: Pid, _: &std::fs::File) -> Option<bool> {
    None
}
