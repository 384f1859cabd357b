//! `plan`: a list of steps that the person can follow, and that outlasts a compaction.

use anyhow::Result;
use async_trait::async_trait;
use serde::Deserialize;

use super::{Entry, Job, Tool, count, parse};
use crate::event::{Ending, Event, Step, StepStatus, ToolResult};
use crate::safety::policy::Need;
use crate::settings::Toolkit;

const STEPS: &str = r#"{"type": "array", "items": {"type": "object", "required": ["step", "status"], "properties":
    {"step": {"type": "string"}, "status": {"type": "string", "enum": ["pending", "in_progress", "completed"]}}}}"#;

pub const ENTRY: Entry = Entry {
    name: "plan",
    description: "For a task of several steps, set your whole plan, and update it as you go.",
    parameters: &[("steps", STEPS, "")],
    parse: parse::<Plan>,
    variant: None,
};

pub const UPDATE_PLAN: Entry = Entry {
    name: "update_plan",
    parameters: &[("plan", STEPS, "")],
    variant: Some((Toolkit::Openai, &["plan"])),
    ..ENTRY
};

#[derive(Deserialize)]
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

    async fn need(&self, _: &Job) -> Result<Need> {
        Ok(Need::Nothing)
    }

    fn is_resumable(&self) -> bool {
        true
    }

    async fn run(&self, job: &Job) -> Result<ToolResult> {
        job.host.record(Event::Planned { steps: self.steps.clone() })?;
        Ok(ToolResult::new(Ending::Done, "Noted."))
    }
}
