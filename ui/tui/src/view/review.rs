//! The review: files on the left or above, and the diff of one of them.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ws_mux::protocol::Scope;

use super::rail::{self, Entry};
use super::{padded, put, spread, take_top, vertical_rule};
use crate::app::review::{File, Review};
use crate::app::{App, Target};
use crate::outer::Canvas;
use crate::text;
use crate::transcript::{Row, diff_line, paragraph};

const FILES_BESIDE_FROM: u16 = 110;

pub fn draw(app: &mut App, canvas: &mut Canvas) {
    let (Some(review), theme, mut area) = (&app.review, &app.look.theme, app.plan.body) else { return };
    let what = match &review.scope {
        Scope::Own => "This session's changes".into(),
        Scope::Uncommitted => "All uncommitted changes".into(),
        Scope::Worktree { branch, base: Some(base) } => format!("Changes on {branch}, for {base}"),
        Scope::Worktree { branch, base: None } => format!("Changes on {branch}"),
    };
    let counts =
        format!("{} · {}", text::count(review.files.len(), "file"), text::count(review.comments.len(), "comment"));
    let title = padded(take_top(&mut area, 1));
    put(
        canvas,
        title,
        spread(Vec::new(), &what, Style::new().bold(), vec![Span::styled(counts, theme.muted)], title.width),
    );
    for note in &review.notes {
        let row = padded(take_top(&mut area, 1));
        put(canvas, row, Span::styled(text::fit(note, row.width.into()), theme.attention));
    }
    let rule = |canvas: &mut Canvas, row: Rect| {
        put(canvas, padded(row), Span::styled("─".repeat(row.width.into()), theme.border))
    };
    rule(canvas, take_top(&mut area, 1));
    let Some(file) = review.files.get(review.file) else {
        return put(canvas, padded(area), Span::styled("Nothing has changed.", theme.muted));
    };

    let list = if area.width >= FILES_BESIDE_FROM {
        let list = Rect { width: (area.width / 4).min(48), ..area };
        vertical_rule(canvas, list.right(), area, theme.border);
        (area.x, area.width) = (list.right() + 1, area.width - list.width - 1);
        list
    } else {
        let list = take_top(&mut area, review.files.len().min(4));
        rule(canvas, take_top(&mut area, 1));
        list
    };
    let entry = |(index, file): (usize, &File)| {
        let counts = vec![
            Span::styled(format!("+{}", file.count('+')), theme.success),
            Span::styled(format!(" −{}", file.count('-')), theme.failure),
        ];
        let line = spread(Vec::new(), &file.path, Style::new(), counts, padded(list).width);
        Entry { line, target: Some(Target::File(index)), is_selected: index == review.file, is_active: false }
    };
    let mut targets = rail::list(canvas, list, review.files.iter().enumerate().map(entry).collect(), theme.selection);
    let area = padded(area);
    for (row, (line, shown)) in area.rows().zip(diff(app, review, file, area)) {
        put(canvas, row, shown.line);
        targets.push((row, Target::Line(line)));
    }
    app.shown.targets.extend(targets);
}

/// The rows around the cursor, each with the line that it belongs to.
fn diff(app: &App, review: &Review, file: &File, area: Rect) -> Vec<(usize, Row)> {
    let (pen, theme, height) = (app.pen(area.width), &app.look.theme, usize::from(area.height));
    let first = review.line.saturating_sub(height / 2).min(file.lines.len().saturating_sub(height));
    let lines: Vec<_> =
        file.lines.iter().skip(first).take(height).map(|(number, line)| (number, text::fit(line, 2000))).collect();
    let code: String = lines
        .iter()
        .map(|(number, line)| format!("{}\n", line.get(1..).filter(|_| number.is_some()).unwrap_or_default()))
        .collect();
    let highlighted = pen.highlighter.lines(&code, file.path.rsplit(['.', '/']).next().unwrap_or_default(), theme);
    let mut rows = Vec::new();
    for (index, ((number, line), spans)) in (first..).zip(lines.iter().zip(highlighted)) {
        let gutter = format!(
            "{}{:>5} ",
            if index == review.line { "›" } else { " " },
            number.map(|it| it.to_string()).unwrap_or_default()
        );
        let gutter =
            Span::styled(gutter, if index == review.line { theme.accent.patch(theme.selection) } else { theme.muted });
        let own = match number {
            Some(_) => diff_line(line, &spans, gutter, &pen),
            None => vec![Line::from(vec![gutter, Span::styled(line.clone(), theme.muted)]).into()],
        };
        let comment = file.anchor(index).and_then(|anchor| review.comments.get(&anchor));
        let comment = comment
            .into_iter()
            .flat_map(|said| paragraph(said, theme.attention, Span::styled("       ◆ ", theme.attention), pen.width));
        rows.extend(own.into_iter().chain(comment).map(|row| (index, row)));
    }
    // Wrapped lines and comments may have pushed the cursor off the bottom.
    let cursor_end = rows.iter().rposition(|(index, _)| *index == review.line).map_or(0, |at| at + 1);
    rows.split_off(cursor_end.saturating_sub(height))
}
