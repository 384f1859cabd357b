//! The folders that an agent can write to, in which no link and no program can be trusted.

use std::path::{Path, PathBuf};

use ws_sys::paths::Canonical;

use super::{SandboxConfig, base_folder};
use crate::safety::Env;
use crate::safety::locate::{expand, home_folder, search_path};
use ws_log::place::Place;

#[derive(Clone, Debug)]
pub(super) struct Writable {
    /// These are the project, and what the config makes writable.
    pub folders: Vec<PathBuf>,
    /// The project that a worktree came from, where other agents can write.
    pub home_project: Option<PathBuf>,
}

impl Writable {
    pub fn new(place: &Place, env: &Env, config: &SandboxConfig) -> Self {
        let home = home_folder(env);
        let mut folders = Vec::from_iter(place.project.clone());
        for text in &config.writable {
            folders.push(expand(text, home.as_deref(), base_folder(place)));
        }
        Self { folders, home_project: place.home_project().map(Into::into) }
    }

    /// Tells whether an agent could have made a link of `path`. Following that would show what is hidden.
    pub fn is_agent_controlled(&self, path: &Path) -> bool {
        let is_below = |root: &PathBuf| path.starts_with(root) && path != root;
        !path.is_absolute() || self.folders.iter().any(is_below) || self.home_project.as_ref().is_some_and(is_below)
    }

    /// Tells whether no agent can change `path`, or what it leads to.
    pub fn is_trusted(&self, path: &Path) -> bool {
        !self.is_agent_controlled(path)
            && !path.canonical().is_ok_and(|real| self.is_agent_controlled(&real) || self.folders.contains(&real))
    }
}

/// The folders of the session's `PATH` that no agent can write to, and then the system's.
pub fn trusted_path(place: &Place, env: &Env, config: &SandboxConfig) -> Vec<PathBuf> {
    let writable = Writable::new(place, env, config);
    let mut folders = search_path(env);
    folders.retain(|folder| writable.is_trusted(folder));
    // On Windows, any user could make these folders.
    if !ws_sys::System::is_windows() {
        folders.extend(["/usr/bin", "/bin"].map(PathBuf::from));
    }
    folders
}
