//! Whether the terminal has printed since a person last had it in a pane.
//!
//! The status changes once, however much is printed. Bytes that change nothing, such as an editor's answer to losing
//! the focus, do not count.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::Keeper;

impl Keeper {
    /// A screen asks for a size where a person has the terminal in a pane. A script that watches it does not.
    pub(super) fn is_in_sight(&self) -> bool {
        self.chosen_size.is_some()
    }

    pub(super) fn note_sight(&mut self, was_in_sight: bool) {
        if self.is_in_sight() {
            self.status.has_unseen_output = false;
        } else if was_in_sight && !self.spec.is_agents {
            self.seen_digest = Some(self.digest());
        }
    }

    pub(super) fn look_for_unseen_output(&mut self) {
        if self.is_in_sight() || self.status.has_unseen_output {
            return;
        }
        self.status.has_unseen_output = match self.seen_digest {
            Some(seen) => seen != self.digest(),
            None => self.emulator.screen().rows.iter().any(|row| !row.text.is_empty()),
        };
    }

    /// The history's end is part of it, since a screen full of one repeated line always looks the same.
    fn digest(&mut self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.emulator.flush_history().end.hash(&mut hasher);
        for row in &self.emulator.screen().rows {
            row.text.hash(&mut hasher);
        }
        hasher.finish()
    }
}
