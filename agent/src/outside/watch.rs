//! Following an agent's own interface by what it publishes: its title, its status file, its log or its events.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::watch;
use ws_pty::screen::Screen;

use super::{Sign, State};
use crate::event::Usage;
use crate::safety::sandbox::Env;

/// Files give no notice of a change. They are read this often while the agent is busy, and just after a new title.
const LOOK_GAP: Duration = Duration::from_millis(300);
const LOOKS_AFTER_CHANGE: u32 = 5;
const MAX_LINE_BYTES: u64 = 16 << 20;
const MAX_TEXT_CHARS: usize = 400;

pub struct Scene {
    pub env: Env,
    /// Its terminal. Only a new title counts as a change.
    pub screen: watch::Receiver<Screen>,
    pub signs: watch::Sender<Sign>,
}

/// Adds up a log in which a record can be written several times.
#[derive(Default)]
pub(super) struct Tally {
    pub usage: HashMap<String, Usage>,
    pub costs: HashMap<String, f64>,
    pub calls: HashSet<String>,
    pub task: String,
    pub answer: String,
}

impl Tally {
    pub fn sign(&self, state: State) -> Sign {
        let [task, answer] = [&self.task, &self.answer].map(|text| text.chars().take(MAX_TEXT_CHARS).collect());
        let (usage, cost) =
            (self.usage.values().copied().reduce(Usage::plus), self.costs.values().copied().reduce(|a, b| a + b));
        Sign { state, task, answer, tool_calls: self.calls.len() as u64, usage, cost }
    }
}

impl Scene {
    pub(super) fn tell(&self, sign: Sign) {
        self.signs.send_if_modified(|known| std::mem::replace(known, sign) != *known);
    }

    /// `look` gives the state and where the log is. `count` gets each new record of the log.
    pub(super) async fn follow_log(
        mut self,
        mut look: impl FnMut(&Screen) -> (State, Option<PathBuf>),
        count: fn(&Value, &mut Tally),
    ) {
        let (mut tally, mut offsets, began) = (Tally::default(), HashMap::<PathBuf, u64>::new(), Timestamp::now());
        // A resumed conversation's log begins with what was spent before.
        let is_new = |record: &Value| text(&record["timestamp"]).parse().is_ok_and(|at: Timestamp| at >= began);
        let mut looks_left = 0;
        loop {
            let (state, log) = look(&self.screen.borrow_and_update());
            if let Some(path) = log {
                let offset = offsets.entry(path.clone()).or_default();
                _ = read_on(&path, offset, |record| {
                    if is_new(record) {
                        count(record, &mut tally);
                    }
                });
            }
            self.tell(tally.sign(state));
            looks_left = if state == State::Idle { looks_left.max(1) - 1 } else { LOOKS_AFTER_CHANGE };
            tokio::select! {
                Ok(()) = self.screen.changed() => looks_left = LOOKS_AFTER_CHANGE,
                () = tokio::time::sleep(LOOK_GAP), if looks_left > 0 => {}
                else => return,
            }
        }
    }
}

fn read_on(path: &Path, offset: &mut u64, mut take: impl FnMut(&Value)) -> std::io::Result<()> {
    let (mut reader, mut line) = (BufReader::new(File::open(path)?), Vec::new());
    reader.seek(SeekFrom::Start(*offset))?;
    loop {
        line.clear();
        let length = (&mut reader).take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? as u64;
        if !line.ends_with(b"\n") && length < MAX_LINE_BYTES {
            return Ok(());
        }
        *offset += length;
        serde_json::from_slice(&line).iter().for_each(&mut take);
    }
}

pub(super) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

pub(super) fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

/// Remembers where a log was found, since looking through all of an agent's logs is slow.
#[derive(Default)]
pub(super) struct Finder(HashMap<String, PathBuf>);

impl Finder {
    /// The log with `id` in its name, `depth` levels below `folder`.
    pub fn find(&mut self, folder: &Path, depth: usize, id: &str) -> Option<PathBuf> {
        if !self.0.contains_key(id) && !id.is_empty() {
            let is_it = |path: &PathBuf| {
                path.file_name().and_then(|it| it.to_str()).is_some_and(|it| it.contains(id) && it.ends_with(".jsonl"))
            };
            let walk = ignore::WalkBuilder::new(folder).standard_filters(false).max_depth(Some(depth)).build();
            self.0.insert(id.into(), walk.flatten().map(|entry| entry.into_path()).find(is_it)?);
        }
        self.0.get(id).cloned()
    }
}
