//! Each session's sandboxes: starting their holders, finding them again after a restart, and answering what they ask.

mod entering;
mod explaining;
mod files;
mod network;
mod probe;
mod transfers;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, watch};
use tokio::task::{AbortHandle, JoinSet};
use ws_agent::SessionId;
use ws_agent::safety::sandbox::Confinement;
use ws_pty::sandbox::{Answer, Guarded, GuardedKind, Mechanisms, Member, Network, Order, Question, Spec, Status};

pub use self::entering::Entrance;
pub use self::probe::Probe;
use super::state::State;
use super::{Server, log};
use crate::view::PortView;

const KEY: &str = "key.json";
const START_PATIENCE: Duration = Duration::from_secs(30);
const QUIT_PATIENCE: Duration = Duration::from_secs(5);
/// How often a holder is told to stay while it is being used. On macOS it cannot tell that by itself.
const REMINDER: Duration = Duration::from_secs(10);

/// Commands with the same key share their processes and their network. Any of these would be a way around a boundary.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Key {
    session: SessionId,
    /// The checkout, so that each worktree has ports of its own.
    folder: PathBuf,
    is_read_only: bool,
    network: Network,
    /// Its process holds its login, so it shares with no other agent.
    outside_agent: Option<SessionId>,
}

struct Sandbox {
    key: Key,
    orders: mpsc::UnboundedSender<Order>,
    /// `None` until the holder has spoken.
    status: watch::Receiver<Option<Status>>,
    /// As its latest command had them.
    git_configs: Vec<PathBuf>,
    is_ending: bool,
    reminded_at: Instant,
}

/// By name.
#[derive(Default)]
pub struct Sandboxes(BTreeMap<String, Sandbox>);

impl Key {
    /// Short enough for a socket.
    fn name(&self) -> String {
        format!("{}-{:.6}", self.session, ws_agent::sha256(format!("{self:?}").as_bytes()))
    }
}

fn spec_for(key: &Key, confinement: &Confinement, is_trial: bool) -> Result<Spec> {
    let bubblewrap = if cfg!(target_os = "linux") { confinement.find_program("bwrap")? } else { String::new() };
    Ok(Spec { bubblewrap, network: key.network, shared: confinement.caches().into(), is_trial })
}

fn guarded(git_configs: &[PathBuf], files: &[PathBuf]) -> Vec<Guarded> {
    let with_kind = |kind| move |path: &PathBuf| Guarded { path: path.clone(), kind };
    git_configs
        .iter()
        .map(with_kind(GuardedKind::GitConfig))
        .chain(files.iter().map(with_kind(GuardedKind::Replaceable)))
        .collect()
}

impl State {
    pub fn recover_sandboxes(&mut self) {
        for folder in
            std::fs::read_dir(self.paths.sandboxes()).into_iter().flatten().flatten().map(|entry| entry.path())
        {
            let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let key = std::fs::read(folder.join(KEY)).ok().and_then(|json| serde_json::from_slice::<Key>(&json).ok());
            match key.filter(|_| self.paths.holder(&name).is_alive()) {
                Some(key) => self.follow_holder(name, key),
                None => drop(ws_pty::remove_tree(&folder)),
            }
        }
    }

    fn follow_holder(&mut self, name: String, key: Key) {
        let (orders, to_send) = mpsc::unbounded_channel();
        let (news, status) = watch::channel(None);
        tokio::spawn(self.server().follow_holder(name.clone(), key.clone(), to_send, news));
        self.sandboxes.0.insert(
            name,
            Sandbox { key, orders, status, git_configs: Vec::new(), is_ending: false, reminded_at: Instant::now() },
        );
    }

    /// Starts its holder unless that runs.
    fn open_sandbox(&mut self, key: &Key, spec: impl Fn() -> Result<Spec>) -> Result<watch::Receiver<Option<Status>>> {
        let name = key.name();
        if !self.sandboxes.0.contains_key(&name) {
            ensure!(!self.is_stopping, "the server is stopping");
            let holder = self.paths.holder(&name);
            ws_pty::doorbell::private_folder(&holder.folder)?;
            std::fs::write(holder.folder.join(KEY), serde_json::to_vec(key)?)?;
            holder.start(&spec()?)?;
            self.follow_holder(name.clone(), key.clone());
        }
        let sandbox = self.sandboxes.0.get_mut(&name).context("the sandbox is gone")?;
        if sandbox.reminded_at.elapsed() > REMINDER {
            sandbox.reminded_at = Instant::now();
            _ = sandbox.orders.send(Order::Stay);
        }
        Ok(sandbox.status.clone())
    }

    pub fn mount_in_sandboxes(&self, checkout: &Path, files: &[PathBuf]) {
        let is_meant = |sandbox: &&Sandbox| sandbox.key.folder == checkout && !sandbox.key.is_read_only;
        for sandbox in self
            .sandboxes
            .0
            .values()
            .filter(is_meant)
            .filter(|sandbox| !sandbox.git_configs.is_empty() || !checkout.join(".git").exists())
        {
            _ = sandbox.orders.send(Order::Guard(guarded(&sandbox.git_configs, files)));
        }
    }

    pub fn ports(&self, session: SessionId) -> Vec<PortView> {
        let mut ports = Vec::new();
        for sandbox in self.sandboxes.0.values().filter(|sandbox| sandbox.key.session == session) {
            let published = sandbox.status.borrow().iter().flat_map(|status| status.ports.clone()).collect::<Vec<_>>();
            ports.extend(
                published
                    .iter()
                    .map(|it| PortView { port: it.inside, url: format!("http://localhost:{}", it.on_host) }),
            );
        }
        ports
    }

    /// The agent that a question is about. Where the holder cannot tell, one that works in the sandbox.
    fn asker(&self, key: &Key, member: &Member) -> SessionId {
        let named = member.name.parse().ok().filter(|id| self.agents.contains_key(id));
        let is_working_there = |id: &SessionId| {
            self.ledger(*id).is_ok_and(|it| it.turn.is_some() && it.place.project.as_ref() == Some(&key.folder))
        };
        let members = self.session(key.session).into_iter().flat_map(|session| session.agents.iter().copied());
        named.or(key.outside_agent).or(members.into_iter().find(is_working_there)).unwrap_or(key.session)
    }
}

impl Server {
    /// Gives what works in it, once it is up.
    async fn open_sandbox(&self, key: &Key, confinement: &Confinement, is_trial: bool) -> Result<Mechanisms> {
        let spec = || spec_for(key, confinement, is_trial);
        let name = key.name();
        let is_leaving = |state: &State| {
            state
                .sandboxes
                .0
                .get(&name)
                .is_some_and(|sandbox| sandbox.is_ending || !self.paths.holder(&name).is_alive())
        };
        let opening = async {
            self.await_state(|state| !is_leaving(state)).await;
            let mut status = self.state.lock().open_sandbox(key, spec)?;
            let status = status.wait_for(Option::is_some).await.ok().and_then(|status| status.clone());
            match status.context("its holder has ended")? {
                Status { failure: Some(why), .. } => bail!(why),
                Status { mechanisms, .. } => Ok(mechanisms),
            }
        };
        tokio::time::timeout(START_PATIENCE, opening).await.context("it hangs")?
    }

    /// Ends all that is left in the sandboxes of a session, or with `None` of every session.
    pub(super) async fn end_sandboxes(&self, session: Option<SessionId>) {
        let is_meant = |sandbox: &Sandbox| session.is_none_or(|session| sandbox.key.session == session);
        for sandbox in self.state.lock().sandboxes.0.values_mut().filter(|sandbox| is_meant(sandbox)) {
            sandbox.is_ending = true;
            _ = sandbox.orders.send(Order::Quit);
        }
        let ended =
            self.await_state(|state| !state.sandboxes.0.values().any(|sandbox| is_meant(sandbox) && sandbox.is_ending));
        if tokio::time::timeout(QUIT_PATIENCE, ended).await.is_err() {
            log::note(format_args!("a sandbox's holder would not end"));
        }
    }

    async fn follow_holder(
        self: Arc<Self>,
        name: String,
        key: Key,
        mut to_send: mpsc::UnboundedReceiver<Order>,
        news: watch::Sender<Option<Status>>,
    ) {
        let holder = self.paths.holder(&name);
        if let Some((mut statuses, mut orders)) = holder.follow().await {
            let mut answering = JoinSet::new();
            let mut asked = HashMap::<u64, AbortHandle>::new();
            loop {
                let order = tokio::select! {
                    status = statuses.next() => {
                        let Some(status) = status else { break };
                        let taken_back = asked.extract_if(|number, _| status.questions.iter().all(|(open, _)| open != number));
                        taken_back.for_each(|(_, task)| task.abort());
                        for (number, question) in status.questions.clone() {
                            let (server, key) = (self.clone(), key.clone());
                            let answer = async move { Order::Answer(number, server.answer_holder(&key, question).await) };
                            asked.entry(number).or_insert_with(|| answering.spawn(answer));
                        }
                        let ports = status.ports.clone();
                        if news.send_replace(Some(status)).unwrap_or_default().ports != ports {
                            _ = self.state.lock().session_mut(key.session);
                        }
                        continue;
                    }
                    Some(order) = to_send.recv() => order,
                    Some(answered) = answering.join_next() => match answered {
                        Ok(answer) => answer,
                        Err(_) => continue,
                    },
                    () = tokio::time::sleep(REMINDER), if cfg!(target_os = "macos") => Order::Stay,
                };
                // If the holder has gone, the next status says so.
                _ = orders.send(&order).await;
            }
        }
        let mut state = self.state.lock();
        if !holder.is_alive() {
            _ = ws_pty::remove_tree(&holder.folder);
        }
        state.sandboxes.0.remove(&name);
        _ = state.session_mut(key.session);
    }

    /// Whatever cannot be decided is refused.
    async fn answer_holder(&self, key: &Key, question: Question) -> Answer {
        let yes_if = |holds: bool| if holds { Answer::Yes } else { Answer::No };
        let answer = match question {
            Question::Connect { member, target } => {
                let agent = self.state.lock().asker(key, &member);
                // Seatbelt cannot tell an agent from its commands.
                let is_agents_own = key.outside_agent.is_some() && (member.is_agent || cfg!(target_os = "macos"));
                self.judge_connection(agent, &target, is_agents_own).await
            }
            Question::Publish(port) => Ok(yes_if(!self.state.lock().is_port_set_aside(port))),
            Question::WriteConfig { member, path, text } => {
                let agent = self.state.lock().asker(key, &member);
                self.write_git_config(agent, path, text).await.map(yes_if)
            }
            Question::Release(path) => {
                let agent = self.state.lock().agent_in(key.session, Some(&key.folder));
                self.release(agent, path).await.map(|()| Answer::Yes)
            }
        };
        answer.unwrap_or_else(|error| {
            log::note(format_args!("the sandbox of {} was refused something: {error:#}", key.session));
            Answer::No
        })
    }
}
