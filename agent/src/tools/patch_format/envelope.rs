//! The form that OpenAI's models write, between `*** Begin Patch` and `*** End Patch`.

use anyhow::{Result, bail, ensure};
use ws_log::clip;

use super::{FilePatch, Operation, push_line};

#[derive(Clone, Copy, PartialEq)]
enum Heading<'a> {
    Begin,
    End,
    Add(&'a str),
    Delete(&'a str),
    Update(&'a str),
    MoveTo(&'a str),
    EndOfFile,
}

fn heading(line: &str) -> Option<Heading<'_>> {
    let words = line.trim().strip_prefix("***")?.trim_end_matches("***");
    let (name, path) = words.split_once(':').unwrap_or((words, ""));
    let path = path.trim();
    let unquoted = ['"', '\'', '`'].iter().find_map(|quote| path.strip_prefix(*quote)?.strip_suffix(*quote));
    let path = unquoted.unwrap_or(path);
    match name.trim().to_ascii_lowercase().as_str() {
        "begin patch" => Some(Heading::Begin),
        "end patch" => Some(Heading::End),
        "add file" | "create file" => Some(Heading::Add(path)),
        "delete file" => Some(Heading::Delete(path)),
        "update file" => Some(Heading::Update(path)),
        "move to" => Some(Heading::MoveTo(path)),
        "end of file" => Some(Heading::EndOfFile),
        _ => None,
    }
}

pub(super) fn names_file(line: &str) -> bool {
    matches!(heading(line), Some(Heading::Add(_) | Heading::Delete(_) | Heading::Update(_)))
}

pub(super) fn is_end(line: &str) -> bool {
    heading(line) == Some(Heading::End)
}

/// Text before the first file and after the end is left out, such as a fence or a sentence.
pub(super) fn parse<'a>(lines: &[&'a str]) -> Result<Vec<FilePatch<'a>>> {
    let Some(first) = lines.iter().position(|line| names_file(line)) else { return Ok(Vec::new()) };
    let has_begin = lines[..first].iter().any(|line| heading(line) == Some(Heading::Begin));
    // After a new file's lines, the end can get their sign too.
    let is_signed_end = |line: &&str| line.strip_prefix('+').is_some_and(is_end);
    let last_line = lines.iter().rposition(|line| !line.trim().is_empty() && !line.starts_with("```")).unwrap_or(first);
    let end = match lines.iter().rposition(|line| is_end(line)) {
        Some(end) if !lines[end..].iter().any(|line| names_file(line)) => end,
        _ if is_signed_end(&lines[last_line]) => last_line,
        _ => {
            ensure!(!has_begin, "the patch has no *** End Patch, so it may have been cut off; nothing was changed");
            last_line + 1
        }
    };
    let body = &lines[first..end];
    let pads_headings = body.first().is_some_and(|line| line.starts_with(char::is_whitespace));
    let mut files = Vec::new();
    let mut is_between_patches = false;
    let mut blank_lines = 0;
    for (index, line) in body.iter().enumerate() {
        let is_heading = pads_headings || !could_be_context(line, body.get(index + 1), &files);
        let is_taken = match heading(line).filter(|_| is_heading) {
            Some(heading) => {
                is_between_patches = matches!(heading, Heading::Begin | Heading::End);
                take_heading(&mut files, heading)
            }
            None if is_between_patches => !line.starts_with(['+', '-', '@']),
            None => files.last_mut().is_some_and(|file| take_line(&mut file.operation, line, blank_lines)),
        };
        blank_lines = if line.trim().is_empty() { blank_lines + 1 } else { 0 };
        if !is_taken && !line.trim().is_empty() {
            bail!("this line of the patch is out of place: {}", clip(line, 200));
        }
    }
    Ok(files)
}

/// A file about patches has lines like headings, and in a hunk those come after a space.
fn could_be_context(line: &str, next: Option<&&str>, files: &[FilePatch]) -> bool {
    let is_in_hunk =
        matches!(files.last(), Some(FilePatch { operation: Operation::Update { hunks, .. }, .. }) if !hunks.is_empty());
    let opens_update = matches!(heading(line), Some(Heading::Update(_))) && next.is_some_and(|it| it.starts_with("@@"));
    line.starts_with(' ') && is_in_hunk && !opens_update
}

/// Returns false for a heading that has no meaning at this place.
fn take_heading(files: &mut Vec<FilePatch>, heading: Heading) -> bool {
    let (path, operation) = match (heading, files.last_mut().map(|file| &mut file.operation)) {
        (Heading::Add(path), _) => (path, Operation::Add(String::new())),
        (Heading::Delete(path), _) => (path, Operation::Delete),
        (Heading::Update(path), _) => (path, Operation::Update { target: None, hunks: Vec::new() }),
        (Heading::MoveTo(path), Some(Operation::Update { target, .. })) => {
            *target = Some(path.into());
            return !path.is_empty();
        }
        (Heading::MoveTo(_), _) => return false,
        (Heading::EndOfFile, Some(Operation::Update { hunks, .. })) => {
            if let Some(hunk) = hunks.last_mut() {
                hunk.is_at_end = true;
            }
            return true;
        }
        (Heading::Begin | Heading::End | Heading::EndOfFile, _) => return true,
    };
    files.push(FilePatch { path: path.into(), operation });
    !path.is_empty()
}

/// Returns false for a line that this operation cannot have. `blank_lines` counts those right above it.
fn take_line<'a>(operation: &mut Operation<'a>, line: &'a str, blank_lines: usize) -> bool {
    let is_file_header = ["--- a/", "+++ b/", "--- /dev/null"].iter().any(|start| line.starts_with(start));
    match operation {
        Operation::Add(text) if text.is_empty() && (is_file_header || line.starts_with("@@")) => {}
        Operation::Add(text) if line.starts_with("\\ No newline") => return text.pop().is_some(),
        Operation::Add(text) => {
            let Some(added) = line.strip_prefix('+') else { return false };
            // An empty line of a new file often lacks its sign.
            if !text.is_empty() {
                text.push_str(&"\n".repeat(blank_lines));
            }
            text.push_str(added);
            text.push('\n');
        }
        Operation::Delete => return line.starts_with(['-', '@', '\\']),
        Operation::Update { hunks, .. } if hunks.is_empty() && (is_file_header || line.is_empty()) => {}
        Operation::Update { hunks, .. } if hunks.is_empty() && line.trim_start().starts_with("@@") => {
            push_line(hunks, line.trim_start());
        }
        Operation::Update { .. } if line.starts_with("***") => return false,
        Operation::Update { hunks, .. } => push_line(hunks, line),
    }
    true
}
