//! Linux and macOS. What the two do differently is in `linux` and `macos`, which have the same names in them.
//! Only `linux_sandbox` has no counterpart.

pub mod children;
pub mod console;
pub mod doorbell;
pub mod events;
pub mod files;
pub mod paths;
pub mod pipes;
pub mod process_table;
pub mod processes;
pub mod pty;
pub mod resident;
pub mod shell;
pub mod shortage;
mod signal_queue;
pub mod signals;
pub mod sockets;
pub mod stdio;

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;

#[cfg(target_os = "linux")]
use linux as native;
#[cfg(target_os = "macos")]
use macos as native;
#[cfg(target_os = "linux")]
pub use native::sandbox as linux_sandbox;
pub use native::{confine, watch};
