//! Taking or dropping one file or one hunk of a review.

use anyhow::{Context, Result, ensure};
use ws_agent::tools::blocking;
use ws_api::review::ReviewPart;
use ws_log::SessionId;

use super::{Changes, Whose, Writers};
use crate::repo::jobs::{Apply, JobKind, Way};
use crate::repo::patch;

#[derive(Clone, Copy, PartialEq)]
pub enum PartDecision {
    Take,
    Drop,
}

impl Changes {
    pub async fn decide_on_part(&self, agent: SessionId, part: ReviewPart, decision: PartDecision) -> Result<String> {
        ensure!(
            self.seats_worktree(agent).await?.is_none(),
            "the agent made that worktree itself; ask it, or use git there"
        );
        let whole = self.review_with_context(agent, Whose::from_all(part.all), part.context).await?.patch;
        let what = if part.hunk.is_some() { format!("a hunk of {}", part.path) } else { part.path.clone() };
        let patch::Part { patch, paths } = blocking(move || patch::part_of(&whole, &part)).await?;

        let place = self.core.place(agent)?;
        let (target, way, report) = match (decision, &place.worktree) {
            (PartDecision::Drop, _) => {
                (place, Way::OutOfFiles, format!("Dropped {what}; the bin has the file as it was."))
            }
            (PartDecision::Take, None) => (place, Way::IntoIndex, format!("Staged {what}.")),
            (PartDecision::Take, Some(worktree)) => {
                (place.origin(), Way::IntoFiles, format!("Took {what} into {}.", worktree.origin.display()))
            }
        };
        let folder = target.project.clone().context("only a project has changes")?;
        self.ensure_no_writer_in(agent, Writers::OfAnySession)?;
        self.ensure_no_agent_at(&folder, agent, Writers::OfAnySession)?;
        let claim = self.checkouts.claim(agent, vec![folder]);
        if decision == PartDecision::Drop {
            self.checkouts.take_snapshot(agent, "before a drop")?.await;
        }
        let checkout = self.checkout_at(agent, &target, None).await?;
        self.run_and_report(&claim, self.new_job(agent, checkout, JobKind::Apply(Apply { patch, paths, way, report })))
            .await
    }
}
