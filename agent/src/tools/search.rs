//! `search`: lines that match a pattern, or files that match a glob. It skips what git ignores and follows no links.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use grep_regex::RegexMatcher;
use grep_searcher::sinks::Lossy;
use grep_searcher::{BinaryDetection, SearcherBuilder};
use serde::Deserialize;

use super::{Entry, Job, Tool, blocking, clip, count, parse};
use crate::event::{Ending, ToolResult};
use crate::files;
use crate::safety::policy::Need;
use crate::safety::sandbox::Access;

pub const ENTRY: Entry = Entry {
    name: "search",
    description: "Find lines that match a regex. Without a pattern, list files.",
    parameters: &[("pattern?", "string", ""), ("glob?", "string", "such as *.rs"), ("path?", "string", "")],
    parse: parse::<Search>,
    variant: None,
};

const MAX_RESULTS: usize = 200;
const MAX_LINE_CHARS: usize = 300;
const MAX_LINE_BYTES: usize = 16 << 20;

#[derive(Clone, Deserialize)]
struct Search {
    pattern: Option<String>,
    glob: Option<String>,
    path: Option<String>,
}

#[async_trait]
impl Tool for Search {
    fn subject(&self) -> String {
        [&self.pattern, &self.glob, &self.path].into_iter().flatten().cloned().collect::<Vec<_>>().join(" ")
    }

    async fn need(&self, job: &Job) -> Result<Need> {
        Ok(Need::Read(job.resolve(self.path.as_deref().unwrap_or("."))?))
    }

    fn is_resumable(&self) -> bool {
        true
    }

    async fn run(&self, job: &Job) -> Result<ToolResult> {
        let named = self.path.as_deref().unwrap_or(".");
        let (root, seen_as, cwd) = (job.judged(named)?, job.resolve(named)?, job.policy.place.cwd.clone());
        // A folder that a person let it search is searched whole; any other, as far as the sandbox shows it.
        let confinement = job.policy.confinement.clone().filter(|it| it.access(&seen_as) > Access::Hidden);
        let name_of = move |path: &Path| {
            let seen: PathBuf = seen_as.iter().chain(path.strip_prefix(&root).ok()?).collect();
            let is_shown =
                confinement.as_ref().is_none_or(|it| it.access(&seen) > Access::Hidden && it.on_host(&seen) == path);
            is_shown.then(|| seen.strip_prefix(&cwd).unwrap_or(&seen).to_owned())
        };
        let (search, root) = (self.clone(), job.judged(named)?);
        let mut found = blocking(move || search.find(&root, name_of)).await?;
        let remark = count(found.len().min(MAX_RESULTS), "result");
        if found.len() > MAX_RESULTS {
            found[MAX_RESULTS] = "[There are more; narrow the search.]".into();
        }
        let output = if found.is_empty() { "[Nothing matches.]".into() } else { found.join("\n") };
        Ok(ToolResult { remark, ..ToolResult::new(Ending::Done, output) })
    }
}

impl Search {
    /// Up to one result more than is shown. `name_of` gives what to call a file, unless it is hidden.
    fn find(&self, root: &Path, name_of: impl Fn(&Path) -> Option<PathBuf>) -> Result<Vec<String>> {
        ensure!(root.exists(), "{} does not exist", root.display());
        let given = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
        let matcher =
            given(&self.pattern).map(|it| RegexMatcher::new_line_matcher(&it)).transpose().context("bad pattern")?;
        let glob = given(&self.glob).map(|it| globset::Glob::new(&format!("**/{}", it.trim_start_matches("./"))));
        let glob = glob.transpose().context("bad glob")?.map(|glob| glob.compile_matcher());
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
                    _ = files::open(file.path()).and_then(|file| searcher.search_file(matcher, &file, collect));
                }
            }
            if found.len() > MAX_RESULTS {
                break;
            }
        }
        Ok(found)
    }
}
