//! The rules that a person or a project has written for Claude Code and Codex. Those that deny or ask hold in `ws` too,
//! and need no trust. Those that allow were written for another sandbox, and are only counted.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, ensure};
use regex::Regex;
use serde_json::Value;
use ws_sys::paths::Canonical;

use super::{Library, read};
use crate::safety::locate::readable_entries;
use crate::safety::policy::{Effect, Rule, Starts, ToolPattern, ToolRule};

pub(super) const PROJECT_SETTINGS: &[&str] = &[".claude/settings.json", ".claude/settings.local.json"];
const CODEX_RULES: &str = ".codex/rules";
/// A pattern with alternatives in several places stands for every combination.
const MAX_COMBINATIONS: usize = 256;

/// The rules of one file.
#[derive(Clone, Default)]
pub struct RuleFile {
    pub rules: Vec<ToolRule>,
    /// The rules that `ws` has nothing to hold to, as they are written.
    pub foreign: Vec<String>,
    pub allowing: usize,
}

impl RuleFile {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(path, &read(path)?.unwrap_or_default())
    }

    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        let mut file = Self::default();
        if path.extension().is_some_and(|ending| ending == "rules") {
            file.add_codex_rules(text);
        } else if !text.trim().is_empty() {
            let settings = serde_json::from_str(text).map_err(|error| anyhow!("{}: {error}", path.display()))?;
            file.add_claude_rules(&settings);
        }
        for rule in &mut file.rules {
            rule.text = format!("{} of {}", rule.text, path.display());
        }
        Ok(file)
    }

    fn add_claude_rules(&mut self, settings: &Value) {
        let list = |key| settings["permissions"][key].as_array().into_iter().flatten().filter_map(Value::as_str);
        self.allowing = list("allow").count();
        for (key, effect) in [("deny", Effect::Deny), ("ask", Effect::Ask)] {
            for text in list(key) {
                match ToolPattern::parse(text) {
                    Some(pattern) => self.rules.push(ToolRule { text: text.into(), effect, pattern }),
                    None => self.foreign.push(text.into()),
                }
            }
        }
    }

    /// The file is Starlark. What Codex writes, and its manual shows, is calls of `prefix_rule` with plain lists.
    fn add_codex_rules(&mut self, text: &str) {
        let tokens = starlark_tokens(text);
        for call in tokens.split(|token| *token == "prefix_rule").skip(1) {
            let value_of = |name: &str| {
                let position = call.windows(2).position(|pair| pair == [name, "="])?;
                Some(&call[position + 2..])
            };
            let effect = match value_of("decision").and_then(|value| unquoted(value.first()?)).as_deref() {
                Some("forbidden") => Effect::Deny,
                Some("prompt") => Effect::Ask,
                _ => {
                    self.allowing += 1;
                    continue;
                }
            };
            match prefixes(value_of("pattern").or(call.get(1..)).unwrap_or_default()) {
                Ok(rules) => self.rules.extend(rules.into_iter().map(|rule| ToolRule {
                    text: rule.text.clone(),
                    effect,
                    pattern: ToolPattern::Command(Some(rule)),
                })),
                Err(_) => self.foreign.push(format!("prefix_rule{}", ws_log::clip(&call.concat(), 80))),
            }
        }
    }
}

/// Strings, names and signs, without comments.
fn starlark_tokens(text: &str) -> Vec<&str> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"#.*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\w+|\S"#).expect("the pattern is valid")
    });
    TOKEN.find_iter(text).map(|token| token.as_str()).filter(|token| !token.starts_with('#')).collect()
}

fn unquoted(token: &str) -> Option<String> {
    match token.strip_prefix('\'') {
        Some(rest) => Some(rest.strip_suffix('\'')?.into()),
        None => serde_json::from_str(token).ok(),
    }
}

/// Reads a list such as `["git", ["push", "pull"]]` from the start of `tokens`, as a rule for each command that it means.
fn prefixes(tokens: &[&str]) -> Result<Vec<Rule>> {
    ensure!(tokens.first() == Some(&"["), "it is no list");
    let mut places: Vec<Vec<String>> = Vec::new();
    let mut is_in_alternatives = false;
    for token in &tokens[1..] {
        match *token {
            "," => {}
            "[" if !is_in_alternatives => {
                is_in_alternatives = true;
                places.push(Vec::new());
            }
            "]" if is_in_alternatives => is_in_alternatives = false,
            "]" => break,
            _ => {
                let word = shlex::try_quote(&unquoted(token).context("it is no string")?)?.into_owned();
                match places.last_mut() {
                    Some(alternatives) if is_in_alternatives => alternatives.push(word),
                    _ => places.push(vec![word]),
                }
            }
        }
    }
    ensure!(!places.is_empty(), "it is empty");
    let mut lines = vec![String::new()];
    for alternatives in places {
        ensure!(lines.len() * alternatives.len() <= MAX_COMBINATIONS, "it has too many alternatives");
        lines = lines.iter().flat_map(|line| alternatives.iter().map(move |word| format!("{line}{word} "))).collect();
    }
    lines.into_iter().map(|line| Rule::try_from(line + "*").map_err(|why| anyhow!(why))).collect()
}

impl Library {
    /// Every file that could hold such rules, whether or not it exists.
    pub fn rule_files(&self) -> Vec<PathBuf> {
        let mut files = Vec::from_iter(self.in_home(".claude/settings.json"));
        let mut codex_folders = Vec::from_iter(self.in_home(CODEX_RULES));
        if let Some(root) = self.place.home_project() {
            files.extend(PROJECT_SETTINGS.iter().map(|name| root.join(name)));
            codex_folders.push(root.join(CODEX_RULES));
        }
        for folder in codex_folders {
            let paths = readable_entries(&folder).into_iter().map(|entry| entry.path());
            files.extend(paths.filter(|path| path.extension().is_some_and(|ending| ending == "rules")));
        }
        files
    }

    /// Where the paths in such rules start.
    pub fn rule_starts(&self) -> Starts {
        let mut project = vec![self.place.cwd.clone()];
        project.extend(self.place.project.clone());
        Starts { home: self.home.as_ref().and_then(|home| home.canonical().ok()), project }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_codex(text: &str) -> RuleFile {
        let mut file = RuleFile::default();
        file.add_codex_rules(text);
        file
    }

    #[test]
    fn codexs_rules_are_read_with_their_alternatives() {
        let file = read_codex(
            "# prefix_rule(pattern=['ls'], decision='forbidden')\nprefix_rule(pattern=['cat'])\n\
             prefix_rule(\n  decision = \"prompt\",  # why\n  pattern = [\"git\", [\"push\", 'pull'],],\n  match = ['git push'])\n\
             prefix_rule(['shred'], decision='forbidden')\nprefix_rule(pattern=NAMES, decision='forbidden')",
        );
        let rules: Vec<_> = file.rules.iter().map(|rule| (rule.text.as_str(), rule.effect)).collect();
        assert_eq!(rules, [("git push *", Effect::Ask), ("git pull *", Effect::Ask), ("shred *", Effect::Deny)]);
        assert_eq!((file.allowing, file.foreign.len()), (1, 1));
    }

    #[test]
    fn broken_text_before_a_rule_does_not_lose_it() {
        let pieces = ["prefix_rule", "(", ")", "[", "]", ",", "'a'", "pattern", "decision", "=", "'forbidden'", " "];
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..1000 {
            let noise: String = (0..14).filter_map(|_| random.choice(pieces)).collect();
            let file = read_codex(&format!("{noise}\nprefix_rule(pattern=['shred'], decision='forbidden')"));
            assert_eq!(file.rules.last().unwrap().text, "shred *", "{noise}");
        }
    }
}
