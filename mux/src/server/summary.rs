//! Works out what clients are shown of a session, and in particular who is waiting for whom.

use anyhow::Result;
use ws_agent::event::{self, Kind, Outcome, Purpose, Reach};
use ws_agent::ledger::Ledger;
use ws_agent::outside::acp::Role;
use ws_agent::outside::{self, State as Seated};
use ws_agent::settings::Environment;
use ws_agent::{EventId, SessionId, tools};
use ws_api::terminal::Process;
use ws_api::transcript::ItemId;
use ws_pty::protocol::{Exit, Waiting};

use super::seats::seat_of;
use super::state::{State, TerminalEntry};
use super::store::TerminalRow;
use super::terminals::AGENTS_TURN;
use crate::view::{Activity, AgentView, OutsideView, SessionView, TerminalState, TerminalView};

pub const MAX_FILES: usize = 100;
/// A session is sent whole at each change, so its terminals' commands are cut short there.
const MAX_COMMAND_CHARS: usize = 500;

/// The start of a text, as one line.
fn gist(text: &str) -> String {
    text.chars().take(300).collect::<String>().split_whitespace().collect::<Vec<_>>().join(" ")
}

pub fn name_of(ledger: &Ledger) -> String {
    match (&ledger.kind, ledger.parent) {
        (Kind::Acp(name), None) => name.clone(),
        (Kind::Workflow, _) => "workflow".into(),
        (_, None) if ledger.role.name.is_empty() => "main".into(),
        (_, None) => ledger.role.name.clone(),
        _ => ledger.name.clone(),
    }
}

fn confinement(ledger: &Ledger, mode: Option<&str>) -> String {
    let has_own_sandbox =
        |name: &str| outside::recipe(name).zip(mode).is_some_and(|(it, mode)| it.sandboxed_modes.contains(&mode));
    match (&ledger.kind, ledger.settings.reach(), &ledger.settings.environment) {
        (Kind::Acp(name), Reach::Host, _) if has_own_sandbox(name) => "its own sandbox".into(),
        (Kind::Acp(_), Reach::Host, _) | (Kind::Seated { .. }, ..) => "host, by its own rules".into(),
        (_, Reach::Host, _) => "host".into(),
        (_, reach, environment) => {
            let place = if let Environment::Container(name) = environment {
                format!("container {name}")
            } else {
                "ws's sandbox".into()
            };
            place + if reach == Reach::ReadOnly { ", read-only" } else { "" }
        }
    }
}

impl State {
    pub fn session_view(&self, id: SessionId) -> Result<SessionView> {
        let (session, ledger) = (self.session(id)?, self.ledger(id)?);
        let mut terminals: Vec<_> = session.terminals.values().map(|entry| self.describe_terminal(entry)).collect();
        for terminal in &mut terminals {
            terminal.command = tools::clip(&terminal.command, MAX_COMMAND_CHARS);
        }
        let mut members = session.agents.clone();
        // As after `claude --version`.
        members.retain(|id| self.ledger(*id).is_ok_and(|it| it.outside.state != Seated::Gone || it.outcome.is_some()));
        members
            .sort_by_cached_key(|agent| self.lineage(*agent).collect::<Vec<_>>().into_iter().rev().collect::<Vec<_>>());
        let agents = members.iter().map(|agent| self.agent_view(*agent, &terminals)).collect::<Result<Vec<_>>>()?;
        let any_agent = |state| agents.iter().any(|agent| agent.state == state);
        let runs_command = |it: &TerminalView| {
            (it.purpose.is_persons_command() || it.purpose == Purpose::Git.into()) && it.is_running()
        };
        let state = if session.store_error.is_some() {
            Activity::Failed
        } else if any_agent(Activity::Waiting) || terminals.iter().any(|terminal| terminal.needs_person) {
            Activity::Waiting
        } else if any_agent(Activity::Working) || terminals.iter().any(runs_command) {
            Activity::Working
        } else {
            agents[0].state
        };
        Ok(SessionView {
            id,
            name: ledger.name.clone(),
            cwd: ledger.place.cwd.clone(),
            project: ledger.place.home_project().map(Into::into),
            branch: ledger.place.worktree.as_ref().map(|worktree| worktree.branch.clone()),
            base: ledger.place.worktree.as_ref().and_then(|worktree| worktree.base_branch.clone()),
            settings: ledger.settings.clone(),
            is_sandbox_broken: self.is_sandbox_broken,
            is_workflow: ledger.kind == Kind::Workflow,
            cost_usd: agents.iter().map(|agent| agent.cost_usd).sum(),
            state,
            unseen: self.last_ending(id)? > session.desk.seen,
            updated_at: ledger.updated_at,
            store_error: session.store_error.clone(),
            agents,
            requests: self.approvals(&members).into_iter().map(|approval| approval.view(id)).collect(),
            ports: self.ports(id),
            terminals,
            layouts: session.desk.layouts.clone(),
        })
    }

    /// The latest end of a turn that a person began.
    pub fn last_ending(&self, session: SessionId) -> Result<EventId> {
        let agents = self.session(session)?.agents.iter().filter(|id| **id == session || self.is_seated(**id));
        Ok(agents.filter_map(|id| Some(self.ledger(*id).ok()?.outcome.as_ref()?.0)).max().unwrap_or_default())
    }

    fn agent_view(&self, id: SessionId, terminals: &[TerminalView]) -> Result<AgentView> {
        let (ledger, now) = (self.ledger(id)?, event::now());
        let question = ledger.questions().map(|(_, (_, question))| question).chain(ledger.access.questions()).next();
        let prompt = terminals.iter().find(|terminal| terminal.agent == Some(id) && terminal.needs_person);
        let (state, status) = match (question, prompt, &ledger.turn, &ledger.outcome) {
            (Some(question), ..) => (Activity::Waiting, format!("asks to {}", question.action)),
            (_, Some(terminal), ..) => (Activity::Waiting, format!("{} is waiting for input", terminal.id)),
            _ if ledger.outside.state == Seated::NeedsPerson => (Activity::Waiting, "needs you in its terminal".into()),
            (_, _, Some(_), _) => (Activity::Working, doing(&ledger, &self.agent(id)?.draft.status)),
            _ if let Some(task) = ledger.open_tasks().next() => {
                (Activity::Working, if task.is_due_to_end() { "finishing" } else { "queued" }.into())
            }
            _ if let Some(wakeup) = self.wakeups(id).next() => (Activity::Idle, format!("wakes {}", wakeup.timing)),
            (_, _, _, Some((_, Outcome::Failed(reason)))) => (Activity::Failed, reason.clone()),
            (_, _, _, Some((_, Outcome::Interrupted))) => (Activity::Idle, "interrupted".into()),
            _ => (Activity::Idle, gist(&ledger.answer)),
        };
        let (offer, usage) = (&ledger.outside.offer, ledger.usage.filter(|_| !ledger.has_uncounted));
        let [mode, model] =
            [Role::Mode, Role::Model].map(|role| offer.with_role(role).map(|setting| setting.current.clone()));
        let (outside, model) = match &ledger.kind {
            Kind::Own => {
                (None, ledger.settings.model.clone().or(ledger.described.as_ref().map(|(model, _)| model.clone())))
            }
            Kind::Workflow => (None, None),
            Kind::Acp(name) | Kind::Seated { name, .. } => {
                let (offered_at, terminal) =
                    (ledger.outside.offered_at, seat_of(&ledger).filter(|_| ledger.outside.state != Seated::Gone));
                (Some(OutsideView { name: name.clone(), mode: mode.clone(), offered_at, terminal }), model)
            }
        };
        Ok(AgentView {
            id,
            parent: ledger.parent,
            name: name_of(&ledger),
            task: ledger.task.clone(),
            state,
            status,
            model,
            confinement: confinement(&ledger, mode.as_deref()),
            outside,
            branch: ledger.place.worktree.as_ref().map(|worktree| worktree.branch.clone()),
            cost_usd: (!ledger.has_unpriced).then_some(ledger.dollars),
            input_tokens: usage.map(|usage| usage.input),
            cached_tokens: usage.map(|usage| usage.cached),
            output_tokens: usage.map(|usage| usage.output),
            cut_requests: ledger.cut_requests,
            context_tokens: ledger.context_tokens,
            context_window: ledger.context_window,
            tool_calls: ledger.tool_calls,
            elapsed_ms: ledger.elapsed(now),
            counting_since: ledger.turn.is_some().then_some(now),
            queued: ledger.queue.iter().map(|message| gist(&message.text)).collect(),
            files: ledger.files.iter().take(MAX_FILES).cloned().collect(),
        })
    }

    pub fn terminal_view(&self, row: &TerminalRow) -> TerminalView {
        match self.sessions.get(&row.session).and_then(|session| session.terminals.get(&row.id)) {
            Some(entry) => self.describe_terminal(entry),
            None => self.describe_terminal(&row.clone().into()),
        }
    }

    fn describe_terminal(&self, TerminalEntry { row, status, waiting_since }: &TerminalEntry) -> TerminalView {
        let state = match row.exit {
            Some(_) => TerminalState::Exited,
            None if row.closed => TerminalState::Lost,
            None if status.waiting.is_some() => TerminalState::Waiting,
            None => TerminalState::Running,
        };
        let is_agents_turn =
            row.agent.is_some_and(|agent| self.ledger(agent).is_ok_and(|ledger| ledger.turn.is_some()))
                && (status.agent_typed || waiting_since.is_some_and(|since| since.elapsed() < AGENTS_TURN));
        let members =
            self.session(row.session).into_iter().flat_map(|session| &session.agents).filter(|_| row.agent.is_none());
        let in_it = members.filter_map(|id| self.ledger(*id).ok()).filter(|ledger| seat_of(ledger) == Some(row.id));
        let seated = in_it.map(|ledger| ledger.outside.state).rfind(|state| *state != Seated::Gone);
        TerminalView {
            id: row.id,
            session: row.session,
            agent: row.agent,
            command: row.command.clone(),
            name: row.name.clone(),
            purpose: row.purpose.into(),
            item: if let Purpose::Tool(call) = row.purpose { Some(ItemId::of_call(call)) } else { None },
            reach: row.reach,
            state,
            exit_code: row.exit.and_then(|exit| if let Exit::Code(code) = exit { Some(code) } else { None }),
            signal: row.exit.and_then(|exit| if let Exit::Signal(signal) = exit { Some(signal) } else { None }),
            background: status.survivors.iter().map(|it| Process { pid: it.pid, name: it.name.clone() }).collect(),
            is_view_only: row.is_view_only,
            needs_person: match status.waiting {
                _ if seated.is_some() => seated == Some(Seated::NeedsPerson),
                // An editor or a monitor that a person left open is not asking them anything.
                Some(Waiting::FullScreen) => row.purpose != Purpose::Program && !is_agents_turn,
                Some(Waiting::Input) => !is_agents_turn,
                Some(Waiting::Prompt) | None => false,
            },
            started_at: row.started_at,
            ended_at: row.ended_at,
        }
    }
}

fn doing(ledger: &Ledger, request_status: &str) -> String {
    if ledger.kind == Kind::Workflow {
        return format!("at {}", ledger.calls().iter().map(|open| &*open.call.name).collect::<Vec<_>>().join(", "));
    }
    let sub_agents = ledger.calls().iter().filter(|open| open.agent.is_some()).count();
    match ledger.calls().iter().find(|open| open.started && open.agent.is_none()) {
        Some(open) if open.terminal.is_some() => format!("running {}", gist(&tools::subject(&open.call))),
        Some(open) => format!("{} {}", open.call.name, gist(&tools::subject(&open.call))),
        None if ledger.turn.as_ref().is_some_and(|turn| turn.check.is_some()) => "running the check".into(),
        None if sub_agents == 1 => "waiting for a sub-agent".into(),
        None if sub_agents > 1 => format!("waiting for {sub_agents} sub-agents"),
        None if request_status.is_empty() => "working".into(),
        None => request_status.into(),
    }
}
