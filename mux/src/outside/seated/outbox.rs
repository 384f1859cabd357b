//! What has been seen of an agent and has not reached the server yet.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::Notify;
use tokio::time::Instant;
use ws_api::terminal::{ReportSeat, SeatMessage};
use ws_log::outside::State;
use ws_log::outside::seat::{Entry, Sighting};

use super::link::{RETRY_PAUSE, SeatLink, call_briefly};

/// An agent shows within this time that it works on a message.
const START_PATIENCE: Duration = Duration::from_secs(5);
/// A report has to fit in a line of the API.
const MAX_ENTRIES: usize = 8;
/// A message that is typed in the middle of a turn may never be logged as one.
const MAX_ECHOES: usize = 8;

pub struct Outbox {
    link: SeatLink,
    unsent: RefCell<Unsent>,
    changed: Notify,
}

#[derive(Default)]
struct Unsent {
    latest: Sighting,
    sent_entries: u64,
    /// What `ws` has typed, and the agent's log has not shown yet.
    echoes: VecDeque<String>,
    /// Until then the agent counts as working on a message that was just typed.
    starts_by: Option<Instant>,
}

/// An agent's log has a paste with other blanks and line ends.
fn without_blanks(text: &str) -> String {
    text.split_whitespace().collect()
}

impl Outbox {
    pub fn new(link: SeatLink, sent_entries: u64) -> Self {
        Self { link, unsent: RefCell::new(Unsent { sent_entries, ..Unsent::default() }), changed: Notify::new() }
    }

    pub fn state(&self) -> State {
        self.unsent.borrow().latest.status.state
    }

    pub fn add(&self, Sighting { status, whereabouts, entries }: Sighting) {
        let unsent = &mut *self.unsent.borrow_mut();
        if entries.is_empty() && status == unsent.latest.status && whereabouts == unsent.latest.whereabouts {
            return;
        }
        if status.state != State::Idle || entries.iter().any(|entry| matches!(entry, Entry::Reply { .. })) {
            unsent.starts_by = None;
        }
        unsent.latest.status = status;
        unsent.latest.whereabouts = whereabouts;
        for entry in entries {
            if let Entry::Prompt { text, .. } = &entry
                && let logged = without_blanks(text)
                && let Some(place) = unsent.echoes.iter().position(|typed| logged.contains(typed))
            {
                unsent.echoes.remove(place);
            } else {
                unsent.latest.entries.push(entry);
            }
        }
        self.changed.notify_one();
    }

    /// `pasted` is the message as the agent got it.
    pub fn add_typed(&self, message: SeatMessage, pasted: &str) {
        let unsent = &mut *self.unsent.borrow_mut();
        unsent.latest.entries.push(Entry::Prompt { text: message.text, queued: Some(message.id) });
        unsent.echoes.push_back(without_blanks(pasted));
        if unsent.echoes.len() > MAX_ECHOES {
            unsent.echoes.pop_front();
        }
        unsent.starts_by = Some(Instant::now() + START_PATIENCE);
        self.changed.notify_one();
    }

    pub fn add_lost(&self, message: &SeatMessage) {
        self.unsent.borrow_mut().latest.entries.push(Entry::Lost { message: message.id });
        self.changed.notify_one();
    }

    pub async fn keep_sending(&self) {
        loop {
            let starts_by = self.unsent.borrow().starts_by;
            tokio::select! {
                () = self.changed.notified() => {}
                () = tokio::time::sleep_until(starts_by.unwrap_or_else(Instant::now)), if starts_by.is_some() => {
                    self.unsent.borrow_mut().starts_by = None;
                }
            }
            while self.send_all().await.is_err() {
                tokio::time::sleep(RETRY_PAUSE).await;
            }
        }
    }

    pub async fn say_goodbye(&self) -> Result<()> {
        self.unsent.borrow_mut().latest.status.state = State::Gone;
        self.send_all().await
    }

    async fn send_all(&self) -> Result<()> {
        loop {
            let report = self.next_report();
            let count = report.sighting.entries.len();
            call_briefly(&self.link.paths, report).await?;
            let unsent = &mut *self.unsent.borrow_mut();
            unsent.latest.entries.drain(..count);
            unsent.sent_entries += count as u64;
            if unsent.latest.entries.is_empty() {
                return Ok(());
            }
        }
    }

    fn next_report(&self) -> ReportSeat {
        let Unsent { latest, sent_entries, starts_by, .. } = &*self.unsent.borrow();
        let mut status = latest.status.clone();
        // A turn must not end before all that was said in it has gone.
        if latest.entries.len() > MAX_ENTRIES || (starts_by.is_some() && status.state == State::Idle) {
            status.state = State::Working;
        }
        let entries = latest.entries.iter().take(MAX_ENTRIES).cloned().collect();
        let sighting = Sighting { status, whereabouts: latest.whereabouts.clone(), entries };
        ReportSeat { agent: self.link.agent, sighting, earlier_entries: *sent_entries }
    }
}
