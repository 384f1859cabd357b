//! Which sessions have changed since a watcher last looked.

use std::collections::{BTreeMap, HashMap};

use ws_log::SessionId;

use super::Core;

/// One counter numbers the changes of all sessions. A session that has not changed under this server has version 0.
#[derive(Default)]
pub(super) struct Versions {
    latest: u64,
    by_session: HashMap<SessionId, u64>,
    /// Each session appears once, and stays after its removal so that watchers learn of that.
    by_version: BTreeMap<u64, SessionId>,
}

impl Versions {
    pub fn bump(&mut self, session: SessionId) {
        self.latest += 1;
        if let Some(before) = self.by_session.insert(session, self.latest) {
            self.by_version.remove(&before);
        }
        self.by_version.insert(self.latest, session);
    }
}

impl Core {
    /// It goes up with every change to what clients see of the session.
    pub fn version_of(&self, session: SessionId) -> u64 {
        self.data.lock().versions.by_session.get(&session).copied().unwrap_or_default()
    }

    /// A cursor for [`Self::changed_since`] that starts from now.
    pub fn latest_version(&self) -> u64 {
        self.data.lock().versions.latest
    }

    /// The sessions that were made, changed or removed after `cursor`, which this moves up to now.
    pub fn changed_since(&self, cursor: &mut u64) -> Vec<SessionId> {
        let versions = &self.data.lock().versions;
        let changed = versions.by_version.range(*cursor + 1..).map(|(_, session)| *session).collect();
        *cursor = versions.latest;
        changed
    }
}
