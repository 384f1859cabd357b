//! The bytes between a keeper and its program: output into the emulator, and input and the emulator's replies back.

use std::io::ErrorKind;
use std::time::{Duration, Instant};

use ws_sys::events::Interest;

use super::{Keeper, PTY};
use crate::protocol::Notice;

/// How long the last output is read for, since a background child may never stop talking.
pub const LAST_WORDS: Duration = Duration::from_millis(200);
/// Once this much input waits for the program to read it, more is dropped.
pub const MAX_INPUT_BYTES: usize = 32 << 20;
/// Typing this is how a terminal's input is ended.
pub const END_OF_FILE: u8 = 0x04;

impl Keeper {
    pub(super) fn write_input(&mut self, bytes: &[u8]) {
        if self.input.len() < MAX_INPUT_BYTES {
            self.input.extend(bytes);
        }
        self.flush_input();
    }

    /// Writes as much as the program takes. The rest goes when the poller reports room.
    pub(super) fn flush_input(&mut self) {
        while !self.input.is_empty() {
            let (first_part, _) = self.input.as_slices();
            let Ok(length @ 1..) = self.program.write(first_part) else { return };
            self.input.drain(..length);
        }
        self.input.shrink_to(256);
    }

    /// Hearing of room to write when there is nothing to write would wake the keeper twice for each key.
    pub(super) fn update_interest(&mut self) {
        let wanted = if self.input.is_empty() { Interest::Read } else { Interest::ReadOrWrite };
        if wanted == self.interest {
            return;
        }
        self.interest = wanted;
        if let Err(error) = self.poller.change(self.program.output(), PTY, wanted) {
            tracing::warn!(%error, "cannot change what is awaited of the program");
        }
    }

    /// Reads until there is no more output, or for as long as `slice`.
    pub(super) fn read_output(&mut self, slice: Duration) {
        let started = Instant::now();
        let mut buffer = [0; 8192];
        let mut has_read = false;
        while self.has_output && started.elapsed() < slice {
            match self.program.read(&mut buffer) {
                Ok(length @ 1..) => {
                    self.emulator.feed(&buffer[..length]);
                    has_read = true;
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Ok(0) | Err(_) => self.has_output = false,
            }
        }
        if has_read {
            self.note_pace(started);
            self.note_activity(started);
            self.note_change(started);
            self.pass_on_replies();
            self.hear_guest();
        }
    }

    pub(super) fn read_last_words(&mut self) {
        self.has_output = true;
        self.read_output(LAST_WORDS);
    }

    /// Answers the program's queries, and gives what it copied to whoever has just typed.
    pub(super) fn pass_on_replies(&mut self) {
        let replies = self.emulator.take_replies();
        self.write_input(replies.as_bytes());
        if let Some(text) = self.emulator.take_clipboard() {
            self.tell_typist(&Notice::Clipboard(text));
        }
    }
}
