//! `/mcp` and `/reload-mcp`.

use anyhow::Result;
use ws_api::SessionId;

use crate::subjects::Subjects;

pub async fn run(subjects: &Subjects, session: SessionId, _argument: &str) -> Result<String> {
    subjects.reports.tools(session).await
}

pub async fn reload(subjects: &Subjects, session: SessionId) -> Result<String> {
    subjects.sessions.restart_mcp_servers(session).await?;
    if subjects.core.kind(session)?.is_outside() {
        return Ok("It starts again with your next message".into());
    }
    subjects.reports.tools(session).await
}
