//! The ids that files in the state folder carry. A store that is newer than those files must not give them out again.

use std::path::Path;

use ws_log::{ScheduleId, SessionId, TerminalId};

use super::entries_of;

/// Their entries are named `ID`, `ID.json` or `NAME-ID`.
const FOLDERS: &[&str] = &["terminals", "environments", "scratch", "outside", "worktrees"];
/// No store has counted this far, so a name above it is somebody else's.
const MAX_ID: i64 = 1 << 40;

/// The highest id of each kind, or 0.
#[derive(Default)]
pub struct LastIds {
    pub session: i64,
    pub terminal: i64,
    pub schedule: i64,
}

impl LastIds {
    pub fn on_disk(state: &Path) -> Self {
        let mut used = Self::default();
        for folder in FOLDERS {
            for path in entries_of(&state.join(folder)) {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                used.note(name.trim_end_matches(".json").rsplit('-').next().unwrap_or_default());
            }
        }
        used
    }

    fn note(&mut self, id: &str) {
        let (highest, number) = if let Ok(TerminalId(number)) = id.parse() {
            (&mut self.terminal, number)
        } else if let Ok(SessionId(number)) = id.parse() {
            (&mut self.session, number)
        } else if let Ok(ScheduleId(number)) = id.parse() {
            (&mut self.schedule, number)
        } else {
            return;
        };
        if number < MAX_ID {
            *highest = number.max(*highest);
        }
    }
}
