//! The difference between two texts of a file.

use std::path::Path;
use std::time::Duration;

use similar::{ChangeTag, TextDiff};
use ws_log::event::Diff;

/// After this long, a diff that is correct but not the shortest will do.
const TIMEOUT: Duration = Duration::from_millis(200);
const CONTEXT_LINES: usize = 2;

/// The diff names `path` from `cwd`, if it is in there.
pub fn diff_between(cwd: &Path, path: &Path, before: &str, after: &str) -> Diff {
    let lines = TextDiff::configure().timeout(TIMEOUT).diff_lines(before, after);
    let count = |tag| lines.iter_all_changes().filter(|change| change.tag() == tag).count();
    Diff {
        path: path.strip_prefix(cwd).unwrap_or(path).display().to_string(),
        added: count(ChangeTag::Insert),
        removed: count(ChangeTag::Delete),
        hunks: lines.unified_diff().context_radius(CONTEXT_LINES).missing_newline_hint(false).to_string(),
    }
}
