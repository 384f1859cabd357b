//! Copies of guarded files, named by their hashes.

use std::collections::HashMap;
use std::fs;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use tracing::debug;
use ws_log::access::FileVersion;
use ws_sys::files::no_follow::{self, Attributes};
use ws_sys::files::{self, FileId, Stamp, changed_at, private_folder, write_atomically};
use ws_sys::paths;
use ws_sys::paths::Canonical;
use ws_sys::shortage::is_shortage;

/// A larger file is known by its stamp alone, and cannot be put back.
const MAX_BYTES: u64 = 8 << 20;

/// A second write within one tick of the kernel's clock would leave a file's stamp as it is.
const CLOCK_TICK_MILLIS: i64 = 20;

pub struct Versions {
    folder: PathBuf,
    last_read: HashMap<PathBuf, Reading>,
}

/// A file need not be read again while it has this stamp.
struct Reading {
    stamp: Stamp,
    version: FileVersion,
}

/// Stands in for the hash of a file that cannot be read, and changes when the file does.
///
/// The guard stores it, so the text that is hashed must stay as it is.
fn hash_of_unread(metadata: &fs::Metadata) -> String {
    let changed = changed_at(metadata);
    let inode = FileId::of(metadata).number();
    ws_agent::sha256(format!("unread ({inode}, {}, {})", changed.seconds, changed.nanoseconds).as_bytes())
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    no_follow::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES { Err(ErrorKind::FileTooLarge.into()) } else { Ok(bytes) }
}

impl Versions {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, last_read: HashMap::new() }
    }

    /// Reads what is at `path` now, and keeps a copy.
    ///
    /// Returns `None` where that is no file and no link, or lies behind a link.
    pub fn of(&mut self, path: &Path) -> io::Result<Option<FileVersion>> {
        let Some(found) = path.symlink_metadata().ok().filter(|found| found.is_file() || found.is_symlink()) else {
            self.last_read.remove(path);
            return Ok(None);
        };
        let stamp = Stamp::of(&found);
        if let Some(reading) = self.last_read.get(path)
            && reading.stamp == stamp
        {
            return Ok(Some(reading.version.clone()));
        }
        if path.parent().is_some_and(|folder| folder.canonical().is_ok_and(|real| real != folder)) {
            return Ok(None);
        }
        let bytes = if found.is_symlink() { path.read_link().map(paths::into_vec) } else { read(path) };
        let sha256 = match bytes {
            Ok(bytes) => self.keep(&bytes)?,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Err(error) if is_shortage(&error) => return Err(error),
            Err(error) => {
                debug!(%error, "a guarded file cannot be read");
                hash_of_unread(&found)
            }
        };
        let mode = if found.is_file() { Some(files::mode(&found) & 0o777) } else { None };
        let version = FileVersion { sha256, mode };
        if ws_log::event::now() - changed_at(&found).millis() > CLOCK_TICK_MILLIS {
            self.last_read.insert(path.into(), Reading { stamp, version: version.clone() });
        }
        Ok(Some(version))
    }

    fn keep(&self, bytes: &[u8]) -> io::Result<String> {
        let sha256 = ws_agent::sha256(bytes);
        if !self.folder.join(&sha256).exists() {
            private_folder(&self.folder)?;
            write_atomically(&self.folder.join(&sha256), bytes)?;
        }
        Ok(sha256)
    }

    /// A copy that a power cut has spoilt counts as none.
    pub fn bytes(&self, version: &FileVersion) -> Option<Vec<u8>> {
        fs::read(self.folder.join(&version.sha256)).ok().filter(|bytes| ws_agent::sha256(bytes) == version.sha256)
    }

    pub fn text_for_diff(&self, version: Option<&FileVersion>) -> String {
        let Some(version) = version else { return String::new() };
        let Some(bytes) = self.bytes(version) else { return "(it cannot be shown)\n".into() };
        match version.mode {
            None => format!("(a link to {})\n", String::from_utf8_lossy(&bytes)),
            Some(mode) if mode & 0o111 != 0 => format!("(executable)\n{}", String::from_utf8_lossy(&bytes)),
            Some(_) => String::from_utf8_lossy(&bytes).into_owned(),
        }
    }

    /// Writes `version` to `path`, or with `None` deletes what is there.
    pub fn put(&self, path: &Path, version: Option<&FileVersion>) -> io::Result<()> {
        let Err(error) = self.put_once(path, version) else { return Ok(()) };
        // A command can make the folder read-only, to keep its file there.
        if error.kind() == ErrorKind::PermissionDenied
            && let Some(folder) = path.parent()
        {
            no_follow::set_folder_mode(folder, files::mode(&folder.metadata()?) | 0o700)?;
            return self.put_once(path, version);
        }
        if error.kind() == ErrorKind::NotFound && version.is_none() {
            return Ok(());
        }
        Err(error)
    }

    fn put_once(&self, path: &Path, version: Option<&FileVersion>) -> io::Result<()> {
        let Some(version) = version else { return no_follow::remove(path) };
        let bytes = self.bytes(version).ok_or_else(|| io::Error::other("no copy of it was kept"))?;
        match version.mode {
            Some(mode) => {
                no_follow::put(path, &no_follow::draft_name(), &mut &bytes[..], Attributes { mode, owner: None })
            }
            None => no_follow::put_link(path, &no_follow::draft_name(), &bytes),
        }
    }
}
