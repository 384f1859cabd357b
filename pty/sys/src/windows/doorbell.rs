//! A doorbell is a file that a process holds open for writing for as long as it lives, and an event named after it.
//!
//! Nobody can then open the file on the condition that it has no writer, which tells life from death with no stored pid.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::path::Path;
use std::ptr::null;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;

use windows_sys::Win32::Foundation::ERROR_SHARING_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::{FILE_SHARE_DELETE, FILE_SHARE_READ};
use windows_sys::Win32::System::Threading::{CreateEventW, SetEvent};

use super::events::{Handle, Source};
use super::files::{self, identity};
use super::shortage::is_shortage;
use super::wakeup::Wakeup;
use super::win32::{check, has_code, in_background, own, wait_for, wide};

pub type Polled = Doorbell;

pub fn open_to_hold(path: &Path) -> io::Result<File> {
    // Whoever is just looking for a holder keeps writers out for that moment.
    files::patiently(|| File::options().create(true).append(true).open(path))
}

/// The event is global, so that it is the same for a login over SSH and one at the desk.
fn event_of(doorbell: &File) -> io::Result<OwnedHandle> {
    let name = wide(format!(r"Global\ws-doorbell-{:x}", identity(doorbell)?));
    // SAFETY: the name ends with a NUL, and the handle is new.
    unsafe { own(CreateEventW(null(), 0, 0, name.as_ptr())) }
}

pub struct Doorbell {
    _held: File,
    has_rung: Arc<AtomicBool>,
    wakeup: Arc<Wakeup>,
}

impl Doorbell {
    pub fn hold(path: &Path) -> io::Result<Self> {
        Self::listen(open_to_hold(path)?)
    }

    pub(super) fn listen(held: File) -> io::Result<Self> {
        let event = event_of(&held);
        let doorbell = Self { _held: held, has_rung: Arc::default(), wakeup: Arc::default() };
        let has_rung = doorbell.has_rung.clone();
        let wakeup = doorbell.wakeup.clone();
        match event {
            Ok(event) => in_background(move || {
                while wait_for(&event).is_ok() {
                    has_rung.store(true, Ordering::SeqCst);
                    wakeup.wake();
                }
            })?,
            Err(error) => tracing::warn!(%error, "cannot hear the doorbell"),
        }
        Ok(doorbell)
    }

    pub async fn rung(&mut self) {
        std::future::poll_fn(|context| {
            self.wakeup.set(Some(context.waker().clone()));
            if self.has_rung.swap(false, Ordering::SeqCst) { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }
}

impl Source for Doorbell {
    fn handle(&self) -> Handle<'_> {
        Handle::woken_by(&self.wakeup)
    }
}

impl Read for Doorbell {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.has_rung.swap(false, Ordering::SeqCst) {
            (&b"!"[..]).read(buffer)
        } else {
            Err(ErrorKind::WouldBlock.into())
        }
    }
}

pub fn ring(path: &Path) -> bool {
    if !is_held(path) {
        return false;
    }
    let event = File::open(path).and_then(|doorbell| event_of(&doorbell));
    // SAFETY: the event is open.
    if let Err(error) = event.and_then(|event| check(unsafe { SetEvent(event.as_raw_handle()) })) {
        tracing::debug!(%error, path = %path.display(), "cannot ring a doorbell");
    }
    true
}

pub fn is_held(path: &Path) -> bool {
    let opened = File::options().read(true).share_mode(FILE_SHARE_READ | FILE_SHARE_DELETE).open(path);
    opened.is_err_and(|error| has_code(&error, ERROR_SHARING_VIOLATION) || is_shortage(&error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_doorbell_is_held_and_heard_until_it_is_dropped() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("doorbell");
        assert!(!ring(&path));
        let mut doorbell = Doorbell::hold(&path).unwrap();
        assert!(is_held(&path) && ring(&path));
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(doorbell.rung());
        drop(doorbell);
        assert!(!is_held(&path));
    }
}
