//! Working out how to undo one session's changes without touching anyone else's.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ws_agent::SessionId;

use super::Record;
use super::authors::Whose;
use super::content::{Content, FileContent};
use super::journal::{Change, Position};
use super::layout::Role;
use super::plan::{Plan, Step};
use crate::repo::diff::MAX_DIFF_BYTES;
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

/// What the session's part of the repository is. Other checkouts change the rest while its calls run.
struct Share {
    /// For a linked worktree, the branches that it has been on. `None` for the main checkout.
    own_branches: Option<BTreeSet<String>>,
    checked_out_elsewhere: BTreeSet<String>,
}

impl Record {
    pub(super) fn histories_after(&self, position: Position) -> Result<Histories> {
        let mut histories = Histories::new();
        for change in self.journal.changes_after(position)? {
            histories.entry(change.path.clone()).or_default().push(change);
        }
        Ok(histories)
    }

    /// Back to a snapshot. `agents` are the session's.
    pub fn plan_rollback(&mut self, snapshot: &str, agents: &[SessionId], contested: Contested) -> Result<Plan> {
        let position = self.journal.snapshot(snapshot)?.context("that snapshot is no longer in the state folder")?;
        self.plan_after(position, agents, contested)
    }

    /// Back to where the session began.
    pub fn plan_discard(&mut self, session: SessionId, agents: &[SessionId]) -> Result<Plan> {
        let Some(position) = self.journal.first_snapshot_of(session)? else { return Ok(Plan::default()) };
        Ok(Plan { others: Vec::new(), ..self.plan_after(position, agents, Contested::Lines)? })
    }

    fn plan_after(&mut self, position: Position, agents: &[SessionId], contested: Contested) -> Result<Plan> {
        // The files that may be overwritten are looked at again, since a watch can miss a write.
        let files = self
            .journal
            .changes_after(position)?
            .into_iter()
            .filter(|it| it.after.as_ref().is_some_and(|it| it.file().is_some()));
        self.suspects.extend(files.map(|change| change.path));
        self.catch_up()?;

        let histories = self.histories_after(position)?;
        let share = self.share(&histories)?;
        let new_repositories = self.new_repositories(&histories, agents);
        let mut plan = Plan::default();
        for (path, mut history) in histories {
            let now = self.journal.content(&path)?;
            let role = self.layout.role(&path);
            let wanted = match self.layout.repository_of(&path).and_then(|top| new_repositories.get(top)) {
                Some(true) => None,
                Some(false) => continue,
                None if self.only_comes_back(&path, &history, &share) => {
                    let is_anyones = contested == Contested::All && self.is_repository_lost(&path)?;
                    let Some(lost) = lost_support(&history, now.as_ref(), agents, is_anyones) else { continue };
                    Some(lost)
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
            match (&now, &wanted) {
                (_, Some(Content::Uncaptured { .. })) | (Some(Content::Uncaptured { .. }), None) => {
                    plan.uncaptured.push(path)
                }
                (Some(Content::Uncaptured { .. }), _) if self.layout.on_disk(&path).is_dir() => {
                    plan.uncaptured.push(path)
                }
                _ => plan.steps.push(Step { path, from: now, to: wanted }),
            }
        }
        self.spare_folders_in_use(&mut plan)?;
        Ok(plan)
    }

    /// What one path should become. Where that is not simply as it was, the plan gets a note of why.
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
        if contested == Contested::All && (is_work || now.is_none() && self.is_repository_lost(path)?) {
            return Ok(oldest.before.clone());
        }
        let is_folder = [&oldest.before, &now].into_iter().flatten().all(Content::is_folder);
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
        // As the others left it, so what the session did after them is still undone.
        Ok(history.iter().rev().take_while(|change| is_own(change)).last().map_or(now, |change| change.before.clone()))
    }

    fn is_repository_lost(&self, path: &OsStr) -> Result<bool> {
        let Some(top) = self.layout.repository_of(path) else { return Ok(false) };
        Ok(self.journal.content(top.join("HEAD").as_os_str())?.is_none())
    }

    /// `file` with the edits of some of its changes taken out. `None` where later edits build on them.
    pub(super) fn without_lines(
        &mut self,
        file: &FileContent,
        history: &[Change],
        is_taken_out: impl Fn(&Change) -> bool,
    ) -> Result<Option<FileContent>> {
        let is_small = |file: &&FileContent| file.size <= MAX_DIFF_BYTES as u64;
        let mut reader = self.copies.reader();
        let Some(mut bytes) = Some(file).filter(is_small).and_then(|file| reader.bytes(file).ok()) else {
            return Ok(None);
        };
        let mut mode = file.mode;
        for change in history.iter().rev().filter(|change| is_taken_out(change)) {
            let [before, after] = [&change.before, &change.after].map(|it| it.as_ref()?.file().filter(is_small));
            let Some((before, after)) = before.zip(after) else { return Ok(None) };
            let (Ok(old), Ok(new)) = (reader.bytes(before), reader.bytes(after)) else { return Ok(None) };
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

    /// The repositories that did not exist at first, with whether each is all the session's and so can go whole.
    fn new_repositories(&self, histories: &Histories, agents: &[SessionId]) -> BTreeMap<PathBuf, bool> {
        let mut found = BTreeMap::new();
        for (path, history) in histories {
            let Some(top) = self.layout.repository_of(path) else { continue };
            let is_own = history.iter().all(|change| change.authors.whose(agents) == Whose::Own);
            if top == path && history[0].before.is_none() && history[0].authors.whose(agents) != Whose::Others {
                found.insert(top.to_owned(), is_own);
            } else if let Some(is_all_own) = found.get_mut(top) {
                *is_all_own &= is_own;
            }
        }
        found
    }

    fn share(&self, histories: &Histories) -> Result<Share> {
        let main = self.layout.root.join(".git");
        let (own, common) = self.layout.outer.as_ref().map_or((&main, &main), |outer| (&outer.own, &outer.common));
        let checked_out_elsewhere = refs::checked_out_elsewhere(common, own)?;
        if own == common {
            return Ok(Share { own_branches: None, checked_out_elsewhere });
        }
        let head = own.join("HEAD").into_os_string();
        let now = self.journal.content(&head)?;
        let earlier = histories.get(&head).into_iter().flatten().map(|change| &change.before);
        let branch = |content: &Option<Content>| match content {
            Some(Content::Ref { value }) => refs::target(value).map(String::from),
            _ => None,
        };
        Ok(Share { own_branches: Some(earlier.chain([&now]).filter_map(branch).collect()), checked_out_elsewhere })
    }

    /// Whether a path of git's is never changed or deleted by a rollback, and only put back where it is lost.
    fn only_comes_back(&self, path: &OsStr, history: &[Change], share: &Share) -> bool {
        let Some(git) = self.layout.git_path(path) else { return false };
        let is_folder =
            history.iter().flat_map(|change| [&change.before, &change.after]).flatten().all(Content::is_folder);
        // A folder such as `rebase-merge` means something by being there.
        if matches!(git.role(), Role::Object | Role::Support) || is_folder && git.role() != Role::State {
            return true;
        }
        let name = git.inner.to_string_lossy();
        if share.checked_out_elsewhere.contains(&*name)
            || name.starts_with("refs/remotes/")
            || name.starts_with("refs/ws/")
        {
            return true;
        }
        match (&share.own_branches, &self.layout.outer) {
            (Some(branches), Some(outer)) if Path::new(path).is_absolute() => {
                !git.git_folder.starts_with(&outer.own) && !branches.contains(&*name)
            }
            _ => {
                name.starts_with("refs/heads/ws/")
                    || git.git_folder.parent().is_some_and(|it| it.ends_with("worktrees"))
            }
        }
    }

    /// Drops the removal of each folder that will still hold something.
    pub(super) fn spare_folders_in_use(&self, plan: &mut Plan) -> Result<()> {
        let mut deleted = BTreeSet::new();
        let mut spared = BTreeSet::new();
        // Deepest first.
        for step in plan.steps.iter().rev().filter(|step| step.to.is_none()) {
            if step.from.as_ref().is_some_and(Content::is_folder) {
                let names = std::fs::read_dir(self.layout.on_disk(&step.path)).into_iter().flatten().flatten();
                let mut inside = names.map(|entry| Path::new(&step.path).join(entry.file_name()).into_os_string());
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

/// What a path of git's held last, if the session (or with `is_anyones`, anyone) deleted it or damaged an object.
fn lost_support(history: &[Change], now: Option<&Content>, agents: &[SessionId], is_anyones: bool) -> Option<Content> {
    let last = history.last()?;
    let is_lost = now.is_none() || matches!(last.before, Some(Content::Object { .. }));
    let is_wanted = is_anyones || last.authors.whose(agents) != Whose::Others;
    last.before.clone().filter(|_| is_lost && is_wanted)
}
