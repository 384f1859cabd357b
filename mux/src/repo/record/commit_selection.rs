//! What a commit of a session's own work takes from a checkout that it shares: whole files, and its own lines of others.

use std::collections::{BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::path::Path;

use anyhow::{Context, Result, bail};
use ws_agent::safety::sandbox::Repository;
use ws_log::SessionId;
use ws_sys::paths;

use super::Record;
use super::authors::Whose;
use super::content::{Content, FileContent};
use super::journal::Change;
use super::own_work::{as_work, side};
use super::reader::Reader;
use crate::repo::git::Git;
use crate::repo::selection::{PartialFile, Selection};
use crate::repo::{lines, name_some, refs};

/// What a commit takes of one file.
enum Part {
    Nothing,
    Whole,
    Lines(Vec<u8>),
    /// Its edits cannot be told from someone else's uncommitted ones.
    Tangled,
}

fn id_of(content: &Option<Content>) -> Option<&str> {
    Some(&content.as_ref()?.file()?.id)
}

fn bytes_of(content: &Option<Content>, reader: &mut Reader) -> Option<Vec<u8>> {
    side(as_work(content)?, reader).bytes
}

/// Makes the `changes` that `head` lacks on top of it, in order. Returns `None` where one of them does not fit.
fn replay(changes: &[&Change], head: Option<Vec<u8>>, reader: &mut Reader) -> Option<Vec<u8>> {
    // An earlier commit from review took the session's lines and left the others', so it equals no version on disk.
    let mut first_uncommitted = 0;
    if let Some(head) = &head
        && let Some(last_committed) = changes.iter().rposition(|change| is_made_in(change, head, reader))
    {
        first_uncommitted = last_committed + 1;
    }
    let mut bytes = head;
    for change in &changes[first_uncommitted..] {
        let before = bytes_of(&change.before, reader);
        let after = bytes_of(&change.after, reader)?;
        if bytes == before {
            bytes = Some(after);
        } else {
            bytes = Some(lines::merge(&before?, &bytes?, &after)?);
        }
    }
    bytes
}

fn is_made_in(change: &Change, text: &[u8], reader: &mut Reader) -> bool {
    let Some(before) = bytes_of(&change.before, reader) else { return false };
    let Some(after) = bytes_of(&change.after, reader) else { return false };
    lines::has_edits(text, &before, &after)
}

impl Record {
    /// Returns what to commit on top of `HEAD`, and a note of what is left out. `git` runs the checkout's filters.
    pub fn select_for_commit(
        &mut self,
        session: SessionId,
        agents: &[SessionId],
        git: &Git,
    ) -> Result<(Selection, String)> {
        let histories = self.own_files(session, agents)?.histories;
        let committed = committed_files(git)?;
        let mut whole = BTreeSet::new();
        let mut partial = Vec::new();
        let mut tangled = Vec::new();
        let mut left_out = Vec::new();
        for (path, history) in &histories {
            if let Some(nested) = self.nested_repository_of(Path::new(path)) {
                let is_submodule =
                    committed.contains_key(nested.as_os_str()) || histories.contains_key(OsStr::new(".gitmodules"));
                if is_submodule && self.has_moved_head(session, agents, nested)? {
                    whole.insert(nested.into());
                } else {
                    left_out.push(path);
                }
                continue;
            }
            if history.iter().any(|change| change.authors.whose(agents) == Whose::Unclear) {
                left_out.push(path);
                continue;
            }
            match self.own_part(path, history, agents, committed.get(path).map(String::as_str), git)? {
                Part::Nothing => {}
                Part::Whole => {
                    whole.insert(path.clone());
                }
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
        let mut note = String::new();
        if !left_out.is_empty() {
            note =
                format!("Left out what may be someone else's, or is in another repository: {}.", name_some(&left_out));
        }
        Ok((Selection::Files { whole: whole.into_iter().collect(), partial }, note))
    }

    /// Finds the outermost folder above `path` that has a repository of its own.
    fn nested_repository_of<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let folders = path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
        folders.filter(|folder| self.layout.root.join(folder).join(".git").exists()).last()
    }

    /// Whether the session committed or checked out something in a nested repository.
    fn has_moved_head(&self, session: SessionId, agents: &[SessionId], nested: &Path) -> Result<bool> {
        let Some(start) = self.journal.first_snapshot_of(session)? else { return Ok(false) };
        let Some(repository) = Repository::of(&self.layout.root.join(nested)) else { return Ok(false) };
        let git_folder = repository.own.strip_prefix(&self.layout.root).unwrap_or(&repository.own);
        let mut names = vec!["HEAD".to_owned()];
        if let Some(Content::Ref { value }) = self.journal.content(&paths::with_slashes(git_folder.join("HEAD")))? {
            names.extend(refs::target(&value).map(String::from));
        }
        for name in names {
            let last = self.journal.last_change(&paths::with_slashes(git_folder.join(name)), start)?;
            if last.is_some_and(|change| change.authors.whose(agents) == Whose::Own) {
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
        committed: Option<&str>,
        git: &Git,
    ) -> Result<Part> {
        let is_own = |change: &Change| change.authors.whose(agents) == Whose::Own;
        let is_all_own = history.iter().all(is_own);
        let first = &history[0].before;
        let now = self.journal.content(path)?;
        let is_deleted = as_work(&now).is_none();
        if is_deleted && committed.is_none() {
            return Ok(Part::Nothing);
        }
        let had_no_lines = matches!(as_work(first), None | Some(Content::Link { .. }));
        let began_as_committed = committed.is_some() && id_of(first) == committed;
        if is_all_own && (is_deleted || had_no_lines || began_as_committed) {
            return Ok(Part::Whole);
        }
        if committed.is_some() && id_of(&now) == committed {
            return Ok(Part::Nothing);
        }
        // The committed file is read as a checkout would write it, since the record has files as they are on disk.
        let mut head_bytes = None;
        let mut head_id = None;
        if committed.is_some() {
            let bytes = git.bytes(&["cat-file", "--filters", &format!("HEAD:{}", path.display())], b"")?;
            head_id = Some(self.copies.hash.id_of(&bytes)?);
            head_bytes = Some(bytes);
        }
        if is_all_own && head_id.is_some() && id_of(first) == head_id.as_deref() {
            return Ok(Part::Whole);
        }
        let start = history.iter().rposition(|change| id_of(&change.before) == head_id.as_deref()).unwrap_or(0);
        let own: Vec<_> = history[start..].iter().filter(|change| is_own(change)).collect();
        match replay(&own, head_bytes, &mut self.copies.reader()) {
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
            let line = paths::as_bytes(&line);
            let tab = memchr::memchr(b'\t', line).context("git listed a tree in a new way")?;
            let id = str::from_utf8(&line[..tab])?.rsplit(' ').next().unwrap_or_default();
            files.insert(paths::from_bytes(&line[tab + 1..]).into(), id.into());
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
