//! Looking at what is on disk under some paths. No file's bytes are read here.

use std::collections::{BTreeSet, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata};
use std::io;
use std::path::Path;

use anyhow::Result;
use tracing::debug;
use ws_sys::files::no_follow;
use ws_sys::paths;
use ws_sys::shortage::is_shortage;
use ws_sys::watch::TreeWatch;

use super::content::{Content, Omission, StampHash};
use super::journal::Journal;
use super::layout::{Layout, Role};
use super::tracked::Tracked;
use crate::repo::rebuilt::is_rebuilt;
use crate::repo::refs;

/// A new folder with nothing tracked in it is left out whole once it has this many entries.
const MAX_IN_FOLDER: usize = 100_000;
/// Every such folder is left out once the scan has found this many entries in all.
const MAX_IN_SCAN: usize = 1_000_000;

pub enum Found {
    File(Box<Metadata>),
    Other(Content),
}

pub struct Walk<'a, 'b> {
    pub layout: &'a Layout,
    pub journal: &'a Journal,
    pub tracked: &'a mut Tracked<'b>,
    pub watch: Option<&'a mut TreeWatch>,
    pub found: Vec<(OsString, Found)>,
    /// These folders could not be listed. What the record has below them stays as it is.
    pub closed: Vec<OsString>,
}

/// The fewest paths that cover all of `changed`, each with all that is below it.
pub fn scopes(layout: &Layout, journal: &Journal, changed: BTreeSet<OsString>) -> Result<Vec<OsString>> {
    let mut wanted = BTreeSet::new();
    for path in changed {
        match layout.git_path(&path) {
            Some(git) if git.role() == Role::Transient => {}
            // A ref's value is in its own file or else among the packed ones.
            Some(git) if git.inner.starts_with("refs") || git.inner == Path::new("packed-refs") => {
                wanted.extend(["refs", "packed-refs"].map(|name| paths::with_slashes(git.git_folder.join(name))));
            }
            _ => {
                wanted.insert(path);
            }
        }
    }
    let mut scopes = BTreeSet::new();
    for path in wanted {
        scopes.extend(scope_of(layout, journal, path)?);
    }
    if scopes.contains(OsStr::new("")) {
        return Ok(layout.tops());
    }
    let is_covered =
        |path: &OsString| Path::new(path).ancestors().skip(1).any(|folder| scopes.contains(folder.as_os_str()));
    Ok(scopes.iter().filter(|path| !is_covered(path)).cloned().collect())
}

/// Goes up to the first folder that the record knows, since those between are new too.
///
/// Returns `None` for a path in a folder that the record leaves out.
fn scope_of(layout: &Layout, journal: &Journal, mut path: OsString) -> Result<Option<OsString>> {
    while !layout.is_top(&path) {
        let parent = Path::new(&path).parent().unwrap_or(Path::new("")).as_os_str();
        if layout.is_top(parent) {
            break;
        }
        match journal.content(parent)? {
            Some(Content::Folder { .. }) => break,
            Some(Content::Uncaptured { .. }) if layout.on_disk(parent).is_dir() => return Ok(None),
            _ => path = parent.into(),
        }
    }
    Ok(Some(path))
}

fn omitted(why: Omission) -> Found {
    Found::Other(Content::Uncaptured { why, stamp: StampHash::default() })
}

/// Returns `None` for something that went away while it was looked at.
fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        result => result.map(Some),
    }
}

impl Walk<'_, '_> {
    pub fn cover(&mut self, scopes: &[OsString]) -> Result<()> {
        for scope in scopes {
            match no_follow::metadata(&self.layout.on_disk(scope)) {
                Ok(Some(metadata)) => self.visit(scope.clone(), metadata)?,
                Ok(None) => {}
                Err(error) if is_shortage(&error) => return Err(error.into()),
                Err(error) => {
                    debug!(%error, "a scan cannot look at a path");
                    self.closed.push(scope.clone());
                }
            }
        }
        self.add_packed_refs()
    }

    fn visit(&mut self, path: OsString, metadata: Metadata) -> Result<()> {
        let role = self.layout.role(&path);
        let found = if role == Role::Transient {
            None
        } else if metadata.is_dir() {
            return self.visit_folder(path, &metadata, role);
        } else if metadata.is_symlink() {
            let target = unless_gone(self.layout.on_disk(&path).read_link())?;
            target.map(|target| Found::Other(Content::Link { target: paths::into_vec(target) }))
        } else if !metadata.is_file() {
            None
        } else if role == Role::Ref {
            refs::read_loose(&self.layout.on_disk(&path))?.map(|value| Found::Other(Content::Ref { value }))
        } else if role == Role::Object {
            Some(Found::Other(Content::Object { size: metadata.len() }))
        } else {
            Some(Found::File(metadata.into()))
        };
        if let Some(found) = found {
            self.found.push((path, found));
        }
        Ok(())
    }

    /// A folder whose files are already in the record stays in it, whatever an agent makes it look like.
    fn may_leave_out(&mut self, folder: &OsStr, role: Role) -> Result<bool> {
        Ok(role == Role::Work
            && !self.layout.is_top(folder)
            && !self.journal.has_entries_below(folder)?
            && !self.tracked.has_files_below(folder))
    }

    fn visit_folder(&mut self, path: OsString, metadata: &Metadata, role: Role) -> Result<()> {
        let on_disk = self.layout.on_disk(&path);
        if on_disk == self.layout.state {
            return Ok(());
        }
        if role == Role::Work && is_rebuilt(&on_disk) && self.may_leave_out(&path, role)? {
            self.found.push((path, omitted(Omission::Rebuilt)));
            return Ok(());
        }
        let start = self.found.len();
        if !self.layout.is_top(&path) {
            self.found.push((path.clone(), Found::Other(Content::Folder { mode: ws_sys::files::mode(metadata) })));
        }
        if let Some(watch) = &mut self.watch {
            watch.add(&path, &on_disk);
        }
        let entries = match list(&on_disk) {
            Ok(entries) => entries,
            Err(error) if is_shortage(&error) => return Err(error.into()),
            Err(error) => {
                debug!(%error, "a scan cannot list a folder");
                self.closed.push(path);
                return Ok(());
            }
        };
        let mut is_wanted_whole = false;
        for (name, metadata) in entries {
            self.visit(paths::with_slashes(Path::new(&path).join(name)), metadata)?;
            if !is_wanted_whole && (self.found.len() - start > MAX_IN_FOLDER || self.found.len() > MAX_IN_SCAN) {
                if self.may_leave_out(&path, role)? {
                    self.found.truncate(start);
                    self.found.push((path, omitted(Omission::TooManyFiles)));
                    break;
                }
                is_wanted_whole = true;
            }
        }
        Ok(())
    }

    /// Packing refs changes no branch, so each appears as if it had a file of its own.
    fn add_packed_refs(&mut self) -> Result<()> {
        let mut loose = HashSet::new();
        let mut folders_with_packed_refs = Vec::new();
        for (path, _) in &self.found {
            let Some(git) = self.layout.git_path(path) else { continue };
            if git.role() == Role::Ref {
                loose.insert(path);
            } else if git.inner == Path::new("packed-refs") {
                folders_with_packed_refs.push(git.git_folder);
            }
        }
        let mut packed = Vec::new();
        for git_folder in folders_with_packed_refs {
            for (name, value) in refs::packed(&self.layout.on_disk(git_folder.as_os_str()))? {
                let path = paths::with_slashes(git_folder.join(name));
                if !loose.contains(&path) {
                    packed.push((path, Found::Other(Content::Ref { value })));
                }
            }
        }
        self.found.extend(packed);
        Ok(())
    }
}

/// A folder is read whole before going deeper, so that a deep tree does not hold a descriptor for each level.
fn list(folder: &Path) -> io::Result<Vec<(OsString, Metadata)>> {
    let mut entries = Vec::new();
    let Some(listing) = unless_gone(fs::read_dir(folder))? else { return Ok(entries) };
    for entry in listing {
        let entry = entry?;
        if let Some(metadata) = unless_gone(entry.metadata())? {
            entries.push((entry.file_name(), metadata));
        }
    }
    Ok(entries)
}
