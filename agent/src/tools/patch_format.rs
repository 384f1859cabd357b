//! The patches that OpenAI's models write: reading one, and fitting its hunks to a text.

use anyhow::{Context, Result, bail, ensure};
use ws_log::clip;

/// What a patch does to one file.
#[derive(Debug)]
pub struct FilePatch<'a> {
    pub path: &'a str,
    pub operation: Operation<'a>,
}

#[derive(Debug)]
pub enum Operation<'a> {
    Add(String),
    Delete,
    /// `target` is set when the file also moves.
    Update {
        target: Option<&'a str>,
        hunks: Vec<Hunk<'a>>,
    },
}

#[derive(Debug, Default)]
pub struct Hunk<'a> {
    /// These lines are found first, each below the one before.
    anchors: Vec<&'a str>,
    lines: Vec<Line<'a>>,
    is_at_end: bool,
}

#[derive(Debug)]
enum Line<'a> {
    Kept(&'a str),
    Removed(&'a str),
    Added(&'a str),
}

impl<'a> FilePatch<'a> {
    /// Where the file moves to, if that is somewhere else.
    pub fn target(&self) -> Option<&'a str> {
        match self.operation {
            Operation::Update { target: Some(target), .. } if target != self.path => Some(target),
            _ => None,
        }
    }
}

impl<'a> Hunk<'a> {
    /// The lines that the file has to hold.
    fn old_lines(&self) -> Vec<&'a str> {
        let old = |line: &Line<'a>| match *line {
            Line::Kept(text) | Line::Removed(text) => Some(text),
            Line::Added(_) => None,
        };
        self.lines.iter().filter_map(old).collect()
    }
}

pub fn parse(patch: &str) -> Result<Vec<FilePatch<'_>>> {
    let body = patch.trim().strip_prefix("*** Begin Patch").and_then(|rest| rest.strip_suffix("*** End Patch"));
    let body = body.context("a patch starts with *** Begin Patch and ends with *** End Patch")?;
    let mut files: Vec<FilePatch> = Vec::new();
    for line in body.trim_end_matches(['\r', '\n']).lines().skip(1) {
        let is_taken = match line.strip_prefix("*** ") {
            Some(heading) => take_heading(&mut files, heading),
            None => files.last_mut().is_some_and(|file| take_line(&mut file.operation, line)),
        };
        if !is_taken && !line.trim().is_empty() {
            bail!("this line of the patch is out of place: {}", clip(line, 200));
        }
    }
    ensure!(!files.is_empty(), "the patch names no file");
    Ok(files)
}

/// Returns false for a heading that has no meaning at this place.
fn take_heading<'a>(files: &mut Vec<FilePatch<'a>>, heading: &'a str) -> bool {
    let (word, path) = heading.split_once(':').unwrap_or((heading, ""));
    let path = path.trim();
    match (word.trim(), files.last_mut().map(|file| &mut file.operation)) {
        ("Add File", _) => files.push(FilePatch { path, operation: Operation::Add(String::new()) }),
        ("Delete File", _) => files.push(FilePatch { path, operation: Operation::Delete }),
        ("Update File", _) => {
            files.push(FilePatch { path, operation: Operation::Update { target: None, hunks: Vec::new() } });
        }
        ("Move to", Some(Operation::Update { target, .. })) => *target = Some(path),
        ("End of File", Some(Operation::Update { hunks, .. })) => {
            if let Some(hunk) = hunks.last_mut() {
                hunk.is_at_end = true;
            }
        }
        _ => return false,
    }
    true
}

/// Returns false for a line that this operation cannot have.
fn take_line<'a>(operation: &mut Operation<'a>, line: &'a str) -> bool {
    match operation {
        Operation::Add(text) if line.starts_with('+') => {
            text.push_str(&line[1..]);
            text.push('\n');
        }
        Operation::Update { hunks, .. } if line.is_empty() || line.starts_with([' ', '+', '-', '@']) => {
            // Several anchors in a row belong to one hunk.
            let mut hunk = hunks.pop_if(|hunk| !line.starts_with('@') || hunk.lines.is_empty()).unwrap_or_default();
            match line.split_at_checked(1).unwrap_or_default() {
                ("@", rest) => {
                    let anchor = rest.trim_start_matches('@').trim();
                    if !anchor.is_empty() {
                        hunk.anchors.push(anchor);
                    }
                }
                ("+", text) => hunk.lines.push(Line::Added(text)),
                ("-", text) => hunk.lines.push(Line::Removed(text)),
                (_, text) => hunk.lines.push(Line::Kept(text)),
            }
            hunks.push(hunk);
        }
        _ => return false,
    }
    true
}

/// The first place from `start` on where `wanted` is, if need be with other blanks at the lines' ends.
fn locate(lines: &[&str], wanted: &[&str], start: usize) -> Option<usize> {
    let last = lines.len().checked_sub(wanted.len())?;
    let trims: [fn(&str) -> &str; 3] = [|line| line.trim_end_matches(['\r', '\n']), str::trim_end, str::trim];
    for trim in trims {
        for at in start..=last {
            if lines[at..].iter().zip(wanted).all(|(line, wanted)| trim(line) == trim(wanted)) {
                return Some(at);
            }
        }
    }
    None
}

/// Where a hunk's lines are, at `start` or below.
fn locate_hunk(lines: &[&str], hunk: &Hunk, mut start: usize) -> Result<usize> {
    for anchor in &hunk.anchors {
        let at = locate(lines, &[anchor], start).with_context(|| format!("this line is not there: {anchor}"))?;
        start = at + 1;
    }
    let old = hunk.old_lines();
    // Models often repeat the anchor as the first line of context.
    if !hunk.anchors.is_empty() && !old.is_empty() {
        start -= 1;
    }
    if hunk.is_at_end || (old.is_empty() && hunk.anchors.is_empty()) {
        start = start.max(lines.len().saturating_sub(old.len()));
    }
    locate(lines, &old, start)
        .with_context(|| format!("these lines are not there; read it again:\n{}", clip(&old.join("\n"), 1000)))
}

/// Lines that stay keep their bytes, and new ones end as their neighbours do.
pub fn revise(file: &str, hunks: &[Hunk]) -> Result<String> {
    let body = file.trim_start_matches('\u{feff}');
    let byte_order_mark = &file[..file.len() - body.len()];
    let lines: Vec<_> = body.split_inclusive('\n').collect();
    let mut text = String::new();
    let mut next = 0;
    for hunk in hunks {
        let at = locate_hunk(&lines, hunk, next)?;
        text += &lines[next..at].concat();
        next = at;
        let neighbour = lines[..lines.len().min(at + 1)].iter().rfind(|line| line.ends_with('\n'));
        let ending = if neighbour.is_some_and(|line| line.ends_with("\r\n")) { "\r\n" } else { "\n" };
        for line in &hunk.lines {
            match line {
                Line::Added(added) => {
                    if !text.is_empty() && !text.ends_with('\n') {
                        text += ending;
                    }
                    text += added;
                    text += ending;
                }
                Line::Kept(_) => {
                    text += lines[next];
                    next += 1;
                }
                Line::Removed(_) => next += 1,
            }
        }
    }
    text += &lines[next..].concat();
    // A file whose last line had no ending still has none.
    if !body.is_empty() && !body.ends_with('\n') {
        text.truncate(text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(&text).len());
    }
    Ok(format!("{byte_order_mark}{text}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patched(file: &str, hunks: &str) -> Result<String> {
        match &parse(&format!("*** Begin Patch\n*** Update File: f\n{hunks}*** End Patch"))?[..] {
            [FilePatch { operation: Operation::Update { hunks, .. }, .. }] => revise(file, hunks),
            other => bail!("{other:?}"),
        }
    }

    #[test]
    fn a_diff_of_any_two_files_turns_one_into_the_other_and_keeps_its_line_endings() {
        for seed in 0..500 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let [old, new] = [0, 1].map(|_| {
                (0..30).filter(|n| *n == 9 || rng.u8(..5) > 0).map(|n| format!("line {n}\n")).collect::<String>()
            });
            let diff = similar::TextDiff::from_lines(&old, &new).unified_diff().to_string();
            let hunks: String =
                diff.lines().map(|line| format!("{}\n", if line.starts_with('@') { "@@" } else { line })).collect();
            let mark = ["", "\u{feff}"][rng.usize(..2)];
            let ending = ["\n", "\r\n"][rng.usize(..2)];
            let is_cut = rng.bool();
            let saved =
                |text: &str| format!("{mark}{}", if is_cut { text.trim_end() } else { text }.replace('\n', ending));
            assert_eq!(patched(&saved(&old), &hunks).unwrap(), saved(&new), "seed {seed}");
        }
    }

    #[test]
    fn an_anchor_picks_among_equal_lines() {
        assert_eq!(patched("a:\n  x\nb:\n  x\n", "@@ b:\n-  x\n+  y\n").unwrap(), "a:\n  x\nb:\n  y\n");
        assert_eq!(patched("x\nx\n", "@@\n-x\n+y\n*** End of File\n").unwrap(), "x\ny\n");
    }

    #[test]
    fn junk_is_refused_or_keeps_the_lines_that_it_does_not_name() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..5000 {
            let pieces = ["@@", "@@ a", " a", "-a", "+é", "-b", " b", "", "*** End of File", "é"];
            let hunks: String =
                (0..rng.usize(..7)).map(|_| format!("{}\n", pieces[rng.usize(..pieces.len())])).collect();
            assert!(
                patched("a\nkeep\nb\na", &hunks).ok().is_none_or(|text| text.lines().any(|line| line == "keep")),
                "{hunks}"
            );
        }
    }
}
