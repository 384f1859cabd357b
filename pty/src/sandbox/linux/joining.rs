//! How a command gets into a sandbox: its keeper takes the namespaces from the holder, and its first process enters them.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use landlock::{Ruleset, RulesetAttr, Scope};
use rustix::fs::{Mode, OFlags, openat};
use rustix::process::{DumpableBehavior, Signal, set_dumpable_behavior, set_parent_process_death_signal};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, unlockpt};
use rustix::thread::{self, CapabilitySet, CapabilitySets, move_into_link_name_space};

use super::reaper::{self, Reaper};
use super::{descriptors, seccomp};
use crate::protocol::Exit;
use crate::sandbox::{Entry, Order};

pub struct Joined {
    holder: UnixStream,
    root: OwnedFd,
    /// Those that only the command enters.
    namespaces: Vec<OwnedFd>,
    has_own_network: bool,
    cwd: PathBuf,
}

fn drop_privileges() -> io::Result<()> {
    for number in 0..u64::BITS {
        match thread::remove_capability_from_bounding_set(CapabilitySet::from_bits_retain(1 << number)) {
            // Past the last one that this kernel has.
            Err(rustix::io::Errno::INVAL) => break,
            dropped => dropped?,
        }
    }
    let none = CapabilitySet::empty();
    thread::set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
    Ok(thread::set_no_new_privs(true)?)
}

impl Joined {
    /// The process must have one thread. Whatever it starts from now on is among the sandbox's processes.
    pub fn new(entry: &Entry) -> Result<Self> {
        let order = Order::Join { member: entry.member.clone(), view: entry.view.clone() };
        let (holder, handed) = descriptors::ask_holder(&entry.socket, &order)?;
        let mut handed = handed.into_iter();
        let mut next = || handed.next().context("the holder handed over too little");
        let [root, mount, user, processes] = [next()?, next()?, next()?, next()?];
        for namespace in [user, processes] {
            move_into_link_name_space(namespace.as_fd(), None)?;
        }
        let namespaces: Vec<_> = [mount].into_iter().chain(handed).collect();
        Ok(Self { holder, root, has_own_network: namespaces.len() > 2, namespaces, cwd: entry.cwd.clone() })
    }

    /// A master and its slave from the sandbox's own `/dev/pts`, so that the command's terminal has a name there.
    pub fn open_pty(&self) -> io::Result<(File, File)> {
        let master =
            openat(&self.root, "dev/pts/ptmx", OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;
        unlockpt(&master)?;
        let slave = ioctl_tiocgptpeer(&master, OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?;
        Ok((master.into(), slave.into()))
    }

    /// Has `command` start inside. The child that it gives is a reaper, and the command is that one's child.
    pub fn prepare(self, command: &mut Command) -> io::Result<Reaper> {
        let (reaper, reports) = Reaper::new(self.holder.try_clone()?)?;
        // SAFETY: this process has one thread, so its child may do anything before it runs the command.
        #[expect(unsafe_code)]
        unsafe {
            command.pre_exec(move || self.enter().and_then(|()| reaper::split_off(&reports)));
        }
        Ok(reaper)
    }

    fn enter(&self) -> io::Result<()> {
        // It still has the host's descriptors, which other commands could otherwise take.
        set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
        for namespace in &self.namespaces {
            move_into_link_name_space(namespace.as_fd(), None)?;
        }
        std::env::set_current_dir(&self.cwd)?;
        drop_privileges()?;
        if !self.has_own_network {
            // Abstract sockets have no path to hide. Kernels before 6.12 cannot do this, and skip it.
            let ruleset = Ruleset::default().scope(Scope::AbstractUnixSocket).and_then(Ruleset::create);
            ruleset.and_then(|ruleset| ruleset.restrict_self()).map_err(io::Error::other)?;
        }
        // Without the filter nothing more is within reach: its calls just fail where the holder would have helped.
        match seccomp::install(self.has_own_network) {
            Ok(calls) => descriptors::send(&self.holder, &(), &[calls.as_fd()]),
            Err(_) => Ok(()),
        }
    }
}

/// Runs a command in a sandbox, with no terminal of its own. What it leaves behind ends with it.
///
/// The first argument is an [`Entry`] and a command line of bubblewrap's in JSON, and the rest is the command. That line
/// serves when the holder is gone, as after a reboot.
pub fn run_joined(arguments: Vec<OsString>) -> Result<ExitCode> {
    set_parent_process_death_signal(Some(Signal::KILL))?;
    let [way_in, program, arguments @ ..] = &arguments[..] else { anyhow::bail!("this mode is for ws's own use") };
    let (entry, alone): (Entry, Vec<String>) = serde_json::from_slice(way_in.as_encoded_bytes())?;
    if UnixStream::connect(&entry.socket).is_err() {
        let (bubblewrap, options) = alone.split_first().context("no command was given")?;
        return Err(Command::new(bubblewrap).args(options).arg(program).args(arguments).exec().into());
    }
    let mut command = Command::new(program);
    let mut reaper = Joined::new(&entry)?.prepare(command.args(arguments))?;
    let child = command.spawn().with_context(|| format!("cannot run {}", program.display()))?;
    drop(command);
    let exit = reaper.wait();
    reaper::dismiss(child)?;
    Ok(ExitCode::from(match exit {
        Exit::Code(code) => code as u8,
        Exit::Signal(signal) => 128 + signal as u8,
    }))
}
