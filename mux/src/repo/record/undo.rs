//! Working out how to undo one session's changes without touching anyone else's.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ws_agent::safety::sandbox::Repository;
use ws_log::SessionId;
use ws_sys::paths::with_slashes;

use super::Record;
use super::authors::Whose;
use super::content::{Content, FileContent, is_folder_or_nothing};
use super::journal::{Change, Position};
use super::layout::Role;
use super::plan::{Plan, Step};
use crate::repo::disk::readable_entries;
use crate::repo::{lines, refs};

/// What to do with a file that someone else changed after the session did, or may have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Contested {
    /// Leave it as they left it.
    Keep,
    /// Take out the session's lines where that can be done, and otherwise keep it.
    Lines,
    /// Put it back, and also what only others changed.
    All,
}

/// The changes of each path, oldest first.
pub(super) type Histories = BTreeMap<OsString, Vec<Change>>;

/// Which branches are the session's to move back. Other checkouts change the rest while its calls run.
struct Branches {
    /// A linked worktree owns the branches that it has been on. The main checkout has no such list.
    own: Option<BTreeSet<String>>,
    checked_out_elsewhere: BTreeSet<String>,
}

/// What a rollback does with a repository that did not exist at first.
#[derive(Clone, Copy)]
enum NewRepository {
    /// All of it is the session's.
    Remove,
    /// Someone else has worked in it too.
    Keep,
}

impl Record {
    pub(super) fn histories_after(&self, position: Position) -> Result<Histories> {
        let mut histories = Histories::new();
        for change in self.journal.changes_after(position)? {
            histories.entry(change.path.clone()).or_default().push(change);
        }
        Ok(histories)
    }

    /// Plans the way back to a snapshot. `agents` are the session's.
    pub fn plan_rollback(&mut self, snapshot: &str, agents: &[SessionId], contested: Contested) -> Result<Plan> {
        let position = self.journal.snapshot(snapshot)?.context("that snapshot is no longer in the state folder")?;
        self.plan_after(position, agents, contested)
    }

    /// Plans the way back to where the session began.
    pub fn plan_discard(&mut self, session: SessionId, agents: &[SessionId]) -> Result<Plan> {
        let Some(position) = self.journal.first_snapshot_of(session)? else { return Ok(Plan::default()) };
        Ok(Plan { others: Vec::new(), ..self.plan_after(position, agents, Contested::Lines)? })
    }

    fn plan_after(&mut self, position: Position, agents: &[SessionId], contested: Contested) -> Result<Plan> {
        // The files that may be overwritten are looked at again, since a watch can miss a write.
        for change in self.journal.changes_after(position)? {
            if matches!(change.after, Some(Content::File(_))) {
                self.suspects.insert(change.path);
            }
        }
        self.catch_up()?;

        let histories = self.histories_after(position)?;
        let branches = self.branches(&histories)?;
        let new_repositories = self.new_repositories(&histories, agents);
        let mut plan = Plan::default();
        for (path, mut history) in histories {
            let now = self.journal.content(&path)?;
            let role = self.layout.role(&path);
            let wanted = match self.layout.repository_of(&path).and_then(|top| new_repositories.get(top)) {
                Some(NewRepository::Remove) => None,
                Some(NewRepository::Keep) => continue,
                None if self.only_comes_back(&path, &history, &branches) => {
                    let Some(last) = history.last() else { continue };
                    let undoes_anyones = contested == Contested::All && self.is_repository_lost(&path)?;
                    let is_undone = undoes_anyones || last.authors.whose(agents) != Whose::Others;
                    // Any change to an object has damaged it.
                    let is_lost = now.is_none() || matches!(last.before, Some(Content::Object { .. }));
                    if !is_undone || !is_lost || last.before.is_none() {
                        continue;
                    }
                    last.before.clone()
                }
                None => {
                    if role == Role::Index {
                        self.leave_out_refreshes(&mut history, agents);
                    }
                    self.wanted(&path, &history, now.clone(), agents, contested, &mut plan)?
                }
            };
            if wanted == now {
                continue;
            }
            let would_lose_uncaptured = matches!(now, Some(Content::Uncaptured { .. }))
                && (wanted.is_none() || self.layout.on_disk(&path).is_dir());
            if would_lose_uncaptured || matches!(wanted, Some(Content::Uncaptured { .. })) {
                plan.uncaptured.push(path);
            } else {
                plan.steps.push(Step { path, from: now, to: wanted });
            }
        }
        self.spare_folders_in_use(&mut plan)?;
        Ok(plan)
    }

    /// Works out what one path should become. Where that is not as it was, the plan gets a note of why.
    fn wanted(
        &mut self,
        path: &OsStr,
        history: &[Change],
        now: Option<Content>,
        agents: &[SessionId],
        contested: Contested,
        plan: &mut Plan,
    ) -> Result<Option<Content>> {
        let Some(oldest) = history.first() else { return Ok(now) };
        let is_work = self.layout.role(path) == Role::Work;
        // Not even `all` moves a branch that only a person moved.
        if contested == Contested::All && (is_work || (now.is_none() && self.is_repository_lost(path)?)) {
            return Ok(oldest.before.clone());
        }
        let is_folder = is_folder_or_nothing(&oldest.before) && is_folder_or_nothing(&now);
        let is_own = |change: &Change| change.authors.whose(agents) == Whose::Own;
        let Some(first) = history.iter().position(|change| change.authors.whose(agents) != Whose::Others) else {
            if is_work && !is_folder && oldest.before != now {
                plan.others.push(path.into());
            }
            return Ok(now);
        };
        let before = history[first].before.clone();
        if before == now || contested == Contested::All || history[first..].iter().all(is_own) {
            return Ok(before);
        }
        if contested == Contested::Lines
            && is_work
            && history[first..].iter().all(|change| change.authors.whose(agents) != Whose::Unclear)
            && let Some(Content::File(file)) = &now
            && let Some(merged) = self.without_lines(file, history, is_own)?
        {
            return Ok(Some(Content::File(merged)));
        }
        if !is_folder {
            plan.contested.push(path.into());
        }
        // It becomes as the others left it, so what the session did after them is still undone.
        match history.iter().rev().take_while(|change| is_own(change)).last() {
            Some(first_after_others) => Ok(first_after_others.before.clone()),
            None => Ok(now),
        }
    }

    fn is_repository_lost(&self, path: &OsStr) -> Result<bool> {
        let Some(top) = self.layout.repository_of(path) else { return Ok(false) };
        Ok(self.journal.content(&with_slashes(top.join("HEAD")))?.is_none())
    }

    /// Takes the edits of some of its changes out of `file`. Returns `None` where later edits build on them.
    pub(super) fn without_lines(
        &mut self,
        file: &FileContent,
        history: &[Change],
        is_taken_out: impl Fn(&Change) -> bool,
    ) -> Result<Option<FileContent>> {
        let mut reader = self.copies.reader();
        let Some(mut bytes) = reader.small_file(file) else { return Ok(None) };
        let mut mode = file.mode;
        for change in history.iter().rev().filter(|change| is_taken_out(change)) {
            let Some(Content::File(before)) = &change.before else { return Ok(None) };
            let Some(Content::File(after)) = &change.after else { return Ok(None) };
            let Some(old) = reader.small_file(before) else { return Ok(None) };
            let Some(new) = reader.small_file(after) else { return Ok(None) };
            let Some(merged) = lines::merge(&new, &bytes, &old) else { return Ok(None) };
            bytes = merged;
            if mode == after.mode {
                mode = before.mode;
            }
        }
        drop(reader);
        let size = bytes.len() as u64;
        Ok(Some(FileContent { id: self.copies.put(&mut &bytes[..], size)?, size, mode, ..file.clone() }))
    }

    /// Any `git status` may write the index anew with the same files staged, and that is nobody's change.
    fn leave_out_refreshes(&self, history: &mut Vec<Change>, agents: &[SessionId]) {
        if history.iter().all(|change| change.authors.whose(agents) == Whose::Others) {
            return;
        }
        history.retain(|change| {
            let staged = |content: &Option<Content>| self.copies.staged_in(content.as_ref()?.file()?);
            staged(&change.before).is_none_or(|before| Some(before) != staged(&change.after))
        });
    }

    /// Finds the repositories that did not exist at first.
    fn new_repositories(&self, histories: &Histories, agents: &[SessionId]) -> BTreeMap<PathBuf, NewRepository> {
        let mut found = BTreeMap::new();
        for (path, history) in histories {
            let Some(top) = self.layout.repository_of(path) else { continue };
            let is_own = history.iter().all(|change| change.authors.whose(agents) == Whose::Own);
            if top == path && history[0].before.is_none() && history[0].authors.whose(agents) != Whose::Others {
                found.insert(top.to_owned(), NewRepository::Remove);
            }
            if !is_own && let Some(repository) = found.get_mut(top) {
                *repository = NewRepository::Keep;
            }
        }
        found
    }

    fn branches(&self, histories: &Histories) -> Result<Branches> {
        let main = self.layout.root.join(".git");
        let repository = self.layout.outer.clone().unwrap_or(Repository { own: main.clone(), common: main });
        let checked_out_elsewhere = refs::checked_out_elsewhere(&repository.common, &repository.own)?;
        if repository.own == repository.common {
            return Ok(Branches { own: None, checked_out_elsewhere });
        }
        let head = with_slashes(repository.own.join("HEAD"));
        let mut values = vec![self.journal.content(&head)?];
        if let Some(history) = histories.get(&head) {
            values.extend(history.iter().map(|change| change.before.clone()));
        }
        let mut own = BTreeSet::new();
        for value in values {
            if let Some(Content::Ref { value }) = value
                && let Some(branch) = refs::target(&value)
            {
                own.insert(branch.to_owned());
            }
        }
        Ok(Branches { own: Some(own), checked_out_elsewhere })
    }

    /// Whether a path of git's is never changed or deleted by a rollback, and only put back where it is lost.
    fn only_comes_back(&self, path: &OsStr, history: &[Change], branches: &Branches) -> bool {
        let Some(git) = self.layout.git_path(path) else { return false };
        let is_folder =
            history.iter().all(|change| is_folder_or_nothing(&change.before) && is_folder_or_nothing(&change.after));
        // A folder such as `rebase-merge` means something by being there.
        if matches!(git.role(), Role::Object | Role::Support) || (is_folder && git.role() != Role::State) {
            return true;
        }
        let name = git.inner.to_string_lossy();
        if branches.checked_out_elsewhere.contains(&*name)
            || name.starts_with("refs/remotes/")
            || name.starts_with("refs/ws/")
        {
            return true;
        }
        if let Some(own) = &branches.own
            && let Some(outer) = &self.layout.outer
            && Path::new(path).is_absolute()
        {
            return !git.git_folder.starts_with(&outer.own) && !own.contains(&*name);
        }
        let is_a_worktrees = git.git_folder.parent().is_some_and(|folder| folder.ends_with("worktrees"));
        name.starts_with("refs/heads/ws/") || is_a_worktrees
    }

    /// Drops the removal of each folder that will still hold something.
    pub(super) fn spare_folders_in_use(&self, plan: &mut Plan) -> Result<()> {
        let mut deleted = BTreeSet::new();
        let mut spared = BTreeSet::new();
        // The deepest come first, so that a folder's contents are decided before it is.
        for step in plan.steps.iter().rev().filter(|step| step.to.is_none()) {
            if step.from.as_ref().is_some_and(Content::is_folder) {
                let entries = readable_entries(&self.layout.on_disk(&step.path));
                let mut inside =
                    entries.iter().map(|entry| with_slashes(Path::new(&step.path).join(entry.file_name())));
                if inside.any(|path| !deleted.contains(&path) && self.layout.role(&path) != Role::Transient) {
                    spared.insert(step.path.clone());
                    continue;
                }
            }
            deleted.insert(step.path.clone());
        }
        plan.steps.retain(|step| !spared.contains(&step.path));
        Ok(())
    }
}
