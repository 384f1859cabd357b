//! Forgetting a session's part of the record, without losing what only that part still holds.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;

use anyhow::Result;
use ws_log::SessionId;
use ws_sys::files::{link_count, remove_tree};

use super::Record;
use super::authors::Whose;
use super::content::Content;
use super::journal::{Change, Position};
use super::layout::Role;
use crate::repo::bin::{Bin, Deposit, Source};
use crate::repo::name_some;

impl Record {
    /// The changes that no other session's snapshot reaches back to.
    fn changes_to_forget(&self, session: SessionId) -> Result<Vec<Change>> {
        self.journal.changes_between(Position(0), self.journal.first_snapshot_not_of(session)?.unwrap_or(Position::END))
    }

    /// Finds versions of files that one author wrote and another replaced.
    ///
    /// It leaves out those that are in the checkout, in git or in the bin.
    fn replaced_work(&self, changes: &[Change], agents: &[SessionId]) -> Result<Vec<Deposit>> {
        let mut deposits = BTreeMap::new();
        for change in changes.iter().filter(|change| self.layout.role(&change.path) == Role::Work) {
            let is_within_session =
                change.authors.whose(agents) == Whose::Own && change.earlier_authors.whose(agents) == Whose::Own;
            let Some(Content::File(file)) = &change.before else { continue };
            let Some(copy) = self.copies.path_of(&file.id, file.size) else { continue };
            let now = self.journal.content(&change.path)?;
            let is_there = matches!(now, Some(Content::File(now)) if now.id == file.id);
            let is_binned = link_count(&copy.metadata()?) > 1;
            if change.authors.is_same_as(&change.earlier_authors) || is_within_session || is_there || is_binned {
                continue;
            }
            let path = self.layout.on_disk(&change.path);
            let deposit = Deposit { path, source: Source::Copy(copy), mode: Some(file.mode), size: file.size };
            deposits.insert((file.id.as_str(), &change.path), deposit);
        }
        let in_git = self.copies.sizes_in_git(deposits.keys().map(|(id, _)| *id)).unwrap_or_default();
        deposits.retain(|(id, _), deposit| deposit.size > 0 && !in_git.contains_key(*id));
        Ok(deposits.into_values().collect())
    }

    /// Why forgetting the session would lose something for good, if it would.
    pub fn loss_from_forgetting(&self, session: SessionId, agents: &[SessionId], bin: &Bin) -> Result<Option<String>> {
        let changes = self.changes_to_forget(session)?;
        let head = OsStr::new(".git/HEAD");
        let mut of_head = changes.iter().filter(|change| change.path == head);
        let had_repository = of_head.clone().next().is_some_and(|first| first.before.is_some());
        let has_destroyed = of_head.next_back().is_some_and(|last| last.authors.whose(agents) != Whose::Others);
        if had_repository && has_destroyed && self.journal.content(head)?.is_none() {
            let root = self.layout.root.display();
            return Ok(Some(format!("it destroyed the repository in {root}, which only its /rollback can bring back")));
        }
        let misfits = bin.take_misfits(&mut self.replaced_work(&changes, agents)?)?;
        if misfits.is_empty() {
            return Ok(None);
        }
        let paths: Vec<_> = misfits.into_iter().map(|deposit| deposit.path).collect();
        Ok(Some(format!("only its snapshots hold earlier versions of {}, and the bin has no room", name_some(&paths))))
    }

    /// Deletes the session's snapshots, and the whole record if they were the last.
    pub fn forget(self, session: SessionId, agents: &[SessionId], bin: &Bin) -> Result<()> {
        let changes = self.changes_to_forget(session)?;
        let mut deposits = self.replaced_work(&changes, agents)?;
        bin.take_misfits(&mut deposits)?;
        bin.put(deposits, &format!("overwritten; kept when {session} was removed"))?;
        let Some(horizon) = self.journal.first_snapshot_not_of(session)? else {
            let folder = self.folder.clone();
            drop(self);
            return Ok(remove_tree(&folder)?);
        };
        self.journal.forget(session, horizon)?;
        // Git has repacked these, and no snapshot is left that could want them back.
        let later: BTreeSet<_> = self.journal.changes_after(horizon)?.into_iter().map(|change| change.path).collect();
        for change in changes.iter().filter(|change| matches!(change.before, Some(Content::Object { .. }))) {
            if let Some(object) = self.layout.git_path(&change.path)
                && !later.contains(&change.path)
                && self.journal.entry(&change.path)?.is_none()
            {
                self.copies.forget_object(&object)?;
            }
        }
        self.sweep()
    }
}
