//! The conversation pane: its title, transcript, queue, request and composer.

use ratatui::layout::{Alignment, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ws_api::layout::Pane;
use ws_api::session::{Activity, AgentView, SessionView};

use super::widgets::{badge, fitted, horizontal_rule, label, put, put_lines, take_bottom, take_top};
use super::{composer, pane, question};
use crate::app::{App, ClickTarget};
use crate::look::mark::Mark;
use crate::outer::Canvas;
use crate::transcript::{RowTarget, Transcript};
use crate::{figures, text};

const MAX_QUEUED_ROWS: usize = 3;
const MAX_FOLDED_AGENTS: usize = 12;

pub fn draw(app: &mut App, canvas: &mut Canvas, mut area: Rect) {
    let theme = &app.look.theme;
    let name = app.session().map_or("New session", |session| &session.name);
    let about = Span::styled(text::fit(&work_and_model(app), usize::from(area.width) / 2), theme.muted);
    fitted(name, Style::new().bold()).right([about]).draw(canvas, take_top(&mut area, 1));
    let rule = take_top(&mut area, 1);
    horizontal_rule(canvas, rule, theme.border);
    if let Some(session) = app.session().filter(|_| app.geometry.rail.is_none()) {
        label(canvas, rule, folded_rail(app, session), Alignment::Left);
    }
    let composer_area = composer::draw(app, canvas, &mut area, placeholder(app.session()));
    if app.project.has_untrusted_files {
        fitted("to read and use this project's own settings", theme.muted)
            .lead([Mark::NeedsYou.span(theme), Span::styled(" /trust ", theme.accent)])
            .draw(canvas, take_bottom(&mut area, 1));
    }
    if app.offers_tmux {
        fitted("to take your prefix and keys from tmux", theme.muted)
            .lead([Span::styled("  /import-tmux ", theme.accent)])
            .draw(canvas, take_bottom(&mut area, 1));
    }
    conversation(app, canvas, area);
    composer::completions(app, canvas, composer_area, area);
}

fn placeholder(session: Option<&SessionView>) -> &'static str {
    match session.and_then(|session| session.requests.iter().find(|request| request.choices.is_some())) {
        Some(request) if request.is_plan => "A number, or what to change in the plan",
        Some(request) if request.is_multiple_choice => "Your answer, or numbers such as 1, 2",
        Some(_) => "Your answer, or its number",
        None if session.is_some_and(|it| it.is_workflow) => "/command or !shell; its steps take messages in /agents",
        None => "Message, /command, !shell or @file",
    }
}

fn work_and_model(app: &App) -> String {
    let model = match app.seat().map(|seat| seat.name.clone()).or(app.outside_agent()) {
        Some(agent) => app.session().and_then(|session| session.lead().model.clone()).unwrap_or(agent),
        None => app.settings().model.unwrap_or("no model".into()),
    };
    let without_provider = model.split_once('/').map_or(&*model, |(_, name)| name);
    let work = app.session().map(|session| [figures::diff(session), figures::checks(session)]).unwrap_or_default();
    let parts: Vec<_> =
        work.iter().map(String::as_str).chain([without_provider]).filter(|part| !part.is_empty()).collect();
    parts.join(" · ")
}

/// Gives the rail in one line, for a screen with no room for it.
fn folded_rail(app: &App, session: &SessionView) -> Line<'static> {
    let theme = &app.look.theme;
    let main = session.lead();
    let marked_name = |agent| [Mark::of_agent(agent).span(theme), format!(" {}", text::fit(&agent.name, 14)).into()];
    let tokens = text::tokens(main.tokens());
    let tools = text::count(main.tool_calls as usize, "tool");
    let mut line = Line::from_iter(marked_name(main));
    line.push_span(Span::styled(format!(" {tokens} tokens · {} · {tools}", app.clock_of(main)), theme.muted));
    let mut others: Vec<&AgentView> = session.agents[1..].iter().rev().filter(|it| it.id != main.id).collect();
    others.sort_by_key(|agent| (agent.state != Activity::Waiting, agent.state != Activity::Working));
    for agent in others.into_iter().take(MAX_FOLDED_AGENTS) {
        line.push_span("   ");
        line.extend(marked_name(agent));
    }
    line
}

/// Draws everything between the title and the composer. A peek shows the same.
pub fn conversation(app: &mut App, canvas: &mut Canvas, mut area: Rect) {
    question::draw(app, canvas, &mut area);
    let theme = &app.look.theme;
    if let Some(session) = app.subject() {
        let main = session.lead();
        let until = if session.lead.is_some() {
            "waits until it can be typed"
        } else if main.queue_waits_for_turn {
            "waits for the turn to end"
        } else {
            "queued"
        };
        for message in main.queued.iter().rev().take(MAX_QUEUED_ROWS) {
            fitted(message, theme.muted)
                .lead([Span::styled("› ", theme.muted)])
                .right([Span::styled(until, theme.muted.italic())])
                .draw(canvas, take_bottom(&mut area, 1));
        }
        let status_row = take_bottom(&mut area, 1);
        if let Some(error) = &session.store_error {
            fitted(error, theme.muted).lead([Mark::Failed.span(theme), " ".into()]).draw(canvas, status_row);
        } else if main.is_in_turn() && main.state == Activity::Working {
            fitted(&main.status, theme.muted).lead([Mark::Working.span(theme), " ".into()]).draw(canvas, status_row);
        }
    }
    transcript(app, canvas, area);
}

fn shown_transcript(app: &App) -> Option<&Transcript> {
    app.transcripts.get(&app.shown_agent()?)
}

pub fn transcript(app: &mut App, canvas: &mut Canvas, mut area: Rect) {
    app.last_frame.transcript = area;
    if app.copies.contains_key(&Pane::Chat) {
        return pane::copy_mode(app, canvas, Pane::Chat, area);
    }
    let has_task = app.subject().is_some_and(|session| !session.lead().queued.is_empty());
    if !has_task && shown_transcript(app).map_or(app.current.is_none(), Transcript::is_blank) {
        return welcome(app, canvas, area);
    }
    let rows = app.with_transcript(|transcript, height, context| transcript.visible(height, context));
    for (area, row) in area.rows().zip(rows.unwrap_or_default()) {
        match row.target {
            Some(RowTarget::Terminal(id)) => app.last_frame.targets.push((area, ClickTarget::Terminal(id))),
            Some(RowTarget::Agent(id)) => app.last_frame.targets.push((area, ClickTarget::Agent(id))),
            None => {}
        }
        put(canvas, area, row.line);
    }
    if let Some(transcript) = shown_transcript(app).filter(|transcript| transcript.is_scrolled()) {
        let theme = &app.look.theme;
        let note = if transcript.has_news_below {
            Span::styled(" ↓ new below ", theme.accent.reversed())
        } else {
            Span::styled(" ↓ more below ", theme.selection)
        };
        badge(canvas, take_bottom(&mut area, 1), note);
    }
}

fn welcome(app: &App, canvas: &mut Canvas, area: Rect) {
    let theme = &app.look.theme;
    let key = |action| app.look.keymap.hint(action, app.contexts()).unwrap_or_default();
    let tip = |keys: &str, what: &str| {
        Line::from(vec![Span::styled(format!("{keys:<11}"), theme.accent), Span::styled(what.to_owned(), theme.muted)])
    };
    let needs_model = app.defaults.is_some() && app.settings().model.is_none() && app.outside_agent().is_none();
    let mut lines = if needs_model {
        let first = "No model is set up yet. Shells work without one.";
        vec![first.into(), Line::default(), tip("/provider", "set up a hosted or local model")]
    } else {
        vec!["Type a task, and watch every command it runs.".into(), Line::default()]
    };
    lines.push(tip("/agent", "use Claude Code, Codex, OpenCode or Gemini"));
    lines.push(tip("!ls", "run a command yourself"));
    lines.push(tip(&key("shell"), "open a shell"));
    let others = app.sessions.keys().filter(|id| Some(**id) != app.current).count();
    if app.machines().any(|machine| app.has_older_sessions(machine)) {
        lines.push(tip(&key("sessions"), "see the other sessions"));
    } else if others > 0 {
        lines.push(tip(&key("sessions"), &format!("see {}", text::count(others, "other session"))));
    }
    lines.push(tip(&key("detach"), "leave; everything keeps running"));
    lines.push(tip("/help", "all the keys"));

    let width = lines.iter().map(Line::width).max().unwrap_or(0) as u16;
    let left = area.width.saturating_sub(width) / 2;
    let above = area.height.saturating_sub(lines.len() as u16) / 2;
    let centred = Rect { x: area.x + left, y: area.y + above, width: area.width - left, height: area.height - above };
    put_lines(canvas, centred, lines);
}
