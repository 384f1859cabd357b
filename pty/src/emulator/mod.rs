//! Turns a program's output into a screen and history, in bounded memory whatever the bytes.

mod csi;
mod direct;
pub mod encode;
mod express;
mod grid;
mod handler;
mod parser;
mod print;
mod prompts;
mod reflow;
pub mod sequence;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::Instant;

use self::encode::Modes;
use self::express::Express;
use self::grid::Grid;
use self::parser::Parser;
use self::prompts::Sign;
use crate::keeper::guest::Report;
use crate::protocol::Palette;
use crate::screen::history::History;
use crate::screen::{Screen, Size};

pub struct Emulator {
    grid: Grid,
    parser: Parser,
    express: Option<Express>,
    /// How often the emulator has panicked.
    faults: u64,
}

impl Emulator {
    pub fn new(size: Size, folder: &Path) -> Self {
        let grid = Grid::new(size.clamped(), History::new(folder));
        Self { grid, parser: Parser::default(), express: None, faults: 0 }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        if let Some(express) = &mut self.express {
            if !express.offer(bytes, &mut self.grid) {
                self.settle();
            }
            return;
        }
        let (lines, rest) = bytes.split_at(memchr::memrchr(b'\n', bytes).map_or(0, |newline| newline + 1));
        self.parse(lines);
        if !lines.is_empty() && self.parser.is_at_rest() && self.grid.only_scrolls() {
            self.express = Some(Express::default());
            self.feed(rest);
        } else {
            self.parse(rest);
        }
    }

    /// Brings the grid up to date with the lines that were only queued.
    fn settle(&mut self) {
        if let Some(express) = self.express.take() {
            let backlog = express.finish(&mut self.grid);
            self.parse(&backlog);
        }
    }

    fn parse(&mut self, bytes: &[u8]) {
        self.guarded(|parser, grid| parser.advance(grid, bytes));
    }

    /// A fault in the emulator costs the picture, not the program.
    fn guarded(&mut self, work: impl FnOnce(&mut Parser, &mut Grid)) {
        if catch_unwind(AssertUnwindSafe(|| work(&mut self.parser, &mut self.grid))).is_err() {
            self.faults += 1;
            // A program that trips the emulator again and again must not fill the log.
            if self.faults.is_power_of_two() {
                tracing::warn!(faults = self.faults, "the emulator panicked, so the screen starts over");
            }
            self.parser = Parser::default();
            self.grid.start_over();
        }
    }

    /// When a synchronised update that the program never ended must be shown anyway.
    pub fn sync_deadline(&self) -> Option<Instant> {
        self.parser.update_deadline()
    }

    pub fn end_sync(&mut self) {
        self.guarded(Parser::show_update);
    }

    pub fn resize(&mut self, size: Size) {
        self.settle();
        self.guarded(|_, grid| grid.resize(size.clamped()));
    }

    /// Enter has been pressed, so the cursor's line is a prompt.
    pub fn note_enter(&mut self) {
        self.settle();
        self.grid.note_prompt(Sign::Enter);
    }

    pub fn size(&self) -> Size {
        self.grid.size
    }

    /// How often the bell has rung.
    pub fn bells(&self) -> u32 {
        self.grid.bells()
    }

    pub fn screen(&mut self) -> &Screen {
        self.settle();
        self.grid.screen()
    }

    /// Makes the history readable from its files, and gives the offsets that scrollback shows.
    pub fn flush_history(&mut self) -> Range<u64> {
        self.settle();
        self.grid.history.flush()
    }

    /// What a guest's leader has said. Reports are listened for once this has been called.
    pub fn report(&mut self) -> &Report {
        self.grid.report.get_or_insert_default()
    }

    pub fn modes(&self) -> Modes {
        self.grid.modes()
    }

    pub fn set_palette(&mut self, palette: Palette) {
        self.grid.palette = palette;
    }

    /// Takes the answers to the program's queries, to be written to it.
    pub fn take_replies(&mut self) -> String {
        self.grid.take_replies()
    }

    /// Takes the text that the program asked to have copied.
    pub fn take_clipboard(&mut self) -> Option<String> {
        self.grid.take_clipboard()
    }
}
