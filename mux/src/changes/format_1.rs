//! Snapshots of store format 1. The log's times are all that says whose a change was.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Context, Result};
use ws_agent::outside;
use ws_log::event::{Event, Millis, Purpose, Record};
use ws_log::{EventId, SessionId};

use crate::core::{Core, entries_of};
use crate::logged::Logged;
use crate::paths::Paths;
use crate::repo::record::{Format1Snapshot, is_format_1};
use crate::store::{Scope, Store};

/// The clock that stamps files runs a little behind.
const CLOCK_LAG: Millis = 20;
const EVENTS_PER_READ: u32 = 1000;

struct StoredTree {
    event: EventId,
    at: Millis,
    name: String,
}

/// They lay in `projects/`, which people may delete to make room.
pub(super) fn move_out_of_the_caches(paths: &Paths) {
    let folder = paths.state.join(Paths::FORMAT_1_SNAPSHOTS);
    let move_one = |old: &Path, project: &Path| {
        ws_sys::files::private_folder(&folder)?;
        std::fs::rename(old, folder.join(project.file_name().unwrap_or_default()))
    };
    for project in entries_of(&paths.state.join("projects")) {
        let old = project.join("snapshots");
        if old.exists() {
            move_one(&old, &project).or_warn(format_args!("cannot move {}", old.display()));
        }
    }
}

fn trees(store: &Store, session: SessionId) -> Result<Vec<StoredTree>> {
    let records = store.events_of_type(session, "snapshot")?;
    let mut trees = Vec::new();
    for Record { id, at, event, .. } in records {
        if let Event::Snapshot { tree, .. } = event
            && is_format_1(&tree)
        {
            trees.push(StoredTree { event: id, at, name: tree });
        }
    }
    Ok(trees)
}

pub(super) async fn has_snapshots(core: &Core, session: SessionId) -> Result<bool> {
    core.reader.read(move |store| Ok(!trees(store, session)?.is_empty())).await
}

/// This reads all of the session's log since the snapshot.
pub(super) fn load_snapshot(
    core: &Core,
    store: &Store,
    session: SessionId,
    snapshot: EventId,
) -> Result<Format1Snapshot> {
    let mut trees = trees(store, session)?;
    trees.retain(|tree| tree.event >= snapshot);
    Ok(Format1Snapshot {
        folder: core.paths.format_1_snapshots(&core.checkout_of(session).context("it has no project")?),
        taken_at: trees.first().context("the snapshot is gone")?.at,
        trees: trees.into_iter().map(|tree| tree.name).collect(),
        activity: activity(store, session, EventId(snapshot.0 - 1))?,
    })
}

/// The times since an event at which the session's tools, its outside agents or a rollback were at work.
fn activity(store: &Store, session: SessionId, mut cursor: EventId) -> Result<Vec<RangeInclusive<Millis>>> {
    let mut spans = Vec::new();
    let mut open_calls = HashMap::new();
    let mut other_open_work = HashMap::new();
    loop {
        let page = store.events_after(Scope::WithSubAgents(session), cursor, EVENTS_PER_READ)?;
        let Some(last) = page.last() else { return Ok(spans) };
        cursor = last.id;
        for Record { session: agent, at, event, .. } in page {
            let mut began = None;
            match event {
                Event::ToolStarted { call, .. } => {
                    open_calls.insert(call, at);
                }
                Event::AgentStarted { call, .. } => {
                    open_calls.remove(&call);
                }
                Event::ToolFinished { call, .. } => began = open_calls.remove(&call),
                Event::Snapshot { .. }
                | Event::TerminalOpened { purpose: Purpose::Check, .. }
                | Event::Outside(outside::Event::Handed { .. }) => {
                    other_open_work.insert(agent, at);
                }
                Event::Checked { .. } | Event::RolledBack { .. } | Event::Outside(outside::Event::Returned { .. }) => {
                    began = other_open_work.remove(&agent);
                }
                _ => {}
            }
            if let Some(began) = began {
                spans.push(began - CLOCK_LAG..=at);
            }
        }
    }
}
