//! The subscriptions that follow a log from a cursor: a transcript with its draft, and a session's events.

use anyhow::Result;
use ws_agent::safety::secrets::Mask;
use ws_api::transcript::{Draft, EventView, EventsAdded, TranscriptChanged};
use ws_api::{EventId, Notification, SessionId};
use ws_log::event::{Event, Record};

use super::News;
use crate::core::Core;
use crate::reports::transcript::Fold;
use crate::store::{END, Log};

pub struct TranscriptFeed {
    agent: SessionId,
    has_sub_agents: bool,
    /// It is `None` until the latest page has been sent.
    cursor: Option<EventId>,
    fold: Fold,
    /// What the client has of the draft.
    draft: Option<SentDraft>,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct SentDraft {
    generation: u64,
    thinking_bytes: usize,
    text_bytes: usize,
}

/// What was read with no commit in between, so that the draft is the one that follows these events.
struct Reading {
    log: Log,
    records: Vec<Record>,
    is_fresh: bool,
    has_more: bool,
    draft: Option<Draft>,
}

impl TranscriptFeed {
    pub fn of_agent(agent: SessionId, cursor: Option<EventId>) -> Self {
        Self { agent, has_sub_agents: false, cursor, fold: Fold::default(), draft: None }
    }

    pub fn with_sub_agents(self) -> Self {
        Self { has_sub_agents: true, ..self }
    }

    /// Gives itself back, unless its session is gone.
    pub(super) async fn advance(mut self, core: &Core, news: &mut News) -> Result<Option<Self>> {
        let Some(Reading { log, records, is_fresh, has_more, draft }) = self.read(core)? else {
            return Ok(None);
        };
        news.has_more |= has_more;
        if let Some((first, last)) = records.first().zip(records.last()) {
            let first = first.id;
            let cursor = last.id;
            let has_beginning = match records[0].event {
                Event::Created { parent, .. } if self.has_sub_agents => parent.is_none(),
                Event::Created { .. } => records[0].session == self.agent,
                _ => false,
            };
            let gaps = self.fold.gaps(&records);
            if !gaps.is_empty() {
                let mut fold = std::mem::take(&mut self.fold);
                self.fold = core.reader.read(move |store| fold.fill(store, &log, &gaps, first).map(|()| fold)).await?;
            }
            for record in records {
                self.fold.apply(record);
            }
            self.cursor = Some(cursor);
            let mut items = self.fold.take_changed();
            if is_fresh {
                // Those that began before the page belong to an earlier one.
                items.retain(|item| item.id.event >= first);
            }
            if !items.is_empty() || is_fresh {
                let Ok(mask) = core.fresh_mask(self.agent).await else { return Ok(None) };
                mask.apply(&mut items)?;
                let earlier = (is_fresh && !has_beginning).then(|| first.to_string());
                let changed = TranscriptChanged { session: self.agent, items, cursor, is_fresh, earlier };
                news.notifications.push(Notification::TranscriptChanged(changed));
            }
        }
        news.notifications.extend(draft.map(Notification::Draft));
        Ok(Some(self))
    }

    fn read(&mut self, core: &Core) -> Result<Option<Reading>> {
        let Ok(agent) = core.agent(self.agent) else { return Ok(None) };
        let lineage = agent.ledger().lineage.clone();
        let (log, last_event) = if self.has_sub_agents {
            (Log::Session(agent.root), core.last_event_of(agent.root))
        } else {
            if self.cursor.is_some_and(|cursor| lineage.rewinds.last().is_some_and(|rewind| cursor < rewind.id)) {
                self.cursor = None;
                self.fold = Fold::default();
            }
            (core.conversation_of(self.agent)?, core.last_event_in_conversation_of(self.agent))
        };
        let records = match self.cursor {
            Some(cursor) if cursor >= last_event => Vec::new(),
            Some(cursor) => core.store().batch_after(&log, cursor)?,
            None => core.store().batch_before(&log, END)?.into_iter().rev().collect(),
        };
        let has_more = records.last().is_some_and(|last| last.id < last_event);
        let draft = if has_more { None } else { self.unsent_draft(&agent.draft()) };
        Ok(Some(Reading { log, records, is_fresh: self.cursor.is_none(), has_more, draft }))
    }

    fn unsent_draft(&mut self, draft: &crate::core::Draft) -> Option<Draft> {
        let now = SentDraft {
            generation: draft.generation,
            thinking_bytes: draft.thinking.len(),
            text_bytes: draft.text.len(),
        };
        let before = self.draft.replace(now);
        if before == Some(now) {
            return None;
        }
        let sent = before.filter(|sent| sent.generation == draft.generation);
        let SentDraft { thinking_bytes, text_bytes, .. } = sent.unwrap_or_default();
        Some(Draft {
            session: self.agent,
            is_fresh: sent.is_none(),
            thinking: draft.thinking[thinking_bytes..].into(),
            text: draft.text[text_bytes..].into(),
        })
    }
}

pub struct EventFeed {
    pub session: SessionId,
    pub cursor: EventId,
}

/// The event may have been stored before its secret was known, so it is masked again.
pub fn event_view(record: &Record, mask: &Mask) -> Result<EventView> {
    Ok(serde_json::from_value(mask.to_json(record)?)?)
}

impl EventFeed {
    pub(super) fn advance(&mut self, core: &Core, news: &mut News) -> Result<()> {
        let last_event = core.last_event_of(self.session);
        if self.cursor >= last_event {
            return Ok(());
        }
        let mask = core.mask(self.session)?;
        let mut events = Vec::new();
        let records = core.store().batch_after(&Log::Session(self.session), self.cursor)?;
        for mut record in records {
            self.cursor = record.id;
            record.event.drop_images();
            events.push(event_view(&record, &mask)?);
        }
        if !events.is_empty() {
            news.has_more |= self.cursor < last_event;
            news.notifications.push(Notification::EventsAdded(EventsAdded { session: self.session, events }));
        }
        Ok(())
    }
}
