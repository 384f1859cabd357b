//! One file's change in the form that `git diff` prints and `git apply` takes.

use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use similar::TextDiff;

use super::lines::is_text;

pub const MAX_DIFF_BYTES: usize = 8 << 20;

/// A file on one side of a change.
pub struct Side {
    /// The mode is as git writes it: `100644`, `100755`, or `120000` for a link.
    pub mode: &'static str,
    /// A file that was not captured, or is too large to show, has no bytes here.
    pub bytes: Option<Vec<u8>>,
}

fn quoted(prefix: &str, path: &Path) -> String {
    let name = format!("{prefix}{}", path.display());
    if !name.contains(|character: char| character.is_ascii_control() || character == '"' || character == '\\') {
        return name;
    }
    let mut text = String::from('"');
    for character in name.chars() {
        match character {
            '"' | '\\' => text.extend(['\\', character]),
            _ if character.is_ascii_control() => text += &format!("\\{:03o}", u32::from(character)),
            _ => text.push(character),
        }
    }
    text + "\""
}

/// A missing file compares as an empty one.
fn bytes_of(side: Option<&Side>) -> Option<&[u8]> {
    match side {
        Some(side) => side.bytes.as_deref(),
        None => Some(&[]),
    }
}

pub fn write_file_diff(
    diff: &mut String,
    path: &Path,
    before: Option<&Side>,
    after: Option<&Side>,
    context: u32,
) -> std::fmt::Result {
    let old_name = quoted("a/", path);
    let new_name = quoted("b/", path);
    writeln!(diff, "diff --git {old_name} {new_name}")?;
    match (before, after) {
        (None, Some(new)) => writeln!(diff, "new file mode {}", new.mode)?,
        (Some(old), None) => writeln!(diff, "deleted file mode {}", old.mode)?,
        (Some(old), Some(new)) if old.mode != new.mode => {
            writeln!(diff, "old mode {}\nnew mode {}", old.mode, new.mode)?
        }
        _ => {}
    }
    let old_name = if before.is_some() { &old_name } else { "/dev/null" };
    let new_name = if after.is_some() { &new_name } else { "/dev/null" };
    match (bytes_of(before), bytes_of(after)) {
        (Some(old), Some(new)) if old == new => Ok(()),
        (Some(old), Some(new)) if is_text(old) && is_text(new) => {
            let old = String::from_utf8_lossy(old);
            let new = String::from_utf8_lossy(new);
            let lines = TextDiff::configure().timeout(Duration::from_millis(500)).diff_lines(&old, &new);
            write!(diff, "--- {old_name}\n+++ {new_name}\n{}", lines.unified_diff().context_radius(context as usize))
        }
        _ => writeln!(diff, "Binary files {old_name} and {new_name} differ"),
    }
}
