//! Where a session works, and where paths really lead.

use std::io;
use std::path::{Component, Path, PathBuf};

pub use ws_log::place::{Place, Worktree};

/// The project is the git root, or else the folder itself, unless that is `home` or above it.
pub fn find(cwd: &Path, home: Option<&Path>) -> io::Result<Place> {
    let cwd = cwd.canonicalize()?;
    let home = home.and_then(|home| home.canonicalize().ok()).unwrap_or_else(|| "/".into());
    let is_shared = |folder: &Path| ["/tmp", "/private/tmp"].map(Path::new).contains(&folder);
    let mut candidates =
        cwd.ancestors().take_while(|folder| !home.starts_with(folder) && !is_shared(folder)).peekable();
    let own = candidates.peek().copied();
    let project = candidates.find(|folder| folder.join(".git").exists()).or(own).map(Into::into);
    Ok(Place { cwd, project, worktree: None })
}

/// The files below a folder that git does not ignore, by their paths from there.
pub fn files_in(folder: &Path) -> impl Iterator<Item = String> {
    let mut walk = ignore::WalkBuilder::new(folder);
    let entries =
        walk.hidden(false).require_git(false).filter_entry(|entry| entry.file_name() != ".git").build().flatten();
    let files = entries.filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
    files.filter_map(move |entry| Some(entry.path().strip_prefix(folder).ok()?.to_str()?.into()))
}

/// Where `path` really leads, whether or not it exists yet.
pub fn resolve(cwd: &Path, path: &Path) -> io::Result<PathBuf> {
    resolve_with(cwd, path, Path::to_owned)
}

/// APFS minds no letter case, and shows its data under two paths. A guard has to see the one true spelling.
fn as_the_disk_spells_it(path: &Path) -> PathBuf {
    let with_rest =
        |top: &Path| Some(top.canonicalize().ok()?.iter().chain(path.strip_prefix(top).ok()?).collect::<PathBuf>());
    let real = path.ancestors().find_map(with_rest).unwrap_or(path.into());
    real.strip_prefix("/System/Volumes/Data").map_or(real.clone(), |rest| Path::new("/").join(rest))
}

/// The same, in a view of the files where `on_host` says what lies behind each path.
pub(crate) fn resolve_with(cwd: &Path, path: &Path, on_host: impl Fn(&Path) -> PathBuf) -> io::Result<PathBuf> {
    const MAX_LINKS: usize = 40;
    let mut path = cwd.join(path);
    'links: for _ in 0..MAX_LINKS {
        let (mut resolved, mut parts) = (PathBuf::new(), path.components());
        while let Some(part) = parts.next() {
            match part {
                Component::ParentDir => _ = resolved.pop(),
                _ => resolved.push(part),
            }
            if let Ok(target) = on_host(&resolved).read_link() {
                path = resolved.with_file_name("").join(target).join(parts.as_path());
                continue 'links;
            }
        }
        return Ok(if cfg!(target_os = "macos") { as_the_disk_spells_it(&resolved) } else { resolved });
    }
    Err(io::Error::other("too many levels of symbolic links"))
}
