//! The bytes behind the record: plain copies named by their id, and hard links to git's own objects.
//!
//! The links lie in a small repository of ours. So a file that git already has needs no copy, and can still be read after
//! the real repository is destroyed.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};

use anyhow::{Context, Result, bail, ensure};
use aws_lc_rs::digest::{self, SHA1_FOR_LEGACY_USE_ONLY, SHA256};
use serde::{Deserialize, Serialize};
use ws_agent::files;
use ws_pty::doorbell::private_folder;

use super::content::FileContent;
use super::layout::GitPath;
use crate::paths::fingerprint;
use crate::repo::git::Git;
use crate::repo::sync_files;

/// The hash of the checkout's repository.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hash {
    Sha1,
    Sha256,
}

pub struct Copies {
    folder: PathBuf,
    /// The repository that holds the links.
    vault: PathBuf,
    git: Git,
    pub hash: Hash,
    /// Copies that a power cut could still take.
    unsynced: Vec<PathBuf>,
    /// The size of the copies made since this was last taken.
    pub added_bytes: u64,
}

/// Reads any number of files' bytes, with at most one git process.
pub struct Reader<'a> {
    copies: &'a Copies,
    git: Option<Batch>,
}

struct Batch {
    process: Child,
    questions: ChildStdin,
    answers: BufReader<ChildStdout>,
}

impl Hash {
    /// Passes exactly `size` bytes on to `sink`, and gives their id.
    pub fn copy(self, source: &mut impl Read, size: u64, sink: &mut impl Write) -> io::Result<String> {
        let mut hasher = digest::Context::new(if self == Self::Sha1 { &SHA1_FOR_LEGACY_USE_ONLY } else { &SHA256 });
        hasher.update(format!("blob {size}\0").as_bytes());
        let mut buffer = vec![0; size.min(256 << 10) as usize];
        let mut left = size;
        while left > 0 {
            let piece = &mut buffer[..left.min(256 << 10) as usize];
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
        let vault = record.join("git");
        private_folder(&folder)?;
        if !vault.join("HEAD").exists() {
            for name in ["refs", "objects/info", "stores"] {
                private_folder(&vault.join(name))?;
            }
            if hash == Hash::Sha256 {
                let config = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n";
                ws_pty::write_atomically(&vault.join("config"), config.as_bytes())?;
            }
            ws_pty::write_atomically(&vault.join("HEAD"), b"ref: refs/heads/none\n")?;
        }
        let git = git.on_git_folder(&vault);
        Ok(Self { folder, vault, git, hash, unsynced: Vec::new(), added_bytes: 0 })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// `None` unless there is a copy of the right length. A power cut can leave an empty file in the place of one.
    pub fn path_of(&self, id: &str, size: u64) -> Option<PathBuf> {
        let path = self.folder.join(id);
        path.metadata().is_ok_and(|copy| copy.len() == size).then_some(path)
    }

    /// Copies `size` bytes, and gives their id.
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
        Ok(!std::mem::take(&mut self.unsynced).is_empty())
    }

    /// Deletes all other copies, and gives the size of those that stay.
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
        let (store, inner) = object.in_store();
        self.vault.join("stores").join(fingerprint(&store)).join(inner)
    }

    /// Keeps one file of git's store. Where it cannot be linked, as from another disk, it is copied if it fits in `room`.
    pub fn keep_object(&mut self, object: &GitPath, on_disk: &Path, room: &mut u64) -> io::Result<()> {
        let kept = self.object_path(object);
        let mut linked = fs::hard_link(on_disk, &kept);
        if linked.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
            private_folder(kept.parent().unwrap_or(&self.vault))?;
            self.list_stores()?;
            linked = fs::hard_link(on_disk, &kept);
        }
        if linked.is_ok() || kept.exists() {
            return Ok(());
        }
        let mut source = files::open(on_disk)?;
        *room = room.checked_sub(source.metadata()?.len()).ok_or(io::ErrorKind::StorageFull)?;
        let mut draft = tempfile::NamedTempFile::new_in(&self.folder)?;
        io::copy(&mut source, draft.as_file_mut())?;
        draft.persist(&kept)?;
        self.unsynced.push(kept);
        Ok(())
    }

    pub fn forget_object(&self, object: &GitPath) -> io::Result<()> {
        ws_pty::remove_tree(&self.object_path(object))
    }

    fn list_stores(&self) -> io::Result<()> {
        let mut listing = String::new();
        for store in fs::read_dir(self.vault.join("stores"))? {
            listing += &format!("../stores/{}\n", store?.file_name().display());
        }
        let alternates = self.vault.join("objects/info/alternates");
        if fs::read_to_string(&alternates).is_ok_and(|known| known == listing) {
            return Ok(());
        }
        ws_pty::write_atomically(&alternates, listing.as_bytes())
    }

    /// The sizes of those of `ids` that are among the kept objects.
    pub fn sizes_in_git<'a>(&self, ids: impl Iterator<Item = &'a str>) -> Result<HashMap<String, u64>> {
        let questions: String = ids.flat_map(|id| [id, "\n"]).collect();
        if questions.is_empty() {
            return Ok(HashMap::new());
        }
        let arguments = ["cat-file", "--buffer", "--batch-check=%(objectname) %(objectsize)"];
        let answers = String::from_utf8(self.git.bytes(&arguments, questions.as_bytes())?)?;
        let size = |line: &str| line.split_once(' ').and_then(|(id, size)| Some((id.into(), size.parse().ok()?)));
        Ok(answers.lines().filter_map(size).collect())
    }

    /// The paths, modes and ids in a copied index, without the file times that any `git status` may refresh.
    pub fn staged_in(&self, index: &FileContent) -> Option<Vec<u8>> {
        let git = self.git.clone().variable("GIT_INDEX_FILE", self.path_of(&index.id, index.size)?);
        git.bytes(&["ls-files", "--stage", "-z"], b"").ok()
    }

    pub fn reader(&self) -> Reader<'_> {
        Reader { copies: self, git: None }
    }
}

impl Batch {
    fn start(git: &Git) -> Result<Self> {
        let mut process = git.spawn(&["cat-file", "--batch"], Stdio::piped())?;
        let questions = process.stdin.take().context("git takes no input")?;
        let answers = BufReader::new(process.stdout.take().context("git gives no output")?);
        // Nobody reads it, and a damaged store could fill the pipe.
        drop(process.stderr.take());
        Ok(Self { process, questions, answers })
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

/// One object out of the stream. An early end is an error, so that half a file never passes for a whole one.
struct WholeObject<'a, R> {
    source: R,
    left: &'a mut u64,
}

impl<R: Read> Read for WholeObject<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = buffer.len().min(usize::try_from(*self.left).unwrap_or(usize::MAX));
        if wanted == 0 {
            return Ok(0);
        }
        match self.source.read(&mut buffer[..wanted])? {
            0 => Err(io::Error::other("git's object for it is damaged")),
            length => {
                *self.left -= length as u64;
                Ok(length)
            }
        }
    }
}

impl Reader<'_> {
    pub fn with_bytes<T>(
        &mut self,
        file: &FileContent,
        read: impl FnOnce(&mut dyn Read) -> io::Result<T>,
    ) -> Result<T> {
        if let Some(copy) = self.copies.path_of(&file.id, file.size) {
            let id = self.copies.hash.copy(&mut File::open(&copy)?, file.size, &mut io::sink())?;
            ensure!(id == file.id, "its copy is damaged");
            return Ok(read(&mut File::open(&copy)?)?);
        }
        // Taken out, so that after any error the next file gets a process that is in step.
        let mut git = self.git.take().map_or_else(|| Batch::start(&self.copies.git), Ok)?;
        writeln!(git.questions, "{}", file.id)?;
        let mut heading = String::new();
        git.answers.read_line(&mut heading)?;
        if heading != format!("{} blob {}\n", file.id, file.size) {
            bail!("its copy is gone");
        }
        let mut left = file.size;
        let value = read(&mut WholeObject { source: &mut git.answers, left: &mut left })?;
        io::copy(&mut (&mut git.answers).take(left + 1), &mut io::sink())?;
        self.git = Some(git);
        Ok(value)
    }

    pub fn bytes(&mut self, file: &FileContent) -> Result<Vec<u8>> {
        self.with_bytes(file, |source| {
            let mut bytes = Vec::new();
            source.read_to_end(&mut bytes).map(|_| bytes)
        })
    }
}
