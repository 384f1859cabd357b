//! Finding the words in which a removed line and the line that took its place differ.

use similar::{Algorithm, DiffTag};
use ws_api::review::{ChangedFile, DiffLine, LineKind, TextRange};

/// Comparing costs the square of a line's length.
const MAX_LINE_BYTES: usize = 600;
const MAX_PAIRS: usize = 20_000;

/// A word is a run of letters and digits, or of blanks, or any one other character.
fn words_of(text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let is_alike = |it: char| (it.is_alphanumeric() && first.is_alphanumeric()) || (it == ' ' && first == ' ');
        let end = rest.find(|it| !is_alike(it)).unwrap_or(rest.len()).max(first.len_utf8());
        let (word, after) = rest.split_at(end);
        words.push(word);
        rest = after;
    }
    words
}

fn bytes_in(words: &[&str]) -> usize {
    words.iter().map(|word| word.len()).sum()
}

fn compare(old: &mut DiffLine, new: &mut DiffLine) {
    if old.text.len().max(new.text.len()) > MAX_LINE_BYTES {
        return;
    }
    let (before, after) = (words_of(&old.text), words_of(&new.text));
    let range_of = |words: &[&str], places: std::ops::Range<usize>| TextRange {
        start: bytes_in(&words[..places.start]),
        end: bytes_in(&words[..places.end]),
    };
    let mut removed = Vec::new();
    let mut added = Vec::new();
    let mut shared = 0;
    for step in similar::capture_diff_slices(Algorithm::Myers, &before, &after) {
        if step.tag() == DiffTag::Equal {
            shared += before[step.old_range()].iter().map(|word| word.trim().len()).sum::<usize>();
            continue;
        }
        if !step.old_range().is_empty() {
            removed.push(range_of(&before, step.old_range()));
        }
        if !step.new_range().is_empty() {
            added.push(range_of(&after, step.new_range()));
        }
    }
    // Lines with little in common are different lines, and marking most of both would say nothing.
    if shared * 4 >= old.text.trim().len().max(new.text.trim().len()) {
        old.changed_words = removed;
        new.changed_words = added;
    }
}

pub fn mark_changed_words(files: &mut [ChangedFile]) {
    let mut pairs_left = MAX_PAIRS;
    let goes_on = |one: &DiffLine, next: &DiffLine| {
        matches!(
            (one.kind, next.kind),
            (LineKind::Removed, LineKind::Removed | LineKind::Added) | (LineKind::Added, LineKind::Added)
        )
    };
    for change in files.iter_mut().flat_map(|file| file.lines.chunk_by_mut(goes_on)) {
        let count = change.iter().take_while(|line| line.kind == LineKind::Removed).count();
        let (removed, added) = change.split_at_mut(count);
        for (old, new) in removed.iter_mut().zip(added).take(pairs_left) {
            compare(old, new);
            pairs_left -= 1;
        }
    }
}
