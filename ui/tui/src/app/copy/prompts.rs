//! Jumping between the lines that are prompts.

use ws_pty::packed;

use super::{CopyMode, Direction, Point};

impl CopyMode {
    /// Brings the prompt to the top of the view, with its output below. It gives false when there is none that way.
    pub fn go_to_prompt(&mut self, direction: Direction) -> bool {
        let is_prompt = |line: &usize| packed::is_prompt(&self.packed[self.lines[*line].bytes.clone()]);
        let last = self.lines.len() - 1;
        let found = match direction {
            Direction::Backward => (0..self.cursor.line).rfind(is_prompt),
            // The prompt that waits for a command has no mark yet.
            Direction::Forward => (self.cursor.line + 1..=last).find(|line| *line == last || is_prompt(line)),
        };
        let Some(line) = found else { return false };
        self.cursor = Point { line, cell: 0 };
        self.scroll_cursor_to(0);
        true
    }
}
