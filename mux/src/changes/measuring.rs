//! Keeping the size of each session's changes up to date, and finding sessions that have changed the same lines.

use std::ops::RangeInclusive;
use std::sync::Arc;

use anyhow::Result;
use ws_agent::tools::blocking;
use ws_api::review::{ChangedFile, LineKind};
use ws_api::session::Overlap;
use ws_log::delivery::{self, DiffSize, Footprint, TouchedFile};
use ws_log::ledger::Ledger;
use ws_log::{EventId, SessionId};

use super::{Changes, Whose};
use crate::checkouts::Claim;
use crate::core::Core;
use crate::logged::Logged;
use crate::repo::{name_some, patch};

/// Past these, a footprint leaves files out, and joins a file's last changes into one.
const MAX_FILES: usize = 200;
const MAX_PLACES: usize = 40;

fn gaps_of(file: &ChangedFile) -> Vec<RangeInclusive<usize>> {
    let mut gaps: Vec<RangeInclusive<usize>> = Vec::new();
    let mut passed = 0;
    for line in &file.lines {
        let reached = match line.kind {
            LineKind::Hunk => {
                passed = patch::start_of_hunk(&line.text).old.saturating_sub(1);
                continue;
            }
            LineKind::Context => {
                passed += 1;
                continue;
            }
            LineKind::Note => continue,
            LineKind::Added => passed..=passed,
            LineKind::Removed => {
                passed += 1;
                passed - 1..=passed
            }
        };
        let is_full = gaps.len() == MAX_PLACES;
        match gaps.last_mut() {
            Some(last) if is_full || last.end() >= reached.start() => *last = *last.start()..=*reached.end(),
            _ => gaps.push(reached),
        }
    }
    // A binary file has no lines, and any two changes to it conflict.
    if gaps.is_empty() { vec![0..=0] } else { gaps }
}

fn footprint_of(files: &[ChangedFile]) -> Footprint {
    let size = DiffSize {
        files: files.len(),
        added: files.iter().map(|file| file.added).sum(),
        removed: files.iter().map(|file| file.removed).sum(),
    };
    let touched = |file: &ChangedFile| TouchedFile {
        path: file.old_path.as_ref().unwrap_or(&file.path).clone(),
        gaps: gaps_of(file),
    };
    Footprint { size, files: files.iter().take(MAX_FILES).map(touched).collect() }
}

fn is_in_play(ledger: &Ledger) -> bool {
    ledger.delivery.is_in_play() && !ledger.delivery.footprint.files.is_empty()
}

/// The other sessions of its project whose changes a merge would set against this one's. Attempts at one task are meant to.
pub fn overlaps_of(core: &Core, session: SessionId) -> Vec<Overlap> {
    let facts = |ledger: &Ledger| {
        is_in_play(ledger)
            .then(|| (ledger.place.clone(), ledger.delivery.footprint.clone(), ledger.delivery.first_attempt))
    };
    let Ok(Some((place, footprint, first_attempt))) = core.read(session, facts) else { return Vec::new() };
    let shared_with = |other: &Ledger| {
        let is_sibling = first_attempt.is_some() && other.delivery.first_attempt == first_attempt;
        let is_elsewhere = other.place.project != place.project && other.place.home_project() == place.home_project();
        if is_in_play(other) && is_elsewhere && !is_sibling {
            footprint.overlap_with(&other.delivery.footprint)
        } else {
            Vec::new()
        }
    };
    let overlap = |other| Overlap { session: other, paths: core.read(other, shared_with).unwrap_or_default() };
    core.current_sessions().into_iter().map(overlap).filter(|overlap| !overlap.paths.is_empty()).collect()
}

impl Changes {
    /// A session that has no worktree and has never written has nothing to measure.
    pub(super) fn measure_soon(self: &Arc<Self>, agent: SessionId) {
        let Ok(session) = self.core.root_of(agent) else { return };
        let has_work = |ledger: &Ledger| ledger.place.worktree.is_some() || ledger.last_snapshot != EventId::default();
        if self.core.is_stopping() || !self.core.ledger_is(session, has_work) {
            return;
        }
        let was_measuring = self.measuring.lock().insert(session, Measure::Due).is_some();
        if !was_measuring {
            // The claim has whoever stops or removes the session wait for this.
            tokio::spawn(self.clone().measure_while_due(self.checkouts.claim(session, Vec::new())));
        }
    }

    async fn measure_while_due(self: Arc<Self>, claim: Claim) {
        let session = claim.agent;
        while self.measuring.lock().insert(session, Measure::Begun) == Some(Measure::Due) && !claim.is_cancelled() {
            self.measure(session).await.or_debug("a session's changes were not measured");
        }
        self.measuring.lock().remove(&session);
    }

    async fn measure(&self, session: SessionId) -> Result<()> {
        let patch = self.review(session, Whose::Own).await?.patch;
        let footprint = Arc::new(blocking(move || Ok(footprint_of(&patch::parse(&patch)))).await?);
        if self.core.ledger_is(session, |ledger| ledger.delivery.footprint == footprint) {
            return Ok(());
        }
        let before = overlaps_of(&self.core, session);
        self.core.record(session, [delivery::Event::Measured { footprint }.into()])?;
        for overlap in &before {
            self.core.touch(overlap.session);
        }
        for Overlap { session: other, paths } in overlaps_of(&self.core, session) {
            self.core.touch(other);
            let name = self.core.read(other, |ledger| ledger.name.clone())?;
            self.core.notice_once(
                session,
                format!("{other} “{name}” has changed the same lines of {}", name_some(&paths)),
            )?;
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Measure {
    Due,
    Begun,
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::repo::diff::{Side, write_file_diff};

    fn footprint(old: &str, new: &str) -> Footprint {
        let side = |text: &str| Side { mode: "100644", bytes: Some(text.into()) };
        let mut diff = String::new();
        write_file_diff(&mut diff, Path::new("a"), Some(&side(old)), Some(&side(new)), 3).unwrap();
        footprint_of(&patch::parse(&diff))
    }

    #[test]
    fn changes_overlap_where_they_touch_the_same_or_neighbouring_lines() {
        let old: String = (0..20).map(|line| format!("{line}\n")).collect();
        let changing =
            |line: usize| footprint(&old, &format!("\n{old}").replace(&format!("\n{line}\n"), "\nnew\n")[1..]);
        for one in 0..20 {
            for other in 0..20 {
                let is_overlap = !changing(one).overlap_with(&changing(other)).is_empty();
                assert_eq!(is_overlap, one.abs_diff(other) <= 1, "lines {one} and {other}");
            }
        }
    }
}
