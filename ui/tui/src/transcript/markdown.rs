//! Markdown as rows.

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::rows::{Pen, Row, wrap};
use crate::text::harmless;

const INDENT: &str = "  ";
/// Containers nested deeper than this are drawn at this depth.
const MAX_DEPTH: usize = 12;

type Spans = Vec<Span<'static>>;

pub struct Rendered {
    pub rows: Vec<Row>,
    /// How much of the source, and how many rows, no later text can change.
    pub settled: (usize, usize),
}

/// A quote or list item: what stands before its first row, until that is used, and before the others.
struct Container {
    first: Option<Span<'static>>,
    rest: Span<'static>,
}

struct Writer<'a> {
    pen: &'a Pen<'a>,
    rows: Vec<Row>,
    spans: Spans,
    styles: Vec<Style>,
    containers: Vec<Container>,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    /// The address of each open link, and where its text starts.
    links: Vec<(String, usize)>,
    code: Option<(String, String)>,
    table: Vec<Vec<Spans>>,
    needs_gap: bool,
}

/// Every top-level block comes after a blank row, so texts can be rendered in parts and joined.
pub fn render(source: &str, pen: &Pen) -> Rendered {
    let mut writer = Writer {
        pen,
        rows: Vec::new(),
        spans: Vec::new(),
        styles: Vec::new(),
        containers: Vec::new(),
        lists: Vec::new(),
        links: Vec::new(),
        code: None,
        table: Vec::new(),
        needs_gap: true,
    };
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let (mut depth, mut settled) = (0, (0, 0));
    for (event, range) in Parser::new_ext(source, options).into_offset_iter() {
        // Until its first line is whole, a block could still turn out to continue the one before.
        if depth == 0 && source[range.start..].contains('\n') {
            settled = (source[..range.start].rfind('\n').map_or(0, |at| at + 1), writer.rows.len());
        }
        writer.needs_gap |= depth == 0;
        depth += i32::from(matches!(event, Event::Start(_))) - i32::from(matches!(event, Event::End(_)));
        writer.take(event);
    }
    Rendered { rows: writer.rows, settled }
}

impl Writer<'_> {
    fn take(&mut self, event: Event) {
        let theme = self.pen.theme;
        match (event, &mut self.code) {
            (Event::Text(text), Some((_, code))) => *code += &harmless(&text),
            (Event::Start(tag), _) => self.open(tag),
            (Event::End(tag), _) => self.close(tag),
            (Event::Code(text), _) => self.write(&text, theme.type_name),
            (Event::Text(text) | Event::Html(text) | Event::InlineHtml(text), _) => self.write(&text, Style::new()),
            // People and models both mean a line break when they write one.
            (Event::SoftBreak | Event::HardBreak, _) => self.end_line(),
            (Event::TaskListMarker(is_done), _) => self.write(if is_done { "[x] " } else { "[ ] " }, theme.muted),
            (Event::Rule, _) => self.emit(&[Span::styled("─".repeat(self.room().min(24)), theme.border)], None),
            _ => {}
        }
    }

    fn open(&mut self, tag: Tag) {
        let (theme, plain) = (self.pen.theme, Style::new());
        match tag {
            Tag::Heading { level, .. } => {
                self.push_style(if level <= HeadingLevel::H2 { theme.accent } else { plain }.bold())
            }
            Tag::Emphasis => self.push_style(plain.italic()),
            Tag::Strong | Tag::TableHead => self.push_style(plain.bold()),
            Tag::Strikethrough => self.push_style(plain.crossed_out()),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push((dest_url.to_string(), self.spans.len()));
                self.push_style(theme.accent.underlined());
            }
            Tag::BlockQuote(_) => {
                self.end_line();
                self.gap();
                self.containers.push(Container { first: None, rest: Span::styled("▎ ", theme.border) });
            }
            Tag::List(first) => {
                self.end_line();
                self.lists.push(first);
            }
            Tag::Item => {
                self.gap();
                let marker = match self.lists.last_mut() {
                    Some(Some(number)) => format!("{}. ", std::mem::replace(number, *number + 1)),
                    _ => "• ".into(),
                };
                let first = Span::styled(marker, theme.muted);
                self.containers.push(Container { rest: " ".repeat(first.width()).into(), first: Some(first) });
            }
            Tag::CodeBlock(kind) => {
                self.end_line();
                let info = if let CodeBlockKind::Fenced(info) = &kind { info } else { "" };
                self.code = Some((info.split([' ', ',']).next().unwrap_or_default().into(), String::new()));
            }
            Tag::Table(_) => self.table = vec![Vec::new()],
            Tag::TableRow => self.table.push(Vec::new()),
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough | TagEnd::TableHead => _ = self.styles.pop(),
            TagEnd::Link | TagEnd::Image => {
                self.styles.pop();
                let (address, start) = self.links.pop().unwrap_or_default();
                if self.spans.iter().skip(start).map(|span| &*span.content).collect::<String>() != address {
                    self.write(&format!(" ({address})"), self.pen.theme.muted);
                }
            }
            TagEnd::Heading(_) | TagEnd::Paragraph | TagEnd::HtmlBlock => {
                self.end_line();
                self.styles.clear();
                self.needs_gap = true;
            }
            TagEnd::Item | TagEnd::BlockQuote(_) => {
                self.end_line();
                if self.containers.last().is_some_and(|container| container.first.is_some()) {
                    self.emit(&[], None);
                }
                self.containers.pop();
            }
            TagEnd::List(_) => _ = self.lists.pop(),
            TagEnd::CodeBlock => {
                let (language, code) = self.code.take().unwrap_or_default();
                for line in self.pen.highlighter.lines(&code, &language, self.pen.theme) {
                    self.emit(&line, Some(Span::styled("│ ", self.pen.theme.border)));
                }
            }
            TagEnd::TableCell => {
                self.table.last_mut().into_iter().for_each(|row| row.push(std::mem::take(&mut self.spans)))
            }
            TagEnd::Table => self.write_table(),
            _ => {}
        }
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or_default()
    }

    fn push_style(&mut self, style: Style) {
        self.styles.push(self.style().patch(style));
    }

    fn write(&mut self, text: &str, style: Style) {
        for (index, line) in harmless(text).split('\n').enumerate() {
            if index > 0 {
                self.end_line();
            }
            self.spans.extend((!line.is_empty()).then(|| Span::styled(line.to_owned(), self.style().patch(style))));
        }
    }

    fn end_line(&mut self) {
        let spans = std::mem::take(&mut self.spans);
        if !spans.is_empty() {
            self.emit(&spans, None);
        }
    }

    fn margin(&self) -> Spans {
        [INDENT.into()]
            .into_iter()
            .chain(self.containers.iter().take(MAX_DEPTH).map(|container| container.rest.clone()))
            .collect()
    }

    fn room(&self) -> usize {
        self.pen.width.saturating_sub(Line::from(self.margin()).width())
    }

    fn gap(&mut self) {
        if std::mem::take(&mut self.needs_gap) {
            let line = Line::from(self.margin());
            self.rows.push(Row { margin: line.width(), ..line.into() });
        }
    }

    fn emit(&mut self, spans: &[Span], gutter: Option<Span<'static>>) {
        self.gap();
        let (mut first, mut rest, mut markers) = (self.margin(), self.margin(), 0);
        for (slot, container) in first.iter_mut().skip(1).zip(&mut self.containers) {
            if let Some(marker) = container.first.take() {
                markers += marker.width();
                *slot = marker;
            }
        }
        first.extend(gutter.clone());
        rest.extend(gutter);
        let mut rows = wrap(spans, &first, &rest, self.pen.width);
        // A list's markers belong to its text.
        rows[0].margin -= markers;
        self.rows.append(&mut rows);
    }

    fn write_table(&mut self) {
        const GAP: usize = 2;
        let table = std::mem::take(&mut self.table);
        let columns = table.first().map_or(0, Vec::len);
        let widest = |column: usize| {
            table.iter().filter_map(|row| row.get(column)).map(|cell| cell.iter().map(Span::width).sum()).max()
        };
        let natural: Vec<usize> = (0..columns).map(|column| widest(column).unwrap_or(0)).collect();
        let total = |cap: usize| natural.iter().map(|width| cap.min(*width) + GAP).sum::<usize>();
        let cap = (4..=self.room()).rfind(|cap| total(*cap) <= self.room()).unwrap_or(4);
        for (number, row) in table.iter().enumerate() {
            let cells: Vec<_> = row.iter().map(|cell| wrap(cell, &[], &[], cap)).collect();
            for line in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
                let mut spans = Vec::new();
                for (cell, width) in cells.iter().zip(&natural) {
                    let part = cell.get(line).map(|row| row.line.clone()).unwrap_or_default();
                    let padding = " ".repeat((cap.min(*width) + GAP).saturating_sub(part.width()));
                    spans.extend(part.spans.into_iter().chain([padding.into()]));
                }
                spans.pop();
                self.emit(&spans, None);
            }
            if number == 0 {
                self.emit(
                    &[Span::styled("─".repeat(total(cap).saturating_sub(GAP).min(self.room())), self.pen.theme.border)],
                    None,
                );
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transcript::{Draft, items};

    fn with_pen<T>(width: usize, work: impl FnOnce(&Pen) -> T) -> T {
        let (theme, highlighter, is_ticking) = &Default::default();
        work(&Pen { theme, highlighter, width, is_detailed: false, session: None, now: 0, is_ticking })
    }

    fn text(rows: &[Row]) -> String {
        rows.iter().map(|row| format!("{}\n", row.text().trim_end())).collect()
    }

    #[test]
    fn blocks_are_laid_out() {
        let source = "# Title\nSee [docs](http://d) now.\n\n1. one long item\n   - inner\n\n```\ncode\n```\n|a|b|\n|-|-|\n|xx|y|";
        let expected = "\n  Title\n\n  See docs\n  (http://d) now.\n\n  1. one long\n     item\n     • inner\n\n  │ code\n\n  a   b\n  ─────\n  xx  y\n";
        assert_eq!(with_pen(17, |pen| text(&render(source, pen).rows)), expected);
    }

    #[test]
    fn streaming_ends_with_the_same_rows_as_the_whole() {
        let pieces = [
            "text ",
            "**b**",
            "\n",
            "\n\n",
            "# h\n",
            "- i\n",
            "1. n\n",
            "> q\n",
            "```\n",
            "    x\n",
            "|a|b|\n|-|-|\n",
            "---\n",
            "漢\x1b",
        ];
        for seed in 0..600 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let source: String = (0..25).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            with_pen(rng.usize(1..60), |pen| {
                let mut draft = Draft::default();
                for piece in source.chars().collect::<Vec<_>>().chunks(rng.usize(1..9)) {
                    draft.text.extend(piece);
                    draft.is_laid_out = false;
                    items::draft_rows(&mut draft, pen);
                }
                assert_eq!(text(&draft.rows), text(&render(&source, pen).rows), "seed {seed}: {source:?}");
                assert!(!text(&draft.rows).contains('\x1b'));
            });
        }
    }
}
