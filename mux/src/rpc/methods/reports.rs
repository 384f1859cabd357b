//! The methods that read a session's log: its transcript, its events, the audit and usage.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context as _, Result};
use ws_api::report::{AuditEntry, ListAudit, ListUsage, UsageRow};
use ws_api::table::Handle;
use ws_api::transcript::{
    EventView, GetEvent, GetImage, Hit, ImageView, Item, ItemId, ListEvents, ListTranscript, SearchTranscripts,
    SubscribeToEvents, SubscribeToTranscript, UnsubscribeFromEvents, UnsubscribeFromTranscript,
};
use ws_api::{Done, EventId, Name, Page, SessionId};
use ws_log::event::{Event, Record};

use super::Context;
use crate::core::not_found;
use crate::reports::{audit, transcript};
use crate::rpc::paging;
use crate::rpc::subscriptions::{EventFeed, TranscriptFeed, event_view};
use crate::store::Log;

impl Handle<ListTranscript> for Context {
    async fn handle(&self, params: ListTranscript) -> Result<Page<Item>> {
        let agent = self.agent(&params.session)?;
        let cursor = paging::cursor(&params.paging)?;
        let mask = self.subjects.core.fresh_mask(agent).await?;
        let log = self.subjects.core.conversation_of(agent)?;
        self.subjects
            .core
            .reader
            .read(move |store| {
                let mut page = transcript::page(store, &log, params.order, cursor, params.paging.size())?;
                mask.apply(&mut page.items)?;
                Ok(Page::new(page.items, page.next.map(String::from)))
            })
            .await
    }
}

impl Handle<SearchTranscripts> for Context {
    async fn handle(&self, params: SearchTranscripts) -> Result<Page<Hit>> {
        paging::by_position(self.subjects.reports.search(&params.query).await?, &params.paging)
    }
}

impl Handle<SubscribeToTranscript> for Context {
    async fn handle(&self, params: SubscribeToTranscript) -> Result<Done> {
        let agent = self.agent(&params.session)?;
        let mut feed = TranscriptFeed::of_agent(agent, params.after);
        if params.sub_agents {
            feed = feed.with_sub_agents();
        }
        self.connection.subscriptions.lock().transcripts.insert(agent, feed);
        Ok(Done {})
    }
}

impl Handle<UnsubscribeFromTranscript> for Context {
    async fn handle(&self, params: UnsubscribeFromTranscript) -> Result<Done> {
        let agent = self.agent(&params.session)?;
        self.connection.subscriptions.lock().transcripts.remove(&agent);
        Ok(Done {})
    }
}

impl Handle<ListEvents> for Context {
    async fn handle(&self, params: ListEvents) -> Result<Page<EventView>> {
        let session = self.session(&params.session)?;
        let after = paging::cursor::<EventId>(&params.paging)?.unwrap_or_default();
        let mask = self.subjects.core.fresh_mask(session).await?;
        self.subjects
            .core
            .reader
            .read(move |store| {
                let log = Log::Session(session);
                let mut records = store.batch_after(&log, after)?;
                records.truncate(params.paging.size());
                let mut next = None;
                if let Some(last) = records.last()
                    && !store.batch_after(&log, last.id)?.is_empty()
                {
                    next = Some(last.id.to_string());
                }
                let events = records.iter().map(|record| event_view(record, &mask)).collect::<Result<_>>()?;
                Ok(Page::new(events, next))
            })
            .await
    }
}

impl Context {
    /// An event of a session or of one of its sub-agents.
    async fn stored_event(&self, session: &Name, id: EventId) -> Result<Record> {
        let session = self.session(session)?;
        let core = &self.subjects.core;
        let stored = core.reader.read(move |store| store.event(id)).await?;
        let own = stored.filter(|record| core.root_of(record.session).is_ok_and(|root| root == session));
        own.with_context(|| not_found(format!("{session} has no event {id}")))
    }
}

impl Handle<GetEvent> for Context {
    async fn handle(&self, params: GetEvent) -> Result<EventView> {
        let mut record = self.stored_event(&params.session, params.event).await?;
        record.event.drop_images();
        let mask = self.subjects.core.fresh_mask(record.session).await?;
        event_view(&record, &mask)
    }
}

impl Handle<GetImage> for Context {
    async fn handle(&self, params: GetImage) -> Result<ImageView> {
        let unknown = || not_found("no image is called that; an item's `images` has their ids".to_owned());
        let id: ItemId = params.image.parse().ok().with_context(unknown)?;
        let images = match self.stored_event(&params.session, id.event).await?.event {
            Event::Attached { content, .. } => content.images,
            Event::ToolFinished { result, .. } => result.images,
            _ => Vec::new(),
        };
        let image = images.into_iter().nth(id.index).with_context(unknown)?;
        Ok(ImageView { media_type: image.media_type, data: image.data })
    }
}

impl Handle<SubscribeToEvents> for Context {
    async fn handle(&self, params: SubscribeToEvents) -> Result<Done> {
        let session = self.session(&params.session)?;
        self.subjects.core.fresh_mask(session).await?;
        let feed = EventFeed { session, cursor: params.after.unwrap_or_default() };
        self.connection.subscriptions.lock().events.insert(session, feed);
        Ok(Done {})
    }
}

impl Handle<UnsubscribeFromEvents> for Context {
    async fn handle(&self, params: UnsubscribeFromEvents) -> Result<Done> {
        let session = self.session(&params.session)?;
        self.connection.subscriptions.lock().events.remove(&session);
        Ok(Done {})
    }
}

impl Handle<ListAudit> for Context {
    async fn handle(&self, params: ListAudit) -> Result<Page<AuditEntry>> {
        let log = self.optional_session(params.session.as_ref())?.map_or(Log::Everything, Log::Session);
        let after = paging::cursor(&params.paging)?.unwrap_or_default();
        let mut page =
            self.subjects.core.reader.read(move |store| audit::page(store, &log, after, params.paging.size())).await?;
        // A view has its agents' names, and an archived session need not be loaded for it.
        let sessions: BTreeSet<_> = page.entries.iter().map(|entry| entry.session).collect();
        let views = self.subjects.views.sessions(sessions).await?;
        let names: HashMap<_, _> = views.into_iter().flat_map(|view| view.agents).map(|it| (it.id, it.name)).collect();
        for entry in page.entries.iter_mut().filter(|entry| entry.who.is_empty()) {
            entry.who = names.get(&entry.agent).cloned().unwrap_or_else(|| entry.agent.to_string());
        }
        Ok(Page::new(page.entries, page.next.map(String::from)))
    }
}

/// The agent that a page of usage starts with, and the last of that agent's days that came before.
#[derive(Default)]
struct UsageCursor {
    agent: SessionId,
    day: String,
}

impl std::str::FromStr for UsageCursor {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (agent, day) = text.split_once('/').unwrap_or((text, ""));
        Ok(Self { agent: agent.parse().map_err(anyhow::Error::msg)?, day: day.into() })
    }
}

impl Handle<ListUsage> for Context {
    async fn handle(&self, params: ListUsage) -> Result<Page<UsageRow>> {
        let UsageCursor { agent, day } = paging::cursor(&params.paging)?.unwrap_or_default();
        let size = params.paging.size();
        let batch = self.subjects.core.reader.read(move |store| store.usage(agent, size)).await?;
        let rows = batch.rows.into_iter().filter(|row| row.agent != agent || row.day > day);
        let mut page = paging::take_page(rows.map(Ok), &params.paging, |row| format!("{}/{}", row.agent, row.day))?;
        page.next = page.next.or(batch.next_agent.map(String::from));
        Ok(page)
    }
}
