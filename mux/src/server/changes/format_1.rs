//! Snapshots of store format 1. The log's times are all that says whose a change was.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use anyhow::{Context, Result};
use ws_agent::event::{Event, Millis, Purpose, Record};
use ws_agent::{EventId, SessionId, outside};

use crate::paths::Paths;
use crate::repo::record::{Format1Snapshot, is_format_1};
use crate::server::log;
use crate::server::state::State;
use crate::server::store::Scope;

/// The clock that stamps files runs a little behind.
const CLOCK_LAG: Millis = 20;

/// They lay in `projects/`, which people may delete to make room.
pub fn move_out_of_the_caches(paths: &Paths) {
    for project in std::fs::read_dir(paths.state.join("projects")).into_iter().flatten().flatten() {
        let old = project.path().join("snapshots");
        let folder = paths.state.join(Paths::FORMAT_1_SNAPSHOTS);
        let move_it = || {
            ws_pty::doorbell::private_folder(&folder)
                .and_then(|()| std::fs::rename(&old, folder.join(project.file_name())))
        };
        if old.exists()
            && let Err(error) = move_it()
        {
            log::note(format_args!("cannot move {}: {error}", old.display()));
        }
    }
}

impl State {
    pub(super) fn format_1_trees(&self, session: SessionId) -> Result<Vec<(Record, String)>> {
        let with_tree = |record: Record| match &record.event {
            Event::Snapshot { tree, .. } if is_format_1(tree) => Some((record.clone(), tree.clone())),
            _ => None,
        };
        Ok(self.store.events_of_type(session, "snapshot")?.into_iter().filter_map(with_tree).collect())
    }

    pub(super) fn format_1_snapshot(&self, session: SessionId, snapshot: EventId) -> Result<Format1Snapshot> {
        let mut trees = self.format_1_trees(session)?;
        trees.retain(|(record, _)| record.id >= snapshot);
        Ok(Format1Snapshot {
            folder: self
                .paths
                .format_1_snapshots(self.ledger(session)?.place.project.as_ref().context("it has no project")?),
            taken_at: trees.first().context("the snapshot is gone")?.0.at,
            trees: trees.into_iter().map(|(_, tree)| tree).collect(),
            activity: self.activity(session, EventId(snapshot.0 - 1))?,
        })
    }

    /// The times since an event at which the session's tools, its outside agents or a rollback were at work.
    fn activity(&self, session: SessionId, mut cursor: EventId) -> Result<Vec<RangeInclusive<Millis>>> {
        let mut spans = Vec::new();
        let mut calls = HashMap::new();
        let mut others = HashMap::new();
        while let page @ [.., last] = &self.store.events_after(Scope::WithSubAgents(session), cursor, 1000)?[..] {
            cursor = last.id;
            for Record { session: agent, at, event, .. } in page {
                let mut began = None;
                match event {
                    Event::ToolStarted { call, .. } => drop(calls.insert(*call, *at)),
                    Event::AgentStarted { call, .. } => drop(calls.remove(call)),
                    Event::ToolFinished { call, .. } => began = calls.remove(call),
                    Event::Snapshot { .. }
                    | Event::TerminalOpened { purpose: Purpose::Check, .. }
                    | Event::Outside(outside::Event::Handed { .. }) => drop(others.insert(*agent, *at)),
                    Event::Checked { .. }
                    | Event::RolledBack { .. }
                    | Event::Outside(outside::Event::Returned { .. }) => {
                        began = others.remove(agent);
                    }
                    _ => {}
                }
                spans.extend(began.map(|began| began - CLOCK_LAG..=*at));
            }
        }
        Ok(spans)
    }
}
