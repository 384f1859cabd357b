//! Telling a person that an agent needs them, has finished or has failed, while nobody is looking at it.

mod causes;
mod delivery;

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::broadcast;
use ws_agent::provider::Clients;
use ws_api::session::AlertRaised;
use ws_log::SessionId;
use ws_log::event::Event;

use self::causes::{Cause, Reason};
use crate::core::{Commit, Core};
use crate::logged::Logged;
use crate::sessions::Views;

/// The pause between two looks at what has changed.
const GAP: Duration = Duration::from_millis(100);
const MAX_UNREAD_ALERTS: usize = 64;

pub struct Notifier {
    core: Arc<Core>,
    http: Arc<Clients>,
    views: Views,
    for_screens: broadcast::Sender<AlertRaised>,
    viewers: Mutex<HashMap<SessionId, Weak<()>>>,
    /// Each `DesktopClaim` holds this too.
    desktop_claims: Arc<()>,
    /// For each session, the causes that need no alert any more. Sessions that are at rest have no entry.
    told: Mutex<HashMap<SessionId, BTreeSet<Cause>>>,
    /// For each session, the agents whose turns have ended since the last look.
    ended: Mutex<HashMap<SessionId, BTreeSet<SessionId>>>,
    deliveries: AtomicUsize,
}

/// Nobody is alerted about a session while one of these is held for it.
pub struct Viewing {
    _viewer: Arc<()>,
}

/// While one of these is held, its holder shows alerts on the desktop, and the server does not.
pub struct DesktopClaim {
    _claim: Arc<()>,
}

impl Notifier {
    pub fn new(core: Arc<Core>, http: Arc<Clients>, views: Views) -> Arc<Self> {
        Arc::new(Self {
            core,
            http,
            views,
            for_screens: broadcast::Sender::new(MAX_UNREAD_ALERTS),
            viewers: Mutex::default(),
            desktop_claims: Arc::default(),
            told: Mutex::default(),
            ended: Mutex::default(),
            deliveries: AtomicUsize::new(0),
        })
    }

    /// What holds when the server starts was told by the one before.
    pub fn start(self: &Arc<Self>) {
        for session in self.core.active_sessions() {
            self.take_new_reasons(session);
        }
        tokio::spawn(self.clone().keep_looking(self.core.latest_version()));
    }

    pub fn on_commit(&self, commit: &Commit) {
        for record in commit.records.iter().filter(|record| matches!(record.event, Event::TurnEnded { .. })) {
            if let Ok(session) = self.core.root_of(record.session) {
                self.ended.lock().entry(session).or_default().insert(record.session);
            }
        }
    }

    pub fn subscribe(&self) -> broadcast::Receiver<AlertRaised> {
        self.for_screens.subscribe()
    }

    /// Notes that a person has a session before their eyes.
    pub fn view(&self, session: SessionId) -> Viewing {
        let mut viewers = self.viewers.lock();
        viewers.retain(|_, viewer| viewer.strong_count() > 0);
        let viewer = viewers.get(&session).and_then(Weak::upgrade).unwrap_or_default();
        viewers.insert(session, Arc::downgrade(&viewer));
        Viewing { _viewer: viewer }
    }

    pub fn claim_desktop(&self) -> DesktopClaim {
        DesktopClaim { _claim: self.desktop_claims.clone() }
    }

    fn is_desktop_claimed(&self) -> bool {
        Arc::strong_count(&self.desktop_claims) > 1
    }

    pub fn is_busy(&self) -> bool {
        self.deliveries.load(Ordering::Relaxed) > 0
    }

    async fn keep_looking(self: Arc<Self>, mut cursor: u64) {
        let mut changes = self.core.subscribe();
        loop {
            for session in self.core.changed_since(&mut cursor) {
                self.look_at(session);
            }
            tokio::time::sleep(GAP).await;
            if changes.changed().await.is_err() {
                return;
            }
        }
    }

    fn look_at(self: &Arc<Self>, session: SessionId) {
        let reasons = self.take_new_reasons(session);
        let is_in_view = self.viewers.lock().get(&session).is_some_and(|viewer| viewer.strong_count() > 0);
        if is_in_view || self.core.is_stopping() {
            return;
        }
        for reason in reasons {
            self.deliveries.fetch_add(1, Ordering::Relaxed);
            let notifier = self.clone();
            tokio::spawn(async move {
                notifier.deliver(session, reason).await.or_warn(format_args!("an alert about {session} was not sent"));
                notifier.deliveries.fetch_sub(1, Ordering::Relaxed);
                notifier.core.notify();
            });
        }
    }

    /// The reasons to call a person to a session that were not there at the last look.
    fn take_new_reasons(&self, session: SessionId) -> Vec<Reason> {
        let told = self.told.lock().remove(&session).unwrap_or_default();
        let mut waiting = causes::waiting_for_person(&self.core, &self.views, session);
        if !waiting.is_empty() {
            self.told.lock().insert(session, waiting.keys().copied().collect());
        }
        waiting.retain(|cause, _| !told.contains(cause));
        let mut reasons: Vec<_> = waiting.into_values().collect();
        let ended = self.ended.lock().remove(&session).unwrap_or_default();
        reasons.extend(ended.into_iter().filter_map(|agent| causes::news_of_ending(&self.core, agent)));
        reasons
    }
}
