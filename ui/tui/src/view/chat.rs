//! The conversation pane: its title, transcript, queue, request and composer.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ws_mux::layout::Pane;
use ws_mux::view::{Activity, AgentView, SessionView};

use super::{composer, label, pane, put, question, spread, take_bottom, take_top};
use crate::app::{App, Target};
use crate::look::mark::Mark;
use crate::outer::Canvas;
use crate::text;
use crate::transcript::Link;

const MAX_QUEUED_ROWS: usize = 3;

pub fn draw(app: &mut App, canvas: &mut Canvas, mut area: Rect) {
    let theme = &app.look.theme;
    let settings = app.settings();
    let outside = app
        .outside_agent()
        .map(|name| app.session().and_then(|session| session.agents[0].model.clone()).unwrap_or(name));
    let model = outside
        .as_ref()
        .or(settings.model.as_ref())
        .map_or("no model", |name| name.split_once('/').map_or(name, |(_, id)| id));
    let branch = app
        .session()
        .and_then(|session| session.branch.as_ref())
        .map(|branch| format!("{branch} · "))
        .unwrap_or_default();
    let about = Span::styled(text::fit(&format!("{branch}{model}"), usize::from(area.width) / 2), theme.muted);
    let name = app.session().map_or("New session", |session| &session.name);
    put(canvas, take_top(&mut area, 1), spread(Vec::new(), name, Style::new().bold(), vec![about], area.width));
    let rule = take_top(&mut area, 1);
    put(canvas, rule, Span::styled("─".repeat(rule.width.into()), theme.border));
    if let Some(session) = app.session().filter(|_| app.plan.rail.is_none()) {
        label(canvas, rule, folded_rail(app, session), false);
    }
    let is_asked = app.session().is_some_and(|session| session.requests.iter().any(|it| it.choices.is_some()));
    let placeholder = match app.session() {
        _ if is_asked => "Your answer, or its number",
        Some(session) if session.is_workflow => "/command or !shell; its steps take messages in /agents",
        _ => "Message, /command, !shell or @file",
    };
    let composer_area = composer::draw(app, canvas, &mut area, placeholder);
    if app.untrusted.is_some() {
        let (row, theme) = (take_bottom(&mut area, 1), &app.look.theme);
        let lead = vec![Mark::NeedsYou.span(theme), Span::styled(" /trust ", theme.accent)];
        put(
            canvas,
            row,
            spread(lead, "to read and use this project's own settings", theme.muted, Vec::new(), row.width),
        );
    }
    conversation(app, canvas, area);
    composer::completions(app, canvas, composer_area, area);
}

/// The rail in one line, for a screen with no room for it.
fn folded_rail(app: &App, session: &SessionView) -> Line<'static> {
    let (theme, main) = (&app.look.theme, &session.agents[0]);
    app.shown.is_ticking.set(app.shown.is_ticking.get() || main.is_in_turn());
    let figures = format!(
        " {} tokens · {} · {}",
        text::tokens(main.tokens()),
        text::clock(main.elapsed_at(app.clock_time())),
        text::count(main.tool_calls as usize, "tool")
    );
    let mut line = Line::from(vec![
        Mark::of_agent(main).span(theme),
        format!(" {}", text::fit(&main.name, 14)).into(),
        Span::styled(figures, theme.muted),
    ]);
    let mut others: Vec<&AgentView> = session.agents[1..].iter().rev().collect();
    others.sort_by_key(|agent| (agent.state != Activity::Waiting, agent.state != Activity::Working));
    for agent in others.iter().take(12) {
        line.extend([
            "   ".into(),
            Mark::of_agent(agent).span(theme),
            format!(" {}", text::fit(&agent.name, 14)).into(),
        ]);
    }
    line
}

/// Everything between the title and the composer. A peek shows the same.
pub fn conversation(app: &mut App, canvas: &mut Canvas, mut area: Rect) {
    question::draw(app, canvas, &mut area);
    let theme = &app.look.theme;
    if let Some(session) = app.subject() {
        let main = &session.agents[0];
        for message in main.queued.iter().rev().take(MAX_QUEUED_ROWS) {
            let note = vec![Span::styled("queued", theme.muted.italic())];
            put(
                canvas,
                take_bottom(&mut area, 1),
                spread(vec![Span::styled("› ", theme.muted)], message, theme.muted, note, area.width),
            );
        }
        let status = match &session.store_error {
            Some(error) => Some((Mark::Failed, error)),
            None => (main.is_in_turn() && main.state == Activity::Working).then_some((Mark::Working, &main.status)),
        };
        let row = take_bottom(&mut area, 1);
        if let Some((mark, status)) = status {
            put(canvas, row, spread(vec![mark.span(theme), " ".into()], status, theme.muted, Vec::new(), row.width));
        }
    }
    transcript(app, canvas, area);
}

pub fn transcript(app: &mut App, canvas: &mut Canvas, area: Rect) {
    app.shown.transcript = area;
    if app.copies.contains_key(&Pane::Chat) {
        return pane::copy_mode(app, canvas, Pane::Chat, area);
    }
    let shown = app.with_transcript(|it, height, pen| {
        (it.visible(height, pen), it.is_empty() && it.has_beginning, it.is_scrolled(), it.has_news_below)
    });
    let (rows, is_empty, is_scrolled, has_news) = shown.unwrap_or((Vec::new(), app.current.is_none(), false, false));
    if is_empty {
        return welcome(app, canvas, area);
    }
    for (area, row) in area.rows().zip(rows) {
        app.shown.targets.extend(row.link.map(|link| match link {
            Link::Terminal(id) => (area, Target::Terminal(id)),
            Link::Agent(id) => (area, Target::Agent(id)),
        }));
        put(canvas, area, row.line);
    }
    if is_scrolled {
        let theme = &app.look.theme;
        let note = if has_news {
            Span::styled(" ↓ new below ", theme.accent.reversed())
        } else {
            Span::styled(" ↓ more below ", theme.selection)
        };
        let (row, width) = (take_bottom(&mut area.clone(), 1), (note.width() as u16).min(area.width));
        let spot = Rect { x: row.right() - width, width, ..row };
        canvas.clear(spot, theme.base);
        put(canvas, spot, note);
    }
}

fn welcome(app: &App, canvas: &mut Canvas, area: Rect) {
    let (theme, keymap) = (&app.look.theme, &app.look.keymap);
    let key = |action| keymap.hint(action, app.contexts()).unwrap_or_default();
    let needs_model = app.defaults.is_some() && app.settings().model.is_none() && app.outside_agent().is_none();
    let opening = if needs_model {
        "No model is set up yet. Shells work without one."
    } else {
        "Type a task, and watch every command it runs."
    };
    let others = text::count(app.fleet.len() - usize::from(app.current.is_some()), "other session");
    let tips = [
        needs_model.then(|| ("/provider".into(), "set up a hosted or local model".into())),
        Some(("/agent".into(), "use Claude Code, Codex, OpenCode or Gemini".into())),
        Some(("!ls".into(), "run a command yourself".into())),
        Some((key("shell"), "open a shell".into())),
        (!others.starts_with('0')).then(|| (key("sessions"), format!("see {others}"))),
        Some((key("detach"), "leave; everything keeps running".into())),
        Some(("/help".to_owned(), "all the keys".to_owned())),
    ];
    let tip = |(keys, what): (String, String)| {
        Line::from(vec![Span::styled(format!("{keys:<11}"), theme.accent), Span::styled(what, theme.muted)])
    };
    let lines: Vec<_> =
        [Line::from(opening), Line::default()].into_iter().chain(tips.into_iter().flatten().map(tip)).collect();
    let width = lines.iter().map(Line::width).max().unwrap_or(0) as u16;
    let (left, above) = (area.width.saturating_sub(width) / 2, area.height.saturating_sub(lines.len() as u16) / 2);
    let block = Rect { x: area.x + left, y: area.y + above, width: area.width - left, height: area.height - above };
    block.rows().zip(lines).for_each(|(row, line)| put(canvas, row, line));
}
