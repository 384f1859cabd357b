//! Telling the record when agents start and stop writing, and taking a snapshot before each turn that may.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use ws_agent::event::{Event, Kind, Millis, Outcome, Purpose, now};
use ws_agent::ledger::{Ledger, OpenCall};
use ws_agent::{CallKey, LastChange, SessionId, Writing};

use super::recorder::Recorder;
use crate::repo::name_some;
use crate::repo::private_git::LastUser;
use crate::repo::record::{Snapshot, Work, Writer};
use crate::server::sessions::title;
use crate::server::state::State;
use crate::server::{Server, log};

/// How long after its first write an outside agent's call, or the turn of one in a person's shell, may be heard of.
const CALL_LAG: Millis = 250;
const SEATED_LAG: Millis = 500;
/// A keeper saves a screen a moment after its last change, and a quiet command may write a little later still.
const LAST_SIGN_LAG: Millis = 2000;
/// An outside agent's kinds of call that change no file.
const READING_CALLS: &[&str] = &["read", "search", "fetch", "think"];

fn work_of(call: Option<CallKey>) -> Work {
    call.map_or(Work::Other, Work::Call)
}

pub fn log_failure(agent: SessionId, result: Result<()>) {
    if let Err(error) = result {
        log::note(format_args!("the changes of {agent} are not being recorded: {error:#}"));
    }
}

/// A change of the list of writers, with the snapshot to take first.
#[derive(Default)]
struct Shift {
    /// With its label.
    snapshot: Option<(Snapshot, String)>,
    joins: Option<Writer>,
    /// The files that the one who joins will write.
    files: Option<Vec<PathBuf>>,
    /// An agent and one piece of its work, or with `None` all of it.
    leaves: Option<(SessionId, Option<Work>)>,
    /// Set when it is known to have stopped at that moment.
    left_at: Option<Millis>,
    /// A command of an agent has just ended, which no listed writer stood for.
    follows_command: bool,
}

/// What came of a shift.
#[derive(Default)]
struct Shifted {
    /// For the model too.
    held_back: Vec<String>,
    notices: Vec<String>,
    snapshot: Option<Event>,
}

impl Shift {
    fn apply(self, recorder: &mut Recorder, is_recording: bool) -> Shifted {
        let mut shifted = Shifted::default();
        let is_busy = recorder.existing_record().is_ok_and(|it| it.is_some_and(|it| !it.writers().is_empty()));
        match recorder.sync_git(if is_busy || self.leaves.is_some() || self.follows_command {
            LastUser::Agent
        } else {
            LastUser::Person
        }) {
            Ok(notes) => shifted.held_back = notes,
            Err(error) => {
                shifted.notices.push(format!("The worktree's commits are not in the repository yet: {error:#}"))
            }
        }
        if (is_recording || self.leaves.is_some())
            && let Err(error) = self.scan(recorder, &mut shifted)
        {
            shifted.notices.push(format!("Changes could not be recorded: {error:#}. /rollback may not undo this turn"));
        }
        shifted
    }

    fn scan(self, recorder: &mut Recorder, shifted: &mut Shifted) -> Result<()> {
        let Self { snapshot, mut joins, files, leaves, left_at, .. } = self;
        let is_leaving = |writer: &Writer| match leaves {
            Some((agent, None)) => writer.agent == agent && !matches!(writer.work, Work::Git | Work::Rollback),
            Some((agent, Some(work))) => writer.agent == agent && writer.work == work,
            None => false,
        };
        if snapshot.is_none()
            && joins.is_none()
            && !recorder.existing_record()?.is_some_and(|it| it.writers().iter().any(is_leaving))
        {
            return Ok(());
        }
        let record = recorder.record()?;
        if let Some((writer, files)) = joins.as_mut().zip(files) {
            writer.paths = Some(record.names_of(&files));
            record.suspect(&files);
        }
        if left_at.is_some() {
            record
                .amend_writers(|writer| writer.ended_at = left_at.filter(|_| is_leaving(writer)).or(writer.ended_at))?;
        }
        let is_first = snapshot.as_ref().map(|(it, _)| record.has_snapshot_of(it.session)).transpose()? == Some(false);
        if is_first {
            record.distrust()?;
        }
        record.scan(snapshot.as_ref().map(|(snapshot, _)| snapshot), |writers| {
            writers.retain(|writer| !is_leaving(writer));
            writers
                .retain(|writer| joins.as_ref().is_none_or(|new| (new.agent, new.work) != (writer.agent, writer.work)));
            writers.extend(joins);
        })?;
        shifted.snapshot = snapshot.map(|(snapshot, label)| Event::Snapshot { tree: snapshot.name, label });
        let omissions = if is_first { record.omissions()? } else { Vec::new() };
        if !omissions.is_empty() {
            shifted
                .notices
                .push(format!("Snapshots leave out {}, so /rollback cannot bring that back", name_some(&omissions)));
        }
        Ok(())
    }
}

impl State {
    fn is_recorded(&self, agent: SessionId) -> bool {
        let may_write = self.ledger(agent).is_ok_and(|it| it.place.project.is_some() && !it.settings.is_read_only());
        may_write && self.config(agent).map_or(true, |config| config.snapshots)
    }

    /// The snapshot that the agent's checkout needs before it writes, unless it has had one since the latest prompt.
    fn due_snapshot(&mut self, agent: SessionId) -> Result<Option<(Snapshot, String)>> {
        let owner = self.checkout_owner(agent)?;
        let working = self.lineage(agent).filter_map(|id| self.ledger(id).ok()).filter(|it| it.turn.is_some()).last();
        let (prompt, task) = working.map(|top| (top.last_prompt, top.task.clone())).unwrap_or_default();
        let covered =
            self.changes.snapshotted.get(&owner).copied().unwrap_or_default().max(self.ledger(owner)?.last_snapshot);
        if covered >= prompt && covered.0 > 0 {
            return Ok(None);
        }
        let claimed = self.ledger(owner)?.last_event.max(prompt);
        self.changes.snapshotted.insert(owner, claimed);
        Ok(Some((Snapshot::new(self.agent(agent)?.root), format!("before “{}”", title(&task)))))
    }

    /// It is made and reported whether or not the result is awaited. Gives what the model should hear.
    fn shift(&mut self, agent: SessionId, mut shift: Shift) -> Result<BoxFuture<'static, Vec<String>>> {
        if self.ledger(agent)?.place.project.is_none() {
            return Ok(async { Vec::new() }.boxed());
        }
        let is_recording = self.is_recorded(agent);
        if !is_recording {
            shift = Shift { leaves: shift.leaves, follows_command: shift.follows_command, ..Shift::default() };
        }
        let owner = self.checkout_owner(agent)?;
        let shifted = self.with_recorder(agent, move |recorder| Ok(shift.apply(recorder, is_recording)))?;
        let server = self.server();
        let reporting = tokio::spawn(async move {
            let failed = |error| Shifted {
                notices: vec![format!("Changes could not be recorded: {error:#}")],
                ..Shifted::default()
            };
            let Shifted { held_back, mut notices, snapshot } = shifted.await.unwrap_or_else(failed);
            let mut state = server.state.lock();
            let Ok(known) = state.ledger(owner).map(|ledger| ledger.notices.clone()) else { return held_back };
            notices.extend(held_back.clone());
            notices.retain(|text| !known.contains(text));
            let events: Vec<_> =
                snapshot.into_iter().chain(notices.into_iter().map(|text| Event::Notice { text })).collect();
            if !events.is_empty()
                && let Err(error) = state.record(owner, events)
            {
                // Then the next call takes another.
                state.changes.snapshotted.remove(&owner);
                log::note(format_args!("a snapshot of {owner} was not stored: {error:#}"));
            }
            held_back
        });
        Ok(async { reporting.await.unwrap_or_default() }.boxed())
    }

    /// Whether an outside agent may be writing now, and if so whether it surely is.
    fn outside_writing(&self, agent: SessionId, ledger: &Ledger) -> Option<bool> {
        let is_writing = |open: &OpenCall| open.open_question().is_none() && !READING_CALLS.contains(&&*open.call.name);
        let runs_command = || {
            let rows =
                self.agent(agent).and_then(|it| self.session(it.root)).into_iter().flat_map(|it| it.open_terminals());
            rows.into_iter()
                .any(|row| row.agent == Some(agent) && row.purpose == Purpose::Agent && row.ended_at.is_none())
        };
        match ledger.kind {
            Kind::Acp(_) => {
                ledger.outside.handed.as_ref().map(|_| ledger.calls().iter().any(is_writing) || runs_command())
            }
            Kind::Seated { .. } => ledger.turn.as_ref().map(|_| true),
            Kind::Own | Kind::Workflow => None,
        }
    }

    /// `ws` runs the own agent's calls, and so can wait for the record. An outside agent's it only hears of.
    pub(super) fn follow_writer(&mut self, agent: SessionId, event: &Event) -> Result<()> {
        let kind = self.ledger(agent)?.kind.clone();
        match (kind, event) {
            // An interrupted call does not get to say that it has ended.
            (Kind::Own | Kind::Workflow, Event::TurnEnded { outcome }) if *outcome != Outcome::Done => {
                self.shift(agent, Shift { leaves: Some((agent, None)), ..Shift::default() }).map(drop)
            }
            (Kind::Own | Kind::Workflow, _) => Ok(()),
            // Its turn can be over by the time that it is seen to have begun.
            (Kind::Seated { .. }, Event::TurnStarted { .. }) => {
                let label = format!("before “{}”", title(&self.ledger(agent)?.task));
                let snapshot = Some((Snapshot::new(self.agent(agent)?.root), label));
                let joins = Some(Writer { began_at: Some(now() - SEATED_LAG), ..Writer::new(agent, Work::Outside) });
                self.changes.outside_writers.insert(agent, true);
                self.shift(agent, Shift { snapshot, joins, ..Shift::default() }).map(drop)
            }
            _ => self.follow_outside_agent(agent),
        }
    }

    fn follow_outside_agent(&mut self, agent: SessionId) -> Result<()> {
        let writing = self.outside_writing(agent, &*self.ledger(agent)?);
        let listed = match writing {
            Some(is_sure) => self.changes.outside_writers.insert(agent, is_sure),
            None => self.changes.outside_writers.remove(&agent),
        };
        if listed == writing {
            return Ok(());
        }
        let writer = |is_sure: bool| Writer {
            is_sure,
            began_at: is_sure.then(|| now() - CALL_LAG),
            ..Writer::new(agent, Work::Outside)
        };
        self.look_after(agent);
        let leaves = listed.map(|_| (agent, Some(Work::Outside)));
        let left_at = writing.is_none().then(now);
        self.shift(agent, Shift { joins: writing.map(writer), leaves, left_at, ..Shift::default() }).map(drop)
    }

    /// A command that outlived its call may have made commits, and an outside agent may have stopped writing.
    pub fn follow_end_of_command(&mut self, agent: SessionId) {
        log_failure(agent, self.follow_outside_agent(agent));
        let has_private_git = |ledger: &Ledger| {
            ledger.calls().is_empty()
                && ledger.place.project.as_ref().is_some_and(|it| self.paths.private_git(it).exists())
        };
        if self.ledger(agent).is_ok_and(|ledger| has_private_git(&ledger)) {
            log_failure(agent, self.shift(agent, Shift { follows_command: true, ..Shift::default() }).map(drop));
        }
    }

    /// Lists the session as the writer while `ws` runs git for it, or takes it off the list.
    pub(super) fn mark_git_work(
        &mut self,
        agent: SessionId,
        is_running: bool,
    ) -> Result<BoxFuture<'static, Vec<String>>> {
        if !is_running {
            return self.shift(agent, Shift { leaves: Some((agent, Some(Work::Git))), ..Shift::default() });
        }
        let has_record = self.ledger(self.checkout_owner(agent)?)?.last_snapshot.0 > 0;
        self.shift(agent, Shift { joins: has_record.then(|| Writer::new(agent, Work::Git)), ..Shift::default() })
    }

    /// Takes a snapshot, and gives the end of that.
    pub fn take_snapshot(&mut self, agent: SessionId, label: &str) -> Result<BoxFuture<'static, Vec<String>>> {
        let snapshot = Some((Snapshot::new(self.agent(agent)?.root), title(label)));
        self.shift(agent, Shift { snapshot, ..Shift::default() })
    }

    pub(super) fn recover_writers(&mut self) {
        let working = self.agents.iter().filter(|(_, agent)| agent.ledger.borrow().turn.is_some());
        for agent in working.map(|(id, _)| *id).collect::<Vec<_>>() {
            // This starts the recorder, which has to see the turn as the last server left it.
            if self.with_recorder(agent, |_| Ok(())).is_ok() {
                log_failure(agent, self.follow_outside_agent(agent));
            }
        }
    }

    /// When an agent last showed that it was at work. `None` if it still is, since one of its processes lives.
    fn last_sign_of(&self, agent: SessionId, ledger: &Ledger) -> Option<Millis> {
        let mut last = ledger.updated_at;
        if let Some(turn) = &ledger.turn {
            let seat = crate::server::seats::seat_of(ledger);
            for id in turn.calls.iter().filter_map(|open| open.terminal).chain(turn.check).chain(seat) {
                let terminal = self.paths.terminal(id);
                if terminal.is_alive() {
                    return None;
                }
                last = last.max(terminal.folder().metadata().map_or(0, |folder| folder.mtime() * 1000));
            }
            if self.paths.pipes(agent).is_alive() {
                return None;
            }
        }
        Some(last + LAST_SIGN_LAG)
    }

    /// The record may list writers from before a crash. After a reboot, what changed since is not theirs for sure.
    pub(super) fn doubt_earlier_writers(&mut self, agent: SessionId, root: &Path) -> Result<()> {
        let mut last_signs = HashMap::new();
        let mut working = Vec::new();
        for (id, other) in &self.agents {
            let ledger = other.ledger.borrow();
            if ledger.place.project.as_deref() == Some(root) {
                let runs_git = self.changes.git_work.values().any(|work| work.agent == *id);
                last_signs.insert(*id, self.last_sign_of(*id, &ledger).filter(|_| !runs_git));
                working.extend((ledger.turn.is_some() || runs_git).then_some(*id));
            }
        }
        let doubting = self.with_recorder(agent, move |recorder| {
            let Some(record) = recorder.existing_record()?.filter(|record| !record.writers().is_empty()) else {
                return Ok(());
            };
            record.amend_writers(|writer| {
                if writer.work != Work::Rollback {
                    writer.last_seen_at =
                        writer.last_seen_at.or(last_signs.get(&writer.agent).copied().unwrap_or(Some(0)));
                }
            })?;
            let is_unfinished = record.has_unfinished_rollback();
            let is_live = |writer: &Writer| {
                if writer.work == Work::Rollback { is_unfinished } else { working.contains(&writer.agent) }
            };
            if record.writers().iter().all(is_live) {
                return Ok(());
            }
            record.scan(None, |writers| writers.retain(is_live))
        });
        doubting.map(drop)
    }
}

impl Server {
    /// Makes sure that there is a snapshot from after the latest prompt, and with `writing` lists the agent as a writer.
    pub(in crate::server) async fn begin_writing(&self, agent: SessionId, writing: Option<Writing>) -> Result<()> {
        let place = writing.as_ref().and_then(|writing| writing.folder_of).unwrap_or(agent);
        self.await_git_work_in(place).await?;
        let shifted = {
            let mut state = self.state.lock();
            writing.iter().try_for_each(|writing| state.guard_call(place, writing))?;
            let snapshot = if state.is_recorded(place) { state.due_snapshot(place)? } else { None };
            let joins = writing.as_ref().map(|writing| Writer::new(agent, work_of(writing.call)));
            state.shift(place, Shift { snapshot, joins, files: writing.and_then(|it| it.files), ..Shift::default() })?
        };
        shifted.await;
        Ok(())
    }

    pub(in crate::server) async fn end_writing(
        &self,
        agent: SessionId,
        call: Option<CallKey>,
        place: SessionId,
    ) -> Vec<String> {
        let shift = Shift { leaves: Some((agent, Some(work_of(call)))), ..Shift::default() };
        // The guard comes first, so that the record sees the files as it leaves them.
        let guarded = self.state.lock().guard_end_of_call(place);
        // It fails only for a session that is gone.
        let Ok(shifted) = self.state.lock().shift(place, shift) else { return Vec::new() };
        [guarded.await, shifted.await].concat()
    }

    pub(in crate::server) async fn last_change_of(&self, agent: SessionId, file: PathBuf) -> Result<LastChange> {
        let asking = {
            let mut state = self.state.lock();
            if !state.is_recorded(agent) {
                return Ok(LastChange::Unknown);
            }
            let session = state.agent(agent)?.root;
            let agents = state.family(agent)?;
            state.with_recorder(agent, move |recorder| recorder.record()?.last_change_of(session, &agents, &file))?
        };
        // The person has been told if the record does not work, and that must not stop every edit.
        Ok(asking.await.unwrap_or_default())
    }

    /// The files that an agent and those that work for it changed since a moment.
    pub(in crate::server) async fn changed_files(&self, agent: SessionId, since: Millis) -> Result<Vec<String>> {
        let asking = {
            let mut state = self.state.lock();
            if !state.is_recorded(agent) {
                return Ok(state.ledger(agent)?.files.iter().cloned().collect());
            }
            let agents = state.family(agent)?;
            state.with_recorder(agent, move |recorder| {
                recorder.existing_record()?.map_or(Ok(Vec::new()), |record| record.files_changed(&agents, since))
            })?
        };
        Ok(asking
            .await?
            .iter()
            .take(crate::server::summary::MAX_FILES)
            .map(|path| path.display().to_string())
            .collect())
    }
}
