//! What can be told from an agent's command line about its use for a terminal's input.
//!
//! A test runner that finds a terminal there stays in watch mode, and behind `| tail` nothing shows that it has. So a
//! line that has no use for input gets none, as it would without `ws`. Passwords still work, since they use `/dev/tty`.

use tree_sitter::{Node, Parser};

const TEST_RUNNERS: &[&str] = &["vitest", "jest"];
const PACKAGE_MANAGERS: &[&str] = &["npm", "pnpm", "yarn", "bun"];
const TASK_RUNNERS: &[&str] = &["make", "just", "vitest"];
/// With one of these words, a runner or a package manager asks questions.
const SETTING_UP: &[&str] = &["init", "--init", "create"];
const WATCH_OPTIONS: &[&str] = &["--watch", "--watch=true", "--watchAll", "--watchAll=true", "--ui"];
/// Tasks with these in their names are meant to go on.
const LASTING_TASKS: &[&str] = &["watch", "dev", "serve", "start"];
/// These neither read input nor start anything that does.
const SILENT: &[&str] = &["cd", "pushd", "popd", "echo", "printf", "pwd", "set", "sleep", "true", "ls", "mkdir"];
/// A question that is piped into one of these is not seen while it is asked.
const HIDING_FILTERS: &[&str] = &["tail", "head", "grep", "egrep", "rg", "wc", "sort", "sed", "awk", "cut", "jq"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TerminalUse {
    /// The line may ask something that a person can see and answer.
    pub takes_input: bool,
    /// The line asks for a watch mode or a server.
    pub is_meant_to_last: bool,
}

impl TerminalUse {
    const PLAIN: Self = Self { takes_input: true, is_meant_to_last: false };

    pub fn of(line: &str) -> Self {
        let mut parser = Parser::new();
        if parser.set_language(&tree_sitter_bash::LANGUAGE.into()).is_err() {
            return Self::PLAIN;
        }
        let Some(tree) = parser.parse(line, None) else { return Self::PLAIN };
        let mut is_meant_to_last = false;
        let mut may_ask = false;
        let mut has_hidden_tests = false;
        for command in commands(tree.root_node()) {
            let words = words(command, line);
            if words.first().is_some_and(|program| SILENT.contains(program)) {
                continue;
            }
            let lasts = asks_to_last(&words);
            let runs_tests = !lasts && runs_tests(&words);
            is_meant_to_last |= lasts;
            match plumbing(command, line) {
                Plumbing::OutputHidden => has_hidden_tests |= runs_tests,
                Plumbing::InputPiped => {}
                Plumbing::OnTerminal => may_ask |= !runs_tests,
            }
        }
        Self { takes_input: tree.root_node().has_error() || (may_ask && !has_hidden_tests), is_meant_to_last }
    }
}

fn commands(root: Node) -> Vec<Node> {
    let mut commands = Vec::new();
    let mut pending = vec![root];
    while let Some(node) = pending.pop() {
        if node.kind() == "command" {
            commands.push(node);
        }
        pending.extend(node.named_children(&mut node.walk()));
    }
    commands
}

/// The program comes first, without its folder.
fn words<'a>(command: Node, line: &'a str) -> Vec<&'a str> {
    let mut words = Vec::new();
    if let Some(name) = command.child_by_field_name("name") {
        words.extend(line[name.byte_range()].rsplit('/').next());
    }
    for argument in command.children_by_field_name("argument", &mut command.walk()) {
        words.push(line[argument.byte_range()].trim_matches(['\'', '"']));
    }
    words
}

/// Any word may name the program, since wrappers such as `npx` and `timeout` come first.
fn has_any(words: &[&str], names: &[&str]) -> bool {
    words.iter().any(|word| names.contains(&word.split('@').next().unwrap_or(word)))
}

fn runs_tests(words: &[&str]) -> bool {
    let names_tests = words.iter().any(|word| ["test", "t"].contains(word) || word.starts_with("test:"));
    (has_any(words, TEST_RUNNERS) || (has_any(words, PACKAGE_MANAGERS) && names_tests)) && !has_any(words, SETTING_UP)
}

fn asks_to_last(words: &[&str]) -> bool {
    let is_lasting_task =
        |word: &&str| !word.starts_with('-') && word.split([':', '-']).any(|part| LASTING_TASKS.contains(&part));
    let runs_tasks = has_any(words, PACKAGE_MANAGERS) || has_any(words, TASK_RUNNERS);
    has_any(words, WATCH_OPTIONS)
        || has_any(words, &["watch"])
        || (runs_tasks && words.iter().any(is_lasting_task))
        || (has_any(words, TEST_RUNNERS) && words.contains(&"-w"))
}

enum Plumbing {
    OnTerminal,
    InputPiped,
    OutputHidden,
}

fn plumbing(command: Node, line: &str) -> Plumbing {
    let mut node = command;
    // The grammar hangs a pipe or a redirection on a whole `a && b`, where the shell gives it to `b` alone.
    let mut is_affected = true;
    while let Some(parent) = node.parent() {
        match parent.kind() {
            "list" => is_affected &= parent.end_byte() == node.end_byte(),
            "subshell" | "compound_statement" | "do_group" => is_affected = true,
            "pipeline" if parent.start_byte() != node.start_byte() => return Plumbing::InputPiped,
            "pipeline" if is_affected && has_hiding_filter(parent, line) => return Plumbing::OutputHidden,
            "redirected_statement" if is_affected && writes_to_file(parent, line) => return Plumbing::OutputHidden,
            _ => {}
        }
        node = parent;
    }
    Plumbing::OnTerminal
}

fn has_hiding_filter(pipeline: Node, line: &str) -> bool {
    let is_filter = |command: Node| words(command, line).first().is_some_and(|name| HIDING_FILTERS.contains(name));
    let stages: Vec<Node> = pipeline.named_children(&mut pipeline.walk()).collect();
    stages.into_iter().skip(1).flat_map(commands).any(is_filter)
}

fn writes_to_file(statement: Node, line: &str) -> bool {
    for redirect in statement.children_by_field_name("redirect", &mut statement.walk()) {
        let text = line[redirect.byte_range()].trim_start_matches(['1', '&']);
        if text.starts_with('>') && !text.starts_with(">&") && !text.ends_with("/dev/tty") {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_and_commands_with_hidden_output_get_no_input() {
        for line in [
            "npm test",
            "cd web && CI= timeout 60 pnpm run test:unit -- --coverage",
            "./node_modules/.bin/vitest src/watcher.test.ts",
            "npx vitest@3 2>/dev/null",
            "git checkout dev && npm install && npm test -w web 2>&1 | tail -20",
            "make check 2>&1 | tail; echo done",
            "(make && make check) > log 2>&1",
        ] {
            assert_eq!(TerminalUse::of(line), TerminalUse { takes_input: false, is_meant_to_last: false }, "{line}");
        }
    }

    #[test]
    fn whatever_may_ask_keeps_its_input() {
        for line in [
            "npm init",
            "npm create vite test",
            "npx jest --init",
            "git add -p && npm test",
            "git add -p && git status 2>&1 | head",
            "npm init && cat package.json > copy",
            "./install.sh 2>&1 | tee log",
            "read -p 'name: ' name >&2; echo $name | sed s/a/b/",
            "if then (",
        ] {
            assert_eq!(TerminalUse::of(line), TerminalUse::PLAIN, "{line}");
        }
    }

    #[test]
    fn a_watch_mode_that_is_asked_for_lasts() {
        for line in ["npx jest --watchAll", "npm test -- --watch", "yarn test:watch", "npx vitest -w", "npm run dev"] {
            assert_eq!(TerminalUse::of(line), TerminalUse { takes_input: true, is_meant_to_last: true }, "{line}");
        }
    }
}
