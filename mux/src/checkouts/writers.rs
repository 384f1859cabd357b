//! Telling the record when agents start and stop writing, and taking a snapshot before each turn that may.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use ws_agent::{LastChange, Writing};
use ws_log::event::{AgentKind, Event, Millis, Outcome, Purpose, now};
use ws_log::ledger::{Ledger, OpenCall};
use ws_log::{CallKey, EventId, SessionId};

use super::Checkouts;
use super::shift::{LabelledSnapshot, Leaver, Shift, ShiftReport};
use crate::core::{MAX_FILES, seat_of, title};
use crate::logged::Logged;
use crate::repo::record::{Snapshot, Work, Writer};

/// How long after its first write an outside agent's call may be heard of.
const CALL_LAG: Millis = 250;
/// The same, for the turn of an agent in a person's shell.
const SEATED_LAG: Millis = 500;
/// A keeper saves a screen a moment after its last change, and a quiet command may write a little later still.
const LAST_SIGN_LAG: Millis = 2000;
/// An outside agent's kinds of call that change no file.
const READING_CALLS: &[&str] = &["read", "search", "fetch", "think", "ask", "mode", "agent"];

/// Ends when the record has been told, with what the model should hear. The work is done even if this is dropped.
type Recording = BoxFuture<'static, Vec<String>>;

/// How sure it is that an outside agent in a turn is writing.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Certainty {
    /// It has a call or a command running.
    Sure,
    Possible,
}

fn work_of(call: Option<CallKey>) -> Work {
    call.map_or(Work::Other, Work::Call)
}

pub(super) fn unrecorded(agent: SessionId) -> impl std::fmt::Display {
    std::fmt::from_fn(move |f| write!(f, "the changes of {agent} are not being recorded"))
}

impl Checkouts {
    /// Makes sure that there is a snapshot from after the latest prompt, and with `writing` lists the agent as a writer.
    pub async fn begin_writing(self: &Arc<Self>, agent: SessionId, writing: Option<Writing>) -> Result<()> {
        let in_folder_of = writing.as_ref().and_then(|writing| writing.folder_of).unwrap_or(agent);
        self.await_unclaimed(in_folder_of).await;
        let mut shift = Shift::default();
        if let Some(writing) = writing {
            self.guard_call(in_folder_of, &writing)?;
            shift.joins = Some(Writer::new(agent, work_of(writing.call)));
            shift.files = writing.files;
        }
        if self.is_recorded(in_folder_of) {
            shift.snapshot = self.due_snapshot(in_folder_of)?;
        }
        self.shift(in_folder_of, shift)?.await;
        Ok(())
    }

    /// Gives what the model should hear of how its work was taken.
    pub async fn end_writing(
        self: &Arc<Self>,
        agent: SessionId,
        call: Option<CallKey>,
        in_folder_of: SessionId,
    ) -> Vec<String> {
        // The guard comes first, so that the record sees the files as it leaves them.
        let guarding = self.guard_end_of_call(in_folder_of);
        let shift = Shift { leaves: Some(Leaver::Work(agent, work_of(call))), ..Shift::default() };
        let Some(recording) = self.shift(in_folder_of, shift).or_debug(unrecorded(agent)) else { return Vec::new() };
        [guarding.await, recording.await].concat()
    }

    pub async fn last_change_of(&self, agent: SessionId, file: PathBuf) -> Result<LastChange> {
        if !self.is_recorded(agent) {
            return Ok(LastChange::Unknown);
        }
        let session = self.core.root_of(agent)?;
        let agents = self.core.family(agent)?;
        let asking = self.with_recorder(agent, move |it| it.record()?.last_change_of(session, &agents, &file))?;
        // The person has been told if the record does not work, and that must not stop every edit.
        Ok(asking.await.or_debug(unrecorded(agent)).unwrap_or_default())
    }

    /// The files that an agent and those that work for it changed since a moment.
    pub async fn changed_files(&self, agent: SessionId, since: Millis) -> Result<Vec<String>> {
        if !self.is_recorded(agent) {
            return self.core.read(agent, |ledger| ledger.files.iter().cloned().collect());
        }
        let agents = self.core.family(agent)?;
        let asking = self.with_recorder(agent, move |recorder| match recorder.existing_record()? {
            Some(record) => record.files_changed(&agents, since),
            None => Ok(Vec::new()),
        })?;
        Ok(asking.await?.iter().take(MAX_FILES).map(|path| path.display().to_string()).collect())
    }

    pub fn take_snapshot(self: &Arc<Self>, agent: SessionId, label: &str) -> Result<Recording> {
        let snapshot = Some(self.new_snapshot(agent, title(label))?);
        self.shift(agent, Shift { snapshot, ..Shift::default() })
    }

    /// Lists the session as the writer while `ws` runs git for it.
    pub fn begin_git_work(self: &Arc<Self>, agent: SessionId) -> Result<Recording> {
        let has_record = self.core.read(self.snapshot_owner(agent)?, |ledger| ledger.last_snapshot > EventId(0))?;
        let joins = if has_record { Some(Writer::new(agent, Work::Git)) } else { None };
        self.shift(agent, Shift { joins, ..Shift::default() })
    }

    pub fn end_git_work(self: &Arc<Self>, agent: SessionId) -> Result<Recording> {
        self.shift(agent, Shift { leaves: Some(Leaver::Work(agent, Work::Git)), ..Shift::default() })
    }

    /// Call this after a restart, before any turn goes on.
    pub fn recover_writers(self: &Arc<Self>) {
        for agent in self.core.active_agents() {
            if agent.is_in_turn() && self.core.checkout_of(agent.id).is_some() {
                // This starts the recorder, which has to see the turn as the last server left it.
                self.in_background(agent.id, |_| Ok(())).or_warn(unrecorded(agent.id));
                self.follow_outside_agent(agent.id).or_warn(unrecorded(agent.id));
            }
        }
    }

    /// `ws` runs the own agent's calls, and so can wait for the record. An outside agent's it only hears of.
    pub(super) fn follow_writer(self: &Arc<Self>, agent: SessionId, event: &Event) -> Result<()> {
        match (self.core.kind(agent)?, event) {
            // An interrupted call does not get to say that it has ended.
            (AgentKind::Own | AgentKind::Workflow, Event::TurnEnded { outcome }) if *outcome != Outcome::Done => {
                self.shift(agent, Shift { leaves: Some(Leaver::Agent(agent)), ..Shift::default() }).map(drop)
            }
            (AgentKind::Own | AgentKind::Workflow, _) => Ok(()),
            // Its turn can be over by the time that it is seen to have begun.
            (AgentKind::Seated { .. }, Event::TurnStarted { .. }) => {
                let label = self.core.read(agent, label_before_task)?;
                let snapshot = Some(self.new_snapshot(agent, label)?);
                let joins = Some(Writer { began_at: Some(now() - SEATED_LAG), ..Writer::new(agent, Work::Outside) });
                self.outside_writers.lock().insert(agent, Certainty::Sure);
                self.shift(agent, Shift { snapshot, joins, ..Shift::default() }).map(drop)
            }
            _ => self.follow_outside_agent(agent),
        }
    }

    /// A command that outlived its call may have made commits, and an outside agent may have stopped writing.
    pub(super) fn follow_end_of_command(self: &Arc<Self>, agent: SessionId) -> Result<()> {
        self.follow_outside_agent(agent)?;
        let has_private_git =
            || self.core.checkout_of(agent).is_some_and(|it| self.core.paths.private_git(&it).exists());
        if self.core.ledger_is(agent, |ledger| ledger.calls().is_empty()) && has_private_git() {
            drop(self.shift(agent, Shift { follows_command: true, ..Shift::default() })?);
        }
        Ok(())
    }

    fn follow_outside_agent(self: &Arc<Self>, agent: SessionId) -> Result<()> {
        let writing = self.outside_writing(agent)?;
        let listed = match writing {
            Some(certainty) => self.outside_writers.lock().insert(agent, certainty),
            None => self.outside_writers.lock().remove(&agent),
        };
        if listed == writing {
            return Ok(());
        }
        self.look_after(agent);
        let mut shift = Shift::default();
        if listed.is_some() {
            shift.leaves = Some(Leaver::Work(agent, Work::Outside));
        }
        let writer = Writer::new(agent, Work::Outside);
        match writing {
            Some(Certainty::Sure) => {
                shift.joins = Some(Writer { is_sure: true, began_at: Some(now() - CALL_LAG), ..writer });
            }
            Some(Certainty::Possible) => shift.joins = Some(Writer { is_sure: false, began_at: None, ..writer }),
            None => shift.left_at = Some(now()),
        }
        self.shift(agent, shift).map(drop)
    }

    /// This is `None` unless the agent is an outside one that may be writing now.
    fn outside_writing(&self, agent: SessionId) -> Result<Option<Certainty>> {
        let is_writing = |open: &OpenCall| open.open_question().is_none() && !READING_CALLS.contains(&&*open.call.name);
        let runs_command =
            || self.core.has_open_terminal(agent, |row| row.purpose == Purpose::Agent && row.ended_at.is_none());
        self.core.read(agent, |ledger| match ledger.kind {
            AgentKind::Acp(_) | AgentKind::AcpSubAgent(_) if ledger.outside.handed.is_none() => None,
            AgentKind::Acp(_) | AgentKind::AcpSubAgent(_) => {
                let is_sure = ledger.calls().iter().any(is_writing) || runs_command();
                Some(if is_sure { Certainty::Sure } else { Certainty::Possible })
            }
            AgentKind::Seated { .. } if ledger.turn.is_some() => Some(Certainty::Sure),
            AgentKind::Seated { .. } | AgentKind::Own | AgentKind::Workflow => None,
        })
    }

    fn is_recorded(&self, agent: SessionId) -> bool {
        let may_write = self.core.ledger_is(agent, |it| it.place.project.is_some() && !it.settings.is_read_only());
        may_write && self.core.config(agent).map_or(true, |config| config.snapshots)
    }

    fn new_snapshot(&self, agent: SessionId, label: String) -> Result<LabelledSnapshot> {
        Ok(LabelledSnapshot { snapshot: Snapshot::new(self.core.root_of(agent)?), label })
    }

    /// The snapshot that the agent's checkout needs before it writes, unless it has had one since the latest prompt.
    fn due_snapshot(&self, agent: SessionId) -> Result<Option<LabelledSnapshot>> {
        let owner = self.snapshot_owner(agent)?;
        let prompted = self.core.lineage(agent).filter(|id| self.core.ledger_is(*id, |it| it.turn.is_some())).last();
        let prompt = match prompted {
            Some(top) => self.core.read(top, |ledger| ledger.last_prompt)?,
            None => EventId(0),
        };
        let attempted = self.snapshotted.lock().get(&owner).copied().unwrap_or_default();
        let covered = attempted.max(self.core.read(owner, |ledger| ledger.last_snapshot)?);
        if covered >= prompt && covered > EventId(0) {
            return Ok(None);
        }
        let latest = self.core.read(owner, |ledger| ledger.last_event)?;
        self.snapshotted.lock().insert(owner, latest.max(prompt));
        let label = self.core.read(prompted.unwrap_or(agent), label_before_task)?;
        self.new_snapshot(agent, label).map(Some)
    }

    fn shift(self: &Arc<Self>, agent: SessionId, shift: Shift) -> Result<Recording> {
        if self.core.place(agent)?.project.is_none() {
            return Ok(async { Vec::new() }.boxed());
        }
        let shift = if self.is_recorded(agent) { shift } else { shift.without_recording() };
        let owner = self.snapshot_owner(agent)?;
        let shifting = self.with_recorder(agent, move |recorder| Ok(shift.apply(recorder)))?;
        let checkouts = self.clone();
        let reporting = tokio::spawn(async move {
            let report = shifting.await.unwrap_or_else(|error| ShiftReport {
                notices: vec![format!("Changes could not be recorded: {error:#}")],
                ..ShiftReport::default()
            });
            checkouts.store_report(owner, &report);
            report.held_back
        });
        Ok(async move { reporting.await.or_warn(unrecorded(agent)).unwrap_or_default() }.boxed())
    }

    fn store_report(&self, owner: SessionId, report: &ShiftReport) {
        if !self.core.has_agent(owner) {
            return;
        }
        let mut events = Vec::from_iter(report.snapshot.clone());
        for text in report.notices.iter().chain(&report.held_back) {
            if !self.core.ledger_is(owner, |ledger| ledger.notices.contains(text)) {
                events.push(Event::Notice { text: text.clone() });
            }
        }
        if self.core.record(owner, events).or_warn(format_args!("a snapshot of {owner} was not stored")).is_none() {
            // The next call then takes another.
            self.snapshotted.lock().remove(&owner);
        }
    }

    /// When an agent last showed that it was at work. This is `None` if it still is, since one of its processes lives.
    fn last_sign_of(&self, agent: SessionId, ledger: &Ledger) -> Option<Millis> {
        let mut last = ledger.updated_at;
        if let Some(turn) = &ledger.turn {
            for id in turn.calls.running().filter_map(|open| open.terminal).chain(turn.check).chain(seat_of(ledger)) {
                let terminal = self.core.paths.terminal(id);
                if terminal.is_alive() {
                    return None;
                }
                if let Ok(folder) = terminal.folder().metadata() {
                    last = last.max(ws_sys::files::modified_at(&folder).seconds * 1000);
                }
            }
            if self.core.paths.pipes(agent).is_alive() {
                return None;
            }
        }
        Some(last + LAST_SIGN_LAG)
    }

    /// The record may list writers from before a crash. After a reboot, what changed since is not theirs for sure.
    pub(super) fn doubt_earlier_writers(&self, agent: SessionId, root: &Path) -> Result<()> {
        let is_here = |id: &SessionId| self.core.checkout_of(*id).as_deref() == Some(root);
        let mut working = BTreeSet::new();
        let mut last_signs = HashMap::new();
        for other in self.core.active_agents().iter().filter(|other| other.is_in_turn() && is_here(&other.id)) {
            working.insert(other.id);
            last_signs.insert(other.id, self.last_sign_of(other.id, &other.ledger()));
        }
        for id in self.claimants().into_iter().filter(is_here) {
            working.insert(id);
            last_signs.insert(id, None);
        }
        let core = self.core.clone();
        let last_sign_of = move |id: SessionId| match last_signs.get(&id) {
            Some(last_sign) => *last_sign,
            None => Some(core.read(id, |ledger| ledger.updated_at + LAST_SIGN_LAG).unwrap_or(0)),
        };
        self.in_background(agent, move |recorder| {
            let Some(record) = recorder.existing_record()?.filter(|record| !record.writers().is_empty()) else {
                return Ok(());
            };
            record.amend_writers(|writer| {
                if writer.work != Work::Rollback && writer.last_seen_at.is_none() {
                    writer.last_seen_at = last_sign_of(writer.agent);
                }
            })?;
            let is_rolling_back = record.has_unfinished_rollback();
            let is_live = |writer: &Writer| match writer.work {
                Work::Rollback => is_rolling_back,
                _ => working.contains(&writer.agent),
            };
            if record.writers().iter().all(is_live) {
                return Ok(());
            }
            record.scan(None, |writers| writers.retain(is_live))
        })
    }
}

fn label_before_task(ledger: &Ledger) -> String {
    format!("before “{}”", title(&ledger.last_message))
}
