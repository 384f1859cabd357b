//! Carrying the objects that a sandbox made over to the real repository, without trusting its files.

use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use aws_lc_rs::digest::{Context, SHA256};
use tracing::warn;
use ws_sys::files::no_follow::{self, Attributes};

use super::PrivateGit;
use crate::repo::disk::{is_free_of_links, readable_entries, remove_leftover};
use crate::repo::refs;

/// The endings of the files that belong to one pack.
const PACK_ENDINGS: &[&str] = &["idx", "pack", "rev", "promisor", "bitmap", "mtimes"];

#[derive(Clone, Copy)]
enum EntryKind {
    File,
    Folder,
}

struct Entry {
    name: String,
    path: PathBuf,
}

struct LooseObject {
    id: String,
    path: PathBuf,
}

/// The sandbox can put anything in its folder, so only plain files and folders count.
fn entries(folder: &Path, wanted: EntryKind) -> Vec<Entry> {
    let mut entries = Vec::new();
    if !is_free_of_links(folder) {
        return entries;
    }
    for entry in readable_entries(folder) {
        let is_wanted = entry.file_type().is_ok_and(|kind| match wanted {
            EntryKind::File => kind.is_file(),
            EntryKind::Folder => kind.is_dir(),
        });
        if is_wanted && let Ok(name) = entry.file_name().into_string() {
            entries.push(Entry { name, path: entry.path() });
        }
    }
    entries
}

/// Git names a loose object's folder by the first two digits of its id, and its file by the rest.
fn loose_objects(store: &Path) -> Vec<LooseObject> {
    let mut objects = Vec::new();
    for folder in entries(store, EntryKind::Folder) {
        for file in entries(&folder.path, EntryKind::File) {
            let id = format!("{}{}", folder.name, file.name);
            if folder.name.len() == 2 && refs::is_object_id(&id) {
                objects.push(LooseObject { id, path: file.path });
            }
        }
    }
    objects
}

impl PrivateGit {
    /// Git works out each id anew, so a forged file cannot take the place of a true object.
    pub(super) fn import_objects(&self) -> Result<()> {
        let store = self.stand_in().join("objects");
        for file in entries(&store.join("pack"), EntryKind::File) {
            if file.name.ends_with(".idx") {
                self.import_pack(&file.path)?;
            }
        }
        let loose = loose_objects(&store);
        if self.import_loose(&loose).is_err() {
            self.import_one_by_one(&loose)?;
        }
        self.import_large_files()
    }

    fn import_pack(&self, index: &Path) -> Result<()> {
        let Ok(pack) = no_follow::open(&index.with_extension("pack")) else { return Ok(()) };
        let mut arguments = vec!["index-pack", "--stdin"];
        if index.with_extension("promisor").exists() {
            arguments.push("--promisor");
        }
        let status = self.git.spawn(&arguments, pack.into())?.wait_with_output()?.status;
        if !status.success() {
            warn!(status = status.code(), "git refuses a worktree's pack, which stays where it is");
            return Ok(());
        }
        for ending in PACK_ENDINGS {
            remove_leftover(&index.with_extension(ending));
        }
        Ok(())
    }

    /// One damaged object must not hold back the others, nor be tried for ever.
    fn import_one_by_one(&self, objects: &[LooseObject]) -> Result<()> {
        for object in objects {
            if let Err(error) = self.import_loose(std::slice::from_ref(object)) {
                let is_damaged = format!("{error:#}").contains(&object.id);
                ensure!(is_damaged, error.context("cannot save the worktree's commits"));
                warn!(object = object.id, "a worktree's damaged object is deleted");
                no_follow::remove(&object.path)?;
            }
        }
        Ok(())
    }

    fn import_loose(&self, objects: &[LooseObject]) -> Result<()> {
        if objects.is_empty() {
            return Ok(());
        }
        // Git on the host must not follow what the sandbox may have put in its `info/alternates`.
        let staging = tempfile::tempdir_in(&self.folder)?;
        let mut ids = String::new();
        for LooseObject { id, path } in objects {
            let staged = staging.path().join(&id[..2]).join(&id[2..]);
            no_follow::put_hard_link(&staged, "draft", path)?;
            ensure!(staged.symlink_metadata()?.is_file(), "{id} is no object");
            ids += &format!("{id}\n");
        }
        let packer = self.git.clone().variable("GIT_OBJECT_DIRECTORY", staging.path());
        let pack =
            packer.bytes(&["pack-objects", "--quiet", "--stdout", "--window=0", "--compression=0"], ids.as_bytes())?;
        self.git.bytes(&["unpack-objects", "-q"], &pack)?;
        for object in objects {
            no_follow::remove(&object.path)?;
        }
        Ok(())
    }

    /// Git LFS names each file by its SHA-256, two folders deep.
    fn import_large_files(&self) -> Result<()> {
        for outer in entries(&self.stand_in().join("lfs/objects"), EntryKind::Folder) {
            for inner in entries(&outer.path, EntryKind::Folder) {
                for file in entries(&inner.path, EntryKind::File) {
                    if refs::is_object_id(&file.name) {
                        self.import_large_file(&file.name, &file.path)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn import_large_file(&self, id: &str, path: &Path) -> Result<()> {
        let real = self.repository.common.join("lfs/objects").join(&id[..2]).join(&id[2..4]).join(id);
        if real.exists() {
            return Ok(());
        }
        let mut file = no_follow::open(path)?;
        let mut hasher = Hasher(Context::new(&SHA256));
        io::copy(&mut file, &mut hasher)?;
        if hex::encode(hasher.0.finish()) == id {
            file.rewind()?;
            no_follow::put(&real, &no_follow::draft_name(), &mut file, Attributes { mode: 0o644, owner: None })?;
        }
        Ok(())
    }
}

struct Hasher(Context);

impl io::Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
