//! What macOS does in its own way.

pub mod files;
pub mod watch;

use std::io;
use std::path::PathBuf;

pub const OPENER: &str = "open";

pub fn own_executable() -> io::Result<PathBuf> {
    std::env::current_exe()
}

pub fn bound_socket_paths() -> io::Result<Vec<PathBuf>> {
    Err(io::ErrorKind::Unsupported.into())
}
