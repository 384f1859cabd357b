//! Allow and deny rules. A rule is a command's words, in which `*` alone stands for any number of words.

use std::path::Path;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::command_line::{CommandLine, Word};
use super::risk::Risk;
use super::tool_rules::{Effect, Starts, ToolPattern, ToolRule};

/// Programs whose second word says what they will do.
const WITH_SUBCOMMANDS: &[&str] = &["bun", "cargo", "git", "go", "gradle", "make", "mvn", "npm", "pip", "pnpm", "yarn"];
/// Subcommands that run whatever they are given.
const OPEN_ENDED: &[&str] = &["run", "exec", "x", "dlx", "install", "add", "config"];

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    /// Commands that need no approval, such as `cargo test *`.
    #[schemars(with = "Vec<String>")]
    pub allow: Vec<Rule>,
    /// Commands that never run.
    #[schemars(with = "Vec<String>")]
    pub deny: Vec<Rule>,
    /// Those of Claude Code and Codex.
    #[serde(skip)]
    pub borrowed: Arc<[ToolRule]>,
    #[serde(skip)]
    pub starts: Starts,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Rule {
    pub text: String,
    words: Vec<String>,
}

impl Rules {
    /// Adds other agents' rules. One that denies a command is then like any of ours, also for lines that could become it.
    pub fn borrow(&mut self, rules: Arc<[ToolRule]>, starts: Starts) {
        for rule in rules.iter().filter(|rule| rule.effect == Effect::Deny) {
            if let ToolPattern::Command(Some(command)) = &rule.pattern {
                self.deny.push(Rule { text: rule.text.clone(), words: command.words.clone() });
            }
        }
        self.borrowed = rules;
        self.starts = starts;
    }

    /// Whether a search has to leave this file out.
    pub fn hides(&self, path: &Path) -> bool {
        self.borrowed.iter().any(|rule| match &rule.pattern {
            ToolPattern::Reading(Some(pattern)) => pattern.matches(path, &self.starts),
            _ => false,
        })
    }

    /// Why a command line is denied, if it plainly is.
    pub fn denial(&self, command: &str) -> Option<String> {
        // Parsing is spared where nothing could be denied.
        if self.deny.is_empty() {
            return None;
        }
        self.denial_of(&CommandLine::read(command)?)
    }

    /// Whether an allow rule covers a `git push` in this command line.
    pub fn allow_push_in(&self, command: &str) -> bool {
        let commands = CommandLine::read(command).map(|line| line.commands).unwrap_or_default();
        let mut pushes = commands.iter().filter(|words| words.starts_with(&[Some("git".into()), Some("push".into())]));
        pushes.any(|push| self.allow.iter().any(|rule| rule.matches(push)))
    }

    pub(super) fn denial_of(&self, line: &CommandLine) -> Option<String> {
        let rule = self.deny.iter().find(|rule| line.reachable.iter().any(|command| rule.catches(command)))?;
        Some(format!("the user's rule `{}` denies it", rule.text))
    }

    /// Whether a word that is known only when the line runs could turn out to be denied.
    pub(super) fn might_deny(&self, line: &CommandLine) -> bool {
        self.deny.iter().any(|rule| line.reachable.iter().any(|command| rule.might_match(command)))
    }
}

impl TryFrom<String> for Rule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match shlex::split(&text) {
            Some(mut words) if !words.is_empty() => {
                // There, a line's program is read in lower case too.
                if ws_sys::System::is_windows() {
                    words[0].make_ascii_lowercase();
                }
                Ok(Self { text, words })
            }
            _ => Err(format!("{text:?} is empty or has an open quote")),
        }
    }
}

/// Whether `pattern` matches all of `items`, where `is_star` parts match any run of them.
fn glob<P, T>(pattern: &[P], items: &[T], is_star: impl Fn(&P) -> bool, fits: impl Fn(&P, &T) -> bool) -> bool {
    // For each count of leading items, this says whether the parts so far match exactly those.
    let mut matched = vec![false; items.len() + 1];
    matched[0] = true;
    for part in pattern {
        if is_star(part) {
            for count in 1..=items.len() {
                matched[count] = matched[count] || matched[count - 1];
            }
        } else {
            for count in (1..=items.len()).rev() {
                matched[count] = matched[count - 1] && fits(part, &items[count - 1]);
            }
            matched[0] = false;
        }
    }
    matched[items.len()]
}

pub(super) fn word_matches(pattern: &str, word: &str) -> bool {
    glob(pattern.as_bytes(), word.as_bytes(), |byte| *byte == b'*', |wanted, byte| wanted == byte)
}

/// An unknown word matches only a `*`.
fn command_matches(pattern: &[String], command: &[Word]) -> bool {
    let fits = |pattern: &String, word: &Word| word.as_ref().is_some_and(|word| word_matches(pattern, word));
    glob(pattern, command, |word| word == "*", fits)
}

/// Whether a rule's `option` is among those `given`: as it is, with a value, or run together with others.
fn is_given(option: &str, given: &[&str]) -> bool {
    let is_short = |word: &str| !word.starts_with("--") && !word.contains(['=', '*']);
    let has_letter = |letter: char| given.iter().any(|word| is_short(word) && word.contains(letter));
    if given.iter().any(|word| word_matches(option, word) || word.split('=').next() == Some(option)) {
        return true;
    }
    if option == "--force" {
        return has_letter('f');
    }
    // A longer one, such as `-delete`, is a name and no run of letters.
    is_short(option) && option.len() <= 4 && option.chars().skip(1).all(has_letter)
}

impl Rule {
    pub(super) fn matches(&self, command: &[Word]) -> bool {
        command_matches(&self.words, command)
    }

    /// Matches as a deny rule does: its options may stand anywhere in the command, and others may stand beside them.
    pub(super) fn catches(&self, command: &[Word]) -> bool {
        if self.matches(command) {
            return true;
        }
        let mut given_options = Vec::new();
        let mut given_operands = Vec::new();
        for word in command {
            match word {
                Some(option) if option.starts_with('-') => given_options.push(option.as_str()),
                _ => given_operands.push(word.clone()),
            }
        }
        let (options, operands): (Vec<_>, Vec<_>) = self.words.iter().cloned().partition(|word| word.starts_with('-'));
        options.iter().all(|option| is_given(option, &given_options)) && command_matches(&operands, &given_operands)
    }

    /// Whether an unknown word of the command could turn out to make it match.
    pub(super) fn might_match(&self, command: &[Word]) -> bool {
        let Some(known) = command.iter().position(Option::is_none) else { return false };
        (0..=self.words.len()).any(|length| command_matches(&self.words[..length], &command[..known]))
    }
}

/// The rule that "always allow" would save for a line that is one plain command. A risky one is allowed only as it is.
pub(super) fn narrow_rule(line: &CommandLine, risk: Option<Risk>) -> Option<String> {
    let [command] = &line.commands[..] else { return None };
    let words: Vec<&str> = command.iter().map(Option::as_deref).collect::<Option<_>>()?;
    if line.does_more || words.iter().any(|word| word.contains('*')) {
        return None;
    }
    if let [program, verb, ..] = words[..]
        && WITH_SUBCOMMANDS.contains(&program)
        && !OPEN_ENDED.contains(&verb)
        && !verb.starts_with('-')
        && risk.is_none()
    {
        return Some(format!("{} *", shlex::try_join([program, verb]).ok()?));
    }
    shlex::try_join(words).ok()
}
