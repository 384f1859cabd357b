//! Addresses and sockets of a sandbox's own network.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{self, UnixDatagram};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{SocketType, getpeername, sockopt};

/// Gives the loopback device of this thread's network a second address.
pub fn add_loopback_address(address: Ipv4Addr) -> io::Result<()> {
    #[repr(C)]
    struct Request {
        name: [u8; libc::IFNAMSIZ],
        address: libc::sockaddr_in,
        rest: [u8; 8],
    }
    let address = libc::sockaddr_in {
        sin_family: libc::AF_INET as libc::sa_family_t,
        sin_port: 0,
        sin_addr: libc::in_addr { s_addr: address.to_bits().to_be() },
        sin_zero: [0; 8],
    };
    let request = Request { name: *b"lo:1\0\0\0\0\0\0\0\0\0\0\0\0", address, rest: [0; 8] };
    let socket = std::net::UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
    // SAFETY: `request` is laid out as an `ifreq`, which the kernel only reads.
    #[expect(unsafe_code)]
    match unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFADDR as libc::Ioctl, &raw const request) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// A name that one process of a network can hold at a time. It is free again when this is dropped, or the process ends.
pub struct Claim {
    _socket: UnixDatagram,
}

impl Claim {
    pub fn new(name: &str) -> io::Result<Self> {
        Ok(Self { _socket: UnixDatagram::bind_addr(&net::SocketAddr::from_abstract_name(name)?)? })
    }

    pub fn exists(name: &str) -> bool {
        let Ok(address) = net::SocketAddr::from_abstract_name(name) else { return false };
        UnixDatagram::unbound().is_ok_and(|socket| socket.connect_addr(&address).is_ok())
    }
}

/// A socket of another process, which this one can act on too.
pub struct BorrowedSocket(pub(super) OwnedFd);

impl BorrowedSocket {
    pub fn is_stream(&self) -> bool {
        sockopt::socket_type(&self.0) == Ok(SocketType::STREAM)
    }

    pub fn is_connected(&self) -> bool {
        getpeername(&self.0).is_ok()
    }

    /// Connects the socket to `listener`, which it reaches at `address`, and gives the other end.
    pub fn connect_to(&self, listener: &TcpListener, address: SocketAddr) -> io::Result<TcpStream> {
        const PATIENCE: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };
        match rustix::net::connect(&self.0, &address) {
            Ok(()) | Err(Errno::INPROGRESS) => {}
            Err(error) => return Err(error.into()),
        }
        if poll(&mut [PollFd::new(listener, PollFlags::IN)], Some(&PATIENCE))? == 0 {
            return Err(Errno::TIMEDOUT.into());
        }
        let (other_end, _address) = listener.accept()?;
        Ok(other_end)
    }
}

/// Closes a connection so that the peer gets an error, and not an orderly end.
pub fn reset(stream: tokio::net::TcpStream) -> io::Result<()> {
    Ok(sockopt::set_socket_linger(&stream, Some(Duration::ZERO))?)
}
