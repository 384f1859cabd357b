//! What a provider says about its models.

use std::time::Duration;

use anyhow::Result;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::{Api, Endpoint, Failure, Model, ModelFacts, Thinking, elements, http, wire_format};

const TIMEOUT: Duration = Duration::from_secs(10);
/// Ollama sets memory aside for the whole window, so it is not asked for all that a model could take.
const OLLAMA_CONTEXT: u64 = 32_768;
const CONTEXT_FIELDS: &[&str] =
    &["/max_input_tokens", "/meta/n_ctx", "/max_model_len", "/context_length", "/context_window", "/inputTokenLimit"];

async fn get_json(request: RequestBuilder) -> Result<Value, Failure> {
    let refused = |_| Failure::Refused("the answer is not from a model API; check the base URL".into());
    http::send(request.timeout(TIMEOUT)).await?.json().await.map_err(refused)
}

/// Reads one model of a provider's list. Returns `None` for one that cannot hold a conversation.
fn listed_model(model: &Value) -> Option<(String, ModelFacts)> {
    let number = |pointers: &[&str]| pointers.iter().find_map(|at| model.pointer(at)?.as_u64().filter(|n| *n > 0));
    let thinks = |kind: &str| model["capabilities"]["thinking"]["types"][kind]["supported"] == true;
    let thinking = if thinks("adaptive") || model["thinking"] == true {
        Some(Thinking::Adaptive)
    } else if thinks("enabled") {
        Some(Thinking::Budgeted)
    } else {
        None
    };
    let facts =
        ModelFacts { context: number(CONTEXT_FIELDS), max_output: number(&["/max_tokens"]), thinking, is_blind: false };
    let generates = model["supportedGenerationMethods"]
        .as_array()
        .is_none_or(|methods| methods.contains(&json!("generateContent")));
    let is_offered = generates && model["visibility"].as_str().is_none_or(|visibility| visibility == "list");
    if !is_offered {
        return None;
    }
    let id = ["slug", "id", "name"].iter().find_map(|name| model[name].as_str())?;
    Some((id.trim_start_matches("models/").into(), facts))
}

impl Endpoint {
    /// The provider's models. This also proves that the address and the key are good.
    pub async fn models(&self) -> Result<Vec<(String, ModelFacts)>> {
        self.list().await.map_err(|failure| self.explain(&failure))
    }

    async fn list(&self) -> Result<Vec<(String, ModelFacts)>, Failure> {
        let list = get_json(self.request(Method::GET, wire_format(self.api).models_path)).await?;
        Ok(elements(list.get("data").unwrap_or(&list["models"])).filter_map(listed_model).collect())
    }
}

impl Model {
    /// Returns `None` when it is worth asking again later.
    pub(crate) async fn describe(&self) -> Option<ModelFacts> {
        let facts = match self.look_up().await {
            Ok(facts) => facts,
            Err(Failure::Refused(_) | Failure::Status { status: 404 | 405 | 501, .. }) => ModelFacts::default(),
            Err(_) => {
                tracing::debug!(provider = self.endpoint.provider, "cannot look a model up");
                return None;
            }
        };
        let listed = self.price.as_ref().and_then(|price| price.context);
        Some(ModelFacts { context: self.context.or(facts.context).or(listed), ..facts })
    }

    async fn look_up(&self) -> Result<ModelFacts, Failure> {
        if self.endpoint.api != Api::Ollama {
            let found = self.endpoint.list().await?.into_iter().find(|(id, _)| *id == self.id);
            return Ok(found.map(|(_, facts)| facts).unwrap_or_default());
        }
        let shown = get_json(self.endpoint.request(Method::POST, "show").json(&json!({"model": self.id}))).await?;
        let mut info = shown["model_info"].as_object().into_iter().flatten();
        let longest = info.find(|(name, _)| name.ends_with(".context_length")).and_then(|(_, length)| length.as_u64());
        let thinks = elements(&shown["capabilities"]).any(|capability| capability == "thinking");
        Ok(ModelFacts {
            context: Some(longest.unwrap_or(u64::MAX).min(OLLAMA_CONTEXT)),
            thinking: if thinks { Some(Thinking::Adaptive) } else { None },
            ..ModelFacts::default()
        })
    }
}
