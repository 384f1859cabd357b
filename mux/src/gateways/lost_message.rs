//! Finding out whether a message reached its agent, when the server crashed before a gateway had noted the reply.

use anyhow::Result;
use ws_agent::safety::secrets::KEY_MARKER;
use ws_api::message::{SendMessage, Sent};
use ws_api::session::ListSessions;
use ws_api::transcript::{EventView, ListEvents};
use ws_api::{EventId, Millis, Name, Order, Paging, Target, TurnId};
use ws_client::Client;

/// A new session is looked for among this many of its project's latest.
const MAX_SEARCHED_SESSIONS: u32 = 50;

/// Gives what `message` was answered with, if it was stored at `since` or later.
pub async fn find(client: &mut Client, message: &SendMessage, since: Millis) -> Result<Option<Sent>> {
    let sessions: Vec<Name> = match &message.session {
        Target::Existing(name) => vec![name.clone()],
        Target::New(new) => {
            let paging = Paging::first(MAX_SEARCHED_SESSIONS);
            let latest = ListSessions { cwd: new.cwd.clone(), in_turn: false, order: Order::NewestFirst, paging };
            let sessions = client.call(latest).await?.items.into_iter();
            sessions.filter(|session| session.updated_at >= since).map(|session| session.id.into()).collect()
        }
    };
    for session in sessions {
        let mut paging = Paging::first(Paging::MAX_LIMIT);
        loop {
            let page = client.call(ListEvents { session: session.clone(), paging: paging.clone() }).await?;
            if let Some(event) = page.items.iter().find(|event| event.at >= since && holds(event, &message.text)) {
                return Ok(Some(Sent {
                    session: event.session,
                    turn: TurnId(event.id.0),
                    after: EventId(event.id.0 - 1),
                }));
            }
            if page.next.is_none() {
                break;
            }
            paging.after = page.next;
        }
    }
    Ok(None)
}

fn holds(event: &EventView, text: &str) -> bool {
    let is_message = matches!(event.kind.as_str(), "queued" | "replied");
    is_message
        && event.private.get("text").and_then(|it| it.as_str()).is_some_and(|stored| is_stored_form(stored, text))
}

/// The store has a marker in the place of each secret, and may have a word in front.
fn is_stored_form(stored: &str, text: &str) -> bool {
    match [KEY_MARKER, "[secret:"].iter().filter_map(|marker| stored.find(marker)).min() {
        Some(first_secret) => text.trim().starts_with(stored[..first_secret].trim()),
        None => stored.trim().ends_with(text.trim()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_known_again_with_its_secrets_masked() {
        assert!(is_stored_form("use [secret:DB] now", "use hunter2hunter2 now\n"));
        assert!(is_stored_form("Message: /init", "/init"));
        assert!(!is_stored_form("try [key]", "use sk-123"));
        assert!(!is_stored_form("fix the tests", "fix the docs"));
    }
}
