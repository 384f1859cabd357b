//! The latest conversations, kept between turns so that the next message does not read and encode the whole log again.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use ws_log::context::Context;

use super::History;
use crate::safety::secrets::Mask;

const MAX_CONVERSATIONS: usize = 4;
const MAX_BYTES: usize = 16 << 20;

pub(crate) struct KeptConversation {
    pub context: Context,
    pub history: History,
    /// The mask that the log was read through. After a change of it, the log has to be read again.
    pub mask: Arc<Mask>,
    /// How often the conversation had been rewound.
    pub rewinds: usize,
}

#[derive(Clone, Default)]
pub struct RecentConversations(Arc<Mutex<VecDeque<(String, KeptConversation)>>>);

impl RecentConversations {
    pub(crate) fn keep(&self, key: &str, conversation: KeptConversation) {
        let mut kept = self.0.lock();
        kept.push_back((key.into(), conversation));
        while kept.len() > MAX_CONVERSATIONS
            || kept.iter().map(|(_, it)| it.history.settled_json().len()).sum::<usize>() > MAX_BYTES
        {
            kept.pop_front();
        }
    }

    pub(crate) fn take(&self, key: &str) -> Option<KeptConversation> {
        let mut kept = self.0.lock();
        let position = kept.iter().position(|(known, _)| known == key)?;
        kept.remove(position).map(|(_, conversation)| conversation)
    }
}
