//! The session list: narrow beside a conversation, or filling the screen with a peek and a composer.

use std::path::Path;

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ws_api::session::{Activity, SessionView};
use ws_api::{Machine, SessionId};

use super::list::{self, Entry};
use super::widgets::{boxed, fitted, padded, put, take_bottom, take_top, vertical_rule};
use super::{chat, composer};
use crate::app::{App, ClickTarget};
use crate::look::mark::Mark;
use crate::outer::Canvas;
use crate::text;

/// From this width a peek sits beside the list, and below it otherwise.
const PEEK_BESIDE_FROM: u16 = 120;

/// Sessions are listed under their project, or their folder where they have none.
#[derive(Clone, Copy, PartialEq)]
struct Group<'a> {
    machine: Machine,
    folder: &'a Path,
}

impl<'a> Group<'a> {
    fn of(session: &'a SessionView) -> Self {
        Self { machine: session.id.machine(), folder: session.project.as_ref().unwrap_or(&session.cwd) }
    }

    fn heading(self, app: &App, width: u16) -> Line<'static> {
        let theme = &app.look.theme;
        let mut name = app.place(self.machine, self.folder);
        if name.len() > usize::from(width) {
            name = app.place(self.machine, self.folder.file_name().unwrap_or_default().as_ref());
        }
        if app.is_stale(self.machine) {
            Line::styled(text::fit(&format!("stale · {name}"), width.into()), theme.failure)
        } else {
            Line::styled(text::fit(&name, width.into()), theme.muted)
        }
    }
}

fn entries<'a>(
    app: &App,
    selected: Option<SessionId>,
    width: u16,
    row: impl Fn(&SessionView) -> Line<'a>,
) -> Vec<Entry<'a>> {
    let mut entries = Vec::new();
    for sessions in app.listed_sessions().chunk_by(|one, other| Group::of(one) == Group::of(other)) {
        let is_first = entries.is_empty();
        if !is_first {
            entries.push(Entry::default());
        }
        // With nothing selected, the list shows its top.
        entries.push(Entry {
            line: Group::of(sessions[0]).heading(app, width),
            is_active: is_first,
            ..Entry::default()
        });
        for session in sessions {
            entries.push(Entry {
                line: row(session),
                target: Some(ClickTarget::Session(session.id)),
                is_selected: selected == Some(session.id),
                is_active: false,
            });
        }
    }
    entries
}

pub fn sidebar(app: &mut App, canvas: &mut Canvas, mut area: Rect) {
    let theme = &app.look.theme;
    area.width = area.width.saturating_sub(1);
    vertical_rule(canvas, area.right(), area, theme.border);
    put(canvas, padded(take_top(&mut area, 1)), Span::styled("SESSIONS", theme.muted.bold()));
    let width = padded(area).width;
    let row = |session: &SessionView| {
        fitted(&session.name, Style::new()).lead([Mark::of_session(session).span(theme), " ".into()]).line(width)
    };
    let targets = list::draw(canvas, area, entries(app, app.current, width, row), theme.selection);
    app.last_frame.targets.extend(targets);
}

/// Says what a session is waiting for, or is doing, or last said.
fn status(session: &SessionView) -> String {
    if let Some(request) = session.requests.iter().find(|request| !request.is_offer()) {
        return request.words();
    }
    if let Some(terminal) = session.terminals.iter().find(|terminal| terminal.needs_person) {
        return format!("waiting for input: {}", terminal.title());
    }
    let lead = session.lead();
    // A session of shells is not named after the task of the agent in one.
    if session.lead.is_some() && lead.is_in_turn() && !lead.task.is_empty() {
        return format!("{}: {}", lead.name, lead.task);
    }
    if !lead.status.is_empty() {
        return lead.status.clone();
    }
    let running = session.terminals.iter().filter(|terminal| terminal.has_processes());
    running.map(|terminal| terminal.title()).collect::<Vec<_>>().join(", ")
}

fn wide_row(app: &App, session: &SessionView, width: u16) -> Line<'static> {
    let theme = &app.look.theme;
    let mark = Mark::of_session(session);
    let name = fitted(&session.name, Style::new()).lead([mark.span(theme), " ".into()]).right([" ".into()]);
    let tokens = session.agents.iter().filter_map(|agent| agent.tokens()).reduce(u64::saturating_add);
    let figures = format!("{:>7} {:>4}", text::tokens(tokens), text::age(app.now - session.updated_at));
    let stands_out = matches!(session.state, Activity::Waiting | Activity::Failed);
    fitted(&status(session), if stands_out { mark.style(theme) } else { theme.muted })
        .lead(name.line((width * 2 / 5).min(52)).spans)
        .right([Span::styled(figures, theme.muted)])
        .line(width)
}

/// Takes its room from the right or the bottom of `area`.
fn peek(app: &mut App, canvas: &mut Canvas, area: &mut Rect, name: &str) {
    let own = if area.width >= PEEK_BESIDE_FROM {
        let whole_width = area.width;
        area.width = whole_width * 2 / 5;
        Rect { x: area.right(), width: whole_width - area.width, ..*area }
    } else {
        take_bottom(area, usize::from(area.height) * 2 / 3)
    };
    let title = Line::styled(text::fit(name, usize::from(own.width / 2)), Style::new().bold());
    let inner = boxed(canvas, padded(own), app.look.theme.border, title, Line::default());
    chat::conversation(app, canvas, padded(inner));
}

pub fn full_list(app: &mut App, canvas: &mut Canvas) {
    let peeked = app.subject().filter(|_| app.list.is_peeking).map(|session| session.name.clone());
    let placeholder = match &peeked {
        Some(name) => format!("Reply to {name}"),
        None => "Type a task to start it in the background".into(),
    };
    let mut above_composer = padded(app.geometry.body);
    let composer_area = composer::draw(app, canvas, &mut above_composer, &placeholder);
    let mut area = Rect { height: above_composer.height, ..app.geometry.body };
    if let Some(name) = peeked {
        peek(app, canvas, &mut area, &name);
    }

    let theme = &app.look.theme;
    put(canvas, padded(take_top(&mut area, 1)), Span::styled("SESSIONS", theme.accent.bold()));
    if app.sessions.is_empty() {
        put(canvas, padded(area), Span::styled("None yet.", theme.muted));
    }
    let width = padded(area).width;
    let entries = entries(app, app.list.selected, width, |session| wide_row(app, session, width));
    let targets = list::draw(canvas, area, entries, theme.selection);
    app.last_frame.targets.extend(targets);
    composer::completions(app, canvas, composer_area, above_composer);
}
