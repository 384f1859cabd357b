//! Starting terminals. The id is committed before anything starts, so a crash can lose a command but never start it twice.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use ws_log::event::{self, Event, Purpose, Reach};
use ws_log::{SessionId, TerminalId};
use ws_pty::relay::Wires;
use ws_pty::screen::Size;
use ws_pty::shortage::{DESCRIPTOR_ADVICE, has_spare_descriptors};
use ws_pty::{AutoEnd, Launch};
use ws_sys::paths::program_name;
use ws_sys::shell::{Dialect, persons_shell};

use super::{SPARE_DESCRIPTORS, Terminals, shells};
use crate::store::{TerminalRow, Write};
use ws_api::Env;
use ws_api::layout::{Change, Pane, Placement};

/// Linux refuses an argument that is longer than this.
const MAX_COMMAND_BYTES: usize = 128_000;

/// What is stored of a new terminal.
pub struct TerminalSpec {
    /// The agent whose log says that it opened.
    pub owner: SessionId,
    pub command: String,
    pub purpose: Purpose,
    pub reach: Reach,
    pub is_view_only: bool,
    /// Without this it gets no pane.
    pub placement: Option<Placement>,
}

/// A person's shell or program.
pub struct NewPane {
    /// Empty for the person's shell.
    pub argv: Vec<String>,
    pub size: Size,
    pub placement: Placement,
    pub cwd: Option<PathBuf>,
    /// Without `cwd`, it starts in the folder that this terminal is in.
    pub cwd_of: Option<TerminalId>,
}

/// Whether the agent hears how a person's command went.
#[derive(Clone, Copy, PartialEq)]
pub enum Sharing {
    WithAgent,
    Private,
}

impl TerminalSpec {
    pub fn new(owner: SessionId, command: String, purpose: Purpose, reach: Reach) -> Self {
        Self { owner, command, purpose, reach, is_view_only: false, placement: None }
    }
}

/// The launch of one line of shell.
pub fn script(shell: String, command: &str, cwd: PathBuf, env: Env) -> Result<Launch> {
    ensure!(
        command.len() <= MAX_COMMAND_BYTES,
        "the command is longer than {MAX_COMMAND_BYTES} bytes; put it in a file"
    );
    ensure!(
        Dialect::of(&shell) != Dialect::Cmd || !command.trim_end().contains('\n'),
        "cmd would run only the first line; join the lines with &, or put them in a file"
    );
    let argv = Dialect::running(&shell, command);
    Ok(Launch { argv, cwd, env, keeps_size: true, detects_waiting: true, ..Launch::default() })
}

impl Terminals {
    /// Runs a person's `!cmd` on the host.
    pub fn run_for_person(self: &Arc<Self>, agent: SessionId, command: &str, sharing: Sharing) -> Result<TerminalId> {
        ensure!(!command.is_empty(), "type a command after the !");
        let root = self.core.root_of(agent)?;
        let env = self.core.environments.for_person(root)?;
        let launch = script(persons_shell(&env), command, self.core.place(root)?.cwd, env)?;
        let purpose = Purpose::Command { shared: sharing == Sharing::WithAgent };
        self.open(TerminalSpec::new(root, command.into(), purpose, Reach::Host), launch)
    }

    /// Runs a person's program in a new pane, or their shell if `argv` is empty. It starts in the folder that the
    /// terminal `like` is in, if that is a person's.
    pub async fn open_pane(self: &Arc<Self>, agent: SessionId, pane: NewPane) -> Result<TerminalId> {
        let NewPane { mut argv, size, placement, cwd: named_folder, cwd_of } = pane;
        let root = self.core.root_of(agent)?;
        let mut cwd = self.core.place(root)?.cwd;
        if let Some(folder) = named_folder {
            cwd = folder;
        } else if let Some(like) = cwd_of
            && self.core.terminal(like)?.agent.is_none()
            && let Some(folder) = self.core.paths.terminal(like).snapshot().await?.cwd
            && folder.is_dir()
        {
            cwd = folder;
        }
        let mut env = self.core.environments.for_person(root)?;
        let purpose = if argv.is_empty() { Purpose::Shell } else { Purpose::Program };
        let command = if purpose == Purpose::Shell {
            argv = Dialect::interactive(&persons_shell(&env));
            program_name(&argv[0]).into()
        } else {
            shlex::try_join(argv.iter().map(String::as_str))?
        };
        shells::adapt(&self.core.paths, &mut argv, &mut env)?;
        let launch = Launch { argv, cwd, env, size, detects_waiting: purpose != Purpose::Shell, ..Launch::default() };
        let spec =
            TerminalSpec { placement: Some(placement), ..TerminalSpec::new(root, command, purpose, Reach::Host) };
        self.open(spec, launch)
    }

    /// Runs an outside agent's own interface in a pane, as if the person had typed `words` into a new shell.
    pub fn open_interface(
        self: &Arc<Self>,
        session: SessionId,
        words: &[&str],
        cwd: PathBuf,
        placement: Placement,
    ) -> Result<TerminalId> {
        let env = self.core.environments.for_person(session)?;
        let argv = shells::seated_by_login(&self.core.paths, &env, words)?;
        let launch = Launch { argv, cwd, env, ..Launch::default() };
        let spec = TerminalSpec::new(session, words[0].into(), Purpose::Shell, Reach::Host);
        self.open(TerminalSpec { placement: Some(placement), ..spec }, launch)
    }

    pub fn open(self: &Arc<Self>, spec: TerminalSpec, mut launch: Launch) -> Result<TerminalId> {
        launch.check()?;
        let id = self.add(spec)?;
        launch.env.extend(self.marks(id));
        self.core.paths.terminal(id).start(launch)?;
        Ok(id)
    }

    /// Gives a terminal to what an outside agent reports of a command.
    pub fn open_relayed(self: &Arc<Self>, spec: TerminalSpec, wires: Wires) -> Result<TerminalId> {
        self.open_for_shim(spec, wires, AutoEnd::default())
    }

    /// Gives a terminal to a command that an outside agent runs through its shim.
    pub fn open_for_shim(self: &Arc<Self>, spec: TerminalSpec, wires: Wires, auto_end: AutoEnd) -> Result<TerminalId> {
        let id = self.add(spec)?;
        self.core.paths.terminal(id).start_relayed(wires, auto_end)?;
        Ok(id)
    }

    /// The variables that tell a command which terminal it is in.
    pub(super) fn marks(&self, id: TerminalId) -> [(String, String); 2] {
        [("WS_TERMINAL".into(), id.to_string()), ("WS_STATE".into(), self.core.paths.state.display().to_string())]
    }

    fn add(self: &Arc<Self>, spec: TerminalSpec) -> Result<TerminalId> {
        let TerminalSpec { owner, command, purpose, reach, is_view_only, placement } = spec;
        self.core.ensure_not_stopping()?;
        ensure!(has_spare_descriptors(SPARE_DESCRIPTORS), DESCRIPTOR_ADVICE);
        let id = self.core.new_terminal_id();
        let session = self.core.root_of(owner)?;
        let is_agents = matches!(purpose, Purpose::Tool(_) | Purpose::Agent | Purpose::Check | Purpose::Script);
        let opened = Event::TerminalOpened { terminal: id, command: command.clone(), purpose, reach };
        let row = TerminalRow {
            id,
            session,
            agent: is_agents.then_some(owner),
            command,
            name: None,
            purpose,
            reach,
            is_view_only,
            is_popup: placement == Some(Placement::Popup),
            started_at: event::now(),
            ended_at: None,
            exit: None,
            closed: false,
        };
        let mut writes = vec![Write::Terminal(row), Write::Event(owner, opened)];
        if let Some(placement) = placement {
            writes.push(self.core.session(session)?.rearranged(Change::Place(Pane::Terminal(id), placement)));
        }
        self.core.commit(writes)?;
        self.follow(session, id);
        Ok(id)
    }
}
