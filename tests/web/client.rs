//! A world's page as a browser or a program reaches it. HTTP is written by hand here, so that any header can be sent.

use std::collections::VecDeque;
use std::io::{Read, Write};
use std::net::TcpStream;

use tungstenite::{Message, WebSocket};

use crate::harness::*;

pub struct Served<'a> {
    world: &'a World,
    pub url: String,
    pub address: String,
    /// It pairs one browser.
    pub code: String,
}

pub struct Response {
    pub status: u16,
    pub head: String,
    pub body: Vec<u8>,
}

pub struct Socket {
    pub frames: WebSocket<TcpStream>,
    /// These came while the test waited for another message.
    unread: VecDeque<Value>,
}

fn request_of(method: &str, params: Value) -> String {
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string()
}

#[track_caller]
fn result_of(reply: Value) -> Value {
    reply.get("result").unwrap_or_else(|| panic!("the call gave {reply}")).clone()
}

/// The name of a reply's error, or `ok`.
fn outcome_of(reply: Value) -> String {
    if reply.get("result").is_some() { "ok".into() } else { reply["error"]["data"]["name"].as_str().unwrap().into() }
}

impl Response {
    pub fn header(&self, name: &str) -> &str {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap_or_default()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| panic!("{}", self.head))
    }
}

impl<'a> Served<'a> {
    /// Turns the page on, at a free port of the loopback.
    #[track_caller]
    pub fn start(world: &'a World, options: &[&str]) -> Self {
        let web = world.json(&[&["web", "--listen", "127.0.0.1:0"], options].concat());
        let text = |name: &str| web[name].as_str().unwrap().to_owned();
        assert_eq!(text("link"), format!("{}/#pair={}", text("url"), text("code")));
        Self { world, url: text("url"), address: text("listen"), code: text("code") }
    }

    /// For a page that is on already.
    pub fn at(world: &'a World, address: &str) -> Self {
        Self { world, url: format!("http://{address}"), address: address.into(), code: String::new() }
    }

    pub fn port(&self) -> &str {
        self.address.rsplit(':').next().unwrap()
    }

    pub fn token(&self, scopes: &str) -> String {
        self.world.ws(&["web", "token", "--scope", scopes])
    }

    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(patience())).unwrap();
        stream
    }

    /// `line` is a method and a path. The request has the page's own `Host`, unless `headers` have another.
    #[track_caller]
    pub fn request(&self, line: &str, headers: &[&str], body: &str) -> Response {
        let mut head = format!("{line} HTTP/1.1\r\ncontent-length: {}\r\n", body.len());
        if !headers.iter().any(|header| header.starts_with("host:")) {
            head += &format!("host: {}\r\n", self.address);
        }
        head.extend(headers.iter().map(|header| format!("{header}\r\n")));
        let mut stream = self.connect();
        // A refusal may come, and the connection end, before all is written. Then only what was read counts.
        _ = stream.write_all(format!("{head}connection: close\r\n\r\n{body}").as_bytes());
        let mut bytes = Vec::new();
        _ = stream.read_to_end(&mut bytes);
        let end = bytes.windows(4).position(|four| four == b"\r\n\r\n").expect("no response came");
        let head = String::from_utf8_lossy(&bytes[..end]).into_owned();
        Response { status: head[9..12].parse().unwrap(), head, body: bytes.split_off(end + 4) }
    }

    pub fn try_to_pair(&self, code: &str, name: &str) -> Response {
        self.request("POST /pair", &[], &json!({"code": code, "name": name}).to_string())
    }

    /// Gives the token.
    #[track_caller]
    pub fn pair(&self, code: &str, name: &str) -> String {
        self.try_to_pair(code, name).json()["token"].as_str().unwrap().into()
    }

    #[track_caller]
    pub fn post(&self, token: &str, body: &str) -> Response {
        self.request("POST /api", &[&format!("authorization: Bearer {token}")], body)
    }

    pub fn status_with(&self, token: &str) -> u16 {
        self.post(token, &request_of("server/get", json!({}))).status
    }

    #[track_caller]
    pub fn call(&self, token: &str, method: &str, params: Value) -> Value {
        result_of(self.post(token, &request_of(method, params)).json())
    }

    #[track_caller]
    pub fn outcome(&self, token: &str, method: &str, params: Value) -> String {
        outcome_of(self.post(token, &request_of(method, params)).json())
    }

    /// A WebSocket that has said nothing yet.
    #[track_caller]
    pub fn open(&self, path: &str) -> Socket {
        let (frames, _) = tungstenite::client(format!("ws://{}{path}", self.address), self.connect()).unwrap();
        Socket { frames, unread: VecDeque::new() }
    }

    #[track_caller]
    pub fn socket(&self, token: &str) -> Socket {
        let mut socket = self.open("/api");
        socket.call("initialize", json!({"client": "a test", "token": token}));
        socket
    }
}

impl Socket {
    pub fn send(&mut self, method: &str, params: Value) {
        self.frames.send(Message::text(request_of(method, params))).unwrap();
    }

    #[track_caller]
    pub fn receive(&mut self, fits: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(index) = self.unread.iter().position(&fits) {
                return self.unread.remove(index).unwrap();
            }
            match self.frames.read() {
                Ok(Message::Text(text)) => self.unread.push_back(serde_json::from_str(&text).unwrap()),
                Ok(Message::Ping(_)) => {}
                other => panic!("got {other:?} after {:#?}", self.unread),
            }
        }
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params);
        result_of(self.receive(|message| message.get("id").is_some()))
    }

    #[track_caller]
    pub fn outcome(&mut self, method: &str, params: Value) -> String {
        self.send(method, params);
        outcome_of(self.receive(|message| message.get("id").is_some()))
    }

    /// Gives the parameters of the first that fits.
    #[track_caller]
    pub fn notification(&mut self, method: &str, fits: impl Fn(&Value) -> bool) -> Value {
        self.receive(|message| message["method"] == method && fits(&message["params"]))["params"].clone()
    }

    /// No message may come before the end.
    #[track_caller]
    pub fn close_code(&mut self) -> u16 {
        loop {
            match self.frames.read() {
                Ok(Message::Close(Some(frame))) => return frame.code.into(),
                Ok(Message::Ping(_)) => {}
                other => panic!("got {other:?} in the place of the end"),
            }
        }
    }
}
