//! How a command reaches the server. Most make one call, on a connection of their own.

use anyhow::Result;
use ws_api::{Done, Method, Paged};
use ws_client::{Client, Paths};

use crate::stdio::warn;

/// The audit names this as where an answer came from.
pub const CLIENT_NAME: &str = "the command line";

pub async fn connect(paths: &Paths) -> Result<Client> {
    Client::connect(paths, CLIENT_NAME).await
}

pub async fn call<M: Method>(paths: &Paths, params: M) -> Result<M::Reply> {
    connect(paths).await?.call(params).await
}

/// Makes a call whose reply says nothing.
pub async fn perform(paths: &Paths, params: impl Method<Reply = Done>) -> Result<()> {
    call(paths, params).await?;
    Ok(())
}

/// Gives all the pages of a list, and warns of what kept it from being whole.
pub async fn list<M: Paged>(paths: &Paths, params: M) -> Result<Vec<M::Item>> {
    let all = connect(paths).await?.list_all(params).await?;
    for warning in &all.warnings {
        warn(warning);
    }
    Ok(all.items)
}
