//! Going back in a conversation, copying it and summarising it. The log itself only grows.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use ws_agent::hooks::EndReason;
use ws_log::event::{AgentKind, Event, Record, Reply, ToolResult};
use ws_log::lineage::Lineage;
use ws_log::{CallKey, EventId, SessionId};

use super::Sessions;
use crate::agents::Audience;
use crate::changes::Undo;
use crate::core::{NewAgent, title};
use crate::logged::Logged;
use crate::store::Store;
use ws_api::history::{Point, PointKind};

/// An event as a branch has it. What was spent and started stays with the original.
fn copied(event: Event, new_ids: &HashMap<EventId, EventId>) -> Option<Event> {
    Some(match event {
        Event::Prompt { queued, text } => {
            Event::Prompt { queued: new_ids.get(&queued).copied().unwrap_or_default(), text }
        }
        Event::Note { text, .. } => Event::Note { text, seen: Vec::new() },
        Event::Reply(reply) => Event::Reply(Reply { usage: None, cost: Some(0.0), ..reply }),
        Event::ToolFinished { call, result } => Event::ToolFinished {
            call: CallKey { reply: *new_ids.get(&call.reply)?, ..call },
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

/// The events of a branch after its first, which has the id `created`. The events of one commit get ids in order.
fn branch_events(from: SessionId, conversation: Vec<Record>, created: EventId) -> Vec<Event> {
    let mut events = Vec::new();
    let mut new_ids = HashMap::new();
    for record in conversation {
        if matches!(record.event, Event::Rewound { .. }) {
            // The attachments of a message that was rewound must not go with the next. Each keeps its id's place.
            let last_prompt = events.iter().rposition(|event| matches!(event, Event::Prompt { .. })).unwrap_or(0);
            for event in &mut events[last_prompt..] {
                if matches!(event, Event::Attached { .. }) {
                    *event = Event::Branched { from };
                }
            }
            continue;
        }
        events.extend(copied(record.event, &new_ids));
        new_ids.insert(record.id, EventId(created.0 + events.len() as i64));
    }
    events.push(Event::Branched { from });
    events
}

fn point_of(Record { id, at, event, .. }: Record) -> Option<Point> {
    match event {
        Event::Prompt { text, .. } => Some(Point { id, at, kind: PointKind::Prompt, text }),
        Event::Snapshot { label, .. } => Some(Point { id, at, kind: PointKind::Snapshot, text: label }),
        _ => None,
    }
}

fn points_in(store: &Store, agent: SessionId, lineage: &Lineage) -> Result<Vec<Point>> {
    let prompts = store.events_of_type(agent, "prompt")?;
    let snapshots = store.events_of_type(agent, "snapshot")?;
    let mut points: Vec<_> = prompts.into_iter().filter_map(point_of).collect();
    let mut tips = Vec::new();
    for rewind in &lineage.rewinds {
        if let Some(last) = points.iter().rfind(|prompt| prompt.id <= rewind.from)
            && !lineage.has(last.id)
        {
            tips.push(Point { id: rewind.from, kind: PointKind::Tip, ..last.clone() });
        }
    }
    tips.dedup_by(|later, earlier| later.at == earlier.at && later.text == earlier.text);
    points.retain(|prompt| lineage.has(prompt.id));
    points.extend(snapshots.into_iter().filter_map(point_of));
    points.extend(tips);
    points.sort_by_key(|point| point.id);
    Ok(points)
}

impl Sessions {
    /// The places that a conversation or its files can go back to, oldest first.
    pub async fn points(&self, agent: SessionId) -> Result<Vec<Point>> {
        let lineage = self.core.read(agent, |ledger| ledger.lineage.clone())?;
        self.core.reader.read(move |store| points_in(store, agent, &lineage)).await
    }

    /// Has the conversation summarised, in a turn of its own if none is open.
    pub fn compact(&self, agent: SessionId, focus: &str) -> Result<()> {
        self.ensure_own_loop(agent)?;
        self.models.of_agent(agent)?;
        let is_alone = !self.core.agent(agent)?.is_in_turn();
        let mut events = Vec::new();
        if is_alone {
            let has_news = self.core.read(agent, |ledger| ledger.last_prompt > ledger.lineage.summarised())?;
            ensure!(has_news, "there is nothing new to summarise");
            events.push(Audience::Person.turn_started());
        }
        events.push(Event::CompactionAsked { focus: focus.into(), is_alone });
        self.core.record(agent, events)
    }

    /// Makes a session that starts with a copy of the conversation, in the same folder.
    pub async fn branch(&self, from: SessionId, name: &str) -> Result<SessionId> {
        let is_in_terminal = self.core.is_seated(self.core.lead_of(from));
        ensure!(!is_in_terminal, "an agent is branched on ws's own screen; /switch brings it there");
        self.agents.ensure_at_rest(from)?;
        let mut name = title(name);
        if name.is_empty() {
            name = self.core.read(from, |ledger| format!("{} (branch)", ledger.name))?;
        }
        if matches!(self.core.kind(from)?, AgentKind::Acp(_)) {
            return self.fork(from, name).await;
        }
        self.ensure_own_loop(from)?;
        let lineage = self.core.read(from, |ledger| ledger.lineage.clone())?;
        let reading =
            self.core.reader.read(move |store| store.path_after(from, &lineage, EventId(0), u32::MAX as usize));
        let conversation = reading.await?;
        self.core.fresh_mask(from).await?;
        let id = self.core.new_session_id();
        let mut agent = NewAgent::new(id, name, self.core.place(from)?, self.core.settings(from)?);
        let created = EventId(self.core.store().last_id("event")? + 1);
        agent.events = branch_events(from, conversation, created);
        self.create_from(agent, &*self.core.env(from)?)
    }

    /// Goes back to before a prompt, or to a tip. With `files`, those are put back too.
    pub async fn rewind(&self, agent: SessionId, point: EventId, files: Option<Undo>) -> Result<String> {
        self.ensure_own_loop(agent)?;
        self.agents.ensure_at_rest(agent)?;
        let from = self.core.read(agent, |ledger| ledger.last_event)?;
        let (snapshots, places): (Vec<_>, Vec<_>) =
            self.points(agent).await?.into_iter().partition(|point| point.kind == PointKind::Snapshot);
        let point = places
            .iter()
            .find(|place| place.id == point)
            .with_context(|| format!("{point} is no prompt or tip; /rewind lists them"))?;
        // The first snapshot after a point shows the files as they were at it.
        let snapshot = snapshots.iter().find(|snapshot| snapshot.id > point.id);
        let is_preview = files.is_some_and(|undo| undo.preview);
        let mut done = String::new();
        if let Some(undo) = files
            && let Some(snapshot) = snapshot
        {
            done = self.changes.restore(agent, snapshot.id, undo).await?;
        } else if is_preview {
            done = "No file has to be put back.".into();
        } else if !snapshots.is_empty() {
            // The tip that this leaves needs one.
            self.changes.snapshot(agent, "before a rewind").await.or_warn("a rewind took no snapshot");
        }
        if is_preview {
            return Ok(done);
        }
        self.agents.ensure_at_rest(agent)?;
        // The model no longer knows what it read after that point.
        self.core.paths.seen_files(self.core.root_of(agent)?, agent).forget_all()?;
        let to = if point.kind == PointKind::Prompt { EventId(point.id.0 - 1) } else { point.id };
        self.core.record(agent, [Event::Rewound { to, from }])?;
        Ok(format!("Rewound. {done}").trim_end().into())
    }

    /// Starts the conversation afresh in the same folder. It is a rewind, so `/rewind` leads back.
    pub async fn clear(&self, agent: SessionId) -> Result<String> {
        let points = self.points(agent).await?;
        let Some(first) = points.iter().find(|point| point.kind == PointKind::Prompt) else {
            return Ok("The conversation is empty".into());
        };
        self.agents.ensure_at_rest(agent)?;
        self.end_for_hooks(agent, EndReason::Cleared).await;
        self.rewind(agent, first.id, None).await?;
        Ok("Cleared; /rewind leads back".into())
    }

    fn ensure_own_loop(&self, agent: SessionId) -> Result<()> {
        ensure!(
            self.core.kind(agent)? == AgentKind::Own,
            "an outside agent keeps its conversation and its tools itself"
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_branchs_results_point_at_its_own_replies() {
        let from = SessionId(1);
        let record = |id, event| Record { id: EventId(id), session: from, at: 0, event };
        let call = CallKey { reply: EventId(7), index: 0 };
        let conversation = vec![
            record(5, Event::TurnResumed),
            record(6, Event::Prompt { queued: EventId(4), text: "go".into() }),
            record(7, Event::Reply(Reply::default())),
            record(8, Event::ToolFinished { call, result: ToolResult::default() }),
        ];
        let events = branch_events(from, conversation, EventId(100));
        assert!(matches!(events[1], Event::Reply(_)));
        assert!(matches!(&events[2], Event::ToolFinished { call, .. } if call.reply == EventId(102)));
    }
}
