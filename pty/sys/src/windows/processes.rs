//! This process, and the ones that it starts.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::os::windows::io::AsRawHandle;
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};

use windows_sys::Win32::Foundation::{
    CloseHandle, GetHandleInformation, HANDLE, HANDLE_FLAG_INHERIT, SetHandleInformation,
};
use windows_sys::Win32::Storage::FileSystem::{FILE_TYPE_DISK, FILE_TYPE_PIPE, GetFileType};
use windows_sys::Win32::System::Threading::{
    CREATE_BREAKAWAY_FROM_JOB, CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW, PROCESS_SET_QUOTA, PROCESS_TERMINATE,
};

use super::job::{self, Job};
use super::process_table::Pid;
use super::shell::Dialect;
use super::{children, console, launcher};

/// Without these, a process cannot open a socket, find a program or make a temporary file.
pub const SYSTEM_VARIABLES: &[&str] = &[
    "APPDATA",
    "COMPUTERNAME",
    "COMSPEC",
    "LOCALAPPDATA",
    "PATHEXT",
    "PROGRAMDATA",
    "PROGRAMFILES",
    "SYSTEMDRIVE",
    "SYSTEMROOT",
    "TEMP",
    "TMP",
    "USERNAME",
    "USERPROFILE",
    "WINDIR",
];
/// The main thread's stack is an eighth of this, which is what other systems give.
const STACK_BYTES: usize = 8 << 20;

fn standard_handles() -> [HANDLE; 3] {
    [io::stdin().as_raw_handle(), io::stdout().as_raw_handle(), io::stderr().as_raw_handle()]
}

pub fn run_main(main: fn() -> ExitCode) -> ExitCode {
    if let [_, mode, program, arguments @ ..] = &std::env::args_os().collect::<Vec<_>>()[..]
        && mode == launcher::ARGUMENT
    {
        launcher::run(program, arguments);
    }
    // Every child would inherit these beside its own, and so hold the server's lock, a doorbell or a script's pipe.
    for handle in standard_handles() {
        // SAFETY: this only changes a flag, and fails where there is no such stream.
        unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
    }
    console::enable_escapes();
    match std::thread::Builder::new().name("main".into()).stack_size(STACK_BYTES).spawn(main) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(_) => main(),
    }
}

/// Windows minds no letter case in a name, and has `Path`. So all are in upper case, and `HOME` is among them.
pub fn variables() -> BTreeMap<String, String> {
    let mut variables = BTreeMap::new();
    for (name, value) in std::env::vars_os() {
        // Those that start with = are cmd's notes of the current folder on each drive.
        if let (Some(name), Ok(value)) = (name.to_str().filter(|name| !name.starts_with('=')), value.into_string()) {
            variables.insert(name.to_ascii_uppercase(), value);
        }
    }
    if let Some(profile) = variables.get("USERPROFILE").cloned() {
        variables.entry("HOME".into()).or_insert(profile);
    }
    variables
}

/// The standard library finds only `.exe` files. This also finds the others of `PATHEXT`, such as npm's launchers.
pub fn command(
    program: impl AsRef<OsStr>,
    arguments: &[impl AsRef<OsStr>],
    search_path: Option<&str>,
    cwd: &Path,
) -> Command {
    let found = which::which_in(&program, search_path, cwd).unwrap_or_else(|_| program.as_ref().into());
    // `cmd` takes a forward slash in its own path for an option.
    with_arguments(found.components().collect::<PathBuf>().as_os_str(), arguments)
}

/// `cmd` knows no escaped quote, so an argument of its own that has quotes is passed as it is.
pub(super) fn with_arguments(program: &OsStr, arguments: &[impl AsRef<OsStr>]) -> Command {
    let is_cmd = Dialect::of(&program.to_string_lossy()) == Dialect::Cmd;
    let mut command = Command::new(program);
    for argument in arguments.iter().map(AsRef::as_ref) {
        if is_cmd && argument.as_encoded_bytes().contains(&b'"') {
            command.raw_arg(argument);
        } else {
            command.arg(argument);
        }
    }
    command
}

/// An upgrade moves the running file aside, so this is then the newer program.
pub fn own_executable() -> io::Result<PathBuf> {
    std::env::current_exe()
}

pub use own_executable as installed_executable;

/// Windows cannot replace a process, so this one waits and then ends as the command did.
pub fn replace_with(command: &mut Command) -> io::Error {
    match command.status() {
        Ok(status) => std::process::exit(status.code().unwrap_or(1)),
        Err(error) => error,
    }
}

/// A process always goes by the name of its file.
pub fn set_name(command: &mut Command, _name: impl AsRef<OsStr>) -> &mut Command {
    command
}

pub fn in_new_group(command: &mut Command) -> &mut Command {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP)
}

pub struct GroupGuard {
    _job: Option<Job>,
}

impl GroupGuard {
    pub fn new(leader: u32) -> io::Result<Self> {
        let process = Pid(leader).open(PROCESS_SET_QUOTA | PROCESS_TERMINATE)?;
        // A process that has already ended cannot join a job, and needs none.
        let job =
            Job::around(process.as_raw_handle()).inspect_err(|error| tracing::debug!(%error, "a child has no job"));
        Ok(Self { _job: job.ok() })
    }
}

pub fn exit_code(status: ExitStatus) -> u8 {
    let code = children::ending_of(status.code().unwrap_or(1) as u32).shell_code();
    // A status has 32 bits, and cutting some off could turn a failure into 0.
    code.try_into().unwrap_or(u8::MAX)
}

/// It gets a console with no window. What it starts shares that one, and so opens no window either.
pub fn let_detach(command: &mut Command) -> &mut Command {
    let breakaway = if job::allows_breakaway() { CREATE_BREAKAWAY_FROM_JOB } else { 0 };
    command.creation_flags(CREATE_NO_WINDOW | CREATE_NEW_PROCESS_GROUP | breakaway)
}

/// Only whoever starts a process can do it, and has.
pub fn detach() -> io::Result<()> {
    Ok(())
}

pub fn close_inherited_files() {
    /// Handles are multiples of 4, and low ones are given out first.
    const LAST_HANDLE: usize = 1 << 14;
    let standard = standard_handles();
    for handle in (4..=LAST_HANDLE).step_by(4).map(|number| number as HANDLE) {
        let mut flags = 0;
        // SAFETY: nothing in this process opens a file to be inherited, so one that has the flag has no owner here.
        unsafe {
            if !standard.contains(&handle)
                && GetHandleInformation(handle, &mut flags) != 0
                && flags & HANDLE_FLAG_INHERIT != 0
                && matches!(GetFileType(handle), FILE_TYPE_PIPE | FILE_TYPE_DISK)
            {
                CloseHandle(handle);
            }
        }
    }
}

/// There is none, so this is the usual one.
pub fn current_umask() -> u32 {
    0o022
}

/// The allocator of Windows gives memory back by itself.
pub fn release_memory() {}

pub fn host_name() -> String {
    std::env::var("COMPUTERNAME").unwrap_or_default()
}
