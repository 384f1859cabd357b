//! Pointing sessions at their project after that has moved.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ws_agent::safety::sandbox::Repository;
use ws_agent::tools::blocking;
use ws_log::place::Place;
use ws_log::{SessionId, delivery};
use ws_sys::paths::Canonical;

use super::Sessions;
use crate::checkouts::inert_git;
use crate::logged::Logged;
use crate::repo::git::Git;
use crate::repo::submodules;
use crate::store::Write;

#[derive(Clone)]
struct Move {
    from: PathBuf,
    to: PathBuf,
}

impl Move {
    fn apply(&self, place: &mut Place) {
        let worktree = place.worktree.iter_mut().flat_map(|worktree| [&mut worktree.origin, &mut worktree.repository]);
        for path in worktree.chain(&mut place.project).chain([&mut place.cwd]) {
            if let Ok(inner) = path.strip_prefix(&self.from) {
                *path = self.to.iter().chain(inner).collect();
            }
        }
    }

    /// Has a worktree and the moved repository name each other again.
    fn repair(&self, inert: &Git, worktree: &Path) -> Result<()> {
        let repository =
            Repository::of(&self.to).with_context(|| format!("{} is no git checkout", self.to.display()))?;
        if Repository::of(worktree).is_none() {
            inert.pinned_to(&self.to, &repository).run(&["worktree", "repair"])?;
        }
        let own = Repository::of(worktree).filter(|own| own.common == repository.common);
        let own =
            own.with_context(|| format!("{} is not the repository of {}", self.to.display(), worktree.display()))?;
        submodules::repair(inert, worktree, &own)
    }
}

impl Sessions {
    /// After `git worktree repair`, a worktree itself tells where its project has gone.
    pub async fn follow_moved_project(&self, agent: SessionId) -> Result<()> {
        let place = self.core.place(agent)?;
        let (Some(worktree), Some(folder)) = (&place.worktree, &place.project) else { return Ok(()) };
        if worktree.repository.exists() || !folder.exists() {
            return Ok(());
        }
        let repository = Repository::of(folder).filter(|repository| repository.common.ends_with(".git"));
        let gone = || format!("{} is gone; if it has moved, `/move FOLDER` says where", worktree.repository.display());
        let to = repository.and_then(|repository| Some(repository.common.parent()?.to_owned())).with_context(gone)?;
        self.move_project(agent, &to).await.map(drop)
    }

    /// Moves every session of the project, with the project's snapshots, rules, trust and memory.
    pub async fn move_project(&self, agent: SessionId, to: &Path) -> Result<String> {
        let place = self.core.place(self.core.root_of(agent)?)?;
        let from = place.home_project().unwrap_or(&place.cwd).to_owned();
        ensure!(!from.exists(), "{} is still there; move it first", from.display());
        ensure!(to.is_absolute(), "give the whole path of the project's new folder");
        let to =
            to.canonical().ok().filter(|to| to.is_dir()).with_context(|| format!("{} is no folder", to.display()))?;
        let change = Move { from, to };

        let mut sessions = self.core.all_sessions_using(&change.from)?;
        sessions.push(self.core.root_of(agent)?);
        sessions.sort();
        sessions.dedup();
        let mut writes = Vec::new();
        for &session in &sessions {
            self.agents.ensure_at_rest(session)?;
            for member in self.core.family(session)? {
                let mut place = self.core.place(member)?;
                change.apply(&mut place);
                if let Some(folder) = place.project.clone().filter(|folder| place.worktree.is_some() && folder.exists())
                {
                    let change = change.clone();
                    let inert = inert_git(&self.core, session, &place);
                    blocking(move || change.repair(&inert, &folder)).await?;
                }
                writes.push(Write::Event(member, delivery::Event::Moved { place }.into()));
            }
        }
        for &session in &sessions {
            self.outside.end_process(session);
            self.sandboxes.end(|other| other == session).await;
        }
        self.checkouts.close_queue(&change.from);
        self.carry_project_files(&change);
        self.core.commit(writes)?;
        Ok(format!("The project is now at {}", change.to.display()))
    }

    /// What has been stored for the new place already is left as it is.
    fn carry_project_files(&self, Move { from, to }: &Move) {
        let paths = &self.core.paths;
        for (old, new) in [(paths.project(from), paths.project(to)), (paths.record(from), paths.record(to))] {
            if old.exists() && !new.exists() {
                std::fs::rename(old, new).or_warn("a moved project's files stay under its old name");
            }
        }
    }
}
