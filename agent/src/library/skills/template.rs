//! Filling in the text of a skill or a command: its words, its variables, and its shell lines.
//!
//! The shell lines are found first, in the author's text alone. So a person's words never make one, and reach one only as
//! its arguments.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use regex::{Captures, Regex};

use crate::safety::sandbox::Env;

const ALL_WORDS: &str = "$ARGUMENTS";

pub enum Piece {
    Text(String),
    /// Its output takes its place.
    Shell(ShellLine),
}

pub struct ShellLine {
    pub script: String,
    /// They are `$1` and so on.
    pub arguments: Vec<String>,
}

/// A shell line where its author wrote it.
pub struct WrittenLine {
    span: Range<usize>,
    pub script: String,
}

/// Finds each `` !`command` ``, and each fenced block that is marked with `!`.
pub fn shell_lines(text: &str) -> Vec<WrittenLine> {
    if !text.contains("!`") && !text.contains("`!") {
        return Vec::new();
    }
    let mut lines = Vec::new();
    for (event, span) in Parser::new(text).into_offset_iter() {
        match event {
            Event::Code(script) => {
                if let Some(before) = text[..span.start].strip_suffix('!')
                    && before.chars().next_back().is_none_or(char::is_whitespace)
                {
                    lines.push(WrittenLine { span: before.len()..span.end, script: script.into_string() });
                }
            }
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(mark))) if mark.trim() == "!" => {
                let inner = text[span.clone()].lines().skip(1).take_while(|line| !line.trim_start().starts_with("```"));
                lines.push(WrittenLine { script: inner.collect::<Vec<_>>().join("\n"), span });
            }
            _ => {}
        }
    }
    lines
}

pub fn fill(text: &str, all_words: &str, variables: &Env) -> Vec<Piece> {
    let words = shlex::split(all_words).unwrap_or_else(|| all_words.split_whitespace().map(Into::into).collect());
    // Claude Code has come to count from `$0`. Files from before that, and Codex's, count from `$1`.
    let first_number = if text.contains("$0 ") || text.contains("$0\n") || text.ends_with("$0") { 0 } else { 1 };
    let values = Values { all_words, words: &words, first_number, variables };
    let mut pieces = Vec::new();
    let mut done = 0;
    for line in shell_lines(text) {
        pieces.push(Piece::Text(values.put_into(&text[done..line.span.start])));
        pieces.push(Piece::Shell(ShellLine { script: with_words_apart(&line.script), arguments: words.clone() }));
        done = line.span.end;
    }
    pieces.push(Piece::Text(values.put_into(&text[done..])));
    pieces
}

struct Values<'a> {
    all_words: &'a str,
    words: &'a [String],
    first_number: usize,
    variables: &'a Env,
}

impl Values<'_> {
    /// A placeholder with no value stays, since it may be a price or part of a script.
    fn put_into(&self, text: &str) -> String {
        static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r"\$(?:ARGUMENTS\[(?<index>[0-9]+)\]|(?<number>[0-9]+)|\{(?<braced>[A-Z0-9_]+)\}|(?<name>[A-Z][A-Z0-9_]*))";
            Regex::new(pattern).expect("the pattern is valid")
        });
        let replace = |found: &Captures| self.value_of(found).unwrap_or(&found[0]).to_owned();
        PLACEHOLDER.replace_all(text, replace).into_owned()
    }

    fn value_of(&self, found: &Captures) -> Option<&str> {
        if let Some(index) = found.name("index") {
            return self.words.get(index.as_str().parse::<usize>().ok()?).map(String::as_str);
        }
        if let Some(number) = found.name("number") {
            let index = number.as_str().parse::<usize>().ok()?.checked_sub(self.first_number)?;
            return self.words.get(index).map(String::as_str);
        }
        let name = found.name("braced").or(found.name("name"))?.as_str();
        if name == "ARGUMENTS" {
            return Some(self.all_words);
        }
        // Codex's prompts take `FILE=a.rs` for `$FILE`.
        let named = self.words.iter().find_map(|word| word.strip_prefix(name)?.strip_prefix('='));
        self.variables.get(name).map(String::as_str).or(named)
    }
}

/// Outside quotes, `$ARGUMENTS` is meant as the person's words, each as they quoted it. Inside, the variable serves.
fn with_words_apart(script: &str) -> String {
    let mut result = String::new();
    let mut open_quote = None;
    for (position, part) in script.split(ALL_WORDS).enumerate() {
        if position > 0 {
            result += if open_quote.is_none() { "\"$@\"" } else { ALL_WORDS };
        }
        result += part;
        for sign in part.chars().filter(|sign| matches!(sign, '"' | '\'')) {
            if open_quote.is_none() {
                open_quote = Some(sign);
            } else if open_quote == Some(sign) {
                open_quote = None;
            }
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(text: &str, words: &str) -> String {
        let shown = |piece| match piece {
            Piece::Text(text) => text,
            Piece::Shell(line) => format!("<{}>", line.script),
        };
        fill(text, words, &Env::from([("ROOT".into(), "/r".into())])).into_iter().map(shown).collect()
    }

    #[test]
    fn words_go_where_each_agents_files_expect_them() {
        assert_eq!(filled("$ARGUMENTS; $1, $2, $5 ${ROOT}", "a 'b c'"), "a 'b c'; a, b c, $5 /r");
        assert_eq!(filled("$0 then $1, $ARGUMENTS[0]", "a b"), "a then b, a");
        assert_eq!(filled("Fix $FILE in $HOME", "FILE=a.rs"), "Fix a.rs in $HOME");
    }

    #[test]
    fn only_a_marked_span_or_block_is_a_shell_line() {
        assert_eq!(filled("A: !`ls $ARGUMENTS \"$ARGUMENTS\"`.", "x"), "A: <ls \"$@\" \"$ARGUMENTS\">.");
        assert_eq!(filled("```!\nls\npwd\n```", ""), "<ls\npwd>");
        for text in ["Stop!`ls`", "```\n!`ls`\n```", "``!`ls` ``"] {
            assert_eq!(filled(text, ""), text);
        }
    }

    #[test]
    fn no_words_add_to_what_runs() {
        let pieces = ["!`", "`", "id", " ", "$(", ")", "'", "\"", "\n", "```!", ";", "$1"];
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..1000 {
            let words: String = (0..10).filter_map(|_| random.choice(pieces)).collect();
            let all = fill("$ARGUMENTS !`echo $1` $1", &words, &Env::new());
            let scripts = all.iter().filter_map(|piece| match piece {
                Piece::Shell(line) => Some(line.script.as_str()),
                Piece::Text(_) => None,
            });
            assert_eq!(scripts.collect::<Vec<_>>(), ["echo $1"], "{words:?}");
        }
    }
}
