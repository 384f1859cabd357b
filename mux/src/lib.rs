//! The server that holds sessions.
//!
//! The modules are declared from the bottom up, and each names only those that are declared before it, which
//! `tests/server_layers.rs` checks. Where a low one has to reach a high one, it declares a small trait, and
//! `server/assembly.rs` ties the two together. Blank lines keep the formatter from sorting them.

// Plain values, and work that knows nothing of a running server.
mod logged;

pub mod timing;

mod refusals;

pub mod paths;

pub mod repo;

mod forge;

pub mod config;

mod store;

// What the server knows, and the one way to change it.
mod core;

// The subjects. Each has a struct with its own fields, and handles to those that it needs.
mod models;

mod mcp;

mod terminals;

mod access;

mod checkouts;

mod sandboxes;

mod changes;

mod outside;

mod agents;

mod sessions;

mod pull_requests;

mod queue;

mod runner;

mod reports;

mod notify;

mod gateways;

// A handle to each subject, and what serves clients with those.
mod subjects;

mod archiver;

mod commands;

mod rpc;

pub mod server;

pub use self::outside::seated;
