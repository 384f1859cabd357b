//! What a `git push` would do, as far as its words tell, so that one question can cover the transfer too.

use serde::{Deserialize, Serialize};

use super::command_line::Word;
use crate::safety::sandbox::Remotes;

const OPTIONS_WITH_VALUES: &[&str] = &["-o", "--push-option", "--repo", "--receive-pack", "--exec"];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Push {
    pub url: String,
    /// A branch or a tag of the remote, by its short name.
    pub name: String,
    pub is_forced: bool,
    pub is_deletion: bool,
}

pub fn short_name(name: &str) -> &str {
    name.trim_start_matches("refs/heads/").trim_start_matches("refs/tags/")
}

impl Push {
    /// Whether a person who agreed to this agreed to `other`.
    pub fn covers(&self, other: &Self) -> bool {
        (&self.url, &self.name, self.is_deletion) == (&other.url, &other.name, other.is_deletion)
            && self.is_forced >= other.is_forced
    }

    /// Whether a lasting approval may stand for it. Only the remote itself knows its default branch for sure.
    pub fn is_routine(&self) -> bool {
        !self.is_forced && !self.is_deletion && !["main", "master"].contains(&self.name.as_str())
    }

    pub fn words(&self) -> String {
        let deed = match (self.is_deletion, self.is_forced) {
            (true, _) => "Deletes",
            (_, true) => "Overwrites",
            _ => "Updates",
        };
        format!("{deed} {} at {}, with your login", self.name, self.url)
    }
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
