//! The fold from events to what a model is sent. Between compactions it only appends, so earlier requests stay a
//! prefix of later ones.

use crate::EventId;
use crate::event::{Ending, Event, Image, Outcome, Record, Reply, Said, ToolSpec};

pub const BYTES_PER_TOKEN: u64 = 4;
const TOKENS_PER_IMAGE: u64 = 1500;
const TRIMMED_CHARS: usize = 200;

#[derive(Clone, Default)]
pub struct Context {
    pub cursor: EventId,
    /// Empty until the model is briefed, and again after a compaction.
    pub system: String,
    pub tools: Vec<ToolSpec>,
    pub entries: Vec<Entry>,
    /// What came before some reply is no longer as it was when that reply was made.
    pub is_rebased: bool,
    attachments: Vec<Said>,
    /// The event of the latest reply among the entries.
    last_reply: EventId,
    /// The provider's count at the last reply, and how many entries it covers.
    counted: Option<(u64, usize)>,
}

#[derive(Clone)]
pub enum Entry {
    User(Said),
    /// A reply with one result for each of its calls.
    Assistant(Reply, Vec<CallResult>),
}

#[derive(Clone, Default)]
pub struct CallResult {
    pub call_id: String,
    pub tool: String,
    pub output: String,
    pub images: Vec<Image>,
    pub is_error: bool,
}

/// Estimated tokens.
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

    fn of(entries: &[Entry]) -> Self {
        let mut sizes = Self::default();
        for entry in entries {
            match entry {
                Entry::User(said) => sizes.messages += estimate(&said.text, &said.images),
                Entry::Assistant(reply, results) => {
                    let calls = reply.calls().map(|call| estimate(&call.arguments, &[]));
                    sizes.replies += estimate(&reply.text(), &[]) + calls.sum::<u64>();
                    sizes.results += results.iter().map(|it| estimate(&it.output, &it.images)).sum::<u64>();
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
                (self.system, self.tools, self.is_rebased) = (system, tools, self.has_replies());
            }
            Event::Attached { content, .. } => self.attachments.push(content),
            Event::Rewound { .. } => self.attachments.clear(),
            Event::Prompt { text, .. } => {
                let all = [text.into()].into_iter().chain(self.attachments.drain(..));
                self.entries.extend(all.map(Entry::User));
            }
            Event::Note { text, .. } => self.note(&text),
            Event::TurnEnded { outcome: Outcome::Interrupted } => self.note("The user interrupted that turn."),
            Event::Reply(reply) if !reply.text().is_empty() || reply.calls().next().is_some() => {
                self.last_reply = record.id;
                self.reply(reply);
            }
            // The result of a reply that is damaged in the store must not replace that of an earlier call.
            Event::ToolFinished { call, result } if call.reply == self.last_reply => {
                if let Some(slot) = self.results().next_back().and_then(|results| results.get_mut(call.index)) {
                    (slot.output, slot.images) = (result.output, result.images);
                    slot.is_error = result.ending != Ending::Done;
                }
            }
            Event::Compacted { summary, kept } => {
                *self = Self { cursor: record.id, ..Self::default() };
                self.note(&format!(
                    "The conversation so far was summarised to make room. Go on from here.\n\n{summary}"
                ));
                self.entries.extend(kept.into_iter().map(Entry::User));
            }
            Event::Trimmed { spares_latest } => {
                for result in self.results().rev().skip(spares_latest.into()).flatten() {
                    if let Some((end, _)) = result.output.char_indices().nth(TRIMMED_CHARS) {
                        result.output.replace_range(end.., "\n[The rest was left out to make room.]");
                    }
                    result.images.clear();
                }
                (self.counted, self.is_rebased) = (None, true);
            }
            _ => {}
        }
    }

    fn reply(&mut self, reply: Reply) {
        if self.entries.is_empty() {
            // Providers refuse a conversation that starts with a reply.
            self.note("The message that began this conversation could not be read from the store.");
        }
        let unanswered = reply.calls().map(|call| CallResult {
            call_id: call.id.clone(),
            tool: call.name.clone(),
            output: "Not run.".into(),
            is_error: true,
            ..CallResult::default()
        });
        let results = unanswered.collect();
        let counted = reply.usage.map(|usage| (usage.input.saturating_add(usage.output), self.entries.len()));
        self.counted = counted.or(self.counted);
        self.entries.push(Entry::Assistant(reply, results));
    }

    fn note(&mut self, text: &str) {
        self.entries.push(Entry::User(format!("<note>\n{text}\n</note>").into()));
    }

    fn results(&mut self) -> impl DoubleEndedIterator<Item = &mut Vec<CallResult>> {
        self.entries
            .iter_mut()
            .filter_map(|it| if let Entry::Assistant(_, results) = it { Some(results) } else { None })
    }

    pub fn has_replies(&self) -> bool {
        self.entries.iter().any(|entry| matches!(entry, Entry::Assistant(..)))
    }

    /// Takes out the messages that no reply has followed, and the attachments of those still queued.
    pub fn take_unanswered(&mut self) -> Vec<Said> {
        let answered =
            self.entries.iter().rposition(|entry| matches!(entry, Entry::Assistant(..))).map_or(0, |at| at + 1);
        let said =
            self.entries.drain(answered..).filter_map(|it| if let Entry::User(said) = it { Some(said) } else { None });
        said.chain(self.attachments.drain(..)).collect()
    }

    /// For a model that takes none. Tells whether there were any.
    pub fn drop_images(&mut self) -> bool {
        let mut had_any = false;
        let mut replace = |text: &mut String, images: &mut Vec<Image>| {
            if !std::mem::take(images).is_empty() {
                had_any = true;
                text.push_str("\n[This model cannot be shown the image.]");
            }
        };
        for entry in &mut self.entries {
            match entry {
                Entry::User(said) => replace(&mut said.text, &mut said.images),
                Entry::Assistant(_, results) => {
                    results.iter_mut().for_each(|it| replace(&mut it.output, &mut it.images))
                }
            }
        }
        had_any
    }

    pub fn breakdown(&self) -> Breakdown {
        let tool = |tool: &ToolSpec| estimate(&format!("{}{}{}", tool.name, tool.description, tool.parameters), &[]);
        Breakdown {
            system: estimate(&self.system, &[]),
            tools: self.tools.iter().map(tool).sum(),
            ..Breakdown::of(&self.entries)
        }
    }

    /// The size of the next request: the provider's last count, and an estimate of what came after.
    pub fn tokens(&self) -> u64 {
        let Some((counted, at)) = self.counted else { return self.breakdown().total() };
        let since = Breakdown::of(&self.entries[at..]);
        counted.saturating_add(since.messages + since.results)
    }
}
