//! A terminal's output as the plain lines that an agent expects from a pipe.

use alacritty_terminal::vte::{Parser, Perform};

use crate::emulator::sequence::Sequence;

/// Past this, a line goes out before its end, and an escape sequence is given up.
const MAX_HELD_BYTES: usize = 64 << 10;
const BACKSPACE: u8 = 0x08;

#[derive(Default)]
pub struct Cleaner {
    parser: Parser,
    sequence: Sequence,
    lines: Lines,
}

#[derive(Default)]
struct Lines {
    ready: String,
    /// The unfinished line is held back, since a progress bar may draw over it.
    line: String,
    /// A carriage return has come, so the next character draws over the line.
    has_returned: bool,
    /// Part of this line has already gone out.
    is_begun: bool,
}

impl Lines {
    fn release(&mut self) {
        if !self.line.is_empty() {
            self.is_begun = true;
            self.ready.push_str(&self.line);
            self.line.clear();
        }
    }
}

impl Perform for Lines {
    fn print(&mut self, character: char) {
        if self.has_returned {
            self.has_returned = false;
            self.line.clear();
            if self.is_begun {
                self.is_begun = false;
                self.ready.push('\n');
            }
        }
        if character == '\t' || !character.is_control() {
            self.line.push(character);
        }
        if self.line.len() > MAX_HELD_BYTES {
            self.release();
        }
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\n' => {
                self.release();
                self.ready.push('\n');
                self.has_returned = false;
                self.is_begun = false;
            }
            b'\r' => self.has_returned = true,
            b'\t' => self.print('\t'),
            BACKSPACE => {
                self.line.pop();
            }
            _ => {}
        }
    }
}

impl Cleaner {
    pub fn feed(&mut self, bytes: &[u8]) -> String {
        self.parser.advance(&mut self.lines, bytes);
        self.sequence = self.sequence.after(bytes);
        if matches!(self.sequence, Sequence::Osc(length) if length > MAX_HELD_BYTES) {
            self.parser = Parser::default();
            self.sequence = Sequence::Ground;
        }
        std::mem::take(&mut self.lines.ready)
    }

    /// Gives the line so far, which may be a prompt.
    pub fn flush(&mut self) -> String {
        self.lines.release();
        std::mem::take(&mut self.lines.ready)
    }

    /// Gives the rest, and then `note` on a line of its own.
    pub fn finish(&mut self, note: Option<&str>) -> String {
        let mut rest = self.flush();
        if let Some(note) = note {
            if self.lines.is_begun {
                rest.push('\n');
            }
            rest.push_str(note);
            rest.push('\n');
        }
        rest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cleaned(bytes: &[u8], step: usize) -> String {
        let mut cleaner = Cleaner::default();
        bytes.chunks(step).map(|part| cleaner.feed(part)).collect::<String>() + &cleaner.finish(None)
    }

    #[test]
    fn colour_titles_and_progress_go_wherever_the_bytes_are_cut() {
        let output = "\x1b[31mröd\x1b[0m\r\n\x1b]0;title\x07 10%\r 90%\rdone\r\r\na\tb\x08c";
        for step in 1..20 {
            assert_eq!(cleaned(output.as_bytes(), step), "röd\ndone\na\tc");
        }
    }

    #[test]
    fn no_control_character_gets_through_from_random_bytes() {
        for seed in 0..100 {
            let mut random = fastrand::Rng::with_seed(seed);
            let bytes: Vec<u8> = (0..4000).map(|_| random.u8(..)).collect();
            assert!(!cleaned(&bytes, 64).contains(|it: char| it.is_control() && !"\n\t".contains(it)), "seed {seed}");
        }
    }
}
