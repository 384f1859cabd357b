//! What the holder does with a command's `connect`, `listen`, `rename` and `unlink`.

use std::fs::File;
use std::io::{self, Read};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use tokio::net::TcpStream;
use tokio::task::spawn_local;
use ws_sys::files;
use ws_sys::linux_sandbox::listeners;
use ws_sys::linux_sandbox::network::{self, BorrowedSocket};
use ws_sys::linux_sandbox::seccomp::{Call, Caller, Calls, Failure, Reply};
use ws_sys::sockets::relay;

use super::{PROXY_PORT, Sandbox, ports};
use crate::sandbox::holder::dial::Dialler;
use crate::sandbox::holder::{Server, proxy, spawn_connection};
use crate::sandbox::{Answer, GuardedKind, LOOPBACK, Member, Network, Question, Target};

/// A program with one thread does nothing else while its `connect` waits. So only a failure that comes this soon is
/// reported by the call, and a later one closes the connection.
const DIAL_PATIENCE: Duration = Duration::from_millis(20);
/// How often a call that waits for a person is checked for still being there.
const RECHECK: Duration = Duration::from_millis(250);
const MAX_CONFIG_BYTES: u64 = 1 << 20;

/// Handles one member's calls. A handler that gives `None` leaves its call to the kernel.
struct Handler {
    sandbox: Rc<Sandbox>,
    server: Rc<Server>,
    member: Member,
    calls: Calls,
    for_agent: Dialler,
    for_commands: Dialler,
}

/// Serves one member until none of its processes is left.
pub async fn serve(sandbox: Rc<Sandbox>, server: Rc<Server>, member: Member, descriptor: File) {
    let calls = match Calls::new(descriptor) {
        Ok(calls) => calls,
        Err(error) => {
            tracing::warn!(%error, "cannot hear a command's calls");
            return;
        }
    };
    let handler = Rc::new(Handler {
        for_agent: Dialler::new(server.clone(), member.clone()),
        for_commands: Dialler::new(server.clone(), Member { is_agent: false, ..member.clone() }),
        sandbox,
        server,
        member,
        calls,
    });
    while let Some((caller, call)) = handler.calls.next().await {
        let handler = handler.clone();
        spawn_local(async move {
            let reply = match call {
                Call::Connect { descriptor, address, length } => {
                    handler.connect(&caller, descriptor, address, length).await
                }
                Call::Rename { from, to } => handler.rename(&caller, from, to).await,
                Call::Unlink { path } => handler.unlink(&caller, path).await,
                Call::Listen => {
                    handler.sandbox.ports.look_soon();
                    None
                }
            };
            handler.calls.reply(&caller, reply.unwrap_or(Reply::GoOn));
        });
    }
}

impl Handler {
    /// `None` when the caller stops waiting, or `is_moot` holds, before there is an answer.
    async fn while_waiting<T>(
        &self,
        caller: &Caller,
        answer: impl Future<Output = T>,
        is_moot: impl Fn() -> bool,
    ) -> Option<T> {
        let mut answer = std::pin::pin!(answer);
        loop {
            match tokio::time::timeout(RECHECK, &mut answer).await {
                Ok(answer) if self.calls.is_waiting(caller) => return Some(answer),
                Ok(_) => return None,
                Err(_) if !self.calls.is_waiting(caller) || is_moot() => return None,
                Err(_) => {}
            }
        }
    }

    async fn connect(&self, caller: &Caller, descriptor: i32, address: u64, length: u64) -> Option<Reply> {
        let address = caller.read_socket_address(address, length)?;
        let sandbox = &self.sandbox;
        let target = sandbox.names.target_of(address)?;
        let is_local = target.host == LOOPBACK;
        let is_for_proxy = is_local && target.port == PROXY_PORT;
        let is_served_inside = || is_local && !is_for_proxy && sandbox.listens_on(target.port);
        if sandbox.spec.network != Network::Listed || is_served_inside() {
            return None;
        }
        let socket = caller.borrow_socket(descriptor)?;
        if !socket.is_stream() {
            return None;
        }
        if socket.is_connected() {
            return Some(Reply::Done);
        }
        // A command that polls for its own server must find nothing, and never another session's.
        if is_local && !is_for_proxy && (!listeners::is_on_host(address) || ports::is_published(target.port)) {
            return None;
        }
        let dialler = if self.member.is_agent && !caller.is_set_apart() { &self.for_agent } else { &self.for_commands };
        let answer = if is_for_proxy {
            Answer::ServeAsProxy
        } else {
            self.while_waiting(caller, dialler.ask(&target), is_served_inside).await?
        };
        if answer == Answer::No {
            return Some(Reply::Fail(Failure::ACCESS_DENIED));
        }
        // A service may listen on just one of the loopback's addresses.
        let target = if is_local { Target { host: address.ip().to_canonical().to_string(), ..target } } else { target };
        match self.carry(&socket, address, target, answer, dialler.clone()).await {
            Ok(()) => Some(Reply::Done),
            Err(error) => Some(Reply::Fail(Failure::of_connection(&error))),
        }
    }

    /// Makes a connection that `answer` has allowed, and passes its bytes on from then on.
    async fn carry(
        &self,
        socket: &BorrowedSocket,
        address: SocketAddr,
        target: Target,
        answer: Answer,
        dialler: Dialler,
    ) -> io::Result<()> {
        if answer == Answer::ServeAsProxy {
            spawn_connection(proxy::serve(self.connect_to_holder(socket, address)?, dialler));
            return Ok(());
        }
        let mut dialling = Box::pin(async move { dialler.dial(&target, &answer).await });
        if let Ok(dialled) = tokio::time::timeout(DIAL_PATIENCE, &mut dialling).await {
            let far = dialled?;
            spawn_connection(relay(self.connect_to_holder(socket, address)?, far));
            return Ok(());
        }
        let near = self.connect_to_holder(socket, address)?;
        spawn_connection(async move {
            match dialling.await {
                Ok(far) => relay(near, far).await,
                Err(error) => {
                    network::reset(near)?;
                    Err(error)
                }
            }
        });
        Ok(())
    }

    /// Connects the caller's socket to a listener that is there just for it, and gives the other end.
    fn connect_to_holder(&self, socket: &BorrowedSocket, wanted: SocketAddr) -> io::Result<TcpStream> {
        let is_ipv6 = wanted.ip().to_canonical().is_ipv6();
        let loopback: IpAddr = if is_ipv6 { Ipv6Addr::LOCALHOST.into() } else { Ipv4Addr::LOCALHOST.into() };
        let listener = self.sandbox.own.inside(move || TcpListener::bind((loopback, 0)))?;
        let mut address = listener.local_addr()?;
        if wanted.is_ipv6() && !is_ipv6 {
            address.set_ip(Ipv4Addr::LOCALHOST.to_ipv6_mapped().into());
        }
        let near = socket.connect_to(&listener, address)?;
        near.set_nonblocking(true)?;
        TcpStream::from_std(near)
    }

    /// The guarded file of this kind that the caller means by `path`, as the host names it.
    fn guarded_file(&self, caller: &Caller, path: &Path, kind: GuardedKind) -> Option<PathBuf> {
        let guarded = self.sandbox.guarding.files.borrow();
        let mut namesakes =
            guarded.iter().filter(|file| file.kind == kind && file.path.file_name() == path.file_name());
        let meant = namesakes.find(|file| files::is_same_file(&file.path, &caller.locate(path)))?;
        Some(meant.path.clone())
    }

    /// Git writes its config as `config.lock`, and renames that. The mount would refuse, so the server is asked to write it.
    async fn rename(&self, caller: &Caller, from: u64, to: u64) -> Option<Reply> {
        let config = caller.read_path(to)?;
        let path = self.guarded_file(caller, &config, GuardedKind::GitConfig)?;
        let lock = config.with_added_extension("lock");
        if caller.read_path(from)? != lock {
            return None;
        }
        let lock = caller.locate(&lock);
        let question = Question::WriteConfig { member: self.member.clone(), path, text: read_config(&lock)? };
        if self.while_waiting(caller, self.server.ask(question), || false).await? != Answer::Yes {
            return Some(Reply::Fail(Failure::NOT_PERMITTED));
        }
        if let Err(error) = std::fs::remove_file(lock) {
            tracing::warn!(%error, "cannot remove the lock of git's config");
            return Some(Reply::Fail(Failure::IO_ERROR));
        }
        Some(Reply::Done)
    }

    /// Deleting a file from outside takes its mount out of every view. The server judges what comes in its place.
    async fn unlink(&self, caller: &Caller, path: u64) -> Option<Reply> {
        let path = self.guarded_file(caller, &caller.read_path(path)?, GuardedKind::Replaceable)?;
        self.sandbox.guarding.files.borrow_mut().retain(|file| file.path != path);
        match self.server.ask(Question::Release(path)).await {
            Answer::Yes => Some(Reply::Done),
            _ => None,
        }
    }
}

/// `None` for a file that is too long, is no text, or cannot be read.
fn read_config(path: &Path) -> Option<String> {
    let mut text = String::new();
    let length = files::open_untrusted(path).ok()?.take(MAX_CONFIG_BYTES).read_to_string(&mut text).ok()?;
    if length as u64 >= MAX_CONFIG_BYTES {
        return None;
    }
    Some(text)
}
