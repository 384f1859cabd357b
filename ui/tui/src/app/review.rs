//! A session's changes by file, with a cursor and the person's comments.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};
use ws_api::SessionId;
use ws_api::review::{ChangedFile, DiffLine, Extent, LineKind, ReviewKind, ReviewPart, USUAL_CONTEXT};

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
    pub view: View,
    /// The changes of the other attempts at its task, as far as they have come.
    pub other_attempts: BTreeMap<SessionId, Vec<ChangedFile>>,
    /// The indexes of the lines of the shown file that are in view.
    pub shown_lines: Vec<usize>,
}

/// How the person has chosen to look. It lasts when the changes are fetched again.
#[derive(Clone)]
pub struct View {
    pub context: u32,
    pub query: String,
    pub is_only_new: bool,
    /// What had been looked at before the review was opened.
    pub last_look: Looked,
}

/// What a person has seen of one agent's changes. This is saved.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Looked {
    /// The digest of each file as it was last shown.
    shown: BTreeMap<String, String>,
    /// The same for the files that they have marked as seen.
    marked: BTreeMap<String, String>,
    /// A hash of each changed line that has been shown.
    lines: BTreeSet<u32>,
}

fn is_change(line: &DiffLine) -> bool {
    matches!(line.kind, LineKind::Added | LineKind::Removed)
}

fn hash_of(file: &ChangedFile, line: &DiffLine) -> u32 {
    let mut hasher = DefaultHasher::new();
    (&file.path, line.kind == LineKind::Added, &line.text).hash(&mut hasher);
    hasher.finish() as u32
}

impl Looked {
    pub fn add(&mut self, file: &ChangedFile) {
        self.shown.insert(file.path.clone(), file.digest.clone());
        self.lines.extend(file.lines.iter().filter(|line| is_change(line)).map(|line| hash_of(file, line)));
    }

    pub fn has_file(&self, file: &ChangedFile) -> bool {
        self.shown.get(&file.path) == Some(&file.digest)
    }

    /// A mark goes when the file changes again.
    pub fn is_marked(&self, file: &ChangedFile) -> bool {
        self.marked.get(&file.path) == Some(&file.digest)
    }

    pub fn toggle_mark(&mut self, file: &ChangedFile) {
        let digest = if self.is_marked(file) { String::new() } else { file.digest.clone() };
        self.marked.insert(file.path.clone(), digest);
    }

    pub fn is_empty(&self) -> bool {
        self.shown.is_empty()
    }
}

impl View {
    pub fn after(last_look: Looked) -> Self {
        Self { context: USUAL_CONTEXT, query: String::new(), is_only_new: false, last_look }
    }

    pub fn shows(&self, file: &ChangedFile) -> bool {
        !self.is_only_new || !self.last_look.has_file(file)
    }

    /// A file that has only lost changes since the last look has no new line, and is shown whole.
    fn lines_of(&self, file: &ChangedFile) -> Vec<usize> {
        let is_new = |line: &DiffLine| is_change(line) && !self.last_look.lines.contains(&hash_of(file, line));
        let mut shown = BTreeSet::new();
        let around = self.context.min(20) as usize;
        for (index, _) in file.lines.iter().enumerate().filter(|(_, line)| self.is_only_new && is_new(line)) {
            shown.extend(index.saturating_sub(around)..file.lines.len().min(index + around + 1));
        }
        if shown.is_empty() { (0..file.lines.len()).collect() } else { shown.into_iter().collect() }
    }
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
    pub fn new(agent: SessionId, changes: ws_api::review::Review, comments: Comments, view: View) -> Self {
        let ws_api::review::Review { extent, files, notes } = changes;
        let (other_attempts, shown_lines) = Default::default();
        let mut review =
            Self { agent, extent, notes, files, file: 0, line: 0, comments, view, other_attempts, shown_lines };
        let first = review.shown_files().next();
        review.show_file(first.unwrap_or(0));
        review
    }

    /// The indexes of the files that are in view.
    pub fn shown_files(&self) -> impl Iterator<Item = usize> {
        (0..self.files.len()).filter(|index| self.view.shows(&self.files[*index]))
    }

    pub fn shown_file(&self) -> Option<&ChangedFile> {
        self.files.get(self.file).filter(|file| self.view.shows(file))
    }

    /// Goes as near as it can to where `earlier` had its cursor.
    pub fn return_to(&mut self, earlier: &Self) {
        let Some(anchor) = earlier.anchor_at_cursor() else { return };
        let Some(index) = self.shown_files().find(|index| self.files[*index].path == anchor.path) else { return };
        self.show_file(index);
        let file = &self.files[index];
        if let Some(line) = self.shown_lines.iter().find(|line| Anchor::new(file, &file.lines[**line]) == anchor) {
            self.line = *line;
        }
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
        self.file = index;
        self.shown_lines = self.view.lines_of(file);
        let first_change = self.shown_lines.iter().find(|line| is_change(&file.lines[**line]));
        self.line = first_change.copied().unwrap_or(0);
    }

    /// This goes around the ends.
    pub fn step_file(&mut self, step: isize) {
        let shown: Vec<_> = self.shown_files().collect();
        let place = shown.partition_point(|index| *index < self.file);
        if let Some(next) = (place as isize + step).checked_rem_euclid(shown.len() as isize) {
            self.show_file(shown[next as usize]);
        }
    }

    pub fn step_line(&mut self, step: isize) {
        let place = self.shown_lines.partition_point(|line| *line < self.line).saturating_add_signed(step);
        self.line = self.shown_lines.get(place).or(self.shown_lines.last()).copied().unwrap_or(0);
    }

    /// Goes to the next line that has the query, in any letter case and around the end. Tells whether there is one.
    pub fn find_next(&mut self) -> bool {
        let query = self.view.query.to_lowercase();
        let mut found = Vec::new();
        for index in self.shown_files() {
            let file = &self.files[index];
            let has_query = |line: &usize| file.lines[*line].text.to_lowercase().contains(&query);
            found.extend(self.view.lines_of(file).into_iter().filter(has_query).map(|line| (index, line)));
        }
        let next = found.iter().find(|place| **place > (self.file, self.line)).or(found.first());
        let Some(&(file, line)) = next else { return false };
        self.show_file(file);
        self.line = line;
        true
    }

    pub fn anchor_at_cursor(&self) -> Option<Anchor> {
        let file = self.shown_file()?;
        Some(Anchor::new(file, file.lines.get(self.line)?))
    }

    /// The number in the new file of the cursor's line, or of the nearest line that is there.
    pub fn number_at_cursor(&self) -> usize {
        let lines = self.shown_file().map_or(&[][..], |file| &file.lines);
        let (before, from) = lines.split_at(self.line.min(lines.len()));
        let mut nearest =
            from.iter().take_while(|line| line.kind != LineKind::Hunk).chain(before.iter().rev()).chain(from);
        nearest.find_map(|line| line.number.filter(|_| line.kind != LineKind::Removed)).unwrap_or(1)
    }

    pub fn file_as_part(&self) -> Option<ReviewPart> {
        let ChangedFile { path, digest, .. } = self.shown_file()?.clone();
        Some(ReviewPart { path, digest, hunk: None, all: self.is_of_everyone(), context: self.view.context })
    }

    /// The cursor's hunk, with all of its lines, even those that are out of view.
    pub fn hunk_as_part(&self) -> Option<(ReviewPart, String)> {
        let lines = &self.shown_file()?.lines;
        let starts: Vec<_> = (0..lines.len()).filter(|index| lines[*index].kind == LineKind::Hunk).collect();
        let hunk = starts.partition_point(|start| *start <= self.line).saturating_sub(1);
        let own = &lines[*starts.get(hunk)?..starts.get(hunk + 1).copied().unwrap_or(lines.len())];
        let text = own.iter().map(DiffLine::with_sign).collect::<Vec<_>>().join("\n");
        Some((ReviewPart { hunk: Some(hunk), ..self.file_as_part()? }, text))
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
