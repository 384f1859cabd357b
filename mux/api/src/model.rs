//! Providers and their models.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use ws_log::model::Api;

use crate::{Name, Paging};

/// Asks each provider that is set up for its models. One that does not answer gives a warning.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListModels {
    #[serde(flatten)]
    pub paging: Paging,
}

/// A model that a provider offers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Model")]
pub struct ModelView {
    /// `PROVIDER/MODEL`.
    pub name: String,
}

/// Checks a model, and saves it in the config as the default.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ChooseModel {
    /// `PROVIDER/MODEL`.
    pub model: String,
    /// Also switch this session to it.
    pub session: Option<Name>,
}

/// Lists the providers that ws knows how to set up.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListProviders {
    #[serde(flatten)]
    pub paging: Paging,
}

/// What `provider/add` needs for a known provider.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ProviderPreset")]
pub struct Preset {
    pub name: String,
    pub description: String,
    pub api: Api,
    /// It is empty where there is no usual address.
    pub base_url: String,
    pub setup: Setup,
}

/// What a person has to give to set a provider up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Setup {
    /// It needs an API key.
    Key,
    /// It needs an address, and perhaps a key.
    Address,
    /// It needs `provider/begin_sign_in`.
    SignIn,
    /// It needs `provider/begin_sign_in` with `another_account`.
    AnotherAccount,
}

/// Saves a provider if it answers, and gives its first thousand models.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AddProvider {
    /// Only a-z, 0-9, - and _.
    pub name: String,
    pub api: Api,
    /// Its address, as in `https://api.openai.com/v1`.
    pub base_url: String,
    /// It is stored in a file that only the person can read.
    pub key: Option<String>,
}

/// Begins to sign in with a ChatGPT plan.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BeginSignIn {
    /// Use another account than last time. The present sign-in stays until the new one is finished.
    #[serde(default)]
    pub another_account: bool,
}

/// A sign-in that has begun.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SignIn {
    /// The page to open, in a browser on the server's machine.
    pub url: String,
}

/// Waits until the browser has come back, saves the sign-in, and gives its models.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FinishSignIn {}
