//! A change to one file, as `write`, `edit` and `apply_patch` make it.

use std::fs::Permissions;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ws_log::clip;
use ws_log::event::{CallStatus, Diff, ToolResult};
use ws_sys::files::{FileId, link_count, mode};

use super::seen::{self, Extent};
use super::{CallContext, count, encoding, new_errors};
use crate::diagnostics::Revision;
pub(crate) use crate::files::read_judged as existing;
use crate::files::utf16::decoded;
use crate::files::{self, diff_between};
use crate::safety::policy::Need;
use crate::safety::secrets::Mask;

const MAX_DIFF_CHARS: usize = 100_000;
/// A larger file is not shown to a language server.
const MAX_CHECKED_BYTES: usize = 1 << 20;
const SET_GROUP_ID: u32 = 0o2000;

/// A change that has been worked out and not yet made.
pub struct Change {
    /// The file's path as the agent's commands see it.
    path: PathBuf,
    extent: Extent,
    before: Option<Vec<u8>>,
    /// The new bytes. `None` deletes the file.
    contents: Option<Vec<u8>>,
    diff: Diff,
    /// A file that has moved here brings these along.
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
    let old = decoded(original);
    encoding::in_encoding_of(original, mask.restore(&old, encoding::in_style_of(&old, text))?)
}

/// The bytes for a file whose text `revise` changes. It gets the text as the agent has seen it, with secrets masked.
pub(super) fn revised(mask: &Mask, original: &[u8], revise: impl FnOnce(&str) -> Result<String>) -> Result<Vec<u8>> {
    let old = decoded(original);
    encoding::in_encoding_of(original, mask.restore(&old, revise(&mask.text(&old))?)?)
}

impl Change {
    /// `revise` gets the file's bytes, if it exists, and gives its new ones.
    pub(super) fn plan(
        context: &CallContext,
        name: &str,
        extent: Extent,
        revise: impl FnOnce(Option<&[u8]>) -> Result<Option<Vec<u8>>>,
    ) -> Result<Self> {
        let path = context.resolve(name)?;
        let before = existing(&context.policy.on_host(&path)).with_context(|| format!("cannot read {name}"))?;
        let contents = revise(before.as_deref())?;
        let old = decoded(before.as_deref().unwrap_or_default());
        let new = decoded(contents.as_deref().unwrap_or_default());
        let diff = diff_between(&context.policy.place.cwd, &path, &old, &new);
        Ok(Self { path, extent, before, contents, diff, permissions: None })
    }

    pub fn need(changes: Vec<Self>) -> Need {
        Need::Write(changes.into_iter().map(|change| (change.path, change.diff)).collect())
    }

    /// The need of changes that could not be worked out.
    pub fn need_without_diffs(paths: Vec<PathBuf>) -> Need {
        Need::Write(paths.into_iter().map(|path| (path, Diff::default())).collect())
    }

    /// Makes none if the agent has not seen one of the files as it is. Stops at the first that fails, and says which
    /// were made.
    pub(super) async fn apply(changes: Vec<Self>, context: &CallContext<'_>) -> Result<ToolResult> {
        let mut checked = Vec::new();
        for change in changes {
            let path = context.judged(&change.path.to_string_lossy())?;
            let is_known = seen::check(context.host, &path, change.before.as_deref(), change.extent).await?;
            checked.push((change, path, is_known));
        }
        let mut result = ToolResult::new(CallStatus::Done, "");
        let mut lines = Vec::new();
        let mut revisions = Vec::new();
        for (change, path, is_known) in checked {
            match change.make(&path, context.policy.umask) {
                Ok(report) => lines.push(report),
                Err(error) => {
                    lines.push(format!("Error: cannot write {}: {error:#}", change.diff.path));
                    result.ending = CallStatus::Failed;
                    break;
                }
            }
            if is_known {
                context.host.seen_files()?.remember(&path, change.contents.as_deref());
            }
            revisions.extend(change.revision());
            result.diffs.push(shortened(change.diff));
        }
        lines.extend(new_errors::report(context, revisions).await);
        Ok(ToolResult { output: lines.join("\n"), ..result })
    }

    /// A file that has moved is left out, since it brings errors along that cannot be told from new ones.
    fn revision(&self) -> Option<Revision> {
        let after =
            self.contents.as_ref().filter(|bytes| bytes.len() <= MAX_CHECKED_BYTES && self.permissions.is_none())?;
        let before = self.before.as_deref().map(|bytes| decoded(bytes).into_owned());
        Some(Revision { path: self.path.clone(), before, after: decoded(after).into_owned() })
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
    if let Some(umask) = umask
        && path.symlink_metadata().is_err()
    {
        create(path, contents, umask)?;
        return Ok(None);
    }
    let before = files::metadata(path)?.filter(|before| link_count(before) > 1);
    files::replace(path, contents)?;
    let Some(before) = before else { return Ok(None) };
    let others = count(link_count(&before) as usize - 1, "other name");
    if FileId::of(&path.symlink_metadata()?) == FileId::of(&before) {
        Ok(Some(format!("It is a hard link, so this also changed its {others}.")))
    } else {
        Ok(Some(format!("It was a hard link, and is now a file of its own. The old text stays under its {others}.")))
    }
}

/// Makes a file, and its folders, with the session's umask, which need not be the server's.
fn create(path: &Path, mut contents: &[u8], umask: u32) -> Result<()> {
    let missing: Vec<_> = path.ancestors().skip(1).take_while(|folder| !folder.exists()).collect();
    for folder in missing.into_iter().rev() {
        files::make_folder(folder)?;
        // A folder that passes its group on gives that habit to new ones.
        let inherited = mode(&folder.metadata()?) & SET_GROUP_ID;
        files::set_folder_mode(folder, inherited | (0o777 & !umask))?;
    }
    Ok(files::put(path, &files::draft_name(), &mut contents, files::Attributes { mode: 0o666 & !umask, owner: None })?)
}

/// Cuts a diff to the size that a result stores. A question shows all of it.
pub(crate) fn shortened(diff: Diff) -> Diff {
    Diff { hunks: clip(&diff.hunks, MAX_DIFF_CHARS), ..diff }
}
