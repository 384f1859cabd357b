//! Linux and macOS. What the two do differently is in `linux` and `macos`, which have the same names in them.

pub mod console;
pub mod doorbell;
pub mod files;
pub mod paths;
pub mod processes;
pub mod shell;
pub mod shortage;
pub mod signals;
pub mod sockets;

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;

#[cfg(target_os = "linux")]
use linux as native;
#[cfg(target_os = "macos")]
use macos as native;
pub use native::watch;
