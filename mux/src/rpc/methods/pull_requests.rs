//! The methods that push a session's branch, and open its pull request.

use anyhow::Result;
use ws_api::pull_request::{Draft, DraftPullRequest, OpenPullRequest, Published};
use ws_api::table::Handle;

use super::Context;

impl Handle<DraftPullRequest> for Context {
    async fn handle(&self, params: DraftPullRequest) -> Result<Draft> {
        self.subjects.pull_requests.draft(self.reviewed_agent(&params.session).await?).await
    }
}

impl Handle<OpenPullRequest> for Context {
    async fn handle(&self, params: OpenPullRequest) -> Result<Published> {
        self.subjects.pull_requests.open(self.reviewed_agent(&params.session).await?, params.title, params.body).await
    }
}
