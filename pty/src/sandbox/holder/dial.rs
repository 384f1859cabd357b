//! Making a command's connection on the host, once the server has allowed it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::rc::Rc;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::Server;
use crate::sandbox::{Answer, Member, Question, Target, Upstream, is_near};

const MAX_HEAD_BYTES: usize = 64 << 10;

/// Asks and connects for one member. What was allowed is not asked again while that member lives.
#[derive(Clone)]
pub struct Dialler {
    server: Rc<Server>,
    member: Member,
    allowed: Rc<RefCell<HashMap<Target, Answer>>>,
}

fn is_in_hosts_file(name: &str) -> bool {
    let file = std::fs::read_to_string("/etc/hosts").unwrap_or_default();
    for line in file.lines() {
        let without_comment = line.split('#').next().unwrap_or_default();
        // The first word is the address.
        if without_comment.split_whitespace().skip(1).any(|known| known.eq_ignore_ascii_case(name)) {
            return true;
        }
    }
    false
}

/// Reads an HTTP message's head up to the empty line, and not a byte further, since what follows is somebody else's.
pub async fn read_head(stream: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if head.len() >= MAX_HEAD_BYTES {
            return Err(ErrorKind::InvalidData.into());
        }
        head.push(stream.read_u8().await?);
    }
    Ok(head)
}

impl Upstream {
    pub(super) async fn connect(&self) -> io::Result<TcpStream> {
        TcpStream::connect((self.address.host.as_str(), self.address.port)).await
    }

    pub(super) fn login_line(&self) -> String {
        self.login.as_ref().map(|login| format!("Proxy-Authorization: {login}\r\n")).unwrap_or_default()
    }

    async fn tunnel(&self, target: &Target) -> io::Result<TcpStream> {
        let mut stream = self.connect().await?;
        let request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{}\r\n", self.login_line());
        stream.write_all(request.as_bytes()).await?;
        let head = read_head(&mut stream).await?;
        let status = String::from_utf8_lossy(&head).lines().next().unwrap_or_default().to_owned();
        match status.split(' ').nth(1) {
            Some(code) if code.starts_with('2') => Ok(stream),
            _ => Err(io::Error::new(ErrorKind::ConnectionRefused, format!("your proxy answered {status}"))),
        }
    }
}

impl Dialler {
    pub fn new(server: Rc<Server>, member: Member) -> Self {
        Self { server, member, allowed: Rc::default() }
    }

    pub async fn ask(&self, target: &Target) -> Answer {
        if let Some(answer) = self.allowed.borrow().get(target) {
            return answer.clone();
        }
        let answer = self.server.ask(Question::Connect { member: self.member.clone(), target: target.clone() }).await;
        if answer != Answer::No {
            self.allowed.borrow_mut().insert(target.clone(), answer.clone());
        }
        answer
    }

    /// A name is looked up only now, since the look-up itself could carry a secret out.
    pub async fn dial(&self, target: &Target, answer: &Answer) -> io::Result<TcpStream> {
        if let Answer::Via(upstream) = answer {
            return upstream.tunnel(target).await;
        }
        let mut addresses: Vec<SocketAddr> =
            tokio::net::lookup_host((target.host.as_str(), target.port)).await?.collect();
        // Many networks take IPv6 packets and never answer.
        addresses.sort_by_key(SocketAddr::is_ipv6);
        // Whoever owns a name can point it at the person's own machine.
        if let Some(near) = addresses.iter().find(|address| is_near(address.ip())) {
            let real = Target::new(&near.ip().to_string(), target.port);
            if real != *target && !is_in_hosts_file(&target.host) && self.ask(&real).await == Answer::No {
                return Err(ErrorKind::PermissionDenied.into());
            }
        }
        TcpStream::connect(&addresses[..]).await
    }
}
