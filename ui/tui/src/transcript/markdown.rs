//! Markdown as rows.

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::rows::{RenderContext, Row, wrap};
use crate::text::harmless;

const INDENT: &str = "  ";
/// Containers nested deeper than this are drawn at this depth.
const MAX_DEPTH: usize = 12;

type Spans = Vec<Span<'static>>;

pub struct Rendered {
    pub rows: Vec<Row>,
    pub settled: Settled,
}

/// The start of a text that no later text can change.
#[derive(Clone, Copy, Default)]
pub struct Settled {
    /// Its length in the source.
    pub bytes: usize,
    /// How many rows it takes.
    pub rows: usize,
}

#[derive(Default)]
struct OpenLink {
    address: String,
    /// The index of the span at which its text starts.
    first_span: usize,
}

#[derive(Default)]
struct CodeBlock {
    language: String,
    code: String,
}

/// A quote or list item: what stands before its first row, until that is used, and before the others.
struct Container {
    first: Option<Span<'static>>,
    rest: Span<'static>,
}

struct Writer<'a> {
    context: &'a RenderContext<'a>,
    rows: Vec<Row>,
    spans: Spans,
    styles: Vec<Style>,
    containers: Vec<Container>,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    links: Vec<OpenLink>,
    code: Option<CodeBlock>,
    /// The cells of each row of the table that is open.
    table: Vec<Vec<Spans>>,
    needs_gap: bool,
}

/// Every top-level block comes after a blank row, so texts can be rendered in parts and joined.
pub fn render(source: &str, context: &RenderContext) -> Rendered {
    let mut writer = Writer {
        context,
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
    let mut depth = 0;
    let mut settled = Settled::default();
    for (event, range) in Parser::new_ext(source, options).into_offset_iter() {
        if depth == 0 {
            writer.needs_gap = true;
            // Until its first line is whole, a block could still turn out to continue the one before.
            if source[range.start..].contains('\n') {
                let line_start = source[..range.start].rfind('\n').map_or(0, |at| at + 1);
                settled = Settled { bytes: line_start, rows: writer.rows.len() };
            }
        }
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
        writer.take(event);
    }
    Rendered { rows: writer.rows, settled }
}

impl Writer<'_> {
    fn take(&mut self, event: Event) {
        let theme = self.context.theme;
        match event {
            Event::Text(text) if let Some(block) = &mut self.code => block.code += &harmless(&text),
            Event::Start(tag) => self.open(tag),
            Event::End(tag) => self.close(tag),
            Event::Code(text) => self.write(&text, theme.type_name),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.write(&text, Style::new()),
            // People and models both mean a line break when they write one.
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::TaskListMarker(is_done) => self.write(if is_done { "[x] " } else { "[ ] " }, theme.muted),
            Event::Rule => self.emit(&[Span::styled("─".repeat(self.room().min(24)), theme.border)], None),
            _ => {}
        }
    }

    fn open(&mut self, tag: Tag) {
        let theme = self.context.theme;
        let plain = Style::new();
        match tag {
            Tag::Heading { level, .. } => {
                self.push_style(if level <= HeadingLevel::H2 { theme.accent } else { plain }.bold())
            }
            Tag::Emphasis => self.push_style(plain.italic()),
            Tag::Strong | Tag::TableHead => self.push_style(plain.bold()),
            Tag::Strikethrough => self.push_style(plain.crossed_out()),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push(OpenLink { address: dest_url.to_string(), first_span: self.spans.len() });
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
                let language = info.split([' ', ',']).next().unwrap_or_default();
                self.code = Some(CodeBlock { language: language.into(), code: String::new() });
            }
            Tag::Table(_) => self.table = vec![Vec::new()],
            Tag::TableRow => self.table.push(Vec::new()),
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough | TagEnd::TableHead => {
                self.styles.pop();
            }
            TagEnd::Link | TagEnd::Image => {
                self.styles.pop();
                let OpenLink { address, first_span } = self.links.pop().unwrap_or_default();
                let text: String = self.spans.iter().skip(first_span).map(|span| &*span.content).collect();
                if text != address {
                    self.write(&format!(" ({address})"), self.context.theme.muted);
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
            TagEnd::List(_) => {
                self.lists.pop();
            }
            TagEnd::CodeBlock => {
                let CodeBlock { language, code } = self.code.take().unwrap_or_default();
                for line in self.context.highlighter.lines(&code, &language, self.context.theme) {
                    self.emit(&line, Some(Span::styled("│ ", self.context.theme.border)));
                }
            }
            TagEnd::TableCell => {
                if let Some(row) = self.table.last_mut() {
                    row.push(std::mem::take(&mut self.spans));
                }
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
            if !line.is_empty() {
                self.spans.push(Span::styled(line.to_owned(), self.style().patch(style)));
            }
        }
    }

    fn end_line(&mut self) {
        let spans = std::mem::take(&mut self.spans);
        if !spans.is_empty() {
            self.emit(&spans, None);
        }
    }

    fn margin(&self) -> Spans {
        let mut margin = vec![INDENT.into()];
        margin.extend(self.containers.iter().take(MAX_DEPTH).map(|container| container.rest.clone()));
        margin
    }

    fn room(&self) -> usize {
        self.context.width.saturating_sub(Line::from(self.margin()).width())
    }

    fn gap(&mut self) {
        if std::mem::take(&mut self.needs_gap) {
            let line = Line::from(self.margin());
            self.rows.push(Row { margin: line.width(), ..line.into() });
        }
    }

    fn emit(&mut self, spans: &[Span], gutter: Option<Span<'static>>) {
        self.gap();
        let mut first = self.margin();
        let mut rest = self.margin();
        let mut markers_width = 0;
        for (slot, container) in first.iter_mut().skip(1).zip(&mut self.containers) {
            if let Some(marker) = container.first.take() {
                markers_width += marker.width();
                *slot = marker;
            }
        }
        first.extend(gutter.clone());
        rest.extend(gutter);
        let mut rows = wrap(spans, &first, &rest, self.context.width);
        // A list's markers belong to its text.
        rows[0].margin -= markers_width;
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
        // Columns wider than this are wrapped, so that the table fits.
        let cap = (4..=self.room()).rfind(|cap| total(*cap) <= self.room()).unwrap_or(4);
        for (number, row) in table.iter().enumerate() {
            let cells: Vec<_> = row.iter().map(|cell| wrap(cell, &[], &[], cap)).collect();
            for line in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
                let mut spans = Vec::new();
                for (cell, width) in cells.iter().zip(&natural) {
                    let part = cell.get(line).map(|row| row.line.clone()).unwrap_or_default();
                    let padding = " ".repeat((cap.min(*width) + GAP).saturating_sub(part.width()));
                    spans.extend(part.spans);
                    spans.push(padding.into());
                }
                spans.pop();
                self.emit(&spans, None);
            }
            if number == 0 {
                self.emit(
                    &[Span::styled(
                        "─".repeat(total(cap).saturating_sub(GAP).min(self.room())),
                        self.context.theme.border,
                    )],
                    None,
                );
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transcript::draft::Draft;
    use crate::transcript::rows::with_plain_context;

    fn text(rows: &[Row]) -> String {
        rows.iter().map(|row| format!("{}\n", row.text().trim_end())).collect()
    }

    #[test]
    fn blocks_are_laid_out() {
        let source = "# Title\nSee [docs](http://d) now.\n\n1. one long item\n   - inner\n\n```\ncode\n```\n|a|b|\n|-|-|\n|xx|y|";
        let expected = "\n  Title\n\n  See docs\n  (http://d) now.\n\n  1. one long\n     item\n     • inner\n\n  │ code\n\n  a   b\n  ─────\n  xx  y\n";
        assert_eq!(with_plain_context(17, |context| text(&render(source, context).rows)), expected);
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
            with_plain_context(rng.usize(1..60), |context| {
                let mut draft = Draft::default();
                for piece in source.chars().collect::<Vec<_>>().chunks(rng.usize(1..9)) {
                    draft.append("", &String::from_iter(piece));
                    draft.rows(context);
                }
                assert_eq!(text(&draft.rows(context)), text(&render(&source, context).rows), "seed {seed}: {source:?}");
                assert!(!text(&draft.rows(context)).contains('\x1b'));
            });
        }
    }
}
