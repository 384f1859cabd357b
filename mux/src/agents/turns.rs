//! Opening, closing and interrupting turns. Each turn gets exactly one closing event, whatever befalls it.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use ws_agent::turn;
use ws_log::event::{AgentKind, Block, Event, Outcome, Purpose, Reply, Stop};
use ws_log::ledger::{Ledger, Turn};
use ws_log::task::{self, Source};
use ws_log::{SessionId, TerminalId};
use ws_pty::input::{Input, KeyCode};
use ws_pty::protocol::{Actor, Request};

use super::tasks::cancel_queued_tasks;
use super::{Agents, task_began, task_event};
use crate::core::{busy, seat_of};
use crate::store::Write;

/// A turn that keeps crashing the server is given up after this many restarts.
const MAX_RESUMES: u32 = 5;
/// Some outside agents leave a cancelled command running.
const CANCEL_GRACE: Duration = Duration::from_secs(2);

/// Who is there to answer what a turn asks.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    Person,
    /// The run is headless, so its requests are denied at once.
    Nobody,
}

/// What happens to the messages that wait when a turn is closed.
#[derive(Clone, Copy, PartialEq)]
pub enum QueuedMessages {
    StartNextTurn,
    /// They join the conversation, and nothing works on them.
    StartNothing,
}

/// A text as the agent gets it.
pub struct Message {
    pub text: String,
    /// The files or the skill that it names.
    pub attached: Vec<Event>,
}

impl Audience {
    /// From the field that events and requests have.
    pub fn from_unattended(unattended: bool) -> Self {
        if unattended { Self::Nobody } else { Self::Person }
    }

    pub fn turn_started(self) -> Event {
        Event::TurnStarted { unattended: self == Self::Nobody }
    }
}

impl Message {
    pub fn plain(text: String) -> Self {
        Self { text, attached: Vec::new() }
    }

    pub fn into_events(self, audience: Audience) -> Vec<Event> {
        let mut events = vec![Event::Queued { text: self.text, unattended: audience == Audience::Nobody }];
        events.extend(self.attached);
        events
    }
}

/// Waiting for a person or a command is no sign of trouble, however many restarts it spans.
fn is_waiting(ledger: &Ledger, turn: &Turn) -> bool {
    ledger.is_asking() || ledger.kind != AgentKind::Own || turn.check.is_some() || turn.calls.running().next().is_some()
}

impl Agents {
    pub fn ensure_takes_messages(&self, agent: SessionId) -> Result<()> {
        match self.core.kind(agent)? {
            AgentKind::Seated { terminal, .. } => {
                let seat = self.core.read(agent, |ledger| ledger.outside.seat.clone())?;
                ensure!(seat.takes_messages, "{agent} runs its own interface; type into {terminal}");
                ensure!(!seat.has_moved, "the conversation of {agent} has gone on in ws's own screen");
                Ok(())
            }
            AgentKind::Workflow => bail!("{agent} is a workflow; write to the agent of one of its steps, or /retry it"),
            AgentKind::AcpSubAgent(name) => {
                bail!("only {name} can write to its sub-agent; write to {}", self.outside.process_owner_of(agent))
            }
            AgentKind::Acp(_) => self.outside.ensure_holds_conversation(agent),
            AgentKind::Own => Ok(()),
        }
    }

    pub fn ensure_at_rest(&self, agent: SessionId) -> Result<()> {
        for id in self.core.family(agent)? {
            let member = self.core.agent(id)?;
            ensure!(
                member.is_seated() || !member.is_in_turn(),
                busy("the agent is still working; wait for it, or interrupt it")
            );
        }
        Ok(())
    }

    /// Gives an agent a message, and opens a turn unless one is open.
    pub fn enqueue(&self, agent: SessionId, message: Message, audience: Audience) -> Result<()> {
        self.core.ensure_not_stopping()?;
        ensure!(!message.text.trim().is_empty(), "the message is empty");
        self.ensure_takes_messages(agent)?;
        let mut events = message.into_events(audience);
        // A seat's turn opens once the message has been typed.
        if !self.core.agent(agent)?.is_in_turn() && !self.core.is_seated(agent) {
            events.push(audience.turn_started());
        }
        let mut writes: Vec<_> = events.into_iter().map(|event| Write::Event(agent, event)).collect();
        writes.push(self.limits.fresh_allowance(agent)?);
        self.core.commit(writes)
    }

    pub fn retry(&self, agent: SessionId, audience: Audience) -> Result<()> {
        ensure!(!self.core.is_seated(agent), "{agent} runs its own interface; send it a message");
        let ledger = self.core.read(agent, Ledger::clone)?;
        let is_unfinished = ledger.outcome().is_some_and(|outcome| *outcome != Outcome::Done);
        ensure!(ledger.turn.is_none() && is_unfinished, "there is no failed or interrupted turn to try again");
        let mut writes = Vec::new();
        if let Some(task) = ledger.tasks.iter().rfind(|task| task.turn == ledger.last_turn)
            && task.state.is_over()
            && task.order.source != Source::Workflow
        {
            if !task.is_delivered {
                return self.core.commit(vec![task_event(agent, task::Event::Refiled { task: task.id })]);
            }
            writes.push(task_began(&self.core, agent, task)?);
        }
        writes.push(Write::Event(agent, audience.turn_started()));
        writes.push(self.limits.fresh_allowance(agent)?);
        self.core.commit(writes)
    }

    /// Notes that a turn of the last server goes on, or closes it if it has been cut short too often.
    pub fn note_restart(&self, id: SessionId) -> Result<()> {
        let agent = self.core.agent(id)?;
        let Some(turn) = agent.ledger().turn.clone() else { return Ok(()) };
        let is_waiting = is_waiting(&agent.ledger(), &turn);
        let was_asking_model = turn.has_prompt && turn.calls.is_empty() && turn.final_stop.is_none();
        if !is_waiting && was_asking_model {
            agent.count_cut_request();
        }
        if turn.resumes >= MAX_RESUMES {
            let outcome = Outcome::Failed("the server restarted too often during this turn".into());
            self.close_turn(id, outcome, QueuedMessages::StartNextTurn)
        } else if is_waiting {
            Ok(())
        } else {
            self.core.record(id, [Event::TurnResumed])
        }
    }

    /// Ends the open turn, if there is one, and the work that it was waiting for.
    pub fn close_turn(&self, id: SessionId, outcome: Outcome, queued: QueuedMessages) -> Result<()> {
        let agent = self.core.agent(id)?;
        if agent.is_seated() || !agent.is_in_turn() {
            return Ok(());
        }
        let ledger = agent.ledger().clone();
        let Some(turn) = &ledger.turn else { return Ok(()) };
        let has_failed = matches!(outcome, Outcome::Failed(_));
        let mut events = Vec::from_iter(agent.cut_open_request());
        let streamed = agent.draft().text.clone();
        if outcome == Outcome::Interrupted && !streamed.trim().is_empty() {
            let model = ledger.settings.model.clone().unwrap_or_default();
            let blocks = vec![Block::Text(streamed)];
            events.push(Event::Reply(Reply { model, blocks, stop: Stop::Interrupted, ..Reply::default() }));
        }
        // A turn that never took its message must not hand it on, or it could fail again for ever.
        let starts_next = queued == QueuedMessages::StartNextTurn && turn.has_prompt && !ledger.queue.is_empty();
        if !starts_next {
            events.extend(ledger.prompts());
        }
        events.extend(turn::closing(&ledger, outcome));
        if starts_next {
            events.push(Audience::Person.turn_started());
        }
        self.core.record(id, events)?;
        if has_failed {
            // The reason can quote a command's output, so it stays in the store.
            tracing::warn!("a turn of {id} failed; `ws export {id}` says why");
        }
        self.interrupt_work_of(&ledger.kind, turn)
    }

    /// Ends the turn. When there is none, it ends the person's own `!cmd` and all that waits to start a turn.
    pub fn interrupt(&self, id: SessionId) -> Result<()> {
        let is_in_turn = self.core.agent(id)?.is_in_turn();
        let lead = self.core.lead_of(id);
        let has_interrupted_seat = self.interrupt_seat(lead)?;
        if self.core.is_seated(id) {
            ensure!(has_interrupted_seat, "{id} is not working");
            return Ok(());
        }
        if !is_in_turn {
            for row in self.core.session_of(id)?.open_terminals() {
                if matches!(row.purpose, Purpose::Command { .. }) && row.exit.is_none() {
                    self.terminals.signal(row.id, Request::Interrupt(Actor::Person));
                }
            }
            self.cancel_future_work(id)?;
        }
        for member in self.core.family(id)? {
            let queued = if member == id { QueuedMessages::StartNextTurn } else { QueuedMessages::StartNothing };
            self.close_turn(member, Outcome::Interrupted, queued)?;
        }
        Ok(())
    }

    /// Presses Esc in a seat that works, and takes back what waits for one that does not. Tells whether it did either.
    fn interrupt_seat(&self, id: SessionId) -> Result<bool> {
        let Some(terminal) = self.core.read(id, seat_of)? else { return Ok(false) };
        if self.core.agent(id)?.is_in_turn() {
            self.terminals.signal(terminal, Request::Input(Input::Key(KeyCode::Esc.into()), Actor::Person));
        } else if self.core.ledger_is(id, |ledger| !ledger.queue.is_empty()) {
            self.outside.drop_held_messages(id)?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Ends the turns and kills the terminals of an agent and its sub-agents, without waiting. Gives the terminals.
    pub fn stop(&self, id: SessionId) -> Result<Vec<TerminalId>> {
        let family = self.core.family(id)?;
        // The processes are ended even if the store refuses this.
        let closed = self.close_turns_for_good(&family);
        for member in &family {
            self.outside.end_process(*member);
        }
        self.checkouts.cancel_claims(&family);
        let session = self.core.session_of(id)?;
        let mut killed = Vec::new();
        for row in session.open_terminals().filter(|row| family.contains(&row.agent.unwrap_or(session.id))) {
            self.terminals.signal(row.id, Request::Kill { force: false, by: Actor::Person });
            killed.push(row.id);
        }
        closed?;
        Ok(killed)
    }

    fn close_turns_for_good(&self, agents: &[SessionId]) -> Result<()> {
        for &agent in agents {
            // When the server stops, what waits is for the next one.
            if !self.core.is_stopping() {
                self.cancel_future_work(agent)?;
            }
            self.close_turn(agent, Outcome::Interrupted, QueuedMessages::StartNothing)?;
        }
        Ok(())
    }

    fn cancel_future_work(&self, agent: SessionId) -> Result<()> {
        cancel_queued_tasks(&self.core, agent)?;
        self.cancel_wakeups(agent)
    }

    fn interrupt_work_of(&self, kind: &AgentKind, turn: &Turn) -> Result<()> {
        if let Some(terminal) = turn.check {
            self.terminals.signal(terminal, Request::Interrupt(Actor::Person));
        }
        for call in turn.calls.running() {
            if let Some(terminal) = call.terminal {
                self.terminals.signal(terminal, Request::Interrupt(Actor::Person));
                if kind.is_outside() {
                    self.terminals.signal_after(
                        CANCEL_GRACE,
                        terminal,
                        Request::Kill { force: false, by: Actor::Agent },
                    );
                }
            }
            if let Some(sub_agent) = call.agent {
                cancel_queued_tasks(&self.core, sub_agent)?;
                self.close_turn(sub_agent, Outcome::Interrupted, QueuedMessages::StartNothing)?;
            }
        }
        Ok(())
    }
}
