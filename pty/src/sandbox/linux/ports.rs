//! Publishing the sandbox's listeners on the host's loopback.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::rc::Rc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use ws_sys::linux_sandbox::listeners::Listing;
use ws_sys::linux_sandbox::network::Claim;
use ws_sys::sockets::relay;

use super::{PROXY_PORT, Sandbox};
use crate::resident;
use crate::sandbox::holder::{Server, spawn_connection};
use crate::sandbox::{Answer, Published, Question};

/// `listen` is heard of before the kernel has made it. And a test suite's listeners are often gone by then.
const SETTLING: Duration = Duration::from_millis(30);
/// Nothing announces that a listener has closed.
const LOOK_INTERVAL: Duration = Duration::from_secs(1);
const MAX_PUBLISHED: usize = 64;
const MAX_TRIES: usize = 10;

#[derive(Default)]
pub struct Ports {
    /// This tells what listens inside.
    listing: OnceCell<Listing>,
    /// The address of each port that was listened on at the last look.
    listening: RefCell<BTreeMap<u16, SocketAddr>>,
    look: Notify,
}

/// Dropping a publication closes the host's listeners.
struct Publication {
    on_host: u16,
    _accepting: JoinSet<()>,
    _claim: Claim,
}

/// A holder claims this name for each port that it has taken, so that others can tell it from a service of the person's.
fn claim_name(port: u16) -> String {
    format!("ws-published-{port}")
}

pub fn is_published(port: u16) -> bool {
    Claim::exists(&claim_name(port))
}

fn unpublished_name(port: u16) -> String {
    format!("ws-unpublished-{port}")
}

/// While this is held inside a sandbox, the port is a program's own business, and is not published.
pub fn keep_unpublished(port: u16) -> Option<Claim> {
    Claim::new(&unpublished_name(port)).ok()
}

impl Ports {
    pub fn look_soon(&self) {
        self.look.notify_one();
    }
}

impl Sandbox {
    /// Where `listen` is not seen, only looking finds a server.
    pub(super) fn note_member(&self) {
        if !self.mechanisms.sees_calls {
            self.ports.look_soon();
        }
    }

    fn look_for_listeners(&self) -> io::Result<()> {
        let listing = match self.ports.listing.get() {
            Some(listing) => listing,
            None => {
                let opened = self.own.inside(Listing::open)?;
                self.ports.listing.get_or_init(|| opened)
            }
        };
        let mut listening = BTreeMap::new();
        for address in listing.addresses()? {
            if address.port() != PROXY_PORT {
                // IPv4 is listed first, and wins.
                listening.entry(address.port()).or_insert(address);
            }
        }
        self.ports.listening.replace(listening);
        Ok(())
    }

    /// With no way to look, nothing is published.
    fn update_listeners(&self) {
        if let Err(error) = self.look_for_listeners() {
            tracing::debug!(%error, "cannot list the sandbox's listeners");
        }
    }

    pub(super) fn listens_on(&self, port: u16) -> bool {
        let is_known = || self.ports.listening.borrow().contains_key(&port);
        if !is_known() {
            self.update_listeners();
        }
        is_known()
    }

    async fn connect_inside(&self, port: u16) -> io::Result<TcpStream> {
        let mut address = *self.ports.listening.borrow().get(&port).ok_or(io::ErrorKind::ConnectionRefused)?;
        match address.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
            _ => {}
        }
        let socket = self.own.inside(if address.is_ipv4() { TcpSocket::new_v4 } else { TcpSocket::new_v6 })?;
        socket.connect(address).await
    }
}

pub async fn publish(sandbox: Rc<Sandbox>, server: Rc<Server>) {
    let mut published = BTreeMap::<u16, Publication>::new();
    loop {
        let must_poll =
            !sandbox.ports.listening.borrow().is_empty() || (!sandbox.mechanisms.sees_calls && server.has_members());
        let patience = if must_poll { LOOK_INTERVAL } else { Duration::MAX };
        if tokio::time::timeout(patience, sandbox.ports.look.notified()).await.is_ok() {
            tokio::time::sleep(SETTLING).await;
        }
        sandbox.update_listeners();
        let listening: Vec<u16> = sandbox.ports.listening.borrow().keys().copied().collect();
        published.retain(|port, _| listening.contains(port));
        for port in listening {
            if !published.contains_key(&port)
                && published.len() < MAX_PUBLISHED
                && !sandbox.own.inside(move || Ok(Claim::exists(&unpublished_name(port)))).unwrap_or_default()
                && let Some(publication) = publish_one(&sandbox, &server, port).await
            {
                published.insert(port, publication);
            }
        }
        let ports: Vec<Published> =
            published.iter().map(|(port, it)| Published { inside: *port, on_host: it.on_host }).collect();
        if server.status.borrow().ports != ports {
            server.status.send_modify(|status| status.ports = ports);
        }
    }
}

/// Publishes a port under its own number where that is free and not set aside, and otherwise under one that the kernel picks.
async fn publish_one(sandbox: &Rc<Sandbox>, server: &Server, port: u16) -> Option<Publication> {
    let mut wanted = port;
    for _ in 0..MAX_TRIES {
        if server.ask(Question::Publish(wanted)).await == Answer::Yes {
            match listen_on_host(sandbox, port, wanted).await {
                Ok(publication) => return Some(publication),
                Err(error) => tracing::debug!(%error, port = wanted, "cannot take a port of the host's"),
            }
        }
        wanted = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).ok()?.local_addr().ok()?.port();
    }
    None
}

async fn listen_on_host(sandbox: &Rc<Sandbox>, port: u16, on_host: u16) -> io::Result<Publication> {
    let claim = Claim::new(&claim_name(on_host))?;
    let mut listeners = vec![TcpListener::bind((Ipv4Addr::LOCALHOST, on_host)).await?];
    // `localhost` can mean either, so a port that somebody has on just one of them is taken.
    match TcpListener::bind((Ipv6Addr::LOCALHOST, on_host)).await {
        Err(error) if error.kind() == io::ErrorKind::AddrInUse => return Err(error),
        Err(error) => tracing::debug!(%error, "the host has no IPv6 loopback"),
        Ok(listener) => listeners.push(listener),
    }
    let mut accepting = JoinSet::new();
    for listener in listeners {
        accepting.spawn_local(forward(sandbox.clone(), listener, port));
    }
    Ok(Publication { on_host, _accepting: accepting, _claim: claim })
}

async fn forward(sandbox: Rc<Sandbox>, listener: TcpListener, port: u16) {
    loop {
        let sandbox = sandbox.clone();
        match listener.accept().await {
            Ok((visitor, _)) => {
                spawn_connection(async move { relay(visitor, sandbox.connect_inside(port).await?).await })
            }
            Err(error) => resident::pause_after_failed_accept(error).await,
        }
    }
}
