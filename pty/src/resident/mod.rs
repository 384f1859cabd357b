//! A resident is this program in a hidden mode that outlives the server: a keeper, a keeper of pipes, or a holder.
//!
//! Each has a folder with its spec and its doorbell, and a socket. This module starts and reaches them.

pub mod signals;

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::process::Command;
use ws_sys::sockets::Stream;
use ws_sys::{doorbell, files, processes};

use crate::logging;
use crate::shortage::is_shortage;

pub const SPEC: &str = "spec.json";
pub const DOORBELL: &str = "doorbell";
/// How long to wait after a failed `accept`. Descriptors are most likely short, and some may be free in a moment.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// What a keeper of pipes or a holder is started with.
#[derive(Serialize, Deserialize)]
pub struct Spec<T> {
    pub work: T,
    pub socket: PathBuf,
    #[serde(default)]
    pub log: Option<logging::Settings>,
}

impl<T: Serialize> Spec<T> {
    /// The resident is to log as this process does.
    pub fn new(work: T, socket: &Path) -> Self {
        Self { work, socket: socket.into(), log: logging::Settings::current() }
    }
}

/// Writes `spec` into `folder`, and gives the command that starts this program in the hidden `mode` there.
///
/// The command has an empty environment. It inherits its doorbell and its socket, so it can be reached once it is spawned.
pub fn command(mode: &str, folder: &Path, socket: &Path, spec: &impl Serialize) -> io::Result<Command> {
    files::private_folder(folder)?;
    std::fs::write(folder.join(SPEC), serde_json::to_vec(spec)?)?;
    let mut command = Command::new(processes::own_executable()?);
    processes::set_name(command.as_std_mut(), "ws");
    command.arg(mode).arg(folder).env_clear().stderr(Stdio::null());
    ws_sys::resident::pass_doorbell_and_socket(command.as_std_mut(), &folder.join(DOORBELL), socket)?;
    Ok(command)
}

pub fn read_spec<T: DeserializeOwned>(folder: &Path) -> io::Result<T> {
    Ok(serde_json::from_slice(&std::fs::read(folder.join(SPEC))?)?)
}

/// What the log calls the resident in `folder`.
pub fn id(folder: &Path) -> impl std::fmt::Display {
    folder.file_name().unwrap_or_default().display()
}

/// Logs how a resident's work ended, since its standard error goes nowhere.
pub fn log_end(result: Result<()>) -> Result<()> {
    match &result {
        Ok(()) => tracing::debug!("ended"),
        Err(error) => tracing::warn!(error = %logging::system_error(error), "ended with a failure"),
    }
    result
}

pub fn remove_socket(socket: &Path) {
    if let Err(error) = files::remove_if_present(socket) {
        tracing::warn!(%error, socket = %socket.display(), "cannot remove the socket");
    }
}

pub async fn pause_after_failed_accept(error: io::Error) {
    tracing::debug!(%error, "cannot accept a connection");
    tokio::time::sleep(ACCEPT_PAUSE).await;
}

pub fn is_alive(folder: &Path) -> bool {
    doorbell::is_held(&folder.join(DOORBELL))
}

/// `None` when the resident is gone. This fails only when descriptors stay short.
pub async fn try_connect(folder: &Path, socket: &Path) -> io::Result<Option<Stream>> {
    const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
    const LONGEST_PAUSE: Duration = Duration::from_millis(200);
    const SHORTAGE_PATIENCE: Duration = Duration::from_secs(3);
    let began = Instant::now();
    loop {
        match Stream::connect(socket).await {
            Ok(stream) => return Ok(Some(stream)),
            Err(error) if is_shortage(&error) && began.elapsed() > SHORTAGE_PATIENCE => return Err(error),
            Err(_) => {}
        }
        // A resident whose socket was removed binds it again when it is rung.
        if !doorbell::ring(&folder.join(DOORBELL)) {
            return Ok(None);
        }
        tokio::time::sleep((began.elapsed() / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
    }
}

/// `None` when the resident is gone. This waits out a shortage of descriptors.
pub async fn connect(folder: &Path, socket: &Path) -> Option<Stream> {
    loop {
        match try_connect(folder, socket).await {
            Ok(stream) => return stream,
            Err(error) => tracing::debug!(%error, id = %id(folder), "cannot connect yet"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// On macOS, a server that is still the older program starts the newer one.
    #[test]
    fn a_spec_that_is_a_list_without_a_log_opens() {
        let spec: Spec<u32> = serde_json::from_str(r#"[7, "/socket"]"#).unwrap();
        assert_eq!(spec.work, 7);
        assert_eq!(spec.socket, Path::new("/socket"));
        assert!(spec.log.is_none());
    }
}
