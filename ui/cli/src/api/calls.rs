//! The calls that pass through `ws api`. Each one that has an id gets exactly one reply, whatever becomes of the server.

use std::collections::{HashMap, VecDeque};
use std::fmt;

use anyhow::{Context, Result};
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use ws_api::server::{GetServer, Initialize};
use ws_api::wire::{Request, Response, ServerMessage};
use ws_api::{Error, ErrorCode, Method};
use ws_pty::wire::{self, MAX_LINE_BYTES};

use super::input::Line;

pub struct Calls {
    /// These bytes wait for the server to take them.
    pub unsent: VecDeque<u8>,
    /// These bytes wait for the caller to take them.
    pub unprinted: VecDeque<u8>,
    /// How many replies are due for each id, since a caller may use one twice.
    due: HashMap<Value, usize>,
    /// The ids of `ws api`'s own calls are random, so that no caller has the same.
    initialize_id: Value,
    /// The reply to this call shows that the server has read all that came before it.
    receipt_id: Value,
    /// The latest call asked for no reply, so nothing shows yet that it has arrived.
    needs_receipt: bool,
    has_input_ended: bool,
    has_lost_server: bool,
}

/// A notification has no id, and so does not parse as this.
#[derive(Deserialize)]
struct Reply {
    id: Value,
    error: Option<Error>,
}

fn random_id() -> Value {
    format!("ws-api-{:032x}", fastrand::u128(..)).into()
}

impl Calls {
    pub fn new(introduction: &Initialize) -> Result<Self> {
        let mut calls = Self {
            unsent: VecDeque::new(),
            unprinted: VecDeque::new(),
            due: HashMap::new(),
            initialize_id: random_id(),
            receipt_id: random_id(),
            needs_receipt: false,
            has_input_ended: false,
            has_lost_server: false,
        };
        calls.send_own(introduction, calls.initialize_id.clone())?;
        Ok(calls)
    }

    pub fn has_input_ended(&self) -> bool {
        self.has_input_ended
    }

    pub fn has_lost_server(&self) -> bool {
        self.has_lost_server
    }

    /// Nothing more is expected from the server.
    pub fn is_over(&self) -> bool {
        self.has_lost_server || (self.has_input_ended && self.due.is_empty())
    }

    pub fn take_from_caller(&mut self, line: Line) -> Result<()> {
        let line = match line {
            Line::Whole(line) => line,
            Line::TooLong(start) => {
                let why = format!("the line is longer than {} MiB", MAX_LINE_BYTES >> 20);
                return self.refuse(id_in(&start), Error::new(ErrorCode::InvalidRequest, why));
            }
        };
        let id = match Request::parse(&line) {
            Ok(request) => request.id,
            Err(refusal) => return self.print(refusal),
        };
        self.needs_receipt = id.is_none();
        if let Some(id) = id {
            *self.due.entry(id).or_default() += 1;
        }
        if self.has_lost_server {
            return self.refuse_open_calls();
        }
        self.unsent.extend(line);
        self.unsent.push_back(b'\n');
        Ok(())
    }

    pub fn end_input(&mut self) -> Result<()> {
        self.has_input_ended = true;
        if self.needs_receipt && !self.has_lost_server {
            self.send_own(&GetServer {}, self.receipt_id.clone())?;
        }
        Ok(())
    }

    pub fn take_from_server(&mut self, line: &[u8]) -> Result<()> {
        if let Ok(Reply { id, error }) = serde_json::from_slice(line) {
            match self.due.get_mut(&id) {
                Some(count) if *count > 1 => *count -= 1,
                _ => drop(self.due.remove(&id)),
            }
            if let Some(error) = error
                && id == self.initialize_id
            {
                return Err(error).context("the server refuses this connection");
            }
            if self.is_own(&id) {
                return Ok(());
            }
        }
        self.unprinted.extend(line);
        Ok(())
    }

    pub fn lose_server(&mut self) -> Result<()> {
        self.has_lost_server = true;
        self.unsent.clear();
        self.refuse_open_calls()
    }

    fn is_own(&self, id: &Value) -> bool {
        *id == self.initialize_id || *id == self.receipt_id
    }

    fn send_own(&mut self, params: &impl Method, id: Value) -> Result<()> {
        let mut request = Request::new(params)?;
        request.id = Some(id.clone());
        self.unsent.extend(wire::to_line(&request)?);
        self.due.insert(id, 1);
        Ok(())
    }

    fn refuse_open_calls(&mut self) -> Result<()> {
        let why = "the server went away before it answered; check whether that took effect";
        for (id, count) in std::mem::take(&mut self.due) {
            if self.is_own(&id) {
                continue;
            }
            for _ in 0..count {
                self.refuse(id.clone(), Error::new(ErrorCode::Disconnected, why))?;
            }
        }
        Ok(())
    }

    fn refuse(&mut self, id: Value, error: Error) -> Result<()> {
        self.print(Response { id, result: Err(error) })
    }

    fn print(&mut self, response: Response) -> Result<()> {
        self.unprinted.extend(ServerMessage::Response(response).to_line()?);
        Ok(())
    }
}

/// The id of a request of which only the start is known, so that its caller does not wait for ever. It is null if that
/// start has none.
fn id_in(start: &[u8]) -> Value {
    struct IdFinder<'a>(&'a mut Value);

    impl<'de> Visitor<'de> for IdFinder<'_> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a request")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
            while let Some(name) = members.next_key::<String>()? {
                if name == "id" {
                    *self.0 = members.next_value()?;
                    break;
                }
                members.next_value::<IgnoredAny>()?;
            }
            Ok(())
        }
    }

    let mut id = Value::Null;
    // The parser always fails, since the object has no end, but by then it may have passed the id.
    let _unfinished = serde_json::Deserializer::from_slice(start).deserialize_map(IdFinder(&mut id));
    if id.is_string() || id.is_number() { id } else { Value::Null }
}
