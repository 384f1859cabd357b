//! One agent: its ledger, and the reply that is being streamed to it.

use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::watch;
use ws_agent::outside::State as SeatState;
use ws_log::event::{AgentKind, Event, Record};
use ws_log::ledger::{Ledger, WorktreeState};
use ws_log::{SessionId, TerminalId};

/// Hold one only briefly: those who wait on its ledger learn that its session is gone when the last is dropped.
pub struct Agent {
    pub id: SessionId,
    /// Its session, whose main agent has the same id.
    pub root: SessionId,
    ledger: watch::Sender<Ledger>,
    draft: Mutex<Draft>,
    /// Requests to the model that were given up on, and are not in the log yet.
    cut_requests: AtomicU64,
    pub(super) last_heard_line: AtomicU64,
}

/// The reply that is being streamed.
#[derive(Default)]
pub struct Draft {
    /// Goes up when the text starts over.
    pub generation: u64,
    pub thinking: String,
    pub text: String,
    pub status: String,
    /// A rate limit holds the request back.
    pub is_limited: bool,
    /// The provider may charge for the request.
    pub is_accepted: bool,
}

impl Draft {
    pub fn clear(&mut self) {
        *self = Self { generation: self.generation + 1, ..Self::default() };
    }
}

/// The terminal in which a person runs this agent's own interface, if it is such an agent.
pub fn seat_of(ledger: &Ledger) -> Option<TerminalId> {
    if let AgentKind::Seated { terminal, .. } = ledger.kind { Some(terminal) } else { None }
}

impl Agent {
    pub(super) fn new(id: SessionId, root: SessionId, ledger: Ledger, last_heard_line: u64) -> Self {
        Self {
            id,
            root,
            ledger: watch::Sender::new(ledger),
            draft: Mutex::default(),
            cut_requests: AtomicU64::new(0),
            last_heard_line: last_heard_line.into(),
        }
    }

    /// A commit waits for this borrow, so drop it first.
    pub fn ledger(&self) -> watch::Ref<'_, Ledger> {
        self.ledger.borrow()
    }

    pub fn watch_ledger(&self) -> watch::Receiver<Ledger> {
        self.ledger.subscribe()
    }

    pub(super) fn is_watched(&self) -> bool {
        self.ledger.receiver_count() > 0
    }

    /// A commit waits for this guard, so drop it first.
    pub fn draft(&self) -> MutexGuard<'_, Draft> {
        self.draft.lock()
    }

    /// The last of an outside agent's lines that the log has all of.
    pub fn last_heard_line(&self) -> u64 {
        self.last_heard_line.load(Ordering::Relaxed)
    }

    pub fn is_seated(&self) -> bool {
        seat_of(&self.ledger()).is_some()
    }

    pub fn is_in_turn(&self) -> bool {
        self.ledger().turn.is_some()
    }

    /// Whether it is in a headless turn, in which there is nobody to ask.
    pub fn is_unattended(&self) -> bool {
        self.ledger().turn.as_ref().is_some_and(|turn| turn.unattended)
    }

    pub fn count_cut_request(&self) {
        self.cut_requests.fetch_add(1, Ordering::Relaxed);
    }

    /// Gives up on the request that is open, if one is, and gives the event that counts all that were cut.
    pub fn cut_open_request(&self) -> Option<Event> {
        if std::mem::take(&mut self.draft().is_accepted) {
            self.count_cut_request();
        }
        match self.cut_requests.load(Ordering::Relaxed) {
            0 => None,
            requests => Some(Event::Cut { requests }),
        }
    }

    /// Whether anything is left for the server or a person to do for it.
    pub(super) fn is_active(&self) -> bool {
        let ledger = self.ledger();
        ledger.turn.is_some()
            || ledger.open_tasks().next().is_some()
            || !ledger.access.open.is_empty()
            || ledger.worktree == WorktreeState::CheckingOut
            || ledger.is_setting_up()
            || ledger.is_watching_pull_request()
            || ledger.outside.handed.is_some()
            || (seat_of(&ledger).is_some() && ledger.outside.state != SeatState::Gone)
    }

    pub(super) fn fold(&self, record: &Record) {
        self.ledger.send_modify(|ledger| ledger.apply(record));
        match record.event {
            Event::Reply(_) | Event::TurnEnded { .. } => self.draft().clear(),
            Event::Spent(_) => self.draft().is_accepted = false,
            Event::Cut { .. } => self.cut_requests.store(0, Ordering::Relaxed),
            _ => {}
        }
    }
}
