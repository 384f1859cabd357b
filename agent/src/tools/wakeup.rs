//! `schedule_wakeup`: going on with this conversation later.

use anyhow::Result;
use async_trait::async_trait;

use super::{Entry, Job, Tool, parse};
use crate::event::{Ending, ToolResult};
use crate::safety::policy::Need;
use crate::wakeup::Wakeup;

pub const ENTRY: Entry = Entry {
    name: "schedule_wakeup",
    description: "Have this conversation go on later, then end your turn. Give one of delay_seconds, at and terminal.",
    parameters: &[
        ("prompt", "string", "what to tell you then"),
        ("delay_seconds?", "number", ""),
        ("at?", "string", "as 2030-01-31 09:00"),
        ("terminal?", "string", "when it ends: an id, or latest for your last command"),
    ],
    parse: parse::<Wakeup>,
    variant: None,
};

#[async_trait]
impl Tool for Wakeup {
    fn subject(&self) -> String {
        self.prompt.clone()
    }

    async fn need(&self, _: &Job) -> Result<Need> {
        Ok(Need::Nothing)
    }

    async fn run(&self, job: &Job) -> Result<ToolResult> {
        Ok(ToolResult::new(Ending::Done, job.host.schedule_wakeup(self.clone())?))
    }
}
