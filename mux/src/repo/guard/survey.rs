//! Finding a checkout's guarded files. After the first walk, only what the watch names is looked at again.

use std::collections::{BTreeSet, VecDeque};
use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use ws_agent::files;
use ws_agent::safety::sandbox::Repository;
use ws_agent::safety::sandbox::guarded::is_settings_file;

use super::git_folders;
use crate::repo::git::Git;
use crate::repo::record::is_rebuilt;
use crate::repo::watch::Watch;

/// A walk goes from the top down, and stops after this many entries.
const MAX_ENTRIES: usize = 1_000_000;
/// The large parts of a git folder, in which nothing is guarded.
const GITS_BULK: &[&str] = &["objects", "refs", "logs", "lfs", "reftable"];
const GITS_FILES: &[&str] = &["commondir", "config", "config.worktree", "hooks"];

pub struct Survey {
    root: PathBuf,
    /// `ws`'s own folder, which may lie inside the project.
    state: PathBuf,
    /// Where the repository is, if that is not in the checkout.
    outer: Option<PathBuf>,
    watch: Option<Watch>,
    settings: BTreeSet<PathBuf>,
    git_folders: BTreeSet<PathBuf>,
    /// Files and links called `.git`.
    pointers: BTreeSet<PathBuf>,
    index_stamp: Option<(u64, i64, i64)>,
    has_ref_news: bool,
}

/// Whether it is one of the project's own, and not of a folder in it.
pub fn is_at_the_top(inner: &Path) -> bool {
    inner.iter().count() == 1 || inner.as_os_str().as_bytes().starts_with(b".")
}

fn is_git_folder(folder: &Path) -> bool {
    let has = |name: &str| folder.join(name).symlink_metadata().is_ok();
    has("HEAD") && (has("objects") || has("commondir"))
}

/// A command can make a folder unreadable, and programs would still open its files by name.
fn list(folder: &Path, may_force: bool) -> Vec<fs::DirEntry> {
    let listed = fs::read_dir(folder).or_else(|error| {
        if !may_force || error.kind() != ErrorKind::PermissionDenied {
            return Err(error);
        }
        files::set_folder_mode(folder, folder.metadata()?.mode() | 0o500)?;
        fs::read_dir(folder)
    });
    listed.into_iter().flatten().flatten().collect()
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

    /// Every guarded path that may exist. With `git`, the repositories that the index names are found wherever they are.
    pub fn files(
        &mut self,
        repository: Option<&Repository>,
        run_by_git: &[PathBuf],
        is_watched: bool,
        git: Option<&Git>,
    ) -> BTreeSet<PathBuf> {
        self.catch_up(repository, is_watched);
        let index = repository.and_then(|repository| repository.own.join("index").metadata().ok());
        let stamp = index.map(|found| (found.ino(), found.ctime(), found.ctime_nsec()));
        if let Some(git) = git.filter(|_| stamp != self.index_stamp) {
            for entry in git.paths(&["ls-files", "--stage", "-z"]).unwrap_or_default() {
                let gitlink = entry
                    .as_bytes()
                    .strip_prefix(b"160000")
                    .and_then(|rest| rest.splitn(2, |byte| *byte == b'\t').nth(1));
                gitlink
                    .into_iter()
                    .for_each(|name| self.note(self.root.join(OsStr::from_bytes(name)).join(".git"), false));
            }
        }
        self.index_stamp = stamp;
        self.settings.retain(|path| path.symlink_metadata().is_ok());
        self.pointers.retain(|path| path.symlink_metadata().is_ok());
        self.git_folders.retain(|folder| folder.is_dir());
        let pointed_at: Vec<_> = self.pointers.iter().filter_map(|pointer| git_folders::pointed_at(pointer)).collect();
        let pointed_at: Vec<_> = pointed_at.into_iter().filter(|folder| self.covers(folder)).collect();
        self.git_folders.extend(pointed_at);

        let mut files: BTreeSet<_> = self.settings.union(&self.pointers).cloned().collect();
        for folder in &self.git_folders {
            files.extend(GITS_FILES.iter().map(|name| folder.join(name)));
            let hooks = list(&folder.join("hooks"), is_watched).into_iter().map(|entry| entry.path());
            files.extend(hooks.filter(|hook| hook.extension().is_none_or(|ending| ending != "sample")));
        }
        // Changing what a link leads to is changing the file.
        let links = self.settings.iter().filter(|path| path.is_symlink());
        let targets = links.filter_map(|link| ws_agent::place::resolve(&self.root, link).ok());
        let mut tops: Vec<_> = targets
            .chain(run_by_git.iter().cloned())
            .filter(|top| top.starts_with(&self.root) && *top != self.root)
            .collect();
        while let Some(top) = tops.pop() {
            if top.symlink_metadata().is_ok_and(|found| found.is_dir()) && !top.ends_with("node_modules") {
                tops.extend(list(&top, is_watched).iter().map(fs::DirEntry::path));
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

    /// Whether it is part of a repository, and not of the work.
    pub fn is_gits(&self, path: &Path) -> bool {
        let hooks_of = path.parent().filter(|folder| folder.ends_with("hooks")).and_then(Path::parent);
        let file_of = path.parent().filter(|_| GITS_FILES.iter().any(|name| path.ends_with(name)));
        path.ends_with(".git") || hooks_of.or(file_of).is_some_and(|folder| self.git_folders.contains(folder))
    }

    /// Whether a ref may have moved since this was last asked.
    pub fn take_ref_news(&mut self) -> bool {
        std::mem::take(&mut self.has_ref_news)
    }

    fn catch_up(&mut self, repository: Option<&Repository>, is_watched: bool) {
        let changed = self.watch.as_mut().filter(|watch| watch.is_complete()).and_then(Watch::take_changed);
        let mut has_ref_news = changed.is_none();
        match changed {
            Some(changed) => {
                for path in changed.into_iter().map(PathBuf::from) {
                    let in_repository = repository.and_then(|repository| path.strip_prefix(&repository.common).ok());
                    let is_about_refs =
                        |inner: &Path| ["refs", "packed-refs", "reftable"].iter().any(|name| inner.starts_with(name));
                    if in_repository.is_some_and(is_about_refs) {
                        has_ref_news = true;
                    } else if path.starts_with(&self.root)
                        || repository.is_some_and(|it| it.own != it.common && path.starts_with(&it.own))
                    {
                        has_ref_news |= path.ends_with(".git");
                        self.note(path, is_watched);
                    }
                }
            }
            None => {
                self.watch = Watch::new(vec![self.root.clone()]);
                self.walk(self.root.clone(), false);
                let outer = repository.filter(|repository| !repository.common.starts_with(&self.root));
                self.outer = outer.map(|repository| repository.common.clone());
                if let Some(repository) = outer {
                    self.git_folders.insert(repository.common.clone());
                    self.walk(repository.own.clone(), false);
                }
            }
        }
        if let Some((watch, repository)) = self.watch.as_mut().zip(repository).filter(|_| has_ref_news) {
            watch.add(repository.common.as_os_str(), &repository.common);
            let mut folders = vec![repository.common.join("refs"), repository.common.join("reftable")];
            while let Some(folder) = folders.pop() {
                watch.add(folder.as_os_str(), &folder);
                let below =
                    list(&folder, false).into_iter().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
                folders.extend(below.map(|entry| entry.path()));
            }
        }
        self.has_ref_news |= has_ref_news;
    }

    fn note(&mut self, path: PathBuf, may_force: bool) {
        let Ok(found) = path.symlink_metadata() else { return };
        if self.note_entry(&path, found.file_type()) {
            self.walk(path, may_force);
        }
    }

    /// Tells whether it is a folder to go into.
    fn note_entry(&mut self, path: &Path, kind: fs::FileType) -> bool {
        let (Some(name), Some(folder)) = (path.file_name(), path.parent()) else { return false };
        if ["HEAD", "objects", "commondir"].iter().any(|known| name == *known) && is_git_folder(folder) {
            self.git_folders.insert(folder.into());
        }
        let inner = path.strip_prefix(&self.root).unwrap_or(Path::new(".git"));
        if !kind.is_dir() {
            if name == ".git" {
                self.pointers.insert(path.into());
            } else if is_settings_file(inner, kind.is_symlink()) {
                self.settings.insert(path.into());
            }
            return false;
        }
        if GITS_BULK.iter().any(|known| name == *known) && *folder != self.root && is_git_folder(folder) {
            return false;
        }
        // No mark that a command can leave makes one of these a cache.
        let is_on_the_way = is_settings_file(inner, true) || inner.iter().any(|part| part == ".git");
        *path != self.state && name != "node_modules" && (is_on_the_way || !is_rebuilt(path))
    }

    fn walk(&mut self, top: PathBuf, may_force: bool) {
        let mut folders = VecDeque::from([top]);
        let mut count = 0;
        while let Some(folder) = folders.pop_front().filter(|_| count < MAX_ENTRIES) {
            if let Some(watch) = &mut self.watch {
                watch.add(folder.as_os_str(), &folder);
            }
            let is_in_settings = folder
                .strip_prefix(&self.root)
                .is_ok_and(|inner| inner.iter().any(|part| part.as_bytes().starts_with(b".")));
            for entry in list(&folder, may_force) {
                count += 1;
                let Ok(kind) = entry.file_type() else { continue };
                // Most files are told from guarded ones by their first letter, which spares building their paths.
                let is_plain_file = kind.is_file()
                    && !is_in_settings
                    && !entry
                        .file_name()
                        .as_bytes()
                        .first()
                        .is_some_and(|first| b".acghlo".contains(&first.to_ascii_lowercase()));
                if !is_plain_file && self.note_entry(&entry.path(), kind) {
                    folders.push_back(entry.path());
                }
            }
        }
    }
}
