//! The open turn: what is left to do in it, and the events that change only that.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use ws_pty_protocol::Exit;

use super::{OpenCall, OpenCalls};
use crate::event::{Answer, Event, Millis, Purpose, Question, Record, Reply, Stop};
use crate::{CallKey, EventId, TerminalId, hook};

/// An agent's work from a message to its answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub started_at: Millis,
    /// Whether nobody is there to answer questions.
    pub unattended: bool,
    /// The number of restarts since the turn last got anywhere.
    pub resumes: u32,
    /// Whether the turn has taken its message from the queue.
    pub has_prompt: bool,
    pub calls: Arc<OpenCalls>,
    /// This is set once a reply asks for nothing more.
    pub final_stop: Option<Stop>,
    /// The number of replies in a row that made the same calls.
    pub repeats: u32,
    /// The question about a limit that the turn waits on, with the event that asked it.
    pub pause: Option<(EventId, Question)>,
    /// Whether going on past a limit was refused.
    pub is_out_of_budget: bool,
    /// The terminal of the objective's check, while that runs.
    pub check: Option<TerminalId>,
    /// Whether the objective's check has passed.
    pub has_passed: bool,
    /// Why an outside agent could not go on.
    pub failure: Option<String>,
    /// What a person wants a summary to dwell on, until it is made.
    pub compaction: Option<String>,
    #[serde(default)]
    pub is_only_for_summary: bool,
    /// Whether a hook has sent the agent back to work.
    #[serde(default)]
    pub was_kept_working: bool,
    /// How often one has done so since the last call.
    #[serde(default)]
    pub idle_continuations: u32,
    /// Why a hook wants the turn to end.
    #[serde(default)]
    pub halt: Option<String>,
    /// What the latest reply asked for, to tell whether the next repeats it.
    last_calls: Arc<[CallText]>,
}

/// A call without its id, which differs even when a model repeats itself.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct CallText {
    name: String,
    arguments: String,
}

impl Turn {
    pub(super) fn new(started_at: Millis, unattended: bool) -> Self {
        Self { started_at, unattended, ..Self::default() }
    }

    pub(super) fn elapsed(&self, now: Millis) -> Millis {
        (now - self.started_at).max(0)
    }

    pub(super) fn apply(&mut self, record: &Record) {
        match &record.event {
            Event::TurnResumed => self.resumes += 1,
            Event::Prompt { .. } => {
                self.has_prompt = true;
                self.is_only_for_summary = false;
                self.final_stop = None;
                self.repeats = 0;
            }
            Event::Reply(reply) => self.apply_reply(record.id, reply),

            Event::Asked { call, question } => self.update_call(*call, |open| {
                open.question = Some((record.id, question.clone()));
                open.answer = None;
                open.reply = None;
            }),
            Event::Withdrawn { call } => self.update_call(*call, |open| open.question = None),
            Event::Answered { call, answer, .. } => self.update_call(*call, |open| open.answer = Some(*answer)),
            Event::Replied { call, text } => self.update_call(*call, |open| {
                open.answer = Some(Answer::Approved);
                open.reply = Some(text.clone());
            }),
            Event::CallAmended { call, now } => self.update_call(*call, |open| open.call = now.clone()),
            Event::ToolStarted { call, .. } => self.update_call(*call, |open| open.started = true),
            Event::AgentStarted { call, agent } => self.update_call(*call, |open| open.agent = Some(*agent)),
            Event::TerminalOpened { terminal, purpose: Purpose::Tool(call), .. } => {
                self.update_call(*call, |open| open.terminal = Some(*terminal));
            }
            Event::ToolFinished { call, result } => {
                Arc::make_mut(&mut self.calls).remove(*call);
                self.resumes = 0;
                self.idle_continuations = 0;
                if result.progressed {
                    self.repeats = 0;
                }
            }

            Event::Paused { question } => self.pause = Some((record.id, question.clone())),
            Event::Unpaused { answer, .. } => {
                self.pause = None;
                self.is_out_of_budget = *answer != Answer::Approved;
            }

            Event::TerminalOpened { terminal, purpose: Purpose::Check, .. } => self.check = Some(*terminal),
            Event::Checked { exit, .. } => {
                self.check = None;
                self.has_passed = *exit == Some(Exit::Code(0));
                if !self.has_passed {
                    self.final_stop = None;
                }
            }

            Event::Hook(hook::Event::KeptWorking { .. }) => {
                self.final_stop = None;
                self.has_passed = false;
                self.was_kept_working = true;
                self.idle_continuations += 1;
            }
            Event::Hook(hook::Event::Halted { reason }) => self.halt = Some(reason.clone()),

            Event::CompactionAsked { focus, is_alone } => {
                self.compaction = Some(focus.clone());
                // Such a turn has nothing left to do once the summary is made.
                if *is_alone {
                    self.is_only_for_summary = true;
                    self.final_stop = Some(Stop::Finished);
                    self.has_prompt = true;
                    self.has_passed = true;
                }
            }
            Event::Compacted { .. } | Event::Trimmed { .. } => self.compaction = None,
            _ => {}
        }
    }

    fn apply_reply(&mut self, id: EventId, reply: &Reply) {
        self.resumes = 0;
        for (index, call) in reply.calls().enumerate() {
            Arc::make_mut(&mut self.calls).insert(OpenCall::new(CallKey { reply: id, index }, call.clone()));
        }
        if reply.stop == Stop::Partial {
            return;
        }
        let calls: Arc<[CallText]> =
            reply.calls().map(|call| CallText { name: call.name.clone(), arguments: call.arguments.clone() }).collect();
        let is_repeat = !calls.is_empty() && calls == self.last_calls;
        self.repeats = if is_repeat { self.repeats + 1 } else { 1 };
        self.final_stop = if calls.is_empty() { Some(reply.stop) } else { None };
        self.last_calls = calls;
    }

    fn update_call(&mut self, key: CallKey, change: impl FnOnce(&mut OpenCall)) {
        Arc::make_mut(&mut self.calls).update(key, change);
    }
}
