//! What the server knows of sessions, and the one way to change it: [`Core::commit`].
//!
//! A commit is stored, folded into the ledgers, and announced. Nothing here starts a process or a turn: the [`Watcher`]
//! does that. No lock leaves this folder but that of a ledger, a draft or the store, and none of those may be held during
//! a commit. Only the server's own thread commits, so nothing changes between two lines that have no `await` between them.

mod agent;
mod borrowed_rules;
mod commit;
mod data;
mod disk;
mod environments;
mod errors;
mod loading;
mod masks;
pub mod narrowing;
mod new_agent;
mod queries;
mod scans;
mod seats;
mod session;
#[cfg(test)]
pub mod testing;
mod text;
mod used_ids;
mod versions;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use anyhow::{Result, ensure};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::watch;
use ws_agent::library::Manual;
use ws_log::{ScheduleId, SessionId, TerminalId};

pub use self::agent::{Agent, Draft, seat_of};
pub use self::commit::{Commit, Watcher};
use self::data::Data;
pub use self::disk::{disk_use, entries_of, free_bytes, is_full_error, merge_abandoned_wal, open_store, remove_trees};
pub use self::environments::{Environments, SEATED};
pub use self::errors::{busy, not_found};
use self::masks::Masks;
pub use self::new_agent::NewAgent;
pub use self::scans::{AgentTask, tasks_of};
pub use self::session::TerminalEntry;
pub use self::text::{MAX_FILES, title};
use self::used_ids::LastIds;
use crate::config::Configs;
use crate::logged::Logged;
use crate::paths::Paths;
use crate::store::{Reader, Store};

/// How long work waits before it tries again to store what it must not lose.
pub const STORE_RETRY: std::time::Duration = std::time::Duration::from_secs(1);

/// This many of the latest sessions stay in memory even at rest, and a new client is sent them.
pub const CURRENT_SESSIONS: usize = 100;

pub struct Core {
    pub paths: Paths,
    pub configs: Configs,
    pub environments: Environments,
    /// Slow reads of the store go through this.
    pub reader: Reader,
    /// The port on which the page is served, or was last. Sandboxes neither take it nor reach it.
    pub page_port: Mutex<Option<u16>>,
    manual: Manual,
    store: Mutex<Store>,
    data: Mutex<Data>,
    masks: Masks,
    borrowed_rules: borrowed_rules::BorrowedRules,
    /// Finding these takes a look at every session's files, so the start does not wait for it.
    ids_on_disk: OnceLock<LastIds>,
    changed: watch::Sender<()>,
    watcher: Weak<dyn Watcher>,
    is_stopping: AtomicBool,
}

impl Core {
    /// It knows no session until [`Self::load`].
    pub fn new(paths: Paths, store: Store, reader: Reader, manual: Manual, watcher: Weak<dyn Watcher>) -> Arc<Self> {
        Arc::new(Self {
            configs: Configs::new(paths.clone()),
            environments: Environments::new(paths.clone()),
            paths,
            reader,
            page_port: Mutex::default(),
            manual,
            store: Mutex::new(store),
            data: Mutex::default(),
            masks: Masks::default(),
            borrowed_rules: Default::default(),
            ids_on_disk: OnceLock::new(),
            changed: watch::Sender::new(()),
            watcher,
            is_stopping: AtomicBool::new(false),
        })
    }

    /// For quick reads. Bind the result with `let`, so that the guard is gone before the next commit.
    pub fn store(&self) -> MutexGuard<'_, Store> {
        self.store.lock()
    }

    /// Wakes whenever anything may have changed. [`Self::changed_since`] tells which sessions did.
    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// Wakes the subscribers, for a change that is in no session's view.
    pub fn notify(&self) {
        self.changed.send_replace(());
    }

    /// Marks what clients see of a session as changed.
    pub fn touch(&self, session: SessionId) {
        self.data.lock().touch(session);
        self.notify();
    }

    /// `holds` is tried again after each [`Self::notify`].
    pub async fn wait_until(&self, holds: impl Fn() -> bool) {
        let mut changes = self.subscribe();
        while !holds() && changes.changed().await.is_ok() {}
    }

    pub fn begin_stopping(&self) {
        self.is_stopping.store(true, Ordering::Relaxed);
    }

    pub fn is_stopping(&self) -> bool {
        self.is_stopping.load(Ordering::Relaxed)
    }

    pub fn ensure_not_stopping(&self) -> Result<()> {
        ensure!(!self.is_stopping(), "the server is stopping");
        Ok(())
    }

    fn ids_on_disk(&self) -> &LastIds {
        self.ids_on_disk.get_or_init(|| LastIds::on_disk(&self.paths.state))
    }

    /// Spares the first new id the wait for that.
    pub async fn find_used_ids_ahead(self: &Arc<Self>) {
        if self.ids_on_disk.get().is_none() {
            let core = self.clone();
            let finding = ws_pty::shortage::on_thread(move || core.ids_on_disk().session);
            finding.await.or_debug("the ids in use are looked for later");
        }
    }

    pub fn new_session_id(&self) -> SessionId {
        let on_disk = self.ids_on_disk().session;
        let last = &mut self.data.lock().last_ids;
        last.session = last.session.max(on_disk) + 1;
        SessionId(last.session)
    }

    /// The id that [`Self::new_terminal_id`] will give next.
    pub fn next_terminal_id(&self) -> TerminalId {
        let on_disk = self.ids_on_disk().terminal;
        TerminalId(self.data.lock().last_ids.terminal.max(on_disk) + 1)
    }

    pub fn new_terminal_id(&self) -> TerminalId {
        let id = self.next_terminal_id();
        self.data.lock().last_ids.terminal = id.0;
        id
    }

    /// It is taken once a schedule is committed with it.
    pub fn next_schedule_id(&self) -> Result<ScheduleId> {
        let stored = self.store().last_id("schedule")?;
        Ok(ScheduleId(stored.max(self.ids_on_disk().schedule) + 1))
    }
}
