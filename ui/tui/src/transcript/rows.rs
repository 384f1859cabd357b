//! Rows of styled text, and the wrapping that makes them.

use std::cell::Cell;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ws_api::session::SessionView;
use ws_api::{Millis, SessionId, TerminalId};

use super::Highlighter;
use crate::look::theme::Theme;
use crate::text;

/// What laying out needs to know.
#[derive(Clone, Copy)]
pub struct RenderContext<'a> {
    pub theme: &'a Theme,
    pub highlighter: &'a Highlighter,
    pub width: usize,
    /// Thinking and output are shown whole.
    pub is_detailed: bool,
    pub session: Option<&'a SessionView>,
    pub now: Millis,
    /// Laying out sets this when a row shows a running clock.
    pub is_ticking: &'a Cell<bool>,
}

impl RenderContext<'_> {
    /// The row that stands for lines that are left out, if any are.
    pub(super) fn more_lines_row(&self, hidden: usize) -> Option<Row> {
        if hidden == 0 {
            return None;
        }
        Some(Line::styled(format!("    … {}", text::count(hidden, "more line")), self.theme.muted).into())
    }
}

/// The part of a text that shows until the person asks for details.
pub(super) struct Excerpt<'a> {
    pub text: &'a str,
    pub hidden_lines: usize,
}

impl<'a> Excerpt<'a> {
    pub fn start_of(text: &'a str, max_lines: usize, context: &RenderContext) -> Self {
        match text.match_indices('\n').nth(max_lines - 1) {
            Some((end, _)) if !context.is_detailed => {
                Self { text: &text[..end], hidden_lines: text[end + 1..].lines().count() }
            }
            _ => Self { text, hidden_lines: 0 },
        }
    }
}

/// What a click on a row opens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowTarget {
    Terminal(TerminalId),
    Agent(SessionId),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row {
    pub line: Line<'static>,
    /// Columns of decoration, which copying leaves out.
    pub margin: usize,
    /// It goes on from the row before, with no line break in the source text.
    pub is_continuation: bool,
    pub target: Option<RowTarget>,
}

impl Row {
    pub fn text(&self) -> String {
        self.line.to_string()
    }
}

impl From<Line<'static>> for Row {
    fn from(line: Line<'static>) -> Self {
        Self { line, ..Self::default() }
    }
}

/// Wraps one line of harmless spans. `first` starts its first row, and `rest`, which is as wide, the others.
pub fn wrap(spans: &[Span], first: &[Span<'static>], rest: &[Span<'static>], width: usize) -> Vec<Row> {
    let whole: String = spans.iter().map(|span| &*span.content).collect();
    let margin = first.iter().map(Span::width).sum();
    let mut rows = Vec::new();
    let mut span_index = 0;
    let mut span_start = 0;
    for range in text::wrap(&whole, width.saturating_sub(margin).max(2)) {
        let is_continuation = range.start > 0;
        let mut pieces = if is_continuation { rest.to_vec() } else { first.to_vec() };
        while let Some(span) = spans.get(span_index) {
            let span_end = span_start + span.content.len();
            let piece = &whole[span_start.max(range.start)..span_end.min(range.end)];
            pieces.push(Span::styled(piece.to_owned(), span.style));
            if span_end >= range.end {
                break;
            }
            span_index += 1;
            span_start = span_end;
        }
        rows.push(Row { line: pieces.into(), margin, is_continuation, target: None });
    }
    rows
}

/// Lays out any text in one style, with `lead` before its first row and blanks before the others.
pub fn paragraph(text: &str, style: Style, lead: Span<'static>, width: usize) -> Vec<Row> {
    let blanks = [Span::raw(" ".repeat(lead.width()))];
    let lead = [lead];
    let mut rows = Vec::new();
    for line in text::harmless(text).split('\n') {
        let first = if rows.is_empty() { &lead } else { &blanks };
        rows.extend(wrap(&[Span::styled(line, style)], first, &blanks, width));
    }
    rows
}

#[cfg(test)]
pub(super) fn with_plain_context<T>(width: usize, work: impl FnOnce(&RenderContext) -> T) -> T {
    work(&RenderContext {
        theme: &Theme::default(),
        highlighter: &Highlighter::default(),
        width,
        is_detailed: false,
        session: None,
        now: 0,
        is_ticking: &Cell::default(),
    })
}
