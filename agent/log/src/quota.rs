//! How much of a subscription's limits is used, as an agent or a provider has last told.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::event::Millis;

/// One limit of a subscription, such as that on five hours of work.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Quota {
    /// What its provider calls it, as in "Weekly limit".
    pub name: String,
    /// How much of it is used. It is 100 once the limit is reached, and null where the provider does not say.
    pub used_percent: Option<u32>,
    /// When it starts again from nothing, in Unix milliseconds.
    pub resets_at: Option<Millis>,
}

impl Quota {
    /// The figures say nothing of the time after a reset.
    pub fn holds_at(&self, now: Millis) -> bool {
        self.resets_at.is_none_or(|resets_at| resets_at > now)
    }
}
