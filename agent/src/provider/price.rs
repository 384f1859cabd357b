//! What a model's tokens cost.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use ws_log::event::Usage;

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
    /// Looks a model up in the table that `scripts/prices.py` makes. A model may have a date after its name.
    pub fn listed(provider: &str, model: &str) -> Option<Self> {
        // The table has one model a line, so that a look-up before each request parses only its own.
        let table = include_str!("prices.json");
        let find = |name: &str| table.split_once(&format!("\n\"{provider}/{name}\":"));
        let (_, rest) = find(model).or_else(|| find(without_date(model)?))?;
        serde_json::from_str(rest.lines().next()?.trim_end_matches(',')).ok()
    }

    /// The cost of one request, in dollars.
    pub fn of(&self, usage: Usage) -> f64 {
        if let Some((threshold, dearer)) = &self.above
            && usage.input > *threshold
        {
            return dearer.of(usage);
        }
        let cost = |tokens: u64, price: f64| tokens as f64 * price / 1e6;
        let fresh = usage.input.saturating_sub(usage.cached).saturating_sub(usage.cache_written);
        cost(fresh, self.input)
            + cost(usage.cached, self.cached.unwrap_or(self.input))
            + cost(usage.cache_written, self.cache_write.unwrap_or(self.input))
            + cost(usage.output, self.output)
    }
}

/// What OpenRouter and some others say that a request cost, in dollars.
pub(super) fn reported_cost(usage: &Value) -> Option<f64> {
    let mut cost = usage["cost"].as_f64().or(usage["cost"]["total_cost"].as_f64())?;
    // With a person's own key for the maker, `cost` is only OpenRouter's fee.
    if usage["is_byok"] == true {
        cost += usage["cost_details"]["upstream_inference_cost"].as_f64().unwrap_or_default();
    }
    Some(cost).filter(|cost| cost.is_finite() && *cost >= 0.0)
}

/// Returns `None` for a name that does not end in a date.
pub(super) fn without_date(model: &str) -> Option<&str> {
    for length in ["-20261231".len(), "-2026-12-31".len()] {
        if let Some((name, date)) = model.split_at_checked(model.len().checked_sub(length)?)
            && date.starts_with("-20")
            && date.chars().all(|character| character.is_ascii_digit() || character == '-')
        {
            return Some(name);
        }
    }
    None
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
