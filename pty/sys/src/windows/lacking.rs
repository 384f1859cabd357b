//! What the sandbox and the shim are made of, neither of which Windows has. Each call fails, and says so.
//!
//! A shim is a fork of an outside agent's shell, which reaches the server through FIFOs.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::system::not_on_windows;
use crate::types::{Awaited, Forked};

pub fn no_shim<T>() -> io::Result<T> {
    Err(not_on_windows("showing an outside agent's own shell"))
}

fn no_sandbox<T>() -> io::Result<T> {
    Err(not_on_windows("the sandbox"))
}

pub fn fork() -> io::Result<Forked> {
    no_shim()
}

pub fn wait_for_any<const N: usize>(_awaited: [Awaited; N], _timeout: Option<Duration>) -> io::Result<[bool; N]> {
    no_shim()
}

pub fn make_named(_path: &Path) -> io::Result<()> {
    no_shim()
}

pub fn open_fifo(_path: &Path) -> io::Result<File> {
    no_shim()
}

pub fn change_mode(_end: &File) -> io::Result<()> {
    no_shim()
}

pub fn bound_paths() -> io::Result<Vec<PathBuf>> {
    no_sandbox()
}

pub mod confine {
    use std::io;
    use std::process::Command;

    pub fn prepare(_command: &mut Command) -> io::Result<()> {
        super::no_sandbox()
    }

    /// No command is in a sandbox to be set apart from.
    pub fn set_apart(_command: &mut Command, _hidden: &'static str) {}
}
