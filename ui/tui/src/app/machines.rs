//! The machines that this screen shows, which are this one and the hosts, and the state of each one's server.

use std::path::Path;

use ws_api::Machine;
use ws_api::session::SessionView;
use ws_client::config::ClientConfig;
use ws_client::{Origin, Paths};

use super::App;
use super::sessions::OlderSessions;
use crate::text;

pub const HERE: Machine = Machine(0);

/// What the screen knows of one machine's server.
pub struct ServerState {
    pub paths: Paths,
    /// While there is no connection, what is shown of the machine is stale.
    pub why_disconnected: Option<String>,
    /// How many times the connection has come back after it was lost.
    pub reconnects: u64,
    /// The server has sent its sessions at least once.
    pub(super) has_sent_sessions: bool,
    pub(super) older_sessions: OlderSessions,
    /// On a host, the folder and the variables of the login there.
    far_origin: Option<Origin>,
}

impl ServerState {
    /// This machine comes first. The host that `paths` names, if it names one, comes second.
    pub fn all(paths: &Paths, config: &ClientConfig) -> Vec<Self> {
        let mut servers = vec![Self::new(paths.on(None))];
        if paths.remote.is_some() {
            servers.push(Self::new(paths.clone()));
        }
        for host in config.hosts() {
            if paths.remote.as_ref().is_none_or(|named| named.name != host.name) {
                servers.push(Self::new(paths.on(Some(host))));
            }
        }
        servers
    }

    fn new(paths: Paths) -> Self {
        Self {
            paths,
            why_disconnected: None,
            reconnects: 0,
            has_sent_sessions: false,
            older_sessions: OlderSessions::None,
            far_origin: None,
        }
    }

    pub fn name(&self) -> &str {
        self.paths.remote.as_ref().map_or("here", |host| &host.name)
    }
}

impl App {
    pub fn server(&self, machine: Machine) -> &ServerState {
        &self.servers[machine.0]
    }

    pub fn machines(&self) -> impl Iterator<Item = Machine> + use<> {
        (0..self.servers.len()).map(Machine)
    }

    /// The machine that a message would go to.
    pub fn machine(&self) -> Machine {
        self.recipient_id().map_or(self.chosen_machine, |session| session.machine())
    }

    /// Whether the files that a message could name are this machine's.
    pub fn is_here(&self) -> bool {
        self.machine() == HERE
    }

    pub fn is_stale(&self, machine: Machine) -> bool {
        machine != HERE && self.server(machine).why_disconnected.is_some()
    }

    pub fn origin_on(&self, machine: Machine) -> &Origin {
        self.server(machine).far_origin.as_ref().unwrap_or(&self.origin)
    }

    /// Names a folder as `host:~/folder`.
    pub fn place(&self, machine: Machine, folder: &Path) -> String {
        let folder = text::folder(folder, self.origin_on(machine).env.get("HOME"));
        if machine == HERE { folder } else { format!("{}:{folder}", self.server(machine).name()) }
    }

    pub fn place_of(&self, session: &SessionView) -> String {
        // A worktree's own folder is in the state folder, and means nothing to a person.
        let folder = session.project.as_ref().filter(|_| session.branch.is_some()).unwrap_or(&session.cwd);
        self.place(session.id.machine(), folder)
    }

    pub(super) fn on_connected(&mut self, machine: Machine, far_origin: Option<Origin>) {
        if self.is_opening() {
            // The first calls are on their way by now, so this is done while the server works on them.
            self.load_keymap();
        }
        let server = &mut self.servers[machine.0];
        server.far_origin = far_origin;
        if server.why_disconnected.take().is_some() {
            server.reconnects += 1;
            self.subscribe(machine);
        }
    }

    pub(super) fn on_disconnected(&mut self, machine: Machine, why: String) {
        if machine != HERE && machine == self.chosen_machine && !self.is_ready() {
            self.exit_message = Some(Err(anyhow::anyhow!("{why}")));
        }
        self.servers[machine.0].why_disconnected = Some(why);
    }
}
