//! Asking the forge about each open pull request, less and less often while nothing changes.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::Notify;
use ws_log::SessionId;
use ws_log::delivery::{self, Checks};
use ws_log::event::Event;
use ws_log::ledger::Ledger;

use super::PullRequests;
use crate::core::Commit;
use crate::logged::Logged;

const FIRST_GAP: Duration = Duration::from_secs(10);
const LONGEST_GAP_WHILE_CHECKS_RUN: Duration = Duration::from_secs(60);
const LONGEST_GAP: Duration = Duration::from_secs(300);

impl PullRequests {
    pub fn start(self: &Arc<Self>) {
        for agent in self.core.active_agents() {
            self.watch_if_open(agent.id);
            self.hurry(agent.id);
        }
    }

    pub fn on_commit(self: &Arc<Self>, commit: &Commit) {
        for record in &commit.records {
            let session = record.session;
            if matches!(record.event, Event::Delivery(_) | Event::Queued { .. }) {
                self.watch_if_open(session);
            }
            let has_follow_up_to_do = match record.event {
                Event::Delivery(delivery::Event::FollowUpChosen { is_on }) => is_on,
                Event::TurnEnded { .. } => self.core.ledger_is(session, |ledger| ledger.delivery.is_following_up),
                _ => false,
            };
            if has_follow_up_to_do {
                self.hurry(session);
            }
        }
    }

    /// The server stays for a session that follows up by itself, and not just to look.
    pub fn is_busy(&self) -> bool {
        let watched: Vec<_> = self.watched.lock().keys().copied().collect();
        watched.into_iter().any(|session| self.core.ledger_is(session, |ledger| ledger.delivery.is_following_up))
    }

    pub(super) fn hurry(&self, session: SessionId) {
        if let Some(wake) = self.watched.lock().get(&session) {
            wake.notify_one();
        }
    }

    fn is_watching(&self, session: SessionId) -> bool {
        !self.core.is_stopping() && self.core.ledger_is(session, Ledger::is_watching_pull_request)
    }

    fn watch_if_open(self: &Arc<Self>, session: SessionId) {
        if self.is_watching(session) && !self.watched.lock().contains_key(&session) {
            let wake = Arc::<Notify>::default();
            self.watched.lock().insert(session, wake.clone());
            tokio::spawn(self.clone().watch(session, wake));
        }
    }

    async fn watch(self: Arc<Self>, session: SessionId, wake: Arc<Notify>) {
        let standing = || self.delivery(session).ok().and_then(|known| known.pull_request);
        let mut gap = FIRST_GAP;
        let mut before = standing();
        loop {
            let was_hurried = tokio::time::timeout(gap, wake.notified()).await.is_ok();
            if !self.is_watching(session) {
                break;
            }
            if let Err(error) = self.look(session).await {
                let text = format!("The pull request cannot be followed for now: {error:#}");
                self.core.notice_once(session, text).or_debug("a forge's error was not stored");
            }
            let now = standing();
            let do_checks_run = now.as_ref().is_some_and(|pull| pull.checks == Checks::Pending);
            let longest = if do_checks_run { LONGEST_GAP_WHILE_CHECKS_RUN } else { LONGEST_GAP };
            gap = if was_hurried || now != before { FIRST_GAP } else { (gap * 2).min(longest) };
            before = now;
        }
        self.watched.lock().remove(&session);
    }

    async fn look(&self, session: SessionId) -> Result<()> {
        let pull = self.refresh(session).await?;
        if pull.status.summary.is_open() && self.push_follow_up(session).await? {
            return self.refresh(session).await.map(drop);
        }
        self.follow_up(session, &pull).await
    }
}
