//! One pass over the files below a folder, which also notes all that it could not look at.

use std::cell::{OnceCell, RefCell};
use std::io::{self, BufRead};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use globset::GlobSet;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::Searcher;
use grep_searcher::sinks::Lossy;
use regex::Regex;
use ws_sys::paths::Canonical;

use super::pieces::{Pieces, line_in_file};
use crate::files::{self, utf16};
use crate::safety::secrets::Mask;
use crate::tools::clip;

pub const MAX_RESULTS: usize = 200;
const MAX_LINE_CHARS: usize = 300;
/// In a long line, this much is shown before the match.
const LEAD_BYTES: usize = 100;

pub struct Pattern {
    lines: RegexMatcher,
    text: String,
    /// It finds where a match is, which only a long line needs.
    finder: OnceCell<Option<Regex>>,
}

/// Which files to look at.
pub struct Scope<F> {
    pub root: PathBuf,
    /// This gives what to call a file, unless it is hidden.
    pub name_of: F,
    pub wanted: Option<GlobSet>,
    pub unwanted: GlobSet,
    pub mask: Arc<Mask>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ignored {
    Skipped,
    /// Folders of dependencies are vast, so this has a deadline.
    SearchedUntil(Instant),
}

#[derive(Default)]
pub struct Findings {
    /// This has up to one result more than is shown.
    pub results: Vec<String>,
    pub matching_files: Vec<String>,
    pub files_in_scope: usize,
    pub unreadable: Vec<String>,
    /// Links that lead out of the searched folder.
    pub links: Vec<String>,
    /// Files with a line that was searched in pieces.
    pub cut: Vec<String>,
    pub has_hidden_files: bool,
    pub ran_out_of_time: bool,
}

impl Pattern {
    pub fn new(text: &str) -> Result<Self> {
        // A model reads bytes that are not UTF-8 as this character, and may copy it.
        let text = text.replace(char::REPLACEMENT_CHARACTER, r"[^\x00-\x7f]+");
        let lines = RegexMatcherBuilder::new().multi_line(true).crlf(true).line_terminator(Some(b'\n')).build(&text);
        Ok(Self { lines: lines.context("bad pattern")?, text, finder: OnceCell::new() })
    }

    /// The part of a line to show, which has the match in it.
    fn excerpt(&self, line: &str) -> String {
        let mut start = 0;
        if line.len() > MAX_LINE_CHARS
            && let Some(regex) = self.finder.get_or_init(|| Regex::new(&self.text).ok())
            && let Some(found) = regex.find(line).filter(|found| found.end() > MAX_LINE_CHARS)
        {
            start = line.floor_char_boundary(found.start().saturating_sub(LEAD_BYTES));
        }
        format!("{}{}", if start > 0 { "…" } else { "" }, clip(&line[start..], MAX_LINE_CHARS))
    }
}

fn path_in(error: &ignore::Error) -> Option<&Path> {
    match error {
        ignore::Error::WithPath { path, .. } => Some(path),
        ignore::Error::WithDepth { err, .. } => path_in(err),
        _ => None,
    }
}

impl<F: Fn(&Path) -> Option<PathBuf>> Scope<F> {
    /// Without a pattern, the results are the files' names.
    pub fn scan(&self, pattern: Option<&Pattern>, ignored: Ignored) -> Findings {
        let mut walk = ignore::WalkBuilder::new(&self.root);
        walk.standard_filters(ignored == Ignored::Skipped).hidden(false).require_git(false).git_global(false);
        walk.sort_by_file_name(Ord::cmp).filter_entry(|entry| entry.file_name() != ".git");
        let mut searcher = Searcher::new();
        let mut findings = Findings::default();
        for entry in walk.build() {
            findings.ran_out_of_time = matches!(ignored, Ignored::SearchedUntil(end) if Instant::now() > end);
            if findings.results.len() > MAX_RESULTS || findings.ran_out_of_time {
                break;
            }
            match entry {
                Ok(entry) => self.visit(&entry, pattern, &mut searcher, &mut findings),
                Err(error) => {
                    let name = path_in(&error).filter(|_| error.is_io()).and_then(&self.name_of);
                    findings.unreadable.extend(name.map(|name| name.display().to_string()));
                }
            }
        }
        findings
    }

    fn visit(
        &self,
        entry: &ignore::DirEntry,
        pattern: Option<&Pattern>,
        searcher: &mut Searcher,
        found: &mut Findings,
    ) {
        let Some(kind) = entry.file_type().filter(|kind| kind.is_file() || kind.is_symlink()) else { return };
        let Some(name) = (self.name_of)(entry.path()) else {
            found.has_hidden_files = true;
            return;
        };
        let is_wanted = self.wanted.as_ref().is_none_or(|it| it.is_match(&name)) && !self.unwanted.is_match(&name);
        let name = name.display().to_string();
        if kind.is_symlink() && (pattern.is_some() || entry.path().is_dir()) {
            let target = entry.path().canonical();
            if target.is_ok_and(|target| !target.starts_with(&self.root) && (is_wanted || target.is_dir())) {
                found.links.push(name);
            }
            return;
        }
        if !is_wanted {
            return;
        }
        found.files_in_scope += 1;
        let earlier_results = found.results.len();
        match pattern {
            None => found.results.push(name.clone()),
            Some(pattern) => {
                if let Err(error) = self.search_file(entry.path(), &name, pattern, searcher, found) {
                    found.unreadable.push(format!("{name} ({})", error.kind()));
                }
            }
        }
        if found.results.len() > earlier_results {
            found.matching_files.push(name);
        }
    }

    fn search_file(
        &self,
        path: &Path,
        name: &str,
        pattern: &Pattern,
        searcher: &mut Searcher,
        found: &mut Findings,
    ) -> io::Result<()> {
        let mut source = utf16::reader(files::open(path)?)?;
        let is_binary = source.fill_buf()?.contains(&0);
        let cuts = RefCell::new(Vec::new());
        let mut last_line = 0;
        let collect = Lossy(|number, line: &str| {
            if is_binary {
                found.results.push(format!("{name}: a binary file that matches"));
                return Ok(false);
            }
            let number = line_in_file(number, &cuts.borrow());
            if number != last_line {
                // The mask would not know a secret once that is cut in two.
                let line = self.mask.text(line.trim_end().trim_matches('\u{1}')).replace('\0', " ");
                found.results.push(format!("{name}:{number}:{}", pattern.excerpt(&line)));
            }
            last_line = number;
            Ok(found.results.len() <= MAX_RESULTS)
        });
        searcher.search_reader(&pattern.lines, Pieces::new(source, &cuts), collect)?;
        if !cuts.borrow().is_empty() && !is_binary {
            found.cut.push(name.into());
        }
        Ok(())
    }
}
