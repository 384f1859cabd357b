//! Taking in a person's messages and shell lines, each session's in the order in which they came.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;
use ws_api::MAX_MESSAGE_BYTES;
use ws_api::message::Sent;
use ws_log::event::{AgentKind, Event};
use ws_log::outside::State;
use ws_log::{SessionId, TerminalId, TurnId};

use super::Sessions;
use super::Target;
use crate::agents::{Audience, Message};
use crate::core::title;
use crate::logged::Logged;
use crate::terminals::Sharing;

/// What a session is called until its first message.
pub const UNNAMED: &str = "new session";

/// A line for each session that something is being sent to.
#[derive(Default)]
pub struct Lines(Mutex<HashMap<SessionId, Weak<tokio::sync::Mutex<()>>>>);

impl Lines {
    fn of(&self, session: SessionId) -> Arc<tokio::sync::Mutex<()>> {
        let mut lines = self.0.lock();
        lines.retain(|_, line| line.strong_count() > 0);
        let line = lines.get(&session).and_then(Weak::upgrade).unwrap_or_default();
        lines.insert(session, Arc::downgrade(&line));
        line
    }
}

impl Sessions {
    /// If the agent has asked a question in words, a person's message is the answer.
    pub async fn send_message(self: &Arc<Self>, target: Target, text: &str, audience: Audience) -> Result<Sent> {
        ensure!(text.len() <= MAX_MESSAGE_BYTES, "the message is longer than 8 MiB");
        if let Target::New(origin, options) = &target
            && let attempts @ [_, _, ..] = &options.attempts()[..]
        {
            return Box::pin(self.start_attempts(origin.clone(), attempts.into(), text, audience)).await;
        }
        let send = async |agent| {
            self.follow_moved_project(agent).await?;
            let _in_order = self.await_place_in_line(agent).await?;
            let after = self.core.read(agent, |ledger| ledger.last_event)?;
            if audience == Audience::Person && self.agents.reply(agent, text)? {
                // The agent's turn is open, so any of its events names that turn.
                return Ok(Sent { session: agent, turn: TurnId(after.0), after });
            }
            if self.core.is_seated(agent) {
                return self.send_to_seat(agent, text);
            }
            let message = self.prepare_message(agent, text.into()).await?;
            self.deliver(agent, message, audience)
        };
        self.in_session(target, text, send).await
    }

    /// One that has left is started again, and gets the message once it is ready.
    fn send_to_seat(&self, seat: SessionId, text: &str) -> Result<Sent> {
        ensure!(!text.trim().is_empty(), "the message is empty");
        self.agents.ensure_takes_messages(seat)?;
        if self.core.ledger_is(seat, |ledger| ledger.outside.state == State::Gone) {
            self.reopen_seat(seat)?;
        }
        self.deliver(seat, Message::plain(text.into()), Audience::Person)
    }

    pub async fn run_shell(self: &Arc<Self>, target: Target, command: &str, sharing: Sharing) -> Result<TerminalId> {
        let run = async |agent| {
            let _in_order = self.await_place_in_line(agent).await?;
            self.terminals.run_for_person(agent, command, sharing)
        };
        self.in_session(target, command, run).await
    }

    /// Starts an outside agent before its first message, so that it says what it offers.
    pub fn warm_up(&self, agent: SessionId) -> Result<()> {
        if matches!(self.core.kind(agent)?, AgentKind::Acp(_)) {
            self.outside.connect(agent);
        }
        Ok(())
    }

    /// What is sent takes effect in the order in which it came, although each has checks to wait for.
    pub async fn await_place_in_line(&self, agent: SessionId) -> Result<OwnedMutexGuard<()>> {
        // A sub-agent's first message has to wait for this, and the rest of its session must not.
        self.core.await_worktree(agent).await?;
        let place = self.lines.of(self.core.root_of(agent)?).lock_owned().await;
        self.core.fresh_mask(agent).await?;
        Ok(place)
    }

    /// Gives an agent a message that is ready. A session with no name yet is named after it.
    pub fn deliver(&self, agent: SessionId, message: Message, audience: Audience) -> Result<Sent> {
        let after = self.core.read(agent, |ledger| ledger.last_event)?;
        let name = title(&message.text);
        self.agents.enqueue(agent, message, audience)?;
        let queued = self.core.read(agent, |ledger| ledger.queue.last().map(|message| message.id))?;
        if self.core.ledger_is(agent, |ledger| ledger.name == UNNAMED) {
            self.core.record(agent, [Event::Renamed { name }]).or_warn(format_args!("{agent} has no name yet"));
        }
        Ok(Sent { session: agent, turn: TurnId(queued.context("the message is gone")?.0), after })
    }
}
