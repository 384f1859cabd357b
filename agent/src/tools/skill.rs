//! `skill`: loading one of the skills that the system prompt lists.

use anyhow::Result;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use ws_log::event::{CallStatus, ToolResult};

use super::{CallContext, Tool, ToolDefinition, blocking, clip, parse, schema};
use crate::hooks::finish_skill;
use crate::library::Invoker;
use crate::safety::policy::Need;

pub(super) const SKILL: ToolDefinition = ToolDefinition {
    name: "skill",
    description: "Load a skill's instructions.",
    schema: schema::of::<LoadSkill>,
    parse: parse::<LoadSkill>,
    variant: None,
};

const MAX_CHARS: usize = 100_000;

#[derive(Clone, Deserialize, JsonSchema)]
struct LoadSkill {
    name: String,
    /// another of its files
    file: Option<String>,
}

#[async_trait]
impl Tool for LoadSkill {
    fn subject(&self) -> String {
        format!("{} {}", self.name, self.file.as_deref().unwrap_or_default()).trim_end().into()
    }

    async fn need(&self, _: &CallContext) -> Result<Need> {
        Ok(Need::Nothing)
    }

    fn is_resumable(&self) -> bool {
        true
    }

    async fn run(&self, context: &CallContext) -> Result<ToolResult> {
        let library = context.host.library()?;
        let Self { name, file } = self.clone();
        let text = match file.filter(|file| !file.is_empty()) {
            Some(file) => blocking(move || library.skill_file(&name, &file)).await?,
            None => {
                let skill = blocking(move || library.load_skill(&name, "", Invoker::Model)).await?;
                finish_skill(context.host, skill).await?
            }
        };
        Ok(ToolResult::new(CallStatus::Done, clip(&text, MAX_CHARS)))
    }
}
