//! Telling the model what happened while it was not looking.

use anyhow::Result;
use ws_log::event::Event;

use crate::host::Host;
use crate::tools::report;

const WARN_AT_REPEATS: u32 = 3;

/// Records one note with all of the news, if there is any.
pub async fn tell(host: &dyn Host) -> Result<()> {
    let mut lines = Vec::new();
    let mut seen = Vec::new();
    let terminals: Vec<_> = host.ledger().borrow().terminals.values().copied().collect();
    for known in terminals {
        if let Some(news) = report::terminal_news(host, known).await {
            lines.push(news.text);
            seen.push(news.seen);
        }
    }
    let ledger = host.ledger().borrow().clone();
    let situation = ledger.situation();
    if ledger.briefed_on.is_some_and(|known| known != situation) {
        lines.push(format!("The user changed the settings. {situation}"));
    }
    lines.extend(ledger.notes.iter().cloned());
    if ledger.turn.is_some_and(|turn| turn.repeats >= WARN_AT_REPEATS) {
        lines.push("You keep making the same call. Do something else or answer, or the turn will be stopped.".into());
    }
    if lines.is_empty() {
        return Ok(());
    }
    host.record(Event::Note { text: lines.join("\n\n"), seen })
}
