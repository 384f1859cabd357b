//! Rows of styled text, and the wrapping that makes them.

use std::cell::Cell;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;
use ws_agent::event::Millis;
use ws_agent::{SessionId, TerminalId};
use ws_mux::view::SessionView;

use super::Highlighter;
use crate::look::theme::Theme;
use crate::text;

/// What laying out needs to know.
#[derive(Clone, Copy)]
pub struct Pen<'a> {
    pub theme: &'a Theme,
    pub highlighter: &'a Highlighter,
    pub width: usize,
    pub is_detailed: bool,
    pub session: Option<&'a SessionView>,
    pub now: Millis,
    /// Set when a row shows a running clock.
    pub is_ticking: &'a Cell<bool>,
}

/// How a row follows the one before it in the source text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Joint {
    #[default]
    NewLine,
    Wrapped,
}

/// What a click on a row opens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Terminal(TerminalId),
    Agent(SessionId),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row {
    pub line: Line<'static>,
    /// Columns of decoration, which copying leaves out.
    pub margin: usize,
    pub joint: Joint,
    pub link: Option<Link>,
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
    let margin = first.iter().map(|span| span.content.width()).sum();
    let (mut index, mut span_start) = (0, 0);
    let row = |range: std::ops::Range<usize>| {
        let (mut pieces, joint) =
            if range.start == 0 { (first.to_vec(), Joint::NewLine) } else { (rest.to_vec(), Joint::Wrapped) };
        while let Some(span) = spans.get(index) {
            let span_end = span_start + span.content.len();
            pieces
                .push(Span::styled(whole[span_start.max(range.start)..span_end.min(range.end)].to_owned(), span.style));
            if span_end >= range.end {
                break;
            }
            (index, span_start) = (index + 1, span_end);
        }
        Row { line: pieces.into(), margin, joint, link: None }
    };
    text::wrap(&whole, width.saturating_sub(margin).max(2)).into_iter().map(row).collect()
}

/// Any text in one style, with `lead` before its first row and blanks before the others.
pub fn paragraph(text: &str, style: Style, lead: Span<'static>, width: usize) -> Vec<Row> {
    let blanks = [Span::raw(" ".repeat(lead.width()))];
    let mut lead = Some([lead]);
    let line = |line: &str| wrap(&[Span::styled(line, style)], lead.take().as_ref().unwrap_or(&blanks), &blanks, width);
    text::harmless(text).split('\n').flat_map(line).collect()
}
