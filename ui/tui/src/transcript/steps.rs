//! Markdown as steps: the parser's events, in pieces so small that laying out can stop before any of them.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

const MAX_TEXT_BYTES: usize = 128;

/// Where a step stands among the lines of the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Within,
    LineStart,
    AfterBlank,
}

pub struct Step<'a> {
    pub event: Event<'a>,
    pub range: Range<usize>,
    pub place: Place,
}

impl Step<'_> {
    pub fn is_end(&self) -> bool {
        matches!(self.event, Event::End(_))
    }

    /// Whether it is part of a line's text, and not the start or the end of a block.
    pub fn is_inline(&self) -> bool {
        match &self.event {
            Event::Start(tag) => is_inline(tag.to_end()),
            Event::End(tag) => is_inline(*tag),
            event => *event != Event::Rule,
        }
    }
}

fn is_inline(tag: TagEnd) -> bool {
    matches!(tag, TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough | TagEnd::Link | TagEnd::Image)
}

pub fn line_start(source: &str, at: usize) -> usize {
    source.as_bytes()[..at].iter().rposition(|byte| *byte == b'\n').map_or(0, |newline| newline + 1)
}

/// The line before the one that holds `at`, if it has no more than the marks of quotes.
pub fn blank_line_before(source: &str, at: usize) -> Option<&str> {
    let end = line_start(source, at);
    let line = &source[line_start(source, end.checked_sub(1)?)..end];
    line.chars().all(|character| character == '>' || character.is_ascii_whitespace()).then_some(line)
}

/// No step's text runs across the offset `seam`.
pub fn steps(source: &str, seam: usize) -> Vec<Step<'_>> {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut steps = Vec::new();
    let mut open = Vec::new();
    for (event, range) in Parser::new_ext(source, options).into_offset_iter() {
        if matches!(event, Event::End(_)) {
            open.pop();
        }
        let is_in_item = open.last() == Some(&TagEnd::Item);
        if let Event::Start(tag) = &event {
            open.push(tag.to_end());
        }
        match event {
            // One blank line makes paragraphs of all the items of a list. Without them, it changes no earlier row.
            Event::Start(Tag::Paragraph) | Event::End(TagEnd::Paragraph) if is_in_item => {}
            Event::Text(text) if source.get(range.clone()) == Some(&*text) => {
                steps.extend(pieces(source, range, seam, |text| Event::Text(text.into())));
            }
            Event::Html(text) if source.get(range.clone()) == Some(&*text) => {
                steps.extend(pieces(source, range, seam, |text| Event::Html(text.into())));
            }
            event => steps.push(Step { event, range, place: Place::Within }),
        }
    }
    mark_line_starts(source, &mut steps);
    steps
}

fn pieces<'a>(source: &'a str, range: Range<usize>, seam: usize, event: fn(&'a str) -> Event<'a>) -> Vec<Step<'a>> {
    let piece = |range: Range<usize>| Step { event: event(&source[range.clone()]), range, place: Place::Within };
    let mut pieces = Vec::new();
    let mut start = range.start;
    for (offset, character) in source[range.clone()].char_indices().skip(1) {
        let at = range.start + offset;
        let is_full = at - start >= MAX_TEXT_BYTES && !character.is_control();
        if is_full || at == seam || source.as_bytes()[at - 1] == b'\n' {
            pieces.push(piece(start..at));
            start = at;
        }
    }
    pieces.push(piece(start..range.end));
    pieces
}

fn mark_line_starts(source: &str, steps: &mut [Step]) {
    let mut last_byte_seen = 0;
    for step in steps.iter_mut().filter(|step| !step.is_end() || step.is_inline()) {
        let Range { start, end } = step.range;
        if source.as_bytes().get(last_byte_seen..start).is_some_and(|between| between.contains(&b'\n')) {
            let follows_blank = blank_line_before(source, start).is_some();
            step.place = if follows_blank { Place::AfterBlank } else { Place::LineStart };
        }
        let last_byte = if matches!(step.event, Event::Start(_)) { start } else { start.max(end.saturating_sub(1)) };
        last_byte_seen = last_byte_seen.max(last_byte);
    }
}

/// The starts of the blocks and spans that are open after `steps`, outermost first.
pub fn open_after<'s, 'a>(steps: &'s [Step<'a>]) -> Vec<&'s Step<'a>> {
    let mut open = Vec::new();
    for step in steps {
        match step.event {
            Event::Start(_) => open.push(step),
            Event::End(_) => {
                open.pop();
            }
            _ => {}
        }
    }
    open
}
