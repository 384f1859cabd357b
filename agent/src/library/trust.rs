//! Trust is by content: `ws` keeps a copy of what the person agreed to, and uses a file only while it is the same.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use ws_sys::files::{private_folder, write_atomically};

use super::{Library, MCP_FILE, hook_files, roles, workflows};
use crate::files::sha256;

/// These can hold anything, so they always need trust.
const GUARDED: &[&str] = &[".agents/config.toml", MCP_FILE];

/// The folder of one project's copies.
#[derive(Clone)]
pub struct Trust(pub PathBuf);

impl Trust {
    fn copy_of(&self, name: &Path) -> PathBuf {
        self.0.join(sha256(ws_sys::paths::as_bytes(name)))
    }

    pub fn covers(&self, name: &Path, text: &str) -> bool {
        std::fs::read_to_string(self.copy_of(name)).is_ok_and(|trusted| trusted == text)
    }

    pub fn require(&self, name: &Path, text: &str) -> Result<()> {
        ensure!(self.covers(name, text), "{} is not trusted; /trust or `ws trust` shows it", name.display());
        Ok(())
    }

    pub fn grant(&self, name: &Path, text: &str) -> Result<()> {
        private_folder(&self.0)?;
        Ok(write_atomically(&self.copy_of(name), text.as_bytes())?)
    }
}

impl Library {
    /// The project's files that need trust and lack it, each by its path in the project, with its text.
    pub fn untrusted(&self) -> Vec<(PathBuf, String)> {
        let mut untrusted = Vec::new();
        let mut consider = |name: PathBuf, needs_trust: &dyn Fn(&Path, &str) -> bool| {
            // A file that cannot be read cannot be used either, and using it reports why.
            if let Ok(Some(text)) = self.project_file(&name)
                && needs_trust(&name, &text)
                && !self.trust.covers(&name, &text)
            {
                untrusted.push((name, text));
            }
        };
        for name in GUARDED {
            consider(name.into(), &|_, _| true);
        }
        for (_, name) in self.project_yaml(roles::FOLDER) {
            consider(name, &|name, text| self.role_needs_trust(name, text));
        }
        for (_, name) in self.project_yaml(workflows::FOLDER) {
            consider(name, &|_, text| workflows::needs_trust(text));
        }
        for name in hook_files::PROJECT_FILES {
            consider(name.into(), &|_, text| hook_files::has_hooks(text));
        }
        untrusted.extend(self.withheld_imports());
        untrusted
            .extend(self.skills_with_shell_lines().into_iter().filter(|(name, text)| !self.trust.covers(name, text)));
        untrusted
    }
}
