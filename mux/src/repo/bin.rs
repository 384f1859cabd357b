//! The bin: files that `ws` took out of a project, as plain copies that outlive their session.
//!
//! Each act gets a folder, named by its first id. It holds the files under their numbers, and `items.json`.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use ws_agent::event::{Millis, now};
use ws_agent::files::{self, Attributes};
use ws_pty::doorbell::private_folder;

use super::{load_json, lock, room_on_disk, save_json, sync_files};
use crate::view::BinItem;

const KEPT_FOR: Millis = 30 * 24 * 60 * 60 * 1000;
const LISTING: &str = "items.json";
/// Holds the next id, so that none is used twice.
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
    /// `None` for a link.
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
struct Batch {
    at: Millis,
    why: String,
    items: Vec<Stored>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Stored {
    number: u64,
    /// Bytes, since a name need not be text.
    path: OsString,
    mode: Option<u32>,
    size: u64,
}

impl Deposit {
    /// `None` where there is no file or link at `path`.
    pub fn of_file(path: &Path) -> io::Result<Option<Self>> {
        let Some(metadata) = files::metadata(path)? else { return Ok(None) };
        let (source, mode) = if metadata.is_symlink() {
            (Source::Bytes(path.read_link()?.as_os_str().as_bytes().into()), None)
        } else if metadata.is_file() {
            (Source::InPlace, Some(metadata.mode() & 0o7777))
        } else {
            return Ok(None);
        };
        Ok(Some(Self { path: path.into(), source, mode, size: metadata.len() }))
    }

    fn write_to(&self, target: &Path) -> io::Result<()> {
        let create = || File::options().write(true).create_new(true).mode(0o600).open(target);
        match &self.source {
            Source::Copy(copy) => fs::hard_link(copy, target).or_else(|_| fs::copy(copy, target).map(drop)),
            Source::InPlace => io::copy(&mut files::open(&self.path)?, &mut create()?).map(drop),
            Source::Bytes(bytes) => create()?.write_all(bytes),
        }
    }
}

fn number_of(id: &str) -> Result<u64> {
    let number = id.strip_prefix(['b', 'B']).and_then(|digits| digits.parse().ok());
    number.with_context(|| format!("nothing in the bin is called {id:?}; ids look like b4"))
}

impl Bin {
    fn lock(&self) -> Result<File> {
        private_folder(&self.folder).and_then(|()| lock(&self.folder)).context("cannot open the bin")
    }

    /// Oldest first. On the way it deletes those that have expired, and what a crash left unlisted.
    fn batches(&self) -> Result<Vec<(PathBuf, Batch)>> {
        let mut batches = Vec::new();
        for entry in fs::read_dir(&self.folder)? {
            let folder = entry?.path();
            if !folder.is_dir() {
                continue;
            }
            match load_json::<Batch>(&folder.join(LISTING)) {
                Ok(Some(batch)) if now() - batch.at <= KEPT_FOR => batches.push((folder, batch)),
                Ok(_) => ws_pty::remove_tree(&folder)?,
                // Its files are still there for a person to look through.
                Err(_) => {}
            }
        }
        batches.sort_by_key(|(_, batch)| batch.items.first().map(|item| item.number));
        Ok(batches)
    }

    pub fn expire(&self) -> Result<()> {
        if self.folder.exists() {
            let _held = self.lock()?;
            self.batches()?;
        }
        Ok(())
    }

    /// Newest first.
    pub fn list(&self) -> Result<Vec<BinItem>> {
        let _held = self.lock()?;
        let mut items = Vec::new();
        for (_, batch) in self.batches()?.into_iter().rev() {
            items.extend(batch.items.iter().map(|item| BinItem {
                id: format!("b{}", item.number),
                path: item.path.to_string_lossy().into(),
                at: batch.at,
                why: batch.why.clone(),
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
        let used: u64 = self.batches()?.iter().flat_map(|(_, batch)| &batch.items).map(|item| item.size).sum();
        let mut room = self.limit_bytes.saturating_sub(used);
        let mut disk = room_on_disk(&self.folder)?;
        deposits.sort_by_key(|deposit| deposit.size);
        let misfits = deposits.extract_if(.., |deposit| {
            let on_disk = if matches!(deposit.source, Source::Copy(_)) { 0 } else { deposit.size };
            let fits = deposit.size <= room && on_disk <= disk;
            if fits {
                room -= deposit.size;
                disk -= on_disk;
            }
            !fits
        });
        Ok(misfits.collect())
    }

    /// Returns once a power cut cannot lose them. It does not look at the limit.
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
        let mut batch = Batch { at: now(), why: why.into(), items: Vec::new() };
        let mut written = Vec::new();
        for (number, deposit) in (first..).zip(deposits) {
            let target = folder.join(number.to_string());
            if let Err(error) = deposit.write_to(&target) {
                ws_pty::remove_tree(&folder)?;
                bail!("cannot put {} in the bin: {error}", deposit.path.display());
            }
            written.push(target);
            batch.items.push(Stored { number, path: deposit.path.into(), mode: deposit.mode, size: deposit.size });
        }
        sync_files(&folder, &written)?;
        save_json(&folder.join(LISTING), &batch)
    }

    fn find(&self, id: &str) -> Result<(PathBuf, Stored)> {
        let number = number_of(id)?;
        let _held = self.lock()?;
        for (folder, batch) in self.batches()? {
            if let Some(item) = batch.items.into_iter().find(|item| item.number == number) {
                return Ok((folder.join(number.to_string()), item));
            }
        }
        bail!("nothing in the bin is called {id}; `ws bin ls` lists what is there")
    }

    /// Copies a file back to where it was, or to `to`. What is there now goes into the bin. Gives what to say.
    pub fn restore(&self, id: &str, to: Option<&Path>) -> Result<String> {
        let (copy, item) = self.find(id)?;
        let mut bytes = File::open(&copy).with_context(|| format!("cannot read {id}"))?;
        let mut path = PathBuf::from(&item.path);
        if let Some(to) = to {
            let name = path.file_name().unwrap_or_default().to_owned();
            path = ws_agent::place::resolve(Path::new("/"), to)?;
            if path.is_dir() {
                path.push(name);
            }
        }
        ensure!(!files::metadata(&path)?.is_some_and(|it| it.is_dir()), "{} is a folder now; use --to", path.display());
        let displaced = Deposit::of_file(&path)?;
        let mut text = format!("Restored {}.", path.display());
        if let Some(displaced) = displaced {
            self.put(vec![displaced], &format!("replaced by {id}"))?;
            text += " What was there is now in the bin.";
        }
        let draft = files::draft_name();
        match item.mode {
            Some(mode) => files::put(&path, &draft, &mut bytes, Attributes { mode, owner: None }),
            None => files::put_link(&path, &draft, &fs::read(&copy)?),
        }
        .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(text)
    }

    /// Deletes these for good, or with `None` everything. Gives how many went.
    pub fn delete(&self, ids: Option<&[String]>) -> Result<usize> {
        let mut numbers = Vec::new();
        for id in ids.unwrap_or_default() {
            numbers.push(self.find(id)?.1.number);
        }
        let _held = self.lock()?;
        let mut count = 0;
        for (folder, mut batch) in self.batches()? {
            let doomed: Vec<_> =
                batch.items.extract_if(.., |it| ids.is_none() || numbers.contains(&it.number)).collect();
            count += doomed.len();
            if batch.items.is_empty() {
                ws_pty::remove_tree(&folder)?;
            } else if !doomed.is_empty() {
                for item in doomed {
                    ws_pty::remove_tree(&folder.join(item.number.to_string()))?;
                }
                save_json(&folder.join(LISTING), &batch)?;
            }
        }
        Ok(count)
    }
}
