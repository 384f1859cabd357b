//! One repository's pull requests on GitHub. It all goes through `gh api`, which differs least between versions of `gh`.

use anyhow::{Context, Result};
use serde_json::{Value, json};
use ws_agent::safety::Env;
use ws_log::delivery::{Checks, PullRequest, PullRequestState, ReviewDecision};

use super::{Gh, Remotes};

const STATUS: &str = include_str!("status.graphql");
const FAILURES: &[&str] = &["FAILURE", "ERROR", "TIMED_OUT", "CANCELLED", "ACTION_REQUIRED", "STARTUP_FAILURE"];

pub struct GitHub {
    gh: Gh,
    owner: String,
    name: String,
    /// The owner of the repository that branches are pushed to.
    head_owner: String,
}

/// A pull request, with all that has been said on it.
pub struct Status {
    pub summary: PullRequest,
    id: String,
    pub branch: String,
    pub base: String,
    /// Somebody else has made it.
    pub is_foreign: bool,
    /// Its branch is in the repository that the person pushes to.
    pub is_in_own_remote: bool,
    pub failed_checks: Vec<FailedCheck>,
    pub comments: Vec<Comment>,
}

pub struct FailedCheck {
    pub name: String,
    /// For a job of GitHub Actions, this names its log.
    pub run: Option<u64>,
    pub summary: String,
}

pub struct Comment {
    pub id: String,
    pub author: String,
    /// The file and line, for a comment on one.
    pub place: Option<String>,
    pub body: String,
    pub is_own: bool,
}

pub struct NewPullRequest<'a> {
    pub branch: &'a str,
    pub base: &'a str,
    pub title: &'a str,
    pub body: &'a str,
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn nodes(connection: &Value) -> &[Value] {
    connection["nodes"].as_array().map_or(&[], Vec::as_slice)
}

fn comments_of(pull: &Value) -> Vec<Comment> {
    let comment = |said: &Value, place| Comment {
        id: text(&said["id"]),
        author: text(&said["author"]["login"]),
        place,
        body: text(&said["body"]),
        is_own: said["viewerDidAuthor"] == true,
    };
    let mut comments: Vec<_> = nodes(&pull["comments"]).iter().map(|said| comment(said, None)).collect();
    let asks_for_something = |review: &&Value| review["state"] == "COMMENTED" || review["state"] == "CHANGES_REQUESTED";
    comments.extend(nodes(&pull["reviews"]).iter().filter(asks_for_something).map(|said| comment(said, None)));
    for thread in nodes(&pull["reviewThreads"]).iter().filter(|thread| thread["isResolved"] == false) {
        let line = thread["line"].as_u64().map(|line| format!(":{line}")).unwrap_or_default();
        let place = format!("{}{line}", text(&thread["path"]));
        comments.extend(nodes(&thread["comments"]).iter().map(|said| comment(said, Some(place.clone()))));
    }
    comments.retain(|comment| !comment.body.trim().is_empty());
    comments
}

fn failed_checks_of(rollup: &Value) -> Vec<FailedCheck> {
    // A check is either a run or a plain status, and the two name their fields differently.
    let either = |check: &Value, names: [&str; 2]| text(&check[names[0]]) + &text(&check[names[1]]);
    let has_failed = |check: &&Value| FAILURES.contains(&either(check, ["conclusion", "state"]).as_str());
    let describe = |check: &Value| FailedCheck {
        name: either(check, ["name", "context"]),
        run: check["databaseId"].as_u64(),
        summary: format!(
            "{}\n{}",
            either(check, ["summary", "description"]),
            either(check, ["detailsUrl", "targetUrl"])
        ),
    };
    nodes(&rollup["contexts"]).iter().filter(has_failed).map(describe).collect()
}

impl GitHub {
    /// Gives `None` for another forge, and without a `gh`.
    pub async fn of(remotes: &Remotes, env: Env) -> Option<Self> {
        let address = remotes.upstream.address()?;
        let (owner, name) = address.path.split_once('/')?;
        let head_owner = remotes.own.address()?.path.split_once('/')?.0.into();
        Some(Self { gh: Gh::find(env, &address.host).await?, owner: owner.into(), name: name.into(), head_owner })
    }

    fn status_of(&self, pull: &Value) -> Result<Status> {
        let number = pull["number"].as_u64().and_then(|number| number.try_into().ok());
        let rollup = &pull["commits"]["nodes"][0]["commit"]["statusCheckRollup"];
        let failed_checks = failed_checks_of(rollup);
        let comments = comments_of(pull);
        let summary = PullRequest {
            number: number.context("GitHub has no such pull request")?,
            url: text(&pull["url"]),
            state: match pull["state"].as_str() {
                Some("MERGED") => PullRequestState::Merged,
                Some("CLOSED") => PullRequestState::Closed,
                _ => PullRequestState::Open,
            },
            head: text(&pull["headRefOid"]),
            checks: match rollup["state"].as_str() {
                None => Checks::None,
                Some("SUCCESS") => Checks::Passed,
                Some("PENDING" | "EXPECTED") if failed_checks.is_empty() => Checks::Pending,
                Some(_) => Checks::Failed,
            },
            failed_checks: failed_checks.iter().map(|check| check.name.clone()).collect(),
            has_conflicts: pull["mergeable"] == "CONFLICTING",
            review: match pull["reviewDecision"].as_str() {
                Some("APPROVED") => Some(ReviewDecision::Approved),
                Some("CHANGES_REQUESTED") => Some(ReviewDecision::ChangesRequested),
                _ => None,
            },
            comments: comments.iter().filter(|comment| !comment.is_own).count(),
        };
        Ok(Status {
            summary,
            id: text(&pull["id"]),
            branch: text(&pull["headRefName"]),
            base: text(&pull["baseRefName"]),
            is_foreign: pull["viewerDidAuthor"] != true,
            is_in_own_remote: text(&pull["headRepositoryOwner"]["login"]).eq_ignore_ascii_case(&self.head_owner),
            failed_checks,
            comments,
        })
    }

    /// `declarations` and `variables` are those that `selection` needs.
    async fn ask_repository(&self, declarations: &str, selection: &str, mut variables: Value) -> Result<Value> {
        let fragments = if selection.contains("...status") { STATUS } else { "" };
        let query = format!(
            "query($owner: String!, $name: String! {declarations}) {{
                repository(owner: $owner, name: $name) {{ {selection} }}
            }} {fragments}"
        );
        variables["owner"] = self.owner.as_str().into();
        variables["name"] = self.name.as_str().into();
        Ok(self.gh.graphql(&query, variables).await?["repository"].take())
    }

    pub async fn status(&self, number: u32) -> Result<Status> {
        let selection = "pullRequest(number: $number) { ...status }";
        self.status_of(
            &self.ask_repository("$number: Int!", selection, json!({"number": number})).await?["pullRequest"],
        )
    }

    /// The open pull request of one of the person's branches. A stranger's fork may have a branch by the same name.
    pub async fn open_for(&self, branch: &str) -> Result<Option<Status>> {
        let selection = "pullRequests(headRefName: $branch, states: OPEN, first: 5) { nodes { ...status } }";
        let repository = self.ask_repository("$branch: String!", selection, json!({"branch": branch})).await?;
        let mut found = nodes(&repository["pullRequests"]).iter().filter_map(|pull| self.status_of(pull).ok());
        Ok(found.find(|status| status.is_in_own_remote))
    }

    /// `input` is of the type that `mutation` takes.
    async fn change(&self, mutation: &str, input_type: &str, input: Value) -> Result<Status> {
        let query = format!(
            "mutation($input: {input_type}!) {{ {mutation}(input: $input) {{ pullRequest {{ ...status }} }} }}"
        );
        self.status_of(
            &self.gh.graphql(&format!("{query} {STATUS}"), json!({"input": input})).await?[mutation]["pullRequest"],
        )
    }

    pub async fn create(&self, NewPullRequest { branch, base, title, body }: NewPullRequest<'_>) -> Result<Status> {
        let repository = self.ask_repository("", "id", json!({})).await?;
        let head = if self.head_owner == self.owner { branch.into() } else { format!("{}:{branch}", self.head_owner) };
        let input = json!({"repositoryId": repository["id"], "baseRefName": base, "headRefName": head, "title": title, "body": body});
        self.change("createPullRequest", "CreatePullRequestInput", input).await
    }

    pub async fn reword(&self, pull: &Status, title: Option<&str>, body: Option<&str>) -> Result<Status> {
        let mut input = json!({"pullRequestId": pull.id});
        for (field, words) in [("title", title), ("body", body)] {
            if let Some(words) = words {
                input[field] = words.into();
            }
        }
        self.change("updatePullRequest", "UpdatePullRequestInput", input).await
    }

    /// GitHub refuses if the tip is no longer `commit`. The method is the one that the person last used there.
    pub async fn merge(&self, pull: &Status, commit: &str) -> Result<Status> {
        let method = &self.ask_repository("", "viewerDefaultMergeMethod", json!({})).await?["viewerDefaultMergeMethod"];
        let input = json!({"pullRequestId": pull.id, "expectedHeadOid": commit, "mergeMethod": method});
        self.change("mergePullRequest", "MergePullRequestInput", input).await
    }

    /// Being a member or a collaborator does not tell, since those may only be able to read.
    pub async fn can_write(&self, login: &str) -> bool {
        if login.is_empty() || !login.chars().all(|it| it.is_ascii_alphanumeric() || matches!(it, '-' | '_')) {
            return false;
        }
        let answer = self.gh.get(&format!("repos/{}/{}/collaborators/{login}/permission", self.owner, self.name)).await;
        let answer: Value = answer.ok().and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
        answer["permission"] == "admin" || answer["permission"] == "write"
    }

    /// Only GitHub Actions keeps its logs where `gh` can get them.
    pub async fn log_of(&self, check: &FailedCheck) -> Option<String> {
        self.gh.get(&format!("repos/{}/{}/actions/jobs/{}/logs", self.owner, self.name, check.run?)).await.ok()
    }
}
