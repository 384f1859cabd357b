//! What a provider says about its models.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::endpoint::Outgoing;
use super::{Api, Endpoint, Failure, Model, ModelFacts, Price, Thinking, elements, levels, price, wire_format};

const TIMEOUT: Duration = Duration::from_secs(10);
/// Ollama sets memory aside for the whole window, so it is not asked for all that a model could take.
const OLLAMA_CONTEXT: u64 = 32_768;
const CONTEXT_FIELDS: &[&str] =
    &["/max_input_tokens", "/meta/n_ctx", "/max_model_len", "/context_length", "/context_window", "/inputTokenLimit"];
/// Every Claude that is still served can write this much, or says how much when it refuses.
const UNLISTED_CLAUDE_OUTPUT: u64 = 32_000;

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
    let efforts = &model["capabilities"]["effort"];
    let listed_levels = levels::ALL.iter().filter(|level| efforts[level]["supported"] == true);
    let inputs = model["architecture"]["input_modalities"].as_array();
    let facts = ModelFacts {
        context: number(CONTEXT_FIELDS),
        max_output: number(&["/max_tokens"]),
        thinking,
        levels: if efforts.is_object() { Some(listed_levels.map(|level| level.to_string()).collect()) } else { None },
        is_blind: model["capabilities"]["image_input"]["supported"] == false
            || inputs.is_some_and(|inputs| !inputs.contains(&json!("image"))),
        quirks: Vec::new(),
    };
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

/// The name that its maker gives a model which a cloud calls `us.anthropic.NAME-v1:0` or `NAME@DATE`.
fn makers_name(id: &str) -> &str {
    let name = id.rsplit_once("anthropic.").map_or(id, |(_, name)| name);
    let name = name.split('@').next().unwrap_or(name);
    name.rsplit_once("-v").filter(|(_, version)| version.starts_with(char::is_numeric)).map_or(name, |(name, _)| name)
}

impl Endpoint {
    async fn json(&self, path: &str, body: Option<Value>) -> Result<Value, Failure> {
        let body = body.map(|body| body.to_string().into());
        let response =
            self.send(&Outgoing { path: path.into(), body, headers: Vec::new(), timeout: Some(TIMEOUT) }).await?;
        let refused = |_| Failure::Refused("the answer is not from a model API; check the base URL".into());
        response.json().await.map_err(refused)
    }

    /// The provider's models. This also proves that the address and the key are good; for a cloud, which has no list, it
    /// proves only that there is a key.
    pub async fn models(&self) -> Result<Vec<(String, ModelFacts)>> {
        self.check_and_list().await.map_err(|failure| self.explain(&failure))
    }

    async fn check_and_list(&self) -> Result<Vec<(String, ModelFacts)>, Failure> {
        self.credential().await?;
        // OpenRouter gives its list to anyone.
        if self.is_openrouter()
            && let Err(failure) = self.json("key", None).await
            && matches!(failure.status(), Some(401 | 403))
        {
            return Err(failure);
        }
        self.list().await
    }

    async fn list(&self) -> Result<Vec<(String, ModelFacts)>, Failure> {
        if self.cloud.is_some() {
            return Ok(Vec::new());
        }
        let list = self.json(wire_format(self.api).models_path, None).await?;
        Ok(elements(list.get("data").unwrap_or(&list["models"])).filter_map(listed_model).collect())
    }
}

impl Model {
    /// Returns `None` when it is worth asking again later. It fails where there is no key, as any request would.
    pub(crate) async fn describe(&self) -> Result<Option<ModelFacts>> {
        self.endpoint.credential().await.map_err(|failure| self.endpoint.explain(&failure))?;
        let facts = match self.look_up().await {
            Ok(facts) => facts,
            Err(failure) if matches!(failure.status(), Some(404 | 405 | 501)) => None,
            // The request itself will say what is wrong.
            Err(Failure::Refused(_)) => None,
            Err(_) => {
                tracing::debug!(provider = self.endpoint.provider, "cannot look a model up");
                return Ok(None);
            }
        };
        let assumed = self.assumed_facts();
        Ok(Some(match facts {
            Some(facts) => ModelFacts { context: self.context.or(facts.context).or(assumed.context), ..facts },
            None => assumed,
        }))
    }

    /// What goes by the name alone, for a model that nobody lists. A wrong guess is refused, and then adapted to.
    pub(crate) fn assumed_facts(&self) -> ModelFacts {
        let name = makers_name(&self.id);
        let mut facts = ModelFacts::default();
        let maker = match self.endpoint.api {
            Api::Anthropic if name.starts_with("claude") || self.endpoint.cloud.is_some() => {
                facts.thinking = Some(Thinking::Adaptive);
                facts.max_output = Some(UNLISTED_CLAUDE_OUTPUT);
                "anthropic"
            }
            Api::Gemini if name.starts_with("gemini") => {
                facts.thinking = Some(Thinking::Adaptive);
                "gemini"
            }
            _ => "openai",
        };
        let window = |price: &Price| price.context;
        let priced = self.price.as_ref().and_then(window).or_else(|| window(&Price::listed(maker, name)?));
        ModelFacts { context: self.context.or(priced), ..facts }
    }

    /// Returns `None` for a model that the provider does not list.
    async fn look_up(&self) -> Result<Option<ModelFacts>, Failure> {
        if self.endpoint.api == Api::Ollama {
            return self.look_up_in_ollama().await.map(Some);
        }
        let listed = self.endpoint.list().await?;
        let exact = listed.iter().find(|(id, _)| *id == self.id);
        let dated = || listed.iter().find(|(id, _)| price::without_date(id) == Some(&self.id));
        if let Some((_, facts)) = exact.or_else(dated) {
            return Ok(Some(facts.clone()));
        }
        if self.endpoint.api != Api::Anthropic || self.endpoint.cloud.is_some() {
            return Ok(None);
        }
        // The list has no aliases, and this resolves one.
        Ok(listed_model(&self.endpoint.json(&format!("models/{}", self.id), None).await?).map(|(_, facts)| facts))
    }

    async fn look_up_in_ollama(&self) -> Result<ModelFacts, Failure> {
        let shown = self.endpoint.json("show", Some(json!({"model": self.id}))).await?;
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
