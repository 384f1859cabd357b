//! Following an agent's own interface by what it publishes: its title, its status file, its log or its events.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::watch;
use tracing::debug;
use ws_pty::screen::Screen;

use super::{SeatStatus, State};
use crate::safety::Env;
use ws_log::event::Usage;

/// Files give no notice of a change. They are read this often while the agent is busy, and just after a new title.
const LOOK_GAP: Duration = Duration::from_millis(300);
const LOOKS_AFTER_CHANGE: u32 = 5;
const MAX_LINE_BYTES: u64 = 16 << 20;
const MAX_TEXT_CHARS: usize = 400;

/// What a watcher can see of an agent, and where it reports.
pub struct WatchContext {
    pub env: Env,
    /// This is the agent's terminal. Only a new title counts as a change.
    pub screen: watch::Receiver<Screen>,
    pub signs: watch::Sender<SeatStatus>,
}

/// What one look at an agent finds.
pub(super) struct Observation {
    pub state: State,
    /// Where its log is, once that is known.
    pub log: Option<PathBuf>,
}

/// Adds up a log in which a record can be written several times.
#[derive(Default)]
pub(super) struct Tally {
    pub usage: HashMap<String, Usage>,
    pub costs: HashMap<String, f64>,
    calls: HashSet<String>,
    pub task: String,
    pub answer: String,
}

impl Tally {
    pub fn count_call(&mut self, id: &Value) {
        self.calls.insert(text(id));
    }

    pub fn sign(&self, state: State) -> SeatStatus {
        SeatStatus {
            state,
            task: self.task.chars().take(MAX_TEXT_CHARS).collect(),
            answer: self.answer.chars().take(MAX_TEXT_CHARS).collect(),
            tool_calls: self.calls.len() as u64,
            usage: self.usage.values().copied().reduce(Usage::plus),
            cost: if self.costs.is_empty() { None } else { Some(self.costs.values().sum()) },
        }
    }
}

impl WatchContext {
    pub(super) fn tell(&self, sign: SeatStatus) {
        self.signs.send_if_modified(|known| {
            let has_changed = *known != sign;
            *known = sign;
            has_changed
        });
    }

    /// Reports on the agent until its terminal has gone. `count` gets each new record of the log.
    pub(super) async fn follow_log(
        mut self,
        mut observe: impl FnMut(&Screen) -> Observation,
        count: fn(&Value, &mut Tally),
    ) {
        let mut tally = Tally::default();
        let mut offsets = HashMap::<PathBuf, u64>::new();
        let began = Timestamp::now();
        // A resumed conversation's log begins with what was spent before.
        let is_new = |record: &Value| text(&record["timestamp"]).parse().is_ok_and(|at: Timestamp| at >= began);
        let mut looks_left: u32 = 0;
        loop {
            let Observation { state, log } = observe(&self.screen.borrow_and_update());
            if let Some(path) = log {
                let offset = offsets.entry(path.clone()).or_default();
                let read = read_new_records(&path, offset, |record| {
                    if is_new(record) {
                        count(record, &mut tally);
                    }
                });
                if let Err(error) = read {
                    debug!(%error, "an outside agent's log cannot be read");
                }
            }
            self.tell(tally.sign(state));
            looks_left = if state == State::Idle { looks_left.saturating_sub(1) } else { LOOKS_AFTER_CHANGE };
            tokio::select! {
                Ok(()) = self.screen.changed() => looks_left = LOOKS_AFTER_CHANGE,
                () = tokio::time::sleep(LOOK_GAP), if looks_left > 0 => {}
                else => return,
            }
        }
    }
}

/// Passes each whole line from `offset` on to `take`, and moves `offset` past it.
fn read_new_records(path: &Path, offset: &mut u64, mut take: impl FnMut(&Value)) -> std::io::Result<()> {
    let mut reader = BufReader::new(File::open(path)?);
    let mut line = Vec::new();
    reader.seek(SeekFrom::Start(*offset))?;
    loop {
        line.clear();
        let length = (&mut reader).take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? as u64;
        if !line.ends_with(b"\n") && length < MAX_LINE_BYTES {
            return Ok(());
        }
        *offset += length;
        if let Ok(record) = serde_json::from_slice(&line) {
            take(&record);
        }
    }
}

pub(super) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

pub(super) fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Remembers where a log was found, since looking through all of an agent's logs is slow.
pub(super) struct LogFinder {
    folder: PathBuf,
    /// The logs are no more than this many levels below the folder.
    depth: usize,
    found: HashMap<String, PathBuf>,
}

impl LogFinder {
    pub fn new(folder: PathBuf, depth: usize) -> Self {
        Self { folder, depth, found: HashMap::new() }
    }

    /// Finds the log with `id` in its name.
    pub fn find(&mut self, id: &str) -> Option<PathBuf> {
        if id.is_empty() {
            return None;
        }
        if let Some(known) = self.found.get(id) {
            return Some(known.clone());
        }
        let is_wanted = |name: &str| name.contains(id) && name.ends_with(".jsonl");
        let walk = ignore::WalkBuilder::new(&self.folder).standard_filters(false).max_depth(Some(self.depth)).build();
        let log = walk.flatten().find(|entry| entry.file_name().to_str().is_some_and(is_wanted))?.into_path();
        self.found.insert(id.into(), log.clone());
        Some(log)
    }
}
