//! Named pipes for a process that waits with a [`Poller`](crate::events::Poller). They never block.

use std::io::{self, ErrorKind, Read, Write};
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::path::Path;
use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use windows_sys::Win32::Foundation::{ERROR_IO_PENDING, HANDLE};
use windows_sys::Win32::Storage::FileSystem::{ReadFile, WriteFile};
use windows_sys::Win32::System::IO::{CancelIoEx, GetOverlappedResult, OVERLAPPED};
use windows_sys::Win32::System::Pipes::ConnectNamedPipe;
use windows_sys::Win32::System::Threading::CreateEventW;
use windows_sys::core::BOOL;

use super::address::Address;
use crate::events::Handle;
use crate::windows::flow::{Inflow, Outflow};
use crate::windows::wakeup::Wakeup;
use crate::windows::win32::{check, has_code, in_background, own};

/// How long a connection that is dropped gets to write what it was given, since the process may end next.
const LINGER: Duration = Duration::from_millis(200);

/// One thread can block in a read while another writes, which only overlapped I/O allows.
#[derive(Clone)]
struct Blocking(Arc<OwnedHandle>);

impl Blocking {
    /// Has `begin` start an operation, and returns only once that is over.
    fn complete(&self, begin: impl FnOnce(HANDLE, *mut OVERLAPPED) -> BOOL) -> io::Result<usize> {
        let pipe = self.0.as_raw_handle();
        // SAFETY: the event is new.
        let event = unsafe { own(CreateEventW(null(), 1, 0, null())) }?;
        let mut overlapped = OVERLAPPED { hEvent: event.as_raw_handle(), ..OVERLAPPED::default() };
        if let Err(error) = check(begin(pipe, &raw mut overlapped))
            && !has_code(&error, ERROR_IO_PENDING)
        {
            return Err(error);
        }
        let mut length = 0;
        // SAFETY: this waits, so the system is done with `overlapped` and the caller's buffer before they go.
        check(unsafe { GetOverlappedResult(pipe, &raw const overlapped, &mut length, 1) })?;
        Ok(length as usize)
    }
}

impl Read for Blocking {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let room = buffer.len() as u32;
        // SAFETY: the buffer has that much room, and `complete` waits.
        self.complete(|pipe, overlapped| unsafe { ReadFile(pipe, buffer.as_mut_ptr(), room, null_mut(), overlapped) })
    }
}

impl Write for Blocking {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = bytes.len() as u32;
        // SAFETY: there are that many bytes, and `complete` waits.
        self.complete(|pipe, overlapped| unsafe { WriteFile(pipe, bytes.as_ptr(), length, null_mut(), overlapped) })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct Listener {
    accepted: Receiver<Blocking>,
    wakeup: Arc<Wakeup>,
}

impl Listener {
    pub fn bind(path: &Path) -> io::Result<Self> {
        Self::at(Address::publish(path)?)
    }

    pub(in crate::windows) fn at(address: Address) -> io::Result<Self> {
        let mut waiting = Blocking(address.first_instance()?.into());
        let (sender, accepted) = mpsc::sync_channel(16);
        let wakeup = Arc::<Wakeup>::default();
        let listener = Self { accepted, wakeup: wakeup.clone() };
        in_background(move || {
            loop {
                // This fails for a client that came before the call, or has left again. Its bytes can be read either way.
                // SAFETY: `complete` waits.
                _ = waiting.complete(|pipe, overlapped| unsafe { ConnectNamedPipe(pipe, overlapped) });
                let next = match address.next_instance() {
                    Ok(next) => Blocking(next.into()),
                    Err(error) => return tracing::warn!(%error, "cannot listen for more connections"),
                };
                if sender.send(std::mem::replace(&mut waiting, next)).is_err() {
                    return;
                }
                wakeup.wake();
            }
        })?;
        Ok(listener)
    }

    pub fn accept(&self) -> io::Result<Stream> {
        let pipe = self.accepted.try_recv().map_err(|_| ErrorKind::WouldBlock)?;
        let wakeup = Arc::<Wakeup>::default();
        let inflow = Inflow::new(pipe.clone(), wakeup.clone())?;
        let outflow = Outflow::new(pipe.clone(), wakeup.clone())?;
        Ok(Stream { pipe, inflow, outflow, wakeup })
    }

    pub fn handle(&self) -> Handle<'_> {
        Handle::woken_by(&self.wakeup)
    }
}

pub struct Stream {
    pipe: Blocking,
    inflow: Inflow,
    outflow: Outflow,
    wakeup: Arc<Wakeup>,
}

impl Stream {
    pub fn handle(&self) -> Handle<'_> {
        Handle::woken_by(&self.wakeup)
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inflow.read(buffer)
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.outflow.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.outflow.wait_until_written(LINGER);
        // SAFETY: the pipe is open. This has the two threads let go of it.
        unsafe { CancelIoEx(self.pipe.0.as_raw_handle(), null()) };
    }
}
