//! What in a session is worth calling a person for.

use std::collections::BTreeMap;

use ws_agent::outside::State as SeatState;
use ws_log::event::Outcome;
use ws_log::{EventId, SessionId, TerminalId};

use crate::access::open_requests;
use crate::core::Core;
use crate::queue::rate_limited_agent;
use crate::sessions::Views;
use ws_api::session::AlertKind;

/// Something that waits for a person, and is told once for as long as it does.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cause {
    Request(EventId),
    Input(TerminalId),
    /// An agent's own interface asks for something.
    Seat(SessionId),
}

pub(super) struct Reason {
    pub agent: SessionId,
    pub kind: AlertKind,
    /// These are not masked yet.
    pub words: String,
}

fn needs_you(agent: SessionId, words: String) -> Reason {
    Reason { agent, kind: AlertKind::NeedsYou, words }
}

pub(super) fn waiting_for_person(core: &Core, views: &Views, session: SessionId) -> BTreeMap<Cause, Reason> {
    let mut causes = BTreeMap::new();
    let Ok(session) = core.session(session) else { return causes };
    for request in open_requests(core, &session.agents) {
        if !request.is_offer() && core.agent(request.agent).is_ok_and(|agent| !agent.is_unattended()) {
            causes.insert(Cause::Request(request.id), needs_you(request.agent, request.words()));
        }
    }
    for entry in session.terminals.values() {
        if let Some(agent) = entry.row.agent
            && views.needs_person(entry)
        {
            let words = format!("{} is waiting for input: {}", entry.row.id, entry.row.command);
            causes.insert(Cause::Input(entry.row.id), needs_you(agent, words));
        }
    }
    for agent in core.members(session.id) {
        let is_in_queue = !agent.ledger().access.open.is_empty();
        if agent.ledger().outside.state == SeatState::NeedsPerson && !is_in_queue {
            causes.insert(Cause::Seat(agent.id), needs_you(agent.id, "needs you in its terminal".into()));
        }
    }
    causes
}

/// The end of a turn is no news to whoever waits for it, or when the work goes on by itself.
pub(super) fn news_of_ending(core: &Core, id: SessionId) -> Option<Reason> {
    let agent = core.agent(id).ok()?;
    let was_begun_by_person = agent.root == id || agent.is_seated();
    let ledger = agent.ledger();
    if !was_begun_by_person || ledger.was_unattended {
        return None;
    }
    let will_retry = || ledger.open_tasks().any(|task| rate_limited_agent(&ledger.kind, task).is_some());
    match ledger.outcome()? {
        Outcome::Done if core.wakeups(id).is_empty() => {
            Some(Reason { agent: id, kind: AlertKind::Finished, words: ledger.answer.clone() })
        }
        Outcome::Failed(why) if !will_retry() => {
            Some(Reason { agent: id, kind: AlertKind::Failed, words: why.clone() })
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use ws_log::event::Event;

    use super::*;
    use crate::agents::Audience;
    use crate::core::testing::Fixture;

    #[test]
    fn only_an_ending_that_nobody_waited_for_or_caused_is_news() {
        let fixture = Fixture::new();
        let session = fixture.add_session("first");
        let cases = [
            (Audience::Person, Outcome::Done, Some(AlertKind::Finished)),
            (Audience::Person, Outcome::Failed("no".into()), Some(AlertKind::Failed)),
            (Audience::Person, Outcome::Interrupted, None),
            (Audience::Nobody, Outcome::Done, None),
        ];
        for (audience, outcome, expected) in cases {
            fixture.core.record(session, [audience.turn_started(), Event::TurnEnded { outcome }]).unwrap();
            assert_eq!(news_of_ending(&fixture.core, session).map(|reason| reason.kind), expected);
        }
    }
}
