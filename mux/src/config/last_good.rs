//! The last good version of a file that people edit.
//!
//! An editor that saves in place empties the file and then fills it. What is read meanwhile may well have no mistake,
//! but nobody wrote it, so it must not be what counts when the finished file has one.

use std::path::Path;
use std::time::Duration;

use super::stamp::{self, Stamp};

/// A save is taken to be over within this time.
const LONGEST_SAVE: Duration = Duration::from_secs(2);

pub struct LastGood<T> {
    latest: Option<Version<T>>,
    /// It takes the place of the latest, should that turn out to be the start of a save.
    earlier: Option<Version<T>>,
}

struct Version<T> {
    value: T,
    reading: Reading,
}

/// What a file held when it was read.
pub struct Reading {
    text: String,
    /// A missing file has `None`.
    stamp: Option<Stamp>,
    /// When the file was written, or was found to be missing.
    since: Duration,
}

impl Reading {
    /// `text` has just been read from `path`, and is empty for a missing file.
    pub fn new(path: &Path, text: &str) -> Self {
        let stamp = Stamp::of(path);
        let since = stamp.as_ref().map_or_else(stamp::now, |stamp| stamp.changed_at);
        Self { text: text.into(), stamp, since }
    }

    fn is_same_file(&self, other: &Self) -> bool {
        matches!((&self.stamp, &other.stamp), (Some(own), Some(other)) if own.id == other.id)
    }

    /// Some editors move the old file away before they write the new, so a missing file can start a save too.
    fn is_start_of(&self, later: &Self) -> bool {
        (self.stamp.is_none() || self.is_same_file(later))
            && later.text.len() > self.text.len()
            && later.text.starts_with(&self.text)
            && later.since.abs_diff(self.since) < LONGEST_SAVE
    }
}

impl<T> Default for LastGood<T> {
    fn default() -> Self {
        Self { latest: None, earlier: None }
    }
}

impl<T> LastGood<T> {
    pub fn get(&self) -> Option<&T> {
        self.latest.as_ref().map(|version| &version.value)
    }

    /// Whether the file was emptied a moment ago. Such a reading is no version yet, and the file has to be read again.
    pub fn is_being_saved(&self, reading: &Reading) -> bool {
        let was_emptied = |latest: &Version<T>| !latest.reading.text.is_empty() && latest.reading.is_same_file(reading);
        reading.text.is_empty()
            && self.latest.as_ref().is_some_and(was_emptied)
            && stamp::now().abs_diff(reading.since) < LONGEST_SAVE
    }

    pub fn note_good(&mut self, reading: Reading, value: T) {
        self.forget_start_of(&reading);
        match &mut self.latest {
            Some(latest) if latest.reading.text == reading.text => {
                latest.value = value;
                latest.reading.stamp = reading.stamp;
            }
            _ => self.earlier = self.latest.replace(Version { value, reading }),
        }
    }

    pub fn note_mistake(&mut self, reading: &Reading) {
        self.forget_start_of(reading);
    }

    fn forget_start_of(&mut self, reading: &Reading) {
        if self.earlier.is_some() && self.latest.as_ref().is_some_and(|latest| latest.reading.is_start_of(reading)) {
            self.latest = self.earlier.take();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A reading of one and the same file, which got this text so many seconds ago.
    fn reading(text: &str, seconds_ago: u64) -> Reading {
        let since = stamp::now() - Duration::from_secs(seconds_ago);
        Reading { since, ..Reading::new(Path::new("/"), text) }
    }

    #[test]
    fn a_version_that_stood_for_a_while_counts_though_the_mistake_was_added_to_it() {
        for (seconds_ago, wanted) in [(60, "second"), (0, "first")] {
            let mut file = LastGood::default();
            file.note_good(reading("a = 1", 120), "first");
            file.note_good(reading("b = 2", seconds_ago), "second");
            file.note_mistake(&reading("b = 2\nc =", 0));
            assert_eq!(file.get(), Some(&wanted));
        }
    }

    #[test]
    fn a_file_that_stays_empty_is_meant_to_be() {
        let mut file = LastGood::default();
        file.note_good(reading("a = 1", 120), ());
        assert!(file.is_being_saved(&reading("", 0)));
        assert!(!file.is_being_saved(&reading("", 60)));
    }
}
