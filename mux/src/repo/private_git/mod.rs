//! The repository as a sandbox in a linked worktree sees it: a private one, which reads the person's objects.
//!
//! Worktrees share their refs, stash and objects, so one that could write there could destroy them for all. The sandbox
//! gets a folder of its own in the place of the shared one. Around each command, new objects and the worktree's own
//! branches are carried over to the real repository, and the real refs are shown again.

mod objects;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tracing::warn;
use ws_agent::safety::sandbox::{REAL_REPOSITORY, Repository};
use ws_sys::files::no_follow::{self, Attributes};
use ws_sys::files::{private_folder, remove_tree, write_atomically};

use super::disk::{load_json, lock};
use super::git::Git;
use super::refs::{self, Refs, STASH};

const SYNC_STATE: &str = "memory.json";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PrivateGit {
    folder: PathBuf,
    repository: Repository,
    /// This git is inert, and works on the real repository.
    git: Git,
}

/// Who may have been at work in the worktree since the last sync.
#[derive(Clone, Copy, PartialEq)]
pub enum LastUser {
    Agent,
    /// A branch that they have checked out here becomes the worktree's own.
    Person,
}

/// What one sync has to know of the one before.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct SyncState {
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

fn write_if_changed(path: &Path, text: &str) -> io::Result<()> {
    let is_there = no_follow::open(path).and_then(io::read_to_string).is_ok_and(|known| known == text);
    if is_there {
        return Ok(());
    }
    no_follow::put(
        path,
        &format!("{}.lock", no_follow::draft_name()),
        &mut text.as_bytes(),
        Attributes { mode: 0o644, owner: None },
    )
}

impl PrivateGit {
    /// Returns `None` for a checkout that shares its repository with no other, and where a folder cannot stand in for
    /// another.
    pub fn of(checkout: &Path, folder: PathBuf, inert: &Git) -> Option<Self> {
        let repository = Repository::of(checkout).filter(Repository::can_be_private)?;
        Some(Self { folder, git: inert.on_git_folder(&repository.common), repository })
    }

    /// What the sandbox gets in the place of the shared git folder.
    pub fn stand_in(&self) -> PathBuf {
        self.folder.join("git")
    }

    pub fn exists(&self) -> bool {
        self.folder.join(SYNC_STATE).exists()
    }

    pub fn has_stash(&self) -> Result<bool> {
        Ok(refs::all(&self.stand_in())?.contains_key(STASH))
    }

    pub fn remove(&self) -> io::Result<()> {
        remove_tree(&self.folder)
    }

    /// Where the real repository keeps what the sandbox did to a ref that is not its own.
    fn held_back_name(&self, name: &str) -> String {
        let worktree = self.repository.own.file_name().unwrap_or_default();
        format!("refs/ws/{}/{}", worktree.display(), name.trim_start_matches("refs/"))
    }

    /// Returns a sentence for each branch that the sandbox moved in vain.
    pub fn sync(&self, last_user: LastUser) -> Result<Vec<String>> {
        private_folder(&self.folder)?;
        let _held = lock(&self.folder)?;
        let state_file = self.folder.join(SYNC_STATE);
        let known: SyncState = match load_json(&state_file) {
            Ok(known) => known.unwrap_or_default(),
            Err(error) => {
                warn!(%error, "a worktree's refs are synced as if for the first time");
                SyncState::default()
            }
        };
        let mut state = known.clone();
        state.head = refs::read_loose(&self.repository.own.join("HEAD"))?;
        if state.head != known.head
            && (last_user == LastUser::Person || known.head.is_none())
            && let Some(branch) = state.head.as_deref().and_then(refs::target)
        {
            state.own.insert(branch.to_owned());
        }
        // Refs first: git writes a commit before it points a ref at it, so all that these need is there to import.
        let loose = refs::loose(&self.stand_in())?;
        let mut private = refs::packed(&self.stand_in())?;
        private.extend(loose.clone());
        self.import_objects()?;
        let notes = self.publish(&private, &mut state)?;
        self.show_real_refs(&private, &loose, &mut state)?;
        if state != known || !self.exists() {
            write_atomically(&state_file, &serde_json::to_vec(&state)?)?;
        }
        Ok(notes)
    }

    fn publish(&self, private: &Refs, state: &mut SyncState) -> Result<Vec<String>> {
        let mut moved = Refs::new();
        for (name, value) in private {
            let is_published = is_branch_or_tag(name) || name == STASH;
            if is_published && state.shown.get(name) != Some(value) && refs::is_object_id(value) {
                moved.insert(name.clone(), value.clone());
            }
        }
        // With no list of packed refs at all, it was the folder that was emptied, and no branch was meant.
        let mut deleted = Vec::new();
        if self.stand_in().join("packed-refs").exists() {
            deleted.extend(state.made.iter().filter(|name| !private.contains_key(*name)).cloned());
        }
        if moved.is_empty() && deleted.is_empty() {
            return Ok(Vec::new());
        }
        let real = refs::all(&self.repository.common)?;
        let in_use = refs::checked_out_elsewhere(&self.repository.common, &self.repository.own)?;
        for name in deleted {
            if !in_use.contains(&name)
                && let Some(shown) = state.shown.get(&name)
            {
                // This fails if the person has moved it, and then it is theirs.
                self.git.output(&["update-ref", "--no-deref", "-d", &name, shown], b"")?;
            }
            state.made.remove(&name);
            state.own.remove(&name);
        }
        let mut notes = Vec::new();
        for (name, value) in &moved {
            if name != STASH && real.get(name) == Some(value) {
                continue;
            }
            let shown = state.shown.get(name).map_or("", String::as_str);
            let is_new = shown.is_empty() && name != STASH;
            let may_move = (is_new || state.own.contains(name)) && !in_use.contains(name);
            let update = ["update-ref", "--no-deref", "-m", "ws: from the worktree", name, value, shown];
            if may_move && self.git.output(&update, b"")?.status.success() {
                state.own.insert(name.clone());
                if is_new {
                    state.made.insert(name.clone());
                }
                continue;
            }
            let kept = self.held_back_name(name);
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
    fn show_real_refs(&self, private: &Refs, loose: &Refs, state: &mut SyncState) -> Result<()> {
        let folder = self.stand_in();
        let mut real = refs::all(&self.repository.common)?;
        real.remove(STASH);
        let mut view = real.clone();
        for (name, value) in private {
            let has_real_one_moved = real.get(name) != state.shown.get(name);
            if !is_branch_or_tag(name) && !has_real_one_moved {
                view.insert(name.clone(), value.clone());
            }
        }

        let mut packed = String::from("# pack-refs with: sorted \n");
        for (name, value) in view.iter().filter(|(_, value)| refs::is_object_id(value)) {
            packed += &format!("{value} {name}\n");
        }
        no_follow::make_folder(&folder.join("refs"))?;
        // Git LFS finds the person's large files beside these, but not from a relative path.
        let borrowed = self.repository.common.join(REAL_REPOSITORY).join("objects");
        write_if_changed(&folder.join("objects/info/alternates"), &format!("{}\n", borrowed.display()))?;
        write_if_changed(&folder.join("packed-refs"), &packed)?;
        for (name, value) in loose {
            if !is_branch_or_tag(name) && view.get(name) == Some(value) {
                continue;
            }
            // A command that still runs may have moved it again, which the next sync will see.
            if refs::read_loose(&folder.join(name))?.as_ref() == Some(value)
                && !folder.join(format!("{name}.lock")).exists()
            {
                no_follow::remove(&folder.join(name))?;
            }
        }
        for (name, value) in view.iter().filter(|(_, value)| refs::target(value).is_some()) {
            write_if_changed(&folder.join(name), &format!("{value}\n"))?;
        }
        state.shown = real;
        Ok(())
    }
}
