//! A conversation as a person reads it: the items that the server has sent, and the reader's place among them.
//!
//! Only the latest page of items is loaded at first and only those in view are laid out, so neither time nor memory
//! depends on how long the conversation is.

mod diff;
mod draft;
mod failure;
mod highlight;
mod items;
mod markdown;
mod rows;
mod scrolling;
mod steps;
mod streaming;
mod table;

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound::{Excluded, Unbounded};
use std::rc::Rc;

use ws_api::transcript::{self as api, Item, ItemId, ItemKind, TranscriptChanged};
use ws_api::{EventId, Page};

pub use self::diff::diff_line;
use self::draft::Draft;
pub use self::highlight::Highlighter;
pub use self::items::{choice_rows, request_rows};
pub use self::rows::{RenderContext, Row, RowTarget, paragraph};
use self::scrolling::RowPosition;

/// The place of the reply that is being streamed: after everything else.
const DRAFT: ItemId = ItemId { event: EventId(i64::MAX), index: 0 };
const MAX_CACHED_ITEMS: usize = 1000;

/// The part of the conversation before what is loaded.
#[derive(Default)]
enum Earlier {
    /// Not even the latest page has come.
    #[default]
    Unknown,
    /// The cursor is that of the next page back.
    Unloaded(String),
    Loading(String),
    None,
}

#[derive(Default)]
pub struct Transcript {
    /// Only those that are drawn.
    items: BTreeMap<ItemId, Item>,
    draft: Draft,
    /// Where a subscription goes on from.
    pub cursor: Option<EventId>,
    earlier: Earlier,
    /// The first item that is loaded, whether or not it is drawn.
    first_loaded: Option<ItemId>,
    /// Changes to items that are not loaded. They wait for their page, so that the transcript has no gap.
    early_changes: HashMap<ItemId, Item>,
    /// The top of the view, while the reader has scrolled away from the end.
    anchor: Option<RowPosition>,
    pub has_news_below: bool,
    cache: HashMap<ItemId, Rc<Vec<Row>>>,
    /// The width that the cached rows have.
    width: usize,
}

impl Transcript {
    pub fn apply(&mut self, change: TranscriptChanged) {
        if change.is_fresh {
            *self = Self {
                draft: std::mem::take(&mut self.draft),
                earlier: change.earlier.map_or(Earlier::None, Earlier::Unloaded),
                first_loaded: change.items.iter().map(|item| item.id).min(),
                ..Self::default()
            };
            self.forget_layout();
        }
        self.cursor = Some(change.cursor);
        for item in change.items {
            if !self.has_beginning() && self.first_loaded.is_some_and(|first| item.id < first) {
                self.early_changes.insert(item.id, item);
                continue;
            }
            let is_new = !change.is_fresh && self.items.last_key_value().is_none_or(|(last, _)| item.id > *last);
            if is_new && items::is_drawn(&item) {
                self.has_news_below |= self.is_scrolled();
                if matches!(item.kind, ItemKind::Thinking | ItemKind::Reply) {
                    self.replace_draft(item.id);
                }
            }
            self.insert(item);
        }
    }

    /// The reply is whole. Its draft goes at once, so that no frame shows both, and a reader who is in it stays there.
    fn replace_draft(&mut self, first_of_reply: ItemId) {
        self.draft = Draft::default();
        if let Some(anchor) = self.anchor.as_mut().filter(|anchor| anchor.item == DRAFT) {
            anchor.item = first_of_reply;
        }
    }

    fn insert(&mut self, item: Item) {
        self.cache.remove(&item.id);
        // The space above an item depends on the one before it.
        if let Some(next) = self.item_after(item.id) {
            self.cache.remove(&next);
        }
        if items::is_drawn(&item) {
            self.items.insert(item.id, item);
        }
    }

    pub fn stream(&mut self, more: &api::Draft) {
        if more.is_fresh {
            self.draft = Draft::default();
        }
        self.draft.append(&more.thinking, &more.text);
        if self.draft.is_empty() {
            self.anchor.take_if(|anchor| anchor.item == DRAFT);
            self.has_news_below &= self.is_scrolled();
        } else {
            self.has_news_below |= self.is_scrolled();
        }
    }

    /// Gives the cursor of the page to fetch, if the view is near enough to the oldest item that is loaded.
    pub fn start_loading_earlier(&mut self, height: usize) -> Option<String> {
        let Earlier::Unloaded(cursor) = &self.earlier else { return None };
        let top = self.anchor.map_or(DRAFT, |anchor| anchor.item);
        if self.items.range(..top).take(height).count() == height {
            return None;
        }
        let cursor = cursor.clone();
        self.earlier = Earlier::Loading(cursor.clone());
        Some(cursor)
    }

    fn is_loading(&self, cursor: &str) -> bool {
        matches!(&self.earlier, Earlier::Loading(wanted) if wanted == cursor)
    }

    /// A page that was asked for before a rewind is ignored.
    pub fn add_earlier(&mut self, cursor: &str, page: Page<Item>) {
        if !self.is_loading(cursor) {
            return;
        }
        self.earlier = page.next.map_or(Earlier::None, Earlier::Unloaded);
        for item in page.items {
            self.first_loaded = Some(self.first_loaded.map_or(item.id, |first| first.min(item.id)));
            let latest = self.early_changes.remove(&item.id).unwrap_or(item);
            self.insert(latest);
        }
    }

    /// The page did not come, and is asked for again when it is next needed.
    pub fn postpone_earlier(&mut self, cursor: &str) {
        if self.is_loading(cursor) {
            self.earlier = Earlier::Unloaded(cursor.into());
        }
    }

    fn has_beginning(&self) -> bool {
        matches!(self.earlier, Earlier::None)
    }

    /// It is known that nothing has been said yet.
    pub fn is_blank(&self) -> bool {
        self.has_beginning() && self.items.is_empty() && self.draft.is_empty()
    }

    pub fn is_scrolled(&self) -> bool {
        self.anchor.is_some()
    }

    /// This is for when the theme or the level of detail has changed.
    pub fn forget_layout(&mut self) {
        self.cache.clear();
        self.draft.forget_layout();
    }

    fn draft_id(&self) -> Option<ItemId> {
        (!self.draft.is_empty()).then_some(DRAFT)
    }

    fn first_item(&self) -> Option<ItemId> {
        self.items.keys().next().copied().or(self.draft_id())
    }

    fn last_item(&self) -> Option<ItemId> {
        self.draft_id().or(self.items.keys().next_back().copied())
    }

    fn item_before(&self, id: ItemId) -> Option<ItemId> {
        self.items.range(..id).next_back().map(|(id, _)| *id)
    }

    fn item_after(&self, id: ItemId) -> Option<ItemId> {
        let next = self.items.range((Excluded(id), Unbounded)).next().map(|(id, _)| *id);
        next.or(self.draft_id().filter(|_| id != DRAFT))
    }

    fn rows(&mut self, id: ItemId, context: &RenderContext) -> Rc<Vec<Row>> {
        if id == DRAFT {
            return self.draft.rows(context);
        }
        if let Some(rows) = self.cache.get(&id) {
            return rows.clone();
        }
        let Some(item) = self.items.get(&id) else { return Rc::default() };
        let previous = self.items.range(..id).next_back().map(|(_, previous)| previous);
        let rows = Rc::new(items::rows(item, previous, context));
        if items::is_final(item, context) {
            if self.cache.len() >= MAX_CACHED_ITEMS {
                self.cache.clear();
            }
            self.cache.insert(id, rows.clone());
        }
        rows
    }
}

#[cfg(test)]
mod tests {
    use ws_api::SessionId;

    use super::rows::with_plain_context;
    use super::*;

    fn item(event: i64, kind: ItemKind, text: &str) -> Item {
        let index = usize::from(kind == ItemKind::Reply);
        Item { id: ItemId { event: EventId(event), index }, kind, text: text.into(), ..Item::default() }
    }

    fn change(items: Vec<Item>) -> TranscriptChanged {
        TranscriptChanged { session: SessionId(1), items, cursor: EventId(99), is_fresh: false, earlier: None }
    }

    fn view(transcript: &mut Transcript, height: usize) -> Vec<String> {
        let rows = with_plain_context(30, |context| transcript.visible(height, context));
        rows.iter().map(|row| row.text().trim().to_owned()).filter(|text| !text.is_empty()).collect()
    }

    #[test]
    fn a_change_to_an_item_that_is_not_loaded_waits_for_its_page() {
        let mut transcript = Transcript::default();
        let latest = change(vec![item(9, ItemKind::Notice, "nine")]);
        transcript.apply(TranscriptChanged { is_fresh: true, earlier: Some("9".into()), ..latest });
        let cursor = transcript.start_loading_earlier(10).unwrap();
        transcript.apply(change(vec![item(2, ItemKind::Notice, "two, changed")]));
        assert_eq!(view(&mut transcript, 10), ["nine"]);

        let page = vec![item(5, ItemKind::Notice, "five"), item(2, ItemKind::Notice, "two")];
        transcript.add_earlier(&cursor, Page::new(page, None));
        assert_eq!(view(&mut transcript, 10), ["two, changed", "five", "nine"]);
        assert_eq!(transcript.start_loading_earlier(10), None);
    }

    #[test]
    fn a_reader_who_scrolled_into_a_draft_stays_there_when_the_reply_is_whole() {
        let text: String = (0..20).map(|number| format!("line {number}\n")).collect();
        let mut transcript = Transcript::default();
        transcript.apply(TranscriptChanged { is_fresh: true, ..change(Vec::new()) });
        let draft = api::Draft { session: SessionId(1), is_fresh: true, thinking: "hm".into(), text: text.clone() };
        transcript.stream(&draft);
        with_plain_context(30, |context| transcript.scroll(-7, 3, context));
        assert_eq!(view(&mut transcript, 3), ["line 10", "line 11", "line 12"]);

        transcript.apply(change(vec![item(4, ItemKind::Thinking, "hm"), item(4, ItemKind::Reply, &text)]));
        assert_eq!(view(&mut transcript, 3), ["line 10", "line 11", "line 12"]);
        with_plain_context(30, |context| transcript.scroll(isize::MAX, 3, context));
        assert_eq!(view(&mut transcript, 100).len(), 21, "the draft is shown beside the reply");
    }
}
