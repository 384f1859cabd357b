//! The fold over all of a session's events: its figures, its queue, and what is left to do in the turn.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use ws_pty_protocol::Exit;

use crate::access::Access;
use crate::context::BYTES_PER_TOKEN;
use crate::event::{
    Answer, Call, Event, Kind, Millis, Outcome, Purpose, Question, Record, Reply, Seen, Step, Stop, Usage,
};
use crate::lineage::Lineage;
use crate::model::ModelFacts;
use crate::outside::Standing;
use crate::place::Place;
use crate::role::Role;
use crate::settings::{Environment, Mode, Settings};
use crate::spend::{ASSUMED_DOLLARS_A_TOKEN, Spend};
use crate::task::{self, Task};
use crate::{CallKey, EventId, SessionId, TerminalId, workflow};

const MAX_NOTICES: usize = 50;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    pub last_event: EventId,
    pub updated_at: Millis,
    pub name: String,
    pub parent: Option<SessionId>,
    pub kind: Kind,
    pub outside: Standing,
    pub access: Access,
    pub tasks: Arc<Vec<Task>>,
    pub run: Arc<workflow::Run>,
    pub place: Place,
    pub settings: Settings,
    pub role: Role,
    pub lineage: Lineage,
    /// What the model was last told of its mode and its sandbox.
    pub briefed_on: Option<String>,
    was_reconfigured: bool,
    /// The subfolders whose instructions the model has.
    pub instructed: BTreeSet<PathBuf>,
    pub plan: Vec<Step>,
    /// Those that the person has been shown, and need not be again.
    pub notices: BTreeSet<String>,
    pub last_prompt: EventId,
    /// When the oldest of the open questions came. Ids cannot order those of several machines.
    pub asked_at: Millis,
    pub last_snapshot: EventId,
    pub worktree: WorktreeState,
    pub described: Option<(String, ModelFacts)>,

    /// The start of the latest message.
    pub task: String,
    pub queue: Vec<Message>,
    /// What the model has yet to be told, such as the results of `!cmd`.
    pub notes: Vec<String>,
    pub turn: Option<Turn>,
    /// How the last turn ended, and with which event.
    pub outcome: Option<(EventId, Outcome)>,
    /// A headless client was waiting for the last turn.
    pub was_unattended: bool,
    /// The text of the latest reply in this or the last turn.
    pub answer: String,

    pub usage: Option<Usage>,
    /// The size of the conversation at the last reply.
    pub context_tokens: Option<u64>,
    pub context_window: Option<u64>,
    pub has_uncounted: bool,
    /// The counts leave these out.
    pub cut_requests: u64,
    pub tool_calls: u64,
    pub replies: u64,
    pub dollars: f64,
    /// Some reply's cost is unknown, and so the total is.
    pub has_unpriced: bool,
    /// What the whole session had spent when a person was last heard from.
    pub allowance_from: Spend,
    pub allowance_at: Millis,
    /// For the limits alone: tokens that nobody reported, and those whose price is unknown.
    estimated_tokens: u64,
    unpriced_tokens: u64,
    /// The most that one reply has cost, which is set aside for each request that is open.
    pub dearest_reply: Spend,
    /// Time in turns that have ended.
    pub worked: Millis,
    pub files: BTreeSet<String>,
    /// Terminals whose end the model has not heard of.
    pub terminals: BTreeMap<TerminalId, Seen>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum WorktreeState {
    /// Also for an agent that was given none.
    #[default]
    Ready,
    CheckingOut,
    Failed(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub id: EventId,
    pub text: String,
    pub unattended: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub started_at: Millis,
    pub unattended: bool,
    /// Restarts since the turn last got anywhere.
    pub resumes: u32,
    pub has_prompt: bool,
    /// Calls without a result.
    pub calls: Vec<OpenCall>,
    /// Set once a reply asks for nothing more.
    pub final_stop: Option<Stop>,
    /// How many replies in a row made the same calls.
    pub repeats: u32,
    /// The question about a limit that it waits on.
    pub pause: Option<(EventId, Question)>,
    pub is_out_of_budget: bool,
    /// The objective's check, while it runs.
    pub check: Option<TerminalId>,
    pub has_passed: bool,
    /// Why an outside agent could not go on.
    pub failure: Option<String>,
    /// What a person wants a summary to dwell on, until it is made.
    pub compaction: Option<String>,
    last_calls: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenCall {
    pub key: CallKey,
    pub call: Call,
    pub question: Option<(EventId, Question)>,
    pub answer: Option<Answer>,
    pub reply: Option<String>,
    pub started: bool,
    pub terminal: Option<TerminalId>,
    pub agent: Option<SessionId>,
}

impl Turn {
    fn ask_compaction(&mut self, focus: &str, is_alone: bool) {
        self.compaction = Some(focus.into());
        if is_alone {
            (self.final_stop, self.has_prompt, self.has_passed) = (Some(Stop::Finished), true, true);
        }
    }
}

impl OpenCall {
    pub fn open_question(&self) -> Option<&(EventId, Question)> {
        self.question.as_ref().filter(|_| self.answer.is_none())
    }
}

impl Ledger {
    pub fn calls(&self) -> &[OpenCall] {
        self.turn.as_ref().map_or(&[], |turn| &turn.calls)
    }

    pub fn call(&self, key: CallKey) -> Option<&OpenCall> {
        self.calls().iter().find(|open| open.key == key)
    }

    /// Those that are queued or being worked on.
    pub fn open_tasks(&self) -> impl Iterator<Item = &Task> {
        self.tasks.iter().filter(|task| !task.state.is_over())
    }

    pub fn elapsed(&self, now: Millis) -> Millis {
        self.worked + self.turn.as_ref().map_or(0, |turn| (now - turn.started_at).max(0))
    }

    pub fn spend(&self, now: Millis) -> Spend {
        let is_outside = self.kind.is_outside();
        let estimated =
            if is_outside && self.usage.is_some() && !self.has_uncounted { 0 } else { self.estimated_tokens };
        let tokens = self.usage.map_or(0, Usage::uncached).saturating_add(estimated);
        let unpriced = if is_outside && self.has_unpriced { tokens } else { self.unpriced_tokens };
        let dollars = self.dollars + unpriced as f64 * ASSUMED_DOLLARS_A_TOKEN;
        Spend { tokens, dollars, millis: self.elapsed(now), replies: self.replies }
    }

    /// Whether [`Self::spend`] rests on a guess.
    pub fn is_spend_estimated(&self) -> bool {
        self.has_unpriced || self.has_uncounted
    }

    /// Whether any question of its own waits for a person.
    pub fn is_asking(&self) -> bool {
        self.questions().next().is_some() || self.access.questions().next().is_some()
    }

    /// Each with its call, unless it is about a limit.
    pub fn questions(&self) -> impl Iterator<Item = (Option<CallKey>, &(EventId, Question))> {
        let pause = self.turn.iter().filter_map(|turn| Some((None, turn.pause.as_ref()?)));
        pause.chain(self.calls().iter().filter_map(|open| Some((Some(open.key), open.open_question()?))))
    }

    /// What the settings mean for the model. A change is told in a note, so that the system prompt stays fixed.
    pub fn situation(&self) -> String {
        let Self { settings, parent, place, .. } = self;
        let is_sub_agent = parent.is_some();
        let mode = match (settings.mode, &settings.check) {
        (Mode::Researcher, _) => "You cannot change files. Investigate, and answer with evidence.".into(),
        _ if settings.is_read_only() => {
            "You cannot change files. Investigate, then propose a plan for the user to accept.".into()
        }
        (Mode::Objective, Some(check)) if !is_sub_agent => format!("You are done only when this check passes: {check}"),
        _ if place.project.is_none() && place.cwd.is_absolute() && settings.environment != Environment::Host => {
            "This folder is no project, so you cannot change it. To have files changed, the user has to start ws in one.".into()
        }
        _ => "You may change the project.".to_owned(),
    };
        let environment = match settings.environment {
            Environment::Sandbox => {
                " Commands are sandboxed: they write only to the project, $TMPDIR and tools' caches, the home folder is hidden, and \
             the user is asked about a new host."
            }
            Environment::Container(_) => " Each command gets a fresh container; only the project and /tmp last.",
            Environment::Host => "",
        };
        mode + environment
    }

    pub fn apply(&mut self, record: &Record) {
        (self.last_event, self.updated_at) = (record.id, record.at);
        if matches!(record.event, Event::Asked { .. } | Event::Paused { .. } | Event::AccessAsked(_))
            && !self.is_asking()
        {
            self.asked_at = record.at;
        }
        self.lineage.apply(record);
        self.notes.extend(self.access.apply(record));
        task::fold(self, record);
        match self.kind {
            Kind::Own => {}
            Kind::Workflow => workflow::fold(self, record),
            Kind::Acp(_) | Kind::Seated { .. } => crate::outside::fold(self, record),
        }
        match &record.event {
            Event::Created { name, parent, kind, place, settings } => {
                (self.name, self.parent, self.kind) = (name.clone(), *parent, kind.clone());
                self.has_unpriced = kind.is_outside();
                (self.place, self.settings) = (place.clone(), settings.clone());
            }
            Event::Renamed { name } => self.name = name.clone(),
            Event::Cast { role } => (self.role, self.settings) = (role.clone(), role.narrow(self.settings.clone())),
            Event::Configured { settings } => {
                (self.settings, self.was_reconfigured) = (self.role.narrow(settings.clone()), true)
            }
            Event::Instructed { path, text } => {
                self.instructed.insert(path.clone());
                self.notes.push(text.clone());
            }
            Event::Cut { requests } => self.cut_requests += requests,
            Event::Planned { steps } => self.plan = steps.clone(),
            Event::Notice { text } if self.notices.len() < MAX_NOTICES => _ = self.notices.insert(text.clone()),
            Event::Replied { call, text } => {
                self.amend(*call, |open| (open.answer, open.reply) = (Some(Answer::Approved), Some(text.clone())))
            }
            Event::CompactionAsked { focus, is_alone } => {
                self.turn.iter_mut().for_each(|turn| turn.ask_compaction(focus, *is_alone))
            }
            Event::Compacted { .. } | Event::Trimmed { .. } => {
                self.turn.iter_mut().for_each(|turn| turn.compaction = None);
                (self.instructed, self.context_tokens) = Default::default();
            }
            Event::Rewound { .. } => {
                (self.instructed, self.plan, self.notices, self.notes, self.answer, self.context_tokens) =
                    Default::default();
                // The note about the last change may be among what was rewound.
                self.briefed_on =
                    self.briefed_on.take().map(|known| if self.was_reconfigured { String::new() } else { known });
            }
            Event::Branched { .. } => {
                (self.tool_calls, self.replies, self.files, self.briefed_on) =
                    (0, 0, BTreeSet::new(), Some(String::new()))
            }
            Event::WorktreeAsked => self.worktree = WorktreeState::CheckingOut,
            Event::WorktreeMade { failure } => {
                self.worktree = failure.clone().map_or(WorktreeState::Ready, WorktreeState::Failed)
            }
            Event::Snapshot { .. } => self.last_snapshot = record.id,
            Event::RolledBack { text } => {
                self.notes.push(format!("The user put files back as they were earlier. {text}"))
            }
            Event::Briefed { .. } => self.briefed_on = Some(self.situation()),
            Event::Allowance { spent } => {
                self.allowance_from = *spent;
                self.allowance_at = record.at;
            }
            Event::Paused { question } => {
                self.turn.iter_mut().for_each(|turn| turn.pause = Some((record.id, question.clone())))
            }
            Event::Unpaused { answer, .. } => {
                self.turn
                    .iter_mut()
                    .for_each(|turn| (turn.pause, turn.is_out_of_budget) = (None, *answer != Answer::Approved));
            }
            Event::TerminalOpened { terminal, purpose: Purpose::Check, .. } => {
                self.turn.iter_mut().for_each(|turn| turn.check = Some(*terminal));
            }
            Event::Checked { command, exit, output, .. } => {
                let has_passed = *exit == Some(Exit::Code(0));
                if let Some(turn) = &mut self.turn {
                    (turn.check, turn.has_passed, turn.final_stop) =
                        (None, has_passed, turn.final_stop.filter(|_| has_passed));
                }
                self.notes.extend(
                    (!has_passed).then(|| format!("The check `{command}` still fails. Keep working.\n{output}")),
                );
            }
            Event::Reviewed { text } => self.notes.push(format!("The user reviewed your changes. {text}")),
            Event::ModelDescribed { model, facts } => {
                (self.described, self.context_window) = (Some((model.clone(), facts.clone())), facts.context);
            }
            Event::Queued { text, unattended } => {
                self.queue.push(Message { id: record.id, text: text.clone(), unattended: *unattended });
            }
            Event::TurnStarted { unattended } => {
                self.turn = Some(Turn { started_at: record.at, unattended: *unattended, ..Turn::default() });
                self.answer.clear();
            }
            Event::TurnResumed => self.turn.iter_mut().for_each(|turn| turn.resumes += 1),
            Event::Prompt { queued, text } => {
                let unattended =
                    self.queue.extract_if(.., |message| message.id == *queued).any(|taken| taken.unattended);
                (self.task, self.last_prompt) = (text.chars().take(400).collect(), record.id);
                if let Some(turn) = &mut self.turn {
                    (turn.unattended, turn.final_stop, turn.repeats) = (turn.unattended || unattended, None, 0);
                    turn.has_prompt = true;
                }
            }
            Event::Note { seen, .. } => {
                self.notes.clear();
                self.briefed_on = Some(self.situation());
                seen.iter().for_each(|seen| self.note_seen(*seen));
            }
            Event::Reply(reply) => self.apply_reply(record.id, reply),
            Event::TurnEnded { outcome } => {
                self.was_unattended = self.turn.as_ref().is_some_and(|turn| turn.unattended);
                self.worked += self.turn.take().map_or(0, |turn| (record.at - turn.started_at).max(0));
                self.outcome = Some((record.id, outcome.clone()));
            }
            Event::Asked { call, question } => {
                self.amend(*call, |open| (open.question, open.answer) = (Some((record.id, question.clone())), None))
            }
            Event::Answered { call, answer, .. } => {
                let approved = self.call(*call).and_then(|open| open.question.clone()).filter(|_| answer.is_approval());
                self.access.pushes.extend(approved.into_iter().flat_map(|(_, question)| question.pushes));
                self.amend(*call, |open| open.answer = Some(*answer))
            }
            Event::ToolStarted { call, .. } => self.amend(*call, |open| open.started = true),
            Event::AgentStarted { call, agent } => self.amend(*call, |open| open.agent = Some(*agent)),
            Event::ToolFinished { call, result } => {
                if self.kind.is_outside() {
                    self.estimated_tokens += result.output.len() as u64 / BYTES_PER_TOKEN;
                }
                self.files.extend(result.diffs.iter().map(|diff| diff.path.clone()));
                result.seen.into_iter().for_each(|seen| self.note_seen(seen));
                if let Some(turn) = &mut self.turn {
                    turn.calls.retain(|open| open.key != *call);
                    turn.resumes = 0;
                    turn.repeats *= u32::from(!result.progressed);
                }
            }
            Event::TerminalOpened { terminal, purpose: Purpose::Tool(call), .. } => {
                self.amend(*call, |open| open.terminal = Some(*terminal));
                if self.kind == Kind::Own {
                    self.note_seen(Seen { terminal: *terminal, ..Seen::default() });
                }
            }
            Event::CommandEnded { command, exit, output, shared: true, .. } => {
                let ending = exit.map_or("outcome unknown".into(), |exit| exit.to_string());
                self.notes.push(format!("The user ran `{command}` ({ending}):\n{output}"));
            }
            Event::CallAmended { call, now } => self.amend(*call, |open| open.call = now.clone()),
            Event::Spent(spent) => {
                self.count(spent.usage, spent.cost);
                // An outside agent's cost is for all that it has done so far.
                self.has_unpriced = match self.kind {
                    Kind::Own => self.has_unpriced || spent.cost.is_none(),
                    _ => self.has_unpriced && spent.cost.is_none(),
                };
                self.has_uncounted |= spent.is_uncounted;
                if let Some((used, window)) = spent.context {
                    (self.context_tokens, self.context_window) = (Some(used), Some(window));
                }
            }
            Event::TerminalOpened { .. }
            | Event::CommandEnded { .. }
            | Event::Notice { .. }
            | Event::AccessAsked(_)
            | Event::AccessAnswered { .. }
            | Event::Attached { .. }
            | Event::Outside(_)
            | Event::Task(_)
            | Event::Scripted { .. } => {}
        }
    }

    fn count(&mut self, usage: Option<Usage>, cost: Option<f64>) {
        self.usage = usage.map(|usage| usage.plus(self.usage.unwrap_or_default())).or(self.usage);
        self.dollars += cost.unwrap_or_default();
    }

    fn estimate(&mut self, reply: &Reply) {
        if self.kind.is_outside() {
            let bytes = reply.text().len() + reply.calls().map(|call| call.arguments.len()).sum::<usize>();
            self.estimated_tokens += bytes as u64 / BYTES_PER_TOKEN;
            return;
        }
        let tokens = reply.usage.map(Usage::uncached).or(reply.estimated_tokens).unwrap_or_default();
        self.estimated_tokens += reply.estimated_tokens.unwrap_or_default();
        if reply.cost.is_none() {
            self.unpriced_tokens = self.unpriced_tokens.saturating_add(tokens);
        }
        let dollars = reply.cost.unwrap_or(tokens as f64 * ASSUMED_DOLLARS_A_TOKEN);
        self.dearest_reply = self.dearest_reply.at_least(Spend { tokens, dollars, millis: 0, replies: 1 });
    }

    fn apply_reply(&mut self, id: EventId, reply: &Reply) {
        self.count(reply.usage, reply.cost);
        self.context_tokens = reply.usage.map(|usage| usage.input.saturating_add(usage.output)).or(self.context_tokens);
        self.replies += 1;
        self.estimate(reply);
        // No provider reports on a reply that was cut short, and one Esc should not hide the whole cost.
        self.has_unpriced |= reply.cost.is_none() && !matches!(reply.stop, Stop::Interrupted | Stop::Partial);
        if reply.stop != Stop::Partial || !reply.text().is_empty() {
            self.answer = reply.text();
        }
        self.tool_calls += reply.calls().count() as u64;
        let Some(turn) = &mut self.turn else { return };
        let open = |(index, call): (usize, &Call)| OpenCall {
            key: CallKey { reply: id, index },
            call: call.clone(),
            question: None,
            answer: None,
            reply: None,
            started: false,
            terminal: None,
            agent: None,
        };
        turn.calls.extend(reply.calls().enumerate().map(open));
        if reply.stop == Stop::Partial {
            return turn.resumes = 0;
        }
        let calls: Vec<_> = reply.calls().map(|call| (call.name.clone(), call.arguments.clone())).collect();
        turn.repeats = if calls == turn.last_calls && !calls.is_empty() { turn.repeats + 1 } else { 1 };
        turn.final_stop = calls.is_empty().then_some(reply.stop);
        (turn.last_calls, turn.resumes) = (calls, 0);
    }

    fn amend(&mut self, key: CallKey, change: impl FnOnce(&mut OpenCall)) {
        if let Some(open) = self.turn.iter_mut().flat_map(|turn| &mut turn.calls).find(|open| open.key == key) {
            change(open);
        }
    }

    fn note_seen(&mut self, seen: Seen) {
        if seen.ended {
            self.terminals.remove(&seen.terminal);
        } else {
            self.terminals.insert(seen.terminal, seen);
        }
    }
}
