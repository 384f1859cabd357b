//! `write`: a whole file.

use anyhow::Result;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use ws_log::event::ToolResult;
use ws_log::settings::Toolkit;

use super::change::{self, Change};
use super::seen::Extent;
use super::{CallContext, Rename, Tool, ToolDefinition, Variant, parse, schema};
use crate::safety::policy::Need;

pub(super) const WRITE: ToolDefinition = ToolDefinition {
    name: "write",
    description: "Create or replace a file.",
    schema: schema::of::<Write>,
    parse: parse::<Write>,
    variant: None,
};

pub(super) const WRITE_FILE: ToolDefinition = ToolDefinition {
    name: "write_file",
    variant: Some(Variant {
        toolkit: Toolkit::Gemini,
        replaces: &["write"],
        renames: &[Rename { field: "path", to: "file_path" }],
    }),
    ..WRITE
};

#[derive(Deserialize, JsonSchema)]
struct Write {
    #[serde(alias = "file_path")]
    path: String,
    content: String,
}

impl Write {
    fn change(&self, context: &CallContext) -> Result<Change> {
        Change::plan(context, &self.path, Extent::Whole, |bytes| {
            change::rewritten(&*context.host.mask()?, bytes, &self.content).map(Some)
        })
    }
}

#[async_trait]
impl Tool for Write {
    fn subject(&self) -> String {
        self.path.clone()
    }

    async fn need(&self, context: &CallContext) -> Result<Need> {
        // An error would tell about a file that the agent may not read yet, so it waits.
        match self.change(context) {
            Ok(change) => Ok(Change::need(vec![change])),
            Err(_) => Ok(Change::need_without_diffs(vec![context.resolve(&self.path)?])),
        }
    }

    async fn run(&self, context: &CallContext) -> Result<ToolResult> {
        Change::apply(vec![self.change(context)?], context).await
    }
}
