//! A shell command line as the commands in it, wherever they stand: in lists, pipes, loops and substitutions.

use std::path::PathBuf;

use tree_sitter::{Node, Parser};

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

/// `None` is a word that is known only when the line runs.
pub type Word = Option<String>;

#[derive(Debug, Default)]
pub struct CommandLine {
    /// Each command as it is written.
    pub commands: Vec<Vec<Word>>,
    /// Each command that might run in the end: without its folder, behind wrappers, and inside `sh -c`.
    pub reachable: Vec<Vec<Word>>,
    /// Those that `cd` or `git -C` names, from where the line starts.
    pub folders: Vec<PathBuf>,
    /// It sets variables or redirects to files, so its commands do not say all that it does.
    pub does_more: bool,
}

impl CommandLine {
    /// `None` when it is not shell syntax.
    pub fn parse(line: &str) -> Option<Self> {
        Self::parse_nested(line, 0)
    }

    fn parse_nested(line: &str, nesting: usize) -> Option<Self> {
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
        let line = &joined(line, &mut parser)?;
        let tree = parser.parse(line, None).filter(|tree| !tree.root_node().has_error() && nesting <= MAX_NESTING)?;
        let (mut parsed, mut pending) = (Self::default(), vec![tree.root_node()]);
        while let Some(node) = pending.pop() {
            match node.kind() {
                "command" => {
                    // A keyword in a command's place means that the grammar has misread the line.
                    let words = Some(words(node, line))
                        .filter(|words| program(words).is_none_or(|name| !KEYWORDS.contains(&name)))?;
                    // A shell that is fed its commands could run any.
                    let is_fed =
                        node.parent().is_some_and(|it| matches!(it.kind(), "pipeline" | "redirected_statement"));
                    if is_fed && words.len() == 1 && program(&words).is_some_and(|name| SHELLS.contains(&name)) {
                        parsed.reachable.push(vec![None]);
                    }
                    parsed.add(words, nesting)?;
                }
                "variable_assignment" | "function_definition" | "declaration_command" | "for_statement" => {
                    parsed.does_more = true
                }
                "file_redirect" => {
                    let target = node.child_by_field_name("destination");
                    parsed.does_more |=
                        target.is_some_and(|it| it.kind() != "number" && &line[it.byte_range()] != "/dev/null");
                }
                _ => {}
            }
            pending.extend(node.named_children(&mut node.walk()).collect::<Vec<_>>().into_iter().rev());
        }
        Some(parsed)
    }

    fn add(&mut self, words: Vec<Word>, nesting: usize) -> Option<()> {
        let is_wrapper = program(&words).is_some_and(|name| WRAPPERS.contains(&name)) || is_runner(&words);
        for start in 0..if is_wrapper { words.len().min(MAX_WRAPPED_WORDS) } else { words.len().min(1) } {
            let mut command = words[start..].to_vec();
            // A runner takes `name@version`.
            command[0] = program(&command).and_then(|name| Some(name.split('@').next()?.into()));
            self.note_folder(&command);
            let is_script_flag = |word: &Word| {
                word.as_ref().is_some_and(|it| it.starts_with('-') && !it.starts_with("--") && it.contains('c'))
            };
            let inner = match command[0].as_deref() {
                Some("eval") => {
                    Some(command[1..].iter().cloned().collect::<Option<Vec<_>>>().map(|words| words.join(" ")))
                }
                Some(name) if SHELLS.contains(&name) => {
                    command.iter().position(is_script_flag).and_then(|at| command.get(at + 1).cloned())
                }
                _ => None,
            };
            match inner {
                Some(Some(line)) => {
                    let inner = Self::parse_nested(&line, nesting + 1)?;
                    self.reachable.extend(inner.reachable);
                    self.folders.extend(inner.folders);
                }
                Some(None) => self.reachable.push(vec![None]),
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

/// Joins continued lines as the shell does, since the grammar would split a word there. A comment is not continued.
fn joined(line: &str, parser: &mut Parser) -> Option<String> {
    if !line.contains("\\\n") {
        return Some(line.into());
    }
    let (tree, mut joined, mut characters) = (parser.parse(line, None)?, String::new(), line.char_indices());
    let is_comment =
        |at| tree.root_node().descendant_for_byte_range(at, at + 1).is_some_and(|node| node.kind() == "comment");
    while let Some((at, character)) = characters.next() {
        match (character == '\\' && !is_comment(at)).then(|| characters.next()).flatten() {
            Some((_, '\n')) => {}
            escaped => joined.extend([character].into_iter().chain(escaped.map(|(_, next)| next))),
        }
    }
    Some(joined)
}

fn program(words: &[Word]) -> Option<&str> {
    words.first()?.as_deref()?.rsplit('/').next()
}

fn words(command: Node, line: &str) -> Vec<Word> {
    let word = |node: Node| {
        let (mut pending, text) = (vec![node], &line[node.byte_range()]);
        while let Some(part) = pending.pop() {
            if !["command_name", "word", "number", "string", "string_content", "raw_string", "concatenation"]
                .contains(&part.kind())
            {
                return None;
            }
            pending.extend(part.named_children(&mut part.walk()));
        }
        shlex::split(text).filter(|words| words.len() == 1)?.pop()
    };
    // The grammar gives the words after a redirection to the redirection, and that to the whole pipeline or list.
    let ending_here =
        std::iter::successors(Some(command), Node::parent).take_while(|node| node.end_byte() == command.end_byte());
    let statement =
        ending_here.last().and_then(|node| node.parent()).filter(|parent| parent.kind() == "redirected_statement");
    let redirects: Vec<_> = statement
        .iter()
        .flat_map(|it| it.children_by_field_name("redirect", &mut it.walk()).collect::<Vec<_>>())
        .collect();
    let stragglers = redirects
        .iter()
        .flat_map(|it| it.children_by_field_name("destination", &mut it.walk()).skip(1).collect::<Vec<_>>());
    let mut cursor = command.walk();
    command
        .child_by_field_name("name")
        .into_iter()
        .chain(command.children_by_field_name("argument", &mut cursor))
        .chain(stragglers)
        .map(word)
        .collect()
}

fn is_runner(words: &[Word]) -> bool {
    let name = program(words).unwrap_or_default().trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
    let begins = |runner: &&str| match runner.split_once(' ') {
        Some((own, verb)) => {
            own.trim_end_matches('3') == name && words.iter().take(6).any(|it| it.as_deref() == Some(verb))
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
    let mut starts = std::collections::BTreeSet::from([1]);
    while let Some(start) = starts.pop_first().filter(|start| *start <= MAX_WRAPPED_WORDS) {
        match command.get(start).and_then(Option::as_deref).filter(|word| word.starts_with(['-', '+'])) {
            Some(option) if is_git => {
                starts.insert(
                    start + 1 + usize::from(["-C", "-c", "--git-dir", "--work-tree", "--namespace"].contains(&option)),
                );
            }
            Some(option) if option.contains('=') || option.starts_with('+') => drop(starts.insert(start + 1)),
            Some(_) => starts.extend([start + 1, start + 2]),
            None if start == 1 || start < command.len() => forms.push([&command[..1], &command[start..]].concat()),
            None => {}
        }
    }
    if !is_git && forms.first().is_none_or(|first| first != command) || forms.is_empty() {
        forms.insert(0, command.into());
    }
    forms
}
