//! Rolling back to a snapshot of store format 1, which is a whole tree of files with no record of who changed them.
//!
//! Its folder holds objects named by their SHA-256. A tree maps each folder to an object, which maps names to nodes. It has
//! no file that git ignored, none over 16 MiB, and nothing of `.git` or `node_modules`.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::Deserialize;
use tracing::debug;
use ws_log::event::Millis;
use ws_sys::files::{Owner, changed_at};

use super::Record;
use super::content::{Content, FileContent};
use super::plan::{Plan, Step};
use super::undo::Contested;

pub struct Format1Snapshot {
    pub folder: PathBuf,
    /// The wanted tree comes first, then the session's later ones.
    pub trees: Vec<String>,
    pub taken_at: Millis,
    /// When the session's tools ran since then. A change at any other time is someone else's.
    pub activity: Vec<RangeInclusive<Millis>>,
}

#[derive(Deserialize)]
struct Node {
    object: String,
    /// A link has no mode, and its object is its target.
    mode: Option<u32>,
    /// The file's ctime, in nanoseconds.
    changed: i64,
}

type Files = BTreeMap<PathBuf, Node>;

pub fn is_format_1(snapshot: &str) -> bool {
    snapshot.len() == 64 && snapshot.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl Format1Snapshot {
    fn object(&self, name: &str) -> Result<Vec<u8>> {
        let bytes = std::fs::read(self.folder.join(name)).ok();
        bytes.filter(|bytes| ws_agent::sha256(bytes) == name).context("the snapshot is damaged")
    }

    fn files(&self, tree: &str) -> Result<Files> {
        let folders: BTreeMap<PathBuf, String> = serde_json::from_slice(&self.object(tree)?)?;
        let mut all = Files::new();
        for (folder, object) in folders {
            let own: Files = serde_json::from_slice(&self.object(&object)?)?;
            all.extend(own.into_iter().map(|(name, node)| (folder.join(name), node)));
        }
        Ok(all)
    }

    fn was_idle_at(&self, time: Millis) -> bool {
        !self.activity.iter().any(|span| span.contains(&time))
    }

    /// The files that someone else changed between two of the session's snapshots.
    fn changed_by_others(&self) -> Result<BTreeSet<PathBuf>> {
        let mut paths = BTreeSet::new();
        let mut earlier: Option<Files> = None;
        for tree in &self.trees {
            let files = self.files(tree)?;
            for (path, node) in &files {
                let Some(earlier) = &earlier else { continue };
                let is_new = earlier.get(path).is_none_or(|old| old.object != node.object);
                if is_new && self.was_idle_at(node.changed / 1_000_000) {
                    paths.insert(path.clone());
                }
            }
            earlier = Some(files);
        }
        Ok(paths)
    }

    /// The ignore files as they were then. What they match may have existed, and is in no tree.
    fn ignore_files(&self, root: &Path, files: &Files) -> Result<Vec<Gitignore>> {
        let mut all = Vec::new();
        for (path, node) in files.iter().filter(|(path, _)| path.ends_with(".gitignore")) {
            let mut rules = GitignoreBuilder::new(root.join(path).with_file_name(""));
            for line in String::from_utf8_lossy(&self.object(&node.object)?).lines() {
                // Git too passes over a pattern that it cannot read.
                if rules.add_line(None, line).is_err() {
                    debug!("a pattern of a snapshot's ignore file cannot be read");
                }
            }
            all.push(rules.build()?);
        }
        Ok(all)
    }
}

impl Record {
    pub fn plan_format_1_rollback(&mut self, snapshot: &Format1Snapshot, contested: Contested) -> Result<Plan> {
        self.distrust()?;
        self.catch_up()?;
        let root = self.layout.root.clone();
        let files = snapshot.files(snapshot.trees.first().context("there is no snapshot")?)?;
        let theirs = snapshot.changed_by_others()?;
        let ignore_files = snapshot.ignore_files(&root, &files)?;
        let present = ws_agent::files::paths::files_in(&root).map(PathBuf::from);
        let paths: BTreeSet<_> = files.keys().cloned().chain(present).map(PathBuf::into_os_string).collect();

        let mut plan = Plan::default();
        for path in paths {
            let on_disk = root.join(&path);
            let now = self.journal.content(&path)?;
            let nearest =
                on_disk.ancestors().find_map(|path| path.symlink_metadata().ok()).context("the project is gone")?;
            let wanted = match files.get(Path::new(&path)) {
                Some(node) => Some(self.import(snapshot, node, now.as_ref())?),
                None if now.is_none() || changed_at(&nearest).millis() < snapshot.taken_at => continue,
                None => {
                    let is_ignored = |rules: &Gitignore| {
                        on_disk.starts_with(rules.path())
                            && rules.matched_path_or_any_parents(&on_disk, false).is_ignore()
                    };
                    let taken_at = UNIX_EPOCH + Duration::from_millis(snapshot.taken_at.saturating_sub(20) as u64);
                    let is_new = nearest.created().is_ok_and(|born| born >= taken_at);
                    if !is_new
                        || ignore_files.iter().any(is_ignored)
                        || now.as_ref().is_some_and(|content| content.omission().is_some())
                    {
                        plan.uncaptured.push(path);
                        continue;
                    }
                    None
                }
            };
            if wanted == now {
                continue;
            }
            let is_theirs = theirs.contains(Path::new(&path)) || snapshot.was_idle_at(changed_at(&nearest).millis());
            if is_theirs && contested != Contested::All {
                plan.contested.push(path);
            } else {
                plan.steps.push(Step { path, from: now, to: wanted });
            }
        }
        Ok(plan)
    }

    /// Turns a node into content of the record. Its bytes are copied in only where they differ from `now`.
    fn import(&mut self, snapshot: &Format1Snapshot, node: &Node, now: Option<&Content>) -> Result<Content> {
        let bytes = snapshot.object(&node.object)?;
        let Some(mode) = node.mode else { return Ok(Content::Link { target: bytes }) };
        let now = now.and_then(Content::file);
        let size = bytes.len() as u64;
        let id = self.copies.hash.id_of(&bytes)?;
        if now.is_none_or(|now| now.id != id) {
            self.copies.put(&mut &bytes[..], size)?;
        }
        let Owner { user, group } = now.map_or(Owner::current(), FileContent::owner);
        let special_bits = now.map_or(0, |now| now.mode & 0o7000);
        Ok(Content::File(FileContent { id, size, mode: mode | special_bits, user, group }))
    }
}
