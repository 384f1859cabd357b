//! `apply_patch`: changes to several files, in the form that OpenAI's models write.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use serde::Deserialize;

use super::change::{self, Change};
use super::seen::Extent;
use super::{Entry, Job, Tool, clip, parse};
use crate::event::ToolResult;
use crate::files;
use crate::safety::policy::Need;
use crate::settings::Toolkit;

pub(super) const ENTRY: Entry = Entry {
    name: "apply_patch",
    description: "Change files with a patch between `*** Begin Patch` and `*** End Patch`. Each file starts with \
        `*** Add File: PATH` (then + lines), `*** Delete File: PATH`, or `*** Update File: PATH` (then an optional \
        `*** Move to: PATH`, and hunks). A hunk starts with `@@` and, optionally, a line above it such as a function's \
        head; its lines start with a space, - or +. Give three lines of context.",
    parameters: &[("input", "string", "")],
    parse: parse::<Patch>,
    variant: Some((Toolkit::Openai, &["write", "edit"])),
};

#[derive(Deserialize)]
struct Patch {
    #[serde(alias = "patch")]
    input: String,
}

#[derive(Debug)]
pub(crate) enum Operation<'a> {
    Add(String),
    Delete,
    Update { target: Option<&'a str>, hunks: Vec<Hunk<'a>> },
}

#[derive(Debug, Default)]
pub(crate) struct Hunk<'a> {
    /// Lines to find first, each below the one before.
    anchors: Vec<&'a str>,
    /// Each with its sign.
    lines: Vec<(char, &'a str)>,
    is_at_end: bool,
}

pub(crate) fn operations(patch: &str) -> Result<Vec<(&str, Operation<'_>)>> {
    let mut all = Vec::new();
    let body = patch.trim().strip_prefix("*** Begin Patch").and_then(|rest| rest.strip_suffix("*** End Patch"));
    for line in body
        .context("a patch starts with *** Begin Patch and ends with *** End Patch")?
        .trim_end_matches(['\r', '\n'])
        .lines()
        .skip(1)
    {
        let heading = line.strip_prefix("*** ").map(|rest| rest.split_once(':').unwrap_or((rest, "")));
        match (heading.map(|(word, path)| (word.trim(), path.trim())), all.last_mut()) {
            (Some(("Add File", path)), _) => all.push((path, Operation::Add(String::new()))),
            (Some(("Delete File", path)), _) => all.push((path, Operation::Delete)),
            (Some(("Update File", path)), _) => all.push((path, Operation::Update { target: None, hunks: Vec::new() })),
            (Some(("Move to", path)), Some((_, Operation::Update { target, .. }))) => *target = Some(path),
            (Some(("End of File", _)), Some((_, Operation::Update { hunks, .. }))) => {
                hunks.last_mut().into_iter().for_each(|hunk| hunk.is_at_end = true);
            }
            (None, Some((_, Operation::Add(text)))) if line.starts_with('+') => text.extend([&line[1..], "\n"]),
            (None, Some((_, Operation::Update { hunks, .. })))
                if line.is_empty() || line.starts_with([' ', '+', '-', '@']) =>
            {
                if hunks.last().is_none_or(|hunk| line.starts_with('@') && !hunk.lines.is_empty()) {
                    hunks.push(Hunk::default());
                }
                let Some(hunk) = hunks.last_mut() else { continue };
                match line.chars().next() {
                    Some('@') => {
                        hunk.anchors.extend(Some(line.trim_start_matches('@').trim()).filter(|it| !it.is_empty()))
                    }
                    sign => hunk.lines.push((sign.unwrap_or(' '), line.get(1..).unwrap_or_default())),
                }
            }
            _ if line.trim().is_empty() => {}
            _ => bail!("this line of the patch is out of place: {}", clip(line, 200)),
        }
    }
    ensure!(!all.is_empty(), "the patch names no file");
    Ok(all)
}

/// The first place from `start` on where `wanted` is, if need be with other blanks at the lines' ends.
fn locate(lines: &[&str], wanted: &[&str], start: usize, is_at_end: bool) -> Option<usize> {
    let last = lines.len().checked_sub(wanted.len())?;
    let ways: [fn(&str) -> &str; 3] = [|line| line.trim_end_matches(['\r', '\n']), str::trim_end, str::trim];
    let places = || if is_at_end { last.max(start)..=last } else { start..=last };
    ways.iter().find_map(|way| places().find(|at| lines[*at..].iter().zip(wanted).all(|(a, b)| way(a) == way(b))))
}

/// Lines that stay keep their bytes, and new ones end as their neighbours do.
pub(crate) fn revise(file: &str, hunks: &[Hunk]) -> Result<String> {
    let body = file.trim_start_matches('\u{feff}');
    let lines: Vec<_> = body.split_inclusive('\n').collect();
    let (mut text, mut done) = (String::new(), 0);
    for hunk in hunks {
        let mut start = done;
        for anchor in &hunk.anchors {
            start = locate(&lines, &[anchor], start, false)
                .with_context(|| format!("this line is not there: {anchor}"))?
                + 1;
        }
        let old: Vec<_> = hunk.lines.iter().filter(|(sign, _)| *sign != '+').map(|(_, line)| *line).collect();
        let is_at_end = hunk.is_at_end || old.is_empty() && hunk.anchors.is_empty();
        // Models often repeat the anchor as the first line of context.
        let start = if hunk.anchors.is_empty() || old.is_empty() { start } else { start - 1 };
        let at = locate(&lines, &old, start, is_at_end);
        let at =
            at.with_context(|| format!("these lines are not there; read it again:\n{}", clip(&old.join("\n"), 1000)))?;
        text.extend(lines[std::mem::replace(&mut done, at)..at].iter().copied());
        let near = lines[..lines.len().min(at + 1)].iter().rfind(|line| line.ends_with('\n'));
        let ending = if near.is_some_and(|line| line.ends_with("\r\n")) { "\r\n" } else { "\n" };
        for (sign, line) in &hunk.lines {
            match sign {
                '+' => text.extend([if text.is_empty() || text.ends_with('\n') { "" } else { ending }, line, ending]),
                ' ' => text += lines[done],
                _ => {}
            }
            done += usize::from(*sign != '+');
        }
    }
    text.extend(lines[done..].iter().copied());
    if !body.is_empty() && !body.ends_with('\n') {
        text.truncate(text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(&text).len());
    }
    Ok([&file[..file.len() - body.len()], &text].concat())
}

impl Patch {
    fn paths(&self) -> Result<Vec<&str>> {
        let mut paths = Vec::new();
        for (path, operation) in operations(&self.input)? {
            paths.push(path);
            paths.extend(if let Operation::Update { target, .. } = operation {
                target.filter(|it| *it != path)
            } else {
                None
            });
        }
        Ok(paths)
    }

    /// All are worked out before any is made, so a patch that does not fit changes nothing.
    fn changes(&self, job: &Job) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        for (path, operation) in operations(&self.input)? {
            let (mut moved, missing) = (None, || format!("{path} does not exist"));
            let extent = if matches!(operation, Operation::Update { .. }) { Extent::Hunks } else { Extent::Whole };
            let change = Change::plan(job, path, extent, |bytes| match operation {
                Operation::Add(text) => change::rewritten(&*job.host.mask()?, bytes, &text).map(Some),
                Operation::Delete => bytes.with_context(missing).map(|_| None),
                Operation::Update { target, hunks } => {
                    let text =
                        change::revised(&*job.host.mask()?, bytes.with_context(missing)?, |text| revise(text, &hunks));
                    let text = text.with_context(|| format!("nothing was changed: in {path}"))?;
                    moved = target.filter(|target| *target != path).map(|target| (target, text.clone()));
                    Ok(moved.is_none().then_some(text))
                }
            })?;
            if let Some((target, text)) = moved {
                let is_free = |bytes: Option<&[u8]>| {
                    bytes.is_none().then_some(Some(text)).with_context(|| format!("{target} exists"))
                };
                let mut arrival = Change::plan(job, target, Extent::Quoted, is_free)?;
                arrival.permissions = Some(files::open(&job.judged(path)?)?.metadata()?.permissions());
                changes.push(arrival);
            }
            changes.push(change);
        }
        Ok(changes)
    }
}

#[async_trait]
impl Tool for Patch {
    fn subject(&self) -> String {
        self.paths().unwrap_or_default().join(" ")
    }

    async fn need(&self, job: &Job) -> Result<Need> {
        let paths = self.paths()?.into_iter().map(|path| job.resolve(path)).collect::<Result<Vec<_>>>()?;
        ensure!(paths.iter().collect::<BTreeSet<_>>().len() == paths.len(), "the patch names a file twice");
        // Whether it fits would tell about a file that the agent may not read yet, so that error waits.
        let unplanned = || Need::Write(paths.into_iter().map(|path| (path, Default::default())).collect());
        Ok(self.changes(job).map_or_else(|_| unplanned(), Change::need))
    }

    async fn run(&self, job: &Job) -> Result<ToolResult> {
        Change::apply(self.changes(job)?, job).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patched(file: &str, hunks: &str) -> Result<String> {
        match &operations(&format!("*** Begin Patch\n*** Update File: f\n{hunks}*** End Patch"))?[..] {
            [(_, Operation::Update { hunks, .. })] => revise(file, hunks),
            other => bail!("{other:?}"),
        }
    }

    #[test]
    fn a_diff_of_any_two_files_turns_one_into_the_other_and_keeps_its_line_endings() {
        for seed in 0..500 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let [old, new] = [0, 1].map(|_| {
                (0..30).filter(|n| *n == 9 || rng.u8(..5) > 0).map(|n| format!("line {n}\n")).collect::<String>()
            });
            let diff = similar::TextDiff::from_lines(&old, &new).unified_diff().to_string();
            let hunks: String =
                diff.lines().map(|line| format!("{}\n", if line.starts_with('@') { "@@" } else { line })).collect();
            let (mark, ending, is_cut) = (["", "\u{feff}"][rng.usize(..2)], ["\n", "\r\n"][rng.usize(..2)], rng.bool());
            let saved =
                |text: &str| format!("{mark}{}", if is_cut { text.trim_end() } else { text }.replace('\n', ending));
            assert_eq!(patched(&saved(&old), &hunks).unwrap(), saved(&new), "seed {seed}");
        }
    }

    #[test]
    fn an_anchor_picks_among_equal_lines() {
        assert_eq!(patched("a:\n  x\nb:\n  x\n", "@@ b:\n-  x\n+  y\n").unwrap(), "a:\n  x\nb:\n  y\n");
        assert_eq!(patched("x\nx\n", "@@\n-x\n+y\n*** End of File\n").unwrap(), "x\ny\n");
    }

    #[test]
    fn junk_is_refused_or_keeps_the_lines_that_it_does_not_name() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..5000 {
            let pieces = ["@@", "@@ a", " a", "-a", "+é", "-b", " b", "", "*** End of File", "é"];
            let hunks: String =
                (0..rng.usize(..7)).map(|_| format!("{}\n", pieces[rng.usize(..pieces.len())])).collect();
            assert!(
                patched("a\nkeep\nb\na", &hunks).ok().is_none_or(|text| text.lines().any(|line| line == "keep")),
                "{hunks}"
            );
        }
    }
}
