//! Jumping to a character of the line, as vi's `f` and `t` do, and the counts before a motion.

use ws_pty::input::Key;

use super::{CopyMode, Direction};
use crate::app::App;

const MAX_COUNT: usize = 9999;

#[derive(Clone, Copy, PartialEq)]
pub enum Landing {
    On,
    /// One cell short of the character.
    Beside,
}

#[derive(Clone, Copy)]
pub struct Jump {
    pub direction: Direction,
    pub landing: Landing,
    pub count: usize,
}

/// What has been typed towards a motion.
#[derive(Default)]
pub struct Motions {
    pub count: Option<usize>,
    /// The next key is this jump's character.
    pub awaited: Option<Jump>,
    last: Option<(Jump, char)>,
}

impl CopyMode {
    /// `skipped` cells next to the cursor are passed over. Without enough such characters, the cursor stays.
    fn jump(&mut self, jump: Jump, character: char, skipped: usize) {
        let line = &self.line(self.cursor.line).line;
        let is_wanted = |cell: &usize| line.text[line.cells[*cell].bytes.clone()].starts_with(character);
        let short = usize::from(jump.landing == Landing::Beside);
        let cell = match jump.direction {
            Direction::Forward => {
                let ahead = self.cursor.cell + 1 + skipped..line.cells.len();
                ahead.filter(is_wanted).nth(jump.count - 1).map(|cell| cell - short)
            }
            Direction::Backward => {
                let behind = 0..self.cursor.cell.saturating_sub(skipped).min(line.cells.len());
                behind.rev().filter(is_wanted).nth(jump.count - 1).map(|cell| cell + short)
            }
        };
        self.cursor.cell = cell.unwrap_or(self.cursor.cell);
        self.reveal_cursor();
    }

    /// `Forward` goes the way that the last jump went.
    pub fn jump_again(&mut self, relative: Direction) {
        let Some((last, character)) = self.motions.last else { return };
        let direction = if last.direction == relative { Direction::Forward } else { Direction::Backward };
        // Otherwise it would stay beside the same character for ever.
        let skipped = usize::from(last.landing == Landing::Beside);
        self.jump(Jump { direction, count: 1, ..last }, character, skipped);
    }
}

impl App {
    /// Takes a key that is a jump's character or a count's digit, and gives false for any other.
    pub fn take_part_of_motion(&mut self, key: Key, is_bound: bool) -> bool {
        let Some(copy) = self.copy_mode() else { return false };
        if let Some(jump) = copy.motions.awaited.take() {
            if let Some(character) = key.typed() {
                copy.motions.last = Some((jump, character));
                copy.jump(jump, character, 0);
            }
            return true;
        }
        let Some(digit) = key.typed().and_then(|character| character.to_digit(10)) else { return false };
        let count = match copy.motions.count {
            Some(count) => count * 10 + digit as usize,
            None if is_bound || digit == 0 => return false,
            None => digit as usize,
        };
        copy.motions.count = Some(count.min(MAX_COUNT));
        true
    }

    /// The count that was typed in copy mode, which is then used up. Without one, it is 1.
    pub fn take_count(&mut self) -> usize {
        self.copy_mode().and_then(|copy| copy.motions.count.take()).unwrap_or(1)
    }
}
