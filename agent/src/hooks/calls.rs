//! The three events of a call.

use anyhow::Result;
use serde_json::json;
use ws_log::event::{Call, Event, ToolResult};
use ws_log::hook;
use ws_log::ledger::OpenCall;

use super::outcome::Outcome;
use super::{Authorship, CallView, Firing, Hooks, tell_model};
use crate::host::Host;
use crate::library::HookEvent;
use crate::safety::policy::{Need, Policy};

/// What hooks want of a call that is about to be judged.
#[derive(Default)]
pub struct BeforeCall {
    pub refusal: Option<String>,
    /// Why the person is to be asked, even if nothing else would ask.
    pub question: Option<String>,
    pub rewritten: Option<Call>,
}

/// A call that has been understood.
#[derive(Clone, Copy)]
pub(crate) struct HookedCall<'a> {
    pub open: &'a OpenCall,
    pub need: &'a Need,
    pub policy: &'a Policy,
}

impl Hooks {
    pub(crate) fn has_any_for_calls(&self) -> bool {
        [HookEvent::PreToolUse, HookEvent::PermissionRequest, HookEvent::PostToolUse].into_iter().any(|it| self.has(it))
    }

    pub(crate) fn has_any_before_calls(&self) -> bool {
        self.has(HookEvent::PreToolUse)
    }

    async fn fire_for_view(
        &self,
        host: &dyn Host,
        event: HookEvent,
        call: HookedCall<'_>,
        view: &CallView,
        result: Option<&ToolResult>,
    ) -> Result<Outcome> {
        let names: Vec<_> = view.names.iter().map(String::as_str).collect();
        let mut hooks = self.matching(event, &names);
        hooks.retain(|hook| hook.condition.as_ref().is_none_or(|pattern| pattern.matches(call.need, call.policy)));
        let mut fields = json!({"tool_name": names[0], "tool_input": view.input, "tool_use_id": call.open.call.id});
        if let Some(result) = result {
            fields["tool_response"] = view.response(result);
        }
        // A request's hooks are ended when the person answers, so they cannot be listed as writers.
        let is_request = event == HookEvent::PermissionRequest;
        let authorship = if is_request { Authorship::Nobody } else { Authorship::Agent(Some(call.open.key)) };
        let outcome = self.fire(host, Firing { event, hooks, fields, authorship }).await?;
        tell_model(host, &outcome)?;
        if let Some(reason) = outcome.halt.clone() {
            host.record(Event::Hook(hook::Event::Halted { reason }))?;
        }
        Ok(outcome)
    }

    pub(crate) async fn before_call(&self, host: &dyn Host, call: HookedCall<'_>) -> Result<BeforeCall> {
        let mut wishes = BeforeCall::default();
        for view in CallView::all_of(&call.open.call, call.need) {
            let outcome = self.fire_for_view(host, HookEvent::PreToolUse, call, &view, None).await?;
            if let Some(reason) = outcome.refusal().or(outcome.halt) {
                return Ok(BeforeCall { refusal: Some(reason), ..BeforeCall::default() });
            }
            wishes.question = outcome.question.or(wishes.question);
            if let Some(input) = &outcome.rewritten {
                wishes.rewritten = view.rewrite(&call.open.call, input)?.or(wishes.rewritten);
            }
        }
        Ok(wishes)
    }

    /// Tells hooks that a person is being asked about a call. Gives the reason if one refuses it.
    pub(crate) async fn on_request(&self, host: &dyn Host, call: HookedCall<'_>) -> Result<Option<String>> {
        for view in CallView::all_of(&call.open.call, call.need) {
            let outcome = self.fire_for_view(host, HookEvent::PermissionRequest, call, &view, None).await?;
            if let Some(reason) = outcome.refusal() {
                return Ok(Some(reason));
            }
        }
        Ok(None)
    }

    /// The call has been made, so a refusal can only be told to the model.
    pub(crate) async fn after_call(
        &self,
        host: &dyn Host,
        call: HookedCall<'_>,
        result: &mut ToolResult,
    ) -> Result<()> {
        for view in CallView::all_of(&call.open.call, call.need) {
            let outcome = self.fire_for_view(host, HookEvent::PostToolUse, call, &view, Some(result)).await?;
            if let Some(reason) = outcome.refusal() {
                result.output += &format!("\n[A hook objects: {reason}]");
            }
        }
        Ok(())
    }
}
