//! Serving the agent's requests. They run beside the driver, which goes on hearing the agent meanwhile.

use agent_client_protocol::v1::schema::{Error, PermissionOption, RequestId, RequestPermissionRequest, ToolCallStatus};
use anyhow::Result;
use futures_util::FutureExt;
use serde_json::Value;
use tracing::warn;

use super::{Driver, Served};
use crate::outside::acp::services::{self, Delivery};
use crate::outside::acp::{AcpHost, permission};
use crate::safety::policy::Verdict;
use ws_log::CallKey;
use ws_log::event::Answer;
use ws_log::event::CallStatus;
use ws_log::event::Event;
use ws_log::event::ToolResult;
use ws_log::ledger::OpenCall;

impl Driver<'_> {
    pub(super) async fn serve(
        &mut self,
        id: RequestId,
        method: String,
        params: Value,
        delivery: Delivery,
    ) -> Result<()> {
        self.channel.hold().await;
        let line = self.channel.line;
        if method == "session/request_permission" {
            return match serde_json::from_value(params) {
                Ok(request) => self.serve_permission(id, request, delivery).await,
                Err(_) => self.channel.answer(line, id, Err(Error::invalid_params())).await,
            };
        }
        self.commit(Vec::new())?;
        let host = self.host;
        let serving =
            async move { Served { line, id, result: services::serve(host, &method, params, delivery).await } };
        self.serving.push(serving.boxed());
        Ok(())
    }

    async fn serve_permission(
        &mut self,
        id: RequestId,
        request: RequestPermissionRequest,
        delivery: Delivery,
    ) -> Result<()> {
        let RequestPermissionRequest { mut tool_call, options, .. } = request;
        let line = self.channel.line;
        // One answer must not serve two questions, so a second one about a call is a call of its own.
        let extra_id = format!("{} {line}", tool_call.tool_call_id);
        let has_question = self.open_call(&tool_call.tool_call_id.0).is_some_and(|open| open.open_question().is_some());
        let is_extra_call = self.open_call(&extra_id).is_some() || (has_question && delivery == Delivery::First);
        if is_extra_call {
            tool_call.tool_call_id = extra_id.into();
        }
        tool_call.fields.status = Some(ToolCallStatus::Pending);
        let open = if self.listen()? {
            self.start_or_update_call(tool_call).await?
        } else {
            self.update_call(tool_call).await?
        };
        let mut decided = None;
        if let Some(open) = &open
            && (delivery == Delivery::First || open.question.is_none())
        {
            decided = self.judge(open, &options).await?;
        }
        let host = self.host;
        let call = open.map(|open| open.key);
        let answering = async move {
            let mut answer = decided;
            if let Some(call) = call {
                if answer.is_none() {
                    answer = permission::answer(host, call).await;
                }
                if is_extra_call {
                    close_extra_call(host, call);
                }
            }
            let response = permission::response(answer, &options);
            Served { line, id, result: serde_json::to_value(response).map_err(Error::into_internal_error) }
        };
        self.serving.push(answering.boxed());
        Ok(())
    }

    /// Stores the policy's verdict on a call. Returns the answer, unless a person has to give it.
    async fn judge(&mut self, open: &OpenCall, options: &[PermissionOption]) -> Result<Option<Answer>> {
        let call = open.key;
        let diff = self.pending.get(&call).and_then(|pending| pending.diff.clone());
        match permission::judge(&self.host.policy().await?, &open.call, diff, options) {
            Verdict::Ask(question) => {
                self.commit(vec![Event::Asked { call, question }])?;
                Ok(None)
            }
            Verdict::Allow(why) => {
                self.commit(vec![Event::ToolStarted { call, why }])?;
                Ok(Some(Answer::Approved))
            }
            Verdict::Refuse(why) => {
                let result = ToolResult {
                    remark: why.clone(),
                    ..ToolResult::new(CallStatus::Denied, format!("Denied: {why}."))
                };
                self.commit(vec![Event::ToolFinished { call, result }])?;
                Ok(Some(Answer::Denied))
            }
        }
    }
}

/// The agent does not know of the call, and so will never end it.
fn close_extra_call(host: &dyn AcpHost, call: CallKey) {
    let is_open = host.ledger().borrow().call(call).is_some();
    if is_open && let Err(error) = host.record(Event::ToolFinished { call, result: ToolResult::default() }) {
        warn!(%error, "the call for an agent's second question cannot be ended");
    }
}
