//! Waiting for the one person who knows the code. Nobody else gets a word from the bot.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use ws_api::Millis;
use ws_api::device::DeviceKind;

use super::bot::Bot;
use super::chat::SCOPES;
use super::inbox::help;
use super::state::{Outgoing, Person, Place, State};
use super::updates::{self, Content, Message};
use crate::core::title;
use crate::gateways::state_file::StateFile;
use crate::gateways::{Gate, code};

const CODE_LASTS: Millis = 15 * 60_000;
const GUESSES_OF_ONE_USER: u32 = 5;
const GUESSES_IN_ALL: u32 = 100;

#[derive(Clone, Serialize, Deserialize)]
pub struct Pairing {
    digest: String,
    pub expires_at: Millis,
    /// By user.
    wrong_guesses: BTreeMap<i64, u32>,
}

impl Pairing {
    pub fn new(code: &str) -> Self {
        Self { digest: code::digest(code), expires_at: ws_api::now() + CODE_LASTS, wrong_guesses: BTreeMap::new() }
    }

    fn time_left(&self, now: Millis) -> Option<Duration> {
        let has_guesses = self.wrong_guesses.values().sum::<u32>() < GUESSES_IN_ALL;
        u64::try_from(self.expires_at - now).ok().filter(|_| has_guesses).map(Duration::from_millis)
    }

    /// The link sends the code after `/start`, and opening the chat sends that word alone.
    fn accepts(&mut self, user: i64, text: &str, now: Millis) -> bool {
        let guess = text.trim().trim_start_matches("/start");
        let wrong_so_far = self.wrong_guesses.get(&user).copied().unwrap_or(0);
        if guess.is_empty() || wrong_so_far >= GUESSES_OF_ONE_USER || self.time_left(now).is_none() {
            return false;
        }
        let is_right = code::digest(guess) == self.digest;
        if !is_right {
            self.wrong_guesses.insert(user, wrong_so_far + 1);
        }
        is_right
    }
}

/// Gives `None` if the code runs out first.
pub async fn await_person(gate: &Gate, bot: &Bot, state: &StateFile<State>) -> Result<Option<Person>> {
    loop {
        if let Some(person) = state.lock().person.clone() {
            return Ok(Some(person));
        }
        let time_left = state.lock().pairing.as_ref().and_then(|pairing| pairing.time_left(ws_api::now()));
        let Some(time_left) = time_left else { return state.save().await.map(|()| None) };
        let Ok(batch) = tokio::time::timeout(time_left, updates::next(bot, state)).await else { return Ok(None) };
        for update in batch? {
            if let Some(Content::Message(message)) = &update.content {
                try_to_pair(gate, &mut state.lock(), message)?;
            }
            updates::mark_handled(state, update.id);
            // What they sent after the code is for the inbox.
            if state.lock().person.is_some() {
                break;
            }
        }
    }
}

fn try_to_pair(gate: &Gate, state: &mut State, message: &Message) -> Result<()> {
    let (Some(user), Some(text), Some(pairing)) = (message.private_sender(), &message.text, &mut state.pairing) else {
        return Ok(());
    };
    if !pairing.accepts(user.id, text, ws_api::now()) {
        return Ok(());
    }
    let name = title(&user.username.as_ref().map_or(user.first_name.clone(), |username| format!("@{username}")));
    let device = gate.devices.add_tokenless(&name, DeviceKind::Telegram, &SCOPES)?;
    state.person = Some(Person { user: user.id, name, device: device.id });
    state.pairing = None;
    state.enqueue(Outgoing::plain(Place::Topic(message.message_thread_id), &format!("Paired with ws.\n\n{}", help())));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const CODE: &str = "ABCD-EFGH-JKMN";

    #[test]
    fn a_code_ends_with_its_time_or_after_too_many_guesses() {
        let fresh = Pairing::new(CODE);
        assert!(fresh.clone().accepts(1, "/start abcd efgh jkmn", fresh.expires_at - 1));
        assert!(!fresh.clone().accepts(1, CODE, fresh.expires_at + 1));

        let mut pairing = fresh.clone();
        for _ in 0..1000 {
            assert!(!pairing.accepts(1, "wrong", 0) && !pairing.accepts(2, "/start", 0));
        }
        assert!(!pairing.accepts(1, CODE, 0));
        assert!(pairing.accepts(2, CODE, 0), "one stranger cannot use up the code");
        for stranger in 10..10 + i64::from(GUESSES_IN_ALL) {
            pairing.accepts(stranger, "wrong", 0);
        }
        assert!(!pairing.accepts(2, CODE, 0));
    }
}
