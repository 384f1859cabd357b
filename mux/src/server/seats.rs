//! Agents whose own interface a person runs in a terminal. `ws` only watches these.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use ws_agent::event::{Event, Kind, Outcome, Spent};
use ws_agent::ledger::Ledger;
use ws_agent::outside::{self, Sign, State as Seated};
use ws_agent::{SessionId, TerminalId};

use super::Server;
use super::sessions::title;
use super::state::State;
use super::store::Write;

/// Less than the agent's starter waits for the server. A larger project is still being recorded as the agent starts.
const SNAPSHOT_PATIENCE: Duration = Duration::from_secs(3);

/// Its terminal, if it is such an agent.
pub fn seat_of(ledger: &Ledger) -> Option<TerminalId> {
    if let Kind::Seated { terminal, .. } = ledger.kind { Some(terminal) } else { None }
}

impl Server {
    /// Nothing can hold such an agent back once it runs, so its checkout is recorded first.
    pub(super) async fn seat(&self, terminal: TerminalId, name: &str) -> Result<(SessionId, PathBuf)> {
        let (agent, door) = self.state.lock().seat(terminal, name)?;
        let snapshot = self.state.lock().take_snapshot(agent, &format!("before {name} started"))?;
        _ = tokio::time::timeout(SNAPSHOT_PATIENCE, snapshot).await;
        Ok((agent, door))
    }
}

impl State {
    pub fn is_seated(&self, agent: SessionId) -> bool {
        self.ledger(agent).is_ok_and(|ledger| seat_of(&ledger).is_some())
    }

    /// Gives the new agent and its door.
    fn seat(&mut self, terminal: TerminalId, name: &str) -> Result<(SessionId, PathBuf)> {
        let row = self.terminal(terminal)?;
        ensure!(row.agent.is_none() && row.ended_at.is_none(), "{terminal} is not a person's running terminal");
        let (root, id, name) = (row.session, self.new_session_id(), title(name));
        let (place, settings) = self.ledger(root).map(|ledger| (ledger.place.clone(), ledger.settings.clone()))?;
        let created = Event::Created {
            name: name.clone(),
            parent: Some(root),
            kind: Kind::Seated { name, terminal },
            place,
            settings,
        };
        self.commit(vec![Write::Session { id, root }, Write::Event(id, created)])?;
        Ok((id, self.open_door(id)?))
    }

    pub fn observe(&mut self, id: SessionId, sign: Sign) -> Result<()> {
        ensure!(self.is_seated(id), "{id} is not an agent in a terminal");
        let (known, Sign { state, task, answer, tool_calls, usage, cost }) = (self.ledger(id)?.clone(), sign);
        if known.outside.state == Seated::Gone {
            return Ok(());
        }
        let usage = usage.filter(|now| Some(*now) != known.usage).map(|now| now.minus(known.usage.unwrap_or_default()));
        let cost = cost.map(|now| now - known.dollars).filter(|more| *more > 1e-9 || known.has_unpriced);
        let spent = Some(Spent { usage, cost, ..Spent::default() }).filter(|spent| *spent != Spent::default());
        // A turn can be over between two looks, and then only its figures show that it happened.
        let is_busy = matches!(state, Seated::Working | Seated::NeedsPerson);
        let starts = known.turn.is_none() && (is_busy || !task.is_empty() && task != known.task);
        let ends = (known.turn.is_some() || starts) && !is_busy;
        let events = [
            starts.then_some(Event::TurnStarted { unattended: false }),
            Some(Event::Outside(outside::Event::Observed { state, task, answer, tool_calls })),
            spent.map(Event::Spent),
            ends.then_some(Event::TurnEnded {
                outcome: if state == Seated::Gone { Outcome::Interrupted } else { Outcome::Done },
            }),
        ];
        self.record(id, events.into_iter().flatten())?;
        if state == Seated::Gone {
            self.agent_mut(id)?.outside.door.take().iter().for_each(|door| door.abort());
            self.forget_outside(id);
        }
        Ok(())
    }

    /// For a terminal that has ended.
    pub fn clear_seats(&mut self, session: SessionId, terminal: TerminalId) -> Result<()> {
        for id in self.session(session)?.agents.clone() {
            let last = |it: &Ledger| Sign {
                state: Seated::Gone,
                task: it.task.clone(),
                answer: it.answer.clone(),
                tool_calls: it.tool_calls,
                ..Sign::default()
            };
            let sign = self.ledger(id).map(|ledger| (seat_of(&ledger) == Some(terminal)).then(|| last(&ledger)))?;
            sign.into_iter().try_for_each(|sign| self.observe(id, sign))?;
        }
        Ok(())
    }
}
