//! The three calls that `ws ls` and `ws server` of any version can make.

use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;
use ws_api::wire::{VersionlessCall, VersionlessError, VersionlessReply, VersionlessRequest};

use super::errors;
use crate::server::Server;

async fn carry_out(server: Arc<Server>, call: VersionlessCall) -> Result<Value> {
    match call {
        VersionlessCall::Sessions => {
            let state = server.state.lock();
            let views = state.sessions.keys().map(|id| state.session_view(*id)).collect::<Result<Vec<_>>>()?;
            Ok(serde_json::to_value(views)?)
        }
        VersionlessCall::Stop => {
            // A client that leaves must not cut this short.
            tokio::spawn(async move { server.stop_and_quit_soon().await }).await??;
            Ok(Value::Null)
        }
        VersionlessCall::Restart => {
            server.quit_soon();
            Ok(Value::Null)
        }
    }
}

pub async fn answer(server: Arc<Server>, request: VersionlessRequest) -> VersionlessReply {
    let result = carry_out(server, request.request).await;
    let result = result.map_err(|error| VersionlessError { message: errors::for_caller(error).message });
    VersionlessReply::Reply { id: request.id, result }
}
