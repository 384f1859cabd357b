//! `plan`: a list of steps that the person can follow, and that outlasts a compaction.

use anyhow::Result;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use ws_log::event::{CallStatus, Event, Step, StepStatus, ToolResult};
use ws_log::settings::Toolkit;

use super::{CallContext, Rename, Tool, ToolDefinition, Variant, count, parse, schema};
use crate::safety::policy::Need;

pub(super) const PLAN: ToolDefinition = ToolDefinition {
    name: "plan",
    description: "For a task of several steps, set your whole plan, and update it as you go.",
    schema: schema::of::<Plan>,
    parse: parse::<Plan>,
    variant: None,
};

pub(super) const UPDATE_PLAN: ToolDefinition = ToolDefinition {
    name: "update_plan",
    variant: Some(Variant {
        toolkit: Toolkit::Openai,
        replaces: &["plan"],
        renames: &[Rename { field: "steps", to: "plan" }],
    }),
    ..PLAN
};

#[derive(Deserialize, JsonSchema)]
struct Plan {
    #[serde(alias = "plan")]
    steps: Vec<Step>,
}

#[async_trait]
impl Tool for Plan {
    fn subject(&self) -> String {
        let done = self.steps.iter().filter(|step| step.status == StepStatus::Completed).count();
        format!("{done} of {} done", count(self.steps.len(), "step"))
    }

    async fn need(&self, _: &CallContext) -> Result<Need> {
        Ok(Need::Nothing)
    }

    fn is_resumable(&self) -> bool {
        true
    }

    async fn run(&self, context: &CallContext) -> Result<ToolResult> {
        context.host.record(Event::Planned { steps: self.steps.clone() })?;
        Ok(ToolResult::new(CallStatus::Done, "Noted."))
    }
}
