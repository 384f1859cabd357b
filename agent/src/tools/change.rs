//! A change to one file, as `write`, `edit` and `apply_patch` make it.

use std::fs::Permissions;
use std::io::{ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use similar::{ChangeTag, TextDiff};

use super::seen::{self, Extent};
use super::{Job, count, encoding};
use crate::event::{Diff, Ending, ToolResult};
use crate::files;
use crate::safety::policy::Need;
use crate::safety::secrets::Mask;

pub const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_DIFF_CHARS: usize = 100_000;

pub struct Change {
    /// As the agent's commands see it.
    path: PathBuf,
    extent: Extent,
    before: Option<Vec<u8>>,
    /// `None` deletes it.
    contents: Option<Vec<u8>>,
    diff: Diff,
    /// For a file that has moved here.
    pub permissions: Option<Permissions>,
}

/// The bytes for a file that is to read as `text` from start to end.
pub(crate) fn rewritten(mask: &Mask, original: Option<&[u8]>, text: &str) -> Result<Vec<u8>> {
    let Some(original) = original else {
        mask.check_command(text).ok().context(
            "nothing was written: it holds the marker of a secret from another file. Copy that with a command",
        )?;
        return Ok(text.into());
    };
    let old = String::from_utf8_lossy(original);
    encoding::in_encoding_of(original, mask.restore(&old, encoding::in_style_of(&old, text))?)
}

/// The bytes for a file whose text `revise` changes. It gets the text as the agent has seen it, with secrets masked.
pub(super) fn revised(mask: &Mask, original: &[u8], revise: impl FnOnce(&str) -> Result<String>) -> Result<Vec<u8>> {
    let old = String::from_utf8_lossy(original);
    encoding::in_encoding_of(original, mask.restore(&old, revise(&mask.text(&old))?)?)
}

impl Change {
    /// `revise` gets the file's bytes, if it exists, and gives its new ones.
    pub(super) fn plan(
        job: &Job,
        name: &str,
        extent: Extent,
        revise: impl FnOnce(Option<&[u8]>) -> Result<Option<Vec<u8>>>,
    ) -> Result<Self> {
        let path = job.resolve(name)?;
        let before = existing(&job.policy.on_host(&path)).with_context(|| format!("cannot read {name}"))?;
        let contents = revise(before.as_deref())?;
        let [old, new] =
            [&before, &contents].map(|bytes| String::from_utf8_lossy(bytes.as_deref().unwrap_or_default()));
        let diff = crate::tools::diff_between(&job.policy.place.cwd, &path, &old, &new);
        Ok(Self { path, extent, before, contents, diff, permissions: None })
    }

    pub fn need(changes: Vec<Self>) -> Need {
        Need::Write(changes.into_iter().map(|change| (change.path, change.diff)).collect())
    }

    /// Makes none if the agent has not seen one of the files as it is. Stops at the first that fails, and says which
    /// were made.
    pub(super) async fn apply(changes: Vec<Self>, job: &Job<'_>) -> Result<ToolResult> {
        let mut checked = Vec::new();
        for change in changes {
            let path = job.judged(&change.path.to_string_lossy())?;
            let is_known = seen::check(job.host, &path, change.before.as_deref(), change.extent).await?;
            checked.push((change, path, is_known));
        }
        let mut result = ToolResult::new(Ending::Done, "");
        let mut lines = Vec::new();
        for (change, path, is_known) in checked {
            match change.make(&path, job.policy.umask) {
                Ok(report) => lines.push(report),
                Err(error) => {
                    lines.push(format!("Error: cannot write {}: {error:#}", change.diff.path));
                    result.ending = Ending::Failed;
                    break;
                }
            }
            if is_known {
                job.host.seen_files()?.remember(&path, change.contents.as_deref());
            }
            result.diffs.push(shortened(change.diff));
        }
        Ok(ToolResult { output: lines.join("\n"), ..result })
    }

    fn make(&self, path: &Path, umask: Option<u32>) -> Result<String> {
        let Diff { path: name, added, removed, .. } = &self.diff;
        ensure!(existing(path)? == self.before, "someone changed it just now; read it again");
        let Some(contents) = &self.contents else {
            files::remove(path)?;
            return Ok(format!("Deleted {name} (+{added} -{removed})."));
        };
        let link_note = write(path, contents, umask)?.map(|note| format!(" {note}")).unwrap_or_default();
        if let Some(permissions) = &self.permissions {
            files::open(path)?.set_permissions(permissions.clone())?;
        }
        Ok(format!("Wrote {name} (+{added} -{removed}).{link_note}"))
    }
}

/// Gives what to say if the file was a hard link. Writing through one could change a package store outside the project.
pub(crate) fn write(path: &Path, contents: &[u8], umask: Option<u32>) -> Result<Option<String>> {
    if let Some(umask) = umask.filter(|_| path.symlink_metadata().is_err()) {
        return create(path, contents, umask).map(|()| None);
    }
    let before = files::metadata(path)?.filter(|before| before.nlink() > 1);
    files::replace(path, contents)?;
    let Some(before) = before else { return Ok(None) };
    let others = count(before.nlink() as usize - 1, "other name");
    Ok(Some(match path.symlink_metadata()?.ino() == before.ino() {
        true => format!("It is a hard link, so this also changed its {others}."),
        false => format!("It was a hard link, and is now a file of its own. The old text stays under its {others}."),
    }))
}

/// With the session's umask, which need not be the server's.
fn create(path: &Path, mut contents: &[u8], umask: u32) -> Result<()> {
    let missing: Vec<_> = path.ancestors().skip(1).take_while(|folder| !folder.exists()).collect();
    for folder in missing.into_iter().rev() {
        files::make_folder(folder)?;
        // A folder that passes its group on gives that habit to new ones.
        files::set_folder_mode(folder, folder.metadata()?.mode() & 0o2000 | 0o777 & !umask)?;
    }
    Ok(files::put(path, &files::draft_name(), &mut contents, files::Attributes { mode: 0o666 & !umask, owner: None })?)
}

pub fn diff_between(cwd: &Path, path: &Path, before: &str, after: &str) -> Diff {
    let lines = TextDiff::configure().timeout(Duration::from_millis(200)).diff_lines(before, after);
    let count = |tag| lines.iter_all_changes().filter(|change| change.tag() == tag).count();
    let hunks = lines.unified_diff().context_radius(2).missing_newline_hint(false).to_string();
    Diff {
        path: path.strip_prefix(cwd).unwrap_or(path).display().to_string(),
        added: count(ChangeTag::Insert),
        removed: count(ChangeTag::Delete),
        hunks,
    }
}

/// For a result. A request shows all of it.
pub(crate) fn shortened(diff: Diff) -> Diff {
    Diff { hunks: super::clip(&diff.hunks, MAX_DIFF_CHARS), ..diff }
}

pub(crate) fn existing(path: &Path) -> Result<Option<Vec<u8>>> {
    let mut file = match files::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        other => other?,
    };
    ensure!(file.metadata()?.len() <= MAX_FILE_BYTES, "it is larger than {} MiB", MAX_FILE_BYTES >> 20);
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(Some(bytes))
}
