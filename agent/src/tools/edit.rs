//! `edit`: one replacement in a file, leaving every other byte as it was.

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use serde::Deserialize;

use super::change::{self, Change};
use super::seen::Extent;
use super::{Entry, Job, Tool, parse};
use crate::event::ToolResult;
use crate::safety::policy::Need;
use crate::settings::Toolkit;

pub const ENTRY: Entry = Entry {
    name: "edit",
    description: "Replace text that occurs exactly once in a file.",
    parameters: &[("path", "string", ""), ("old", "string", ""), ("new", "string", "")],
    parse: parse::<Edit>,
    variant: None,
};

pub const REPLACE: Entry = Entry {
    name: "replace",
    parameters: &[("file_path", "string", ""), ("old_string", "string", ""), ("new_string", "string", "")],
    variant: Some((Toolkit::Gemini, &["edit"])),
    ..ENTRY
};

#[derive(Deserialize)]
struct Edit {
    #[serde(alias = "file_path")]
    path: String,
    #[serde(alias = "old_string")]
    old: String,
    #[serde(alias = "new_string")]
    new: String,
}

impl Edit {
    fn change(&self, job: &Job) -> Result<Change> {
        Change::plan(job, &self.path, Extent::Quoted, |bytes| {
            let bytes = bytes.with_context(|| format!("{} does not exist", self.path))?;
            change::revised(&*job.host.mask()?, bytes, |text| replace(text, &self.old, &self.new)).map(Some)
        })
    }
}

#[async_trait]
impl Tool for Edit {
    fn subject(&self) -> String {
        self.path.clone()
    }

    async fn need(&self, job: &Job) -> Result<Need> {
        // Whether `old` occurs would tell about a file that the agent may not read yet, so that error waits.
        let unplanned = || Ok(Need::Write(vec![(job.resolve(&self.path)?, Default::default())]));
        self.change(job).map(|change| Change::need(vec![change])).or_else(|_| unplanned())
    }

    async fn run(&self, job: &Job) -> Result<ToolResult> {
        Change::apply(vec![self.change(job)?], job).await
    }
}

/// Line endings do not count when matching. Lines that stay keep theirs, and new ones follow their neighbours.
fn replace(file: &str, old: &str, new: &str) -> Result<String> {
    let [text, old, new] = [file, old, new].map(|text| text.replace("\r\n", "\n"));
    ensure!(!old.is_empty(), "old is empty; write creates a file");
    let Some(start) = text.find(&old) else { bail!("old does not occur in the file; read it again") };
    ensure!(text.rfind(&old) == Some(start), "old occurs more than once; include more of its surroundings");

    let ending = |line: &str| if line.ends_with("\r\n") { "\r\n" } else { "\n" };
    let endings: Vec<_> = file.split_inclusive('\n').filter(|line| line.ends_with('\n')).map(ending).collect();
    let edited = [&text[..start], &new, &text[start + old.len()..]].concat();
    let (before, after): (Vec<_>, Vec<_>) = (text.split('\n').collect(), edited.split('\n').collect());
    let mut sources = vec![0; after.len()];
    let first = text[..start].matches('\n').count();
    let (old_end, new_end) = (first + old.matches('\n').count() + 1, first + new.matches('\n').count() + 1);
    (0..first).for_each(|line| sources[line] = line);
    (new_end..after.len()).for_each(|line| sources[line] = line - new_end + old_end);
    for step in similar::capture_diff_slices(similar::Algorithm::Myers, &before[first..old_end], &after[first..new_end])
    {
        let from = step.old_range();
        for (offset, line) in step.new_range().enumerate() {
            sources[first + line] = first + from.start + offset.min(from.len().saturating_sub(1));
        }
    }
    let ending_of = |line: usize| *endings.get(sources[line]).or(endings.last()).unwrap_or(&"\n");
    Ok(after
        .iter()
        .enumerate()
        .flat_map(|(line, text)| [*text, if line + 1 < after.len() { ending_of(line) } else { "" }])
        .collect())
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
            let (bom, last) = (if rng.bool() { "\u{feff}" } else { "" }, if rng.bool() { "end" } else { "" });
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
