//! A conversation as items: the fold from events, and pages of its result.

mod fold;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use anyhow::Result;
use ws_api::transcript::{Item, ItemId};
use ws_api::{EventId, Order};
use ws_log::event::Record;

pub use self::fold::Fold;
use self::fold::items_begun_by;
use crate::store::{END, Log, Store};

/// A batch of the log has about a MiB at most, so this bounds the size of a page.
const MAX_BATCHES: usize = 8;

pub struct TranscriptPage {
    pub items: Vec<Item>,
    /// Where the next page goes on from, if there may be one.
    pub next: Option<EventId>,
}

/// Gives the items that begin beyond `cursor`, each as it stands now.
pub fn page(store: &Store, log: &Log, order: Order, cursor: Option<EventId>, limit: usize) -> Result<TranscriptPage> {
    let (mut records, next) = events_of_page(store, log, order, cursor, limit)?;
    records.sort_by_key(|record| record.id);
    let Some(span) = records.first().zip(records.last()).map(|(first, last)| first.id..=last.id) else {
        return Ok(TranscriptPage { items: Vec::new(), next });
    };
    let mut fold = Fold::default();
    fold.fill(store, log, &fold.gaps(&records), *span.start())?;
    let mut items = BTreeMap::new();
    // Later events tell how the page's calls and commands ended.
    while let Some(last) = records.last().map(|record| record.id) {
        for record in records {
            fold.apply(record);
        }
        keep_within(&span, fold.take_changed(), &mut items);
        if items.values().all(|item| !item.status.is_open()) {
            break;
        }
        records = store.batch_after(log, last)?;
    }
    let mut items: Vec<_> = items.into_values().collect();
    if order == Order::NewestFirst {
        items.reverse();
    }
    Ok(TranscriptPage { items, next })
}

fn keep_within(span: &RangeInclusive<EventId>, changed: Vec<Item>, items: &mut BTreeMap<ItemId, Item>) {
    items.extend(changed.into_iter().filter(|item| span.contains(&item.id.event)).map(|item| (item.id, item)));
}

/// Reads until the next event would begin an item past the limit. Also gives the last event read, unless the log ended.
fn events_of_page(
    store: &Store,
    log: &Log,
    order: Order,
    cursor: Option<EventId>,
    limit: usize,
) -> Result<(Vec<Record>, Option<EventId>)> {
    let mut records = Vec::new();
    let mut position = cursor;
    let mut count = 0;
    for _ in 0..MAX_BATCHES {
        let batch = match order {
            Order::OldestFirst => store.batch_after(log, position.unwrap_or_default())?,
            Order::NewestFirst => store.batch_before(log, position.unwrap_or(END))?,
        };
        if batch.is_empty() {
            return Ok((records, None));
        }
        for record in batch {
            let begun = items_begun_by(&record);
            if count > 0 && begun > 0 && count + begun > limit {
                return Ok((records, position));
            }
            count += begun;
            position = Some(record.id);
            records.push(record);
        }
    }
    Ok((records, position))
}
