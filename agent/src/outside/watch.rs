//! Following an agent's own interface by what it publishes: its title, its status file, its log or its events.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::watch;
use tracing::debug;
use ws_log::clip;
use ws_log::event::{Answer, CallStatus, Question, Usage};
use ws_log::outside::seat::{Entry, Sighting, Whereabouts};
use ws_pty::screen::Screen;

use super::{SeatStatus, State};
use crate::safety::Env;

/// Files give no notice of a change. They are read this often while the agent is busy, and just after a new title.
const LOOK_GAP: Duration = Duration::from_millis(300);
const LOOKS_AFTER_CHANGE: u32 = 10;
const MAX_LINE_BYTES: u64 = 16 << 20;
const MAX_TEXT_CHARS: usize = 400;
const MAX_ENTRY_CHARS: usize = 200_000;
const MAX_OUTPUT_CHARS: usize = 4000;
/// A call is described by the first of these arguments that it has.
const SUBJECT_ARGUMENTS: &[&str] =
    &["file_path", "filePath", "path", "pattern", "url", "query", "description", "dir_path"];

/// What a watcher can see of an agent, and where it reports.
pub struct WatchContext {
    pub env: Env,
    /// This is the agent's terminal. It counts as changed at a new title, and when its input box fills or empties.
    pub screen: watch::Receiver<Screen>,
    pub report: Box<dyn Fn(Sighting)>,
    /// Puts a request in the queue, until the future is dropped. It gives `None` if the request was taken back.
    pub ask: Rc<dyn Fn(Question) -> LocalBoxFuture<'static, Option<Answer>>>,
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
    pub whereabouts: Whereabouts,
    calls: HashSet<String>,
    /// The calls whose results are still to be put in the transcript.
    open_calls: HashMap<String, OpenCall>,
    /// The ids of the prompts and replies that are in the transcript.
    said: HashSet<String>,
    entries: Vec<Entry>,
}

struct OpenCall {
    name: String,
    subject: String,
}

impl Tally {
    pub fn add_prompt(&mut self, id: &Value, words: &str) {
        if self.is_first_time(id, words) {
            self.entries.push(Entry::Prompt { text: clip(words, MAX_ENTRY_CHARS), queued: None });
        }
    }

    pub fn add_reply(&mut self, id: &Value, words: &str) {
        if self.is_first_time(id, words) {
            self.entries.push(Entry::Reply { text: clip(words, MAX_ENTRY_CHARS) });
        }
    }

    /// A command is only counted, since its terminal puts it in the transcript.
    pub fn count_command(&mut self, id: &Value) {
        self.calls.insert(text(id));
    }

    pub fn begin_call(&mut self, id: &Value, name: &str, arguments: &Value) {
        let is_new = self.calls.insert(text(id));
        if is_new || self.open_calls.contains_key(&text(id)) {
            let subject = SUBJECT_ARGUMENTS.iter().find_map(|key| arguments[key].as_str()).unwrap_or_default();
            self.open_calls.insert(text(id), OpenCall { name: name.into(), subject: clip(subject, MAX_TEXT_CHARS) });
        }
    }

    pub fn end_call(&mut self, id: &Value, status: CallStatus, output: &str) {
        if let Some(OpenCall { name, subject }) = self.open_calls.remove(&text(id)) {
            self.entries.push(Entry::Call { name, subject, status, output: clip(output, MAX_OUTPUT_CHARS) });
        }
    }

    pub fn take_sighting(&mut self, state: State) -> Sighting {
        let status = SeatStatus {
            state,
            tool_calls: self.calls.len() as u64,
            usage: self.usage.values().copied().reduce(Usage::plus),
            cost: if self.costs.is_empty() { None } else { Some(self.costs.values().sum()) },
        };
        Sighting { status, whereabouts: self.whereabouts.clone(), entries: std::mem::take(&mut self.entries) }
    }

    fn is_first_time(&mut self, id: &Value, words: &str) -> bool {
        !words.trim().is_empty() && id.as_str().is_none_or(|id| self.said.insert(id.into()))
    }
}

/// How to read one agent's log.
#[derive(Clone, Copy)]
pub(super) struct LogFormat {
    /// The logs lie in this folder of the agent's home, at most `depth` levels below it.
    pub folder: &'static str,
    pub depth: usize,
    /// Gets every record, also those from before a conversation was resumed.
    pub locate: fn(&Value, &mut Whereabouts),
    /// Gets each record that is written while `ws` watches.
    pub count: fn(&Value, &mut Tally),
}

impl WatchContext {
    /// Reports on the agent until its terminal has gone.
    pub(super) async fn follow_log(mut self, mut observe: impl FnMut(&Screen) -> Observation, format: LogFormat) {
        let mut tally = Tally::default();
        let mut offsets = HashMap::<PathBuf, u64>::new();
        let began = Timestamp::now();
        // A resumed conversation's log begins with what was spent before.
        let is_new = |record: &Value| text(&record["timestamp"]).parse().is_ok_and(|at: Timestamp| at >= began);
        let mut looks_left: u32 = 0;
        let mut was_idle = true;
        loop {
            let Observation { state, log } = observe(&self.screen.borrow_and_update());
            if let Some(path) = log {
                let offset = offsets.entry(path.clone()).or_default();
                let read = read_new_records(&path, offset, |record| {
                    (format.locate)(record, &mut tally.whereabouts);
                    if is_new(record) {
                        (format.count)(record, &mut tally);
                    }
                });
                if let Err(error) = read {
                    debug!(%error, "an outside agent's log cannot be read");
                }
            }
            // The last reply can reach the log a moment after the agent shows that it is done. A whole short turn can
            // be there before the agent shows that it works, which would then begin a second turn with no answer.
            let is_idle = state == State::Idle;
            let has_new_prompt = tally.entries.iter().any(|entry| matches!(entry, Entry::Prompt { .. }));
            let is_settled = is_idle && was_idle && !has_new_prompt;
            (self.report)(tally.take_sighting(if is_idle && !is_settled { State::Working } else { state }));
            was_idle = is_idle;
            looks_left = if is_settled { looks_left.saturating_sub(1) } else { LOOKS_AFTER_CHANGE };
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

impl LogFormat {
    /// Every log in `folder`, which is where an agent's home has [`Self::folder`].
    pub fn logs_in(&self, folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
        let mut walk = ignore::WalkBuilder::new(folder);
        let entries = walk.standard_filters(false).max_depth(Some(self.depth)).build().flatten();
        entries.map(ignore::DirEntry::into_path).filter(|path| path.extension().is_some_and(|ending| ending == "jsonl"))
    }

    /// The logs that have `id` in their names.
    pub fn logs_named(&self, folder: &Path, id: &str) -> impl Iterator<Item = PathBuf> {
        self.logs_in(folder)
            .filter(move |path| path.file_name().is_some_and(|name| name.to_string_lossy().contains(id)))
    }
}

/// Remembers where a log was found, since looking through all of an agent's logs is slow.
pub(super) struct LogFinder {
    home: PathBuf,
    format: LogFormat,
    found: HashMap<String, PathBuf>,
}

impl LogFinder {
    pub fn new(home: Option<PathBuf>, format: LogFormat) -> Self {
        Self { home: home.unwrap_or_default(), format, found: HashMap::new() }
    }

    /// Finds the log with `id` in its name.
    pub fn find(&mut self, id: &str) -> Option<PathBuf> {
        if id.is_empty() {
            return None;
        }
        if let Some(known) = self.found.get(id) {
            return Some(known.clone());
        }
        let log = self.format.logs_named(&self.home.join(self.format.folder), id).min()?;
        self.found.insert(id.into(), log.clone());
        Some(log)
    }
}
