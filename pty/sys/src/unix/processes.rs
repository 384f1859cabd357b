//! This process, and the ones that it starts. For a command of tokio's, pass its `as_std_mut()`.

use std::collections::BTreeMap;
use std::ffi::{CStr, OsStr};
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus, Stdio};

use rustix::fs::Mode;

use super::{native, shell};

/// The variables that the system itself needs in every process, however empty its environment is to be.
pub const SYSTEM_VARIABLES: &[&str] = &[];

/// Runs the program's `main`, after whatever the system needs first.
pub fn run_main(main: fn() -> ExitCode) -> ExitCode {
    main()
}

/// This process's variables, as far as they are UTF-8.
pub fn variables() -> BTreeMap<String, String> {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
}

/// The command that runs `program`, found as a shell finds it. `search_path` is the `PATH` that it is going to have.
pub fn command(
    program: impl AsRef<OsStr>,
    arguments: &[impl AsRef<OsStr>],
    _search_path: Option<&str>,
    _cwd: &Path,
) -> Command {
    let mut command = Command::new(program);
    command.args(arguments);
    command
}

/// This very program, even after an upgrade has replaced its file. Only this process and its children can use the path.
pub fn own_executable() -> io::Result<PathBuf> {
    native::own_executable()
}

/// Where this program is installed, for others to run. After an upgrade, that is the new one.
pub fn installed_executable() -> io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    match path.to_str().and_then(|path| path.strip_suffix(" (deleted)")) {
        Some(replaced) => Ok(replaced.into()),
        None => Ok(path),
    }
}

/// Runs `command` in the place of this process. It returns only if that fails.
pub fn replace_with(command: &mut Command) -> io::Error {
    command.exec()
}

/// Sets the name that the program sees as its own, and that lists of processes show.
pub fn set_name(command: &mut Command, name: impl AsRef<OsStr>) -> &mut Command {
    command.arg0(name)
}

/// Starts the program in a group of its own, where the terminal's Ctrl+C does not reach it.
pub fn in_new_group(command: &mut Command) -> &mut Command {
    command.process_group(0)
}

/// Kills a group of processes when it is dropped, or when this process ends in any way.
pub struct GroupGuard {
    /// A shell in the group, which waits for its standard input to close.
    _watcher: tokio::process::Child,
}

impl GroupGuard {
    /// `leader` is the id of a child that was started [`in_new_group`].
    pub fn new(leader: u32) -> io::Result<Self> {
        let mut watcher = tokio::process::Command::from(shell::command("read _; kill -KILL 0"));
        watcher.process_group(leader as i32).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { _watcher: watcher.spawn()? })
    }
}

/// The status as a shell gives it: the program's own code, or 128 and the number of the signal that ended it.
pub fn exit_code(status: ExitStatus) -> u8 {
    match status.signal() {
        Some(signal) => (128 + signal) as u8,
        None => status.code().unwrap_or(1) as u8,
    }
}

/// Readies a command whose process is going to [`detach`]. Here that needs nothing from its parent.
pub fn let_detach(command: &mut Command) -> &mut Command {
    command
}

/// Leaves the terminal and the group of whoever started this process, so that it outlives them.
pub fn detach() -> io::Result<()> {
    rustix::process::setsid()?;
    Ok(())
}

/// Closes all that this process has open but its standard streams. Call it before opening anything.
pub fn close_inherited_files() {
    portable_pty::unix::close_random_fds();
}

/// The mode bits that new files do not get. Call this before there is a second thread, since reading it means setting it.
pub fn current_umask() -> u32 {
    let mask = rustix::process::umask(Mode::RWXG | Mode::RWXO);
    rustix::process::umask(mask);
    // The type is narrower on macOS.
    mask.bits() as _
}

/// Gives memory that this process has freed back to the system.
pub fn release_memory() {
    native::release_memory();
}

/// The name of this machine, or an empty one if the system does not tell.
pub fn host_name() -> String {
    let mut name = [0u8; 256];
    // SAFETY: the call writes no more than the length that it is given.
    #[expect(unsafe_code)]
    unsafe {
        libc::gethostname(name.as_mut_ptr().cast(), name.len())
    };
    CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned()
}
