//! Which TCP ports are being listened on. `/proc/net/tcp` would tell too, but it walks every connection of the machine.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink, recv, send, socket_with};

const HEADER_BYTES: usize = 16;
const SOCK_DIAG_BY_FAMILY: u16 = 20;
const LISTENING: u32 = 1 << 10;

/// Asks the kernel about the network that it was opened in.
pub struct Listing(OwnedFd);

impl Listing {
    pub fn open() -> io::Result<Self> {
        Ok(Self(socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, Some(netlink::SOCK_DIAG))?))
    }

    /// The addresses that are listened on, with those of IPv4 first.
    pub fn addresses(&self) -> io::Result<Vec<SocketAddr>> {
        let mut found = self.addresses_of(libc::AF_INET)?;
        found.extend(self.addresses_of(libc::AF_INET6)?);
        Ok(found)
    }

    fn addresses_of(&self, family: i32) -> io::Result<Vec<SocketAddr>> {
        let mut found = Vec::new();
        let mut buffer = vec![0; 32 << 10];
        send(&self.0, &request(family), SendFlags::empty())?;
        loop {
            let (length, _whole_length) = recv(&self.0, &mut buffer[..], RecvFlags::empty())?;
            let mut rest = &buffer[..length];
            while let Some(header) = Header::parse(rest) {
                let (message, after) = rest.split_at_checked(header.message_bytes).ok_or(io::ErrorKind::InvalidData)?;
                match header.kind {
                    SOCK_DIAG_BY_FAMILY => found.extend(address_in(&message[HEADER_BYTES..])),
                    kind if i32::from(kind) == libc::NLMSG_DONE => return Ok(found),
                    // A kernel may have no IPv6.
                    _ if family == libc::AF_INET6 => return Ok(found),
                    _ => return Err(io::ErrorKind::Unsupported.into()),
                }
                rest = after;
            }
        }
    }
}

/// The start of an `nlmsghdr`.
struct Header {
    /// The length of the whole message, with this header and its padding.
    message_bytes: usize,
    kind: u16,
}

impl Header {
    fn parse(bytes: &[u8]) -> Option<Self> {
        let length = u32::from_ne_bytes(*bytes.first_chunk()?) as usize;
        let kind = u16::from_ne_bytes(*bytes.get(4..)?.first_chunk()?);
        Some(Self { message_bytes: length.max(HEADER_BYTES).next_multiple_of(4), kind })
    }
}

/// Makes an `nlmsghdr` and an `inet_diag_req_v2`, as in sock_diag(7).
fn request(family: i32) -> Vec<u8> {
    const REQUEST_BYTES: u32 = 72;
    let flags = (libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16;
    let header = [&REQUEST_BYTES.to_ne_bytes()[..], &SOCK_DIAG_BY_FAMILY.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8]];
    let body = [&[family as u8, libc::IPPROTO_TCP as u8, 0, 0][..], &LISTENING.to_ne_bytes(), &[0; 48]];
    [header.concat(), body.concat()].concat()
}

/// Reads the local address of an `inet_diag_msg`.
fn address_in(message: &[u8]) -> Option<SocketAddr> {
    let port = u16::from_be_bytes(*message.get(4..)?.first_chunk()?);
    let address = match i32::from(message[0]) {
        libc::AF_INET => IpAddr::from(*message.get(8..)?.first_chunk::<4>()?),
        _ => IpAddr::from(*message.get(8..)?.first_chunk::<16>()?),
    };
    Some(SocketAddr::new(address.to_canonical(), port))
}

pub fn on_host() -> io::Result<Vec<SocketAddr>> {
    Listing::open()?.addresses()
}

/// Whether a connection to this address of the host's loopback could be taken.
pub fn is_on_host(wanted: SocketAddr) -> bool {
    let wanted_ip = wanted.ip().to_canonical();
    let takes_it = |listener: &SocketAddr| {
        let is_any = listener.ip().is_unspecified() && (listener.is_ipv6() || wanted_ip.is_ipv4());
        listener.port() == wanted.port() && (is_any || wanted_ip.is_unspecified() || listener.ip() == wanted_ip)
    };
    on_host().is_ok_and(|all| all.iter().any(takes_it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listener_shows_for_as_long_as_it_lasts() {
        let listener = std::net::TcpListener::bind("127.0.0.7:0").unwrap();
        let address = listener.local_addr().unwrap();
        assert!(is_on_host(address));
        assert!(!on_host().unwrap().contains(&SocketAddr::from(([127, 0, 0, 8], address.port()))));
    }
}
