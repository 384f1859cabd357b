//! Where `ws` keeps things: all in `WS_HOME` where that is set, otherwise in the XDG folders.

use std::env;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ws_agent::library::{Library, Trust};
use ws_agent::place::Place;
use ws_agent::safety::sandbox::Env;
use ws_agent::tools::SeenFiles;
use ws_agent::{SessionId, TerminalId};
use ws_pty::Terminal;
use ws_pty::pipes::Pipes;
use ws_pty::sandbox::Holder;

use crate::config::Config;
use crate::remote::Host;
use crate::repo::bin::Bin;

/// A socket's path may have 104 bytes on macOS, and its name needs some of them.
const MAX_SOCKET_FOLDER_BYTES: usize = 84;

#[derive(Clone, Debug)]
pub struct Paths {
    pub config: PathBuf,
    pub state: PathBuf,
    /// Never from `XDG_RUNTIME_DIR`, which differs between logins and is emptied at logout.
    sockets: PathBuf,
    /// Set when the server that is meant is on another machine.
    pub remote: Option<Host>,
}

/// A short name for a path, the same in every version.
pub(crate) fn fingerprint(path: &Path) -> String {
    let fnv = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
    format!("{:016x}", path.as_os_str().as_bytes().iter().fold(0xcbf2_9ce4_8422_2325, fnv))
}

fn name_of(project: &Path) -> String {
    let name = project.file_name().unwrap_or_default().to_string_lossy();
    name.chars().take(40).map(|character| if character.is_alphanumeric() { character } else { '-' }).collect()
}

impl Paths {
    pub(crate) const FORMAT_1_SNAPSHOTS: &str = "snapshots";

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
        let state = ws_agent::place::resolve(Path::new("/"), &state).unwrap_or(state);
        let mut sockets = state.join("run");
        if sockets.as_os_str().len() > MAX_SOCKET_FOLDER_BYTES {
            sockets = format!("/tmp/ws-{}-{}", rustix::process::geteuid().as_raw(), fingerprint(&state)).into();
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

    /// A client's draft and focus in a session, or before there is one.
    pub fn seat(&self, session: Option<SessionId>) -> PathBuf {
        let host =
            self.remote.as_ref().map(|host| format!("{}-", fingerprint(Path::new(&host.name)))).unwrap_or_default();
        self.state.join(format!("seats/{host}{}.json", session.map_or("new".into(), |id| id.to_string())))
    }

    pub fn prompt_history(&self) -> PathBuf {
        self.state.join("prompts.jsonl")
    }

    fn ids_in<T: std::str::FromStr>(&self, folder: &str) -> impl Iterator<Item = T> + use<T> {
        let entries = std::fs::read_dir(self.state.join(folder)).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
    }

    /// Those that have a folder.
    pub(crate) fn terminals(&self) -> impl Iterator<Item = TerminalId> {
        self.ids_in("terminals")
    }

    pub fn has_live_keepers(&self) -> bool {
        self.terminals().any(|id| self.terminal(id).is_alive())
            || self.ids_in("outside").any(|id| self.pipes(id).is_alive())
    }

    pub(crate) fn project(&self, root: &Path) -> PathBuf {
        self.for_checkout("projects", root)
    }

    fn for_checkout(&self, folder: &str, root: &Path) -> PathBuf {
        self.state.join(format!("{folder}/{}-{}", name_of(root), fingerprint(root)))
    }

    pub(crate) fn worktree(&self, repository: &Path, agent: SessionId) -> PathBuf {
        self.state.join(format!("worktrees/{}-{agent}", name_of(repository)))
    }

    /// Holds a session's private temp folder.
    pub(crate) fn scratch(&self, session: SessionId) -> PathBuf {
        self.state.join(format!("scratch/{session}"))
    }

    pub(crate) fn pipes(&self, agent: SessionId) -> Pipes {
        Pipes { folder: self.outside(agent).join("pipes"), socket: self.sockets.join(format!("{agent}.sock")) }
    }

    /// Holds an outside agent's door, the keeper of its pipes and, when it is confined, its home.
    pub(crate) fn outside(&self, agent: SessionId) -> PathBuf {
        self.state.join(format!("outside/{agent}"))
    }

    pub(crate) fn door(&self, agent: SessionId) -> PathBuf {
        self.outside(agent).join("door")
    }

    pub(crate) fn sockets(&self) -> &Path {
        &self.sockets
    }

    pub(crate) fn socket(&self) -> PathBuf {
        self.sockets.join("server.sock")
    }

    pub(crate) fn lock(&self) -> PathBuf {
        self.state.join("server.lock")
    }

    pub(crate) fn doorbell(&self) -> PathBuf {
        self.state.join("server.doorbell")
    }

    /// Present after `ws server stop`, until someone asks for a server again.
    pub(crate) fn stop_marker(&self) -> PathBuf {
        self.state.join("server.stopped")
    }

    pub(crate) fn database(&self) -> PathBuf {
        self.state.join("ws.db")
    }

    pub(crate) fn keys(&self) -> PathBuf {
        self.state.join("keys.json")
    }

    pub(crate) fn login(&self) -> PathBuf {
        self.state.join("chatgpt.json")
    }

    /// What people have written for the agents that work in `place`.
    pub fn library(&self, place: Place, env: &Env) -> Library {
        let root = place.home_project().unwrap_or(&place.cwd);
        Library {
            home: env.get("HOME").map(Into::into),
            config: self.config.clone(),
            memory: self.config.join(format!("memory/{}-{:.8}.md", name_of(root), fingerprint(root))),
            trust: Trust(self.project(root).join("trusted")),
            manual: &[],
            place,
        }
    }

    /// A checkout's record of changes.
    pub(crate) fn record(&self, checkout: &Path) -> PathBuf {
        self.for_checkout("changes", checkout)
    }

    /// What a checkout's guard knows, and its copies of the guarded files.
    pub(crate) fn guard(&self, checkout: &Path) -> PathBuf {
        self.for_checkout("guards", checkout)
    }

    pub(crate) fn sandboxes(&self) -> PathBuf {
        self.state.join("sandboxes")
    }

    pub(crate) fn holder(&self, name: &str) -> Holder {
        Holder { folder: self.sandboxes().join(name), socket: self.sockets.join(format!("{name}.sock")) }
    }

    pub(crate) fn records(&self) -> impl Iterator<Item = PathBuf> + use<> {
        std::fs::read_dir(self.state.join("changes")).into_iter().flatten().flatten().map(|entry| entry.path())
    }

    pub(crate) fn format_1_snapshots(&self, checkout: &Path) -> PathBuf {
        self.for_checkout(Self::FORMAT_1_SNAPSHOTS, checkout)
    }

    pub(crate) fn private_git(&self, checkout: &Path) -> PathBuf {
        self.for_checkout("private-git", checkout)
    }

    pub(crate) fn git_jobs(&self) -> PathBuf {
        self.state.join("git-jobs")
    }

    pub(crate) fn seen_files(&self, session: SessionId, agent: SessionId) -> SeenFiles {
        SeenFiles(self.scratch(session).join(format!("seen/{agent}")))
    }

    pub fn bin(&self, config: &Config) -> Bin {
        Bin { folder: self.state.join("bin"), limit_bytes: config.bin_mib.saturating_mul(1 << 20) }
    }

    /// Images from the clipboard.
    pub fn pastes(&self) -> PathBuf {
        self.state.join("pastes")
    }

    /// Of a session or a schedule.
    pub(crate) fn environment(&self, owner: impl std::fmt::Display) -> PathBuf {
        self.state.join(format!("environments/{owner}.json"))
    }

    pub(crate) fn ssh_agent(&self, session: SessionId) -> PathBuf {
        self.sockets.join(format!("{session}.ssh"))
    }
}
