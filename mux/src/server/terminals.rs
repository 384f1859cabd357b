//! Starting terminals, and following each one's keeper until it quits.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use ws_agent::event::{self, Event, Purpose, Reach};
use ws_agent::safety::policy::Policy;
use ws_agent::safety::sandbox::Confinement;
use ws_agent::safety::sandbox::container::Work;
use ws_agent::settings::Environment;
use ws_agent::{SessionId, TerminalId, tools};
use ws_pty::protocol::{Exit, Notice, Request, Status};
use ws_pty::relay::Wires;
use ws_pty::shortage::{DESCRIPTOR_ADVICE, has_spare_descriptors};
use ws_pty::{Launch, Terminal};

use super::sandboxes::Entrance;
use super::state::State;
use super::store::{TerminalRow, Write};
use super::{Server, confinement, environment, shells};

use crate::layout::{Change, Pane, Placement};
use crate::paths::{Paths, fingerprint};
use crate::protocol::{Env, NewTerminal};
use crate::view::{TerminalView, VIEW_ONLY};

/// How long an agent has to answer its own command's prompt before a person is called.
pub const AGENTS_TURN: Duration = Duration::from_secs(2);
/// Longer than a keeper takes to go from SIGTERM to SIGKILL.
const KILL_PATIENCE: Duration = Duration::from_secs(10);
const STORE_RETRY: Duration = Duration::from_secs(1);
/// Following terminals leaves this many descriptors free, for clients and for files.
const SPARE_DESCRIPTORS: u64 = 24;
/// How often a terminal is asked for its status while no descriptor can be spared to follow it.
const ASKING_INTERVAL: Duration = Duration::from_secs(1);
/// Linux takes no longer argument.
const MAX_COMMAND_BYTES: usize = 128_000;

/// The variables that tell a command which terminal it is in.
fn marks(paths: &Paths, id: TerminalId) -> [(String, String); 2] {
    [("WS_TERMINAL".into(), id.to_string()), ("WS_STATE".into(), paths.state.display().to_string())]
}

fn script(shell: String, command: &str, cwd: PathBuf, env: Env) -> Result<Launch> {
    ensure!(
        command.len() <= MAX_COMMAND_BYTES,
        "the command is longer than {MAX_COMMAND_BYTES} bytes; put it in a file"
    );
    let argv = vec![shell, "-c".into(), command.into()];
    Ok(Launch { argv, cwd, env, keeps_size: true, detects_waiting: true, ..Launch::default() })
}

impl Server {
    /// Confined as `policy` says; without one, on the host.
    pub(super) async fn run_for_agent(
        &self,
        agent: SessionId,
        purpose: Purpose,
        command: &str,
        cwd: &Path,
        policy: Option<&Policy>,
    ) -> Result<TerminalId> {
        let entrance = match policy {
            Some(policy) => self.enter(agent, policy, cwd, false).await?,
            None => None,
        };
        let state = &mut *self.state.lock();
        let is_in_container =
            policy.is_some_and(|policy| matches!(policy.settings.environment, Environment::Container(_)));
        let env = match entrance.as_ref().filter(|_| !is_in_container) {
            Some(entrance) => entrance.confinement.env.clone(),
            None => environment::for_agent(&self.paths, state.agent(agent)?.root, &state.config(agent)?)?,
        };
        let mut launch =
            Launch { is_agents: true, ..script(environment::agents_shell(&env), command, cwd.into(), env)? };
        if let Some((policy, Entrance { confinement, entry, .. })) = policy.zip(entrance.as_ref()) {
            ensure!(confinement.on_host(cwd).is_dir(), "the folder {} does not exist", cwd.display());
            launch.cwd = Confinement::starting_folder(cwd).into();
            if let Environment::Container(name) = &policy.settings.environment {
                let unique = format!("ws-{}-{}", fingerprint(&self.paths.state), state.next_terminal_id());
                let config = state.config(agent)?;
                let container = confinement::container(&config, name)?;
                let (argv, guest) = container.wrap(confinement, Work::Command(command), cwd, &unique, &launch.env)?;
                launch = Launch { argv, guest: Some(guest), ..launch };
            } else if entry.is_some() {
                launch = Launch { entry: entry.clone(), ..launch };
            } else {
                launch = Launch { argv: confinement.wrap(launch.argv, cwd)?, is_sandbox: true, ..launch };
            }
        }
        state.open_terminal(agent, command.into(), (purpose, policy.map_or(Reach::Host, Policy::reach)), launch, None)
    }
}

impl State {
    pub fn run_for_person(&mut self, agent: SessionId, command: &str, shared: bool) -> Result<TerminalId> {
        ensure!(!command.is_empty(), "type a command after the !");
        let root = self.agent(agent)?.root;
        let env = environment::for_person(&self.paths, root)?;
        let launch = script(environment::persons_shell(&env), command, self.ledger(root)?.place.cwd.clone(), env)?;
        self.open_terminal(root, command.into(), (Purpose::Command { shared }, Reach::Host), launch, None)
    }

    pub fn new_terminal(
        &mut self,
        agent: SessionId,
        wanted: NewTerminal,
        cwd: Option<PathBuf>,
    ) -> Result<TerminalView> {
        let NewTerminal { mut argv, size, placement, .. } = wanted;
        let (is_shell, root) = (argv.is_empty(), self.agent(agent)?.root);
        let mut env = environment::for_person(&self.paths, root)?;
        let command = if is_shell {
            argv = vec![environment::persons_shell(&env), "-l".into()];
            file_name(&argv[0]).into()
        } else {
            shlex::try_join(argv.iter().map(String::as_str))?
        };
        shells::adapt(&self.paths, &mut argv, &mut env)?;
        let cwd = cwd.filter(|cwd| cwd.is_dir()).unwrap_or(self.ledger(root)?.place.cwd.clone());
        let launch = Launch { argv, cwd, env, size, detects_waiting: !is_shell, ..Launch::default() };
        let purpose = if is_shell { Purpose::Shell } else { Purpose::Program };
        let id = self.open_terminal(root, command, (purpose, Reach::Host), launch, Some(placement))?;
        Ok(self.terminal_view(&self.terminal(id)?))
    }

    pub(super) fn open_terminal(
        &mut self,
        owner: SessionId,
        command: String,
        (purpose, reach): (Purpose, Reach),
        mut launch: Launch,
        placement: Option<Placement>,
    ) -> Result<TerminalId> {
        launch.check()?;
        let id = self.add_terminal(owner, command, (purpose, reach, false), placement)?;
        launch.env.extend(marks(&self.paths, id));
        self.paths.terminal(id).start(launch).map(|()| id)
    }

    /// For a command that an outside agent runs itself.
    pub fn open_relayed(
        &mut self,
        agent: SessionId,
        command: String,
        purpose: Purpose,
        wires: Wires,
        is_view_only: bool,
    ) -> Result<TerminalId> {
        let reach = if self.is_seated(agent) { Reach::Host } else { self.ledger(agent)?.settings.reach() };
        let id = self.add_terminal(agent, command, (purpose, reach, is_view_only), None)?;
        self.paths.terminal(id).start_relayed(wires).map(|()| id)
    }

    /// The id is committed before anything starts, so a crash can lose a command but never start it twice.
    fn add_terminal(
        &mut self,
        owner: SessionId,
        command: String,
        (purpose, reach, is_view_only): (Purpose, Reach, bool),
        placement: Option<Placement>,
    ) -> Result<TerminalId> {
        ensure!(!self.is_stopping, "the server is stopping");
        ensure!(has_spare_descriptors(SPARE_DESCRIPTORS), DESCRIPTOR_ADVICE);
        let (id, session) = (self.new_terminal_id(), self.agent(owner)?.root);
        let agent = matches!(purpose, Purpose::Tool(_) | Purpose::Agent | Purpose::Check).then_some(owner);
        let opened = Event::TerminalOpened { terminal: id, command: command.clone(), purpose, reach };
        let (started_at, (name, ended_at, exit, closed)) = (event::now(), Default::default());
        let row = TerminalRow {
            id,
            session,
            agent,
            command,
            name,
            purpose,
            reach,
            is_view_only,
            started_at,
            ended_at,
            exit,
            closed,
        };
        let mut writes = vec![Write::Terminal(row), Write::Event(owner, opened)];
        if let Some(placement) = placement {
            writes.push(self.arranged(session, Change::Place(Pane::Terminal(id), placement))?);
        }
        self.commit(writes)?;
        self.follow_terminal(session, id);
        Ok(id)
    }

    pub fn terminal(&self, id: TerminalId) -> Result<TerminalRow> {
        self.store
            .terminal(id)?
            .with_context(|| super::state::not_found(format!("no terminal is called {id}; `ws term ls` lists them")))
    }

    /// Sends a request without waiting for it to be carried out.
    pub fn signal(&self, id: TerminalId, request: Request) {
        let terminal = self.paths.terminal(id);
        tokio::spawn(async move { terminal.send(request).await });
    }

    pub fn follow_terminal(&self, session: SessionId, id: TerminalId) {
        let server = self.server();
        tokio::spawn(async move {
            let terminal = server.paths.terminal(id);
            let status = server.follow_until_closed(session, id, &terminal).await;
            if status.is_lost() {
                terminal
                    .remove_guest(
                        &environment::load(&server.paths, session).unwrap_or_default(),
                        &marks(&server.paths, id),
                    )
                    .await;
            }
            server.note_status(session, id, status).await;
            server.pruning.notify_one();
        });
    }

    /// Gives the output of a `!cmd` with the first status that says it has ended.
    fn store_status(
        &mut self,
        session: SessionId,
        id: TerminalId,
        status: &Status,
        output: Option<String>,
    ) -> Result<()> {
        // A session that was removed has nothing left to note.
        let Some(entry) = self.session_mut(session).ok().and_then(|session| session.terminals.get_mut(&id)) else {
            return Ok(());
        };
        entry.waiting_since = status.waiting.and(entry.waiting_since.or(Some(Instant::now())));
        entry.status = status.clone();
        let mut row = entry.row.clone();
        row.closed = status.closed;
        let mut writes = Vec::new();
        if status.has_ended() && row.ended_at.is_none() {
            (row.ended_at, row.exit) = (Some(event::now()), status.exit);
            if let (Purpose::Command { shared }, Some(output)) = (row.purpose, output) {
                let ended =
                    Event::CommandEnded { terminal: id, command: row.command.clone(), exit: row.exit, output, shared };
                writes.push(Write::Event(session, ended));
            }
        }
        let has_changed = row != entry.row;
        // A shell that died in a shutdown keeps its pane, so that the layout is there afterwards.
        let was_left = matches!(status.exit, Some(Exit::Code(_))) || status.touches.killed > 0;
        if !writes.is_empty() || has_changed {
            if row.purpose == Purpose::Shell && status.has_ended() && was_left && !self.is_stopping {
                writes.push(self.arranged(session, Change::Close(id))?);
            }
            let ended_for = row.agent.filter(|_| status.has_ended());
            writes.push(Write::Terminal(row));
            self.commit(writes)?;
            if let Some(agent) = ended_for {
                if status.closed {
                    self.look_after(agent);
                }
                self.follow_end_of_command(agent);
            }
        }
        if status.has_ended() {
            self.clear_seats(session, id)?;
        }
        Ok(())
    }
}

impl Server {
    /// Gives the last status. A shortage of descriptors delays the news, and is never taken for the keeper's end.
    async fn follow_until_closed(self: &Arc<Self>, session: SessionId, id: TerminalId, terminal: &Terminal) -> Status {
        let mut last_asked = None;
        loop {
            if !has_spare_descriptors(SPARE_DESCRIPTORS) {
                match terminal.snapshot().await.map(|snapshot| snapshot.status) {
                    Ok(status) if status.closed && !terminal.is_alive() => return status,
                    Ok(status) if !status.closed && last_asked.as_ref() != Some(&status) => {
                        last_asked = Some(status.clone());
                        self.note_status(session, id, status).await;
                    }
                    _ => {}
                }
                tokio::time::sleep(ASKING_INTERVAL).await;
            } else if let Some(mut link) = terminal.connect().await {
                _ = link.requests.send(&[Request::Follow]).await;
                while let Some(notice) = link.notices.next().await {
                    if let Notice::Status(status) = notice {
                        self.note_status(session, id, status).await;
                    }
                }
            } else if let Ok(saved) = terminal.try_saved() {
                return saved.status;
            } else {
                tokio::time::sleep(ASKING_INTERVAL).await;
            }
        }
    }

    async fn note_status(self: &Arc<Self>, session: SessionId, id: TerminalId, status: Status) {
        let is_command = |row: TerminalRow| matches!(row.purpose, Purpose::Command { .. }) && row.ended_at.is_none();
        let mut output = None;
        if status.has_ended() && self.state.lock().terminal(id).is_ok_and(is_command) {
            let terminal = self.paths.terminal(id);
            output =
                Some(terminal.excerpt(&terminal.snapshot().await.unwrap_or_default(), 0, tools::OUTPUT_BYTES).text);
        }
        if status.waiting.is_some() {
            let server = self.clone();
            tokio::spawn(async move {
                tokio::time::sleep(AGENTS_TURN + Duration::from_millis(10)).await;
                _ = server.state.lock().session_mut(session);
            });
        }
        while self.state.lock().store_status(session, id, &status, output.clone()).is_err() {
            tokio::time::sleep(STORE_RETRY).await;
        }
    }

    /// Waits until the keepers of terminals that were killed have quit, and names what survived if they do not.
    pub(super) async fn await_closed(&self, terminals: &[TerminalId]) -> Result<()> {
        let still_open = || {
            let state = self.state.lock();
            let open = state.sessions.values().flat_map(|session| session.terminals.values());
            let describe = |entry: &super::state::TerminalEntry| {
                let survivors = entry.status.survivors.iter().map(|it| format!(" {it}"));
                format!("{}{}", entry.row.id, survivors.collect::<String>())
            };
            open.filter(|entry| !entry.row.closed && terminals.contains(&entry.row.id))
                .map(describe)
                .collect::<Vec<_>>()
        };
        let mut changes = self.changes.clone();
        let closing = async { while !still_open().is_empty() && changes.changed().await.is_ok() {} };
        _ = tokio::time::timeout(KILL_PATIENCE, closing).await;
        let survivors = still_open();
        ensure!(survivors.is_empty(), "these would not end: {}", survivors.join(", "));
        Ok(())
    }

    pub(super) async fn control(&self, id: TerminalId, request: Request) -> Result<()> {
        let row = self.state.lock().terminal(id)?;
        ensure!(!row.is_view_only, "{id} {VIEW_ONLY}");
        if matches!(request, Request::Kill { .. }) {
            _ = self.paths.terminal(id).send(request).await;
            return self.await_closed(&[id]).await;
        }
        // A script that answers a prompt and then waits must not see the old prompt.
        if matches!(request, Request::Input(..) | Request::Interrupt(_))
            && let Some(entry) = self.state.lock().session_mut(row.session)?.terminals.get_mut(&id)
        {
            (entry.status.waiting, entry.waiting_since) = (None, None);
        }
        self.paths.terminal(id).send(request).await.with_context(|| format!("cannot reach {id}"))
    }

    pub(super) async fn screen_text(&self, id: TerminalId, with_history: bool) -> Result<String> {
        self.state.lock().terminal(id)?;
        let terminal = self.paths.terminal(id);
        ensure!(terminal.folder().exists(), "the output of {id} is gone: only the latest keep_output_mib is kept");
        let snapshot = terminal.snapshot().await?;
        let mut text = if with_history { ws_pty::packed::plain(&terminal.history(&snapshot)) } else { String::new() };
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        Ok(text + &ws_pty::packed::screen_text(&snapshot.screen))
    }
}

pub fn file_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}
