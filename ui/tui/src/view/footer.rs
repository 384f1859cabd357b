//! The bottom row with its hints of keys, and the messages that come and go over it.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ws_api::session::Activity;

use super::widgets::{padded, put, put_lines, take_bottom};
use crate::actions::{self, Action};
use crate::app::dialog::Dialog;
use crate::app::{App, ClickTarget, Focus};
use crate::look::keymap::Context;
use crate::look::keys;
use crate::outer::Canvas;
use crate::text;

const MAX_TOAST_ROWS: usize = 5;
const HINT_GAP: &str = "   ";

/// An action that is worth showing now, with a word for it.
#[derive(Clone, Copy)]
struct Hint {
    action: &'static str,
    word: &'static str,
}

struct ShownHint {
    action: &'static Action,
    line: Line<'static>,
}

/// The hint's word is the action's name.
fn hint(action: &'static str) -> Hint {
    Hint { action, word: action }
}

fn hint_as(action: &'static str, word: &'static str) -> Hint {
    Hint { action, word }
}

fn zoom_hint(app: &App) -> Hint {
    hint_as("zoom", if app.is_zoomed { "unzoom" } else { "zoom" })
}

/// The most useful come first.
fn hints(app: &App) -> Vec<Hint> {
    let context = if app.keys.is_prefixed { Context::AfterPrefix } else { app.contexts()[0] };
    let mut hints = Vec::new();
    let is_in_pane = context == Context::Composer || (context == Context::Terminal && app.focus == Focus::Pane);
    let is_needed = app.sessions.values().any(|session| session.state == Activity::Waiting);
    if is_needed && (is_in_pane || app.keys.is_prefixed) {
        hints.push(hint_as("next-needing", "next that needs you"));
    }
    hints.extend(hints_in(app, context));
    if !matches!(context, Context::Confirm | Context::Dialog) {
        hints.push(hint_as("help", "keys"));
    }
    hints
}

fn hints_in(app: &App, context: Context) -> Vec<Hint> {
    let copy_mode = hint_as("copy-mode", "copy");
    let split = hint_as("split-right", "split");
    let stop_agent = hint_as("stop-agent", "stop");
    let scroll_back = hint_as("scroll-back", "scroll");
    let zoom = zoom_hint(app);
    match context {
        Context::AfterPrefix => {
            vec![
                hint("detach"),
                hint("sessions"),
                hint("shell"),
                split,
                zoom,
                copy_mode,
                hint("kill"),
                hint("commands"),
            ]
        }
        Context::Confirm => vec![hint_as("accept", "yes"), hint_as("back", "no")],
        Context::Dialog => dialog_hints(app),
        Context::Copy => vec![
            hint("select"),
            hint("copy"),
            hint_as("search-up", "search"),
            hint_as("search-again", "next"),
            hint_as("back", "leave"),
        ],
        Context::Question => vec![hint("approve"), hint("always"), hint("deny"), hint_as("back", "later")],
        Context::Agents if matches!(app.focus, Focus::Inspector(_)) => {
            vec![hint_as("up", "scroll"), hint("details"), hint("message"), hint("interrupt"), stop_agent, hint("back")]
        }
        Context::Agents => {
            vec![hint_as("open", "inspect"), hint("message"), hint("interrupt"), stop_agent, hint("back")]
        }
        Context::Review => review_hints(app),
        Context::Terminals => {
            vec![zoom, hint("type"), hint("interrupt"), hint("kill"), hint_as("force-kill", "force"), hint("back")]
        }
        Context::Ended if app.focus == Focus::Pane => {
            vec![hint_as("respawn", "new shell here"), hint_as("kill", "close"), scroll_back]
        }
        Context::Ended => vec![hint("back"), scroll_back],
        Context::Sessions => session_list_hints(app),
        Context::Terminal if app.popup().is_some() => {
            vec![hint_as("popup", "hide"), zoom, hint("kill"), copy_mode, hint("detach")]
        }
        Context::Terminal if app.focus == Focus::Pane => vec![hint("chat"), hint("shell"), split, zoom, hint("detach")],
        Context::Terminal => vec![hint_as("chat", "back to chat"), zoom, hint("kill"), copy_mode, hint("detach")],
        Context::Composer | Context::Editing | Context::Global => composer_hints(app),
    }
}

fn review_hints(app: &App) -> Vec<Hint> {
    let pull_request = app.session().and_then(|session| session.pull_request.as_ref()).filter(|pull| pull.is_open());
    let mut hints = vec![hint_as("next-attempt", "next attempt"), hint("keep")];
    if app.current.is_some_and(|session| !app.attempts_beside(session).is_empty()) {
        hints.push(hint("check"));
    }
    if pull_request.is_some_and(|pull| pull.is_blocked() || pull.comments > 0) {
        hints.push(hint("fix"));
    }
    hints.extend([hint("comment"), hint_as("send-comments", "send comments")]);
    hints.push(if pull_request.is_some() { hint_as("pr", "push") } else { hint("commit") });
    hints.push(hint("merge"));
    hints.extend(pull_request.is_none().then(|| hint_as("pr", "pull request")));
    hints.extend([
        hint("discard"),
        hint_as("next-file", "next file"),
        hint("seen"),
        hint_as("only-new", "what is new"),
    ]);
    hints.extend([hint_as("all-changes", "all or own"), hint_as("find-in-changes", "find"), hint("edit")]);
    hints.extend([
        hint_as("take-hunk", "take"),
        hint_as("drop-hunk", "drop"),
        hint_as("more-context", "context"),
        hint("back"),
    ]);
    hints
}

fn dialog_hints(app: &App) -> Vec<Hint> {
    let scroll = hint_as("down", "scroll");
    let close = hint_as("back", "close");
    match &app.dialog {
        Some(Dialog::Pages(pages)) if pages.pages.len() > 1 => {
            vec![hint_as("right", "next"), hint_as("left", "previous"), scroll, close]
        }
        Some(Dialog::Pages(_) | Dialog::Help { .. }) => vec![scroll, close],
        _ => vec![hint("accept"), hint_as("back", "cancel")],
    }
}

fn session_list_hints(app: &App) -> Vec<Hint> {
    let send = if app.draft().is_empty() {
        "open"
    } else if app.list.is_peeking {
        "reply"
    } else {
        "start"
    };
    vec![
        hint_as("send", send),
        hint("peek"),
        hint("agent"),
        hint("worktree"),
        hint("review"),
        hint("filter"),
        hint("mark"),
        hint("archive"),
        hint("project"),
        hint("stop"),
        hint_as("remove", "delete"),
        hint("back"),
        hint_as("cancel", "detach"),
    ]
}

fn composer_hints(app: &App) -> Vec<Hint> {
    let mut hints = vec![hint("interrupt")];
    if !app.draft().is_empty() {
        hints.push(hint_as("newline", "new line"));
    }
    if app.session().and_then(|session| session.pull_request.as_ref()).is_some_and(|pull| pull.is_blocked()) {
        hints.push(hint("fix"));
    }
    hints.extend([hint("agents"), hint("terminals"), hint("sessions"), hint_as("next-mode", "mode")]);
    hints.extend([hint("shell"), hint("review"), hint("detach")]);
    hints
}

/// Gives `None` for an action that has no key or nothing to act on.
fn lay_out(app: &App, hint: Hint) -> Option<ShownHint> {
    let theme = &app.look.theme;
    let keymap = &app.look.keymap;
    let action = actions::find(hint.action).filter(|action| (action.when)(app))?;
    let keys = match hint.action {
        name if app.keys.is_prefixed => keymap.hint(name, &[Context::AfterPrefix])?,
        "newline" if app.speaks_kitty => "Shift+Enter".into(),
        // The prefix's own help key works in a terminal too, so it is the one to learn.
        "help" => keymap.hint("help", &[])?,
        name => keymap.hint(name, app.contexts())?,
    };
    let line = Line::from(vec![Span::styled(keys, theme.accent), Span::styled(format!(" {}", hint.word), theme.muted)]);
    Some(ShownHint { action, line })
}

pub fn draw(app: &mut App, canvas: &mut Canvas) {
    let has_ended = app.contexts()[0] == Context::Ended;
    if app.is_lone_terminal && !app.keys.is_prefixed && !has_ended && app.dialog.is_none() {
        return;
    }
    let theme = &app.look.theme;
    let area = padded(app.geometry.footer);
    canvas.clear(app.geometry.footer, theme.base);
    let mut line = Line::default();
    let mut pressed = app.keys.pending.clone();
    if app.keys.is_prefixed {
        pressed.insert(0, app.look.keymap.prefixes[0]);
    }
    if !pressed.is_empty() {
        line.extend([Span::styled(format!(" {} ", keys::label(&pressed)), theme.accent.reversed()), "  ".into()]);
    }
    let mut shown: Vec<_> = hints(app).into_iter().filter_map(|hint| lay_out(app, hint)).collect();
    let width_of = |hints: &[ShownHint]| hints.iter().map(|hint| hint.line.width() + HINT_GAP.len()).sum::<usize>();
    // The last hint leads to all the others, so it is the last to be left out.
    while shown.len() > 1 && line.width() + width_of(&shown) > usize::from(area.width) + HINT_GAP.len() {
        shown.remove(shown.len() - 2);
    }
    for hint in shown {
        let hint_area = Rect { x: area.x + line.width() as u16, width: hint.line.width() as u16, ..area };
        app.last_frame.targets.push((hint_area, ClickTarget::Action(hint.action)));
        line.extend(hint.line.spans);
        line.push_span(HINT_GAP);
    }
    put(canvas, area, line);
}

/// A toast covers the footer, and more rows if it has to.
pub fn toast(app: &App, canvas: &mut Canvas) {
    let Some(toast) = &app.toast else { return };
    let theme = &app.look.theme;
    let mut screen = canvas.buffer.area;
    let is_error = toast.until.is_none();
    let message = format!("{}{}", if is_error { "✗ " } else { "" }, text::harmless(&toast.text));
    let style = if is_error { theme.failure } else { Style::new() };
    let mut rows = Vec::new();
    for line in message.lines().take(MAX_TOAST_ROWS) {
        for row in text::wrap(line, padded(screen).width.max(2).into()) {
            rows.push(Span::styled(&line[row], style));
        }
    }
    let area = take_bottom(&mut screen, rows.len().min(MAX_TOAST_ROWS));
    canvas.clear(area, theme.base.patch(theme.surface));
    put_lines(canvas, padded(area), rows);
}
