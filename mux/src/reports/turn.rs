//! Whether the turn that took up a message has ended, and with what answer.
//!
//! A turn's id is the number of an event. The turn is the one that is open once that event has taken effect.

use anyhow::Result;
use ws_log::EventId;
use ws_log::event::{Event, Outcome, Record, Stop};

use crate::store::Store;

pub struct TurnEnd {
    pub event: EventId,
    pub outcome: Outcome,
    pub answer: String,
}

/// Gives `None` while the turn goes on or has not begun.
pub fn end_of(store: &Store, cause: &Record) -> Result<Option<TurnEnd>> {
    let agent = cause.session;
    let mut start = cause.id;
    // A turn that ends while the message is still queued is somebody else's.
    if matches!(cause.event, Event::Queued { .. }) {
        let Some(prompt) = store.first_after(agent, start, &format!(r#""prompt","queued":"{start}""#))? else {
            return Ok(None);
        };
        start = prompt.id;
    }
    let Some(Record { id: end, event: Event::TurnEnded { outcome }, .. }) =
        store.first_after(agent, start, r#""turn_ended""#)?
    else {
        return Ok(None);
    };
    let mut cursor = end;
    let mut answer = String::new();
    while let Some(Record { id, event: Event::Reply(reply), .. }) = store.last_before(agent, cursor, r#""reply""#)?
        && id > start
    {
        answer = reply.text();
        // An outside agent's reply comes in parts, and those that are only calls say nothing.
        if reply.stop != Stop::Partial || !answer.is_empty() {
            break;
        }
        cursor = id;
    }
    Ok(Some(TurnEnd { event: end, outcome, answer }))
}
