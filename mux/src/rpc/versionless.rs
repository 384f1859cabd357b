//! The three calls that `ws ls` and `ws server` of any version can make.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;
use ws_api::Order;
use ws_api::wire::{VersionlessCall, VersionlessError, VersionlessReply, VersionlessRequest};

use super::{Service, errors};
use crate::store::Selection;

const MAX_SESSIONS: usize = 5000;

async fn carry_out(service: Arc<Service>, call: VersionlessCall) -> Result<Value> {
    match call {
        VersionlessCall::Sessions => {
            // The reply is one line, so it has only the latest.
            let latest = Selection { folder: None, order: Order::NewestFirst, after: None, limit: MAX_SESSIONS };
            let ids: BTreeSet<_> = service.subjects.core.select_sessions(latest)?.iter().map(|it| it.id).collect();
            let views = service.subjects.views.sessions(ids).await?;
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
