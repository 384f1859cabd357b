//! The latest requests, and where each went. They hold digests and ids, and no text.
//!
//! Clients send a conversation whole each time, and retry with no key. So both are told from what a request says.

use std::collections::{BTreeSet, VecDeque};

use axum::http::HeaderMap;
use serde::{Deserialize, Serialize};
use ws_api::message::Sent;
use ws_api::{Millis, SessionId};

use super::conversation::{Request, digest, digest_of_words};
use super::turn::Usage;

const MAX_EXCHANGES: usize = 2000;
/// OpenAI's clients wait ten minutes for a reply before they try again.
const RETRY_WINDOW: Millis = 15 * 60_000;
/// Other clients try again by themselves after a failure, with no mark, and they do it at once.
const UNMARKED_RETRY_WINDOW: Millis = 60_000;

/// One request, and the turn that answers it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Exchange {
    pub id: String,
    /// The device that asked.
    pub caller: String,
    /// The model's name as the client gave it, and its identity.
    pub model_name: String,
    pub model: String,
    pub idempotency_key: Option<String>,
    pub request_digest: String,
    pub history_digest: String,
    pub tail_digest: Option<String>,
    pub instructions_digest: String,
    pub began_at: Millis,
    /// When a client last waited for it.
    pub attended_at: Millis,
    /// The session that it was meant for, unless that was a new one.
    pub continues: Option<SessionId>,
    /// It is `None` while the message is being sent, and after a crash in that moment.
    pub sent: Option<Sent>,
    /// What the session had used before the message, and then what its turn used.
    pub usage_before: Option<Usage>,
    pub usage: Option<Usage>,
    pub outcome: Outcome,
}

/// What a client has been told.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The turn goes on, or the client left before its end.
    Untold,
    Answered {
        digest: String,
    },
    Failed,
}

/// What a request's headers say of earlier attempts.
#[derive(Default)]
pub struct RetryMarks {
    pub idempotency_key: Option<String>,
    /// Only OpenAI's own clients say how often they have tried before.
    earlier_attempts: Option<u32>,
}

/// A session that has the start of a request's messages.
#[derive(Debug, PartialEq)]
pub struct Continuation {
    pub session: SessionId,
    pub known_messages: usize,
    pub instructions_digest: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Exchanges {
    /// Oldest first.
    exchanges: VecDeque<Exchange>,
}

impl RetryMarks {
    pub fn of(headers: &HeaderMap) -> Self {
        let text = |name: &str| headers.get(name)?.to_str().ok().filter(|value| !value.is_empty());
        Self {
            idempotency_key: text("idempotency-key").map(|key| digest([key])),
            earlier_attempts: text("x-stainless-retry-count").and_then(|count| count.parse().ok()),
        }
    }
}

impl Exchange {
    pub fn session(&self) -> Option<SessionId> {
        self.sent.as_ref().map(|sent| sent.session).or(self.continues)
    }

    /// Whether an equal request is this one again, given that its turn is over. Otherwise the person has asked anew.
    pub fn is_retried_by(&self, marks: &RetryMarks, now: Millis) -> bool {
        let age = now - self.attended_at;
        let is_marked = marks.earlier_attempts.is_some_and(|count| count > 0);
        match self.outcome {
            _ if marks.idempotency_key.is_some() => true,
            Outcome::Untold => is_marked || age < RETRY_WINDOW,
            Outcome::Failed if marks.earlier_attempts.is_none() => age < UNMARKED_RETRY_WINDOW,
            Outcome::Failed | Outcome::Answered { .. } => is_marked && age < RETRY_WINDOW,
        }
    }

    pub fn continuation(&self, known_messages: usize) -> Option<Continuation> {
        let instructions_digest = self.instructions_digest.clone();
        Some(Continuation { session: self.sent.as_ref()?.session, known_messages, instructions_digest })
    }
}

impl Exchanges {
    pub fn add(&mut self, exchange: Exchange) {
        if self.exchanges.len() >= MAX_EXCHANGES {
            self.exchanges.pop_front();
        }
        self.exchanges.push_back(exchange);
    }

    pub fn get(&self, id: &str) -> Option<&Exchange> {
        self.exchanges.iter().rfind(|exchange| exchange.id == id)
    }

    pub fn change(&mut self, id: &str, change: impl FnOnce(&mut Exchange)) {
        if let Some(exchange) = self.exchanges.iter_mut().rfind(|exchange| exchange.id == id) {
            change(exchange);
        }
    }

    pub fn remove(&mut self, id: &str) {
        self.exchanges.retain(|exchange| exchange.id != id);
    }

    pub fn forget_session(&mut self, session: SessionId) {
        self.exchanges.retain(|exchange| exchange.session() != Some(session));
    }

    /// The latest one with the same key, or with no key and the same words.
    pub fn twin_of(&self, new: &Exchange) -> Option<&Exchange> {
        self.exchanges.iter().rfind(|old| {
            let is_equal = old.model == new.model && old.request_digest == new.request_digest;
            old.caller == new.caller
                && old.idempotency_key == new.idempotency_key
                && (is_equal || new.idempotency_key.is_some())
        })
    }

    /// Finds the session whose conversation a request goes on with.
    ///
    /// A session that has gone further than the request's history is not it: the person has edited a message, or wants
    /// another answer, and the agent must not remember what they took back.
    pub fn continued_by(&self, new: &Exchange, request: &Request) -> Option<Continuation> {
        let mut gone_further = BTreeSet::new();
        let mut ends = Vec::new();
        for old in self.exchanges.iter().rev() {
            let Some(session) = old.session() else { continue };
            if old.caller == new.caller && old.model == new.model && !gone_further.contains(&session) {
                ends.push(old);
            }
            if old.outcome != Outcome::Failed {
                gone_further.insert(session);
            }
        }
        let silence = digest_of_words("");
        let is_unanswered =
            |old: &Exchange| !matches!(&old.outcome, Outcome::Answered { digest } if *digest != silence);

        // A turn that failed or was left may have put no answer into the client's history.
        let answered = request.answered_count();
        let last = request.messages.len() - 1;
        if let Some(before_last) = request.messages[answered..last].last()
            && let Some(old) =
                ends.iter().find(|old| is_unanswered(old) && old.history_digest == before_last.history_digest)
        {
            return old.continuation(last);
        }

        let [.., asked, answer] = &request.messages[..answered] else { return None };
        let has_history = |old: &Exchange| old.history_digest == asked.history_digest;
        let has_answer =
            |old: &Exchange| matches!(&old.outcome, Outcome::Answered { digest } if *digest == answer.digest);
        let tail = request.tail_digest(answered - 1);
        let found = (ends.iter().find(|old| has_history(old) && has_answer(old)))
            .or_else(|| ends.iter().find(|old| has_history(old) && is_unanswered(old)))
            .or_else(|| ends.iter().find(|old| tail.is_some() && old.tail_digest == tail && has_answer(old)));
        found?.continuation(answered)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use ws_api::{EventId, TurnId};

    use super::super::starting::new_exchange;
    use super::*;

    /// A text that starts with `>` is an answer.
    fn request(texts: &[&str]) -> Request {
        let message = |text: &&str| match text.strip_prefix('>') {
            Some(answer) => json!({"role": "assistant", "content": answer}),
            None => json!({"role": "user", "content": text}),
        };
        Request::default().with_messages(&Vec::from_iter(texts.iter().map(message)), "messages").unwrap()
    }

    fn exchange(texts: &[&str]) -> Exchange {
        new_exchange("d1".into(), "app".into(), "app".into(), &request(texts), &RetryMarks::default())
    }

    fn answered(text: &str) -> Outcome {
        Outcome::Answered { digest: digest_of_words(text) }
    }

    impl Exchanges {
        fn note(&mut self, session: i64, texts: &[&str], outcome: Outcome) {
            let sent = Sent { session: SessionId(session), turn: TurnId(1), after: EventId(0) };
            self.add(Exchange { sent: Some(sent), outcome, ..exchange(texts) });
        }

        fn session_for(&self, texts: &[&str]) -> Option<(i64, usize)> {
            let found = self.continued_by(&exchange(texts), &request(texts))?;
            Some((found.session.0, found.known_messages))
        }
    }

    #[test]
    fn a_history_leads_to_the_session_that_gave_its_answers() {
        let mut exchanges = Exchanges::default();
        exchanges.note(1, &["hi"], answered("Hello.\n\nWell?"));
        exchanges.note(2, &["hi"], answered("Yes?"));
        assert_eq!(exchanges.session_for(&["hi ", ">Hello.\r\n\r\nWell?\n", "go"]), Some((1, 2)));
        assert_eq!(exchanges.session_for(&["hi", ">Yes?", "go", "now"]), Some((2, 2)));
        assert_eq!(exchanges.session_for(&["hi", ">Made up.", "go"]), None);
        assert_eq!(exchanges.session_for(&["other", ">Yes?", "go"]), None);
        assert_eq!(exchanges.session_for(&["hi", "go"]), None);

        exchanges.note(2, &["hi", ">Yes?", "go"], answered("Gone."));
        assert_eq!(exchanges.session_for(&["hi", ">Yes?", "edited"]), None);
        exchanges.note(2, &["hi", ">Yes?", "go", ">Gone.", "more"], answered("More."));
        assert_eq!(exchanges.session_for(&["go", ">Gone.", "more", ">More.", "last"]), Some((2, 4)));
    }

    #[test]
    fn a_conversation_goes_on_after_a_turn_that_failed_or_was_left() {
        let mut exchanges = Exchanges::default();
        exchanges.note(1, &["hi"], answered("Yes?"));
        exchanges.note(1, &["hi", ">Yes?", "go"], Outcome::Failed);
        assert_eq!(exchanges.session_for(&["hi", ">Yes?", "go"]), Some((1, 2)));
        assert_eq!(exchanges.session_for(&["hi", ">Yes?", "go", "again"]), Some((1, 3)));
        exchanges.note(2, &["long"], Outcome::Untold);
        assert_eq!(exchanges.session_for(&["long", ">Half of", "stop"]), Some((2, 2)));
    }

    #[test]
    fn interleaved_conversations_each_keep_their_session() {
        for seed in 0..50 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut exchanges = Exchanges::default();
            let mut histories = vec![Vec::<String>::new(); 4];
            for _ in 0..30 {
                let session = random.usize(..histories.len());
                let history = &mut histories[session];
                let expected = (!history.is_empty()).then_some((session as i64, history.len()));
                history.push(["go on", "yes"][random.usize(..2)].into());
                let texts = Vec::from_iter(history.iter().map(String::as_str));
                assert_eq!(exchanges.session_for(&texts), expected, "seed {seed}");
                let answer = if history.len() == 1 { format!("I am {session}.") } else { "Done.".into() };
                exchanges.note(session as i64, &texts, answered(&answer));
                history.push(format!(">{answer}"));
            }
        }
    }

    #[test]
    fn an_equal_request_is_a_retry_only_where_a_client_would_retry() {
        let minute = 60_000;
        let cases = [
            (Outcome::Untold, None, minute, true),
            (Outcome::Untold, Some(0), 60 * minute, false),
            (Outcome::Untold, Some(1), 60 * minute, true),
            (answered("x"), None, 1, false),
            (answered("x"), Some(1), 10 * minute, true),
            (answered("x"), Some(1), 60 * minute, false),
            (Outcome::Failed, None, 2000, true),
            (Outcome::Failed, None, 2 * minute, false),
            (Outcome::Failed, Some(0), 2000, false),
        ];
        for (number, (outcome, earlier_attempts, age, expected)) in cases.into_iter().enumerate() {
            let old = Exchange { outcome, attended_at: 0, ..exchange(&["hi"]) };
            let marks = RetryMarks { idempotency_key: None, earlier_attempts };
            assert_eq!(old.is_retried_by(&marks, age), expected, "case {number}");
        }
    }
}
