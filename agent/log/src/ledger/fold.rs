//! How each event changes a ledger. The parts that have a file of their own are called from here.

use std::sync::Arc;

use ws_pty_protocol::Exit;

use super::{DescribedModel, EndedTurn, Ledger, Message, Turn, WorktreeState};
use crate::event::{AgentKind, Event, KnownTerminal, Purpose, Record, Stop};
use crate::{delivery, hook, outside, task, workflow};

const MAX_NOTICES: usize = 50;
const MAX_TASK_CHARS: usize = 400;

impl Ledger {
    pub fn apply(&mut self, record: &Record) {
        self.last_event = record.id;
        self.updated_at = record.at;
        let asks = matches!(record.event, Event::Asked { .. } | Event::Paused { .. } | Event::AccessAsked(_));
        if asks && !self.is_asking() {
            self.asked_at = record.at;
        }
        self.lineage.apply(record);
        if let Some(note) = self.access.apply(record) {
            self.add_note(note);
        }
        // These parts read the turn and the queue as they were before the event.
        task::fold(self, record);
        delivery::fold(self, record);
        match self.kind {
            AgentKind::Own => {}
            AgentKind::Workflow => workflow::fold(self, record),
            AgentKind::Acp(_) | AgentKind::AcpSubAgent(_) => outside::fold(self, record),
            AgentKind::Seated { .. } => outside::seat::fold(self, record),
        }
        // The history of an adopted conversation was paid for elsewhere.
        if self.outside.adoption.is_none() {
            self.count_costs(&record.event);
        }
        if let Some(turn) = &mut self.turn {
            turn.apply(record);
        }
        self.apply_to_session(record);
    }

    fn apply_to_session(&mut self, record: &Record) {
        match &record.event {
            Event::Created { name, parent, kind, place, settings } => {
                self.name = name.clone();
                self.parent = *parent;
                self.kind = kind.clone();
                self.place = place.clone();
                self.settings = settings.clone();
                // What an outside agent's own sub-agent costs is part of that agent's cost.
                self.has_unpriced = kind.is_outside() && !matches!(kind, AgentKind::AcpSubAgent(_));
            }
            Event::Cast { role } => {
                self.role = role.clone();
                self.settings = role.narrow(self.settings.clone());
            }
            Event::Renamed { name } => self.name = name.clone(),
            Event::Configured { settings } => {
                self.settings = self.role.narrow(settings.clone());
                self.was_reconfigured = true;
            }
            Event::Briefed { .. } => self.briefed_on = Some(self.situation()),
            Event::ModelDescribed { model, facts } => {
                self.described = Some(DescribedModel { name: model.clone(), facts: facts.clone() });
                self.context_window = facts.context;
            }

            Event::Queued { text, unattended } => {
                self.queue.push(Message { id: record.id, text: text.clone(), unattended: *unattended });
            }
            Event::TurnStarted { unattended } => {
                self.turn = Some(Turn::new(record.at, *unattended));
                self.answer.clear();
            }
            Event::Prompt { queued, text } => {
                self.last_message = text.chars().take(MAX_TASK_CHARS).collect();
                self.last_prompt = record.id;
                if let Some(position) = self.queue.iter().position(|message| message.id == *queued) {
                    let message = self.queue.remove(position);
                    if let Some(turn) = &mut self.turn {
                        turn.unattended |= message.unattended;
                    }
                }
            }
            Event::Note { seen, .. } => {
                self.notes = Arc::default();
                self.briefed_on = Some(self.situation());
                for terminal in seen {
                    self.update_terminal(*terminal);
                }
            }
            Event::Instructed { path, text } => {
                Arc::make_mut(&mut self.instructed).insert(path.clone());
                self.add_note(text.clone());
            }
            Event::Reply(reply) => {
                let text = reply.text();
                if reply.stop != Stop::Partial || !text.is_empty() {
                    self.answer = text;
                }
            }
            Event::TurnEnded { outcome } => {
                self.was_unattended = false;
                if let Some(turn) = self.turn.take() {
                    self.was_unattended = turn.unattended;
                    self.worked += turn.elapsed(record.at);
                }
                self.last_turn = Some(EndedTurn { event: record.id, outcome: outcome.clone() });
            }

            Event::Answered { call, answer, .. } if answer.is_approval() => {
                if let Some((_, question)) = self.call(*call).and_then(|open| open.question.as_ref()) {
                    let pushes = question.pushes.clone();
                    self.access.pushes.extend(pushes);
                }
            }
            Event::Allowance { spent } => {
                self.allowance_from = *spent;
                self.allowance_at = record.at;
            }
            Event::ToolFinished { result, .. } => {
                for diff in &result.diffs {
                    Arc::make_mut(&mut self.files).insert(diff.path.clone());
                }
                if let Some(terminal) = result.seen {
                    self.update_terminal(terminal);
                }
            }

            Event::TerminalOpened { terminal, purpose: Purpose::Tool(_), .. } if self.kind == AgentKind::Own => {
                self.update_terminal(KnownTerminal { terminal: *terminal, ..KnownTerminal::default() });
            }
            Event::CommandEnded { command, exit, output, shared: true, .. } => {
                let ending = exit.map_or("outcome unknown".into(), |exit| exit.to_string());
                self.add_note(format!("The user ran `{command}` ({ending}):\n{output}"));
            }
            Event::Checked { command, exit, output, .. } if *exit != Some(Exit::Code(0)) => {
                self.add_note(format!("The check `{command}` still fails. Keep working.\n{output}"));
            }
            Event::Hook(hook::Event::SessionStarted) => self.has_started_hooks = true,
            Event::Hook(hook::Event::SessionEnded) => self.has_started_hooks = false,
            Event::Hook(hook::Event::AddedContext { text }) => self.add_note(text.clone()),
            Event::Hook(hook::Event::KeptWorking { reason }) => {
                self.add_note(format!("A hook does not let you stop yet: {reason}"));
            }
            Event::Reviewed { text } => self.add_note(format!("The user reviewed your changes. {text}")),
            Event::Notice { text } if self.notices.len() < MAX_NOTICES => {
                Arc::make_mut(&mut self.notices).insert(text.clone());
            }
            Event::Planned { steps } => self.plan = steps.clone(),
            Event::QuotasReported { quotas } => self.quotas = quotas.clone(),

            Event::Compacted { .. } | Event::Trimmed { .. } => {
                self.instructed = Arc::default();
                self.context_tokens = None;
            }
            Event::Rewound { .. } => self.forget_conversation(),
            Event::Branched { .. } => {
                self.tool_calls = 0;
                self.replies = 0;
                self.files = Arc::default();
                self.briefed_on = Some(String::new());
            }
            Event::WorktreeAsked => self.worktree = WorktreeState::CheckingOut,
            Event::WorktreeMade { failure: None } => self.worktree = WorktreeState::Ready,
            Event::WorktreeMade { failure: Some(reason) } => self.worktree = WorktreeState::Failed(reason.clone()),
            Event::Snapshot { .. } => self.last_snapshot = record.id,
            Event::RolledBack { text } => {
                self.add_note(format!("The user put files back as they were earlier. {text}"));
            }

            // These are listed, so that whoever adds an event has to decide what it does here.
            Event::AccessAnswered { .. }
            | Event::AccessAsked(_)
            | Event::AgentStarted { .. }
            | Event::Answered { .. }
            | Event::Asked { .. }
            | Event::Attached { .. }
            | Event::CallAmended { .. }
            | Event::Checked { .. }
            | Event::CommandEnded { .. }
            | Event::CompactionAsked { .. }
            | Event::Cut { .. }
            | Event::Delivery(_)
            | Event::Hook(hook::Event::Halted { .. })
            | Event::Notice { .. }
            | Event::Outside(_)
            | Event::Paused { .. }
            | Event::Replied { .. }
            | Event::Scripted { .. }
            | Event::Spent(_)
            | Event::Task(_)
            | Event::TerminalOpened { .. }
            | Event::ToolStarted { .. }
            | Event::TurnResumed
            | Event::Unpaused { .. }
            | Event::Withdrawn { .. } => {}
        }
    }

    /// Drops what may have come from the part of the conversation that was rewound.
    fn forget_conversation(&mut self) {
        self.instructed = Arc::default();
        self.notices = Arc::default();
        self.notes = Arc::default();
        self.plan.clear();
        self.answer.clear();
        self.context_tokens = None;
        // The note about the last change of settings may be among what was rewound.
        if self.was_reconfigured && self.briefed_on.is_some() {
            self.briefed_on = Some(String::new());
        }
    }

    fn add_note(&mut self, note: String) {
        Arc::make_mut(&mut self.notes).push(note);
    }

    fn update_terminal(&mut self, seen: KnownTerminal) {
        if seen.ended {
            self.terminals.remove(&seen.terminal);
        } else {
            self.terminals.insert(seen.terminal, seen);
        }
    }
}
