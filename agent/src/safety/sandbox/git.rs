//! Git in the sandbox: commits work, and what would make the person's own git run a program stays read-only.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Access, Confinement};
use crate::place::Place;

/// Where a worktree's private git folder shows the real one, read-only.
pub const REAL_REPOSITORY: &str = "real";
/// What the private folder takes from the real one as it is.
const SHOWN_AS_THEY_ARE: &[&str] = &["HEAD", "config", "hooks", "info", "modules", "shallow", "worktrees"];

/// Where a checkout keeps its history.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Repository {
    /// Its own `HEAD` and index.
    pub own: PathBuf,
    /// What it shares with other worktrees.
    pub common: PathBuf,
}

impl Repository {
    /// A `.git` file could name any folder, so that folder has to name the checkout back.
    pub fn of(checkout: &Path) -> Option<Self> {
        let dot_git = checkout.join(".git");
        if fs::symlink_metadata(&dot_git).ok()?.is_dir() {
            return Some(Self { own: dot_git.clone(), common: dot_git });
        }
        let read = |file: &Path| file.is_file().then(|| fs::read_to_string(file).ok())?;
        let own = checkout.join(read(&dot_git)?.strip_prefix("gitdir:")?.trim()).canonicalize().ok()?;
        if checkout.ancestors().skip(1).any(|outer| own.starts_with(outer.join(".git/modules"))) {
            return Some(Self { common: own.clone(), own });
        }
        let named = own.join(read(&own.join("gitdir"))?.trim()).canonicalize().ok()?;
        let common = own.parent().filter(|folder| folder.ends_with("worktrees"))?.parent()?.into();
        (named == dot_git).then_some(Self { own, common })
    }

    /// Whether a sandbox can be given a private folder in the place of the one that it shares. That takes a mount, and
    /// refs that are files.
    pub fn can_be_private(&self) -> bool {
        cfg!(target_os = "linux") && self.own != self.common && !self.common.join("reftable").exists()
    }
}

fn subfolders(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir()))
        .map(|it| it.path())
}

impl Confinement {
    pub(super) fn share_repository(&mut self, place: &Place, access: Access, private: Option<PathBuf>) {
        let Some(checkout) = &place.project else { return };
        let Some(Repository { own, common }) = Repository::of(checkout) else { return };
        if let Some(private) = private.filter(|_| access == Access::Write) {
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
                _ = fs::create_dir(folder.join(name));
                self.protect(&folder.join(name));
            }
            let config = self.protect(&folder.join("config"));
            self.git_configs.extend(config);
            self.protect(&folder.join("config.worktree"));
        }
        let inner = if folder.join("HEAD").exists() { folder.join("modules") } else { folder.into() };
        subfolders(&inner)
            .filter(|_| depth < MAX_SUBMODULE_DEPTH)
            .for_each(|module| self.protect_repository(&module, depth + 1));
    }
}
