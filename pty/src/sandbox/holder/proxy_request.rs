//! A request to the holder's proxy: reading its head, and writing the head that is sent on.

use crate::sandbox::Target;

const MAX_HEADERS: usize = 200;
const FOR_THE_PROXY: [&str; 3] = ["connection", "proxy-authorization", "proxy-connection"];

/// The head of a request, less what was meant for the proxy.
#[derive(Debug, PartialEq)]
pub struct Request {
    method: String,
    /// It is sent on, since a client of HTTP/1.0 cannot read a reply in chunks.
    minor_version: u8,
    pub target: Target,
    /// `None` for `CONNECT`.
    pub path: Option<String>,
    headers: Vec<u8>,
    /// `None` for a body that comes in chunks.
    pub body_bytes: Option<u64>,
}

struct UnclearLength;

/// If the next reader could take the body to end sooner, it would read the rest as a request that nobody has judged.
fn body_bytes(headers: &[httparse::Header]) -> Result<Option<u64>, UnclearLength> {
    let is_length = |header: &httparse::Header| header.name.eq_ignore_ascii_case("content-length");
    let is_chunking = |header: &httparse::Header| header.name.eq_ignore_ascii_case("transfer-encoding");
    let framing: Vec<_> = headers.iter().filter(|header| is_length(header) || is_chunking(header)).collect();
    match framing[..] {
        [] => Ok(Some(0)),
        [only] if is_chunking(only) => Ok(None),
        [only] if only.value.iter().all(u8::is_ascii_digit) => {
            String::from_utf8_lossy(only.value).parse().map(Some).map_err(|_| UnclearLength)
        }
        _ => Err(UnclearLength),
    }
}

pub fn parse(head: &[u8]) -> Option<Request> {
    let mut room = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut parsed = httparse::Request::new(&mut room);
    if parsed.parse(head).ok()?.is_partial() {
        return None;
    }
    let method = parsed.method?;
    let url = match method {
        "CONNECT" => url::Url::parse(&format!("https://{}", parsed.path?)).ok()?,
        _ => url::Url::parse(parsed.path?).ok().filter(|url| url.scheme() == "http")?,
    };
    let path = match method {
        "CONNECT" => None,
        _ => Some(url[url::Position::BeforePath..url::Position::AfterQuery].into()),
    };
    let target = Target::new(url.host_str()?, url.port_or_known_default()?);
    if !target.is_plain() {
        return None;
    }
    let mut request = Request {
        method: method.into(),
        minor_version: parsed.version?,
        target,
        path,
        headers: Vec::new(),
        body_bytes: body_bytes(parsed.headers).ok()?,
    };
    for header in parsed.headers.iter() {
        if !FOR_THE_PROXY.iter().any(|name| header.name.eq_ignore_ascii_case(name)) {
            request.headers.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
        }
    }
    Some(request)
}

impl Request {
    /// The address to give the person's own proxy.
    pub fn whole_address(&self, path: &str) -> String {
        format!("http://{}{path}", self.target.to_string().trim_end_matches(":80"))
    }

    /// The head to send on. It allows one request for each connection, since the next could be for another host.
    pub fn head(&self, address: &str, more: &str) -> Vec<u8> {
        let Self { method, minor_version, .. } = self;
        let start = format!("{method} {address} HTTP/1.{minor_version}\r\nConnection: close\r\n{more}");
        [start.as_bytes(), &self.headers, b"\r\n"].concat()
    }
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
        assert_eq!(parse(b"GET http://0x7f.1../ HTTP/1.1\r\n\r\n").unwrap().target.to_string(), "localhost:80");
        for host in [".", "*.test", "a,b.test", "a..test", "0xc0.09513.%2e"] {
            assert_eq!(parse(format!("GET http://{host}/other.test HTTP/1.1\r\n\r\n").as_bytes()), None, "{host}");
        }
    }

    #[test]
    fn a_body_has_one_length_or_the_request_is_refused() {
        let length = |lines: &str| {
            parse(format!("PUT http://a/ HTTP/1.1\r\n{lines}\r\n\r\n").as_bytes()).map(|it| it.body_bytes)
        };
        assert_eq!(length("content-length:  7 "), Some(Some(7)));
        assert_eq!(length("Transfer-Encoding: chunked"), Some(None));
        for lines in [
            "Content-Length: 9\r\nContent-Length: 1",
            "Content-Length: 0\r\nContent-Length: 9",
            "Content-Length: 9\r\nTransfer-Encoding: chunked",
            "Content-Length: +9",
            "Content-Length:",
        ] {
            assert_eq!(length(lines), None, "{lines}");
        }
    }

    #[test]
    fn an_old_client_stays_an_old_client() {
        let request = parse(b"GET http://a/ HTTP/1.0\r\n\r\n").unwrap();
        assert_eq!(request.head("/", ""), b"GET / HTTP/1.0\r\nConnection: close\r\n\r\n");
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
