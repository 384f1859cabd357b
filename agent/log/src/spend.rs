//! What a session has spent, in the units that its limits count.

use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};

use crate::event::Millis;

/// For the limit on dollars, where a model's price is unknown. At this rate the default limits on dollars and on tokens are
/// reached together.
pub const ASSUMED_DOLLARS_A_TOKEN: f64 = 5.0 / 1e6;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    /// Cached ones are left out: a long conversation reads the same ones at every step.
    pub tokens: u64,
    pub dollars: f64,
    pub millis: Millis,
    pub replies: u64,
}

impl Spend {
    pub fn at_least(self, other: Self) -> Self {
        Self {
            tokens: self.tokens.max(other.tokens),
            dollars: self.dollars.max(other.dollars),
            millis: self.millis.max(other.millis),
            replies: self.replies.max(other.replies),
        }
    }
}

impl Add for Spend {
    type Output = Self;

    /// Sub-agents work during their parent's time, so times do not add up.
    fn add(self, other: Self) -> Self {
        let (tokens, millis) = (self.tokens.saturating_add(other.tokens), self.millis);
        Self { tokens, dollars: self.dollars + other.dollars, millis, replies: self.replies + other.replies }
    }
}

impl Sub for Spend {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        let (tokens, replies) = (self.tokens.saturating_sub(other.tokens), self.replies.saturating_sub(other.replies));
        Self { tokens, dollars: self.dollars - other.dollars, millis: self.millis - other.millis, replies }
    }
}
