//! What a `git push` would do, as far as its words tell, so that one question can cover the transfer too.

pub use ws_log::access::Push;

use super::command_line::{Word, has_short_option};
use crate::safety::sandbox::Remotes;

const OPTIONS_WITH_VALUES: &[&str] = &["-o", "--push-option", "--repo", "--receive-pack", "--exec"];

pub fn short_name(name: &str) -> &str {
    name.trim_start_matches("refs/heads/").trim_start_matches("refs/tags/")
}

/// Lists what a `git push` would push. It finds nothing in any other command, nor in refs that are only known when it runs.
pub(super) fn pushes_of(command: &[Word], remotes: &Remotes) -> Vec<Push> {
    let Some(words) = command.iter().map(Option::as_deref).collect::<Option<Vec<_>>>() else { return Vec::new() };
    let ["git", "push", rest @ ..] = &words[..] else { return Vec::new() };
    let has =
        |short: char, long: &str| rest.iter().any(|word| word.starts_with(long) || has_short_option(word, &[short]));
    let mut operands = operands(rest).into_iter();
    let Some(url) = remotes.push_url(operands.next()) else { return Vec::new() };
    let mut specs: Vec<_> = operands.collect();
    if specs.is_empty() && !["--all", "--branches", "--mirror", "--tags"].iter().any(|option| rest.contains(option)) {
        specs.push("HEAD");
    }
    let mut pushes = Vec::new();
    for spec in specs {
        let mut name = spec.trim_start_matches('+').rsplit(':').next().unwrap_or_default();
        if name == "HEAD" || name == "@" {
            let Some(branch) = &remotes.branch else { continue };
            name = branch;
        }
        pushes.push(Push {
            url: url.clone(),
            name: short_name(name).into(),
            is_forced: spec.starts_with('+') || has('f', "--force"),
            is_deletion: spec.starts_with(':') || has('d', "--delete"),
        });
    }
    pushes
}

/// Lists the words that are neither an option nor an option's value.
fn operands<'a>(words: &[&'a str]) -> Vec<&'a str> {
    let mut operands = Vec::new();
    let mut previous = "";
    for word in words {
        if !word.starts_with('-') && !OPTIONS_WITH_VALUES.contains(&previous) {
            operands.push(*word);
        }
        previous = word;
    }
    operands
}
