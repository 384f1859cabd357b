//! Following the sessions: their requests, and for those in the chat their replies and drafts.
//!
//! A session joins the chat when it needs the person, or ends while nobody is looking at it.

use std::collections::BTreeSet;

use anyhow::Result;
use ws_api::session::{
    Activity, Alert, AlertKind, GetSession, SessionView, SessionsChanged, SubscribeToAlerts, SubscribeToSessions,
};
use ws_api::transcript::{Draft, ItemKind, SubscribeToTranscript, TranscriptChanged, UnsubscribeFromTranscript};
use ws_api::{ErrorCode, Notification, Scope, SessionId};
use ws_client::{Client, Incoming, error_code};

use super::chat::{Chat, message_for, name_of};
use super::state::{Outgoing, Place};

struct Watcher<'a> {
    chat: &'a Chat<'a>,
    client: Client,
    /// Only sessions at work are subscribed to, since a subscription keeps a session in the server's memory.
    subscribed: BTreeSet<SessionId>,
}

pub async fn run(chat: &Chat<'_>) -> Result<()> {
    let mut client = chat.connect(&[Scope::Read])?;
    client.call(SubscribeToAlerts::default()).await?;
    client.call(SubscribeToSessions::default()).await?;
    let mut watcher = Watcher { chat, client, subscribed: BTreeSet::new() };
    loop {
        tokio::select! {
            biased;
            incoming = watcher.client.next() => match incoming? {
                Incoming::Notification(Notification::SessionsChanged(changed)) => watcher.take_sessions(changed).await?,
                Incoming::Notification(Notification::TranscriptChanged(changed)) => watcher.take_items(&changed),
                Incoming::Notification(Notification::Draft(draft)) => watcher.take_draft(&draft),
                Incoming::Notification(Notification::AlertRaised(raised)) => {
                    unless_removed(watcher.take_alert(raised.alert).await)?;
                }
                _ => {}
            },
            () = chat.watcher_has_work.notified() => {
                let sessions = std::mem::take(&mut chat.live.lock().newly_followed);
                for session in sessions {
                    unless_removed(watcher.look_at(session).await)?;
                }
            }
        }
        chat.sender_has_work.notify_one();
    }
}

/// The news of a removal follows by itself.
fn unless_removed(result: Result<()>) -> Result<()> {
    match result {
        Err(error) if error_code(&error) == Some(ErrorCode::NotFound) => Ok(()),
        other => other,
    }
}

impl Watcher<'_> {
    async fn take_sessions(&mut self, changed: SessionsChanged) -> Result<()> {
        for session in &changed.sessions {
            unless_removed(self.take_session(session).await)?;
        }
        for session in &changed.removed {
            self.subscribed.remove(session);
            self.chat.live.lock().drafts.remove(session);
            let thread = self.chat.state.lock().forget(*session);
            if let Some(topic) = thread.and_then(|thread| thread.topic) {
                self.chat.say(
                    Place::Topic(Some(topic)),
                    &format!("{session} was removed. A message here starts a new task."),
                );
            }
        }
        let mut live = self.chat.live.lock();
        let requests = live.requests.get_or_insert_default();
        let is_told = |id| changed.removed.contains(&id) || changed.sessions.iter().any(|session| session.id == id);
        requests.retain(|_, request| !is_told(request.session));
        let waiting =
            changed.sessions.iter().flat_map(|session| &session.requests).filter(|request| !request.is_offer());
        requests.extend(waiting.map(|request| (request.id, request.clone())));
        Ok(())
    }

    async fn look_at(&mut self, session: SessionId) -> Result<()> {
        let session = self.client.call(GetSession { session: session.into() }).await?;
        self.take_session(&session).await
    }

    async fn take_session(&mut self, session: &SessionView) -> Result<()> {
        if session.requests.iter().any(|request| !request.is_offer()) {
            self.chat.follow_from_last_words(&mut self.client, session).await?;
        }
        match self.chat.state.lock().threads.get_mut(&session.id) {
            Some(thread) => thread.name = name_of(session),
            None => return Ok(()),
        }
        self.note_status(session);
        if matches!(session.state, Activity::Idle | Activity::Failed) {
            // The news of a turn's end can overtake its last items. Subscribing anew waits for them.
            self.subscribe(session.id).await?;
            self.subscribed.remove(&session.id);
            self.client.call(UnsubscribeFromTranscript { session: session.id.into() }).await?;
        } else if !self.subscribed.contains(&session.id) {
            self.subscribe(session.id).await?;
        }
        Ok(())
    }

    /// By the time that this returns, all that the chat lacks of the transcript is on its way.
    async fn subscribe(&mut self, session: SessionId) -> Result<()> {
        let after = self.chat.state.lock().threads.get(&session).map(|thread| thread.shown);
        if after.is_some() {
            self.subscribed.insert(session);
            self.client.call(SubscribeToTranscript { session: session.into(), after, sub_agents: false }).await?;
        }
        Ok(())
    }

    fn note_status(&self, session: &SessionView) {
        let drafts = &mut self.chat.live.lock().drafts;
        if session.state != Activity::Working {
            drafts.remove(&session.id);
            return;
        }
        let draft = drafts.entry(session.id).or_default();
        if draft.status != session.lead().status {
            draft.status = session.lead().status.clone();
            draft.has_changed |= draft.text.trim().is_empty();
        }
    }

    fn take_draft(&self, more: &Draft) {
        if !self.subscribed.contains(&more.session) || (more.text.is_empty() && !more.is_fresh) {
            return;
        }
        let drafts = &mut self.chat.live.lock().drafts;
        // Text may come just before the news that its session is at work.
        if more.text.is_empty() && !drafts.contains_key(&more.session) {
            return;
        }
        let draft = drafts.entry(more.session).or_default();
        if more.is_fresh {
            draft.text.clear();
        }
        draft.text += &more.text;
        draft.has_changed = true;
    }

    /// The messages and the mark of how far they go change together, so no restart loses or repeats one.
    fn take_items(&self, changed: &TranscriptChanged) {
        let mut state = self.chat.state.lock();
        let Some(thread) = state.threads.get_mut(&changed.session) else { return };
        let shown = thread.shown;
        thread.shown = shown.max(changed.cursor);
        for item in changed.items.iter().filter(|item| item.id.event > shown) {
            if let Some(message) = message_for(changed.session, item) {
                // A reply that calls a tool is not the agent's last word.
                let is_silent =
                    changed.items.iter().any(|it| it.id.event == item.id.event && it.kind == ItemKind::Tool);
                state.enqueue(Outgoing { is_silent, ..message });
            }
        }
    }

    async fn take_alert(&mut self, alert: Alert) -> Result<()> {
        let session = self.client.call(GetSession { session: alert.session.into() }).await?;
        self.chat.follow_from_last_words(&mut self.client, &session).await?;
        // A request has a message of its own. This is for a terminal that waits for keys.
        let has_request = session.requests.iter().any(|request| !request.is_offer());
        if alert.event == AlertKind::NeedsYou && session.state == Activity::Waiting && !has_request {
            self.chat.send(Outgoing::plain(Place::Session(session.id), &format!("Needs you in ws: {}", alert.text)));
        }
        self.chat.state.save().await
    }
}
