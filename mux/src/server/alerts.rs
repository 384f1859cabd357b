//! Noticing that an agent needs a person, has finished or has failed, while nobody is looking at it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use ws_agent::event::{self, Outcome};
use ws_agent::outside::State as Seated;
use ws_agent::tools::clip;
use ws_agent::{EventId, SessionId, TerminalId};

use super::state::State;
use super::summary::name_of;
use super::{Server, notifiers};
use crate::view::{Alert, AlertKind};

const GAP: Duration = Duration::from_millis(100);
const MAX_TEXT_CHARS: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    Request(EventId),
    Input(TerminalId),
    /// An agent's own interface asks for something.
    Seat(SessionId),
    Ending(EventId),
}

impl State {
    /// Each with its agent, its kind and its words.
    fn causes(&self, id: SessionId) -> Result<BTreeMap<Cause, (SessionId, AlertKind, String)>> {
        let (session, mut causes) = (self.session(id)?, BTreeMap::new());
        for request in self.approvals(&session.agents) {
            if !request.is_offer() && self.ledger(request.agent)?.turn.as_ref().is_none_or(|turn| !turn.unattended) {
                causes.insert(Cause::Request(request.id), (request.agent, AlertKind::NeedsYou, request.words()));
            }
        }
        for entry in session.terminals.values().filter(|entry| entry.status.waiting.is_some()) {
            if let Some(agent) = entry.row.agent.filter(|_| self.terminal_view(&entry.row).needs_person) {
                let words = format!("{} is waiting for input: {}", entry.row.id, entry.row.command);
                causes.insert(Cause::Input(entry.row.id), (agent, AlertKind::NeedsYou, words));
            }
        }
        for agent in session.agents.iter().copied().filter(|agent| *agent == id || self.is_seated(*agent)) {
            let ledger = self.ledger(agent)?;
            if ledger.outside.state == Seated::NeedsPerson {
                causes.insert(Cause::Seat(agent), (agent, AlertKind::NeedsYou, "needs you in its terminal".into()));
            }
            let Some((ending, outcome)) = &ledger.outcome else { continue };
            let (kind, words) = match outcome {
                Outcome::Done => (AlertKind::Finished, &ledger.answer),
                Outcome::Failed(reason) => (AlertKind::Failed, reason),
                Outcome::Interrupted => continue,
            };
            causes.insert(Cause::Ending(*ending), (agent, kind, clip(words, MAX_TEXT_CHARS)));
        }
        Ok(causes)
    }

    /// An ending is no news to whoever waits for it, or when the work goes on by itself.
    fn is_news(&self, agent: SessionId, kind: AlertKind) -> bool {
        let Ok(ledger) = self.ledger(agent) else { return false };
        match kind {
            AlertKind::NeedsYou => true,
            _ if ledger.was_unattended => false,
            AlertKind::Finished => self.wakeups(agent).next().is_none(),
            AlertKind::Failed => ledger.open_tasks().all(|task| self.limited_agent(agent, task).is_none()),
        }
    }
}

/// What holds when the server starts was told by the one before.
pub(super) async fn run(server: Arc<Server>) {
    let (mut changes, mut is_first) = (server.changes.clone(), true);
    let mut known: BTreeMap<SessionId, (u64, BTreeSet<Cause>)> = BTreeMap::new();
    loop {
        {
            let state = &mut *server.state.lock();
            known.retain(|id, _| state.sessions.contains_key(id));
            let mut alerts = Vec::new();
            for (id, session) in &state.sessions {
                if known.get(id).is_some_and(|(version, _)| *version == session.version) {
                    continue;
                }
                let causes = state.causes(*id).unwrap_or_default();
                let (_, before) =
                    known.insert(*id, (session.version, causes.keys().copied().collect())).unwrap_or_default();
                let is_quiet = is_first || session.is_in_view() || state.is_stopping;
                for (_, (agent, kind, text)) in
                    causes.into_iter().filter(|(cause, _)| !is_quiet && !before.contains(cause))
                {
                    if let (true, Ok(mask), Ok(root), Ok(own)) =
                        (state.is_news(agent, kind), state.mask(agent), state.ledger(*id), state.ledger(agent))
                    {
                        alerts.push(Alert {
                            event: kind,
                            session: *id,
                            name: mask.text(&root.name).into(),
                            agent: name_of(&own),
                            cwd: own.place.cwd.clone(),
                            text: clip(&mask.text(&text), MAX_TEXT_CHARS),
                            at: event::now(),
                        });
                    }
                }
            }
            state.deliveries += alerts.len();
            alerts.into_iter().for_each(|alert| _ = tokio::spawn(notifiers::deliver(server.clone(), alert)));
        }
        is_first = false;
        tokio::time::sleep(GAP).await;
        _ = changes.changed().await;
    }
}
