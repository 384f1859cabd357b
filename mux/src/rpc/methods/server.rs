//! The methods about the connection and the server itself.

use anyhow::Result;
use ws_api::server::{CheckServer, Finding, GetServer, Initialize, Initialized, RestartServer, ServerView, StopServer};
use ws_api::table::Handle;
use ws_api::{Done, Page, VERSION};

use super::Context;
use crate::rpc::paging;

impl Handle<Initialize> for Context {
    async fn handle(&self, params: Initialize) -> Result<Initialized> {
        let caller = self.caller.initialized(params)?;
        let scopes = caller.scopes();
        *self.connection.caller.lock() = caller;
        Ok(Initialized { version: VERSION.into(), scopes })
    }
}

impl Handle<GetServer> for Context {
    async fn handle(&self, _: GetServer) -> Result<ServerView> {
        Ok(ServerView { pid: std::process::id(), version: VERSION.into() })
    }
}

impl Handle<CheckServer> for Context {
    async fn handle(&self, params: CheckServer) -> Result<Page<Finding>> {
        let findings = match self.subjects.core.configs.without_mistakes(None) {
            Ok(_) => self.subjects.reports.examine(&self.origin(None)?).await?,
            // The other checks all go by the config.
            Err(error) => {
                vec![Finding::failed("config", &format!("{error:#}"), "mend that line; `ws config` lists the settings")]
            }
        };
        paging::by_position(findings, &params.paging)
    }
}

impl Handle<RestartServer> for Context {
    async fn handle(&self, _: RestartServer) -> Result<Done> {
        self.service.quit_soon();
        Ok(Done {})
    }
}

impl Handle<StopServer> for Context {
    async fn handle(&self, _: StopServer) -> Result<Done> {
        self.service.stop_and_quit_soon().await?;
        Ok(Done {})
    }
}
