//! A session's way from a new worktree to a merged pull request: its set-up, the size of its work, and its forge.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::event::{self, Record};
use crate::ledger::Ledger;
use crate::place::Place;
use crate::{SessionId, TerminalId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "what", rename_all = "snake_case")]
pub enum Event {
    SetUp {
        state: SetupState,
    },
    /// This is one of several attempts at a task, which are known by the first.
    Attempted {
        first: SessionId,
    },
    /// The outcome of the check by which attempts are compared.
    Checked {
        has_passed: bool,
    },
    Measured {
        footprint: Arc<Footprint>,
    },
    /// `ws` has pushed the branch at this commit.
    Pushed {
        commit: String,
        is_by_person: bool,
    },
    PullRequestSeen {
        pull_request: PullRequest,
    },
    FollowUpChosen {
        is_on: bool,
    },
    /// The agent has been told of these comments, checks and conflicts. If `ws` did so by itself, it pushes afterwards.
    Told {
        news: Vec<String>,
        is_follow_up: bool,
    },
    Archived {
        is_archived: bool,
    },
    /// The project has moved.
    Moved {
        place: Place,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SetupState {
    /// The agent has no worktree, or a person has refused to run the project's commands in it.
    #[default]
    Skipped,
    Due,
    Running(TerminalId),
    Done,
}

/// How much a session has changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DiffSize {
    pub files: usize,
    /// The number of lines added.
    pub added: usize,
    /// The number of lines removed.
    pub removed: usize,
}

/// Where a session's changes are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Footprint {
    pub size: DiffSize,
    pub files: Vec<TouchedFile>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TouchedFile {
    pub path: String,
    /// The gaps between the old file's lines that changes reach, each by the number of the line before it.
    pub gaps: Vec<RangeInclusive<usize>>,
}

/// A session's pull request, as its forge last described it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PullRequest {
    pub number: u32,
    pub url: String,
    pub state: PullRequestState,
    /// The commit at its tip.
    pub head: String,
    /// How that commit's checks stand together.
    pub checks: Checks,
    /// The names of the checks that have failed.
    pub failed_checks: Vec<String>,
    /// It conflicts with its base.
    pub has_conflicts: bool,
    /// It is null until a reviewer has decided.
    pub review: Option<ReviewDecision>,
    /// How many comments and open threads it has, from anyone but you.
    pub comments: usize,
}

/// Whether a pull request is still open.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PullRequestState {
    /// It can be merged or closed.
    Open,
    /// It has been merged.
    Merged,
    /// It was closed without being merged.
    Closed,
}

/// How a commit's checks stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Checks {
    /// None has been reported.
    None,
    /// Some still run, and none has failed.
    Pending,
    /// All have passed.
    Passed,
    /// At least one has failed.
    Failed,
}

/// What a pull request's reviewers have decided.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReviewDecision {
    /// It may be merged.
    Approved,
    /// A reviewer wants changes first.
    ChangesRequested,
}

/// An agent's part of the ledger.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    pub setup: SetupState,
    pub first_attempt: Option<SessionId>,
    pub has_passed_check: Option<bool>,
    pub footprint: Arc<Footprint>,
    pub pushed: Option<String>,
    pub pushed_by_person: Option<String>,
    pub pull_request: Option<PullRequest>,
    pub is_following_up: bool,
    /// How often `ws` has followed up since a person chose that.
    pub follow_ups: u32,
    pub is_push_due: bool,
    pub told: Arc<BTreeSet<String>>,
    pub is_archived: bool,
}

impl From<Event> for event::Event {
    fn from(news: Event) -> Self {
        Self::Delivery(news)
    }
}

impl Footprint {
    /// The files in which both have changed the same or neighbouring lines, as git would find in a merge.
    pub fn overlap_with(&self, other: &Self) -> Vec<String> {
        let meet = |own: &RangeInclusive<usize>, theirs: &RangeInclusive<usize>| {
            own.start() <= theirs.end() && theirs.start() <= own.end()
        };
        let mut paths = Vec::new();
        for file in &self.files {
            let Some(same) = other.files.iter().find(|it| it.path == file.path) else { continue };
            if file.gaps.iter().any(|own| same.gaps.iter().any(|theirs| meet(own, theirs))) {
                paths.push(file.path.clone());
            }
        }
        paths
    }
}

impl PullRequest {
    pub fn is_open(&self) -> bool {
        self.state == PullRequestState::Open
    }

    /// Whether something has to be mended before it can be merged.
    pub fn is_blocked(&self) -> bool {
        let is_refused = self.review == Some(ReviewDecision::ChangesRequested);
        self.is_open() && (self.checks == Checks::Failed || self.has_conflicts || is_refused)
    }

    /// What matters most about it, in a word or two.
    pub fn standing(&self) -> &'static str {
        match (self.state, self.checks, self.review) {
            (PullRequestState::Merged, ..) => "merged",
            (PullRequestState::Closed, ..) => "closed",
            _ if self.has_conflicts => "conflicts",
            (_, Checks::Failed, _) => "checks failed",
            (_, _, Some(ReviewDecision::ChangesRequested)) => "changes asked",
            (_, Checks::Pending, _) => "checks run",
            (_, _, Some(ReviewDecision::Approved)) => "approved",
            (_, Checks::Passed, None) => "checks pass",
            (_, Checks::None, None) => "open",
        }
    }
}

impl Delivery {
    pub fn open_pull_request(&self) -> Option<&PullRequest> {
        self.pull_request.as_ref().filter(|pull_request| pull_request.is_open())
    }

    /// Whether its changes are still meant to be merged.
    pub fn is_in_play(&self) -> bool {
        !self.is_archived && self.pull_request.as_ref().is_none_or(PullRequest::is_open)
    }
}

impl Ledger {
    /// Whether the agent has to wait for its worktree's set-up. One that cannot write gets that only once it can.
    pub fn is_setting_up(&self) -> bool {
        match self.delivery.setup {
            SetupState::Due => !self.settings.is_read_only(),
            SetupState::Running(_) => true,
            SetupState::Skipped | SetupState::Done => false,
        }
    }

    /// Whether the forge has to be asked now and then.
    pub fn is_watching_pull_request(&self) -> bool {
        self.delivery.open_pull_request().is_some() && !self.delivery.is_archived
    }
}

pub(crate) fn fold(ledger: &mut Ledger, record: &Record) {
    let delivery = &mut ledger.delivery;
    match &record.event {
        event::Event::Delivery(Event::Moved { place }) => ledger.place = place.clone(),
        event::Event::Delivery(news) => delivery.apply(news),
        // What a person asks for in between is theirs to push.
        event::Event::Queued { .. } => {
            delivery.is_push_due = false;
            delivery.is_archived = false;
            delivery.has_passed_check = None;
        }
        event::Event::Checked { exit, .. } => {
            delivery.has_passed_check = Some(*exit == Some(ws_pty_protocol::Exit::Code(0)));
        }
        event::Event::WorktreeMade { failure: Some(_) } => delivery.setup = SetupState::Skipped,
        event::Event::Branched { .. } => *delivery = Delivery::default(),
        _ => {}
    }
}

impl Delivery {
    fn apply(&mut self, news: &Event) {
        match news {
            Event::SetUp { state } => self.setup = *state,
            Event::Attempted { first } => self.first_attempt = Some(*first),
            Event::Checked { has_passed } => self.has_passed_check = Some(*has_passed),
            Event::Measured { footprint } => self.footprint = footprint.clone(),
            Event::Pushed { commit, is_by_person } => {
                self.pushed = Some(commit.clone());
                self.is_push_due = false;
                if *is_by_person {
                    self.pushed_by_person = Some(commit.clone());
                }
            }
            Event::PullRequestSeen { pull_request } => self.pull_request = Some(pull_request.clone()),
            Event::FollowUpChosen { is_on } => {
                self.is_following_up = *is_on;
                self.follow_ups = 0;
                self.is_push_due &= is_on;
            }
            Event::Told { news, is_follow_up } => {
                Arc::make_mut(&mut self.told).extend(news.iter().cloned());
                self.follow_ups += u32::from(*is_follow_up);
                self.is_push_due = *is_follow_up;
            }
            Event::Archived { is_archived } => self.is_archived = *is_archived,
            Event::Moved { .. } => {}
        }
    }
}
