//! `ws review`.

use std::io::IsTerminal;

use anyhow::{Result, ensure};
use clap::Args;
use ws_api::Name;
use ws_api::pull_request::{DraftPullRequest, OpenPullRequest};
use ws_api::review::{CommitChanges, DiscardChanges, GetPatch, MergeChanges};
use ws_client::Paths;
use ws_tui::text;

use crate::rpc;
use crate::stdio::{is_confirmed, print, print_if_any, print_part, warn};

#[derive(Args)]
pub struct Review {
    session: Name,
    /// Commit the changes
    #[arg(long, value_name = "MESSAGE", group = "decision")]
    commit: Option<String>,
    /// Commit them, and merge the session's branch into the branch that it began from; or merge its pull request
    #[arg(long, group = "decision")]
    merge: bool,
    /// Commit and push them, open or update a pull request, and print its URL
    #[arg(long, group = "decision")]
    pr: bool,
    /// The pull request's title, in the place of the agent's draft
    #[arg(long, requires = "pr")]
    title: Option<String>,
    /// Its description
    #[arg(long, requires = "title")]
    body: Option<String>,
    /// Discard them; the bin keeps a copy
    #[arg(long, group = "decision")]
    discard: bool,
    /// Take all that is uncommitted in the checkout, whoever changed it
    #[arg(long)]
    all: bool,
    /// Discard even what does not fit in the bin
    #[arg(long, requires = "discard")]
    force: bool,
}

impl Review {
    pub async fn execute(self, paths: &Paths) -> Result<()> {
        let Self { session, commit, merge, pr, title, body, discard, all, force } = self;
        if pr {
            return publish(paths, OpenPullRequest { session, title, body }).await;
        }
        let report = if let Some(message) = commit {
            rpc::call(paths, CommitChanges { session, message, all }).await?
        } else if merge {
            rpc::call(paths, MergeChanges { session, commit: None }).await?
        } else if discard {
            rpc::call(paths, DiscardChanges { session, all, force, preview: false }).await?
        } else {
            let changes = rpc::call(paths, GetPatch { session, all }).await?;
            for note in &changes.notes {
                warn(note);
            }
            return print_part(&changes.patch);
        };
        print(&report.text)
    }
}

/// Shows the agent's draft first, and at a terminal asks before anything is pushed.
async fn publish(paths: &Paths, mut params: OpenPullRequest) -> Result<()> {
    if params.title.is_none() {
        let draft = rpc::call(paths, DraftPullRequest { session: params.session.clone() }).await?;
        if let Some(title) = draft.title {
            eprintln!("{}", text::harmless(&format!("{title}\n\n{}\n", draft.body)));
            let is_agreed =
                !std::io::stdin().is_terminal() || is_confirmed(&text::harmless(&format!("{}?", draft.plan)))?;
            ensure!(is_agreed, "nothing was pushed");
            params.title = Some(title);
            params.body = Some(draft.body);
        }
    }
    let published = rpc::call(paths, params).await?;
    warn(&published.text);
    print_if_any(&published.url.unwrap_or_default())
}
