//! What a session has spent, and the limits on that.

use std::num::NonZeroUsize;
use std::ops::{Add, Sub};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::event::Millis;

/// The limit on dollars assumes this price where a model's price is unknown. At this rate the default limits on dollars and on tokens are
/// reached together.
pub const ASSUMED_DOLLARS_A_TOKEN: f64 = 5.0 / 1e6;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    /// Cached tokens are left out: a long conversation reads the same ones at every step.
    pub tokens: u64,
    pub dollars: f64,
    pub millis: Millis,
    pub replies: u64,
}

impl Spend {
    /// The larger of the two in each unit.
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
        Self {
            tokens: self.tokens.saturating_add(other.tokens),
            dollars: self.dollars + other.dollars,
            millis: self.millis,
            replies: self.replies + other.replies,
        }
    }
}

impl Sub for Spend {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            tokens: self.tokens.saturating_sub(other.tokens),
            dollars: self.dollars - other.dollars,
            millis: self.millis - other.millis,
            replies: self.replies.saturating_sub(other.replies),
        }
    }
}

/// How much a session and its sub-agents may spend before a person is heard from again.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// In and out, without cached ones.
    pub tokens: u64,
    /// A model whose price is unknown counts as $5 for a million tokens.
    pub dollars: f64,
    /// Spent in turns, less the time that a request waits for you.
    pub minutes: f64,
    /// Replies from the model.
    pub turns: u64,
    /// Levels of sub-agents.
    pub depth: usize,
    /// Queued tasks wait while this many agents work, in all sessions together.
    pub agents: NonZeroUsize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            tokens: 5_000_000,
            dollars: 25.0,
            minutes: 480.0,
            turns: 500,
            depth: 2,
            agents: NonZeroUsize::MIN.saturating_add(3),
        }
    }
}

impl Limits {
    /// The first limit that has been reached, in words.
    pub fn reached(&self, spent: Spend) -> Option<String> {
        let minutes = spent.millis as f64 / 60_000.0;
        if spent.dollars >= self.dollars {
            Some(format!("${:.2} spent; the limit is ${:.2}", spent.dollars, self.dollars))
        } else if spent.tokens >= self.tokens {
            Some(format!("{} tokens used; the limit is {}", spent.tokens, self.tokens))
        } else if spent.replies >= self.turns {
            Some(format!("{} turns taken; the limit is {}", spent.replies, self.turns))
        } else if minutes >= self.minutes {
            Some(format!("{minutes:.0} minutes passed; the limit is {}", self.minutes))
        } else {
            None
        }
    }
}
