//! A diff by file, with a cursor and the person's comments.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use ws_agent::SessionId;
use ws_mux::protocol::{Changes, Scope};

pub struct Review {
    pub agent: SessionId,
    pub scope: Scope,
    pub notes: Vec<String>,
    pub files: Vec<File>,
    pub file: usize,
    pub line: usize,
    pub comments: Comments,
}

pub type Comments = BTreeMap<Anchor, String>;

#[derive(Default)]
pub struct File {
    pub path: String,
    /// Each with its sign in front, and its number: in the old file for a removed line, otherwise in the new.
    pub lines: Vec<(Option<usize>, String)>,
}

/// What a comment is about.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Anchor {
    pub path: String,
    pub number: usize,
    text: String,
}

impl File {
    pub fn count(&self, sign: char) -> usize {
        self.lines.iter().filter(|(number, text)| number.is_some() && text.starts_with(sign)).count()
    }

    pub fn anchor(&self, line: usize) -> Option<Anchor> {
        self.lines.get(line).map(|(number, text)| Anchor {
            path: self.path.clone(),
            number: number.unwrap_or(0),
            text: text.clone(),
        })
    }
}

fn parse(diff: &str) -> Vec<File> {
    // The next numbers in the old and the new file, once a file's header is over.
    let (mut files, mut next) = (Vec::<File>::new(), None::<[usize; 2]>);
    for line in diff.lines() {
        if let Some(names) = line.strip_prefix("diff --git ") {
            // With renames off, it is the same name twice.
            let path = names.get(names.len() / 2 + 1..).unwrap_or(names).trim_matches('"');
            files.push(File { path: path.strip_prefix("b/").unwrap_or(path).into(), lines: Vec::new() });
            next = None;
            continue;
        }
        let Some(file) = files.last_mut() else { continue };
        let start = |sign| {
            line.split(' ').find_map(|part| part.strip_prefix(sign)?.split(',').next()?.parse().ok()).unwrap_or(0)
        };
        let number = match (line.bytes().next(), &mut next) {
            (Some(b'@'), _) => {
                next = Some([start('-'), start('+')]);
                None
            }
            (Some(sign @ (b' ' | b'+' | b'-')), Some([old, new])) => {
                let number = if sign == b'-' { *old } else { *new };
                (*old, *new) = (*old + usize::from(sign != b'+'), *new + usize::from(sign != b'-'));
                Some(number)
            }
            _ if ["index ", "--- ", "+++ "].iter().any(|start| line.starts_with(start)) => continue,
            _ => None,
        };
        file.lines.push((number, line.into()));
    }
    files
}

impl Review {
    pub fn new(agent: SessionId, changes: Changes, comments: Comments) -> Self {
        let Changes { scope, diff, notes } = changes;
        let mut review = Self { agent, scope, notes, files: parse(&diff), file: 0, line: 0, comments };
        review.step_file(0);
        review
    }

    pub fn is_of_worktree(&self) -> bool {
        matches!(self.scope, Scope::Worktree { .. })
    }

    /// Lands on the file's first changed line.
    pub fn step_file(&mut self, step: isize) {
        self.file = (self.file as isize + step).checked_rem_euclid(self.files.len() as isize).unwrap_or(0) as usize;
        let is_change = |(number, text): &(Option<usize>, String)| number.is_some() && !text.starts_with(' ');
        self.line = self.files.get(self.file).and_then(|file| file.lines.iter().position(is_change)).unwrap_or(0);
    }

    pub fn step_line(&mut self, step: isize) {
        self.line = self
            .line
            .saturating_add_signed(step)
            .min(self.files.get(self.file).map_or(0, |file| file.lines.len().saturating_sub(1)));
    }

    /// The cursor's line, and what has been said of it.
    pub fn line_to_comment(&self) -> Option<(Anchor, String)> {
        let anchor = self.files.get(self.file)?.anchor(self.line)?;
        let said = self.comments.get(&anchor).cloned().unwrap_or_default();
        Some((anchor, said))
    }

    pub fn comment(&mut self, anchor: Anchor, text: &str) {
        self.comments.remove(&anchor);
        self.comments.extend((!text.is_empty()).then(|| (anchor, text.into())));
    }

    pub fn message(&self) -> String {
        let comment =
            |(Anchor { path, number, text }, said): (&Anchor, &String)| format!("\n\n{path}:{number}\n{text}\n{said}");
        format!(
            "Please address these comments on your changes.{}",
            self.comments.iter().map(comment).collect::<String>()
        )
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn lines_are_numbered_and_content_is_not_taken_for_headers() {
        let diff = "diff --git a/a b/c b/a b/c\nindex 1..2\n--- a/a b/c\n+++ b/a b/c\n@@ -7,2 +9,2 @@ fn\n same\n--- old\n+++ new\n";
        let [file] = &super::parse(diff)[..] else { panic!() };
        assert_eq!(file.path, "a b/c");
        assert_eq!(
            file.lines.iter().map(|(number, _)| *number).collect::<Vec<_>>(),
            [None, Some(9), Some(8), Some(10)]
        );
    }
}
