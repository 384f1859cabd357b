//! The subscriber that turns `tracing`'s events into lines.
//!
//! Every keeper has one, so it allocates nothing ahead of need, which `tracing-subscriber`'s registry does.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::{self, ThreadId};

use parking_lot::Mutex;
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_core::span::Current;

use super::file;
use super::line::{Fields, Head};

pub(super) struct Logger {
    file: PathBuf,
    process_name: String,
    level: Level,
    spans: Mutex<Spans>,
    /// How many lines could not be written since the last one that could.
    lost_lines: AtomicU64,
}

#[derive(Default)]
struct Spans {
    last_id: u64,
    open: HashMap<Id, Span>,
    /// The spans that each thread is in, with the innermost last.
    entered: HashMap<ThreadId, Vec<Id>>,
}

struct Span {
    metadata: &'static Metadata<'static>,
    /// The spans around this one, as they read when it was made.
    context: String,
    fields: String,
    handles: usize,
}

impl Spans {
    fn current(&self) -> Option<&Id> {
        self.entered.get(&thread::current().id())?.last()
    }

    /// What stands before a message in the span `id`.
    fn context(&self, id: Option<&Id>) -> String {
        let Some(span) = id.and_then(|id| self.open.get(id)) else { return String::new() };
        let name = span.metadata.name();
        match span.fields.trim_start() {
            "" => format!("{}{name}: ", span.context),
            fields => format!("{}{name}{{{fields}}}: ", span.context),
        }
    }
}

impl Logger {
    pub fn new(file: &Path, process_name: &str, level: Level) -> Self {
        Self {
            file: file.into(),
            process_name: process_name.into(),
            level,
            spans: Mutex::default(),
            lost_lines: AtomicU64::new(0),
        }
    }

    pub fn file(&self) -> &Path {
        &self.file
    }

    pub fn level(&self) -> Level {
        self.level
    }

    /// A warning still says which request or terminal it is about when lines of `info` are left out.
    fn span_level(&self) -> Level {
        self.level.max(Level::INFO)
    }

    fn write(&self, level: Level, text: &str) {
        let head =
            Head { time: jiff::Timestamp::now(), level, process_name: &self.process_name, pid: std::process::id() };
        let mut lines = head.line(text);
        let lost = self.lost_lines.swap(0, Ordering::Relaxed);
        if lost > 0 {
            let notice = Head { level: Level::WARN, ..head }.line(&format!("the log lost lines count={lost}"));
            lines.insert_str(0, &notice);
        }
        if file::append(&self.file, &lines).is_err() {
            self.lost_lines.fetch_add(lost + 1, Ordering::Relaxed);
        }
    }
}

/// A target starts with the name of its crate: the program's, or that of one of its packages.
fn is_ours(target: &str) -> bool {
    let crate_name = target.split("::").next().unwrap_or(target);
    crate_name == "ws" || crate_name.starts_with("ws_workspace")
}

// Fields are formatted outside the lock, since a value's `Debug` may itself log or panic.
impl Subscriber for Logger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        let most_verbose = if metadata.is_span() { self.span_level() } else { self.level };
        *metadata.level() <= most_verbose && is_ours(metadata.target())
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.span_level().into())
    }

    fn new_span(&self, attributes: &Attributes) -> Id {
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        let mut spans = self.spans.lock();
        let parent = if attributes.is_contextual() { spans.current() } else { attributes.parent() };
        let context = spans.context(parent);
        spans.last_id += 1;
        let id = Id::from_u64(spans.last_id);
        spans
            .open
            .insert(id.clone(), Span { metadata: attributes.metadata(), context, fields: fields.named, handles: 1 });
        id
    }

    fn record(&self, id: &Id, values: &Record) {
        let mut fields = Fields::default();
        values.record(&mut fields);
        if let Some(span) = self.spans.lock().open.get_mut(id) {
            span.fields.push_str(&fields.named);
        }
    }

    fn record_follows_from(&self, _span: &Id, _follows: &Id) {}

    fn event(&self, event: &Event) {
        let mut fields = Fields::default();
        event.record(&mut fields);
        let context = {
            let spans = self.spans.lock();
            spans.context(if event.is_contextual() { spans.current() } else { event.parent() })
        };
        self.write(*event.metadata().level(), &format!("{context}{}{}", fields.message, fields.named));
    }

    fn enter(&self, id: &Id) {
        self.spans.lock().entered.entry(thread::current().id()).or_default().push(id.clone());
    }

    fn exit(&self, id: &Id) {
        let thread = thread::current().id();
        let mut spans = self.spans.lock();
        let Some(entered) = spans.entered.get_mut(&thread) else { return };
        if let Some(position) = entered.iter().rposition(|entered| entered == id) {
            entered.remove(position);
        }
        if entered.is_empty() {
            spans.entered.remove(&thread);
        }
    }

    fn current_span(&self) -> Current {
        let spans = self.spans.lock();
        if let Some(id) = spans.current()
            && let Some(span) = spans.open.get(id)
        {
            return Current::new(id.clone(), span.metadata);
        }
        Current::none()
    }

    fn clone_span(&self, id: &Id) -> Id {
        if let Some(span) = self.spans.lock().open.get_mut(id) {
            span.handles += 1;
        }
        id.clone()
    }

    fn try_close(&self, id: Id) -> bool {
        let mut spans = self.spans.lock();
        let Some(span) = spans.open.get_mut(&id) else { return false };
        span.handles -= 1;
        if span.handles > 0 {
            return false;
        }
        spans.open.remove(&id);
        true
    }
}
