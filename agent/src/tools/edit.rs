//! `edit`: one replacement in a file, leaving every other byte as it was.

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use similar::{Algorithm, capture_diff_slices};
use ws_log::event::ToolResult;
use ws_log::settings::Toolkit;

use super::change::{self, Change};
use super::seen::Extent;
use super::{CallContext, Rename, Tool, ToolDefinition, Variant, parse, schema};
use crate::safety::policy::Need;

pub(super) const EDIT: ToolDefinition = ToolDefinition {
    name: "edit",
    description: "Replace text that occurs exactly once in a file.",
    schema: schema::of::<Edit>,
    parse: parse::<Edit>,
    variant: None,
};

pub(super) const REPLACE: ToolDefinition = ToolDefinition {
    name: "replace",
    variant: Some(Variant {
        toolkit: Toolkit::Gemini,
        replaces: &["edit"],
        renames: &[
            Rename { field: "path", to: "file_path" },
            Rename { field: "old", to: "old_string" },
            Rename { field: "new", to: "new_string" },
        ],
    }),
    ..EDIT
};

#[derive(Deserialize, JsonSchema)]
struct Edit {
    #[serde(alias = "file_path")]
    path: String,
    #[serde(alias = "old_string")]
    old: String,
    #[serde(alias = "new_string")]
    new: String,
}

impl Edit {
    fn change(&self, context: &CallContext) -> Result<Change> {
        Change::plan(context, &self.path, Extent::Quoted, |bytes| {
            let bytes = bytes.with_context(|| format!("{} does not exist", self.path))?;
            change::revised(&*context.host.mask()?, bytes, |text| replace(text, &self.old, &self.new)).map(Some)
        })
    }
}

#[async_trait]
impl Tool for Edit {
    fn subject(&self) -> String {
        self.path.clone()
    }

    async fn need(&self, context: &CallContext) -> Result<Need> {
        // Whether `old` occurs would tell about a file that the agent may not read yet, so that error waits.
        match self.change(context) {
            Ok(change) => Ok(Change::need(vec![change])),
            Err(_) => Ok(Change::need_without_diffs(vec![context.resolve(&self.path)?])),
        }
    }

    async fn run(&self, context: &CallContext) -> Result<ToolResult> {
        Change::apply(vec![self.change(context)?], context).await
    }
}

/// Line endings do not count when matching. Lines that stay keep theirs, and new ones follow their neighbours.
fn replace(file: &str, old: &str, new: &str) -> Result<String> {
    let [text, old, new] = [file, old, new].map(|text| text.replace("\r\n", "\n"));
    ensure!(!old.is_empty(), "old is empty; write creates a file");
    let Some(start) = text.find(&old) else { bail!("old does not occur in the file; read it again") };
    ensure!(text.rfind(&old) == Some(start), "old occurs more than once; include more of its surroundings");

    let edited = [&text[..start], &new, &text[start + old.len()..]].concat();
    let before: Vec<_> = text.split('\n').collect();
    let after: Vec<_> = edited.split('\n').collect();
    let first = text[..start].matches('\n').count();
    let old_end = first + old.matches('\n').count() + 1;
    let new_end = first + new.matches('\n').count() + 1;

    // Each line of the result takes its ending from the line of the file whose number is here.
    let mut sources: Vec<usize> = (0..first).collect();
    for step in capture_diff_slices(Algorithm::Myers, &before[first..old_end], &after[first..new_end]) {
        let replaced = step.old_range();
        for offset in 0..step.new_range().len() {
            sources.push(first + replaced.start + offset.min(replaced.len().saturating_sub(1)));
        }
    }
    sources.extend(old_end..before.len());

    let endings = line_endings(file);
    let mut result = String::new();
    for (number, line) in after.iter().enumerate() {
        result += line;
        if number + 1 < after.len() {
            result += endings.get(sources[number]).or(endings.last()).unwrap_or(&"\n");
        }
    }
    Ok(result)
}

fn line_endings(file: &str) -> Vec<&'static str> {
    let ended_lines = file.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    ended_lines.map(|line| if line.ends_with("\r\n") { "\r\n" } else { "\n" }).collect()
}

#[cfg(test)]
mod tests {
    use super::replace;

    #[test]
    fn only_the_edited_line_changes_whatever_the_endings() {
        for seed in 0..500 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut lines: Vec<_> =
                (0..8).map(|n| format!("line {n}{}", if rng.bool() { "\r\n" } else { "\n" })).collect();
            let bom = if rng.bool() { "\u{feff}" } else { "" };
            let last = if rng.bool() { "end" } else { "" };
            let file = format!("{bom}{}{last}", lines.concat());
            let n = rng.usize(..6);
            let old = format!("line {n}\nline {}\nline {}", n + 1, n + 2);
            let new = if rng.bool() {
                lines.remove(n + 1);
                format!("line {n}\nline {}", n + 2)
            } else {
                lines[n + 1] = lines[n + 1].replace("line", "changed");
                format!("line {n}\nchanged {}\nline {}", n + 1, n + 2)
            };
            assert_eq!(replace(&file, &old, &new).unwrap(), format!("{bom}{}{last}", lines.concat()), "seed {seed}");
        }
    }

    #[test]
    fn an_ambiguous_or_missing_match_is_refused() {
        assert!(replace("aaa", "aa", "b").unwrap_err().to_string().contains("more than once"));
        assert!(replace("abc", "x", "b").unwrap_err().to_string().contains("does not occur"));
    }
}
