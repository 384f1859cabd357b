//! Terminals: a process on a PTY, with its screen and history.
//!
//! Each terminal is held by a [`keeper`], a small process of its own that outlives whoever started it.
//! Everyone else reaches it through a [`Terminal`] handle.
//!
//! | Folder | Owns |
//! |---|---|
//! | `screen` | Styles, packed text, and the history of rows that scrolled off |
//! | `emulator` | Turning a program's output into a screen, and a person's input into bytes |
//! | `keeper` | The keeper's process, its command, its files, and the handle to it |
//! | `outside` | What an outside agent needs: a keeper for its pipes, and the shim and relay for its commands |
//! | `sandbox` | The holder, which keeps a sandbox for commands to join |
//! | `resident` | What keepers and holders have in common: how they are started, reached and continued |
//! | `logging` | The log that they share with the server |

mod emulator;
pub mod keeper;
pub mod logging;
mod outside;
mod pace;
mod resident;
pub mod sandbox;
pub mod screen;
pub mod shortage;
mod timer;
pub mod wire;

pub use keeper::command::UMASK;
pub use keeper::ending::AutoEnd;
pub use keeper::guest::Guest;
pub use keeper::terminal::{Launch, Link, Terminal};
pub use keeper::tree::descendants;
pub use outside::{pipes, relay, shim};
pub use resident::signals;
pub use screen::excerpt::Excerpt;
pub use screen::{packed, style};
pub use ws_pty_protocol::{self as protocol, input};
pub use ws_sys::confine;
pub use ws_sys::files::{remove_tree, write_atomically};
pub use ws_sys::processes::{current_umask, installed_executable, own_executable};

/// A resident's doorbell, which shows that it lives, and the private folder of its socket.
pub mod doorbell {
    pub use ws_sys::doorbell::{is_held, ring};
    pub use ws_sys::files::private_folder;
}
