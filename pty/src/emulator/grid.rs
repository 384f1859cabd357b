//! Alacritty's terminal with no scrollback of its own: rows are packed into history as they leave the screen.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use alacritty_terminal::Term;
use alacritty_terminal::event::{Event, EventListener};
use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::index::{Line, Point};
use alacritty_terminal::term::cell::{Cell, Flags};
use alacritty_terminal::term::{Config, TermMode};
use alacritty_terminal::vte::ansi::{CursorShape, CursorStyle, Processor};

use super::encode::Modes;
use crate::keeper::guest::Report;
use crate::packed::pack_row;
use crate::protocol::Palette;
use crate::screen::history::History;
use crate::screen::{Cursor, Header, Row, Screen, Size};

/// A program that leaves this many bytes of replies unread gets no more.
const MAX_REPLY_BYTES: usize = 64 << 10;
/// This stands for "the program chose no cursor shape", since no sequence can choose this one.
const UNSET_SHAPE: CursorShape = CursorShape::HollowBlock;
const ALL_ROWS: Range<i32> = 0..i32::MAX;
/// This range is so far inverted that widening it to take in a row gives just that row.
const NO_ROWS: Range<i32> = Range { start: i32::MAX, end: 0 };

pub struct Grid {
    pub term: Term<Outbox>,
    pub history: History,
    pub size: Size,
    pub palette: Palette,
    /// The scrolling region, which the terminal keeps to itself.
    pub region: Range<i32>,
    /// xterm's modifyOtherKeys level, 0 to 2.
    pub other_keys: u8,
    pub keyboard_depths: KeyboardDepths,
    pub outbox: Outbox,
    /// This is `Some` for a guest, whose leader reports in window titles.
    pub report: Option<Report>,
    /// The program has just begun a synchronised update, which the parser is to hold back.
    pub begins_update: bool,
    screen: Screen,
    /// The rows that may differ from `screen`. The terminal's own damage report misses some changes.
    touched: Range<i32>,
    scratch: String,
}

/// How many of kitty's keyboard modes a program has pushed on each screen.
#[derive(Default)]
pub struct KeyboardDepths {
    pub main: usize,
    pub alternate: usize,
}

#[derive(Default)]
pub struct Pending {
    replies: String,
    clipboard: Option<String>,
    title: String,
    bells: u32,
}

/// Collects what the terminal has to say.
#[derive(Clone, Default)]
pub struct Outbox(Rc<RefCell<Pending>>);

impl EventListener for Outbox {
    fn send_event(&self, event: Event) {
        let mut pending = self.0.borrow_mut();
        match event {
            Event::PtyWrite(reply) if pending.replies.len() < MAX_REPLY_BYTES => pending.replies += &reply,
            Event::ClipboardStore(_, text) => pending.clipboard = Some(text),
            Event::Title(title) => pending.title = title,
            Event::ResetTitle => pending.title.clear(),
            Event::Bell => pending.bells = pending.bells.wrapping_add(1),
            _ => {}
        }
    }
}

/// A size as the emulator takes it.
struct GridSize(Size);

impl Dimensions for GridSize {
    fn total_lines(&self) -> usize {
        self.0.rows.into()
    }
    fn screen_lines(&self) -> usize {
        self.0.rows.into()
    }
    fn columns(&self) -> usize {
        self.0.cols.into()
    }
}

/// Scrollback is switched on only while a resize may push rows into it.
#[derive(Clone, Copy, PartialEq)]
enum Scrollback {
    On,
    Off,
}

fn config(scrollback: Scrollback) -> Config {
    Config {
        scrolling_history: if scrollback == Scrollback::On { 100_000 } else { 0 },
        kitty_keyboard: true,
        default_cursor_style: CursorStyle { shape: UNSET_SHAPE, blinking: false },
        ..Config::default()
    }
}

fn new_term(size: Size, outbox: &Outbox) -> Term<Outbox> {
    Term::new(config(Scrollback::Off), &GridSize(size), outbox.clone())
}

impl Grid {
    pub fn new(size: Size, history: History) -> Self {
        let outbox = Outbox::default();
        Self {
            term: new_term(size, &outbox),
            history,
            size,
            palette: Palette::default(),
            region: 0..size.rows.into(),
            other_keys: 0,
            keyboard_depths: KeyboardDepths::default(),
            outbox,
            report: None,
            begins_update: false,
            screen: Screen::default(),
            touched: ALL_ROWS,
            scratch: String::new(),
        }
    }

    pub fn start_over(&mut self) {
        self.term = new_term(self.size, &self.outbox);
        self.forget_modes();
    }

    pub fn forget_modes(&mut self) {
        self.touch_all();
        self.region = 0..self.size.rows.into();
        self.other_keys = 0;
        self.keyboard_depths = KeyboardDepths::default();
    }

    pub fn touch_all(&mut self) {
        self.touched = ALL_ROWS;
    }

    /// This takes in the row above, which a character that wraps changes too.
    pub fn touch_cursor_row(&mut self) {
        let row = self.term.grid().cursor.point.line.0;
        self.touched = self.touched.start.min(row - 1)..self.touched.end.max(row + 1);
    }

    pub fn is_alternate(&self) -> bool {
        self.term.mode().contains(TermMode::ALT_SCREEN)
    }

    /// Copies rows that are about to leave the main screen to history.
    pub fn keep(&mut self, rows: Range<i32>) {
        if self.is_alternate() {
            return;
        }
        for row in rows {
            self.scratch.clear();
            if !pack_row(&self.term.grid()[Line(row)][..], &mut self.scratch) {
                self.scratch.push('\n');
            }
            self.history.push(self.scratch.as_bytes());
        }
    }

    /// Whether simple lines would do nothing here but scroll up unchanged.
    pub fn only_scrolls(&self) -> bool {
        let cursor = &self.term.grid().cursor;
        let blank = Cell::default();
        let rows = i32::from(self.size.rows);
        let modes = *self.term.mode() & (TermMode::ALT_SCREEN | TermMode::INSERT | TermMode::LINE_WRAP);
        modes == TermMode::LINE_WRAP
            && self.region == (0..rows)
            && cursor.point == Point::new(Line(rows - 1), 0.into())
            && !cursor.input_needs_wrap
            && cursor.template == blank
            && cursor.charsets == Default::default()
            && self.term.grid()[cursor.point.line][..].iter().all(|cell| *cell == blank)
    }

    /// Moves the rows above the cursor to history, and starts again at the top.
    pub fn retire_screen(&mut self) {
        self.touch_all();
        self.keep(0..self.term.grid().cursor.point.line.0);
        let grid = self.term.grid_mut();
        grid.reset_region(..);
        grid.cursor.point = Point::default();
    }

    pub fn resize(&mut self, size: Size) {
        if size == self.size {
            return;
        }
        self.touch_all();
        let grows = size.rows > self.size.rows || size.cols > self.size.cols;
        if size.cols == self.size.cols && !grows && !self.is_alternate() {
            // This needs no scrollback, whose first use allocates a thousand rows.
            self.keep(0..self.term.grid().cursor.point.line.0 + 1 - i32::from(size.rows));
        } else {
            self.term.set_options(config(Scrollback::On));
        }
        if grows && !self.is_alternate() {
            self.recall_history(size.rows.into());
        }
        self.size = size;
        self.region = 0..size.rows.into();
        self.term.resize(GridSize(size));
        self.empty_scrollback();
    }

    /// Puts the last lines of history back above the screen, so that a larger one can show them again.
    fn recall_history(&mut self, lines: usize) {
        let packed = self.history.take_last_lines(lines);
        let mut scratch =
            Term::new(config(Scrollback::On), &GridSize(Size { rows: 1, ..self.size }), Outbox::default());
        let mut parser: Processor = Processor::new();
        for line in packed.split_inclusive(|byte| *byte == b'\n') {
            parser.advance(&mut scratch, line);
            if line.ends_with(b"\n") {
                parser.advance(&mut scratch, b"\r");
            }
        }
        let above = scratch.grid();
        let mut rows: Vec<_> = (above.topmost_line().0..0).map(|row| above[Line(row)].clone()).collect();
        if packed.last().is_some_and(|byte| *byte != b'\n') {
            let mut continued = above[Line(0)].clone();
            continued[above.last_column()].flags.insert(Flags::WRAPLINE);
            rows.push(continued);
        }
        let recalled = rows.len();
        let screen = Line(0)..Line(self.size.rows.into());
        let grid = self.term.grid_mut();
        rows.extend((0..screen.end.0).map(|row| grid[Line(row)].clone()));
        // Scrolling makes room above the screen. Then every row is put in its place.
        for _ in 0..recalled {
            grid.scroll_up(&screen, 1);
        }
        for (line, row) in (-(recalled as i32)..).zip(rows) {
            grid[Line(line)] = row;
        }
    }

    /// Packs the rows that a resize pushed off the main screen. Behind a full-screen program they wait for its end.
    pub fn empty_scrollback(&mut self) {
        if !self.is_alternate() {
            self.keep(self.term.topmost_line().0..0);
            self.term.set_options(config(Scrollback::Off));
            self.term.grid_mut().truncate();
        }
    }

    pub fn modes(&self) -> Modes {
        Modes { term: *self.term.mode(), other_keys: self.other_keys }
    }

    pub fn screen(&mut self) -> &Screen {
        let touched = std::mem::replace(&mut self.touched, NO_ROWS);
        self.screen.rows.resize_with(self.size.rows.into(), Row::default);
        for (index, row) in (0..).zip(&mut self.screen.rows).filter(|(index, _)| touched.contains(index)) {
            row.text.clear();
            row.wrapped = pack_row(&self.term.grid()[Line(index)][..], &mut row.text);
        }
        let pending = self.outbox.0.borrow();
        self.screen.header = Header {
            size: self.size,
            cursor: self.cursor(),
            alternate: self.is_alternate(),
            mouse: self.modes().mouse(),
            pastes_as_keys: !self.term.mode().contains(TermMode::BRACKETED_PASTE),
            title: pending.title.clone(),
            bells: pending.bells,
        };
        &self.screen
    }

    pub fn bells(&self) -> u32 {
        self.outbox.0.borrow().bells
    }

    fn cursor(&self) -> Cursor {
        let point = self.term.grid().cursor.point;
        let style = self.term.cursor_style();
        let shape = match style.shape {
            CursorShape::Block if style.blinking => 1,
            CursorShape::Block => 2,
            CursorShape::Underline if style.blinking => 3,
            CursorShape::Underline => 4,
            CursorShape::Beam if style.blinking => 5,
            CursorShape::Beam => 6,
            CursorShape::HollowBlock | CursorShape::Hidden => 0,
        };
        let visible = self.term.mode().contains(TermMode::SHOW_CURSOR);
        Cursor { row: point.line.0 as u16, col: point.column.0 as u16, visible, shape }
    }

    pub fn take_replies(&mut self) -> String {
        std::mem::take(&mut self.outbox.0.borrow_mut().replies)
    }

    pub fn take_clipboard(&mut self) -> Option<String> {
        self.outbox.0.borrow_mut().clipboard.take()
    }
}
