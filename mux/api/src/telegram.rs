//! Turning the Telegram bot on and off.

use serde::{Deserialize, Serialize};

use crate::Millis;

/// Starts the bot, and gives a new code unless a person is paired. With no token, given or saved, it fails as `not_found`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TurnTelegramOn {
    pub token: Option<String>,
}

/// Stops the bot, and forgets its token and its person.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TurnTelegramOff {}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TelegramView {
    /// The bot's username.
    pub bot: String,
    pub has_topics: bool,
    /// The name of the person who is paired. While there is none, the next three say how to pair.
    pub person: Option<String>,
    pub code: Option<String>,
    pub link: Option<String>,
    pub expires_at: Option<Millis>,
}
