//! Windows 10 of October 2018 and later. The modules are those of `unix`, where each item is documented.
//!
//! Windows cannot tell when a pipe or a console is ready, so threads wait on them and a `wakeup` passes the news on.

pub mod children;
pub mod console;
pub mod doorbell;
pub mod events;
pub mod files;
mod flow;
mod job;
mod lacking;
mod launcher;
pub mod paths;
pub mod pipes;
pub mod process_table;
pub mod processes;
pub mod pty;
pub mod resident;
mod security;
pub mod shell;
pub mod shortage;
pub mod signals;
pub mod sockets;
pub mod stdio;
mod wakeup;
mod win32;

pub use self::lacking::confine;
pub use crate::unwatched as watch;
