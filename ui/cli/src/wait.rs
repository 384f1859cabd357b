//! `ws wait`. It outlasts restarts of the server and drops of the link.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::Args;
use serde_json::json;
use ws_api::session::{Activity, GetSession, SubscribeToSessions};
use ws_api::{ErrorCode, Name, Notification, SessionId};
use ws_client::{Client, Disconnected, Incoming, Paths, error_code};

use crate::rpc;
use crate::stdio::Format;

/// The `timeout` program exits with the same status.
pub const TIMED_OUT: u8 = 124;

#[derive(Args)]
pub struct Wait {
    session: Name,
    /// Give up after this many seconds, with exit status 124
    #[arg(long, value_name = "S", value_parser = parse_seconds)]
    timeout: Option<Duration>,
    #[command(flatten)]
    format: Format,
}

pub fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    const EXPECTED: &str = "expected a number of seconds";
    let seconds = text.parse().map_err(|_| EXPECTED)?;
    Duration::try_from_secs_f64(seconds).map_err(|_| EXPECTED)
}

impl Wait {
    pub async fn execute(self, paths: &Paths) -> Result<ExitCode> {
        let mut client = rpc::connect(paths).await?;
        let session = client.call_until_answered(GetSession { session: self.session }).await?;
        let mut state = session.state;
        if state == Activity::Working {
            let patience = self.timeout.unwrap_or(Duration::MAX);
            if let Ok(settled) = tokio::time::timeout(patience, settled_state(&mut client, session.id)).await {
                state = settled?;
            }
        }
        self.format.print(&json!({"id": session.id, "state": state}), || state.to_string())?;
        Ok(if state == Activity::Working { ExitCode::from(TIMED_OUT) } else { ExitCode::SUCCESS })
    }
}

async fn settled_state(client: &mut Client, id: SessionId) -> Result<Activity> {
    loop {
        match watch_until_settled(client, id).await {
            Err(error) if error.is::<Disconnected>() => client.recover().await?,
            Err(error) if error_code(&error) == Some(ErrorCode::NotFound) => bail!("{id} was removed"),
            settled => return settled,
        }
    }
}

async fn watch_until_settled(client: &mut Client, id: SessionId) -> Result<Activity> {
    client.call(SubscribeToSessions { session: Some(id.into()) }).await?;
    loop {
        let Incoming::Notification(Notification::SessionsChanged(changed)) = client.next().await? else { continue };
        ensure!(!changed.removed.contains(&id), "{id} was removed");
        for session in changed.sessions {
            if session.state != Activity::Working {
                return Ok(session.state);
            }
        }
    }
}
