//! The three calls that `ws ls` and `ws server` of any version can make.

use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;
use ws_api::wire::{VersionlessCall, VersionlessError, VersionlessReply, VersionlessRequest};

use super::{Service, errors};

async fn carry_out(service: Arc<Service>, call: VersionlessCall) -> Result<Value> {
    match call {
        VersionlessCall::Sessions => {
            let views = service.subjects.views.all_sessions()?;
            Ok(serde_json::to_value(views)?)
        }
        VersionlessCall::Stop => {
            // A client that leaves must not cut this short.
            tokio::spawn(async move { service.stop_and_quit_soon().await }).await??;
            Ok(Value::Null)
        }
        VersionlessCall::Restart => {
            service.quit_soon();
            Ok(Value::Null)
        }
    }
}

pub async fn answer(service: Arc<Service>, request: VersionlessRequest) -> VersionlessReply {
    let result = carry_out(service, request.request).await;
    let result = result.map_err(|error| VersionlessError { message: errors::for_caller(error).message });
    VersionlessReply::Reply { id: request.id, result }
}
