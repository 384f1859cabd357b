//! A `[providers.NAME]` table of the config.

use schemars::JsonSchema;
use serde::de::{DeserializeOwned, IntoDeserializer};
use serde::{Deserialize, Deserializer};
use ws_agent::provider::Api;
use ws_log::settings::Toolkit;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Provider {
    /// `chat`, `responses`, `anthropic`, `gemini` or `ollama`.
    #[serde(deserialize_with = "in_any_case")]
    #[schemars(with = "String")]
    pub api: Api,
    /// Where the API is.
    pub base_url: String,
    /// The variable that holds its key. A key from `/provider` comes first.
    pub api_key_env: Option<String>,
    /// The model's window in tokens, where the server does not say.
    pub context: Option<u64>,
    /// `standard`, `openai` or `gemini`. Without it, by the model's name.
    #[schemars(with = "Option<String>")]
    pub tools: Option<Toolkit>,
    /// Where to sign in, for a provider that takes a ChatGPT plan in place of a key.
    pub issuer: Option<String>,
}

fn in_any_case<'de, D: Deserializer<'de>, T: DeserializeOwned>(deserializer: D) -> Result<T, D::Error> {
    T::deserialize(String::deserialize(deserializer)?.trim().to_lowercase().into_deserializer())
}
