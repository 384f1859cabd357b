//! Following an agent in a terminal into a worktree that it has made itself. `ws` shows such a one, and never changes it.

use std::path::Path;

use anyhow::Result;
use ws_agent::files::paths::find_place;
use ws_agent::safety::sandbox::Repository;
use ws_agent::tools::blocking;
use ws_log::SessionId;
use ws_log::place::{Place, Worktree};

use super::Changes;
use crate::checkouts::inert_git;
use crate::repo::git::Git;

/// The place of `folder`, if that is in another linked worktree of the repository that `own` is in.
fn other_worktree(own: &Place, folder: &Path, git: &Git) -> Option<Place> {
    let origin = own.project.clone()?;
    let found = find_place(folder, None).ok()?;
    let root = found.project.clone().filter(|root| *root != origin)?;
    let repository = Repository::of(&root)?;
    if repository.common != Repository::of(&origin)?.common || repository.own == repository.common {
        return None;
    }
    let branch = git.pinned_to(&root, &repository).branch().ok()?.unwrap_or("a detached HEAD".into());
    let worktree = Worktree { branch, origin, repository: own.home_project()?.into(), ..Worktree::default() };
    Some(Place { worktree: Some(worktree), ..found })
}

impl Changes {
    /// The worktree that `agent`, or the agent in a terminal that leads its session, has gone into.
    pub(super) async fn seats_worktree(&self, agent: SessionId) -> Result<Option<Place>> {
        let lead = self.core.lead_of(agent);
        let folder = self.core.read(lead, |ledger| ledger.outside.seat.whereabouts.folder.clone())?;
        let Some(folder) = folder else { return Ok(None) };
        let own = self.core.place(lead)?;
        let git = inert_git(&self.core, self.core.root_of(lead)?, &own);
        blocking(move || Ok(other_worktree(&own, &folder, &git))).await
    }

    /// Where another session would go on with the work of this one. It owns no worktree that an agent made.
    pub async fn work_place(&self, agent: SessionId) -> Result<Place> {
        match self.seats_worktree(agent).await? {
            Some(place) => Ok(Place { worktree: None, ..place }),
            None => self.core.place(agent),
        }
    }
}
