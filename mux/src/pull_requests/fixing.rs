//! Giving an agent what stands between its work and a merge: failed checks, comments and conflicts.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use ws_api::message::Sent;
use ws_log::SessionId;
use ws_log::delivery;
use ws_log::event::{Event, Outcome};

use super::{Fetched, PullRequests, ensure_is_open};
use crate::agents::{Audience, Message};
use crate::changes::{Merging, Pusher};
use crate::forge::{self, Feedback};

pub(super) const COMMIT_MESSAGE: &str = "Update after review";
/// After this many, a person has to choose following up again.
const MAX_FOLLOW_UPS: u32 = 5;

fn resolving(Merging { branch, commit }: &Merging) -> String {
    format!(
        "Your branch has to take in {branch}. Commit your work, run `git merge {commit}`, resolve every conflict so that \
         both sides' intent is kept, check that it works, and commit the merge. Do not push."
    )
}

impl PullRequests {
    async fn feedback(
        &self,
        session: SessionId,
        Fetched { github, status }: &Fetched,
        told: &BTreeSet<String>,
        audience: forge::Audience,
    ) -> Result<Feedback> {
        let mut feedback = Feedback::default();
        let conflict = format!("a conflict at {}", status.summary.head);
        if status.summary.has_conflicts && !told.contains(&conflict) {
            feedback.add(conflict, resolving(&self.changes.what_to_merge(session).await?));
        }
        feedback.add_checks(github, status, told).await;
        feedback.add_comments(github, status, told, audience).await;
        Ok(feedback)
    }

    /// `words` may be `anyone`, to hear those who cannot write to the repository too.
    pub async fn fix(&self, session: SessionId, words: &str) -> Result<Sent> {
        let audience = match words.to_lowercase().as_str() {
            "" => forge::Audience::Writers,
            "anyone" => forge::Audience::Anyone,
            _ => bail!("/fix takes nothing, or `anyone`"),
        };
        let pull = self.refresh(session).await?;
        ensure_is_open(&pull.status.summary)?;
        // A person may ask again about a check that still fails.
        let mut told = BTreeSet::clone(&self.delivery(session)?.told);
        told.retain(|name| pull.status.comments.iter().any(|comment| comment.id == *name));
        let feedback = self.feedback(session, &pull, &told, audience).await?;
        let unheard =
            format!("{} from people who cannot write to the repository; `/fix anyone` adds those", feedback.unheard);
        if feedback.is_empty() {
            ensure!(feedback.unheard == 0, "the only new comments are {unheard}");
            bail!("no check has failed, nothing conflicts, and no comment is new");
        }
        let sent = self.tell(session, feedback.message()).await?;
        let mut events = vec![delivery::Event::Told { news: feedback.news, is_follow_up: false }.into()];
        if feedback.unheard > 0 {
            events.push(Event::Notice { text: format!("Comments left out: {unheard}") });
        }
        self.core.record(session, events)?;
        Ok(sent)
    }

    pub async fn resolve(&self, session: SessionId) -> Result<Sent> {
        self.tell(session, resolving(&self.changes.what_to_merge(session).await?)).await
    }

    /// The message is plain, so that no `@name` in a stranger's words attaches a file.
    async fn tell(&self, session: SessionId, text: String) -> Result<Sent> {
        let lead = self.core.lead_of(session);
        ensure!(!self.core.is_seated(lead), "an agent in a terminal is not confined, so ask it there");
        self.sessions.check_ready(lead).await?;
        self.sessions.deliver(lead, Message::plain(text), Audience::Person)
    }

    pub fn choose_follow_up(&self, session: SessionId, words: &str) -> Result<String> {
        let is_on = match words.to_lowercase().as_str() {
            "" => !self.delivery(session)?.is_following_up,
            "on" => true,
            "off" => false,
            _ => bail!("{words:?} is not on or off"),
        };
        ensure!(self.core.place(session)?.worktree.is_some(), "only a session with a worktree has a pull request");
        self.core.record(session, [delivery::Event::FollowUpChosen { is_on }.into()])?;
        if !is_on {
            return Ok("Following up is off".into());
        }
        Ok(format!("The agent mends checks, comments and conflicts, and ws pushes that, up to {MAX_FOLLOW_UPS} times"))
    }

    fn is_free(&self, session: SessionId) -> bool {
        self.core.lead_of(session) == session && self.sessions.agents.ensure_at_rest(session).is_ok()
    }

    fn stop_following_up(&self, session: SessionId, why: &str) -> Result<()> {
        let text = format!("Following up has stopped: {why}");
        self.core.record(session, [delivery::Event::FollowUpChosen { is_on: false }.into(), Event::Notice { text }])
    }

    /// Pushes what the agent made of the last follow-up. Tells whether it did.
    pub(super) async fn push_follow_up(&self, session: SessionId) -> Result<bool> {
        if !self.delivery(session)?.is_push_due || !self.is_free(session) {
            return Ok(false);
        }
        if !self.core.ledger_is(session, |ledger| ledger.outcome() == Some(&Outcome::Done)) {
            return self.stop_following_up(session, "the agent did not finish").map(|()| false);
        }
        let remote = self.changes.forge(session).await?.remotes.own;
        match self.changes.push(session, &remote, COMMIT_MESSAGE.into(), Pusher::FollowUp).await {
            Ok(()) => Ok(true),
            Err(error) if self.core.is_stopping() => Err(error),
            Err(error) => self.stop_following_up(session, &format!("{error:#}")).map(|()| false),
        }
    }

    pub(super) async fn follow_up(&self, session: SessionId, pull: &Fetched) -> Result<()> {
        let is_due = || {
            let is_wanted =
                |ledger: &ws_log::ledger::Ledger| ledger.delivery.is_following_up && !ledger.delivery.is_push_due;
            self.core.ledger_is(session, is_wanted) && self.is_free(session)
        };
        let known = self.delivery(session)?;
        if !is_due() || !pull.status.summary.is_open() {
            return Ok(());
        }
        let feedback = self.feedback(session, pull, &known.told, forge::Audience::Writers).await?;
        if feedback.is_empty() {
            return Ok(());
        }
        if known.follow_ups >= MAX_FOLLOW_UPS {
            return self.stop_following_up(session, &format!("{MAX_FOLLOW_UPS} tries have not been enough"));
        }
        self.sessions.check_ready(session).await?;
        if !is_due() {
            return Ok(());
        }
        // Unlike a person's message, this brings no fresh allowance, so the session's limits count on.
        let mut events = Message::plain(feedback.message()).into_events(Audience::Person);
        events.push(delivery::Event::Told { news: feedback.news, is_follow_up: true }.into());
        events.push(Audience::Person.turn_started());
        self.core.record(session, events)
    }
}
