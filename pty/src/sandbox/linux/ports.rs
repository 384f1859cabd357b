//! Publishing the sandbox's listeners on the host's loopback.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{self, UnixDatagram};
use std::rc::Rc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Notify;
use tokio::task::{JoinSet, spawn_local};

use super::{PROXY_PORT, Sandbox, listeners, relay};
use crate::sandbox::holder::Server;
use crate::sandbox::{Answer, Published, Question};

/// `listen` is heard of before the kernel has made it. And a test suite's listeners are often gone by then.
const SETTLING: Duration = Duration::from_millis(30);
/// Nothing announces that a listener has closed.
const LOOK_INTERVAL: Duration = Duration::from_secs(1);
const MAX_PUBLISHED: usize = 64;
const MAX_TRIES: usize = 10;

#[derive(Default)]
pub struct Ports {
    /// Tells what listens inside.
    listing: OnceCell<OwnedFd>,
    /// By port, as last seen.
    listening: RefCell<BTreeMap<u16, SocketAddr>>,
    look: Notify,
}

/// Dropping it closes the host's listeners.
struct Publication {
    on_host: u16,
    _accepting: JoinSet<()>,
    _sign: UnixDatagram,
}

/// A holder binds this name for each port that it has taken, so that others can tell it from a service of the person's.
fn sign_of(port: u16) -> io::Result<net::SocketAddr> {
    net::SocketAddr::from_abstract_name(format!("ws-published-{port}"))
}

pub fn is_published(port: u16) -> bool {
    UnixDatagram::unbound().and_then(|socket| socket.connect_addr(&sign_of(port)?)).is_ok()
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
                let opened = self.own.inside(listeners::open)?;
                self.ports.listing.get_or_init(|| opened)
            }
        };
        let found = listeners::list(listing)?.into_iter().filter(|address| address.port() != PROXY_PORT);
        // IPv4 is listed first, and wins.
        self.ports.listening.replace(found.rev().map(|address| (address.port(), address)).collect());
        Ok(())
    }

    pub(super) fn listens_on(&self, port: u16) -> bool {
        let is_known = || self.ports.listening.borrow().contains_key(&port);
        is_known() || self.look_for_listeners().is_ok() && is_known()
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
            !sandbox.ports.listening.borrow().is_empty() || !sandbox.mechanisms.sees_calls && server.has_members();
        let patience = if must_poll { LOOK_INTERVAL } else { Duration::MAX };
        if tokio::time::timeout(patience, sandbox.ports.look.notified()).await.is_ok() {
            tokio::time::sleep(SETTLING).await;
        }
        // With no way to look, nothing is published.
        _ = sandbox.look_for_listeners();
        let listening: Vec<u16> = sandbox.ports.listening.borrow().keys().copied().collect();
        published.retain(|port, _| listening.contains(port));
        for port in listening {
            if !published.contains_key(&port) && published.len() < MAX_PUBLISHED {
                published.extend(publish_one(&sandbox, &server, port).await.map(|publication| (port, publication)));
            }
        }
        let ports = published.iter().map(|(port, it)| Published { inside: *port, on_host: it.on_host }).collect();
        server.status.send_if_modified(|status| std::mem::replace(&mut status.ports, ports) != status.ports);
    }
}

/// Under its own number where that is free and not set aside, and otherwise under one that the kernel picks.
async fn publish_one(sandbox: &Rc<Sandbox>, server: &Server, port: u16) -> Option<Publication> {
    let mut wanted = port;
    for _ in 0..MAX_TRIES {
        if server.ask(Question::Publish(wanted)).await == Answer::Yes
            && let Ok(publication) = listen_on_host(sandbox, port, wanted).await
        {
            return Some(publication);
        }
        wanted = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).ok()?.local_addr().ok()?.port();
    }
    None
}

async fn listen_on_host(sandbox: &Rc<Sandbox>, port: u16, on_host: u16) -> io::Result<Publication> {
    let sign = UnixDatagram::bind_addr(&sign_of(on_host)?)?;
    let mut listeners = vec![TcpListener::bind((Ipv4Addr::LOCALHOST, on_host)).await?];
    // `localhost` can mean either, so a port that somebody has on just one of them is taken.
    match TcpListener::bind((Ipv6Addr::LOCALHOST, on_host)).await {
        Err(error) if error.kind() == io::ErrorKind::AddrInUse => return Err(error),
        bound => listeners.extend(bound),
    }
    let mut accepting = JoinSet::new();
    for listener in listeners {
        accepting.spawn_local(forward(sandbox.clone(), listener, port));
    }
    Ok(Publication { on_host, _accepting: accepting, _sign: sign })
}

async fn forward(sandbox: Rc<Sandbox>, listener: TcpListener, port: u16) {
    loop {
        let sandbox = sandbox.clone();
        match listener.accept().await {
            Ok((visitor, _)) => {
                drop(spawn_local(async move { relay(visitor, sandbox.connect_inside(port).await?).await }))
            }
            // Out of descriptors, most likely; some may be free in a moment.
            Err(_) => tokio::time::sleep(SETTLING).await,
        }
    }
}
