//! A `[providers.NAME]` table of the config.

use std::collections::BTreeMap;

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
    /// Where the API is. It may have a query.
    pub base_url: String,
    /// The variable that holds its key. A key from `/provider` comes first.
    pub api_key_env: Option<String>,
    /// A line of shell that prints its key. It runs on the host, again after five minutes or when the key is refused.
    pub api_key_command: Option<String>,
    /// The header that takes the key, in place of the API's usual one. In `authorization` it goes as a bearer token.
    pub api_key_header: Option<String>,
    /// More headers for every request.
    #[serde(default)]
    #[schemars(with = "Option<String>")]
    pub headers: BTreeMap<String, String>,
    /// More headers, each with the variable that holds its value.
    #[serde(default)]
    #[schemars(with = "Option<String>")]
    pub headers_env: BTreeMap<String, String>,
    /// `bedrock` or `vertex`, for that cloud's paths and credentials.
    #[serde(default, deserialize_with = "some_in_any_case")]
    #[schemars(with = "Option<String>")]
    pub cloud: Option<CloudName>,
    /// The region that Bedrock's requests are signed for. Without it, AWS's variables and config say.
    pub region: Option<String>,
    /// Whether agents may use its own search of the web. Without it, only that of the makers and of OpenRouter.
    pub web_search: Option<bool>,
    /// The model's window in tokens, where the server does not say.
    pub context: Option<u64>,
    /// `standard`, `openai` or `gemini`. Without it, by the model's name.
    #[schemars(with = "Option<String>")]
    pub tools: Option<Toolkit>,
    /// Where to sign in, for a provider that takes a ChatGPT plan in place of a key.
    pub issuer: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CloudName {
    Bedrock,
    Vertex,
}

fn in_any_case<'de, D: Deserializer<'de>, T: DeserializeOwned>(deserializer: D) -> Result<T, D::Error> {
    T::deserialize(String::deserialize(deserializer)?.trim().to_lowercase().into_deserializer())
}

fn some_in_any_case<'de, D: Deserializer<'de>, T: DeserializeOwned>(deserializer: D) -> Result<Option<T>, D::Error> {
    in_any_case(deserializer).map(Some)
}
