//! Terminals: a process on a PTY, with its screen and history.
//!
//! Each terminal is held by a [`keeper`], a small process of its own that outlives whoever started it.
//! Everyone else reaches it through a [`Terminal`] handle.

pub mod confine;
pub mod doorbell;
mod emulator;
mod encode;
mod folder;
mod guest;
mod history;
pub mod keeper;
pub mod logging;
pub mod packed;
pub mod pipes;
mod process;
mod program;
pub mod relay;
pub mod sandbox;
pub mod shim;
pub mod shortage;
pub mod signals;
pub mod style;
mod terminal;
mod text;
pub mod wire;

pub use guest::Guest;
pub use process::descendants;
pub use program::{UMASK, current_umask};
pub use terminal::{Launch, Link, Terminal, installed_executable, own_executable};
pub use text::Excerpt;
pub use ws_pty_protocol::{self as protocol, input, screen};
pub use ws_sys::files::{remove_tree, write_atomically};
