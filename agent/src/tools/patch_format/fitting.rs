//! Finding where each hunk belongs in a text, and making the changes.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use ws_log::clip;

use super::{Hunk, Line};
use crate::tools::near_miss::typed_as;

/// Ways to compare a line of the file with one of the patch, from the strictest.
const COMPARISONS: [fn(&str, &str) -> bool; 4] = [
    |line, wanted| line.trim_end_matches(['\r', '\n']) == wanted,
    |line, wanted| line.trim_end() == wanted.trim_end(),
    |line, wanted| line.trim() == wanted.trim(),
    |line, wanted| line.trim().chars().map(typed_as).eq(wanted.trim().chars().map(typed_as)),
];

/// The places from `start` on where `wanted` is, by the strictest comparison that finds any.
fn places(lines: &[&str], wanted: &[&str], start: usize) -> Vec<usize> {
    let Some(last) = lines.len().checked_sub(wanted.len()) else { return Vec::new() };
    for is_same in COMPARISONS {
        let fits = |at: &usize| lines[*at..].iter().zip(wanted).all(|(line, wanted)| is_same(line, wanted));
        let found: Vec<_> = (start..=last).filter(fits).collect();
        if !found.is_empty() {
            return found;
        }
    }
    Vec::new()
}

/// Models shorten an anchor, as in `def run` for `def run(self):`.
fn locate_anchor(lines: &[&str], anchor: &str, start: usize) -> Option<usize> {
    let goes_on_a_word = |rest: &str| rest.starts_with(|next: char| next.is_alphanumeric() || next == '_');
    let has_it = |at: &usize| lines[*at].split_once(anchor).is_some_and(|(_, rest)| !goes_on_a_word(rest));
    places(lines, &[anchor], start).first().copied().or_else(|| (start..lines.len()).find(has_it))
}

/// Where a hunk's lines are. That is at `next` or below, unless they are in just one place above.
fn locate_hunk(lines: &[&str], hunk: &Hunk, next: usize) -> Result<usize> {
    let old = hunk.old_lines();
    let missing = || format!("these lines are not there; read it again:\n{}", clip(&old.join("\n"), 1000));
    if let Some(range) = hunk.range.filter(|_| !hunk.is_at_end) {
        if old.is_empty() {
            let after = if range.old_count == 0 { range.start } else { range.start.saturating_sub(1) };
            return Ok(after.min(lines.len()));
        }
        // A place that an earlier hunk has passed is taken only if the numbers name it, or there is no other.
        let distance = |at: &usize| (at + 1).abs_diff(range.start);
        let rank = |at: &usize| (distance(at) > 0 && *at < next, distance(at));
        return places(lines, &old, 0).into_iter().min_by_key(rank).with_context(missing);
    }
    let mut start = next;
    for (index, anchor) in hunk.anchors.iter().enumerate() {
        // Each hunk in a function may name that function's head again.
        let above = || if index == 0 { (0..next).rfind(|at| lines[*at].trim() == *anchor) } else { None };
        let at = locate_anchor(lines, anchor, start).or_else(above);
        start = at.with_context(|| format!("this line is not there: {anchor}"))? + 1;
    }
    // Models often repeat the anchor as the first line of context.
    if !hunk.anchors.is_empty() && !old.is_empty() {
        start -= 1;
    }
    if hunk.is_at_end || (old.is_empty() && hunk.anchors.is_empty()) {
        start = start.max(lines.len().saturating_sub(old.len()));
    }
    let found = places(lines, &old, start);
    if let Some(at) = found.iter().find(|at| **at >= next).or(found.first()) {
        return Ok(*at);
    }
    match places(lines, &old, 0)[..] {
        [only] if hunk.anchors.is_empty() => Ok(only),
        _ => bail!(missing()),
    }
}

/// Lines that stay keep their bytes, and new ones end as their neighbours do.
pub fn revise(file: &str, hunks: &[Hunk]) -> Result<String> {
    let body = file.trim_start_matches('\u{feff}');
    let byte_order_mark = &file[..file.len() - body.len()];
    let lines: Vec<_> = body.split_inclusive('\n').collect();
    let mut removed = BTreeSet::new();
    let mut added_above = BTreeMap::<usize, String>::new();
    let mut ends_with_break = body.is_empty() || body.ends_with('\n');
    let mut next = 0;
    for hunk in hunks {
        next = locate_hunk(&lines, hunk, if hunk.starts_from_top { 0 } else { next })?;
        let ending = ending_near(&lines, next);
        ends_with_break = hunk.ends_with_break.unwrap_or(ends_with_break);
        for line in &hunk.lines {
            match line {
                Line::Added(added) => added_above.entry(next).or_default().extend([*added, ending]),
                Line::Kept(_) | Line::Blank => next += 1,
                Line::Removed(text) => {
                    ensure!(removed.insert(next), "two hunks change the same line: {}", clip(text, 200));
                    next += 1;
                }
            }
        }
    }
    let mut text = String::new();
    for number in 0..=lines.len() {
        text += added_above.get(&number).map_or("", String::as_str);
        if let Some(line) = lines.get(number).filter(|_| !removed.contains(&number)) {
            text += line;
            if !line.ends_with('\n') {
                text += ending_near(&lines, number);
            }
        }
    }
    if !ends_with_break {
        text.truncate(text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(&text).len());
    }
    Ok(format!("{byte_order_mark}{text}"))
}

fn ending_near(lines: &[&str], at: usize) -> &'static str {
    let neighbour = lines[..lines.len().min(at + 1)].iter().rfind(|line| line.ends_with('\n'));
    if neighbour.is_some_and(|line| line.ends_with("\r\n")) { "\r\n" } else { "\n" }
}
