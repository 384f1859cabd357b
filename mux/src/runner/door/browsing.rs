//! An outside agent's call to the browser, which comes from its MCP server through its door.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use ws_agent::tools::{BrowserCall, blocking};
use ws_log::SessionId;
use ws_sys::files::{remove_if_present, write_atomically};

use crate::logged::Logged;
use crate::outside::ensure_approved;
use crate::runner::Runner;

/// The MCP server reads a result as soon as it has its name.
const RESULT_LIFETIME: Duration = Duration::from_secs(10);

/// Gives the name of a file in the door that has the result, since a screenshot is too large for a FIFO.
pub(super) async fn browse(runner: &Arc<Runner>, agent: SessionId, call: BrowserCall) -> Result<String> {
    let host = runner.host(agent)?;
    // Any command of the agent's can knock, so it does not count that the agent may have asked a person too.
    let mut approved = None;
    while let Some(question) = call.question(&host).await?.filter(|question| approved.as_ref() != Some(question)) {
        approved = Some(question.clone());
        ensure_approved(runner.sandboxes.ask_about_browser(agent, question).await?)?;
    }
    let mut result = call.carry_out(&host).await?;
    result.output = runner.core.mask(agent)?.text(&result.output).into_owned();
    let name = format!("{:032x}.json", fastrand::u128(..));
    let file = runner.core.paths.door(agent).join(&name);
    let written = file.clone();
    blocking(move || Ok(write_atomically(&written, &serde_json::to_vec(&result)?)?)).await?;
    tokio::spawn(async move {
        tokio::time::sleep(RESULT_LIFETIME).await;
        remove_if_present(&file).or_warn("a browser's result was not deleted");
    });
    Ok(name)
}
