//! The files of one terminal, beside its history.

use std::fs;
use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use ws_sys::files::write_atomically;

use crate::protocol::Snapshot;
use crate::sandbox::Entry;
use crate::screen::{Row, Size, history, packed};
use crate::shortage::is_shortage;
use crate::{AutoEnd, Guest, logging};

/// The format of everything in a terminal's folder.
pub const FORMAT: u32 = 1;
const SAVED: &str = "saved.json";

/// What a keeper is to run, with the fields of a [`Launch`](crate::Launch).
///
/// The command's environment is the keeper's own, and is not written down.
#[derive(Default, Serialize, Deserialize)]
pub struct Spec {
    pub format: u32,
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    pub size: Size,
    pub keeps_size: bool,
    pub detects_waiting: bool,
    pub is_sandbox: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entry: Option<Entry>,
    #[serde(default)]
    pub is_agents: bool,
    #[serde(default)]
    pub auto_end: AutoEnd,
    pub guest: Option<Guest>,
    /// Somebody else runs the command, and `argv` is empty.
    pub is_relayed: bool,
    pub socket: PathBuf,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log: Option<logging::Settings>,
}

#[derive(Clone, Debug)]
pub struct Folder(pub PathBuf);

impl Folder {
    pub fn save(&self, snapshot: &Snapshot) -> io::Result<()> {
        write_atomically(&self.0.join(SAVED), &serde_json::to_vec(snapshot)?)
    }

    /// What a keeper that is gone left behind. It fails only when descriptors are short.
    pub fn saved(&self) -> io::Result<Snapshot> {
        let mut snapshot = match fs::read(self.0.join(SAVED)) {
            Ok(json) => serde_json::from_slice(&json).unwrap_or_else(|_| {
                tracing::debug!(folder = %self.0.display(), "a saved screen is damaged");
                Snapshot::default()
            }),
            Err(error) if is_shortage(&error) => return Err(error),
            // A keeper that was killed early has saved nothing.
            Err(_) => Snapshot::default(),
        };
        self.add_later_history(&mut snapshot);
        Ok(snapshot.into_closed())
    }

    /// A keeper writes history more often than it saves, so one that was killed leaves more than its snapshot knows of.
    fn add_later_history(&self, snapshot: &mut Snapshot) {
        /// No screen holds this much.
        const COMPARED_BYTES: u64 = 1 << 20;
        let saved_end = snapshot.history.end;
        let end = history::end(&self.0);
        if end <= saved_end {
            return;
        }
        let screen = &mut snapshot.screen;
        let history::Part { start, packed: later } =
            history::read(&self.0, saved_end..end.min(saved_end + COMPARED_BYTES));
        let later = packed::plain(&later);
        let shown = packed::plain(screen.packed(screen.used_rows()).as_bytes());
        if start == saved_end && shown.starts_with(&later) {
            // The saved screen has these lines, and more.
            return;
        }
        snapshot.history.end = end;
        let first_line = shown.lines().next().unwrap_or_default();
        if start > saved_end || later.starts_with(first_line) {
            // The saved rows have scrolled into history since, and would show twice.
            screen.rows.fill(Row::default());
            screen.header.cursor = Default::default();
        }
    }
}
