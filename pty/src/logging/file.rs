//! The log's file, which many processes append to.
//!
//! It is opened for each line, so an idle process holds no descriptor for it. A line never makes the file: that would
//! put something back into a state folder that is being removed. To rotate, the file is copied and then emptied, so it
//! stays the file that the server has as its standard error.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use ws_sys::{console, files, shortage};

pub(super) const MAX_BYTES: u64 = 1 << 20;
/// The process that has the lock may be stopped, so nobody waits for it longer than these tries take.
const LOCK_TRIES: u32 = 50;
const LOCK_PAUSE: Duration = Duration::from_millis(1);

/// Opens the log to append to it, as for a standard error. The file is made if it is missing, but its folder is not.
pub fn open(log_file: &Path) -> io::Result<File> {
    let file = files::private_options().create(true).append(true).open(log_file)?;
    // Some file systems have no modes, and the folder is private anyway.
    if !files::is_private(&file.metadata()?)
        && let Err(error) = files::make_private(&file)
    {
        tracing::debug!(%error, "cannot make the log private");
    }
    Ok(file)
}

/// The file that has the lines before those of `log_file`.
pub fn rotated(log_file: &Path) -> PathBuf {
    log_file.with_added_extension("1")
}

pub(super) fn append(log_file: &Path, line: &str) -> io::Result<()> {
    let mut file = match File::options().read(true).append(true).open(log_file) {
        Ok(file) => file,
        // The server can still say that it has run out of descriptors, since its standard error is the log.
        Err(error) if shortage::is_shortage(&error) && console::is_stderr_a_file() => {
            return io::stderr().write_all(line.as_bytes());
        }
        Err(error) => return Err(error),
    };
    let has_lock = lock(&file);
    // Rotating without the lock can lose others' lines, so it is only done to keep the file from growing for ever.
    let limit = if has_lock { MAX_BYTES } else { 2 * MAX_BYTES };
    let mut rotation = Ok(());
    if file.metadata()?.len() + line.len() as u64 > limit {
        rotation = rotate(&mut file, log_file);
    }
    let written = file.write_all(line.as_bytes());
    if has_lock {
        // Closing is not enough while a child that another thread has just forked shares the descriptor.
        // If this fails, as it does under Wine, the line is written all the same.
        _ = file.unlock();
    }
    rotation.and(written)
}

fn lock(file: &File) -> bool {
    for _ in 0..LOCK_TRIES {
        match file.try_lock() {
            Ok(()) => return true,
            Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_PAUSE),
            Err(TryLockError::Error(_)) => return false,
        }
    }
    false
}

/// The log is emptied even if a full disk has no room for the copy.
fn rotate(file: &mut File, log_file: &Path) -> io::Result<()> {
    let older = files::private_options().create(true).write(true).truncate(true).open(rotated(log_file));
    let copied = older.and_then(|mut older| io::copy(file, &mut older));
    files::empty(file)?;
    copied.map(drop)
}
