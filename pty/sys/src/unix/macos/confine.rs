//! Restrictions that a command takes on before it starts. On macOS, its Seatbelt profile has them all.

use std::io;
use std::process::Command;

/// `sandbox-exec` becomes the command, and needs nothing.
pub fn prepare(_command: &mut Command) -> io::Result<()> {
    Ok(())
}

/// A second Seatbelt profile cannot be laid over the first.
pub fn set_apart(_command: &mut Command, _hidden: &'static str) {}
