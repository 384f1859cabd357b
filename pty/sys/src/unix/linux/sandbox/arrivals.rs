//! Hearing that a file was made in a folder, or moved there.

use std::ffi::OsStr;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use tokio::io::unix::AsyncFd;

pub struct Arrivals(AsyncFd<OwnedFd>);

impl Arrivals {
    pub fn new() -> io::Result<Self> {
        Ok(Self(super::awaitable(inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?)?))
    }

    pub fn watch(&self, folder: &Path) -> io::Result<()> {
        inotify::add_watch(self.0.get_ref(), folder, WatchFlags::CREATE | WatchFlags::MOVED_TO)?;
        Ok(())
    }

    /// Waits until a file with a wanted name has arrived, or may have, as when events were lost.
    pub async fn wait_for(&self, is_wanted: impl Fn(&OsStr) -> bool) -> io::Result<()> {
        let mut buffer = vec![MaybeUninit::uninit(); 16 << 10];
        loop {
            let mut ready = self.0.readable().await?;
            let mut has_arrived = false;
            let mut events = inotify::Reader::new(self.0.get_ref(), &mut buffer);
            while let Ok(event) = events.next() {
                if event.file_name().is_none_or(|name| is_wanted(OsStr::from_bytes(name.to_bytes()))) {
                    has_arrived = true;
                }
            }
            ready.clear_ready();
            if has_arrived {
                return Ok(());
            }
        }
    }
}
