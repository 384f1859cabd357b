//! Serving the agent's requests. They run beside the driver, which goes on hearing the agent meanwhile.
//!
//! The keeper tells a request again after a restart, until it has been answered. So all that is known here of one can be
//! worked out again from its line and the ledger.

use agent_client_protocol::v1::schema::{
    Error, PermissionOption, RequestId, RequestPermissionRequest, ToolCallStatus, ToolKind,
};
use anyhow::Result;
use futures_util::FutureExt;
use serde_json::{Value, from_value, to_value};
use ws_log::CallKey;
use ws_log::event::{Answer, Call, CallStatus, Event, ToolResult};
use ws_log::ledger::OpenCall;
use ws_log::settings::Permissions;

use super::conversation::Conversation;
use super::{Driver, MAIN};
use crate::outside::acp::calls::{ASK, Reported, SWITCH_MODE};
use crate::outside::acp::form::{self, Form};
use crate::outside::acp::services::{self, Delivery};
use crate::outside::acp::{Dialect, permission};
use crate::safety::policy::Verdict;

/// The answer to a request of the agent's.
pub struct Served {
    /// The number of the line that asked.
    line: u64,
    id: RequestId,
    result: Result<Value, Error>,
}

/// A request of the agent's that waits for a person.
pub struct Ask {
    id: RequestId,
    /// The place of its conversation.
    place: usize,
    /// Its questions are about these calls.
    calls: Vec<CallKey>,
    /// These are the ones that the agent does not know of, and so will never end.
    extra_calls: Vec<CallKey>,
}

/// A request that is told again may be of a turn that has ended since, and must not open another.
fn listens_to(conversation: &mut Conversation, delivery: Delivery) -> Result<bool> {
    match delivery {
        Delivery::First => conversation.listen(),
        Delivery::Repeat => Ok(conversation.is_listening()),
    }
}

impl Driver<'_> {
    pub(super) async fn serve(&mut self, id: RequestId, method: String, params: Value) -> Result<()> {
        self.channel.hold().await;
        let line = self.channel.line;
        let place = self.find(&params["sessionId"]).unwrap_or(MAIN);
        let delivery = self.conversations[place].receive(line);
        let ask = Ask { id: id.clone(), place, calls: Vec::new(), extra_calls: Vec::new() };
        if method == "session/request_permission" {
            return match from_value(params) {
                Ok(request) => self.serve_permission(ask, request, delivery).await,
                Err(_) => self.channel.answer(line, id, Err(Error::invalid_params())).await,
            };
        }
        if method == form::METHOD {
            return self.serve_form(ask, &params, delivery).await;
        }
        self.conversations[place].commit(Vec::new())?;
        let host = self.host.clone();
        let serving =
            async move { Served { line, id, result: services::serve(&*host, &method, params, delivery).await } };
        self.serving.push(serving.boxed());
        Ok(())
    }

    pub(super) async fn answer(&mut self, Served { line, id, result }: Served) -> Result<()> {
        let ask = self.asks.iter().position(|ask| ask.id == id).map(|found| self.asks.remove(found));
        self.channel.answer(line, id, result).await?;
        let Some(ask) = ask else { return Ok(()) };
        let conversation = &mut self.conversations[ask.place];
        // A form that is declined at one question leaves the others open.
        withdraw_questions(conversation, &ask.calls)?;
        for call in ask.extra_calls {
            let open = conversation.host.ledger().borrow().call(call).cloned();
            match open {
                Some(open) if open.answer.is_some() => conversation.finish_call(&open, Reported::Completed).await?,
                Some(_) => {
                    let result = ToolResult::new(CallStatus::NotRun, "The question was withdrawn.");
                    conversation.host.record(Event::ToolFinished { call, result })?;
                }
                None => {}
            }
        }
        Ok(())
    }

    /// Takes a request out of the queue. What waited for its answer then tells the agent that it was cancelled.
    pub(super) fn withdraw(&mut self, id: &Value) -> Result<()> {
        let Ok(id) = from_value::<RequestId>(id.clone()) else { return Ok(()) };
        match self.asks.iter().find(|ask| ask.id == id) {
            Some(ask) => withdraw_questions(&self.conversations[ask.place], &ask.calls),
            None => Ok(()),
        }
    }

    async fn serve_permission(
        &mut self,
        mut ask: Ask,
        request: RequestPermissionRequest,
        delivery: Delivery,
    ) -> Result<()> {
        let RequestPermissionRequest { mut tool_call, options, .. } = request;
        let line = self.channel.line;
        let dialect = Dialect::of(&self.profile);
        let conversation = &mut self.conversations[ask.place];
        // One answer must not serve two questions, so a second one about a call is a call of its own.
        let extra_id = format!("{} {line}", tool_call.tool_call_id);
        let has_question =
            conversation.open_call(&tool_call.tool_call_id.0).is_some_and(|open| open.open_question().is_some());
        let is_extra_call =
            conversation.open_call(&extra_id).is_some() || (has_question && delivery == Delivery::First);
        if is_extra_call {
            tool_call.tool_call_id = extra_id.into();
        }
        let fields = &mut tool_call.fields;
        fields.status = Some(ToolCallStatus::Pending);
        let mut plan = fields.raw_input.as_ref().and_then(|input| input["plan"].as_str()).map(String::from);
        if let Some(path) = fields.title.as_deref().and_then(|title| dialect.plan_file_in_title(title)) {
            let written = conversation.last_markdown.as_ref().filter(|file| file.path.as_os_str() == path);
            plan = written.map(|file| file.text.clone());
            fields.kind = Some(ToolKind::SwitchMode);
        }
        let open = if listens_to(conversation, delivery)? {
            conversation.start_or_update_call(tool_call).await?
        } else {
            conversation.update_call(tool_call).await?
        };
        let host = conversation.host.clone();
        let Some(open) = open else {
            return self.channel.answer(line, ask.id, Ok(to_value(permission::response(None, &options))?)).await;
        };
        let mut decided = None;
        if delivery == Delivery::First || open.question.is_none() {
            decided = self.judge(ask.place, &open, plan, &options).await?;
        }
        ask.calls.push(open.key);
        if is_extra_call {
            ask.extra_calls.push(open.key);
        }
        let id = ask.id.clone();
        let answering = async move {
            let response = if decided.is_none()
                && let Some(settled) = permission::settled(&*host, open.key).await
            {
                permission::response_to(&settled, &options)
            } else {
                permission::response(decided, &options)
            };
            Served { line, id, result: to_value(response).map_err(Error::into_internal_error) }
        };
        self.asks.push(ask);
        self.serving.push(answering.boxed());
        Ok(())
    }

    /// Stores the policy's verdict on a call. Returns the answer, unless a person has to give it.
    async fn judge(
        &mut self,
        place: usize,
        open: &OpenCall,
        plan: Option<String>,
        options: &[PermissionOption],
    ) -> Result<Option<Answer>> {
        let call = open.key;
        // A sub-agent runs in its agent's process, and so under that agent's policy.
        let mut policy = self.host.policy().await?;
        // An agent that only plans asks before it changes anything, and the sandbox would let it.
        let is_planning = self.host.ledger().borrow().outside.offer.settings.iter().any(|it| it.current == "plan");
        if is_planning && policy.settings.permissions == Permissions::Auto {
            policy.settings.permissions = Permissions::Manual;
        }
        let conversation = &mut self.conversations[place];
        let verdict = if open.call.name == SWITCH_MODE {
            permission::judge_mode_switch(&policy, &open.call, plan, options)
        } else {
            let diff = conversation.pending.get(&call).and_then(|pending| pending.diff.clone());
            permission::judge(&policy, &open.call, diff, options)
        };
        match verdict {
            Verdict::Ask(question) => {
                conversation.commit(vec![Event::Asked { call, question }])?;
                Ok(None)
            }
            Verdict::Allow(why) => {
                conversation.commit(vec![Event::ToolStarted { call, why }])?;
                Ok(Some(Answer::Approved))
            }
            Verdict::Refuse(why) => {
                let result = ToolResult {
                    remark: why.clone(),
                    ..ToolResult::new(CallStatus::Denied, format!("Denied: {why}."))
                };
                conversation.commit(vec![Event::ToolFinished { call, result }])?;
                Ok(Some(Answer::Denied))
            }
        }
    }

    /// Each of a form's fields is a call with a question. They stay open until all are answered, to keep the answers.
    async fn serve_form(&mut self, mut ask: Ask, params: &Value, delivery: Delivery) -> Result<()> {
        let line = self.channel.line;
        let form = Form::read(params);
        let conversation = &mut self.conversations[ask.place];
        if !listens_to(conversation, delivery)? {
            return self.channel.answer(line, ask.id, Ok(form::cancelled())).await;
        }
        // Claude Code has a call for its questions, which serves for the first.
        let agents_call = params["toolCallId"].as_str().and_then(|id| conversation.open_call(id));
        let mut agents_call = agents_call.filter(|open| open.call.name == ASK || form::asks_questions(&open.call));
        for (index, field) in form.fields.iter().enumerate() {
            let subject = Some(field.question.subject.clone());
            let call = Call { id: format!("{ASK} {line}.{index}"), name: ASK.into(), subject, ..Call::default() };
            let mut events = Vec::new();
            let open = if let Some(open) = agents_call.take() {
                events.push(Event::CallAmended { call: open.key, now: Call { id: open.call.id.clone(), ..call } });
                open
            } else {
                let open = match conversation.open_call(&call.id) {
                    Some(open) => Some(open),
                    None => conversation.add_call(call)?,
                };
                let Some(open) = open else { return self.channel.answer(line, ask.id, Ok(form::cancelled())).await };
                ask.extra_calls.push(open.key);
                open
            };
            if delivery == Delivery::First || open.question.is_none() {
                events.push(Event::Asked { call: open.key, question: field.question.clone() });
                conversation.commit(events)?;
            }
            ask.calls.push(open.key);
        }
        let host = conversation.host.clone();
        let id = ask.id.clone();
        let calls = ask.calls.clone();
        self.asks.push(ask);
        self.serving
            .push(async move { Served { line, id, result: Ok(form.await_response(&*host, &calls).await) } }.boxed());
        Ok(())
    }
}

fn withdraw_questions(conversation: &Conversation, calls: &[CallKey]) -> Result<()> {
    for &call in calls {
        let is_asking =
            conversation.host.ledger().borrow().call(call).is_some_and(|open| open.open_question().is_some());
        if is_asking {
            conversation.host.record(Event::Withdrawn { call })?;
        }
    }
    Ok(())
}
