//! The server's own places in the state folder, beside those that clients know.

use std::path::{Path, PathBuf};

use ws_agent::library::{Library, PluginStore, Trust};
use ws_agent::tools::SeenFiles;
use ws_api::Env;
pub(crate) use ws_client::fingerprint;
use ws_log::SessionId;
use ws_log::place::Place;
use ws_pty::sandbox::Holder;

#[derive(Clone, Debug)]
pub struct Paths(ws_client::Paths);

impl std::ops::Deref for Paths {
    type Target = ws_client::Paths;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl From<ws_client::Paths> for Paths {
    fn from(shared: ws_client::Paths) -> Self {
        Self(shared)
    }
}

fn name_of(project: &Path) -> String {
    let name = project.file_name().unwrap_or_default().to_string_lossy();
    name.chars().take(40).map(|character| if character.is_alphanumeric() { character } else { '-' }).collect()
}

impl Paths {
    pub(crate) const FORMAT_1_SNAPSHOTS: &str = "snapshots";

    pub fn new(config: PathBuf, state: PathBuf) -> Self {
        Self(ws_client::Paths::new(config, state))
    }

    pub(crate) fn project(&self, root: &Path) -> PathBuf {
        self.for_checkout("projects", root)
    }

    fn for_checkout(&self, folder: &str, root: &Path) -> PathBuf {
        self.state.join(format!("{folder}/{}-{}", name_of(root), fingerprint(root)))
    }

    pub(crate) fn worktree(&self, repository: &Path, agent: SessionId) -> PathBuf {
        self.worktrees().join(format!("{}-{agent}", name_of(repository)))
    }

    pub(crate) fn worktrees(&self) -> PathBuf {
        self.state.join("worktrees")
    }

    /// Holds the devices, and the settings of the page and the other gateways.
    pub(crate) fn gateways(&self) -> PathBuf {
        self.state.join("gateways")
    }

    /// Holds a session's private temp folder.
    pub(crate) fn scratch(&self, session: SessionId) -> PathBuf {
        self.state.join(format!("scratch/{session}"))
    }

    pub(crate) fn door(&self, agent: SessionId) -> PathBuf {
        self.outside(agent).join("door")
    }

    /// A confined outside agent keeps its own files here.
    pub(crate) fn private_home(&self, agent: SessionId) -> PathBuf {
        self.outside(agent).join("home")
    }

    pub(crate) fn kept_program(&self) -> PathBuf {
        self.state.join("program/ws")
    }

    pub(crate) fn keys(&self) -> PathBuf {
        self.state.join("keys.json")
    }

    pub(crate) fn mcp_logins(&self) -> PathBuf {
        self.state.join("mcp-logins.json")
    }

    pub(crate) fn login(&self) -> PathBuf {
        self.state.join("chatgpt.json")
    }

    /// What people have written for the agents that work in `place`.
    pub fn library(&self, place: Place, env: &Env) -> Library {
        let root = place.home_project().unwrap_or(&place.cwd);
        let folder_in = |variable| env.get(variable).map(PathBuf::from).filter(|folder| folder.is_absolute());
        Library {
            home: env.get("HOME").map(Into::into),
            claude_home: folder_in("CLAUDE_CONFIG_DIR"),
            codex_home: folder_in("CODEX_HOME"),
            plugin_store: self.plugins(),
            config: self.config.clone(),
            memory: self.config.join(format!("memory/{}-{:.8}.md", name_of(root), fingerprint(root))),
            trust: Trust(self.project(root).join("trusted")),
            manual: &[],
            place,
        }
    }

    pub(crate) fn plugins(&self) -> PluginStore {
        PluginStore(self.state.join("plugins"))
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
        Holder { folder: self.sandboxes().join(name), socket: self.sockets().join(format!("{name}.sock")) }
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

    /// Holds the variables of a session or a schedule.
    pub(crate) fn environment(&self, owner: impl std::fmt::Display) -> PathBuf {
        self.state.join(format!("environments/{owner}.json"))
    }

    pub(crate) fn ssh_agent(&self, session: SessionId) -> PathBuf {
        self.sockets().join(format!("{session}.ssh"))
    }
}
