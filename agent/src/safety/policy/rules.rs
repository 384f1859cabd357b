//! Allow and deny rules. A rule is a command's words, in which `*` alone stands for any number of words.

use schemars::JsonSchema;
use serde::Deserialize;

use super::command_line::{CommandLine, Word};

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
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Rule {
    pub text: String,
    words: Vec<String>,
}

impl Rules {
    /// Why a command line is denied, if it plainly is.
    pub fn denial(&self, command: &str) -> Option<String> {
        self.deny.first().and_then(|_| self.denial_of(&CommandLine::parse(command)?))
    }

    /// Whether an allow rule covers a `git push` in this command line.
    pub fn allow_push_in(&self, command: &str) -> bool {
        let commands = CommandLine::parse(command).map(|line| line.commands).unwrap_or_default();
        let mut pushes = commands.iter().filter(|words| words.starts_with(&[Some("git".into()), Some("push".into())]));
        pushes.any(|push| self.allow.iter().any(|rule| rule.matches(push)))
    }

    pub(super) fn denial_of(&self, line: &CommandLine) -> Option<String> {
        let rule = self.deny.iter().find(|rule| line.reachable.iter().any(|command| rule.catches(command)))?;
        Some(format!("the user's rule `{}` denies it", rule.text))
    }
}

impl TryFrom<String> for Rule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let words = shlex::split(&text).filter(|words| !words.is_empty());
        Ok(Self { words: words.ok_or_else(|| format!("{text:?} is empty or has an open quote"))?, text })
    }
}

/// Whether `pattern` matches all of `items`, where `is_star` parts match any run of them.
fn matches<P, T>(pattern: &[P], items: &[T], is_star: impl Fn(&P) -> bool, fits: impl Fn(&P, &T) -> bool) -> bool {
    let mut reached: Vec<bool> = (0..=items.len()).map(|count| count == 0).collect();
    for part in pattern {
        let (before, mut any) = (reached.clone(), false);
        for (count, slot) in reached.iter_mut().enumerate() {
            any |= before[count];
            *slot = if is_star(part) { any } else { count > 0 && before[count - 1] && fits(part, &items[count - 1]) };
        }
    }
    reached[items.len()]
}

impl Rule {
    /// An unknown word matches only a `*`.
    pub(super) fn matches(&self, command: &[Word]) -> bool {
        let fits = |pattern: &String, word: &Word| {
            word.as_ref()
                .is_some_and(|word| matches(pattern.as_bytes(), word.as_bytes(), |byte| *byte == b'*', |a, b| a == b))
        };
        matches(&self.words, command, |word| word == "*", fits)
    }

    /// For a deny rule. Its options may stand anywhere in the command and be run together, and others may stand beside them.
    fn catches(&self, command: &[Word]) -> bool {
        let (options, operands): (Vec<_>, Vec<_>) = self.words.iter().cloned().partition(|word| word.starts_with('-'));
        let given: Vec<_> = command.iter().flatten().filter(|word| word.starts_with('-')).collect();
        let is_short = |word: &str| !word.starts_with("--") && !word.contains(['=', '*']);
        let is_given = |option: &String| {
            let alone = Self { text: String::new(), words: vec![option.clone()] };
            let has_letter = |letter| given.iter().any(|word| is_short(word) && word.contains(letter));
            given.iter().any(|word| alone.matches(&[Some((*word).clone())]) || word.split('=').next() == Some(option))
                || is_short(option) && option.len() <= 4 && option.chars().skip(1).all(has_letter)
                || option == "--force" && has_letter('f')
        };
        let rest: Vec<_> =
            command.iter().filter(|word| word.as_ref().is_none_or(|word| !word.starts_with('-'))).cloned().collect();
        self.matches(command)
            || options.iter().all(is_given) && Self { text: String::new(), words: operands }.matches(&rest)
    }

    /// Whether an unknown word of the command could turn out to make it match.
    pub(super) fn might_match(&self, command: &[Word]) -> bool {
        let Some(known) = command.iter().position(Option::is_none) else { return false };
        (0..=self.words.len())
            .any(|length| Self { text: String::new(), words: self.words[..length].into() }.matches(&command[..known]))
    }
}

/// The rule that "always allow" would save for a line that is one plain command.
pub(super) fn narrow_rule(line: &CommandLine, is_risky: bool) -> Option<String> {
    let [command] = &line.commands[..] else { return None };
    let words: Vec<&str> =
        command.iter().map(|word| word.as_deref().filter(|word| !word.contains('*'))).collect::<Option<_>>()?;
    match words[..] {
        _ if line.does_more => None,
        [program, verb, ..]
            if WITH_SUBCOMMANDS.contains(&program)
                && !OPEN_ENDED.contains(&verb)
                && !verb.starts_with('-')
                && !is_risky =>
        {
            Some(format!("{} *", shlex::try_join([program, verb]).ok()?))
        }
        _ => shlex::try_join(words).ok(),
    }
}
