//! Working out from a refusal which optional part of a request the service minds.
//!
//! A part is blamed only if the request had it. A wrong guess costs one more request, and is not remembered unless that passes.

use serde_json::Value;
use ws_log::context::{Context, Entry};
use ws_log::event::ToolSpec;
use ws_log::model::{ModelFacts, Quirk};

use super::service_error::ServiceError;
use super::{Envelope, Model, history, levels, schemas};

/// No model's limit on output is lower, so a smaller number in an error is something else.
const SMALLEST_OUTPUT_LIMIT: u64 = 1024;

/// A change to the request that may get it through.
pub struct Remedy {
    pub quirk: Quirk,
    /// What the person is told, after the model's name.
    pub explanation: String,
}

impl Remedy {
    pub fn new(quirk: Quirk, explanation: impl Into<String>) -> Self {
        Self { quirk, explanation: explanation.into() }
    }
}

/// A field that a request can do without.
struct OptionalField {
    /// Where the APIs have it.
    pointers: &'static [&'static str],
    /// What an error calls it.
    names: &'static [&'static str],
    quirk: Quirk,
    explanation: &'static str,
}

/// The more particular come first, since an error about one also names the field around it.
const OPTIONAL_FIELDS: &[OptionalField] = &[
    OptionalField {
        pointers: &["/thinking/block_binding"],
        names: &["block_binding", "thinking-binding", "beta flag"],
        quirk: Quirk::NoBindingControls,
        explanation: "cannot be asked to drop outdated thinking, so ws leaves that out itself",
    },
    OptionalField {
        pointers: &["/reasoning/summary", "/thinking/display", "/generationConfig/thinkingConfig/includeThoughts"],
        names: &["summary", "summaries", "thinking.display", ".display:", "include_thoughts", "includethoughts"],
        quirk: Quirk::NoThinkingSummaries,
        explanation: "refused to summarise its reasoning, so that is not shown",
    },
    OptionalField {
        pointers: &["/cache_control"],
        names: &["cache_control"],
        quirk: Quirk::NoAutomaticCaching,
        explanation: "refused automatic caching, so it is not asked for that",
    },
    OptionalField {
        pointers: &["/system/0/cache_control", "/prompt_cache_key"],
        names: &["cache_control", "prompt caching", "prompt_cache_key"],
        quirk: Quirk::NoCaching,
        explanation: "refused prompt caching, so it is not asked for that",
    },
    OptionalField {
        pointers: &["/service_tier", "/serviceTier", "/speed"],
        names: &["service_tier", "servicetier", "service tier", "speed", "fast-mode", "fast mode", "beta flag"],
        quirk: Quirk::NoFastTier,
        explanation: "has no faster tier, so it runs at its usual speed",
    },
    OptionalField {
        pointers: &["/stream_options"],
        names: &["stream_options", "include_usage"],
        quirk: Quirk::NoStreamOptions,
        explanation: "cannot be asked for its counts of tokens, so they may be unknown",
    },
];

/// A request that a service has refused.
pub struct Refused<'a> {
    pub model: &'a Model,
    pub facts: &'a ModelFacts,
    pub context: &'a Context,
    pub envelope: &'a Envelope,
    pub error: &'a ServiceError,
}

impl Refused<'_> {
    /// Images are not judged here, since finding the one at fault can take requests.
    pub fn remedy(&self) -> Option<Remedy> {
        if !self.error.is_about_the_request() {
            return None;
        }
        let guesses = [
            Self::named_tool,
            Self::bound_thinking,
            Self::reasoning_content,
            Self::optional_field,
            Self::signed_thinking,
            Self::output_limit,
            Self::level,
            Self::thinking,
            Self::unnamed_tool,
        ];
        guesses.iter().filter_map(|guess| guess(self)).find(|remedy| !self.facts.has(&remedy.quirk))
    }

    fn sent(&self, pointer: &str) -> Option<&Value> {
        self.envelope.fields.pointer(pointer)
    }

    fn optional_field(&self) -> Option<Remedy> {
        let is_blamed = |field: &&OptionalField| {
            self.error.mentions(field.names) && field.pointers.iter().any(|pointer| self.sent(pointer).is_some())
        };
        OPTIONAL_FIELDS.iter().find(is_blamed).map(|field| Remedy::new(field.quirk.clone(), field.explanation))
    }

    fn bound_thinking(&self) -> Option<Remedy> {
        if !self.error.mentions(&["bound to a different"]) {
            return None;
        }
        let can_be_told = self.sent("/thinking/type").is_some() && !self.facts.has(&Quirk::NoBindingControls);
        if can_be_told && self.sent("/thinking/block_binding").is_none() {
            let explanation = "ties its thinking to all that came before, so it is asked to drop what no longer fits";
            return Some(Remedy::new(Quirk::BindsThinking, explanation));
        }
        self.without_old_thinking()
    }

    /// A signature is good for one account, and some gateways damage them.
    fn signed_thinking(&self) -> Option<Remedy> {
        let is_signature = self.error.mentions(&["signature"]) && self.error.mentions(&["thinking", "thought"]);
        let names = ["encrypted_content", "encrypted content", "'rs_", "reasoning_details", "cannot be modified"];
        if is_signature || self.error.mentions(&names) { self.without_old_thinking() } else { None }
    }

    fn without_old_thinking(&self) -> Option<Remedy> {
        let latest = self.context.entries.iter().rev().find_map(|entry| match entry {
            Entry::Assistant(reply, _) if self.model.is_same_provider(reply) => Some(reply),
            _ => None,
        })?;
        let quirk = Quirk::RefusesThinkingUpTo(history::reply_fingerprint(latest));
        Some(Remedy::new(quirk, "refused its own earlier thinking, so the conversation goes on without that"))
    }

    fn reasoning_content(&self) -> Option<Remedy> {
        if !self.error.mentions(&["reasoning_content"]) {
            return None;
        }
        Some(if self.error.mentions(&["passed back", "missing", "required"]) {
            Remedy::new(Quirk::NeedsReasoningContent, "wants reasoning with every reply, so it gets a blank for none")
        } else {
            Remedy::new(Quirk::NoReasoningContent, "does not take its reasoning back, so it is not sent that")
        })
    }

    fn output_limit(&self) -> Option<Remedy> {
        let asked = self.sent("/max_tokens")?.as_u64()?;
        if !self.error.mentions(&["max_tokens", "maximum tokens", "output tokens"]) {
            return None;
        }
        let numbers = self.error.words.split(|it: char| !it.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
        let limit = numbers.filter(|number| (SMALLEST_OUTPUT_LIMIT..asked).contains(number)).max()?;
        Some(Remedy::new(Quirk::MaxOutput(limit), format!("writes at most {limit} tokens, so it is asked for no more")))
    }

    fn level(&self) -> Option<Remedy> {
        let level = self.envelope.level?;
        let names = ["effort", "output_config", "thinking level", "thinking_level", "thinkinglevel", "think value"];
        let names_a_level = levels::ALL.iter().any(|level| self.error.has_word(level));
        let is_about_the_value = self.error.has_word(level) && self.error.mentions(&["value"]);
        if !self.error.mentions(&names) && !is_about_the_value {
            return None;
        }
        Some(if names_a_level {
            let explanation = format!("has no reasoning level {level}, so it gets the nearest that it has");
            Remedy::new(Quirk::RefusesLevel(level.into()), explanation)
        } else {
            Remedy::new(Quirk::NoLevels, "takes no level of reasoning, so it reasons as it sees fit")
        })
    }

    fn thinking(&self) -> Option<Remedy> {
        // These are about a reply in the conversation, and not about the setting.
        if self.error.mentions(&["messages.", "input[", "contents[", "signature"]) {
            return None;
        }
        if self.error.mentions(&["adaptive"]) && self.sent("/thinking/type").is_some_and(|kind| kind == "adaptive") {
            return Some(Remedy::new(Quirk::NoAdaptiveThinking, "has no adaptive thinking, so it is given a budget"));
        }
        let pointers = ["/thinking", "/think", "/reasoning", "/generationConfig/thinkingConfig"];
        let was_asked = pointers.iter().any(|pointer| self.sent(pointer).is_some());
        if was_asked && self.error.mentions(&["thinking", "reasoning"]) {
            return Some(Remedy::new(Quirk::NoThinking, "takes no settings for reasoning, so it is sent none"));
        }
        None
    }

    fn is_about_schemas(&self) -> bool {
        self.error.mentions(&["schema", "parameters", "function_declarations", "tools.", "tools[", "grammar"])
    }

    /// The tool that the error gives by its name, or by its place in the request.
    fn blamed_tool(&self) -> Option<&ToolSpec> {
        let words = &self.error.words;
        let tools = &self.context.tools;
        let is_named = |tool: &&ToolSpec| {
            let name = tool.name.to_lowercase();
            // The names of our own tools are ordinary words.
            words.contains(&if schemas::is_from_a_server(tool) { name } else { format!("function '{name}'") })
        };
        if let Some(named) = tools.iter().filter(is_named).max_by_key(|tool| tool.name.len()) {
            return Some(named);
        }
        let place = ["function_declarations[", "].tools[", "tools[", "tools."].iter().find_map(|before| {
            let (_, rest) = words.split_once(before)?;
            rest.split(|it: char| !it.is_ascii_digit()).next()?.parse::<usize>().ok()
        })?;
        let sent = schemas::as_sent(tools, self.model.endpoint.api, self.facts);
        tools.iter().find(|tool| sent.get(place).is_some_and(|sent| sent.name == tool.name))
    }

    fn named_tool(&self) -> Option<Remedy> {
        let tool = self.blamed_tool().filter(|_| self.is_about_schemas())?;
        let name = &tool.name;
        let simplify = Quirk::RefusesSchema(schemas::fingerprint(tool));
        if !self.facts.has(&simplify) {
            return Some(Remedy::new(simplify, format!("refused the schema of {name}, so it is sent a simpler one")));
        }
        if !schemas::is_from_a_server(tool) {
            return None;
        }
        let explanation = format!("refused the tool {name}, so it goes without");
        Some(Remedy::new(Quirk::RefusesTool(schemas::fingerprint(tool)), explanation))
    }

    fn unnamed_tool(&self) -> Option<Remedy> {
        if !self.is_about_schemas() || !self.context.tools.iter().any(schemas::is_from_a_server) {
            return None;
        }
        Some(Remedy::new(Quirk::PlainSchemas, "refused a tool's schema, so it is sent simpler ones for MCP's tools"))
    }
}
