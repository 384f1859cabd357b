//! A shell command line as the commands in it, wherever they stand: in lists, pipes, loops and substitutions.

use std::collections::BTreeSet;
use std::path::PathBuf;

use tree_sitter::{Node, Parser};
use ws_sys::System;

use super::windows_line;
use crate::safety::network::transfer::GIT_OPTIONS_WITH_VALUES;

/// Lines inside lines, as with `sh -c`, are followed this deep.
const MAX_NESTING: usize = 8;
const MAX_WRAPPED_WORDS: usize = 64;
const KEYWORDS: &[&str] = &["!", "{", "}", "do", "done", "then", "else", "elif", "fi", "esac"];
const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "ksh", "fish"];
/// Programs that run the command that follows their own options.
const WRAPPERS: &[&str] = &[
    "builtin", "coproc", "busybox", "command", "doas", "env", "exec", "find", "flock", "ionice", "nice", "nohup",
    "setsid", "stdbuf", "sudo", "time", "timeout", "watch", "xargs",
];

/// Programs that run a package's command or a module, by the words that they begin with.
const RUNNERS: &[&str] = &[
    "asdf exec",
    "bun x",
    "bundle exec",
    "bunx",
    "conda run",
    "corepack",
    "direnv exec",
    "dotenv",
    "hatch run",
    "mise exec",
    "mise x",
    "nix run",
    "npm exec",
    "npm x",
    "npx",
    "pdm run",
    "pipenv run",
    "pipx run",
    "pixi run",
    "pnpm dlx",
    "pnpm exec",
    "pnpx",
    "poetry run",
    "python -m",
    "python3 -m",
    "rustup run",
    "uv run",
    "uv tool",
    "uvx",
    "yarn dlx",
    "yarn exec",
];

/// A word made of these alone is the same whenever the line runs.
const LITERAL_NODES: &[&str] =
    &["command_name", "word", "number", "string", "string_content", "raw_string", "concatenation"];

/// `None` is a word that is known only when the line runs.
pub type Word = Option<String>;

#[derive(Debug, Default)]
pub struct CommandLine {
    /// Each command as it is written.
    pub commands: Vec<Vec<Word>>,
    /// Each command that might run in the end: without its folder, behind wrappers, and inside `sh -c`.
    pub reachable: Vec<Vec<Word>>,
    /// The folders that `cd` or `git -C` names, from where the line starts.
    pub folders: Vec<PathBuf>,
    /// The line sets variables or redirects to files, so its commands do not say all that it does.
    pub does_more: bool,
}

/// A line that a command such as `sh -c` or `eval` runs.
enum InnerLine {
    Known(String),
    /// It is known only when the outer line runs.
    Unknown,
}

impl CommandLine {
    /// Reads a line that this system's shell is to run. Returns `None` when what it would do cannot be told.
    pub fn read(line: &str) -> Option<Self> {
        if System::is_windows() { windows_line::parse(line) } else { Self::parse(line) }
    }

    /// Returns `None` when it is not the syntax of a POSIX shell.
    pub fn parse(line: &str) -> Option<Self> {
        Self::parse_nested(line, 0)
    }

    fn parse_nested(line: &str, nesting: usize) -> Option<Self> {
        if nesting > MAX_NESTING {
            return None;
        }
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
        let line = &joined(line, &mut parser)?;
        let tree = parser.parse(line, None)?;
        if tree.root_node().has_error() {
            return None;
        }
        let mut parsed = Self::default();
        let mut pending = vec![tree.root_node()];
        while let Some(node) = pending.pop() {
            match node.kind() {
                "command" => parsed.add_command(node, line, nesting)?,
                "variable_assignment" | "function_definition" | "declaration_command" | "for_statement" => {
                    parsed.does_more = true
                }
                "file_redirect" if is_redirect_to_file(node, line) => parsed.does_more = true,
                _ => {}
            }
            let children: Vec<_> = node.named_children(&mut node.walk()).collect();
            pending.extend(children.into_iter().rev());
        }
        Some(parsed)
    }

    /// Returns `None` where the command, or a line inside it, cannot be read.
    fn add_command(&mut self, node: Node, line: &str, nesting: usize) -> Option<()> {
        let words = words(node, line);
        // A keyword in a command's place means that the grammar has misread the line.
        if is_one_of(&words, KEYWORDS) {
            return None;
        }
        // A shell that is fed its commands could run any.
        let is_fed = node.parent().is_some_and(|parent| matches!(parent.kind(), "pipeline" | "redirected_statement"));
        if is_fed && words.len() == 1 && is_one_of(&words, SHELLS) {
            self.reachable.push(vec![None]);
        }
        // A wrapper's own options are not known, so any of its words may start the command that it runs.
        let max_starts = if is_one_of(&words, WRAPPERS) || is_runner(&words) { MAX_WRAPPED_WORDS } else { 1 };
        for start in 0..words.len().min(max_starts) {
            let mut command = words[start..].to_vec();
            // A runner takes `name@version`.
            command[0] = program(&command).and_then(|name| name.split('@').next()).map(String::from);
            self.note_folder(&command);
            match inner_line(&command) {
                Some(InnerLine::Known(line)) => {
                    let inner = Self::parse_nested(&line, nesting + 1)?;
                    self.reachable.extend(inner.reachable);
                    self.folders.extend(inner.folders);
                }
                Some(InnerLine::Unknown) => self.reachable.push(vec![None]),
                None => {}
            }
            self.reachable.extend(without_leading_options(&command));
        }
        self.commands.push(words);
        Some(())
    }

    fn note_folder(&mut self, command: &[Word]) {
        let words: Vec<_> = command.iter().map(Option::as_deref).collect();
        if let [Some("cd" | "pushd"), Some(folder), ..] | [Some("git"), Some("-C"), Some(folder), ..] = words[..]
            && self.folders.len() < MAX_WRAPPED_WORDS
        {
            let after_the_last = self.folders.last().map(|last| last.join(folder));
            self.folders.push(folder.into());
            self.folders.extend(after_the_last);
        }
    }
}

fn is_redirect_to_file(redirect: Node, line: &str) -> bool {
    let Some(target) = redirect.child_by_field_name("destination") else { return false };
    target.kind() != "number" && &line[target.byte_range()] != "/dev/null"
}

fn inner_line(command: &[Word]) -> Option<InnerLine> {
    let name = command[0].as_deref()?;
    let line = if name == "eval" {
        let words: Option<Vec<_>> = command[1..].iter().cloned().collect();
        words.map(|words| words.join(" "))
    } else if SHELLS.contains(&name) {
        let is_script_option = |word: &Word| word.as_deref().is_some_and(|word| has_short_option(word, &['c']));
        let option = command.iter().position(is_script_option)?;
        command.get(option + 1)?.clone()
    } else {
        return None;
    };
    Some(line.map_or(InnerLine::Unknown, InnerLine::Known))
}

/// Tells whether `word` is a run of short options, such as `-rf`, with one of `letters` in it.
pub(super) fn has_short_option(word: &str, letters: &[char]) -> bool {
    word.starts_with('-') && !word.starts_with("--") && word.contains(letters)
}

/// Joins continued lines as the shell does, since the grammar would split a word there. A comment is not continued.
fn joined(line: &str, parser: &mut Parser) -> Option<String> {
    if !line.contains("\\\n") {
        return Some(line.into());
    }
    let tree = parser.parse(line, None)?;
    let mut joined = String::new();
    let mut characters = line.char_indices();
    let is_comment =
        |at| tree.root_node().descendant_for_byte_range(at, at + 1).is_some_and(|node| node.kind() == "comment");
    while let Some((at, character)) = characters.next() {
        if character != '\\' || is_comment(at) {
            joined.push(character);
            continue;
        }
        match characters.next() {
            Some((_, '\n')) => {}
            Some((_, escaped)) => joined.extend([character, escaped]),
            None => joined.push(character),
        }
    }
    Some(joined)
}

fn program(words: &[Word]) -> Option<&str> {
    words.first()?.as_deref()?.rsplit('/').next()
}

fn is_one_of(words: &[Word], programs: &[&str]) -> bool {
    program(words).is_some_and(|name| programs.contains(&name))
}

fn words(command: Node, line: &str) -> Vec<Word> {
    let mut nodes = Vec::from_iter(command.child_by_field_name("name"));
    nodes.extend(command.children_by_field_name("argument", &mut command.walk()));
    nodes.extend(words_after_redirections(command));
    nodes.into_iter().map(|node| word(node, line)).collect()
}

/// The grammar gives the words after a redirection to the redirection, and that to the whole pipeline or list.
fn words_after_redirections(command: Node) -> Vec<Node> {
    let mut outermost = command;
    while let Some(parent) = outermost.parent()
        && parent.end_byte() == command.end_byte()
    {
        outermost = parent;
    }
    let mut words = Vec::new();
    if let Some(statement) = outermost.parent()
        && statement.kind() == "redirected_statement"
    {
        for redirect in statement.children_by_field_name("redirect", &mut statement.walk()) {
            words.extend(redirect.children_by_field_name("destination", &mut redirect.walk()).skip(1));
        }
    }
    words
}

fn word(node: Node, line: &str) -> Word {
    let mut pending = vec![node];
    while let Some(part) = pending.pop() {
        if !LITERAL_NODES.contains(&part.kind()) {
            return None;
        }
        pending.extend(part.named_children(&mut part.walk()));
    }
    let mut words = shlex::split(&line[node.byte_range()])?;
    if words.len() == 1 { words.pop() } else { None }
}

fn is_runner(words: &[Word]) -> bool {
    let name = program(words).unwrap_or_default().trim_end_matches(|last: char| last.is_ascii_digit() || last == '.');
    let begins = |runner: &&str| match runner.split_once(' ') {
        Some((own, verb)) => {
            own.trim_end_matches('3') == name && words.iter().take(6).any(|word| word.as_deref() == Some(verb))
        }
        None => *runner == name,
    };
    RUNNERS.iter().any(begins)
}

/// `git -C dir push` is `git push`. Only git's options are known, so for any other program each is taken both with a value
/// and without. The command as it is written comes too, since its options may be what matters.
fn without_leading_options(command: &[Word]) -> Vec<Vec<Word>> {
    let is_git = program(command) == Some("git");
    let mut forms = Vec::new();
    let mut starts = BTreeSet::from([1]);
    while let Some(start) = starts.pop_first()
        && start <= MAX_WRAPPED_WORDS
    {
        let word = command.get(start).and_then(Option::as_deref);
        let Some(option) = word.filter(|word| word.starts_with(['-', '+'])) else {
            if start == 1 || start < command.len() {
                forms.push([&command[..1], &command[start..]].concat());
            }
            continue;
        };
        if is_git {
            starts.insert(if GIT_OPTIONS_WITH_VALUES.contains(&option) { start + 2 } else { start + 1 });
        } else if option.contains('=') || option.starts_with('+') {
            starts.insert(start + 1);
        } else {
            starts.extend([start + 1, start + 2]);
        }
    }
    if forms.is_empty() || (!is_git && forms[0] != command) {
        forms.insert(0, command.into());
    }
    forms
}
