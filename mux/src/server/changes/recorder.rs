//! A queue for each checkout, whose work on the record and the guard runs in order and off the server's thread.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use ws_agent::SessionId;

use crate::repo::git::Git;
use crate::repo::guard::Guard;
use crate::repo::private_git::{LastUser, PrivateGit};
use crate::repo::record::Record;
use crate::server::Server;
use crate::server::state::State;

/// After this an unused record gives back its descriptors and watches. Opening it again costs one look at every file.
const IDLE_PATIENCE: Duration = Duration::from_secs(15 * 60);
const THREAD_PATIENCE: Duration = Duration::from_millis(200);

type Work = Box<dyn FnOnce(&mut Recorder) + Send>;

pub struct Queue {
    /// Each entry stands for a call or an event that the server holds in memory anyway, so it needs no bound.
    sender: mpsc::UnboundedSender<(Work, Arc<()>)>,
    /// Each piece of work holds a clone.
    pending: Arc<()>,
}

pub struct Recorder {
    root: PathBuf,
    folder: PathBuf,
    private_git_folder: PathBuf,
    state_folder: PathBuf,
    git: Git,
    record: Option<Record>,
    guard_folder: PathBuf,
    guard: Option<Guard>,
}

impl Queue {
    pub fn is_busy(&self) -> bool {
        Arc::strong_count(&self.pending) > 1
    }
}

impl Recorder {
    /// Begins one where there is none.
    pub fn record(&mut self) -> Result<&mut Record> {
        let open = || Record::open(&self.folder, &self.root, &self.state_folder, self.git.clone());
        let record = self.record.take().map_or_else(open, Ok)?;
        Ok(self.record.insert(record))
    }

    pub fn existing_record(&mut self) -> Result<Option<&mut Record>> {
        if self.record.is_none() && !Record::exists(&self.folder) {
            return Ok(None);
        }
        self.record().map(Some)
    }

    /// Takes the guard out for `work`, which can then use the rest. `was_watched` counts only when it has to be opened.
    pub fn with_guard<T>(&mut self, was_watched: bool, work: impl FnOnce(&mut Guard, &Self) -> Result<T>) -> Result<T> {
        let open = || Guard::open(&self.guard_folder, &self.root, &self.state_folder, self.git.clone(), was_watched);
        let mut guard = self.guard.take().map_or_else(open, Ok)?;
        let result = work(&mut guard, self);
        self.guard = Some(guard);
        result
    }

    pub fn forget_guard(&mut self) -> Result<()> {
        self.guard = None;
        Ok(ws_pty::remove_tree(&self.guard_folder)?)
    }

    fn rest(&mut self) {
        self.record = None;
        self.guard.take_if(|guard| !guard.is_watched());
    }

    fn is_resting(&self) -> bool {
        self.record.is_none() && self.guard.is_none()
    }

    pub fn take_record(&mut self) -> Result<Option<Record>> {
        self.existing_record()?;
        Ok(self.record.take())
    }

    /// For a worktree that a sandbox has used, makes its view of the repository and the real one agree.
    pub fn sync_git(&self, last_user: LastUser) -> Result<Vec<String>> {
        let private = PrivateGit::of(&self.root, self.private_git_folder.clone(), &self.git).filter(PrivateGit::exists);
        private.map_or(Ok(Vec::new()), |private| private.sync(last_user))
    }
}

impl State {
    /// Queues `work` for the checkout of `agent`. It is done whether or not the result is awaited.
    pub(super) fn with_recorder<T, W>(
        &mut self,
        agent: SessionId,
        work: W,
    ) -> Result<impl Future<Output = Result<T>> + use<T, W>>
    where
        T: Send + 'static,
        W: FnOnce(&mut Recorder) -> Result<T> + Send + 'static,
    {
        let root = self.ledger(agent)?.place.project.clone().context("only a project has snapshots")?;
        if !self.changes.recorders.contains_key(&root) {
            self.start_recorder(agent, root.clone())?;
        }
        let queue = self.changes.recorders.get(&root).context("the checkout has no recorder")?;
        let (answer, result) = oneshot::channel();
        let work: Work = Box::new(move |recorder| drop(answer.send(work(recorder))));
        queue.sender.send((work, queue.pending.clone())).ok().context("the checkout's recorder has stopped")?;
        Ok(async { result.await.ok().context("ws could not start a thread, or hit a bug; see its log")? })
    }

    fn start_recorder(&mut self, agent: SessionId, root: PathBuf) -> Result<()> {
        let place = self.ledger(agent)?.place.clone();
        let recorder = Recorder {
            folder: self.paths.record(&root),
            private_git_folder: self.paths.private_git(&root),
            state_folder: self.paths.state.clone(),
            git: self.server().inert_git(self.agent(agent)?.root, &place),
            record: None,
            guard_folder: self.paths.guard(&root),
            guard: None,
            root: root.clone(),
        };
        let (sender, receiver) = mpsc::unbounded_channel();
        tokio::spawn(run_queue(self.server(), recorder, receiver));
        self.changes.recorders.insert(root.clone(), Queue { sender, pending: Arc::default() });
        self.doubt_earlier_writers(agent, &root)
    }
}

/// Does a checkout's work in order. A command brings several pieces in a row, so a thread stays for a moment after each.
async fn run_queue(server: Arc<Server>, recorder: Recorder, mut receiver: mpsc::UnboundedReceiver<(Work, Arc<()>)>) {
    let recorder = Arc::new(Mutex::new(recorder));
    let mut thread: Option<Worker> = None;
    loop {
        let patience = match thread {
            Some(_) => THREAD_PATIENCE,
            None if recorder.lock().is_resting() => Duration::MAX,
            None => IDLE_PATIENCE,
        };
        let (work, pending) = match tokio::time::timeout(patience, receiver.recv()).await {
            Ok(Some(next)) => next,
            Ok(None) => return,
            Err(_) if thread.take().is_some() => continue,
            Err(_) => (Box::new(Recorder::rest) as Work, Arc::default()),
        };
        thread = thread.or_else(|| Worker::start(recorder.clone()));
        let is_done = match &thread {
            Some(worker) => worker.run(work).await,
            None => false,
        };
        // Its caller hears of a failure by getting no answer. What a panic left of the record is not to be trusted.
        if !is_done {
            thread = None;
            recorder.lock().record = None;
        }
        drop(pending);
        if receiver.is_empty() {
            server.state.lock().notify();
        }
    }
}

/// Its thread ends when this is dropped.
struct Worker(std::sync::mpsc::Sender<(Work, oneshot::Sender<()>)>);

impl Worker {
    fn start(recorder: Arc<Mutex<Recorder>>) -> Option<Self> {
        let (sender, pieces) = std::sync::mpsc::channel::<(Work, oneshot::Sender<()>)>();
        let serve = move || {
            for (work, done) in pieces {
                work(&mut recorder.lock());
                _ = done.send(());
            }
        };
        std::thread::Builder::new().spawn(serve).ok().map(|_| Self(sender))
    }

    async fn run(&self, work: Work) -> bool {
        let (done, is_done) = oneshot::channel();
        self.0.send((work, done)).is_ok() && is_done.await.is_ok()
    }
}
