//! A rate limit is the provider's, so one agent that meets it pauses them all.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

const RATE_LIMIT: &[&str] =
    &["rate limit", "rate_limit", "ratelimit", "usage limit", "resource_exhausted", "too many requests"];

/// Whether an error that comes only as words is a rate limit.
pub fn tells_of_rate_limit(error: &str) -> bool {
    let error = error.to_lowercase();
    RATE_LIMIT.iter().any(|words| error.contains(words))
}

/// When each provider's pause ends.
#[derive(Clone, Default)]
pub struct Pauses(Arc<Mutex<HashMap<String, Instant>>>);

impl Pauses {
    /// Pauses a provider whose limit was met `times` in a row. The pause grows even where it asks for next to none.
    pub fn begin(&self, provider: &str, asked: Option<Duration>, times: u32) {
        let doubled = |first_millis: u64| Duration::from_millis(first_millis << times.min(16));
        let pause = match asked {
            Some(asked) => asked.clamp(doubled(5).min(Duration::from_mins(1)), Duration::from_hours(6)),
            None => doubled(500).min(Duration::from_mins(10)),
        };
        let until = Instant::now() + pause;
        let mut pauses = self.0.lock();
        let end = pauses.entry(provider.into()).or_insert(until);
        *end = until.max(*end);
    }

    pub fn end_of(&self, provider: &str) -> Option<Instant> {
        self.0.lock().get(provider).copied().filter(|until| *until > Instant::now())
    }

    pub fn first_end(&self) -> Option<Instant> {
        self.0.lock().values().copied().filter(|until| *until > Instant::now()).min()
    }
}
