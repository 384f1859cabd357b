//! How a diff looks, in a transcript, a request and a review.

use ratatui::style::Style;
use ratatui::text::Span;
use ws_api::Diff;

use super::rows::{Excerpt, RenderContext, Row, wrap};
use crate::text;

/// This many lines show until the person asks for details.
const SHOWN_LINES: usize = 10;

pub(super) fn diff_rows(diff: &Diff, indent: &'static str, context: &RenderContext) -> Vec<Row> {
    let hunks = text::harmless(&diff.hunks);
    // The first hunk's header says nothing that the row above does not.
    let after_header = hunks.split_once('\n').map_or("", |(_, rest)| rest);
    let excerpt = Excerpt::start_of(after_header, SHOWN_LINES, context);
    let mut code = String::new();
    for line in excerpt.text.lines() {
        if !line.starts_with('@') {
            code += line.get(1..).unwrap_or_default();
        }
        code.push('\n');
    }
    let highlighted = context.highlighter.lines_of_file(&code, &diff.path, context.theme);
    let mut rows = Vec::new();
    for (line, spans) in excerpt.text.lines().zip(highlighted) {
        rows.extend(diff_line(line, &spans, indent.into(), context));
    }
    rows.extend(context.more_lines_row(excerpt.hidden_lines));
    rows
}

/// Lays out one line of a patch. `spans` has its text after the sign.
pub fn diff_line(line: &str, spans: &[Span], gutter: Span<'static>, context: &RenderContext) -> Vec<Row> {
    let theme = context.theme;
    let (sign, background) = match line.bytes().next() {
        Some(b'+') => (Span::styled("+ ", theme.success), theme.added),
        Some(b'-') => (Span::styled("− ", theme.failure), theme.removed),
        Some(b'@') => (Span::styled("⋮ ", theme.muted), Style::new()),
        _ => ("  ".into(), Style::new()),
    };
    let blanks = [" ".repeat(gutter.width()).into(), "  ".into()];
    let mut rows = wrap(spans, &[gutter, sign], &blanks, context.width);
    if background.bg.is_some() {
        for Row { line, .. } in &mut rows {
            line.push_span(" ".repeat(context.width.saturating_sub(line.width())));
            // The gutter keeps its own background.
            for span in &mut line.spans[1..] {
                span.style = span.style.patch(background);
            }
        }
    }
    rows
}
