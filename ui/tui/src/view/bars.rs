//! The header, the footer, and messages that come and go above it.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ws_mux::layout::{Layout, Pane};
use ws_mux::view::{Activity, SessionView};

use super::{padded, put, take_bottom};
use crate::actions;
use crate::app::dialog::Dialog;
use crate::app::{App, Focus, HERE, Target};
use crate::look::keymap::Context;
use crate::look::keys;
use crate::outer::Canvas;
use crate::text;

const MAX_TOAST_ROWS: usize = 5;

pub fn header(app: &mut App, canvas: &mut Canvas) {
    if app.is_solo {
        return;
    }
    let (theme, area) = (&app.look.theme, padded(app.plan.header));
    let count = |state| app.fleet.values().filter(|session| session.state == state).count();
    let unseen =
        app.fleet.values().filter(|it| it.unseen && it.state == Activity::Idle && Some(it.id) != app.current).count();
    let needing = count(Activity::Waiting);
    let counts = [
        (needing, if needing == 1 { "needs you" } else { "need you" }, theme.attention.bold()),
        (count(Activity::Working), "working", theme.working),
        (unseen, "done", theme.success),
    ];
    let mut parts: Vec<_> = counts
        .iter()
        .filter(|(count, ..)| *count > 0)
        .map(|(n, what, style)| Span::styled(format!("{n} {what}"), *style))
        .collect();
    parts.extend(
        app.session()
            .and_then(|it| it.cost_usd)
            .filter(|cost| *cost > 0.0)
            .map(|cost| Span::styled(text::dollars(Some(cost)), theme.muted)),
    );
    let stale = app.machines().filter(|machine| app.is_stale(*machine));
    parts.extend(
        stale.map(|machine| {
            Span::styled(format!("{} is stale", text::fit(app.link(machine).name(), 20)), theme.failure)
        }),
    );
    if app.link(HERE).trouble.is_some() {
        parts = vec![Span::styled("reconnecting…", theme.attention)];
    }
    let status: Line = parts.into_iter().flat_map(|part| [Span::styled(" · ", theme.muted), part]).skip(1).collect();
    let status_width = (status.width() as u16).min(area.width);
    let status_area = Rect { x: area.right() - status_width, width: status_width, ..area };
    let room = usize::from(area.width - status_width).saturating_sub(2);

    let session = app.session().filter(|_| app.focus != Focus::Sessions);
    let tabs = session
        .filter(|session| session.layouts.all().len() > 1)
        .map(|session| tabs(app, session, room * 3 / 4))
        .unwrap_or_default();
    let place = match session {
        Some(session) if app.plan.slot(Pane::Chat).is_none() => match session.id.machine() {
            HERE => session.name.clone(),
            host => format!("{}: {}", app.link(host).name(), session.name),
        },
        Some(session) => app.place_of(session),
        None => app.place(app.chosen_machine, &app.origin_on(app.chosen_machine).cwd),
    };
    let place = text::fit(&place, room.saturating_sub(tabs.iter().map(|(_, tab)| tab.width()).sum::<usize>() + 6));
    let mut line =
        Line::from(vec![Span::styled("ws", theme.accent.bold()), Span::styled(format!("  {place}  "), theme.muted)]);
    let mut targets =
        vec![(Rect { width: line.width() as u16, ..area }, actions::find("sessions").map(Target::Action))];
    for (index, tab) in tabs {
        targets.push((
            Rect { x: area.x + line.width() as u16, width: tab.width() as u16, ..area },
            Some(Target::Layout(index)),
        ));
        line.push_span(tab);
    }
    targets.push((status_area, actions::find("next-needing").map(Target::Action)));
    put(canvas, area, line);
    put(canvas, status_area, status);
    app.shown.targets.extend(targets.into_iter().filter_map(|(area, target)| Some((area, target?))));
}

/// As many as fit, the current one among them.
fn tabs(app: &App, session: &SessionView, room: usize) -> Vec<(usize, Span<'static>)> {
    let theme = &app.look.theme;
    let is_current = |layout: &Layout| app.layout().is_some_and(|current| std::ptr::eq(current, layout));
    let tab = |(index, layout): (usize, &Layout)| {
        let name = layout.name.as_deref().unwrap_or_else(|| match layout.root.panes()[0] {
            Pane::Terminal(id) if !layout.root.contains(Pane::Chat) => {
                session.terminal(id).map_or("", |terminal| terminal.title())
            }
            _ => "chat",
        });
        let style = if is_current(layout) { theme.selection.bold() } else { theme.muted };
        (index, Span::styled(format!(" {index} {} ", text::fit(name, 16)), style))
    };
    let mut tabs: Vec<_> = session.layouts.all().iter().enumerate().map(tab).collect();
    let current = session.layouts.all().iter().position(is_current).unwrap_or(0);
    while tabs.len() > 1 && tabs.iter().map(|(_, tab)| tab.width()).sum::<usize>() > room {
        let (first, last) = (tabs[0].0, tabs[tabs.len() - 1].0);
        tabs.remove(if current - first > last - current { 0 } else { tabs.len() - 1 });
    }
    tabs
}

/// Actions worth showing now, with a word for each, the most useful first.
fn hints(app: &App) -> Vec<(&'static str, &'static str)> {
    let is_needed = app.fleet.values().any(|session| session.state == Activity::Waiting);
    let needing = is_needed.then_some(("next-needing", "next that needs you"));
    let zoom = ("zoom", if app.is_zoomed { "unzoom" } else { "zoom" });
    if app.keys.is_prefixed {
        let rest = [
            ("detach", "detach"),
            ("sessions", "sessions"),
            ("shell", "shell"),
            ("split-right", "split"),
            zoom,
            ("copy-mode", "copy"),
        ];
        return needing
            .into_iter()
            .chain(rest)
            .chain([("kill", "kill"), ("commands", "commands"), ("help", "keys")])
            .collect();
    }
    let mut hints = match app.contexts()[0] {
        Context::Confirm => return vec![("accept", "yes"), ("back", "no")],
        Context::Dialog if matches!(app.dialog, Some(Dialog::Help { .. })) => {
            return vec![("down", "scroll"), ("back", "close")];
        }
        Context::Dialog if let Some(Dialog::Pages(pages)) = &app.dialog => {
            let turning = [("right", "next"), ("left", "previous")].into_iter().filter(|_| pages.pages.len() > 1);
            return turning.chain([("down", "scroll"), ("back", "close")]).collect();
        }
        Context::Dialog => return vec![("accept", "accept"), ("back", "cancel")],
        Context::Copy => vec![
            ("select", "select"),
            ("copy", "copy"),
            ("search-up", "search"),
            ("search-again", "next"),
            ("back", "leave"),
        ],
        Context::Question => vec![("approve", "approve"), ("always", "always"), ("deny", "deny"), ("back", "later")],
        Context::Agents if matches!(app.focus, Focus::Inspector(_)) => {
            vec![
                ("up", "scroll"),
                ("details", "details"),
                ("message", "message"),
                ("interrupt", "interrupt"),
                ("stop-agent", "stop"),
                ("back", "back"),
            ]
        }
        Context::Agents => vec![
            ("open", "inspect"),
            ("message", "message"),
            ("interrupt", "interrupt"),
            ("stop-agent", "stop"),
            ("back", "back"),
        ],
        Context::Review => {
            let decisions = [
                ("commit", "commit"),
                ("merge", "merge"),
                ("discard", "discard"),
                ("next-file", "next file"),
                ("all-changes", "all or own"),
                ("back", "back"),
            ];
            [("comment", "comment"), ("send-comments", "send comments")].into_iter().chain(decisions).collect()
        }
        Context::Terminals => vec![
            zoom,
            ("type", "type"),
            ("interrupt", "interrupt"),
            ("kill", "kill"),
            ("force-kill", "force"),
            ("back", "back"),
        ],
        Context::Ended if app.focus == Focus::Pane => {
            vec![("respawn", "new shell here"), ("kill", "close"), ("scroll-back", "scroll")]
        }
        Context::Ended => vec![("back", "back"), ("scroll-back", "scroll")],
        Context::Sessions => {
            let send = if app.draft().is_empty() {
                "open"
            } else if app.list.is_peeking {
                "reply"
            } else {
                "start"
            };
            vec![
                ("send", send),
                ("peek", "peek"),
                ("agent", "agent"),
                ("worktree", "worktree"),
                ("review", "review"),
                ("stop", "stop"),
                ("remove", "delete"),
                ("back", "back"),
                ("cancel", "detach"),
            ]
        }
        Context::Terminal if app.focus == Focus::Pane => needing
            .into_iter()
            .chain([("chat", "chat"), ("shell", "shell"), ("split-right", "split"), zoom, ("detach", "detach")])
            .collect(),
        Context::Terminal => {
            vec![("chat", "back to chat"), zoom, ("kill", "kill"), ("copy-mode", "copy"), ("detach", "detach")]
        }
        _ => {
            let newline = (!app.draft().is_empty()).then_some(("newline", "new line"));
            let rest = [
                ("agents", "agents"),
                ("terminals", "terminals"),
                ("sessions", "sessions"),
                ("next-mode", "mode"),
                ("shell", "shell"),
                ("review", "review"),
                ("detach", "detach"),
            ];
            needing.into_iter().chain([("interrupt", "interrupt")]).chain(newline).chain(rest).collect()
        }
    };
    hints.push(("help", "keys"));
    hints
}

pub fn footer(app: &mut App, canvas: &mut Canvas) {
    let has_ended = app.contexts()[0] == Context::Ended;
    if app.is_solo && !app.keys.is_prefixed && !has_ended && app.dialog.is_none() {
        return;
    }
    let (theme, keymap, area) = (&app.look.theme, &app.look.keymap, padded(app.plan.footer));
    canvas.clear(app.plan.footer, theme.base);
    let mut line = Line::default();
    let held = [&keymap.prefixes[..usize::from(app.keys.is_prefixed)], &app.keys.pending].concat();
    if !held.is_empty() {
        line.extend([Span::styled(format!(" {} ", keys::label(&held)), theme.accent.reversed()), "  ".into()]);
    }
    let key_for = |name: &str| match name {
        _ if app.keys.is_prefixed => keymap.hint(name, &[Context::AfterPrefix]),
        "newline" if app.speaks_kitty => Some("Shift+Enter".into()),
        // The prefix's own help key works in a terminal too, so it is the one to learn.
        "help" => keymap.hint(name, &[]),
        _ => keymap.hint(name, app.contexts()),
    };
    let hint = |(name, word): (&str, &str)| {
        let action = actions::find(name).filter(|action| (action.when)(app))?;
        Some((
            action,
            Line::from(vec![Span::styled(key_for(name)?, theme.accent), Span::styled(format!(" {word}"), theme.muted)]),
        ))
    };
    let mut shown: Vec<_> = hints(app).into_iter().filter_map(hint).collect();
    // The last one leads to all the others, so it goes last.
    while shown.len() > 1
        && line.width() + shown.iter().map(|(_, hint)| hint.width() + 3).sum::<usize>() > usize::from(area.width) + 3
    {
        shown.remove(shown.len() - 2);
    }
    for (action, hint) in shown {
        app.shown.targets.push((
            Rect { x: area.x + line.width() as u16, width: hint.width() as u16, ..area },
            Target::Action(action),
        ));
        line.extend(hint.spans.into_iter().chain(["   ".into()]));
    }
    put(canvas, area, line);
}

/// Covers the footer, and more rows if it has to.
pub fn toast(app: &App, canvas: &mut Canvas) {
    let Some(toast) = &app.toast else { return };
    let (theme, mut screen) = (&app.look.theme, canvas.buffer.area);
    let (mark, style) = if toast.until.is_some() { ("", Style::new()) } else { ("✗ ", theme.failure) };
    let message = format!("{mark}{}", text::harmless(&toast.text));
    let rows = message
        .lines()
        .flat_map(|line| text::wrap(line, padded(screen).width.max(2).into()).into_iter().map(|row| &line[row]));
    let rows: Vec<_> = rows.take(MAX_TOAST_ROWS).collect();
    let area = take_bottom(&mut screen, rows.len());
    canvas.clear(area, theme.base.patch(theme.surface));
    padded(area).rows().zip(rows).for_each(|(area, row)| put(canvas, area, Span::styled(row, style)));
}
