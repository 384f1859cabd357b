//! Telling a checkout's guard when a confined agent can write there, and asking the person about what it sets aside.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::broadcast;
use tokio::task::AbortHandle;
use ws_agent::Writing;
use ws_agent::safety::sandbox::Confinement;
use ws_log::SessionId;
use ws_log::access::{AccessRequest, SetAside, Urgency};
use ws_log::event::{AgentKind, Diff, Event, Reach};
use ws_log::ledger::Ledger;

use super::{Checkouts, Recorder};
use crate::access::joined_diff;
use crate::logged::Logged;
use crate::repo::guard::{CheckRequest, Guard, Report, SandboxRules, Trigger};
use crate::repo::name_some;
use crate::repo::private_git::LastUser;

/// How long a guarded file that a running command has made can stay, or twice that outside a git folder.
const ROUND: Duration = Duration::from_millis(400);

pub(super) struct Watched {
    /// The last to start there, who is taken for the author.
    agent: SessionId,
    /// Each [`Admission`] holds a clone.
    starting: Arc<()>,
    rounds: AbortHandle,
}

impl Drop for Watched {
    fn drop(&mut self) {
        self.rounds.abort();
    }
}

/// Keeps a checkout watched until the command that it is for has a terminal.
#[derive(Default)]
pub struct Admission {
    _starting: Arc<()>,
    pub to_mount: Vec<PathBuf>,
}

/// Whether what is about to start has the guarded files mounted read-only.
#[derive(Clone, Copy, PartialEq)]
pub enum GuardedFiles {
    Mounted,
    NotMounted,
}

/// The guarded files of a checkout have changed, and its sandboxes have to mount them anew.
#[derive(Clone)]
pub struct Remount {
    pub checkout: PathBuf,
    pub files: Vec<PathBuf>,
}

/// An agent with a confined process at work, and the checkout that this can write in.
struct ConfinedWorker {
    agent: SessionId,
    checkout: PathBuf,
}

impl Checkouts {
    pub fn remounts(&self) -> broadcast::Receiver<Remount> {
        self.remounts.subscribe()
    }

    /// Has the guard watch the checkout of `agent`, before something starts there in `confinement`. Its look begins at once.
    pub fn admit(
        self: &Arc<Self>,
        agent: SessionId,
        confinement: &Confinement,
        guarded_files: GuardedFiles,
    ) -> Result<BoxFuture<'static, Result<Admission>>> {
        let Some(root) = self.core.checkout_of(agent) else { return Ok(async { Ok(Admission::default()) }.boxed()) };
        let terms = SandboxRules {
            read_only: confinement.read_only_parts(),
            run_by_git: confinement.run_by_git.clone(),
            unguarded: confinement.unguarded().cloned().collect(),
            mounts_guarded_files: guarded_files == GuardedFiles::Mounted,
        };
        let starting = self.watch(agent, root);
        let looking = self.look(agent, CheckRequest { terms: Some(terms), ..CheckRequest::default() })?;
        let admitting = async {
            let to_mount = looking.await.context("cannot guard the project's settings")?;
            Ok(Admission { _starting: starting, to_mount })
        };
        Ok(admitting.boxed())
    }

    /// Queues `work` for the guard of the checkout of `agent`. It is done whether or not the result is awaited.
    pub fn with_guard<T, W>(&self, agent: SessionId, work: W) -> Result<impl Future<Output = Result<T>> + use<T, W>>
    where
        T: Send + 'static,
        W: FnOnce(&mut Guard) -> Result<T> + Send + 'static,
    {
        self.with_recorder(agent, move |recorder| recorder.with_guard(|guard, _| work(guard)))
    }

    /// Has the guard look, since a command, a turn or git work has ended.
    pub fn look_after(self: &Arc<Self>, agent: SessionId) {
        if let Some(root) = self.watched_checkout_of(agent) {
            tokio::spawn(self.look_in(&root, Trigger::Change));
        }
    }

    /// Has the guard take its last look at a checkout in which nothing runs any more, and waits for that.
    pub async fn finish_guarding(self: &Arc<Self>, agent: SessionId) -> Result<()> {
        self.look_after(agent);
        self.with_recorder(agent, |_| Ok(()))?.await
    }

    /// Puts back the files that a person has approved, and tells them if that fails.
    pub fn keep_set_aside(&self, agent: SessionId, set_aside: Vec<SetAside>) -> Result<BoxFuture<'static, ()>> {
        let core = self.core.clone();
        let bin = self.bin();
        let keeping = self.with_guard(agent, move |guard| guard.approve(set_aside, &bin))?;
        let reporting = tokio::spawn(async move {
            if let Err(error) = keeping.await {
                let notice = Event::Notice { text: format!("{error:#}") };
                core.record(agent, [notice]).or_warn(format_args!("{agent} was not told that files stay set aside"));
            }
        });
        Ok(reporting.map(drop).boxed())
    }

    /// Deletes all that is known of the guarded files of a checkout that nobody uses any more.
    pub fn forget_guard(&self, agent: SessionId, checkout: &Path) -> Result<()> {
        self.watched.lock().remove(checkout);
        self.in_background(agent, Recorder::forget_guard)
    }

    /// Commands that ran when the last server ended may have written since.
    pub fn recover_guards(self: &Arc<Self>) {
        for ConfinedWorker { agent, checkout } in self.confined_workers() {
            if self.watched_checkout_of(agent).is_some() {
                continue;
            }
            let opening = self.in_background(agent, |recorder| {
                recorder.was_watched = true;
                recorder.with_guard(|_, _| Ok(()))
            });
            opening.or_warn(format_args!("{} is not being guarded", checkout.display()));
            self.watch(agent, checkout);
        }
    }

    /// Call this before a file tool writes. The server does that itself, so no mount holds it.
    pub(super) fn guard_call(&self, agent: SessionId, writing: &Writing) -> Result<()> {
        let Some(files) = writing.files.clone() else { return Ok(()) };
        if self.watched_checkout_of(agent).is_none() {
            return Ok(());
        }
        let is_approved = writing.is_approved;
        let noting = self.with_guard(agent, move |guard| {
            guard.distrust(&files)?;
            if is_approved {
                guard.allow(files);
            }
            Ok(())
        });
        noting.map(drop)
    }

    /// Gives what the model should hear.
    pub(super) fn guard_end_of_call(self: &Arc<Self>, agent: SessionId) -> BoxFuture<'static, Vec<String>> {
        let Some(root) = self.core.checkout_of(agent).filter(|root| self.core.paths.guard(root).exists()) else {
            return async { Vec::new() }.boxed();
        };
        let looking = self.look_in(&root, Trigger::Change);
        let ending = self.with_guard(agent, |guard| Ok(guard.end_call()));
        let notes = async move {
            looking.await;
            let notes = async { ending?.await }.await;
            notes.or_warn(format_args!("{} is not being guarded", root.display())).unwrap_or_default()
        };
        notes.boxed()
    }

    fn watched_checkout_of(&self, agent: SessionId) -> Option<PathBuf> {
        self.core.checkout_of(agent).filter(|root| self.watched.lock().contains_key(root))
    }

    /// Gives the oldest agent first.
    fn confined_workers(&self) -> Vec<ConfinedWorker> {
        let mut agents = std::collections::BTreeSet::new();
        let is_in_confined_turn = |it: &Ledger| {
            matches!(it.kind, AgentKind::Acp(_) | AgentKind::AcpSubAgent(_))
                && it.turn.is_some()
                && it.settings.reach() == Reach::Contained
        };
        for agent in self.core.active_agents() {
            if is_in_confined_turn(&agent.ledger()) {
                agents.insert(agent.id);
            }
        }
        for row in self.core.open_terminals().iter().filter(|row| row.reach == Reach::Contained) {
            let Some(owner) = row.agent else { continue };
            agents.insert(owner);
            // A workflow runs its checks in its steps' folders.
            if self.core.ledger_is(owner, |ledger| ledger.kind == AgentKind::Workflow) {
                let members = self.core.members(owner);
                agents.extend(members.iter().filter(|it| it.ledger().parent == Some(owner)).map(|step| step.id));
            }
        }
        let with_checkout = |agent| Some(ConfinedWorker { agent, checkout: self.core.checkout_of(agent)? });
        agents.into_iter().filter_map(with_checkout).collect()
    }

    fn watch(self: &Arc<Self>, agent: SessionId, root: PathBuf) -> Arc<()> {
        let mut all = self.watched.lock();
        let watched = all.entry(root.clone()).or_insert_with(|| Watched {
            agent,
            starting: Arc::default(),
            rounds: tokio::spawn(self.clone().make_rounds(root)).abort_handle(),
        });
        watched.agent = agent;
        watched.starting.clone()
    }

    async fn make_rounds(self: Arc<Self>, root: PathBuf) {
        loop {
            tokio::time::sleep(ROUND).await;
            self.look_in(&root, Trigger::Round).await;
        }
    }

    /// Does nothing unless the checkout is being watched, and ends that once nobody is at work there.
    fn look_in(self: &Arc<Self>, root: &Path, occasion: Trigger) -> BoxFuture<'static, ()> {
        let mut all = self.watched.lock();
        let Some(watched) = all.get(root) else { return async {}.boxed() };
        let worker = self.confined_workers().into_iter().find(|worker| worker.checkout == root).map(|it| it.agent);
        let author = if self.core.has_agent(watched.agent) { Some(watched.agent) } else { worker };
        let trusts_head = self.is_claimed(root);
        let mut quiet_since = None;
        if worker.is_none() && !trusts_head && Arc::strong_count(&watched.starting) == 1 {
            quiet_since = Some(SystemTime::now());
            all.remove(root);
        }
        drop(all);
        let Some(author) = author else { return async {}.boxed() };
        let looking = self.look(author, CheckRequest { occasion, quiet_since, trusts_head, terms: None });
        let root = root.to_owned();
        let logging = async move {
            let looked = async { looking?.await }.await;
            looked.or_warn(format_args!("{} is not being guarded", root.display()));
        };
        logging.boxed()
    }

    /// The look is made and reported whether or not the result is awaited. Gives the files to mount.
    fn look(
        self: &Arc<Self>,
        agent: SessionId,
        look: CheckRequest,
    ) -> Result<BoxFuture<'static, Result<Vec<PathBuf>>>> {
        let checkout = self.core.checkout_of(agent).context("only a project is guarded")?;
        let bin = self.bin();
        let looking = self.with_recorder(agent, move |recorder| {
            recorder.with_guard(|guard, recorder| {
                guard.look(look, &bin, || {
                    recorder.sync_git(LastUser::Agent).or_debug("the guard does not see a worktree's latest commits");
                })
            })
        })?;
        let checkouts = self.clone();
        let reporting = tokio::spawn(async move {
            let Report { to_mount, has_changed, set_aside } = looking.await?;
            if has_changed {
                checkouts.remounts.send(Remount { checkout, files: to_mount.clone() }).or_debug("no sandbox listens");
            }
            if !set_aside.is_empty() {
                checkouts.ask_to_keep(agent, set_aside)?;
            }
            Ok(to_mount)
        });
        Ok(async { reporting.await? }.boxed())
    }

    fn ask_to_keep(&self, agent: SessionId, found: Vec<(SetAside, Diff)>) -> Result<()> {
        let (set_aside, diffs): (Vec<_>, Vec<_>) = found.into_iter().unzip();
        if self.core.read(agent, |it| it.access.open.iter().any(|(_, request)| request.set_aside == set_aside))? {
            return Ok(());
        }
        let names: Vec<_> = diffs.iter().map(|diff| &diff.path).collect();
        let subject = format!(
            "{}\n\nThis changed while its commands ran, and was set aside. If it was you, approve to have it back.",
            name_some(&names)
        );
        let action = "change a file that makes other programs run things";
        let mut request = AccessRequest::new(Urgency::Pending, action, subject, Vec::new());
        request.question.diff = Some(if let [only] = &diffs[..] { only.clone() } else { joined_diff(&diffs) });
        request.set_aside = set_aside;
        self.access.raise(agent, request).map(drop)
    }
}
