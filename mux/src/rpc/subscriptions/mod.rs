//! What one client has asked to be kept up with, and what it still lacks of that.

mod logs;
mod sessions;
mod terminals;

use std::collections::BTreeMap;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::sync::mpsc;
use ws_api::{Notification, SessionId};

pub use self::logs::{EventFeed, TranscriptFeed, event_view};
pub use self::sessions::SessionFeed;
use self::terminals::TerminalFeeds;
pub use self::terminals::row_view;
use crate::notify::{DesktopClaim, Viewing};
use crate::subjects::Subjects;

pub struct Subscriptions {
    pub sessions: Option<SessionFeed>,
    /// By agent.
    pub transcripts: BTreeMap<SessionId, TranscriptFeed>,
    /// By session.
    pub events: BTreeMap<SessionId, EventFeed>,
    pub terminals: TerminalFeeds,
    pub wants_alerts: bool,
    pub desktop_claim: Option<DesktopClaim>,
    /// While this is held, its session counts as being before a person's eyes.
    pub focus: Option<Viewing>,
}

#[derive(Default)]
pub struct News {
    pub notifications: Vec<Notification>,
    /// A log has more than was read.
    pub has_more: bool,
}

impl Subscriptions {
    /// Terminals' screens go to `frames` as they change, and are not part of the news.
    pub fn new(frames: mpsc::Sender<Option<Notification>>) -> Self {
        Self {
            sessions: None,
            transcripts: BTreeMap::new(),
            events: BTreeMap::new(),
            terminals: TerminalFeeds::new(frames),
            wants_alerts: false,
            desktop_claim: None,
            focus: None,
        }
    }

    /// Gives the next part of what the client lacks.
    pub async fn news(own: &Mutex<Self>, subjects: &Subjects) -> Result<News> {
        let mut news = News::default();
        // A transcript may have to wait for the store, and no lock is held across that.
        let transcripts = std::mem::take(&mut own.lock().transcripts);
        for (agent, feed) in transcripts {
            if let Some(feed) = feed.advance(&subjects.core, &mut news).await? {
                own.lock().transcripts.entry(agent).or_insert(feed);
            }
        }
        let own = &mut *own.lock();
        own.events.retain(|session, _| subjects.core.has_agent(*session));
        for feed in own.events.values_mut() {
            feed.advance(&subjects.core, &mut news)?;
        }
        if let Some(feed) = &mut own.sessions {
            feed.advance(subjects, &mut news)?;
        }
        Ok(news)
    }
}
