//! The calls of a turn that have no result yet.
//!
//! One reply can hold thousands of calls, and each brings several events. So no event may cost more than a look-up.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::event::{Answer, Call, Question};
use crate::{CallKey, EventId, SessionId, TerminalId};

/// A call that has no result yet, with how far it has got.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenCall {
    pub key: CallKey,
    pub call: Call,
    /// The latest question about the call, with the event that asked it.
    pub question: Option<(EventId, Question)>,
    pub answer: Option<Answer>,
    /// The person's words, if the question asked for some.
    pub reply: Option<String>,
    /// Whether the tool may have acted.
    pub started: bool,
    /// The terminal that runs the call's command.
    pub terminal: Option<TerminalId>,
    /// The sub-agent that the call waits for.
    pub agent: Option<SessionId>,
}

impl OpenCall {
    pub(super) fn new(key: CallKey, call: Call) -> Self {
        Self { key, call, question: None, answer: None, reply: None, started: false, terminal: None, agent: None }
    }

    /// The question about this call, unless it has been answered.
    pub fn open_question(&self) -> Option<&(EventId, Question)> {
        if self.answer.is_some() { None } else { self.question.as_ref() }
    }

    fn is_running(&self) -> bool {
        self.started || self.terminal.is_some() || self.agent.is_some()
    }
}

/// Open calls, in the order that they were made.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OpenCalls {
    /// The calls are shared, so that a copy of the map copies none of their text.
    by_key: BTreeMap<CallKey, Arc<OpenCall>>,
    asking: BTreeSet<CallKey>,
    running: BTreeSet<CallKey>,
}

impl OpenCalls {
    pub(super) const NONE: &Self = &Self { by_key: BTreeMap::new(), asking: BTreeSet::new(), running: BTreeSet::new() };

    pub fn is_empty(&self) -> bool {
        self.by_key.is_empty()
    }

    pub fn len(&self) -> usize {
        self.by_key.len()
    }

    pub fn get(&self, key: CallKey) -> Option<&OpenCall> {
        self.by_key.get(&key).map(Arc::as_ref)
    }

    /// Visits every call. Work that is done at each event should use [`Self::asking`] or [`Self::running`].
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &OpenCall> {
        self.by_key.values().map(Arc::as_ref)
    }

    pub fn to_vec(&self) -> Vec<OpenCall> {
        self.iter().cloned().collect()
    }

    /// Visits the calls that wait for a person's answer.
    pub fn asking(&self) -> impl Iterator<Item = &OpenCall> {
        self.asking.iter().filter_map(|key| self.get(*key))
    }

    /// Visits the calls that have started, or that have a terminal or a sub-agent.
    pub fn running(&self) -> impl Iterator<Item = &OpenCall> {
        self.running.iter().filter_map(|key| self.get(*key))
    }

    pub(super) fn insert(&mut self, open: impl Into<Arc<OpenCall>>) {
        let open: Arc<OpenCall> = open.into();
        if open.open_question().is_some() {
            self.asking.insert(open.key);
        }
        if open.is_running() {
            self.running.insert(open.key);
        }
        self.by_key.insert(open.key, open);
    }

    pub(super) fn remove(&mut self, key: CallKey) -> Option<Arc<OpenCall>> {
        self.asking.remove(&key);
        self.running.remove(&key);
        self.by_key.remove(&key)
    }

    /// Does nothing if the call is not open.
    pub(super) fn update(&mut self, key: CallKey, change: impl FnOnce(&mut OpenCall)) {
        if let Some(mut open) = self.remove(key) {
            change(Arc::make_mut(&mut open));
            self.insert(open);
        }
    }
}

impl Serialize for OpenCalls {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<'de> Deserialize<'de> for OpenCalls {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut calls = Self::default();
        for open in Vec::<OpenCall>::deserialize(deserializer)? {
            calls.insert(open);
        }
        Ok(calls)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::{Block, Event, Record, Reply, ToolResult};
    use crate::ledger::Ledger;

    fn apply(ledger: &mut Ledger, event: Event) {
        let id = EventId(ledger.last_event.0 + 1);
        ledger.apply(&Record { id, session: SessionId(1), at: id.0, event });
    }

    fn ledger_with_calls(count: usize) -> (Ledger, Vec<CallKey>) {
        let mut ledger = Ledger::default();
        let blocks = vec![Block::Call(Call::default()); count];
        apply(&mut ledger, Event::TurnStarted { unattended: false });
        apply(&mut ledger, Event::Reply(Reply { blocks, ..Reply::default() }));
        let keys = (0..count).map(|index| CallKey { reply: ledger.last_event, index }).collect();
        (ledger, keys)
    }

    fn keys_of<'a>(calls: impl Iterator<Item = &'a OpenCall>) -> Vec<CallKey> {
        calls.map(|open| open.key).collect()
    }

    #[test]
    fn the_indexes_agree_with_a_scan_whatever_happens_to_the_calls() {
        for seed in 0..100 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut ledger, keys) = ledger_with_calls(8);
            let mut unfinished = keys.clone();
            for _ in 0..40 {
                let call = keys[random.usize(..keys.len())];
                let event = match random.u8(..7) {
                    0 | 1 => Event::Asked { call, question: Question::default() },
                    2 => Event::Answered { call, answer: Answer::Approved, by: String::new() },
                    3 => Event::Replied { call, text: "yes".into() },
                    4 => Event::ToolStarted { call, why: String::new() },
                    5 => Event::AgentStarted { call, agent: SessionId(2) },
                    _ => {
                        unfinished.retain(|key| *key != call);
                        Event::ToolFinished { call, result: ToolResult::default() }
                    }
                };
                apply(&mut ledger, event);
                let calls = ledger.calls();
                assert_eq!(keys_of(calls.iter()), unfinished, "seed {seed}");
                let asking = keys_of(calls.iter().filter(|open| open.open_question().is_some()));
                assert_eq!(keys_of(calls.asking()), asking, "seed {seed}");
                let running = keys_of(calls.iter().filter(|open| open.is_running()));
                assert_eq!(keys_of(calls.running()), running, "seed {seed}");
            }
            let checkpoint = serde_json::to_string(&ledger).unwrap();
            assert_eq!(serde_json::from_str::<Ledger>(&checkpoint).unwrap(), ledger, "seed {seed}");
        }
    }

    #[test]
    fn a_clone_shares_the_calls_and_does_not_see_later_events() {
        let (mut ledger, keys) = ledger_with_calls(3);
        let clone = ledger.clone();
        assert!(std::ptr::eq(clone.calls(), ledger.calls()));
        apply(&mut ledger, Event::ToolFinished { call: keys[0], result: ToolResult::default() });
        assert_eq!(keys_of(clone.calls().iter()), keys);
        assert_eq!(keys_of(ledger.calls().iter()), keys[1..]);
    }
}
