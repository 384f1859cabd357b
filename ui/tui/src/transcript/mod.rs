//! A conversation as a person reads it: the fold from events to items, and the reader's place among them.
//!
//! Only the latest page of events is loaded at first and only items in view are laid out, so neither
//! time nor memory depends on how long the conversation is.

mod highlight;
mod items;
mod markdown;
mod rows;

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use ws_agent::event::{Call, Event, Millis, Outcome, Purpose, Record, Reply, Step, ToolResult};
use ws_agent::{CallKey, EventId, SessionId, TerminalId};
use ws_pty::protocol::Exit;

pub use self::highlight::Highlighter;
pub use self::items::{diff_line, question_rows};
pub use self::rows::{Joint, Link, Pen, Row, paragraph};

/// The place of the reply that is being streamed: after everything else.
const DRAFT: EventId = EventId(i64::MAX);
const MAX_CACHED_ITEMS: usize = 1000;

enum Item {
    /// With the event that queued it, which its attachments follow.
    Prompt(String, EventId),
    Reply(Reply),
    Command {
        terminal: TerminalId,
        command: String,
        sign: &'static str,
    },
    Notice(String),
    Plan(Vec<Step>),
    Failure(String),
    Draft,
}

#[derive(Default)]
struct CallState {
    started_at: Option<Millis>,
    finished: Option<(Millis, ToolResult)>,
    terminal: Option<TerminalId>,
    /// No sandbox held its command.
    is_on_host: bool,
    agent: Option<SessionId>,
    amended: Option<(EventId, Call)>,
}

#[derive(Default)]
struct Draft {
    thinking: String,
    text: String,
    rows: Rc<Vec<Row>>,
    /// How much of the text has finished blocks, and how many rows they and what is above them take.
    settled: (usize, usize),
    is_laid_out: bool,
}

/// An item and a row of it.
type Place = (EventId, usize);

#[derive(Default)]
pub struct Transcript {
    items: BTreeMap<EventId, Item>,
    calls: HashMap<CallKey, CallState>,
    attachments: HashMap<EventId, String>,
    commands: HashMap<TerminalId, (Option<Exit>, String)>,
    draft: Draft,
    pub oldest: Option<EventId>,
    pub newest: Option<EventId>,
    pub has_beginning: bool,
    pub is_loading: bool,
    /// The top of the view, while the reader has scrolled away from the end.
    anchor: Option<Place>,
    pub has_news_below: bool,
    cache: HashMap<EventId, Rc<Vec<Row>>>,
    width: usize,
}

impl Transcript {
    /// Takes records in any order of pages.
    pub fn apply(&mut self, Record { id, at, event, .. }: Record) {
        let is_new = self.newest.is_none_or(|newest| id > newest);
        (self.oldest, self.newest) = (Some(self.oldest.unwrap_or(id).min(id)), self.newest.max(Some(id)));
        if is_new && matches!(event, Event::Reply(_) | Event::TurnEnded { .. }) {
            self.anchor = self.anchor.map(|(item, row)| (if item == DRAFT { id } else { item }, row));
            self.stream(true, "", "");
        }
        let item = match event {
            Event::Created { .. } => return self.has_beginning = true,
            Event::Prompt { text, queued } => Item::Prompt(text, queued),
            Event::Attached { name, .. } => return self.attachments.extend([(id, name)]),
            Event::Compacted { .. } => {
                Item::Notice("The conversation was summarised to make room; all of it is still stored".into())
            }
            Event::Trimmed { .. } => {
                Item::Notice("No summary would fit, so the model is no longer sent old tool output".into())
            }
            Event::Rewound { .. } => Item::Notice("Rewound to here".into()),
            Event::Branched { from } => Item::Notice(format!("Branched from {from}")),
            Event::Instructed { path, .. } => {
                Item::Notice(format!("The model was given the instructions of {}", path.display()))
            }
            Event::Reply(reply) => Item::Reply(reply),
            Event::TurnEnded { outcome: Outcome::Interrupted } => Item::Notice("Interrupted".into()),
            Event::TurnEnded { outcome: Outcome::Failed(reason) } => Item::Failure(reason),
            Event::TurnResumed => Item::Notice("The server restarted, and the turn went on".into()),
            Event::Reviewed { text } | Event::Notice { text } | Event::RolledBack { text } => Item::Notice(text),
            Event::Planned { steps } => Item::Plan(steps),
            Event::CallAmended { call, now } => {
                let known = &mut self.call(call).amended;
                return *known = known.take().filter(|(at, _)| *at > id).or(Some((id, now)));
            }
            Event::TerminalOpened { terminal, command, purpose: Purpose::Agent, .. } => {
                Item::Command { terminal, command, sign: "shell  " }
            }
            Event::TerminalOpened { terminal, command, purpose: Purpose::Command { shared }, .. } => {
                Item::Command { terminal, command, sign: if shared { "! " } else { "!! " } }
            }
            Event::TerminalOpened { terminal, command, purpose: Purpose::Check, .. } => {
                Item::Command { terminal, command, sign: "check  " }
            }
            Event::CommandEnded { terminal, exit, output, .. } | Event::Checked { terminal, exit, output, .. } => {
                return self.commands.extend([(terminal, (exit, output))]);
            }
            Event::TerminalOpened { terminal, purpose: Purpose::Tool(call), reach, .. } => {
                self.call(call).is_on_host = reach == ws_agent::event::Reach::Host;
                return self.call(call).terminal = Some(terminal);
            }
            Event::ToolStarted { call, .. } => return self.call(call).started_at = Some(at),
            Event::AgentStarted { call, agent } => return self.call(call).agent = Some(agent),
            Event::ToolFinished { call, result } => return self.call(call).finished = Some((at, result)),
            _ => return,
        };
        self.items.insert(id, item);
        self.has_news_below |= is_new && self.anchor.is_some();
    }

    fn call(&mut self, key: CallKey) -> &mut CallState {
        self.cache.remove(&key.reply);
        self.calls.entry(key).or_default()
    }

    pub fn stream(&mut self, fresh: bool, thinking: &str, text: &str) {
        if fresh {
            self.draft = Draft::default();
        }
        if !thinking.is_empty() {
            self.draft.settled = (0, 0);
        }
        self.draft.thinking += thinking;
        self.draft.text += text;
        self.draft.is_laid_out = false;
        if self.draft.thinking.is_empty() && self.draft.text.is_empty() {
            self.items.remove(&DRAFT);
        } else {
            self.items.insert(DRAFT, Item::Draft);
            self.has_news_below |= self.anchor.is_some();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub fn is_scrolled(&self) -> bool {
        self.anchor.is_some()
    }

    /// For when the theme or the level of detail has changed.
    pub fn forget_layout(&mut self) {
        self.cache.clear();
        (self.draft.settled, self.draft.is_laid_out) = ((0, 0), false);
    }

    fn rows(&mut self, id: EventId, pen: &Pen) -> Rc<Vec<Row>> {
        if id == DRAFT {
            return items::draft_rows(&mut self.draft, pen);
        }
        if let Some(rows) = self.cache.get(&id) {
            return rows.clone();
        }
        let (rows, is_final) = items::rows(self, id, pen);
        let rows = Rc::new(rows);
        if self.cache.len() >= MAX_CACHED_ITEMS {
            self.cache.clear();
        }
        self.cache.extend(is_final.then(|| (id, rows.clone())));
        rows
    }

    /// Lays out for a new width, keeping the same words at the top.
    fn adopt_width(&mut self, pen: &Pen) {
        let old_width = std::mem::replace(&mut self.width, pen.width);
        if old_width == pen.width {
            return;
        }
        let ink = |row: &Row| row.text().chars().filter(|character| character.is_alphanumeric()).count();
        let above = self
            .anchor
            .map(|(id, row)| self.rows(id, &Pen { width: old_width, ..*pen }).iter().take(row).map(ink).sum::<usize>());
        self.forget_layout();
        if let (Some((id, _)), Some(above @ 1..)) = (self.anchor, above) {
            let mut passed = 0;
            let is_above = |row: &&Row| {
                passed += ink(row);
                passed <= above
            };
            self.anchor = Some((id, self.rows(id, pen).iter().take_while(is_above).count()));
        }
    }

    fn back_from(&mut self, (mut id, mut row): Place, mut count: usize, pen: &Pen) -> Place {
        while count > row {
            let Some(earlier) = self.items.range(..id).next_back().map(|(id, _)| *id) else { return (id, 0) };
            (count, id, row) = (count - row, earlier, self.rows(earlier, pen).len());
        }
        (id, row - count)
    }

    /// The top of the view when it shows the end.
    fn last_page(&mut self, height: usize, pen: &Pen) -> Place {
        let end = self.items.keys().next_back().copied().map_or((DRAFT, 0), |last| (last, self.rows(last, pen).len()));
        self.back_from(end, height, pen)
    }

    fn walk(&mut self, (mut id, mut skipped): Place, count: usize, pen: &Pen) -> Vec<(Place, Row)> {
        let mut found = Vec::new();
        while found.len() < count
            && let Some(item) = self.items.range(id..).next().map(|(id, _)| *id)
        {
            let rows = self.rows(item, pen);
            let wanted = rows.iter().enumerate().skip(if item == id { skipped } else { 0 }).take(count - found.len());
            found.extend(wanted.map(|(index, row)| ((item, index), row.clone())));
            let Some(next) = item.0.checked_add(1) else { break };
            (id, skipped) = (EventId(next), 0);
        }
        found
    }

    /// Moves the view by `rows`, down for a positive number. At the end it follows new output again.
    pub fn scroll(&mut self, rows: isize, height: usize, pen: &Pen) {
        self.adopt_width(pen);
        let end = self.last_page(height, pen);
        let top = self.anchor.unwrap_or(end);
        let moved = match rows {
            isize::MAX => None,
            isize::MIN => self.items.keys().next().map(|first| (*first, 0)),
            _ if rows < 0 => Some(self.back_from(top, rows.unsigned_abs(), pen)),
            _ => self.walk(top, rows.unsigned_abs() + 1, pen).pop().map(|(place, _)| place),
        };
        self.anchor = moved.filter(|place| *place < end);
        self.has_news_below &= self.anchor.is_some();
    }

    pub fn visible(&mut self, height: usize, pen: &Pen) -> Vec<Row> {
        self.adopt_width(pen);
        let top = self.anchor.unwrap_or_else(|| self.last_page(height, pen));
        self.walk(top, height, pen).into_iter().map(|(_, row)| row).collect()
    }

    /// Every row that is loaded, and which of them is at the top of the view.
    pub fn everything(&mut self, height: usize, pen: &Pen) -> (Vec<Row>, usize) {
        let top = self.anchor.unwrap_or_else(|| self.last_page(height, pen));
        let rows = self.walk((EventId::default(), 0), usize::MAX, pen);
        let above = rows.partition_point(|(place, _)| *place < top);
        (rows.into_iter().map(|(_, row)| row).collect(), above)
    }

    /// Whether the view is near enough to the oldest loaded item that the page before should be fetched.
    pub fn needs_earlier(&self, height: usize) -> bool {
        let above = || self.items.range(..self.anchor.map_or(DRAFT, |(id, _)| id)).take(height).count();
        !self.has_beginning && !self.is_loading && self.oldest.is_some() && above() < height
    }
}
