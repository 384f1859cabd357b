//! What Linux does in its own way.

pub mod files;
pub mod watch;

use std::io;
use std::path::PathBuf;

pub const OPENER: &str = "xdg-open";

pub fn own_executable() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

pub fn bound_socket_paths() -> io::Result<Vec<PathBuf>> {
    let table = std::fs::read("/proc/net/unix")?;
    let mut paths = Vec::new();
    for line in String::from_utf8_lossy(&table).lines() {
        if let Some(space) = line.find(" /") {
            paths.push(line[space + 1..].into());
        }
    }
    Ok(paths)
}
