//! The columns of a Markdown table.

use ratatui::text::Span;

use super::markdown::Spans;
use super::rows::wrap;

const GAP: usize = 2;
const MIN_WRAPPED_WIDTH: usize = 4;

#[derive(Clone, Default)]
pub struct Table {
    /// The width of each column's widest cell.
    pub widest: Vec<usize>,
    /// The cells of the row that is being read.
    pub cells: Vec<Spans>,
}

impl Table {
    /// The widest columns are narrowed, so that the table fits in `room`.
    pub fn widths(&self, room: usize) -> Vec<usize> {
        let total = |cap: usize| self.widest.iter().map(|width| cap.min(*width) + GAP).sum::<usize>();
        let caps: Vec<usize> = (MIN_WRAPPED_WIDTH..=room).collect();
        let cap = MIN_WRAPPED_WIDTH + caps.partition_point(|cap| total(*cap) <= room).saturating_sub(1);
        self.widest.iter().map(|width| cap.min(*width)).collect()
    }

    pub fn rule(&self, room: usize) -> String {
        let total: usize = self.widths(room).iter().map(|width| width + GAP).sum();
        "─".repeat(total.saturating_sub(GAP).min(room))
    }

    /// Gives the lines of the row that has been read.
    pub fn take_row(&mut self, room: usize) -> Vec<Spans> {
        let widths = self.widths(room);
        let cells = std::mem::take(&mut self.cells);
        let wrapped: Vec<_> = cells.iter().zip(&widths).map(|(cell, width)| wrap(cell, &[], &[], *width)).collect();
        let mut lines = Vec::new();
        for line in 0..wrapped.iter().map(Vec::len).max().unwrap_or(0) {
            let mut spans = Vec::new();
            for (cell, width) in wrapped.iter().zip(&widths) {
                let part = cell.get(line).map(|row| row.line.clone()).unwrap_or_default();
                let padding = " ".repeat((width + GAP).saturating_sub(part.width()));
                spans.extend(part.spans);
                spans.push(Span::raw(padding));
            }
            spans.pop();
            lines.push(spans);
        }
        lines
    }
}
