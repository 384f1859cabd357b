//! Lays out Markdown that is still growing, with work that depends on neither its length nor that of its last block.
//!
//! Whole blocks are laid out once. Within a long block, all but the end is laid out once too: the parser is given a
//! **stub** in its place, which is a few lines that open the same quotes, lists, table or fence.

use std::ops::Range;

use pulldown_cmark::{Event, Tag, TagEnd};

use super::markdown::{Writer, WriterState};
use super::steps::{self, Place, Step, open_after};
use super::{RenderContext, Row};

/// This much of a block's end stays open to change, such as by the mark that closes an emphasis.
const OPEN_BYTES: usize = 512;

/// A place in the text, and how many rows come before it.
#[derive(Clone, Copy, Default)]
pub struct Position {
    pub bytes: usize,
    pub rows: usize,
}

/// A place within a block from which laying out can go on.
struct Checkpoint {
    position: Position,
    stub: String,
    open_tags: Vec<TagEnd>,
    state: WriterState,
}

pub struct StreamedMarkdown {
    /// The start of the last top-level block.
    block: Position,
    checkpoint: Option<Checkpoint>,
    open_bytes: usize,
}

impl StreamedMarkdown {
    /// Its rows come after `rows` others.
    pub fn after(rows: usize) -> Self {
        Self { block: Position { bytes: 0, rows }, checkpoint: None, open_bytes: OPEN_BYTES }
    }

    fn position(&self) -> Position {
        self.checkpoint.as_ref().map_or(self.block, |checkpoint| checkpoint.position)
    }

    /// Brings `rows` up to date with `text`, which has only grown since the last call.
    pub fn lay_out(&mut self, text: &str, rows: &mut Vec<Row>, context: &RenderContext) {
        let from = self.position();
        let stub = self.checkpoint.as_ref().map_or("", |checkpoint| &checkpoint.stub);
        let seam = stub.len();
        let source = [stub, &text[from.bytes..]].concat();
        let steps = steps::steps(&source, seam);
        let mut next = first_step_from(&steps, seam);
        let offset_in_text = |offset: usize| from.bytes + offset - seam;

        rows.truncate(from.rows);
        let state = self.checkpoint.as_ref().map(|checkpoint| checkpoint.state.clone()).unwrap_or_default();
        let mut writer = Writer::new(&source, state, rows, context);
        if let Some(checkpoint) = &self.checkpoint
            && !(checkpoint.open_tags == open_tags(&steps[..next]) && writer.fits_in_columns(&steps[next..]))
        {
            // A paragraph has turned out to be a heading, or a column has grown.
            self.checkpoint = None;
            return self.lay_out(text, rows, context);
        }
        if let Some(block) = last_block(&source, &steps).filter(|block| *block > next) {
            writer.write_steps(&steps[next..], block - next);
            let line = steps::line_start(&source, steps[block].range.start);
            self.block = Position { bytes: offset_in_text(line), rows: writer.row_count() };
            self.checkpoint = None;
            next = block;
        }
        if let Some(cut) = Cut::find(&source, &steps, next, self.open_bytes) {
            writer.write_steps(&steps[next..], cut.step - next);
            let state = writer.pause();
            let position = Position { bytes: offset_in_text(cut.offset), rows: writer.row_count() };
            let open_tags = open_tags(&steps[..cut.step]);
            self.checkpoint = Some(Checkpoint { position, stub: cut.stub, open_tags, state });
            next = cut.step;
        }
        writer.write_steps(&steps[next..], steps.len() - next);
    }
}

fn first_step_from(steps: &[Step], offset: usize) -> usize {
    steps.iter().position(|step| !step.is_end() && step.range.start >= offset).unwrap_or(steps.len())
}

fn open_tags(steps: &[Step]) -> Vec<TagEnd> {
    let tag_of = |step: &Step| if let Event::Start(tag) = &step.event { Some(tag.to_end()) } else { None };
    open_after(steps).into_iter().filter_map(tag_of).collect()
}

/// Until its first line is whole, a block could still turn out to continue the one before. So could a table, until
/// its second is.
fn last_block(source: &str, steps: &[Step]) -> Option<usize> {
    let mut depth = 0;
    let mut last = None;
    for (index, step) in steps.iter().enumerate() {
        let lines = if matches!(step.event, Event::Start(Tag::Table(_))) { 2 } else { 1 };
        if depth == 0 && source[step.range.start..].matches('\n').nth(lines - 1).is_some() {
            last = Some(index);
        }
        match step.event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }
    last
}

/// A step before which a block can be cut, and the stub that stands for all before `offset`.
struct Cut {
    step: usize,
    offset: usize,
    stub: String,
}

impl Cut {
    /// Looks after the step `first`, and leaves at least `open_bytes` of the source.
    fn find(source: &str, steps: &[Step], first: usize, open_bytes: usize) -> Option<Self> {
        if source.len() - steps.get(first)?.range.start < 2 * open_bytes {
            return None;
        }
        let mut found = None;
        let mut open_spans = 0;
        for (index, step) in steps.iter().enumerate() {
            let is_text = matches!(step.event, Event::Text(_) | Event::Code(_) | Event::Html(_) | Event::InlineHtml(_));
            let can_start = is_text || step.place != Place::Within;
            if index > first && open_spans == 0 && can_start && step.range.start + open_bytes <= source.len() {
                found = Some(index);
            }
            let is_whole = |tag| matches!(tag, TagEnd::TableHead | TagEnd::TableRow | TagEnd::Heading(_));
            match &step.event {
                Event::Start(tag) if step.is_inline() || is_whole(tag.to_end()) => open_spans += 1,
                Event::End(tag) if step.is_inline() || is_whole(*tag) => open_spans -= 1,
                _ => {}
            }
        }
        let cut = Self::before(source, steps, found?);
        cut.changes_nothing(source, steps).then_some(cut)
    }

    fn before(source: &str, steps: &[Step], step: usize) -> Self {
        let line = steps::line_start(source, steps[step].range.start);
        let mut stub = String::new();
        let mut last_opening = None;
        let mut open = open_after(&steps[..step]);
        // The line that opens a table may open its containers too, and is needed whole.
        let table = open.pop_if(|block| matches!(block.event, Event::Start(Tag::Table(_))));
        let table_line = table.map(|table| steps::line_start(source, table.range.start));
        for block in &open {
            let opening = steps::line_start(source, block.range.start);
            if opening < table_line.unwrap_or(line) && last_opening.replace(opening) != Some(opening) {
                stub += &shortened_line(source, steps, &open, opening..line);
                stub.push('\n');
            }
        }
        if let Some(opening) = table_line {
            stub += steps::blank_line_before(source, opening).unwrap_or_default();
            stub.extend(source[opening..].split_inclusive('\n').take(2));
        }
        if steps[step].place == Place::Within {
            let offset = steps[step].range.start;
            return Self { step, offset, stub: stub + &shortened_line(source, steps, &open, line..offset) };
        }
        Self { step, offset: line, stub: stub + steps::blank_line_before(source, line).unwrap_or_default() }
    }

    /// Markdown has odd corners in which a stub reads otherwise than what it stands for, so the parser is asked.
    fn changes_nothing(&self, source: &str, steps: &[Step]) -> bool {
        let shortened = [&self.stub, &source[self.offset..]].concat();
        let new_steps = steps::steps(&shortened, self.stub.len());
        let (new_before, new_after) = new_steps.split_at(first_step_from(&new_steps, self.stub.len()));
        let (before, after) = steps.split_at(self.step);
        open_tags(new_before) == open_tags(before)
            && item_columns(&shortened, new_before) == item_columns(source, before)
            && new_after.len() == after.len()
            && new_after.iter().zip(after).all(|(new, old)| new.event == old.event && new.place == old.place)
    }
}

/// Where the marker of each open item stands, which decides what later lines belong to it.
fn item_columns(source: &str, steps: &[Step]) -> Vec<usize> {
    let column = |item: &Step| {
        let marker = source.len() - source[item.range.start..].trim_start().len();
        marker - steps::line_start(source, marker)
    };
    open_after(steps).into_iter().filter(|step| step.event == Event::Start(Tag::Item)).map(column).collect()
}

/// The first line of `range`, with one letter for its text. A blank line before it comes too.
fn shortened_line(source: &str, steps: &[Step], open: &[&Step], range: Range<usize>) -> String {
    let start = range.start;
    let blank = steps::blank_line_before(source, start).unwrap_or_default();
    let line = source[range].lines().next().unwrap_or_default();
    // A fence that has been closed since counts as text, or it would stay open in the stub.
    let is_text = |step: &Step| match step.event {
        Event::Start(Tag::CodeBlock(_) | Tag::HtmlBlock) => !open.iter().any(|block| std::ptr::eq(*block, step)),
        _ => step.is_inline(),
    };
    let text = steps.iter().find(|step| is_text(step) && (start..=start + line.len()).contains(&step.range.start));
    match text {
        // The first tag says what ends the block.
        Some(Step { event: Event::Html(_), .. }) => [blank, line.split_inclusive('>').next().unwrap_or(line)].concat(),
        Some(text) => [blank, &source[start..text.range.start], "x"].concat(),
        None => [blank, line].concat(),
    }
}

#[cfg(test)]
mod tests {
    use ratatui::style::Style;

    use super::*;
    use crate::transcript::markdown::render;
    use crate::transcript::rows::with_plain_context;

    /// All that a person can tell of a row, by looking at it or by copying it.
    #[derive(Debug, PartialEq)]
    struct Picture {
        text: String,
        styles: Vec<Style>,
        margin: usize,
        is_continuation: bool,
    }

    fn picture(row: &Row) -> Picture {
        let styles = row.line.iter().flat_map(|span| span.content.chars().map(|_| span.style)).collect();
        Picture { text: row.text(), styles, margin: row.margin, is_continuation: row.is_continuation }
    }

    /// Gives the most bytes that were ever left to lay out again.
    fn stream_and_compare(source: &str, open_bytes: usize, seed: u64, context: &RenderContext) -> usize {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut streamed = StreamedMarkdown { open_bytes, ..StreamedMarkdown::after(0) };
        let mut rows = Vec::new();
        let mut end = 0;
        let mut most_open = 0;
        while end < source.len() {
            end = source.ceil_char_boundary(end + rng.usize(1..open_bytes));
            streamed.lay_out(&source[..end], &mut rows, context);
            let stub = streamed.checkpoint.as_ref().map_or(0, |checkpoint| checkpoint.stub.len());
            most_open = most_open.max(stub + end - streamed.position().bytes);
        }
        let whole = render(source, context);
        for (row, expected) in rows.iter().zip(&whole) {
            assert_eq!(row.text(), expected.text(), "seed {seed}: {source:?}");
            assert_eq!(picture(row), picture(expected), "seed {seed}: {source:?}");
        }
        assert_eq!(rows.len(), whole.len(), "seed {seed}: {source:?}");
        most_open
    }

    #[test]
    fn any_mix_of_blocks_ends_with_the_same_picture_as_the_whole() {
        let margins = ["", "", "", "> ", "  ", "   ", "    ", ">   ", "\t"];
        let long = "some **bold** words, `code` and 漢字 👩‍👩‍👧 ".repeat(15);
        let lines = [
            "",
            "text",
            "- item",
            "1. one",
            "12. [x] twelve",
            "> quote",
            "# title",
            "---",
            "~~~",
            "~~~sh",
            "<div>",
            "|a|b|\n|-|-|",
            "| *c* | wider cell |",
            "|[d](e)|",
            "echo 'a' # b",
            "漢\x1b &amp; \\#",
            &long,
        ];
        // The last two seeds give stubs that could mislead: with a closed fence, and with an indented item.
        for seed in (0..400).chain([2178, 3344]) {
            let mut rng = fastrand::Rng::with_seed(seed);
            let ending = if seed % 5 == 0 { "\r\n" } else { "\n" };
            let mut source = String::new();
            let mut margin = "";
            for _ in 0..14 {
                if rng.u8(..3) == 0 {
                    margin = margins[rng.usize(..margins.len())];
                }
                let line = lines[rng.usize(..lines.len())];
                let repeats = if line.len() < 30 && rng.bool() { rng.usize(2..9) } else { 1 };
                source.extend(line.split('\n').map(|line| [margin, line, ending].concat().repeat(repeats)));
            }
            with_plain_context(rng.usize(1..90), |context| stream_and_compare(&source, 32, seed, context));
        }
    }

    #[test]
    fn only_the_end_of_a_long_block_is_laid_out_again() {
        let blocks = [
            ("| n | name |\n|--|--|\n", "| # | **row** of `cells` |\n"),
            ("- item\n\n  | n | name |\n  |--|--|\n", "  | # | row |\n"),
            ("```sh\n", "echo '#'\n"),
            ("1. step\n   ```\n", "   line #\n\n"),
            ("```json\n", "{\"key\":#},"),
            ("", "    indented #\n"),
            ("", "- item #\n"),
            ("", "#. item\n\n"),
            ("- outer\n", "  - inner #\n"),
            ("", "> quoted #\n"),
            ("> ```\n> ```\n", "> after a fence #\n"),
            ("", "> paragraph #\n>\n"),
            ("", "line # of *one* paragraph\n"),
            ("", "word # and [a link](to) "),
            ("> - ", "plain # "),
            ("", "漢字#"),
            ("<svg>", "<path d='#'/>"),
        ];
        for (opening, part) in blocks {
            let parts: String = (0..400).map(|number| part.replace('#', &number.to_string())).collect();
            let source = format!("Before\n\n{opening}{parts}\n");
            let most_open = with_plain_context(60, |context| stream_and_compare(&source, OPEN_BYTES, 1, context));
            assert!(most_open < 3 * OPEN_BYTES, "{most_open} bytes of {opening:?} and {part:?}");
        }
    }
}
