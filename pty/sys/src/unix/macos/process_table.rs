//! Processes as macOS shows them. It has no subreapers, so orphans are found by their session.

use std::fs::File;
use std::path::PathBuf;

use rustix::process::{getpgid, getsid};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use crate::process_table::{CommandLine, Pid, Process};
use crate::signals::{self, Signal};

pub fn exit_notice(_pid: Pid) -> Option<File> {
    None
}

/// On macOS a script's process has its interpreter's name already.
pub fn program_name(_pid: Pid) -> Option<String> {
    None
}

/// macOS is not asked, since it does not tell who reads a terminal either.
pub fn serves_or_watches(_pid: Pid) -> bool {
    false
}

pub fn innermost_pid(pid: Pid) -> Option<i32> {
    Some(pid.number())
}

fn convert(pid: sysinfo::Pid) -> Option<Pid> {
    Pid::from_number(pid.as_u32() as i32)
}

fn list(which: ProcessesToUpdate, details: ProcessRefreshKind) -> System {
    let mut system = System::new();
    system.refresh_processes_specifics(which, true, details);
    system
}

fn arguments_of(process: &sysinfo::Process) -> Vec<String> {
    process.cmd().iter().skip(1).map(|word| word.to_string_lossy().into_owned()).collect()
}

pub fn cwd(pid: Pid) -> Option<PathBuf> {
    let pid = sysinfo::Pid::from_u32(pid.number() as u32);
    let system = list(ProcessesToUpdate::Some(&[pid]), ProcessRefreshKind::nothing().with_cwd(UpdateKind::Always));
    Some(system.process(pid)?.cwd()?.into())
}

/// The name that `ps` lists it under.
pub fn name(pid: Pid) -> Option<String> {
    let pid = sysinfo::Pid::from_u32(pid.number() as u32);
    let system = list(ProcessesToUpdate::Some(&[pid]), ProcessRefreshKind::nothing());
    Some(system.process(pid)?.name().to_string_lossy().into())
}

/// The words after the program's name.
pub fn arguments(pid: Pid) -> Vec<String> {
    let pid = sysinfo::Pid::from_u32(pid.number() as u32);
    let system = list(ProcessesToUpdate::Some(&[pid]), ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always));
    system.process(pid).map(arguments_of).unwrap_or_default()
}

pub fn command_lines() -> Vec<CommandLine> {
    let system = list(ProcessesToUpdate::All, ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always));
    let mut lines = Vec::new();
    for process in system.processes().values() {
        if let Some(pid) = convert(process.pid()) {
            lines.push(CommandLine { pid, arguments: arguments_of(process) });
        }
    }
    lines
}

/// Kills the processes called `name` that were started with all of `variables`, each of which reads `NAME=value`.
pub fn kill_by_environment(name: &str, variables: &[String]) {
    let system = list(ProcessesToUpdate::All, ProcessRefreshKind::nothing().with_environ(UpdateKind::Always));
    for process in system.processes().values() {
        let is_set = |wanted: &String| process.environ().iter().any(|own| own == wanted.as_str());
        if process.name() == name
            && variables.iter().all(is_set)
            && let Some(pid) = convert(process.pid())
        {
            signals::send(pid, Signal::Kill);
        }
    }
}

/// `None` for a process that has ended, and for this one.
fn describe(process: &sysinfo::Process) -> Option<Process> {
    let pid = convert(process.pid())?;
    if pid == Pid::own() || process.status() == ProcessStatus::Zombie {
        return None;
    }
    Some(Process {
        pid,
        parent: process.parent().and_then(convert),
        group: getpgid(Some(pid.0)).ok().map(Pid),
        name: process.name().to_string_lossy().into_owned(),
    })
}

fn is_orphan_of_session(process: &Process, leader: Pid) -> bool {
    process.parent == Some(Pid(rustix::process::Pid::INIT)) && getsid(Some(process.pid.0)) == Ok(leader.0)
}

/// Every living descendant of this process and member of its session, parents first.
pub fn descendants() -> Vec<Process> {
    let system = list(ProcessesToUpdate::All, ProcessRefreshKind::nothing());
    let mut others: Vec<Process> = system.processes().values().filter_map(describe).collect();
    let mut found = Vec::new();
    let mut parents = vec![Pid::own()];
    while let Some(parent) = parents.pop() {
        for child in others.extract_if(.., |it| it.parent == Some(parent) || is_orphan_of_session(it, parent)) {
            parents.push(child.pid);
            found.push(child);
        }
    }
    found
}

pub fn group_members(group: Pid) -> Vec<Process> {
    descendants().into_iter().filter(|process| process.group == Some(group)).collect()
}
