//! Which paths may have changed since the last scan, so that a call need not look at the whole checkout.
//!
//! The kernel queues each event before the write returns. Reading the queue after a command has ended therefore misses
//! nothing of that command, which a watcher on a thread of its own could not promise.

#[cfg(target_os = "linux")]
pub use self::linux::Watch;
#[cfg(not(target_os = "linux"))]
pub use self::none::Watch;

#[cfg(target_os = "linux")]
mod linux {
    use std::collections::{BTreeSet, HashMap};
    use std::ffi::{OsStr, OsString};
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::MetadataExt;
    use std::path::{Path, PathBuf};

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
    use rustix::io::Errno;

    /// Editors draw on the same allowance of watches.
    const MAX_FOLDERS: usize = 50_000;
    /// Other machines can change these with no event here: NFS, SMB in three forms, FUSE, 9p, Ceph and AFS.
    const SHARED_FILE_SYSTEMS: &[u32] =
        &[0x6969, 0x517b, 0xff53_4d42, 0xfe53_4d42, 0x6573_5546, 0x0102_1997, 0x00c3_6400, 0x5346_414f];
    const EVENTS: WatchFlags = WatchFlags::CREATE
        .union(WatchFlags::DELETE)
        .union(WatchFlags::MODIFY)
        .union(WatchFlags::CLOSE_WRITE)
        .union(WatchFlags::ATTRIB)
        .union(WatchFlags::MOVE)
        .union(WatchFlags::ONLYDIR)
        .union(WatchFlags::DONT_FOLLOW);

    pub struct Watch {
        queue: OwnedFd,
        folders: HashMap<i32, OsString>,
        /// With their inodes, since nothing reports that a folder above them was moved.
        tops: Vec<(PathBuf, u64)>,
        has_gaps: bool,
    }

    impl Watch {
        /// `None` where events cannot be had or trusted.
        pub fn new(tops: Vec<PathBuf>) -> Option<Self> {
            let mut identified = Vec::new();
            for top in tops {
                if SHARED_FILE_SYSTEMS.contains(&(rustix::fs::statfs(&top).ok()?.f_type as u32)) {
                    return None;
                }
                let inode = top.metadata().ok()?.ino();
                identified.push((top, inode));
            }
            let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
            Some(Self { queue, folders: HashMap::new(), tops: identified, has_gaps: false })
        }

        /// Call this before listing the folder.
        pub fn add(&mut self, path: &OsStr, on_disk: &Path) {
            self.has_gaps |= self.folders.len() >= MAX_FOLDERS;
            if self.has_gaps {
                return;
            }
            match inotify::add_watch(&self.queue, on_disk, EVENTS) {
                Ok(watch) => drop(self.folders.insert(watch, path.into())),
                // Its parent reports these.
                Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => {}
                Err(_) => self.has_gaps = true,
            }
        }

        pub fn is_complete(&self) -> bool {
            !self.has_gaps
        }

        /// `None` when events were missed.
        pub fn take_changed(&mut self) -> Option<BTreeSet<OsString>> {
            let is_same = |(top, inode): &(PathBuf, u64)| top.metadata().is_ok_and(|now| now.ino() == *inode);
            if !self.tops.iter().all(is_same) {
                return None;
            }
            let mut changed = BTreeSet::new();
            let mut buffer = vec![MaybeUninit::uninit(); 64 << 10];
            let mut events = inotify::Reader::new(&self.queue, &mut buffer);
            loop {
                let event = match events.next() {
                    Ok(event) => event,
                    Err(Errno::AGAIN) => return Some(changed),
                    Err(_) => return None,
                };
                if event.events().intersects(ReadFlags::QUEUE_OVERFLOW | ReadFlags::UNMOUNT) {
                    return None;
                }
                if event.events().contains(ReadFlags::IGNORED) {
                    changed.extend(self.folders.remove(&event.wd()));
                } else if let Some((folder, name)) = self.folders.get(&event.wd()).zip(event.file_name()) {
                    changed.insert(Path::new(folder).join(OsStr::from_bytes(name.to_bytes())).into());
                }
            }
        }
    }
}

/// Elsewhere each scan looks at everything.
#[cfg(not(target_os = "linux"))]
mod none {
    use std::collections::BTreeSet;
    use std::ffi::{OsStr, OsString};
    use std::path::{Path, PathBuf};

    pub enum Watch {}

    impl Watch {
        pub fn new(_: Vec<PathBuf>) -> Option<Self> {
            None
        }

        pub fn add(&mut self, _: &OsStr, _: &Path) {
            match *self {}
        }

        pub fn is_complete(&self) -> bool {
            match *self {}
        }

        pub fn take_changed(&mut self) -> Option<BTreeSet<OsString>> {
            match *self {}
        }
    }
}
