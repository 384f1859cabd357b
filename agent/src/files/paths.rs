//! Which project a folder is in, which files that has, and where paths really lead.

use std::io;
use std::path::{Component, Path, PathBuf};

use ws_log::place::Place;
use ws_sys::System;
use ws_sys::paths::{Canonical, ensure_literal, with_slashes};

const MAX_LINKS: usize = 40;
/// Everyone writes to these, so they are never a project.
const SHARED_FOLDERS: &[&str] = &["/tmp", "/private/tmp"];
/// APFS shows its data both at the root and below this.
const DATA_VOLUME: &str = "/System/Volumes/Data";

/// The project is the git root, or else the folder itself, unless that is `home` or above it.
pub fn find_place(cwd: &Path, home: Option<&Path>) -> io::Result<Place> {
    let cwd = cwd.canonical()?;
    let home = home.and_then(|home| home.canonical().ok()).unwrap_or_else(|| "/".into());
    let mut project = None;
    for folder in cwd.ancestors() {
        if home.starts_with(folder) || SHARED_FOLDERS.iter().any(|shared| folder == Path::new(shared)) {
            break;
        }
        if folder.join(".git").exists() {
            project = Some(folder.into());
            break;
        }
        if project.is_none() {
            project = Some(folder.into());
        }
    }
    Ok(Place { cwd, project, worktree: None })
}

/// The files below a folder that git does not ignore, by their paths from there.
pub fn files_in(folder: &Path) -> impl Iterator<Item = String> {
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.hidden(false).require_git(false).filter_entry(|entry| entry.file_name() != ".git");
    let files = walk.build().flatten().filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
    files.filter_map(move |entry| with_slashes(entry.path().strip_prefix(folder).ok()?).into_string().ok())
}

/// Where `path` really leads, whether or not it exists yet.
pub fn resolve(cwd: &Path, path: &Path) -> io::Result<PathBuf> {
    resolve_with(cwd, path, Path::to_owned)
}

/// Does what [`resolve`] does, in a view of the files where `on_host` says what lies behind each path.
pub(crate) fn resolve_with(cwd: &Path, path: &Path, on_host: impl Fn(&Path) -> PathBuf) -> io::Result<PathBuf> {
    ensure_literal(path, cwd)?;
    let mut path = cwd.join(path);
    'links: for _ in 0..MAX_LINKS {
        let mut resolved = PathBuf::new();
        let mut parts = path.components();
        while let Some(part) = parts.next() {
            if part == Component::ParentDir {
                resolved.pop();
            } else {
                resolved.push(part);
            }
            if let Ok(target) = on_host(&resolved).read_link() {
                path = resolved.with_file_name("").join(target).join(parts.as_path());
                continue 'links;
            }
        }
        return Ok(if System::is_linux() { resolved } else { as_the_disk_spells_it(&resolved) });
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

/// Neither APFS nor NTFS minds letter case. One shows its data under two paths, and the other has short names such as
/// `GIT~1`. A guard has to see the one true spelling.
fn as_the_disk_spells_it(path: &Path) -> PathBuf {
    let mut real = path.to_owned();
    for ancestor in path.ancestors() {
        if let Ok(existing) = ancestor.canonical()
            && let Ok(rest) = path.strip_prefix(ancestor)
        {
            real = existing.iter().chain(rest).collect();
            break;
        }
    }
    match real.strip_prefix(DATA_VOLUME) {
        Ok(rest) => Path::new("/").join(rest),
        Err(_) => real,
    }
}
