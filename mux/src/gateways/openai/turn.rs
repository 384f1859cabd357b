//! Following the turn that answers a request.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use ws_api::message::{Sent, TurnState, TurnView};
use ws_api::session::{AgentView, GetSession, SessionView};
use ws_api::transcript::{Item, ItemId, ItemKind};
use ws_api::{EventId, SessionId};
use ws_client::Client;
use ws_client::follow::{Follower, News};
use ws_log::clip;

use super::answer::Answer;
use super::conversation::digest_of_words;
use super::error::Refusal;
use super::exchanges::{Exchange, Exchanges, Outcome};
use crate::gateways::state_file::StateFile;
use crate::logged::Logged;

const MAX_NOTE_CHARS: usize = 200;

/// Tokens, summed over a session's agents.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Usage {
    pub input: u64,
    pub cached: u64,
    pub output: u64,
}

/// What every part of an answer repeats.
pub struct Heading {
    pub id: String,
    pub model: String,
    /// In Unix seconds.
    pub created: i64,
}

pub struct Answered {
    pub text: String,
    /// It is `None` where an agent does not tell.
    pub usage: Option<Usage>,
}

pub enum Progress {
    Text(String),
    /// Lines about what the agent does or waits for, which are no part of its answer.
    Notes(String),
    Answered(Answered),
}

pub struct Turn {
    exchanges: Arc<StateFile<Exchanges>>,
    exchange: Exchange,
    session: SessionId,
    client: Client,
    follower: Follower,
    wants_drafts: bool,
    answer: Answer,
    /// How much of the answer, and which items and requests, the client has been given.
    told_bytes: usize,
    last_item: Option<ItemId>,
    told_requests: BTreeSet<EventId>,
    untold_notes: String,
}

impl Usage {
    pub fn of(session: &SessionView) -> Option<Self> {
        let sum =
            |count: fn(&AgentView) -> Option<u64>| session.agents.iter().filter_map(count).reduce(u64::saturating_add);
        Some(Self {
            input: sum(|agent| agent.input_tokens)?,
            cached: sum(|agent| agent.cached_tokens).unwrap_or_default(),
            output: sum(|agent| agent.output_tokens)?,
        })
    }

    fn since(self, before: Self) -> Self {
        Self {
            input: self.input.saturating_sub(before.input),
            cached: self.cached.saturating_sub(before.cached),
            output: self.output.saturating_sub(before.output),
        }
    }

    pub fn total(self) -> u64 {
        self.input.saturating_add(self.output)
    }
}

impl Turn {
    pub fn new(exchanges: Arc<StateFile<Exchanges>>, exchange: Exchange, sent: &Sent, client: Client) -> Self {
        Self {
            exchanges,
            exchange,
            session: sent.session,
            client,
            follower: Follower::of_turn(sent),
            wants_drafts: false,
            answer: Answer::default(),
            told_bytes: 0,
            last_item: None,
            told_requests: BTreeSet::new(),
            untold_notes: String::new(),
        }
    }

    pub fn session(&self) -> SessionId {
        self.session
    }

    pub fn heading(&self) -> Heading {
        let Exchange { id, model_name, began_at, .. } = &self.exchange;
        Heading { id: id.clone(), model: model_name.clone(), created: began_at / 1000 }
    }

    /// Gives text as the model writes it, and not only once a reply is whole.
    pub fn with_drafts(mut self) -> Self {
        self.wants_drafts = true;
        self
    }

    pub async fn finish(mut self) -> Result<Answered, Refusal> {
        loop {
            if let Progress::Answered(answered) = self.next().await? {
                return Ok(answered);
            }
        }
    }

    /// Nothing follows an error or [`Progress::Answered`].
    pub async fn next(&mut self) -> Result<Progress, Refusal> {
        loop {
            let untold = &self.answer.text()[self.told_bytes..];
            if !untold.is_empty() {
                self.told_bytes += untold.len();
                return Ok(Progress::Text(untold.into()));
            }
            if !self.untold_notes.is_empty() {
                return Ok(Progress::Notes(std::mem::take(&mut self.untold_notes)));
            }
            match self.follower.next(&mut self.client).await? {
                News::Items(items) => self.take_items(items),
                News::Draft(draft) if self.wants_drafts => self.answer.add_draft(&draft),
                News::Session(session) => self.note_requests(&session),
                News::TurnEnded(turn) => return self.end(turn).await.map(Progress::Answered),
                News::Draft(_) | News::Events(_) | News::CommandEnded(_) => {}
            }
        }
    }

    fn take_items(&mut self, items: Vec<Item>) {
        for item in items {
            if item.agent != self.session || Some(item.id) <= self.last_item {
                continue;
            }
            self.last_item = Some(item.id);
            match item.kind {
                ItemKind::Reply => self.answer.add_reply(&item.text),
                ItemKind::Tool => self.note(&format!("{} {}", item.tool.unwrap_or_default(), item.title)),
                _ => {}
            }
        }
    }

    fn note_requests(&mut self, session: &SessionView) {
        for request in session.requests.iter().filter(|request| !request.is_offer()) {
            if self.told_requests.insert(request.id) {
                self.note(&format!("Waiting for you in ws, where {} {}", session.id, request.words()));
            }
        }
    }

    fn note(&mut self, text: &str) {
        self.untold_notes += &clip(text.lines().next().unwrap_or_default(), MAX_NOTE_CHARS);
        self.untold_notes += "\n\n";
    }

    async fn end(&mut self, turn: TurnView) -> Result<Answered, Refusal> {
        let text = self.answer.text().to_owned();
        let mut usage = self.exchange.usage;
        if usage.is_none() {
            let session = self.client.call(GetSession { session: self.session.into() }).await?;
            usage = Usage::of(&session).map(|now| now.since(self.exchange.usage_before.unwrap_or_default()));
        }
        let outcome = match turn.state {
            TurnState::Done => Outcome::Answered { digest: digest_of_words(&text) },
            _ => Outcome::Failed,
        };
        self.exchanges.lock().change(&self.exchange.id, |kept| {
            kept.usage = usage;
            kept.outcome = outcome;
            kept.attended_at = ws_api::now();
        });
        self.exchanges.save().await.or_warn("the endpoint did not note how a turn ended");
        let failure = |code, why: String| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, code, why);
        match (turn.state, turn.error) {
            (TurnState::Done, _) => Ok(Answered { text, usage }),
            (_, Some(why)) => Err(failure("turn_failed", format!("{} failed: {why}", self.session))),
            (_, None) => Err(failure("turn_interrupted", format!("{} was interrupted", self.session))),
        }
    }
}

impl Drop for Turn {
    /// The turn goes on without its client, which may have timed out and be about to try again.
    fn drop(&mut self) {
        self.exchanges.lock().change(&self.exchange.id, |kept| kept.attended_at = ws_api::now());
    }
}
