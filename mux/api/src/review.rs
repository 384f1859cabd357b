//! A session's changes: looking at them, and committing, merging or discarding them.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Name;

/// How many unchanged lines a review has around each change, unless it is asked for more.
pub const USUAL_CONTEXT: u32 = 3;

fn usual_context() -> u32 {
    USUAL_CONTEXT
}

/// Gives the changes of a session or a sub-agent, by file and line. Past 8 MiB of them it fails.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetReview {
    pub session: Name,
    /// Take all that is uncommitted in the checkout, whoever changed it.
    #[serde(default)]
    pub all: bool,
    /// How many unchanged lines to give around each change.
    #[serde(default = "usual_context")]
    pub context: u32,
}

/// A session's changes, by file and line.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Review {
    #[serde(flatten)]
    pub extent: Extent,
    pub files: Vec<ChangedFile>,
    /// What the files do not say, a sentence each.
    pub notes: Vec<String>,
}

/// Which changes a review is of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Extent {
    pub kind: ReviewKind,
    /// The worktree's branch.
    pub branch: Option<String>,
    /// The branch that a merge goes into.
    pub base: Option<String>,
    /// The top of the checkout that the files are in.
    pub folder: Option<PathBuf>,
    /// For a pull request's worktree with nothing uncommitted, the commit that this shows.
    pub commit: Option<String>,
}

/// Which changes a review is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReviewKind {
    /// The session's own changes, since it began.
    Own,
    /// All since the last commit, whoever made them.
    Uncommitted,
    /// All since the worktree's base.
    Worktree,
}

impl From<ReviewKind> for Extent {
    fn from(kind: ReviewKind) -> Self {
        Self { kind, branch: None, base: None, folder: None, commit: None }
    }
}

/// The changes to one file in a review.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChangedFile {
    /// From the top of the project.
    pub path: String,
    /// What it was called, if it has been renamed.
    pub old_path: Option<String>,
    /// This changes when its changes do.
    pub digest: String,
    /// The number of lines added.
    pub added: usize,
    /// The number of lines removed.
    pub removed: usize,
    pub lines: Vec<DiffLine>,
}

/// One line of a file's changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DiffLine {
    pub kind: LineKind,
    /// Its number in the old file for a removed line, and otherwise in the new. Only the file's own lines have one.
    pub number: Option<usize>,
    /// Without the sign in front.
    pub text: String,
    /// Where it differs from the line that it replaces, or that replaces it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed_words: Vec<TextRange>,
}

/// A part of a text, in bytes of UTF-8.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TextRange {
    pub start: usize,
    /// The first byte after it.
    pub end: usize,
}

/// What a line of a file's changes is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LineKind {
    /// It is in both versions.
    Context,
    /// It is only in the new version.
    Added,
    /// It is only in the old version.
    Removed,
    /// The `@@` line that starts a hunk.
    Hunk,
    /// Something that git says of the file, such as that it is new or binary.
    Note,
}

impl DiffLine {
    /// As a patch has it.
    pub fn with_sign(&self) -> String {
        let sign = match self.kind {
            LineKind::Context => " ",
            LineKind::Added => "+",
            LineKind::Removed => "-",
            LineKind::Hunk | LineKind::Note => "",
        };
        format!("{sign}{}", self.text)
    }
}

/// Gives the same changes as `review/get`, as one patch.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetPatch {
    pub session: Name,
    /// Take all that is uncommitted in the checkout, whoever changed it.
    #[serde(default)]
    pub all: bool,
}

/// A session's changes, as one patch.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Patch {
    #[serde(flatten)]
    pub extent: Extent,
    /// In git's unified form.
    pub patch: String,
    /// What the patch does not say, a sentence each.
    pub notes: Vec<String>,
}

/// Commits the changes. The project's hooks run in the sandbox.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CommitChanges {
    pub session: Name,
    /// The commit's message.
    pub message: String,
    /// Take all that is uncommitted in the checkout, whoever changed it.
    #[serde(default)]
    pub all: bool,
}

/// Commits a worktree's changes, and merges its branch into the one that it began from. An open pull request is merged on
/// its forge instead.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MergeChanges {
    pub session: Name,
    /// A pull request is merged only at this commit. Without it, at the last that a person has reviewed or pushed.
    pub commit: Option<String>,
}

/// One file of a review, or one hunk of that.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReviewPart {
    pub path: String,
    /// The file's `digest`, so that nothing is done to changes that were not seen.
    pub digest: String,
    /// The place of the hunk among the file's, from 0. Without it, the whole file.
    pub hunk: Option<usize>,
    /// As it was given to `review/get`.
    #[serde(default)]
    pub all: bool,
    /// As it was given to `review/get`.
    #[serde(default = "usual_context")]
    pub context: u32,
}

/// Copies a part of a worktree's changes into the checkout that it came from. Without a worktree, it stages that part.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TakePart {
    pub session: Name,
    pub part: ReviewPart,
}

/// Undoes a part of the changes. The bin keeps the file as it was.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DropPart {
    pub session: Name,
    pub part: ReviewPart,
}

/// Discards the changes. The bin keeps a copy.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DiscardChanges {
    pub session: Name,
    /// Take all that is uncommitted in the checkout, whoever changed it.
    #[serde(default)]
    pub all: bool,
    /// Also take out what does not fit in the bin. This needs the `admin` scope.
    #[serde(default)]
    pub force: bool,
    /// Only say what would be done.
    #[serde(default)]
    pub preview: bool,
}
