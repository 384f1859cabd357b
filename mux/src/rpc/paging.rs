//! Cutting lists into pages, and reading cursors.

use std::io;
use std::str::FromStr;

use anyhow::Result;
use serde::Serialize;
use ws_api::{Page, Paging};

use super::errors::invalid;

/// A page ends with the item that passes this, which keeps it far below the longest line that a client takes.
const MAX_PAGE_BYTES: usize = 4 << 20;

#[derive(Default)]
struct ByteCount(usize);

impl io::Write for ByteCount {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn cursor<C: FromStr>(paging: &Paging) -> Result<Option<C>> {
    let Some(after) = &paging.after else { return Ok(None) };
    Ok(Some(after.parse().map_err(|_| invalid("after has to be the next of this list's page before"))?))
}

/// Fills a page from `items`, which start after its cursor. `cursor_of` gives the cursor that an item ends a page with.
pub fn take_page<T: Serialize>(
    items: impl IntoIterator<Item = Result<T>>,
    paging: &Paging,
    mut cursor_of: impl FnMut(&T) -> String,
) -> Result<Page<T>> {
    let mut taken = Vec::new();
    let mut bytes = ByteCount::default();
    for item in items {
        if taken.len() >= paging.size() || bytes.0 >= MAX_PAGE_BYTES {
            let next = taken.last().map(&mut cursor_of);
            return Ok(Page::new(taken, next));
        }
        let item = item?;
        serde_json::to_writer(&mut bytes, &item)?;
        taken.push(item);
    }
    Ok(Page::new(taken, None))
}

/// For a list that is made whole anyway. Its cursor is a position.
pub fn by_position<T: Serialize>(items: impl IntoIterator<Item = T>, paging: &Paging) -> Result<Page<T>> {
    let start: usize = cursor(paging)?.unwrap_or(0);
    let mut page = take_page(items.into_iter().skip(start).map(Ok), paging, |_| String::new())?;
    page.next = page.next.map(|_| (start + page.items.len()).to_string());
    Ok(page)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_give_each_item_once_and_the_last_has_no_cursor() {
        let mut random = fastrand::Rng::with_seed(2);
        for length in 0..60 {
            let mut paging = Paging::first(random.u32(0..9));
            let mut seen = Vec::new();
            loop {
                let page = by_position(0..length, &paging).unwrap();
                assert!(page.items.len() <= paging.size() && (length == 0 || !page.items.is_empty()));
                seen.extend(page.items);
                paging.after = page.next;
                if paging.after.is_none() {
                    break;
                }
            }
            assert_eq!(seen, Vec::from_iter(0..length));
        }
    }

    #[test]
    fn large_items_end_a_page_early() {
        let page = by_position(vec!["x".repeat(MAX_PAGE_BYTES / 2); 5], &Paging::default()).unwrap();
        assert_eq!((page.items.len(), page.next.as_deref()), (2, Some("2")));
    }
}
