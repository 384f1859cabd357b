//! Pickers, prompts, confirmations and help, over the rest of the screen.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::composer::text_field;
use super::{boxed, first_shown, padded, put, spread, take_top};
use crate::app::dialog::{Dialog, Pages, Picker};
use crate::app::editor::Editor;
use crate::app::{App, Target};
use crate::look::mark::Mark;
use crate::look::theme::Theme;
use crate::outer::Canvas;
use crate::text;

const WIDTH: u16 = 78;
const READING_WIDTH: u16 = 100;
const MAX_CHOICES: usize = 12;
const HELP_COLUMN: u16 = 76;

pub fn draw(app: &mut App, canvas: &mut Canvas) {
    let (theme, body) = (&app.look.theme, app.plan.body);
    let Some(dialog) = &mut app.dialog else { return };
    canvas.cursor = None;
    let wrapped = |words: &str| {
        let words = text::fit(words, 800);
        text::wrap(&words, usize::from(WIDTH.min(body.width).max(6) - 4))
            .into_iter()
            .map(|row| words[row].to_owned())
            .collect::<Vec<_>>()
    };
    match dialog {
        Dialog::Picker(picker) => app.shown.targets.extend(choices(canvas, theme, body, picker)),
        Dialog::Prompt(prompt) => {
            let note = if prompt.note.is_empty() { Vec::new() } else { wrapped(&prompt.note) };
            let mut inner = padded(open(canvas, theme, body, (WIDTH, 1 + note.len()), &prompt.title));
            let dots = Editor::with(&"•".repeat(prompt.editor.text().chars().count()));
            let window =
                if prompt.is_secret { &dots } else { &prompt.editor }.window(inner.width.saturating_sub(3).into(), 1);
            text_field(canvas, take_top(&mut inner, 1), &window, theme.accent, true);
            inner.rows().zip(note).for_each(|(row, words)| put(canvas, row, Span::styled(words, theme.muted)));
        }
        Dialog::Confirm { question: words, .. } | Dialog::Busy(words) => {
            let mut rows: Vec<Line> = wrapped(words).into_iter().map(Line::from).collect();
            let width = rows.iter().map(Line::width).max().unwrap_or(0).max(20) as u16 + 4;
            if matches!(dialog, Dialog::Confirm { .. }) {
                let key = |action| {
                    Span::styled(
                        app.look.keymap.hint(action, &[crate::look::keymap::Context::Confirm]).unwrap_or_default(),
                        theme.accent,
                    )
                };
                rows.push(
                    vec![
                        key("accept"),
                        Span::styled(" yes   ", theme.muted),
                        key("back"),
                        Span::styled(" no", theme.muted),
                    ]
                    .into(),
                );
            }
            padded(open(canvas, theme, body, (width, rows.len()), ""))
                .rows()
                .zip(rows)
                .for_each(|(row, line)| put(canvas, row, line));
        }
        Dialog::Agree { question, text: words, scroll, .. } => reading(canvas, theme, body, (question, words), scroll),
        Dialog::Pages(Pages { pages, at, scroll }) => {
            pages.get(*at).into_iter().for_each(|(title, words)| reading(canvas, theme, body, (title, words), scroll));
        }
        Dialog::Help { scroll } => {
            let columns = (body.width.saturating_sub(4) / HELP_COLUMN).max(1);
            let inner = padded(open(canvas, theme, body, (columns * HELP_COLUMN + 4, body.height.into()), "Keys"));
            let width = inner.width / columns;
            let mut lines = Vec::new();
            for (heading, rows) in app.look.keymap.reference() {
                lines.push(Line::styled(heading, Style::new().bold()));
                let keys_width = rows.iter().map(|(keys, _)| keys.width()).max().unwrap_or(0).min(30);
                for (keys, action) in rows {
                    let keys = Span::styled(format!("  {keys:<keys_width$}  "), theme.accent);
                    let slash = action.is_command.then(|| Span::styled(format!("/{}", action.name), theme.muted));
                    lines.push(spread(
                        vec![keys],
                        action.about,
                        Style::new(),
                        slash.into_iter().collect(),
                        width.saturating_sub(2 * u16::from(columns > 1)),
                    ));
                }
                lines.push(Line::default());
            }
            *scroll = (*scroll).min(lines.len().saturating_sub(usize::from(inner.height * columns)));
            let slots = (0..columns).flat_map(|column| Rect { x: inner.x + column * width, width, ..inner }.rows());
            slots.zip(lines.into_iter().skip(*scroll)).for_each(|(row, line)| put(canvas, row, line));
        }
    }
}

fn reading(canvas: &mut Canvas, theme: &Theme, within: Rect, (title, words): (&str, &str), scroll: &mut usize) {
    let width = READING_WIDTH.min(within.width);
    let rows =
        crate::transcript::paragraph(words.trim_end(), Style::new(), "".into(), usize::from(width).saturating_sub(4));
    let mut inner = padded(open(canvas, theme, within, (width, rows.len() + 1), title));
    let last = super::take_bottom(&mut inner, 1);
    *scroll = (*scroll).min(rows.len().saturating_sub(inner.height.into()));
    let below = rows.len().saturating_sub(*scroll + usize::from(inner.height));
    if below > 0 {
        put(canvas, last, Span::styled(format!("↓ {}", text::count(below, "more line")), theme.attention));
    }
    for (area, row) in inner.rows().zip(rows.into_iter().skip(*scroll)).filter(|(area, _)| !area.is_empty()) {
        put(canvas, area, row.line);
        let first = &mut canvas.buffer[(area.x, area.y)];
        Mark::drawn_as(first.symbol()).into_iter().for_each(|mark| _ = first.set_style(mark.style(theme)));
    }
}

/// Clears a box of `width` columns with room for `rows`, a little above the middle, and gives its inside.
fn open(canvas: &mut Canvas, theme: &Theme, within: Rect, (width, rows): (u16, usize), title: &str) -> Rect {
    let (width, height) = (width.min(within.width), (rows + 2).min(within.height.into()) as u16);
    let area = Rect {
        x: within.x + (within.width - width) / 2,
        y: within.y + (within.height / 5).min(within.height - height),
        width,
        height,
    };
    canvas.clear(area, theme.base);
    // A wide character that ends under the border would push it aside.
    for row in area.rows().filter(|row| row.x > 0) {
        if canvas.buffer[(row.x - 1, row.y)].symbol().width() > 1 {
            canvas.clear(Rect { x: row.x - 1, width: 1, ..row }, theme.base);
        }
    }
    boxed(
        canvas,
        area,
        theme.accent,
        Line::styled(text::fit(title, width.into()), Style::new().bold()),
        Line::default(),
    )
}

fn choices(canvas: &mut Canvas, theme: &Theme, within: Rect, picker: &Picker) -> Vec<(Rect, Target)> {
    let mut inner = open(canvas, theme, within, (WIDTH, 2 + picker.matches.len().clamp(1, MAX_CHOICES)), &picker.title);
    let field = padded(take_top(&mut inner, 1));
    text_field(canvas, field, &picker.query.window(field.width.saturating_sub(3).into(), 1), theme.accent, true);
    put(canvas, take_top(&mut inner, 1), Span::styled("─".repeat(inner.width.into()), theme.border));
    if picker.matches.is_empty() {
        put(
            canvas,
            padded(inner),
            Span::styled(if picker.takes_any { "Type it and press Enter" } else { "Nothing matches" }, theme.muted),
        );
    }
    let label_width = picker
        .matches
        .iter()
        .map(|choice| choice.label.width())
        .max()
        .unwrap_or(0)
        .min(usize::from(inner.width).saturating_sub(6)) as u16;
    let first = first_shown(picker.selected, picker.matches.len(), inner.height.into());
    let mut targets = Vec::new();
    for (row, (index, choice)) in inner.rows().zip(picker.matches.iter().enumerate().skip(first)) {
        if index == picker.selected {
            canvas.buffer.set_style(row, theme.selection);
        }
        let label = spread(Vec::new(), &choice.label, Style::new(), Vec::new(), label_width + 2).spans;
        put(
            canvas,
            padded(row),
            spread(
                label,
                &choice.note,
                theme.muted,
                vec![Span::styled(choice.keys.clone(), theme.accent)],
                padded(row).width,
            ),
        );
        targets.push((row, Target::Choice(index)));
    }
    targets
}
