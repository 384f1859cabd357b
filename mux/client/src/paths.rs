//! Where `ws` keeps things: all in `WS_HOME` where that is set, otherwise in the XDG folders.
//!
//! These are the places that a client has to know. The server adds its own.

use std::env;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ws_api::{SessionId, TerminalId};
use ws_pty::Terminal;
use ws_pty::pipes::Pipes;
use ws_sys::paths::Canonical;

use crate::ssh::Host;

#[derive(Clone, Debug)]
pub struct Paths {
    pub config: PathBuf,
    pub state: PathBuf,
    /// This never comes from `XDG_RUNTIME_DIR`, which differs between logins and is emptied at logout.
    sockets: PathBuf,
    /// Set when the server that is meant is on another machine.
    pub remote: Option<Host>,
}

/// A short name for a path, the same in every version.
pub fn fingerprint(path: &Path) -> String {
    let fnv = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
    format!("{:016x}", ws_sys::paths::as_bytes(path).iter().fold(0xcbf2_9ce4_8422_2325, fnv))
}

/// Where an absolute path really leads, whether or not it exists yet.
pub fn real_path(path: &Path) -> PathBuf {
    match (path.canonical(), path.parent(), path.file_name()) {
        (Ok(real), ..) => real,
        (Err(error), Some(parent), Some(name)) if error.kind() == ErrorKind::NotFound => {
            let parent = real_path(parent);
            match path.read_link() {
                Ok(target) => real_path(&parent.join(target)),
                Err(_) => parent.join(name),
            }
        }
        _ => path.into(),
    }
}

impl Paths {
    pub fn from_env() -> Result<Self> {
        let variable = |name: &str| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        if let Some(home) = variable("WS_HOME") {
            let home = std::path::absolute(home)?;
            return Ok(Self::new(home.clone(), home));
        }
        let folder = |name, default: &str| {
            let base =
                variable(name).filter(|path| path.is_absolute()).or_else(|| Some(env::home_dir()?.join(default)));
            base.map(|base| base.join("ws")).context("cannot find the home folder; set HOME or WS_HOME")
        };
        Ok(Self::new(folder("XDG_CONFIG_HOME", ".config")?, folder("XDG_STATE_HOME", ".local/state")?))
    }

    pub fn new(config: PathBuf, state: PathBuf) -> Self {
        // Two spellings of one folder must lead to the same sockets.
        let state = real_path(&state);
        let mut sockets = state.join("run");
        if sockets.as_os_str().len() > ws_sys::sockets::MAX_FOLDER_BYTES {
            sockets = format!("/tmp/ws-{}-{}", ws_sys::files::Owner::current().user, fingerprint(&state)).into();
        }
        Self { config, state, sockets, remote: None }
    }

    pub fn on(&self, remote: Option<Host>) -> Self {
        Self { remote, ..self.clone() }
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    pub fn log(&self) -> PathBuf {
        self.state.join("server.log")
    }

    pub fn terminal(&self, id: TerminalId) -> Terminal {
        Terminal::at(self.state.join(format!("terminals/{id}")), self.sockets.join(format!("{id}.sock")))
    }

    /// Holds an outside agent's door, the keeper of its pipes and, when it is confined, its home.
    pub fn outside(&self, agent: SessionId) -> PathBuf {
        self.state.join(format!("outside/{agent}"))
    }

    pub fn pipes(&self, agent: SessionId) -> Pipes {
        Pipes { folder: self.outside(agent).join("pipes"), socket: self.sockets.join(format!("{agent}.sock")) }
    }

    /// A client's draft and focus in a session, or before there is one.
    pub fn seat(&self, session: Option<SessionId>) -> PathBuf {
        let host =
            self.remote.as_ref().map(|host| format!("{}-", fingerprint(Path::new(&host.name)))).unwrap_or_default();
        self.state.join(format!("seats/{host}{}.json", session.map_or("new".into(), |id| id.to_string())))
    }

    pub fn prompt_history(&self) -> PathBuf {
        self.state.join("prompts.jsonl")
    }

    /// It exists once the person has been offered the keys of their tmux config.
    pub fn tmux_offered(&self) -> PathBuf {
        self.state.join("tmux-offered")
    }

    /// Holds images from the clipboard.
    pub fn pastes(&self) -> PathBuf {
        self.state.join("pastes")
    }

    fn ids_in<T: std::str::FromStr>(&self, folder: &str) -> impl Iterator<Item = T> + use<T> {
        let entries = std::fs::read_dir(self.state.join(folder)).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
    }

    /// The terminals that have a folder.
    pub fn terminals(&self) -> impl Iterator<Item = TerminalId> + use<> {
        self.ids_in("terminals")
    }

    pub fn has_live_keepers(&self) -> bool {
        self.terminals().any(|id| self.terminal(id).is_alive())
            || self.ids_in("outside").any(|id| self.pipes(id).is_alive())
    }

    pub fn sockets(&self) -> &Path {
        &self.sockets
    }

    pub fn socket(&self) -> PathBuf {
        self.sockets.join("server.sock")
    }

    pub fn lock(&self) -> PathBuf {
        self.state.join("server.lock")
    }

    pub fn doorbell(&self) -> PathBuf {
        self.state.join("server.doorbell")
    }

    /// This file is there after `ws server stop`, until someone asks for a server again.
    pub fn stop_marker(&self) -> PathBuf {
        self.state.join("server.stopped")
    }

    pub fn database(&self) -> PathBuf {
        self.state.join("ws.db")
    }

    /// Whether the state folder is missing or has been emptied. One file alone may have been moved aside or cleaned up.
    pub fn is_removed(&self) -> bool {
        [self.lock(), self.database()].iter().all(|path| matches!(path.try_exists(), Ok(false)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_has_one_spelling_before_and_after_it_is_made() {
        let top = tempfile::tempdir().unwrap();
        let real = top.path().canonicalize().unwrap().join("real/state");
        ws_sys::files::symlink("real", top.path().join("link")).unwrap();
        let through_link = || Paths::new(PathBuf::new(), top.path().join("link/state")).state;
        assert_eq!(through_link(), real);
        std::fs::create_dir_all(&real).unwrap();
        assert_eq!(through_link(), real);
    }
}
