//! The questions that wait for a person, and what each answer does.

use anyhow::{Context, Result, bail, ensure};
use futures_util::future::BoxFuture;
use ws_agent::access::{AccessRequest, Grant, Urgency};
use ws_agent::event::{Answer, Event, Kind, Millis, Question};
use ws_agent::{CallKey, EventId, SessionId};
use ws_api::TurnId;
use ws_api::message::Sent;
use ws_api::request::PushView;
use ws_api::transcript::ItemId;

use super::state::{State, not_found};
use super::store::Write;
use crate::config::Config;
use crate::project::Project;
use crate::protocol::Verdict;
use crate::view::RequestView;

/// A question that waits for a person.
#[derive(Clone)]
pub struct Approval {
    pub id: EventId,
    pub agent: SessionId,
    /// `None` for a question about a limit, and for one of the sandbox's.
    pub call: Option<CallKey>,
    /// Set for one of the sandbox's.
    pub urgency: Option<Urgency>,
    pub asked_at: Millis,
    pub question: Question,
}

impl Approval {
    pub fn is_offer(&self) -> bool {
        self.urgency == Some(Urgency::Offer)
    }

    pub fn words(&self) -> String {
        self.clone().view(self.agent).words()
    }

    pub fn view(self, session: SessionId) -> RequestView {
        let Question { action, subject, diff, rule, choices, pushes } = self.question;
        let pushes =
            pushes.into_iter().map(|push| PushView { description: push.words(), url: push.url, name: push.name });
        RequestView {
            id: self.id,
            session,
            agent: self.agent,
            item: self.call.map(ItemId::of_call),
            urgency: self.urgency,
            asked_at: self.asked_at,
            action,
            subject,
            diff,
            rule,
            choices,
            pushes: pushes.collect(),
        }
    }
}

pub struct Answered {
    /// What to tell the person.
    pub notice: Option<String>,
    /// Ends when files that were set aside are back.
    pub carried_out: Option<BoxFuture<'static, ()>>,
}

impl State {
    /// Oldest first, and offers last. Agents that pause at one limit together make one question.
    pub fn approvals(&self, agents: &[SessionId]) -> Vec<Approval> {
        let mut approvals = Vec::new();
        for (agent, ledger) in agents.iter().filter_map(|agent| Some((*agent, self.ledger(*agent).ok()?))) {
            let of_calls = ledger.questions().map(|(call, (id, question))| (*id, call, None, question));
            let of_sandbox =
                ledger.access.open.iter().map(|(id, request)| (*id, None, Some(request.urgency), &request.question));
            approvals.extend(of_calls.chain(of_sandbox).map(|(id, call, urgency, question)| Approval {
                id,
                agent,
                call,
                urgency,
                asked_at: ledger.asked_at,
                question: question.clone(),
            }));
        }
        approvals.sort_by_key(|approval| (approval.is_offer(), approval.id));
        let mut has_pause = false;
        approvals.retain(|it| it.call.is_some() || it.urgency.is_some() || !std::mem::replace(&mut has_pause, true));
        approvals
    }

    pub fn meant_request(&self, session: SessionId, request: Option<EventId>) -> Result<Approval> {
        let mut waiting = self.approvals(&self.family(session)?);
        let has_question = waiting.iter().any(|approval| !approval.is_offer());
        waiting
            .retain(|approval| request.map_or(!has_question || !approval.is_offer(), |request| approval.id == request));
        match (&waiting[..], request) {
            ([only], _) => Ok(only.clone()),
            ([], Some(request)) => {
                bail!(not_found(format!("{request} is not waiting for an answer; it may have been answered already")))
            }
            ([], None) => bail!(not_found(format!("nothing in {session} is waiting for an answer"))),
            (several, _) => {
                let list: String = several.iter().map(|it| format!("\n  {}  {}", it.id, it.question.subject)).collect();
                bail!("{} requests are waiting; name one:{list}", several.len())
            }
        }
    }

    /// Saves what a lasting approval stands for. Gives what to tell the person.
    fn save_approval(&self, approval: &Approval, grants: &[Grant], is_for_all: bool) -> Result<String> {
        let rule =
            approval.question.rule.as_ref().context("no narrow rule covers this request; approve it once instead")?;
        let entries: Vec<_> = match grants {
            [] => vec![(["rules", "allow"], rule.as_str().into())],
            _ => grants.iter().filter_map(Grant::setting).map(|(list, entry)| (["sandbox", list], entry)).collect(),
        };
        if is_for_all {
            Config::add_to_lists(&self.paths, &entries)?;
            return Ok(format!("Every project now allows `{rule}`, in {}", self.paths.config_file().display()));
        }
        let place = self.ledger(self.agent(approval.agent)?.root)?.place.clone();
        let project =
            Project::new(&self.paths, place.home_project().context("rules are saved for a project, and this is none")?);
        project.add_to_lists(&entries)?;
        Ok(format!("This project now allows `{rule}`, in {}", project.saved_rules().display()))
    }

    /// The first answer wins.
    pub fn answer(
        &mut self,
        session: SessionId,
        request: Option<EventId>,
        verdict: Verdict,
        by: &str,
    ) -> Result<Answered> {
        let approval = self.meant_request(session, request)?;
        let Approval { id, agent, .. } = approval;
        ensure!(
            approval.question.choices.is_none() || verdict == Verdict::Deny,
            "{id} is a question; send {agent} your answer as a message"
        );
        let root = self.agent(session)?.root;
        let of_sandbox = self.ledger(agent)?.access.open.iter().find(|(own, _)| *own == id).map(|(_, it)| it.clone());
        let (mut by, mut notice) = (format!("from {by}"), None);
        let mut answer = if verdict == Verdict::Deny { Answer::Denied } else { Answer::Approved };
        let is_lasting = matches!(verdict, Verdict::Always | Verdict::Everywhere);
        if is_lasting && of_sandbox.is_none() && self.ledger(agent)?.kind.is_outside() {
            ensure!(verdict == Verdict::Always, "this is the agent's own request, and it keeps its rules itself");
            by +=
                &format!(", with {}", approval.question.rule.as_ref().context("the agent offers no lasting approval")?);
            answer = Answer::AlwaysApproved;
        } else if is_lasting {
            let grants = of_sandbox.as_ref().map_or(&[][..], |request| &request.grants);
            notice = Some(self.save_approval(&approval, grants, verdict == Verdict::Everywhere)?);
            by += &format!(", always allowing `{}`", approval.question.rule.as_deref().unwrap_or_default());
        }
        let mut writes = Vec::new();
        match approval.call {
            _ if of_sandbox.is_some() => {
                writes.push(Write::Event(agent, Event::AccessAnswered { request: id, answer: Some(answer), by }))
            }
            Some(call) => writes.push(Write::Event(agent, Event::Answered { call, answer, by })),
            None => {
                let is_paused = |agent: &SessionId| {
                    self.ledger(*agent).is_ok_and(|it| it.questions().any(|(call, _)| call.is_none()))
                };
                let paused = self.family(root)?.into_iter().filter(is_paused);
                writes.extend(paused.map(|agent| Write::Event(agent, Event::Unpaused { answer, by: by.clone() })));
            }
        }
        let is_past_limit = approval.call.is_none() && of_sandbox.is_none() && answer == Answer::Approved;
        // A person who lets a workflow go on has seen what it has spent.
        if is_past_limit || approval.call.is_some() && self.ledger(agent)?.kind == Kind::Workflow {
            writes.push(self.allowance(root)?);
        } else {
            writes.extend(self.allowance_after_wait(root)?);
        }
        self.commit(writes)?;
        of_sandbox.iter().for_each(|request| self.waiters.note_answer(agent, id, request, answer));
        let set_aside = of_sandbox
            .map(|AccessRequest { set_aside, .. }| set_aside)
            .filter(|files| answer.is_approval() && !files.is_empty());
        Ok(Answered { notice, carried_out: set_aside.map(|files| self.keep_set_aside(agent, files)).transpose()? })
    }

    /// Takes a message as the answer to the oldest question in words of an agent or its sub-agents, if there is one.
    pub fn reply(&mut self, agent: SessionId, text: &str) -> Result<Option<Sent>> {
        let question = self.approvals(&self.family(agent)?).into_iter().find(|it| it.question.choices.is_some());
        let Some(Approval { agent: asker, call: Some(call), .. }) = question else { return Ok(None) };
        // The agent's turn is open, so any of its events names that turn.
        let after = self.ledger(agent)?.last_event;
        self.reply_to(asker, call, text)?;
        Ok(Some(Sent { session: agent, turn: TurnId(after.0), after }))
    }

    pub fn reply_to(&mut self, agent: SessionId, call: CallKey, text: &str) -> Result<()> {
        let waited = self.allowance_after_wait(self.agent(agent)?.root)?;
        let replied = Write::Event(agent, Event::Replied { call, text: text.trim().into() });
        self.commit([replied].into_iter().chain(waited).collect())
    }
}
