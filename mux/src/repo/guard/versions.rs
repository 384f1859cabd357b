//! Copies of guarded files, named by their hashes.

use std::collections::HashMap;
use std::fs;
use std::io::{self, ErrorKind, Read};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use ws_agent::access::FileVersion;
use ws_agent::files::{self, Attributes};
use ws_pty::doorbell::private_folder;

/// A larger file is known by its stamp alone, and cannot be put back.
const MAX_BYTES: u64 = 8 << 20;

/// The inode and the time of its last change, which no program can set.
type Stamp = (u64, i64, i64);

pub struct Versions {
    folder: PathBuf,
    last_read: HashMap<PathBuf, (Stamp, FileVersion)>,
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    files::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES { Err(ErrorKind::FileTooLarge.into()) } else { Ok(bytes) }
}

impl Versions {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, last_read: HashMap::new() }
    }

    /// What is at `path` now, of which a copy is kept. `None` where that is no file and no link, or lies behind a link.
    pub fn of(&mut self, path: &Path) -> io::Result<Option<FileVersion>> {
        let Some(found) = path.symlink_metadata().ok().filter(|found| found.is_file() || found.is_symlink()) else {
            self.last_read.remove(path);
            return Ok(None);
        };
        let stamp = (found.ino(), found.ctime(), found.ctime_nsec());
        if let Some((_, version)) = self.last_read.get(path).filter(|(then, _)| *then == stamp) {
            return Ok(Some(version.clone()));
        }
        if path.parent().is_some_and(|folder| folder.canonicalize().is_ok_and(|real| real != folder)) {
            return Ok(None);
        }
        let bytes = if found.is_symlink() {
            path.read_link().map(|target| target.into_os_string().into_vec())
        } else {
            read(path)
        };
        let sha256 = match bytes {
            Ok(bytes) => self.keep(&bytes)?,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Err(error) if ws_pty::shortage::is_shortage(&error) => return Err(error),
            Err(_) => ws_agent::sha256(format!("unread {stamp:?}").as_bytes()),
        };
        let version = FileVersion { sha256, mode: found.is_file().then(|| found.mode() & 0o777) };
        // A second write within one tick of the kernel's clock would leave the stamp as it is.
        if ws_agent::event::now() - (stamp.1 * 1000 + stamp.2 / 1_000_000) > 20 {
            self.last_read.insert(path.into(), (stamp, version.clone()));
        }
        Ok(Some(version))
    }

    fn keep(&self, bytes: &[u8]) -> io::Result<String> {
        let sha256 = ws_agent::sha256(bytes);
        if !self.folder.join(&sha256).exists() {
            private_folder(&self.folder)?;
            ws_pty::write_atomically(&self.folder.join(&sha256), bytes)?;
        }
        Ok(sha256)
    }

    /// A copy that a power cut has spoilt counts as none.
    pub fn bytes(&self, version: &FileVersion) -> Option<Vec<u8>> {
        fs::read(self.folder.join(&version.sha256)).ok().filter(|bytes| ws_agent::sha256(bytes) == version.sha256)
    }

    /// For a diff.
    pub fn words(&self, version: Option<&FileVersion>) -> String {
        let Some(version) = version else { return String::new() };
        let Some(bytes) = self.bytes(version) else { return "(it cannot be shown)\n".into() };
        match version.mode {
            None => format!("(a link to {})\n", String::from_utf8_lossy(&bytes)),
            Some(mode) if mode & 0o111 != 0 => format!("(executable)\n{}", String::from_utf8_lossy(&bytes)),
            Some(_) => String::from_utf8_lossy(&bytes).into_owned(),
        }
    }

    /// With `None`, deletes what is there.
    pub fn put(&self, path: &Path, version: Option<&FileVersion>) -> io::Result<()> {
        let change = || {
            let Some(version) = version else { return files::remove(path) };
            let bytes = self.bytes(version).ok_or_else(|| io::Error::other("no copy of it was kept"))?;
            match version.mode {
                Some(mode) => files::put(path, &files::draft_name(), &mut &bytes[..], Attributes { mode, owner: None }),
                None => files::put_link(path, &files::draft_name(), &bytes),
            }
        };
        match (change(), path.parent()) {
            // A command can make the folder read-only, to keep its file there.
            (Err(error), Some(folder)) if error.kind() == ErrorKind::PermissionDenied => {
                files::set_folder_mode(folder, folder.metadata()?.mode() | 0o700).and_then(|()| change())
            }
            (Err(error), _) if error.kind() == ErrorKind::NotFound && version.is_none() => Ok(()),
            (changed, _) => changed,
        }
    }
}
