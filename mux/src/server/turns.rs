//! Starting, ending and interrupting turns. Each turn gets exactly one closing event, whatever befalls it.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use futures_util::FutureExt;
use ws_agent::event::{Block, Event, Kind, Outcome, Purpose, Reply, Stop};
use ws_agent::ledger::Ledger;
use ws_agent::task::Source;

use ws_agent::{SessionId, TerminalId, turn};
use ws_pty::input::Input;
use ws_pty::protocol::{Actor, Request};

use super::host::AgentHost;
use super::log;

use super::seats::seat_of;
use super::state::State;
use super::store::Write;
use crate::protocol::TaskChange;

/// A turn that keeps crashing the server is given up after this many restarts.
const MAX_RESUMES: u32 = 5;
/// Some outside agents leave a cancelled command running.
const CANCEL_GRACE: Duration = Duration::from_secs(2);
const STORE_RETRY: Duration = Duration::from_secs(1);

impl State {
    pub fn ensure_takes_messages(&self, agent: SessionId) -> Result<()> {
        match self.ledger(agent)?.kind {
            Kind::Seated { terminal, .. } => bail!("{agent} runs its own interface; type into {terminal}"),
            Kind::Workflow => bail!("{agent} is a workflow; write to the agent of one of its steps, or /retry it"),
            Kind::Own | Kind::Acp(_) => Ok(()),
        }
    }

    pub fn enqueue(&mut self, agent: SessionId, text: String, attached: Vec<Event>, unattended: bool) -> Result<()> {
        ensure!(!self.is_stopping, "the server is stopping");
        ensure!(!text.trim().is_empty(), "the message is empty");
        self.ensure_takes_messages(agent)?;
        let starts_turn = self.ledger(agent)?.turn.is_none().then_some(Event::TurnStarted { unattended });
        let events = [Event::Queued { text, unattended }]
            .into_iter()
            .chain(attached)
            .chain(starts_turn)
            .map(|event| Write::Event(agent, event));
        self.commit(events.chain([self.allowance(self.agent(agent)?.root)?]).collect())?;
        self.drive(agent);
        Ok(())
    }

    pub fn retry(&mut self, agent: SessionId, unattended: bool) -> Result<()> {
        let is_unfinished = |ledger: &Ledger| {
            ledger.turn.is_none() && ledger.outcome.as_ref().is_some_and(|(_, it)| *it != Outcome::Done)
        };
        ensure!(is_unfinished(&*self.ledger(agent)?), "there is no failed or interrupted turn to try again");
        let task = self.ledger(agent).map(|it| it.tasks.iter().rfind(|task| task.turn == it.outcome).cloned())?;
        let mut writes = match task.filter(|task| task.state.is_over() && task.order.source != Source::Workflow) {
            Some(task) if !task.is_delivered => return self.change_task(task.id, TaskChange::Retry),
            Some(task) => vec![self.began(agent, &task)?],
            None => Vec::new(),
        };
        writes
            .extend([Write::Event(agent, Event::TurnStarted { unattended }), self.allowance(self.agent(agent)?.root)?]);
        self.commit(writes)?;
        self.drive(agent);
        Ok(())
    }

    pub fn resume(&mut self, agent: SessionId) {
        let Some(resumes) = self.ledger(agent).ok().and_then(|ledger| Some(ledger.turn.as_ref()?.resumes)) else {
            return;
        };
        // Waiting for a person or a command is no sign of trouble, however many restarts it spans.
        let is_waiting = self.ledger(agent).is_ok_and(|ledger| {
            ledger.is_asking()
                || ledger.kind != Kind::Own
                || ledger.turn.as_ref().is_some_and(|turn| turn.check.is_some())
                || ledger.calls().iter().any(|open| open.terminal.is_some() || open.agent.is_some())
        });
        let was_asking = |ledger: &Ledger| {
            ledger
                .turn
                .as_ref()
                .is_some_and(|turn| turn.has_prompt && turn.calls.is_empty() && turn.final_stop.is_none())
        };
        if let Some(own) = self.agents.get_mut(&agent).filter(|_| !is_waiting) {
            own.cut_requests += u64::from(was_asking(&own.ledger.borrow()));
        }
        if resumes >= MAX_RESUMES {
            _ = self.close_turn(agent, Outcome::Failed("the server restarted too often during this turn".into()), true);
        } else if !is_waiting {
            _ = self.record(agent, [Event::TurnResumed]);
        }
        self.drive(agent);
    }

    /// Stops every turn where it is, for the next server to take up.
    pub fn freeze(&mut self) {
        self.is_stopping = true;
        self.agents.values().filter_map(|agent| agent.turn.as_ref()).for_each(|task| task.abort());
    }

    /// Makes sure that an open turn has a task.
    pub fn drive(&mut self, id: SessionId) {
        let server = self.server();
        let Some(agent) = self.agents.get_mut(&id) else { return };
        if agent.turn.is_some() || agent.ledger.borrow().turn.is_none() || seat_of(&agent.ledger.borrow()).is_some() {
            return;
        }
        let (root, host) = (agent.root, AgentHost { server: server.clone(), id, ledger: agent.ledger.subscribe() });
        let task = tokio::spawn(async move {
            let work = async { server.await_worktree(id).await.map(|()| turn::run(&host))?.await };
            let outcome = match AssertUnwindSafe(work).catch_unwind().await {
                Ok(Ok(())) => Outcome::Done,
                Ok(Err(error)) => Outcome::Failed(format!("{error:#}")),
                Err(_) => Outcome::Failed(format!("ws hit a bug; see {}", server.paths.log().display())),
            };
            loop {
                let Err(error) = server.state.lock().close_turn(id, outcome.clone(), true) else { break };
                log::note(format_args!("{id} cannot end its turn: {error:#}"));
                if let Ok(session) = server.state.lock().session_mut(root) {
                    session.store_error = Some(format!("{error:#}"));
                }
                tokio::time::sleep(STORE_RETRY).await;
            }
        });
        agent.turn = Some(task.abort_handle());
    }

    /// Ends the open turn and the work it was waiting for. With `goes_on`, queued messages start the next.
    pub fn close_turn(&mut self, id: SessionId, outcome: Outcome, goes_on: bool) -> Result<()> {
        let ledger = self.ledger(id)?.clone();
        let Some(open) = ledger.turn.as_ref().filter(|_| seat_of(&ledger).is_none()) else { return Ok(()) };
        let mut events = Vec::from_iter(self.agent_mut(id)?.cut());
        let draft = &self.agent(id)?.draft;
        if outcome == Outcome::Interrupted && !draft.text.trim().is_empty() {
            let (model, blocks) =
                (ledger.settings.model.clone().unwrap_or_default(), vec![Block::Text(draft.text.clone())]);
            events.push(Event::Reply(Reply { model, blocks, stop: Stop::Interrupted, ..Reply::default() }));
        }
        // A turn that never took its message must not hand it on, or it could fail again for ever.
        let goes_on = goes_on && open.has_prompt && !ledger.queue.is_empty();
        if !goes_on {
            events.extend(turn::prompts(&ledger));
        }
        events.extend(
            turn::closing(&ledger, outcome)
                .into_iter()
                .chain(goes_on.then_some(Event::TurnStarted { unattended: false })),
        );
        self.commit(events.into_iter().map(|event| Write::Event(id, event)).collect())?;

        // The reason can quote a command's output, so it stays in the store.
        if matches!(self.ledger(id)?.outcome, Some((_, Outcome::Failed(_)))) {
            log::note(format_args!("a turn of {id} failed; `ws export {id}` says why"));
        }
        if let Some(task) = self.agents.get_mut(&id).and_then(|agent| agent.turn.take()) {
            task.abort();
        }
        open.check.into_iter().for_each(|terminal| self.signal(terminal, Request::Interrupt(Actor::Person)));
        for call in open.calls.running() {
            call.terminal.into_iter().for_each(|terminal| self.signal(terminal, Request::Interrupt(Actor::Person)));
            if let Some(terminal) = call.terminal.filter(|_| ledger.kind.is_outside()).map(|id| self.paths.terminal(id))
            {
                tokio::spawn(async move {
                    tokio::time::sleep(CANCEL_GRACE).await;
                    terminal.send(Request::Kill { force: false, by: Actor::Agent }).await
                });
            }
            if let Some(agent) = call.agent {
                self.cancel_waiting(agent)?;
                self.close_turn(agent, Outcome::Interrupted, false)?;
            }
        }
        self.drive(id);
        Ok(())
    }

    /// Ends the turn; or, when there is none, the person's own `!cmd` and all that waits to start a turn.
    pub fn interrupt(&mut self, id: SessionId) -> Result<()> {
        if let Some(terminal) = seat_of(&*self.ledger(id)?) {
            ensure!(self.ledger(id)?.turn.is_some(), "{id} is not working");
            self.signal(terminal, Request::Input(Input::Key(ws_pty::input::KeyCode::Esc.into()), Actor::Person));
            return Ok(());
        }
        if self.ledger(id)?.turn.is_none() {
            let terminals = self.session(self.agent(id)?.root)?.open_terminals();
            for row in terminals.filter(|row| matches!(row.purpose, Purpose::Command { .. }) && row.exit.is_none()) {
                self.signal(row.id, Request::Interrupt(Actor::Person));
            }
            self.cancel_waiting(id).and_then(|()| self.cancel_wakeups(id))?;
        }
        self.family(id)?.into_iter().try_for_each(|agent| self.close_turn(agent, Outcome::Interrupted, agent == id))
    }

    /// Ends the turns and kills the terminals of an agent and its sub-agents. Gives the terminals.
    pub fn halt(&mut self, id: SessionId) -> Result<Vec<TerminalId>> {
        let (family, root) = (self.family(id)?, self.agent(id)?.root);
        let closed = family.iter().try_for_each(|agent| {
            // What waits is for the next server.
            if !self.is_stopping {
                self.cancel_waiting(*agent).and_then(|()| self.cancel_wakeups(*agent))?;
            }
            self.close_turn(*agent, Outcome::Interrupted, false)
        });
        family.iter().for_each(|agent| self.dismiss(*agent));
        self.cancel_git_work(&family);
        let terminals = self.session(root)?.open_terminals().filter(|row| family.contains(&row.agent.unwrap_or(root)));
        let terminals: Vec<_> = terminals.map(|row| row.id).collect();
        terminals.iter().for_each(|terminal| self.signal(*terminal, Request::Kill { force: false, by: Actor::Person }));
        closed.map(|()| terminals)
    }
}
