//! The server that holds sessions, the protocol it speaks, and a client for it.

pub mod client;
pub mod composer;
pub mod config;
pub mod layout;
mod models;
pub mod panes;
pub mod paths;
pub mod project;
pub mod protocol;
pub mod remote;
pub mod repo;
pub mod seated;
pub mod server;
pub mod timing;
pub mod toml_file;
pub mod view;
