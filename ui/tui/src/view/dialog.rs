//! Pickers, prompts, confirmations and help, over the rest of the screen.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::composer::{place_cursor, text_field};
use super::list::first_shown;
use super::widgets::{boxed, clear_for_box, fitted, horizontal_rule, padded, put, put_lines, take_bottom, take_top};
use crate::app::dialog::{Dialog, Page, Pages, Picker, Prompt};
use crate::app::editor::Editor;
use crate::app::{App, ClickTarget};
use crate::look::keymap::{Context, Keymap};
use crate::look::mark::Mark;
use crate::look::theme::Theme;
use crate::outer::Canvas;
use crate::transcript::paragraph;
use crate::{actions, text};

const WIDTH: u16 = 78;
const READING_WIDTH: u16 = 100;
/// A box's borders and their padding take this many columns.
const CHROME_WIDTH: u16 = 4;
const MAX_CHOICES: usize = 12;
const HELP_COLUMN: u16 = 76;

/// What every kind of dialog is drawn with.
struct Painter<'a> {
    canvas: &'a mut Canvas,
    theme: &'a Theme,
    keymap: &'a Keymap,
    /// The room that a dialog may cover.
    body: Rect,
}

pub fn draw(app: &mut App, canvas: &mut Canvas) {
    let Some(dialog) = &mut app.dialog else { return };
    canvas.cursor = None;
    let mut painter = Painter { canvas, theme: &app.look.theme, keymap: &app.look.keymap, body: app.geometry.body };
    match dialog {
        Dialog::Picker(picker) => app.last_frame.targets.extend(painter.picker(picker)),
        Dialog::Prompt(prompt) => painter.prompt(prompt),
        Dialog::Confirm { question, .. } => painter.message(question, Some(painter.yes_or_no())),
        Dialog::Busy(message) => painter.message(message, None),
        Dialog::Agree { page, scroll, .. } => painter.page(page, scroll),
        Dialog::Pages(Pages { pages, current, scroll }) => {
            if let Some(page) = pages.get(*current) {
                painter.page(page, scroll);
            }
        }
        Dialog::Help { scroll, query } => painter.help(scroll, query.as_ref()),
    }
}

impl Painter<'_> {
    /// Clears a box of `width` columns with room for `rows`, a little above the middle, and gives its inside.
    fn open_box(&mut self, title: &str, width: u16, rows: usize) -> Rect {
        let body = self.body;
        let width = width.min(body.width);
        let height = (rows + 2).min(body.height.into()) as u16;
        let x = body.x + (body.width - width) / 2;
        let y = body.y + (body.height / 5).min(body.height - height);
        let area = Rect { x, y, width, height };
        clear_for_box(self.canvas, area);
        let title = Line::styled(text::fit(title, width.into()), Style::new().bold());
        boxed(self.canvas, area, self.theme.accent, title, Line::default())
    }

    /// Wraps a few sentences for a box of the usual width.
    fn wrapped(&self, words: &str, style: Style) -> Vec<Line<'static>> {
        let words = text::fit(words, 800);
        let width = WIDTH.min(self.body.width).saturating_sub(CHROME_WIDTH).max(2);
        text::wrap(&words, width.into())
            .into_iter()
            .map(|row| Span::styled(words[row].to_owned(), style).into())
            .collect()
    }

    fn input_row(&mut self, row: Rect, editor: &Editor) {
        let window = editor.window(row.width.saturating_sub(3).into(), 1);
        text_field(self.canvas, row, &window, self.theme.accent);
        place_cursor(self.canvas, row, &window);
    }

    fn prompt(&mut self, prompt: &Prompt) {
        let note = if prompt.note.is_empty() { Vec::new() } else { self.wrapped(&prompt.note, self.theme.muted) };
        let mut inner = padded(self.open_box(&prompt.title, WIDTH, 1 + note.len()));
        let row = take_top(&mut inner, 1);
        if prompt.is_secret {
            self.input_row(row, &Editor::with(&"•".repeat(prompt.editor.text().chars().count())));
        } else {
            self.input_row(row, &prompt.editor);
        }
        put_lines(self.canvas, inner, note);
    }

    fn yes_or_no(&self) -> Line<'static> {
        let key =
            |action| Span::styled(self.keymap.hint(action, &[Context::Confirm]).unwrap_or_default(), self.theme.accent);
        let word = |word| Span::styled(word, self.theme.muted);
        vec![key("accept"), word(" yes   "), key("back"), word(" no")].into()
    }

    fn message(&mut self, words: &str, keys: Option<Line<'static>>) {
        let mut lines = self.wrapped(words, Style::new());
        let width = lines.iter().map(Line::width).max().unwrap_or(0).max(20) as u16 + CHROME_WIDTH;
        lines.extend(keys);
        let inner = padded(self.open_box("", width, lines.len()));
        put_lines(self.canvas, inner, lines);
    }

    /// This also keeps `scroll` within the text.
    fn page(&mut self, page: &Page, scroll: &mut usize) {
        let width = READING_WIDTH.min(self.body.width);
        let rows = paragraph(page.text.trim_end(), Style::new(), "".into(), width.saturating_sub(CHROME_WIDTH).into());
        let mut inner = padded(self.open_box(&page.title, width, rows.len() + 1));
        let last_row = take_bottom(&mut inner, 1);
        *scroll = (*scroll).min(rows.len().saturating_sub(inner.height.into()));
        let below = rows.len().saturating_sub(*scroll + usize::from(inner.height));
        if below > 0 {
            let note = format!("↓ {}", text::count(below, "more line"));
            put(self.canvas, last_row, Span::styled(note, self.theme.attention));
        }
        if inner.is_empty() {
            return;
        }
        for (area, row) in inner.rows().zip(rows.into_iter().skip(*scroll)) {
            put(self.canvas, area, row.line);
            // A report of tasks starts each with its mark.
            let first = &mut self.canvas.buffer[(area.x, area.y)];
            if let Some(mark) = Mark::drawn_as(first.symbol()) {
                first.set_style(mark.style(self.theme));
            }
        }
    }

    fn help_lines(&self, width: u16, query: &str) -> Vec<Line<'static>> {
        let mut lines = Vec::new();
        for section in actions::help(self.keymap, query) {
            lines.push(Line::styled(section.heading, Style::new().bold()));
            let keys_width = section.rows.iter().map(|row| row.keys.join("  ").width()).max().unwrap_or(0).min(30);
            for row in section.rows {
                let keys = Span::styled(format!("  {:<keys_width$}  ", row.keys.join("  ")), self.theme.accent);
                let command = if row.action.is_command { format!("/{}", row.action.name) } else { String::new() };
                let command = Span::styled(command, self.theme.muted);
                lines.push(fitted(&row.about, Style::new()).lead([keys]).right([command]).line(width));
            }
            lines.push(Line::default());
        }
        if lines.is_empty() {
            lines.push(Line::styled("Nothing matches", self.theme.muted));
        }
        lines
    }

    fn help(&mut self, scroll: &mut usize, query: Option<&Editor>) {
        let columns = (self.body.width.saturating_sub(CHROME_WIDTH) / HELP_COLUMN).max(1);
        let title = if query.is_some() { "Keys" } else { "Keys · / searches" };
        let mut inner = padded(self.open_box(title, columns * HELP_COLUMN + CHROME_WIDTH, self.body.height.into()));
        if let Some(query) = query {
            self.input_row(take_top(&mut inner, 1), query);
            horizontal_rule(self.canvas, take_top(&mut inner, 1), self.theme.border);
        }
        let width = inner.width / columns;
        let gap = if columns > 1 { 2 } else { 0 };
        let lines = self.help_lines(width.saturating_sub(gap), query.map_or("", Editor::text));
        *scroll = (*scroll).min(lines.len().saturating_sub(usize::from(inner.height * columns)));
        let mut lines = lines.into_iter().skip(*scroll);
        for column in 0..columns {
            put_lines(self.canvas, Rect { x: inner.x + column * width, width, ..inner }, &mut lines);
        }
    }

    /// Gives what can be clicked.
    fn picker(&mut self, picker: &Picker) -> Vec<(Rect, ClickTarget)> {
        let theme = self.theme;
        let mut inner = self.open_box(&picker.title, WIDTH, 2 + picker.matches.len().clamp(1, MAX_CHOICES));
        self.input_row(padded(take_top(&mut inner, 1)), &picker.query);
        horizontal_rule(self.canvas, take_top(&mut inner, 1), theme.border);
        if picker.matches.is_empty() {
            let note = if picker.takes_any { "Type it and press Enter" } else { "Nothing matches" };
            put(self.canvas, padded(inner), Span::styled(note, theme.muted));
        }
        let widest_label = picker.matches.iter().map(|choice| choice.label.width()).max().unwrap_or(0);
        let label_width = widest_label.min(inner.width.saturating_sub(6).into()) as u16;
        let first = first_shown(picker.selected, picker.matches.len(), inner.height.into());
        let mut targets = Vec::new();
        for (row, (index, choice)) in inner.rows().zip(picker.matches.iter().enumerate().skip(first)) {
            if index == picker.selected {
                self.canvas.buffer.set_style(row, theme.selection);
            }
            fitted(&choice.note, theme.muted)
                .lead(fitted(&choice.label, Style::new()).line(label_width + 2).spans)
                .right([Span::styled(&choice.aside, theme.accent)])
                .draw(self.canvas, padded(row));
            targets.push((row, ClickTarget::Choice(index)));
        }
        targets
    }
}
