//! Markdown as rows.

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Tag, TagEnd};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::highlight::{MAX_LINE_BYTES, MAX_LINES};
use super::rows::{RenderContext, Row, wrap};
use super::steps::{Place, Step, steps};
use super::table::Table;
use crate::text::harmless;

const INDENT: &str = "  ";
/// Containers nested deeper than this are drawn at this depth.
const MAX_DEPTH: usize = 12;

pub type Spans = Vec<Span<'static>>;

#[derive(Clone, Default)]
struct OpenLink {
    address: String,
    /// The index of the span at which its text starts.
    first_span: usize,
}

#[derive(Clone, Default)]
struct CodeBlock {
    language: String,
    /// The lines that have been highlighted, and how many they are.
    highlighted: String,
    highlighted_lines: usize,
}

/// A quote or list item: what stands before its first row, until that is used, and before the others.
#[derive(Clone)]
struct Container {
    first: Option<Span<'static>>,
    rest: Span<'static>,
}

/// All that a writer knows between two steps.
#[derive(Clone, Default)]
pub struct WriterState {
    /// The line that is being read.
    spans: Spans,
    /// The first rows of that line have been written already.
    is_line_begun: bool,
    styles: Vec<Style>,
    containers: Vec<Container>,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    links: Vec<OpenLink>,
    code: Option<CodeBlock>,
    table: Option<Table>,
    /// How many blocks and spans are open.
    depth: usize,
    needs_gap: bool,
}

pub struct Writer<'a> {
    source: &'a str,
    context: &'a RenderContext<'a>,
    rows: &'a mut Vec<Row>,
    state: WriterState,
}

/// Every top-level block comes after a blank row, so texts can be rendered in parts and joined.
pub fn render(source: &str, context: &RenderContext) -> Vec<Row> {
    let mut rows = Vec::new();
    let steps = steps(source, 0);
    Writer::new(source, WriterState::default(), &mut rows, context).write_steps(&steps, steps.len());
    rows
}

impl<'a> Writer<'a> {
    pub fn new(source: &'a str, state: WriterState, rows: &'a mut Vec<Row>, context: &'a RenderContext<'a>) -> Self {
        Self { source, context, rows, state }
    }

    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    /// Writes the first `count` of `steps`. The others still have a say in how wide a table's columns are.
    pub fn write_steps(&mut self, steps: &[Step], count: usize) {
        for (index, step) in steps[..count].iter().enumerate() {
            if step.place != Place::Within && self.state.code.is_none() {
                self.end_line();
                self.state.needs_gap |= step.place == Place::AfterBlank;
            }
            self.state.needs_gap |= self.state.depth == 0;
            match &step.event {
                Event::Start(_) => self.state.depth += 1,
                Event::End(_) => self.state.depth -= 1,
                _ => {}
            }
            if let Event::Start(Tag::Table(columns)) = &step.event {
                let mut table = Table { widest: vec![0; columns.len()], cells: Vec::new() };
                let end = if count == steps.len() { self.source.len() } else { self.end_of_whole_lines() };
                self.measure(&mut table, &steps[index..], end);
                self.state.table = Some(table);
            }
            self.take(&step.event);
        }
    }

    /// Gives the state to go on from, once the rows of a long line that can no longer change are written.
    pub fn pause(&mut self) -> WriterState {
        let bytes: usize = self.state.spans.iter().map(|span| span.content.len()).sum();
        if bytes > MAX_LINE_BYTES {
            let before = self.state.clone();
            let row_count = self.rows.len();
            let spans = std::mem::take(&mut self.state.spans);
            let decorations = self.margin().len() + usize::from(self.state.code.is_some());
            self.emit(&spans);
            // The last word may yet move between the last two rows. One more row is the line's, and one may be a gap.
            if self.rows.len() >= row_count + 4 {
                for row in self.rows.split_off(self.rows.len() - 2) {
                    for span in &row.line.spans[decorations..] {
                        self.push_text(&span.content, span.style);
                    }
                }
                self.state.is_line_begun = true;
            } else {
                self.rows.truncate(row_count);
                self.state = before;
            }
        }
        self.state.clone()
    }

    /// Whether the open table, if there is one, can take the rows in `steps` with its columns as they are drawn.
    pub fn fits_in_columns(&mut self, steps: &[Step]) -> bool {
        let Some(mut table) = self.state.table.take() else { return true };
        let drawn = table.widths(self.room());
        self.measure(&mut table, steps, self.end_of_whole_lines());
        let fits = table.widths(self.room()) == drawn;
        self.state.table = Some(table);
        fits
    }

    /// Half a row can be wider than all of it, since marks show until they are closed.
    fn end_of_whole_lines(&self) -> usize {
        self.source.rfind('\n').map_or(0, |newline| newline + 1)
    }

    /// Widens the columns for the rows of the table that start before the offset `end`.
    fn measure(&self, table: &mut Table, steps: &[Step], end: usize) {
        let mut rows = Vec::new();
        let mut cell = Writer::new(self.source, WriterState::default(), &mut rows, self.context);
        let mut column = 0;
        for step in steps {
            match step.event {
                Event::End(TagEnd::Table) => break,
                Event::Start(Tag::TableRow) if step.range.start >= end => break,
                Event::Start(Tag::TableRow) => column = 0,
                Event::End(TagEnd::TableCell) => {
                    let width = cell.state.spans.drain(..).map(|span| span.width()).sum();
                    if let Some(widest) = table.widest.get_mut(column) {
                        *widest = usize::max(*widest, width);
                    }
                    column += 1;
                }
                _ if step.is_inline() => cell.take(&step.event),
                _ => {}
            }
        }
    }

    fn take(&mut self, event: &Event) {
        let theme = self.context.theme;
        match event {
            Event::Start(tag) => self.open(tag),
            Event::End(tag) => self.close(*tag),
            Event::Code(text) => self.write(text, theme.type_name),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.write(text, Style::new()),
            // People and models both mean a line break when they write one.
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::TaskListMarker(is_done) => self.write(if *is_done { "[x] " } else { "[ ] " }, theme.muted),
            Event::Rule => self.emit(&[Span::styled("─".repeat(self.room().min(24)), theme.border)]),
            _ => {}
        }
    }

    fn open(&mut self, tag: &Tag) {
        let theme = self.context.theme;
        let plain = Style::new();
        match tag {
            Tag::Heading { level, .. } => {
                self.push_style(if *level <= HeadingLevel::H2 { theme.accent } else { plain }.bold())
            }
            Tag::Emphasis => self.push_style(plain.italic()),
            Tag::Strong | Tag::TableHead => self.push_style(plain.bold()),
            Tag::Strikethrough => self.push_style(plain.crossed_out()),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.state.links.push(OpenLink { address: dest_url.to_string(), first_span: self.state.spans.len() });
                self.push_style(theme.accent.underlined());
            }
            Tag::BlockQuote(_) => {
                self.end_line();
                self.gap();
                self.state.containers.push(Container { first: None, rest: Span::styled("▎ ", theme.border) });
            }
            Tag::List(first) => {
                self.end_line();
                self.state.lists.push(*first);
            }
            Tag::Item => {
                self.gap();
                let marker = match self.state.lists.last_mut() {
                    Some(Some(number)) => format!("{}. ", std::mem::replace(number, *number + 1)),
                    _ => "• ".into(),
                };
                let first = Span::styled(marker, theme.muted);
                self.state.containers.push(Container { rest: " ".repeat(first.width()).into(), first: Some(first) });
            }
            Tag::CodeBlock(kind) => {
                self.end_line();
                let info = if let CodeBlockKind::Fenced(info) = kind { info } else { "" };
                let language = info.split([' ', ',']).next().unwrap_or_default();
                self.state.code = Some(CodeBlock { language: language.into(), ..CodeBlock::default() });
            }
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough => {
                self.state.styles.pop();
            }
            TagEnd::Link | TagEnd::Image => {
                self.state.styles.pop();
                let OpenLink { address, first_span } = self.state.links.pop().unwrap_or_default();
                let text: String = self.state.spans.iter().skip(first_span).map(|span| &*span.content).collect();
                if text != address {
                    self.write(&format!(" ({address})"), self.context.theme.muted);
                }
            }
            TagEnd::Heading(_) | TagEnd::Paragraph | TagEnd::HtmlBlock => {
                self.end_line();
                self.state.styles.clear();
                self.state.needs_gap = true;
            }
            TagEnd::Item | TagEnd::BlockQuote(_) => {
                self.end_line();
                if self.state.containers.last().is_some_and(|container| container.first.is_some()) {
                    self.emit(&[]);
                }
                self.state.containers.pop();
            }
            TagEnd::List(_) => {
                self.state.lists.pop();
            }
            TagEnd::CodeBlock => {
                if !self.state.spans.is_empty() {
                    self.end_code_line("");
                }
                self.state.code = None;
            }
            TagEnd::TableCell => {
                if let Some(table) = &mut self.state.table {
                    table.cells.push(std::mem::take(&mut self.state.spans));
                }
            }
            TagEnd::TableHead => {
                self.state.styles.pop();
                self.end_table_row();
                let rule = self.state.table.as_ref().map(|table| table.rule(self.room())).unwrap_or_default();
                self.emit(&[Span::styled(rule, self.context.theme.border)]);
            }
            TagEnd::TableRow => self.end_table_row(),
            TagEnd::Table => self.state.table = None,
            _ => {}
        }
    }

    fn style(&self) -> Style {
        self.state.styles.last().copied().unwrap_or_default()
    }

    fn push_style(&mut self, style: Style) {
        self.state.styles.push(self.style().patch(style));
    }

    fn write(&mut self, text: &str, style: Style) {
        for (index, line) in harmless(text).split('\n').enumerate() {
            if index > 0 && self.state.code.is_some() {
                self.end_code_line("\n");
            } else if index > 0 {
                self.end_line();
            }
            self.push_text(line, self.style().patch(style));
        }
    }

    /// Text joins the span before it where it can, so that an emoji which came in two steps is drawn as one.
    fn push_text(&mut self, text: &str, style: Style) {
        let starts_link = self.state.links.last().is_some_and(|link| link.first_span == self.state.spans.len());
        match self.state.spans.last_mut() {
            _ if text.is_empty() => {}
            Some(last) if last.style == style && !starts_link => last.content.to_mut().push_str(text),
            _ => self.state.spans.push(Span::styled(text.to_owned(), style)),
        }
    }

    fn end_code_line(&mut self, ending: &str) {
        let mut spans = std::mem::take(&mut self.state.spans);
        let line = spans.first().map_or("", |span| &span.content);
        if let Some(code) = &mut self.state.code
            && code.highlighted_lines < MAX_LINES
            && line.len() < MAX_LINE_BYTES
            && !self.state.is_line_begun
        {
            code.highlighted.extend([line, ending]);
            let RenderContext { highlighter, theme, .. } = self.context;
            spans = highlighter
                .last_line(&code.highlighted, code.highlighted_lines, &code.language, theme)
                .unwrap_or(spans);
            code.highlighted_lines += 1;
        }
        self.emit(&spans);
    }

    fn end_table_row(&mut self) {
        let room = self.room();
        for line in self.state.table.as_mut().map(|table| table.take_row(room)).unwrap_or_default() {
            self.emit(&line);
        }
    }

    fn end_line(&mut self) {
        let spans = std::mem::take(&mut self.state.spans);
        if !spans.is_empty() {
            self.emit(&spans);
        }
    }

    fn margin(&self) -> Spans {
        let mut margin = vec![INDENT.into()];
        margin.extend(self.state.containers.iter().take(MAX_DEPTH).map(|container| container.rest.clone()));
        margin
    }

    fn room(&self) -> usize {
        self.context.width.saturating_sub(Line::from(self.margin()).width())
    }

    fn gap(&mut self) {
        if std::mem::take(&mut self.state.needs_gap) {
            let line = Line::from(self.margin());
            self.rows.push(Row { margin: line.width(), ..line.into() });
        }
    }

    fn emit(&mut self, spans: &[Span]) {
        self.gap();
        let mut first = self.margin();
        let mut rest = self.margin();
        let mut markers_width = 0;
        for (slot, container) in first.iter_mut().skip(1).zip(&mut self.state.containers) {
            if let Some(marker) = container.first.take() {
                markers_width += marker.width();
                *slot = marker;
            }
        }
        let gutter = self.state.code.as_ref().map(|_| Span::styled("│ ", self.context.theme.border));
        first.extend(gutter.clone());
        rest.extend(gutter);
        let mut rows = wrap(spans, &first, &rest, self.context.width);
        // A list's markers belong to its text.
        rows[0].margin -= markers_width;
        rows[0].is_continuation = std::mem::take(&mut self.state.is_line_begun);
        self.rows.append(&mut rows);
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
        assert_eq!(with_plain_context(17, |context| text(&render(source, context))), expected);
    }

    #[test]
    fn a_list_has_gaps_where_its_source_has_blank_lines() {
        let rows = with_plain_context(20, |context| render("1. a\n   - b\n\n2. c\n   # d\n3. e\n\n   f", context));
        assert_eq!(text(&rows), "\n  1. a\n     • b\n\n  2. c\n     d\n\n  3. e\n\n     f\n");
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
                assert_eq!(text(&draft.rows(context)), text(&render(&source, context)), "seed {seed}: {source:?}");
                assert!(!text(&draft.rows(context)).contains('\x1b'));
            });
        }
    }
}
