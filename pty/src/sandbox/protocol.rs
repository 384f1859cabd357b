//! What a holder, the server and commands' keepers say to each other. Holders outlive an upgrade, so this only grows.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// What the host's loopback is called in a [`Target`].
pub const LOOPBACK: &str = "localhost";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Network {
    /// The sandbox is in the host's network.
    Open,
    /// The sandbox has a network of its own, with no way out.
    Closed,
    /// The sandbox has a network of its own, and the server is asked about each connection out of it.
    Listed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spec {
    pub bubblewrap: String,
    pub network: Network,
    /// Sandboxes with the same folder share their [`Layer`]s.
    pub shared: PathBuf,
    /// The holder also finds out whether layers work here.
    pub is_trial: bool,
}

/// How one command gets in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub socket: PathBuf,
    pub member: Member,
    pub view: View,
    pub cwd: PathBuf,
}

/// A command, with all that it starts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Member {
    /// Only the server reads the name.
    pub name: String,
    /// The member is an outside agent's own process, and not one of that agent's commands.
    pub is_agent: bool,
}

/// The files that a command sees. Commands with the same view share its mounts, and all share processes and network.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct View {
    /// Bubblewrap's options for the mounts.
    pub mounts: Vec<String>,
    /// This changes when something that is mounted has been replaced.
    pub stamp: u64,
    pub layers: Vec<Layer>,
    /// `None` for the person's own git work, which may change those files.
    pub guarded: Option<Vec<Guarded>>,
}

/// A folder of the person's that commands may change, while the person's own stays as it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layer {
    pub real: PathBuf,
    /// This folder takes what commands write.
    pub changes: PathBuf,
    /// An empty folder for the kernel's own use.
    pub work: PathBuf,
    /// Where the holder shows both together.
    pub merged: PathBuf,
    /// Where layers do not work, this shows `real` read-only, and a cache shows only `changes`.
    pub is_toolchain: bool,
}

/// A file in a writable folder that is kept read-only, also after the person has replaced it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Guarded {
    pub path: PathBuf,
    pub kind: GuardedKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum GuardedKind {
    /// Git's way of replacing the file becomes [`Question::WriteConfig`].
    GitConfig,
    /// A checkout deletes the file before it writes it anew, which becomes [`Question::Release`].
    Replaceable,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Target {
    /// A name in lower case, an address, or [`LOOPBACK`].
    pub host: String,
    pub port: u16,
}

impl Target {
    /// Gives every spelling of a host the same form.
    pub fn new(host: &str, port: u16) -> Self {
        let host = host.trim_matches(['[', ']']).trim_end_matches('.').to_lowercase();
        match address_in(&host) {
            Some(address) if address.is_loopback() || address.is_unspecified() => Self { host: LOOPBACK.into(), port },
            Some(address) => Self { host: address.to_string(), port },
            None if host.ends_with(".localhost") => Self { host: LOOPBACK.into(), port },
            None => Self { host, port },
        }
    }

    /// Whether it can only mean one host. A URL may also have `*.com`, which a saved answer would turn into a pattern.
    pub fn is_plain(&self) -> bool {
        let is_plain_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        let is_name = self.host.split('.').all(|label| !label.is_empty() && label.bytes().all(is_plain_byte));
        // What ends in a number and is no address, such as `0xc0.09`, is a name to some readers and not to others.
        (is_name && url::Host::parse(&self.host).is_ok()) || self.host.parse::<IpAddr>().is_ok()
    }
}

/// The C library and proxies also take `0x7f.1` and `2130706433` for addresses.
fn address_in(host: &str) -> Option<IpAddr> {
    if let Ok(address) = host.parse::<IpAddr>() {
        return Some(address.to_canonical());
    }
    if !host.starts_with(|first: char| first.is_ascii_digit()) {
        return None;
    }
    match url::Host::parse(host) {
        Ok(url::Host::Ipv4(address)) => Some(address.into()),
        _ => None,
    }
}

/// Whether an address leads to this machine or to its cloud's metadata, wherever its name seems to lead.
pub fn is_near(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => address.is_loopback() || address.is_unspecified() || address.is_link_local(),
        IpAddr::V6(address) => address.is_loopback() || address.is_unspecified() || address.is_unicast_link_local(),
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if self.host.contains(':') {
            write!(formatter, "[{}]:{}", self.host, self.port)
        } else {
            write!(formatter, "{}:{}", self.host, self.port)
        }
    }
}

/// What a holder asks the server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Question {
    Connect {
        member: Member,
        target: Target,
    },
    /// Whether this port of the host's loopback may be taken.
    Publish(u16),
    /// The server writes the file before it says yes.
    WriteConfig {
        member: Member,
        path: PathBuf,
        text: String,
    },
    /// The server deletes the file before it says yes.
    Release(PathBuf),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    No,
    Yes,
    /// Yes, through the person's proxy.
    Via(Upstream),
    /// The target is the person's proxy, so the holder answers in its place.
    ServeAsProxy,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Upstream {
    pub address: Target,
    /// The value of `Proxy-Authorization`.
    pub login: Option<String>,
}

/// What works on this machine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Mechanisms {
    /// Any connection is seen, and git can change its config. Without this, only programs that obey a proxy get out.
    pub sees_calls: bool,
    /// Overlays can be mounted. Only a trial finds that out.
    pub has_layers: bool,
    /// Where commands reach the holder's HTTP proxy on their loopback.
    pub proxy_port: Option<u16>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Published {
    pub inside: u16,
    pub on_host: u16,
}

/// All that the server has to know. It is sent whole after each change, so a new server needs nothing from the last.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    /// This is set when there is no sandbox, and the holder is about to leave.
    pub failure: Option<String>,
    pub mechanisms: Mechanisms,
    /// Each open question has the number by which it is answered.
    pub questions: Vec<(u64, Question)>,
    pub ports: Vec<Published>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    /// The server's first line.
    Follow,
    Answer(u64, Answer),
    /// A command is about to join, so the holder must not leave for being idle.
    Stay,
    /// The guarded files are now these, also for commands that already run.
    Guard(Vec<Guarded>),
    /// Ends every process in the sandbox.
    Quit,
    /// A command's first line. The reply is a line with an error or null, and the namespaces beside it.
    Join {
        member: Member,
        view: View,
    },
    /// Another holder's first line. The reply is the same, with the namespaces that hold the layers.
    Share,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_the_loopback_is_one_target() {
        for host in ["LocalHost.", "127.0.0.1", "127.9.9.9", "[::1]", "0.0.0.0", "::ffff:127.0.0.1", "app.localhost"] {
            assert_eq!(Target::new(host, 80).host, LOOPBACK, "{host}");
        }
        assert_eq!(Target::new("API.Example.com.", 1).to_string(), "api.example.com:1");
        assert_eq!(Target::new("[2001:db8::1]", 1).to_string(), "[2001:db8::1]:1");
    }
}
