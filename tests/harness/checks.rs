//! Waiting for a condition, and asserting on text.

use std::time::{Duration, Instant};

/// Only a failing test waits this long.
pub fn patience() -> Duration {
    Duration::from_secs(std::env::var("WS_TEST_PATIENCE").map_or(60, |seconds| seconds.parse().unwrap()))
}

/// Asks until there is an answer. An `Err` says what was seen instead.
#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Result<T, String>) -> T {
    let started = Instant::now();
    loop {
        match check() {
            Ok(value) => return value,
            Err(seen) => assert!(started.elapsed() < patience(), "timed out waiting for {what}; saw:\n{seen}"),
        }
        std::thread::sleep(Duration::from_millis(15));
    }
}

#[track_caller]
pub fn until(what: &str, mut condition: impl FnMut() -> bool) {
    eventually(what, || condition().then_some(()).ok_or_else(String::new));
}

#[track_caller]
pub fn assert_has(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "{part:?} is not in:\n{}", text.as_ref());
}

#[track_caller]
pub fn assert_lacks(text: impl AsRef<str>, part: &str) {
    assert!(!text.as_ref().contains(part), "{part:?} is in:\n{}", text.as_ref());
}
