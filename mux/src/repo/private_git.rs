//! The repository as a sandbox in a linked worktree sees it: a private one, which reads the person's objects.
//!
//! Worktrees share their refs, stash and objects, so one that could write there could destroy them for all. The sandbox
//! gets a folder of its own in the place of the shared one. Around each command, new objects and the worktree's own
//! branches are carried over to the real repository, and the real refs are shown again.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use aws_lc_rs::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};
use ws_agent::files::{self, Attributes};
use ws_agent::safety::sandbox::{REAL_REPOSITORY, Repository};
use ws_pty::doorbell::private_folder;

use super::git::Git;
use super::refs::{self, Refs, STASH};
use super::{load_json, lock};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PrivateGit {
    folder: PathBuf,
    repository: Repository,
    /// Inert, on the real repository.
    git: Git,
}

/// Who may have been at work in the worktree since the last sync.
#[derive(Clone, Copy, PartialEq)]
pub enum LastUser {
    Agent,
    /// A branch that they have checked out here becomes the worktree's own.
    Person,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Memory {
    /// The real refs as the sandbox was last shown them.
    shown: Refs,
    /// The branches that the sandbox may move.
    own: BTreeSet<String>,
    /// Those of them, and the tags, that it made and so may also delete.
    made: BTreeSet<String>,
    head: Option<String>,
}

fn is_branch_or_tag(name: &str) -> bool {
    name.starts_with("refs/heads/") || name.starts_with("refs/tags/")
}

/// The sandbox can put anything in its folder, so only plain files and folders count.
fn entries(folder: &Path, wants_folders: bool) -> Vec<(String, PathBuf)> {
    if !folder.canonicalize().is_ok_and(|real| real == folder) {
        return Vec::new();
    }
    let all = fs::read_dir(folder).into_iter().flatten().flatten();
    let wanted =
        all.filter(|it| it.file_type().is_ok_and(|kind| if wants_folders { kind.is_dir() } else { kind.is_file() }));
    wanted.filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path()))).collect()
}

fn write(path: &Path, text: &str) -> io::Result<()> {
    let is_there = files::open(path).and_then(io::read_to_string).is_ok_and(|known| known == text);
    if is_there {
        return Ok(());
    }
    files::put(
        path,
        &format!("{}.lock", files::draft_name()),
        &mut text.as_bytes(),
        Attributes { mode: 0o644, owner: None },
    )
}

impl PrivateGit {
    /// `None` for a checkout that shares its repository with no other, and where a folder cannot stand in for another.
    pub fn of(checkout: &Path, folder: PathBuf, inert: &Git) -> Option<Self> {
        let repository = Repository::of(checkout).filter(Repository::can_be_private)?;
        Some(Self { folder, git: inert.on_git_folder(&repository.common), repository })
    }

    /// What the sandbox gets in the place of the shared git folder.
    pub fn stand_in(&self) -> PathBuf {
        self.folder.join("git")
    }

    pub fn exists(&self) -> bool {
        self.folder.join("memory.json").exists()
    }

    pub fn has_stash(&self) -> Result<bool> {
        Ok(refs::all(&self.stand_in())?.contains_key(STASH))
    }

    pub fn remove(&self) -> io::Result<()> {
        ws_pty::remove_tree(&self.folder)
    }

    /// Where the real repository keeps what the sandbox did to a ref that is not its own.
    fn held_back(&self, name: &str) -> String {
        let worktree = self.repository.own.file_name().unwrap_or_default();
        format!("refs/ws/{}/{}", worktree.display(), name.trim_start_matches("refs/"))
    }

    /// Gives a sentence for each branch that the sandbox moved in vain.
    pub fn sync(&self, last_user: LastUser) -> Result<Vec<String>> {
        private_folder(&self.folder)?;
        let _held = lock(&self.folder)?;
        let memory_file = self.folder.join("memory.json");
        let known: Memory = load_json(&memory_file).unwrap_or_default().unwrap_or_default();
        let mut memory = known.clone();
        memory.head = refs::read_loose(&self.repository.own.join("HEAD"))?;
        if memory.head != known.head && (last_user == LastUser::Person || known.head.is_none()) {
            memory.own.extend(memory.head.as_deref().and_then(refs::target).map(String::from));
        }
        // Refs first: git writes a commit before it points a ref at it, so all that these need is there to import.
        let loose = refs::loose(&self.stand_in())?;
        let mut private = refs::packed(&self.stand_in())?;
        private.extend(loose.clone());
        self.import_objects()?;
        let notes = self.publish(&private, &mut memory)?;
        self.show_real_refs(&private, &loose, &mut memory)?;
        if memory != known || !self.exists() {
            ws_pty::write_atomically(&memory_file, &serde_json::to_vec(&memory)?)?;
        }
        Ok(notes)
    }

    /// Git works out each id anew, so a forged file cannot take the place of a true object.
    fn import_objects(&self) -> Result<()> {
        let objects = self.stand_in().join("objects");
        for (_, index) in entries(&objects.join("pack"), false).iter().filter(|(name, _)| name.ends_with(".idx")) {
            let Ok(pack) = files::open(&index.with_extension("pack")) else { continue };
            let is_partial = index.with_extension("promisor").exists();
            let arguments =
                if is_partial { &["index-pack", "--stdin", "--promisor"][..] } else { &["index-pack", "--stdin"] };
            if self.git.spawn(arguments, pack.into())?.wait_with_output()?.status.success() {
                for ending in ["idx", "pack", "rev", "promisor", "bitmap", "mtimes"] {
                    _ = files::remove(&index.with_extension(ending));
                }
            }
        }
        let mut loose = Vec::new();
        for (start, folder) in entries(&objects, true) {
            let named = entries(&folder, false).into_iter().map(|(rest, path)| (format!("{start}{rest}"), path));
            loose.extend(named.filter(|(id, _)| start.len() == 2 && refs::is_object_id(id)));
        }
        // One damaged object must not hold back the others, nor be tried for ever.
        if self.import_loose(&loose).is_err() {
            for object in &loose {
                if let Err(error) = self.import_loose(std::slice::from_ref(object)) {
                    ensure!(
                        format!("{error:#}").contains(&object.0),
                        error.context("cannot save the worktree's commits")
                    );
                    files::remove(&object.1)?;
                }
            }
        }
        self.import_large_files()
    }

    fn import_loose(&self, objects: &[(String, PathBuf)]) -> Result<()> {
        if objects.is_empty() {
            return Ok(());
        }
        // Git on the host must not follow what the sandbox may have put in its `info/alternates`.
        let staging = tempfile::tempdir_in(&self.folder)?;
        let mut ids = String::new();
        for (id, path) in objects {
            let staged = staging.path().join(&id[..2]).join(&id[2..]);
            files::put_hard_link(&staged, "draft", path)?;
            ensure!(staged.symlink_metadata()?.is_file(), "{id} is no object");
            ids += &format!("{id}\n");
        }
        let packer = self.git.clone().variable("GIT_OBJECT_DIRECTORY", staging.path());
        let pack =
            packer.bytes(&["pack-objects", "--quiet", "--stdout", "--window=0", "--compression=0"], ids.as_bytes())?;
        self.git.bytes(&["unpack-objects", "-q"], &pack)?;
        Ok(objects.iter().try_for_each(|(_, path)| files::remove(path))?)
    }

    /// Git LFS names each file by its SHA-256, two folders deep.
    fn import_large_files(&self) -> Result<()> {
        let first_level = entries(&self.stand_in().join("lfs/objects"), true);
        let folders = first_level.iter().flat_map(|(_, folder)| entries(folder, true));
        for (id, path) in
            folders.flat_map(|(_, folder)| entries(&folder, false)).filter(|(id, _)| refs::is_object_id(id))
        {
            let real = self.repository.common.join("lfs/objects").join(&id[..2]).join(&id[2..4]).join(&id);
            if real.exists() {
                continue;
            }
            let mut file = files::open(&path)?;
            let mut hash = Hashing(Context::new(&SHA256));
            io::copy(&mut file, &mut hash)?;
            if hex::encode(hash.0.finish()) == id {
                file.rewind()?;
                files::put(&real, &files::draft_name(), &mut file, Attributes { mode: 0o644, owner: None })?;
            }
        }
        Ok(())
    }

    fn publish(&self, private: &Refs, memory: &mut Memory) -> Result<Vec<String>> {
        let is_moved =
            |(name, value): &(&String, &String)| memory.shown.get(*name) != Some(*value) && refs::is_object_id(value);
        let moved: Vec<_> =
            private.iter().filter(is_moved).filter(|(name, _)| is_branch_or_tag(name) || *name == STASH).collect();
        // With no list of packed refs at all, it was the folder that was emptied, and no branch was meant.
        let is_whole = self.stand_in().join("packed-refs").exists();
        let deleted: Vec<_> =
            memory.made.iter().filter(|name| is_whole && !private.contains_key(*name)).cloned().collect();
        if moved.is_empty() && deleted.is_empty() {
            return Ok(Vec::new());
        }
        let real = refs::all(&self.repository.common)?;
        let in_use = refs::checked_out_elsewhere(&self.repository.common, &self.repository.own)?;
        for name in deleted {
            if let Some(shown) = memory.shown.get(&name).filter(|_| !in_use.contains(&name)) {
                // This fails if the person has moved it, and then it is theirs.
                self.git.output(&["update-ref", "--no-deref", "-d", &name, shown], b"")?;
            }
            memory.made.remove(&name);
            memory.own.remove(&name);
        }
        let mut notes = Vec::new();
        for (name, value) in moved.into_iter().filter(|(name, value)| *name == STASH || real.get(*name) != Some(*value))
        {
            let shown = memory.shown.get(name).map_or("", String::as_str);
            let is_new = shown.is_empty() && name != STASH;
            let may_move = (is_new || memory.own.contains(name)) && !in_use.contains(name);
            let update = ["update-ref", "--no-deref", "-m", "ws: from the worktree", name, value, shown];
            if may_move && self.git.output(&update, b"")?.status.success() {
                memory.own.insert(name.clone());
                memory.made.extend(is_new.then(|| name.clone()));
                continue;
            }
            let kept = self.held_back(name);
            if real.get(&kept) != Some(value) {
                self.git.output(&["update-ref", "--create-reflog", &kept, value], b"")?;
            }
            if name != STASH {
                notes.push(format!(
                    "{name} is not this worktree's to move, so it stays. Where it would be is in {kept}."
                ));
            }
        }
        Ok(notes)
    }

    /// Branches and tags become as they really are. Other refs, such as the stash, stay private until the real one moves.
    fn show_real_refs(&self, private: &Refs, loose: &Refs, memory: &mut Memory) -> Result<()> {
        let folder = self.stand_in();
        let mut real = refs::all(&self.repository.common)?;
        real.remove(STASH);
        let stays_private = |name: &String| {
            !is_branch_or_tag(name) && real.get(name) == memory.shown.get(name) && private.get(name) != real.get(name)
        };
        let mut view = real.clone();
        view.extend(
            private.iter().filter(|(name, _)| stays_private(name)).map(|(name, id)| (name.clone(), id.clone())),
        );

        let mut packed = String::from("# pack-refs with: sorted \n");
        for (name, value) in view.iter().filter(|(_, value)| refs::is_object_id(value)) {
            packed += &format!("{value} {name}\n");
        }
        files::make_folder(&folder.join("refs"))?;
        // Git LFS finds the person's large files beside these, but not from a relative path.
        let borrowed = self.repository.common.join(REAL_REPOSITORY).join("objects");
        write(&folder.join("objects/info/alternates"), &format!("{}\n", borrowed.display()))?;
        write(&folder.join("packed-refs"), &packed)?;
        for (name, value) in
            loose.iter().filter(|(name, value)| view.get(*name) != Some(*value) || is_branch_or_tag(name))
        {
            // A command that still runs may have moved it again, which the next sync will see.
            if refs::read_loose(&folder.join(name))?.as_ref() == Some(value)
                && !folder.join(format!("{name}.lock")).exists()
            {
                files::remove(&folder.join(name))?;
            }
        }
        for (name, value) in view.iter().filter(|(_, value)| refs::target(value).is_some()) {
            write(&folder.join(name), &format!("{value}\n"))?;
        }
        memory.shown = real;
        Ok(())
    }
}

struct Hashing(Context);

impl io::Write for Hashing {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
