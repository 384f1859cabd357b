//! The fold from events to who did what, and why it was allowed.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};
use ws_agent::{mcp, tools};
use ws_api::report::AuditEntry;
use ws_log::event::{Answer, Call, CallStatus, Event, Purpose, Question, Reach, Record, ToolResult};
use ws_log::{CallKey, EventId, SessionId};

use crate::store::{Log, Store};

/// A page ends after this many batches of the log, however few entries they had.
const MAX_BATCHES: usize = 40;
const MAX_PAGE_BYTES: usize = 4 << 20;

pub struct AuditPage {
    /// `who` is empty where the agent itself acted. The caller knows its name.
    pub entries: Vec<AuditEntry>,
    pub next: Option<EventId>,
}

#[derive(Clone, Copy)]
enum Actor {
    Agent,
    Person,
    Ws,
}

struct AuditedAction {
    actor: Actor,
    kind: &'static str,
    subject: String,
    why: String,
}

struct OpenCall {
    call: Call,
    /// Why it was allowed to start.
    why: String,
    question: Option<Question>,
}

/// What is known of the calls that have no result yet.
#[derive(Default)]
struct Auditor {
    calls: HashMap<CallKey, OpenCall>,
    known_replies: HashSet<EventId>,
    sessions: HashMap<SessionId, SessionId>,
}

pub fn page(store: &Store, log: &Log, mut cursor: EventId, limit: usize) -> Result<AuditPage> {
    let mut auditor = Auditor::default();
    let mut entries = Vec::new();
    let mut bytes = 0;
    for _ in 0..MAX_BATCHES {
        let batch = store.batch_after(log, cursor)?;
        if batch.is_empty() {
            return Ok(AuditPage { entries, next: None });
        }
        for record in batch {
            if entries.len() >= limit || bytes >= MAX_PAGE_BYTES {
                return Ok(AuditPage { entries, next: Some(cursor) });
            }
            cursor = record.id;
            if let Some(entry) = auditor.entry(store, record)? {
                bytes += entry.subject.len();
                entries.push(entry);
            }
        }
    }
    Ok(AuditPage { entries, next: Some(cursor) })
}

fn call_of(event: &Event) -> Option<CallKey> {
    match event {
        Event::CallAmended { call, .. }
        | Event::Asked { call, .. }
        | Event::Answered { call, .. }
        | Event::ToolStarted { call, .. }
        | Event::ToolFinished { call, .. }
        | Event::TerminalOpened { purpose: Purpose::Tool(call), .. } => Some(*call),
        _ => None,
    }
}

fn answered(question: &Question, answer: Answer, by: String) -> AuditedAction {
    let kind = if answer.is_approval() { "approval" } else { "denial" };
    let subject = format!("{}: {}", question.action, question.subject);
    match answer {
        Answer::NobodyToAsk => AuditedAction { actor: Actor::Ws, kind, subject, why: "nobody to ask".into() },
        _ => AuditedAction { actor: Actor::Person, kind, subject, why: by },
    }
}

/// Commands and edits have entries of their own, when they are known to have happened.
fn started(open: &OpenCall) -> Option<AuditedAction> {
    let subject = tools::subject(&open.call);
    let (kind, subject) = match open.call.name.as_str() {
        "terminal" | "write_stdin" if !subject.starts_with("read") => ("input", subject),
        "fetch" => ("fetch", subject),
        "web_search" => ("search", subject),
        "browser" => ("browser", subject),
        mcp::FIND_TOOLS => return None,
        name if name.starts_with(mcp::PREFIX) => {
            ("mcp", format!("{} {subject}", mcp::real_call(open.call.clone()).name))
        }
        _ => return None,
    };
    Some(AuditedAction { actor: Actor::Agent, kind, subject, why: open.why.clone() })
}

fn finished(open: OpenCall, result: ToolResult) -> Option<AuditedAction> {
    if !result.diffs.is_empty() {
        let files: Vec<_> =
            result.diffs.iter().map(|it| format!("{} +{} -{}", it.path, it.added, it.removed)).collect();
        return Some(AuditedAction { actor: Actor::Agent, kind: "edit", subject: files.join(", "), why: open.why });
    }
    if result.ending != CallStatus::Denied {
        return None;
    }
    Some(AuditedAction {
        actor: Actor::Agent,
        kind: "refused",
        subject: tools::subject(&open.call),
        why: result.remark,
    })
}

fn by_person(kind: &'static str, subject: String) -> AuditedAction {
    AuditedAction { actor: Actor::Person, kind, subject, why: String::new() }
}

impl Auditor {
    fn entry(&mut self, store: &Store, record: Record) -> Result<Option<AuditEntry>> {
        let Record { id, session: agent, at, event } = record;
        // The call may have begun on an earlier page.
        if let Some(call) = call_of(&event).filter(|call| !self.known_replies.contains(&call.reply)) {
            store.visit(&Log::Agent(agent), call.reply..id, |earlier| {
                self.follow_calls(earlier.id, earlier.event);
            })?;
            self.known_replies.insert(call.reply);
        }
        let session = match self.sessions.get(&agent) {
            Some(session) => *session,
            None => store.root_of(agent)?.context("a session was removed meanwhile")?,
        };
        self.sessions.insert(agent, session);
        let action = match event {
            Event::Unpaused { answer, by } => match store.last_before(agent, id, r#""paused""#)?.map(|it| it.event) {
                Some(Event::Paused { question }) => Some(answered(&question, answer, by)),
                _ => None,
            },
            Event::AccessAnswered { request, answer: Some(answer), by } => {
                match store.event(request)?.map(|it| it.event) {
                    Some(Event::AccessAsked(asked)) => Some(answered(&asked.question, answer, by)),
                    _ => None,
                }
            }
            Event::Created { parent: None, settings, .. } | Event::Configured { settings } if agent == session => {
                let subject = format!("{}, {}, {}", settings.mode, settings.permissions, settings.environment);
                Some(by_person("settings", subject))
            }
            Event::Reviewed { text } => Some(by_person("review", text)),
            Event::RolledBack { text } => Some(by_person("rollback", text)),
            event => self.follow_calls(id, event),
        };
        let Some(AuditedAction { actor, kind, subject, why }) = action else { return Ok(None) };
        let who = match actor {
            Actor::Agent => "",
            Actor::Person => "person",
            Actor::Ws => "ws",
        };
        Ok(Some(AuditEntry { id, at, session, agent, who: who.into(), kind: kind.into(), subject, why }))
    }

    fn follow_calls(&mut self, id: EventId, event: Event) -> Option<AuditedAction> {
        match event {
            Event::Reply(reply) => {
                self.known_replies.insert(id);
                for (index, call) in reply.calls().enumerate() {
                    let open = OpenCall { call: call.clone(), why: String::new(), question: None };
                    self.calls.insert(CallKey { reply: id, index }, open);
                }
                None
            }
            Event::CallAmended { call, now } => {
                self.calls.get_mut(&call)?.call = now;
                None
            }
            Event::Asked { call, question } => {
                self.calls.get_mut(&call)?.question = Some(question);
                None
            }
            Event::Answered { call, answer, by } => {
                Some(answered(&self.calls.get_mut(&call)?.question.take()?, answer, by))
            }
            Event::ToolStarted { call, why } => {
                let open = self.calls.get_mut(&call)?;
                open.why = why;
                started(open)
            }
            Event::ToolFinished { call, result } => finished(self.calls.remove(&call)?, result),
            Event::TerminalOpened { terminal, command, purpose, reach } => {
                let (actor, why) = match purpose {
                    Purpose::Tool(call) => (Actor::Agent, self.calls.get(&call).map_or("its own rules", |it| &it.why)),
                    Purpose::Agent => (Actor::Agent, "its own rules"),
                    Purpose::Check => (Actor::Ws, "the objective's check"),
                    Purpose::Script => (Actor::Ws, "the project's own command"),
                    Purpose::Git => (Actor::Ws, "any hooks run in the sandbox"),
                    Purpose::Command { .. } | Purpose::Shell | Purpose::Program => (Actor::Person, "their own"),
                };
                let place = if reach == Reach::Host { ", on the host" } else { "" };
                Some(AuditedAction {
                    actor,
                    kind: "command",
                    subject: command,
                    why: format!("{why} ({terminal}{place})"),
                })
            }
            _ => None,
        }
    }
}
