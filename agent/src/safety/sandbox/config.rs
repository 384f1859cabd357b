//! What a confinement is made from: the `[sandbox]` table, `ws`'s own folders, and the session's place and variables.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use ws_pty::sandbox::{LOOPBACK, Network, Target};

use crate::safety::{Env, network};
use ws_log::access::Grant;
use ws_log::place::Place;

/// The `[sandbox]` table of the config.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxConfig {
    /// `true` opens the whole network, and `false` closes it. Without it, commands reach a list of hosts.
    pub network: Option<bool>,
    /// More hosts that commands may reach, such as `api.example.com` or `*.example.com`.
    pub hosts: Vec<String>,
    /// Ports of services on this machine's loopback that commands may reach.
    pub ports: Vec<u16>,
    /// More paths that commands may read, and sockets that they may use.
    pub readable: Vec<String>,
    /// More paths that commands may write.
    pub writable: Vec<String>,
    /// Variables to pass on although they look like secrets.
    pub env: Vec<String>,
}

impl SandboxConfig {
    pub fn network(&self) -> Network {
        match self.network {
            Some(true) => Network::Open,
            Some(false) => Network::Closed,
            None => Network::Listed,
        }
    }

    pub fn allows(&self, target: &Target) -> bool {
        let is_listed_port = target.host == LOOPBACK && self.ports.contains(&target.port);
        is_listed_port || self.hosts.iter().any(|pattern| network::matches(pattern, target))
    }

    /// Adds what a person has allowed for a session.
    pub fn allow(&mut self, grant: &Grant) {
        match grant {
            Grant::Host(host) => self.hosts.push(host.clone()),
            Grant::Port(port) => self.ports.push(*port),
            Grant::Readable(path) => self.readable.push(path.display().to_string()),
            Grant::Writable(path) => self.writable.push(path.display().to_string()),
            Grant::Variable(name) => self.env.push(name.clone()),
            Grant::Fetch(_) => {}
        }
    }
}

/// Folders of `ws`'s own.
#[derive(Clone, PartialEq)]
pub struct Folders {
    pub hidden: Vec<PathBuf>,
    /// The person's skills, whose scripts an agent may need to run.
    pub skills: Vec<PathBuf>,
    pub temp: PathBuf,
    /// Each project has its own, so that one project cannot poison another's downloads.
    pub caches: PathBuf,
    /// This folder holds the files that are made for the sandbox, such as its git config.
    pub generated: PathBuf,
    /// In a linked worktree, this stands in for the repository that it shares.
    pub private_git: Option<PathBuf>,
}

/// All that a confinement is made from.
#[derive(Clone, PartialEq)]
pub struct ConfinementInputs {
    pub place: Place,
    pub holding: Isolation,
    pub is_read_only: bool,
    pub env: Env,
    pub config: SandboxConfig,
    pub folders: Folders,
}

/// What holds the commands.
#[derive(Clone, Copy, PartialEq)]
pub enum Isolation {
    Sandbox,
    Container,
}
