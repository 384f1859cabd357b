//! The terminal that this process runs in, as raw bytes with no buffer between.

use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::path::PathBuf;

pub use crate::types::Size;
use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use tokio::io::Interest;
use tokio::net::unix::pipe;

/// What the terminal sends on standard input.
pub struct Input(pipe::Receiver);

impl Input {
    pub fn open() -> io::Result<Self> {
        // The descriptor stays blocking, because the shell that started this process shares that flag.
        let input = io::stdin().as_fd().try_clone_to_owned()?;
        Ok(Self(pipe::Receiver::from_owned_fd_unchecked(input)?))
    }

    /// Gives zero once the window has closed. Safe to cancel.
    pub async fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let is_closed = self.0.ready(Interest::READABLE).await?.is_read_closed();
            let attempt = self.0.try_io(|| match rustix::io::ioctl_fionread(&self.0)? {
                0 if is_closed => Ok(0),
                0 => Err(ErrorKind::WouldBlock.into()),
                _ => Ok(rustix::io::read(&self.0, &mut *buffer)?),
            });
            match attempt {
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                done => return done,
            }
        }
    }
}

/// Writes to standard output past the standard library's line buffer, so that a frame is one write.
pub fn write(bytes: &[u8]) -> io::Result<()> {
    let stdout = io::stdout();
    let mut rest = bytes;
    while !rest.is_empty() {
        match rustix::io::write(&stdout, rest) {
            Ok(written) => rest = &rest[written..],
            Err(Errno::AGAIN | Errno::INTR) => {
                match rustix::event::poll(&mut [PollFd::new(&stdout, PollFlags::OUT)], None) {
                    Ok(_) | Err(Errno::INTR) => {}
                    Err(error) => return Err(error.into()),
                }
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

/// Reads a line that the terminal does not show.
pub fn ask_for_secret(prompt: &str) -> io::Result<String> {
    use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, tcgetattr, tcsetattr};
    const CTRL_C: u8 = 3;
    let before = tcgetattr(io::stdin())?;
    let mut silent = before.clone();
    // Ctrl-C ends the line and not the process, which would leave the terminal without its echo.
    silent.local_modes.remove(LocalModes::ECHO | LocalModes::ISIG);
    silent.special_codes[SpecialCodeIndex::VEOL] = CTRL_C;
    tcsetattr(io::stdin(), OptionalActions::Now, &silent)?;
    let mut line = [0; 1024];
    let read =
        rustix::io::write(io::stderr(), prompt.as_bytes()).and_then(|_| rustix::io::read(io::stdin(), &mut line));
    tcsetattr(io::stdin(), OptionalActions::Now, &before)?;
    rustix::io::write(io::stderr(), b"\n")?;
    match &line[..read?] {
        [.., CTRL_C] => Err(ErrorKind::Interrupted.into()),
        line => Ok(String::from_utf8_lossy(line).into()),
    }
}

/// `None` when standard output is no terminal, or one that does not know its size.
pub fn size() -> Option<Size> {
    let size = rustix::termios::tcgetwinsize(io::stdout()).ok()?;
    if size.ws_col == 0 || size.ws_row == 0 {
        return None;
    }
    Some(Size { columns: size.ws_col, rows: size.ws_row })
}

/// The path by which another program can open the terminal on standard input.
pub fn path() -> Option<PathBuf> {
    let name = rustix::termios::ttyname(io::stdin(), Vec::new()).ok()?;
    Some(super::paths::from_vec(name.into_bytes()).into())
}

/// Whether standard error goes to a regular file.
pub fn is_stderr_a_file() -> bool {
    use rustix::fs::FileType;
    rustix::fs::fstat(io::stderr()).is_ok_and(|status| FileType::from_raw_mode(status.st_mode) == FileType::RegularFile)
}

/// Whether what is typed into the terminal on standard input goes to this process's group.
pub fn is_in_foreground() -> bool {
    rustix::termios::tcgetpgrp(io::stdin()).is_ok_and(|group| group == rustix::process::getpgrp())
}
