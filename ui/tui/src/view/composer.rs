//! The box that a draft is typed in, and the completions above it.

use ratatui::layout::{Alignment, Position, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ws_api::layout::Pane;
use ws_api::{Effort, Environment, Mode, Options, Permissions, Reach, Settings};
use ws_sys::System;

use super::list::first_shown;
use super::widgets::{bottom_border, boxed, fitted, label, padded, put, side_by_side, take_bottom};
use crate::app::editor::{Editor, Window};
use crate::app::{App, ClickTarget, Focus, HERE};
use crate::outer::{Canvas, Cursor};
use crate::text;

const MAX_COMPLETIONS: usize = 8;
const MAX_ROWS: usize = 12;
/// This is the width of the borders, their padding, the `›` and room for the cursor.
const CHROME_WIDTH: u16 = 7;

/// Takes its room from the bottom of `area`, and gives where that is.
pub fn draw(app: &App, canvas: &mut Canvas, area: &mut Rect, placeholder: &str) -> Rect {
    let theme = &app.look.theme;
    let empty = Editor::default();
    let editor = if app.focus == Focus::Sessions {
        &app.list.editor
    } else {
        app.local_state().map_or(&empty, |state| &state.editor)
    };
    let max_rows = usize::from(area.height / 3).clamp(1, MAX_ROWS);
    let window = editor.window(area.width.saturating_sub(CHROME_WIDTH).into(), max_rows);
    let own = take_bottom(area, window.rows.len() + 2);

    let settings = app.settings();
    let accent = theme.accent_of(settings.mode);
    let has_keyboard = app.is_composing() && app.dialog.is_none() && !app.copies.contains_key(&Pane::Chat);
    let border = if has_keyboard { accent } else { theme.border };
    let lines = editor.text().bytes().filter(|byte| *byte == b'\n').count() + 1;
    let top = if lines > window.rows.len() { text::count(lines, "line") } else { String::new() };
    let bottom = Line::styled(context_use(app), theme.muted);
    let [policy, bottom] = side_by_side(bottom_border(own), [policy_line(app, &settings), bottom]);
    let inner = padded(boxed(canvas, own, border, Line::styled(top, theme.muted), bottom));
    label(canvas, bottom_border(own), policy, Alignment::Left);
    if editor.text().is_empty() {
        fitted(placeholder, theme.muted).lead(["  ".into()]).draw(canvas, inner);
    }
    text_field(canvas, inner, &window, if has_keyboard { accent } else { theme.muted });
    if has_keyboard {
        place_cursor(canvas, inner, &window);
    }
    own
}

/// Says how full the model's window is.
fn context_use(app: &App) -> String {
    let Some(session) = app.session().filter(|_| app.focus != Focus::Sessions) else { return String::new() };
    let main = session.lead();
    match (main.context_tokens, main.context_window) {
        (Some(used), Some(window @ 1..)) => format!("context {}%", used.saturating_mul(100) / window),
        (Some(used), _) => format!("context {}", text::tokens(Some(used))),
        (None, _) => String::new(),
    }
}

/// For an outside agent, this is its name and its own mode, and then ws's mode unless that is the usual one.
fn mode_words(app: &App, settings: &Settings) -> String {
    let Some(agent) = app.outside_agent() else { return settings.mode.to_string() };
    let mut parts = vec![agent];
    parts
        .extend(app.recipient().and_then(|session| session.agents[0].outside.as_ref()?.mode_label().map(String::from)));
    if settings.mode != Mode::Code {
        parts.push(settings.mode.to_string());
    }
    text::fit(&parts.join(" · "), 40)
}

fn worktree_words(options: &Options) -> String {
    let mut words = vec![match options.attempts().len() {
        1 => "worktree".into(),
        count => format!("{count} attempts"),
    }];
    words.extend(options.branch.clone());
    words.extend(options.base.as_ref().map(|base| format!("from {base}")));
    words.extend(options.pull_request.map(|number| format!("#{number}")));
    words.join(" ")
}

/// Says what a message sent from here would be allowed to do. Whatever loosens that stands out.
fn policy_line(app: &App, settings: &Settings) -> Line<'static> {
    let theme = &app.look.theme;
    if let Some(seat) = app.seat() {
        let name = Span::styled(text::fit(&seat.name, 20), theme.accent);
        return Line::from(vec![name, Span::styled(" · in its own interface", theme.muted)]);
    }
    let is_outside = app.outside_agent().is_some();
    let mut line = Line::from(Span::styled(mode_words(app, settings), theme.accent_of(settings.mode)));
    let mut add = |words: &str, style| line.push_span(Span::styled(format!(" · {words}"), style));

    match settings.permissions {
        Permissions::Auto if is_outside => {}
        Permissions::AcceptAll => add(&settings.permissions.to_string(), theme.attention),
        other => add(&other.to_string(), theme.muted),
    }
    if settings.environment == Environment::Sandbox && app.session().is_some_and(|session| session.is_sandbox_broken) {
        add("sandbox cannot start", theme.attention);
    } else if System::is_windows() && app.current.map_or(app.chosen_machine, |session| session.machine()) == HERE {
        add("no sandbox", theme.attention);
    } else {
        let environment = match app.recipient() {
            Some(session) if is_outside => text::fit(&session.agents[0].confinement, 26),
            _ => text::fit(&settings.environment.to_string(), 16),
        };
        let is_unconfined = settings.reach() == Reach::Host && environment.starts_with("host");
        add(&environment, if is_unconfined { theme.attention } else { theme.muted });
    }
    if settings.reasoning != Effort::Auto {
        add(&settings.reasoning.to_string(), theme.muted);
    }
    if settings.fast {
        add("fast", theme.attention);
    }
    if app.recipient_id().is_none() && app.options.attempts()[0].wants_worktree() {
        add(&worktree_words(&app.options), theme.muted);
    }
    line
}

pub fn text_field(canvas: &mut Canvas, area: Rect, window: &Window, prompt_style: Style) {
    for (index, (row, text)) in area.rows().zip(&window.rows).enumerate() {
        let prompt = if index == 0 && window.is_at_top { "› " } else { "  " };
        put(canvas, row, vec![Span::styled(prompt, prompt_style), text.into()]);
    }
}

/// Puts the cursor in a [`text_field`].
pub fn place_cursor(canvas: &mut Canvas, area: Rect, window: &Window) {
    if area.is_empty() {
        return;
    }
    let column = (window.cursor_column + 2).min(usize::from(area.width - 1)) as u16;
    let row = (window.cursor_row as u16).min(area.height - 1);
    canvas.cursor = Some(Cursor { position: Position::new(area.x + column, area.y + row), shape: 0 });
}

/// Draws them at the bottom of `above`, as wide as the composer.
pub fn completions(app: &mut App, canvas: &mut Canvas, composer: Rect, above: Rect) {
    let theme = &app.look.theme;
    let completions = app.completions();
    let mut room = Rect { x: composer.x, width: composer.width, ..above };
    let area = take_bottom(&mut room, completions.len().min(MAX_COMPLETIONS));
    let first = first_shown(app.composer.completion, completions.len(), area.height.into());
    for (row, (index, completion)) in area.rows().zip(completions.iter().enumerate().skip(first)) {
        let background = if index == app.composer.completion { theme.selection } else { theme.surface };
        canvas.clear(row, theme.base.patch(background));
        let keys = completion.action.and_then(|name| app.look.keymap.hint(name, &[])).unwrap_or_default();
        fitted(&completion.about, theme.muted)
            .lead([format!("   {:<17} ", text::fit(&completion.text, 60)).into()])
            .right([Span::styled(keys, theme.muted)])
            .draw(canvas, padded(row));
        app.last_frame.targets.push((row, ClickTarget::Completion(index)));
    }
}
