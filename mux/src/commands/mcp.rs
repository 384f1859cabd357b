//! `/mcp` and `/reload-mcp`.

use anyhow::{Context, Result, bail, ensure};
use ws_api::SessionId;
use ws_api::command::CommandResult;

use super::{said, started};
use crate::agents::{Audience, Message};
use crate::subjects::Subjects;

const FORMS: &str = "/mcp takes login SERVER, logout SERVER, add SERVER, SERVER:PROMPT WORDS, or nothing";

fn first_word(text: &str) -> (&str, &str) {
    let (first, rest) = text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""));
    (first, rest.trim_start())
}

pub async fn run(subjects: &Subjects, session: SessionId, argument: &str, audience: Audience) -> Result<CommandResult> {
    let (first, words) = first_word(argument);
    let verb = first.to_lowercase();
    ensure!(!words.is_empty() || !matches!(&*verb, "login" | "logout" | "add"), "/mcp {verb} needs a server's name");
    let text = match &*verb {
        "" | "list" => subjects.mcp.report(session).await?,
        "login" => sign_in(subjects, session, words).await?,
        "logout" => subjects.mcp.sign_out(session, words).await?,
        "add" => {
            let file = subjects.mcp.add_unused(session, words.into()).await?;
            format!("{words} is now in {}, for every project", file.display())
        }
        _ if first.contains(':') => {
            let command = first.trim_start_matches('/');
            let text = subjects.mcp.prompt_text(session, command, words).await?;
            let text = text.with_context(|| format!("no MCP server has the prompt {command}; /mcp lists them"))?;
            subjects.sessions.check_ready(session).await?;
            return Ok(started(subjects.sessions.deliver(session, Message::plain(text), audience)?));
        }
        _ => bail!(FORMS),
    };
    Ok(said(session, text))
}

/// The page is on a line of its own, where the screen finds it.
async fn sign_in(subjects: &Subjects, session: SessionId, words: &str) -> Result<String> {
    if let Some((name, address)) = words.rsplit_once(char::is_whitespace)
        && address.contains("://")
    {
        return subjects.mcp.finish_sign_in(session, name.trim_end(), address).await;
    }
    let page = subjects.mcp.begin_sign_in(session, words).await?;
    Ok(format!(
        "Sign in to {words} with your browser, within 10 minutes:\n{page}\n\
         If the browser is on another machine, it ends at an address that does not load. Then run /mcp login {words} ADDRESS"
    ))
}

pub async fn reload(subjects: &Subjects, session: SessionId) -> Result<String> {
    subjects.sessions.restart_mcp_servers(session).await?;
    if subjects.core.kind(session)?.is_outside() {
        return Ok("It starts again with your next message".into());
    }
    subjects.reports.tools(session).await
}
