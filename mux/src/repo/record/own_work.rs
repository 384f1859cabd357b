//! A session's own work in a checkout that it shares: as a diff, as a list of files, and as what a commit should take.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use ws_agent::event::Millis;
use ws_agent::safety::sandbox::Repository;
use ws_agent::{LastChange, SessionId};

use super::Record;
use super::authors::Whose;
use super::content::{Content, FileContent, Omission};
use super::copies::Reader;
use super::journal::Change;
use super::layout::Role;
use super::tracked::Tracked;
use super::undo::Histories;
use crate::repo::diff::{MAX_DIFF_BYTES, Side, write_file_diff};
use crate::repo::git::Git;
use crate::repo::jobs::{PartialFile, Selection};
use crate::repo::{lines, name_some};

#[derive(Default)]
pub struct OwnDiff {
    pub diff: String,
    /// What the diff does not say, a sentence each.
    pub notes: Vec<String>,
}

/// What a commit takes of one file.
enum Part {
    Nothing,
    Whole,
    Lines(Vec<u8>),
    /// Its edits cannot be told from someone else's uncommitted ones.
    Tangled,
}

/// Folders, and what can be rebuilt, are nobody's work.
fn as_work(content: &Option<Content>) -> Option<&Content> {
    content
        .as_ref()
        .filter(|it| !it.is_folder() && !matches!(it.omission(), Some(Omission::Rebuilt | Omission::TooManyFiles)))
}

fn id_of(content: &Option<Content>) -> Option<&str> {
    Some(&content.as_ref()?.file()?.id)
}

fn side(content: &Content, reader: &mut Reader) -> Side {
    match content {
        Content::File(file) => {
            let bytes = (file.size <= MAX_DIFF_BYTES as u64).then(|| reader.bytes(file).ok());
            Side { mode: file.git_mode(), bytes: bytes.flatten() }
        }
        Content::Link { target } => Side { mode: "120000", bytes: Some(target.clone()) },
        _ => Side { mode: "100644", bytes: None },
    }
}

impl Record {
    /// Takes out of `paths` those that git ignores and does not track, and gives them.
    fn take_ignored(&self, paths: &mut Vec<OsString>) -> Vec<OsString> {
        let Some(repository) = Repository::of(&self.layout.root).filter(|_| !paths.is_empty()) else {
            return Vec::new();
        };
        // Git refuses to say for a path below a link, and then it is better to show too much.
        let matched = self.git.pinned_to(&self.layout.root, &repository).ignored_among(paths).unwrap_or_default();
        let mut tracked = Tracked::new(&self.layout.root, &self.git);
        let ignored: HashSet<_> = matched.into_iter().filter(|path| tracked.file(path).is_none()).collect();
        paths.extract_if(.., |path| ignored.contains(path)).collect()
    }

    /// For each file that the session changed or may have, its changes from the first of those on. Also the ignored ones.
    fn own_histories(&mut self, session: SessionId, agents: &[SessionId]) -> Result<(Histories, Vec<OsString>)> {
        let Some(start) = self.journal.first_snapshot_of(session)? else { return Ok(Default::default()) };
        self.catch_up()?;
        let mut histories = self.histories_after(start)?;
        histories.retain(|path, history| {
            let first = history.iter().position(|change| change.authors.whose(agents) != Whose::Others);
            history.drain(..first.unwrap_or(history.len()));
            let Some((first, last)) = history.first().zip(history.last()) else { return false };
            self.layout.role(path) == Role::Work && as_work(&first.before) != as_work(&last.after)
        });
        let ignored = self.take_ignored(&mut histories.keys().cloned().collect());
        for path in &ignored {
            histories.remove(path);
        }
        Ok((histories, ignored))
    }

    /// From where the session began, whether or not it has been committed since.
    pub fn own_diff(&mut self, session: SessionId, agents: &[SessionId]) -> Result<OwnDiff> {
        let (histories, ignored) = self.own_histories(session, agents)?;
        let is_shown = |change: &Change| change.authors.whose(agents) != Whose::Others;
        let mut versions = Vec::new();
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
            versions.push((path, before, after));
        }
        let mut own = OwnDiff::default();
        let mut reader = self.copies.reader();
        for (path, before, after) in versions.iter().filter(|(_, before, after)| before != after) {
            let [before, after] = [before, after].map(|it| as_work(it).map(|content| side(content, &mut reader)));
            write_file_diff(&mut own.diff, Path::new(path), before.as_ref(), after.as_ref())?;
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
        let mut paths: Vec<_> =
            changes.into_iter().map(|change| change.path).collect::<BTreeSet<_>>().into_iter().collect();
        self.take_ignored(&mut paths);
        Ok(paths)
    }

    pub fn last_change_of(&self, session: SessionId, agents: &[SessionId], file: &Path) -> Result<LastChange> {
        let (Ok(path), Some(start)) = (file.strip_prefix(&self.layout.root), self.journal.first_snapshot_of(session)?)
        else {
            return Ok(LastChange::Unknown);
        };
        let Some((_, change)) = self.journal.last_change(path.as_os_str(), start)? else {
            return Ok(LastChange::Unknown);
        };
        if change.authors.whose(agents) == Whose::Own {
            return Ok(LastChange::Own);
        }
        let before = change.before.and_then(|before| side(&before, &mut self.copies.reader()).bytes);
        Ok(LastChange::Others { before: before.unwrap_or_default() })
    }

    /// What to commit on top of `HEAD`, and a note of what is left out. `git` runs the checkout's filters.
    pub fn select_for_commit(
        &mut self,
        session: SessionId,
        agents: &[SessionId],
        git: &Git,
    ) -> Result<(Selection, String)> {
        let (histories, _) = self.own_histories(session, agents)?;
        let committed = committed_files(git)?;
        let mut whole = BTreeSet::new();
        let mut partial = Vec::new();
        let mut tangled = Vec::new();
        let mut left_out = Vec::new();
        for (path, history) in &histories {
            let mut folders = Path::new(path).ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
            if let Some(nested) =
                folders.by_ref().filter(|folder| self.layout.root.join(folder).join(".git").exists()).last()
            {
                let is_submodule =
                    committed.contains_key(nested.as_os_str()) || histories.contains_key(OsStr::new(".gitmodules"));
                match is_submodule && self.has_moved_head(session, agents, nested)? {
                    true => drop(whole.insert(nested.into())),
                    false => left_out.push(path),
                }
                continue;
            }
            if history.iter().any(|change| change.authors.whose(agents) == Whose::Unclear) {
                left_out.push(path);
                continue;
            }
            match self.own_part(path, history, agents, committed.get(path), git)? {
                Part::Nothing => {}
                Part::Whole => drop(whole.insert(path.clone())),
                Part::Lines(bytes) => {
                    let own = history.iter().rfind(|change| change.authors.whose(agents) == Whose::Own);
                    let mode =
                        own.and_then(|change| change.after.as_ref()?.file()).map_or("100644", FileContent::git_mode);
                    partial.push(PartialFile { path: path.clone(), mode: mode.into(), bytes });
                }
                Part::Tangled => tangled.push(path),
            }
        }
        if !tangled.is_empty() {
            bail!(
                "nothing was committed: in {}, its changes cannot be told from someone else's uncommitted ones. \
                 Commit with git, or review all changes",
                name_some(&tangled)
            );
        }
        let note = match left_out.is_empty() {
            true => String::new(),
            false => {
                format!("Left out what may be someone else's, or is in another repository: {}.", name_some(&left_out))
            }
        };
        Ok((Selection::Files { whole: whole.into_iter().collect(), partial }, note))
    }

    /// Whether the session committed or checked out something in a nested repository.
    fn has_moved_head(&self, session: SessionId, agents: &[SessionId], nested: &Path) -> Result<bool> {
        let repository = Repository::of(&self.layout.root.join(nested));
        let Some((repository, start)) = repository.zip(self.journal.first_snapshot_of(session)?) else {
            return Ok(false);
        };
        let git_folder = repository.own.strip_prefix(&self.layout.root).unwrap_or(&repository.own);
        let mut names = vec!["HEAD".to_owned()];
        if let Some(Content::Ref { value }) = self.journal.content(git_folder.join("HEAD").as_os_str())? {
            names.extend(crate::repo::refs::target(&value).map(String::from));
        }
        for name in names {
            let last = self.journal.last_change(git_folder.join(name).as_os_str(), start)?;
            if last.is_some_and(|(_, change)| change.authors.whose(agents) == Whose::Own) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// `committed` is the id that the file has in `HEAD`.
    fn own_part(
        &self,
        path: &OsStr,
        history: &[Change],
        agents: &[SessionId],
        committed: Option<&String>,
        git: &Git,
    ) -> Result<Part> {
        let is_own = |change: &&Change| change.authors.whose(agents) == Whose::Own;
        let is_all_own = history.iter().all(|change| is_own(&change));
        let first = &history[0].before;
        let now = self.journal.content(path)?;
        match (as_work(first), as_work(&now)) {
            (_, None) if committed.is_none() => return Ok(Part::Nothing),
            (None, _) | (_, None) | (Some(Content::Link { .. }), _) if is_all_own => return Ok(Part::Whole),
            _ if is_all_own && committed.is_some() && id_of(first) == committed.map(String::as_str) => {
                return Ok(Part::Whole);
            }
            _ if committed.is_some() && id_of(&now) == committed.map(String::as_str) => return Ok(Part::Nothing),
            _ => {}
        }
        // As a checkout would write it, since the record has files as they are on disk.
        let name = format!("HEAD:{}", path.display());
        let mut bytes = committed.map(|_| git.bytes(&["cat-file", "--filters", &name], b"")).transpose()?;
        let head = bytes.as_ref().map(|bytes| self.copies.hash.id_of(bytes)).transpose()?;
        if is_all_own && head.is_some() && id_of(first) == head.as_deref() {
            return Ok(Part::Whole);
        }
        let start = history.iter().rposition(|change| id_of(&change.before) == head.as_deref()).unwrap_or(0);
        let mut reader = self.copies.reader();
        let mut sides =
            |change: &Change| [&change.before, &change.after].map(|it| side(as_work(it)?, &mut reader).bytes);
        let own: Vec<_> = history[start..].iter().filter(is_own).collect();
        // An earlier commit from review took the session's lines and left the others', so it equals no version on disk.
        let last_committed = own.iter().rposition(|change| match (&bytes, sides(change)) {
            (Some(head), [Some(before), Some(after)]) => lines::has_edits(head, &before, &after),
            _ => false,
        });
        for change in &own[last_committed.map_or(0, |at| at + 1)..] {
            let [before, after] = sides(change);
            bytes = match (&bytes, before, after) {
                (ours, before, after) if *ours == before && after.is_some() => after,
                (Some(ours), Some(before), Some(after)) => lines::merge(&before, ours, &after),
                _ => None,
            };
            if bytes.is_none() {
                break;
            }
        }
        match bytes {
            Some(bytes) if Some(self.copies.hash.id_of(&bytes)?.as_str()) == id_of(&now) => Ok(Part::Whole),
            Some(bytes) => Ok(Part::Lines(bytes)),
            // The session has committed a version of its own in between.
            None if is_all_own && was_committed(git, path, id_of(first))? => Ok(Part::Whole),
            None => Ok(Part::Tangled),
        }
    }
}

/// The id of each file and submodule in `HEAD`.
fn committed_files(git: &Git) -> Result<HashMap<OsString, String>> {
    let mut files = HashMap::new();
    if git.commit_of("HEAD")?.is_some() {
        for line in git.paths(&["ls-tree", "-r", "-z", "--full-tree", "HEAD"])? {
            let line = line.as_bytes();
            let tab = memchr::memchr(b'\t', line).context("git listed a tree in a new way")?;
            let id = str::from_utf8(&line[..tab])?.rsplit(' ').next().unwrap_or_default();
            files.insert(OsStr::from_bytes(&line[tab + 1..]).into(), id.into());
        }
    }
    Ok(files)
}

fn was_committed(git: &Git, path: &OsStr, id: Option<&str>) -> Result<bool> {
    let Some(id) = id else { return Ok(false) };
    let object = format!("--find-object={id}");
    let arguments = ["--literal-pathspecs", "log", "-1", "--format=%H", &object, "HEAD", "--", &path.to_string_lossy()];
    Ok(git.output(&arguments, b"").is_ok_and(|output| !output.stdout.is_empty()))
}
