//! An agent turns inputs into events. This crate holds the loop that `ws` runs itself, and all that it calls on.
//!
//! The loop keeps no state of its own: each step is worked out from the log, so after a crash it simply runs again.
//!
//! Each module imports only those before it: [`files`], [`safety`], [`provider`], [`library`], [`mcp`], [`browser`],
//! [`diagnostics`], [`host`], [`hooks`], [`tools`], [`workflow`], [`outside`], [`turn`].

pub mod browser;
pub mod diagnostics;
pub mod files;
#[cfg(feature = "fuzz")]
pub mod fuzz;
pub mod hooks;
pub mod host;
pub mod library;
pub mod mcp;
pub mod outside;
pub mod provider;
pub mod safety;
pub mod tools;
pub mod turn;
pub mod workflow;

pub use self::files::sha256;
pub use self::host::{Host, LastChange, OutsideAgent, Writing};
pub use self::provider::Progress;
