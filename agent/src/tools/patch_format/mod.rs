//! Patches as models write them: reading one, and fitting its hunks to a text.
//!
//! `envelope` reads OpenAI's form and `unified` a unified diff. Both forgive only what cannot change a patch's meaning.

mod envelope;
mod fitting;
#[cfg(test)]
mod tests;
mod unified;

use anyhow::{Result, ensure};

pub use self::fitting::revise;

/// What a patch does to one file.
#[derive(Debug)]
pub struct FilePatch<'a> {
    pub path: String,
    pub operation: Operation<'a>,
}

#[derive(Debug)]
pub enum Operation<'a> {
    Add(String),
    Delete,
    /// `target` is set when the file also moves.
    Update {
        target: Option<String>,
        hunks: Vec<Hunk<'a>>,
    },
}

#[derive(Debug, Default)]
pub struct Hunk<'a> {
    /// These lines are found first, each below the one before.
    anchors: Vec<&'a str>,
    /// Where a unified diff's numbers put it.
    range: Option<LineRange>,
    lines: Vec<Line<'a>>,
    is_at_end: bool,
    /// This is set for the first hunk of a second section about the same file.
    starts_from_top: bool,
    /// This is set when the hunk says whether the file ends with a line break.
    ends_with_break: Option<bool>,
}

/// The numbers of `@@ -start,old +_,new @@`. Models miscount, so they only choose among places that fit.
#[derive(Clone, Copy, Debug)]
struct LineRange {
    start: usize,
    old_count: usize,
    new_count: usize,
}

#[derive(Debug)]
enum Line<'a> {
    Kept(&'a str),
    /// An empty line with no sign: context that has lost its space, or only a gap before what follows.
    Blank,
    Removed(&'a str),
    Added(&'a str),
}

impl FilePatch<'_> {
    /// Where the file moves to, if that is somewhere else.
    pub fn target(&self) -> Option<&str> {
        match &self.operation {
            Operation::Update { target: Some(target), .. } if *target != self.path => Some(target),
            _ => None,
        }
    }
}

impl LineRange {
    fn parse(header: &str) -> Option<Self> {
        let numbers = |word: &str, sign: char| -> Option<(usize, usize)> {
            let word = word.strip_prefix(sign)?.trim_end_matches('@');
            let (start, count) = word.split_once(',').unwrap_or((word, "1"));
            start.parse().ok().zip(count.parse().ok())
        };
        let mut words = header.split_whitespace();
        let (start, old_count) = numbers(words.next()?, '-')?;
        let (_, new_count) = numbers(words.next()?, '+')?;
        Some(Self { start, old_count, new_count })
    }
}

impl<'a> Hunk<'a> {
    /// The lines that the file has to hold.
    fn old_lines(&self) -> Vec<&'a str> {
        let old = |line: &Line<'a>| match *line {
            Line::Kept(text) | Line::Removed(text) => Some(text),
            Line::Blank => Some(""),
            Line::Added(_) => None,
        };
        self.lines.iter().filter_map(old).collect()
    }
}

/// Adds a line of a patch to the last hunk, or starts a new one with it.
fn push_line<'a>(hunks: &mut Vec<Hunk<'a>>, line: &'a str) {
    let is_header = line.starts_with("@@");
    // Several anchors in a row belong to one hunk.
    let mut hunk = hunks.pop_if(|hunk| !is_header || hunk.lines.is_empty()).unwrap_or_default();
    if is_header {
        let header = line.trim_start_matches('@').trim();
        hunk.range = LineRange::parse(header);
        let anchor = header.trim_end_matches("@@").trim_end();
        if hunk.range.is_none() && !anchor.is_empty() && anchor != "..." {
            hunk.anchors.push(anchor);
        }
    } else if line.starts_with("\\ No newline") {
        hunk.ends_with_break = Some(matches!(hunk.lines.last(), Some(Line::Removed(_))));
        hunk.is_at_end = true;
    } else {
        hunk.lines.push(match line.split_at_checked(1) {
            Some(("+", text)) => Line::Added(text),
            Some(("-", text)) => Line::Removed(text),
            Some((" ", text)) => Line::Kept(text),
            _ if line.is_empty() => Line::Blank,
            // Context can lose its space. It still has to be in the file.
            _ => Line::Kept(line),
        });
    }
    hunks.push(hunk);
}

pub fn parse(patch: &str) -> Result<Vec<FilePatch<'_>>> {
    let lines = without_shared_indent(patch.trim_start_matches('\u{feff}').lines().collect());
    let first_heading = lines.iter().find(|line| envelope::names_file(line) || unified::opens_file(line));
    let files = match first_heading {
        Some(line) if unified::opens_file(line) => unified::parse(&lines)?,
        _ => envelope::parse(&lines)?,
    };
    ensure!(!files.is_empty(), "the patch names no file: start with *** Begin Patch, then *** Update File: PATH");
    let mut joined: Vec<FilePatch> = Vec::new();
    for mut file in files {
        if let Operation::Update { hunks, .. } = &mut file.operation {
            for hunk in hunks.iter_mut() {
                while hunk.lines.pop_if(|line| matches!(line, Line::Blank)).is_some() {}
            }
            hunks.retain(|hunk| !hunk.lines.is_empty());
        }
        join(&mut joined, file);
    }
    Ok(joined)
}

/// Adds `file`, or makes one of it and an earlier section about the same path.
fn join<'a>(files: &mut Vec<FilePatch<'a>>, file: FilePatch<'a>) {
    let earlier = files.iter_mut().find(|earlier| earlier.path == file.path).map(|earlier| &mut earlier.operation);
    match (earlier, file.operation) {
        (Some(earlier @ Operation::Delete), added @ Operation::Add(_)) => *earlier = added,
        (Some(Operation::Update { target: None, hunks }), Operation::Update { target: None, hunks: mut more }) => {
            if let Some(first) = more.first_mut() {
                first.starts_from_top = true;
            }
            hunks.append(&mut more);
        }
        (_, operation) => files.push(FilePatch { path: file.path, operation }),
    }
}

/// A patch inside a list or a block of code is indented as a whole.
fn without_shared_indent(lines: Vec<&str>) -> Vec<&str> {
    let is_heading = |line: &&str| envelope::names_file(line) || unified::opens_file(line.trim_start());
    let Some(first) = lines.iter().position(is_heading) else { return lines };
    let indent = &lines[first][..lines[first].len() - lines[first].trim_start().len()];
    let mut body = lines[first..].iter().take_while(|line| !envelope::is_end(line) && !line.starts_with("```"));
    if !body.all(|line| line.starts_with(indent) || line.trim().is_empty()) {
        return lines;
    }
    lines.iter().map(|line| line.strip_prefix(indent).unwrap_or(line.trim_start())).collect()
}
