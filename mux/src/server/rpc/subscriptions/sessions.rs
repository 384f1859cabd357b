//! The subscription to sessions: whichever have changed are sent whole.

use std::collections::BTreeMap;

use anyhow::Result;
use ws_api::session::SessionsChanged;
use ws_api::{Notification, SessionId};

use super::News;
use crate::server::state::State;

pub struct SessionFeed {
    only: Option<SessionId>,
    /// The version of each session that the client has.
    known: BTreeMap<SessionId, u64>,
    is_first: bool,
}

impl SessionFeed {
    pub fn new(only: Option<SessionId>) -> Self {
        Self { only, known: BTreeMap::new(), is_first: true }
    }

    pub(super) fn advance(&mut self, state: &State, news: &mut News) -> Result<()> {
        let removed: Vec<_> =
            self.known.extract_if(.., |id, _| !state.sessions.contains_key(id)).map(|(id, _)| id).collect();
        let watched = self.only.map_or(SessionId(0)..=SessionId(i64::MAX), |id| id..=id);
        let mut sessions = Vec::new();
        for (id, session) in state.sessions.range(watched) {
            if self.known.insert(*id, session.version) != Some(session.version) {
                sessions.push(state.session_view(*id)?);
            }
        }
        let is_first = std::mem::take(&mut self.is_first);
        if is_first || !sessions.is_empty() || !removed.is_empty() {
            let changed = SessionsChanged { sessions, removed, is_first, has_older: false };
            news.notifications.push(Notification::SessionsChanged(changed));
        }
        Ok(())
    }
}
