//! A model's reply, and the tokens that it took.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use crate::model::Api;

/// What a model, or an outside agent, said in one go.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    /// The model that replied, as `provider/model`.
    pub model: String,
    pub blocks: Vec<Block>,
    pub usage: Option<Usage>,
    /// The cost in dollars, where the usage and the price are both known.
    pub cost: Option<f64>,
    /// A guess at the tokens in and out, for the limits, where the provider reports no usage.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub estimated_tokens: Option<u64>,
    pub stop: Stop,
    /// The reply in its API's own form, which goes back unchanged and only to the provider that sent it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub native: Option<NativeReply>,
}

impl Reply {
    pub fn text(&self) -> String {
        let mut texts = Vec::new();
        for block in &self.blocks {
            if let Block::Text(text) = block {
                texts.push(text.trim());
            }
        }
        texts.join("\n\n")
    }

    /// Whether it has neither words nor calls. Thinking does not count.
    pub fn is_empty(&self) -> bool {
        self.text().is_empty() && self.calls().next().is_none()
    }

    /// The size of the text and of the calls' arguments.
    pub fn written_bytes(&self) -> usize {
        self.text().len() + self.calls().map(|call| call.arguments.len()).sum::<usize>()
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.blocks.iter().filter_map(|block| if let Block::Call(call) = block { Some(call) } else { None })
    }
}

/// The items of a reply as one API sent them.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct NativeReply {
    pub api: Api,
    pub items: Vec<Value>,
}

/// The store has it as a pair, which the derived reader accepts too.
impl Serialize for NativeReply {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.api, &self.items).serialize(serializer)
    }
}

/// One part of a reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Block {
    Text(String),
    /// `raw` goes back unchanged, and only to the provider that sent it.
    Thinking {
        text: String,
        raw: Value,
    },
    Call(Call),
}

/// A reply's request to use a tool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// The arguments as the model wrote them, which may not be JSON.
    pub arguments: String,
    /// The output limit ended the reply inside this call.
    #[serde(default)]
    pub cut: bool,
    /// What an outside agent says that it acts on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
}

/// Why a reply ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    #[default]
    Finished,
    OutputLimit,
    Refused,
    Interrupted,
    /// An outside agent goes on by itself.
    Partial,
}

/// Counts of tokens, as a provider reports them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    /// The tokens sent to the model, cached ones included.
    pub input: u64,
    /// The part of `input` that was read from the provider's cache.
    pub cached: u64,
    /// The part of `input` that was written to the provider's cache.
    pub cache_written: u64,
    /// The tokens that the model wrote.
    pub output: u64,
}

impl Usage {
    /// The tokens in and out, less those read from the cache.
    pub fn uncached(self) -> u64 {
        self.input.saturating_sub(self.cached).saturating_add(self.output)
    }

    pub fn plus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }

    pub fn minus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_sub)
    }

    fn combine(self, other: Self, join: fn(u64, u64) -> u64) -> Self {
        Self {
            input: join(self.input, other.input),
            cached: join(self.cached, other.cached),
            cache_written: join(self.cache_written, other.cache_written),
            output: join(self.output, other.output),
        }
    }
}

/// Use that no reply reports.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spent {
    pub usage: Option<Usage>,
    pub cost: Option<f64>,
    /// Tokens were used and not reported, so their total is unknown from here on.
    pub is_uncounted: bool,
    /// The size of the conversation, and of the window.
    pub context: Option<(u64, u64)>,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::event::Record;

    #[test]
    fn a_native_reply_is_stored_as_a_pair() {
        let stored = json!({
            "id": "e1", "session": "s1", "at": 0, "type": "reply", "model": "a/b", "blocks": [], "usage": null,
            "cost": null, "stop": "finished", "native": ["gemini", [{"text": "hi"}]],
        });
        let record: Record = serde_json::from_value(stored.clone()).unwrap();
        assert_eq!(serde_json::to_value(record).unwrap(), stored);
    }
}
