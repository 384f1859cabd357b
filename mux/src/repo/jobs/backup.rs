//! Making git's rewriting of a checkout all or nothing.
//!
//! Git replaces files one at a time, and a slow filter can make that take minutes. So the files are set aside first, as
//! hard links. Putting them back needs neither git nor a filter, and gives the very same files.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tracing::debug;
use ws_sys::files::no_follow::{self, Attributes};
use ws_sys::files::{self, FileId, Owner, remove_tree};
use ws_sys::paths;

use crate::repo::bin::{Bin, Deposit};
use crate::repo::checkout::Checkout;
use crate::repo::disk::is_free_of_links;

/// The files and the index of a checkout as they were before git began to rewrite them.
#[derive(Clone, Serialize, Deserialize)]
pub struct Backup {
    pub head: String,
    /// This folder holds the index, and each file under its place in `paths`.
    folder: PathBuf,
    paths: Vec<OsString>,
    /// This is false for [`IndexUse::Shared`].
    owns_index: bool,
}

/// Who uses the checkout's index while git rewrites the files.
#[derive(Clone, Copy, PartialEq)]
pub enum IndexUse {
    /// Only the job does, so all of the index can be put back.
    Exclusive,
    /// The checkout may have staged work at other paths, which its owner may go on with meanwhile.
    Shared,
}

/// A path at which the checkout no longer has the file that was set aside.
struct Rewritten {
    path: PathBuf,
    /// Nothing is here if the path had no file.
    kept: PathBuf,
}

/// Gives `target` the file or link at `source`: the same one where the disk allows, and otherwise a copy.
fn duplicate(source: &Path, target: &Path) -> Result<()> {
    let draft = no_follow::draft_name();
    if no_follow::put_hard_link(target, &draft, source).is_ok() {
        return Ok(());
    }
    let metadata = source.symlink_metadata()?;
    if metadata.is_symlink() {
        return Ok(no_follow::put_link(target, &draft, paths::as_bytes(&source.read_link()?))?);
    }
    let attributes = Attributes { mode: files::mode(&metadata), owner: Some(Owner::of(&metadata)) };
    Ok(no_follow::put(target, &draft, &mut no_follow::open(source)?, attributes)?)
}

/// Describes the file or link at `path`. Returns `None` for a folder, and for what is reached only through a link.
pub fn file_at(path: &Path) -> Result<Option<std::fs::Metadata>> {
    let is_direct = path.parent().is_some_and(is_free_of_links);
    Ok(no_follow::metadata(path)?.filter(|metadata| is_direct && !metadata.is_dir()))
}

/// Removes the folders above `path` that are empty now, up to `root`.
fn remove_empty_parents(path: &Path, root: &Path) {
    for folder in path.ancestors().skip(1) {
        // The first that cannot be removed holds something else.
        if folder == root || no_follow::remove_folder(folder).is_err() {
            break;
        }
    }
}

impl Backup {
    pub fn new(checkout: &Checkout, name: &str, mut paths: Vec<OsString>, index_use: IndexUse) -> Result<Self> {
        let owns_index = index_use == IndexUse::Exclusive;
        paths.sort();
        paths.dedup();
        Ok(Self { head: checkout.head()?, folder: checkout.scratch(&format!("{name}-files")), paths, owns_index })
    }

    fn kept(&self, number: usize) -> PathBuf {
        self.folder.join(number.to_string())
    }

    /// The backup has to be on record first, so that a crash in here leaves nothing.
    pub fn set_aside(&self, checkout: &Checkout) -> Result<()> {
        no_follow::make_folder(&self.folder)?;
        for (number, path) in self.paths.iter().enumerate() {
            let path = checkout.folder().join(path);
            if file_at(&path)?.is_some() {
                duplicate(&path, &self.kept(number))?;
            }
        }
        // The index comes last, since it also says that all the files are here.
        duplicate(&checkout.repository.own.join("index"), &self.folder.join("index"))
    }

    pub fn release(&self) -> Result<()> {
        remove_tree(&self.folder.join("index"))?;
        Ok(remove_tree(&self.folder)?)
    }

    /// What is displaced goes to the bin, since a person may have edited it after the crash.
    pub fn take_back(&self, checkout: &Checkout, bin: &Bin) -> Result<()> {
        if !self.folder.join("index").exists() {
            return self.release();
        }
        let mut rewritten = Vec::new();
        let mut displaced = Vec::new();
        for (number, path) in self.paths.iter().enumerate() {
            let path = checkout.folder().join(path);
            let kept = self.kept(number);
            let id_now = file_at(&path)?.map(|metadata| FileId::of(&metadata));
            let id_before = file_at(&kept)?.map(|metadata| FileId::of(&metadata));
            if id_now == id_before {
                continue;
            }
            if id_now.is_some() {
                displaced.extend(Deposit::of_file(&path)?);
            }
            rewritten.push(Rewritten { path, kept });
        }
        bin.put(displaced, "left by git work that was cut short")?;
        for Rewritten { path, kept } in rewritten.iter().rev() {
            if file_at(kept)?.is_none() {
                no_follow::remove(path)?;
                remove_empty_parents(path, checkout.folder());
            }
        }
        for Rewritten { path, kept } in &rewritten {
            if file_at(kept)?.is_none() {
                continue;
            }
            // Git may have put a folder in the file's place.
            if path.is_dir()
                && let Err(error) = no_follow::remove_folder(path)
            {
                debug!(%error, "a folder is in the way of a file that is put back");
            }
            duplicate(kept, path)?;
        }
        if self.owns_index {
            checkout.change(|git| git.run(&["merge", "--quit"]))?;
            checkout.inert.run(&["update-ref", "-m", "ws: taken back", "HEAD", &self.head])?;
            duplicate(&self.folder.join("index"), &checkout.repository.own.join("index"))?;
        } else {
            checkout.change(|git| git.run_on_paths(&["reset", "--quiet", &self.head], &self.paths))?;
        }
        checkout.sync()?;
        self.release()
    }
}
