//! Changing what the server knows: store, fold, then announce.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use anyhow::{Context, Result};
use ws_log::event::{Event, Record};
use ws_log::ledger::Ledger;
use ws_log::{SessionId, TerminalId};
use ws_pty::protocol::Status;

use super::{Agent, Core};
use crate::logged::Logged;
use crate::store::{Schedule, TerminalRow, Write};

/// What one commit changed.
#[derive(Default)]
pub struct Commit {
    pub records: Vec<Record>,
    pub terminals: Vec<TerminalRow>,
    pub removed_agents: Vec<SessionId>,
    pub has_changed_schedules: bool,
}

impl Commit {
    /// The agents that got events. One may come more than once.
    pub fn agents(&self) -> Vec<SessionId> {
        let mut agents: Vec<_> = self.records.iter().map(|record| record.session).collect();
        agents.dedup();
        agents
    }
}

/// Whoever acts on commits.
pub trait Watcher: Send + Sync {
    /// Is called before [`Core::commit`] returns, with no lock held. So a watcher sees every state that a ledger goes
    /// through, and what it queues comes before whatever the committer does next. It must not block, and it may commit.
    fn on_commit(&self, commit: &Commit);
}

impl Core {
    /// Stores all of `writes` or none, and only then lets anyone see them.
    pub fn commit(&self, mut writes: Vec<Write>) -> Result<()> {
        if writes.is_empty() {
            return Ok(());
        }
        self.add_unarchiving(&mut writes);
        self.mask_writes(&mut writes).context("cannot take the secrets out")?;
        let records = self.store().commit(&writes).context("cannot write to the store")?;
        let mut commit = Commit { records, ..Commit::default() };
        for write in writes {
            self.apply(write, &mut commit)?;
        }
        if commit.has_changed_schedules {
            self.load_schedules()?;
        }
        for record in &commit.records {
            self.fold(record)?;
        }
        self.notify();
        if let Some(watcher) = self.watcher.upgrade() {
            watcher.on_commit(&commit);
        }
        Ok(())
    }

    /// Also loads each session that is written to, which afterwards would take the new events twice.
    fn add_unarchiving(&self, writes: &mut Vec<Write>) {
        let mut sessions = BTreeSet::new();
        for subject in writes.iter().filter_map(Write::subject) {
            // An agent that this very commit makes is not found.
            sessions.extend(self.root_of(subject).ok());
        }
        let data = self.data.lock();
        writes.splice(..0, sessions.intersection(&data.archived).copied().map(Write::Unarchive));
    }

    /// Commits events of one agent.
    pub fn record(&self, agent: SessionId, events: impl IntoIterator<Item = Event>) -> Result<()> {
        self.commit(events.into_iter().map(|event| Write::Event(agent, event)).collect())
    }

    /// Records a notice, unless the person has been shown the same one.
    pub fn notice_once(&self, agent: SessionId, text: String) -> Result<()> {
        if self.read(agent, |ledger| ledger.notices.contains(&text))? {
            return Ok(());
        }
        self.record(agent, [Event::Notice { text }])
    }

    /// Tells a session that is at work, once, that its config has a mistake and an earlier version is in use.
    pub fn report_config_mistake(&self, agent: SessionId) -> Result<()> {
        let root = self.root_of(agent)?;
        let mistake = self.configs.mistake(self.place(agent)?.home_project());
        if self.session(root)?.told_mistake == mistake {
            return Ok(());
        }
        if let Some(mistake) = &mistake {
            let text = format!("The config has a mistake, so its last good version stays in use: {mistake}");
            self.record(root, [Event::Notice { text }])?;
        }
        self.data.lock().session_mut(root)?.told_mistake = mistake;
        Ok(())
    }

    /// Shows that the store refuses a session's writes, until one of its events is stored.
    pub fn show_store_error(&self, session: SessionId, error: &anyhow::Error) {
        if let Ok(session) = self.data.lock().session_mut(session) {
            session.store_error = Some(format!("{error:#}"));
        }
        self.touch(session);
    }

    /// Changes what is known of a terminal from its keeper. Gives its row, unless its session is gone.
    pub fn update_terminal_status(
        &self,
        session: SessionId,
        terminal: TerminalId,
        change: impl FnOnce(&mut Status),
    ) -> Option<TerminalRow> {
        self.touch(session);
        let mut data = self.data.lock();
        let entry = data.session_mut(session).ok()?.terminals.get_mut(&terminal)?;
        change(&mut entry.status);
        if entry.status.waiting.is_none() {
            entry.waiting_since = None;
        } else if entry.waiting_since.is_none() {
            entry.waiting_since = Some(Instant::now());
        }
        Some(entry.row.clone())
    }

    /// Brings memory up to a stored write that is not an event.
    fn apply(&self, write: Write, commit: &mut Commit) -> Result<()> {
        let mut data = self.data.lock();
        match write {
            Write::Event(..) | Write::SyncWithNext => {}
            Write::Unarchive(id) => {
                data.archived.remove(&id);
            }
            Write::Session { id, root } => data.add_agent(Agent::new(id, root, Ledger::default(), 0)),
            Write::Heard(id, line) => {
                if let Some(agent) = data.agents.get(&id) {
                    agent.last_heard_line.store(line, Ordering::Relaxed);
                }
            }
            Write::Arrangement(id, arrangement) => {
                data.session_mut(id)?.arrangement = arrangement;
                data.touch(id);
            }
            Write::Terminal(row) => {
                data.put_terminal(row.clone())?;
                data.session_mut(row.session)?.drop_old_terminals();
                data.touch(row.session);
                commit.terminals.push(row);
            }
            Write::Remove(id) => {
                commit.removed_agents.extend(data.remove_session(id));
                commit.has_changed_schedules = true;
                drop(data);
                self.masks.forget(id);
            }
            Write::Schedule(_) | Write::Unschedule(_) => commit.has_changed_schedules = true,
        }
        Ok(())
    }

    fn fold(&self, record: &Record) -> Result<()> {
        let agent = self.agent(record.session)?;
        agent.fold(record);
        if matches!(record.event, Event::TurnEnded { .. }) {
            self.store().checkpoint(agent.id, &agent.ledger());
        }
        let mut data = self.data.lock();
        data.index(&agent);
        data.session_mut(agent.root)?.store_error = None;
        data.touch(agent.root);
        Ok(())
    }

    /// The store decides which schedules exist, since removing a session removes its own.
    pub(super) fn load_schedules(&self) -> Result<()> {
        let stored = self.store().schedules()?;
        let now = Arc::new(stored.into_iter().map(|schedule| (schedule.id, schedule)).collect());
        let before = std::mem::replace(&mut self.data.lock().schedules, Arc::clone(&now));
        for id in before.keys().filter(|id| !now.contains_key(id)) {
            ws_sys::files::remove_tree(&self.paths.environment(id)).or_warn("a schedule's environment was not deleted");
        }
        // An agent's view says when it wakes.
        for agent in before.values().chain(now.values()).filter_map(Schedule::agent) {
            if self.is_loaded(agent)
                && let Ok(root) = self.root_of(agent)
            {
                self.touch(root);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use ws_log::event::Outcome;

    use super::super::testing::Fixture;
    use super::*;

    const START: Event = Event::TurnStarted { unattended: false };

    #[test]
    fn what_was_committed_is_there_after_a_restart() {
        let fixture = Fixture::new();
        let session = fixture.add_session("first");
        fixture.core.record(session, [Event::Renamed { name: "second".into() }, START]).unwrap();
        let restarted = fixture.restart();
        assert_eq!(restarted.find("second").unwrap(), session);
        assert_eq!(restarted.active_agents().len(), 1);
        assert!(restarted.new_session_id() > session);
    }

    #[test]
    fn a_commit_that_the_store_refuses_changes_nothing_and_is_not_announced() {
        let fixture = Fixture::new();
        let session = fixture.add_session("first");
        let mut cursor = fixture.core.latest_version();
        let heard = fixture.events_heard();
        let renamed = Write::Event(session, Event::Renamed { name: "second".into() });
        assert!(fixture.core.commit(vec![renamed, Write::Session { id: session, root: session }]).is_err());
        assert_eq!(fixture.core.read(session, |ledger| ledger.name.clone()).unwrap(), "first");
        assert!(fixture.core.changed_since(&mut cursor).is_empty());
        assert_eq!(fixture.events_heard(), heard);
        assert!(fixture.restart().find("second").is_err());
    }

    #[test]
    fn the_watcher_has_heard_by_the_time_that_a_commit_returns() {
        let fixture = Fixture::new();
        let session = fixture.add_session("first");
        let before = fixture.events_heard();
        fixture.core.record(session, [START, Event::TurnEnded { outcome: Outcome::Done }]).unwrap();
        assert_eq!(fixture.events_heard(), before + 2);
        assert!(fixture.core.active_agents().is_empty());
    }

    #[test]
    fn a_cursor_gives_each_changed_or_removed_session_once() {
        let fixture = Fixture::new();
        let [changed, _untouched, removed] = ["a", "b", "c"].map(|name| fixture.add_session(name));
        let mut cursor = fixture.core.latest_version();
        fixture.core.record(changed, [START]).unwrap();
        fixture.core.touch(changed);
        fixture.core.commit(vec![Write::Remove(removed)]).unwrap();
        assert_eq!(fixture.core.changed_since(&mut cursor), [changed, removed]);
        assert!(fixture.core.changed_since(&mut cursor).is_empty());
        assert!(fixture.core.agent(removed).is_err());
    }

    #[test]
    fn a_session_is_told_of_a_mistake_in_the_config_once() {
        let fixture = Fixture::new();
        let session = fixture.add_session("first");
        fixture.core.config(session).unwrap();
        fixture.configure("modle = 'x'");
        let before = fixture.events_heard();
        for _ in 0..3 {
            fixture.core.report_config_mistake(session).unwrap();
        }
        assert_eq!(fixture.events_heard(), before + 1);
    }
}
