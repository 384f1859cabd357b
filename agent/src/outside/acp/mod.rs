//! The client of the Agent Client Protocol.
//!
//! A turn only hands a prompt over and waits. The driver, which lasts as long as the agent's process, does what the
//! ledger calls for and turns the agent's lines into events. Requests take their ids from the log and the keeper drops
//! repeats, so a restarted server just connects again. That is why this uses the crate's messages and not its
//! connection, which keeps open requests in memory.

mod calls;
mod channel;
mod dialect;
mod driver;
mod form;
mod handshake;
mod history;
mod offer;
pub mod opencode;
mod permission;
mod quota;
mod readable;
mod services;
mod usage;

use std::sync::Arc;

use anyhow::{Result, bail};
use async_trait::async_trait;
pub(crate) use ws_log::outside::SHELL;
pub use ws_log::outside::{Offer, Role, Setting};
use ws_pty::pipes::Pipes;
use ws_pty::relay::Feed;

pub use self::dialect::Dialect;
pub use self::driver::drive;
use crate::Host;
use crate::mcp::Definition;
use crate::outside::{self, Profile};
use ws_log::event::Event;
use ws_log::ledger::Ledger;
use ws_log::{CallKey, SessionId};

/// What the driver needs from the session, beyond what a turn does.
#[async_trait]
pub trait AcpHost: Host {
    fn id(&self) -> SessionId;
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
    /// The sub-agents that run in this agent's process, however deep, oldest first.
    fn sub_agents(&self) -> Result<Vec<Arc<dyn AcpHost>>>;
    /// Stores a sub-agent that this agent has announced, with its first events.
    fn add_sub_agent(&self, name: &str, events: Vec<Event>) -> Result<Arc<dyn AcpHost>>;
    /// Asks a person whether to run the ledger's sign-in command, and runs it in a pane. Tells whether it went well.
    async fn sign_in(&self) -> Result<bool>;
}

/// Gives the agent what it has not heard yet, and waits until it has dealt with that.
pub(crate) async fn hand_over(host: &dyn Host) -> Result<()> {
    let mut ledger = host.ledger();
    // The history of an adopted conversation comes before the first new message.
    ledger.wait_for(|ledger| ledger.outside.adoption.is_none() || ledger.outside.has_given_up).await?;
    // A prompt that was cancelled has to come back before the next can go.
    let is_not_cancelling = |ledger: &Ledger| ledger.outside.handed.as_ref().is_none_or(|handed| !handed.is_cancelled);
    let is_free = ledger.wait_for(is_not_cancelling).await?.outside.handed.is_none();
    let is_turn_going = ledger.borrow().turn.as_ref().is_some_and(|turn| turn.failure.is_none());
    if is_free && is_turn_going {
        hand_prompt(host).await?;
    }
    let returned = ledger.wait_for(|ledger| ledger.outside.handed.is_none()).await?;
    if let Some(turn) = &returned.turn
        && let Some(failure) = &turn.failure
    {
        bail!("{failure}");
    }
    Ok(())
}

async fn hand_prompt(host: &dyn Host) -> Result<()> {
    let ledger = host.ledger();
    let queued = ledger.borrow().prompts();
    for prompt in queued {
        host.record(prompt)?;
    }
    let mut text = ledger.borrow().outside.unsent.join("\n\n");
    if text.is_empty() {
        text = ledger.borrow().outside.unanswered.clone().unwrap_or("Continue.".into());
    }
    text = text.trim_start().to_owned();
    let notes = ledger.borrow().notes.join("\n\n");
    // A slash command has to come first and alone.
    if !notes.is_empty() && !text.starts_with('/') {
        text = format!("<note>\n{notes}\n</note>\n\n{text}");
        host.record(Event::Note { text: notes, seen: Vec::new() })?;
    }
    host.before_writing().await?;
    host.record(Event::Outside(outside::Event::Handed { text }))
}
