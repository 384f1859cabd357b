//! Going back in a conversation, copying it, exporting it and searching it. The log itself only grows.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use ws_agent::event::{Event, Kind, Record, Reply, ToolResult};
use ws_agent::lineage::Lineage;
use ws_agent::{CallKey, EventId, SessionId};

use super::changes::Undo;
use super::sessions::title;
use super::state::State;
use super::store::{Scope, Store, Write};
use super::{Server, environment};
use crate::protocol::PAGE;
use crate::view::{Hit, Point, PointKind};

/// An event as a branch has it. What was spent and started stays with the original.
fn copied(event: Event, ids: &HashMap<EventId, EventId>) -> Option<Event> {
    Some(match event {
        Event::Prompt { queued, text } => Event::Prompt { queued: ids.get(&queued).copied().unwrap_or_default(), text },
        Event::Note { text, .. } => Event::Note { text, seen: Vec::new() },
        Event::Reply(reply) => Event::Reply(Reply { usage: None, cost: Some(0.0), ..reply }),
        Event::ToolFinished { call, result } => Event::ToolFinished {
            call: CallKey { reply: *ids.get(&call.reply)?, ..call },
            result: ToolResult { seen: None, ..result },
        },

        Event::Cast { .. }
        | Event::Briefed { .. }
        | Event::Attached { .. }
        | Event::Planned { .. }
        | Event::Compacted { .. }
        | Event::Trimmed { .. } => event,
        _ => return None,
    })
}

fn points_in(store: &Store, agent: SessionId, lineage: &Lineage) -> Result<Vec<Point>> {
    let point = |Record { id, at, event, .. }| match event {
        Event::Prompt { text, .. } => Some(Point { id, at, kind: PointKind::Prompt, text }),
        Event::Snapshot { label, .. } => Some(Point { id, at, kind: PointKind::Snapshot, text: label }),
        _ => None,
    };
    let mut points: Vec<_> = store.events_of_type(agent, "prompt")?.into_iter().filter_map(point).collect();
    let tips = lineage.rewinds.iter().filter_map(|rewind| {
        let last = points.iter().rfind(|prompt| prompt.id <= rewind.from).filter(|last| !lineage.has(last.id))?;
        Some(Point { id: rewind.from, kind: PointKind::Tip, ..last.clone() })
    });
    let mut tips: Vec<_> = tips.collect();
    tips.dedup_by(|later, earlier| (later.at, &later.text) == (earlier.at, &earlier.text));
    points.retain(|prompt| lineage.has(prompt.id));
    points.extend(store.events_of_type(agent, "snapshot")?.into_iter().filter_map(point).chain(tips));
    points.sort_by_key(|point| point.id);
    Ok(points)
}

impl State {
    pub fn page_before(&self, agent: SessionId, before: EventId) -> Result<Vec<Record>> {
        let mut page = self.store.path_before(agent, &self.ledger(agent)?.lineage, before, PAGE)?;
        page.iter_mut().for_each(|record| record.event.drop_images());
        Ok(page)
    }

    pub fn history(&self, agent: SessionId, after: EventId, everything: bool) -> Result<Vec<Record>> {
        match everything {
            true => self.store.events_after(Scope::WithSubAgents(self.agent(agent)?.root), after, PAGE as u32),
            false => self.store.path_after(agent, &self.ledger(agent)?.lineage, after, PAGE),
        }
    }

    pub fn ensure_at_rest(&self, agent: SessionId) -> Result<()> {
        let is_working =
            |id: &SessionId| !self.is_seated(*id) && self.ledger(*id).is_ok_and(|ledger| ledger.turn.is_some());
        ensure!(
            !self.family(agent)?.iter().any(is_working),
            super::state::busy("the agent is still working; wait for it, or interrupt it")
        );
        Ok(())
    }

    fn ensure_own(&self, agent: SessionId) -> Result<()> {
        ensure!(self.ledger(agent)?.kind == Kind::Own, "an outside agent keeps its conversation and its tools itself");
        Ok(())
    }

    pub fn compact(&mut self, agent: SessionId, focus: &str) -> Result<()> {
        self.ensure_own(agent).and_then(|()| self.model(agent))?;
        let (is_alone, has_replies) =
            self.ledger(agent).map(|it| (it.turn.is_none(), it.last_prompt > it.lineage.summarised()))?;
        ensure!(has_replies || !is_alone, "there is nothing new to summarise");
        let start = is_alone.then_some(Event::TurnStarted { unattended: false });
        self.record(agent, start.into_iter().chain([Event::CompactionAsked { focus: focus.into(), is_alone }]))?;
        self.drive(agent);
        Ok(())
    }

    /// A session of its own that starts with a copy of the conversation, in the same folder.
    pub fn branch(&mut self, from: SessionId, name: &str) -> Result<SessionId> {
        self.ensure_own(from).and_then(|()| self.ensure_at_rest(from))?;
        let ledger = self.ledger(from)?.clone();
        let id = self.new_session_id();
        let name = Some(title(name)).filter(|name| !name.is_empty()).unwrap_or(format!("{} (branch)", ledger.name));
        let mut events = vec![Event::Created {
            name,
            parent: None,
            kind: Kind::Own,
            place: ledger.place,
            settings: ledger.settings,
        }];
        // The events of one commit get the next ids, in order.
        let (first, mut ids) = (self.store.last_id("event")? + 1, HashMap::new());
        for record in self.store.path_after(from, &ledger.lineage, EventId(0), u32::MAX as usize)? {
            if matches!(record.event, Event::Rewound { .. }) {
                // The attachments of a message that was rewound must not go with the next.
                let kept = events.iter().rposition(|event| matches!(event, Event::Prompt { .. })).unwrap_or(0);
                events[kept..]
                    .iter_mut()
                    .filter(|it| matches!(it, Event::Attached { .. }))
                    .for_each(|it| *it = Event::Branched { from });
                continue;
            }
            let event = copied(record.event, &ids);
            ids.insert(record.id, EventId(first + events.len() as i64 - i64::from(event.is_none())));
            events.extend(event);
        }
        environment::save(&self.paths, id, &self.env(from)?)?;
        let events = events.into_iter().chain([Event::Branched { from }]).map(|event| Write::Event(id, event));
        self.commit([Write::Session { id, root: id }].into_iter().chain(events).collect()).map(|()| id)
    }
}

impl Server {
    pub(super) async fn points(&self, agent: SessionId) -> Result<Vec<Point>> {
        let lineage = self.state.lock().ledger(agent)?.lineage.clone();
        self.reader.read(move |store| points_in(store, agent, &lineage)).await
    }

    /// With `files`, it puts those back too, in that way.
    pub(super) async fn rewind(&self, agent: SessionId, id: EventId, files: Option<Undo>) -> Result<String> {
        let from = {
            let state = self.state.lock();
            state.ensure_own(agent).and_then(|()| state.ensure_at_rest(agent))?;
            state.ledger(agent)?.last_event
        };
        let points = self.points(agent).await?;
        let point = points
            .iter()
            .find(|point| point.id == id && point.kind != PointKind::Snapshot)
            .with_context(|| format!("{id} is no prompt or tip; /rewind lists them"))?;
        let snapshots: Vec<_> = points.iter().filter(|it| it.kind == PointKind::Snapshot).map(|it| it.id).collect();
        // The first snapshot after a point shows the files as they were at it. One is taken now, for the tip that this leaves.
        let done = match (files, snapshots.iter().find(|id| **id > point.id)) {
            (Some(undo), Some(snapshot)) if undo.preview => return self.restore(agent, *snapshot, undo).await,
            (Some(undo), None) if undo.preview => return Ok("No file has to be put back.".into()),
            (Some(undo), Some(snapshot)) => self.restore(agent, *snapshot, undo).await?,
            _ if snapshots.is_empty() => String::new(),
            _ => self.snapshot(agent, "before a rewind").await.map(|_| String::new()).unwrap_or_default(),
        };
        let (to, state) = (EventId(point.id.0 - i64::from(point.kind == PointKind::Prompt)), &mut *self.state.lock());
        state.ensure_at_rest(agent)?;
        // The model no longer knows what it read after that point.
        self.paths.seen_files(state.agent(agent)?.root, agent).forget_all()?;
        state.record(agent, [Event::Rewound { to, from }])?;
        Ok(format!("Rewound. {done}").trim_end().into())
    }

    pub(super) async fn search(&self, query: &str) -> Result<Vec<Hit>> {
        while self.state.lock().store.index_words()? {
            tokio::task::yield_now().await;
        }
        let state = self.state.lock();
        let mask = |agent, text: &str| Some(state.mask(agent).ok()?.text(text).into_owned());
        let hit = |(record, excerpt): (Record, String)| {
            let session = state.agent(record.session)?.root;
            let name = state.ledger(session)?.name.clone();
            Ok(Hit { session, name, agent: record.session, event: record.id, at: record.at, excerpt })
        };
        state.store.search(query, mask)?.into_iter().map(hit).collect()
    }
}
