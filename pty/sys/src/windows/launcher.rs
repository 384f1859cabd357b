//! The first process on a pseudo-console: `ws` itself, which runs the command and ends with its status.
//!
//! The standard library cannot start a process on a pseudo-console. With the launcher between, it still starts the
//! command, and so it is what keeps `cmd` from reading the arguments of a `.cmd` file as syntax.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::OwnedHandle;
use std::path::Path;
use std::process::Command;
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::INVALID_HANDLE_VALUE;
use windows_sys::Win32::System::Console::{HPCON, SetConsoleCP, SetConsoleCtrlHandler, SetConsoleOutputCP};
use windows_sys::Win32::System::Threading::{
    CreateProcessW, DeleteProcThreadAttributeList, EXTENDED_STARTUPINFO_PRESENT, InitializeProcThreadAttributeList,
    PROC_THREAD_ATTRIBUTE_PSEUDOCONSOLE, PROCESS_INFORMATION, STARTF_USESTDHANDLES, STARTUPINFOEXW,
    UpdateProcThreadAttribute,
};

use super::process_table::Pid;
use super::processes;
use super::signals::{Signal, SignalQueue};
use super::win32::{check, own, wide};

/// The first argument that makes `ws` a launcher.
pub const ARGUMENT: &str = "__console";
/// A shell gives this status for a command that it cannot start.
const NOT_STARTED: i32 = 127;
const UTF_8: u32 = 65001;
const MAX_LINE_UNITS: usize = 32_767;

/// Adds a word in the way that programs split their command line: backslashes count only before a quote.
fn push_quoted(line: &mut Vec<u16>, word: &OsStr) {
    const QUOTE: u16 = b'"' as u16;
    const BACKSLASH: u16 = b'\\' as u16;
    let mut backslashes = 0;
    line.push(QUOTE);
    for unit in word.encode_wide() {
        if unit == QUOTE {
            line.extend(std::iter::repeat_n(BACKSLASH, backslashes + 1));
        }
        backslashes = if unit == BACKSLASH { backslashes + 1 } else { 0 };
        line.push(unit);
    }
    line.extend(std::iter::repeat_n(BACKSLASH, backslashes));
    line.extend([QUOTE, b' '.into()]);
}

fn command_line(own_program: &Path, command: &Command) -> io::Result<Vec<u16>> {
    let mut line = Vec::new();
    for word in
        [own_program.as_os_str(), ARGUMENT.as_ref(), command.get_program()].into_iter().chain(command.get_args())
    {
        push_quoted(&mut line, word);
    }
    if line.contains(&0) || line.len() >= MAX_LINE_UNITS {
        return Err(io::Error::other("it has a NUL in it, or more than the 32,767 characters that Windows takes"));
    }
    line.push(0);
    Ok(line)
}

/// Starts a launcher for `command` on `console`. The command's variables become this process's own, to be inherited.
pub fn start(command: &Command, console: HPCON) -> io::Result<(OwnedHandle, Pid)> {
    let own_program = processes::own_executable()?;
    let mut line = command_line(&own_program, command)?;
    let own_program = wide(own_program);
    let cwd = command.get_current_dir().map(wide);
    for (name, value) in command.get_envs() {
        // SAFETY: Windows guards the environment with a lock.
        unsafe {
            match value {
                Some(value) => std::env::set_var(name, value),
                None => std::env::remove_var(name),
            }
        }
    }
    // This is aligned for pointers, and has room for many more attributes than one.
    let mut attributes = [0usize; 32];
    let mut room = size_of_val(&attributes);
    let mut startup = STARTUPINFOEXW { lpAttributeList: attributes.as_mut_ptr().cast(), ..STARTUPINFOEXW::default() };
    startup.StartupInfo.cb = size_of::<STARTUPINFOEXW>() as u32;
    // Otherwise it would get this process's standard streams in the place of the console's.
    startup.StartupInfo.dwFlags = STARTF_USESTDHANDLES;
    startup.StartupInfo.hStdInput = INVALID_HANDLE_VALUE;
    startup.StartupInfo.hStdOutput = INVALID_HANDLE_VALUE;
    startup.StartupInfo.hStdError = INVALID_HANDLE_VALUE;
    let list = startup.lpAttributeList;
    let attribute = PROC_THREAD_ATTRIBUTE_PSEUDOCONSOLE as usize;
    let mut started = PROCESS_INFORMATION::default();
    // SAFETY: the strings end with a NUL, all that is pointed to outlives the calls, and the two handles are new.
    // This attribute takes the console itself, and not a pointer to it.
    unsafe {
        check(InitializeProcThreadAttributeList(list, 1, 0, &mut room))?;
        check(UpdateProcThreadAttribute(list, 0, attribute, console as _, size_of::<HPCON>(), null_mut(), null()))?;
        let created = check(CreateProcessW(
            own_program.as_ptr(),
            line.as_mut_ptr(),
            null(),
            null(),
            0,
            EXTENDED_STARTUPINFO_PRESENT,
            null(),
            cwd.as_ref().map_or(null(), Vec::as_ptr),
            (&raw const startup).cast(),
            &mut started,
        ));
        DeleteProcThreadAttributeList(list);
        created?;
        drop(own(started.hThread));
        Ok((own(started.hProcess)?, Pid(started.dwProcessId)))
    }
}

fn open_console(name: &str) -> io::Result<File> {
    File::options().read(true).write(true).open(name)
}

/// The launcher's `main`.
pub fn run(program: &OsStr, arguments: &[OsString]) -> ! {
    let status = run_command(program, arguments).unwrap_or_else(|error| {
        // With no console, there is nowhere to say it.
        _ = open_console("CONOUT$").and_then(|mut it| writeln!(it, "ws: cannot start {}: {error}", program.display()));
        NOT_STARTED
    });
    std::process::exit(status)
}

fn run_command(program: &OsStr, arguments: &[OsString]) -> io::Result<i32> {
    // Ctrl+C and Ctrl+Break are for the command.
    SignalQueue::listen(&[Signal::Interrupt, Signal::Quit])?;
    // SAFETY: these take no pointers.
    unsafe {
        // Ignoring Ctrl+C is inherited, and whoever started the server may have done so.
        check(SetConsoleCtrlHandler(None, 0))?;
        check(SetConsoleCP(UTF_8))?;
        check(SetConsoleOutputCP(UTF_8))?;
    }
    let mut command = processes::with_arguments(program, arguments);
    command.stdin(open_console("CONIN$")?).stdout(open_console("CONOUT$")?).stderr(open_console("CONOUT$")?);
    Ok(command.status()?.code().unwrap_or(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_backslashes_before_a_quote_are_doubled() {
        let mut line = Vec::new();
        for word in [r"a\b", r#"say \"hi""#, r"C:\dir\", ""] {
            push_quoted(&mut line, word.as_ref());
        }
        assert_eq!(String::from_utf16(&line).unwrap(), r#""a\b" "say \\\"hi\"" "C:\dir\\" "" "#);
    }
}
