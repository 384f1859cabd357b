//! What Linux does in its own way.

mod blocked_calls;
pub mod confine;
pub mod files;
pub mod process_table;
pub mod sandbox;
mod splice;
pub mod watch;

use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use rustix::event::PollFlags;

pub use self::blocked_calls::terminal_wait;
pub use self::splice::relay;

pub const OPENER: &str = "xdg-open";
pub const CAN_ADOPT_ORPHANS: bool = true;
pub const REPORTS_END_OF_NAMED_PIPES: bool = true;
/// What to poll a pipe's writing end for, to hear only that its reader has gone.
pub const READER_GONE: PollFlags = PollFlags::empty();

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

pub fn adopt_orphans() -> io::Result<()> {
    Ok(rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?)
}

pub fn make_expendable(command: &mut Command) {
    /// This is well above the server's and a keeper's, which stay as the person has them.
    const OOM_SCORE: &str = "500";
    // SAFETY: between fork and exec this makes only system calls, since so short a path needs no allocation.
    #[expect(unsafe_code)]
    unsafe {
        command.pre_exec(|| {
            // The score may be higher already. The command runs either way, and nothing can be logged from here.
            _ = std::fs::write("/proc/self/oom_score_adj", OOM_SCORE);
            Ok(())
        });
    }
}

pub fn release_memory() {
    // SAFETY: this only shrinks the allocator's free lists.
    #[cfg(target_env = "gnu")]
    #[expect(unsafe_code)]
    unsafe {
        libc::malloc_trim(0)
    };
}
