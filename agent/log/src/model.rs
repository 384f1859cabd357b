//! What the log stores about a model and the API that serves it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The wire format that a provider speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    /// Anthropic's Messages API.
    Anthropic,
    /// OpenAI's Chat Completions API, which most other servers imitate.
    Chat,
    /// OpenAI's Responses API.
    Responses,
    /// Google's Gemini API.
    Gemini,
    /// Ollama's own API.
    Ollama,
}

/// What a provider has said of a model, or what has been learnt by using it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelFacts {
    /// The context window, in tokens.
    pub context: Option<u64>,
    pub max_output: Option<u64>,
    pub thinking: Option<Thinking>,
    /// The levels of reasoning that the model has, where its provider lists them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub levels: Option<Vec<String>>,
    /// Whether the provider says that the model takes no images.
    pub is_blind: bool,
    /// These hold for every session, so they are stored apart from any one log.
    #[serde(skip)]
    pub quirks: Vec<Quirk>,
}

impl ModelFacts {
    pub fn has(&self, quirk: &Quirk) -> bool {
        self.quirks.contains(quirk)
    }
}

/// Tells one image, tool or reply from another without holding any of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint(pub String);

/// Something that a model's service has refused or insisted on, and that later requests allow for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Quirk {
    NoImages,
    RefusesImage(Fingerprint),
    MaxImages(usize),
    MaxOutput(u64),

    NoThinking,
    NoAdaptiveThinking,
    NoThinkingSummaries,
    NoLevels,
    RefusesLevel(String),
    /// It refuses thinking whose conversation has changed, unless it is told to drop that.
    BindsThinking,
    /// It cannot be told to.
    NoBindingControls,
    /// It refuses the signed thinking of this reply, or of one before it.
    RefusesThinkingUpTo(Fingerprint),
    NeedsReasoningContent,
    NoReasoningContent,

    /// It takes only the simplest schemas, and has not said which tool it minds.
    PlainSchemas,
    RefusesSchema(Fingerprint),
    RefusesTool(Fingerprint),

    /// It has to be shown where the cached part of a request ends.
    NoAutomaticCaching,
    NoCaching,
    NoFastTier,
    NoStreamOptions,
    NoWebSearch,
    /// It ends its replies without saying why.
    NoFinishReason,
}

/// How a model is told how much to reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Thinking {
    Adaptive,
    Budgeted,
}
