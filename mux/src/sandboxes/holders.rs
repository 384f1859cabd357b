//! Starting sandboxes' holders, finding them again after a restart, and passing on what they ask.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use tokio::sync::{broadcast, mpsc, watch};
use tokio::task::{AbortHandle, JoinSet};
use ws_agent::safety::sandbox::Confinement;
use ws_log::SessionId;
use ws_pty::sandbox::{Answer, Guarded, GuardedKind, Mechanisms, Member, Network, Order, Question, Spec, Status};
use ws_sys::System;
use ws_sys::files::{private_folder, remove_tree};

use super::Sandboxes;
use super::entering::Entrant;
use crate::checkouts::Remount;
use crate::core::{Agent, entries_of};
use crate::logged::Logged;

const KEY_FILE: &str = "key.json";
const START_PATIENCE: Duration = Duration::from_secs(30);
const QUIT_PATIENCE: Duration = Duration::from_secs(5);
/// How often a holder is told to stay while it is being used. On macOS it cannot tell that by itself.
const REMINDER: Duration = Duration::from_secs(10);
/// Only a holder that has stopped reading gets near this.
const MAX_UNSENT_ORDERS: usize = 256;

/// Commands with the same key share their processes and their network. Any of these would be a way around a boundary.
///
/// A holder is named after this struct's debug text, and outlives an upgrade. So its names must stay.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Key {
    pub session: SessionId,
    /// The checkout, so that each worktree has ports of its own.
    pub folder: PathBuf,
    pub is_read_only: bool,
    pub network: Network,
    /// Its process holds its login, so it shares with no other agent.
    pub outside_agent: Option<SessionId>,
}

#[derive(Clone)]
pub(super) struct SandboxId {
    pub key: Key,
    /// This is short enough for a socket.
    pub name: String,
}

pub(super) struct Sandbox {
    pub key: Key,
    orders: mpsc::Sender<Order>,
    /// This is `None` until the holder has spoken.
    pub status: watch::Receiver<Option<Status>>,
    /// The git configs of its latest command. This is `None` until this server has started one there.
    pub git_configs: Option<Vec<PathBuf>>,
    is_ending: bool,
    reminded_at: Instant,
}

impl From<Key> for SandboxId {
    fn from(key: Key) -> Self {
        Self { name: format!("{}-{:.6}", key.session, ws_agent::sha256(format!("{key:?}").as_bytes())), key }
    }
}

impl Sandbox {
    fn send(&self, order: Order) {
        if let Err(mpsc::error::TrySendError::Full(_)) = self.orders.try_send(order) {
            tracing::warn!("a holder of {} takes no orders", self.key.session);
        }
    }
}

pub(super) fn spec_for(key: &Key, confinement: &Confinement) -> Result<Spec> {
    let bubblewrap = if System::is_linux() { confinement.find_program("bwrap")? } else { String::new() };
    Ok(Spec { bubblewrap, network: key.network, shared: confinement.caches().into(), is_trial: false })
}

pub(super) fn guarded(git_configs: &[PathBuf], files: &[PathBuf]) -> Vec<Guarded> {
    let configs = git_configs.iter().map(|path| Guarded { path: path.clone(), kind: GuardedKind::GitConfig });
    let others = files.iter().map(|path| Guarded { path: path.clone(), kind: GuardedKind::Replaceable });
    configs.chain(others).collect()
}

fn stored_key(folder: &Path) -> Option<Key> {
    serde_json::from_slice(&std::fs::read(folder.join(KEY_FILE)).ok()?).ok()
}

fn yes_if(holds: bool) -> Answer {
    if holds { Answer::Yes } else { Answer::No }
}

impl Sandboxes {
    /// Ends all that is left in the sandboxes of the sessions that are meant.
    pub async fn end(&self, is_meant: impl Fn(SessionId) -> bool) {
        self.kept.lock().end(&is_meant);
        for sandbox in self.running.lock().values_mut().filter(|sandbox| is_meant(sandbox.key.session)) {
            sandbox.is_ending = true;
            sandbox.send(Order::Quit);
        }
        let have_ended = || !self.running.lock().values().any(|it| it.is_ending && is_meant(it.key.session));
        let ending = tokio::time::timeout(QUIT_PATIENCE, self.core.wait_until(have_ended));
        ending.await.or_warn("a sandbox's holder would not end");
    }

    pub(super) fn recover_holders(self: &Arc<Self>) {
        for folder in entries_of(&self.core.paths.sandboxes()) {
            let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
            match stored_key(&folder) {
                Some(key) if self.core.paths.holder(&name).is_alive() => self.add_holder(SandboxId { key, name }),
                _ => {
                    remove_tree(&folder).or_warn("an old sandbox's folder was not deleted");
                }
            }
        }
    }

    /// Starts a sandbox's holder unless that runs, and does not wait for it.
    pub(super) fn start_holder(
        self: &Arc<Self>,
        id: &SandboxId,
        spec: impl FnOnce() -> Result<Spec>,
    ) -> Result<watch::Receiver<Option<Status>>> {
        let is_running = self.running.lock().contains_key(&id.name);
        if !is_running {
            self.core.ensure_not_stopping()?;
            let holder = self.core.paths.holder(&id.name);
            private_folder(&holder.folder)?;
            std::fs::write(holder.folder.join(KEY_FILE), serde_json::to_vec(&id.key)?)?;
            holder.start(&spec()?)?;
            self.add_holder(id.clone());
        }
        let mut running = self.running.lock();
        let sandbox = running.get_mut(&id.name).context("the sandbox is gone")?;
        if sandbox.reminded_at.elapsed() > REMINDER {
            sandbox.reminded_at = Instant::now();
            sandbox.send(Order::Stay);
        }
        Ok(sandbox.status.clone())
    }

    /// Gives what works in a sandbox, once its holder is up.
    pub(super) async fn open(
        self: &Arc<Self>,
        id: &SandboxId,
        spec: impl FnOnce() -> Result<Spec>,
    ) -> Result<Mechanisms> {
        let is_leaving = |sandbox: &Sandbox| sandbox.is_ending || !self.core.paths.holder(&id.name).is_alive();
        let opening = async {
            self.core.wait_until(|| !self.running.lock().get(&id.name).is_some_and(is_leaving)).await;
            let mut status = self.start_holder(id, spec)?;
            let status = status.wait_for(Option::is_some).await.ok().and_then(|status| status.clone());
            match status.context("its holder has ended")? {
                Status { failure: Some(why), .. } => bail!(why),
                Status { mechanisms, .. } => Ok(mechanisms),
            }
        };
        tokio::time::timeout(START_PATIENCE, opening).await.context("it hangs")?
    }

    pub(super) async fn pass_on_remounts(self: Arc<Self>, mut remounts: broadcast::Receiver<Remount>) {
        // The sender lives as long as `self`, so the only error is that of having fallen behind.
        loop {
            let Some(Remount { checkout, files }) = remounts.recv().await.or_warn("guarded files were not mounted")
            else {
                continue;
            };
            for sandbox in self.running.lock().values().filter(|it| it.key.folder == checkout && !it.key.is_read_only) {
                match &sandbox.git_configs {
                    Some(git_configs) => sandbox.send(Order::Guard(guarded(git_configs, &files))),
                    // An order without the git configs would take their mounts away.
                    None if checkout.join(".git").exists() => {}
                    None => sandbox.send(Order::Guard(guarded(&[], &files))),
                }
            }
        }
    }

    fn add_holder(self: &Arc<Self>, id: SandboxId) {
        let (orders, unsent) = mpsc::channel(MAX_UNSENT_ORDERS);
        let (news, status) = watch::channel(None);
        let key = id.key.clone();
        let sandbox = Sandbox { key, orders, status, git_configs: None, is_ending: false, reminded_at: Instant::now() };
        self.running.lock().insert(id.name.clone(), sandbox);
        let sandboxes = self.clone();
        tokio::spawn(async move {
            sandboxes.follow_holder(&id, unsent, &news).await;
            let holder = sandboxes.core.paths.holder(&id.name);
            if !holder.is_alive() {
                remove_tree(&holder.folder).or_warn("a sandbox's folder was not deleted");
            }
            sandboxes.running.lock().remove(&id.name);
            sandboxes.core.touch(id.key.session);
        });
    }

    /// Returns when the holder has gone.
    async fn follow_holder(
        self: &Arc<Self>,
        id: &SandboxId,
        mut unsent: mpsc::Receiver<Order>,
        news: &watch::Sender<Option<Status>>,
    ) {
        let holder = self.core.paths.holder(&id.name);
        let Some((mut statuses, mut orders)) = holder.follow().await else { return };
        let mut answering = JoinSet::new();
        let mut asked = HashMap::new();
        loop {
            let order = tokio::select! {
                status = statuses.next() => {
                    let Some(status) = status else { return };
                    self.take_questions(&id.key, &status, &mut asked, &mut answering);
                    let ports = status.ports.clone();
                    if news.send_replace(Some(status)).unwrap_or_default().ports != ports {
                        self.core.touch(id.key.session);
                    }
                    continue;
                }
                Some(order) = unsent.recv() => order,
                Some(answered) = answering.join_next() => match answered {
                    Ok(answer) => answer,
                    // The question was taken back.
                    Err(_) => continue,
                },
                () = tokio::time::sleep(REMINDER), if System::is_macos() => Order::Stay,
            };
            // If the holder has gone, the next status says so.
            orders.send(&order).await.or_debug("a holder has gone");
        }
    }

    /// Starts to answer the questions that are new, and gives up on those that are no longer asked.
    fn take_questions(
        self: &Arc<Self>,
        key: &Key,
        status: &Status,
        asked: &mut HashMap<u64, AbortHandle>,
        answering: &mut JoinSet<Order>,
    ) {
        for (_, task) in asked.extract_if(|number, _| status.questions.iter().all(|(open, _)| open != number)) {
            task.abort();
        }
        for (number, question) in status.questions.clone() {
            asked.entry(number).or_insert_with(|| {
                let sandboxes = self.clone();
                let key = key.clone();
                answering.spawn(async move {
                    let answer = sandboxes.answer(&key, question).await;
                    let answer = answer.or_warn(format_args!("the sandbox of {} was refused something", key.session));
                    // Whatever cannot be decided is refused.
                    Order::Answer(number, answer.unwrap_or(Answer::No))
                })
            });
        }
    }

    async fn answer(self: &Arc<Self>, key: &Key, question: Question) -> Result<Answer> {
        match question {
            Question::Connect { member, target } => {
                // Seatbelt cannot tell an agent from its commands.
                let is_agents_own = key.outside_agent.is_some() && (member.is_agent || System::is_macos());
                let entrant = if is_agents_own { Entrant::OutsideAgent } else { Entrant::Command };
                self.judge_connection(self.asker(key, &member), &target, entrant).await
            }
            Question::Publish(port) => Ok(yes_if(!self.is_port_reserved(port).await?)),
            Question::WriteConfig { member, path, text } => {
                Ok(yes_if(self.write_git_config(self.asker(key, &member), path, text).await?))
            }
            Question::Release(path) => {
                // The guard has a copy, and judges what comes in the file's place.
                let agent = self.core.first_agent_in(key.session, Some(&key.folder));
                self.checkouts.with_guard(agent, move |guard| guard.release(&path))?.await?;
                Ok(Answer::Yes)
            }
        }
    }

    /// The agent that a question is about. Where the holder cannot tell, it is one that works in the sandbox.
    fn asker(&self, key: &Key, member: &Member) -> SessionId {
        let named = member.name.parse().ok().filter(|id| self.core.has_agent(*id));
        if let Some(agent) = named.or(key.outside_agent) {
            return agent;
        }
        let is_working_there =
            |agent: &Arc<Agent>| agent.is_in_turn() && agent.ledger().place.project.as_ref() == Some(&key.folder);
        self.core.members(key.session).into_iter().find(is_working_there).map_or(key.session, |agent| agent.id)
    }
}
