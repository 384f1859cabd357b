//! The box that a draft is typed in, and the completions above it.

use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ws_agent::event::Reach;
use ws_agent::settings::{Effort, Environment, Mode, Permissions, Settings};

use super::{boxed, first_shown, label, padded, put, spread, take_bottom};
use crate::app::editor::{Editor, Window};
use crate::app::{App, Focus, Target};
use crate::outer::Canvas;
use crate::text;

const MAX_COMPLETIONS: usize = 8;
/// The borders, their padding, the `›` and room for the cursor.
const CHROME_WIDTH: u16 = 7;

/// Takes its room from the bottom of `area`, and gives where that is.
pub fn draw(app: &App, canvas: &mut Canvas, area: &mut Rect, placeholder: &str) -> Rect {
    let (theme, none) = (&app.look.theme, Editor::default());
    let editor =
        if app.focus == Focus::Sessions { &app.list.editor } else { app.seat().map_or(&none, |seat| &seat.editor) };
    let window =
        editor.window(area.width.saturating_sub(CHROME_WIDTH).into(), usize::from(area.height / 3).clamp(1, 12));
    let own = take_bottom(area, window.rows.len() + 2);
    let has_keyboard =
        app.is_composing() && app.dialog.is_none() && !app.copies.contains_key(&ws_mux::layout::Pane::Chat);
    let lines = editor.text().bytes().filter(|byte| *byte == b'\n').count() + 1;
    let top = if lines > window.rows.len() { text::count(lines, "line") } else { String::new() };
    let main = app.session().filter(|_| app.focus != Focus::Sessions).map(|session| &session.agents[0]);
    let context = match main.map(|main| (main.context_tokens, main.context_window)) {
        Some((Some(used), Some(window @ 1..))) => format!("context {}%", used.saturating_mul(100) / window),
        Some((used @ Some(_), _)) => format!("context {}", text::tokens(used)),
        _ => String::new(),
    };
    let settings = app.settings();
    let accent = theme.modes[settings.mode as usize];
    let inner = padded(boxed(
        canvas,
        own,
        if has_keyboard { accent } else { theme.border },
        Line::styled(top, theme.muted),
        Line::styled(context, theme.muted),
    ));
    label(
        canvas,
        Rect {
            x: own.x + 1,
            y: own.bottom().saturating_sub(1),
            width: own.width.saturating_sub(2),
            height: own.height.min(1),
        },
        terms(app, &settings),
        false,
    );
    if editor.text().is_empty() {
        put(canvas, inner, spread(vec!["  ".into()], placeholder, theme.muted, Vec::new(), inner.width));
    }
    text_field(canvas, inner, &window, if has_keyboard { accent } else { theme.muted }, has_keyboard);
    own
}

/// What a message sent from here would be allowed to do. Whatever loosens that stands out.
fn terms(app: &App, settings: &Settings) -> Line<'static> {
    let theme = &app.look.theme;
    let flagged = |words: String, is_loose: bool| {
        Span::styled(format!(" · {words}"), if is_loose { theme.attention } else { theme.muted })
    };
    let is_broken =
        settings.environment == Environment::Sandbox && app.session().is_some_and(|session| session.is_sandbox_broken);
    let environment =
        if is_broken { "sandbox cannot start".into() } else { text::fit(&settings.environment.to_string(), 16) };
    let main = app.addressee().map(|session| &session.agents[0]);
    let mut line = Line::from(Span::styled(settings.mode.to_string(), theme.modes[settings.mode as usize]));
    let (mut environment, is_unconfined) = (environment, settings.reach() == Reach::Host);
    if let Some(name) = app.outside_agent() {
        let own = [Some(name), main.and_then(|main| main.outside.as_ref()?.mode.clone())];
        let ours = (settings.mode != Mode::Code).then(|| settings.mode.to_string());
        line.spans[0].content =
            text::fit(&own.into_iter().chain([ours]).flatten().collect::<Vec<_>>().join(" · "), 40).into();
        environment = main.filter(|_| !is_broken).map_or(environment, |main| text::fit(&main.confinement, 26));
    }
    if settings.permissions != Permissions::Auto || app.outside_agent().is_none() {
        line.push_span(flagged(settings.permissions.to_string(), settings.permissions == Permissions::AcceptAll));
    }
    let is_loose = is_broken || is_unconfined && environment.starts_with("host");
    line.push_span(flagged(environment, is_loose));
    line.extend((settings.reasoning != Effort::Auto).then(|| flagged(settings.reasoning.to_string(), false)));
    line.extend(settings.fast.then(|| flagged("fast".into(), true)));
    line.extend(
        (app.options.worktree && app.configured_session().is_none()).then(|| flagged("worktree".into(), false)),
    );
    line
}

pub fn text_field(canvas: &mut Canvas, area: Rect, window: &Window, prompt: Style, has_cursor: bool) {
    for (index, (row, text)) in area.rows().zip(&window.rows).enumerate() {
        put(
            canvas,
            row,
            vec![Span::styled(if index == 0 && window.is_at_top { "› " } else { "  " }, prompt), text.into()],
        );
    }
    if has_cursor && !area.is_empty() {
        let (row, column) = window.cursor;
        let at = Position::new(
            area.x + (column + 2).min(usize::from(area.width - 1)) as u16,
            area.y + (row as u16).min(area.height - 1),
        );
        canvas.cursor = Some((at, 0));
    }
}

pub fn completions(app: &mut App, canvas: &mut Canvas, composer: Rect, above: Rect) {
    let (theme, found) = (&app.look.theme, app.completions());
    let area =
        take_bottom(&mut Rect { x: composer.x, width: composer.width, ..above }, found.len().min(MAX_COMPLETIONS));
    let first = first_shown(app.composer.completion, found.len(), area.height.into());
    for (row, (index, it)) in area.rows().zip(found.iter().enumerate().skip(first)) {
        canvas.clear(
            row,
            theme.base.patch(if index == app.composer.completion { theme.selection } else { theme.surface }),
        );
        let keys =
            Span::styled(it.action.and_then(|name| app.look.keymap.hint(name, &[])).unwrap_or_default(), theme.muted);
        put(
            canvas,
            padded(row),
            spread(
                vec![format!("   {:<17} ", text::fit(&it.text, 60)).into()],
                &it.about,
                theme.muted,
                vec![keys],
                padded(row).width,
            ),
        );
        app.shown.targets.push((row, Target::Completion(index)));
    }
}
