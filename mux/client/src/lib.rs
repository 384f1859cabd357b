//! All that a program needs to be a client of the server: finding it, starting it, reaching it over SSH, and calling it.

mod client;
pub mod config;
pub mod connection;
pub mod follow;
pub mod keeper;
pub mod launch;
mod origin;
mod paths;
pub mod ssh;
pub mod toml_file;
pub mod typed;

/// The functions of [`config`] take its types.
pub use toml_edit;

pub use self::client::{Client, Disconnected, Identity, Incoming, error_code};
pub use self::origin::Origin;
pub use self::paths::{Paths, fingerprint, real_path};
