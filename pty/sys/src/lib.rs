//! All that `ws` needs of an operating system. No other crate names a platform's API, or is compiled differently for one.
//!
//! Each module is a subject, and is written in terms that another system could also meet. A port adds a folder beside
//! `unix` that has the same modules. Where only a choice differs, such as which sandbox to use, ask [`System`].

pub mod load;
mod system;
#[cfg(unix)]
mod unix;

pub use system::System;
#[cfg(target_os = "linux")]
pub use unix::linux_sandbox;
#[cfg(unix)]
pub use unix::{
    children, confine, console, doorbell, events, files, paths, pipes, process_table, processes, pty, resident, shell,
    shortage, signals, sockets, stdio, watch,
};
