//! A conversation as JSON for one model. What no later event can change is encoded once, so that a request costs the same
//! however long the conversation is.

use std::collections::HashMap;

use serde_json::Value;
use ws_log::EventId;
use ws_log::context::{CallResult, Context, Entry};
use ws_log::event::{Block, Image, Reply};
use ws_log::model::{Api, Fingerprint, ModelFacts, Quirk};

use super::{Model, fingerprint, wire_format};

/// OpenAI refuses a call's id that is longer than this.
const MAX_ID_BYTES: usize = 40;

#[derive(Default)]
pub struct History {
    basis: Option<Basis>,
    /// The messages of the first `settled` entries, each followed by a comma.
    json: Vec<u8>,
    settled: usize,
    settled_images: usize,
    /// The thinking of this many entries, from the first, is not sent.
    unsigned_entries: usize,
    first_uses: HashMap<String, CallPosition>,
    has_left_images_out: bool,
}

/// All that the encoding depends on, apart from the entries.
#[derive(PartialEq)]
struct Basis {
    model: String,
    api: Api,
    is_subscription: bool,
    facts: ModelFacts,
    rewritten_at: EventId,
    surplus_images: usize,
}

#[derive(Clone, Copy, PartialEq)]
struct CallPosition {
    entry: usize,
    call: usize,
}

/// An image that a request carries.
pub struct SentImage<'a> {
    pub image: &'a Image,
    /// The position of its entry.
    pub entry: usize,
}

pub fn image_fingerprint(image: &Image) -> Fingerprint {
    fingerprint(image.data.as_bytes())
}

pub fn reply_fingerprint(reply: &Reply) -> Fingerprint {
    fingerprint(&serde_json::to_vec(&(&reply.blocks, &reply.native)).unwrap_or_default())
}

/// How many of the oldest images have to go. They go in batches, since each change empties the provider's cache.
fn surplus_images(context: &Context, facts: &ModelFacts) -> usize {
    let limits = facts.quirks.iter().filter_map(|quirk| if let Quirk::MaxImages(n) = quirk { Some(*n) } else { None });
    let Some(limit) = limits.min() else { return 0 };
    let count = context.entries.iter().flat_map(Entry::images).count();
    count.saturating_sub(limit).next_multiple_of((limit / 2).max(1))
}

/// What the model is told in the place of an image, if it is not sent that one.
fn remark_on(image: &Image, is_surplus: bool, facts: &ModelFacts) -> Option<&'static str> {
    let minds_some = facts.quirks.iter().any(|quirk| matches!(quirk, Quirk::RefusesImage(_)));
    if facts.is_blind || facts.has(&Quirk::NoImages) {
        Some("\n[This model cannot be shown the image.]")
    } else if is_surplus {
        Some("\n[The image is left out, to make room for later ones.]")
    } else if minds_some && facts.has(&Quirk::RefusesImage(image_fingerprint(image))) {
        Some("\n[The provider refused this image, so you cannot see it.]")
    } else {
        None
    }
}

pub fn sent_images<'a>(context: &'a Context, facts: &ModelFacts) -> Vec<SentImage<'a>> {
    let entries = context.entries.iter().enumerate();
    let all = entries.flat_map(|(entry, content)| content.images().map(move |image| SentImage { image, entry }));
    all.skip(surplus_images(context, facts)).filter(|sent| remark_on(sent.image, false, facts).is_none()).collect()
}

/// Where the last reply starts a message of its own. No format joins messages across that place.
fn last_boundary(entries: &[Entry]) -> usize {
    let is_boundary = |pair: &[Entry]| match pair {
        [Entry::User(_), Entry::Assistant(..)] => true,
        [Entry::Assistant(_, results), Entry::Assistant(..)] => !results.is_empty(),
        _ => false,
    };
    entries.windows(2).rposition(is_boundary).map_or(0, |position| position + 1)
}

pub fn append(json: &mut Vec<u8>, messages: &[Value]) {
    for message in messages {
        serde_json::to_writer(&mut *json, message).expect("a value can be written to memory");
        json.push(b',');
    }
}

impl History {
    /// Brings the settled messages up to date, and returns those that follow them.
    pub(super) fn update(&mut self, model: &Model, facts: &ModelFacts, context: &Context) -> Vec<Value> {
        let basis = Some(Basis {
            model: model.name(),
            api: model.endpoint.api,
            is_subscription: model.endpoint.is_subscription,
            facts: facts.clone(),
            rewritten_at: context.rewritten_at,
            surplus_images: surplus_images(context, facts),
        });
        if self.basis != basis {
            *self = Self { basis, unsigned_entries: unsigned_entries(context, facts), ..Self::default() };
        }
        let (settling, open) =
            context.entries[self.settled..].split_at(last_boundary(&context.entries[self.settled..]));
        let messages = self.encode(model, facts, settling);
        append(&mut self.json, &messages);
        self.settled += settling.len();
        self.settled_images += settling.iter().flat_map(Entry::images).count();
        self.encode(model, facts, open)
    }

    pub(super) fn settled_json(&self) -> &[u8] {
        &self.json
    }

    /// Whether the model may have seen more of the conversation than it is now sent.
    pub(super) fn has_left_images_out(&self) -> bool {
        self.has_left_images_out
    }

    /// `entries` are those that come next after the settled ones.
    fn encode(&mut self, model: &Model, facts: &ModelFacts, entries: &[Entry]) -> Vec<Value> {
        let surplus = self.basis.as_ref().map_or(0, |basis| basis.surplus_images);
        let mut surplus = surplus.saturating_sub(self.settled_images);
        let mut sent = entries.to_vec();
        for (offset, entry) in sent.iter_mut().enumerate() {
            match entry {
                Entry::User(message) => self.leave_out(&mut message.text, &mut message.images, &mut surplus, facts),
                Entry::Assistant(reply, results) => {
                    for result in results.iter_mut() {
                        self.leave_out(&mut result.output, &mut result.images, &mut surplus, facts);
                    }
                    let position = self.settled + offset;
                    if position < self.unsigned_entries {
                        reply.blocks.retain(|block| !matches!(block, Block::Thinking { .. }));
                        reply.native = None;
                    }
                    self.mend_ids(model, position, reply, results);
                }
            }
        }
        (wire_format(model.endpoint.api).messages)(model, facts, &sent)
    }

    fn leave_out(&mut self, text: &mut String, images: &mut Vec<Image>, surplus: &mut usize, facts: &ModelFacts) {
        images.retain(|image| {
            let remark = remark_on(image, *surplus > 0, facts);
            *surplus = surplus.saturating_sub(1);
            text.push_str(remark.unwrap_or_default());
            self.has_left_images_out |= remark.is_some();
            remark.is_none()
        });
    }

    /// Services refuse an id that comes twice, and each has its own idea of what one looks like. Nine letters and digits
    /// suit them all.
    fn mend_ids(&mut self, model: &Model, entry: usize, reply: &mut Reply, results: &mut [CallResult]) {
        let is_own = reply.model == model.name();
        let is_same_provider = model.is_same_provider(reply);
        let calls = reply.blocks.iter_mut().filter_map(|it| if let Block::Call(call) = it { Some(call) } else { None });
        for (index, (call, result)) in calls.zip(results).enumerate() {
            let position = CallPosition { entry, call: index };
            let is_first_use = *self.first_uses.entry(call.id.clone()).or_insert(position) == position;
            if is_first_use && (is_own || (is_same_provider && is_plain(&call.id))) {
                continue;
            }
            call.id = format!("c{entry:05x}{index:03x}");
            result.call_id = call.id.clone();
            // Only these items have the ids in them.
            reply.native.take_if(|native| native.api == Api::Responses);
        }
    }
}

fn is_plain(id: &str) -> bool {
    id.len() <= MAX_ID_BYTES && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

fn unsigned_entries(context: &Context, facts: &ModelFacts) -> usize {
    if !facts.quirks.iter().any(|quirk| matches!(quirk, Quirk::RefusesThinkingUpTo(_))) {
        return 0;
    }
    let is_refused = |entry: &Entry| match entry {
        Entry::Assistant(reply, _) => facts.has(&Quirk::RefusesThinkingUpTo(reply_fingerprint(reply))),
        Entry::User(_) => false,
    };
    context.entries.iter().rposition(is_refused).map_or(0, |position| position + 1)
}
