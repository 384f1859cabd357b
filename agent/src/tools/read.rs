//! `read`: numbered lines of a file.

use anyhow::{Context, Result};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use ws_log::event::{CallStatus, ToolResult};
use ws_log::settings::Toolkit;

use super::{CallContext, Tool, ToolDefinition, Variant, blocking, count, near_miss, parse, schema};
use crate::files::{DEFAULT_LINES, image, numbered_lines};
use crate::safety::policy::Need;

pub(super) const READ: ToolDefinition = ToolDefinition {
    name: "read",
    description: "Read a text file, with line numbers, or look at an image.",
    schema: schema::of::<Read>,
    parse: parse::<Read>,
    variant: None,
};

pub(super) const READ_FILE: ToolDefinition = ToolDefinition {
    name: "read_file",
    schema: schema::of::<ReadFile>,
    parse: |arguments| Ok(Box::new(Read::from(serde_json::from_str::<ReadFile>(arguments)?))),
    variant: Some(Variant { toolkit: Toolkit::Gemini, replaces: &["read"], renames: &[] }),
    ..READ
};

#[derive(Deserialize, JsonSchema)]
struct Read {
    #[serde(alias = "file_path")]
    path: String,
    /// first line, from 1
    #[serde(alias = "start_line")]
    offset: Option<usize>,
    /// lines
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
struct ReadFile {
    #[serde(alias = "path")]
    file_path: String,
    /// from 1
    #[serde(alias = "offset")]
    start_line: Option<usize>,
    /// lines
    limit: Option<usize>,
}

impl From<ReadFile> for Read {
    fn from(ReadFile { file_path, start_line, limit }: ReadFile) -> Self {
        Self { path: file_path, offset: start_line, limit }
    }
}

#[async_trait]
impl Tool for Read {
    fn subject(&self) -> String {
        self.path.clone()
    }

    async fn need(&self, context: &CallContext) -> Result<Need> {
        Ok(Need::Read(context.resolve(&self.path)?))
    }

    fn is_resumable(&self) -> bool {
        true
    }

    async fn run(&self, context: &CallContext) -> Result<ToolResult> {
        near_miss::ensure_exists(context, &self.path).await?;
        let path = context.judged(&self.path)?;
        let first = self.offset.unwrap_or(1).max(1);
        let limit = self.limit.unwrap_or(DEFAULT_LINES);
        let seen = context.host.seen_files()?;
        let read = move || {
            if let Some(image) = image::read(&path)? {
                let result = ToolResult::new(CallStatus::Done, "[An image.]");
                return Ok(ToolResult { remark: "image".into(), images: vec![image], ..result });
            }
            seen.remember_as_it_is(&path);
            let lines = numbered_lines(&path, first, limit)?;
            Ok(ToolResult { remark: count(lines.count, "line"), ..ToolResult::new(CallStatus::Done, lines.text) })
        };
        blocking(read).await.with_context(|| format!("cannot read {}", self.path))
    }
}
