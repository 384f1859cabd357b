//! `/snapshot` and `/rollback`, and the part that a rewind and a discard share with them.

use anyhow::{Context, Result, bail, ensure};
use ws_agent::event::Event;
use ws_agent::{EventId, SessionId};

use crate::protocol::{BinIsFull, OthersChanges};
use crate::repo::private_git::LastUser;
use crate::repo::record::{Contested, Plan, Record, Rollback, Snapshot, is_format_1};
use crate::server::state::State;
use crate::server::{Server, log};

/// How to undo, as the words after the command say.
#[derive(Clone, Copy, Default)]
pub struct Undo {
    /// `None` asks.
    pub contested: Option<Contested>,
    /// Also take out what does not fit in the bin.
    pub force: bool,
    /// Only say what would be done.
    pub preview: bool,
}

impl From<ws_api::history::Undo> for Undo {
    fn from(undo: ws_api::history::Undo) -> Self {
        let contested = undo.contested.map(|choice| match choice {
            ws_api::history::Contested::Keep => Contested::Keep,
            ws_api::history::Contested::Lines => Contested::Lines,
            ws_api::history::Contested::All => Contested::All,
        });
        Self { contested, force: undo.force, preview: undo.preview }
    }
}

enum Prepared {
    Preview(String),
    Ready(Plan),
}

impl State {
    /// Finishes the rollbacks that a crash cut short.
    pub(super) fn recover_rollbacks(&mut self) {
        for rollback in self.paths.records().flat_map(|folder| Record::unfinished_rollbacks(&folder)) {
            let agent = rollback.agent;
            let text = "A rollback was cut short, and is being finished".into();
            match self.record(agent, [Event::Notice { text }]).and_then(|()| self.carry_out(rollback)) {
                Ok(finishing) => drop(tokio::spawn(finishing)),
                Err(error) => log::note(format_args!("a rollback of {agent} cannot be finished: {error:#}")),
            }
        }
    }

    fn carry_out(&mut self, rollback: Rollback) -> Result<impl Future<Output = Result<String>> + use<>> {
        let server = self.server();
        let bin = server.bin();
        let steps = rollback.clone();
        let carrying = self.with_recorder(rollback.agent, move |recorder| {
            let text = recorder.record()?.carry_out(&steps, &bin)?;
            recorder.sync_git(LastUser::Person).map(|_| text)
        })?;
        Ok(async move {
            let done = carrying.await;
            let agent = rollback.agent;
            let event = match &done {
                Ok(text) if rollback.is_discard => Event::Reviewed { text: format!("Discarded. {text}") },
                Ok(text) => Event::RolledBack { text: text.clone() },
                Err(error) => Event::Notice { text: format!("The rollback failed: {error:#}") },
            };
            let closing = {
                let mut state = server.state.lock();
                let stored = state.record(agent, [event]);
                let closing = state.with_recorder(agent, move |recorder| recorder.record()?.close(&rollback));
                stored.and(closing)
            };
            closing?.await?;
            done
        })
    }
}

impl Server {
    pub(in crate::server) async fn snapshot(&self, agent: SessionId, label: &str) -> Result<String> {
        let snapshot = Snapshot::new(self.standing(agent)?.0);
        let tree = snapshot.name.clone();
        let taking =
            self.state.lock().with_recorder(agent, move |recorder| recorder.record()?.scan(Some(&snapshot), |_| {}))?;
        taking.await.context("no snapshot was taken")?;
        let mut state = self.state.lock();
        let owner = state.checkout_owner(agent)?;
        state.record(owner, [Event::Snapshot { tree, label: crate::server::sessions::title(label) }])?;
        Ok(format!("`/rollback {}` comes back to this", state.ledger(owner)?.last_snapshot))
    }

    /// Without a snapshot, it goes back to the latest.
    pub(in crate::server) async fn rollback(
        &self,
        agent: SessionId,
        snapshot: Option<EventId>,
        undo: Undo,
    ) -> Result<String> {
        let owner = self.state.lock().checkout_owner(agent)?;
        let snapshot = snapshot.unwrap_or(self.standing(owner)?.1.last_snapshot);
        ensure!(snapshot != EventId(0), "this session has no snapshot yet");
        self.restore(owner, snapshot, undo).await
    }

    pub(in crate::server) async fn restore(&self, owner: SessionId, snapshot: EventId, undo: Undo) -> Result<String> {
        let (name, format_1, agents) = {
            let state = self.state.lock();
            state.ensure_no_writer_in(owner, Some(state.agent(owner)?.root))?;
            let stored =
                state.store.events_after(crate::server::store::Scope::Own(owner), EventId(snapshot.0 - 1), 1)?.pop();
            let Some(Event::Snapshot { tree, .. }) = stored.filter(|it| it.id == snapshot).map(|it| it.event) else {
                bail!("{snapshot} is not a snapshot of this session");
            };
            let format_1 = is_format_1(&tree).then(|| state.format_1_snapshot(owner, snapshot)).transpose()?;
            (tree, format_1, state.members_of_session(owner)?)
        };
        let contested = undo.contested.unwrap_or(Contested::Keep);
        let plan = move |record: &mut Record| {
            let plan = match &format_1 {
                Some(snapshot) => record.plan_format_1_rollback(snapshot, contested)?,
                None => record.plan_rollback(&name, &agents, contested)?,
            };
            match record.open_choice(&plan).filter(|_| undo.contested.is_none()) {
                Some(names) => bail!(OthersChanges(names)),
                None => Ok(plan),
            }
        };
        let text = self.undo(owner, false, undo, plan).await?;
        Ok(if undo.preview { text } else { format!("{text} /rollback undoes this") })
    }

    /// A snapshot is taken first, so this too can be undone.
    pub(super) async fn undo(
        &self,
        agent: SessionId,
        is_discard: bool,
        undo: Undo,
        make_plan: impl FnOnce(&mut Record) -> Result<Plan> + Send + 'static,
    ) -> Result<String> {
        let snapshot = Snapshot::new(self.standing(agent)?.0);
        let tree = snapshot.name.clone();
        let bin = self.bin();
        let preparing = self.state.lock().with_recorder(agent, move |recorder| {
            recorder.sync_git(LastUser::Person)?;
            let record = recorder.record()?;
            let mut plan = make_plan(record)?;
            record.fit_to_bin(&mut plan, &bin, undo.force)?;
            if let Some(names) = record.misfits(&plan).filter(|_| undo.contested.is_none()) {
                bail!(BinIsFull(names));
            }
            if undo.preview {
                return Ok(Prepared::Preview(record.preview(&plan)));
            }
            record.scan(Some(&snapshot), |_| {}).map(|()| Prepared::Ready(plan))
        })?;
        let plan = match preparing.await? {
            Prepared::Preview(text) => return Ok(text),
            Prepared::Ready(plan) => plan,
        };
        let carrying = {
            let mut state = self.state.lock();
            let owner = state.checkout_owner(agent)?;
            let label = if is_discard { "before a discard" } else { "before a rollback" }.into();
            state.record(owner, [Event::Snapshot { tree, label }])?;
            state.carry_out(Rollback::new(agent, is_discard, plan))?
        };
        carrying.await
    }
}
