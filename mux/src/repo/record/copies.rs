//! The bytes behind the record: plain copies named by their id, and hard links to git's own objects.
//!
//! The links lie in a small repository of ours. So a file that git already has needs no copy, and can still be read after
//! the real repository is destroyed.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use aws_lc_rs::digest::{self, SHA1_FOR_LEGACY_USE_ONLY, SHA256};
use serde::{Deserialize, Serialize};
use ws_sys::files::{no_follow, private_folder, remove_tree, write_atomically};

use super::content::FileContent;
use super::layout::GitPath;
use super::reader::Reader;
use crate::paths::fingerprint;
use crate::repo::disk::sync_files;
use crate::repo::git::Git;

const BUFFER_BYTES: u64 = 256 << 10;

/// The hash of the checkout's repository.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hash {
    Sha1,
    Sha256,
}

pub struct Copies {
    folder: PathBuf,
    /// This repository of ours holds the links.
    repository: PathBuf,
    git: Git,
    pub hash: Hash,
    /// A power cut could still take these copies.
    unsynced: Vec<PathBuf>,
    /// The size of the copies made since this was last taken.
    pub added_bytes: u64,
}

impl Hash {
    /// Passes exactly `size` bytes on to `sink`, and returns their id.
    pub fn copy(self, source: &mut impl Read, size: u64, sink: &mut impl Write) -> io::Result<String> {
        let mut hasher = digest::Context::new(if self == Self::Sha1 { &SHA1_FOR_LEGACY_USE_ONLY } else { &SHA256 });
        hasher.update(format!("blob {size}\0").as_bytes());
        let mut buffer = vec![0; size.min(BUFFER_BYTES) as usize];
        let mut left = size;
        while left > 0 {
            let piece = &mut buffer[..left.min(BUFFER_BYTES) as usize];
            source.read_exact(piece)?;
            hasher.update(piece);
            sink.write_all(piece)?;
            left -= piece.len() as u64;
        }
        Ok(hex::encode(hasher.finish()))
    }

    pub fn id_of(self, mut bytes: &[u8]) -> io::Result<String> {
        let size = bytes.len() as u64;
        self.copy(&mut bytes, size, &mut io::sink())
    }
}

impl Copies {
    pub fn open(record: &Path, git: &Git, hash: Hash) -> Result<Self> {
        let folder = record.join("copies");
        let repository = record.join("git");
        private_folder(&folder)?;
        if !repository.join("HEAD").exists() {
            for name in ["refs", "objects/info", "stores"] {
                private_folder(&repository.join(name))?;
            }
            if hash == Hash::Sha256 {
                let config = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n";
                write_atomically(&repository.join("config"), config.as_bytes())?;
            }
            write_atomically(&repository.join("HEAD"), b"ref: refs/heads/none\n")?;
        }
        let git = git.on_git_folder(&repository);
        Ok(Self { folder, repository, git, hash, unsynced: Vec::new(), added_bytes: 0 })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Returns `None` unless there is a copy of the right length. A power cut can leave an empty file in the place of one.
    pub fn path_of(&self, id: &str, size: u64) -> Option<PathBuf> {
        let path = self.folder.join(id);
        let is_whole = path.metadata().is_ok_and(|copy| copy.len() == size);
        if is_whole { Some(path) } else { None }
    }

    /// Copies `size` bytes, and returns their id.
    pub fn put(&mut self, source: &mut impl Read, size: u64) -> io::Result<String> {
        let mut draft = tempfile::NamedTempFile::new_in(&self.folder)?;
        let id = self.hash.copy(source, size, draft.as_file_mut())?;
        if self.path_of(&id, size).is_none() {
            let path = self.folder.join(&id);
            draft.persist(&path)?;
            self.unsynced.push(path);
            self.added_bytes += size;
        }
        Ok(id)
    }

    /// Tells whether there was anything to do.
    pub fn make_durable(&mut self) -> io::Result<bool> {
        sync_files(&self.folder, &self.unsynced)?;
        let had_unsynced = !self.unsynced.is_empty();
        self.unsynced.clear();
        Ok(had_unsynced)
    }

    /// Deletes all other copies, and returns the size of those that stay.
    pub fn keep_only(&self, ids: &HashSet<String>) -> io::Result<u64> {
        let mut kept = 0;
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            if entry.file_name().to_str().is_some_and(|name| ids.contains(name)) {
                kept += entry.metadata()?.len();
            } else {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(kept)
    }

    pub fn object_path(&self, object: &GitPath) -> PathBuf {
        self.repository.join("stores").join(fingerprint(&object.store())).join(object.path_in_store())
    }

    /// Keeps one file of git's store. Where it cannot be linked, as from another disk, it is copied if it fits in `room`.
    pub fn keep_object(&mut self, object: &GitPath, on_disk: &Path, room: &mut u64) -> io::Result<()> {
        let kept = self.object_path(object);
        let mut linked = fs::hard_link(on_disk, &kept);
        if linked.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
            private_folder(kept.parent().unwrap_or(&self.repository))?;
            self.list_stores()?;
            linked = fs::hard_link(on_disk, &kept);
        }
        if linked.is_ok() || kept.exists() {
            return Ok(());
        }
        let mut source = no_follow::open(on_disk)?;
        *room = room.checked_sub(source.metadata()?.len()).ok_or(io::ErrorKind::StorageFull)?;
        let mut draft = tempfile::NamedTempFile::new_in(&self.folder)?;
        io::copy(&mut source, draft.as_file_mut())?;
        draft.persist(&kept)?;
        self.unsynced.push(kept);
        Ok(())
    }

    pub fn forget_object(&self, object: &GitPath) -> io::Result<()> {
        remove_tree(&self.object_path(object))
    }

    fn list_stores(&self) -> io::Result<()> {
        let mut listing = String::new();
        for store in fs::read_dir(self.repository.join("stores"))? {
            listing += &format!("../stores/{}\n", store?.file_name().display());
        }
        let alternates = self.repository.join("objects/info/alternates");
        if fs::read_to_string(&alternates).is_ok_and(|known| known == listing) {
            return Ok(());
        }
        write_atomically(&alternates, listing.as_bytes())
    }

    /// The sizes of those of `ids` that are among the kept objects.
    pub fn sizes_in_git<'a>(&self, ids: impl Iterator<Item = &'a str>) -> Result<HashMap<String, u64>> {
        let questions: String = ids.flat_map(|id| [id, "\n"]).collect();
        if questions.is_empty() {
            return Ok(HashMap::new());
        }
        let arguments = ["cat-file", "--buffer", "--batch-check=%(objectname) %(objectsize)"];
        let answers = String::from_utf8(self.git.bytes(&arguments, questions.as_bytes())?)?;
        let mut sizes = HashMap::new();
        for line in answers.lines() {
            // Git says "missing" in the place of a size.
            if let Some((id, size)) = line.split_once(' ')
                && let Ok(size) = size.parse()
            {
                sizes.insert(id.into(), size);
            }
        }
        Ok(sizes)
    }

    /// The paths, modes and ids in a copied index, without the file times that any `git status` may refresh.
    pub fn staged_in(&self, index: &FileContent) -> Option<Vec<u8>> {
        let git = self.git.clone().variable("GIT_INDEX_FILE", self.path_of(&index.id, index.size)?);
        git.bytes(&["ls-files", "--stage", "-z"], b"").ok()
    }

    pub fn reader(&self) -> Reader<'_> {
        Reader::new(self, &self.git)
    }
}
