//! A session's changes: showing, committing, merging and discarding them. None of these loses work.
//!
//! In a worktree they are all that differs from its base. In a checkout that others share, only the record knows them.

use anyhow::{Context, Result, bail, ensure};
use ws_agent::tools::blocking;
use ws_api::review::{Extent, Patch, ReviewKind, USUAL_CONTEXT};
use ws_log::SessionId;
use ws_log::place::Place;

use super::rollback::UndoKind;
use super::{Changes, Undo, Writers, format_1};
use crate::checkouts::Claim;
use crate::refusals::BinIsFull;
use crate::repo::jobs::{self, JobKind, Selection};
use crate::repo::record::Record;

const MAX_CONTEXT: u32 = 1_000_000;
const NO_RECORD: &str = "There is no record of which changes are this session's";

/// Which changes a person means. A worktree's are all its session's.
#[derive(Clone, Copy, PartialEq)]
pub enum Whose {
    Own,
    /// All that is uncommitted, whoever changed it.
    Anyones,
}

pub enum Decision {
    Commit(String),
    Merge,
    /// `force` also takes what does not fit in the bin, and `preview` only says what would be done.
    Discard {
        force: bool,
        preview: bool,
    },
}

impl Whose {
    /// From the field that requests have.
    pub fn from_all(all: bool) -> Self {
        if all { Self::Anyones } else { Self::Own }
    }
}

impl Changes {
    pub async fn review(&self, agent: SessionId, whose: Whose) -> Result<Patch> {
        self.review_with_context(agent, whose, USUAL_CONTEXT).await
    }

    /// The same for a person, who may then merge the commit that they have seen.
    pub async fn show(&self, agent: SessionId, whose: Whose, context: u32) -> Result<Patch> {
        let before = self.clean_head_for_pull_request(agent).await?;
        let mut patch = self.review_with_context(agent, whose, context).await?;
        if let Some(commit) = before
            && self.clean_head_for_pull_request(agent).await?.as_ref() == Some(&commit)
        {
            self.reviewed.lock().insert(agent, commit.clone());
            patch.extent.commit = Some(commit);
        }
        Ok(patch)
    }

    async fn clean_head_for_pull_request(&self, agent: SessionId) -> Result<Option<String>> {
        if !self.core.ledger_is(agent, |ledger| ledger.delivery.open_pull_request().is_some()) {
            return Ok(None);
        }
        self.core.await_worktree(agent).await?;
        let checkout = self.own_checkout(agent).await?;
        blocking(move || checkout.sync().and_then(|()| checkout.clean_head())).await
    }

    pub fn last_reviewed(&self, agent: SessionId) -> Option<String> {
        self.reviewed.lock().get(&agent).cloned()
    }

    pub(super) async fn review_with_context(&self, agent: SessionId, whose: Whose, context: u32) -> Result<Patch> {
        let context = context.min(MAX_CONTEXT);
        self.core.await_worktree(agent).await?;
        let mut notes = Vec::new();
        let mut place = self.core.place(agent)?;
        if let Some(seats_own) = self.seats_worktree(agent).await? {
            notes.push(format!("This is the worktree that the agent made, at {}", seats_own.cwd.display()));
            place = seats_own;
        }
        let extent = if let Some(worktree) = place.worktree.clone() {
            Extent { branch: Some(worktree.branch), base: worktree.base_branch, ..ReviewKind::Worktree.into() }
        } else if whose == Whose::Anyones {
            ReviewKind::Uncommitted.into()
        } else if self.knows_own_work(agent).await? {
            return self.review_own(agent, context).await;
        } else {
            notes.push(format!("{NO_RECORD}, so these are all that are uncommitted"));
            ReviewKind::Uncommitted.into()
        };
        let extent = Extent { folder: place.project.clone(), ..extent };
        Ok(Patch { extent, patch: self.whole_diff(agent, place, &format!("--unified={context}")).await?, notes })
    }

    /// Gives what to tell the person.
    pub async fn decide(&self, agent: SessionId, decision: Decision, whose: Whose) -> Result<String> {
        self.core.await_worktree(agent).await?;
        if let Some(Place { cwd, .. }) = self.seats_worktree(agent).await? {
            bail!("nothing was done, since the agent made {} itself; ask it, or use git there", cwd.display());
        }
        let place = self.core.place(agent)?;
        let whose = if place.worktree.is_some() { Whose::Anyones } else { whose };
        let knows_which = whose == Whose::Anyones || self.knows_own_work(agent).await?;
        self.ensure_no_writer_in(agent, Writers::OfAnySession)?;
        let mut folders = Vec::from_iter(place.project);
        if matches!(decision, Decision::Merge) {
            let worktree = place.worktree.context("only a session with a worktree has a branch to merge")?;
            self.ensure_no_agent_at(&worktree.origin, agent, Writers::OfAnySession)?;
            folders.push(worktree.origin);
        }
        ensure!(knows_which, "nothing was done. {NO_RECORD}; --all takes all that are uncommitted");
        let claim = self.checkouts.claim(agent, folders);
        match decision {
            Decision::Commit(message) => self.commit(&claim, message, whose).await,
            Decision::Merge => self.merge(&claim).await,
            Decision::Discard { force, preview } => {
                let undo = Undo { contested: None, force, preview };
                match whose {
                    Whose::Own => self.discard_own(&claim, undo).await,
                    Whose::Anyones => self.discard_everything(&claim, undo).await,
                }
            }
        }
    }

    /// This is false with `snapshots = false`, and for a session that began in store format 1.
    async fn knows_own_work(&self, agent: SessionId) -> Result<bool> {
        Ok(self.core.place(agent)?.project.is_some()
            && self.core.config(agent)?.snapshots
            && !format_1::has_snapshots(&self.core, self.core.root_of(agent)?).await?)
    }

    async fn review_own(&self, agent: SessionId, context: u32) -> Result<Patch> {
        let session = self.core.root_of(agent)?;
        let agents = self.core.family(agent)?;
        let asking = self.checkouts.with_recorder(agent, move |recorder| match recorder.existing_record()? {
            Some(record) => record.own_diff(session, &agents, context),
            None => Ok(Default::default()),
        })?;
        let own = asking.await?;
        let extent = Extent { folder: self.core.checkout_of(agent), ..ReviewKind::Own.into() };
        Ok(Patch { extent, patch: own.diff, notes: own.notes })
    }

    /// All that differs from the base, in the form that the git option `form` gives.
    pub(super) async fn whole_diff(&self, agent: SessionId, place: Place, form: &str) -> Result<String> {
        let form = form.to_owned();
        let checkout = self.checkout_at(agent, &place, None).await?;
        let worktree = place.worktree;
        let diffing = blocking(move || {
            checkout.sync()?;
            checkout.diff(&checkout.base(worktree.as_ref())?, &form)
        });
        diffing.await
    }

    async fn commit(&self, claim: &Claim, message: String, whose: Whose) -> Result<String> {
        ensure!(!message.trim().is_empty(), "the commit message is empty");
        let agent = claim.agent;
        let checkout = self.own_checkout(agent).await?;
        let task = match whose {
            Whose::Anyones => JobKind::Commit { message, selection: Selection::Everything, note: String::new() },
            Whose::Own => {
                let session = self.core.root_of(agent)?;
                let agents = self.core.family(agent)?;
                let git = checkout.git.clone();
                let selecting = self.checkouts.with_recorder(agent, move |recorder| {
                    let record = recorder.existing_record()?.context("there is nothing to commit")?;
                    record.select_for_commit(session, &agents, &git)
                })?;
                let (selection, note) = selecting.await?;
                JobKind::Commit { message, selection, note }
            }
        };
        self.run_and_report(claim, self.new_job(agent, checkout, task)).await
    }

    async fn merge(&self, claim: &Claim) -> Result<String> {
        let agent = claim.agent;
        let place = self.core.place(agent)?;
        let worktree = place.worktree.clone().context("it has no worktree")?;
        let checkout = self.own_checkout(agent).await?;
        let origin = self.checkout_at(agent, &place.origin(), Some(checkout.folder())).await?;
        let message = self.core.read(agent, |ledger| ledger.name.clone())?;
        let task = JobKind::Merge { message, worktree, origin: origin.into() };
        self.run_and_report(claim, self.new_job(agent, checkout, task)).await
    }

    async fn discard_own(&self, claim: &Claim, undo: Undo) -> Result<String> {
        let session = self.core.root_of(claim.agent)?;
        let agents = self.core.family(claim.agent)?;
        let plan = move |record: &mut Record| record.plan_discard(session, &agents);
        let text = self.undo(claim.agent, UndoKind::Discard, undo, plan).await?;
        Ok(if undo.preview { text } else { format!("Discarded. {text}") })
    }

    async fn discard_everything(&self, claim: &Claim, undo: Undo) -> Result<String> {
        let agent = claim.agent;
        let checkout = self.own_checkout(agent).await?;
        let worktree = self.core.place(agent)?.worktree;
        let asked = checkout.clone();
        let finding_base = blocking(move || {
            asked.sync()?;
            // The commits that its branch came with are not the session's to discard.
            match worktree.as_ref().and_then(|worktree| worktree.start.clone()) {
                Some(start) => Ok(start),
                None => asked.base(worktree.as_ref()),
            }
        });
        let base = finding_base.await?;
        if undo.preview {
            return Ok(jobs::preview_of_discard(&blocking(move || checkout.diff(&base, "--name-status")).await?));
        }
        let task = JobKind::Discard { base, force: undo.force };
        self.checkouts.take_snapshot(agent, "before a discard")?.await;
        let done = self.run_and_report(claim, self.new_job(agent, checkout, task)).await;
        if let Err(error) = &done
            && let Some(names) = error.to_string().strip_prefix(jobs::MISFITS)
        {
            bail!(BinIsFull(names.into()));
        }
        done
    }
}
