//! Telling the errors that a change has brought from those that the file had.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;
use similar::{DiffTag, TextDiff};

/// The protocol's severity of an error. A diagnostic that has none is one too.
const ERROR: u64 = 1;
const DIFF_TIMEOUT: Duration = Duration::from_millis(200);

#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    pub path: PathBuf,
    /// Lines count from 1.
    pub line: usize,
    pub code: String,
    pub message: String,
}

/// Reads the errors in a list of the protocol's diagnostics.
pub fn errors_in(path: &Path, list: &Value) -> Vec<Diagnostic> {
    let mut errors = Vec::new();
    for item in list.as_array().into_iter().flatten().filter(|it| it["severity"].as_u64().unwrap_or(ERROR) == ERROR) {
        let message = item["message"].as_str().unwrap_or_default();
        errors.push(Diagnostic {
            path: path.into(),
            line: (item["range"]["start"]["line"].as_u64().unwrap_or_default() as usize).saturating_add(1),
            code: item["code"].as_str().map_or_else(|| item["code"].to_string(), String::from),
            message: message.split_whitespace().collect::<Vec<_>>().join(" "),
        });
    }
    errors.sort_by_key(|error| error.line);
    errors
}

/// A message can name another line, whose number the change has moved.
fn without_digits(message: &str) -> String {
    message.replace(|character: char| character.is_ascii_digit(), "")
}

/// An error is old if its line stayed and had it, or else if one with the same words has gone from somewhere.
pub fn newcomers(before: &str, after: &str, old: Vec<Diagnostic>, new: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let mut moved_to = HashMap::new();
    let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(before, after);
    for step in diff.ops().iter().filter(|step| step.tag() == DiffTag::Equal) {
        moved_to.extend(step.old_range().zip(step.new_range()).map(|(old, new)| (old + 1, new + 1)));
    }
    let mut in_place = HashMap::<_, Vec<Diagnostic>>::new();
    for error in old {
        let place = (moved_to.get(&error.line).copied(), error.code.clone(), without_digits(&error.message));
        in_place.entry(place).or_default().push(error);
    }
    let mut unmatched = new;
    unmatched.retain(|error| {
        let place = (Some(error.line), error.code.clone(), without_digits(&error.message));
        in_place.get_mut(&place).and_then(Vec::pop).is_none()
    });
    let mut gone = HashMap::<String, Vec<Diagnostic>>::new();
    for error in in_place.into_values().flatten() {
        gone.entry(error.message.clone()).or_default().push(error);
    }
    unmatched.retain(|error| gone.get_mut(&error.message).and_then(Vec::pop).is_none());
    unmatched
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each line with `bad` in it has the same error, which names the last line.
    fn errors(lines: &[String]) -> Vec<Diagnostic> {
        let message = format!("see line {}", lines.len());
        let at = |line| Diagnostic { path: "f".into(), line, code: "1".into(), message: message.clone() };
        (1..=lines.len()).filter(|line| lines[line - 1].contains("bad")).map(at).collect()
    }

    #[test]
    fn of_errors_that_read_alike_only_those_on_added_lines_are_new() {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let before: Vec<_> = (0..12).map(|n| format!("{n} {}\n", ["bad", "good"][random.usize(..2)])).collect();
            let mut after = before.clone();
            for n in 0..random.usize(..4) {
                after.insert(
                    random.usize(..=after.len()),
                    format!("added {n} {}\n", ["bad", "good"][random.usize(..2)]),
                );
            }
            let mut wanted = errors(&after);
            wanted.retain(|error| after[error.line - 1].starts_with("added"));
            assert_eq!(
                newcomers(&before.concat(), &after.concat(), errors(&before), errors(&after)),
                wanted,
                "seed {seed}"
            );
        }
    }

    #[test]
    fn an_error_whose_line_was_reworded_or_moved_is_still_old() {
        let [before, after] = [["bad\n", "a\n"], ["a\n", "still bad\n"]].map(|lines| lines.map(String::from));
        assert_eq!(newcomers(&before.concat(), &after.concat(), errors(&before), errors(&after)), []);
    }
}
