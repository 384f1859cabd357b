//! Alacritty's terminal with no scrollback of its own: rows are packed into history as they leave the screen.
//!
//! The terminal has only the cells that show. Its second screen is kept at one cell, which halves an idle keeper's heap.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use alacritty_terminal::Term;
use alacritty_terminal::event::{Event, EventListener};
use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::index::{Line, Point};
use alacritty_terminal::term::cell::Cell;
use alacritty_terminal::term::{Config, TermMode};
use alacritty_terminal::vte::ansi::{CursorShape, CursorStyle, Handler, KeyboardModes, KeyboardModesApplyBehavior};

use super::encode::Modes;
use super::prompts::Prompts;
use super::reflow::reflow;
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

/// A screenful of cells, with its cursor.
pub type Cells = alacritty_terminal::Grid<Cell>;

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
    pub prompts: Prompts,
    /// The main screen waits here behind a full-screen program, at the size that it had.
    hidden: Option<Cells>,
    screen: Screen,
    /// The rows that may differ from `screen`. The terminal's own damage report misses some changes.
    touched: Range<i32>,
    scratch: Row,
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

fn new_term(size: Size, outbox: &Outbox) -> Term<Outbox> {
    let config = Config {
        scrolling_history: 0,
        kitty_keyboard: true,
        default_cursor_style: CursorStyle { shape: UNSET_SHAPE, blinking: false },
        ..Config::default()
    };
    let mut term = Term::new(config, &GridSize(size), outbox.clone());
    drop_second_screen(&mut term);
    term
}

/// Leaves one cell in their place.
fn take_cells(term: &mut Term<Outbox>) -> Cells {
    std::mem::replace(term.grid_mut(), Cells::new(1, 1, 0))
}

fn drop_second_screen(term: &mut Term<Outbox>) {
    let shown = take_cells(term);
    term.swap_alt();
    take_cells(term);
    term.swap_alt();
    *term.grid_mut() = shown;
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
            prompts: Prompts::default(),
            hidden: None,
            screen: Screen::default(),
            touched: ALL_ROWS,
            scratch: Row::default(),
        }
    }

    pub fn start_over(&mut self) {
        self.term = new_term(self.size, &self.outbox);
        self.hidden = None;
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
            pack_row(&self.term.grid()[Line(row)][..], &mut self.scratch);
            self.history.push_row(&self.scratch);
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
        self.size = size;
        self.region = 0..size.rows.into();
        let mut cells = take_cells(&mut self.term);
        // Changing screens resets these.
        let keyboard_modes = self.keyboard_modes();
        self.term.resize(GridSize(size));
        drop_second_screen(&mut self.term);
        Handler::set_keyboard_mode(&mut self.term, keyboard_modes, KeyboardModesApplyBehavior::Replace);
        if self.is_alternate() {
            cells.resize(false, size.rows.into(), size.cols.into());
            *self.term.grid_mut() = cells;
        } else {
            self.show_main_screen(cells);
        }
    }

    fn show_main_screen(&mut self, cells: Cells) {
        let fits =
            cells.screen_lines() == usize::from(self.size.rows) && cells.columns() == usize::from(self.size.cols);
        *self.term.grid_mut() = if fits { cells } else { reflow(&cells, self.size, &mut self.history) };
    }

    pub fn enter_alternate_screen(&mut self) {
        if self.is_alternate() {
            return;
        }
        self.touch_all();
        self.prompts.due = None;
        let mut main = take_cells(&mut self.term);
        main.saved_cursor = main.cursor.clone();
        let mut alternate = Cells::new(self.size.rows.into(), self.size.cols.into(), 0);
        alternate.cursor = main.cursor.clone();
        alternate.reset_region(..);
        self.term.swap_alt();
        *self.term.grid_mut() = alternate;
        self.hidden = Some(main);
    }

    pub fn leave_alternate_screen(&mut self) {
        let Some(main) = self.hidden.take() else { return };
        self.touch_all();
        take_cells(&mut self.term);
        self.term.swap_alt();
        self.show_main_screen(main);
    }

    /// Those of kitty's keyboard modes that are on.
    pub fn keyboard_modes(&self) -> KeyboardModes {
        let active = *self.term.mode() & TermMode::KITTY_KEYBOARD_PROTOCOL;
        KeyboardModes::from_bits_truncate((active.bits() / TermMode::DISAMBIGUATE_ESC_CODES.bits()) as u8)
    }

    pub fn modes(&self) -> Modes {
        Modes { term: *self.term.mode(), other_keys: self.other_keys }
    }

    pub fn screen(&mut self) -> &Screen {
        let touched = std::mem::replace(&mut self.touched, NO_ROWS);
        self.screen.rows.resize_with(self.size.rows.into(), Row::default);
        for (index, row) in (0..).zip(&mut self.screen.rows).filter(|(index, _)| touched.contains(index)) {
            pack_row(&self.term.grid()[Line(index)][..], row);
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
