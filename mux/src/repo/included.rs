//! The ignored files that a project's `.worktreeinclude` names, which each of its worktrees gets a copy of.

use std::path::Path;

use anyhow::{Context, Result};
use ws_sys::files::no_follow::{self, Attributes};
use ws_sys::paths;

use super::git::Git;

const LIST: &str = ".worktreeinclude";

/// `origin` is an inert git in the checkout that the files are in. Only those that git ignores count.
pub fn list(origin: &Git) -> Result<Vec<std::ffi::OsString>> {
    if !no_follow::metadata(&origin.folder.join(LIST))?.is_some_and(|metadata| metadata.is_file()) {
        return Ok(Vec::new());
    }
    let named = origin.paths(&["ls-files", "-z", "--others", "--ignored", &format!("--exclude-from={LIST}")])?;
    if named.is_empty() { Ok(named) } else { origin.ignored_among(&named) }
}

/// A file that the worktree has already is left as it is.
pub fn copy(origin: &Git, worktree: &Path) -> Result<()> {
    for name in list(origin)? {
        let (source, target) = (origin.folder.join(&name), worktree.join(&name));
        copy_one(&source, &target).with_context(|| format!("cannot copy {}", name.display()))?;
    }
    Ok(())
}

fn copy_one(source: &Path, target: &Path) -> Result<()> {
    let Some(metadata) = no_follow::metadata(source)? else { return Ok(()) };
    if no_follow::metadata(target)?.is_some() {
        return Ok(());
    }
    let draft = no_follow::draft_name();
    if metadata.is_symlink() {
        no_follow::put_link(target, &draft, paths::as_bytes(&source.read_link()?))?;
    } else if metadata.is_file() {
        let attributes = Attributes { mode: ws_sys::files::mode(&metadata), owner: None };
        no_follow::put(target, &draft, &mut no_follow::open(source)?, attributes)?;
    }
    Ok(())
}
