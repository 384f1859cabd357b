//! The holder as an HTTP proxy: for a person who has one of their own, and where connections cannot be seen as they are made.

use std::io;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use ws_sys::sockets::relay;

use super::dial::{Dialler, read_head};
use super::spawn_connection;
use crate::resident;
use crate::sandbox::{Answer, Target};

const MAX_HEADERS: usize = 200;

/// The head of a request, less what was meant for the proxy.
#[derive(Debug, PartialEq)]
struct Request {
    method: String,
    target: Target,
    /// `None` for `CONNECT`.
    path: Option<String>,
    headers: Vec<u8>,
    /// `None` for a body that comes in chunks.
    body_bytes: Option<u64>,
}

fn parse(head: &[u8]) -> Option<Request> {
    let mut room = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut parsed = httparse::Request::new(&mut room);
    parsed.parse(head).ok()?;
    let method = parsed.method?;
    let url = match method {
        "CONNECT" => url::Url::parse(&format!("https://{}", parsed.path?)).ok()?,
        _ => url::Url::parse(parsed.path?).ok().filter(|url| url.scheme() == "http")?,
    };
    let path = match method {
        "CONNECT" => None,
        _ => Some(url[url::Position::BeforePath..url::Position::AfterQuery].into()),
    };
    let mut request = Request {
        method: method.into(),
        target: Target::new(url.host_str()?, url.port_or_known_default()?),
        path,
        headers: Vec::new(),
        body_bytes: Some(0),
    };
    for header in parsed.headers.iter() {
        match header.name.to_lowercase().as_str() {
            "connection" | "proxy-authorization" | "proxy-connection" => continue,
            "transfer-encoding" => request.body_bytes = None,
            "content-length" if request.body_bytes == Some(0) => {
                request.body_bytes = Some(str::from_utf8(header.value).ok()?.trim().parse().ok()?)
            }
            "content-length" => return None,
            _ => {}
        }
        request.headers.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
    }
    Some(request)
}

impl Request {
    /// The head to send on. It allows one request for each connection, since the next could be for another host.
    fn head(&self, address: &str, more: &str) -> Vec<u8> {
        let start = format!("{} {address} HTTP/1.1\r\nConnection: close\r\n{more}", self.method);
        [start.as_bytes(), &self.headers, b"\r\n"].concat()
    }
}

async fn refuse(mut client: TcpStream, status: &str, why: &str) -> io::Result<()> {
    let reply = format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{why}\n", why.len() + 1);
    client.write_all(reply.as_bytes()).await
}

pub async fn listen(listener: TcpListener, dialler: impl Fn() -> Dialler) {
    loop {
        match listener.accept().await {
            Ok((client, _)) => spawn_connection(serve(client, dialler())),
            Err(error) => resident::pause_after_failed_accept(error).await,
        }
    }
}

pub async fn serve(mut client: TcpStream, dialler: Dialler) -> io::Result<()> {
    let Some(request) = parse(&read_head(&mut client).await?) else {
        return refuse(client, "400 Bad Request", "ws's sandbox did not understand the request").await;
    };
    let answer = dialler.ask(&request.target).await;
    let dialled = match (&answer, &request.path) {
        (Answer::No | Answer::ServeAsProxy, _) => {
            let why = format!("{} is out of reach of ws's sandbox", request.target);
            return refuse(client, "403 Forbidden", &why).await;
        }
        (Answer::Via(upstream), Some(_)) => upstream.connect().await,
        _ => dialler.dial(&request.target, &answer).await,
    };
    let mut far = match dialled {
        Ok(far) => far,
        Err(error) => return refuse(client, "502 Bad Gateway", &format!("{}: {error}", request.target)).await,
    };
    match (answer, &request.path) {
        (_, None) => client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?,
        // The person's proxy would take whatever came next for a request of its own, so nothing past the body may.
        (Answer::Via(upstream), Some(path)) => {
            let Some(length) = request.body_bytes else {
                return refuse(client, "411 Length Required", "ws's sandbox passes no chunks to a proxy").await;
            };
            let address = format!("http://{}{path}", request.target.to_string().trim_end_matches(":80"));
            far.write_all(&request.head(&address, &upstream.login_line())).await?;
            tokio::io::copy(&mut (&mut client).take(length), &mut far).await?;
            tokio::io::copy(&mut far, &mut client).await?;
            return Ok(());
        }
        (_, Some(path)) => far.write_all(&request.head(path, "")).await?,
    }
    relay(client, far).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_host_that_is_judged_is_the_one_that_is_sent_on() {
        let head = b"POST http://listed.test@Other.test:81/a?b#c HTTP/1.1\r\nProxy-Authorization: x\r\nContent-Length: 3\r\n\r\n";
        let request = parse(head).unwrap();
        assert_eq!(request.target.to_string(), "other.test:81");
        assert_eq!(request.body_bytes, Some(3));
        assert_eq!(request.head("/a?b", ""), b"POST /a?b HTTP/1.1\r\nConnection: close\r\nContent-Length: 3\r\n\r\n");
        assert_eq!(parse(b"CONNECT 2130706433:22 HTTP/1.1\r\n\r\n").unwrap().target.to_string(), "localhost:22");
        assert_eq!(parse(b"POST http://a/ HTTP/1.1\r\nContent-Length: 9\r\nContent-Length: 1\r\n\r\n"), None);
    }

    #[test]
    fn no_mangled_request_gives_a_line_break_in_its_address() {
        let whole = b"GET http://example.test:8080/a%0d%0a?b HTTP/1.1\r\nHost: example.test\r\n\r\n";
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let mut head = whole.to_vec();
            for _ in 0..3 {
                head[random.usize(..whole.len())] = random.u8(..128);
            }
            if let Some(Request { target, path, .. }) = parse(&head) {
                assert!(!format!("{target}{}", path.unwrap_or_default()).contains(['\r', '\n', ' ']), "{head:?}");
            }
        }
    }
}
