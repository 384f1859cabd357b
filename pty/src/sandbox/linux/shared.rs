//! The user and mount namespaces that a project's sandboxes share. They hold the layers, and the holders live in them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use ws_sys::files;
use ws_sys::linux_sandbox::namespaces::{self, Part};

use super::bubblewrap::{PLACEHOLDER, Started};
use super::joining::Grant;
use crate::logging;
use crate::sandbox::{Order, Spec};

/// How long another holder of the project may take to finish starting or leaving.
const SIBLING_PATIENCE: Duration = Duration::from_secs(20);
const SIBLING_PAUSE: Duration = Duration::from_millis(5);

struct Pair {
    user: File,
    mount: File,
}

pub struct SharedNamespaces {
    pair: Pair,
    /// A shared lock for as long as this holder may have the layers mounted. Two mounts of one layer would break both.
    _in_use: File,
    /// A link to this holder's socket, by which the project's next one finds it.
    listing: PathBuf,
}

impl Pair {
    fn make(spec: &Spec) -> Result<Self> {
        let started = Started::new(spec, &["--unshare-user", "--dev-bind", "/", "/"], PLACEHOLDER, &[])?;
        Ok(Self { user: started.open(Part::User)?, mount: started.open(Part::Mount)? })
    }

    fn ask(socket: &Path) -> Result<Self> {
        let mut grant = Grant::ask(socket, &Order::Share)?;
        Ok(Self { user: grant.next_file()?, mount: grant.next_file()? })
    }

    /// Asks each of the holders that are listed in `holders`, until one answers.
    fn ask_siblings(holders: &Path, own_socket: &Path) -> Result<Option<Self>> {
        for entry in fs::read_dir(holders)?.flatten() {
            // A holder that is leaving removes its link.
            let Ok(socket) = entry.path().read_link() else { continue };
            if socket == own_socket {
                continue;
            }
            match Self::ask(&socket) {
                Ok(pair) => return Ok(Some(pair)),
                Err(error) => tracing::debug!(error = %logging::system_error(&error), "another holder does not answer"),
            }
        }
        Ok(None)
    }
}

impl SharedNamespaces {
    /// Moves this process into those of a living holder of the project, or else into new ones.
    pub fn enter(spec: &Spec, socket: &Path) -> Result<Self> {
        let holders = spec.shared.join("holders");
        files::private_folder(&holders)?;
        let starting = File::create(spec.shared.join("starting.lock"))?;
        starting.lock()?;
        let in_use = File::open(&holders)?;
        let began = Instant::now();
        let pair = loop {
            if in_use.try_lock().is_ok() {
                for stale in fs::read_dir(&holders)? {
                    fs::remove_file(stale?.path())?;
                }
                break Pair::make(spec)?;
            }
            if let Some(pair) = Pair::ask_siblings(&holders, socket)? {
                break pair;
            }
            ensure!(began.elapsed() < SIBLING_PATIENCE, "another sandbox of this project does not answer");
            std::thread::sleep(SIBLING_PAUSE);
        };
        in_use.lock_shared()?;
        for namespace in [&pair.user, &pair.mount] {
            namespaces::enter(namespace).context("cannot enter the sandbox's namespaces")?;
        }
        let listing = holders.join(socket.file_name().unwrap_or_default());
        files::remove_if_present(&listing)?;
        files::symlink(socket, &listing)?;
        Ok(Self { pair, _in_use: in_use, listing })
    }

    /// What another holder is handed, in the order of the protocol.
    pub fn files(&self) -> [&File; 2] {
        [&self.pair.user, &self.pair.mount]
    }

    pub fn leave(&self) {
        if let Err(error) = files::remove_if_present(&self.listing) {
            tracing::warn!(%error, "cannot take this holder off the project's list");
        }
    }
}
