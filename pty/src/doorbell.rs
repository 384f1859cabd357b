//! A FIFO that a process holds open for as long as it lives.
//!
//! Opening it for writing succeeds only while the holder is there, so it tells life from death with no
//! stored pid. Writing to it asks the holder to bind its socket again, with no polling on the holder's side.

use std::ffi::CString;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::shortage::is_shortage;

pub(crate) fn make_fifo(path: &Path) -> io::Result<()> {
    let name = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: `name` is a valid C string. If the FIFO cannot be made, opening it says why.
    #[expect(unsafe_code)]
    unsafe {
        libc::mkfifo(name.as_ptr(), 0o600)
    };
    Ok(())
}

pub fn hold(path: &Path) -> io::Result<File> {
    make_fifo(path)?;
    File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(path)
}

fn open(path: &Path) -> io::Result<File> {
    File::options().write(true).custom_flags(libc::O_NONBLOCK).open(path)
}

/// False when nobody holds it. With no descriptor to find out, it counts as held.
pub fn ring(path: &Path) -> bool {
    match open(path) {
        Ok(mut bell) => {
            // A full FIFO has rung already.
            _ = bell.write(b"!");
            true
        }
        Err(error) => is_shortage(&error),
    }
}

/// With no descriptor to find out, it counts as held.
pub fn is_held(path: &Path) -> bool {
    match open(path) {
        Ok(_) => true,
        Err(error) => is_shortage(&error),
    }
}

/// Makes a folder that only this user can enter, and refuses one that belongs to someone else.
pub fn private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    let metadata = fs::symlink_metadata(path)?;
    if metadata.uid() != rustix::process::geteuid().as_raw() {
        return Err(io::Error::other(format!("{} belongs to another user", path.display())));
    }
    if metadata.is_dir() && metadata.mode() & 0o077 != 0 {
        rustix::fs::chmod(path, rustix::fs::Mode::RWXU)?;
    }
    Ok(())
}

/// Clears the way for a socket at `path`, in a private folder.
pub fn prepare_socket(path: &Path) -> io::Result<()> {
    private_folder(path.parent().unwrap_or(path))?;
    _ = fs::remove_file(path);
    Ok(())
}

pub(crate) fn bind(path: &Path) -> io::Result<UnixListener> {
    prepare_socket(path)?;
    let listener = UnixListener::bind(path)?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// This program in a hidden `mode`, with its doorbell as standard input and its socket as standard output.
pub(crate) fn resident(mode: &str, folder: &Path, bell: &Path, socket: &Path) -> io::Result<tokio::process::Command> {
    let mut command = tokio::process::Command::new(crate::own_executable()?);
    command.arg0("ws").arg(mode).arg(folder).env_clear();
    command.stdin(hold(bell)?).stdout(std::os::fd::OwnedFd::from(bind(socket)?));
    Ok(command)
}

/// `None` when the holder of `bell` is gone. It fails only when descriptors stay short.
pub(crate) async fn try_connect(socket: &Path, bell: &Path) -> io::Result<Option<tokio::net::UnixStream>> {
    const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
    const LONGEST_PAUSE: Duration = Duration::from_millis(200);
    const SHORTAGE_PATIENCE: Duration = Duration::from_secs(3);
    let began = Instant::now();
    loop {
        match tokio::net::UnixStream::connect(socket).await {
            Ok(stream) => return Ok(Some(stream)),
            Err(error) if is_shortage(&error) && began.elapsed() > SHORTAGE_PATIENCE => return Err(error),
            Err(_) if ring(bell) => {
                tokio::time::sleep((began.elapsed() / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await
            }
            Err(_) => return Ok(None),
        }
    }
}

/// `None` when the holder of `bell` is gone. It waits out a shortage of descriptors.
pub(crate) async fn connect(socket: &Path, bell: &Path) -> Option<tokio::net::UnixStream> {
    loop {
        if let Ok(stream) = try_connect(socket, bell).await {
            return stream;
        }
    }
}
