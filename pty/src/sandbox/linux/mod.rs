//! The sandbox on Linux: namespaces that bubblewrap makes and the holder keeps.
//!
//! There are three levels. A project's sandboxes share some namespaces, each sandbox has its own below those, and each
//! view has a mount namespace.

mod bubblewrap;
mod calls;
mod guarding;
mod joining;
mod layers;
mod names;
mod namespaces;
mod ports;
mod resolver;
mod shared;

use std::cell::RefCell;
use std::fs::File;
use std::io;
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::path::Path;
use std::rc::Rc;

use anyhow::Result;
use tokio::task::spawn_local;
pub use ws_sys::linux_sandbox::joining::Joined;
pub use ws_sys::linux_sandbox::reaper::Reaper;

pub use self::ports::keep_unpublished;
use ws_sys::linux_sandbox::{descriptors, listeners, seccomp};
use ws_sys::sockets::WriteHalf;

use self::guarding::Guarding;
pub use self::joining::{join, run_joined};
use self::names::Names;
pub use self::namespaces::run_first_process;
use self::namespaces::{Mounts, Namespaces};
use self::ports::Ports;
use self::shared::SharedNamespaces;
use super::holder::dial::Dialler;
use super::holder::{Server, proxy};
use super::{Mechanisms, Member, Network, Order, Spec, View};
use crate::{logging, wire};

const DNS_PORT: u16 = 53;
/// This is below the range of ports that the kernel hands out, and no usual server wants it.
const PROXY_PORT: u16 = 29128;
/// Views that no command uses are kept up to this many, since making one takes as long as ten commands.
const MAX_IDLE_VIEWS: usize = 4;

pub struct Sandbox {
    spec: Spec,
    shared: SharedNamespaces,
    own: Namespaces,
    mechanisms: Mechanisms,
    /// The view that was used last comes last.
    views: RefCell<Vec<Rc<MountedView>>>,
    guarding: Guarding,
    names: Names,
    ports: Ports,
}

struct MountedView {
    /// The options of bubblewrap's that the view was made with.
    options: Vec<String>,
    stamp: u64,
    is_guarded: bool,
    mounts: Mounts,
}

impl MountedView {
    fn shows(&self, view: &View) -> bool {
        self.options == view.mounts && self.stamp == view.stamp && self.is_guarded == view.guarded.is_some()
    }
}

/// The reply to a command or to another holder is a failure or null, with files beside it.
fn grant(connection: &WriteHalf, files: &[&File]) -> io::Result<()> {
    descriptors::send(connection, &wire::to_line(&None::<String>)?, files)
}

fn refuse(connection: &WriteHalf, error: &anyhow::Error) -> io::Result<()> {
    descriptors::send(connection, &wire::to_line(&format!("{error:#}"))?, &[])
}

impl Sandbox {
    /// The process must have one thread.
    pub fn make(spec: &Spec, socket: &Path) -> Result<Self> {
        let shared = SharedNamespaces::enter(spec, socket)?;
        let own = Namespaces::make(spec)?;
        let mechanisms = Mechanisms {
            sees_calls: seccomp::is_available() && listeners::on_host().is_ok(),
            has_layers: spec.is_trial && layers::try_one(&spec.shared).is_ok(),
            proxy_port: if spec.network == Network::Listed { Some(PROXY_PORT) } else { None },
        };
        Ok(Self {
            spec: spec.clone(),
            shared,
            own,
            mechanisms,
            views: RefCell::default(),
            guarding: Guarding::default(),
            names: Names::default(),
            ports: Ports::default(),
        })
    }

    /// Starts what serves the sandbox for as long as it lasts.
    pub(super) fn open(self: &Rc<Self>, server: &Rc<Server>) -> Result<()> {
        server.status.send_modify(|status| status.mechanisms = self.mechanisms.clone());
        if self.spec.network != Network::Listed {
            return Ok(());
        }
        self.own.inside(resolver::add_second_address)?;
        let resolver = self.own.inside(|| UdpSocket::bind((Ipv4Addr::LOCALHOST, DNS_PORT)))?;
        let listener = self.own.inside(|| TcpListener::bind((Ipv4Addr::LOCALHOST, PROXY_PORT)))?;
        resolver.set_nonblocking(true)?;
        listener.set_nonblocking(true)?;
        spawn_local(resolver::answer_queries(self.clone(), tokio::net::UdpSocket::from_std(resolver)?));
        spawn_local(ports::publish(self.clone(), server.clone()));
        // Only what is not seen as it connects arrives here, so nothing says whose it is.
        let unknown = Member { name: String::new(), is_agent: !self.mechanisms.sees_calls };
        let server = server.clone();
        let dialler = move || Dialler::new(server.clone(), unknown.clone());
        spawn_local(proxy::listen(tokio::net::TcpListener::from_std(listener)?, dialler));
        Ok(())
    }

    /// Hands namespaces to a command or to another holder. For a command, this lasts until its keeper has gone.
    pub(super) async fn admit(
        self: &Rc<Self>,
        order: Order,
        connection: &WriteHalf,
        server: &Rc<Server>,
    ) -> io::Result<()> {
        let Order::Join { member, view } = order else { return grant(connection, &self.shared.files()) };
        let mounted = match self.mount(&view) {
            Ok(mounted) => mounted,
            Err(error) => {
                tracing::warn!(error = %logging::system_error(&error), "cannot mount a command's view");
                return refuse(connection, &error);
            }
        };
        let mut handed = vec![&mounted.mounts.root, &mounted.mounts.namespace];
        handed.extend(self.own.files());
        grant(connection, &handed)?;
        self.note_member();
        while let Some(mut message) = descriptors::receive(connection).await? {
            if let Some(calls) = message.files.pop() {
                spawn_local(calls::serve(self.clone(), server.clone(), member.clone(), calls));
            }
        }
        self.ports.look_soon();
        Ok(())
    }

    fn mount(self: &Rc<Self>, view: &View) -> Result<Rc<MountedView>> {
        layers::show(&self.spec.shared, &view.layers)?;
        let known = self.views.borrow_mut().extract_if(.., |known| known.shows(view)).next();
        let mounted = match known {
            Some(known) => known,
            None => Rc::new(MountedView {
                options: view.mounts.clone(),
                stamp: view.stamp,
                is_guarded: view.guarded.is_some(),
                mounts: self.own.mount(&self.spec, &view.mounts)?,
            }),
        };
        self.remember(mounted.clone());
        if let Some(files) = &view.guarded {
            self.guard(files)?;
        }
        Ok(mounted)
    }

    /// Keeps `latest`, and lets go of older views that no command uses.
    fn remember(&self, latest: Rc<MountedView>) {
        let mut views = self.views.borrow_mut();
        views.push(latest);
        let first_recent = views.len().saturating_sub(MAX_IDLE_VIEWS);
        let recent = views.split_off(first_recent);
        views.retain(|old| Rc::strong_count(old) > 1);
        views.extend(recent);
    }

    /// Returns once no process in the sandbox lives.
    pub fn end(&self) -> io::Result<()> {
        let ended = self.own.end();
        self.shared.leave();
        ended
    }
}
