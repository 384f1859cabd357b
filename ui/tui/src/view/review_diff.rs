//! One file's diff in a review: its code in colour, the words that changed, what was searched for, and comments.

use std::ops::Range;

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ws_api::review::{ChangedFile, DiffLine};

use super::widgets::put;
use crate::app::App;
use crate::app::review::{Anchor, Review};
use crate::outer::Canvas;
use crate::text;
use crate::transcript::{diff_line, paragraph};

/// A longer line is cut, since it could fill the screen many times over.
const MAX_LINE_WIDTH: usize = 2000;

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub review: &'a Review,
    /// The index of its line in the file.
    pub line: usize,
}

/// Gives the file's own lines as code, and leaves the others empty.
fn code_of<'a>(lines: impl Iterator<Item = &'a DiffLine>) -> String {
    let mut code = String::new();
    for line in lines {
        if line.number.is_some() {
            code += &text::fit(&line.text, MAX_LINE_WIDTH);
        }
        code.push('\n');
    }
    code
}

/// Adds `style` to a range of the bytes that `spans` have together.
fn emphasise(spans: Vec<Span<'static>>, range: Range<usize>, style: Style) -> Vec<Span<'static>> {
    let mut pieces = Vec::new();
    let mut offset = 0;
    for span in spans {
        let within = |at: usize| span.content.floor_char_boundary(at.saturating_sub(offset));
        let (start, end) = (within(range.start), within(range.end));
        for (part, added) in [(0..start, Style::new()), (start..end, style), (end..span.content.len(), Style::new())] {
            if !part.is_empty() {
                pieces.push(Span::styled(span.content[part].to_owned(), span.style.patch(added)));
            }
        }
        offset += span.content.len();
    }
    pieces
}

fn marked(mut spans: Vec<Span<'static>>, line: &DiffLine, query: &str) -> Vec<Span<'static>> {
    // Tabs and control characters are drawn as something else, which moves all that follows.
    let drawn_at = |at: usize| text::fit(line.text.get(..at).unwrap_or_default(), MAX_LINE_WIDTH).len();
    for word in &line.changed_words {
        spans = emphasise(spans, drawn_at(word.start)..drawn_at(word.end), Style::new().bold().underlined());
    }
    let drawn: String = spans.iter().map(|span| span.content.to_ascii_lowercase()).collect();
    for (at, found) in drawn.match_indices(&query.to_ascii_lowercase()).filter(|_| !query.is_empty()).take(50) {
        spans = emphasise(spans, at..at + found.len(), Style::new().reversed());
    }
    spans
}

/// `shown` has the indexes of the lines that may be drawn. It gives the index of the line that each row belongs to.
pub fn draw(
    app: &App,
    canvas: &mut Canvas,
    area: Rect,
    file: &ChangedFile,
    shown: &[usize],
    cursor: Option<Cursor>,
) -> Vec<(Rect, usize)> {
    let context = app.render_context(area.width);
    let theme = context.theme;
    let height = usize::from(area.height);
    let cursor_line = cursor.map(|cursor| cursor.line);
    let place = shown.partition_point(|index| Some(*index) < cursor_line);
    let first = place.saturating_sub(height / 2).min(shown.len().saturating_sub(height));
    let shown = &shown[first..shown.len().min(first + height)];
    let highlighted =
        context.highlighter.lines_of_file(&code_of(shown.iter().map(|index| &file.lines[*index])), &file.path, theme);
    let query = cursor.map_or("", |cursor| &cursor.review.view.query);

    let mut rows: Vec<(usize, Line)> = Vec::new();
    for (&index, spans) in shown.iter().zip(highlighted) {
        let line = &file.lines[index];
        if rows.last().is_some_and(|(before, _)| before + 1 != index) {
            rows.push((index, Line::styled("     ⋮", theme.muted)));
        }
        let number = line.number.map(|number| number.to_string()).unwrap_or_default();
        let gutter = if Some(index) == cursor_line {
            Span::styled(format!("›{number:>5} "), theme.accent.patch(theme.selection))
        } else {
            Span::styled(format!(" {number:>5} "), theme.muted)
        };
        let mut own = if line.number.is_some() {
            diff_line(&line.with_sign(), &marked(spans.to_vec(), line, query), gutter, &context)
        } else {
            let words = text::fit(&line.text, context.width.saturating_sub(gutter.width()));
            vec![Line::from(vec![gutter, Span::styled(words, theme.muted)]).into()]
        };
        if let Some(comment) = cursor.and_then(|cursor| cursor.review.comments.get(&Anchor::new(file, line))) {
            own.extend(paragraph(comment, theme.attention, Span::styled("       ◆ ", theme.attention), context.width));
        }
        rows.extend(own.into_iter().map(|row| (index, row.line)));
    }
    // Wrapped lines and comments may have pushed the cursor off the bottom.
    let cursor_end = rows.iter().rposition(|(index, _)| Some(*index) == cursor_line).map_or(0, |at| at + 1);
    let mut drawn = Vec::new();
    for (row, (index, line)) in area.rows().zip(rows.into_iter().skip(cursor_end.saturating_sub(height))) {
        put(canvas, row, line);
        drawn.push((row, index));
    }
    drawn
}
