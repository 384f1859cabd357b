//! Taking this process's standard streams, so that it decides when they close.

use std::fs::File;
use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle, IntoRawHandle};
use std::ptr::null_mut;

use windows_sys::Win32::Foundation::{ERROR_BROKEN_PIPE, ERROR_NO_DATA};
use windows_sys::Win32::Storage::FileSystem::{FILE_TYPE_PIPE, GetFileType, WriteFile};
use windows_sys::Win32::System::Console::{
    GetStdHandle, STD_ERROR_HANDLE, STD_HANDLE, STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, SetStdHandle,
};

pub use super::lacking::change_mode as pass_keys_through;
use super::paths::NULL_DEVICE;
use super::win32::{check, has_code, own};

/// Takes a standard stream, and leaves the null device in its place.
pub(super) fn take(stream: STD_HANDLE) -> io::Result<File> {
    let nothing = File::options().read(true).write(true).open(NULL_DEVICE)?;
    // SAFETY: the standard library looks the handle up for each use, so nothing has the old one once it is replaced.
    unsafe {
        let taken = GetStdHandle(stream);
        check(SetStdHandle(stream, nothing.into_raw_handle()))?;
        Ok(own(taken)?.into())
    }
}

pub fn duplicate_input() -> io::Result<File> {
    Ok(io::stdin().as_handle().try_clone_to_owned()?.into())
}

pub fn duplicate_output() -> io::Result<File> {
    Ok(io::stdout().as_handle().try_clone_to_owned()?.into())
}

pub fn release_input() -> io::Result<()> {
    take(STD_INPUT_HANDLE).map(drop)
}

pub fn release_outputs() -> io::Result<()> {
    take(STD_OUTPUT_HANDLE)?;
    take(STD_ERROR_HANDLE).map(drop)
}

pub fn has_output_lost_its_reader() -> io::Result<bool> {
    let output = io::stdout().as_raw_handle();
    // SAFETY: this writes no bytes.
    let written = unsafe {
        if GetFileType(output) != FILE_TYPE_PIPE {
            return Ok(false);
        }
        check(WriteFile(output, [].as_ptr(), 0, &mut 0, null_mut()))
    };
    Ok(written.is_err_and(|error| has_code(&error, ERROR_NO_DATA) || has_code(&error, ERROR_BROKEN_PIPE)))
}
