//! The review: files on the left or above, and the diff of one of them.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ws_api::review::{ChangedFile, DiffLine, Extent, ReviewKind};

use super::list::{self, Entry};
use super::widgets::{fitted, horizontal_rule, padded, put, take_top, vertical_rule};
use crate::app::review::{Anchor, Review};
use crate::app::{App, ClickTarget};
use crate::outer::Canvas;
use crate::text;
use crate::transcript::{diff_line, paragraph};

const FILES_BESIDE_FROM: u16 = 110;
/// A longer line is cut, since it could fill the screen many times over.
const MAX_LINE_WIDTH: usize = 2000;

/// A row of the diff or of a comment.
struct DiffRow {
    /// The index of the file's line that it belongs to.
    line_index: usize,
    line: Line<'static>,
}

fn title(extent: &Extent) -> String {
    let branch = extent.branch.as_deref().unwrap_or_default();
    match extent.kind {
        ReviewKind::Own => "This session's changes".into(),
        ReviewKind::Uncommitted => "All uncommitted changes".into(),
        ReviewKind::Worktree if let Some(base) = &extent.base => format!("Changes on {branch}, for {base}"),
        ReviewKind::Worktree => format!("Changes on {branch}"),
    }
}

pub fn draw(app: &mut App, canvas: &mut Canvas) {
    let Some(review) = &app.review else { return };
    let theme = &app.look.theme;
    let mut area = app.geometry.body;
    let counts =
        format!("{} · {}", text::count(review.files.len(), "file"), text::count(review.comments.len(), "comment"));
    fitted(&title(&review.extent), Style::new().bold())
        .right([Span::styled(counts, theme.muted)])
        .draw(canvas, padded(take_top(&mut area, 1)));
    for note in &review.notes {
        let row = padded(take_top(&mut area, 1));
        put(canvas, row, Span::styled(text::fit(note, row.width.into()), theme.attention));
    }
    horizontal_rule(canvas, padded(take_top(&mut area, 1)), theme.border);
    let Some(file) = review.files.get(review.file) else {
        return put(canvas, padded(area), Span::styled("Nothing has changed.", theme.muted));
    };

    let list_area;
    if area.width >= FILES_BESIDE_FROM {
        list_area = Rect { width: (area.width / 4).min(48), ..area };
        vertical_rule(canvas, list_area.right(), area, theme.border);
        area.x = list_area.right() + 1;
        area.width -= list_area.width + 1;
    } else {
        list_area = take_top(&mut area, review.files.len().min(4));
        horizontal_rule(canvas, padded(take_top(&mut area, 1)), theme.border);
    }
    let mut entries = Vec::new();
    for (index, file) in review.files.iter().enumerate() {
        let added = Span::styled(format!("+{}", file.added), theme.success);
        let removed = Span::styled(format!(" −{}", file.removed), theme.failure);
        let line = fitted(&file.path, Style::new()).right([added, removed]).line(padded(list_area).width);
        let target = Some(ClickTarget::File(index));
        entries.push(Entry { line, target, is_selected: index == review.file, is_active: false });
    }
    let mut targets = list::draw(canvas, list_area, entries, theme.selection);
    let area = padded(area);
    for (row, shown) in area.rows().zip(rows_around_cursor(app, review, file, area)) {
        put(canvas, row, shown.line);
        targets.push((row, ClickTarget::Line(shown.line_index)));
    }
    app.last_frame.targets.extend(targets);
}

/// Gives the file's own lines as code, and leaves the others empty.
fn code_of(lines: &[DiffLine]) -> String {
    let mut code = String::new();
    for line in lines {
        if line.number.is_some() {
            code += &text::fit(&line.text, MAX_LINE_WIDTH);
        }
        code.push('\n');
    }
    code
}

fn rows_around_cursor(app: &App, review: &Review, file: &ChangedFile, area: Rect) -> Vec<DiffRow> {
    let context = app.render_context(area.width);
    let theme = context.theme;
    let height = usize::from(area.height);
    let first = review.line.saturating_sub(height / 2).min(file.lines.len().saturating_sub(height));
    let lines = &file.lines[first..file.lines.len().min(first + height)];
    let highlighted = context.highlighter.lines_of_file(&code_of(lines), &file.path, theme);
    let mut rows = Vec::new();
    for (line_index, (line, spans)) in (first..).zip(lines.iter().zip(highlighted)) {
        let number = line.number.map(|number| number.to_string()).unwrap_or_default();
        let gutter = if line_index == review.line {
            Span::styled(format!("›{number:>5} "), theme.accent.patch(theme.selection))
        } else {
            Span::styled(format!(" {number:>5} "), theme.muted)
        };
        let mut own = if line.number.is_some() {
            diff_line(&line.with_sign(), &spans, gutter, &context)
        } else {
            vec![Line::from(vec![gutter, Span::styled(text::fit(&line.text, MAX_LINE_WIDTH), theme.muted)]).into()]
        };
        if let Some(comment) = review.comments.get(&Anchor::new(file, line)) {
            own.extend(paragraph(comment, theme.attention, Span::styled("       ◆ ", theme.attention), context.width));
        }
        rows.extend(own.into_iter().map(|row| DiffRow { line_index, line: row.line }));
    }
    // Wrapped lines and comments may have pushed the cursor off the bottom.
    let cursor_end = rows.iter().rposition(|row| row.line_index == review.line).map_or(0, |at| at + 1);
    rows.split_off(cursor_end.saturating_sub(height))
}
