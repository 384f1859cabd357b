//! Making a plan's steps on disk, in an order in which none stands in the way of another.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use tracing::debug;
use ws_sys::files::no_follow::{self, Attributes};
use ws_sys::files::{FileId, link_count, remove_tree};
use ws_sys::paths::with_slashes;

use super::Record;
use super::content::{Content, FileContent};
use super::layout::Role;
use super::plan::Step;
use super::reader::Reader;
use crate::repo::refs;

/// Commits stay reachable under this name when a branch is moved off them.
pub const KEPT_COMMITS: &str = "refs/ws/rolled-back";

const OBJECT_CACHES: &[&str] = &["info/commit-graph", "info/commit-graphs/commit-graph-chain", "pack/multi-pack-index"];

/// What came of the steps.
#[derive(Default)]
pub struct Progress {
    pub failures: Vec<Failure>,
    pub written: Vec<PathBuf>,
    hard_links: HashMap<FileId, HardLinks>,
    pub has_kept_commits: bool,
}

pub struct Failure {
    pub path: OsString,
    pub why: String,
}

/// The names of a file that had several, which are put back as one file where they get the same bytes.
struct HardLinks {
    first_name: OsString,
    /// No step has replaced this many of the names.
    names_left: u64,
    /// This maps the id of some bytes to the first path that got them.
    put_back: HashMap<String, PathBuf>,
}

impl Progress {
    /// Names each file that was put back and had other names that were not.
    pub fn split_hard_links(&self) -> Vec<&OsString> {
        self.hard_links.values().filter(|links| links.names_left > 0).map(|links| &links.first_name).collect()
    }

    fn note(&mut self, step: &Step, result: Result<()>) {
        if let Err(error) = result {
            self.failures.push(Failure { path: step.path.clone(), why: format!("{error:#}") });
        }
    }
}

fn remove_if_present(path: &Path) -> io::Result<()> {
    if no_follow::metadata(path)?.is_some() {
        no_follow::remove(path)?;
    }
    Ok(())
}

impl Record {
    pub(super) fn apply(&self, steps: &[Step], draft: &str, progress: &mut Progress) {
        let mut reader = self.copies.reader();
        let is_ref = |content: &Option<Content>| matches!(content, Some(Content::Ref { .. }));
        let is_folder = |content: &Option<Content>| content.as_ref().is_some_and(Content::is_folder);
        // A folder that cannot be opened up shows as a failure of the files in it.
        for step in steps {
            if let Some(Content::Folder { mode }) = step.from
                && let Err(error) = no_follow::set_folder_mode(&self.layout.on_disk(&step.path), mode | 0o700)
            {
                debug!(%error, "a folder cannot be made writable for a rollback");
            }
        }
        // Removals come first, since a file may have taken the place of a folder.
        // Git can delete a ref only once it works again.
        let is_in_the_way = |step: &&Step| match step.to {
            None => !is_ref(&step.from) || self.deposit_for(step).is_some(),
            Some(_) => step.from.is_some() && is_folder(&step.from) != is_folder(&step.to),
        };
        for step in steps.iter().rev().filter(is_in_the_way) {
            let removed = self.remove(step);
            progress.note(step, removed);
        }
        for step in steps {
            if let Some(to) = &step.to {
                let written = self.write_step(step, to, draft, &mut reader, progress);
                progress.note(step, written);
            }
        }
        self.drop_object_caches(steps, progress);
        for step in steps.iter().filter(|step| step.to.is_none() && is_ref(&step.from)) {
            let deleted = self.delete_ref(step, draft, progress);
            progress.note(step, deleted);
        }
        for step in steps.iter().rev() {
            if let Some(Content::Folder { mode }) = step.to {
                progress
                    .note(step, no_follow::set_folder_mode(&self.layout.on_disk(&step.path), mode).map_err(Into::into));
            }
        }
    }

    /// What harmed a store's objects may have harmed git's caches of them, which are not recorded. Git makes them again.
    fn drop_object_caches(&self, steps: &[Step], progress: &mut Progress) {
        let objects = steps.iter().filter(|step| matches!(step.to, Some(Content::Object { .. })));
        let stores: BTreeSet<_> =
            objects.filter_map(|step| self.layout.git_path(&step.path)).map(|object| object.store()).collect();
        for store in stores {
            for name in OBJECT_CACHES {
                let cache = store.join(name);
                if let Err(error) = remove_if_present(&self.layout.on_disk(cache.as_os_str())) {
                    progress.failures.push(Failure { path: cache.into(), why: error.to_string() });
                }
            }
        }
    }

    fn remove(&self, step: &Step) -> Result<()> {
        let path = self.layout.on_disk(&step.path);
        if !step.from.as_ref().is_some_and(Content::is_folder) {
            // A ref may be packed, with no file of its own.
            return Ok(remove_if_present(&path)?);
        }
        for entry in fs::read_dir(&path)? {
            let inner = with_slashes(Path::new(&step.path).join(entry?.file_name()));
            if self.layout.role(&inner) == Role::Transient {
                remove_tree(&self.layout.on_disk(&inner))?;
            }
        }
        Ok(no_follow::remove_folder(&path)?)
    }

    fn write_step(
        &self,
        step: &Step,
        to: &Content,
        draft: &str,
        reader: &mut Reader,
        progress: &mut Progress,
    ) -> Result<()> {
        let path = self.layout.on_disk(&step.path);
        match to {
            Content::Folder { .. } => no_follow::make_folder(&path)?,
            Content::Link { target } => no_follow::put_link(&path, draft, target)?,
            Content::File(file) => write_file(step, &path, file, draft, reader, progress)?,
            Content::Ref { value } => {
                self.keep_commit(step, draft, progress)?;
                write_ref(&path, value, draft)?;
            }
            Content::Object { .. } => {
                let kept = self.copies.object_path(&self.layout.git_path(&step.path).context("it is not git's")?);
                let read_only = Attributes { mode: 0o444, owner: None };
                if no_follow::put_hard_link(&path, draft, &kept).is_err() {
                    no_follow::put(&path, draft, &mut File::open(&kept)?, read_only)?;
                }
            }
            Content::Uncaptured { .. } => bail!("it was not captured"),
        }
        progress.written.push(path);
        Ok(())
    }

    /// The git folder that holds the shared refs for a path of git's.
    fn common_folder(&self, step: &Step) -> Result<PathBuf> {
        let git_folder = self.layout.git_path(&step.path).context("it is not git's")?.git_folder;
        match &self.layout.outer {
            Some(outer) if outer.own == git_folder => Ok(outer.common.clone()),
            _ => Ok(self.layout.on_disk(git_folder.as_os_str())),
        }
    }

    fn keep_commit(&self, step: &Step, draft: &str, progress: &mut Progress) -> Result<()> {
        if let Some(Content::Ref { value }) = &step.from
            && refs::is_object_id(value)
        {
            write_ref(&self.common_folder(step)?.join(KEPT_COMMITS).join(&value[..12]), value, draft)?;
            progress.has_kept_commits = true;
        }
        Ok(())
    }

    fn delete_ref(&self, step: &Step, draft: &str, progress: &mut Progress) -> Result<()> {
        let path = self.layout.git_path(&step.path).context("it is not git's")?;
        let git_folder = self.layout.on_disk(path.git_folder.as_os_str());
        if path.inner == Path::new("HEAD") || !git_folder.join("HEAD").exists() {
            return self.remove(step);
        }
        self.keep_commit(step, draft, progress)?;
        let git = self.git.on_git_folder(&git_folder).variable("GIT_COMMON_DIR", self.common_folder(step)?);
        git.run(&["update-ref", "--no-deref", "-d", &path.inner.to_string_lossy()])
    }
}

fn write_ref(path: &Path, value: &str, draft: &str) -> io::Result<()> {
    no_follow::put(path, draft, &mut format!("{value}\n").as_bytes(), Attributes { mode: 0o644, owner: None })
}

fn write_file(
    step: &Step,
    path: &Path,
    file: &FileContent,
    draft: &str,
    reader: &mut Reader,
    progress: &mut Progress,
) -> Result<()> {
    if let Some(old) = no_follow::metadata(path)?
        && old.is_file()
        && (link_count(&old) > 1 || progress.hard_links.contains_key(&FileId::of(&old)))
    {
        let links = progress.hard_links.entry(FileId::of(&old)).or_insert_with(|| HardLinks {
            first_name: step.path.clone(),
            names_left: link_count(&old),
            put_back: HashMap::new(),
        });
        links.names_left -= 1;
        if let Some(first) = links.put_back.get(&file.id) {
            return Ok(no_follow::put_hard_link(path, draft, first)?);
        }
        links.put_back.insert(file.id.clone(), path.into());
    }
    let attributes = Attributes { mode: file.mode, owner: Some(file.owner()) };
    reader.with_bytes(file, |mut bytes| no_follow::put(path, draft, &mut bytes, attributes))
}
