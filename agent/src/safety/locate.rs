//! Finding the paths and programs that settings and variables name.

use std::fs::{self, DirEntry};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tracing::debug;
use ws_sys::paths::Canonical;

use super::Env;

/// Turns a path as a person wrote it into a whole one. `~` is the home folder, and a relative path starts in `base`.
pub fn expand(text: &str, home: Option<&Path>, base: &Path) -> PathBuf {
    if let Some(home) = home
        && let Ok(rest) = Path::new(text).strip_prefix("~")
    {
        return home.join(rest);
    }
    let mut path = base.to_owned();
    for part in Path::new(text) {
        // `base` has no links in it, so a leading `..` can be taken at its word.
        if part == ".." && path.parent().is_some() {
            path.pop();
        } else {
            path.push(part);
        }
    }
    path
}

/// Returns where the home folder really is. A home at the root of the disk counts as none.
pub fn home_folder(env: &Env) -> Option<PathBuf> {
    let home = Path::new(env.get("HOME")?).canonical().ok()?;
    if home.parent().is_some() { Some(home) } else { None }
}

/// Returns the path that a variable holds, or the first of its list. Tools also take its name in upper case.
pub fn path_in_variable(variable: &str, env: &Env) -> Option<PathBuf> {
    let list = env.get(variable).or_else(|| env.get(&variable.to_uppercase()))?;
    std::env::split_paths(list).next().filter(|path| path.is_absolute())
}

/// The folders of the `PATH` in `env`, as they are written.
pub fn search_path(env: &Env) -> Vec<PathBuf> {
    std::env::split_paths(env.get("PATH").map_or("", String::as_str)).collect()
}

/// Where a tool keeps something: where a variable says, or else at a usual place.
#[derive(Clone, Copy)]
pub struct Location {
    variable: Option<&'static str>,
    /// The usual place, from the home folder.
    in_home: Option<&'static str>,
}

impl Location {
    pub const fn new(variable: &'static str, in_home: &'static str) -> Self {
        Self { variable: Some(variable), in_home: Some(in_home) }
    }

    pub const fn in_home(in_home: &'static str) -> Self {
        Self { variable: None, in_home: Some(in_home) }
    }

    pub const fn in_variable(variable: &'static str) -> Self {
        Self { variable: Some(variable), in_home: None }
    }

    pub fn find(self, env: &Env) -> Option<PathBuf> {
        if let Some(variable) = self.variable
            && let Some(moved) = path_in_variable(variable, env)
        {
            return Some(moved);
        }
        Some(Path::new(env.get("HOME")?).join(self.in_home?))
    }
}

pub fn find_program(name: &str, folders: &[PathBuf]) -> Result<String> {
    let found = which::which_in(name, std::env::join_paths(folders).ok(), "/");
    Ok(found.ok().with_context(|| format!("{name} is not installed"))?.display().to_string())
}

/// Lists as much of a folder as can be read. A missing folder counts as empty.
pub fn readable_entries(folder: &Path) -> Vec<DirEntry> {
    match fs::read_dir(folder) {
        Ok(entries) => entries.flatten().collect(),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Vec::new(),
        Err(error) => {
            debug!(%error, "a folder cannot be listed");
            Vec::new()
        }
    }
}
