//! A program that calls the API through `ws api`.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};

use super::{Value, World, json, patience};

pub struct Caller {
    child: Child,
    incoming: Receiver<Value>,
    /// These came while the test waited for another message.
    unread: VecDeque<Value>,
    last_id: u64,
}

impl World {
    /// It has every scope.
    pub fn caller(&self) -> Caller {
        Caller::start(self, &["api"])
    }

    pub fn caller_with(&self, scopes: &str) -> Caller {
        Caller::start(self, &["api", "--scope", scopes])
    }
}

impl Caller {
    fn start(world: &World, arguments: &[&str]) -> Self {
        let mut child = world.command(arguments).stdin(Stdio::piped()).stderr(Stdio::inherit()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let (sender, incoming) = sync_channel(1000);
        std::thread::spawn(move || {
            for line in output.lines().map_while(Result::ok) {
                if sender.send(serde_json::from_str(&line).unwrap()).is_err() {
                    break;
                }
            }
        });
        Self { child, incoming, unread: VecDeque::new(), last_id: 0 }
    }

    pub fn send_line(&mut self, line: &str) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    pub fn end_input(&mut self) {
        self.child.stdin = None;
    }

    /// Gives the first message that fits, or `None` once `ws api` has ended.
    #[track_caller]
    pub fn receive(&mut self, fits: impl Fn(&Value) -> bool) -> Option<Value> {
        if let Some(index) = self.unread.iter().position(&fits) {
            return self.unread.remove(index);
        }
        loop {
            match self.incoming.recv_timeout(patience()) {
                Ok(message) if fits(&message) => return Some(message),
                Ok(message) => self.unread.push_back(message),
                Err(RecvTimeoutError::Disconnected) => return None,
                Err(RecvTimeoutError::Timeout) => panic!("timed out waiting for a message; saw {:#?}", self.unread),
            }
        }
    }

    /// Sends a line as it is, and gives the next reply.
    #[track_caller]
    pub fn exchange(&mut self, line: &str) -> Value {
        self.send_line(line);
        self.receive(|message| message.get("id").is_some()).expect("`ws api` has ended")
    }

    /// Completes a request with its version and an id, and gives the whole reply.
    #[track_caller]
    pub fn request(&mut self, mut request: Value) -> Value {
        self.last_id += 1;
        request["jsonrpc"] = json!("2.0");
        request["id"] = json!(self.last_id);
        let reply = self.exchange(&request.to_string());
        assert_eq!(reply["id"], request["id"], "{reply}");
        reply
    }

    /// Gives the result of a call that has to succeed.
    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let reply = self.request(json!({"method": method, "params": params}));
        reply.get("result").unwrap_or_else(|| panic!("{method} {params} gave {reply}")).clone()
    }

    /// Gives the name of a call's error, or `ok`.
    #[track_caller]
    pub fn outcome(&mut self, method: &str, params: Value) -> String {
        let reply = self.request(json!({"method": method, "params": params}));
        if reply.get("result").is_some() {
            "ok".into()
        } else {
            reply["error"]["data"]["name"].as_str().unwrap().into()
        }
    }

    /// Gives the items of every page.
    #[track_caller]
    pub fn list(&mut self, method: &str, mut params: Value) -> Vec<Value> {
        let mut items = Vec::new();
        loop {
            let page = self.call(method, params.clone());
            items.extend(page["items"].as_array().unwrap().iter().cloned());
            if page["next"].is_null() {
                return items;
            }
            assert_ne!(params["after"], page["next"], "{method} gives the same page again");
            params["after"] = page["next"].clone();
        }
    }

    /// Sends a message, and gives its turn once that has ended.
    #[track_caller]
    pub fn ask(&mut self, session: Value, text: &str) -> Value {
        let sent = self.call("message/send", json!({"session": session, "text": text}));
        self.call("turn/wait", json!({"turn": sent["turn"]}))
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}
