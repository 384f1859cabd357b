//! The top row: where the person is, the session's layouts, and what all sessions are doing.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ws_api::Millis;
use ws_api::layout::{Layout, Pane};
use ws_api::session::{Activity, Quota, SessionView};

use super::widgets::{dotted, padded, put, right_end};
use crate::app::{App, ClickTarget, Focus, HERE};
use crate::outer::Canvas;
use crate::{actions, text};

/// From this many columns on, there is room for the name of a limit.
const WIDE: u16 = 110;
const DAY: Millis = 24 * 3_600_000;

struct Tab {
    /// The index of its layout.
    index: usize,
    span: Span<'static>,
}

/// What has happened in a layout since it was last in view. The most pressing comes last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum News {
    None,
    Activity,
    Bell,
}

fn news_in(app: &App, layout: &Layout) -> News {
    if app.bells.has_rung_in(layout) {
        News::Bell
    } else if app.has_activity_in(layout) {
        News::Activity
    } else {
        News::None
    }
}

fn width_of(tabs: &[Tab]) -> usize {
    tabs.iter().map(|tab| tab.span.width()).sum()
}

pub fn draw(app: &mut App, canvas: &mut Canvas) {
    if app.is_lone_terminal {
        return;
    }
    let theme = &app.look.theme;
    let area = padded(app.geometry.header);
    let status = status(app, area.width);
    let status_area = right_end(area, status.width());
    let room = usize::from(area.width - status_area.width).saturating_sub(2);

    let session = app.session().filter(|_| app.focus != Focus::Sessions);
    let tabs = session.map(|session| tabs(app, session, room * 3 / 4)).unwrap_or_default();
    let place = place(app, session, room.saturating_sub(width_of(&tabs) + "ws    ".len()));
    let mut line =
        Line::from(vec![Span::styled("ws", theme.accent.bold()), Span::styled(format!("  {place}  "), theme.muted)]);
    let targets = &mut app.last_frame.targets;
    if let Some(action) = actions::find("sessions") {
        targets.push((Rect { width: line.width() as u16, ..area }, ClickTarget::Action(action)));
    }
    for tab in tabs {
        let tab_area = Rect { x: area.x + line.width() as u16, width: tab.span.width() as u16, ..area };
        targets.push((tab_area, ClickTarget::Layout(tab.index)));
        line.push_span(tab.span);
    }
    if let Some(action) = actions::find("next-needing") {
        targets.push((status_area, ClickTarget::Action(action)));
    }
    put(canvas, area, line);
    put(canvas, status_area, status);
}

/// Gives the repository and the branch, or the session's name where nothing else shows that.
fn place(app: &App, session: Option<&SessionView>, room: usize) -> String {
    let machine = app.chosen_machine;
    let shows_name = app.geometry.slot(Pane::Chat).is_some();
    let (folder, branch) = match session {
        None if let Some(project) = app.project_for_new_session() => (app.place(machine, &project), None),
        None => (
            app.place(machine, &app.origin_on(machine).cwd),
            app.project.branch.as_ref().filter(|_| !app.list.is_peeking),
        ),
        Some(session) if shows_name => (app.place_of(session), session.branch.as_ref().or(app.project.branch.as_ref())),
        Some(session) if session.id.machine() == HERE => return text::fit(&session.name, room),
        Some(session) => {
            return text::fit(&format!("{}: {}", app.server(session.id.machine()).name(), session.name), room);
        }
    };
    let branch = branch.map(|branch| format!(" · {branch}")).unwrap_or_default();
    let is_too_long = Span::raw(&folder).width() + Span::raw(&branch).width() > room;
    let is_local = session.map_or(machine, |session| session.id.machine()) == HERE;
    let folder = if is_too_long && is_local { folder.rsplit('/').next().unwrap_or(&folder) } else { &folder };
    text::fit(&format!("{folder}{branch}"), room)
}

fn status(app: &App, width: u16) -> Line<'static> {
    let theme = &app.look.theme;
    if app.server(HERE).why_disconnected.is_some() {
        return Span::styled("reconnecting…", theme.attention).into();
    }
    let count = |state| app.sessions.values().filter(|session| session.state == state).count();
    let mut parts = Vec::new();
    match app.sessions.values().filter(|session| session.needs_person() && session.state != Activity::Failed).count() {
        0 => {}
        1 => parts.push(Span::styled("1 needs you", theme.attention.bold())),
        waiting => parts.push(Span::styled(format!("{waiting} need you"), theme.attention.bold())),
    }
    let working = count(Activity::Working);
    if working > 0 {
        parts.push(Span::styled(format!("{working} working"), theme.working));
    }
    let is_done =
        |session: &&SessionView| session.unseen && session.state == Activity::Idle && Some(session.id) != app.current;
    let done = app.sessions.values().filter(is_done).count();
    if done > 0 {
        parts.push(Span::styled(format!("{done} done"), theme.success));
    }
    let cut_off = app.sessions.values().filter(|session| session.is_cut_off()).count();
    if cut_off > 0 {
        let key = app.look.keymap.hint("reopen", app.contexts()).unwrap_or("/reopen".into());
        parts.push(Span::styled(format!("{cut_off} cut off, {key} reopens"), theme.attention));
    }
    let quota = app.session().and_then(|session| session.agents[0].quotas.first());
    parts.extend(quota.and_then(|quota| quota_span(app, quota, width)));
    let cost = app.session().and_then(|session| session.cost_usd);
    if cost.is_some_and(|cost| cost > 0.0) {
        parts.push(Span::styled(text::dollars(cost), theme.muted));
    }
    for machine in app.machines().filter(|machine| app.is_stale(*machine)) {
        parts.push(Span::styled(format!("{} is stale", text::fit(app.server(machine).name(), 20)), theme.failure));
    }
    dotted(parts, theme.muted)
}

/// Says how full a subscription's limit is, and when it resets. It stands out only once little is left.
fn quota_span(app: &App, quota: &Quota, width: u16) -> Option<Span<'static>> {
    let theme = &app.look.theme;
    let now = app.clock_time();
    let percent = quota.used_percent.filter(|_| quota.holds_at(now))?;
    let name = if width >= WIDE { text::fit(&quota.name, 24) } else { "quota".into() };
    let mut words = format!("{name} {percent}%");
    if let Some(resets_at) = quota.resets_at {
        let time = Timestamp::from_millisecond(resets_at).ok()?.to_zoned_datetime(TimeZone::system());
        words += &format!(", resets {}", time.strftime(if resets_at - now < DAY { "%H:%M" } else { "%a %H:%M" }));
    }
    let style = match percent {
        100.. => theme.failure,
        80.. => theme.attention,
        _ => theme.muted,
    };
    Some(Span::styled(words, style))
}

fn layout_name<'a>(session: &'a SessionView, layout: &'a Layout) -> &'a str {
    if let Some(name) = &layout.name {
        return name;
    }
    match layout.root.panes()[0] {
        Pane::Terminal(id) if !layout.root.contains(Pane::Chat) => {
            session.terminal(id).map_or("", |terminal| terminal.title())
        }
        _ => "chat",
    }
}

/// Gives as many tabs as fit, the current one among them. A single layout has none.
fn tabs(app: &App, session: &SessionView, room: usize) -> Vec<Tab> {
    let theme = &app.look.theme;
    let layouts = session.layouts.all();
    if layouts.len() < 2 {
        return Vec::new();
    }
    let current = layouts.iter().position(|layout| Some(layout) == app.layout()).unwrap_or(0);
    let news: Vec<News> = layouts.iter().map(|layout| news_in(app, layout)).collect();
    let style_of = |news: &[News]| match news.iter().max() {
        Some(News::Bell) => theme.attention,
        Some(News::Activity) => Style::new(),
        Some(News::None) | None => theme.muted,
    };
    let tab = |index: usize| {
        let style = if index == current { theme.selection.bold() } else { style_of(&news[index..=index]) };
        let name = text::fit(layout_name(session, &layouts[index]), 16);
        let mark = match news[index] {
            News::Bell => "!",
            News::Activity if index != current => "•",
            News::Activity | News::None => "",
        };
        Tab { index, span: Span::styled(format!(" {} {name}{mark} ", layouts[index].number), style) }
    };
    let mut first = 0;
    let mut last = layouts.len() - 1;
    loop {
        let (before, after) = (&news[..first], &news[last + 1..]);
        let mut tabs = Vec::new();
        if !before.is_empty() {
            tabs.push(Tab { index: first - 1, span: Span::styled(format!("‹{}", before.len()), style_of(before)) });
        }
        tabs.extend((first..=last).map(tab));
        if !after.is_empty() {
            tabs.push(Tab { index: last + 1, span: Span::styled(format!("{}›", after.len()), style_of(after)) });
        }
        if first == last || width_of(&tabs) <= room {
            return tabs;
        }
        if current - first > last - current {
            first += 1;
        } else {
            last -= 1;
        }
    }
}
