//! What a keeper needs from the command that it shows: its own child, or one that somebody else runs and relays.

use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use super::relayed::Relayed;
use crate::folder::Spec;
use crate::process::{self, Process};
use crate::program::{self, Enclosure, Program};
use crate::protocol::{Exit, Survivor, Touches, Waiting};
use crate::sandbox::Joined;
use crate::screen::Size;

/// What the keeper asks of the processes.
#[derive(Clone, Copy)]
pub enum Control {
    Resize(Size),
    Interrupt {
        has_ended: bool,
    },
    Terminate,
    Kill,
    /// A person has stepped in, or is about to.
    Touched(Touches),
    Close,
}

/// Nothing here blocks.
pub trait Occupant {
    /// Where output comes from, and where input goes if that is elsewhere.
    fn descriptors(&self) -> (RawFd, Option<RawFd>);
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize>;
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize>;
    fn control(&mut self, control: Control);
    /// Whether reading has brought news of the processes, since this was last asked.
    fn take_news(&mut self) -> bool;
    /// Tells whether any process is left.
    fn reap(&mut self) -> bool;
    fn exit(&self) -> Option<Exit>;
    fn survivors(&self) -> Vec<Survivor>;
    fn cwd(&self) -> Option<PathBuf>;
    /// The foreground job as far as it can be seen from here, and whether it waits.
    fn look(&self) -> (Vec<Process>, Option<Waiting>);
}

pub fn start(spec: &mut Spec) -> Result<Box<dyn Occupant>> {
    if spec.is_relayed {
        return Ok(Box::new(Relayed::inherit()?));
    }
    if spec.guest.is_none() {
        process::adopt_orphans();
    }
    let (name, arguments) = spec.argv.split_first().context("no command was given")?;
    let mut command = Command::new(name);
    command.args(arguments).current_dir(&spec.cwd);
    program::set_up(&mut command, spec.is_agents);
    let entry = spec.entry.take();
    let cwd = entry.as_ref().map_or(&spec.cwd, |entry| &entry.cwd);
    // A person who reached the project through a link keeps that path.
    if !std::env::var("PWD").is_ok_and(|known| std::fs::canonicalize(known).is_ok_and(|real| real == *cwd)) {
        command.env("PWD", cwd);
    }
    let enclosure = match entry.map(|entry| Joined::new(&entry)) {
        None if spec.is_sandbox => Enclosure::Bubblewrap,
        None => Enclosure::Nothing,
        Some(Ok(joined)) => Enclosure::Joined(joined),
        Some(Err(error)) => {
            let mut program = Program::open(spec.size, None, &Enclosure::Nothing)?;
            program.fail(format_args!("cannot enter the sandbox: {error:#}"));
            return Ok(Box::new(program));
        }
    };
    let mut program = Program::open(spec.size, spec.guest.clone(), &enclosure)?;
    program.start(command, true, enclosure);
    Ok(Box::new(program))
}

impl Occupant for Program {
    fn descriptors(&self) -> (RawFd, Option<RawFd>) {
        (self.master.as_raw_fd(), None)
    }

    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.master.read(buffer)
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.master.write(bytes)
    }

    fn control(&mut self, control: Control) {
        match control {
            Control::Resize(size) => self.resize(size),
            Control::Interrupt { has_ended } => self.interrupt(has_ended),
            Control::Terminate => self.terminate(),
            Control::Kill => self.kill(),
            Control::Touched(_) => {}
            Control::Close => self.remove_guest(),
        }
    }

    fn take_news(&mut self) -> bool {
        false
    }

    fn reap(&mut self) -> bool {
        Program::reap(self)
    }

    fn exit(&self) -> Option<Exit> {
        self.exit
    }

    fn survivors(&self) -> Vec<Survivor> {
        Program::survivors(self)
    }

    fn cwd(&self) -> Option<PathBuf> {
        Program::cwd(self)
    }

    fn look(&self) -> (Vec<Process>, Option<Waiting>) {
        let job = self.foreground_job();
        let waiting = self.waiting(&job);
        (job, waiting)
    }
}
