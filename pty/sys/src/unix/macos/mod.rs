//! What macOS does in its own way.

pub mod confine;
pub mod files;
pub mod process_table;

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::process::Command;

use rustix::event::PollFlags;
use tokio::net::TcpStream;

use crate::process_table::Pid;
use crate::pty::TerminalWait;
pub use crate::unwatched as watch;

pub const OPENER: &str = "open";
pub const CAN_ADOPT_ORPHANS: bool = false;
pub const REPORTS_END_OF_NAMED_PIPES: bool = false;
/// What to poll a pipe's writing end for, to hear only that its reader has gone. macOS registers nothing for no event.
pub const READER_GONE: PollFlags = PollFlags::IN;

pub fn own_executable() -> io::Result<PathBuf> {
    std::env::current_exe()
}

pub fn bound_socket_paths() -> io::Result<Vec<PathBuf>> {
    Err(io::ErrorKind::Unsupported.into())
}

/// macOS has no subreapers. The table of processes finds orphans by their session instead.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

/// macOS chooses by itself what to end when memory runs out.
pub fn make_expendable(_command: &mut Command) {}

/// The allocator of macOS gives memory back by itself.
pub fn release_memory() {}

/// macOS does not show what a process is blocked on.
pub fn terminal_wait(_pid: Pid, _tty: &File) -> TerminalWait {
    TerminalWait::Hidden
}

pub async fn relay(mut one: TcpStream, mut other: TcpStream) -> io::Result<()> {
    tokio::io::copy_bidirectional(&mut one, &mut other).await?;
    Ok(())
}
