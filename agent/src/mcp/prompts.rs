//! A server's prompts, which a person runs as `/SERVER:PROMPT words`.

use anyhow::{Result, bail};
use rmcp::model::{self, PromptArgument};
use serde_json::{Map, Value};

/// A prompt as a command.
#[derive(Clone)]
pub struct Prompt {
    /// This is `SERVER:PROMPT`, with no space in it.
    pub command: String,
    pub description: String,
    pub(super) name: String,
    arguments: Vec<PromptArgument>,
}

/// The word that a server's name is in a command.
pub fn command_word(name: &str) -> String {
    name.replace(|character: char| character.is_whitespace() || character.is_control(), "-")
}

/// Splits off a value in quotes, or one word, or where `is_last` all that is left.
fn split_value(text: &str, is_last: bool) -> (&str, &str) {
    if let Some(quote) = text.chars().next().filter(|first| matches!(first, '"' | '\''))
        && let Some((value, rest)) = text[1..].split_once(quote)
        && if is_last { rest.is_empty() } else { rest.is_empty() || rest.starts_with(char::is_whitespace) }
    {
        return (value, rest);
    }
    if is_last { (text, "") } else { text.split_once(char::is_whitespace).unwrap_or((text, "")) }
}

impl Prompt {
    pub(super) fn new(server: &str, prompt: model::Prompt) -> Self {
        let description = prompt.description.or(prompt.title).unwrap_or_default();
        Self {
            command: command_word(&format!("{server}:{}", prompt.name)),
            description: description.trim().lines().next().unwrap_or_default().into(),
            name: prompt.name,
            arguments: prompt.arguments.unwrap_or_default(),
        }
    }

    /// The form of its words, as `CITY [STATE]`.
    pub fn hint(&self) -> String {
        let word = |argument: &PromptArgument| match argument.required {
            Some(true) => argument.name.to_uppercase(),
            _ => format!("[{}]", argument.name.to_uppercase()),
        };
        self.arguments.iter().map(word).collect::<Vec<_>>().join(" ")
    }

    pub(super) fn takes_arguments(&self) -> bool {
        !self.arguments.is_empty()
    }

    /// Each argument takes a word in turn, unless a word is `NAME=VALUE`. The last takes all that is left.
    pub(super) fn arguments_in(&self, words: &str) -> Result<Map<String, Value>> {
        let mut values = Map::new();
        let mut open: Vec<_> = self.arguments.iter().collect();
        let mut rest = words.trim();
        while !rest.is_empty() && !open.is_empty() {
            let mut position = 0;
            if let Some((name, after)) = rest.split_once('=')
                && let Some(named) = open.iter().position(|argument| argument.name.eq_ignore_ascii_case(name))
            {
                position = named;
                rest = after;
            }
            let argument = open.remove(position);
            let (value, after) = split_value(rest, open.is_empty());
            values.insert(argument.name.clone(), value.into());
            rest = after.trim_start();
        }
        if let Some(missing) = open.iter().find(|argument| argument.required == Some(true)) {
            bail!("/{} needs {}; it takes {}", self.command, missing.name.to_uppercase(), self.hint());
        }
        Ok(values)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn arguments(words: &str) -> Result<Value> {
        let listed = json!({"name": "p", "arguments": [{"name": "city", "required": true}, {"name": "note"}]});
        Prompt::new("s", serde_json::from_value(listed)?).arguments_in(words).map(Value::Object)
    }

    #[test]
    fn words_go_to_arguments_in_turn_or_by_name() {
        assert_eq!(
            arguments("Oslo it's a=b, \"cold\"").unwrap(),
            json!({"city": "Oslo", "note": "it's a=b, \"cold\""})
        );
        assert_eq!(arguments("'New York'").unwrap(), json!({"city": "New York"}));
        assert_eq!(arguments("note=\"a b\" New York").unwrap(), json!({"note": "a b", "city": "New York"}));
        assert_eq!(arguments("note=x").unwrap_err().to_string(), "/s:p needs CITY; it takes CITY [NOTE]");
    }

    #[test]
    fn no_letter_of_any_words_is_lost() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces = ["x", "é", " ", "\n", "'", "\"", "=", "note="];
        let letters = |text: &str| text.matches(['x', 'é']).count();
        for _ in 0..2000 {
            let words: String = (0..random.usize(..10)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            match arguments(&words) {
                Ok(values) => assert_eq!(letters(&values.to_string()), letters(&words), "{words:?}"),
                Err(error) => assert!(error.to_string().contains("needs CITY"), "{words:?}"),
            }
        }
    }
}
