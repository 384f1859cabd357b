//! `schedule_wakeup`: going on with this conversation later.

use anyhow::Result;
use async_trait::async_trait;
use ws_log::event::{CallStatus, ToolResult};

use super::{CallContext, Tool, ToolDefinition, parse, schema};
use crate::host::Wakeup;
use crate::safety::policy::Need;

pub(super) const SCHEDULE_WAKEUP: ToolDefinition = ToolDefinition {
    name: "schedule_wakeup",
    description: "Have this conversation go on later, then end your turn. Give one of delay_seconds, at and terminal.",
    schema: schema::of::<Wakeup>,
    parse: parse::<Wakeup>,
    variant: None,
};

#[async_trait]
impl Tool for Wakeup {
    fn subject(&self) -> String {
        self.prompt.clone()
    }

    async fn need(&self, _: &CallContext) -> Result<Need> {
        Ok(Need::Nothing)
    }

    async fn run(&self, context: &CallContext) -> Result<ToolResult> {
        Ok(ToolResult::new(CallStatus::Done, context.host.schedule_wakeup(self.clone())?))
    }
}
