//! The reader's place in a transcript, and the rows that are in view from there.

use ws_api::transcript::ItemId;

use super::{DRAFT, RenderContext, Row, Transcript};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RowPosition {
    pub item: ItemId,
    pub row: usize,
}

struct PlacedRow {
    position: RowPosition,
    row: Row,
}

/// Every row that is loaded.
pub struct AllRows {
    pub rows: Vec<Row>,
    /// The index of the one at the top of the view.
    pub top: usize,
}

/// A row's letters and digits, which stay the same however it is wrapped.
fn letter_count(row: &Row) -> usize {
    row.text().chars().filter(|character| character.is_alphanumeric()).count()
}

impl Transcript {
    /// Gives the top of the view, and first brings the anchor in line with the rows as they are now.
    fn top(&mut self, height: usize, context: &RenderContext) -> RowPosition {
        self.adopt_width(context);
        let Some(mut anchor) = self.anchor else { return self.last_page(height, context) };
        // An anchor that was in a draft may lie past the first item that came of it.
        while let Some(next) = self.item_after(anchor.item)
            && let Some(row) = anchor.row.checked_sub(self.rows(anchor.item, context).len())
        {
            anchor = RowPosition { item: next, row };
        }
        self.anchor = Some(anchor);
        anchor
    }

    /// Lays out for a new width, and keeps the same words at the top.
    fn adopt_width(&mut self, context: &RenderContext) {
        if self.width == context.width {
            return;
        }
        let mut letters_above = 0;
        if let Some(anchor) = self.anchor {
            let old_rows = self.rows(anchor.item, &RenderContext { width: self.width, ..*context });
            letters_above = old_rows.iter().take(anchor.row).map(letter_count).sum();
        }
        self.width = context.width;
        self.forget_layout();
        let Some(anchor) = self.anchor.filter(|_| letters_above > 0) else { return };
        let mut letters = 0;
        let is_above = |row: &&Row| {
            letters += letter_count(row);
            letters <= letters_above
        };
        let row = self.rows(anchor.item, context).iter().take_while(is_above).count();
        self.anchor = Some(RowPosition { row, ..anchor });
    }

    /// The position `count` rows above `from`, or the first there is.
    fn rows_above(&mut self, mut from: RowPosition, mut count: usize, context: &RenderContext) -> RowPosition {
        while count > from.row {
            let Some(earlier) = self.item_before(from.item) else { return RowPosition { row: 0, ..from } };
            count -= from.row;
            from = RowPosition { item: earlier, row: self.rows(earlier, context).len() };
        }
        RowPosition { row: from.row - count, ..from }
    }

    /// The top of the view when it shows the end.
    fn last_page(&mut self, height: usize, context: &RenderContext) -> RowPosition {
        let item = self.last_item().unwrap_or(DRAFT);
        let end = RowPosition { item, row: self.rows(item, context).len() };
        self.rows_above(end, height, context)
    }

    fn rows_from(&mut self, from: RowPosition, count: usize, context: &RenderContext) -> Vec<PlacedRow> {
        let mut found = Vec::new();
        let mut next = Some(from);
        while found.len() < count
            && let Some(RowPosition { item, row: first }) = next
        {
            for (index, row) in self.rows(item, context).iter().enumerate().skip(first).take(count - found.len()) {
                found.push(PlacedRow { position: RowPosition { item, row: index }, row: row.clone() });
            }
            next = self.item_after(item).map(|item| RowPosition { item, row: 0 });
        }
        found
    }

    fn start(&self) -> RowPosition {
        RowPosition { item: self.first_item().unwrap_or(DRAFT), row: 0 }
    }

    /// Moves the view by `rows`, down for a positive number. At the end it follows new output again.
    pub fn scroll(&mut self, rows: isize, height: usize, context: &RenderContext) {
        let top = self.top(height, context);
        let end = self.last_page(height, context);
        let moved = match rows {
            isize::MAX => end,
            isize::MIN => self.start(),
            _ if rows < 0 => self.rows_above(top, rows.unsigned_abs(), context),
            _ => self.rows_from(top, rows.unsigned_abs() + 1, context).pop().map_or(end, |last| last.position),
        };
        self.anchor = (moved < end).then_some(moved);
        self.has_news_below &= self.is_scrolled();
    }

    pub fn visible(&mut self, height: usize, context: &RenderContext) -> Vec<Row> {
        let top = self.top(height, context);
        self.rows_from(top, height, context).into_iter().map(|placed| placed.row).collect()
    }

    pub fn all_rows(&mut self, height: usize, context: &RenderContext) -> AllRows {
        let top = self.top(height, context);
        let placed = self.rows_from(self.start(), usize::MAX, context);
        AllRows {
            top: placed.partition_point(|placed| placed.position < top),
            rows: placed.into_iter().map(|placed| placed.row).collect(),
        }
    }
}
