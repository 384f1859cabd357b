//! `apply_patch`: changes to several files, in the form that OpenAI's models write.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use ws_log::event::ToolResult;
use ws_log::settings::Toolkit;

use super::change::{self, Change};
use super::patch_format::{self, FilePatch, Operation};
use super::seen::Extent;
use super::{CallContext, Tool, ToolDefinition, Variant, clip, near_miss, patch_in_shell, schema};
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
    parse: |arguments| {
        // A model that knows the tool as one of free text sends the patch with no JSON around it.
        let input = if arguments.trim_start().starts_with('{') {
            serde_json::from_str::<Patch>(arguments)?.input
        } else {
            serde_json::from_str(arguments).unwrap_or_else(|_| arguments.to_owned())
        };
        Ok(Box::new(Patch::unwrapped(input)))
    },
    variant: Some(Variant { toolkit: Toolkit::Openai, replaces: &["write", "edit"], renames: &[] }),
};

#[derive(Default, Deserialize, JsonSchema)]
pub(super) struct Patch {
    #[serde(alias = "patch", alias = "diff", alias = "patchText", alias = "patch_text")]
    pub input: String,
    /// The patch's paths start in this folder.
    #[serde(skip)]
    pub folder: PathBuf,
    /// What followed the patch in a command line.
    #[serde(skip)]
    pub not_run: String,
}

impl Patch {
    /// A whole command line can come as the tool's input too.
    fn unwrapped(input: String) -> Self {
        patch_in_shell::find(&input).unwrap_or_else(|| Self { input, ..Self::default() })
    }

    fn in_folder(&self, path: &str) -> String {
        self.folder.join(path).to_string_lossy().into_owned()
    }

    fn paths(&self) -> Result<Vec<String>> {
        let mut paths = Vec::new();
        for file in patch_format::parse(&self.input)? {
            paths.push(self.in_folder(&file.path));
            if let Some(target) = file.target() {
                paths.push(self.in_folder(target));
            }
        }
        Ok(paths)
    }

    /// All are worked out before any is made, so a patch that does not fit changes nothing.
    fn changes(&self, context: &CallContext) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        for file in patch_format::parse(&self.input)? {
            let path = &self.in_folder(&file.path);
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
                let mut arrival = Change::plan(context, &self.in_folder(target), Extent::Quoted, |before| {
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
    let path = &file.path;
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
        let paths = self.paths()?.iter().map(|path| context.resolve(path)).collect::<Result<Vec<_>>>()?;
        ensure!(paths.iter().collect::<BTreeSet<_>>().len() == paths.len(), "the patch names a file twice");
        // Whether it fits would tell about a file that the agent may not read yet, so that error waits.
        match self.changes(context) {
            Ok(changes) => Ok(Change::need(changes)),
            Err(_) => Ok(Change::need_without_diffs(paths)),
        }
    }

    async fn run(&self, context: &CallContext) -> Result<ToolResult> {
        for file in patch_format::parse(&self.input)? {
            if !matches!(file.operation, Operation::Add(_)) {
                near_miss::ensure_exists(context, &self.in_folder(&file.path)).await?;
            }
        }
        let mut result = Change::apply(self.changes(context)?, context).await?;
        if !self.not_run.is_empty() {
            let rest = clip(&self.not_run, 300);
            result.output += &format!("\n[What followed the patch was not run; send it by itself: {rest}]");
        }
        Ok(result)
    }
}
