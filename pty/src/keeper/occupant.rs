//! What a keeper needs from the command that it shows: its own child, or one that somebody else runs and relays.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use ws_sys::children;
use ws_sys::events::Handle;
use ws_sys::paths::Canonical;
use ws_sys::process_table::Process;

use super::command::{self, Enclosure};
use super::folder::Spec;
use super::program::{Program, Stdin};
use super::reader::Reader;
use super::relayed::Relayed;
use super::tree;
use crate::logging;
use crate::protocol::{Exit, Survivor, Touches, WatchExit};
use crate::screen::Size;

/// What the keeper asks of the processes.
#[derive(Clone, Copy)]
pub enum Control {
    Resize(Size),
    Interrupt,
    /// The command has ended, so the interrupt is for what it left behind.
    InterruptSurvivors,
    Terminate,
    Kill,
    /// A person has stepped in, or is about to.
    Touched(Touches),
    LeftWatchMode(WatchExit),
    Close,
}

pub struct Foreground {
    /// The processes of the foreground job, as far as the keeper can see them.
    pub job: Vec<Process>,
    pub reader: Option<Reader>,
    /// An agent has written to the command by a way of its own.
    pub agent_typed: bool,
}

/// No method blocks.
pub trait Occupant {
    /// Where output comes from.
    fn output(&self) -> Handle<'_>;
    /// Where input goes, if that is not where output comes from.
    fn separate_input(&self) -> Option<Handle<'_>>;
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
    fn foreground(&self) -> Foreground;
    /// The name of the foreground job, unless that is the command itself.
    fn job_name(&self) -> Option<String>;
}

/// This takes the entry out of `spec`, since it is large and of no use afterwards.
pub fn start(spec: &mut Spec) -> Result<Box<dyn Occupant>> {
    if spec.is_relayed {
        return Ok(Box::new(Relayed::inherit()?));
    }
    if spec.guest.is_none() {
        tree::adopt_orphans();
    }
    let mut command = command::from_argv(&spec.argv, &spec.cwd)?;
    if spec.is_agents {
        children::make_expendable(&mut command);
    }
    let entry = spec.entry.take();
    let cwd = entry.as_ref().map_or(&spec.cwd, |entry| &entry.cwd);
    // A person who reached the project through a link keeps that path.
    if !pwd_leads_to(cwd) {
        command.env("PWD", cwd);
    }
    let enclosure = match entry {
        Some(entry) => Enclosure::join(&entry),
        None if spec.is_sandbox => Ok(Enclosure::Bubblewrap),
        None => Ok(Enclosure::Nothing),
    };
    match enclosure {
        Ok(enclosure) => {
            let mut program = Program::open(spec.size, spec.guest.clone(), &enclosure)?;
            program.start(command, Stdin::Terminal, enclosure);
            Ok(Box::new(program))
        }
        Err(error) => {
            tracing::warn!(error = %logging::system_error(&error), "cannot enter the sandbox");
            let mut program = Program::open(spec.size, None, &Enclosure::Nothing)?;
            program.fail(&format!("{error:#}"));
            Ok(Box::new(program))
        }
    }
}

fn pwd_leads_to(folder: &Path) -> bool {
    let Ok(pwd) = std::env::var("PWD") else { return false };
    Path::new(&pwd).canonical().is_ok_and(|real| real == folder)
}

impl Occupant for Program {
    fn output(&self) -> Handle<'_> {
        self.pty.handle()
    }

    fn separate_input(&self) -> Option<Handle<'_>> {
        None
    }

    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.pty.read(buffer)
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.pty.write(bytes)
    }

    fn control(&mut self, control: Control) {
        match control {
            Control::Resize(size) => self.resize(size),
            Control::Interrupt => self.interrupt(),
            Control::InterruptSurvivors => self.interrupt_survivors(),
            Control::Terminate => self.terminate(),
            Control::Kill => self.kill(),
            Control::Touched(_) | Control::LeftWatchMode(_) => {}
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

    fn foreground(&self) -> Foreground {
        let job = self.foreground_job();
        let reader = Reader::find(&self.pty, &job);
        Foreground { job, reader, agent_typed: false }
    }

    fn job_name(&self) -> Option<String> {
        Program::job_name(self)
    }
}
