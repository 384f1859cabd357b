//! `ws attempts`: several sessions' work on one task, side by side.

use anyhow::{Result, ensure};
use clap::Args;
use ws_api::Name;
use ws_api::command::RunCommand;
use ws_api::session::{GetSession, ListSessions, SessionView};
use ws_client::{Client, Paths};
use ws_tui::{figures, text};

use crate::rpc;
use crate::stdio::{Format, print, table};

#[derive(Args)]
pub struct Attempts {
    /// Any one of them
    session: Name,
    /// Run this in each first
    #[arg(long, value_name = "CMD")]
    check: Option<String>,
    /// Keep this one, and put the others' work in the bin
    #[arg(long, conflicts_with = "check")]
    keep: bool,
    #[command(flatten)]
    format: Format,
}

/// The attempts at a session's task that are still in the running.
pub async fn beside(client: &mut Client, session: &SessionView) -> Result<Vec<SessionView>> {
    ensure!(session.first_attempt.is_some(), "{} is the only attempt at its task", session.id);
    let mut attempts =
        client.list_all(ListSessions { cwd: session.project.clone(), ..ListSessions::default() }).await?.items;
    attempts.retain(|other| other.first_attempt == session.first_attempt && !other.is_archived);
    Ok(attempts)
}

fn row(attempt: &SessionView) -> [String; 7] {
    [
        attempt.id.to_string(),
        figures::worker(attempt),
        attempt.state.to_string(),
        figures::diff(attempt),
        figures::checks(attempt),
        text::clock(attempt.agents[0].elapsed_ms),
        text::dollars(attempt.cost_usd),
    ]
}

impl Attempts {
    pub async fn execute(self, paths: &Paths) -> Result<()> {
        let mut client = rpc::connect(paths).await?;
        if self.keep {
            return print(&client.call(RunCommand::new(self.session, "keep", "")).await?.text);
        }
        if let Some(command) = &self.check {
            client.call(RunCommand::new(self.session.clone(), "check", command)).await?;
        }
        let session = client.call(GetSession { session: self.session }).await?;
        let attempts = beside(&mut client, &session).await?;
        self.format.print(&attempts, || {
            table(["ID", "AGENT", "STATE", "DIFF", "CHECK", "TIME", "COST"], attempts.iter().map(row))
        })
    }
}
