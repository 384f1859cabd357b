//! Seats: agents whose own interface a person runs in a terminal. `ws` only watches these.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use ws_agent::outside::{self, SeatStatus, State as SeatState};
use ws_api::terminal::Seat;
use ws_log::event::{AgentKind, Event, Outcome, Spent};
use ws_log::ledger::Ledger;
use ws_log::{SessionId, TerminalId};
use ws_pty::relay::Door;

use super::OutsideAgents;
use crate::core::{NewAgent, STORE_RETRY, seat_of, title};
use crate::logged::Logged;

/// This is less than the agent's starter waits for the server. A larger project is still being recorded as the agent starts.
const SNAPSHOT_PATIENCE: Duration = Duration::from_secs(3);

/// The events that bring a ledger up to what has been seen of the agent.
fn events_for(known: &Ledger, sign: SeatStatus) -> Vec<Event> {
    let SeatStatus { state, task, answer, tool_calls, usage, cost } = sign;
    let usage = usage.filter(|now| Some(*now) != known.usage).map(|now| now.minus(known.usage.unwrap_or_default()));
    let cost = cost.map(|now| now - known.dollars).filter(|more| *more > 1e-9 || known.has_unpriced);
    let is_busy = matches!(state, SeatState::Working | SeatState::NeedsPerson);
    // A turn can be over between two looks, and then only its task shows that it happened.
    let has_new_task = !task.is_empty() && task != known.last_message;
    let starts_turn = known.turn.is_none() && (is_busy || has_new_task);
    let mut events = Vec::new();
    if starts_turn {
        events.push(Event::TurnStarted { unattended: false });
    }
    events.push(Event::Outside(outside::Event::Observed { state, task, answer, tool_calls }));
    if usage.is_some() || cost.is_some() {
        events.push(Event::Spent(Spent { usage, cost, ..Spent::default() }));
    }
    if (known.turn.is_some() || starts_turn) && !is_busy {
        let outcome = if state == SeatState::Gone { Outcome::Interrupted } else { Outcome::Done };
        events.push(Event::TurnEnded { outcome });
    }
    events
}

fn sign_of_leaving(known: &Ledger) -> SeatStatus {
    SeatStatus {
        state: SeatState::Gone,
        task: known.last_message.clone(),
        answer: known.answer.clone(),
        tool_calls: known.tool_calls,
        ..SeatStatus::default()
    }
}

impl OutsideAgents {
    /// Nothing can hold such an agent back once it runs, so its checkout is recorded first.
    pub async fn open_seat(&self, terminal: TerminalId, name: &str) -> Result<Seat> {
        let row = self.core.terminal(terminal)?;
        ensure!(row.agent.is_none() && row.ended_at.is_none(), "{terminal} is not a person's running terminal");
        let session = row.session;
        let agent = self.core.new_session_id();
        let mut new = NewAgent::new(agent, title(name), self.core.place(session)?, self.core.settings(session)?);
        new.parent = Some(session);
        new.kind = AgentKind::Seated { name: title(name), terminal };
        self.core.commit(new.into_writes(session))?;
        let door = self.doors.open(agent)?;
        let snapshot = self.checkouts.take_snapshot(agent, &format!("before {name} started"))?;
        tokio::time::timeout(SNAPSHOT_PATIENCE, snapshot).await.or_debug("a seat opens before its snapshot is done");
        Ok(Seat { agent, door })
    }

    pub fn observe(&self, agent: SessionId, sign: SeatStatus) -> Result<()> {
        ensure!(self.core.is_seated(agent), "{agent} is not an agent in a terminal");
        if self.core.read(agent, |ledger| ledger.outside.state)? == SeatState::Gone {
            return Ok(());
        }
        let has_left = sign.state == SeatState::Gone;
        self.core.record(agent, self.core.read(agent, |ledger| events_for(ledger, sign))?)?;
        if has_left {
            self.doors.close(agent);
            Door::remove(&self.core.paths.door(agent));
            // A seat has no home there, only its door.
            ws_sys::files::remove_tree(&self.core.paths.outside(agent)).or_warn("a seat's folder was not deleted");
        }
        Ok(())
    }

    /// Marks the agents in a terminal that has ended as gone.
    pub(super) fn clear_seats(self: &Arc<Self>, session: SessionId, terminal: TerminalId) {
        for agent in self.core.members(session) {
            if seat_of(&agent.ledger()) != Some(terminal) {
                continue;
            }
            let sign = sign_of_leaving(&agent.ledger());
            if self.observe(agent.id, sign).or_warn("the end of a seat is not stored yet").is_none() {
                let outside = self.clone();
                tokio::spawn(async move {
                    tokio::time::sleep(STORE_RETRY).await;
                    outside.clear_seats(session, terminal);
                });
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_turn_that_was_over_between_two_looks_still_starts_and_ends() {
        let sign = SeatStatus { task: "tidy up".into(), ..SeatStatus::default() };
        let events = events_for(&Ledger::default(), sign);
        assert!(matches!(
            events[..],
            [Event::TurnStarted { .. }, Event::Outside(_), Event::TurnEnded { outcome: Outcome::Done }]
        ));
    }
}
