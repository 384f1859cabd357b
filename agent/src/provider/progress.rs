//! What a request shows of itself while it runs.

use ws_log::event::Reply;
use ws_log::quota::Quota;

/// What is happening in a request to the model.
pub enum Progress<'a> {
    /// An attempt begins, and whatever an earlier one sent is void.
    Started,
    /// The provider has taken the request, and may charge for it.
    Accepted,
    Text(&'a str),
    Thinking(&'a str),
    Calling(&'a str),
    /// A stall, a retry or a chore, in words.
    Delayed(String),
    /// The model has a rate limit, and all its work waits. `words` are the provider's own.
    Limited {
        status: String,
        words: String,
    },
    /// The request had to be changed for the model to take it. The person is told so once.
    Adapted(String),
    /// A reply that is paid for, and is no part of the conversation.
    Discarded(&'a Reply),
    /// The provider has said how much of a subscription is used.
    Quotas(Vec<Quota>),
}

impl Progress<'_> {
    /// Of a request on the side, such as for a summary, only what concerns the person is shown.
    pub(crate) fn pass_on_from_chore(self, show: super::OnProgress) {
        if matches!(self, Self::Limited { .. } | Self::Adapted(_) | Self::Discarded(_) | Self::Quotas(_)) {
            show(self);
        }
    }
}
