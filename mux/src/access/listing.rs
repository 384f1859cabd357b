//! The questions that wait for a person, whether a call, a limit or the sandbox raised them.

use ws_api::request::{PushView, RequestView};
use ws_api::transcript::ItemId;
use ws_log::access::Urgency;
use ws_log::event::{Millis, Question, QuestionKind};
use ws_log::{CallKey, EventId, SessionId};

use crate::core::Core;

#[derive(Clone)]
pub struct OpenRequest {
    pub id: EventId,
    pub agent: SessionId,
    /// This is `None` for a question about a limit, and for one of the sandbox's.
    pub call: Option<CallKey>,
    /// Only the sandbox's requests have this.
    pub urgency: Option<Urgency>,
    pub asked_at: Millis,
    pub question: Question,
}

impl OpenRequest {
    /// Nothing waits for an offer, and it may be ignored.
    pub fn is_offer(&self) -> bool {
        self.urgency == Some(Urgency::Offer)
    }

    pub fn is_about_limit(&self) -> bool {
        self.call.is_none() && self.urgency.is_none()
    }

    pub fn words(&self) -> String {
        self.clone().view(self.agent).words()
    }

    pub fn view(self, session: SessionId) -> RequestView {
        let Question { action, subject, diff, rule, choices, choice_notes, kind, pushes } = self.question;
        let pushes =
            pushes.into_iter().map(|push| PushView { description: push.words(), url: push.url, name: push.name });
        RequestView {
            id: self.id,
            session,
            agent: self.agent,
            item: self.call.map(ItemId::of_call),
            urgency: self.urgency,
            asked_at: self.asked_at,
            action,
            subject,
            diff,
            rule,
            choices,
            choice_notes,
            is_multiple_choice: kind == QuestionKind::MultipleChoice,
            is_plan: matches!(kind, QuestionKind::Plan { .. }),
            pushes: pushes.collect(),
        }
    }
}

/// Gives the oldest first, and offers last. Agents that pause at one limit together make one question.
pub fn open_requests(core: &Core, agents: &[SessionId]) -> Vec<OpenRequest> {
    let mut requests = Vec::new();
    for agent in agents.iter().filter_map(|id| core.agent(*id).ok()) {
        let ledger = agent.ledger();
        let asked_at = ledger.asked_at;
        for (call, (id, question)) in ledger.questions() {
            let question = question.clone();
            requests.push(OpenRequest { id: *id, agent: agent.id, call, urgency: None, asked_at, question });
        }
        for (id, request) in &ledger.access.open {
            let question = request.question.clone();
            let urgency = Some(request.urgency);
            requests.push(OpenRequest { id: *id, agent: agent.id, call: None, urgency, asked_at, question });
        }
    }
    requests.sort_by_key(|request| (request.is_offer(), request.id));
    let first_about_limit = requests.iter().find(|request| request.is_about_limit()).map(|request| request.id);
    requests.retain(|request| !request.is_about_limit() || Some(request.id) == first_about_limit);
    requests
}
