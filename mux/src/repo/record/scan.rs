//! Bringing the record up to date with the disk.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use anyhow::Result;
use ws_agent::safety::sandbox::Repository;
use ws_log::event::Millis;
use ws_log::event::now;
use ws_sys::files::{changed_at, link_count};
use ws_sys::watch::TreeWatch;

use super::authors::{Authors, Writer};
use super::capture::{Capture, ChangedFile};
use super::content::{Content, Omission, StampHash};
use super::journal::{Change, Durability, Entry};
use super::layout::Role;
use super::tracked::Tracked;
use super::walk::{self, Found, Walk};
use super::{Record, Snapshot};
use crate::repo::disk::room_on_disk;
use crate::repo::printable;

/// Copies that nothing needs any more are looked for after this much has been added.
const SWEEP_AFTER_BYTES: u64 = 256 << 20;

struct Difference {
    path: OsString,
    old: Option<Entry>,
    new: Option<Entry>,
}

/// How much the copies take.
#[derive(Default, serde::Serialize, serde::Deserialize)]
struct CopiedBytes {
    now: u64,
    after_last_sweep: u64,
}

impl Difference {
    /// It is no change where only the stamp moved, or a file that had been left out is captured now.
    fn is_change(&self) -> bool {
        let Some(old) = &self.old else { return self.new.is_some() };
        let Some(new) = &self.new else { return true };
        let Content::Uncaptured { stamp: old_stamp, .. } = old.content else { return old.content != new.content };
        match new.content {
            Content::Uncaptured { stamp, .. } => stamp != old_stamp,
            _ => new.stamp != Some(old_stamp),
        }
    }
}

impl Record {
    /// Records what has changed, with no change of writers.
    pub fn catch_up(&mut self) -> Result<()> {
        self.scan(None, |_| {})
    }

    /// Records what has changed, then takes the snapshot, then lets `change_writers` say who may write from now on.
    ///
    /// A writer that joins can rely on this: what it may overwrite is on disk, and would survive a power cut.
    pub fn scan(&mut self, snapshot: Option<&Snapshot>, change_writers: impl FnOnce(&mut Vec<Writer>)) -> Result<()> {
        let mut next = self.writers.clone();
        change_writers(&mut next);
        let scanned = self.find_differences().and_then(|differences| self.store(differences, snapshot, &mut next));
        match scanned {
            Ok(()) => self.writers = next,
            Err(_) => {
                // The watch's news is used up. And the next scan will span the work of both lists, so it is sure of none.
                self.watch = None;
                next.retain(|writer| !self.writers.contains(writer));
                self.writers.extend(next);
                for writer in &mut self.writers {
                    writer.is_sure = false;
                }
            }
        }
        scanned
    }

    /// Makes the next scan look at everything, and copy again what has lost its copy.
    pub fn distrust(&mut self) -> Result<()> {
        self.watch = None;
        self.journal.transact(Durability::Crash, || {
            for (path, entry) in self.journal.copied_entries()? {
                if entry.content.file().is_some_and(|file| self.copies.path_of(&file.id, file.size).is_none()) {
                    self.journal.set_entry(&path, Some(&Entry { stamp: None, ..entry }))?;
                }
            }
            Ok(())
        })
    }

    /// Names what exists and could not be brought back, each with its reason, less what can be rebuilt.
    pub fn omissions(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for (path, entry) in self.journal.uncaptured_entries()? {
            let name = self.layout.repository_of(&path).unwrap_or(Path::new(&path));
            if let Some(why) = entry.content.omission()
                && why != Omission::Rebuilt
            {
                names.push(format!("{} ({})", printable(name), why.description()));
            }
        }
        names.dedup();
        Ok(names)
    }

    fn is_first_scan(&self) -> Result<bool> {
        Ok(self.journal.fact::<Vec<Writer>>("writers")?.is_none())
    }

    fn find_differences(&mut self) -> Result<Vec<Difference>> {
        let suspects = std::mem::take(&mut self.suspects);
        if let Some(mut changed) = self.watch.as_mut().and_then(TreeWatch::take_changed) {
            changed.extend(suspects);
            let scopes = walk::scopes(&self.layout, &self.journal, changed)?;
            if let Some(differences) = self.compare(&scopes)? {
                return Ok(differences);
            }
        }
        let tops = self.layout.tops();
        self.watch = TreeWatch::new(tops.iter().map(|top| self.layout.on_disk(top)).collect());
        Ok(self.compare(&tops)?.unwrap_or_default())
    }

    /// Returns `None` when a changed file has other names, which only a look at everything can find.
    fn compare(&mut self, scopes: &[OsString]) -> Result<Option<Vec<Difference>>> {
        if scopes.is_empty() {
            return Ok(Some(Vec::new()));
        }
        let began = now();
        let mut tracked = Tracked::new(&self.layout.root, &self.git);
        let is_first_scan = self.is_first_scan()?;
        if is_first_scan {
            tracked.read_ahead();
        }
        let mut walk = Walk {
            layout: &self.layout,
            journal: &self.journal,
            tracked: &mut tracked,
            watch: self.watch.as_mut(),
            found: Vec::new(),
            closed: Vec::new(),
        };
        walk.cover(scopes)?;
        let Walk { found, closed, .. } = walk;
        self.watch.take_if(|watch| !watch.is_complete());

        let mut known = HashMap::new();
        for scope in scopes {
            known.extend(self.journal.entries_from(scope)?);
        }
        let mut capture = Capture {
            is_first_scan,
            copied_bytes: self.journal.fact::<CopiedBytes>("copied_bytes")?.unwrap_or_default().now,
            room: room_on_disk(self.copies.folder())?,
            layout: &self.layout,
            copies: &mut self.copies,
            tracked: &mut tracked,
            now: began,
        };
        let mut fresh = Vec::new();
        let mut files = Vec::new();
        for (path, found) in found {
            let old = known.get(&path);
            match found {
                Found::File(metadata) if old.is_some_and(|old| old.stamp == Some(StampHash::of(&metadata))) => {
                    known.remove(&path);
                }
                Found::File(metadata) if link_count(&metadata) > 1 && !scopes[0].is_empty() && old.is_some() => {
                    return Ok(None);
                }
                Found::File(metadata) => files.push(ChangedFile { path, metadata }),
                Found::Other(content) if old.is_some_and(|old| old.content == content) => {
                    known.remove(&path);
                }
                Found::Other(Content::Object { size }) => fresh.push((path.clone(), capture.object(&path, size)?)),
                Found::Other(content) => fresh.push((path, Entry::of(content))),
            }
        }
        fresh.extend(capture.files(files)?);

        let mut differences = Vec::with_capacity(fresh.len());
        for (path, new) in fresh {
            differences.push(Difference { old: known.remove(&path), path, new: Some(new) });
        }
        known.retain(|path, _| !closed.iter().any(|folder| Path::new(path).starts_with(folder)));
        differences.extend(known.into_iter().map(|(path, old)| Difference { path, old: Some(old), new: None }));
        differences.sort_unstable_by(|one, other| one.path.cmp(&other.path));
        Ok(Some(differences))
    }

    /// For a path that is gone, only its folder tells.
    fn time_of_change(&self, path: &OsStr) -> Millis {
        let on_disk = self.layout.on_disk(path);
        match on_disk.ancestors().find_map(|path| path.symlink_metadata().ok()) {
            Some(nearest) => changed_at(&nearest).millis(),
            None => Millis::MAX,
        }
    }

    fn store(&mut self, differences: Vec<Difference>, snapshot: Option<&Snapshot>, next: &mut [Writer]) -> Result<()> {
        let is_first_scan = self.is_first_scan()?;
        let has_new_writer = next.iter().any(|writer| !self.writers.contains(writer));
        let mut has_new_copies = false;
        if has_new_writer || snapshot.is_some() {
            has_new_copies = self.copies.make_durable()?;
        }
        let mut copied_bytes: CopiedBytes = self.journal.fact("copied_bytes")?.unwrap_or_default();
        copied_bytes.now += std::mem::take(&mut self.copies.added_bytes);
        let latecomers: Vec<_> = next.iter().filter(|writer| writer.began_at.is_some()).cloned().collect();
        for writer in &mut *next {
            writer.began_at = None;
        }
        let is_late = |difference: &Difference| {
            latecomers.iter().any(|writer| writer.began_at <= Some(self.time_of_change(&difference.path)))
        };
        let (late, early): (Vec<_>, Vec<_>) = differences.into_iter().partition(is_late);
        let is_relied_on = has_new_copies || snapshot.is_some() || (has_new_writer && !early.is_empty());
        let durability = if is_relied_on { Durability::PowerCut } else { Durability::Crash };
        self.journal.transact(durability, || {
            let mut writers: Vec<_> = self.writers.iter().collect();
            self.store_differences(early, &writers)?;
            if let Some(snapshot) = snapshot {
                self.journal.add_snapshot(&snapshot.name, snapshot.session)?;
            }
            writers.extend(&latecomers);
            self.store_differences(late, &writers)?;
            if is_first_scan {
                self.journal.set_fact("hash", &self.copies.hash)?;
                if let Some(repository) = Repository::of(&self.layout.root) {
                    self.journal.set_fact("repository", &repository)?;
                }
            }
            self.journal.set_fact("copied_bytes", &copied_bytes)?;
            self.journal.set_fact("writers", &&*next)
        })?;
        if is_first_scan {
            self.journal.use_log()?;
        }
        if next.is_empty() && copied_bytes.now > copied_bytes.after_last_sweep + SWEEP_AFTER_BYTES {
            self.sweep()?;
        }
        Ok(())
    }

    fn store_differences(&self, differences: Vec<Difference>, writers: &[&Writer]) -> Result<()> {
        let is_first_scan = self.is_first_scan()?;
        for difference in differences {
            let is_change = !is_first_scan && difference.is_change();
            let Difference { path, old, mut new } = difference;
            let earlier_authors = old.as_ref().map(|old| old.authors.clone()).unwrap_or_default();
            let authors = if is_change {
                Authors::among(writers, &path, || self.time_of_change(&path))
            } else {
                earlier_authors.clone()
            };
            if let Some(new) = &mut new {
                new.authors = authors.clone();
            }
            self.journal.set_entry(&path, new.as_ref())?;
            if !is_change {
                continue;
            }
            let before = old.map(|entry| entry.content);
            let after = new.map(|entry| entry.content);
            let change = Change { path, before, after, authors, earlier_authors };
            // What git had last before it was deleted is what has to come back.
            if change.after.is_none() && self.layout.role(&change.path) != Role::Work {
                self.journal.add_change(change)?;
            } else {
                self.journal.fold_in_change(change)?;
            }
        }
        Ok(())
    }

    /// Deletes the copies that no entry and no change stands for.
    pub(super) fn sweep(&self) -> Result<()> {
        if self.has_unfinished_rollback() {
            return Ok(());
        }
        let kept = self.copies.keep_only(&self.journal.needed_ids()?)?;
        self.journal.set_fact("copied_bytes", &CopiedBytes { now: kept, after_last_sweep: kept })
    }
}
