//! Securing the bytes of files that are new or have changed, within the budget.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::io::{self, Seek};

use anyhow::Result;
use tracing::debug;
use ws_log::event::Millis;
use ws_sys::files::no_follow;
use ws_sys::shortage::is_shortage;

use super::content::{Content, FileContent, Omission, StampHash};
use super::copies::Copies;
use super::journal::Entry;
use super::layout::{Layout, Role};
use super::tracked::Tracked;

/// These limits are for files that git does not track. Tracked ones are limited only by the disk.
const MAX_FILE_BYTES: u64 = 100 << 20;
const MAX_SCAN_BYTES: u64 = 1 << 30;
/// Once a checkout's copies come to this, only small files get more.
const MAX_COPIED_BYTES: u64 = 4 << 30;
const SMALL_FILE_BYTES: u64 = 1 << 20;
/// For fewer and smaller changes than this, copying is quicker than asking git what it has.
const FEW_FILES: usize = 200;
const FEW_BYTES: u64 = 8 << 20;

pub struct Capture<'a, 'b> {
    pub layout: &'a Layout,
    pub copies: &'a mut Copies,
    pub tracked: &'a mut Tracked<'b>,
    /// When the scan began.
    pub now: Millis,
    pub is_first_scan: bool,
    pub copied_bytes: u64,
    /// What the disk can still take.
    pub room: u64,
}

/// A file that is new, or whose stamp has changed.
pub struct ChangedFile {
    pub path: OsString,
    pub metadata: Box<Metadata>,
}

struct Candidate {
    path: OsString,
    metadata: Box<Metadata>,
    is_tracked: bool,
    /// The object that git has for it, where that has the same length.
    object: Option<String>,
    is_untouched: bool,
}

impl Capture<'_, '_> {
    pub fn object(&mut self, path: &OsStr, size: u64) -> Result<Entry> {
        let Some(object) = self.layout.git_path(path) else { anyhow::bail!("{} is not git's", path.display()) };
        Ok(Entry::of(match self.copies.keep_object(&object, &self.layout.on_disk(path), &mut self.room) {
            Ok(()) => Content::Object { size },
            Err(error) => Content::Uncaptured { why: omission_for(error)?, stamp: StampHash::default() },
        }))
    }

    /// Git's objects have to be kept first, since they stand in for copies.
    pub fn files(&mut self, found: Vec<ChangedFile>) -> Result<Vec<(OsString, Entry)>> {
        let mut entries = Vec::with_capacity(found.len());
        let mut unread = Vec::new();
        for candidate in self.ask_git(found)? {
            match &candidate.object {
                Some(id) if candidate.is_untouched => {
                    let entry = self.entry_for(id.clone(), &candidate.metadata);
                    entries.push((candidate.path, entry));
                }
                _ => unread.push(candidate),
            }
        }
        self.put_in_order(&mut unread);
        let max_file_bytes = if self.copied_bytes < MAX_COPIED_BYTES { MAX_FILE_BYTES } else { SMALL_FILE_BYTES };
        let mut budget = MAX_SCAN_BYTES;
        for candidate in unread {
            let size = candidate.metadata.len();
            let read = if candidate.is_tracked {
                self.read(&candidate)?
            } else if size > MAX_FILE_BYTES {
                Err(Omission::TooLarge)
            } else if size > max_file_bytes || size > budget {
                Err(Omission::NoRoom)
            } else {
                budget -= size;
                self.read(&candidate)?
            };
            // With no stamp of its own, it is tried again when next looked at.
            let stamp = StampHash::of(&candidate.metadata);
            entries.push((candidate.path, read.unwrap_or_else(|why| Entry::of(Content::Uncaptured { why, stamp }))));
        }
        Ok(entries)
    }

    fn ask_git(&mut self, found: Vec<ChangedFile>) -> Result<Vec<Candidate>> {
        let work = || found.iter().filter(|file| self.layout.role(&file.path) == Role::Work);
        let is_worth_asking = self.is_first_scan
            || self.copied_bytes >= MAX_COPIED_BYTES
            || work().count() > FEW_FILES
            || work().map(|file| file.metadata.len()).sum::<u64>() > FEW_BYTES.min(self.room);
        let mut candidates = Vec::with_capacity(found.len());
        for ChangedFile { path, metadata } in found {
            let belongs_to_git = self.layout.repository_of(&path).is_some();
            let tracked = if is_worth_asking && !belongs_to_git { self.tracked.file(&path) } else { None };
            candidates.push(Candidate {
                is_tracked: belongs_to_git || tracked.is_some(),
                object: tracked.map(|file| file.id.clone()),
                is_untouched: tracked.is_some_and(|file| file.is_untouched(&metadata)),
                path,
                metadata,
            });
        }
        // Where git cannot say, every file is copied.
        let sizes = self
            .copies
            .sizes_in_git(candidates.iter().filter_map(|candidate| candidate.object.as_deref()))
            .unwrap_or_default();
        for candidate in &mut candidates {
            let size = candidate.metadata.len();
            candidate.object.take_if(|id| sizes.get(id) != Some(&size));
        }
        Ok(candidates)
    }

    /// Puts tracked files first, then those that git does not ignore, and the smallest of each first.
    fn put_in_order(&self, candidates: &mut [Candidate]) {
        let bytes: u64 = candidates.iter().map(|candidate| candidate.metadata.len()).sum();
        let mut unignored = HashSet::new();
        if bytes > MAX_SCAN_BYTES.min(self.room) {
            unignored.extend(ws_agent::files::paths::files_in(&self.layout.root).map(OsString::from));
        }
        candidates.sort_by_cached_key(|file| (!file.is_tracked, !unignored.contains(&file.path), file.metadata.len()));
    }

    fn entry_for(&self, id: String, metadata: &Metadata) -> Entry {
        let content = Content::File(FileContent::new(id, metadata));
        Entry { stamp: StampHash::if_settled(metadata, self.now), ..Entry::of(content) }
    }

    fn read(&mut self, candidate: &Candidate) -> Result<Result<Entry, Omission>> {
        match self.hash_and_copy(candidate) {
            Ok(entry) => Ok(Ok(entry)),
            Err(error) => Ok(Err(omission_for(error)?)),
        }
    }

    fn hash_and_copy(&mut self, candidate: &Candidate) -> io::Result<Entry> {
        let mut file = no_follow::open(&self.layout.on_disk(&candidate.path))?;
        let metadata = file.metadata()?;
        let size = metadata.len();
        let mut id = self.copies.hash.copy(&mut file, size, &mut io::sink())?;
        if candidate.object.as_ref() == Some(&id) {
            return Ok(self.entry_for(id, &metadata));
        }
        if self.copies.path_of(&id, size).is_none() {
            // Even the smallest file takes a block.
            self.room = self.room.checked_sub(size.next_multiple_of(4096)).ok_or(io::ErrorKind::StorageFull)?;
            file.rewind()?;
            id = self.copies.put(&mut file, size)?;
        }
        Ok(Entry { is_copied: true, ..self.entry_for(id, &metadata) })
    }
}

/// A shortage says nothing about the file, so it ends the scan.
fn omission_for(error: io::Error) -> io::Result<Omission> {
    if is_shortage(&error) {
        return Err(error);
    }
    debug!(%error, "a file is left out of the record");
    match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Ok(Omission::NoRoom),
        _ => Ok(Omission::Unreadable),
    }
}
