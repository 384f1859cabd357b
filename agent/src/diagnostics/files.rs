//! Which of a project's files have changed since a server last heard. Left to itself it would judge by old ones.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::files::paths::files_in;

const MAX_FILES: usize = 50_000;
/// When one of these changes, so have dependencies or settings that a server reads only at its start.
const SET_UP: &[&str] = &[
    "package.json",
    "package-lock.json",
    "pnpm-lock.yaml",
    "yarn.lock",
    "pyproject.toml",
    "pyrightconfig.json",
    "requirements.txt",
    "uv.lock",
    "Cargo.toml",
    "go.mod",
    "compile_commands.json",
];
/// Git ignores these, and their own times show that a package has come or gone.
const PACKAGE_FOLDERS: &[&str] = &["node_modules", ".venv/lib", "venv/lib"];

/// The protocol's numbers for what has happened to a file.
#[derive(Clone, Copy)]
pub enum FileChangeType {
    Created = 1,
    Changed = 2,
    Deleted = 3,
}

#[derive(Default)]
pub struct Stamps {
    files: HashMap<PathBuf, Option<SystemTime>>,
    set_up: HashMap<PathBuf, Option<SystemTime>>,
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.symlink_metadata().ok()?.modified().ok()
}

impl Stamps {
    pub fn of(root: &Path) -> Self {
        let mut stamps = Self::default();
        for path in files_in(root).take(MAX_FILES).map(|file| root.join(file)) {
            let is_set_up = SET_UP.iter().any(|name| path.ends_with(name));
            let time = modified(&path);
            if is_set_up { &mut stamps.set_up } else { &mut stamps.files }.insert(path, time);
        }
        for folder in PACKAGE_FOLDERS.iter().map(|folder| root.join(folder)) {
            let mut packages = folder.clone();
            // Python's are in `lib/pythonX.Y/site-packages`.
            if folder.ends_with("lib")
                && let Some(version) = crate::safety::locate::readable_entries(&folder).first()
            {
                packages = version.path().join("site-packages");
            }
            stamps.set_up.insert(folder, modified(&packages));
        }
        stamps
    }

    pub fn has_set_up_of(&self, earlier: &Self) -> bool {
        self.set_up == earlier.set_up
    }

    pub fn changes_since(&self, earlier: &Self) -> Vec<(PathBuf, FileChangeType)> {
        let mut changes = Vec::new();
        for (path, time) in &self.files {
            match earlier.files.get(path) {
                None => changes.push((path.clone(), FileChangeType::Created)),
                Some(then) if then != time => changes.push((path.clone(), FileChangeType::Changed)),
                Some(_) => {}
            }
        }
        let deleted = earlier.files.keys().filter(|path| !self.files.contains_key(*path));
        changes.extend(deleted.map(|path| (path.clone(), FileChangeType::Deleted)));
        changes
    }
}
