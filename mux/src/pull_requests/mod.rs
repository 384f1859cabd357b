//! Sessions' pull requests: opening them, watching them while they are open, following up on them, and merging them.

mod fixing;
mod opening;
mod watching;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;
use tokio::sync::Notify;
use ws_log::SessionId;
use ws_log::delivery::{self, Delivery, PullRequest, PullRequestState};
use ws_log::event::Event;

use crate::changes::Changes;
use crate::core::Core;
use crate::forge::{GitHub, Status};
use crate::sessions::Sessions;

pub struct PullRequests {
    core: Arc<Core>,
    changes: Arc<Changes>,
    sessions: Arc<Sessions>,
    /// The sessions that have a task which polls, each with the way to hurry it.
    watched: Mutex<HashMap<SessionId, Arc<Notify>>>,
}

/// A pull request as it is now, with the way to its forge.
struct Fetched {
    github: GitHub,
    status: Status,
}

/// All that a person would want to know of it, in a line.
fn describe(pull: &PullRequest) -> String {
    let mut words = format!("Pull request #{}: {}", pull.number, pull.standing());
    if pull.is_open() && !pull.failed_checks.is_empty() {
        words += &format!(" ({})", pull.failed_checks.join(", "));
    }
    if pull.is_open() && pull.comments > 0 {
        words += &format!(", {} comment{}", pull.comments, if pull.comments == 1 { "" } else { "s" });
    }
    words
}

/// What is worth a line in the transcript.
fn news_of(before: Option<&PullRequest>, now: &PullRequest) -> Option<String> {
    let Some(before) = before.filter(|before| before.number == now.number) else {
        return Some(format!("Pull request #{} is at {}", now.number, now.url));
    };
    let is_new = describe(before) != describe(now) || before.head != now.head;
    match now.state {
        PullRequestState::Closed if is_new => Some(format!("Pull request #{} was closed without a merge", now.number)),
        PullRequestState::Merged if is_new => Some(format!("Pull request #{} is merged", now.number)),
        PullRequestState::Open if is_new && (now.is_blocked() || now.comments > before.comments) => {
            Some(format!("{}. /fix gives that to the agent", describe(now)))
        }
        _ => None,
    }
}

fn ensure_is_open(pull: &PullRequest) -> Result<()> {
    match pull.state {
        PullRequestState::Open => Ok(()),
        PullRequestState::Merged => bail!("pull request #{} is merged already", pull.number),
        PullRequestState::Closed => {
            bail!("pull request #{} was closed elsewhere; reopen it at {}", pull.number, pull.url)
        }
    }
}

impl PullRequests {
    pub fn new(sessions: Arc<Sessions>) -> Arc<Self> {
        let core = sessions.core.clone();
        let changes = sessions.changes.clone();
        Arc::new(Self { core, changes, sessions, watched: Mutex::default() })
    }

    fn delivery(&self, session: SessionId) -> Result<Delivery> {
        self.core.read(session, |ledger| ledger.delivery.clone())
    }

    /// Stores how a pull request stands, if that is news.
    fn note(&self, session: SessionId, status: &Status) -> Result<()> {
        let before = self.delivery(session)?.pull_request;
        let pull_request = status.summary.clone();
        if before.as_ref() == Some(&pull_request) {
            return Ok(());
        }
        let mut events = Vec::from_iter(news_of(before.as_ref(), &pull_request).map(|text| Event::Notice { text }));
        events.push(delivery::Event::PullRequestSeen { pull_request }.into());
        self.core.record(session, events)
    }

    async fn refresh(&self, session: SessionId) -> Result<Fetched> {
        let known = self.delivery(session)?.pull_request.context("this session has no pull request; /pr opens one")?;
        let github = self.changes.forge(session).await?.github.context("gh is no longer on the PATH")?;
        let status = github.status(known.number).await?;
        self.note(session, &status)?;
        Ok(Fetched { github, status })
    }

    /// Asks the forge now, and says what it has said.
    pub async fn report(&self, session: SessionId) -> Result<String> {
        let status = self.refresh(session).await?.status;
        self.hurry(session);
        Ok(format!("{}\n{}", describe(&status.summary), status.summary.url))
    }

    /// Without `reviewed`, the commit has to be the last that a person has looked at or pushed.
    pub async fn merge(&self, session: SessionId, reviewed: Option<String>) -> Result<String> {
        let Fetched { github, status } = self.refresh(session).await?;
        let PullRequest { number, head, has_conflicts, .. } = &status.summary;
        ensure_is_open(&status.summary)?;
        ensure!(!has_conflicts, "pull request #{number} conflicts with {}; /resolve asks the agent", status.base);
        let seen = match reviewed {
            Some(commit) => vec![commit],
            None => self
                .changes
                .last_reviewed(session)
                .into_iter()
                .chain(self.delivery(session)?.pushed_by_person)
                .collect(),
        };
        ensure!(
            seen.contains(head),
            "nothing was merged: pull request #{number} is at {head:.12}, which is not what you reviewed. Review it again, \
             and push what is new here"
        );
        ensure!(
            !self.changes.has_work_beyond(session, head).await?,
            "nothing was merged: the worktree has changes that pull request #{number} lacks; push or discard them"
        );
        self.note(session, &github.merge(&status, head).await?)?;
        Ok(format!("Merged pull request #{number} into {}, at {head:.12}.", status.base))
    }
}
