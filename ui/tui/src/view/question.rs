//! A request for approval. It appears above the composer and never takes the keyboard.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ws_mux::view::RequestView;

use super::{boxed, padded, put, spread, take_bottom};
use crate::app::{App, Focus, Target};
use crate::look::mark::Mark;
use crate::outer::Canvas;
use crate::text;
use crate::transcript::question_rows;

const MAX_OTHERS: usize = 3;

/// Takes its room from the bottom of `area`.
pub fn draw(app: &mut App, canvas: &mut Canvas, area: &mut Rect) {
    let Some(session) = app.subject() else { return };
    let focused = session.requests.iter().find(|request| app.focus == Focus::Question(request.id));
    let Some(request) = focused.or(session.requests.first()) else { return };
    let theme = &app.look.theme;
    let asks = |request: &RequestView| {
        format!("{} {}", session.agent(request.agent).map_or("", |agent| &agent.name), request.wish())
    };

    let mut targets = Vec::new();
    let others: Vec<_> = session
        .requests
        .iter()
        .filter(|other| other.id != request.id)
        .take(MAX_OTHERS.min(usize::from(area.height / 4)))
        .collect();
    for (row, other) in take_bottom(area, others.len()).rows().zip(others) {
        let words = format!("{}: {}", asks(other), other.subject);
        put(
            canvas,
            row,
            spread(
                vec!["   ".into(), Mark::NeedsYou.span(theme), " ".into()],
                &words,
                theme.muted,
                Vec::new(),
                row.width,
            ),
        );
        targets.push((row, Target::Question(other.id)));
    }

    let rows = question_rows(request, &app.pen(area.width.saturating_sub(4)));
    let room = usize::from(if focused.is_some() { area.height } else { area.height / 2 }).saturating_sub(2).max(1);
    let own = take_bottom(area, rows.len().min(room) + 2);
    let shown = usize::from(own.height.saturating_sub(2));
    let first = if focused.is_some() { app.question_scroll.min(rows.len().saturating_sub(shown)) } else { 0 };
    let below = rows.len() - first - shown;

    let count =
        if session.requests.len() > 1 { format!("  {} waiting", session.requests.len()) } else { String::new() };
    // An offer holds nothing up, so it does not call for attention.
    let (mark, colour) = if request.is_offer() { (Mark::Idle, theme.muted) } else { (Mark::NeedsYou, theme.attention) };
    let title =
        Span::styled(text::fit(&asks(request), usize::from(own.width).saturating_sub(8 + count.len())), colour.bold());
    let top = Line::from(vec![mark.span(theme), " ".into(), title, Span::styled(count, theme.muted)]);
    let mut bottom = Line::from(Span::styled(
        if below > 0 { format!("↓ {}   ", text::count(below, "more line")) } else { String::new() },
        theme.attention,
    ));
    let (approve, deny) = match request.choices {
        _ if below > 0 && focused.is_none() => ("read all", " deny"),
        Some(_) => ("answer", " decline"),
        None if request.is_offer() => ("allow", " dismiss"),
        None => ("approve", " deny"),
    };
    let always = request.rule.as_ref().map(|_| ("always", " always   ".into()));
    let everywhere =
        always.as_ref().filter(|_| request.urgency.is_some()).map(|_| ("everywhere", " everywhere   ".into()));
    for (action, word) in [Some(("approve", format!(" {approve}   "))), always, everywhere, Some(("deny", deny.into()))]
        .into_iter()
        .flatten()
    {
        let keys = app.look.keymap.hint(action, app.contexts()).unwrap_or(format!("/{action}"));
        bottom.extend([Span::styled(keys, theme.accent), Span::styled(word, Style::new())]);
    }
    let inner = boxed(canvas, own, if focused.is_some() { theme.accent } else { colour }, top, bottom);
    padded(inner).rows().zip(rows.iter().skip(first)).for_each(|(area, row)| put(canvas, area, row.line.clone()));
    targets.push((own, Target::Question(request.id)));

    (app.shown.question, app.question_scroll) = (Some((request.id, below == 0)), first);
    app.shown.targets.extend(targets);
}
