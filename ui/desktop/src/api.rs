//! A connection to a server, through a `ws api` of its own.

use std::collections::VecDeque;
use std::env;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::session::Machine;

/// What to do if no server runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    Now,
    /// Start one, unless the person has stopped it.
    UnlessStopped,
}

pub struct Notification {
    pub method: String,
    pub params: Value,
}

pub struct Connection {
    ws: Child,
    output: BufReader<ChildStdout>,
    /// Those that came while a call was open.
    unread: VecDeque<Notification>,
}

/// It is looked for each time, since it can be installed or moved while the app runs.
fn find_ws() -> Result<PathBuf> {
    let mut folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    folders.extend(env::current_exe().ok().and_then(|own| Some(own.parent()?.to_owned())));
    // A desktop's PATH lacks what a shell's start-up files add.
    if let Some(home) = dirs::home_dir() {
        folders.extend([home.join(".local/bin"), home.join(".cargo/bin")]);
    }
    let name = format!("ws{}", env::consts::EXE_SUFFIX);
    let mut places = folders.iter().filter(|folder| folder.is_absolute()).map(|folder| folder.join(&name));
    places.find(|place| place.is_file()).context("ws is not installed, or is not on the PATH")
}

impl Connection {
    pub fn open(machine: &Machine, start: Start) -> Result<Self> {
        let program = find_ws()?;
        let mut command = Command::new(&program);
        command.arg("api");
        if let Machine::Host(name) = machine {
            command.arg(format!("--host={name}"));
        }
        if start == Start::UnlessStopped {
            command.arg("--reconnect");
        }
        // The folder that the app was started in may be removed.
        command.current_dir(dirs::home_dir().filter(|home| home.is_dir()).unwrap_or_else(env::temp_dir));
        command.envs(crate::ws_home().map(|home| ("WS_HOME", home)));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        #[cfg(windows)]
        {
            const CREATE_NO_WINDOW: u32 = 0x0800_0000;
            std::os::windows::process::CommandExt::creation_flags(&mut command, CREATE_NO_WINDOW);
        }
        let mut ws = command.spawn().with_context(|| format!("cannot run {}", program.display()))?;
        let output = BufReader::new(ws.stdout.take().context("ws has no output")?);
        let mut connection = Self { ws, output, unread: VecDeque::new() };
        connection.perform("initialize", json!({"client": "ws-desktop"}))?;
        Ok(connection)
    }

    pub fn call<Reply: DeserializeOwned>(&mut self, method: &str, params: Value) -> Result<Reply> {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let input = self.ws.stdin.as_mut().context("ws has no input")?;
        if input.write_all(format!("{request}\n").as_bytes()).is_err() {
            return Err(self.last_words());
        }
        loop {
            let mut message = self.read()?;
            if let Some(notification) = as_notification(&mut message) {
                self.unread.push_back(notification);
            } else if let Some(why) = message["error"]["message"].as_str() {
                bail!("{why}");
            } else {
                return parse(message["result"].take());
            }
        }
    }

    /// A call whose reply says nothing.
    pub fn perform(&mut self, method: &str, params: Value) -> Result<()> {
        self.call::<Value>(method, params).map(drop)
    }

    /// Every page of a list.
    pub fn list<Item: DeserializeOwned>(&mut self, method: &str) -> Result<Vec<Item>> {
        #[derive(Deserialize)]
        struct Page<Item> {
            items: Vec<Item>,
            next: Value,
        }
        let mut items = Vec::new();
        let mut after = Value::Null;
        loop {
            let page: Page<Item> = self.call(method, json!({"after": after}))?;
            items.extend(page.items);
            after = page.next;
            if after.is_null() {
                return Ok(items);
            }
        }
    }

    pub fn next_notification(&mut self) -> Result<Notification> {
        if let Some(notification) = self.unread.pop_front() {
            return Ok(notification);
        }
        as_notification(&mut self.read()?).context("ws has answered a call that was not made")
    }

    fn read(&mut self) -> Result<Value> {
        let mut line = String::new();
        if self.output.read_line(&mut line)? == 0 {
            return Err(self.last_words());
        }
        let message: Option<Value> = serde_json::from_str(&line).ok();
        message.filter(Value::is_object).context("the program that is called ws does not speak the API")
    }

    /// Why `ws api` has ended.
    fn last_words(&mut self) -> anyhow::Error {
        let mut words = String::new();
        if let Some(mut errors) = self.ws.stderr.take()
            && errors.read_to_string(&mut words).is_ok()
            && !words.trim().is_empty()
        {
            return anyhow!("{}", words.trim().trim_start_matches("ws: "));
        }
        anyhow!("ws has ended without a reason")
    }
}

impl Drop for Connection {
    /// These fail only if it has ended already.
    fn drop(&mut self) {
        _ = self.ws.kill();
        _ = self.ws.wait();
    }
}

fn as_notification(message: &mut Value) -> Option<Notification> {
    Some(Notification { method: message["method"].as_str()?.into(), params: message["params"].take() })
}

pub fn parse<Parsed: DeserializeOwned>(value: Value) -> Result<Parsed> {
    serde_json::from_value(value).context("this app does not understand the server; install the same version of both")
}
