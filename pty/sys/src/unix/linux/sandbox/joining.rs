//! Starting a command in namespaces that another process holds.

use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use rustix::fs::{Mode, OFlags, openat};
use rustix::io::Errno;
use rustix::process::{DumpableBehavior, Signal, set_dumpable_behavior, set_parent_process_death_signal};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, unlockpt};
use rustix::thread::{self, CapabilitySet, CapabilitySets};

use super::descriptors::Connection;
use super::filter::{self, Watched};
use super::namespaces;
use super::reaper::{self, Reaper};
use crate::pty::Pty;
use crate::unix::linux::confine;

/// The line beside the filter's descriptor. It says nothing, but a message cannot be empty.
const FILTER_LINE: &[u8] = b"null\n";

/// What a holder hands to a command's keeper.
pub struct Handed {
    pub root: File,
    pub mount: File,
    pub user: File,
    pub processes: File,
    pub ipc: File,
    /// `None` for a sandbox that is in the host's network.
    pub network: Option<File>,
}

/// A sandbox that this process has one foot in. Only the command enters the rest of its namespaces.
pub struct Joined {
    holder: Connection,
    root: File,
    mount: File,
    ipc: File,
    network: Option<File>,
    cwd: PathBuf,
}

impl Joined {
    /// The process must have one thread. Whatever it starts from now on is among the sandbox's processes.
    pub fn new(holder: Connection, handed: Handed, cwd: PathBuf) -> io::Result<Self> {
        let Handed { root, mount, user, processes, ipc, network } = handed;
        namespaces::enter(&user)?;
        namespaces::enter(&processes)?;
        Ok(Self { holder, root, mount, ipc, network, cwd })
    }

    /// Does as [`Pty::open`] in the sandbox's own `/dev/pts`, so that the command's terminal has a name there.
    pub fn open_pty(&self) -> io::Result<Pty> {
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let master = openat(&self.root, "dev/pts/ptmx", flags, Mode::empty())?;
        unlockpt(&master)?;
        let slave = ioctl_tiocgptpeer(&master, OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?;
        Pty::control(master.into(), slave.into())
    }

    /// Has `command` start inside. The child that it gives is a reaper, and the command is that one's child.
    pub fn prepare(self, command: &mut Command) -> io::Result<Reaper> {
        let (reaper, reports) = Reaper::new(self.holder.try_clone()?)?;
        // SAFETY: this process has one thread, so its child may do anything before it runs the command.
        #[expect(unsafe_code)]
        unsafe {
            command.pre_exec(move || {
                self.enter()?;
                reaper::split_off(&reports)
            });
        }
        Ok(reaper)
    }

    fn enter(&self) -> io::Result<()> {
        // This process still has the host's descriptors, which other commands could otherwise take.
        set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
        namespaces::enter(&self.mount)?;
        namespaces::enter(&self.ipc)?;
        if let Some(network) = &self.network {
            namespaces::enter(network)?;
        }
        std::env::set_current_dir(&self.cwd)?;
        drop_privileges()?;
        let watched = if self.network.is_some() {
            Watched::FilesAndNetwork
        } else {
            confine::without_abstract_sockets()?.restrict_self().map_err(io::Error::other)?;
            Watched::Files
        };
        match filter::install(watched) {
            Ok(calls) => self.holder.send(FILTER_LINE, &[&calls]),
            // Without the filter nothing more is within reach: its calls just fail where the holder would have helped.
            Err(_) => Ok(()),
        }
    }
}

fn drop_privileges() -> io::Result<()> {
    for number in 0..u64::BITS {
        match thread::remove_capability_from_bounding_set(CapabilitySet::from_bits_retain(1 << number)) {
            // The last capability that this kernel has is behind.
            Err(Errno::INVAL) => break,
            dropped => dropped?,
        }
    }
    let none = CapabilitySet::empty();
    thread::set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
    Ok(thread::set_no_new_privs(true)?)
}

/// Has this process killed when its parent ends.
pub fn end_with_parent() -> io::Result<()> {
    Ok(set_parent_process_death_signal(Some(Signal::KILL))?)
}
