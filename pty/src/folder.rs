//! The files of one terminal, beside its history.

use std::fs;
use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use ws_sys::files::write_atomically;

use crate::protocol::Snapshot;
use crate::sandbox::Entry;
use crate::screen::{Row, Size};
use crate::shortage::is_shortage;
use crate::{Guest, history, packed};

/// The format of everything in a terminal's folder.
pub const FORMAT: u32 = 1;

/// What a keeper is to run. Its environment is the keeper's own, and is not written down.
#[derive(Default, Serialize, Deserialize)]
pub struct Spec {
    pub format: u32,
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    pub size: Size,
    /// Go back to `size` when no viewer wants a say.
    pub keeps_size: bool,
    pub detects_waiting: bool,
    /// `argv` starts a sandbox.
    pub is_sandbox: bool,
    /// The sandbox that `argv` joins.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entry: Option<Entry>,
    #[serde(default)]
    pub is_agents: bool,
    pub guest: Option<Guest>,
    /// Somebody else runs the command, and `argv` is empty.
    pub is_relayed: bool,
    pub socket: PathBuf,
}

#[derive(Clone, Debug)]
pub struct Folder(pub PathBuf);

impl Folder {
    pub fn doorbell(&self) -> PathBuf {
        self.0.join("doorbell")
    }

    pub fn write_spec(&self, spec: &Spec) -> io::Result<()> {
        fs::write(self.0.join("spec.json"), serde_json::to_vec(spec)?)
    }

    pub fn read_spec(&self) -> io::Result<Spec> {
        Ok(serde_json::from_slice(&fs::read(self.0.join("spec.json"))?)?)
    }

    pub fn save(&self, snapshot: &Snapshot) -> io::Result<()> {
        write_atomically(&self.0.join("saved.json"), &serde_json::to_vec(snapshot)?)
    }

    /// What a keeper that is gone left behind. It fails only when descriptors are short.
    pub fn saved(&self) -> io::Result<Snapshot> {
        let json = match fs::read(self.0.join("saved.json")) {
            Err(error) if is_shortage(&error) => return Err(error),
            read => read.unwrap_or_default(),
        };
        let mut snapshot: Snapshot = serde_json::from_slice(&json).unwrap_or_default();
        self.add_later_history(&mut snapshot);
        Ok(snapshot.into_closed())
    }

    /// A keeper writes history more often than it saves, so one that was killed leaves more than its snapshot knows of.
    fn add_later_history(&self, snapshot: &mut Snapshot) {
        /// More than any screen holds.
        const COMPARED_BYTES: u64 = 1 << 20;
        let saved_end = snapshot.history.end;
        let end = history::end(&self.0);
        if end <= saved_end {
            return;
        }
        let screen = &mut snapshot.screen;
        let (start, later) = history::read(&self.0, saved_end..end.min(saved_end + COMPARED_BYTES));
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
