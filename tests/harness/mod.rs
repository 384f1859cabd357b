//! A throwaway home with its own server, a scripted model, and windows onto the screen.

mod caller;
mod checks;
mod far;
mod github;
mod model;
mod repository;
mod request;
mod site;
mod window;
mod wires;
mod world;

pub use caller::Caller;
pub use checks::{assert_has, assert_lacks, eventually, patience, until};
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
