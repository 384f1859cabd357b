//! Pushing a session's branch, and opening a pull request for it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use ws_log::delivery::{Checks, PullRequest, PullRequestState, ReviewDecision};

use crate::Name;

/// Says what `pull_request/open` would do. For a new pull request, the agent is asked for a title and a description.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DraftPullRequest {
    pub session: Name,
}

/// What a person sees before anything is pushed.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "PullRequestDraft")]
pub struct Draft {
    /// What is going to happen, as in "Push fix to github.com/me/app, and open a pull request into main".
    pub plan: String,
    /// It is null where no pull request is going to be made: there is one already, or no `gh` for this forge.
    pub title: Option<String>,
    /// The description, in Markdown.
    pub body: String,
}

/// Commits a worktree's changes, pushes its branch with the person's login, and opens or updates its pull request.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OpenPullRequest {
    pub session: Name,
    /// Without it, a new one has the session's name, and one that exists keeps its own.
    pub title: Option<String>,
    /// The description, in Markdown. Without it, one that exists keeps its own.
    pub body: Option<String>,
}

/// What came of a push.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Published {
    /// The pull request's page, or else the page on which a person can open one, where that is known.
    pub url: Option<String>,
    /// What happened, in words for a person.
    pub text: String,
}
