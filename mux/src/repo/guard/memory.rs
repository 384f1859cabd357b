//! What the guard knows of a checkout: the agreed version of each guarded file, and what the sandboxes may do.
//!
//! It is stored, since commands outlive the server.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use ws_log::access::FileVersion;
use ws_sys::files::FileId;

use super::commits::KnownCommits;

/// What the sandboxes that are at work in the checkout protect by themselves, and what they are allowed.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SandboxRules {
    pub read_only: Vec<PathBuf>,
    /// Git's config names these as programs or as folders of hooks.
    pub run_by_git: Vec<PathBuf>,
    /// The person has made these writable by name.
    pub unguarded: Vec<PathBuf>,
    pub mounts_guarded_files: bool,
}

/// The version of a file that the person wrote or accepted.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Agreed {
    pub version: FileVersion,
    /// This is set while no agent can change the file, because it has been mounted since before any could open it. It is
    /// the inode of the file's folder, since moving that aside would get around the mount.
    pub safe_in: Option<u64>,
}

/// A content that a file had when it was agreed. It is stored as a pair.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "(String, PathBuf)", into = "(String, PathBuf)")]
struct EarlierVersion {
    sha256: String,
    path: PathBuf,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    pub agreed: BTreeMap<PathBuf, Agreed>,
    earlier: BTreeSet<EarlierVersion>,
    pub terms: SandboxRules,
    pub commits: KnownCommits,
}

impl From<(String, PathBuf)> for EarlierVersion {
    fn from((sha256, path): (String, PathBuf)) -> Self {
        Self { sha256, path }
    }
}

impl From<EarlierVersion> for (String, PathBuf) {
    fn from(version: EarlierVersion) -> Self {
        (version.sha256, version.path)
    }
}

impl SandboxRules {
    /// Takes in the terms of one more sandbox. Returns the paths that are guarded from now on only.
    pub fn join(&mut self, other: SandboxRules) -> Vec<PathBuf> {
        let SandboxRules { read_only, mut run_by_git, mut unguarded, mounts_guarded_files } = other;
        self.read_only.retain(|path| read_only.contains(path));
        self.mounts_guarded_files &= mounts_guarded_files;
        unguarded.retain(|path| !self.unguarded.contains(path));
        self.unguarded.extend(unguarded);
        run_by_git.retain(|path| !self.run_by_git.contains(path));
        self.run_by_git.extend(run_by_git.clone());
        run_by_git
    }
}

/// Tells whether `path` is one of `tops`, or lies below one.
pub fn is_under_any(path: &Path, tops: &[PathBuf]) -> bool {
    tops.iter().any(|top| path.starts_with(top))
}

pub fn inode_of_folder(file: &Path) -> Option<u64> {
    let folder = file.parent()?.symlink_metadata().ok()?;
    Some(FileId::of(&folder).number())
}

impl Memory {
    pub fn agreed_version(&self, path: &Path) -> Option<&FileVersion> {
        self.agreed.get(path).map(|agreed| &agreed.version)
    }

    /// Accepts `version`, or with `None` that the file is gone. An agent may be the one who changes it next.
    pub fn agree(&mut self, path: PathBuf, version: Option<FileVersion>) {
        self.agreed.remove(&path);
        if let Some(version) = version {
            self.earlier.insert(EarlierVersion { sha256: version.sha256.clone(), path: path.clone() });
            self.agreed.insert(path, Agreed { version, safe_in: None });
        }
    }

    /// Accepts a person's own change. A file that no agent could change stays so, unless it has become a link.
    pub fn agree_to_persons_change(&mut self, path: &Path, version: Option<FileVersion>) {
        let safe_in = self.agreed.get(path).and_then(|agreed| agreed.safe_in);
        self.agree(path.into(), version);
        if let Some(agreed) = self.agreed.get_mut(path)
            && agreed.version.mode.is_some()
        {
            agreed.safe_in = safe_in;
        }
    }

    /// Tells whether a mount has kept every agent from the file.
    pub fn is_safe(&self, path: &Path) -> bool {
        let safe_in = self.agreed.get(path).and_then(|agreed| agreed.safe_in);
        self.terms.mounts_guarded_files && safe_in.is_some() && safe_in == inode_of_folder(path)
    }

    /// Tells whether this content was once agreed here, or under the same name in a folder that is no deeper, as before
    /// a move.
    pub fn was_agreed(&self, path: &Path, version: &FileVersion) -> bool {
        let first = EarlierVersion { sha256: version.sha256.clone(), path: PathBuf::new() };
        let mut same_content = self.earlier.range(first..).take_while(|earlier| earlier.sha256 == version.sha256);
        same_content.any(|earlier| {
            earlier.path.file_name() == path.file_name() && earlier.path.iter().count() <= path.iter().count()
        })
    }

    /// JSON cannot hold a path that is not text, so those are left out.
    pub fn to_json(&self) -> serde_json::Result<Vec<u8>> {
        let mut storable = self.clone();
        storable.agreed.retain(|path, _| path.to_str().is_some());
        storable.earlier.retain(|earlier| earlier.path.to_str().is_some());
        serde_json::to_vec(&storable)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_memory_is_read_and_written_in_the_same_form() {
        let stored = serde_json::json!({
            "agreed": {"/project/.envrc": {"version": {"sha256": "aa", "mode": 420}, "safe_in": 7}},
            "earlier": [["aa", "/project/.envrc"]],
            "terms": {"read_only": [], "run_by_git": [], "unguarded": [], "mounts_guarded_files": true},
            "commits": {"known": [], "tips": []},
        });
        let memory: Memory = serde_json::from_value(stored.clone()).unwrap();
        let version = memory.agreed_version(Path::new("/project/.envrc")).unwrap();
        assert!(memory.was_agreed(Path::new("/project/web/.envrc"), version));
        assert!(!memory.was_agreed(Path::new("/.envrc"), version));
        assert_eq!(serde_json::from_slice::<serde_json::Value>(&memory.to_json().unwrap()).unwrap(), stored);
    }
}
