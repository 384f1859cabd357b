//! What is selected in copy mode, and its text.

use std::ops::Range;

use super::words::CellClass;
use super::{CopyMode, Direction, Point};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SelectionUnit {
    Characters,
    Words,
    Lines,
    Block,
}

/// It reaches from its anchor to the cursor.
#[derive(Clone, Copy)]
pub struct Selection {
    anchor: Point,
    unit: SelectionUnit,
}

/// A selection grown to whole units. Both ends are in it.
#[derive(Clone, Copy)]
pub struct SelectedRange {
    first: Point,
    last: Point,
    is_block: bool,
}

impl CopyMode {
    pub fn start_selection(&mut self, unit: SelectionUnit) {
        self.selection = Some(Selection { anchor: self.cursor, unit });
    }

    pub fn toggle_selection(&mut self, unit: SelectionUnit) {
        match &mut self.selection {
            Some(selection) if selection.unit == unit => self.selection = None,
            Some(selection) => selection.unit = unit,
            None => self.start_selection(unit),
        }
    }

    pub fn selected_range(&self) -> Option<SelectedRange> {
        self.selection.map(|selection| self.range_of(selection))
    }

    fn range_of(&self, Selection { anchor, unit }: Selection) -> SelectedRange {
        let mut first = anchor.min(self.cursor);
        let mut last = anchor.max(self.cursor);
        match unit {
            SelectionUnit::Characters => {}
            SelectionUnit::Block => {
                first.cell = anchor.cell.min(self.cursor.cell);
                last.cell = anchor.cell.max(self.cursor.cell);
            }
            // A double click takes a whole path or address.
            SelectionUnit::Words => {
                first = self.skip_while(first, Direction::Backward, |class| class != CellClass::Blank);
                last = self.skip_while(last, Direction::Forward, |class| class != CellClass::Blank);
            }
            SelectionUnit::Lines => {
                while first.line > 0 && self.lines[first.line].is_continuation {
                    first.line -= 1;
                }
                while self.is_continued(last.line) {
                    last.line += 1;
                }
                first.cell = 0;
                last.cell = usize::MAX;
            }
        }
        SelectedRange { first, last, is_block: unit == SelectionUnit::Block }
    }

    /// The cells of one line that are in the range, without its margin.
    pub fn selected_cells(&self, SelectedRange { first, last, is_block }: SelectedRange, line: usize) -> Range<usize> {
        if line < first.line || line > last.line {
            return 0..0;
        }
        let start = if line == first.line || is_block { first.cell } else { 0 };
        let end = if line == last.line || is_block { last.cell.saturating_add(1) } else { usize::MAX };
        start.max(self.lines[line].margin)..end
    }

    /// Gives the source text, to which wrapping adds no line breaks. With no selection, it gives the cursor's line.
    pub fn selected_text(&self) -> String {
        let cursors_line = Selection { anchor: self.cursor, unit: SelectionUnit::Lines };
        let range = self.range_of(self.selection.unwrap_or(cursors_line));
        let mut text = String::new();
        for index in range.first.line..=range.last.line {
            if index > range.first.line && (!self.lines[index].is_continuation || range.is_block) {
                text.truncate(text.trim_end_matches(' ').len());
                text.push('\n');
            }
            let line = &self.line(index).line;
            let cells = self.selected_cells(range, index);
            for cell in line.cells.iter().take(cells.end).skip(cells.start) {
                text += &line.text[cell.bytes.clone()];
            }
        }
        text
    }
}
