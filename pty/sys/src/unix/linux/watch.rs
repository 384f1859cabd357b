//! Hearing of changes to folders, through inotify.

use std::collections::{BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;
use tokio::net::unix::pipe;

use crate::files::FileId;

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

/// Tells which paths in some trees of folders may have changed.
///
/// The kernel queues each event before the write returns. Reading the queue after a command has ended therefore misses
/// nothing of that command, which a watcher on a thread of its own could not promise.
pub struct TreeWatch {
    queue: OwnedFd,
    folders: HashMap<i32, OsString>,
    /// The trees' top folders with their ids, since nothing reports that a folder above them was moved.
    tops: HashMap<PathBuf, FileId>,
    has_gaps: bool,
}

impl TreeWatch {
    /// `None` where events cannot be had or trusted.
    pub fn new(tops: Vec<PathBuf>) -> Option<Self> {
        let mut identified = HashMap::new();
        for top in tops {
            if SHARED_FILE_SYSTEMS.contains(&(rustix::fs::statfs(&top).ok()?.f_type as u32)) {
                return None;
            }
            let id = FileId::at(&top)?;
            identified.insert(top, id);
        }
        let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        Some(Self { queue, folders: HashMap::new(), tops: identified, has_gaps: false })
    }

    /// Watches the folder `on_disk`, whose changes are reported under `path`. Call this before listing the folder.
    pub fn add(&mut self, path: &OsStr, on_disk: &Path) {
        self.has_gaps |= self.folders.len() >= MAX_FOLDERS;
        if self.has_gaps {
            return;
        }
        match inotify::add_watch(&self.queue, on_disk, EVENTS) {
            Ok(watch) => {
                self.folders.insert(watch, path.into());
            }
            // Its parent reports these.
            Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => {}
            Err(_) => self.has_gaps = true,
        }
    }

    /// Whether every folder that was added is watched.
    pub fn is_complete(&self) -> bool {
        !self.has_gaps
    }

    /// The paths that changed since the last call, or `None` when events were missed.
    pub fn take_changed(&mut self) -> Option<BTreeSet<OsString>> {
        if self.tops.iter().any(|(top, id)| FileId::at(top) != Some(*id)) {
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

/// Tells when a file leaves a folder, or when that folder or one above it is moved.
pub struct RemovalNotices(pipe::Receiver);

impl RemovalNotices {
    /// This fails where the system cannot tell, and then the caller has to look from time to time.
    pub fn new(folder: &Path) -> io::Result<Self> {
        let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        inotify::add_watch(&queue, folder, WatchFlags::DELETE | WatchFlags::MOVED_FROM | WatchFlags::MOVE_SELF)?;
        for above in folder.ancestors().skip(1) {
            // A folder that this user cannot read is not theirs to move.
            if let Err(error) = inotify::add_watch(&queue, above, WatchFlags::MOVE_SELF) {
                tracing::debug!(%error, folder = %above.display(), "cannot watch a folder for being moved");
            }
        }
        Ok(Self(pipe::Receiver::from_owned_fd_unchecked(queue)?))
    }

    /// Waits until something may have been removed or moved. Safe to cancel.
    pub async fn next(&self) -> io::Result<()> {
        self.0.readable().await?;
        // Which file it was does not matter.
        while self.0.try_read(&mut [0; 1024]).is_ok() {}
        Ok(())
    }
}
