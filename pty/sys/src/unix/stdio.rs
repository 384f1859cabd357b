//! Taking this process's standard streams, so that it decides when they close.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

use rustix::termios::{self, LocalModes, OptionalActions};

use super::events::{Awaited, Handle, wait_for_any};
use super::paths::NULL_DEVICE;

pub fn duplicate_input() -> io::Result<File> {
    Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
}

pub fn duplicate_output() -> io::Result<File> {
    Ok(io::stdout().as_fd().try_clone_to_owned()?.into())
}

/// Lets go of standard input, which is empty from now on.
pub fn release_input() -> io::Result<()> {
    Ok(rustix::stdio::dup2_stdin(File::open(NULL_DEVICE)?)?)
}

/// Lets go of standard output and standard error. What is written to them from now on is discarded.
pub fn release_outputs() -> io::Result<()> {
    let nothing = File::options().read(true).write(true).open(NULL_DEVICE)?;
    rustix::stdio::dup2_stdout(&nothing)?;
    Ok(rustix::stdio::dup2_stderr(&nothing)?)
}

/// If `input` is a terminal, it no longer echoes, edits lines or turns keys into signals.
pub fn pass_keys_through(input: &File) -> io::Result<()> {
    let Ok(mut modes) = termios::tcgetattr(input) else { return Ok(()) };
    modes.local_modes -= LocalModes::ECHO | LocalModes::ICANON | LocalModes::ISIG;
    Ok(termios::tcsetattr(input, OptionalActions::Now, &modes)?)
}

/// Whether standard output is a pipe that nobody will read any more.
pub fn has_output_lost_its_reader() -> io::Result<bool> {
    let [is_gone] = wait_for_any([Awaited::ReaderGone(Handle::of(&io::stdout()))], Some(Duration::ZERO))?;
    Ok(is_gone)
}
