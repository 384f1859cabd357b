//! Looking up the tools of MCP servers, for a model that is not sent them all.

use anyhow::Result;
use async_trait::async_trait;
use serde::Deserialize;
use ws_log::clip;
use ws_log::event::{CallStatus, ToolResult, ToolSpec};

use super::offer::Survey;
use crate::mcp::PREFIX;
use crate::safety::policy::Need;
use crate::tools::{CallContext, Tool};

/// The best matches come with their arguments, and the next by name alone.
const MAX_DESCRIBED: usize = 5;
const MAX_NAMED: usize = 30;
const MAX_TERMS: usize = 32;
/// A word in a tool's name counts for this many in its description.
const NAME_WEIGHT: f64 = 3.0;

#[derive(Deserialize)]
pub struct FindTools {
    query: Option<String>,
}

/// The words of a text or a name, in lower case and the singular.
fn words_in(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for character in text.chars() {
        if follows_lower_case && character.is_uppercase() {
            spaced.push(' ');
        }
        follows_lower_case = character.is_lowercase();
        spaced.extend(character.to_lowercase());
    }
    let words = spaced.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(|word| word.strip_suffix('s').filter(|stem| stem.len() > 2).unwrap_or(word).into()).collect()
}

/// The tools that match, best first. A word counts for more the fewer tools have it.
fn ranked<'a>(specs: &[&'a ToolSpec], query: &str) -> Vec<&'a ToolSpec> {
    let named: Vec<_> = query.split([' ', ',']).collect();
    let is_named = |spec: &ToolSpec| named.contains(&&*spec.name);
    if specs.iter().any(|spec| is_named(spec)) {
        return specs.iter().copied().filter(|spec| is_named(spec)).collect();
    }
    let names: Vec<_> = specs.iter().map(|spec| words_in(spec.name.trim_start_matches(PREFIX))).collect();
    let descriptions: Vec<_> = specs.iter().map(|spec| words_in(&spec.description)).collect();
    let mut scores = vec![0.0; specs.len()];
    for term in words_in(query).iter().take(MAX_TERMS) {
        let has = |words: &[String]| words.iter().any(|word| word == term || term.len() > 3 && word.contains(term));
        let weight = |index: usize| match (has(&names[index]), has(&descriptions[index])) {
            (true, _) => NAME_WEIGHT,
            (false, true) => 1.0,
            (false, false) => 0.0,
        };
        let weights: Vec<_> = (0..specs.len()).map(weight).collect();
        let matches = weights.iter().filter(|weight| **weight > 0.0).count();
        let rarity = (1.0 + specs.len() as f64 / matches.max(1) as f64).ln();
        for (score, weight) in scores.iter_mut().zip(weights) {
            *score += weight * rarity;
        }
    }
    let mut order: Vec<_> = (0..specs.len()).filter(|index| scores[*index] > 0.0).collect();
    order.sort_by(|a, b| scores[*b].total_cmp(&scores[*a]).then(names[*a].len().cmp(&names[*b].len())));
    order.into_iter().map(|index| specs[index]).collect()
}

fn names_of(specs: &[&ToolSpec]) -> String {
    specs.iter().map(|spec| spec.name.as_str()).collect::<Vec<_>>().join(", ")
}

fn report(survey: &Survey, query: &str) -> String {
    let specs = survey.specs();
    let mut paragraphs = survey.problems.clone();
    let found = ranked(&specs, query);
    let (best, others) = found.split_at(found.len().min(MAX_DESCRIBED));
    for spec in best {
        paragraphs.push(format!("{}\n{}\nArguments: {}", spec.name, spec.description.trim(), spec.parameters));
    }
    if query.is_empty() {
        paragraphs.push(format!("The tools are: {}", names_of(&specs)));
    } else if found.is_empty() {
        paragraphs.push("No tool matches. Try other words, or no query.".into());
    } else if !others.is_empty() {
        paragraphs.push(format!("Other matches: {}", names_of(&others[..others.len().min(MAX_NAMED)])));
    }
    clip(&paragraphs.join("\n\n"), super::MAX_CHARS)
}

#[async_trait]
impl Tool for FindTools {
    fn subject(&self) -> String {
        self.query.as_deref().unwrap_or_default().trim().into()
    }

    async fn need(&self, _: &CallContext) -> Result<Need> {
        Ok(Need::Nothing)
    }

    fn is_resumable(&self) -> bool {
        true
    }

    async fn run(&self, context: &CallContext) -> Result<ToolResult> {
        let survey = Survey::of(context.host).await?;
        let query = self.subject();
        let report = crate::files::blocking(move || Ok(report(&survey, &query))).await?;
        Ok(ToolResult::new(CallStatus::Done, report))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tool_that_is_meant_comes_first() {
        let tools = [
            ("mcp__forge__create_issue_comment", "Add a comment to an issue"),
            ("mcp__forge__create_issue", "Open a new issue in a repository"),
            ("mcp__forge__listPullRequests", "List the open ones of a repository"),
            ("mcp__chat__post", "Send a message to a channel"),
        ];
        let specs = tools.map(|(name, about)| ToolSpec {
            name: name.into(),
            description: about.into(),
            parameters: serde_json::Value::Null,
        });
        let specs: Vec<_> = specs.iter().collect();
        let first = |query: &str| ranked(&specs, query).first().map(|spec| spec.name.as_str());
        assert_eq!(first("create issues"), Some(tools[1].0));
        assert_eq!(first("Comment on an issue"), Some(tools[0].0));
        assert_eq!(first("pull request"), Some(tools[2].0));
        assert_eq!(first("send a message"), Some(tools[3].0));
        assert_eq!(first("mcp__forge__create_issue_comment"), Some(tools[0].0));
        assert_eq!(first("weather"), None);
    }
}
