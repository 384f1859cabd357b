//! Git in the sandbox: commits work, and what would make the person's own git run a program stays read-only.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tracing::debug;
use ws_pty::relay::Door;
use ws_sys::files::no_follow;
use ws_sys::paths::Canonical;
use ws_sys::{System, paths};

use super::{Access, Confinement};
use crate::safety::locate::readable_entries;
use crate::safety::network::transfer::{DOOR_VARIABLE, GIT, HELPER, REPOSITORY_VARIABLE};
use ws_log::place::Place;

/// Where a worktree's private git folder shows the real one, read-only.
pub const REAL_REPOSITORY: &str = "real";
/// What the private folder takes from the real one as it is.
const SHOWN_AS_THEY_ARE: &[&str] = &["HEAD", "config", "hooks", "info", "modules", "shallow", "worktrees"];

/// Where a checkout keeps its history.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Repository {
    /// This folder holds the checkout's own `HEAD` and index.
    pub own: PathBuf,
    /// This folder holds what it shares with other worktrees.
    pub common: PathBuf,
}

impl Repository {
    /// A `.git` file could name any folder, so that folder has to name the checkout back.
    pub fn of(checkout: &Path) -> Option<Self> {
        let dot_git = checkout.join(".git");
        if fs::symlink_metadata(&dot_git).ok()?.is_dir() {
            return Some(Self { own: dot_git.clone(), common: dot_git });
        }
        let read = |file: &Path| if file.is_file() { fs::read_to_string(file).ok() } else { None };
        let own = checkout.join(read(&dot_git)?.strip_prefix("gitdir:")?.trim()).canonical().ok()?;
        if checkout.ancestors().skip(1).any(|outer| own.starts_with(outer.join(".git/modules"))) {
            return Some(Self { common: own.clone(), own });
        }
        let named = own.join(read(&own.join("gitdir"))?.trim()).canonical().ok()?;
        let common = own.parent().filter(|folder| folder.ends_with("worktrees"))?.parent()?.into();
        if named == dot_git { Some(Self { own, common }) } else { None }
    }

    /// Whether a sandbox can be given a private folder in the place of the one that it shares. That takes a mount, and
    /// refs that are files.
    pub fn can_be_private(&self) -> bool {
        System::is_linux() && self.own != self.common && !self.common.join("reftable").exists()
    }
}

impl Confinement {
    pub(super) fn share_repository(&mut self, place: &Place, access: Access, private: Option<PathBuf>) {
        let Some(checkout) = &place.project else { return };
        let Some(Repository { own, common }) = Repository::of(checkout) else { return };
        if let Some(private) = private
            && access == Access::Write
        {
            self.stand_in(common.clone(), private, Access::Write);
            self.stand_in(common.join(REAL_REPOSITORY), common.clone(), Access::Read);
            for path in SHOWN_AS_THEY_ARE.iter().map(|name| common.join(name)).filter(|path| path.exists()) {
                self.paths.insert(path, Access::Read);
            }
            self.git_configs.push(common.join("config"));
        } else {
            self.grant(&common, access);
            self.protect_repository(&common, 0);
            if own != common {
                for name in ["HEAD", "index"] {
                    self.protect(&common.join(name));
                }
            }
        }
        if own != common {
            self.protect(&checkout.join(".git"));
            self.grant(&own, access);
            for name in ["commondir", "gitdir", "config.worktree"] {
                self.protect(&own.join(name));
            }
        }
    }

    fn protect_repository(&mut self, folder: &Path, depth: usize) {
        const MAX_SUBMODULE_DEPTH: usize = 8;
        if folder.join("HEAD").exists() {
            for name in ["hooks", "worktrees"] {
                // Only what exists can be made read-only.
                if let Err(error) = fs::create_dir(folder.join(name))
                    && error.kind() != ErrorKind::AlreadyExists
                {
                    debug!(%error, name, "a folder of a repository cannot be made");
                }
                self.protect(&folder.join(name));
            }
            let config = self.protect(&folder.join("config"));
            self.git_configs.extend(config);
            self.protect(&folder.join("config.worktree"));
        }
        if depth >= MAX_SUBMODULE_DEPTH {
            return;
        }
        // A folder with no `HEAD` is part of a submodule's path.
        let inner = if folder.join("HEAD").exists() { folder.join("modules") } else { folder.into() };
        for entry in readable_entries(&inner) {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                self.protect_repository(&entry.path(), depth + 1);
            }
        }
    }

    /// Puts `ws` before git on the `PATH`. Call it only for a repository with a remote, since it costs every git a moment.
    pub fn offer_transfers(&mut self, door: &Path) -> Result<()> {
        let Some(repository) = self.project.as_deref().and_then(Repository::of) else { return Ok(()) };
        let folder = door.join(GIT);
        let program = Door::program(door);
        for name in [GIT, HELPER] {
            let link = folder.join(name);
            if !link.read_link().is_ok_and(|target| target == program) {
                no_follow::put_link(&link, &no_follow::draft_name(), paths::as_bytes(&program))?;
            }
        }
        self.show_door(door)?;
        let path = self.env.get("PATH").map_or("/usr/bin:/bin", String::as_str);
        self.env.insert("PATH".into(), format!("{}:{path}", folder.display()));
        self.env.insert(DOOR_VARIABLE.into(), door.display().to_string());
        self.env.insert(REPOSITORY_VARIABLE.into(), repository.own.display().to_string());
        Ok(())
    }
}
