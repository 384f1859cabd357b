//! Where a new worktree begins: at the last commit, at any base, on a branch that exists, or on a pull request.

use anyhow::{Context, Result, ensure};
use ws_agent::safety::sandbox::Repository;
use ws_api::Options;
use ws_log::place::Worktree;

use crate::forge::{Remotes, Status};
use crate::repo::git::Git;
use crate::repo::refs;

/// What a person has asked for. The default is a new branch at the last commit.
#[derive(Clone, Default)]
pub struct Wish {
    pub base: Option<String>,
    pub branch: Option<String>,
    pub pull_request: Option<u32>,
}

impl From<&Options> for Wish {
    fn from(options: &Options) -> Self {
        Self { base: options.base.clone(), branch: options.branch.clone(), pull_request: options.pull_request }
    }
}

/// Fills in a worktree's branch and commits, with an inert git in the checkout that it comes from.
pub(super) struct Planner {
    pub git: Git,
    pub repository: Repository,
    /// Its branch is the name that `ws` would choose.
    pub worktree: Worktree,
}

impl Planner {
    fn local(&self, branch: &str) -> Result<Option<String>> {
        self.git.commit_of(&format!("refs/heads/{branch}"))
    }

    fn use_fresh_name(&mut self) -> Result<()> {
        while self.local(&self.worktree.branch)?.is_some() {
            self.worktree.branch.push('+');
        }
        Ok(())
    }

    /// A branch, here or on a remote, is also what the work is merged into. Any other commit leaves that as it is.
    fn use_base(&mut self, name: &str) -> Result<()> {
        let unknown = || format!("no branch, tag or commit is called {name:?}");
        ensure!(!name.starts_with('-'), unknown());
        let mut name = name.to_owned();
        if self.git.commit_of(&name)?.is_none() {
            name = format!("origin/{name}");
        }
        self.worktree.base = Some(self.git.commit_of(&name)?.with_context(unknown)?);
        let full = self.git.text(&["rev-parse", "--symbolic-full-name", &name])?;
        let on_remote = full.strip_prefix("refs/remotes/").and_then(|rest| Some(rest.split_once('/')?.1));
        if let Some(branch) = full.strip_prefix("refs/heads/").or(on_remote) {
            self.worktree.base_branch = Some(branch.into());
        }
        Ok(())
    }

    /// `elsewhere` is the commit that the branch begins at if it is not here yet.
    fn use_branch(&mut self, name: &str, elsewhere: Option<String>) -> Result<()> {
        let full = format!("refs/heads/{name}");
        let is_valid =
            !name.starts_with('-') && name != "HEAD" && self.git.answers_yes(&["check-ref-format", &full])?;
        ensure!(is_valid, "{name:?} cannot be a branch's name");
        let Repository { own, common } = &self.repository;
        let is_in_use =
            self.git.branch()?.as_deref() == Some(name) || refs::checked_out_elsewhere(common, own)?.contains(&full);
        ensure!(!is_in_use, "{name} is checked out already; `--base {name}` starts a new branch from it");
        let local = self.local(name)?;
        self.worktree.branch = name.into();
        self.worktree.is_borrowed = local.is_some();
        local.or(elsewhere).map_or(Ok(()), |tip| self.start_at(tip))
    }

    fn start_at(&mut self, tip: String) -> Result<()> {
        let base = self.worktree.base.as_deref().unwrap_or(&tip);
        self.worktree.base = self.git.look_up(&["merge-base", base, &tip])?.or(Some(tip.clone()));
        self.worktree.start = Some(tip);
        Ok(())
    }

    pub fn plan(mut self, wish: &Wish) -> Result<Worktree> {
        self.worktree.base_branch = self.git.branch()?;
        self.worktree.base = self.git.commit_of("HEAD")?;
        if let Some(base) = &wish.base {
            self.use_base(base)?;
        }
        ensure!(self.worktree.base.is_some(), "cannot add a worktree: a worktree needs a first commit");
        match &wish.branch {
            Some(name) => {
                self.use_branch(name, self.git.commit_of(&format!("refs/remotes/origin/{name}")).unwrap_or_default())?
            }
            None => self.use_fresh_name()?,
        }
        Ok(self.worktree)
    }

    /// Only the person's own pull request gets its own branch's name, and so can be pushed to.
    pub fn plan_for(mut self, pull: &Status, remotes: &Remotes) -> Result<Worktree> {
        let number = pull.summary.number;
        let tip = remotes.upstream.fetch(
            &self.git,
            &format!("refs/pull/{number}/head"),
            &format!("refs/ws/pull/{number}"),
        )?;
        self.worktree.base = Some(remotes.upstream.fetch_branch(&self.git, &pull.base)?);
        self.worktree.base_branch = Some(pull.base.clone());
        self.worktree.is_foreign = pull.is_foreign;
        if pull.is_in_own_remote && !pull.is_foreign {
            self.use_branch(&pull.branch, Some(tip))?;
        } else {
            self.use_fresh_name()?;
            self.start_at(tip)?;
        }
        Ok(self.worktree)
    }
}
