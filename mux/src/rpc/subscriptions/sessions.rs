//! The subscription to sessions: whichever have changed are sent whole.

use anyhow::Result;
use ws_api::session::SessionsChanged;
use ws_api::{Notification, SessionId};

use super::News;
use crate::core::CURRENT_SESSIONS;
use crate::subjects::Subjects;

pub struct SessionFeed {
    only: Option<SessionId>,
    /// How far the client has followed the changes. It is `None` until the first sessions have been sent.
    cursor: Option<u64>,
}

impl SessionFeed {
    pub fn new(only: Option<SessionId>) -> Self {
        Self { only, cursor: None }
    }

    pub(super) fn advance(&mut self, subjects: &Subjects, news: &mut News) -> Result<()> {
        let core = &subjects.core;
        let is_first = self.cursor.is_none();
        let mut has_older = false;
        let mut changed = match (&mut self.cursor, self.only) {
            (Some(cursor), _) => core.changed_since(cursor),
            (None, Some(only)) => vec![only],
            (None, None) => {
                let latest = core.current_summaries().into_iter().take(CURRENT_SESSIONS).map(|summary| summary.id);
                let mut first = core.active_sessions();
                first.extend(latest);
                has_older = first.len() < core.current_sessions().len() || core.store().has_archive()?;
                first.into_iter().collect()
            }
        };
        self.cursor = Some(core.latest_version());
        changed.retain(|id| self.only.is_none_or(|only| only == *id));
        changed.sort();
        let (present, removed): (Vec<_>, Vec<_>) = changed.into_iter().partition(|id| core.has_agent(*id));
        let sessions = present.into_iter().map(|id| subjects.views.session(id)).collect::<Result<Vec<_>>>()?;
        if is_first || !sessions.is_empty() || !removed.is_empty() {
            let changed = SessionsChanged { sessions, removed, is_first, has_older };
            news.notifications.push(Notification::SessionsChanged(changed));
        }
        Ok(())
    }
}
