//! Where a session works.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub cwd: PathBuf,
    /// What the agent may change. The home folder is never a project.
    pub project: Option<PathBuf>,
    /// This is set when the project is a worktree that `ws` made.
    pub worktree: Option<Worktree>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Worktree {
    pub branch: String,
    /// The checkout that it was made from, and is merged into.
    pub origin: PathBuf,
    /// The person's own checkout, which differs from `origin` for a worktree of a worktree.
    pub repository: PathBuf,
    /// The commit that it began at. Store format 1 has neither this nor the next, and follows the `HEAD` of `origin`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    /// The branch that `origin` was on then, which a merge goes into.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_branch: Option<String>,
    /// Its first commit, where that is not `base`, as on a branch or a pull request that had commits already.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start: Option<String>,
    /// The branch was there before, so it stays when the worktree goes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_borrowed: bool,
    /// It has somebody else's pull request.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_foreign: bool,
}

impl Worktree {
    pub fn first_commit(&self) -> Option<&str> {
        self.start.as_deref().or(self.base.as_deref())
    }
}

impl Place {
    /// The checkout that this worktree was made from; for any other place, itself.
    pub fn origin(&self) -> Self {
        let Some(Worktree { origin, .. }) = &self.worktree else { return self.clone() };
        Self { cwd: origin.clone(), project: Some(origin.clone()), worktree: None }
    }

    /// The project as the person knows it, whose settings, trust and caches a worktree shares.
    pub fn home_project(&self) -> Option<&Path> {
        match &self.worktree {
            Some(worktree) => Some(&worktree.repository),
            None => self.project.as_deref(),
        }
    }
}
