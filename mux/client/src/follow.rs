//! Following a turn or a person's command to its end. It goes on from its cursors when the server restarts or a link drops.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::value::RawValue;
use tokio::time::{Instant, timeout_at};
use ws_api::message::{Sent, TurnState, TurnView, WaitForTurn};
use ws_api::session::{SessionView, SubscribeToSessions};
use ws_api::terminal::{TerminalView, WaitForTerminal};
use ws_api::transcript::{Draft, EventView, Item, SubscribeToEvents, SubscribeToTranscript};
use ws_api::{ErrorCode, EventId, Notification, SessionId, TerminalId, TurnId};

use crate::{Client, Disconnected, Incoming};

/// The server sends its news with each reply, and news calls for a probe. Without a gap, the two would keep each other busy.
const PROBE_INTERVAL: Duration = Duration::from_millis(33);

/// What has happened in the session since the work was sent.
#[derive(Debug)]
pub enum News {
    /// These items of the agent and its sub-agents are new or have changed. One may come twice.
    Items(Vec<Item>),
    Draft(Draft),
    Events(Vec<EventView>),
    Session(Box<SessionView>),
    /// This is the last news of a turn.
    TurnEnded(TurnView),
    /// This is the last news of a command.
    CommandEnded(Box<TerminalView>),
}

#[derive(Clone, Copy)]
enum Work {
    Turn(TurnId),
    Command(TerminalId),
}

/// A call that asks whether the turn still goes on.
#[derive(Clone, Copy)]
struct Probe {
    call: u64,
    /// This much of the held news came before the call, and so belongs to the turn if that still goes on.
    covered: usize,
}

pub struct Follower {
    session: SessionId,
    work: Work,
    transcript_cursor: EventId,
    /// It is `None` where events are not wanted.
    event_cursor: Option<EventId>,
    /// These calls were made on the present connection. There are none until it has subscribed.
    subscribe_calls: Vec<u64>,
    wait_call: Option<u64>,
    probe: Option<Probe>,
    next_probe_at: Instant,
    /// This news may be of the next turn, which can start before the reply that says where ours ended.
    held: VecDeque<News>,
    ready: VecDeque<News>,
}

impl Follower {
    pub fn of_turn(sent: &Sent) -> Self {
        Self::new(sent.session, Work::Turn(sent.turn), sent.after)
    }

    /// `after` is a cursor from before the command began.
    pub fn of_command(terminal: &TerminalView, after: EventId) -> Self {
        Self::new(terminal.session, Work::Command(terminal.id), after)
    }

    fn new(session: SessionId, work: Work, after: EventId) -> Self {
        Self {
            session,
            work,
            transcript_cursor: after,
            event_cursor: None,
            subscribe_calls: Vec::new(),
            wait_call: None,
            probe: None,
            next_probe_at: Instant::now(),
            held: VecDeque::new(),
            ready: VecDeque::new(),
        }
    }

    /// Also gives the stored events.
    pub fn with_events(self) -> Self {
        Self { event_cursor: Some(self.transcript_cursor), ..self }
    }

    /// It fails if the session is removed or the server is stopped. Nothing else may read `client` meanwhile.
    pub async fn next(&mut self, client: &mut Client) -> Result<News> {
        loop {
            if let Some(news) = self.ready.pop_front() {
                return Ok(news);
            }
            match self.advance(client).await {
                Err(error) if error.is::<Disconnected>() => {
                    self.subscribe_calls.clear();
                    self.wait_call = None;
                    self.probe = None;
                    client.recover().await?;
                }
                advanced => advanced?,
            }
        }
    }

    async fn advance(&mut self, client: &mut Client) -> Result<()> {
        if self.wait_call.is_none() {
            self.subscribe(client).await?;
        }
        if !self.held.is_empty() && self.probe.is_none() {
            let Work::Turn(turn) = self.work else {
                self.ready.append(&mut self.held);
                return Ok(());
            };
            if Instant::now() < self.next_probe_at
                && let Ok(incoming) = timeout_at(self.next_probe_at, client.next()).await
            {
                return self.take(incoming?);
            }
            self.next_probe_at = Instant::now() + PROBE_INTERVAL;
            let call = client.start(&WaitForTurn { turn, timeout_seconds: Some(0.0) }).await?;
            self.probe = Some(Probe { call, covered: self.held.len() });
        }
        self.take(client.next().await?)
    }

    fn take(&mut self, incoming: Incoming) -> Result<()> {
        match incoming {
            Incoming::Notification(notification) => self.hold(notification),
            Incoming::Reply { id, result } => {
                let is_wait = self.wait_call == Some(id) || self.probe.is_some_and(|probe| probe.call == id);
                match result {
                    _ if !is_wait && !self.subscribe_calls.contains(&id) => Ok(()),
                    Err(error) if error.code == ErrorCode::NotFound => bail!("{} was removed", self.session),
                    Err(error) => Err(error.into()),
                    Ok(reply) if is_wait => self.take_wait_reply(&reply).context("cannot understand the server"),
                    Ok(_) => Ok(()),
                }
            }
        }
    }

    /// The calls go out together, so they cost one round trip.
    async fn subscribe(&mut self, client: &mut Client) -> Result<()> {
        let session = self.session;
        let transcript =
            SubscribeToTranscript { session: session.into(), after: Some(self.transcript_cursor), sub_agents: true };
        self.subscribe_calls.push(client.start(&transcript).await?);
        if self.event_cursor.is_some() {
            let events = SubscribeToEvents { session: session.into(), after: self.event_cursor };
            self.subscribe_calls.push(client.start(&events).await?);
        }
        self.subscribe_calls.push(client.start(&SubscribeToSessions { session: Some(session.into()) }).await?);
        self.wait_call = Some(match self.work {
            Work::Turn(turn) => client.start(&WaitForTurn { turn, timeout_seconds: None }).await?,
            Work::Command(terminal) => client.start(&WaitForTerminal { terminal, timeout_seconds: None }).await?,
        });
        Ok(())
    }

    fn hold(&mut self, notification: Notification) -> Result<()> {
        match notification {
            Notification::TranscriptChanged(changed) => {
                self.transcript_cursor = self.transcript_cursor.max(changed.cursor);
                self.held.push_back(News::Items(changed.items));
            }
            Notification::Draft(draft) => self.held.push_back(News::Draft(draft)),
            Notification::EventsAdded(mut added) => {
                // A subscription that was sent again over a new link starts from its old cursor.
                added.events.retain(|event| Some(event.id) > self.event_cursor);
                if let Some(last) = added.events.last() {
                    self.event_cursor = Some(last.id);
                    self.held.push_back(News::Events(added.events));
                }
            }
            Notification::SessionsChanged(changed) => {
                ensure!(changed.removed.is_empty(), "{} was removed", self.session);
                for session in changed.sessions {
                    self.held.push_back(News::Session(session.into()));
                }
            }
            Notification::TerminalChanged(_) | Notification::AlertRaised(_) | Notification::Relayed(_) => {}
        }
        Ok(())
    }

    fn take_wait_reply(&mut self, reply: &RawValue) -> serde_json::Result<()> {
        if let Work::Command(_) = self.work {
            self.ready.push_back(News::CommandEnded(serde_json::from_str(reply.get())?));
            return Ok(());
        }
        let turn: TurnView = serde_json::from_str(reply.get())?;
        if !matches!(turn.state, TurnState::Working | TurnState::Waiting) {
            self.end(turn);
        } else if let Some(probe) = self.probe.take() {
            self.ready.extend(self.held.drain(..probe.covered));
        }
        Ok(())
    }

    /// Lets through the held news that is of this turn. Its items have all that its drafts had.
    fn end(&mut self, turn: TurnView) {
        let is_of_turn = |event: EventId| turn.last_event.is_none_or(|last| event <= last);
        for news in self.held.drain(..) {
            match news {
                News::Items(mut items) => {
                    items.retain(|item| is_of_turn(item.id.event));
                    self.ready.push_back(News::Items(items));
                }
                News::Events(mut events) => {
                    events.retain(|event| is_of_turn(event.id));
                    self.ready.push_back(News::Events(events));
                }
                _ => {}
            }
        }
        self.probe = None;
        self.ready.push_back(News::TurnEnded(turn));
    }
}
