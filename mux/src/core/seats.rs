//! A session's agents in terminals, and which agent its messages go to.

use std::sync::Arc;

use anyhow::Result;
use ws_log::event::AgentKind;
use ws_log::ledger::Ledger;
use ws_log::outside::State;
use ws_log::{EventId, SessionId};

use super::{Agent, Core};
use crate::store::Log;

/// When a person last turned to the main agent, if they ever have.
fn last_use_of_main(ledger: &Ledger) -> Option<EventId> {
    let last_queued = ledger.queue.last().map(|message| message.id).unwrap_or_default();
    Some(ledger.last_prompt.max(last_queued).max(ledger.outside.adopted_at)).filter(|id| *id != EventId::default())
}

/// The same for a seat. It is `None` for one that the session's messages cannot be meant for.
fn last_use_of_seat(ledger: &Ledger, main_use: Option<EventId>) -> Option<EventId> {
    let seat = &ledger.outside.seat;
    let is_here = ledger.outside.state != State::Gone;
    let last_use = ledger.last_prompt.max(seat.opened_at);
    // Where the main agent has never worked, it is enough to have started another.
    if is_here && main_use.is_none() {
        return Some(last_use.max(seat.watched_at));
    }
    let can_go_on = seat.takes_messages && !seat.has_moved && (is_here || seat.whereabouts.conversation.is_some());
    Some(last_use).filter(|id| can_go_on && *id > main_use.unwrap_or_default())
}

impl Core {
    /// The seats of a session, oldest first. A sub-agent has none.
    pub fn seats_of(&self, agent: SessionId) -> Vec<Arc<Agent>> {
        let mut members = self.members(agent);
        members.retain(|member| member.root == agent && member.is_seated());
        members
    }

    /// The agent that a message to `agent` is for. In a session, that is the one which a person has last turned to.
    pub fn lead_of(&self, agent: SessionId) -> SessionId {
        let Ok(main_use) = self.read(agent, last_use_of_main) else { return agent };
        if self.ledger_is(agent, |ledger| ledger.kind == AgentKind::Workflow) {
            return agent;
        }
        let used = |seat: Arc<Agent>| Some((last_use_of_seat(&seat.ledger(), main_use)?, seat.id));
        self.seats_of(agent).into_iter().filter_map(used).max().map_or(agent, |(_, seat)| seat)
    }

    /// The seat in which the conversation of an agent that speaks ACP has gone on.
    pub fn seat_holding(&self, agent: SessionId) -> Option<SessionId> {
        let conversation = self.read(agent, |ledger| ledger.outside.conversation.clone()).ok()??;
        let holds_it = |ledger: &Ledger| {
            let seat = &ledger.outside.seat;
            !seat.has_moved && seat.whereabouts.conversation.as_ref() == Some(&conversation)
        };
        self.seats_of(agent).iter().find(|seat| holds_it(&seat.ledger())).map(|seat| seat.id)
    }

    /// The events that an agent's transcript is made from.
    pub fn conversation_of(&self, agent: SessionId) -> Result<Log> {
        let lineage = self.read(agent, |ledger| ledger.lineage.clone())?;
        Ok(Log::Conversation { agent, lineage, seats: self.seats_of(agent).iter().map(|seat| seat.id).collect() })
    }

    pub fn last_event_in_conversation_of(&self, agent: SessionId) -> EventId {
        let own = self.read(agent, |ledger| ledger.last_event).unwrap_or_default();
        self.seats_of(agent).iter().map(|seat| seat.ledger().last_event).fold(own, EventId::max)
    }
}
