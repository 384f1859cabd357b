//! What a `git push` would do, as far as its words tell, so that one question can cover the transfer too.

pub use ws_log::access::Push;

use super::command_line::Word;
use crate::safety::sandbox::Remotes;

const OPTIONS_WITH_VALUES: &[&str] = &["-o", "--push-option", "--repo", "--receive-pack", "--exec"];

pub fn short_name(name: &str) -> &str {
    name.trim_start_matches("refs/heads/").trim_start_matches("refs/tags/")
}

/// Nothing for any other command, and for refs that are only known when it runs.
pub(super) fn pushes_of(command: &[Word], remotes: &Remotes) -> Vec<Push> {
    let Some(words) = command.iter().map(Option::as_deref).collect::<Option<Vec<_>>>() else { return Vec::new() };
    let ["git", "push", rest @ ..] = &words[..] else { return Vec::new() };
    let has = |short: char, long: &str| {
        rest.iter().any(|word| {
            word.starts_with(long) || word.starts_with('-') && !word.starts_with("--") && word.contains(short)
        })
    };
    let is_value = |at: usize| at > 0 && OPTIONS_WITH_VALUES.contains(&rest[at - 1]);
    let mut operands = (0..rest.len()).filter(|at| !rest[*at].starts_with('-') && !is_value(*at)).map(|at| rest[at]);
    let Some(url) = remotes.push_url(operands.next()) else { return Vec::new() };
    let mut specs: Vec<_> = operands.collect();
    if specs.is_empty() && !["--all", "--branches", "--mirror", "--tags"].iter().any(|option| rest.contains(option)) {
        specs.push("HEAD");
    }
    let push = |spec: &str| {
        let name = spec.trim_start_matches('+').rsplit(':').next()?;
        Some(Push {
            url: url.clone(),
            name: short_name(if ["HEAD", "@"].contains(&name) { remotes.branch.as_deref()? } else { name }).into(),
            is_forced: spec.starts_with('+') || has('f', "--force"),
            is_deletion: spec.starts_with(':') || has('d', "--delete"),
        })
    };
    specs.into_iter().filter_map(push).collect()
}
