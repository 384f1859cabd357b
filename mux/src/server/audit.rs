//! The fold from events to who did what, and why it was allowed.

use std::collections::HashMap;

use anyhow::Result;
use ws_agent::event::{Answer, Call, Ending, Event, Purpose, Question, Reach, Record};
use ws_agent::{CallKey, EventId, SessionId, mcp, tools};

use super::state::State;
use super::store::Scope;
use crate::view::AuditEntry;

/// What is known of the calls that have no result yet.
#[derive(Default)]
struct Auditor {
    calls: HashMap<CallKey, (Call, String)>,
    questions: HashMap<Option<CallKey>, Question>,
    requests: HashMap<EventId, Question>,
}

impl State {
    pub fn audit(&self, only: Option<SessionId>) -> Result<Vec<AuditEntry>> {
        let mut entries = Vec::new();
        for (id, agent) in self.agents.iter().filter(|(_, agent)| only.is_none_or(|only| only == agent.root)) {
            let name = super::summary::name_of(&agent.ledger.borrow());
            let (mut auditor, mut cursor) = (Auditor::default(), EventId::default());
            while let page @ [.., last] = &self.store.events_after(Scope::Own(*id), cursor, 1000)?[..] {
                cursor = last.id;
                entries.extend(page.iter().filter_map(|record| auditor.entry(record, agent.root, &name)));
            }
        }
        entries.sort_by_key(|entry| entry.id);
        Ok(entries)
    }
}

impl Auditor {
    fn entry(&mut self, record: &Record, session: SessionId, agent: &str) -> Option<AuditEntry> {
        let answered = |question: Question, answer: &Answer, by: &String| {
            let (kind, who) = (
                if matches!(answer, Answer::Approved | Answer::AlwaysApproved) { "approval" } else { "denial" },
                "person",
            );
            let (who, why) =
                if *answer == Answer::NobodyToAsk { ("ws", "nobody to ask".into()) } else { (who, by.clone()) };
            (who, kind, format!("{}: {}", question.action, question.subject), why)
        };
        let (who, kind, subject, why) = match &record.event {
            Event::Reply(reply) => {
                let key = |index| CallKey { reply: record.id, index };
                self.calls
                    .extend(reply.calls().enumerate().map(|(index, call)| (key(index), (call.clone(), String::new()))));
                return None;
            }
            Event::CallAmended { call, now } => {
                self.calls.get_mut(call)?.0 = now.clone();
                return None;
            }
            Event::Asked { call, question } => return self.questions.insert(Some(*call), question.clone()).and(None),
            Event::Paused { question } => return self.questions.insert(None, question.clone()).and(None),
            Event::Answered { call, answer, by } => answered(self.questions.remove(&Some(*call))?, answer, by),
            Event::Unpaused { answer, by } => answered(self.questions.remove(&None)?, answer, by),
            Event::AccessAsked(request) => return self.requests.insert(record.id, request.question.clone()).and(None),
            Event::AccessAnswered { request, answer, by } => {
                answered(self.requests.remove(request)?, answer.as_ref()?, by)
            }
            Event::ToolStarted { call, why } => {
                let (call, reason) = self.calls.get_mut(call)?;
                reason.clone_from(why);
                match (call.name.as_str(), tools::subject(call)) {
                    ("terminal" | "write_stdin", subject) if !subject.starts_with("read") => {
                        (agent, "input", subject, why.clone())
                    }
                    ("fetch", url) => (agent, "fetch", url, why.clone()),
                    (name, arguments) if name.starts_with(mcp::PREFIX) => {
                        (agent, "mcp", format!("{name} {arguments}"), why.clone())
                    }
                    _ => return None,
                }
            }
            Event::TerminalOpened { terminal, command, purpose, reach } => {
                let (who, why) = match purpose {
                    Purpose::Tool(call) => (agent, self.calls.get(call).map_or("its own rules", |(_, why)| why)),
                    Purpose::Agent => (agent, "its own rules"),
                    Purpose::Check => ("ws", "the objective's check"),
                    Purpose::Git => ("ws", "any hooks run in the sandbox"),
                    _ => ("person", "their own"),
                };
                (
                    who,
                    "command",
                    command.clone(),
                    format!("{why} ({terminal}{})", if *reach == Reach::Host { ", on the host" } else { "" }),
                )
            }
            Event::ToolFinished { call, result } => match (result.diffs.first(), self.calls.remove(call)?) {
                (Some(_), (_, why)) => {
                    let files: Vec<_> = result
                        .diffs
                        .iter()
                        .map(|diff| format!("{} +{} -{}", diff.path, diff.added, diff.removed))
                        .collect();
                    (agent, "edit", files.join(", "), why)
                }
                (None, (call, _)) if result.ending == Ending::Denied => {
                    (agent, "refused", tools::subject(&call), result.remark.clone())
                }
                _ => return None,
            },
            Event::Created { parent: None, settings, .. } | Event::Configured { settings }
                if record.session == session =>
            {
                (
                    "person",
                    "settings",
                    format!("{}, {}, {}", settings.mode, settings.permissions, settings.environment),
                    String::new(),
                )
            }
            Event::Reviewed { text } => ("person", "review", text.clone(), String::new()),
            Event::RolledBack { text } => ("person", "rollback", text.clone(), String::new()),
            _ => return None,
        };
        Some(AuditEntry {
            id: record.id,
            at: record.at,
            session,
            agent: record.session,
            who: who.into(),
            kind: kind.into(),
            subject,
            why,
        })
    }
}
