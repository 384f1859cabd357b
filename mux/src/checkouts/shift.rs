//! One change of a record's list of writers, as it is carried out on the checkout's thread.

use std::path::PathBuf;

use anyhow::Result;
use ws_log::SessionId;
use ws_log::event::{Event, Millis};

use super::Recorder;
use crate::repo::name_some;
use crate::repo::private_git::LastUser;
use crate::repo::record::{Snapshot, Work, Writer};

#[derive(Default)]
pub(super) struct Shift {
    /// The snapshot is taken before anyone joins or leaves.
    pub snapshot: Option<LabelledSnapshot>,
    pub joins: Option<Writer>,
    /// The files that the one who joins will write.
    pub files: Option<Vec<PathBuf>>,
    pub leaves: Option<Leaver>,
    /// Set when the one who leaves is known to have stopped at that moment.
    pub left_at: Option<Millis>,
    /// A command of an agent has just ended, which no listed writer stood for.
    pub follows_command: bool,
}

pub(super) struct LabelledSnapshot {
    pub snapshot: Snapshot,
    pub label: String,
}

#[derive(Clone, Copy)]
pub(super) enum Leaver {
    /// All that an agent was doing, but for git work and rollbacks, which outlast its turn.
    Agent(SessionId),
    Work(SessionId, Work),
}

/// What came of a shift.
#[derive(Default)]
pub(super) struct ShiftReport {
    /// The model hears these too.
    pub held_back: Vec<String>,
    pub notices: Vec<String>,
    pub snapshot: Option<Event>,
}

impl Leaver {
    fn includes(self, writer: &Writer) -> bool {
        match self {
            Self::Agent(agent) => writer.agent == agent && !matches!(writer.work, Work::Git | Work::Rollback),
            Self::Work(agent, work) => writer.agent == agent && writer.work == work,
        }
    }
}

impl Shift {
    /// What is left to do for an agent whose changes are not recorded.
    pub fn without_recording(self) -> Self {
        Self { leaves: self.leaves, follows_command: self.follows_command, ..Self::default() }
    }

    pub fn apply(self, recorder: &mut Recorder) -> ShiftReport {
        let mut report = ShiftReport::default();
        let has_writers = recorder.existing_record().is_ok_and(|it| it.is_some_and(|it| !it.writers().is_empty()));
        let was_agent = has_writers || self.leaves.is_some() || self.follows_command;
        match recorder.sync_git(if was_agent { LastUser::Agent } else { LastUser::Person }) {
            Ok(notes) => report.held_back = notes,
            Err(error) => {
                report.notices.push(format!("The worktree's commits are not in the repository yet: {error:#}"))
            }
        }
        if let Err(error) = self.scan(recorder, &mut report) {
            report.notices.push(format!("Changes could not be recorded: {error:#}. /rollback may not undo this turn"));
        }
        report
    }

    fn scan(self, recorder: &mut Recorder, report: &mut ShiftReport) -> Result<()> {
        let Self { snapshot, mut joins, files, leaves, left_at, .. } = self;
        let is_leaving = |writer: &Writer| leaves.is_some_and(|leaver| leaver.includes(writer));
        if snapshot.is_none() && joins.is_none() {
            let changes_list = leaves.is_some()
                && recorder.existing_record()?.is_some_and(|record| record.writers().iter().any(is_leaving));
            if !changes_list {
                return Ok(());
            }
        }
        let record = recorder.record()?;
        if let Some(writer) = &mut joins
            && let Some(files) = files
        {
            writer.paths = Some(record.names_of(&files));
            record.suspect(&files);
        }
        if left_at.is_some() {
            record.amend_writers(|writer| {
                if is_leaving(writer) {
                    writer.ended_at = left_at;
                }
            })?;
        }
        let is_first_snapshot = match &snapshot {
            Some(labelled) => !record.has_snapshot_of(labelled.snapshot.session)?,
            None => false,
        };
        if is_first_snapshot {
            record.distrust()?;
        }
        record.scan(snapshot.as_ref().map(|labelled| &labelled.snapshot), |writers| {
            writers.retain(|writer| !is_leaving(writer));
            if let Some(new) = joins {
                writers.retain(|writer| writer.agent != new.agent || writer.work != new.work);
                writers.push(new);
            }
        })?;
        report.snapshot = snapshot.map(|it| Event::Snapshot { tree: it.snapshot.name, label: it.label });
        if is_first_snapshot {
            let omissions = record.omissions()?;
            if !omissions.is_empty() {
                let names = name_some(&omissions);
                report.notices.push(format!("Snapshots leave out {names}, so /rollback cannot bring that back"));
            }
        }
        Ok(())
    }
}
