//! `search`: lines that match a pattern, or files that match a glob. It skips what git ignores and follows no links.
//!
//! A model takes "nothing matches" for proof, so that answer always comes with what was left out.

mod pieces;
mod scan;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use async_trait::async_trait;
use globset::{Glob, GlobSet, GlobSetBuilder};
use schemars::JsonSchema;
use serde::Deserialize;
use ws_log::event::{CallStatus, ToolResult};

use self::scan::{Findings, Ignored, MAX_RESULTS, Pattern, Scope};
use super::{CallContext, Tool, ToolDefinition, blocking, count, near_miss, parse, schema};
use crate::safety::policy::Need;
use crate::safety::sandbox::Access;

pub(super) const SEARCH: ToolDefinition = ToolDefinition {
    name: "search",
    description: "Find lines that match a regex. Without a pattern, list files.",
    schema: schema::of::<Search>,
    parse: parse::<Search>,
    variant: None,
};

/// When nothing else matches, what git ignores is searched for this long.
const IGNORED_PATIENCE: Duration = Duration::from_secs(2);
const MAX_NAMED: usize = 5;

#[derive(Deserialize, JsonSchema)]
struct Search {
    pattern: Option<String>,
    /// such as *.rs
    #[serde(alias = "include")]
    glob: Option<String>,
    path: Option<String>,
}

#[async_trait]
impl Tool for Search {
    fn subject(&self) -> String {
        [&self.pattern, &self.glob, &self.path].into_iter().flatten().cloned().collect::<Vec<_>>().join(" ")
    }

    async fn need(&self, context: &CallContext) -> Result<Need> {
        Ok(Need::Read(context.resolve(self.path.as_deref().unwrap_or("."))?))
    }

    fn is_resumable(&self) -> bool {
        true
    }

    async fn run(&self, context: &CallContext) -> Result<ToolResult> {
        let named = self.path.as_deref().unwrap_or(".");
        near_miss::ensure_exists(context, named).await?;
        let root = context.judged(named)?;
        let seen_as = context.resolve(named)?;
        let cwd = context.policy.place.cwd.clone();
        let searched = root.clone();
        let (wanted, unwanted) = globs(self.glob.as_deref().unwrap_or_default(), &cwd)?;
        // A folder that a person let it search is searched whole; any other, as far as the sandbox shows it.
        let confinement =
            context.policy.confinement.clone().filter(|sandbox| sandbox.access(&seen_as) > Access::Hidden);
        let rules = context.policy.rules.clone();
        let name_of = move |path: &Path| {
            let seen: PathBuf = seen_as.iter().chain(path.strip_prefix(&root).ok()?).collect();
            let is_shown = confinement
                .as_ref()
                .is_none_or(|sandbox| sandbox.access(&seen) > Access::Hidden && sandbox.on_host(&seen) == path);
            if !is_shown || rules.hides(&seen) {
                return None;
            }
            Some(seen.strip_prefix(&cwd).unwrap_or(&seen).to_owned())
        };
        let scope = Scope { root: searched, name_of, wanted, unwanted, mask: context.host.mask()? };
        let pattern = self.pattern.clone().filter(|pattern| !pattern.is_empty());
        blocking(move || search(&scope, pattern.as_deref())).await
    }
}

/// Gives the files that are wanted, if only some are, and those that a leading `!` leaves out.
fn globs(text: &str, cwd: &Path) -> Result<(Option<GlobSet>, GlobSet)> {
    let mut alternatives = vec![text.trim()];
    // Models write lists too, as in `*.ts, *.js`.
    if !text.contains(['{', '[']) && text.matches('*').count() > 1 {
        let parts: Vec<_> = text.split([',', ' ', '|']).filter(|part| !part.is_empty()).collect();
        if parts.iter().all(|part| part.contains('*')) {
            alternatives = parts;
        }
    }
    let mut wanted = GlobSetBuilder::new();
    let mut unwanted = GlobSetBuilder::new();
    for glob in alternatives.into_iter().filter(|glob| !glob.is_empty()) {
        let set = if glob.starts_with('!') { &mut unwanted } else { &mut wanted };
        let glob = Path::new(glob.trim_start_matches('!'));
        let glob = glob.strip_prefix(cwd).unwrap_or(glob).to_string_lossy();
        let glob = glob.trim_start_matches("./").trim_matches('/');
        set.add(Glob::new(&format!("**/{glob}")).context("bad glob")?);
        if !glob.rsplit('/').next().is_some_and(|name| name.contains('*')) {
            set.add(Glob::new(&format!("**/{glob}/**")).context("bad glob")?);
        }
    }
    Ok((Some(wanted.build()?).filter(|set| !set.is_empty()), unwanted.build()?))
}

fn search(scope: &Scope<impl Fn(&Path) -> Option<PathBuf>>, text: Option<&str>) -> Result<ToolResult> {
    let pattern = text.map(Pattern::new).transpose()?;
    let mut found = scope.scan(pattern.as_ref(), Ignored::Skipped);
    let mut lines = Vec::new();
    if found.results.is_empty()
        && let Some(plain) = text.and_then(as_plain_text)
    {
        found = scope.scan(Some(&Pattern::new(&plain)?), Ignored::Skipped);
        if !found.results.is_empty() {
            lines.push("[Nothing matches that as a regex. As plain text:]".into());
        }
    }
    let remark = count(found.results.len().min(MAX_RESULTS), "result");
    if found.results.len() > MAX_RESULTS {
        found.results[MAX_RESULTS] = "[There are more; narrow the search.]".into();
    }
    if found.results.is_empty() {
        let everywhere = scope.scan(pattern.as_ref(), Ignored::SearchedUntil(Instant::now() + IGNORED_PATIENCE));
        lines.push(why_nothing(&found, &everywhere));
        if found.has_hidden_files {
            lines.push("[Files that you may not read were left out.]".into());
        }
        lines.extend(note("Links are not followed; give one as the path to search it", &found.links));
        lines.extend(note("Lines of over 4 MiB were searched in pieces, so a very long match is missed", &found.cut));
    }
    lines.append(&mut found.results);
    lines.extend(note("Could not be read", &found.unreadable));
    Ok(ToolResult { remark, ..ToolResult::new(CallStatus::Done, lines.join("\n")) })
}

/// The regex for what a model means by `items[0]`, or by grep's `a\|b`. It is `None` if that is no different.
fn as_plain_text(pattern: &str) -> Option<String> {
    let alternatives: Vec<_> = pattern.split(r"\|").filter(|it| !it.is_empty()).map(regex::escape).collect();
    let has_operator = pattern.contains(['[', '(', '{', '*', '+', '?', '$', '^', '\\']);
    if has_operator && !alternatives.is_empty() { Some(alternatives.join("|")) } else { None }
}

fn why_nothing(found: &Findings, with_ignored: &Findings) -> String {
    let only_ignored = "Only files that git ignores match; give one, or its folder, as the path";
    if let Some(note) = note(only_ignored, &with_ignored.matching_files) {
        note
    } else if with_ignored.ran_out_of_time {
        "[Nothing matches. Files that git ignores were not all searched; give their folder as the path.]".into()
    } else if found.files_in_scope == 0 {
        "[Nothing matches: no file there fits the path and the glob.]".into()
    } else {
        "[Nothing matches.]".into()
    }
}

fn note(words: &str, names: &[String]) -> Option<String> {
    let shown = names.chunks(MAX_NAMED).next()?;
    Some(format!("[{words}: {}{}.]", shown.join(", "), if names.len() > MAX_NAMED { " and more" } else { "" }))
}
