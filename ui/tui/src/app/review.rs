//! A session's changes by file, with a cursor and the person's comments.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use ws_api::SessionId;
use ws_api::review::{ChangedFile, DiffLine, Extent, LineKind, ReviewKind};

pub struct Review {
    pub agent: SessionId,
    pub extent: Extent,
    pub notes: Vec<String>,
    pub files: Vec<ChangedFile>,
    /// The index of the file that is shown.
    pub file: usize,
    /// The index of the cursor's line in that file.
    pub line: usize,
    pub comments: Comments,
}

pub type Comments = BTreeMap<Anchor, String>;

/// The line that a comment is about. This is saved with unsent comments, so its form must not change.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Anchor {
    pub path: String,
    /// It is zero for a line that is not the file's own, such as a hunk's header.
    pub number: usize,
    /// The line as a patch has it, with its sign.
    text: String,
}

impl Anchor {
    pub fn new(file: &ChangedFile, line: &DiffLine) -> Self {
        Self { path: file.path.clone(), number: line.number.unwrap_or(0), text: line.with_sign() }
    }
}

impl Review {
    pub fn new(agent: SessionId, changes: ws_api::review::Review, comments: Comments) -> Self {
        let ws_api::review::Review { extent, files, notes } = changes;
        let mut review = Self { agent, extent, notes, files, file: 0, line: 0, comments };
        review.show_file(0);
        review
    }

    pub fn is_of_worktree(&self) -> bool {
        self.extent.kind == ReviewKind::Worktree
    }

    /// Whether it shows all that is uncommitted, whoever changed it.
    pub fn is_of_everyone(&self) -> bool {
        self.extent.kind == ReviewKind::Uncommitted
    }

    /// The cursor lands on the file's first changed line.
    pub fn show_file(&mut self, index: usize) {
        let Some(file) = self.files.get(index) else { return };
        let is_change = |line: &DiffLine| matches!(line.kind, LineKind::Added | LineKind::Removed);
        self.file = index;
        self.line = file.lines.iter().position(is_change).unwrap_or(0);
    }

    /// This goes around the ends.
    pub fn step_file(&mut self, step: isize) {
        if let Some(index) = (self.file as isize + step).checked_rem_euclid(self.files.len() as isize) {
            self.show_file(index as usize);
        }
    }

    pub fn step_line(&mut self, step: isize) {
        let last = self.files.get(self.file).map_or(0, |file| file.lines.len().saturating_sub(1));
        self.line = self.line.saturating_add_signed(step).min(last);
    }

    pub fn anchor_at_cursor(&self) -> Option<Anchor> {
        let file = self.files.get(self.file)?;
        Some(Anchor::new(file, file.lines.get(self.line)?))
    }

    /// An empty text takes the comment away.
    pub fn comment(&mut self, anchor: Anchor, text: &str) {
        if text.is_empty() {
            self.comments.remove(&anchor);
        } else {
            self.comments.insert(anchor, text.into());
        }
    }

    /// The comments as a message to the agent.
    pub fn message(&self) -> String {
        let mut message = String::from("Please address these comments on your changes.");
        for (Anchor { path, number, text }, comment) in &self.comments {
            message += &format!("\n\n{path}:{number}\n{text}\n{comment}");
        }
        message
    }
}
