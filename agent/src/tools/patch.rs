//! `apply_patch`: changes to several files, in the form that OpenAI's models write.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use ws_log::event::ToolResult;
use ws_log::settings::Toolkit;

use super::change::{self, Change};
use super::patch_format::{self, FilePatch, Operation};
use super::seen::Extent;
use super::{CallContext, Tool, ToolDefinition, Variant, parse, schema};
use crate::files;
use crate::safety::policy::Need;
use crate::safety::secrets::Mask;

pub(super) const APPLY_PATCH: ToolDefinition = ToolDefinition {
    name: "apply_patch",
    description: "Change files with a patch between `*** Begin Patch` and `*** End Patch`. Each file starts with \
        `*** Add File: PATH` (then + lines), `*** Delete File: PATH`, or `*** Update File: PATH` (then an optional \
        `*** Move to: PATH`, and hunks). A hunk starts with `@@` and, optionally, a line above it such as a function's \
        head; its lines start with a space, - or +. Give three lines of context.",
    schema: schema::of::<Patch>,
    parse: parse::<Patch>,
    variant: Some(Variant { toolkit: Toolkit::Openai, replaces: &["write", "edit"], renames: &[] }),
};

#[derive(Deserialize, JsonSchema)]
struct Patch {
    #[serde(alias = "patch")]
    input: String,
}

impl Patch {
    fn paths(&self) -> Result<Vec<&str>> {
        let mut paths = Vec::new();
        for file in patch_format::parse(&self.input)? {
            paths.push(file.path);
            if let Some(target) = file.target() {
                paths.push(target);
            }
        }
        Ok(paths)
    }

    /// All are worked out before any is made, so a patch that does not fit changes nothing.
    fn changes(&self, context: &CallContext) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        for file in patch_format::parse(&self.input)? {
            let path = file.path;
            let extent = if matches!(file.operation, Operation::Update { .. }) { Extent::Hunks } else { Extent::Whole };
            let mut moved = None;
            let change = Change::plan(context, path, extent, |before| {
                let after = patched(&file, before, &*context.host.mask()?)?;
                if file.target().is_none() {
                    return Ok(after);
                }
                // The new bytes go to the target, and this file is deleted.
                moved = after;
                Ok(None)
            })?;
            if let Some(target) = file.target() {
                let mut arrival = Change::plan(context, target, Extent::Quoted, |before| {
                    ensure!(before.is_none(), "{target} exists");
                    Ok(moved)
                })?;
                arrival.permissions = Some(files::open(&context.judged(path)?)?.metadata()?.permissions());
                changes.push(arrival);
            }
            changes.push(change);
        }
        Ok(changes)
    }
}

/// The bytes that a file has after its part of the patch, or `None` if that deletes it.
fn patched(file: &FilePatch, before: Option<&[u8]>, mask: &Mask) -> Result<Option<Vec<u8>>> {
    let path = file.path;
    match (&file.operation, before) {
        (Operation::Add(text), _) => change::rewritten(mask, before, text).map(Some),
        (_, None) => bail!("{path} does not exist"),
        (Operation::Delete, Some(_)) => Ok(None),
        (Operation::Update { hunks, .. }, Some(before)) => {
            let after = change::revised(mask, before, |text| patch_format::revise(text, hunks));
            after.map(Some).with_context(|| format!("nothing was changed: in {path}"))
        }
    }
}

#[async_trait]
impl Tool for Patch {
    fn subject(&self) -> String {
        self.paths().unwrap_or_default().join(" ")
    }

    async fn need(&self, context: &CallContext) -> Result<Need> {
        let paths = self.paths()?.into_iter().map(|path| context.resolve(path)).collect::<Result<Vec<_>>>()?;
        ensure!(paths.iter().collect::<BTreeSet<_>>().len() == paths.len(), "the patch names a file twice");
        // Whether it fits would tell about a file that the agent may not read yet, so that error waits.
        match self.changes(context) {
            Ok(changes) => Ok(Change::need(changes)),
            Err(_) => Ok(Change::need_without_diffs(paths)),
        }
    }

    async fn run(&self, context: &CallContext) -> Result<ToolResult> {
        Change::apply(self.changes(context)?, context).await
    }
}
