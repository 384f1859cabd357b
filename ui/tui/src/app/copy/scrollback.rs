//! Lines of packed text with a view and a cursor on them. Lines are unpacked and wrapped only when they are reached.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use ratatui::layout::Size;
use regex::{Regex, RegexBuilder};
use ws_pty::packed::{self, Line};
use ws_pty::screen::Screen;

use crate::app::editor::Motion;

/// A longer line is taken in pieces, so that showing part of it stays quick.
const MAX_PIECE_BYTES: usize = 32 << 10;
const MAX_CACHED_LINES: usize = 500;

/// A line and a cell of it.
pub type Spot = (usize, usize);
/// A line and a row of it.
type Place = (usize, usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grain {
    Characters,
    Words,
    Lines,
    Block,
}

struct Entry {
    bytes: Range<usize>,
    /// Cells of decoration.
    margin: usize,
    /// It goes on from the entry before, with no line break.
    continues: bool,
}

pub struct Wrapped {
    pub line: Line,
    pub rows: Vec<Range<usize>>,
}

pub struct CopyMode {
    packed: Vec<u8>,
    entries: Vec<Entry>,
    /// Rows that are already laid out are not wrapped again.
    rewraps: bool,
    cache: RefCell<HashMap<usize, Rc<Wrapped>>>,
    size: Size,
    top: Place,
    /// How many rows the view holds when it shows what the pane does.
    last_page_rows: usize,
    pub cursor: Spot,
    pub selection: Option<(Spot, Grain)>,
    /// With whether it goes up.
    search: Option<(Regex, bool)>,
    /// Scrolling back to the end leaves copy mode.
    pub leaves_at_end: bool,
}

impl CopyMode {
    fn new(packed: Vec<u8>, mut entries: Vec<Entry>, rewraps: bool, size: Size) -> Self {
        entries.extend(entries.is_empty().then_some(Entry { bytes: 0..0, margin: 0, continues: false }));
        let (cache, last_page_rows) = (RefCell::default(), size.height.into());
        Self {
            packed,
            entries,
            rewraps,
            cache,
            size,
            top: (0, 0),
            last_page_rows,
            cursor: (0, 0),
            selection: None,
            search: None,
            leaves_at_end: false,
        }
    }

    pub fn of_terminal(mut packed: Vec<u8>, screen: &Screen, size: Size) -> Self {
        let visible = screen.packed(screen.used_rows());
        if screen.header.alternate && packed.last().is_some_and(|byte| *byte != b'\n') {
            packed.push(b'\n');
        }
        packed.extend(visible.bytes());
        let (mut entries, mut start) = (Vec::new(), 0);
        for line in packed.split_inclusive(|byte| *byte == b'\n') {
            let (first, end) = (start, start + line.len());
            while start < end {
                let rest = &packed[end.min(start + MAX_PIECE_BYTES)..end];
                // Cut where a style starts if one is near, and never inside a character.
                let cut = rest
                    .iter()
                    .take(4096)
                    .position(|byte| *byte == 0x1b)
                    .or_else(|| rest.iter().position(|byte| !matches!(byte, 0x80..0xc0)));
                let piece_end = end - rest.len() + cut.unwrap_or(rest.len());
                entries.push(Entry { bytes: start..piece_end, margin: 0, continues: start > first });
                start = piece_end;
            }
        }
        let mut copy = Self::new(packed, entries, true, size);
        let rows_of = |line: &str| Line::unpack(line.as_bytes()).trimmed().wrap(size.width.into()).len();
        copy.last_page_rows = visible.lines().map(rows_of).sum::<usize>().clamp(1, copy.height());
        copy.top = copy.last_page();
        let below_cursor = screen.used_rows().saturating_sub(usize::from(screen.header.cursor.row) + 1);
        copy.point_at(copy.last_page_rows.saturating_sub(below_cursor + 1), screen.header.cursor.col.into());
        copy
    }

    /// From rows of packed text, each with its margin and whether it continues the one before.
    pub fn of_rows(rows: impl Iterator<Item = (String, usize, bool)>, top: usize, size: Size) -> Self {
        let mut packed = Vec::new();
        let entry = |(text, margin, continues): (String, usize, bool)| {
            packed.extend(text.bytes());
            Entry { bytes: packed.len() - text.len()..packed.len(), margin, continues }
        };
        let entries = rows.map(entry).collect();
        let mut copy = Self::new(packed, entries, false, size);
        copy.top = (top.min(copy.entries.len() - 1), 0);
        copy.point_at(usize::MAX, 0);
        copy
    }

    fn height(&self) -> usize {
        usize::from(self.size.height).max(1)
    }

    pub fn resize(&mut self, size: Size) {
        if self.size != size {
            let first_cell = self.line(self.top.0).rows[self.top.1].start;
            self.size = size;
            self.cache.get_mut().clear();
            self.last_page_rows = self.height();
            self.top = self.place_of((self.top.0, first_cell)).min(self.last_page());
        }
    }

    fn is_continued(&self, index: usize) -> bool {
        self.entries.get(index + 1).is_some_and(|next| next.continues)
    }

    fn line(&self, index: usize) -> Rc<Wrapped> {
        let mut cache = self.cache.borrow_mut();
        if cache.len() > MAX_CACHED_LINES {
            cache.clear();
        }
        let unpack = || {
            let line = Line::unpack(&self.packed[self.entries[index].bytes.clone()]);
            let line = if self.is_continued(index) { line } else { line.trimmed() };
            Rc::new(Wrapped { rows: line.wrap(if self.rewraps { self.size.width.into() } else { usize::MAX }), line })
        };
        cache.entry(index).or_insert_with(unpack).clone()
    }

    fn place_of(&self, (line, cell): Spot) -> Place {
        (line, self.line(line).rows.iter().rposition(|row| row.start <= cell).unwrap_or(0))
    }

    fn end(&self) -> Place {
        self.place_of((self.entries.len() - 1, usize::MAX))
    }

    fn last_page(&self) -> Place {
        self.step(self.end(), 1 - self.last_page_rows as isize)
    }

    fn step(&self, (mut line, row): Place, rows: isize) -> Place {
        let mut row = match rows {
            isize::MIN => return (0, 0),
            isize::MAX => return self.end(),
            _ => row as isize + rows,
        };
        while row < 0 && line > 0 {
            line -= 1;
            row += self.line(line).rows.len() as isize;
        }
        while row >= self.line(line).rows.len() as isize && line + 1 < self.entries.len() {
            row -= self.line(line).rows.len() as isize;
            line += 1;
        }
        (line, (row.max(0) as usize).min(self.line(line).rows.len() - 1))
    }

    /// Each row in view: its line's number, the line, and its cells there.
    pub fn visible(&self) -> Vec<(usize, Rc<Wrapped>, Range<usize>)> {
        let rows_of = |index: usize| {
            let line = self.line(index);
            (0..line.rows.len()).map(move |row| (index, line.clone(), line.rows[row].clone()))
        };
        (self.top.0..self.entries.len()).flat_map(rows_of).skip(self.top.1).take(self.height()).collect()
    }

    pub fn is_at_end(&self) -> bool {
        self.top >= self.last_page()
    }

    /// The cursor's line and the number of lines.
    pub fn position(&self) -> (usize, usize) {
        (self.cursor.0 + 1, self.entries.len())
    }

    fn column(&self) -> usize {
        let ((_, row), line) = (self.place_of(self.cursor), self.line(self.cursor.0));
        line.line.cells.iter().take(self.cursor.1).skip(line.rows[row].start).map(|cell| usize::from(cell.width)).sum()
    }

    fn put_cursor(&mut self, (index, row): Place, column: usize) {
        let (line, mut used) = (self.line(index), 0);
        let cells = line.rows[row].clone();
        let covers = |cell: &usize| {
            used += usize::from(line.line.cells[*cell].width);
            used > column
        };
        self.cursor = (index, cells.clone().find(covers).unwrap_or(cells.end.saturating_sub(1)));
    }

    /// Puts the cursor on a row and column of the view.
    pub fn point_at(&mut self, row: usize, column: usize) {
        self.put_cursor(self.step(self.top, row.min(self.height() - 1) as isize), column);
    }

    /// Moves the view, and the cursor only as far as needed to stay in it.
    pub fn scroll(&mut self, rows: isize) {
        self.top = self.step(self.top, rows).min(self.last_page());
        let bottom = self.step(self.top, self.height() as isize - 1);
        let place = self.place_of(self.cursor);
        if place < self.top || place > bottom {
            self.put_cursor(place.clamp(self.top, bottom), self.column());
        }
    }

    pub fn go_vertically(&mut self, rows: isize) {
        let column = if matches!(rows, isize::MIN | isize::MAX) { 0 } else { self.column() };
        self.put_cursor(self.step(self.place_of(self.cursor), rows), column);
        if rows.unsigned_abs() > 1 {
            self.top = self.step(self.top, rows).min(self.last_page());
        }
        self.reveal_cursor(0);
    }

    /// If the cursor is out of view, brings it in with `context` rows above it.
    fn reveal_cursor(&mut self, context: usize) {
        let (place, last_row) = (self.place_of(self.cursor), self.height() - 1);
        if place < self.top || place > self.step(self.top, last_row as isize) {
            let above = if context == 0 && place > self.top { last_row } else { context };
            self.top = self.step(place, -(above as isize)).min(self.last_page());
        }
    }

    /// Blank, word or other, as vi tells them apart. The end of a line is blank.
    fn class(&self, (index, cell): Spot) -> u8 {
        let Wrapped { line, .. } = &*self.line(index);
        match line.cells.get(cell).and_then(|cell| line.text[cell.bytes.clone()].chars().next()) {
            None | Some(' ') => 0,
            Some(character) if character.is_alphanumeric() || character == '_' => 1,
            Some(_) => 2,
        }
    }

    fn next(&self, (line, cell): Spot, is_forward: bool) -> Option<Spot> {
        let length = |line: usize| self.line(line).line.cells.len();
        match is_forward {
            true if cell < length(line) => Some((line, cell + 1)),
            true => (line + 1 < self.entries.len()).then_some((line + 1, 0)),
            false if cell > 0 => Some((line, cell - 1)),
            false => line.checked_sub(1).map(|line| (line, length(line))),
        }
    }

    /// The furthest spot that can be reached from `spot` through ones that pass the test.
    fn run(&self, spot: Spot, is_forward: bool, passes: impl Fn(Spot) -> bool) -> Spot {
        std::iter::successors(Some(spot), |spot| self.next(*spot, is_forward).filter(|next| passes(*next)))
            .last()
            .unwrap_or(spot)
    }

    pub fn go(&mut self, motion: Motion) {
        let (line, cell) = self.cursor;
        let last = self.line(line).line.cells.len().saturating_sub(1);
        let word_edge = |spot, is_forward| self.run(spot, is_forward, |next| self.class(next) == self.class(spot));
        let next_word = |spot, is_forward| {
            let gap_edge = self.run(spot, is_forward, |next| self.class(next) == 0);
            self.next(gap_edge, is_forward).unwrap_or(spot)
        };
        self.cursor = match motion {
            Motion::Left => (line, cell.saturating_sub(1)),
            Motion::Right => (line, (cell + 1).min(last)),
            Motion::LineStart => (line, self.entries[line].margin.min(last)),
            Motion::LineEnd => (line, last),
            Motion::WordLeft => word_edge(next_word(self.cursor, false), false),
            Motion::WordRight => next_word(word_edge(self.cursor, true), true),
            Motion::WordEnd => word_edge(next_word(self.cursor, true), true),
        };
        self.reveal_cursor(0);
    }

    pub fn toggle_selection(&mut self, grain: Grain) {
        self.selection = match self.selection {
            Some((_, current)) if current == grain => None,
            other => Some((other.map_or(self.cursor, |(anchor, _)| anchor), grain)),
        };
    }

    /// The first and the last spot that are selected.
    fn bounds(&self, anchor: Spot, grain: Grain) -> (Spot, Spot) {
        let (first, last) = (anchor.min(self.cursor), anchor.max(self.cursor));
        match grain {
            Grain::Characters => (first, last),
            Grain::Block => ((first.0, first.1.min(last.1)), (last.0, first.1.max(last.1))),
            // A double click takes a whole path or address.
            Grain::Words => {
                (self.run(first, false, |it| self.class(it) != 0), self.run(last, true, |it| self.class(it) != 0))
            }
            Grain::Lines => {
                let start = (0..=first.0).rfind(|line| !self.entries[*line].continues).unwrap_or(0);
                ((start, 0), ((last.0..).find(|line| !self.is_continued(*line)).unwrap_or(last.0), usize::MAX - 1))
            }
        }
    }

    /// Gives the selected cells of any line.
    fn selector(&self, (anchor, grain): (Spot, Grain)) -> impl Fn(usize) -> Range<usize> {
        let (first, last) = self.bounds(anchor, grain);
        move |line| {
            let start = if line == first.0 || grain == Grain::Block { first.1 } else { 0 };
            let end = if line == last.0 || grain == Grain::Block { last.1 + 1 } else { usize::MAX };
            if (first.0..=last.0).contains(&line) { start.max(self.entries[line].margin)..end } else { 0..0 }
        }
    }

    pub fn selected_cells(&self) -> impl Fn(usize) -> Range<usize> {
        let selector = self.selection.map(|selection| self.selector(selection));
        move |line| selector.as_ref().map_or(0..0, |selector| selector(line))
    }

    /// The source text: wrapping adds no line breaks to it.
    pub fn selected_text(&self) -> String {
        let selection = self.selection.unwrap_or((self.cursor, Grain::Lines));
        let ((first, last), selector) = (self.bounds(selection.0, selection.1), self.selector(selection));
        let mut text = String::new();
        for index in first.0..=last.0 {
            if index > first.0 && (!self.entries[index].continues || selection.1 == Grain::Block) {
                text.truncate(text.trim_end_matches(' ').len());
                text.push('\n');
            }
            let (Wrapped { line, .. }, cells) = (&*self.line(index), selector(index));
            text.extend(line.cells.iter().take(cells.end).skip(cells.start).map(|cell| &line.text[cell.bytes.clone()]));
        }
        text
    }

    /// The query is plain text. It ignores case unless it has a capital.
    pub fn set_search(&mut self, query: &str, is_upward: bool) {
        let pattern =
            RegexBuilder::new(&regex::escape(query)).case_insensitive(!query.contains(char::is_uppercase)).build();
        self.search = pattern.ok().map(|pattern| (pattern, is_upward));
    }

    /// The cells of each match in a line.
    pub fn matches(&self, line: &Line) -> Vec<Range<usize>> {
        let cell_at = |byte: usize| line.cells.partition_point(|cell| cell.bytes.end <= byte);
        let found = self.search.iter().flat_map(|(pattern, _)| pattern.find_iter(&line.text));
        found.map(|found| cell_at(found.start())..cell_at(found.end() - 1) + 1).collect()
    }

    /// Goes to the next match, around the ends. False when there is none.
    pub fn find(&mut self, is_reversed: bool) -> bool {
        let Some((pattern, is_upward)) = &self.search else { return false };
        let (is_upward, count, (from, cell)) = (*is_upward != is_reversed, self.entries.len(), self.cursor);
        let in_line = |distance: usize| {
            let index = (if is_upward { from + count - distance } else { from + distance }) % count;
            pattern.find(&packed::plain(&self.packed[self.entries[index].bytes.clone()]))?;
            let starts = self.matches(&self.line(index).line).into_iter().map(|found| found.start);
            let mut beyond =
                starts.filter(|start| distance > 0 || if is_upward { *start < cell } else { *start > cell });
            Some((index, if is_upward { beyond.next_back() } else { beyond.next() }?))
        };
        let Some(found) = (0..=count).find_map(in_line) else { return false };
        self.cursor = found;
        self.reveal_cursor(self.height() / 2);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn over(text: &str, width: u16) -> CopyMode {
        CopyMode::of_terminal(text.into(), &Screen::default(), Size::new(width, 4))
    }

    #[test]
    fn a_selection_is_the_source_text_at_any_width() {
        let source = format!("first 漢字 line\n\n{}\nlast", "long ".repeat(10_000).trim_end());
        for width in [1, 2, 7, 80] {
            let mut copy = over(&source, width);
            copy.go_vertically(isize::MIN);
            copy.toggle_selection(Grain::Lines);
            copy.go_vertically(isize::MAX);
            assert!(copy.selected_text() == source, "width {width}");
        }
    }

    #[test]
    fn search_sees_through_styles_and_wraps_around() {
        let mut copy = over("a ne\x1b[31medle\x1b[0m\nnone\nNeedle b\n", 5);
        copy.set_search("needle", true);
        let found = [(); 3].map(|()| copy.find(false).then_some(copy.cursor));
        assert_eq!(found, [Some((2, 0)), Some((0, 2)), Some((2, 0))]);
    }

    #[test]
    fn the_cursor_stays_in_view() {
        use Motion::*;
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let text: String =
                (0..rng.usize(..60)).map(|_| ["word ", "\n", "漢", "--", "\x1b[1m"][rng.usize(..5)]).collect();
            let mut copy = over(&text, rng.u16(..12));
            for _ in 0..50 {
                match rng.u8(..4) {
                    0 => copy.go([Left, Right, WordLeft, WordRight, WordEnd, LineStart, LineEnd][rng.usize(..7)]),
                    1 => copy.go_vertically(rng.isize(-6..6)),
                    2 => copy.resize(Size::new(rng.u16(..12), rng.u16(..6))),
                    _ => copy.toggle_selection([Grain::Words, Grain::Block, Grain::Characters][rng.usize(..3)]),
                }
                copy.scroll(rng.isize(-3..3));
                assert!(copy.visible().iter().any(|(line, ..)| *line == copy.cursor.0), "seed {seed}");
                assert!(!copy.selected_text().contains('\x1b'));
            }
        }
    }
}
