//! Folding an agent's log into its ledger at the start, from a checkpoint if there is one, and around damaged events.

use anyhow::Result;
use rusqlite::params;
use serde::de::DeserializeOwned;
use ws_log::EventId;
use ws_log::SessionId;
use ws_log::event::Event;
use ws_log::event::Outcome;
use ws_log::event::Record;
use ws_log::ledger::Ledger;
use ws_log::settings::Permissions;
use ws_log::settings::Settings;

use super::damage::{is_damaged, parse};
use super::{Scope, Store};
use crate::logged::Logged;

const WORTH_A_CHECKPOINT: usize = 200;

impl Store {
    /// Saves the next start from folding a long log again. It is only a cache, so failing is harmless.
    pub fn checkpoint(&self, session: SessionId, ledger: &Ledger) {
        let text = serde_json::to_string(&(&self.build, ledger)).or_warn("a ledger cannot be written down");
        let saved = self.db.execute("UPDATE session SET checkpoint = ? WHERE id = ?", params![text, session.0]);
        saved.or_debug("a checkpoint was not saved");
    }

    /// The ledger's place is the default if its first event is damaged past telling.
    pub(super) fn load_ledger(&self, agent: SessionId, root: SessionId) -> Result<Ledger> {
        let mut query = self.db.prepare_cached("SELECT checkpoint FROM session WHERE id = ?")?;
        let checkpoint = query.query_row([agent.0], |row| Ok(parse::<(String, Ledger)>(row.get_ref(0)?)))?;
        let (mut ledger, mut of_another_build) = match checkpoint {
            Some((build, ledger)) if build == self.build => (ledger, None),
            other => (Ledger::default(), other.map(|(_, ledger)| ledger)),
        };
        let mut folded = 0;
        let mut has_gap = false;
        let mut may_have_ended = false;
        loop {
            let page = self.events_after(Scope::Own(agent), ledger.last_event, 1000)?;
            if page.is_empty() {
                break;
            }
            folded += page.len();
            for mut record in page {
                if is_damaged(&record) {
                    // Another build may fold a little differently, but it saw this event whole.
                    if let Some(whole) = of_another_build.take_if(|whole| whole.last_event >= record.id) {
                        ledger = whole;
                        break;
                    }
                    if ledger.last_event == EventId(0) {
                        record.event = self.salvage_creation(record.id, agent, root)?;
                    }
                    has_gap = true;
                    may_have_ended = true;
                } else if belongs_to_a_turn(&record.event) {
                    may_have_ended = false;
                }
                ledger.apply(&record);
            }
        }
        if has_gap {
            drop_delivered_messages(&mut ledger);
        }
        if may_have_ended {
            end_turn(&mut ledger, agent);
        }
        if folded > WORTH_A_CHECKPOINT {
            self.checkpoint(agent, &ledger);
        }
        Ok(ledger)
    }

    /// A `created` event with whichever fields of the damaged one can still be read.
    fn salvage_creation(&self, id: EventId, agent: SessionId, root: SessionId) -> Result<Event> {
        let read = |row: &rusqlite::Row| {
            Ok(String::from_utf8_lossy(row.get_ref(0)?.as_bytes().unwrap_or_default()).into_owned())
        };
        let text = self.db.query_row("SELECT body FROM event WHERE id = ?", [id.0], read)?;
        // What the person had allowed is unknown, so the agent asks.
        let careful = Settings { permissions: Permissions::Manual, ..Settings::default() };
        Ok(Event::Created {
            name: salvage_field(&text, "name").unwrap_or_else(|| format!("{agent} (name lost)")),
            parent: (agent != root).then_some(root),
            kind: salvage_field(&text, "kind").unwrap_or_default(),
            place: salvage_field(&text, "place").unwrap_or_default(),
            settings: salvage_field(&text, "settings").unwrap_or(careful),
        })
    }
}

/// The value after the first `"key":` of a text that is no longer JSON as a whole.
fn salvage_field<T: DeserializeOwned>(text: &str, key: &str) -> Option<T> {
    let (_, rest) = text.split_once(&format!("\"{key}\":"))?;
    serde_json::Deserializer::from_str(rest).into_iter().next()?.ok()
}

/// Such an event shows that a damaged one before it was not the end of the turn.
fn belongs_to_a_turn(event: &Event) -> bool {
    matches!(
        event,
        Event::TurnStarted { .. }
            | Event::TurnResumed
            | Event::Prompt { .. }
            | Event::Reply(_)
            | Event::Asked { .. }
            | Event::Paused { .. }
            | Event::ToolStarted { .. }
            | Event::ToolFinished { .. }
    )
}

/// A message whose `prompt` event is damaged still looks queued, and would be carried out a second time.
fn drop_delivered_messages(ledger: &mut Ledger) {
    let last_prompt = ledger.last_prompt;
    let is_in_turn = ledger.turn.is_some();
    ledger.queue.retain(|message| is_in_turn && message.id > last_prompt);
}

/// For a turn whose end may be the damaged event. Taking it up again could restart work that a person had stopped.
fn end_turn(ledger: &mut Ledger, agent: SessionId) {
    let Some(turn) = &ledger.turn else { return };
    let outcome = if turn.final_stop.is_some() { Outcome::Done } else { Outcome::Interrupted };
    ledger.queue.clear();
    let event = Event::TurnEnded { outcome };
    ledger.apply(&Record { id: ledger.last_event, session: agent, at: ledger.updated_at, event });
}
