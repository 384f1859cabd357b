//! Making git's rewriting of a checkout all or nothing.
//!
//! Git replaces files one at a time, and a slow filter can make that take minutes. So the files are set aside first, as
//! hard links. Putting them back needs neither git nor a filter, and gives the very same files.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use ws_agent::files::{self, Attributes};

use crate::repo::bin::{Bin, Deposit};
use crate::repo::checkout::Checkout;

#[derive(Clone, Serialize, Deserialize)]
pub struct Guard {
    pub head: String,
    /// Holds each file under its place in `paths`, and the index.
    folder: PathBuf,
    paths: Vec<OsString>,
    /// False where the checkout has staged work at other paths, which its owner may go on with meanwhile.
    owns_index: bool,
}

/// Gives `target` the file or link at `source`: the same one where the disk allows, and otherwise a copy.
fn duplicate(source: &Path, target: &Path) -> Result<()> {
    let draft = files::draft_name();
    if files::put_hard_link(target, &draft, source).is_ok() {
        return Ok(());
    }
    let metadata = source.symlink_metadata()?;
    if metadata.is_symlink() {
        return Ok(files::put_link(target, &draft, source.read_link()?.as_os_str().as_bytes())?);
    }
    let attributes = Attributes { mode: metadata.mode() & 0o7777, owner: Some(files::Owner::of(&metadata)) };
    Ok(files::put(target, &draft, &mut files::open(source)?, attributes)?)
}

/// `None` for a folder, and for what is reached only through a link.
pub fn file_at(path: &Path) -> Result<Option<std::fs::Metadata>> {
    let is_direct = path.parent().is_some_and(|folder| folder.canonicalize().is_ok_and(|real| real == folder));
    Ok(files::metadata(path)?.filter(|metadata| is_direct && !metadata.is_dir()))
}

impl Guard {
    pub fn new(checkout: &Checkout, name: &str, mut paths: Vec<OsString>, owns_index: bool) -> Result<Self> {
        paths.sort();
        paths.dedup();
        Ok(Self { head: checkout.head()?, folder: checkout.scratch(&format!("{name}-files")), paths, owns_index })
    }

    fn kept(&self, number: usize) -> PathBuf {
        self.folder.join(number.to_string())
    }

    /// The guard has to be on record first, so that a crash in here leaves nothing.
    pub fn set_aside(&self, checkout: &Checkout) -> Result<()> {
        files::make_folder(&self.folder)?;
        for (number, path) in self.paths.iter().enumerate() {
            let path = checkout.folder().join(path);
            if file_at(&path)?.is_some() {
                duplicate(&path, &self.kept(number))?;
            }
        }
        // Last, since it also says that all the files are here.
        duplicate(&checkout.repository.own.join("index"), &self.folder.join("index"))
    }

    pub fn release(&self) -> Result<()> {
        ws_pty::remove_tree(&self.folder.join("index"))?;
        Ok(ws_pty::remove_tree(&self.folder)?)
    }

    /// What is displaced goes to the bin, since a person may have edited it after the crash.
    pub fn take_back(&self, checkout: &Checkout, bin: &Bin) -> Result<()> {
        if !self.folder.join("index").exists() {
            return self.release();
        }
        let mut changed = Vec::new();
        let mut displaced = Vec::new();
        for (number, path) in self.paths.iter().enumerate() {
            let path = checkout.folder().join(path);
            let now = file_at(&path)?.map(|metadata| metadata.ino());
            if now != file_at(&self.kept(number))?.map(|metadata| metadata.ino()) {
                displaced.extend(now.map(|_| Deposit::of_file(&path)).transpose()?.flatten());
                changed.push((number, path));
            }
        }
        bin.put(displaced, "left by git work that was cut short")?;
        for (number, path) in changed.iter().rev() {
            if file_at(&self.kept(*number))?.is_none() {
                files::remove(path)?;
                let made = path.ancestors().skip(1).take_while(|folder| *folder != checkout.folder());
                _ = made.into_iter().try_for_each(files::remove_folder);
            }
        }
        for (number, path) in &changed {
            if file_at(&self.kept(*number))?.is_some() {
                _ = files::remove_folder(path);
                duplicate(&self.kept(*number), path)?;
            }
        }
        if self.owns_index {
            checkout.change(|git| git.text(&["merge", "--quit"]))?;
            checkout.inert.text(&["update-ref", "-m", "ws: taken back", "HEAD", &self.head])?;
            duplicate(&self.folder.join("index"), &checkout.repository.own.join("index"))?;
        } else {
            checkout.change(|git| git.run_on_paths(&["reset", "--quiet", &self.head], &self.paths))?;
        }
        checkout.sync()?;
        self.release()
    }
}
