//! What the holder does with a command's `connect`, `listen`, `rename` and `unlink`.

use std::fs::File;
use std::io::{self, Read};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{SocketType, getpeername, sockopt};
use tokio::net::TcpStream;
use tokio::task::spawn_local;

use super::seccomp::{Call, Caller, Calls, Reply};
use super::{PROXY_PORT, Sandbox, listeners, ports, relay};
use crate::sandbox::holder::dial::Dialler;
use crate::sandbox::holder::{Server, proxy};
use crate::sandbox::{Answer, GuardedKind, LOOPBACK, Member, Network, Question, Target};

/// A program with one thread does nothing else while its `connect` waits. So only a failure that comes this soon is
/// reported by the call, and a later one closes the connection.
const DIAL_PATIENCE: Duration = Duration::from_millis(20);
/// How often a call that waits for a person is checked for still being there.
const RECHECK: Duration = Duration::from_millis(250);
const MAX_CONFIG_BYTES: u64 = 1 << 20;

struct Attendant {
    sandbox: Rc<Sandbox>,
    server: Rc<Server>,
    member: Member,
    calls: Calls,
    for_agent: Dialler,
    for_commands: Dialler,
}

fn parse_address(bytes: &[u8]) -> Option<SocketAddr> {
    let family = u16::from_ne_bytes(*bytes.first_chunk()?);
    let port = u16::from_be_bytes(*bytes.get(2..)?.first_chunk()?);
    let address = match i32::from(family) {
        libc::AF_INET => IpAddr::from(*bytes.get(4..)?.first_chunk::<4>()?),
        libc::AF_INET6 => IpAddr::from(*bytes.get(8..)?.first_chunk::<16>()?),
        _ => return None,
    };
    Some(SocketAddr::new(address, port))
}

/// Serves one member until none of its processes is left.
pub async fn serve(sandbox: Rc<Sandbox>, server: Rc<Server>, member: Member, descriptor: OwnedFd) {
    let Ok(calls) = Calls::new(descriptor) else { return };
    let attendant = Rc::new(Attendant {
        for_agent: Dialler::new(server.clone(), member.clone()),
        for_commands: Dialler::new(server.clone(), Member { is_agent: false, ..member.clone() }),
        sandbox,
        server,
        member,
        calls,
    });
    while let Some((caller, call)) = attendant.calls.next().await {
        let attendant = attendant.clone();
        spawn_local(async move {
            let reply = match call {
                Call::Connect { descriptor, address, length } => {
                    attendant.connect(&caller, descriptor, address, length).await
                }
                Call::Rename { from, to } => attendant.rename(&caller, from, to).await,
                Call::Unlink { path } => attendant.unlink(&caller, path).await,
                Call::Listen => {
                    attendant.sandbox.ports.look_soon();
                    None
                }
            };
            attendant.calls.reply(&caller, reply.unwrap_or(Reply::GoOn));
        });
    }
}

impl Attendant {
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
                Ok(answer) => return self.calls.is_waiting(caller).then_some(answer),
                Err(_) if !self.calls.is_waiting(caller) || is_moot() => return None,
                Err(_) => {}
            }
        }
    }

    /// Here and below, `None` leaves the call to the kernel.
    async fn connect(&self, caller: &Caller, descriptor: i32, address: u64, length: u64) -> Option<Reply> {
        let address = parse_address(&caller.read(address, length.min(128) as usize)?)?;
        let sandbox = &self.sandbox;
        let target = sandbox.names.target_of(address)?;
        let is_local = target.host == LOOPBACK;
        let is_for_proxy = is_local && target.port == PROXY_PORT;
        let is_served_inside = || is_local && !is_for_proxy && sandbox.listens_on(target.port);
        if sandbox.spec.network != Network::Listed || is_served_inside() {
            return None;
        }
        let socket = caller.borrow(descriptor)?;
        if sockopt::socket_type(&socket).ok()? != SocketType::STREAM {
            return None;
        }
        if getpeername(&socket).is_ok() {
            return Some(Reply::Done);
        }
        // A command that polls for its own server must find nothing, and never another session's.
        if is_local && !is_for_proxy && (!listeners::is_on_host(address) || ports::is_published(target.port)) {
            return None;
        }
        let dialler = if self.member.is_agent && !caller.is_marked() { &self.for_agent } else { &self.for_commands };
        let answer = match is_for_proxy {
            true => Answer::ServeAsProxy,
            false => self.while_waiting(caller, dialler.ask(&target), is_served_inside).await?,
        };
        // A service may listen on just one of the loopback's addresses.
        let target = if is_local { Target { host: address.ip().to_canonical().to_string(), ..target } } else { target };
        Some(match self.carry(&socket, address, target, answer, dialler.clone()).await {
            Ok(()) => Reply::Done,
            Err(error) => Reply::Fail(Errno::from_io_error(&error).unwrap_or(Errno::HOSTUNREACH)),
        })
    }

    async fn carry(
        &self,
        socket: &OwnedFd,
        address: SocketAddr,
        target: Target,
        answer: Answer,
        dialler: Dialler,
    ) -> io::Result<()> {
        match answer {
            Answer::No => Err(Errno::ACCESS.into()),
            Answer::ServeAsProxy => {
                spawn_local(proxy::serve(self.connect_to_holder(socket, address)?, dialler));
                Ok(())
            }
            Answer::Yes | Answer::Via(_) => {
                let mut dialling = Box::pin(async move { dialler.dial(&target, &answer).await });
                let early = tokio::time::timeout(DIAL_PATIENCE, &mut dialling).await.ok().transpose()?;
                let near = self.connect_to_holder(socket, address)?;
                spawn_local(async move {
                    let far = match early {
                        Some(far) => far,
                        None => dialling
                            .await
                            .inspect_err(|_| _ = sockopt::set_socket_linger(&near, Some(Duration::ZERO)))?,
                    };
                    relay(near, far).await
                });
                Ok(())
            }
        }
    }

    /// Connects the caller's socket to a listener that is there just for it, and gives the other end.
    fn connect_to_holder(&self, socket: &OwnedFd, wanted: SocketAddr) -> io::Result<TcpStream> {
        let is_ipv6 = wanted.ip().to_canonical().is_ipv6();
        let loopback: IpAddr = if is_ipv6 { Ipv6Addr::LOCALHOST.into() } else { Ipv4Addr::LOCALHOST.into() };
        let listener = self.sandbox.own.inside(move || TcpListener::bind((loopback, 0)))?;
        let mut address = listener.local_addr()?;
        if wanted.is_ipv6() && !is_ipv6 {
            address.set_ip(Ipv4Addr::LOCALHOST.to_ipv6_mapped().into());
        }
        match rustix::net::connect(socket, &address) {
            Ok(()) | Err(Errno::INPROGRESS) => {}
            Err(error) => return Err(error.into()),
        }
        if poll(&mut [PollFd::new(&listener, PollFlags::IN)], Some(&Timespec { tv_sec: 1, tv_nsec: 0 }))? == 0 {
            return Err(Errno::TIMEDOUT.into());
        }
        let (near, _) = listener.accept()?;
        near.set_nonblocking(true)?;
        TcpStream::from_std(near)
    }

    /// The guarded file of this kind that the caller means by `path`, as the host names it.
    fn guarded_file(&self, caller: &Caller, path: &Path, kind: GuardedKind) -> Option<PathBuf> {
        let identity = |path: &Path| path.symlink_metadata().ok().map(|found| (found.dev(), found.ino()));
        let files = self.sandbox.guarding.files.borrow();
        let mut namesakes = files.iter().filter(|file| file.kind == kind && file.path.file_name() == path.file_name());
        let is_meant =
            |known: &Path| identity(known).is_some_and(|known| Some(known) == identity(&caller.locate(path)));
        namesakes.find(|file| is_meant(&file.path)).map(|file| file.path.clone())
    }

    /// Git writes its config as `config.lock`, and renames that. The mount would refuse, so the server is asked to write it.
    async fn rename(&self, caller: &Caller, from: u64, to: u64) -> Option<Reply> {
        let config = caller.read_path(to)?;
        let path = self.guarded_file(caller, &config, GuardedKind::GitConfig)?;
        let lock = caller.locate(&caller.read_path(from).filter(|from| *from == config.with_added_extension("lock"))?);
        let mut text = String::new();
        let file = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(&lock).ok()?;
        file.take(MAX_CONFIG_BYTES)
            .read_to_string(&mut text)
            .ok()
            .filter(|length| (*length as u64) < MAX_CONFIG_BYTES)?;
        let question = Question::WriteConfig { member: self.member.clone(), path, text };
        Some(match self.while_waiting(caller, self.server.ask(question), || false).await? {
            Answer::Yes => std::fs::remove_file(lock).map_or(Reply::Fail(Errno::IO), |()| Reply::Done),
            _ => Reply::Fail(Errno::PERM),
        })
    }

    /// Deleting a file from outside takes its mount out of every view. The server judges what comes in its place.
    async fn unlink(&self, caller: &Caller, path: u64) -> Option<Reply> {
        let path = self.guarded_file(caller, &caller.read_path(path)?, GuardedKind::Replaceable)?;
        self.sandbox.guarding.files.borrow_mut().retain(|file| file.path != path);
        (self.server.ask(Question::Release(path)).await == Answer::Yes).then_some(Reply::Done)
    }
}
