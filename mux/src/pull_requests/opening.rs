//! Drafting a pull request, pushing its branch, and opening or updating it.

use anyhow::{Context, Result, ensure};
use ws_api::pull_request::{Draft, Published};
use ws_log::SessionId;
use ws_log::event::Outcome;

use super::{PullRequests, ensure_is_open};
use crate::agents::{Audience, Message};
use crate::changes::{Forge, Pusher};
use crate::forge::{NewPullRequest, Status};
use crate::logged::Logged;

const DRAFT_REQUEST: &str = "Write the title and description of a pull request for your changes. Reply with the title \
    alone on the first line, then a blank line, then the description in Markdown: what changed, why, and how it was \
    tested. Reply with nothing else, and change no file.";
const MAX_TITLE_CHARS: usize = 200;
/// GitHub refuses a body that is much longer.
const MAX_BODY_CHARS: usize = 65_000;

/// Where a session's branch would go.
struct Route {
    forge: Forge,
    branch: String,
    base: String,
    existing: Option<Status>,
}

struct Wording {
    title: String,
    body: String,
}

/// Models like to label a title, or to make it a heading.
fn wording_of(answer: &str) -> Option<Wording> {
    let (first, rest) = answer.trim().split_once('\n').unwrap_or((answer.trim(), ""));
    let bare = first.trim_matches(['#', '*', ' ', '\r']);
    let title = bare.strip_prefix("Title:").unwrap_or(bare).trim_matches(['*', ' ']);
    let title = ws_log::clip(title, MAX_TITLE_CHARS);
    (!title.is_empty()).then(|| Wording { title, body: ws_log::clip(rest.trim(), MAX_BODY_CHARS) })
}

impl PullRequests {
    async fn route(&self, session: SessionId) -> Result<Route> {
        self.core.await_worktree(session).await?;
        let worktree = self.core.place(session)?.worktree;
        let worktree =
            worktree.context("only a session with a worktree has a branch to push; start one with --worktree")?;
        let forge = self.changes.forge(session).await?;
        let base =
            worktree.base_branch.context("the worktree began on no branch, so a pull request would have no base")?;
        ensure!(base != worktree.branch, "a pull request cannot go from {base} into itself");
        let mut existing = None;
        if let Some(github) = &forge.github {
            existing = github.open_for(&worktree.branch).await?;
            if existing.is_none() && self.delivery(session)?.pull_request.is_some() {
                let known = self.refresh(session).await?.status;
                ensure_is_open(&known.summary)?;
                anyhow::bail!(
                    "pull request #{} is from another branch, which ws does not push to",
                    known.summary.number
                );
            }
        }
        Ok(Route { forge, branch: worktree.branch, base, existing })
    }

    pub async fn draft(&self, session: SessionId) -> Result<Draft> {
        let Route { forge, branch, base, existing } = self.route(session).await?;
        let push = format!("Commit, push {branch} to {}", forge.remotes.own.label());
        if let Some(pull) = existing {
            return Ok(Draft {
                plan: format!("{push}, and update #{}", pull.summary.number),
                title: None,
                body: String::new(),
            });
        }
        if forge.github.is_none() {
            return Ok(Draft { plan: format!("{push}, and show its link"), title: None, body: String::new() });
        }
        self.sessions.agents.ensure_at_rest(session)?;
        self.changes.ensure_has_changes(session).await?;
        let name = self.core.read(session, |ledger| ledger.name.clone())?;
        let drafted = self.ask_for_wording(session).await.or_debug("the agent drafted no pull request").flatten();
        let Wording { title, body } = drafted.unwrap_or(Wording { title: name, body: String::new() });
        let plan = format!("{push}, and open a pull request into {base} of {}", forge.remotes.upstream.label());
        Ok(Draft { plan, title: Some(title), body })
    }

    async fn ask_for_wording(&self, session: SessionId) -> Result<Option<Wording>> {
        let lead = self.core.lead_of(session);
        let has_worked = self.core.ledger_is(lead, |ledger| ledger.last_turn.is_some());
        // A message may wait for ever at an agent's own interface.
        if !has_worked || self.core.is_seated(lead) {
            return Ok(None);
        }
        self.sessions.check_ready(lead).await?;
        let sent = self.sessions.deliver(lead, Message::plain(DRAFT_REQUEST.into()), Audience::Nobody)?;
        let mut ledger = self.core.agent(lead)?.watch_ledger();
        let ledger = ledger.wait_for(|ledger| ledger.last_turn_end() > Some(sent.after)).await?;
        Ok(if ledger.outcome() == Some(&Outcome::Done) { wording_of(&ledger.answer) } else { None })
    }

    pub async fn open(&self, session: SessionId, title: Option<String>, body: Option<String>) -> Result<Published> {
        ensure!(title.as_ref().is_none_or(|title| !title.trim().is_empty()), "the title is empty");
        let Route { forge, branch, base, existing } = self.route(session).await?;
        if existing.is_none() {
            self.changes.ensure_has_changes(session).await?;
        }
        let mask = self.core.fresh_mask(session).await?;
        let [title, body] = [title, body].map(|words| Some(mask.text(&words?).into_owned()));
        let name = self.core.read(session, |ledger| ledger.name.clone())?;
        let usual_message = if existing.is_some() { super::fixing::COMMIT_MESSAGE } else { &name };
        let message = title.clone().unwrap_or(usual_message.into());
        self.changes.push(session, &forge.remotes.own, message, Pusher::Person).await?;

        let pushed = format!("Pushed {branch} to {}.", forge.remotes.own.label());
        let Some(github) = forge.github else {
            let url = forge.remotes.own.page_for(&branch, &base);
            return Ok(Published {
                url,
                text: format!("{pushed} ws opens pull requests only on GitHub, and with gh."),
            });
        };
        let opening = match &existing {
            Some(pull) if title.is_none() && body.is_none() => github.status(pull.summary.number).await,
            Some(pull) => github.reword(pull, title.as_deref(), body.as_deref()).await,
            None => {
                let title = title.as_ref().unwrap_or(&name);
                let body = body.as_deref().unwrap_or_default();
                github.create(NewPullRequest { branch: &branch, base: &base, title, body }).await
            }
        };
        let status = opening.context("the branch is pushed, but its pull request is not up to date")?;
        self.note(session, &status)?;
        let verb = if existing.is_some() { "Updated" } else { "Opened" };
        Ok(Published {
            text: format!("{verb} pull request #{}.", status.summary.number),
            url: Some(status.summary.url),
        })
    }
}
