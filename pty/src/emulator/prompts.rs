//! Marks the lines that are prompts: those that a shell announces with OSC 133, or else those where Enter is pressed.
//!
//! The mark is a flag on the line's first cell, so it scrolls and is erased with it. Shells draw a prompt many
//! times, so the flag is set only when the cursor leaves the line.

use alacritty_terminal::index::Column;
use alacritty_terminal::term::cell::Flags;

use super::grid::Grid;
use crate::packed::PROMPT_FLAG;

#[derive(Default)]
pub struct Prompts {
    /// Why the cursor's line is to be marked.
    pub due: Option<Sign>,
    /// The shell has announced a prompt since Enter was last pressed.
    is_announced: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sign {
    Announcement,
    Enter,
}

impl Grid {
    pub fn note_prompt(&mut self, sign: Sign) {
        let was_announced = std::mem::replace(&mut self.prompts.is_announced, sign == Sign::Announcement);
        if !self.is_alternate() && (sign == Sign::Announcement || !was_announced) {
            self.prompts.due = Some(sign);
        }
    }

    /// The cursor is about to leave its line.
    #[cold]
    pub fn mark_prompt(&mut self) {
        let grid = self.term.grid_mut();
        let mut line = grid.cursor.point.line;
        while line > 0 && grid[line - 1_i32].last().is_some_and(|cell| cell.flags.contains(Flags::WRAPLINE)) {
            line -= 1;
        }
        if grid[line].is_clear() {
            // Some prompts begin with an empty line.
            self.prompts.due.take_if(|sign| *sign == Sign::Enter);
            return;
        }
        grid[line][Column(0)].flags.insert(PROMPT_FLAG);
        self.prompts.due = None;
        self.touch_all();
    }
}
