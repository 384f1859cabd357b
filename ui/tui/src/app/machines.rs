//! The machines that this screen shows: this one, and the hosts.

use ws_agent::Machine;
use ws_mux::config::Config;
use ws_mux::paths::Paths;
use ws_mux::protocol::Origin;
use ws_mux::view::SessionView;

use super::App;
use crate::text;

pub const HERE: Machine = Machine(0);

pub struct Link {
    pub paths: Paths,
    /// Why there is no connection. What is shown of the machine is then stale.
    pub trouble: Option<String>,
    /// Goes up with each connection after a lost one.
    pub generation: u64,
    /// The news of its fleet starts afresh with each connection.
    pub has_fleet: bool,
    far_origin: Option<Origin>,
}

impl Link {
    /// With the one that `paths` means.
    pub fn all(paths: &Paths, _config: &Config) -> (Vec<Self>, Machine) {
        let others = Config::named_hosts(paths)
            .unwrap_or_default()
            .into_iter()
            .filter(|host| paths.remote.as_ref().is_none_or(|it| it.name != host.name));
        let hosts = [None].into_iter().chain(paths.remote.clone().into_iter().chain(others).map(Some));
        let link =
            |host| Self { paths: paths.on(host), trouble: None, generation: 0, has_fleet: false, far_origin: None };
        (hosts.map(link).collect(), Machine(usize::from(paths.remote.is_some())))
    }

    pub fn name(&self) -> &str {
        self.paths.remote.as_ref().map_or("here", |host| &host.name)
    }
}

impl App {
    pub fn link(&self, machine: Machine) -> &Link {
        &self.links[machine.0]
    }

    pub fn machines(&self) -> impl Iterator<Item = Machine> + use<> {
        (0..self.links.len()).map(Machine)
    }

    /// Where a message would go.
    pub fn machine(&self) -> Machine {
        self.configured_session().map_or(self.chosen_machine, |session| session.machine())
    }

    /// Whether the files that a message could name are this machine's.
    pub fn is_here(&self) -> bool {
        self.machine() == HERE
    }

    pub fn is_stale(&self, machine: Machine) -> bool {
        machine != HERE && self.link(machine).trouble.is_some()
    }

    pub fn origin_on(&self, machine: Machine) -> &Origin {
        self.link(machine).far_origin.as_ref().unwrap_or(&self.origin)
    }

    /// As `host:~/folder`.
    pub fn place(&self, machine: Machine, folder: &std::path::Path) -> String {
        let host = if machine == HERE { String::new() } else { format!("{}:", self.link(machine).name()) };
        host + &text::folder(folder, self.origin_on(machine).env.get("HOME"))
    }

    pub fn place_of(&self, session: &SessionView) -> String {
        self.place(session.id.machine(), &session.cwd)
    }

    pub(super) fn link_came_up(&mut self, machine: Machine, far_origin: Option<Origin>) {
        let link = &mut self.links[machine.0];
        (link.far_origin, link.has_fleet) = (far_origin, false);
        if link.trouble.take().is_some() {
            link.generation += 1;
            self.subscribe(machine);
        }
    }

    pub(super) fn link_went_down(&mut self, machine: Machine, why: String) {
        if machine != HERE && machine == self.chosen_machine && !self.is_ready() {
            self.farewell = Some(Err(anyhow::anyhow!("{why}")));
        }
        self.links[machine.0].trouble = Some(why);
    }
}
