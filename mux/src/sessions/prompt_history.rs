//! Taking a removed session's messages out of the composer's history.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use ws_agent::safety::secrets::Mask;
use ws_log::SessionId;
use ws_log::event::{Event, Purpose};

use crate::core::Core;
use crate::store::Store;
use ws_api::composer::Typed;

pub(super) async fn forget(core: &Arc<Core>, session: SessionId) -> Result<()> {
    let path = core.paths.prompt_history();
    if !path.exists() {
        return Ok(());
    }
    let mask = core.fresh_mask(session).await?;
    let own = core.clone();
    let forgetting = core.reader.read(move |store| {
        let said = all_said(&own, store, session)?.iter().map(|text| mask.text(text.trim()).into_owned()).collect();
        let history = std::fs::read_to_string(&path)?;
        let kept: String = history.split_inclusive('\n').filter(|line| !is_among(line, &said, &mask)).collect();
        if kept.len() < history.len() {
            ws_sys::files::write_atomically(&path, kept.as_bytes())?;
        }
        Ok(())
    });
    forgetting.await
}

/// Every message, answer, task and command that a person typed into the session.
fn all_said(core: &Core, store: &Store, session: SessionId) -> Result<Vec<String>> {
    let mut said = Vec::new();
    for agent in core.members(session) {
        for kind in ["queued", "prompt", "replied", "terminal_opened"] {
            let records = store.events_of_type(agent.id, kind)?;
            for record in records {
                match record.event {
                    Event::Queued { text, .. } | Event::Prompt { text, .. } | Event::Replied { text, .. } => {
                        said.push(text)
                    }
                    Event::TerminalOpened { command, purpose: Purpose::Command { .. }, .. } => said.push(command),
                    _ => {}
                }
            }
        }
        said.extend(agent.ledger().tasks.iter().map(|task| task.order.text.to_string()));
    }
    Ok(said)
}

/// `said` is masked, as the log is.
fn is_among(line: &str, said: &HashSet<String>, mask: &Mask) -> bool {
    let typed: String = serde_json::from_str(line).unwrap_or_default();
    match Typed::parse(&typed) {
        Typed::Message(text) | Typed::Shell { command: text, .. } => said.contains(&*mask.text(text.trim())),
        // The words of `/queue` and `/skill` end up in a message.
        Typed::Slash { name, argument } => {
            let words = if name == "skill" { argument.split_once(' ').unwrap_or_default().1 } else { argument };
            !words.is_empty() && said.iter().any(|text| text.contains(&*mask.text(words)))
        }
    }
}
