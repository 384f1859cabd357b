//! A request for approval. It appears above the composer and never takes the keyboard.

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ws_api::request::RequestView;
use ws_api::session::SessionView;

use super::widgets::{boxed, fitted, padded, put_lines, take_bottom};
use crate::app::{App, ClickTarget, Focus, ShownRequest};
use crate::look::mark::Mark;
use crate::outer::Canvas;
use crate::text;
use crate::transcript::{choice_rows, request_rows};

/// At most this many of the session's other requests get a row each.
const MAX_OTHERS: usize = 3;

fn who_asks(session: &SessionView, request: &RequestView) -> String {
    format!("{} {}", session.agent(request.agent).map_or("", |agent| &agent.name), request.wish())
}

/// Takes its room from the bottom of `area`.
pub fn draw(app: &mut App, canvas: &mut Canvas, area: &mut Rect) {
    let Some(session) = app.subject() else { return };
    let focused = session.requests.iter().find(|request| app.focus == Focus::Question(request.id));
    let Some(request) = focused.or(session.requests.first()) else { return };
    let is_focused = focused.is_some();
    let theme = &app.look.theme;

    let mut targets = Vec::new();
    let mut others: Vec<_> = session.requests.iter().filter(|other| other.id != request.id).collect();
    others.truncate(MAX_OTHERS.min(usize::from(area.height / 4)));
    for (row, other) in take_bottom(area, others.len()).rows().zip(others) {
        let words = format!("{}: {}", who_asks(session, other), other.subject);
        fitted(&words, theme.muted).lead(["   ".into(), Mark::NeedsYou.span(theme), " ".into()]).draw(canvas, row);
        targets.push((row, ClickTarget::Question(other.id)));
    }

    let context = app.render_context(area.width.saturating_sub(4));
    let mut rows = request_rows(request, &context);
    let mut choices = choice_rows(request, &context);
    // A plan is what there is to read, so it may cover most of the conversation.
    let share = if request.is_plan { area.height - area.height / 4 } else { area.height / 2 };
    let max_height = if is_focused { area.height } else { share };
    let room = usize::from(max_height).saturating_sub(2).max(1);
    // The choices stay in view while the rest scrolls, if they leave it room.
    if choices.len() > room / 2 {
        rows.append(&mut choices);
    }
    let own = take_bottom(area, (rows.len() + choices.len()).min(room) + 2);
    let hidden = rows.len() + choices.len() - usize::from(own.height.saturating_sub(2));
    let above = if is_focused { app.question_scroll.min(hidden) } else { 0 };
    let below = hidden - above;

    // An offer holds nothing up, so it does not call for attention.
    let mark = if request.is_offer() { Mark::Idle } else { Mark::NeedsYou };
    let count = match session.requests.len() {
        1 => String::new(),
        count => format!("  {count} waiting"),
    };
    let title = text::fit(&who_asks(session, request), usize::from(own.width).saturating_sub(8 + count.len()));
    let title = Span::styled(title, mark.style(theme).bold());
    let top = Line::from(vec![mark.span(theme), " ".into(), title, Span::styled(count, theme.muted)]);
    let border = if is_focused { theme.accent } else { mark.style(theme) };
    let mut inner = padded(boxed(canvas, own, border, top, answer_keys(app, request, below)));
    put_lines(canvas, take_bottom(&mut inner, choices.len()), choices.into_iter().map(|row| row.line));
    put_lines(canvas, inner, rows.into_iter().skip(above).map(|row| row.line));
    targets.push((own, ClickTarget::Question(request.id)));

    app.last_frame.request = Some(ShownRequest { id: request.id, is_whole: below == 0 });
    app.question_scroll = above;
    app.last_frame.targets.extend(targets);
}

fn answer_keys(app: &App, request: &RequestView, lines_below: usize) -> Line<'static> {
    let theme = &app.look.theme;
    let mut line = Line::default();
    if lines_below > 0 {
        line.push_span(Span::styled(format!("↓ {}", text::count(lines_below, "more line")), theme.attention));
    }
    let mut add = |action: &str, word: &str| {
        if !line.spans.is_empty() {
            line.push_span("   ");
        }
        let keys = app.look.keymap.hint(action, app.contexts()).unwrap_or(format!("/{action}"));
        line.extend([Span::styled(keys, theme.accent), format!(" {word}").into()]);
    };
    let is_unread = lines_below > 0 && app.focus != Focus::Question(request.id);
    let (yes, no) = if is_unread {
        ("read all", "deny")
    } else if request.is_plan {
        ("choose", "deny")
    } else if request.choices.is_some() {
        ("answer", "decline")
    } else if request.is_offer() {
        ("allow", "dismiss")
    } else {
        ("approve", "deny")
    };
    add("approve", yes);
    if request.rule.is_some() {
        add("always", "always");
        // Only the sandbox's requests have an urgency, and only their rules make sense for every project.
        if request.urgency.is_some() {
            add("everywhere", "everywhere");
        }
    }
    add("deny", no);
    line
}
