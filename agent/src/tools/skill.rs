//! `skill`: loading one of the skills that the system prompt lists.

use anyhow::Result;
use async_trait::async_trait;
use serde::Deserialize;

use super::{Entry, Job, Tool, blocking, clip, parse};
use crate::event::{Ending, ToolResult};
use crate::safety::policy::Need;

pub const ENTRY: Entry = Entry {
    name: "skill",
    description: "Load a skill's instructions.",
    parameters: &[("name", "string", ""), ("file?", "string", "another of its files")],
    parse: parse::<Load>,
    variant: None,
};

const MAX_CHARS: usize = 100_000;

#[derive(Clone, Deserialize)]
struct Load {
    name: String,
    file: Option<String>,
}

#[async_trait]
impl Tool for Load {
    fn subject(&self) -> String {
        format!("{} {}", self.name, self.file.as_deref().unwrap_or_default()).trim_end().into()
    }

    async fn need(&self, _: &Job) -> Result<Need> {
        Ok(Need::Nothing)
    }

    fn is_resumable(&self) -> bool {
        true
    }

    async fn run(&self, job: &Job) -> Result<ToolResult> {
        let (library, Self { name, file }) = (job.host.library()?, self.clone());
        let text = blocking(move || library.load_skill(&name, file.as_deref().filter(|file| !file.is_empty()))).await?;
        Ok(ToolResult::new(Ending::Done, clip(&text, MAX_CHARS)))
    }
}
