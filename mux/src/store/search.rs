//! Full-text search. The index is brought up to date when it is used, so that it costs a turn nothing.

use anyhow::Result;
use parking_lot::Mutex;
use rusqlite::params;
use ws_agent::tools;
use ws_log::SessionId;
use ws_log::event::Event;
use ws_log::event::Record;

use super::{Store, room};

const BATCH: usize = 200;
const MAX_HITS: usize = 100;
const EXCERPT_BYTES: usize = 160;

fn words_of(event: &Event) -> Option<String> {
    Some(match event {
        Event::Created { name: text, .. } | Event::Renamed { name: text } | Event::Prompt { text, .. } => text.clone(),
        Event::Reply(reply) => {
            let mut text = reply.text();
            for call in reply.calls() {
                text.push('\n');
                text.push_str(&tools::subject(call));
            }
            text
        }
        Event::ToolFinished { result, .. } => result.output.clone(),
        Event::CommandEnded { command, output, .. } => format!("{command}\n{output}"),
        _ => return None,
    })
}

fn excerpt(text: &str, word: &str) -> String {
    let found = text.to_ascii_lowercase().find(&word.to_ascii_lowercase()).unwrap_or_default();
    let start = text.floor_char_boundary(found.saturating_sub(EXCERPT_BYTES / 8));
    let words: Vec<_> = text[start..text.floor_char_boundary(start + EXCERPT_BYTES)].split_whitespace().collect();
    format!("{}{}", if start > 0 { "…" } else { "" }, words.join(" "))
}

/// Brings the index up to date, a batch at a time. Run it off the server's thread.
pub fn index_words(store: &Mutex<Store>) -> Result<()> {
    while room::step(store, Store::index_batch)? {}
    Ok(())
}

impl Store {
    /// Gives true while there is more. It is not synced, since the index can be made again.
    fn index_batch(&mut self) -> Result<bool> {
        let batch = self.events("id > (SELECT up_to FROM searched) ORDER BY id LIMIT ?", [BATCH as i64])?;
        let Some(last) = batch.last() else { return Ok(false) };
        self.db.pragma_update(None, "synchronous", "NORMAL")?;
        let transaction = self.db.transaction()?;
        for record in &batch {
            if let Some(text) = words_of(&record.event) {
                let mut insert = transaction.prepare_cached("INSERT INTO words (rowid, text) VALUES (?, ?)")?;
                insert.execute(params![record.id.0, text])?;
            }
        }
        transaction.execute("UPDATE searched SET up_to = ?", [last.id.0])?;
        transaction.commit()?;
        Ok(batch.len() == BATCH)
    }

    /// Events that have every word, or a word that starts with it, each with an excerpt of what `mask` leaves of it.
    pub fn search(
        &self,
        query: &str,
        mask: impl Fn(SessionId, &str) -> Option<String>,
    ) -> Result<Vec<(Record, String)>> {
        let words: Vec<_> =
            query.split(|it: char| it.is_whitespace() || it.is_control()).filter(|it| !it.is_empty()).collect();
        let Some(first) = words.first() else { return Ok(Vec::new()) };
        let quoted: Vec<_> = words.iter().map(|word| format!("\"{}\"*", word.replace('"', "\"\""))).collect();
        let selection =
            "id IN (SELECT rowid FROM words WHERE words MATCH ? ORDER BY rowid DESC LIMIT ?) ORDER BY id DESC";
        let with_excerpt = |record: Record| {
            let text = mask(record.session, &words_of(&record.event)?)?;
            Some((record, excerpt(&text, first)))
        };
        Ok(self
            .events(selection, params![quoted.join(" "), MAX_HITS as i64])?
            .into_iter()
            .filter_map(with_excerpt)
            .collect())
    }
}
