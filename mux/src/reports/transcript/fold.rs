//! The fold from stored events to the items of a transcript.
//!
//! It can begin anywhere in a log. Where a later event is about something from before that, [`Fold::gaps`] says so, and
//! [`Fold::fill`] reads it from the store.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use ws_agent::tools;
use ws_api::transcript::{Item, ItemId, ItemKind, ItemStatus};
use ws_log::access::AccessRequest;
use ws_log::event::{
    AgentKind, Answer, Block, Call, CallStatus, Event, Image, Outcome, Purpose, Question, Reach, Record, Reply, Stop,
};
use ws_log::{CallKey, EventId, SessionId, TerminalId};
use ws_pty::protocol::Exit;

use crate::store::{Log, Store};

/// Longer arguments are a file's content, which the result's diff shows.
const MAX_ARGUMENT_BYTES: usize = 16 << 10;

#[derive(Default)]
pub struct Fold {
    /// The first event that it has seen.
    start: Option<EventId>,
    items: BTreeMap<ItemId, Item>,
    changed: BTreeSet<ItemId>,
    /// The item of each command that has not ended.
    commands: HashMap<TerminalId, ItemId>,
    /// The files whose message is still queued.
    attachments: BTreeMap<EventId, Attachment>,
    /// What to say if an open request is denied for want of a person.
    denials: HashMap<Asker, String>,
    /// The agents whose present turn it has seen from its start.
    whole_turns: BTreeSet<SessionId>,
}

struct Attachment {
    name: String,
    images: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Asker {
    Call(CallKey),
    Sandbox(EventId),
}

/// Something that an event is about, and that the fold has not seen or has let go of.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    Event(EventId),
    Command { agent: SessionId, terminal: TerminalId },
    Turn(SessionId),
}

/// The call that an event tells more of.
fn call_of(event: &Event) -> Option<CallKey> {
    match event {
        Event::CallAmended { call, .. }
        | Event::ToolStarted { call, .. }
        | Event::ToolFinished { call, .. }
        | Event::AgentStarted { call, .. }
        | Event::Answered { call, answer: Answer::NobodyToAsk, .. }
        | Event::TerminalOpened { purpose: Purpose::Tool(call), .. } => Some(*call),
        _ => None,
    }
}

/// An image's id has the form of an item's: its event, and its position there.
fn image_ids(event: EventId, images: &[Image]) -> Vec<String> {
    (0..images.len()).map(|index| ItemId { event, index }.to_string()).collect()
}

fn describe_call(item: &mut Item, call: Call) {
    let call = ws_agent::mcp::real_call(call);
    item.title = tools::subject(&call);
    item.tool = Some(call.name);
    item.arguments = Some(call.arguments).filter(|text| text.len() <= MAX_ARGUMENT_BYTES);
}

fn status_after(ending: CallStatus) -> ItemStatus {
    match ending {
        CallStatus::Done => ItemStatus::Done,
        CallStatus::Failed => ItemStatus::Failed,
        CallStatus::Denied => ItemStatus::Denied,
        CallStatus::Interrupted => ItemStatus::Interrupted,
        CallStatus::NotRun => ItemStatus::NotRun,
        CallStatus::Unknown => ItemStatus::Unknown,
    }
}

fn denial_of_call(question: &Question) -> String {
    let Question { action, subject, .. } = question;
    let subject = if question.is_plan() { subject.lines().next().unwrap_or_default() } else { subject };
    format!("denied, with nobody to ask: {action}: {subject} (--permissions accept-all allows it)")
}

fn denial_of_access(request: &AccessRequest) -> String {
    let Question { action, subject, rule, .. } = &request.question;
    let way_out = match rule {
        Some(setting) => format!(" ({setting} allows it)"),
        None if !request.set_aside.is_empty() => " (`ws bin ls` has what was set aside)".into(),
        None => String::new(),
    };
    format!("denied, with nobody to ask: {action}: {}{way_out}", subject.split("\n\n").next().unwrap_or_default())
}

/// An item that is only words.
fn words(kind: ItemKind, title: &str, text: impl Into<String>) -> Item {
    Item { kind, title: title.into(), text: text.into(), ..Item::default() }
}

fn marker(text: impl Into<String>) -> Item {
    words(ItemKind::Marker, "ws", text)
}

/// Each with its index among the event's items.
fn items_of_reply(id: EventId, reply: Reply) -> Vec<(usize, Item)> {
    let text = reply.text();
    let mut thoughts = Vec::new();
    let mut calls = Vec::new();
    for block in reply.blocks {
        match block {
            Block::Thinking { text, .. } if !text.trim().is_empty() => thoughts.push(text),
            Block::Call(call) => calls.push(call),
            Block::Thinking { .. } | Block::Text(_) => {}
        }
    }
    let mut items = Vec::new();
    if !thoughts.is_empty() {
        items.push((0, words(ItemKind::Thinking, "Thinking", thoughts.join("\n\n"))));
    }
    if !text.trim().is_empty() {
        items.push((1, words(ItemKind::Reply, "Agent", text)));
    }
    for (index, call) in calls.into_iter().enumerate() {
        let mut item = Item { kind: ItemKind::Tool, status: ItemStatus::Pending, ..Item::default() };
        describe_call(&mut item, call);
        items.push((ItemId::of_call(CallKey { reply: id, index }).index, item));
    }
    if items.is_empty() && reply.stop == Stop::Finished {
        items.push((0, marker("The model sent an empty reply")));
    }
    items
}

impl Fold {
    pub fn apply(&mut self, record: Record) {
        let Record { id, session: agent, at, event } = record;
        self.start.get_or_insert(id);
        let new_items = match event {
            Event::Reply(reply) => items_of_reply(id, reply),
            event if call_of(&event).is_some() => Vec::from_iter(self.update_call(id, at, event).map(|item| (0, item))),
            event => Vec::from_iter(self.item_of(Record { id, session: agent, at, event }).map(|item| (0, item))),
        };
        for (index, item) in new_items {
            let id = ItemId { event: id, index };
            self.items.insert(id, Item { id, agent, at, ..item });
            self.changed.insert(id);
        }
    }

    fn change(&mut self, id: ItemId) -> Option<&mut Item> {
        let item = self.items.get_mut(&id)?;
        self.changed.insert(id);
        Some(item)
    }

    /// Gives the denial that the event is, if it is one.
    fn update_call(&mut self, id: EventId, at: ws_api::Millis, event: Event) -> Option<Item> {
        let call = call_of(&event)?;
        if matches!(event, Event::Answered { .. }) {
            return Some(words(ItemKind::Denial, "ws", self.denials.remove(&Asker::Call(call))?));
        }
        if matches!(event, Event::ToolFinished { .. }) {
            self.denials.remove(&Asker::Call(call));
        }
        let item = self.change(ItemId::of_call(call))?;
        match event {
            Event::CallAmended { now, .. } => describe_call(item, now),
            Event::AgentStarted { agent, .. } => item.sub_agent = Some(agent),
            Event::TerminalOpened { terminal, reach, .. } => {
                item.terminal = Some(terminal);
                item.is_on_host = reach == Reach::Host;
            }
            Event::ToolStarted { .. } if item.status.is_open() => {
                item.status = ItemStatus::Running;
                item.started_at = Some(at);
            }
            Event::ToolFinished { result, .. } => {
                item.status = status_after(result.ending);
                item.ended_at = Some(at);
                item.text = result.output;
                item.remark = result.remark;
                item.diffs = result.diffs;
                item.images = image_ids(id, &result.images);
            }
            _ => {}
        }
        None
    }

    /// Gives the item that the event begins, if it begins one.
    fn item_of(&mut self, record: Record) -> Option<Item> {
        let Record { id, session: agent, at, event } = record;
        match event {
            Event::Prompt { text, queued } => {
                let mut prompt = words(ItemKind::Prompt, "You", text);
                // A message's files are the events straight after the one that queued it.
                for attachment in (queued.0 + 1..).map_while(|id| self.attachments.remove(&EventId(id))) {
                    prompt.attachments.push(attachment.name);
                    prompt.images.extend(attachment.images);
                }
                return Some(prompt);
            }
            Event::Replied { text, .. } => return Some(words(ItemKind::Answer, "You", text)),
            Event::Planned { steps } => return Some(Item { steps, ..words(ItemKind::Plan, "Plan", "") }),
            Event::Compacted { summary, .. } => return Some(words(ItemKind::Summary, "Summary", summary)),
            Event::Notice { text } | Event::Reviewed { text } | Event::RolledBack { text } => {
                return Some(words(ItemKind::Notice, "ws", text));
            }
            Event::Trimmed { .. } => {
                return Some(marker("No summary would fit, so the model is no longer sent old tool output"));
            }
            Event::Rewound { .. } => return Some(marker("Rewound to here")),
            Event::Branched { from } => return Some(marker(format!("Branched from {from}"))),
            Event::Instructed { path, .. } => {
                return Some(marker(format!("The model was given the instructions of {}", path.display())));
            }
            Event::Created { kind: AgentKind::Seated { name, terminal }, .. } => {
                return Some(marker(format!("{name} started in {terminal}")));
            }
            Event::TurnResumed => return Some(marker("The server restarted, and the turn went on")),
            Event::TurnEnded { outcome } => return self.end_turn(agent, outcome),
            Event::TerminalOpened { terminal, command, purpose, reach } => {
                let status = match purpose {
                    Purpose::Command { .. } | Purpose::Check => ItemStatus::Running,
                    // No event tells how an outside agent's own command ends.
                    Purpose::Agent => ItemStatus::Unknown,
                    Purpose::Tool(_) | Purpose::Shell | Purpose::Program | Purpose::Git | Purpose::Script => {
                        return None;
                    }
                };
                if status.is_open() {
                    self.commands.insert(terminal, id.into());
                }
                return Some(Item {
                    status,
                    terminal: Some(terminal),
                    purpose: Some(purpose.into()),
                    is_on_host: reach == Reach::Host,
                    started_at: Some(at),
                    ..words(ItemKind::Command, &command, "")
                });
            }
            Event::AccessAnswered { request, answer, .. } => {
                let text = self.denials.remove(&Asker::Sandbox(request))?;
                return (answer == Some(Answer::NobodyToAsk)).then(|| words(ItemKind::Denial, "ws", text));
            }

            Event::CommandEnded { terminal, exit, output, .. } | Event::Checked { terminal, exit, output, .. } => {
                let id = self.commands.remove(&terminal)?;
                let item = self.change(id)?;
                item.status = if exit == Some(Exit::Code(0)) { ItemStatus::Done } else { ItemStatus::Failed };
                item.remark = exit.map_or("lost".into(), |exit| exit.to_string());
                item.ended_at = Some(at);
                item.text = output;
            }
            Event::Attached { name, content } => {
                self.attachments.insert(id, Attachment { name, images: image_ids(id, &content.images) });
            }
            Event::TurnStarted { .. } => {
                self.whole_turns.insert(agent);
            }
            Event::Asked { call, question } if question.choices.is_none() || question.is_plan() => {
                self.denials.insert(Asker::Call(call), denial_of_call(&question));
            }
            Event::AccessAsked(request) => {
                self.denials.insert(Asker::Sandbox(id), denial_of_access(&request));
            }
            _ => {}
        }
        None
    }

    /// An interrupted check gets no event of its own, and a call's may be damaged. Neither goes on after its turn.
    fn end_turn(&mut self, agent: SessionId, outcome: Outcome) -> Option<Item> {
        for item in self.items.values_mut().filter(|item| item.agent == agent && item.status.is_open()) {
            if !item.purpose.is_some_and(|purpose| purpose.is_persons_command()) {
                item.status = ItemStatus::Unknown;
                self.changed.insert(item.id);
            }
        }
        self.commands.retain(|_, id| self.items.get(id).is_some_and(|item| item.status.is_open()));
        match outcome {
            Outcome::Done => None,
            Outcome::Interrupted => Some(marker("Interrupted")),
            Outcome::Failed(reason) => {
                Some(Item { status: ItemStatus::Failed, ..words(ItemKind::Failure, "Failed", reason) })
            }
        }
    }

    /// What the fold lacks in order to take `batch` next.
    pub fn gaps(&self, batch: &[Record]) -> BTreeSet<Gap> {
        let mut gaps = BTreeSet::new();
        let Some(first) = batch.first().map(|record| record.id) else { return gaps };
        let start = self.start.unwrap_or(first);
        let mut opened = BTreeSet::new();
        let mut whole_turns = self.whole_turns.clone();
        for Record { session: agent, event, .. } in batch {
            if let Some(call) = call_of(event).filter(|call| call.reply < first)
                && !self.items.contains_key(&ItemId::of_call(call))
            {
                gaps.insert(Gap::Event(call.reply));
            }
            match event {
                Event::Prompt { queued: earlier, .. }
                | Event::AccessAnswered { request: earlier, answer: Some(Answer::NobodyToAsk), .. }
                    if *earlier < start && earlier.0 > 0 =>
                {
                    gaps.insert(Gap::Event(*earlier));
                }
                Event::TerminalOpened { terminal, .. } => {
                    opened.insert(*terminal);
                }
                Event::CommandEnded { terminal, .. } | Event::Checked { terminal, .. }
                    if !self.commands.contains_key(terminal) && !opened.contains(terminal) =>
                {
                    gaps.insert(Gap::Command { agent: *agent, terminal: *terminal });
                }
                Event::TurnStarted { .. } => {
                    whole_turns.insert(*agent);
                }
                Event::TurnEnded { .. } if !whole_turns.contains(agent) => {
                    gaps.insert(Gap::Turn(*agent));
                }
                _ => {}
            }
        }
        gaps
    }

    /// Reads what `gaps` name, as it stood just before `next`, which is the event that the fold takes next.
    pub fn fill(&mut self, store: &Store, log: &Log, gaps: &BTreeSet<Gap>, next: EventId) -> Result<()> {
        let mut from = next;
        for gap in gaps {
            let found = match *gap {
                Gap::Event(id) => Some(id),
                Gap::Command { agent, terminal } => {
                    let start = format!(r#""terminal_opened","terminal":"{terminal}""#);
                    store.last_before(agent, next, &start)?.map(|record| record.id)
                }
                Gap::Turn(agent) => store.last_before(agent, next, r#""turn_started""#)?.map(|record| record.id),
            };
            from = from.min(found.unwrap_or(next));
        }
        let mut earlier = Self::default();
        store.visit(log, from..next, |record| earlier.apply(record))?;
        for (id, item) in earlier.items {
            if item.status.is_open() || gaps.contains(&Gap::Event(id.event)) {
                self.items.entry(id).or_insert(item);
            }
        }
        self.commands.extend(earlier.commands);
        self.attachments.extend(earlier.attachments);
        self.denials.extend(earlier.denials);
        self.whole_turns.extend(earlier.whole_turns);
        self.start = Some(self.start.map_or(from, |start| start.min(from)));
        Ok(())
    }

    /// Gives the items that are new or have changed since the last call, and lets go of those that are finished.
    pub fn take_changed(&mut self) -> Vec<Item> {
        let mut taken = Vec::new();
        for id in std::mem::take(&mut self.changed) {
            match self.items.get(&id) {
                Some(item) if item.status.is_open() => taken.push(item.clone()),
                _ => taken.extend(self.items.remove(&id)),
            }
        }
        taken
    }
}

/// How many items an event begins.
pub fn items_begun_by(record: &Record) -> usize {
    if matches!(
        record.event,
        Event::Answered { answer: Answer::NobodyToAsk, .. }
            | Event::AccessAnswered { answer: Some(Answer::NobodyToAsk), .. }
    ) {
        return 1;
    }
    let mut alone = Fold::default();
    alone.apply(record.clone());
    alone.items.len()
}
