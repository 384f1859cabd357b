//! Seats: agents whose own interface runs in a person's terminal. A watcher there reports, and types their messages.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ws_api::terminal::{ReportFromTerminal, ReportedState, Seat, SeatMessage};
use ws_log::access::{AccessRequest, Urgency};
use ws_log::event::{AgentKind, Answer, Event, Outcome, Question};
use ws_log::ledger::Ledger;
use ws_log::outside::seat::{self, Entry, Sighting};
use ws_log::outside::{self, SeatStatus, State};
use ws_log::{EventId, SessionId, TerminalId};
use ws_pty::protocol::Exit;
use ws_pty::relay::Door;

use super::OutsideAgents;
use super::sightings::{Batch, seat_event};
use crate::core::{NewAgent, STORE_RETRY, seat_of, title};
use crate::logged::Logged;
use crate::store::{TerminalRow, Write};

/// This is less than the agent's starter waits for the server. A larger project is still being recorded as the agent starts.
const SNAPSHOT_PATIENCE: Duration = Duration::from_secs(3);
/// A request can come this long before the watcher sees its dialog.
const DIALOG_LAG: Duration = Duration::from_secs(3);
const LEAVING_PATIENCE: Duration = Duration::from_secs(10);
/// A program's own report is cut to this many characters.
const MAX_REPORTED_CHARS: usize = 10_000;

impl OutsideAgents {
    /// Gives a place to an agent that a watcher is about to start.
    pub async fn open_seat(&self, terminal: TerminalId, name: &str) -> Result<Seat> {
        let agent = match self.seat_in(terminal, |ledger| ledger.outside.seat.is_opening)? {
            Some(reopened) => reopened,
            None => self.add_seat(terminal, name)?,
        };
        self.core.record(agent, [seat_event(seat::Event::Watched)])?;
        let door = self.doors.open(agent)?;
        self.record_checkout(agent).await?;
        Ok(Seat { agent, door, entries: self.core.agent(agent)?.last_heard_line() })
    }

    /// Takes what any other program says of itself.
    pub async fn take_report(&self, report: ReportFromTerminal) -> Result<()> {
        let ReportFromTerminal { terminal, name, state, task, answer } = report;
        let name = title(&name);
        ensure!(!name.is_empty(), "the program needs a name");
        let known = self.seat_in(terminal, |ledger| ledger.name == name && !ledger.outside.seat.takes_messages)?;
        let agent = known.map_or_else(|| self.add_seat(terminal, &name), Ok)?;
        if known.is_none() {
            self.record_checkout(agent).await?;
        }
        let state = match state {
            ReportedState::Working => State::Working,
            ReportedState::Waiting => State::NeedsPerson,
            ReportedState::Idle => State::Idle,
            ReportedState::Gone => State::Gone,
        };
        let mut entries = Vec::new();
        let is_under_way = |task: &str| self.core.ledger_is(agent, |it| it.turn.is_some() && it.last_message == task);
        if let Some(task) = task.filter(|task| !is_under_way(task)) {
            entries.push(Entry::Prompt { text: ws_log::clip(&task, MAX_REPORTED_CHARS), queued: None });
        }
        if let Some(answer) = answer {
            entries.push(Entry::Reply { text: ws_log::clip(&answer, MAX_REPORTED_CHARS) });
        }
        let sighting =
            Sighting { status: SeatStatus { state, ..SeatStatus::default() }, entries, ..Sighting::default() };
        self.observe(agent, sighting, self.core.agent(agent)?.last_heard_line())
    }

    /// Finds a seat that has not left a person's running terminal.
    fn seat_in(&self, terminal: TerminalId, is_it: impl Fn(&Ledger) -> bool) -> Result<Option<SessionId>> {
        let row = self.core.terminal(terminal)?;
        ensure!(row.agent.is_none() && row.ended_at.is_none(), "{terminal} is not a person's running terminal");
        let is_there = |ledger: &Ledger| seat_of(ledger) == Some(terminal) && ledger.outside.state != State::Gone;
        let seats = self.core.seats_of(row.session);
        Ok(seats.iter().find(|seat| is_there(&seat.ledger()) && is_it(&seat.ledger())).map(|seat| seat.id))
    }

    pub fn add_seat(&self, terminal: TerminalId, name: &str) -> Result<SessionId> {
        let session = self.core.terminal(terminal)?.session;
        let agent = self.core.new_session_id();
        let mut new = NewAgent::new(agent, title(name), self.core.place(session)?, self.core.settings(session)?);
        new.parent = Some(session);
        new.kind = AgentKind::Seated { name: title(name), terminal };
        self.core.commit(new.into_writes(session))?;
        Ok(agent)
    }

    /// Nothing can hold such an agent back once it runs, so its checkout is recorded first.
    async fn record_checkout(&self, agent: SessionId) -> Result<()> {
        let label = self.core.read(agent, |ledger| format!("before {} started", ledger.name))?;
        let snapshot = self.checkouts.take_snapshot(agent, &label)?;
        tokio::time::timeout(SNAPSHOT_PATIENCE, snapshot).await.or_debug("a seat opens before its snapshot is done");
        Ok(())
    }

    /// `earlier_entries` counts those that came before the sighting's.
    pub fn observe(&self, agent: SessionId, mut sighting: Sighting, earlier_entries: u64) -> Result<()> {
        ensure!(self.core.is_seated(agent), "{agent} is not an agent in a terminal");
        if self.core.read(agent, |ledger| ledger.outside.state)? == State::Gone {
            return Ok(());
        }
        let has_left = sighting.status.state == State::Gone;
        let stored = self.core.agent(agent)?.last_heard_line();
        let all_entries = earlier_entries + sighting.entries.len() as u64;
        sighting.entries.drain(..stored.saturating_sub(earlier_entries).min(all_entries - earlier_entries) as usize);
        let mut writes = self.writes_for(agent, |batch| batch.add_sighting(sighting))?;
        if all_entries > stored {
            writes.push(Write::Heard(agent, all_entries));
        }
        self.core.commit(writes)?;
        if has_left {
            self.doors.close(agent);
            Door::remove(&self.core.paths.door(agent));
            // A seat has no home there, only its door.
            ws_sys::files::remove_tree(&self.core.paths.outside(agent)).or_warn("a seat's folder was not deleted");
        }
        Ok(())
    }

    fn writes_for(&self, agent: SessionId, fill: impl FnOnce(&mut Batch)) -> Result<Vec<Write>> {
        let first_id = EventId(self.core.store().last_id("event")? + 1);
        let events = self.core.read(agent, |ledger| {
            let mut batch = Batch::new(ledger, first_id);
            fill(&mut batch);
            batch.events
        })?;
        Ok(events.into_iter().map(|event| Write::Event(agent, event)).collect())
    }

    /// Has the watcher end the agent, and waits until it has gone.
    pub async fn dismiss(&self, agent: SessionId) -> Result<()> {
        self.core.record(agent, [seat_event(seat::Event::Dismissed)])?;
        let leaving = self.core.wait_until(|| !self.core.ledger_is(agent, |it| it.outside.state != State::Gone));
        tokio::time::timeout(LEAVING_PATIENCE, leaving).await.ok().context("the agent has not ended")
    }

    /// Takes back the messages that have not been typed yet.
    pub fn drop_held_messages(&self, agent: SessionId) -> Result<()> {
        self.core.commit(self.writes_for(agent, |batch| batch.give_up_on_queue(Outcome::Interrupted))?)
    }

    pub async fn next_message(&self, agent: SessionId, after: EventId) -> Result<SeatMessage> {
        ensure!(self.core.is_seated(agent), "{agent} is not an agent in a terminal");
        let mut ledger = self.core.agent(agent)?.watch_ledger();
        let ledger = ledger.wait_for(|ledger| ledger.queue.iter().any(|message| message.id > after)).await?;
        let message = ledger.queue.iter().find(|message| message.id > after).context("the message is gone")?;
        Ok(SeatMessage { id: message.id, text: message.text.clone() })
    }

    /// Gives `None` once the agent's own dialog has closed, since the person has then answered there.
    pub async fn ask_for_seat(&self, agent: SessionId, question: Question) -> Result<Option<Answer>> {
        ensure!(self.core.is_seated(agent), "{agent} is not an agent in a terminal");
        let mut ledger = self.core.agent(agent)?.watch_ledger();
        let has_dialog = |ledger: &Ledger| ledger.outside.state == State::NeedsPerson;
        let dialog_closed = async {
            let opening = async { ledger.wait_for(has_dialog).await.is_ok() };
            if tokio::time::timeout(DIALOG_LAG, opening).await == Ok(true) {
                ledger.wait_for(|ledger| !has_dialog(ledger)).await.map(drop).or_debug("the seat's session has gone");
            }
        };
        let request = AccessRequest { question, urgency: Urgency::Blocking, grants: Vec::new(), set_aside: Vec::new() };
        tokio::select! {
            biased;
            answer = self.access.ask(agent, request) => Ok(Some(answer?)),
            () = dialog_closed => Ok(None),
        }
    }

    /// Marks the agents in a terminal that has ended as gone.
    pub(super) fn clear_seats(self: &Arc<Self>, row: &TerminalRow) {
        for agent in self.core.seats_of(row.session) {
            if seat_of(&agent.ledger()) != Some(row.id) || agent.ledger().outside.state == State::Gone {
                continue;
            }
            if self.clear_seat(agent.id, row).or_warn("the end of a seat is not stored yet").is_none() {
                let outside = self.clone();
                let row = row.clone();
                tokio::spawn(async move {
                    tokio::time::sleep(STORE_RETRY).await;
                    outside.clear_seats(&row);
                });
                return;
            }
        }
    }

    fn clear_seat(&self, agent: SessionId, row: &TerminalRow) -> Result<()> {
        let session = self.core.session(row.session)?;
        let was_killed = session.terminals.get(&row.id).is_some_and(|entry| entry.status.touches.killed > 0);
        let was_left = was_killed || matches!(row.exit, Some(Exit::Code(_)));
        let has_conversation = self.core.ledger_is(agent, |it| it.outside.seat.whereabouts.conversation.is_some());
        if has_conversation && (self.core.is_stopping() || !was_left) {
            self.core.record(agent, [Event::Outside(outside::Event::CutOff)])?;
        }
        let status = SeatStatus { state: State::Gone, ..SeatStatus::default() };
        self.observe(agent, Sighting { status, ..Sighting::default() }, 0)
    }
}
