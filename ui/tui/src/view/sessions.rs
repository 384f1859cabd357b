//! The session list: narrow beside a conversation, or filling the screen with a peek and a composer.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ws_agent::SessionId;
use ws_mux::view::{Activity, SessionView};

use super::rail::{self, Entry};
use super::{boxed, chat, composer, padded, put, spread, take_bottom, take_top, vertical_rule};
use crate::app::{App, Target};
use crate::look::mark::Mark;
use crate::outer::Canvas;
use crate::text;

/// From this width a peek sits beside the list, and below it otherwise.
const PEEK_BESIDE_FROM: u16 = 120;

/// Sessions under their projects' names.
fn entries<'a>(
    app: &App,
    selected: Option<SessionId>,
    width: u16,
    row: impl Fn(&SessionView) -> Line<'a>,
) -> Vec<Entry<'a>> {
    let (mut entries, mut project) = (Vec::new(), None);
    for session in app.listed_sessions() {
        let folder = session.project.as_ref().unwrap_or(&session.cwd);
        let machine = session.id.machine();
        if project.replace((machine, folder)) != Some((machine, folder)) {
            let mut name = app.place(machine, folder);
            if name.len() > usize::from(width) {
                name = app.place(machine, folder.file_name().unwrap_or_default().as_ref());
            }
            let (name, style) = match app.is_stale(machine) {
                true => (format!("stale · {name}"), app.look.theme.failure),
                false => (name, app.look.theme.muted),
            };
            let heading = Line::styled(text::fit(&name, width.into()), style);
            let lines = (!entries.is_empty()).then(Line::default).into_iter().chain([heading]);
            entries.extend(lines.map(|line| Entry { line, target: None, is_selected: false, is_active: false }));
        }
        entries.push(Entry {
            line: row(session),
            target: Some(Target::Session(session.id)),
            is_selected: selected == Some(session.id),
            is_active: false,
        });
    }
    entries.iter_mut().take(1).for_each(|first| first.is_active = true);
    entries
}

pub fn sidebar(app: &mut App, canvas: &mut Canvas, mut area: Rect) {
    let theme = &app.look.theme;
    area.width = area.width.saturating_sub(1);
    vertical_rule(canvas, area.right(), area, theme.border);
    put(canvas, padded(take_top(&mut area, 1)), Span::styled("SESSIONS", theme.muted.bold()));
    let width = padded(area).width;
    let row = |it: &SessionView| {
        spread(vec![Mark::of_session(it).span(theme), " ".into()], &it.name, Style::new(), Vec::new(), width)
    };
    let targets = rail::list(canvas, area, entries(app, app.current, width, row), theme.selection);
    app.shown.targets.extend(targets);
}

/// What a session is doing, or waiting for, or last said.
fn status(session: &SessionView) -> String {
    let main = &session.agents[0];
    let running = session.terminals.iter().filter(|terminal| terminal.has_processes());
    match (
        session.requests.iter().find(|it| !it.is_offer()),
        session.terminals.iter().find(|terminal| terminal.needs_person),
    ) {
        (Some(request), _) => request.words(),
        (_, Some(terminal)) => format!("waiting for input: {}", terminal.title()),
        _ if !main.status.is_empty() => main.status.clone(),
        _ => running.map(|terminal| terminal.title()).collect::<Vec<_>>().join(", "),
    }
}

pub fn list(app: &mut App, canvas: &mut Canvas) {
    let mut area = app.plan.body;
    let peeked = app.subject().filter(|_| app.list.is_peeking).map(|session| session.name.clone());
    let placeholder =
        peeked.as_ref().map_or("Type a task to start it in the background".into(), |name| format!("Reply to {name}"));
    let mut narrowed = padded(area);
    let composer_area = composer::draw(app, canvas, &mut narrowed, &placeholder);
    area.height = narrowed.height;
    if let Some(name) = peeked {
        let peek = if area.width >= PEEK_BESIDE_FROM {
            let whole = std::mem::replace(&mut area.width, app.plan.body.width * 2 / 5);
            Rect { x: area.right(), width: whole - area.width, ..area }
        } else {
            let rows = usize::from(area.height) * 2 / 3;
            take_bottom(&mut area, rows)
        };
        let title = Line::styled(text::fit(&name, usize::from(peek.width / 2)), Style::new().bold());
        let inner = boxed(canvas, padded(peek), app.look.theme.border, title, Line::default());
        chat::conversation(app, canvas, padded(inner));
    }

    let (theme, width) = (&app.look.theme, padded(area).width);
    put(canvas, padded(take_top(&mut area, 1)), Span::styled("SESSIONS", theme.accent.bold()));
    if app.fleet.is_empty() {
        put(canvas, padded(area), Span::styled("None yet.", theme.muted));
    }
    let row = |session: &SessionView| {
        let mark = Mark::of_session(session);
        let name = spread(
            vec![mark.span(theme), " ".into()],
            &session.name,
            Style::new(),
            vec![" ".into()],
            (width * 2 / 5).min(52),
        );
        let tokens = session.agents.iter().filter_map(|agent| agent.tokens()).reduce(u64::saturating_add);
        let right = Span::styled(
            format!("{:>7} {:>4}", text::tokens(tokens), text::age(app.now - session.updated_at)),
            theme.muted,
        );
        let style =
            if matches!(session.state, Activity::Waiting | Activity::Failed) { mark.style(theme) } else { theme.muted };
        spread(name.spans, &status(session), style, vec![right], width)
    };
    let targets = rail::list(canvas, area, entries(app, app.list.selected, width, row), theme.selection);
    app.shown.targets.extend(targets);
    composer::completions(app, canvas, composer_area, narrowed);
}
