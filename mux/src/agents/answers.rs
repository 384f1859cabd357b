//! What each of a person's answers does.

use anyhow::{Context, Result, bail, ensure};
use futures_util::future::BoxFuture;
use ws_log::access::{AccessRequest, Grant};
use ws_log::event::{AgentKind, Answer, Event, QuestionKind};
use ws_log::{CallKey, EventId, SessionId};

use super::Agents;
use crate::access::{OpenRequest, open_requests};
use crate::config::{Config, ListEntry, Project};
use crate::core::not_found;
use crate::store::Write;
use ws_api::request::Verdict;

pub struct Answered {
    notice: Option<String>,
    /// Ends when files that were set aside are back. That happens whether or not this is awaited.
    carried_out: Option<BoxFuture<'static, ()>>,
}

impl Answered {
    /// Waits until the answer has had its whole effect, and gives what to tell the person.
    pub async fn finish(self) -> Option<String> {
        if let Some(carried_out) = self.carried_out {
            carried_out.await;
        }
        self.notice
    }
}

/// A verdict as it is stored.
struct Decided {
    answer: Answer,
    /// Who answered, and for how long, for the audit.
    by: String,
    notice: Option<String>,
}

impl Agents {
    /// Answers a request of an agent or its sub-agents. Without `request`, there has to be just one. The first answer wins.
    pub fn answer(&self, within: SessionId, request: Option<EventId>, verdict: Verdict, by: &str) -> Result<Answered> {
        let request = self.meant_request(within, request)?;
        let OpenRequest { id, agent, call, .. } = request;
        match request.question.kind {
            _ if request.question.choices.is_none() || verdict == Verdict::Deny => {}
            QuestionKind::Plan { approval: Some(_), .. } if verdict == Verdict::Approve => {}
            QuestionKind::Plan { .. } => bail!("{id} has the agent's own choices; send {agent} one, or its number"),
            _ => bail!("{id} is a question; send {agent} your answer as a message"),
        }
        let of_sandbox = self.core.read(agent, |ledger| {
            ledger.access.open.iter().find(|(open, _)| *open == id).map(|(_, request)| request.clone())
        })?;
        let Decided { answer, by, notice } = self.decide(&request, of_sandbox.as_ref(), verdict, by)?;
        let mut writes = match call {
            _ if of_sandbox.is_some() => {
                vec![Write::Event(agent, Event::AccessAnswered { request: id, answer: Some(answer), by })]
            }
            Some(call) => vec![Write::Event(agent, Event::Answered { call, answer, by })],
            None => self.unpause_all(agent, answer, &by),
        };
        let goes_past_limit = request.is_about_limit() && answer == Answer::Approved;
        // A person who lets a workflow go on has seen what it has spent.
        let is_workflows_gate = call.is_some() && self.core.kind(agent)? == AgentKind::Workflow;
        if goes_past_limit || is_workflows_gate {
            writes.push(self.limits.fresh_allowance(agent)?);
        } else {
            writes.extend(self.limits.allowance_after_wait(agent)?);
        }
        self.core.commit(writes)?;
        let mut carried_out = None;
        if let Some(request) = of_sandbox {
            self.access.note_answer(agent, id, &request, answer);
            if answer.is_approval() && !request.set_aside.is_empty() {
                carried_out = Some(self.checkouts.keep_set_aside(agent, request.set_aside)?);
            }
        }
        Ok(Answered { notice, carried_out })
    }

    /// Takes a message as the answer to the oldest question in words of an agent or its sub-agents. Tells whether there
    /// was one.
    ///
    /// Words that are none of a plan's choices refuse the plan, and are still a message: they say what to change.
    pub fn reply(&self, within: SessionId, text: &str) -> Result<bool> {
        let Some(request) = self.oldest_question(within)? else { return Ok(false) };
        let Some(call) = request.call else { return Ok(false) };
        if !request.question.is_plan() {
            self.store_reply(request.agent, call, text)?;
            return Ok(true);
        }
        let choice = request.question.find_choice(text);
        self.settle_plan(&request, call, choice, "a message")?;
        Ok(choice.is_some())
    }

    /// The question that a message to this agent would answer.
    pub fn oldest_question(&self, within: SessionId) -> Result<Option<OpenRequest>> {
        let requests = open_requests(&self.core, &self.core.family(within)?);
        Ok(requests.into_iter().find(|request| request.question.choices.is_some()))
    }

    /// Without a choice, the plan is refused.
    fn settle_plan(&self, request: &OpenRequest, call: CallKey, choice: Option<usize>, by: &str) -> Result<()> {
        let OpenRequest { agent, question, .. } = request;
        let is_refusal = |place| matches!(question.kind, QuestionKind::Plan { refusal, .. } if refusal == Some(place));
        let chosen = choice.filter(|place| !is_refusal(*place)).and_then(|place| question.choices.as_ref()?.get(place));
        let events = match chosen {
            Some(text) => vec![
                Event::Replied { call, text: text.clone() },
                Event::Answered { call, answer: Answer::Approved, by: format!("from {by}, with “{text}”") },
            ],
            None => vec![Event::Answered { call, answer: Answer::Denied, by: format!("from {by}") }],
        };
        let mut writes: Vec<_> = events.into_iter().map(|event| Write::Event(*agent, event)).collect();
        writes.extend(self.limits.allowance_after_wait(*agent)?);
        self.core.commit(writes)
    }

    /// Answers one question in words.
    pub fn reply_to(&self, request: &OpenRequest, text: &str, by: &str) -> Result<()> {
        match request.call {
            Some(call) if request.question.is_plan() => {
                let choice = request.question.find_choice(text);
                ensure!(choice.is_some(), "{} takes one of its choices, or its number", request.id);
                self.settle_plan(request, call, choice, by)
            }
            Some(call) if request.question.choices.is_some() => self.store_reply(request.agent, call, text),
            _ => bail!("{} takes a verdict, and not words", request.id),
        }
    }

    fn store_reply(&self, agent: SessionId, call: CallKey, text: &str) -> Result<()> {
        let mut writes = vec![Write::Event(agent, Event::Replied { call, text: text.trim().into() })];
        writes.extend(self.limits.allowance_after_wait(agent)?);
        self.core.commit(writes)
    }

    pub fn meant_request(&self, within: SessionId, id: Option<EventId>) -> Result<OpenRequest> {
        let mut waiting = open_requests(&self.core, &self.core.family(within)?);
        if let Some(id) = id {
            let found = waiting.into_iter().find(|request| request.id == id);
            return found.with_context(|| {
                not_found(format!("{id} is not waiting for an answer; it may have been answered already"))
            });
        }
        if waiting.iter().any(|request| !request.is_offer()) {
            waiting.retain(|request| !request.is_offer());
        }
        if waiting.len() > 1 {
            let list: String = waiting.iter().map(|it| format!("\n  {}  {}", it.id, it.question.subject)).collect();
            bail!("{} requests are waiting; name one:{list}", waiting.len());
        }
        waiting.pop().with_context(|| not_found(format!("nothing in {within} is waiting for an answer")))
    }

    /// Saves the rule of a lasting approval.
    fn decide(
        &self,
        request: &OpenRequest,
        of_sandbox: Option<&AccessRequest>,
        verdict: Verdict,
        by: &str,
    ) -> Result<Decided> {
        let by = format!("from {by}");
        let rule = request.question.rule.as_deref();
        match verdict {
            Verdict::Deny => Ok(Decided { answer: Answer::Denied, by, notice: None }),
            Verdict::Approve => Ok(Decided { answer: Answer::Approved, by, notice: None }),
            _ if of_sandbox.is_none() && self.core.kind(request.agent)?.is_outside() => {
                ensure!(verdict == Verdict::Always, "this is the agent's own request, and it keeps its rules itself");
                let rule = rule.context("the agent offers no lasting approval")?;
                Ok(Decided { answer: Answer::AlwaysApproved, by: format!("{by}, with {rule}"), notice: None })
            }
            Verdict::Always | Verdict::Everywhere => {
                let rule = rule.context("no narrow rule covers this request; approve it once instead")?;
                let entries = entries_for(rule, of_sandbox.map_or(&[], |request| &request.grants));
                let notice = if verdict == Verdict::Everywhere {
                    Config::add_to_lists(&self.core.paths, &entries)?;
                    format!("Every project now allows `{rule}`, in {}", self.core.paths.config_file().display())
                } else {
                    let project = self.project_of(request.agent)?;
                    project.add_to_lists(&entries)?;
                    format!("This project now allows `{rule}`, in {}", project.saved_rules().display())
                };
                let by = format!("{by}, always allowing `{rule}`");
                Ok(Decided { answer: Answer::Approved, by, notice: Some(notice) })
            }
        }
    }

    fn project_of(&self, agent: SessionId) -> Result<Project> {
        let place = self.core.place(self.core.root_of(agent)?)?;
        let root = place.home_project().context("rules are saved for a project, and this is none")?;
        Ok(Project::new(&self.core.paths, root))
    }

    /// The agents of a session that have paused at a limit get one answer.
    fn unpause_all(&self, agent: SessionId, answer: Answer, by: &str) -> Vec<Write> {
        let mut paused = self.core.members(agent);
        paused.retain(|member| member.ledger().turn.as_ref().is_some_and(|turn| turn.pause.is_some()));
        paused.iter().map(|member| Write::Event(member.id, Event::Unpaused { answer, by: by.into() })).collect()
    }
}

/// What a lasting approval adds to the config.
fn entries_for(rule: &str, grants: &[Grant]) -> Vec<ListEntry> {
    if grants.is_empty() {
        return vec![ListEntry { table: "rules", key: "allow", value: rule.into() }];
    }
    grants.iter().filter_map(Grant::setting).map(|(key, value)| ListEntry { table: "sandbox", key, value }).collect()
}
