//! The sandbox on Linux: namespaces that bubblewrap makes and the holder keeps.

mod calls;
mod command;
mod descriptors;
mod guarding;
mod joining;
mod layers;
mod listeners;
mod names;
mod namespaces;
mod ports;
mod reaper;
mod seccomp;
mod splice;

use std::cell::RefCell;
use std::io;
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::rc::Rc;

use anyhow::Result;
use tokio::net::UnixStream;
use tokio::task::spawn_local;

pub use self::command::set_apart;
use self::guarding::Guarding;
pub use self::joining::{Joined, run_joined};
use self::names::Names;
pub use self::namespaces::run_first_process;
use self::namespaces::{Namespaces, SharedNamespaces};
use self::ports::Ports;
pub use self::reaper::Reaper;
pub use self::splice::relay;
use super::holder::dial::Dialler;
use super::holder::{Server, proxy};
use super::{Mechanisms, Member, Network, Order, Spec, View};

/// Below the range of ports that the kernel hands out, and one that no usual server wants.
const PROXY_PORT: u16 = 29128;
/// Views that no command uses are kept up to this many, since making one takes as long as ten commands.
const MAX_IDLE_VIEWS: usize = 4;

pub struct Sandbox {
    spec: Spec,
    shared: SharedNamespaces,
    own: Namespaces,
    mechanisms: Mechanisms,
    /// The latest last.
    views: RefCell<Vec<Rc<MountedView>>>,
    guarding: Guarding,
    names: Names,
    ports: Ports,
}

struct MountedView {
    mounts: Vec<String>,
    stamp: u64,
    is_guarded: bool,
    namespace: OwnedFd,
    root: OwnedFd,
}

impl Sandbox {
    /// The process must have one thread.
    pub fn make(spec: &Spec, socket: &Path) -> Result<Self> {
        let shared = SharedNamespaces::enter(spec, socket)?;
        let own = Namespaces::make(spec)?;
        let mechanisms = Mechanisms {
            sees_calls: seccomp::is_available() && listeners::on_host().is_ok(),
            has_layers: spec.is_trial && layers::try_one(&spec.shared).is_ok(),
            proxy_port: (spec.network == Network::Listed).then_some(PROXY_PORT),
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
        let (resolver, listener) = self.own.inside(|| {
            names::add_second_address()?;
            Ok((UdpSocket::bind((Ipv4Addr::LOCALHOST, 53))?, TcpListener::bind((Ipv4Addr::LOCALHOST, PROXY_PORT))?))
        })?;
        resolver.set_nonblocking(true)?;
        listener.set_nonblocking(true)?;
        spawn_local(names::answer_queries(self.clone(), tokio::net::UdpSocket::from_std(resolver)?));
        spawn_local(ports::publish(self.clone(), server.clone()));
        // Only what is not seen as it connects arrives here, so nothing says whose it is.
        let unknown = Member { name: String::new(), is_agent: !self.mechanisms.sees_calls };
        let server = server.clone();
        let dialler = move || Dialler::new(server.clone(), unknown.clone());
        spawn_local(proxy::listen(tokio::net::TcpListener::from_std(listener)?, dialler));
        Ok(())
    }

    /// For a command, this lasts until its keeper has gone.
    pub(super) async fn admit(
        self: &Rc<Self>,
        order: Order,
        stream: &UnixStream,
        server: &Rc<Server>,
    ) -> io::Result<()> {
        let Order::Join { member, view } = order else {
            return descriptors::send(stream, &None::<String>, &self.shared.descriptors());
        };
        let mounted = match self.mount(&view) {
            Ok(mounted) => mounted,
            Err(error) => return descriptors::send(stream, &Some(format!("{error:#}")), &[]),
        };
        let mut handed = vec![mounted.root.as_fd(), mounted.namespace.as_fd()];
        handed.extend(self.own.descriptors());
        descriptors::send(stream, &None::<String>, &handed)?;
        self.note_member();
        while let Some(mut received) = descriptors::receive_later(stream).await? {
            if let Some(calls) = received.pop() {
                spawn_local(calls::serve(self.clone(), server.clone(), member.clone(), calls));
            }
        }
        self.ports.look_soon();
        Ok(())
    }

    fn mount(self: &Rc<Self>, view: &View) -> Result<Rc<MountedView>> {
        layers::show(&self.spec.shared, &view.layers)?;
        let is_guarded = view.guarded.is_some();
        let is_same =
            |it: &Rc<MountedView>| (&it.mounts, it.stamp, it.is_guarded) == (&view.mounts, view.stamp, is_guarded);
        let known = self.views.borrow_mut().extract_if(.., |known| is_same(known)).next();
        let mounted = match known {
            Some(known) => known,
            None => {
                let (namespace, root) = self.own.mount(&self.spec, &view.mounts)?;
                Rc::new(MountedView { mounts: view.mounts.clone(), stamp: view.stamp, is_guarded, namespace, root })
            }
        };
        {
            let mut views = self.views.borrow_mut();
            views.push(mounted.clone());
            let recent = views.len().saturating_sub(MAX_IDLE_VIEWS);
            views.extract_if(..recent, |old| Rc::strong_count(old) == 1).for_each(drop);
        }
        if let Some(files) = &view.guarded {
            self.guard(files)?;
        }
        Ok(mounted)
    }

    /// Returns once no process in it lives.
    pub fn end(&self) {
        self.own.end();
        self.shared.leave();
    }
}
