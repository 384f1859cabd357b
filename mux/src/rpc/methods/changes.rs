//! The methods that go back, and that review, keep or drop a session's changes.

use anyhow::{Result, ensure};
use ws_agent::tools::blocking;
use ws_api::bin::{BinItem, DeleteFromBin, Deleted, ListBin, RestoreFromBin};
use ws_api::history::{Branch, ListHistory, Point, Rewind, RollBack, Undo};
use ws_api::review::{
    CommitChanges, DiscardChanges, DropPart, GetPatch, GetReview, MergeChanges, Patch, Review, TakePart, USUAL_CONTEXT,
};
use ws_api::session::SessionView;
use ws_api::table::Handle;
use ws_api::{Name, Page, Report, Scope, SessionId};

use super::Context;
use crate::changes::{Decision, PartDecision, Whose};
use crate::repo::patch;
use crate::rpc::errors::invalid;
use crate::rpc::paging;

impl Context {
    pub(super) fn require_for_undo(&self, undo: Undo) -> Result<()> {
        self.caller.require(Scope::Approve, "putting files back")?;
        if undo.force {
            self.caller.require(Scope::Admin, "force")?;
        }
        Ok(())
    }

    /// An agent whose changes are about to be looked at, wherever its project has gone.
    pub(super) async fn reviewed_agent(&self, name: &Name) -> Result<SessionId> {
        let agent = self.agent(name)?;
        self.subjects.sessions.follow_moved_project(agent).await?;
        Ok(agent)
    }

    async fn patch(&self, session: &Name, whose: Whose, context: u32) -> Result<Patch> {
        self.subjects.changes.show(self.reviewed_agent(session).await?, whose, context).await
    }

    async fn decide(&self, session: &Name, decision: Decision, whose: Whose) -> Result<Report> {
        Ok(self.subjects.changes.decide(self.reviewed_agent(session).await?, decision, whose).await?.into())
    }
}

impl Handle<ListHistory> for Context {
    async fn handle(&self, params: ListHistory) -> Result<Page<Point>> {
        paging::by_position(self.subjects.sessions.points(self.agent(&params.session)?).await?, &params.paging)
    }
}

impl Handle<Rewind> for Context {
    async fn handle(&self, params: Rewind) -> Result<Report> {
        if let Some(undo) = params.files {
            self.require_for_undo(undo)?;
        }
        Ok(self
            .subjects
            .sessions
            .rewind(self.agent(&params.session)?, params.point, params.files.map(Into::into))
            .await?
            .into())
    }
}

impl Handle<Branch> for Context {
    async fn handle(&self, params: Branch) -> Result<SessionView> {
        let agent = self.agent(&params.session)?;
        let branch = self.subjects.sessions.branch(agent, &params.name.unwrap_or_default()).await?;
        self.view(branch).await
    }
}

impl Handle<RollBack> for Context {
    async fn handle(&self, params: RollBack) -> Result<Report> {
        self.require_for_undo(params.undo)?;
        Ok(self
            .subjects
            .changes
            .rollback(self.agent(&params.session)?, params.snapshot, params.undo.into())
            .await?
            .into())
    }
}

impl Handle<GetPatch> for Context {
    async fn handle(&self, params: GetPatch) -> Result<Patch> {
        self.patch(&params.session, Whose::from_all(params.all), USUAL_CONTEXT).await
    }
}

impl Handle<GetReview> for Context {
    async fn handle(&self, params: GetReview) -> Result<Review> {
        let GetReview { session, all, context } = params;
        let Patch { extent, patch, notes } = self.patch(&session, Whose::from_all(all), context).await?;
        let parsing = blocking(move || {
            let mut files = patch::parse_with_context(&patch, context);
            patch::mark_changed_words(&mut files);
            Ok(files)
        });
        Ok(Review { extent, files: parsing.await?, notes })
    }
}

impl Handle<CommitChanges> for Context {
    async fn handle(&self, params: CommitChanges) -> Result<Report> {
        self.decide(&params.session, Decision::Commit(params.message), Whose::from_all(params.all)).await
    }
}

impl Handle<MergeChanges> for Context {
    async fn handle(&self, params: MergeChanges) -> Result<Report> {
        let agent = self.reviewed_agent(&params.session).await?;
        if !self.subjects.core.ledger_is(agent, |ledger| ledger.delivery.open_pull_request().is_some()) {
            ensure!(params.commit.is_none(), "nothing was merged, since this session has no open pull request");
            return self.decide(&params.session, Decision::Merge, Whose::Own).await;
        }
        self.caller.require(Scope::Admin, "merging a pull request")?;
        Ok(self.subjects.pull_requests.merge(agent, params.commit).await?.into())
    }
}

impl Handle<DiscardChanges> for Context {
    async fn handle(&self, params: DiscardChanges) -> Result<Report> {
        let DiscardChanges { session, all, force, preview } = params;
        self.require_for_undo(Undo { contested: None, force, preview })?;
        self.decide(&session, Decision::Discard { force, preview }, Whose::from_all(all)).await
    }
}

impl Handle<TakePart> for Context {
    async fn handle(&self, params: TakePart) -> Result<Report> {
        let agent = self.reviewed_agent(&params.session).await?;
        Ok(self.subjects.changes.decide_on_part(agent, params.part, PartDecision::Take).await?.into())
    }
}

impl Handle<DropPart> for Context {
    async fn handle(&self, params: DropPart) -> Result<Report> {
        let agent = self.reviewed_agent(&params.session).await?;
        Ok(self.subjects.changes.decide_on_part(agent, params.part, PartDecision::Drop).await?.into())
    }
}

impl Handle<ListBin> for Context {
    async fn handle(&self, params: ListBin) -> Result<Page<BinItem>> {
        let bin = self.subjects.checkouts.bin();
        paging::by_position(blocking(move || bin.list()).await?, &params.paging)
    }
}

impl Handle<RestoreFromBin> for Context {
    async fn handle(&self, params: RestoreFromBin) -> Result<Report> {
        let bin = self.subjects.checkouts.bin();
        let to = params.to.map(|to| self.caller.folder(Some(to))).transpose()?;
        blocking(move || {
            ensure!(
                params.ids.len() == 1 || to.as_ref().is_none_or(|to| to.is_dir()),
                "several files need a folder to go to"
            );
            let mut lines = Vec::new();
            for id in &params.ids {
                match bin.restore(id, to.as_deref()) {
                    Ok(line) => lines.push(line),
                    Err(error) if lines.is_empty() => return Err(error),
                    Err(error) => return Err(error.context(format!("{}\nThe next one failed", lines.join("\n")))),
                }
            }
            Ok(lines.join("\n").into())
        })
        .await
    }
}

impl Handle<DeleteFromBin> for Context {
    async fn handle(&self, params: DeleteFromBin) -> Result<Deleted> {
        ensure!(params.all == params.ids.is_empty(), invalid("give either ids or all"));
        let bin = self.subjects.checkouts.bin();
        let count = blocking(move || bin.delete(if params.all { None } else { Some(&params.ids) })).await?;
        Ok(Deleted { count })
    }
}
