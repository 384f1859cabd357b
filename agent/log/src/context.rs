//! The fold from events to what a model is sent. Between compactions it only appends, so earlier requests stay a
//! prefix of later ones.

use crate::EventId;
use crate::event::{CallStatus, Event, Image, MessageContent, Outcome, Record, Reply, ToolSpec};

pub const BYTES_PER_TOKEN: u64 = 4;
const TOKENS_PER_IMAGE: u64 = 1500;
const TRIMMED_CHARS: usize = 200;

/// The conversation as a model is sent it.
#[derive(Clone, Default)]
pub struct Context {
    /// The last event that has been applied.
    pub cursor: EventId,
    /// The system prompt. It is empty until the model is briefed, and again after a compaction.
    pub system: String,
    pub tools: Vec<ToolSpec>,
    pub entries: Vec<Entry>,
    /// Whether what came before some reply is no longer as it was when that reply was made.
    pub is_rebased: bool,
    /// The last event that changed entries other than those from the latest reply on.
    pub rewritten_at: EventId,
    /// The attachments of messages that are still queued.
    attachments: Vec<MessageContent>,
    /// The event of the latest reply among the entries.
    last_reply: EventId,
    counted: Option<ProviderCount>,
    /// The sizes of the tools and of the first `measured_entries` entries, which are not added up again for each request.
    measured: Breakdown,
    measured_entries: usize,
}

/// The size of the conversation at the latest reply for which the provider gave one.
#[derive(Clone, Copy)]
struct ProviderCount {
    tokens: u64,
    /// The position of that reply among the entries.
    entry: usize,
}

/// One message of the conversation.
#[derive(Clone)]
pub enum Entry {
    User(MessageContent),
    /// A reply with one result for each of its calls.
    Assistant(Reply, Vec<CallResult>),
}

impl Entry {
    pub fn images(&self) -> impl Iterator<Item = &Image> {
        let (attached, results) = match self {
            Self::User(message) => (&message.images[..], &[][..]),
            Self::Assistant(_, results) => (&[][..], &results[..]),
        };
        attached.iter().chain(results.iter().flat_map(|result| &result.images))
    }
}

/// What the model is told of one of its calls.
#[derive(Clone, Default)]
pub struct CallResult {
    pub call_id: String,
    pub tool: String,
    pub output: String,
    pub images: Vec<Image>,
    pub is_error: bool,
}

/// The estimated tokens of each part of a request.
#[derive(Clone, Copy, Debug, Default)]
pub struct Breakdown {
    pub system: u64,
    pub tools: u64,
    pub messages: u64,
    pub replies: u64,
    pub results: u64,
}

impl Breakdown {
    pub fn total(self) -> u64 {
        self.system + self.tools + self.messages + self.replies + self.results
    }

    fn with(self, entries: &[Entry]) -> Self {
        let mut sizes = self;
        for entry in entries {
            match entry {
                Entry::User(message) => sizes.messages += estimate(&message.text, &message.images),
                Entry::Assistant(reply, results) => {
                    let calls = reply.calls().map(|call| estimate(&call.arguments, &[]));
                    sizes.replies += estimate(&reply.text(), &[]) + calls.sum::<u64>();
                    sizes.results += results.iter().map(|result| estimate(&result.output, &result.images)).sum::<u64>();
                }
            }
        }
        sizes
    }
}

/// A rough count of the tokens in a text of this many bytes.
pub fn estimate_tokens(bytes: usize) -> u64 {
    bytes as u64 / BYTES_PER_TOKEN
}

fn estimate(text: &str, images: &[Image]) -> u64 {
    estimate_tokens(text.len()) + images.len() as u64 * TOKENS_PER_IMAGE
}

impl Context {
    pub fn apply(&mut self, record: Record) {
        self.cursor = record.id;
        match record.event {
            Event::Briefed { system, tools } => {
                let size =
                    |tool: &ToolSpec| tool.name.len() + tool.description.len() + tool.parameters.to_string().len();
                self.measured.tools = estimate_tokens(tools.iter().map(size).sum());
                self.system = system;
                self.tools = tools;
                self.is_rebased = self.has_replies();
            }
            Event::Attached { content, .. } => self.attachments.push(content),
            Event::Rewound { .. } => self.attachments.clear(),
            Event::Prompt { text, .. } => {
                self.entries.push(Entry::User(text.into()));
                self.entries.extend(self.attachments.drain(..).map(Entry::User));
            }
            Event::Note { text, .. } => self.add_note(&text),
            Event::TurnEnded { outcome: Outcome::Interrupted } => self.add_note("The user interrupted that turn."),
            Event::Reply(reply) if !reply.is_empty() => {
                self.last_reply = record.id;
                self.add_reply(reply);
            }
            // The result of a reply that is damaged in the store must not replace that of an earlier call.
            Event::ToolFinished { call, result } if call.reply == self.last_reply => {
                if let Some(slot) = self.results().next_back().and_then(|results| results.get_mut(call.index)) {
                    slot.output = result.output;
                    slot.images = result.images;
                    slot.is_error = result.ending != CallStatus::Done;
                }
            }
            Event::Compacted { summary, kept } => {
                *self = Self { cursor: record.id, rewritten_at: record.id, ..Self::default() };
                self.add_note(&format!(
                    "The conversation so far was summarised to make room. Go on from here.\n\n{summary}"
                ));
                self.entries.extend(kept.into_iter().map(Entry::User));
            }
            Event::Trimmed { spares_latest } => {
                let spared = if spares_latest { 1 } else { 0 };
                for result in self.results().rev().skip(spared).flatten() {
                    if let Some((end, _)) = result.output.char_indices().nth(TRIMMED_CHARS) {
                        result.output.replace_range(end.., "\n[The rest was left out to make room.]");
                    }
                    result.images.clear();
                }
                self.counted = None;
                self.measured = Breakdown { tools: self.measured.tools, ..Breakdown::default() };
                self.measured_entries = 0;
                self.is_rebased = true;
                self.rewritten_at = record.id;
            }
            _ => {}
        }
    }

    fn add_reply(&mut self, reply: Reply) {
        if self.entries.is_empty() {
            // Providers refuse a conversation that starts with a reply.
            self.add_note("The message that began this conversation could not be read from the store.");
        }
        self.measured = self.measured.with(&self.entries[self.measured_entries..]);
        self.measured_entries = self.entries.len();
        let unanswered = reply.calls().map(|call| CallResult {
            call_id: call.id.clone(),
            tool: call.name.clone(),
            output: "Not run.".into(),
            is_error: true,
            ..CallResult::default()
        });
        let results = unanswered.collect();
        if let Some(usage) = reply.usage {
            let tokens = usage.input.saturating_add(usage.output);
            self.counted = Some(ProviderCount { tokens, entry: self.entries.len() });
        }
        self.entries.push(Entry::Assistant(reply, results));
    }

    fn add_note(&mut self, text: &str) {
        self.entries.push(Entry::User(format!("<note>\n{text}\n</note>").into()));
    }

    fn results(&mut self) -> impl DoubleEndedIterator<Item = &mut Vec<CallResult>> {
        self.entries.iter_mut().filter_map(|entry| match entry {
            Entry::Assistant(_, results) => Some(results),
            Entry::User(_) => None,
        })
    }

    pub fn has_replies(&self) -> bool {
        self.entries.iter().any(|entry| matches!(entry, Entry::Assistant(..)))
    }

    /// Takes out the messages that no reply has followed, and the attachments of those still queued.
    pub fn take_unanswered(&mut self) -> Vec<MessageContent> {
        let last_reply = self.entries.iter().rposition(|entry| matches!(entry, Entry::Assistant(..)));
        let first_unanswered = last_reply.map_or(0, |position| position + 1);
        let mut messages = Vec::new();
        for entry in self.entries.drain(first_unanswered..) {
            if let Entry::User(message) = entry {
                messages.push(message);
            }
        }
        messages.append(&mut self.attachments);
        messages
    }

    pub fn breakdown(&self) -> Breakdown {
        Breakdown { system: estimate(&self.system, &[]), ..self.measured.with(&self.entries[self.measured_entries..]) }
    }

    /// The size of the next request: the provider's last count, and an estimate of what came after.
    pub fn tokens(&self) -> u64 {
        let Some(counted) = self.counted else { return self.breakdown().total() };
        let since = Breakdown::default().with(&self.entries[counted.entry..]);
        counted.tokens.saturating_add(since.messages + since.results)
    }
}
