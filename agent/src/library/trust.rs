//! Trust is by content: `ws` keeps a copy of what the person agreed to, and uses a file only while it is the same.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::Library;

/// These can hold anything, so they always need trust.
const GUARDED: &[&str] = &[".agents/config.toml", crate::mcp::PROJECT_FILE];

/// One project's copies.
#[derive(Clone)]
pub struct Trust(pub PathBuf);

impl Trust {
    fn copy_of(&self, name: &Path) -> PathBuf {
        self.0.join(crate::sha256(name.as_os_str().as_bytes()))
    }

    pub fn covers(&self, name: &Path, text: &str) -> bool {
        std::fs::read_to_string(self.copy_of(name)).is_ok_and(|trusted| trusted == text)
    }

    pub fn require(&self, name: &Path, text: &str) -> Result<()> {
        ensure!(self.covers(name, text), "{} is not trusted; /trust or `ws trust` shows it", name.display());
        Ok(())
    }

    pub fn grant(&self, name: &Path, text: &str) -> Result<()> {
        ws_pty::doorbell::private_folder(&self.0)?;
        Ok(ws_pty::write_atomically(&self.copy_of(name), text.as_bytes())?)
    }
}

impl Library {
    /// The project's files that need trust and lack it, each by its path in the project, with its text.
    pub fn untrusted(&self) -> Vec<(PathBuf, String)> {
        let with_text = |name: PathBuf| Some((self.project_file(&name).ok()??, name)).map(|(text, name)| (name, text));
        let yaml = |folder| self.project_yaml(folder).into_iter().filter_map(|(_, name)| with_text(name));
        let roles = yaml(super::roles::FOLDER).filter(|(name, text)| self.role_needs_trust(name, text));
        let workflows = yaml(crate::workflow::FOLDER).filter(|(_, text)| crate::workflow::needs_trust(text));
        let files = GUARDED.iter().filter_map(|name| with_text(name.into())).chain(roles).chain(workflows);
        files.filter(|(name, text)| !self.trust.covers(name, text)).chain(self.withheld_imports()).collect()
    }
}
