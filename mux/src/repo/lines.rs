//! Putting two people's edits of one text together, line by line.
//!
//! Unlike git's merge, this takes edits to neighbouring lines. That is what a person and an agent make in one file.

use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

/// After this a diff gets coarser, which can only make more edits clash.
const DIFF_PATIENCE: Duration = Duration::from_millis(500);

#[derive(PartialEq)]
struct Edit<'a> {
    replaced: Range<usize>,
    lines: &'a [&'a [u8]],
}

pub fn is_text(bytes: &[u8]) -> bool {
    !bytes.iter().take(8000).any(|byte| *byte == 0)
}

fn lines_of(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|byte| *byte == b'\n').collect()
}

fn edits<'a>(base: &[&[u8]], changed: &'a [&'a [u8]]) -> Vec<Edit<'a>> {
    let deadline = Some(Instant::now() + DIFF_PATIENCE);
    let steps = similar::capture_diff_slices_deadline(Algorithm::Myers, base, changed, deadline);
    let mut edits = Vec::new();
    // Counted here, since the crate gives an insertion no dependable place in the old text.
    let mut position = 0;
    for step in steps {
        let replaced = position..position + step.old_range().len();
        position = replaced.end;
        if step.tag() != DiffTag::Equal {
            edits.push(Edit { replaced, lines: &changed[step.new_range()] });
        }
    }
    edits
}

/// Applies to `base` both the edits that made `one` and those that made `other`.
///
/// Returns `None` where they clash, or one of the three is no text.
pub fn merge(base: &[u8], one: &[u8], other: &[u8]) -> Option<Vec<u8>> {
    if !is_text(base) || !is_text(one) || !is_text(other) {
        return None;
    }
    let base = lines_of(base);
    let one = lines_of(one);
    let other = lines_of(other);
    let mut all = edits(&base, &one);
    all.extend(edits(&base, &other));
    all.sort_by_key(|edit| (edit.replaced.start, edit.replaced.end));
    all.dedup();
    let clashes = |pair: &[Edit]| pair[1].replaced.start < pair[0].replaced.end || pair[0].replaced == pair[1].replaced;
    if all.windows(2).any(clashes) {
        return None;
    }
    let mut merged: Vec<&[u8]> = Vec::new();
    let mut done = 0;
    for edit in all {
        merged.extend(&base[done..edit.replaced.start]);
        merged.extend(edit.lines);
        done = edit.replaced.end;
    }
    merged.extend(&base[done..]);
    // A last line with no ending would run into what the other side put after it.
    let is_whole = merged.iter().rev().skip(1).all(|line| line.ends_with(b"\n"));
    if is_whole { Some(merged.concat()) } else { None }
}

/// Whether `text` already has all the edits that turned `before` into `after`.
pub fn has_edits(text: &[u8], before: &[u8], after: &[u8]) -> bool {
    let Some(undone) = merge(after, text, before) else { return false };
    undone != text && merge(before, &undone, after).is_some_and(|redone| redone == text)
}

#[cfg(test)]
mod tests {
    use super::merge;

    #[test]
    fn edits_to_different_lines_all_arrive_and_either_can_be_taken_out_again() {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut base = String::new();
            let mut one = String::new();
            let mut other = String::new();
            let mut both = String::new();
            for number in 0..12 {
                // Every second line stays, so that two edits never meet.
                let line = format!("line {number}\n");
                let edited = [format!("new {number}\n"), String::new(), format!("{line}more {number}\n")];
                let edited = &edited[random.usize(..3)];
                let editor = if number % 2 == 0 { random.u8(..3) } else { 0 };
                base += &line;
                one += if editor == 1 { edited } else { &line };
                other += if editor == 2 { edited } else { &line };
                both += if editor == 0 { &line } else { edited };
            }
            let merged = |base: &str, one: &str, other: &str| merge(base.as_bytes(), one.as_bytes(), other.as_bytes());
            assert_eq!(merged(&base, &one, &other), Some(both.clone().into()), "seed {seed}");
            assert_eq!(merged(&one, &both, &base), Some(other.into()), "seed {seed}");
        }
    }

    #[test]
    fn edits_of_neighbouring_lines_merge_and_those_of_one_line_clash() {
        assert_eq!(merge(b"a\n", b"A\n", b"a\nb\n").unwrap(), b"A\nb\n");
        assert_eq!(merge(b"a\nb\n", b"A\nb\n", b"a\nB\n").unwrap(), b"A\nB\n");
        assert_eq!(merge(b"a\n", b"A\n", b"B\n"), None);
        assert_eq!(merge(b"a\n", b"a\nb\n", b"a\nc\n"), None);
        assert_eq!(merge(b"a\n", b"a", b"a\nb\n"), None);
        assert_eq!(merge(b"\0\na\n", b"\0\nb\n", b"\0\na\n"), None);
    }
}
