//! `/snapshot` and `/rollback`, and the part that a rewind and a discard share with them.

use anyhow::{Context, Result, bail, ensure};
use ws_log::event::Event;
use ws_log::{EventId, SessionId};

use super::{Changes, Writers, format_1};
use crate::core::title;
use crate::logged::Logged;
use crate::refusals::{BinIsFull, OthersChanges};
use crate::repo::private_git::LastUser;
use crate::repo::record::{Contested, Plan, Record, Rollback, Snapshot, is_format_1};
use crate::store::Scope;

/// How to undo.
#[derive(Clone, Copy, Default)]
pub struct Undo {
    /// What to do with files that someone else has changed too. Without this, the person is asked.
    pub contested: Option<Contested>,
    /// Also take out what does not fit in the bin.
    pub force: bool,
    /// Only say what would be done.
    pub preview: bool,
}

/// What the person called the undoing.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum UndoKind {
    Rollback,
    Discard,
}

enum Prepared {
    Preview(String),
    Ready(Plan),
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

impl Changes {
    /// Takes a snapshot that a person has asked for, and gives what to tell them.
    pub async fn snapshot(&self, agent: SessionId, label: &str) -> Result<String> {
        let snapshot = Snapshot::new(self.core.root_of(agent)?);
        let tree = snapshot.name.clone();
        let taking = self.checkouts.with_recorder(agent, move |it| it.record()?.scan(Some(&snapshot), |_| {}))?;
        taking.await.context("no snapshot was taken")?;
        let owner = self.checkouts.snapshot_owner(agent)?;
        self.core.record(owner, [Event::Snapshot { tree, label: title(label) }])?;
        Ok(format!("`/rollback {}` comes back to this", self.core.read(owner, |ledger| ledger.last_snapshot)?))
    }

    /// Without a snapshot, this goes back to the latest.
    pub async fn rollback(&self, agent: SessionId, snapshot: Option<EventId>, undo: Undo) -> Result<String> {
        let owner = self.checkouts.snapshot_owner(agent)?;
        let snapshot = snapshot.unwrap_or(self.core.read(owner, |ledger| ledger.last_snapshot)?);
        ensure!(snapshot != EventId(0), "this session has no snapshot yet");
        self.restore(owner, snapshot, undo).await
    }

    /// `snapshot` is an event in the log of `owner`.
    pub async fn restore(&self, owner: SessionId, snapshot: EventId, undo: Undo) -> Result<String> {
        let stored = self.core.store().events_after(Scope::Own(owner), EventId(snapshot.0 - 1), 1)?.pop();
        let tree = match stored.filter(|record| record.id == snapshot).map(|record| record.event) {
            Some(Event::Snapshot { tree, .. }) => tree,
            _ => bail!("{snapshot} is not a snapshot of this session"),
        };
        let mut old_snapshot = None;
        if is_format_1(&tree) {
            let core = self.core.clone();
            let loading = self.core.reader.read(move |store| format_1::load_snapshot(&core, store, owner, snapshot));
            old_snapshot = Some(loading.await?);
        }
        self.ensure_no_writer_in(owner, Writers::OfThisSession)?;
        let agents = self.core.session_of(owner)?.agents.clone();
        let contested = undo.contested.unwrap_or(Contested::Keep);
        let plan = move |record: &mut Record| {
            let plan = match &old_snapshot {
                Some(snapshot) => record.plan_format_1_rollback(snapshot, contested)?,
                None => record.plan_rollback(&tree, &agents, contested)?,
            };
            if undo.contested.is_none()
                && let Some(names) = record.open_choice(&plan)
            {
                bail!(OthersChanges(names));
            }
            Ok(plan)
        };
        let text = self.undo(owner, UndoKind::Rollback, undo, plan).await?;
        Ok(if undo.preview { text } else { format!("{text} /rollback undoes this") })
    }

    /// A snapshot is taken first, so this too can be undone.
    pub(super) async fn undo(
        &self,
        agent: SessionId,
        kind: UndoKind,
        undo: Undo,
        make_plan: impl FnOnce(&mut Record) -> Result<Plan> + Send + 'static,
    ) -> Result<String> {
        let snapshot = Snapshot::new(self.core.root_of(agent)?);
        let tree = snapshot.name.clone();
        let bin = self.checkouts.bin();
        let preparing = self.checkouts.with_recorder(agent, move |recorder| {
            recorder.sync_git(LastUser::Person)?;
            let record = recorder.record()?;
            let mut plan = make_plan(record)?;
            record.fit_to_bin(&mut plan, &bin, undo.force)?;
            if undo.contested.is_none()
                && let Some(names) = record.misfits(&plan)
            {
                bail!(BinIsFull(names));
            }
            if undo.preview {
                return Ok(Prepared::Preview(record.preview(&plan)));
            }
            record.scan(Some(&snapshot), |_| {})?;
            Ok(Prepared::Ready(plan))
        })?;
        let plan = match preparing.await? {
            Prepared::Preview(text) => return Ok(text),
            Prepared::Ready(plan) => plan,
        };
        let label = match kind {
            UndoKind::Rollback => "before a rollback",
            UndoKind::Discard => "before a discard",
        };
        self.core.record(self.checkouts.snapshot_owner(agent)?, [Event::Snapshot { tree, label: label.into() }])?;
        self.carry_out(Rollback::new(agent, kind == UndoKind::Discard, plan))?.await
    }

    /// Finishes the rollbacks that a crash cut short.
    pub(super) fn recover_rollbacks(&self) {
        for rollback in self.core.paths.records().flat_map(|folder| Record::unfinished_rollbacks(&folder)) {
            let agent = rollback.agent;
            let notice = Event::Notice { text: "A rollback was cut short, and is being finished".into() };
            let started = self.core.record(agent, [notice]).and_then(|()| self.carry_out(rollback));
            let failure = format!("a rollback of {agent} cannot be finished");
            if let Some(finishing) = started.or_warn(&failure) {
                tokio::spawn(async move { finishing.await.or_warn(failure) });
            }
        }
    }

    /// The files are queued at once. The result has to be awaited for the rollback to be stored and closed.
    fn carry_out(&self, rollback: Rollback) -> Result<impl Future<Output = Result<String>> + use<>> {
        let core = self.core.clone();
        let checkouts = self.checkouts.clone();
        let agent = rollback.agent;
        let bin = checkouts.bin();
        let steps = rollback.clone();
        let carrying = checkouts.with_recorder(agent, move |recorder| {
            let text = recorder.record()?.carry_out(&steps, &bin)?;
            recorder.sync_git(LastUser::Person)?;
            Ok(text)
        })?;
        Ok(async move {
            let done = carrying.await;
            let event = match &done {
                Ok(text) if rollback.is_discard => Event::Reviewed { text: format!("Discarded. {text}") },
                Ok(text) => Event::RolledBack { text: text.clone() },
                Err(error) => Event::Notice { text: format!("The rollback failed: {error:#}") },
            };
            let stored = core.record(agent, [event]);
            let closing = checkouts.with_recorder(agent, move |recorder| recorder.record()?.close(&rollback));
            stored?;
            closing?.await?;
            done
        })
    }
}
