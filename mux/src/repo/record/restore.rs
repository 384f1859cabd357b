//! Carrying out a plan. Its intent is on disk first, and each step can be repeated, so a crash only delays it.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use ws_agent::SessionId;
use ws_agent::files::{self, Attributes};
use ws_pty::doorbell::private_folder;

use super::Record;
use super::authors::{Work, Writer};
use super::content::{Content, FileContent};
use super::copies::Reader;
use super::layout::Role;
use super::plan::{Plan, Step};
use crate::repo::bin::{Bin, Deposit, Source};
use crate::repo::{load_json, name_some, printable, refs, save_json, sync_files};

const UNFINISHED: &str = "unfinished";
/// Where commits stay reachable when a branch is moved off them.
const KEPT_COMMITS: &str = "refs/ws/rolled-back";

const OBJECT_CACHES: &[&str] = &["info/commit-graph", "info/commit-graphs/commit-graph-chain", "pack/multi-pack-index"];

/// A rollback or a discard that has been decided on.
#[derive(Clone, Serialize, Deserialize)]
pub struct Rollback {
    /// The changes that it makes count as this agent's.
    pub agent: SessionId,
    pub is_discard: bool,
    /// The name of each file while it is being written, and of the rollback itself.
    draft: String,
    plan: Plan,
}

/// What came of the steps.
#[derive(Default)]
struct Progress {
    failures: Vec<(OsString, String)>,
    written: Vec<PathBuf>,
    /// By the inode that they shared: files that were hard links, with where the first of them was put back.
    relinked: HashMap<(u64, String), PathBuf>,
    /// By that inode too, with how many of its names are not yet accounted for.
    split: HashMap<u64, (OsString, u64)>,
    has_kept_commits: bool,
}

impl Rollback {
    pub fn new(agent: SessionId, is_discard: bool, plan: Plan) -> Self {
        Self { agent, is_discard, draft: files::draft_name(), plan }
    }
}

impl Record {
    /// Those that a crash cut short.
    pub fn unfinished_rollbacks(folder: &Path) -> Vec<Rollback> {
        let entries = fs::read_dir(folder.join(UNFINISHED)).into_iter().flatten().flatten();
        entries.filter_map(|entry| load_json(&entry.path()).ok()?).collect()
    }

    pub fn has_unfinished_rollback(&self) -> bool {
        fs::read_dir(self.folder.join(UNFINISHED)).is_ok_and(|mut entries| entries.next().is_some())
    }

    fn intent_file(&self, rollback: &Rollback) -> PathBuf {
        self.folder.join(UNFINISHED).join(&rollback.draft)
    }

    /// Call this once what `carry_out` said has been stored.
    pub fn close(&self, rollback: &Rollback) -> Result<()> {
        Ok(ws_pty::remove_tree(&self.intent_file(rollback))?)
    }

    /// What a step takes out of the project. Of git's files that is only those of a repository that goes whole.
    pub(super) fn deposit_for(&self, step: &Step) -> Option<Deposit> {
        let path = self.layout.on_disk(&step.path);
        if let Some(top) = self.layout.repository_of(&step.path)
            && (step.to.is_some()
                || top.is_absolute()
                || top == Path::new(".git") && self.layout.role(&step.path) != Role::Object)
        {
            return None;
        }
        match (step.from.as_ref()?, &step.to) {
            (Content::Folder { .. }, _) => None,
            (Content::File(file), Some(Content::File(wanted))) if file.id == wanted.id => None,
            (Content::File(file), _) => {
                let source = self.copies.path_of(&file.id, file.size).map_or(Source::InPlace, Source::Copy);
                Some(Deposit { path, source, mode: Some(file.mode), size: file.size })
            }
            _ => Deposit::of_file(&path).ok()?,
        }
    }

    /// Finds what does not fit in the bin. With `force` it goes anyway, and otherwise its step is dropped.
    pub fn fit_to_bin(&self, plan: &mut Plan, bin: &Bin, force: bool) -> Result<()> {
        let mut deposits: Vec<_> = plan.steps.iter().filter_map(|step| self.deposit_for(step)).collect();
        let misfits: BTreeSet<_> = bin.take_misfits(&mut deposits)?.into_iter().map(|deposit| deposit.path).collect();
        let is_misfit = |step: &Step| misfits.contains(&self.layout.on_disk(&step.path));
        let paths = plan.steps.iter().filter(|step| is_misfit(step)).map(|step| step.path.clone()).collect();
        if force {
            plan.unbinned = paths;
        } else {
            plan.steps.retain(|step| !is_misfit(step));
            plan.oversize = paths;
            self.spare_folders_in_use(plan)?;
        }
        Ok(())
    }

    /// Gives what was done, in words.
    pub fn carry_out(&mut self, rollback: &Rollback, bin: &Bin) -> Result<String> {
        let Rollback { agent, draft, plan, .. } = rollback;
        let intent = self.intent_file(rollback);
        if intent.exists() {
            let folders: BTreeSet<_> = plan.steps.iter().filter_map(|step| Path::new(&step.path).parent()).collect();
            for folder in folders {
                _ = files::remove(&self.layout.on_disk(folder.as_os_str()).join(draft));
            }
        }
        let paths: BTreeSet<_> = plan.steps.iter().map(|step| step.path.clone()).collect();
        let writer = Writer { paths: Some(paths), ..Writer::new(*agent, Work::Rollback) };
        private_folder(&self.folder.join(UNFINISHED))?;
        save_json(&intent, rollback)?;
        self.scan(None, |writers| writers.push(writer))?;
        let taken = self.take_steps(rollback, bin);
        self.scan(None, |writers| writers.retain(|writer| writer.work != Work::Rollback))?;
        taken
    }

    fn take_steps(&self, rollback: &Rollback, bin: &Bin) -> Result<String> {
        let Rollback { agent, is_discard, draft, plan } = rollback;
        let mut progress = Progress::default();
        let mut steps = Vec::new();
        for step in &plan.steps {
            let now = self.journal.content(&step.path)?;
            let is_half_done = now.is_none() || now.as_ref().is_some_and(Content::is_folder);
            if now == step.to {
                continue;
            } else if now == step.from || is_half_done {
                steps.push(Step { from: now, ..step.clone() });
            } else if !is_same_but_for_owner(now.as_ref(), step.to.as_ref()) {
                progress.failures.push((step.path.clone(), "someone changed it meanwhile".into()));
            }
        }
        let binned = steps.iter().filter(|step| plan.unbinned.binary_search(&step.path).is_err());
        let deposits: Vec<_> = binned.filter_map(|step| self.deposit_for(step)).collect();
        let why = format!("{} of {agent}", if *is_discard { "discard" } else { "rollback" });
        bin.put(deposits, &why).context("nothing was put back")?;

        self.apply(&steps, draft, &mut progress);
        sync_files(&self.layout.root, &progress.written)?;

        let failed: BTreeSet<_> = progress.failures.iter().map(|(path, _)| path).collect();
        let mut done = plan.clone();
        done.steps.retain(|step| !failed.contains(&step.path));
        let mut text = self.report(&done);
        if !progress.failures.is_empty() {
            let describe = |(path, why): &(OsString, String)| format!("{} ({why})", printable(Path::new(path)));
            text +=
                &format!(" Could not undo {}.", name_some(&progress.failures.iter().map(describe).collect::<Vec<_>>()));
        }
        let split: Vec<_> = progress.split.into_values().filter(|(_, left)| *left > 0).map(|(path, _)| path).collect();
        if !split.is_empty() {
            text += &format!(" No longer a hard link, so its other names are as they were: {}.", name_some(&split));
        }
        if progress.has_kept_commits {
            text += &format!(" Commits are kept under {KEPT_COMMITS}/.");
        }
        if steps.iter().any(|step| {
            step.from.as_ref().is_some_and(|from| !from.is_folder()) && self.layout.role(&step.path) == Role::Work
        }) {
            text += " `ws bin ls` lists what was taken out.";
        }
        Ok(text)
    }

    fn apply(&self, steps: &[Step], draft: &str, progress: &mut Progress) {
        let mut reader = self.copies.reader();
        let is_ref = |content: &Option<Content>| matches!(content, Some(Content::Ref { .. }));
        let is_folder = |content: &Option<Content>| content.as_ref().is_some_and(Content::is_folder);
        // One that cannot be opened up shows as a failure of the files in it.
        for step in steps {
            if let Some(Content::Folder { mode }) = step.from {
                _ = files::set_folder_mode(&self.layout.on_disk(&step.path), mode | 0o700);
            }
        }
        // Removals first, since a file may have taken the place of a folder. Git can delete a ref only once it works again.
        let is_in_the_way = |step: &&Step| match step.to {
            None => !is_ref(&step.from) || self.deposit_for(step).is_some(),
            Some(_) => step.from.is_some() && is_folder(&step.from) != is_folder(&step.to),
        };
        for step in steps.iter().rev().filter(is_in_the_way) {
            let removed = self.remove(step);
            progress.note(step, removed);
        }
        for step in steps {
            let written = step.to.as_ref().map_or(Ok(()), |to| self.write(step, to, draft, &mut reader, progress));
            progress.note(step, written);
        }
        self.drop_object_caches(steps, progress);
        for step in steps.iter().filter(|step| step.to.is_none() && is_ref(&step.from)) {
            let deleted = self.delete_ref(step, draft, progress);
            progress.note(step, deleted);
        }
        for step in steps.iter().rev() {
            if let Some(Content::Folder { mode }) = step.to {
                progress.note(step, files::set_folder_mode(&self.layout.on_disk(&step.path), mode).map_err(Into::into));
            }
        }
    }

    /// What harmed a store's objects may have harmed git's caches of them, which are not recorded. Git makes them again.
    fn drop_object_caches(&self, steps: &[Step], progress: &mut Progress) {
        let objects = steps.iter().filter(|step| matches!(step.to, Some(Content::Object { .. })));
        let stores: BTreeSet<_> =
            objects.filter_map(|step| Some(self.layout.git_path(&step.path)?.in_store().0)).collect();
        for cache in stores.iter().flat_map(|store| OBJECT_CACHES.iter().map(|name| store.join(name))) {
            let path = self.layout.on_disk(cache.as_os_str());
            if let Err(error) = files::metadata(&path).and_then(|found| found.map_or(Ok(()), |_| files::remove(&path)))
            {
                progress.failures.push((cache.into(), error.to_string()));
            }
        }
    }

    fn remove(&self, step: &Step) -> Result<()> {
        let path = self.layout.on_disk(&step.path);
        if !step.from.as_ref().is_some_and(Content::is_folder) {
            // A ref may be packed, with no file of its own.
            return Ok(files::metadata(&path)?.map_or(Ok(()), |_| files::remove(&path))?);
        }
        for entry in fs::read_dir(&path)? {
            let inner = Path::new(&step.path).join(entry?.file_name()).into_os_string();
            if self.layout.role(&inner) == Role::Transient {
                ws_pty::remove_tree(&self.layout.on_disk(&inner))?;
            }
        }
        Ok(files::remove_folder(&path)?)
    }

    fn write(
        &self,
        step: &Step,
        to: &Content,
        draft: &str,
        reader: &mut Reader,
        progress: &mut Progress,
    ) -> Result<()> {
        let path = self.layout.on_disk(&step.path);
        match to {
            Content::Folder { .. } => files::make_folder(&path)?,
            Content::Link { target } => files::put_link(&path, draft, target)?,
            Content::File(file) => write_file(step, &path, file, draft, reader, progress)?,
            Content::Ref { value } => {
                self.keep_commit(step, draft, progress)?;
                write_ref(&path, value, draft)?;
            }
            Content::Object { .. } => {
                let kept = self.copies.object_path(&self.layout.git_path(&step.path).context("it is not git's")?);
                let read_only = Attributes { mode: 0o444, owner: None };
                files::put_hard_link(&path, draft, &kept)
                    .or_else(|_| files::put(&path, draft, &mut File::open(&kept)?, read_only))?;
            }
            Content::Uncaptured { .. } => bail!("it was not captured"),
        }
        progress.written.push(path);
        Ok(())
    }

    /// The git folder that holds the shared refs for a path of git's.
    fn common_folder(&self, step: &Step) -> Result<PathBuf> {
        let git_folder = self.layout.git_path(&step.path).context("it is not git's")?.git_folder;
        let outer = self.layout.outer.as_ref().filter(|outer| outer.own == git_folder);
        Ok(outer.map_or(self.layout.on_disk(git_folder.as_os_str()), |outer| outer.common.clone()))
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
        git.text(&["update-ref", "--no-deref", "-d", &path.inner.to_string_lossy()]).map(drop)
    }
}

impl Progress {
    fn note(&mut self, step: &Step, result: Result<()>) {
        if let Err(error) = result {
            self.failures.push((step.path.clone(), format!("{error:#}")));
        }
    }
}

/// Only root can give a file back to another user.
fn is_same_but_for_owner(one: Option<&Content>, other: Option<&Content>) -> bool {
    let files = one.and_then(Content::file).zip(other.and_then(Content::file));
    files.is_some_and(|(one, other)| one.id == other.id && one.mode == other.mode)
}

fn write_ref(path: &Path, value: &str, draft: &str) -> std::io::Result<()> {
    files::put(path, draft, &mut format!("{value}\n").as_bytes(), Attributes { mode: 0o644, owner: None })
}

fn write_file(
    step: &Step,
    path: &Path,
    file: &FileContent,
    draft: &str,
    reader: &mut Reader,
    progress: &mut Progress,
) -> Result<()> {
    let old = files::metadata(path)?.filter(|old| old.is_file());
    let shared = old.filter(|old| old.nlink() > 1 || progress.split.contains_key(&old.ino()));
    if let Some(old) = &shared {
        progress.split.entry(old.ino()).or_insert((step.path.clone(), old.nlink())).1 -= 1;
        if let Some(first) = progress.relinked.get(&(old.ino(), file.id.clone())) {
            return Ok(files::put_hard_link(path, draft, first)?);
        }
        progress.relinked.insert((old.ino(), file.id.clone()), path.into());
    }
    let attributes = Attributes { mode: file.mode, owner: Some(files::Owner { user: file.user, group: file.group }) };
    reader.with_bytes(file, |mut bytes| files::put(path, draft, &mut bytes, attributes))
}
