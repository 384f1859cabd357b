//! A throwaway home with its own server, a scripted model, and windows onto the screen.

mod caller;
mod far;
mod github;
mod model;
mod repository;
mod request;
mod site;
mod window;
mod wires;
mod world;

use std::time::{Duration, Instant};

pub use caller::Caller;
pub use far::Far;
pub use github::GitHub;
pub use model::{Gate, Model, Step, call, say, shell};
pub use request::{Item, Request};
pub use serde_json::{Value, json};
pub use site::{Site, Visit};
pub use window::{ENTER, ESC, F6, F8, PREFIX, Window};
pub use wires::Api;
pub use world::{STUBBORN_FAMILY, World, is_alive, signal};

/// The Python of `requirements.txt`, which `.ci/run` sets up.
pub const PYTHON: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/python/bin/python");

/// What a command is told when the sandbox keeps it from writing, and from reading.
pub const READ_ONLY: &str = if cfg!(target_os = "macos") { "Operation not permitted" } else { "Read-only file system" };
pub const HIDDEN: &str = if cfg!(target_os = "macos") { "Operation not permitted" } else { "No such file" };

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
