//! A socket is a named pipe with a random name, and a file in a private folder that holds that name.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::windows::io::OwnedHandle;
use std::path::Path;

use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_FIRST_PIPE_INSTANCE, FILE_FLAG_OVERLAPPED, PIPE_ACCESS_DUPLEX,
};
use windows_sys::Win32::System::Pipes::{CreateNamedPipeW, PIPE_REJECT_REMOTE_CLIENTS, PIPE_UNLIMITED_INSTANCES};

use crate::files;
use crate::windows::security::Descriptor;
use crate::windows::win32::{own, wide};

const PREFIX: &str = r"\\.\pipe\ws-";
const BUFFER_BYTES: u32 = 64 << 10;

#[derive(Clone)]
pub struct Address(String);

impl Address {
    /// Writes a new address to `path`, in the place of whatever was there.
    pub fn publish(path: &Path) -> io::Result<Self> {
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(|error| io::Error::other(error.to_string()))?;
        let id = format!("{:032x}", u128::from_le_bytes(random));
        files::private_folder(path.parent().unwrap_or(path))?;
        files::write_atomically(path, id.as_bytes())?;
        Ok(Self(id))
    }

    pub fn at(path: &Path) -> io::Result<Self> {
        Self::parse(fs::read_to_string(path)?)
    }

    pub fn read(mut file: File) -> io::Result<Self> {
        let mut id = String::new();
        file.read_to_string(&mut id)?;
        Self::parse(id)
    }

    fn parse(id: String) -> io::Result<Self> {
        if id.is_empty() || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(io::Error::other("the file does not name a pipe"));
        }
        Ok(Self(id))
    }

    pub fn name(&self) -> String {
        format!("{PREFIX}{}", self.0)
    }

    /// Makes the pipe. This fails if anybody has made it before.
    pub fn first_instance(&self) -> io::Result<OwnedHandle> {
        self.instance(FILE_FLAG_FIRST_PIPE_INSTANCE)
    }

    /// Each instance of a pipe takes one connection.
    pub fn next_instance(&self) -> io::Result<OwnedHandle> {
        self.instance(0)
    }

    fn instance(&self, flags: u32) -> io::Result<OwnedHandle> {
        let name = wide(self.name());
        let private = Descriptor::for_pipe()?;
        // SAFETY: the name ends with a NUL, the descriptor outlives the call, and the handle is new.
        unsafe {
            own(CreateNamedPipeW(
                name.as_ptr(),
                PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED | flags,
                PIPE_REJECT_REMOTE_CLIENTS,
                PIPE_UNLIMITED_INSTANCES,
                BUFFER_BYTES,
                BUFFER_BYTES,
                0,
                &private.attributes(),
            ))
        }
    }
}
