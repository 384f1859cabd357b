//! What work costs, and the limits on it.

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::Deserialize;
pub use ws_log::spend::{ASSUMED_DOLLARS_A_TOKEN, Spend};

use crate::event::Usage;

/// Dollars for a million tokens.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    /// Dollars for a million tokens in.
    input: f64,
    /// Dollars for a million tokens out.
    output: f64,
    /// For those read from the cache.
    cached: Option<f64>,
    /// For those written to the cache.
    cache_write: Option<f64>,
    /// `[TOKENS, PRICE]`: the price of requests with more than that many tokens in.
    #[schemars(with = "Option<Vec<String>>")]
    above: Option<(u64, Box<Price>)>,
    /// The model's window, for a provider whose list does not give it.
    pub(crate) context: Option<u64>,
}

impl Price {
    /// From the table that `scripts/prices.py` makes. A model may have a date after its name.
    pub fn listed(provider: &str, model: &str) -> Option<Self> {
        // One model a line, so that a look-up before each request parses only its own.
        let table = include_str!("prices.json");
        let undated = |length: usize| {
            let (name, date) = model.split_at_checked(model.len().checked_sub(length)?)?;
            (date.starts_with("-20") && date.chars().all(|it| it.is_ascii_digit() || it == '-')).then_some(name)
        };
        let names = [Some(model), undated("-20261231".len()), undated("-2026-12-31".len())];
        let (_, rest) =
            names.into_iter().flatten().find_map(|name| table.split_once(&format!("\n\"{provider}/{name}\":")))?;
        serde_json::from_str(rest.lines().next()?.trim_end_matches(',')).ok()
    }

    pub fn of(&self, usage: Usage) -> f64 {
        if let Some((_, dearer)) = self.above.as_ref().filter(|(tokens, _)| usage.input > *tokens) {
            return dearer.of(usage);
        }
        let fresh = usage.input.saturating_sub(usage.cached).saturating_sub(usage.cache_written);
        let parts = [
            (fresh, Some(self.input)),
            (usage.cached, self.cached),
            (usage.cache_written, self.cache_write),
            (usage.output, Some(self.output)),
        ];
        parts.iter().map(|(tokens, price)| *tokens as f64 * price.unwrap_or(self.input) / 1e6).sum()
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
        let checks = [
            (spent.dollars >= self.dollars, format!("${:.2} spent; the limit is ${:.2}", spent.dollars, self.dollars)),
            (spent.tokens >= self.tokens, format!("{} tokens used; the limit is {}", spent.tokens, self.tokens)),
            (spent.replies >= self.turns, format!("{} turns taken; the limit is {}", spent.replies, self.turns)),
            (minutes >= self.minutes, format!("{minutes:.0} minutes passed; the limit is {}", self.minutes)),
        ];
        checks.into_iter().find(|(is_reached, _)| *is_reached).map(|(_, words)| words)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_token_has_its_price_and_long_requests_a_higher_one() {
        let json = r#"{"input": 2, "output": 10, "cached": 0.5, "cache_write": 4, "above": [5000000, {"input": 1000, "output": 0}]}"#;
        let price: Price = serde_json::from_str(json).unwrap();
        let usage = Usage { input: 4_000_000, cached: 2_000_000, cache_written: 1_000_000, output: 1_000_000 };
        assert_eq!(price.of(usage), 2.0 + 1.0 + 4.0 + 10.0);
        assert_eq!(price.of(Usage { input: 6_000_000, ..Usage::default() }), 6000.0);
    }

    #[test]
    fn only_a_listed_model_has_a_price() {
        assert!(Price::listed("anthropic", "claude-sonnet-4-5-20250929").is_some());
        assert!(Price::listed("anthropic", "claude-sonnet-4-5-turbo").is_none());
    }
}
