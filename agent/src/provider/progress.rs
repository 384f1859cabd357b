//! What a request shows of itself while it runs.

use ws_log::quota::Quota;

/// What is happening in a request to the model. It is shown, not stored.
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
    /// The provider has a rate limit, and all its work waits.
    Limited(String),
    /// The provider has said how much of a subscription is used.
    Quotas(Vec<Quota>),
}
