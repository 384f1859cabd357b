//! Unified diffs, as `git diff` and `diff -u` print them and as models imitate those.

use anyhow::{Context, Result, bail, ensure};
use ws_log::clip;

use super::{FilePatch, Hunk, Line, Operation, envelope, push_line};

const NO_FILE: &str = "/dev/null";

/// One file's part of a diff.
#[derive(Default)]
struct Section<'a> {
    old: String,
    new: String,
    /// Git has said so. Otherwise two names are one file, as in `diff a.orig a`.
    is_renamed: bool,
    has_file_headers: bool,
    hunks: Vec<Hunk<'a>>,
}

pub(super) fn opens_file(line: &str) -> bool {
    line.starts_with("diff --git ") || line.strip_prefix("--- ").is_some_and(|name| !name.trim().is_empty())
}

pub(super) fn parse<'a>(lines: &[&'a str]) -> Result<Vec<FilePatch<'a>>> {
    let mut sections: Vec<Section> = Vec::new();
    let mut is_inside = false;
    let mut rest = lines;
    while let [line, following @ ..] = rest {
        rest = following;
        if let Some(names) = line.strip_prefix("diff --git ") {
            sections.push(Section::of_git_header(names));
            is_inside = true;
        } else if let (Some(old), [next, following @ ..]) = (line.strip_prefix("--- "), rest)
            && let Some(new) = next.strip_prefix("+++ ")
            && !sections.last().is_some_and(Section::lacks_one_line_each)
        {
            let mut section = sections.pop_if(|it| !it.has_file_headers && it.hunks.is_empty() && it.is_about(old));
            let section = section.get_or_insert_default();
            section.name(&file_name(old), &file_name(new));
            section.has_file_headers = true;
            sections.push(std::mem::take(section));
            is_inside = true;
            rest = following;
        } else if line.starts_with("```") || envelope::is_end(line) || (*line == "-- " && is_signature(rest)) {
            is_inside = false;
        } else if let Some(section) = sections.last_mut().filter(|_| is_inside || line.starts_with("@@")) {
            is_inside = true;
            section.take_line(line)?;
        }
    }
    sections.into_iter().map(Section::into_patch).collect()
}

/// `git format-patch` ends with its own version.
fn is_signature(rest: &[&str]) -> bool {
    rest.first().is_some_and(|line| line.starts_with(|first: char| first.is_ascii_digit()))
}

/// Leaves out the date after a tab, and undoes git's quoting.
fn file_name(header: &str) -> String {
    let name = header.split('\t').next().unwrap_or_default().trim();
    let Some(mut rest) = name.strip_prefix('"').and_then(|name| name.strip_suffix('"')) else { return name.into() };
    let mut bytes = Vec::new();
    while let Some((before, escaped)) = rest.split_once('\\') {
        bytes.extend(before.bytes());
        if let Some(byte) = escaped.get(..3).and_then(|digits| u8::from_str_radix(digits, 8).ok()) {
            bytes.push(byte);
            rest = &escaped[3..];
        } else {
            let (letter, after) = escaped.split_at_checked(1).unwrap_or(("", escaped));
            bytes.extend(letter.replace('t', "\t").replace('n', "\n").bytes());
            rest = after;
        }
    }
    bytes.extend(rest.bytes());
    String::from_utf8_lossy(&bytes).into_owned()
}

impl<'a> Section<'a> {
    fn of_git_header(names: &str) -> Self {
        let split = names.find(" b/").or_else(|| names.find(" \"b/")).or_else(|| names.find(' '));
        let (old, new) = names.split_at(split.unwrap_or(names.len()));
        let mut section = Self::default();
        section.name(&file_name(old), &file_name(new));
        section
    }

    /// A rename with no hunks can come right before another file's `---`.
    fn is_about(&self, old_header: &str) -> bool {
        !self.is_renamed || file_name(old_header).ends_with(&self.old)
    }

    fn name(&mut self, old: &str, new: &str) {
        let has_prefixes = (old == NO_FILE || old.starts_with("a/")) && (new == NO_FILE || new.starts_with("b/"));
        let bare = |name: &str| if has_prefixes && name != NO_FILE { name[2..].to_owned() } else { name.to_owned() };
        self.old = bare(old);
        self.new = bare(new);
    }

    /// Then `--- x` and `+++ y` are the hunk's last lines, which take out `-- x` and put in `++ y`.
    fn lacks_one_line_each(&self) -> bool {
        let Some(hunk) = self.hunks.last() else { return false };
        let new_lines = hunk.lines.iter().filter(|line| !matches!(line, Line::Removed(_))).count();
        hunk.range.is_some_and(|it| it.old_count == hunk.old_lines().len() + 1 && it.new_count == new_lines + 1)
    }

    fn take_line(&mut self, line: &'a str) -> Result<()> {
        let is_between_files = ["diff ", "Index: ", "=====", "Only in "].iter().any(|start| line.starts_with(start));
        if is_between_files || (self.hunks.is_empty() && line.is_empty()) {
            return Ok(());
        }
        if !self.hunks.is_empty() || line.starts_with(['@', '+', '-', ' ']) {
            push_line(&mut self.hunks, line);
        } else if let Some(name) = line.strip_prefix("rename from ") {
            self.old = file_name(name);
            self.is_renamed = true;
        } else if let Some(name) = line.strip_prefix("rename to ") {
            self.new = file_name(name);
        } else if line.trim_end() == "new file mode 100644" {
            self.old = NO_FILE.into();
        } else if line.starts_with("deleted file mode ") {
            self.new = NO_FILE.into();
        } else if !["index ", "similarity ", "dissimilarity "].iter().any(|start| line.starts_with(start)) {
            bail!("a patch can only change text, so leave this out and do it with a command: {}", clip(line, 200));
        }
        Ok(())
    }

    fn into_patch(self) -> Result<FilePatch<'a>> {
        let Self { old, new, is_renamed, hunks, .. } = self;
        ensure!(!old.is_empty() && !new.is_empty(), "a file of the diff has no name");
        if new == NO_FILE {
            return Ok(FilePatch { path: old, operation: Operation::Delete });
        }
        if old == NO_FILE {
            let text = added_text(&hunks).with_context(|| format!("{new} is new, so all its lines start with +"))?;
            return Ok(FilePatch { path: new, operation: Operation::Add(text) });
        }
        if is_renamed {
            return Ok(FilePatch { path: old, operation: Operation::Update { target: Some(new), hunks } });
        }
        ensure!(!hunks.is_empty(), "the diff has no hunk for {new}");
        Ok(FilePatch { path: new, operation: Operation::Update { target: None, hunks } })
    }
}

fn added_text(hunks: &[Hunk]) -> Option<String> {
    let mut text = String::new();
    let mut blank_lines = 0;
    for line in hunks.iter().flat_map(|hunk| &hunk.lines) {
        match line {
            Line::Added(added) => text += &format!("{}{added}\n", "\n".repeat(std::mem::take(&mut blank_lines))),
            Line::Blank => blank_lines += 1,
            Line::Kept(_) | Line::Removed(_) => return None,
        }
    }
    if hunks.last().is_some_and(|hunk| hunk.ends_with_break == Some(false)) {
        text.pop();
    }
    Some(text)
}
