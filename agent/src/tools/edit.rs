//! `edit`: replacements in a file, leaving every other byte as it was.

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use ws_log::event::ToolResult;
use ws_log::settings::Toolkit;

use super::change::{self, Change};
use super::seen::Extent;
use super::{CallContext, Rename, Tool, ToolDefinition, Variant, encoding, near_miss, parse, schema};
use crate::safety::policy::Need;

pub(super) const EDIT: ToolDefinition = ToolDefinition {
    name: "edit",
    description: "Replace text in a file. It must occur exactly once, unless replace_all is set.",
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

const MAX_RESULT_BYTES: usize = 64 << 20;

#[derive(Deserialize, JsonSchema)]
struct Edit {
    #[serde(alias = "file_path")]
    path: String,
    #[serde(alias = "old_string", alias = "oldString", alias = "oldText")]
    old: Option<String>,
    #[serde(alias = "new_string", alias = "newString", alias = "newText")]
    new: Option<String>,
    /// several, made in order
    #[serde(default, deserialize_with = "list_or_its_json")]
    #[schemars(with = "Option<Vec<Replacement>>")]
    edits: Vec<Replacement>,
    #[serde(alias = "replaceAll", alias = "allow_multiple")]
    replace_all: Option<bool>,
}

#[derive(Clone, Deserialize, JsonSchema)]
struct Replacement {
    #[serde(alias = "old_string", alias = "oldString", alias = "oldText")]
    old: String,
    #[serde(alias = "new_string", alias = "newString", alias = "newText")]
    new: String,
    #[serde(alias = "replaceAll")]
    #[schemars(skip)]
    replace_all: Option<bool>,
}

/// Some models send a list as the text of its JSON.
fn list_or_its_json<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Replacement>, D::Error> {
    let list = match Value::deserialize(deserializer)? {
        Value::Null => Ok(Vec::new()),
        Value::String(text) => serde_json::from_str(&text),
        other => serde_json::from_value(other),
    };
    list.map_err(serde::de::Error::custom)
}

impl Edit {
    fn replacements(&self) -> Result<Vec<Replacement>> {
        let mut all = self.edits.clone();
        // A model that has to fill in every argument leaves these two empty beside a list.
        let is_blank = |text: &Option<String>| text.as_ref().is_none_or(String::is_empty);
        if all.is_empty() || !is_blank(&self.old) || !is_blank(&self.new) {
            let (old, new) = self.old.clone().zip(self.new.clone()).context("give both old and new, or edits")?;
            if !all.iter().any(|listed| listed.old == old && listed.new == new) {
                all.insert(0, Replacement { old, new, replace_all: None });
            }
        }
        for replacement in &mut all {
            replacement.replace_all = replacement.replace_all.or(self.replace_all);
        }
        Ok(all)
    }

    fn change(&self, context: &CallContext) -> Result<Change> {
        let replacements = self.replacements()?;
        // Replacing all would also reach text that someone else has added since the agent looked.
        let replaces_all = replacements.iter().any(|replacement| replacement.replace_all == Some(true));
        let extent = if replaces_all { Extent::Hunks } else { Extent::Quoted };
        Change::plan(context, &self.path, extent, |bytes| {
            let bytes = bytes.with_context(|| format!("{} does not exist", self.path))?;
            change::revised(&*context.host.mask()?, bytes, |text| replace_each(text, &replacements)).map(Some)
        })
    }
}

#[async_trait]
impl Tool for Edit {
    fn subject(&self) -> String {
        self.path.clone()
    }

    async fn need(&self, context: &CallContext) -> Result<Need> {
        self.replacements()?;
        // Whether `old` occurs would tell about a file that the agent may not read yet, so that error waits.
        match self.change(context) {
            Ok(change) => Ok(Change::need(vec![change])),
            Err(_) => Ok(Change::need_without_diffs(vec![context.resolve(&self.path)?])),
        }
    }

    async fn run(&self, context: &CallContext) -> Result<ToolResult> {
        near_miss::ensure_exists(context, &self.path).await?;
        Change::apply(vec![self.change(context)?], context).await
    }
}

/// Each replacement works on the result of those before it.
fn replace_each(file: &str, replacements: &[Replacement]) -> Result<String> {
    let mut text = file.to_owned();
    for (index, replacement) in replacements.iter().enumerate() {
        text = match replace(&text, replacement) {
            Err(error) if replacements.len() > 1 => bail!("nothing was changed: in edit {}, {error}", index + 1),
            replaced => replaced?,
        };
    }
    Ok(text)
}

/// Line endings do not count when matching. Lines that stay keep theirs, and new ones follow their neighbours.
fn replace(file: &str, replacement: &Replacement) -> Result<String> {
    let [text, old, new] = [file, &replacement.old, &replacement.new].map(|text| text.replace("\r\n", "\n"));
    ensure!(!old.is_empty(), "old is empty; write creates a file");
    let Some(first) = text.find(&old) else { bail!("old does not occur in the file; read it again") };
    ensure!(
        replacement.replace_all == Some(true) || text.rfind(&old) == Some(first),
        "old occurs more than once; include more of its surroundings, or set replace_all"
    );
    let growth = text.matches(&old).count().saturating_mul(new.len().saturating_sub(old.len()));
    ensure!(text.len().saturating_add(growth) <= MAX_RESULT_BYTES, "the file would be larger than 64 MiB");

    let endings = line_endings(file);
    let ending_of = |line: usize| *endings.get(line).or(endings.last()).unwrap_or(&"\n");
    let sources = source_lines(&old, &new);
    let mut result = String::new();
    let mut line = 0;
    for (index, kept) in text.split(&old).enumerate() {
        if index > 0 {
            push_lines(&mut result, &new, |offset| ending_of(line + sources[offset]));
            line += old.matches('\n').count();
        }
        push_lines(&mut result, kept, |offset| ending_of(line + offset));
        line += kept.matches('\n').count();
    }
    Ok(result)
}

/// For each line of `new`, the line of `old` that it takes its ending from.
fn source_lines(old: &str, new: &str) -> Vec<usize> {
    let [old, new] = [old, new].map(|text| text.split('\n').collect::<Vec<_>>());
    let mut sources = Vec::new();
    for step in encoding::compare(&old, &new) {
        let replaced = step.old_range();
        for offset in 0..step.new_range().len() {
            sources.push(replaced.start + offset.min(replaced.len().saturating_sub(1)));
        }
    }
    sources
}

fn push_lines(result: &mut String, text: &str, ending_of: impl Fn(usize) -> &'static str) {
    for (index, line) in text.split('\n').enumerate() {
        if index > 0 {
            result.push_str(ending_of(index - 1));
        }
        result.push_str(line);
    }
}

fn line_endings(file: &str) -> Vec<&'static str> {
    let ended_lines = file.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    ended_lines.map(|line| if line.ends_with("\r\n") { "\r\n" } else { "\n" }).collect()
}

#[cfg(test)]
mod tests {
    use super::Replacement;

    fn replace(file: &str, old: &str, new: &str) -> anyhow::Result<String> {
        super::replace(file, &Replacement { old: old.into(), new: new.into(), replace_all: None })
    }

    #[test]
    fn replacing_all_leaves_every_line_its_own_ending() {
        for seed in 0..500 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let pieces: String = (0..20).map(|_| ["ab", "a", "b", "é", "\n", "\r\n"][rng.usize(..6)]).collect();
            let file = format!("{pieces}ab");
            let all = Replacement { old: "ab".into(), new: "abab".into(), replace_all: Some(true) };
            assert_eq!(super::replace(&file, &all).unwrap(), file.replace("ab", "abab"), "seed {seed}");
        }
    }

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
