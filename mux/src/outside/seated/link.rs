//! A seat's calls to the server, each on a connection of its own, since the server may restart between any two.

use std::time::Duration;

use anyhow::{Context, Result};
use ws_api::terminal::{AskForSeat, AwaitDismissal, NextSeatMessage, SeatMessage};
use ws_api::{Error, ErrorCode, Method};
use ws_client::connection::{Connection, Start};
use ws_client::{Client, Paths};
use ws_log::event::{Answer, Question};
use ws_log::{EventId, SessionId};

/// The agent must start, and the shell come back, whatever state the server is in.
const SERVER_PATIENCE: Duration = Duration::from_secs(5);
pub const RETRY_PAUSE: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct SeatLink {
    pub paths: Paths,
    pub agent: SessionId,
}

async fn call<M: Method>(paths: &Paths, params: M) -> Result<M::Reply> {
    let connection = Connection::reach(paths, Start::Never).await?.context("no server runs")?;
    Client::over(connection, paths, "a seat")?.call(params).await
}

pub async fn call_briefly<M: Method>(paths: &Paths, params: M) -> Result<M::Reply> {
    tokio::time::timeout(SERVER_PATIENCE, call(paths, params)).await?
}

impl SeatLink {
    /// Gives `None` once the session has been removed.
    async fn call_until_answered<M: Method>(&self, params: M) -> Option<M::Reply> {
        loop {
            match call(&self.paths, params.clone()).await {
                Ok(reply) => return Some(reply),
                Err(error) if error.downcast_ref::<Error>().is_some_and(|it| it.code == ErrorCode::NotFound) => {
                    return None;
                }
                Err(_) => tokio::time::sleep(RETRY_PAUSE).await,
            }
        }
    }

    pub async fn next_message(&self, after: EventId) -> Option<SeatMessage> {
        self.call_until_answered(NextSeatMessage { agent: self.agent, after }).await
    }

    pub async fn is_dismissed(&self) -> bool {
        self.call_until_answered(AwaitDismissal { agent: self.agent }).await.is_some()
    }

    /// Gives `None` if the person has answered in the agent's own dialog.
    pub async fn ask(self, question: Question) -> Option<Answer> {
        self.call_until_answered(AskForSeat { agent: self.agent, question }).await?.answer
    }
}
