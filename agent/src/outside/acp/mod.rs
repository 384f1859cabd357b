//! The client of the Agent Client Protocol.
//!
//! A turn only hands a prompt over and waits. The link, which lasts as long as the agent's process, does what the
//! ledger calls for and turns the agent's lines into events. Requests take their ids from the log and the keeper drops
//! repeats, so a restarted server just links again. That is why this uses the crate's messages and not its
//! connection, which keeps open requests in memory.

mod calls;
mod channel;
mod handshake;
mod link;
mod offer;
mod permission;
mod services;
mod usage;

use anyhow::{Result, bail};
use async_trait::async_trait;
pub(crate) use ws_log::outside::SHELL;
pub use ws_log::outside::{Offer, Role, Setting};
use ws_pty::pipes::Pipes;
use ws_pty::relay::Feed;

pub use self::link::attend;
use crate::event::Event;
use crate::mcp::Definition;
use crate::outside::{self, Profile};
use crate::{CallKey, Host};

/// What the link needs from the session, beyond what a turn does.
#[async_trait]
pub trait Stage: Host {
    fn profile(&self) -> Result<Profile>;
    fn pipes(&self) -> Pipes;

    /// The MCP servers that the agent is given, with what was wrong with the definitions.
    fn mcp_definitions(&self) -> Result<(Vec<Definition>, Vec<String>)>;
    async fn launch(&self) -> Result<()>;
    /// Fails unless a command of the agent's may run, which can mean waiting for a person.
    async fn vet_command(&self, command: &str) -> Result<()>;
    /// The last of the agent's lines that the log has all of.
    fn heard(&self) -> u64;
    /// Stores the events and `line` together.
    fn record_heard(&self, events: Vec<Event>, line: u64) -> Result<()>;
    /// A terminal that only shows output.
    fn open_view(&self, call: CallKey, command: &str) -> Result<Feed>;
    fn has_open_terminals(&self) -> bool;
}

/// Gives the agent what it has not heard yet, and waits until it has dealt with that.
pub(crate) async fn hand_over(host: &dyn Host) -> Result<()> {
    let mut ledger = host.ledger();
    let is_free = ledger
        .wait_for(|it| it.outside.handed.as_ref().is_none_or(|handed| !handed.is_cancelled))
        .await?
        .outside
        .handed
        .is_none();
    if is_free && ledger.borrow().turn.as_ref().is_some_and(|turn| turn.failure.is_none()) {
        let queued = ledger.borrow().prompts();
        queued.into_iter().try_for_each(|prompt| host.record(prompt))?;
        let (own, notes) = (ledger.borrow().outside.clone(), ledger.borrow().notes.join("\n\n"));
        let said = Some(own.unsent.join("\n\n")).filter(|text| !text.is_empty()).or(own.unanswered);
        let mut text = said.unwrap_or("Continue.".into()).trim_start().to_owned();
        // A slash command has to come first and alone.
        if !notes.is_empty() && !text.starts_with('/') {
            text = format!("<note>\n{notes}\n</note>\n\n{text}");
            host.record(Event::Note { text: notes, seen: Vec::new() })?;
        }
        host.before_writing().await?;
        host.record(Event::Outside(outside::Event::Handed { text }))?;
    }
    match &ledger
        .wait_for(|ledger| ledger.outside.handed.is_none())
        .await?
        .turn
        .as_ref()
        .and_then(|turn| turn.failure.clone())
    {
        Some(failure) => bail!("{failure}"),
        None => Ok(()),
    }
}
