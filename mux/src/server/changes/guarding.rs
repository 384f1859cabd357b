//! Telling a checkout's guard when a confined agent can write there, and asking the person about what it sets aside.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::task::AbortHandle;
use ws_agent::access::{AccessRequest, SetAside, Urgency};
use ws_agent::event::{Diff, Event, Kind, Reach};
use ws_agent::safety::sandbox::Confinement;
use ws_agent::{SessionId, Writing};

use crate::repo::guard::{Guard, Look, Occasion, Report, Terms};
use crate::repo::name_some;
use crate::repo::private_git::LastUser;
use crate::server::state::State;
use crate::server::{Server, log};

/// How long a guarded file that a running command has made can stay, or twice that outside a git folder.
const ROUND: Duration = Duration::from_millis(400);

pub struct Watched {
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

impl State {
    fn checkout_of(&self, agent: SessionId) -> Option<PathBuf> {
        self.ledger(agent).ok()?.place.project.clone()
    }

    /// One that has a confined process at work in the checkout.
    fn confined_worker_in(&self, root: &Path) -> Option<SessionId> {
        let is_at_work = |id: &SessionId| {
            let Ok((agent, ledger)) = self.agent(*id).map(|agent| (agent, agent.ledger.borrow())) else { return false };
            let is_in_turn = matches!(ledger.kind, Kind::Acp(_))
                && ledger.turn.is_some()
                && ledger.settings.reach() == Reach::Contained;
            // A workflow runs its checks in its steps' folders.
            let is_here = |owner: SessionId| {
                owner == *id
                    || self.ledger(*id).is_ok_and(|it| it.parent == Some(owner))
                        && self.ledger(owner).is_ok_and(|it| it.kind == Kind::Workflow)
            };
            let runs_command = || {
                let mut terminals = self.session(agent.root).into_iter().flat_map(|session| session.open_terminals());
                terminals.any(|row| row.reach == Reach::Contained && row.agent.is_some_and(is_here))
            };
            ledger.place.project.as_deref() == Some(root) && (is_in_turn || runs_command())
        };
        self.agents.keys().copied().find(is_at_work)
    }

    fn watch(&mut self, agent: SessionId, root: PathBuf) -> Arc<()> {
        let server = self.server();
        let make_rounds = |root: PathBuf| async move {
            loop {
                tokio::time::sleep(ROUND).await;
                let looking = server.state.lock().look_in(&root, Occasion::Round);
                looking.await;
            }
        };
        let start = || Watched {
            agent,
            starting: Arc::default(),
            rounds: tokio::spawn(make_rounds(root.clone())).abort_handle(),
        };
        let watched = self.changes.watched.entry(root.clone()).or_insert_with(start);
        watched.agent = agent;
        watched.starting.clone()
    }

    /// Queues `work` for the guard of the checkout of `agent`.
    pub(in crate::server) fn with_guard<T, W>(
        &mut self,
        agent: SessionId,
        work: W,
    ) -> Result<impl Future<Output = Result<T>> + use<T, W>>
    where
        T: Send + 'static,
        W: FnOnce(&mut Guard) -> Result<T> + Send + 'static,
    {
        self.with_recorder(agent, move |recorder| recorder.with_guard(false, |guard, _| work(guard)))
    }

    /// It is made and reported whether or not the result is awaited. Gives the files to mount.
    fn look(&mut self, agent: SessionId, look: Look) -> Result<BoxFuture<'static, Result<Vec<PathBuf>>>> {
        let server = self.server();
        let root = self.checkout_of(agent).context("only a project is guarded")?;
        // Only what is put into the bin is checked against its limit, and this never is.
        let bin = self.paths.bin(&Default::default());
        let looking = self.with_recorder(agent, move |recorder| {
            recorder.with_guard(false, |guard, recorder| {
                guard.look(look, &bin, || drop(recorder.sync_git(LastUser::Agent)))
            })
        })?;
        let reporting = tokio::spawn(async move {
            let Report { to_mount, has_changed, set_aside } = looking.await?;
            let mut state = server.state.lock();
            if has_changed {
                state.mount_in_sandboxes(&root, &to_mount);
            }
            if !set_aside.is_empty() {
                state.ask_to_keep(agent, set_aside)?;
            }
            Ok(to_mount)
        });
        Ok(async { reporting.await? }.boxed())
    }

    /// Does nothing unless the checkout is being watched, and ends that once nobody is at work there.
    fn look_in(&mut self, root: &Path, occasion: Occasion) -> BoxFuture<'static, ()> {
        let Some(watched) = self.changes.watched.get(root) else { return async {}.boxed() };
        let worker = self.confined_worker_in(root);
        let trusts_head = self.changes.git_work.values().any(|work| work.folders.iter().any(|folder| folder == root));
        let stays_watched = worker.is_some() || trusts_head || Arc::strong_count(&watched.starting) > 1;
        let agent = Some(watched.agent).filter(|id| self.agents.contains_key(id)).or(worker);
        let quiet_since = (!stays_watched).then(SystemTime::now);
        if !stays_watched {
            self.changes.watched.remove(root);
        }
        let looking = agent.map(|agent| self.look(agent, Look { occasion, quiet_since, trusts_head, terms: None }));
        let root = root.to_owned();
        let logging = async move {
            if let Some(looking) = looking
                && let Err(error) = async { looking?.await }.await
            {
                log::note(format_args!("{} is not being guarded: {error:#}", root.display()));
            }
        };
        logging.boxed()
    }

    /// For when a command, a turn or git work has ended.
    pub(in crate::server) fn look_after(&mut self, agent: SessionId) {
        if let Some(root) = self.checkout_of(agent).filter(|root| self.changes.watched.contains_key(root)) {
            tokio::spawn(self.look_in(&root, Occasion::Change));
        }
    }

    fn ask_to_keep(&mut self, agent: SessionId, found: Vec<(SetAside, Diff)>) -> Result<()> {
        let (set_aside, diffs): (Vec<_>, Vec<_>) = found.into_iter().unzip();
        let is_asked = |(_, request): &(_, AccessRequest)| request.set_aside == set_aside;
        if self.ledger(agent)?.access.open.iter().any(is_asked) {
            return Ok(());
        }
        let names: Vec<_> = diffs.iter().map(|diff| &diff.path).collect();
        let subject = format!(
            "{}\n\nThis changed while its commands ran, and was set aside. If it was you, approve to have it back.",
            name_some(&names)
        );
        let mut request = AccessRequest::new(
            Urgency::Pending,
            "change a file that makes other programs run things",
            subject,
            Vec::new(),
        );
        let hunks = diffs.iter().map(|diff| format!("@@\n {}:\n{}", diff.path, diff.hunks)).collect();
        request.question.diff =
            Some(if let [only] = &diffs[..] { only.clone() } else { Diff { hunks, ..Diff::default() } });
        request.set_aside = set_aside;
        self.raise(agent, request).map(drop)
    }

    /// Carries out what a person has approved, and tells them if that fails.
    pub(in crate::server) fn keep_set_aside(
        &mut self,
        agent: SessionId,
        set_aside: Vec<SetAside>,
    ) -> Result<BoxFuture<'static, ()>> {
        let server = self.server();
        let bin = server.bin();
        let keeping = self.with_guard(agent, move |guard| guard.approve(set_aside, &bin))?;
        let reporting = tokio::spawn(async move {
            if let Err(error) = keeping.await {
                _ = server.state.lock().record(agent, [Event::Notice { text: format!("{error:#}") }]);
            }
        });
        Ok(reporting.map(drop).boxed())
    }

    /// Commands that ran when the last server ended may have written since.
    pub(super) fn recover_guards(&mut self) {
        let mut roots: Vec<_> = self.agents.keys().filter_map(|agent| self.checkout_of(*agent)).collect();
        roots.sort();
        roots.dedup();
        for root in roots {
            if let Some(agent) = self.confined_worker_in(&root) {
                _ = self.with_recorder(agent, |recorder| recorder.with_guard(true, |_, _| Ok(())));
                self.watch(agent, root);
            }
        }
    }

    /// Before a file tool writes. The server does that itself, so no mount holds it.
    pub(super) fn guard_call(&mut self, place: SessionId, writing: &Writing) -> Result<()> {
        let is_watched = self.checkout_of(place).is_some_and(|root| self.changes.watched.contains_key(&root));
        let Some(files) = writing.files.clone().filter(|_| is_watched) else { return Ok(()) };
        let is_approved = writing.is_approved;
        let noting = self.with_guard(place, move |guard| {
            guard.distrust(&files)?;
            if is_approved {
                guard.allow(files);
            }
            Ok(())
        });
        noting.map(drop)
    }

    /// Gives what the model should hear.
    pub(super) fn guard_end_of_call(&mut self, place: SessionId) -> BoxFuture<'static, Vec<String>> {
        let Some(root) = self.checkout_of(place).filter(|root| self.paths.guard(root).exists()) else {
            return async { Vec::new() }.boxed();
        };
        let looking = self.look_in(&root, Occasion::Change);
        let ending = self.with_guard(place, |guard| Ok(guard.end_call()));
        let notes = async move {
            looking.await;
            async { ending?.await }.await.unwrap_or_default()
        };
        notes.boxed()
    }
}

impl Server {
    /// Has the guard watch the checkout of `place`, before something starts there in `confinement`. Its look begins at once.
    pub(in crate::server) fn admit(
        &self,
        place: SessionId,
        confinement: &Confinement,
        mounts_guarded_files: bool,
    ) -> Result<BoxFuture<'static, Result<Admission>>> {
        let mut state = self.state.lock();
        let Some(root) = state.checkout_of(place) else { return Ok(async { Ok(Admission::default()) }.boxed()) };
        let terms = Terms {
            read_only: confinement.read_only_parts(),
            run_by_git: confinement.run_by_git.clone(),
            unguarded: confinement.unguarded().cloned().collect(),
            mounts_guarded_files,
        };
        let starting = state.watch(place, root);
        let looking = state.look(place, Look { terms: Some(terms), ..Look::default() })?;
        let admitting = async {
            let to_mount = looking.await.context("cannot guard the project's settings")?;
            Ok(Admission { _starting: starting, to_mount })
        };
        Ok(admitting.boxed())
    }
}
