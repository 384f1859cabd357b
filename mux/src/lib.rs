//! The server that holds sessions.

pub mod client;
pub mod config;
mod models;
pub mod paths;
mod presets;
pub mod project;
pub mod protocol;
pub mod repo;
pub mod seated;
pub mod server;
mod store;
pub mod timing;
pub mod view;

pub use ws_api::{composer, layout};
pub use ws_client::{keeper as panes, ssh as remote, toml_file};
