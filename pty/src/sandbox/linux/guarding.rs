//! Keeping guarded files read-only for as long as commands run.
//!
//! A mount holds on to a file, and not to its name. When the person's editor or git replaces the file, the new one would
//! be writable in every view. So their folders are watched, and it is mounted again at once.

use std::cell::{OnceCell, RefCell};
use std::ffi::OsStr;
use std::io;
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Result};
use ws_sys::linux_sandbox::arrivals::Arrivals;
use ws_sys::linux_sandbox::{mounts, namespaces};

use super::{MountedView, Sandbox};
use crate::sandbox::Guarded;

#[derive(Default)]
pub struct Guarding {
    /// The files that the latest command named, less those that have been released since.
    pub files: RefCell<Vec<Guarded>>,
    arrivals: OnceCell<Rc<Arrivals>>,
}

impl Sandbox {
    pub fn guard(self: &Rc<Self>, files: &[Guarded]) -> Result<()> {
        if *self.guarding.files.borrow() != files {
            self.guarding.files.replace(files.into());
            if let Err(error) = self.watch_folders() {
                tracing::warn!(%error, "cannot watch guarded files, so a replaced one is protected from the next command on");
            }
        }
        self.mount_guarded_files().context("cannot protect the project's settings")
    }

    /// The watch is made only when it is needed, since a user may have only so many.
    fn arrivals(self: &Rc<Self>) -> io::Result<&Arrivals> {
        if let Some(arrivals) = self.guarding.arrivals.get() {
            return Ok(arrivals);
        }
        let arrivals = Rc::new(Arrivals::new()?);
        tokio::task::spawn_local(self.clone().follow_replacements(arrivals.clone()));
        Ok(self.guarding.arrivals.get_or_init(|| arrivals))
    }

    fn watch_folders(self: &Rc<Self>) -> io::Result<()> {
        let arrivals = self.arrivals()?;
        for file in self.guarding.files.borrow().iter() {
            // A folder that is gone has no file to guard.
            if let Err(error) = arrivals.watch(file.path.parent().unwrap_or(&file.path))
                && error.kind() != io::ErrorKind::NotFound
            {
                tracing::warn!(%error, "cannot watch the folder of a guarded file");
            }
        }
        Ok(())
    }

    async fn follow_replacements(self: Rc<Self>, arrivals: Rc<Arrivals>) {
        let is_guarded = |name: &OsStr| self.guarding.files.borrow().iter().any(|it| it.path.file_name() == Some(name));
        loop {
            if let Err(error) = arrivals.wait_for(is_guarded).await {
                tracing::warn!(%error, "cannot watch guarded files any more");
                return;
            }
            // The next command tries again, and does not start if that fails too.
            if let Err(error) = self.mount_guarded_files() {
                tracing::warn!(%error, "cannot protect a guarded file that was replaced");
            }
        }
    }

    fn mount_guarded_files(&self) -> io::Result<()> {
        for view in self.views.borrow().iter().filter(|view| view.is_guarded) {
            let unprotected = self.unprotected_files(view);
            if unprotected.is_empty() {
                continue;
            }
            let namespace = view.mounts.namespace.try_clone()?;
            self.own.inside(move || {
                namespaces::enter(&namespace)?;
                for path in unprotected {
                    // The file may have been removed meanwhile.
                    if let Err(error) = mounts::bind_read_only(&path, &path)
                        && path.exists()
                    {
                        return Err(error);
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    fn unprotected_files(&self, view: &MountedView) -> Vec<PathBuf> {
        let files = self.guarding.files.borrow();
        let paths = files.iter().map(|file| &file.path);
        paths.filter(|path| mounts::is_unmounted_file(&view.mounts.root, path)).cloned().collect()
    }
}
