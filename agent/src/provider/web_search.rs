//! A provider's own search of the web.
//!
//! Each search is a request of its own that holds only the query. So it is judged and shown like any other call, and the
//! conversation stays in a form that every provider takes.

use anyhow::{Result, bail};
use serde_json::{Value, json};
use ws_log::context::{Context, Entry};
use ws_log::event::{Block, Reply};
use ws_log::model::{Api, ModelFacts, Quirk};
use ws_log::settings::Effort;

use super::exchange::Draft;
use super::{Decoder, Failure, History, Model, OnProgress, Progress, decoder};

pub const WEB_SEARCH_TOOL: &str = "web_search";
/// About what the makers charge for a search, in dollars, beside its tokens. OpenRouter reports its own.
const FEE: f64 = 0.01;
const SYSTEM: &str =
    "Search the web for the query. Report what you find, briefly and exactly, with dates and versions.";
const MAX_SEARCHES: u32 = 5;
const MAX_SOURCES: usize = 20;
const NAMES_OF_THE_TOOL: &[&str] = &["search", "tool", "plugin", "grounding"];

/// How far a provider's search may go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WebSearch {
    Off,
    /// It reads its own index, and opens no address that a query could carry data to.
    Index,
    /// It may also open pages as they are now, where the provider can.
    Live,
}

impl Model {
    pub(crate) fn can_search(&self) -> bool {
        self.web_search != WebSearch::Off && !self.quirks.of(self).contains(&Quirk::NoWebSearch)
    }

    /// The text of the reply is what was found, with its sources.
    pub async fn search(&self, query: &str, facts: &ModelFacts, show: OnProgress<'_>) -> Result<Reply> {
        let api = self.endpoint.api;
        let model = Self { reasoning: Effort::Auto, is_fast: false, ..self.clone() };
        let facts = ModelFacts { quirks: self.quirks.of(self), ..facts.clone() };
        let mut context = Context::default();
        context.system = SYSTEM.into();
        context.entries.push(Entry::User(query.to_owned().into()));
        let mut history = History::default();
        let mut draft = Draft::new(&model, &facts, &context, &mut history);
        let fields = &mut draft.envelope.fields;
        let is_live = self.web_search == WebSearch::Live;
        match api {
            Api::Anthropic => {
                fields["tools"] =
                    json!([{"type": "web_search_20250305", "name": "web_search", "max_uses": MAX_SEARCHES}]);
            }
            Api::Responses => fields["tools"] = json!([{"type": "web_search", "external_web_access": is_live}]),
            Api::Gemini => fields["tools"] = json!([{"googleSearch": {}}]),
            Api::Chat if self.endpoint.is_openrouter() => fields["plugins"] = json!([{"id": "web"}]),
            Api::Chat => fields["web_search_options"] = json!({}),
            Api::Ollama => bail!("Ollama's API has no search"),
        }
        let new_decoder = || Box::new(WithSources { inner: decoder(api), sources: Vec::new() }) as Box<dyn Decoder>;
        let request = draft.outgoing(api, &history);
        let failure = match model.exchange(&request, &new_decoder, &|progress| progress.pass_on_from_chore(show)).await
        {
            Ok(reply) if self.endpoint.is_openrouter() => return Ok(reply),
            Ok(reply) => return Ok(Reply { cost: reply.cost.map(|cost| cost + FEE), ..reply }),
            Err(failure) => failure,
        };
        if let Some(error) = failure.service_error()
            && error.is_about_the_request()
            && error.mentions(NAMES_OF_THE_TOOL)
        {
            self.quirks.remember(self, [Quirk::NoWebSearch]).await;
            let words = self.endpoint.quote(&error.message);
            show(Progress::Adapted(format!(
                "{} refused to search the web, so it goes without. It said: {words}",
                self.name()
            )));
        }
        Err(self.endpoint.explain(&failure))
    }
}

struct Source {
    title: String,
    url: String,
}

/// Decodes a stream as usual, and adds the pages that it names to the text.
struct WithSources {
    inner: Box<dyn Decoder>,
    sources: Vec<Source>,
}

impl WithSources {
    /// Each API has its results and citations in another place, and all give a page as an address beside a title.
    fn collect(&mut self, value: &Value) {
        if let (Some(url), Some(title)) = (value["url"].as_str().or(value["uri"].as_str()), value["title"].as_str())
            && self.sources.len() < MAX_SOURCES
            && self.sources.iter().all(|known| known.url != url)
        {
            self.sources.push(Source { title: title.into(), url: url.into() });
        }
        for inner in value.as_object().into_iter().flat_map(|fields| fields.values()).chain(super::elements(value)) {
            self.collect(inner);
        }
    }
}

impl Decoder for WithSources {
    fn feed(&mut self, data: &str, show: OnProgress) -> Result<bool, Failure> {
        self.collect(&serde_json::from_str(data).unwrap_or_default());
        self.inner.feed(data, show)
    }

    fn continuation(&mut self) -> Option<(&'static str, Value)> {
        self.inner.continuation()
    }

    fn finish(self: Box<Self>) -> Option<Reply> {
        let reply = self.inner.finish()?;
        // A citation cuts a sentence into several blocks.
        let mut text = String::new();
        for block in &reply.blocks {
            if let Block::Text(piece) = block {
                text += piece;
            }
        }
        text += if self.sources.is_empty() {
            "\n\n[No source was named, so this may not be from the web.]"
        } else {
            "\n\nSources:"
        };
        for Source { title, url } in &self.sources {
            text += &format!("\n- {title}: {url}");
        }
        Some(Reply { blocks: vec![Block::Text(text)], native: None, ..reply })
    }
}
