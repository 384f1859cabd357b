//! `remember`: a line in the project's memory file, which every later conversation starts with.

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use ws_log::event::{CallStatus, ToolResult};

use super::{CallContext, Tool, ToolDefinition, parse, schema};
use crate::files::{diff_between, paths, read_text};
use crate::safety::policy::Need;

pub(super) const REMEMBER: ToolDefinition = ToolDefinition {
    name: "remember",
    description: "Keep one lasting fact about this project or the user's wishes, for later conversations.",
    schema: schema::of::<Remember>,
    parse: parse::<Remember>,
    variant: None,
};

const MAX_BYTES: usize = 16 << 10;

#[derive(Deserialize, JsonSchema)]
struct Remember {
    text: String,
    /// part of a line to take out
    replaces: Option<String>,
}

#[async_trait]
impl Tool for Remember {
    fn subject(&self) -> String {
        self.text.clone()
    }

    async fn need(&self, _: &CallContext) -> Result<Need> {
        Ok(Need::Remember)
    }

    async fn run(&self, context: &CallContext) -> Result<ToolResult> {
        let path = context.host.library()?.memory;
        let before = read_text(&path)?.unwrap_or_default();
        let mut lines: Vec<String> = before.lines().map(Into::into).collect();
        if let Some(part) = self.replaces.as_deref().map(str::trim).filter(|part| !part.is_empty()) {
            let found = lines.extract_if(.., |line| line.contains(part)).count();
            ensure!(found == 1, "replaces has to match one line, and it matches {found}");
        }
        let text = context.host.mask()?.text(&self.text).into_owned();
        let words: Vec<_> = text.split_whitespace().collect();
        let entry = format!("- {}", words.join(" "));
        if !words.is_empty() && !before.lines().any(|line| line == entry) {
            lines.push(entry);
        }
        let after = lines.join("\n") + "\n";
        ensure!(after.len() <= MAX_BYTES.max(before.len()), "the memory is full; replace a line");
        ws_sys::files::private_folder(path.parent().unwrap_or(&path))?;
        let real = paths::resolve(&context.policy.place.cwd, &path)?;
        ws_sys::files::write_atomically(&real, after.as_bytes()).context("cannot write the memory")?;
        let diffs = vec![diff_between(&context.policy.place.cwd, &path, &before, &after)];
        Ok(ToolResult { diffs, ..ToolResult::new(CallStatus::Done, "Noted.") })
    }
}
