//! Carrying out a plan. Its intent is on disk first, and each step can be repeated, so a crash only delays it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tracing::warn;
use ws_log::SessionId;
use ws_sys::files::{no_follow, private_folder, remove_tree};

use super::Record;
use super::apply::{Failure, KEPT_COMMITS, Progress};
use super::authors::{Work, Writer};
use super::content::{Content, is_folder_or_nothing};
use super::layout::Role;
use super::plan::{Plan, Step};
use crate::repo::bin::{Bin, Deposit, Source};
use crate::repo::disk::{is_being_saved, load_json, readable_entries, remove_leftover, save_json, sync_files};
use crate::repo::{name_some, printable};

const UNFINISHED: &str = "unfinished";

/// A rollback or a discard that has been decided on.
#[derive(Clone, Serialize, Deserialize)]
pub struct Rollback {
    /// The changes that it makes count as this agent's.
    pub agent: SessionId,
    pub is_discard: bool,
    /// The name of each file while it is being written, and of the rollback itself.
    draft: String,
    plan: Plan,
}

impl Rollback {
    pub fn new(agent: SessionId, is_discard: bool, plan: Plan) -> Self {
        Self { agent, is_discard, draft: no_follow::draft_name(), plan }
    }
}

impl Record {
    /// Lists the rollbacks that a crash cut short. None may be under way.
    pub fn unfinished_rollbacks(folder: &Path) -> Vec<Rollback> {
        let mut rollbacks = Vec::new();
        for entry in readable_entries(&folder.join(UNFINISHED)) {
            // This one was still being saved, so it never began. Nothing would close it, and each start would repeat it.
            if is_being_saved(&entry) {
                remove_leftover(&entry.path());
                continue;
            }
            match load_json(&entry.path()) {
                Ok(Some(rollback)) => rollbacks.push(rollback),
                Ok(None) => {}
                Err(error) => warn!(%error, "an unfinished rollback cannot be taken up"),
            }
        }
        rollbacks
    }

    pub fn has_unfinished_rollback(&self) -> bool {
        fs::read_dir(self.folder.join(UNFINISHED)).is_ok_and(|mut entries| entries.next().is_some())
    }

    fn intent_file(&self, rollback: &Rollback) -> PathBuf {
        self.folder.join(UNFINISHED).join(&rollback.draft)
    }

    /// Call this once what `carry_out` said has been stored.
    pub fn close(&self, rollback: &Rollback) -> Result<()> {
        Ok(remove_tree(&self.intent_file(rollback))?)
    }

    /// What a step takes out of the project. Of git's files that is only those of a repository that goes whole.
    pub(super) fn deposit_for(&self, step: &Step) -> Option<Deposit> {
        let path = self.layout.on_disk(&step.path);
        if let Some(top) = self.layout.repository_of(&step.path) {
            let is_outer = top.is_absolute();
            let is_main_non_object = top == Path::new(".git") && self.layout.role(&step.path) != Role::Object;
            if step.to.is_some() || is_outer || is_main_non_object {
                return None;
            }
        }
        match (step.from.as_ref()?, &step.to) {
            (Content::Folder { .. }, _) => None,
            (Content::File(file), Some(Content::File(wanted))) if file.id == wanted.id => None,
            (Content::File(file), _) => {
                let source = self.copies.path_of(&file.id, file.size).map_or(Source::InPlace, Source::Copy);
                Some(Deposit { path, source, mode: Some(file.mode), size: file.size })
            }
            _ => Deposit::if_readable(&path),
        }
    }

    /// Finds what does not fit in the bin. With `force` it goes anyway, and otherwise its step is dropped.
    pub fn fit_to_bin(&self, plan: &mut Plan, bin: &Bin, force: bool) -> Result<()> {
        let mut deposits: Vec<_> = plan.steps.iter().filter_map(|step| self.deposit_for(step)).collect();
        let misfits: BTreeSet<_> = bin.take_misfits(&mut deposits)?.into_iter().map(|deposit| deposit.path).collect();
        let is_misfit = |step: &Step| misfits.contains(&self.layout.on_disk(&step.path));
        let paths = plan.steps.iter().filter(|step| is_misfit(step)).map(|step| step.path.clone()).collect();
        if force {
            plan.unbinned = paths;
        } else {
            plan.steps.retain(|step| !is_misfit(step));
            plan.oversize = paths;
            self.spare_folders_in_use(plan)?;
        }
        Ok(())
    }

    /// Returns what was done, in words.
    pub fn carry_out(&mut self, rollback: &Rollback, bin: &Bin) -> Result<String> {
        let Rollback { agent, draft, plan, .. } = rollback;
        let intent = self.intent_file(rollback);
        if intent.exists() {
            let folders: BTreeSet<_> = plan.steps.iter().filter_map(|step| Path::new(&step.path).parent()).collect();
            for folder in folders {
                remove_leftover(&self.layout.on_disk(folder.as_os_str()).join(draft));
            }
        }
        let paths: BTreeSet<_> = plan.steps.iter().map(|step| step.path.clone()).collect();
        let writer = Writer { paths: Some(paths), ..Writer::new(*agent, Work::Rollback) };
        private_folder(&self.folder.join(UNFINISHED))?;
        save_json(&intent, rollback)?;
        self.scan(None, |writers| writers.push(writer))?;
        let taken = self.take_steps(rollback, bin);
        self.scan(None, |writers| writers.retain(|writer| writer.work != Work::Rollback))?;
        taken
    }

    fn take_steps(&self, rollback: &Rollback, bin: &Bin) -> Result<String> {
        let Rollback { agent, is_discard, draft, plan } = rollback;
        let mut progress = Progress::default();
        let mut steps = Vec::new();
        for step in &plan.steps {
            let now = self.journal.content(&step.path)?;
            let is_half_done = is_folder_or_nothing(&now);
            if now == step.to {
                continue;
            } else if now == step.from || is_half_done {
                steps.push(Step { from: now, ..step.clone() });
            } else if !is_same_but_for_owner(now.as_ref(), step.to.as_ref()) {
                progress.failures.push(Failure { path: step.path.clone(), why: "someone changed it meanwhile".into() });
            }
        }
        let binned = steps.iter().filter(|step| plan.unbinned.binary_search(&step.path).is_err());
        let deposits: Vec<_> = binned.filter_map(|step| self.deposit_for(step)).collect();
        let why = format!("{} of {agent}", if *is_discard { "discard" } else { "rollback" });
        bin.put(deposits, &why).context("nothing was put back")?;

        self.apply(&steps, draft, &mut progress);
        sync_files(&self.layout.root, &progress.written)?;
        Ok(self.report_progress(plan, &steps, &progress))
    }

    /// `steps` are those of the plan that were tried.
    fn report_progress(&self, plan: &Plan, steps: &[Step], progress: &Progress) -> String {
        let failed: BTreeSet<_> = progress.failures.iter().map(|failure| &failure.path).collect();
        let mut done = plan.clone();
        done.steps.retain(|step| !failed.contains(&step.path));
        let mut text = self.report(&done);
        if !progress.failures.is_empty() {
            let describe = |Failure { path, why }: &Failure| format!("{} ({why})", printable(Path::new(path)));
            let failures: Vec<_> = progress.failures.iter().map(describe).collect();
            text += &format!(" Could not undo {}.", name_some(&failures));
        }
        let split = progress.split_hard_links();
        if !split.is_empty() {
            text += &format!(" No longer a hard link, so its other names are as they were: {}.", name_some(&split));
        }
        if progress.has_kept_commits {
            text += &format!(" Commits are kept under {KEPT_COMMITS}/.");
        }
        if steps.iter().any(|step| !is_folder_or_nothing(&step.from) && self.layout.role(&step.path) == Role::Work) {
            text += " `ws bin ls` lists what was taken out.";
        }
        text
    }
}

/// Only root can give a file back to another user.
fn is_same_but_for_owner(one: Option<&Content>, other: Option<&Content>) -> bool {
    let Some(Content::File(one)) = one else { return false };
    let Some(Content::File(other)) = other else { return false };
    one.id == other.id && one.mode == other.mode
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rollback_that_was_still_being_saved_is_never_taken_up() {
        let record = tempfile::tempdir().unwrap();
        let folder = record.path().canonicalize().unwrap().join(UNFINISHED);
        fs::create_dir(&folder).unwrap();
        let begun = Rollback::new(SessionId(1), false, Plan::default());
        save_json(&folder.join(&begun.draft), &begun).unwrap();
        // What a crash leaves of another, if it comes while that is synced.
        let (_, unsaved) = tempfile::NamedTempFile::new_in(&folder).unwrap().keep().unwrap();
        fs::write(&unsaved, serde_json::to_vec(&Rollback::new(SessionId(2), false, Plan::default())).unwrap()).unwrap();

        let found = Record::unfinished_rollbacks(folder.parent().unwrap());
        assert_eq!(found.iter().map(|rollback| rollback.agent).collect::<Vec<_>>(), [SessionId(1)]);
        assert!(!unsaved.exists());
    }
}
