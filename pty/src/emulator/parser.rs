//! Takes bytes to the grid: by the direct way where it can, and through the general parser where it cannot.
//! It caps OSC strings, and holds back a synchronised update until that is whole.

use std::time::{Duration, Instant};

use alacritty_terminal::vte::ansi::{Handler, Processor, Timeout};

use super::grid::Grid;
use super::prompts::Sign;
use super::sequence::{self, ESC, Sequence};
use crate::packed::continues_character;

/// The longest OSC string that is acted on; clipboard contents are the large ones.
pub const MAX_OSC_BYTES: usize = 1 << 20;
/// An update that is larger or slower than this is shown unfinished.
const MAX_UPDATE_BYTES: usize = 2 << 20;
const MAX_UPDATE_TIME: Duration = Duration::from_millis(150);
const END_OF_UPDATE: &[u8] = b"\x1b[?2026l";
/// How the OSC string starts with which a shell announces a prompt. The general parser drops it.
const PROMPT_START: &[u8] = b"133;A";

#[derive(Default)]
pub struct Parser {
    general: Processor<NeverHolds>,
    sequence: Sequence,
    /// The general parser may have the first bytes of a character.
    is_mid_character: bool,
    /// What the direct way printed last. The general parser needs it for the sequence that repeats a character.
    last_printed: Option<char>,
    /// The rest of an OSC string that grew too long is being skipped.
    discarding: bool,
    /// The first bytes of the latest OSC string.
    osc_start: [u8; PROMPT_START.len()],
    update: Option<Update>,
    /// Tests compare the direct way with the general parser alone.
    #[cfg(test)]
    pub is_plain: bool,
}

/// A synchronised update that has not ended.
struct Update {
    bytes: Vec<u8>,
    deadline: Instant,
}

impl Parser {
    pub fn is_at_rest(&self) -> bool {
        self.sequence == Sequence::Ground && !self.is_mid_character && self.update.is_none()
    }

    pub fn update_deadline(&self) -> Option<Instant> {
        self.update.as_ref().map(|update| update.deadline)
    }

    pub fn advance(&mut self, grid: &mut Grid, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            if self.update.is_some() {
                bytes = self.hold(grid, bytes);
                continue;
            }
            bytes = self.step(grid, bytes);
            if std::mem::take(&mut grid.begins_update) {
                self.update = Some(Update { bytes: Vec::new(), deadline: Instant::now() + MAX_UPDATE_TIME });
            }
        }
    }

    /// Adds to the update, shows it if it ends, and gives what comes after it.
    fn hold<'a>(&mut self, grid: &mut Grid, bytes: &'a [u8]) -> &'a [u8] {
        let Some(Update { bytes: held, .. }) = &mut self.update else { return bytes };
        let known = held.len();
        let from = known.saturating_sub(END_OF_UPDATE.len() - 1);
        held.extend_from_slice(bytes);
        let Some(found) = memchr::memmem::find(&held[from..], END_OF_UPDATE) else {
            if held.len() > MAX_UPDATE_BYTES {
                self.show_update(grid);
            }
            return &[];
        };
        let end = from + found + END_OF_UPDATE.len();
        held.truncate(end);
        self.show_update(grid);
        &bytes[end - known..]
    }

    pub fn show_update(&mut self, grid: &mut Grid) {
        let Some(update) = self.update.take() else { return };
        let mut bytes = &update.bytes[..];
        while !bytes.is_empty() {
            bytes = self.step(grid, bytes);
        }
        grid.begins_update = false;
    }

    /// Goes the direct way as far as it leads, then past one obstacle, and gives what is left.
    fn step<'a>(&mut self, grid: &mut Grid, mut bytes: &'a [u8]) -> &'a [u8] {
        if self.discarding {
            let Some(end) = bytes.iter().position(|byte| sequence::ends_osc(*byte)) else { return &[] };
            // An ESC also starts the next sequence, so the parser has to see it.
            bytes = if bytes[end] == ESC { &bytes[end..] } else { &bytes[end + 1..] };
            self.discarding = false;
        }
        if self.can_go_directly() {
            let progress = grid.write_directly(bytes);
            self.last_printed = progress.last_printed.or(self.last_printed);
            bytes = progress.rest;
        }
        let (obstacle, rest) = bytes.split_at(self.follow_to_rest(bytes));
        if matches!(self.sequence, Sequence::Osc(length) if length > MAX_OSC_BYTES) {
            self.general = Processor::new();
            self.sequence = Sequence::Ground;
            self.discarding = true;
        } else if !obstacle.is_empty() {
            self.parse(grid, obstacle);
            if self.is_at_prompt() {
                grid.note_prompt(Sign::Announcement);
            }
        }
        rest
    }

    fn can_go_directly(&self) -> bool {
        #[cfg(test)]
        if self.is_plain {
            return false;
        }
        self.is_at_rest()
    }

    fn is_at_prompt(&self) -> bool {
        self.sequence == Sequence::Osc(PROMPT_START.len()) && self.osc_start == PROMPT_START
    }

    /// Follows `bytes` until the parser would be at rest or at a prompt, and tells how far that is.
    fn follow_to_rest(&mut self, bytes: &[u8]) -> usize {
        for (index, &byte) in bytes.iter().enumerate() {
            self.sequence = self.sequence.next(byte);
            if let Sequence::Osc(length @ 1..) = self.sequence
                && let Some(slot) = self.osc_start.get_mut(length - 1)
            {
                *slot = byte;
            }
            self.is_mid_character = !byte.is_ascii();
            if self.is_at_rest() || self.is_at_prompt() {
                return index + 1;
            }
        }
        bytes.len()
    }

    fn parse(&mut self, grid: &mut Grid, bytes: &[u8]) {
        if let Some(character) = self.last_printed.take() {
            self.general.advance(&mut Nowhere, character.encode_utf8(&mut [0; 4]).as_bytes());
        }
        // When the parser completes a character begun in the last read, it can swallow the one after it.
        let ending_bytes = bytes.iter().take(3).take_while(|byte| continues_character(**byte)).count();
        let (ending, rest) = bytes.split_at(ending_bytes);
        self.general.advance(grid, ending);
        self.general.advance(grid, rest);
    }
}

struct Nowhere;

impl Handler for Nowhere {}

/// Keeps the general parser from holding updates itself, which would keep them from the direct way.
#[derive(Default)]
struct NeverHolds;

impl Timeout for NeverHolds {
    fn set_timeout(&mut self, _: Duration) {}

    fn clear_timeout(&mut self) {}

    fn pending_timeout(&self) -> bool {
        false
    }
}
