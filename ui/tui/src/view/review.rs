//! The review: files on the left or above, and the diff of one of them. Attempts at one task stand side by side.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ws_api::review::{ChangedFile, Extent, ReviewKind};
use ws_api::session::SessionView;

use super::fleet_row::{checks_style, overlap_words};
use super::list::{self, Entry};
use super::review_diff::{self, Cursor};
use super::widgets::{dotted, fitted, horizontal_rule, padded, put, take_top, vertical_rule};
use crate::app::review::Review;
use crate::app::{App, ClickTarget};
use crate::look::mark::Mark;
use crate::outer::Canvas;
use crate::{figures, text};

const FILES_BESIDE_FROM: u16 = 110;
const LEAST_DIFF_WIDTH: u16 = 56;

fn title(extent: &Extent) -> String {
    let branch = extent.branch.as_deref().unwrap_or_default();
    match extent.kind {
        ReviewKind::Own => "This session's changes".into(),
        ReviewKind::Uncommitted => "All uncommitted changes".into(),
        ReviewKind::Worktree if let Some(base) = &extent.base => format!("Changes on {branch}, for {base}"),
        ReviewKind::Worktree => format!("Changes on {branch}"),
    }
}

/// Says where the review stands: its pull request, how it is being looked at, and how far the person has got.
fn summary(app: &App, review: &Review) -> Line<'static> {
    let theme = &app.look.theme;
    let mut parts = Vec::new();
    if let Some(session) = app.sessions.get(&review.agent).filter(|session| session.pull_request.is_some()) {
        parts.push(Span::styled(figures::checks(session), checks_style(session, theme)));
    }
    if review.view.is_only_new {
        parts.push(Span::styled("since your last look", theme.accent));
    }
    let files = text::count(review.files.len(), "file");
    let looked = app.looked_at(review.agent);
    match review.files.iter().filter(|file| looked.is_some_and(|looked| looked.is_marked(file))).count() {
        0 => parts.push(Span::styled(files, theme.muted)),
        seen => parts.push(Span::styled(format!("{seen} of {files} seen"), theme.muted)),
    }
    if !review.comments.is_empty() {
        parts.push(Span::styled(text::count(review.comments.len(), "comment"), theme.muted));
    }
    dotted(parts, theme.muted)
}

fn attempt_row(app: &App, attempt: &SessionView, width: u16) -> Line<'static> {
    let theme = &app.look.theme;
    let time = app.clock_of(&attempt.agents[0]);
    let right = [
        Span::styled(
            format!("{:>9} {:>12}  ", text::count(attempt.diff.files, "file"), figures::diff(attempt)),
            theme.muted,
        ),
        Span::styled(format!("{:<7}", figures::checks(attempt)), checks_style(attempt, theme)),
        Span::styled(format!("{time:>6} {:>8}", text::dollars(attempt.cost_usd)), theme.muted),
    ];
    let lead = [Mark::of_session(attempt).span(theme), Span::styled(format!(" {} ", attempt.id), theme.muted)];
    fitted(&figures::worker(attempt), Style::new()).lead(lead).right(right).line(width.min(90))
}

fn file_entry(app: &App, review: &Review, index: usize, width: u16) -> Entry<'static> {
    let theme = &app.look.theme;
    let file = &review.files[index];
    let is_seen = app.looked_at(review.agent).is_some_and(|looked| looked.is_marked(file));
    let last_look = &review.view.last_look;
    let sign = if is_seen {
        Span::styled("✓ ", theme.success)
    } else if !last_look.is_empty() && !last_look.has_file(file) {
        Span::styled("• ", theme.accent)
    } else {
        "  ".into()
    };
    let counts = [
        Span::styled(format!("+{}", file.added), theme.success),
        Span::styled(format!(" −{}", file.removed), theme.failure),
    ];
    // The end of a path says most.
    let room = usize::from(width).saturating_sub(counts.iter().map(Span::width).sum::<usize>() + 3);
    let mut name = if file.old_path.is_some() { format!("→ {}", file.path) } else { file.path.clone() };
    while Span::raw(&name).width() > room
        && let Some((_, rest)) = name.trim_start_matches("…/").split_once('/')
    {
        name = format!("…/{rest}");
    }
    let line = fitted(&name, if is_seen { theme.muted } else { Style::new() }).lead([sign]).right(counts).line(width);
    Entry { line, target: Some(ClickTarget::File(index)), is_selected: index == review.file, is_active: false }
}

/// Takes the room for the list of files from `area`.
fn room_for_files(app: &App, canvas: &mut Canvas, area: &mut Rect, count: usize, diffs: u16) -> Rect {
    let theme = &app.look.theme;
    if area.width >= FILES_BESIDE_FROM + (diffs.clamp(1, 2) - 1) * LEAST_DIFF_WIDTH {
        let own = Rect { width: (area.width / 4).min(48), ..*area };
        vertical_rule(canvas, own.right(), *area, theme.border);
        area.x = own.right() + 1;
        area.width -= own.width + 1;
        return own;
    }
    let own = take_top(area, count.min(4));
    horizontal_rule(canvas, padded(take_top(area, 1)), theme.border);
    own
}

pub fn draw(app: &mut App, canvas: &mut Canvas) {
    let Some(review) = &app.review else { return };
    let theme = &app.look.theme;
    let mut area = app.geometry.body;
    fitted(&title(&review.extent), Style::new().bold())
        .right(summary(app, review).spans)
        .draw(canvas, padded(take_top(&mut area, 1)));
    let overlap = app.sessions.get(&review.agent).and_then(|session| overlap_words(app, session));
    for note in review.notes.iter().chain(&overlap.map(|words| format!("It has changed the {words}"))) {
        let row = padded(take_top(&mut area, 1));
        put(canvas, row, Span::styled(text::fit(note, row.width.into()), theme.attention));
    }
    let attempts = app.attempts_beside(review.agent);
    let entry = |attempt: &&SessionView| Entry {
        line: attempt_row(app, attempt, padded(area).width),
        is_selected: attempt.id == review.agent,
        ..Entry::default()
    };
    let entries = attempts.iter().map(entry).collect();
    let attempt_rows = attempts.len().min(usize::from(area.height / 4));
    list::draw(canvas, take_top(&mut area, attempt_rows), entries, theme.selection);
    horizontal_rule(canvas, padded(take_top(&mut area, 1)), theme.border);
    let Some(file) = review.shown_file() else {
        let words =
            if review.files.is_empty() { "Nothing has changed." } else { "Nothing has changed since your last look." };
        return put(canvas, padded(area), Span::styled(words, theme.muted));
    };

    let list_area = room_for_files(app, canvas, &mut area, review.shown_files().count(), attempts.len() as u16);
    let entries = review.shown_files().map(|index| file_entry(app, review, index, padded(list_area).width)).collect();
    let mut targets = list::draw(canvas, list_area, entries, theme.selection);
    // The list beside it may have room only for the end of the path.
    if list_area.y == area.y {
        fitted(&file.path, Style::new().bold()).draw(canvas, padded(take_top(&mut area, 1)));
    }
    let own_area = draw_other_attempts(app, canvas, area, review, file);
    let cursor = Cursor { review, line: review.line };
    let rows = review_diff::draw(app, canvas, padded(own_area), file, &review.shown_lines, Some(cursor));
    targets.extend(rows.into_iter().map(|(row, line)| (row, ClickTarget::Line(line))));
    app.last_frame.targets.extend(targets);
}

/// Draws what as many others as fit have made of the same file, and gives the room that is left for this one's.
fn draw_other_attempts(app: &App, canvas: &mut Canvas, mut area: Rect, review: &Review, file: &ChangedFile) -> Rect {
    let theme = &app.look.theme;
    let attempts = app.attempts_beside(review.agent);
    let count = attempts.len().min((area.width / LEAST_DIFF_WIDTH).into());
    if count < 2 {
        return area;
    }
    let own_place = attempts.iter().position(|attempt| attempt.id == review.agent).unwrap_or(0);
    let mut own_area = area;
    for (left, attempt) in (1..=count as u16).rev().zip(&attempts[(own_place + 1).saturating_sub(count)..]) {
        let mut column = Rect { width: area.width / left - u16::from(left > 1), ..area };
        if left > 1 {
            vertical_rule(canvas, column.right(), area, theme.border);
            area.x += column.width + 1;
            area.width -= column.width + 1;
        }
        let is_own = attempt.id == review.agent;
        let heading = format!("{} {}", attempt.id, figures::worker(attempt));
        fitted(&heading, if is_own { theme.accent.bold() } else { theme.muted })
            .draw(canvas, padded(take_top(&mut column, 1)));
        match review.other_attempts.get(&attempt.id).map(|files| files.iter().find(|other| other.path == file.path)) {
            _ if is_own => own_area = column,
            None => {}
            Some(None) => put(canvas, padded(column), Span::styled("It has not changed this file.", theme.muted)),
            Some(Some(other)) => {
                // It scrolls with this one's cursor.
                let first = review.line.saturating_sub(usize::from(column.height) / 2);
                let first = first.min(other.lines.len().saturating_sub(column.height.into()));
                let lines: Vec<_> = (first..other.lines.len()).take(column.height.into()).collect();
                review_diff::draw(app, canvas, padded(column), other, &lines, None);
            }
        }
    }
    own_area
}
