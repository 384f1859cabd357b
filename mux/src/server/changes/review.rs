//! A session's changes: showing, committing, merging and discarding them. None of these loses work.
//!
//! In a worktree they are all that differs from its base. In a checkout that others share, only the record knows them.

use anyhow::{Context, Result, bail, ensure};
use ws_agent::SessionId;
use ws_agent::ledger::Ledger;
use ws_agent::tools::blocking;

use super::jobs::Claim;
use super::rollback::Undo;
use crate::protocol::{BinIsFull, Changes, Decision, Scope};
use crate::repo::checkout::Checkout;
use crate::repo::jobs::{self, Selection, Task};
use crate::repo::record::Record;
use crate::server::Server;
use crate::server::state::State;

const NO_RECORD: &str = "There is no record of which changes are this session's";

impl State {
    /// False with `snapshots = false`, and for a session that began in store format 1.
    fn knows_own_work(&self, agent: SessionId) -> Result<bool> {
        let has_project = self.ledger(agent)?.place.project.is_some();
        Ok(has_project && self.config(agent)?.snapshots && self.format_1_trees(self.agent(agent)?.root)?.is_empty())
    }
}

impl Server {
    async fn own_checkout(&self, agent: SessionId) -> Result<Checkout> {
        let (session, ledger) = self.standing(agent)?;
        self.checkout(session, &ledger.place, &ledger.settings.environment, None).await
    }

    /// In git's `form`, all that differs from the base.
    async fn whole_diff(&self, agent: SessionId, form: &'static str) -> Result<String> {
        let checkout = self.own_checkout(agent).await?;
        let worktree = self.standing(agent)?.1.place.worktree;
        blocking(move || {
            checkout.sync()?;
            checkout.diff(&checkout.base(worktree.as_ref())?, form)
        })
        .await
    }

    pub(in crate::server) async fn changes(&self, agent: SessionId, all: bool) -> Result<Changes> {
        self.await_worktree(agent).await?;
        let (session, Ledger { place, .. }) = self.standing(agent)?;
        let knows_own_work = self.state.lock().knows_own_work(agent)?;
        if let Some(worktree) = place.worktree {
            let scope = Scope::Worktree { branch: worktree.branch, base: worktree.base_branch };
            return Ok(Changes { scope, diff: self.whole_diff(agent, "--patch").await?, notes: Vec::new() });
        }
        if all || !knows_own_work {
            let notes =
                if all { Vec::new() } else { vec![format!("{NO_RECORD}, so these are all that are uncommitted")] };
            return Ok(Changes { scope: Scope::Uncommitted, diff: self.whole_diff(agent, "--patch").await?, notes });
        }
        let asking = {
            let mut state = self.state.lock();
            let agents = state.family(agent)?;
            state.with_recorder(agent, move |recorder| {
                recorder.existing_record()?.map_or(Ok(Default::default()), |record| record.own_diff(session, &agents))
            })?
        };
        let own = asking.await?;
        Ok(Changes { scope: Scope::Own, diff: own.diff, notes: own.notes })
    }

    /// Gives what to tell the person. With `all`, it is about all that is uncommitted, whoever changed it.
    pub(in crate::server) async fn decide(&self, agent: SessionId, decision: Decision, all: bool) -> Result<String> {
        self.await_worktree(agent).await?;
        let place = self.standing(agent)?.1.place;
        let is_whole = all || place.worktree.is_some();
        let claim = {
            let mut state = self.state.lock();
            state.ensure_no_writer_in(agent, None)?;
            let mut folders: Vec<_> = place.project.iter().cloned().collect();
            if matches!(decision, Decision::Merge) {
                let worktree =
                    place.worktree.as_ref().context("only a session with a worktree has a branch to merge")?;
                state.ensure_no_agent_at(&worktree.origin, agent, None)?;
                folders.push(worktree.origin.clone());
            }
            ensure!(
                is_whole || state.knows_own_work(agent)?,
                "nothing was done. {NO_RECORD}; --all takes all that are uncommitted"
            );
            state.claim(agent, folders)
        };
        match decision {
            Decision::Commit(message) => self.commit(&claim, message, is_whole).await,
            Decision::Merge => self.merge(&claim).await,
            Decision::Discard { force, preview } if is_whole => self.discard_everything(&claim, force, preview).await,
            Decision::Discard { force, preview } => {
                let session = self.standing(agent)?.0;
                let agents = self.state.lock().family(agent)?;
                let plan = move |record: &mut Record| record.plan_discard(session, &agents);
                let text = self.undo(agent, true, Undo { contested: None, force, preview }, plan).await?;
                Ok(if preview { text } else { format!("Discarded. {text}") })
            }
        }
    }

    async fn commit(&self, claim: &Claim, message: String, is_whole: bool) -> Result<String> {
        ensure!(!message.trim().is_empty(), "the commit message is empty");
        let agent = claim.agent;
        let checkout = self.own_checkout(agent).await?;
        let mut chosen = (Selection::Everything, String::new());
        if !is_whole {
            let selecting = {
                let mut state = self.state.lock();
                let session = state.agent(agent)?.root;
                let agents = state.family(agent)?;
                let git = checkout.git.clone();
                state.with_recorder(agent, move |recorder| {
                    recorder
                        .existing_record()?
                        .context("there is nothing to commit")?
                        .select_for_commit(session, &agents, &git)
                })?
            };
            chosen = selecting.await?;
        }
        let (selection, note) = chosen;
        self.run_and_report(claim, self.new_job(agent, checkout, Task::Commit { message, selection, note })).await
    }

    async fn merge(&self, claim: &Claim) -> Result<String> {
        let (session, ledger) = self.standing(claim.agent)?;
        let worktree = ledger.place.worktree.clone().context("it has no worktree")?;
        let checkout = self.own_checkout(claim.agent).await?;
        let origin = self
            .checkout(session, &ledger.place.origin(), &ledger.settings.environment, Some(checkout.folder()))
            .await?;
        let task = Task::Merge { message: ledger.name, worktree, origin: origin.into() };
        self.run_and_report(claim, self.new_job(claim.agent, checkout, task)).await
    }

    async fn discard_everything(&self, claim: &Claim, force: bool, preview: bool) -> Result<String> {
        let agent = claim.agent;
        if preview {
            return Ok(jobs::preview_of_discard(&self.whole_diff(agent, "--name-status").await?));
        }
        let checkout = self.own_checkout(agent).await?;
        let worktree = self.standing(agent)?.1.place.worktree;
        let asked = checkout.clone();
        let base = blocking(move || asked.sync().and_then(|()| asked.base(worktree.as_ref()))).await?;
        let snapshot = self.state.lock().take_snapshot(agent, "before a discard")?;
        snapshot.await;
        let done = self.run_and_report(claim, self.new_job(agent, checkout, Task::Discard { base, force })).await;
        match done.as_ref().err().and_then(|error| Some(error.to_string().strip_prefix(jobs::MISFITS)?.to_owned())) {
            Some(names) => bail!(BinIsFull(names)),
            None => done,
        }
    }
}
