//! Keeping guarded files read-only for as long as commands run.
//!
//! A mount holds on to a file, and not to its name. When the person's editor or git replaces the file, the new one would
//! be writable in every view. So their folders are watched, and it is mounted again at once.

use std::cell::{OnceCell, RefCell};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::fs::{AtFlags, FileType, StatxAttributes, StatxFlags, statx};
use rustix::thread::move_into_link_name_space;
use tokio::io::unix::AsyncFd;

use super::layers::bind_read_only;
use super::{MountedView, Sandbox};
use crate::sandbox::Guarded;

#[derive(Default)]
pub struct Guarding {
    /// As the latest command named them, less those that have been released since.
    pub files: RefCell<Vec<Guarded>>,
    watch: OnceCell<Rc<AsyncFd<OwnedFd>>>,
}

fn is_bare_file(view: &MountedView, path: &Path) -> bool {
    let inner = path.strip_prefix("/").unwrap_or(path);
    statx(&view.root, inner, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::TYPE).is_ok_and(|found| {
        FileType::from_raw_mode(found.stx_mode.into()).is_file()
            && !found.stx_attributes.contains(StatxAttributes::MOUNT_ROOT)
    })
}

impl Sandbox {
    pub fn guard(self: &Rc<Self>, files: &[Guarded]) -> Result<()> {
        if *self.guarding.files.borrow() != files {
            self.guarding.files.replace(files.into());
            // With no watch to be had, a replaced file is mounted again at the next command.
            _ = self.watch_folders();
        }
        self.mount_guarded_files().context("cannot protect the project's settings")
    }

    fn watch_folders(self: &Rc<Self>) -> io::Result<()> {
        if self.guarding.watch.get().is_none() {
            let watch =
                Rc::new(super::descriptors::awaitable(inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?)?);
            tokio::task::spawn_local(
                self.clone().follow_replacements(self.guarding.watch.get_or_init(|| watch).clone()),
            );
        }
        for (watch, file) in self.guarding.watch.get().iter().cycle().zip(&*self.guarding.files.borrow()) {
            let folder = file.path.parent().unwrap_or(&file.path);
            // A folder that is gone has no file to guard.
            _ = inotify::add_watch(watch.get_ref(), folder, WatchFlags::CREATE | WatchFlags::MOVED_TO);
        }
        Ok(())
    }

    async fn follow_replacements(self: Rc<Self>, watch: Rc<AsyncFd<OwnedFd>>) {
        let mut buffer = vec![MaybeUninit::uninit(); 16 << 10];
        while let Ok(mut ready) = watch.readable().await {
            let mut is_guarded = false;
            let mut events = inotify::Reader::new(watch.get_ref(), &mut buffer);
            while let Ok(event) = events.next() {
                let has_name = |file: &Guarded| {
                    event
                        .file_name()
                        .is_none_or(|name| Some(name.to_bytes()) == file.path.file_name().map(OsStrExt::as_bytes))
                };
                is_guarded |= self.guarding.files.borrow().iter().any(has_name);
            }
            ready.clear_ready();
            if is_guarded {
                // The next command tries again, and does not start if that fails too.
                _ = self.mount_guarded_files();
            }
        }
    }

    fn mount_guarded_files(&self) -> io::Result<()> {
        for view in self.views.borrow().iter().filter(|view| view.is_guarded) {
            let files = self.guarding.files.borrow();
            let bare: Vec<PathBuf> =
                files.iter().filter(|file| is_bare_file(view, &file.path)).map(|file| file.path.clone()).collect();
            if bare.is_empty() {
                continue;
            }
            let namespace = view.namespace.try_clone()?;
            self.own.inside(move || {
                move_into_link_name_space(namespace.as_fd(), None)?;
                for path in bare {
                    match bind_read_only(&path, &path) {
                        Err(error) if path.exists() => return Err(error),
                        _ => {}
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}
