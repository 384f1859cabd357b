//! Works out what clients are shown of a session, and in particular who is waiting for whom.

use std::cmp::Reverse;
use std::sync::Arc;

use anyhow::Result;
use ws_agent::outside::acp::Role;
use ws_agent::outside::{self, State as SeatState};
use ws_agent::tools;
use ws_api::terminal::Process;
use ws_api::transcript::ItemId;
use ws_log::delivery::SetupState;
use ws_log::event::{self, AgentKind, Millis, Outcome, Purpose, Reach};
use ws_log::ledger::{Ledger, Message};
use ws_log::quota::Quota;
use ws_log::settings::Environment;
use ws_log::{EventId, SessionId};
use ws_pty::protocol::{Exit, Waiting};

use crate::access::open_requests;
use crate::core::{Agent, Core, MAX_FILES, TerminalEntry, seat_of};
use crate::sandboxes::Sandboxes;
use crate::store::TerminalRow;
use crate::terminals::AGENTS_TURN;
use ws_api::session::{Activity, AgentView, OutsideView, SessionView};
use ws_api::terminal::{TerminalState, TerminalView};

/// A session is sent whole at each change, so its terminals' commands are cut short there.
const MAX_COMMAND_CHARS: usize = 500;
const VIEWS_PER_STEP: usize = 50;
const MAX_GIST_CHARS: usize = 300;

#[derive(Clone)]
pub struct Views {
    core: Arc<Core>,
    sandboxes: Arc<Sandboxes>,
}

/// What an agent is doing, or how its last turn ended.
struct Status {
    state: Activity,
    words: String,
}

impl Status {
    fn new(state: Activity, words: impl Into<String>) -> Self {
        Self { state, words: words.into() }
    }
}

/// The start of a text, as one line.
fn gist(text: &str) -> String {
    text.chars().take(MAX_GIST_CHARS).collect::<String>().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// What an agent is called within its session.
pub fn name_of(ledger: &Ledger) -> String {
    match &ledger.kind {
        AgentKind::Workflow => "workflow".into(),
        _ if ledger.parent.is_some() => ledger.name.clone(),
        AgentKind::Acp(name) => name.clone(),
        _ if ledger.role.name.is_empty() => "main".into(),
        _ => ledger.role.name.clone(),
    }
}

/// The latest end of a turn that a person began.
pub(super) fn last_ending(core: &Core, session: SessionId) -> EventId {
    let begun_by_person = core.members(session).into_iter().filter(|agent| agent.id == session || agent.is_seated());
    begun_by_person.filter_map(|agent| agent.ledger().last_turn_end()).max().unwrap_or_default()
}

/// What really confines an agent, in a few words. `mode` is an outside agent's own.
fn confinement(ledger: &Ledger, mode: Option<&str>) -> String {
    let reach = ledger.settings.reach();
    let has_own_sandbox =
        |name: &str| outside::recipe(name).zip(mode).is_some_and(|(it, mode)| it.sandboxed_modes.contains(&mode));
    match &ledger.kind {
        AgentKind::Acp(name) if reach == Reach::Host && has_own_sandbox(name) => return "its own sandbox".into(),
        AgentKind::Acp(_) if reach == Reach::Host => return "host, by its own rules".into(),
        AgentKind::Seated { .. } => return "host, by its own rules".into(),
        _ if ws_sys::System::is_windows() => return "host, no sandbox".into(),
        _ if reach == Reach::Host => return "host".into(),
        _ => {}
    }
    let enclosure = match &ledger.settings.environment {
        Environment::Container(name) => format!("container {name}"),
        _ => "ws's sandbox".into(),
    };
    if reach == Reach::ReadOnly { enclosure + ", read-only" } else { enclosure }
}

fn cost_of(ledger: &Ledger) -> Option<f64> {
    if ledger.has_unpriced { None } else { Some(ledger.dollars) }
}

fn queue_waits_for_turn(ledger: &Ledger) -> bool {
    let is_held_back = |message: &Message| !ledger.outside.can_steer_with(&message.text);
    ledger.outside.handed.as_ref().is_some_and(|handed| !handed.is_cancelled)
        && ledger.queue.first().is_some_and(is_held_back)
}

/// Gives the fullest first.
fn quotas_of(ledger: &Ledger, now: Millis) -> Vec<Quota> {
    let mut quotas: Vec<_> = ledger.quotas.iter().filter(|quota| quota.holds_at(now)).cloned().collect();
    quotas.sort_by_key(|quota| Reverse(quota.used_percent));
    quotas
}

/// What an agent in a turn is at.
fn doing(ledger: &Ledger, request_status: &str) -> String {
    if ledger.kind == AgentKind::Workflow {
        return format!("at {}", ledger.calls().iter().map(|open| &*open.call.name).collect::<Vec<_>>().join(", "));
    }
    if let Some(open) = ledger.calls().running().find(|open| open.agent.is_none()) {
        let call = ws_agent::mcp::real_call(open.call.clone());
        let verb = if open.terminal.is_some() { "running" } else { &call.name };
        return format!("{verb} {}", gist(&tools::subject(&call)));
    }
    if ledger.turn.as_ref().is_some_and(|turn| turn.check.is_some()) {
        return "running the check".into();
    }
    match ledger.calls().running().filter(|open| open.agent.is_some()).count() {
        0 if request_status.is_empty() => "working".into(),
        0 => request_status.into(),
        1 => "waiting for a sub-agent".into(),
        count => format!("waiting for {count} sub-agents"),
    }
}

impl Views {
    pub fn new(core: Arc<Core>, sandboxes: Arc<Sandboxes>) -> Self {
        Self { core, sandboxes }
    }

    pub fn session(&self, id: SessionId) -> Result<SessionView> {
        if !self.core.is_loaded(id)
            && let Some(view) = self.core.store().archived_view(id)?
        {
            return Ok(SessionView { is_sandbox_broken: self.sandboxes.is_broken(), ..view });
        }
        let session = self.core.session(id)?;
        let mut terminals: Vec<_> = session.terminals.values().map(|entry| self.describe_terminal(entry)).collect();
        for terminal in &mut terminals {
            terminal.command = tools::clip(&terminal.command, MAX_COMMAND_CHARS);
        }
        let members = self.shown_members(id);
        let mut agents: Vec<AgentView> = Vec::new();
        for member in &members {
            let mut view = self.agent(member, &terminals);
            // Such a sub-agent runs in its parent's process.
            if matches!(member.ledger().kind, AgentKind::AcpSubAgent(_))
                && let Some(parent) = agents.iter().rfind(|agent| Some(agent.id) == view.parent)
            {
                view.confinement = parent.confinement.clone();
            }
            agents.push(view);
        }
        let any_agent = |state| agents.iter().any(|agent| agent.state == state);
        let runs_command = |it: &TerminalView| {
            (it.purpose.is_persons_command() || it.purpose == Purpose::Git.into()) && it.is_running()
        };
        let lead = Some(self.core.lead_of(id)).filter(|lead| *lead != id);
        let state = if session.store_error.is_some() {
            Activity::Failed
        } else if any_agent(Activity::Waiting) || terminals.iter().any(|terminal| terminal.needs_person) {
            Activity::Waiting
        } else if any_agent(Activity::Working) || terminals.iter().any(runs_command) {
            Activity::Working
        } else {
            agents.iter().find(|agent| Some(agent.id) == lead).unwrap_or(&agents[0]).state
        };
        let requests = open_requests(&self.core, &members.iter().map(|agent| agent.id).collect::<Vec<_>>());
        let cost_usd = members.iter().map(|agent| cost_of(&agent.ledger())).sum();
        let unseen = last_ending(&self.core, id) > session.arrangement.seen;
        let overlaps = crate::changes::overlaps_of(&self.core, id);
        self.core.read(id, |ledger| SessionView {
            id,
            name: ledger.name.clone(),
            cwd: ledger.place.cwd.clone(),
            project: ledger.place.home_project().map(Into::into),
            branch: ledger.place.worktree.as_ref().map(|worktree| worktree.branch.clone()),
            base: ledger.place.worktree.as_ref().and_then(|worktree| worktree.base_branch.clone()),
            diff: ledger.delivery.footprint.size,
            overlaps,
            pull_request: ledger.delivery.pull_request.clone(),
            is_following_up: ledger.delivery.is_following_up,
            first_attempt: ledger.delivery.first_attempt,
            has_passed_check: ledger.delivery.has_passed_check,
            is_archived: ledger.delivery.is_archived,
            settings: ledger.settings.clone(),
            is_sandbox_broken: self.sandboxes.is_broken(),
            is_workflow: ledger.kind == AgentKind::Workflow,
            cost_usd,
            state,
            unseen,
            updated_at: ledger.updated_at,
            store_error: session.store_error.clone(),
            agents,
            lead,
            requests: requests.into_iter().map(|request| request.view(id)).collect(),
            ports: self.sandboxes.ports(id),
            terminals,
            layouts: session.arrangement.layouts.clone(),
        })
    }

    /// Lets other work go on in between, and leaves out those that are removed meanwhile.
    pub async fn sessions(&self, ids: impl IntoIterator<Item = SessionId>) -> Result<Vec<SessionView>> {
        let mut views = Vec::new();
        for (count, id) in (1..).zip(ids) {
            match self.session(id) {
                Ok(view) => views.push(view),
                Err(_) if !self.core.has_agent(id) => {}
                Err(error) => return Err(error),
            }
            if count % VIEWS_PER_STEP == 0 {
                tokio::task::yield_now().await;
            }
        }
        Ok(views)
    }

    pub fn terminal(&self, row: &TerminalRow) -> TerminalView {
        let session = self.core.loaded_session(row.session);
        match session.as_ref().and_then(|session| session.terminals.get(&row.id)) {
            Some(entry) => self.describe_terminal(entry),
            None => self.describe_terminal(&row.clone().into()),
        }
    }

    /// Whether a terminal waits for input that no agent is about to give.
    pub fn needs_person(&self, entry: &TerminalEntry) -> bool {
        let TerminalEntry { row, status, waiting_since } = entry;
        if let Some(state) = self.seat_state_in(row) {
            return state == SeatState::NeedsPerson;
        }
        let is_agents_turn = || {
            row.agent.is_some_and(|agent| self.core.ledger_is(agent, |ledger| ledger.turn.is_some()))
                && (status.agent_typed || waiting_since.is_some_and(|since| since.elapsed() < AGENTS_TURN))
        };
        match status.waiting {
            // An editor or a monitor that a person left open is not asking them anything.
            Some(Waiting::FullScreen) => row.purpose != Purpose::Program && !is_agents_turn(),
            Some(Waiting::Input) => !is_agents_turn(),
            Some(Waiting::Prompt) | None => false,
        }
    }

    /// The main agent comes first, and each one's sub-agents after it.
    fn shown_members(&self, session: SessionId) -> Vec<Arc<Agent>> {
        let mut members = self.core.members(session);
        // A seat that never worked, as after `claude --version`, is left out.
        members.retain(|agent| {
            let ledger = agent.ledger();
            ledger.outside.state != SeatState::Gone
                || ledger.last_turn.is_some()
                || ledger.outside.seat.whereabouts.conversation.is_some()
        });
        members.sort_by_cached_key(|agent| {
            let mut path: Vec<_> = self.core.lineage(agent.id).collect();
            path.reverse();
            path
        });
        members
    }

    fn status(&self, agent: &Agent, ledger: &Ledger, terminals: &[TerminalView]) -> Status {
        let mut questions = ledger.questions().map(|(_, (_, question))| question).chain(ledger.access.questions());
        if let Some(question) = questions.next() {
            return Status::new(Activity::Waiting, format!("asks to {}", question.action));
        }
        if let Some(terminal) = terminals.iter().find(|it| it.agent == Some(agent.id) && it.needs_person) {
            return Status::new(Activity::Waiting, format!("{} is waiting for input", terminal.id));
        }
        if ledger.outside.state == SeatState::NeedsPerson {
            return Status::new(Activity::Waiting, "needs you in its terminal");
        }
        if matches!(ledger.delivery.setup, SetupState::Running(_)) {
            return Status::new(Activity::Working, "setting up its worktree");
        }
        if ledger.turn.is_some() {
            return Status::new(Activity::Working, doing(ledger, &agent.draft().status));
        }
        if seat_of(ledger).is_some() && !ledger.queue.is_empty() {
            return Status::new(Activity::Working, "has a message waiting");
        }
        if seat_of(ledger).is_some() && ledger.outside.is_cut_off {
            return Status::new(Activity::Idle, "cut off; /reopen takes it up again");
        }
        if ledger.outside.is_start_due() {
            return Status::new(Activity::Working, "starting");
        }
        if let Some(task) = ledger.open_tasks().next() {
            return Status::new(Activity::Working, if task.is_due_to_end() { "finishing" } else { "queued" });
        }
        if let Some(wakeup) = self.core.wakeups(agent.id).first() {
            return Status::new(Activity::Idle, format!("wakes {}", wakeup.timing));
        }
        match ledger.outcome() {
            Some(Outcome::Failed(reason)) => Status::new(Activity::Failed, reason),
            Some(Outcome::Interrupted) => Status::new(Activity::Idle, "interrupted"),
            _ => Status::new(Activity::Idle, gist(&ledger.answer)),
        }
    }

    fn agent(&self, agent: &Agent, terminals: &[TerminalView]) -> AgentView {
        let ledger = agent.ledger();
        let now = event::now();
        let status = self.status(agent, &ledger, terminals);
        let usage = if ledger.has_uncounted { None } else { ledger.usage };
        let own_option = |role| ledger.outside.offer.with_role(role).map(|setting| setting.current.clone());
        let mode = own_option(Role::Mode);
        let mut outside = None;
        let model = match &ledger.kind {
            AgentKind::Own => {
                ledger.settings.model.clone().or(ledger.described.as_ref().map(|model| model.name.clone()))
            }
            AgentKind::Workflow => None,
            AgentKind::Acp(name) | AgentKind::AcpSubAgent(name) | AgentKind::Seated { name, .. } => {
                outside = Some(OutsideView {
                    name: name.clone(),
                    mode: mode.clone(),
                    offered_at: ledger.outside.offered_at,
                    terminal: if ledger.outside.state == SeatState::Gone { None } else { seat_of(&ledger) },
                    is_cut_off: ledger.outside.is_cut_off,
                });
                own_option(Role::Model)
            }
        };
        AgentView {
            id: agent.id,
            parent: ledger.parent,
            name: name_of(&ledger),
            task: ledger.last_message.clone(),
            state: status.state,
            status: status.words,
            model,
            confinement: confinement(&ledger, mode.as_deref()),
            outside,
            branch: ledger.place.worktree.as_ref().map(|worktree| worktree.branch.clone()),
            cost_usd: if matches!(ledger.kind, AgentKind::AcpSubAgent(_)) { None } else { cost_of(&ledger) },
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
            queue_waits_for_turn: queue_waits_for_turn(&ledger),
            quotas: quotas_of(&ledger, now),
            files: ledger.files.iter().take(MAX_FILES).cloned().collect(),
        }
    }

    /// The state of the agent whose own interface runs in a person's terminal, if one does.
    fn seat_state_in(&self, row: &TerminalRow) -> Option<SeatState> {
        if row.agent.is_some() {
            return None;
        }
        for member in self.core.members(row.session).iter().rev() {
            let ledger = member.ledger();
            if seat_of(&ledger) == Some(row.id) && ledger.outside.state != SeatState::Gone {
                return Some(ledger.outside.state);
            }
        }
        None
    }

    /// An agent in a shell runs under a stand-in of ours, whose name would say nothing.
    fn job_in(&self, TerminalEntry { row, status, .. }: &TerminalEntry) -> Option<String> {
        let is_open_shell = row.purpose == Purpose::Shell && row.ended_at.is_none();
        status.job.clone().filter(|_| is_open_shell && self.seat_state_in(row).is_none())
    }

    fn describe_terminal(&self, entry: &TerminalEntry) -> TerminalView {
        let TerminalEntry { row, status, .. } = entry;
        let state = match row.exit {
            Some(_) => TerminalState::Exited,
            None if row.closed => TerminalState::Lost,
            None if status.waiting.is_some() => TerminalState::Waiting,
            None => TerminalState::Running,
        };
        TerminalView {
            id: row.id,
            session: row.session,
            agent: row.agent,
            command: row.command.clone(),
            name: row.name.clone(),
            job: self.job_in(entry),
            bells: status.bells,
            has_unseen_output: status.has_unseen_output && !status.has_ended(),
            purpose: row.purpose.into(),
            item: if let Purpose::Tool(call) = row.purpose { Some(ItemId::of_call(call)) } else { None },
            reach: row.reach,
            state,
            exit_code: if let Some(Exit::Code(code)) = row.exit { Some(code) } else { None },
            signal: if let Some(Exit::Signal(signal)) = row.exit { Some(signal) } else { None },
            background: status.survivors.iter().map(|it| Process { pid: it.pid, name: it.name.clone() }).collect(),
            is_view_only: row.is_view_only,
            is_popup: row.is_popup,
            needs_person: !row.closed && self.needs_person(entry),
            started_at: row.started_at,
            ended_at: row.ended_at,
        }
    }
}
