//! Finding a checkout's guarded files. After the first walk, only what the watch names is looked at again.

use std::collections::{BTreeSet, VecDeque};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tracing::debug;
use ws_agent::safety::sandbox::Repository;
use ws_agent::safety::sandbox::guarded::{is_settings_file, leads_to_settings};
use ws_sys::files::{self, Stamp, no_follow};
use ws_sys::paths;
use ws_sys::watch::TreeWatch;

use super::git_folders;
use crate::repo::disk::{readable_entries, subfolders};
use crate::repo::git::Git;
use crate::repo::rebuilt::is_rebuilt;

/// A walk goes from the top down, and stops after this many entries.
const MAX_ENTRIES: usize = 1_000_000;
/// The large parts of a git folder, in which nothing is guarded.
const BULK_OF_GIT_FOLDER: &[&str] = &["objects", "refs", "logs", "lfs", "reftable"];
const GUARDED_IN_GIT_FOLDER: &[&str] = &["commondir", "config", "config.worktree", "hooks"];

/// What to do with a folder that may not be listed. A command can make one so, and programs would still open its files by
/// name.
#[derive(Clone, Copy, PartialEq)]
pub enum ClosedFolders {
    /// Make it readable again.
    Open,
    Skip,
}

pub struct Survey {
    root: PathBuf,
    /// `ws`'s own folder, which may lie inside the project.
    state: PathBuf,
    /// Where the repository is, if that is not in the checkout.
    outer: Option<PathBuf>,
    watch: Option<TreeWatch>,
    settings: BTreeSet<PathBuf>,
    git_folders: BTreeSet<PathBuf>,
    /// These are the files and links called `.git`.
    pointers: BTreeSet<PathBuf>,
    index_stamp: Option<Stamp>,
    has_ref_news: bool,
}

/// Tells whether a guarded file is one of the project's own, and not of a folder in it.
pub fn is_at_the_top(inner: &Path) -> bool {
    inner.iter().count() == 1 || paths::as_bytes(inner).starts_with(b".")
}

fn is_git_folder(folder: &Path) -> bool {
    let has = |name: &str| folder.join(name).symlink_metadata().is_ok();
    has("HEAD") && (has("objects") || has("commondir"))
}

/// Lists as much of a folder as can be read.
fn list(folder: &Path, closed_folders: ClosedFolders) -> Vec<fs::DirEntry> {
    if closed_folders == ClosedFolders::Skip {
        return readable_entries(folder);
    }
    let is_closed = fs::read_dir(folder).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied);
    if is_closed && let Err(error) = make_listable(folder) {
        debug!(%error, "a closed folder cannot be opened up");
    }
    readable_entries(folder)
}

fn make_listable(folder: &Path) -> io::Result<()> {
    no_follow::set_folder_mode(folder, files::mode(&folder.metadata()?) | 0o500)
}

/// Most files are told from guarded ones by their first letter, which spares building their paths.
fn may_be_guarded(name: &OsStr) -> bool {
    paths::as_bytes(name).first().is_some_and(|first| b".acghlo".contains(&first.to_ascii_lowercase()))
}

fn is_about_refs(path: &Path, repository: &Repository) -> bool {
    let Ok(inner) = path.strip_prefix(&repository.common) else { return false };
    ["refs", "packed-refs", "reftable"].iter().any(|name| inner.starts_with(name))
}

impl Survey {
    pub fn new(root: &Path, state: &Path) -> Self {
        Self {
            root: root.into(),
            state: state.into(),
            outer: None,
            watch: None,
            settings: BTreeSet::new(),
            git_folders: BTreeSet::new(),
            pointers: BTreeSet::new(),
            index_stamp: None,
            has_ref_news: false,
        }
    }

    /// Lists every guarded path that may exist.
    ///
    /// With `git`, the repositories that the index names are found wherever they are.
    pub fn files(
        &mut self,
        repository: Option<&Repository>,
        run_by_git: &[PathBuf],
        closed_folders: ClosedFolders,
        git: Option<&Git>,
    ) -> BTreeSet<PathBuf> {
        self.catch_up(repository, closed_folders);
        let stamp = repository.and_then(|repository| Stamp::at(&repository.own.join("index")));
        if stamp != self.index_stamp
            && let Some(git) = git
        {
            self.note_submodules(git);
        }
        self.index_stamp = stamp;
        self.settings.retain(|path| path.symlink_metadata().is_ok());
        self.pointers.retain(|path| path.symlink_metadata().is_ok());
        self.git_folders.retain(|folder| folder.is_dir());
        for pointer in &self.pointers {
            if let Some(folder) = git_folders::pointed_at(pointer)
                && self.covers(&folder)
            {
                self.git_folders.insert(folder);
            }
        }

        let mut files: BTreeSet<_> = self.settings.union(&self.pointers).cloned().collect();
        for folder in &self.git_folders {
            files.extend(GUARDED_IN_GIT_FOLDER.iter().map(|name| folder.join(name)));
            let hooks = list(&folder.join("hooks"), closed_folders).into_iter().map(|entry| entry.path());
            files.extend(hooks.filter(|hook| hook.extension().is_none_or(|ending| ending != "sample")));
        }
        // Changing what a link leads to is changing the file.
        let links = self.settings.iter().filter(|path| path.is_symlink());
        let targets = links.filter_map(|link| ws_agent::files::paths::resolve(&self.root, link).ok());
        let mut tops: Vec<_> = targets.collect();
        tops.extend_from_slice(run_by_git);
        tops.retain(|top| top.starts_with(&self.root) && *top != self.root);
        while let Some(top) = tops.pop() {
            if top.symlink_metadata().is_ok_and(|found| found.is_dir()) && !top.ends_with("node_modules") {
                tops.extend(list(&top, closed_folders).iter().map(fs::DirEntry::path));
            } else {
                files.insert(top);
            }
        }
        files
    }

    /// Whether a git folder there would be looked at.
    pub fn covers(&self, path: &Path) -> bool {
        path.starts_with(&self.root) || self.outer.as_ref().is_some_and(|outer| path.starts_with(outer))
    }

    /// Whether a guarded file is part of a repository, and not of the work.
    pub fn belongs_to_git(&self, path: &Path) -> bool {
        let hooks_of = path.parent().filter(|folder| folder.ends_with("hooks")).and_then(Path::parent);
        let file_of = path.parent().filter(|_| GUARDED_IN_GIT_FOLDER.iter().any(|name| path.ends_with(name)));
        path.ends_with(".git") || hooks_of.or(file_of).is_some_and(|folder| self.git_folders.contains(folder))
    }

    /// Whether a ref may have moved since this was last asked.
    pub fn take_ref_news(&mut self) -> bool {
        std::mem::take(&mut self.has_ref_news)
    }

    fn note_submodules(&mut self, git: &Git) {
        for entry in git.paths(&["ls-files", "--stage", "-z"]).unwrap_or_default() {
            let entry = paths::as_bytes(&entry);
            if entry.starts_with(b"160000")
                && let Some(tab) = memchr::memchr(b'\t', entry)
            {
                let submodule = self.root.join(paths::from_bytes(&entry[tab + 1..]));
                self.note(submodule.join(".git"), ClosedFolders::Skip);
            }
        }
    }

    fn catch_up(&mut self, repository: Option<&Repository>, closed_folders: ClosedFolders) {
        let changed = match &mut self.watch {
            Some(watch) if watch.is_complete() => watch.take_changed(),
            _ => None,
        };
        let has_ref_news = match changed {
            Some(changed) => self.note_changed(changed, repository, closed_folders),
            None => {
                self.walk_everything(repository);
                true
            }
        };
        if has_ref_news {
            self.has_ref_news = true;
            if let Some(repository) = repository {
                self.watch_refs(repository);
            }
        }
    }

    /// Tells whether a ref may have moved.
    fn note_changed(
        &mut self,
        changed: BTreeSet<OsString>,
        repository: Option<&Repository>,
        closed_folders: ClosedFolders,
    ) -> bool {
        let mut has_ref_news = false;
        for path in changed.into_iter().map(PathBuf::from) {
            let is_in_worktrees_git_folder = repository
                .is_some_and(|repository| repository.own != repository.common && path.starts_with(&repository.own));
            if repository.is_some_and(|repository| is_about_refs(&path, repository)) {
                has_ref_news = true;
            } else if path.starts_with(&self.root) || is_in_worktrees_git_folder {
                has_ref_news |= path.ends_with(".git");
                self.note(path, closed_folders);
            }
        }
        has_ref_news
    }

    fn walk_everything(&mut self, repository: Option<&Repository>) {
        self.watch = TreeWatch::new(vec![self.root.clone()]);
        self.walk(self.root.clone(), ClosedFolders::Skip);
        self.outer = None;
        if let Some(repository) = repository
            && !repository.common.starts_with(&self.root)
        {
            self.outer = Some(repository.common.clone());
            self.git_folders.insert(repository.common.clone());
            self.walk(repository.own.clone(), ClosedFolders::Skip);
        }
    }

    fn watch_refs(&mut self, repository: &Repository) {
        let Some(watch) = &mut self.watch else { return };
        watch.add(repository.common.as_os_str(), &repository.common);
        let mut folders = vec![repository.common.join("refs"), repository.common.join("reftable")];
        while let Some(folder) = folders.pop() {
            watch.add(folder.as_os_str(), &folder);
            folders.extend(subfolders(&folder).iter().map(fs::DirEntry::path));
        }
    }

    fn note(&mut self, path: PathBuf, closed_folders: ClosedFolders) {
        let Ok(found) = path.symlink_metadata() else { return };
        if self.note_entry(&path, found.file_type()) {
            self.walk(path, closed_folders);
        }
    }

    /// Tells whether it is a folder to go into.
    fn note_entry(&mut self, path: &Path, kind: fs::FileType) -> bool {
        let Some(name) = path.file_name() else { return false };
        let Some(folder) = path.parent() else { return false };
        if ["HEAD", "objects", "commondir"].iter().any(|known| name == *known) && is_git_folder(folder) {
            self.git_folders.insert(folder.into());
        }
        let inner = path.strip_prefix(&self.root).unwrap_or(Path::new(".git"));
        if !kind.is_dir() {
            if name == ".git" {
                self.pointers.insert(path.into());
            } else if is_settings_file(inner) || (kind.is_symlink() && leads_to_settings(inner)) {
                self.settings.insert(path.into());
            }
            return false;
        }
        if BULK_OF_GIT_FOLDER.iter().any(|known| name == *known) && *folder != self.root && is_git_folder(folder) {
            return false;
        }
        // No mark that a command can leave makes one of these a cache.
        let is_on_the_way = leads_to_settings(inner) || inner.iter().any(|part| part == ".git");
        *path != self.state && name != "node_modules" && (is_on_the_way || !is_rebuilt(path))
    }

    fn walk(&mut self, top: PathBuf, closed_folders: ClosedFolders) {
        let mut folders = VecDeque::from([top]);
        let mut count = 0;
        while let Some(folder) = folders.pop_front()
            && count < MAX_ENTRIES
        {
            if let Some(watch) = &mut self.watch {
                watch.add(folder.as_os_str(), &folder);
            }
            let is_in_settings = folder
                .strip_prefix(&self.root)
                .is_ok_and(|inner| inner.iter().any(|part| paths::as_bytes(part).starts_with(b".")));
            for entry in list(&folder, closed_folders) {
                count += 1;
                let Ok(kind) = entry.file_type() else { continue };
                let is_plain_file = kind.is_file() && !is_in_settings && !may_be_guarded(&entry.file_name());
                if !is_plain_file && self.note_entry(&entry.path(), kind) {
                    folders.push_back(entry.path());
                }
            }
        }
    }
}
