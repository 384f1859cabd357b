//! A session's own work in a checkout that it shares, as a diff and as a list of files.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use ws_agent::LastChange;
use ws_agent::safety::sandbox::Repository;
use ws_log::SessionId;
use ws_log::event::Millis;
use ws_sys::paths::with_slashes;

use super::Record;
use super::authors::Whose;
use super::content::{Content, Omission};
use super::journal::Change;
use super::layout::Role;
use super::reader::Reader;
use super::tracked::Tracked;
use super::undo::Histories;
use crate::repo::diff::{MAX_DIFF_BYTES, Side, write_file_diff};
use crate::repo::name_some;

#[derive(Default)]
pub struct OwnDiff {
    pub diff: String,
    /// What the diff does not say, a sentence each.
    pub notes: Vec<String>,
}

/// The files that a session changed, or may have.
#[derive(Default)]
pub(super) struct OwnFiles {
    /// Each history starts at the first change that may be the session's.
    pub histories: Histories,
    /// Git ignores these, so they have no history here.
    ignored: Vec<OsString>,
}

/// The two versions of a file that a diff compares.
struct Comparison<'a> {
    path: &'a Path,
    before: Option<Content>,
    after: Option<Content>,
}

/// Folders, and what can be rebuilt, are nobody's work.
pub(super) fn as_work(content: &Option<Content>) -> Option<&Content> {
    let content = content.as_ref()?;
    let is_left_out = matches!(content.omission(), Some(Omission::Rebuilt | Omission::TooManyFiles));
    if content.is_folder() || is_left_out { None } else { Some(content) }
}

pub(super) fn side(content: &Content, reader: &mut Reader) -> Side {
    match content {
        Content::File(file) => Side { mode: file.git_mode(), bytes: reader.small_file(file) },
        Content::Link { target } => Side { mode: "120000", bytes: Some(target.clone()) },
        _ => Side { mode: "100644", bytes: None },
    }
}

impl Record {
    /// Takes out of `paths` those that git ignores and does not track, and returns them.
    fn take_ignored(&self, paths: &mut Vec<OsString>) -> Vec<OsString> {
        if paths.is_empty() {
            return Vec::new();
        }
        let Some(repository) = Repository::of(&self.layout.root) else { return Vec::new() };
        // Git refuses to say for a path below a link, and then it is better to show too much.
        let matched = self.git.pinned_to(&self.layout.root, &repository).ignored_among(paths).unwrap_or_default();
        let mut tracked = Tracked::new(&self.layout.root, &self.git);
        let ignored: HashSet<_> = matched.into_iter().filter(|path| tracked.file(path).is_none()).collect();
        paths.extract_if(.., |path| ignored.contains(path)).collect()
    }

    pub(super) fn own_files(&mut self, session: SessionId, agents: &[SessionId]) -> Result<OwnFiles> {
        let Some(start) = self.journal.first_snapshot_of(session)? else { return Ok(OwnFiles::default()) };
        self.catch_up()?;
        let mut histories = self.histories_after(start)?;
        histories.retain(|path, history| {
            let first = history.iter().position(|change| change.authors.whose(agents) != Whose::Others);
            history.drain(..first.unwrap_or(history.len()));
            let Some(first) = history.first() else { return false };
            let Some(last) = history.last() else { return false };
            self.layout.role(path) == Role::Work && as_work(&first.before) != as_work(&last.after)
        });
        let ignored = self.take_ignored(&mut histories.keys().cloned().collect());
        for path in &ignored {
            histories.remove(path);
        }
        Ok(OwnFiles { histories, ignored })
    }

    /// Shows the session's work from where it began, whether or not that has been committed since.
    pub fn own_diff(&mut self, session: SessionId, agents: &[SessionId], context: u32) -> Result<OwnDiff> {
        let OwnFiles { histories, ignored } = self.own_files(session, agents)?;
        let is_shown = |change: &Change| change.authors.whose(agents) != Whose::Others;
        let mut comparisons = Vec::new();
        let mut unclear = Vec::new();
        for (path, history) in &histories {
            let last_shown = history.iter().rfind(|change| is_shown(change)).context("the history is empty")?;
            let mut before = history[0].before.clone();
            let mut after = last_shown.after.clone();
            if !history.iter().all(is_shown)
                && let Some(Content::File(now)) = self.journal.content(path)?
                && let Some(without) = self.without_lines(&now, history, is_shown)?
            {
                before = Some(Content::File(without));
                after = Some(Content::File(now));
            }
            if history.iter().any(|change| change.authors.whose(agents) == Whose::Unclear) {
                unclear.push(path);
            }
            if before != after {
                comparisons.push(Comparison { path: Path::new(path), before, after });
            }
        }
        let mut own = OwnDiff::default();
        let mut reader = self.copies.reader();
        for Comparison { path, before, after } in comparisons {
            let before = as_work(&before).map(|content| side(content, &mut reader));
            let after = as_work(&after).map(|content| side(content, &mut reader));
            write_file_diff(&mut own.diff, path, before.as_ref(), after.as_ref(), context)?;
            ensure!(own.diff.len() < MAX_DIFF_BYTES, "the changes are larger than 8 MiB; look at them with git");
        }
        if !unclear.is_empty() {
            own.notes.push(format!(
                "Someone else may have changed these, so commit and discard leave them: {}",
                name_some(&unclear)
            ));
        }
        if !ignored.is_empty() {
            own.notes.push(format!("It also changed files that git ignores: {}", name_some(&ignored)));
        }
        Ok(own)
    }

    /// The files that `agents` changed, or may have, since a moment. Ignored ones are left out.
    pub fn files_changed(&mut self, agents: &[SessionId], since: Millis) -> Result<Vec<OsString>> {
        self.catch_up()?;
        let mut changes = self.journal.changes_since(since)?;
        changes.retain(|change| {
            change.authors.whose(agents) != Whose::Others
                && self.layout.role(&change.path) == Role::Work
                && as_work(&change.before) != as_work(&change.after)
        });
        let unique: BTreeSet<_> = changes.into_iter().map(|change| change.path).collect();
        let mut paths = Vec::from_iter(unique);
        self.take_ignored(&mut paths);
        Ok(paths)
    }

    pub fn last_change_of(&self, session: SessionId, agents: &[SessionId], file: &Path) -> Result<LastChange> {
        let Some(start) = self.journal.first_snapshot_of(session)? else { return Ok(LastChange::Unknown) };
        let Ok(path) = file.strip_prefix(&self.layout.root) else { return Ok(LastChange::Unknown) };
        let Some(change) = self.journal.last_change(&with_slashes(path), start)? else {
            return Ok(LastChange::Unknown);
        };
        if change.authors.whose(agents) == Whose::Own {
            return Ok(LastChange::Own);
        }
        let before = change.before.and_then(|before| side(&before, &mut self.copies.reader()).bytes);
        Ok(LastChange::Others { before: before.unwrap_or_default() })
    }
}
