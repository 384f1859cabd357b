//! All that `ws` needs of an operating system. No other crate names a platform's API, or is compiled differently for one.
//!
//! Each module is a subject, and `unix` and `windows` have the same ones. Where only a choice differs, such as which
//! sandbox to use, ask [`System`].

mod dialect;
mod forward;
pub mod load;
mod system;
mod types;
#[cfg(unix)]
mod unix;
#[cfg(not(target_os = "linux"))]
pub mod unwatched;
#[cfg(windows)]
#[expect(unsafe_code, reason = "every call to Windows is unsafe, and each says why it is sound")]
mod windows;

pub use system::System;
#[cfg(unix)]
use unix as current;
#[cfg(target_os = "linux")]
pub use unix::linux_sandbox;
#[cfg(windows)]
use windows as current;

pub use self::current::{
    children, confine, console, doorbell, events, files, paths, pipes, process_table, processes, pty, resident, shell,
    shortage, signals, sockets, stdio, watch,
};
