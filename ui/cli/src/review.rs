//! `ws review`.

use anyhow::Result;
use clap::Args;
use ws_api::Name;
use ws_api::review::{CommitChanges, DiscardChanges, GetPatch, MergeChanges};
use ws_client::Paths;

use crate::rpc;
use crate::stdio::{print, print_part, warn};

#[derive(Args)]
pub struct Review {
    session: Name,
    /// Commit the changes
    #[arg(long, value_name = "MESSAGE", group = "decision")]
    commit: Option<String>,
    /// Commit them, and merge the session's branch into the branch that it began from
    #[arg(long, group = "decision")]
    merge: bool,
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
        let Self { session, commit, merge, discard, all, force } = self;
        let report = if let Some(message) = commit {
            rpc::call(paths, CommitChanges { session, message, all }).await?
        } else if merge {
            rpc::call(paths, MergeChanges { session }).await?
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
