//! A rate limit is on one model, or on one outside agent. Whoever meets it pauses all who use the same.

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

#[derive(Clone)]
pub(super) struct Pause {
    pub until: Instant,
    /// What the service said.
    pub words: String,
}

/// The pauses, by the full name of the model or by the name of the outside agent.
#[derive(Clone, Default)]
pub struct Pauses(Arc<Mutex<HashMap<String, Pause>>>);

impl Pauses {
    /// Pauses what has met its limit `times` in a row. The pause grows even where the service asks for next to none.
    pub fn begin(&self, name: &str, asked: Option<Duration>, times: u32) {
        self.begin_with_words(name, asked, times, String::new());
    }

    pub(super) fn begin_with_words(&self, name: &str, asked: Option<Duration>, times: u32, words: String) {
        let doubled = |first_millis: u64| Duration::from_millis(first_millis << times.min(16));
        let length = match asked {
            Some(asked) => asked.clamp(doubled(5).min(Duration::from_mins(1)), Duration::from_hours(6)),
            None => doubled(500).min(Duration::from_mins(10)),
        };
        let until = Instant::now() + length;
        let mut pauses = self.0.lock();
        let until = pauses.get(name).map_or(until, |pause| pause.until.max(until));
        pauses.insert(name.into(), Pause { until, words });
    }

    pub(super) fn current(&self, name: &str) -> Option<Pause> {
        self.0.lock().get(name).filter(|pause| pause.until > Instant::now()).cloned()
    }

    pub fn end_of(&self, name: &str) -> Option<Instant> {
        self.current(name).map(|pause| pause.until)
    }

    pub fn first_end(&self) -> Option<Instant> {
        self.0.lock().values().map(|pause| pause.until).filter(|until| *until > Instant::now()).min()
    }
}
