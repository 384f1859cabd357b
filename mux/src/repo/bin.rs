//! The bin: files that `ws` took out of a project, as plain copies that outlive their session.
//!
//! The files that go in together are a batch, whose folder is named by its first id.
//! It holds the files under their numbers, and `items.json`.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use tracing::warn;
use ws_log::event::Millis;
use ws_log::event::now;
use ws_sys::files::no_follow::{self, Attributes};
use ws_sys::files::{self, private_folder, remove_tree};
use ws_sys::paths;

use super::disk::{load_json, lock, room_on_disk, save_json, sync_files};
use ws_api::bin::BinItem;

const KEPT_FOR: Millis = 30 * 24 * 60 * 60 * 1000;
const LISTING: &str = "items.json";
/// This file holds the next id, so that none is used twice.
const COUNTER: &str = "next.json";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bin {
    pub folder: PathBuf,
    pub limit_bytes: u64,
}

/// A file on its way into the bin.
pub struct Deposit {
    /// Where it was in the project.
    pub path: PathBuf,
    pub source: Source,
    /// A link has no mode.
    pub mode: Option<u32>,
    pub size: u64,
}

pub enum Source {
    /// A copy of ours that never changes, and so can be shared at no cost.
    Copy(PathBuf),
    /// The file that is still at its path.
    InPlace,
    Bytes(Vec<u8>),
}

#[derive(Serialize, Deserialize)]
struct Listing {
    at: Millis,
    why: String,
    items: Vec<StoredFile>,
}

#[derive(Clone, Serialize, Deserialize)]
struct StoredFile {
    number: u64,
    /// The path is stored as bytes, since a name need not be text.
    path: OsString,
    mode: Option<u32>,
    size: u64,
}

struct Batch {
    folder: PathBuf,
    listing: Listing,
}

/// A file that was looked up by its id.
struct FoundFile {
    copy: PathBuf,
    item: StoredFile,
}

impl Deposit {
    /// Returns `None` where there is no file or link at `path`.
    pub fn of_file(path: &Path) -> io::Result<Option<Self>> {
        let Some(metadata) = no_follow::metadata(path)? else { return Ok(None) };
        let size = metadata.len();
        if metadata.is_symlink() {
            let source = Source::Bytes(paths::into_vec(path.read_link()?));
            Ok(Some(Self { path: path.into(), source, mode: None, size }))
        } else if metadata.is_file() {
            let mode = Some(files::mode(&metadata));
            Ok(Some(Self { path: path.into(), source: Source::InPlace, mode, size }))
        } else {
            Ok(None)
        }
    }

    /// Works as [`Self::of_file`] does, for a caller that must go on even where the file cannot be looked at.
    pub fn if_readable(path: &Path) -> Option<Self> {
        match Self::of_file(path) {
            Ok(deposit) => deposit,
            Err(error) => {
                warn!(%error, "a file cannot be looked at, so the bin gets no copy of it");
                None
            }
        }
    }

    fn write_to(&self, target: &Path) -> io::Result<()> {
        let create = || files::private_options().write(true).create_new(true).open(target);
        match &self.source {
            Source::Copy(copy) => {
                if fs::hard_link(copy, target).is_err() {
                    fs::copy(copy, target)?;
                }
            }
            Source::InPlace => {
                io::copy(&mut no_follow::open(&self.path)?, &mut create()?)?;
            }
            Source::Bytes(bytes) => create()?.write_all(bytes)?,
        }
        Ok(())
    }
}

fn number_of(id: &str) -> Result<u64> {
    let number = id.strip_prefix(['b', 'B']).and_then(|digits| digits.parse().ok());
    number.with_context(|| format!("nothing in the bin is called {id:?}; ids look like b4"))
}

impl Bin {
    fn lock(&self) -> Result<File> {
        private_folder(&self.folder).context("cannot open the bin")?;
        lock(&self.folder).context("cannot open the bin")
    }

    /// Lists the batches, oldest first. On the way it deletes those that have expired, and what a crash left unlisted.
    fn batches(&self) -> Result<Vec<Batch>> {
        let mut batches = Vec::new();
        for entry in fs::read_dir(&self.folder)? {
            let folder = entry?.path();
            if !folder.is_dir() {
                continue;
            }
            match load_json::<Listing>(&folder.join(LISTING)) {
                Ok(Some(listing)) if now() - listing.at <= KEPT_FOR => batches.push(Batch { folder, listing }),
                Ok(_) => remove_tree(&folder)?,
                // Its files are still there for a person to look through.
                Err(error) => warn!(%error, "a batch of the bin is left out"),
            }
        }
        batches.sort_by_key(|batch| batch.listing.items.first().map(|item| item.number));
        Ok(batches)
    }

    pub fn expire(&self) -> Result<()> {
        if self.folder.exists() {
            let _held = self.lock()?;
            self.batches()?;
        }
        Ok(())
    }

    /// Lists the files, newest first.
    pub fn list(&self) -> Result<Vec<BinItem>> {
        let _held = self.lock()?;
        let mut items = Vec::new();
        for Batch { listing, .. } in self.batches()?.into_iter().rev() {
            items.extend(listing.items.iter().map(|item| BinItem {
                id: format!("b{}", item.number),
                path: item.path.to_string_lossy().into(),
                at: listing.at,
                why: listing.why.clone(),
                bytes: item.size,
            }));
        }
        Ok(items)
    }

    /// Takes out of `deposits` the largest ones, until the rest fit within the limit and on the disk.
    pub fn take_misfits(&self, deposits: &mut Vec<Deposit>) -> Result<Vec<Deposit>> {
        if deposits.is_empty() {
            return Ok(Vec::new());
        }
        let _held = self.lock()?;
        let used: u64 = self.batches()?.iter().flat_map(|batch| &batch.listing.items).map(|item| item.size).sum();
        let mut room = self.limit_bytes.saturating_sub(used);
        let mut disk = room_on_disk(&self.folder)?;
        deposits.sort_by_key(|deposit| deposit.size);
        let mut misfits = Vec::new();
        for deposit in std::mem::take(deposits) {
            let on_disk = if matches!(deposit.source, Source::Copy(_)) { 0 } else { deposit.size };
            if deposit.size <= room && on_disk <= disk {
                room -= deposit.size;
                disk -= on_disk;
                deposits.push(deposit);
            } else {
                misfits.push(deposit);
            }
        }
        Ok(misfits)
    }

    /// Stores the files, and returns once a power cut cannot lose them. It does not look at the limit.
    pub fn put(&self, mut deposits: Vec<Deposit>, why: &str) -> Result<()> {
        if deposits.is_empty() {
            return Ok(());
        }
        deposits.sort_by(|one, other| one.path.cmp(&other.path));
        let _held = self.lock()?;
        let counter = self.folder.join(COUNTER);
        let first: u64 = load_json(&counter)?.unwrap_or(1);
        save_json(&counter, &(first + deposits.len() as u64))?;
        let folder = self.folder.join(first.to_string());
        private_folder(&folder)?;
        let mut listing = Listing { at: now(), why: why.into(), items: Vec::new() };
        let mut written = Vec::new();
        for (number, deposit) in (first..).zip(deposits) {
            let target = folder.join(number.to_string());
            if let Err(error) = deposit.write_to(&target) {
                remove_tree(&folder)?;
                bail!("cannot put {} in the bin: {error}", deposit.path.display());
            }
            written.push(target);
            listing.items.push(StoredFile {
                number,
                path: deposit.path.into(),
                mode: deposit.mode,
                size: deposit.size,
            });
        }
        sync_files(&folder, &written)?;
        save_json(&folder.join(LISTING), &listing)
    }

    fn find(&self, id: &str) -> Result<FoundFile> {
        let number = number_of(id)?;
        let _held = self.lock()?;
        for Batch { folder, listing } in self.batches()? {
            if let Some(item) = listing.items.into_iter().find(|item| item.number == number) {
                return Ok(FoundFile { copy: folder.join(number.to_string()), item });
            }
        }
        bail!("nothing in the bin is called {id}; `ws bin ls` lists what is there")
    }

    /// Copies a file back to where it was, or to `to`. What is there now goes into the bin. Returns a report.
    pub fn restore(&self, id: &str, to: Option<&Path>) -> Result<String> {
        let FoundFile { copy, item } = self.find(id)?;
        let mut bytes = File::open(&copy).with_context(|| format!("cannot read {id}"))?;
        let mut path = PathBuf::from(&item.path);
        if let Some(to) = to {
            let name = path.file_name().unwrap_or_default().to_owned();
            path = ws_agent::files::paths::resolve(Path::new("/"), to)?;
            if path.is_dir() {
                path.push(name);
            }
        }
        let is_folder = no_follow::metadata(&path)?.is_some_and(|metadata| metadata.is_dir());
        ensure!(!is_folder, "{} is a folder now; use --to", path.display());
        let displaced = Deposit::of_file(&path)?;
        let mut text = format!("Restored {}.", path.display());
        if let Some(displaced) = displaced {
            self.put(vec![displaced], &format!("replaced by {id}"))?;
            text += " What was there is now in the bin.";
        }
        let draft = no_follow::draft_name();
        let written = match item.mode {
            Some(mode) => no_follow::put(&path, &draft, &mut bytes, Attributes { mode, owner: None }),
            None => no_follow::put_link(&path, &draft, &fs::read(&copy)?),
        };
        written.with_context(|| format!("cannot write {}", path.display()))?;
        Ok(text)
    }

    /// Deletes these for good, or with `None` everything. Returns how many went.
    pub fn delete(&self, ids: Option<&[String]>) -> Result<usize> {
        let mut numbers = Vec::new();
        for id in ids.unwrap_or_default() {
            numbers.push(self.find(id)?.item.number);
        }
        let _held = self.lock()?;
        let mut count = 0;
        for Batch { folder, mut listing } in self.batches()? {
            let is_named = |item: &mut StoredFile| ids.is_none() || numbers.contains(&item.number);
            let deleted: Vec<_> = listing.items.extract_if(.., is_named).collect();
            count += deleted.len();
            if listing.items.is_empty() {
                remove_tree(&folder)?;
            } else if !deleted.is_empty() {
                for item in deleted {
                    remove_tree(&folder.join(item.number.to_string()))?;
                }
                save_json(&folder.join(LISTING), &listing)?;
            }
        }
        Ok(count)
    }
}
