//! A queue for each checkout, whose work on the record and the guard runs in order and off the server's thread.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use ws_log::SessionId;

use super::{Checkouts, inert_git};
use crate::core::Core;
use crate::logged::Logged;
use crate::repo::git::Git;
use crate::repo::guard::Guard;
use crate::repo::private_git::{LastUser, PrivateGit};
use crate::repo::record::Record;

/// After this an unused record gives back its descriptors and watches. Opening it again costs one look at every file.
const IDLE_PATIENCE: Duration = Duration::from_secs(15 * 60);
const THREAD_PATIENCE: Duration = Duration::from_millis(200);
/// Each piece stands for a call or an event, so only a checkout whose disk hangs gets near this.
const MAX_QUEUED: usize = 100_000;

type Work = Box<dyn FnOnce(&mut Recorder) + Send>;

struct Queued {
    work: Work,
    /// Keeps the queue busy until the work is done.
    pending: Arc<()>,
}

pub(super) struct Queue {
    sender: mpsc::Sender<Queued>,
    pending: Arc<()>,
}

/// One checkout's record and guard, each opened when it is first needed.
pub struct Recorder {
    root: PathBuf,
    record_folder: PathBuf,
    guard_folder: PathBuf,
    private_git_folder: PathBuf,
    state_folder: PathBuf,
    git: Git,
    record: Option<Record>,
    guard: Option<Guard>,
    /// A confined command ran there when the last server ended, which the guard has to know when it opens.
    pub(super) was_watched: bool,
}

impl Queue {
    pub fn is_busy(&self) -> bool {
        Arc::strong_count(&self.pending) > 1
    }
}

impl Recorder {
    /// Begins a record where there is none.
    pub fn record(&mut self) -> Result<&mut Record> {
        let record = match self.record.take() {
            Some(record) => record,
            None => Record::open(&self.record_folder, &self.root, &self.state_folder, self.git.clone())?,
        };
        Ok(self.record.insert(record))
    }

    pub fn existing_record(&mut self) -> Result<Option<&mut Record>> {
        if self.record.is_none() && !Record::exists(&self.record_folder) {
            return Ok(None);
        }
        self.record().map(Some)
    }

    pub fn take_record(&mut self) -> Result<Option<Record>> {
        self.existing_record()?;
        Ok(self.record.take())
    }

    /// Takes the guard out for `work`, which can then use the rest.
    pub(super) fn with_guard<T>(&mut self, work: impl FnOnce(&mut Guard, &Self) -> Result<T>) -> Result<T> {
        let was_watched = std::mem::take(&mut self.was_watched);
        let mut guard = match self.guard.take() {
            Some(guard) => guard,
            None => Guard::open(&self.guard_folder, &self.root, &self.state_folder, self.git.clone(), was_watched)?,
        };
        let result = work(&mut guard, self);
        self.guard = Some(guard);
        result
    }

    pub(super) fn forget_guard(&mut self) -> Result<()> {
        self.guard = None;
        Ok(ws_sys::files::remove_tree(&self.guard_folder)?)
    }

    /// For a worktree that a sandbox has used, makes its view of the repository and the real one agree.
    pub fn sync_git(&self, last_user: LastUser) -> Result<Vec<String>> {
        match PrivateGit::of(&self.root, self.private_git_folder.clone(), &self.git) {
            Some(private) if private.exists() => private.sync(last_user),
            _ => Ok(Vec::new()),
        }
    }

    fn rest(&mut self) {
        self.record = None;
        self.guard.take_if(|guard| !guard.is_watched());
    }

    fn is_resting(&self) -> bool {
        self.record.is_none() && self.guard.is_none()
    }
}

impl Checkouts {
    /// Queues `work` for the checkout of `agent`. It is done whether or not the result is awaited.
    pub fn with_recorder<T, W>(&self, agent: SessionId, work: W) -> Result<impl Future<Output = Result<T>> + use<T, W>>
    where
        T: Send + 'static,
        W: FnOnce(&mut Recorder) -> Result<T> + Send + 'static,
    {
        let (answer, result) = oneshot::channel();
        let work = move |recorder: &mut Recorder| {
            if let Err(Err(error)) = answer.send(work(recorder)) {
                tracing::warn!("work on the checkout of {agent} failed: {error:#}");
            }
        };
        self.enqueue(agent, Box::new(work))?;
        Ok(async { result.await.ok().context("ws could not start a thread, or hit a bug; see its log")? })
    }

    /// The same, for work that nobody waits for. A failure is logged.
    pub(super) fn in_background(
        &self,
        agent: SessionId,
        work: impl FnOnce(&mut Recorder) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        self.with_recorder(agent, work).map(drop)
    }

    /// Lets a checkout's queue end once the work in it is done.
    pub fn close_queue(&self, checkout: &Path) {
        self.queues.lock().remove(checkout);
    }

    fn enqueue(&self, agent: SessionId, work: Work) -> Result<()> {
        let root = self.core.checkout_of(agent).context("only a project has snapshots")?;
        let has_queue = self.queues.lock().contains_key(&root);
        if !has_queue {
            self.start_queue(agent, &root)?;
        }
        let queues = self.queues.lock();
        let queue = queues.get(&root).context("the checkout has no recorder")?;
        let queued = Queued { work, pending: queue.pending.clone() };
        queue.sender.try_send(queued).ok().context("the checkout's recorder has stopped")
    }

    fn start_queue(&self, agent: SessionId, root: &Path) -> Result<()> {
        let paths = &self.core.paths;
        let recorder = Recorder {
            root: root.into(),
            record_folder: paths.record(root),
            guard_folder: paths.guard(root),
            private_git_folder: paths.private_git(root),
            state_folder: paths.state.clone(),
            git: inert_git(&self.core, self.core.root_of(agent)?, &self.core.place(agent)?),
            record: None,
            guard: None,
            was_watched: false,
        };
        let (sender, receiver) = mpsc::channel(MAX_QUEUED);
        tokio::spawn(run_queue(self.core.clone(), recorder, receiver));
        self.queues.lock().insert(root.into(), Queue { sender, pending: Arc::default() });
        self.doubt_earlier_writers(agent, root)
    }
}

/// Does a checkout's work in order. A command brings several pieces in a row, so a thread stays for a moment after each.
async fn run_queue(core: Arc<Core>, recorder: Recorder, mut receiver: mpsc::Receiver<Queued>) {
    let recorder = Arc::new(Mutex::new(recorder));
    let mut thread: Option<Worker> = None;
    loop {
        let patience = match thread {
            Some(_) => THREAD_PATIENCE,
            None if recorder.lock().is_resting() => Duration::MAX,
            None => IDLE_PATIENCE,
        };
        let Queued { work, pending } = match tokio::time::timeout(patience, receiver.recv()).await {
            Ok(Some(queued)) => queued,
            Ok(None) => return,
            Err(_) if thread.is_some() => {
                thread = None;
                continue;
            }
            Err(_) => Queued { work: Box::new(Recorder::rest), pending: Arc::default() },
        };
        if thread.is_none() {
            thread = Worker::start(recorder.clone()).or_warn("a checkout's recorder has no thread");
        }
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
            core.notify();
        }
    }
}

struct Piece {
    work: Work,
    done: oneshot::Sender<()>,
}

/// Its thread ends when this is dropped.
struct Worker(std::sync::mpsc::SyncSender<Piece>);

impl Worker {
    fn start(recorder: Arc<Mutex<Recorder>>) -> std::io::Result<Self> {
        let (sender, pieces) = std::sync::mpsc::sync_channel(1);
        std::thread::Builder::new().spawn(move || {
            for Piece { work, done } in pieces {
                work(&mut recorder.lock());
                if done.send(()).is_err() {
                    return;
                }
            }
        })?;
        Ok(Self(sender))
    }

    /// Tells whether the work ran to its end.
    async fn run(&self, work: Work) -> bool {
        let (done, is_done) = oneshot::channel();
        self.0.try_send(Piece { work, done }).is_ok() && is_done.await.is_ok()
    }
}
