//! The session list: narrow beside a conversation, or filling the screen with a peek and a composer.

use std::path::Path;

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ws_api::session::{Activity, SessionView};
use ws_api::{Machine, SessionId};

use super::fleet_row::{Columns, overlap_words};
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

/// The last row names the sessions that need the person and have been scrolled out of sight.
fn draw_list<'a>(
    app: &App,
    canvas: &mut Canvas,
    mut area: Rect,
    selected: Option<SessionId>,
    row: impl Fn(&SessionView) -> Line<'a>,
) -> Vec<(Rect, ClickTarget)> {
    let theme = &app.look.theme;
    let entries = entries(app, selected, padded(area).width, row);
    let mut needing = app.listed_sessions();
    needing.retain(|session| session.needs_person());
    let may_hide_some = entries.len() > usize::from(area.height) && !needing.is_empty() && area.height > 2;
    let last_row = take_bottom(&mut area, may_hide_some.into());
    let mut targets = list::draw(canvas, area, entries, theme.selection);
    needing.retain(|session| {
        !targets.iter().any(|(_, target)| matches!(target, ClickTarget::Session(id) if *id == session.id))
    });
    if let Some(first) = needing.first() {
        let names: Vec<_> = needing.iter().map(|session| session.name.as_str()).collect();
        let lead = [Mark::NeedsYou.span(theme), Span::styled(format!(" {} more: ", names.len()), theme.attention)];
        fitted(&names.join(", "), theme.attention).lead(lead).draw(canvas, padded(last_row));
        targets.push((last_row, ClickTarget::Session(first.id)));
    }
    targets
}

/// Says what keeps sessions out of the list, and how many are marked.
fn list_notes(app: &App) -> String {
    let mut notes = Vec::new();
    let archived = app.sessions.values().filter(|session| session.is_archived).count();
    if !app.list.filter.is_empty() {
        notes.push(format!("filter: {}", text::fit(&app.list.filter, 30)));
    } else if archived > 0 {
        notes.push(format!("{archived} archived"));
    }
    if !app.list.marked.is_empty() {
        notes.push(format!("{} marked", app.subjects().len()));
    }
    notes.join(" · ")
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
    let targets = draw_list(app, canvas, area, app.current, row);
    app.last_frame.targets.extend(targets);
}

/// Says what a session is waiting for, or is doing, or last said.
fn status(app: &App, session: &SessionView) -> String {
    if let Some(request) = session.requests.iter().find(|request| !request.is_offer()) {
        return request.words();
    }
    if let Some(terminal) = session.terminals.iter().find(|terminal| terminal.needs_person) {
        return format!("waiting for input: {}", terminal.title());
    }
    let lead = session.lead();
    if let Some(pull) =
        session.pull_request.as_ref().filter(|_| session.state == Activity::Idle && session.needs_person())
    {
        let failed = pull.failed_checks.join(", ");
        return if failed.is_empty() || pull.has_conflicts {
            pull.standing().into()
        } else {
            format!("failed: {failed}")
        };
    }
    if let Some(words) = overlap_words(app, session).filter(|_| session.state == Activity::Idle) {
        return words;
    }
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
        None if let Some(project) = app.project_for_new_session() => {
            format!("Type a task to start it in {}", app.place(app.chosen_machine, &project))
        }
        None => "Type a task to start it in the background".into(),
    };
    let mut above_composer = padded(app.geometry.body);
    let composer_area = composer::draw(app, canvas, &mut above_composer, &placeholder);
    let mut area = Rect { height: above_composer.height, ..app.geometry.body };
    if let Some(name) = peeked {
        peek(app, canvas, &mut area, &name);
    }

    let theme = &app.look.theme;
    fitted("SESSIONS", theme.accent.bold())
        .right([Span::styled(list_notes(app), theme.muted)])
        .draw(canvas, padded(take_top(&mut area, 1)));
    if app.sessions.is_empty() {
        put(canvas, padded(area), Span::styled("None yet.", theme.muted));
    }
    let width = padded(area).width;
    let columns = Columns::that_fit(app, width);
    let targets = draw_list(app, canvas, area, app.list.selected, |session| {
        columns.row(app, session, &status(app, session), width)
    });
    app.last_frame.targets.extend(targets);
    composer::completions(app, canvas, composer_area, above_composer);
}
