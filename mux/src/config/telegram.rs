//! Where Telegram is, and where the bot's token is kept.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::paths::Paths;

/// A file of the state's `gateways` folder, with the field `token`.
pub const BOT_FILE: &str = "telegram-bot.json";

/// Only your own config counts here, and never a project's.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Telegram {
    /// The Bot API's address, which is sent the bot's token.
    pub base_url: String,
}

impl Default for Telegram {
    fn default() -> Self {
        Self { base_url: "https://api.telegram.org".into() }
    }
}

pub fn bot_file(paths: &Paths) -> PathBuf {
    paths.gateways().join(BOT_FILE)
}

pub fn bot_token(paths: &Paths) -> Option<String> {
    let saved: serde_json::Value = serde_json::from_slice(&std::fs::read(bot_file(paths)).ok()?).ok()?;
    saved["token"].as_str().filter(|token| !token.is_empty()).map(Into::into)
}
