//! A doorbell is a FIFO that a process holds open for as long as it lives.
//!
//! Opening it for writing succeeds only while the process is there, so it tells life from death with no stored pid.
//! Ringing it asks the process to bind its socket again, with no polling on that side.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

use super::shortage::is_shortage;

/// One that is there already is fine.
pub(super) fn make_fifo(path: &Path) -> io::Result<()> {
    let name = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: `name` is a valid C string.
    #[expect(unsafe_code)]
    if unsafe { libc::mkfifo(name.as_ptr(), 0o600) } == 0 {
        return Ok(());
    }
    match io::Error::last_os_error() {
        error if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        error => Err(error),
    }
}

pub(super) fn open_to_hold(path: &Path) -> io::Result<File> {
    make_fifo(path)?;
    File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(path)
}

fn open_to_ring(path: &Path) -> io::Result<File> {
    File::options().write(true).custom_flags(libc::O_NONBLOCK).open(path)
}

/// The doorbell of this process, which is held until this is dropped.
pub struct Doorbell(pub(super) pipe::Receiver);

impl Doorbell {
    pub fn hold(path: &Path) -> io::Result<Self> {
        Ok(Self(pipe::Receiver::from_file(open_to_hold(path)?)?))
    }

    /// Waits for the next ring. Safe to cancel.
    pub async fn rung(&mut self) {
        if let Err(error) = self.0.read_u8().await {
            tracing::warn!(%error, "cannot hear the doorbell any more");
            std::future::pending().await
        }
    }
}

/// Rings, and tells whether anybody holds the doorbell. With no descriptor to find out, it counts as held.
pub fn ring(path: &Path) -> bool {
    let mut bell = match open_to_ring(path) {
        Ok(bell) => bell,
        Err(error) => return is_shortage(&error),
    };
    // A full FIFO has rung already.
    if let Err(error) = bell.write(b"!")
        && error.kind() != ErrorKind::WouldBlock
    {
        tracing::debug!(%error, path = %path.display(), "cannot ring a doorbell");
    }
    true
}

/// With no descriptor to find out, the doorbell counts as held.
pub fn is_held(path: &Path) -> bool {
    match open_to_ring(path) {
        Ok(_) => true,
        Err(error) => is_shortage(&error),
    }
}
