//! `search`: lines that match a pattern, or files that match a glob. It skips what git ignores and follows no links.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use grep_regex::RegexMatcher;
use grep_searcher::sinks::Lossy;
use grep_searcher::{BinaryDetection, SearcherBuilder};
use schemars::JsonSchema;
use serde::Deserialize;
use tracing::debug;
use ws_log::event::{CallStatus, ToolResult};

use super::{CallContext, Tool, ToolDefinition, blocking, clip, count, parse, schema};
use crate::files;
use crate::safety::policy::Need;
use crate::safety::sandbox::Access;

pub(super) const SEARCH: ToolDefinition = ToolDefinition {
    name: "search",
    description: "Find lines that match a regex. Without a pattern, list files.",
    schema: schema::of::<Search>,
    parse: parse::<Search>,
    variant: None,
};

const MAX_RESULTS: usize = 200;
const MAX_LINE_CHARS: usize = 300;
const MAX_LINE_BYTES: usize = 16 << 20;

#[derive(Clone, Deserialize, JsonSchema)]
struct Search {
    pattern: Option<String>,
    /// such as *.rs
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
        let root = context.judged(named)?;
        let seen_as = context.resolve(named)?;
        let cwd = context.policy.place.cwd.clone();
        let searched = root.clone();
        // A folder that a person let it search is searched whole; any other, as far as the sandbox shows it.
        let confinement =
            context.policy.confinement.clone().filter(|sandbox| sandbox.access(&seen_as) > Access::Hidden);
        let name_of = move |path: &Path| {
            let seen: PathBuf = seen_as.iter().chain(path.strip_prefix(&root).ok()?).collect();
            let is_shown = confinement
                .as_ref()
                .is_none_or(|sandbox| sandbox.access(&seen) > Access::Hidden && sandbox.on_host(&seen) == path);
            if !is_shown {
                return None;
            }
            Some(seen.strip_prefix(&cwd).unwrap_or(&seen).to_owned())
        };
        let search = self.clone();
        let mut found = blocking(move || search.find(&searched, name_of)).await?;
        let remark = count(found.len().min(MAX_RESULTS), "result");
        if found.len() > MAX_RESULTS {
            found[MAX_RESULTS] = "[There are more; narrow the search.]".into();
        }
        let output = if found.is_empty() { "[Nothing matches.]".into() } else { found.join("\n") };
        Ok(ToolResult { remark, ..ToolResult::new(CallStatus::Done, output) })
    }
}

impl Search {
    /// Finds up to one result more than is shown. `name_of` gives what to call a file, unless it is hidden.
    fn find(&self, root: &Path, name_of: impl Fn(&Path) -> Option<PathBuf>) -> Result<Vec<String>> {
        ensure!(root.exists(), "{} does not exist", root.display());
        let matcher = match self.pattern.as_deref() {
            None | Some("") => None,
            Some(pattern) => Some(RegexMatcher::new_line_matcher(pattern).context("bad pattern")?),
        };
        let glob = match self.glob.as_deref() {
            None | Some("") => None,
            Some(glob) => {
                let at_any_depth = format!("**/{}", glob.trim_start_matches("./"));
                Some(globset::Glob::new(&at_any_depth).context("bad glob")?.compile_matcher())
            }
        };
        let mut searcher =
            SearcherBuilder::new().binary_detection(BinaryDetection::quit(0)).heap_limit(Some(MAX_LINE_BYTES)).build();
        let mut walk = ignore::WalkBuilder::new(root);
        walk.hidden(false).require_git(false).git_global(false).sort_by_file_name(Ord::cmp);
        walk.filter_entry(|entry| entry.file_name() != ".git");

        let mut found = Vec::new();
        for file in walk.build().flatten().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file())) {
            let Some(name) = &name_of(file.path()) else { continue };
            if glob.as_ref().is_some_and(|glob| !glob.is_match(name)) {
                continue;
            }
            match &matcher {
                None => found.push(name.display().to_string()),
                Some(matcher) => {
                    let collect = Lossy(|number, line: &str| {
                        found.push(format!("{}:{number}:{}", name.display(), clip(line.trim_end(), MAX_LINE_CHARS)));
                        Ok(found.len() <= MAX_RESULTS)
                    });
                    // A file that cannot be read has no matches.
                    let searched =
                        files::open(file.path()).and_then(|file| searcher.search_file(matcher, &file, collect));
                    if let Err(error) = searched {
                        debug!(%error, "a search skips a file");
                    }
                }
            }
            if found.len() > MAX_RESULTS {
                break;
            }
        }
        Ok(found)
    }
}
