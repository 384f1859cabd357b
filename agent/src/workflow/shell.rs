//! Puts values into a check so that the shell takes each as text.
//!
//! A value that is a whole argument is quoted in its place. Any other goes into a variable, which the shell does not
//! read as syntax even where our grammar and its own differ. Places that do evaluate text are refused.

use anyhow::{Context, Result, bail, ensure};
use tree_sitter::{Node, Parser};

use super::template::{self, Piece, Reference};
use crate::safety::policy::CommandLine;

/// This word stands for a value while a line is parsed.
const MARK: &str = "ws_value";
/// What a value may stand inside.
const INERT: &[&str] = &[
    "case_item",
    "case_statement",
    "command",
    "command_substitution",
    "compound_statement",
    "concatenation",
    "do_group",
    "elif_clause",
    "else_clause",
    "file_redirect",
    "for_statement",
    "herestring_redirect",
    "if_statement",
    "list",
    "negated_command",
    "pipeline",
    "program",
    "raw_string",
    "redirected_statement",
    "string",
    "string_content",
    "subshell",
    "variable_assignment",
    "while_statement",
    "word",
    "test_command",
    "binary_expression",
    "unary_expression",
];
/// Builtins that evaluate their arguments as arithmetic or as code.
const EVALUATING: &[&str] = &["let", "trap", "declare", "typeset", "local", "alias"];

/// Programs that take no argument for code.
const ONLY_DATA: &[&str] = &[
    "[", "basename", "cat", "cp", "curl", "diff", "dirname", "echo", "grep", "ls", "mkdir", "mv", "printf", "rg",
    "tee", "test", "touch", "wc",
];
/// Options after which programs of all kinds expect code.
const CODE_OPTIONS: &[&str] =
    &["-c", "-e", "-E", "-r", "--eval", "--command", "--execute", "--expression", "--exec", "-Command", "-exec"];
/// Programs that take their operands for code, or hand them to a shell.
const CODE_OPERANDS: &[&str] =
    &["awk", "gawk", "mawk", "jq", "yq", "sed", "sqlite3", "duckdb", "ssh", "watch", "su", "parallel"];
/// Programs that take their input for code, unless they are given some.
const INTERPRETERS: &[&str] = &[
    "python",
    "node",
    "perl",
    "ruby",
    "php",
    "lua",
    "deno",
    "bun",
    "Rscript",
    "psql",
    "mysql",
    "sqlite",
    "tclsh",
    "osascript",
    "pwsh",
];

/// Where a value stands in a command line.
#[derive(Clone, Copy, PartialEq)]
enum Placement {
    /// The value is a whole argument.
    Argument,
    /// The value is part of a word, inside this quote or none.
    Part(&'static str),
}

/// Whether the shell evaluates what is inside a node, although its kind does not say so.
fn evaluates(node: Node, text: &str) -> bool {
    let opens_with_token = node.child(0).is_some_and(|first| !first.is_named());
    if opens_with_token && ["[[", "((", "`"].iter().any(|token| text.starts_with(token)) {
        return true;
    }
    node.kind() == "command" && text.split_whitespace().next().is_some_and(|name| EVALUATING.contains(&name))
}

fn placement(leaf: Node, line: &str) -> Result<Placement> {
    let around: Vec<_> = std::iter::successors(Some(leaf), Node::parent).collect();
    for node in &around {
        let text = &line[node.byte_range()];
        if evaluates(*node, text) || !INERT.contains(&node.kind()) {
            bail!(
                "a value cannot stand in `{}`, where the shell would evaluate it",
                ws_log::clip(text, 40).replace(MARK, "…")
            );
        }
    }
    let is_plain = around[1..].iter().all(|node| ["command", "list", "pipeline", "program"].contains(&node.kind()));
    Ok(match leaf.kind() {
        "word" if is_plain && &line[leaf.byte_range()] == MARK => Placement::Argument,
        "raw_string" => Placement::Part("'"),
        "string" | "string_content" => Placement::Part("\""),
        _ => Placement::Part(""),
    })
}

/// Returns the placement of each value.
fn placements(pieces: &[Piece]) -> Result<Vec<Placement>> {
    let mut line = String::new();
    let mut starts = Vec::new();
    for piece in pieces {
        if let Piece::Text(text) = piece {
            line += text;
        } else {
            ensure!(!line.ends_with(['\\', '$']), "a value cannot follow a \\ or a $");
            starts.push(line.len());
            line += MARK;
        }
    }
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into())?;
    let tree = parser.parse(&line, None).filter(|tree| starts.is_empty() || !tree.root_node().has_error());
    let tree = tree.context("it is not shell syntax")?;
    let leaf = |start: &usize| tree.root_node().descendant_for_byte_range(*start, start + MARK.len());
    starts.iter().map(|start| placement(leaf(start).context("it is not shell syntax")?, &line)).collect()
}

fn joined(pieces: &[Piece], mut value: impl FnMut(Reference, Placement) -> Result<String>) -> Result<String> {
    let mut placements = placements(pieces)?.into_iter();
    let piece = |piece: &Piece| match *piece {
        Piece::Text(text) => Ok(text.into()),
        Piece::Value(reference) => value(reference, placements.next().unwrap_or(Placement::Part(""))),
    };
    pieces.iter().map(piece).collect()
}

/// Refuses a value inside the script of `sh -c` or `eval`. An input may be the whole script: the person wrote both.
pub fn vet(text: &str) -> Result<()> {
    let pieces = template::split(text)?;
    let probed = joined(&pieces, |reference, placement| {
        Ok(match (reference, placement) {
            (Reference::Input(_), Placement::Argument) => "true".into(),
            (_, Placement::Argument) => format!("'$({MARK})'"),
            (_, Placement::Part(quote)) => format!("{quote}'$({MARK})'{quote}"),
        })
    })?;
    let is_run = |command: &Vec<Option<String>>| {
        command.first().is_some_and(|name| name.as_ref().is_none_or(|name| name == MARK))
    };
    let has_values = probed.contains(MARK);
    ensure!(
        !has_values || CommandLine::parse(&probed).is_some_and(|line| !line.reachable.iter().any(is_run)),
        "a value would become part of a script; pass it as an argument, as in sh -c 'echo \"$1\"' sh VALUE"
    );
    vet_other_interpreters(&pieces)
}

fn is_interpreter(word: &str) -> bool {
    INTERPRETERS.contains(&word.trim_end_matches(|character: char| character.is_ascii_digit() || character == '.'))
}

/// Whether another program than the shell would take a value in this command for code. No list can name them all, so a
/// value amid punctuation counts too, unless the program is known to take only data.
fn has_value_in_code(command: &[Option<String>]) -> bool {
    let words: Vec<&str> = command.iter().map(|word| word.as_deref().unwrap_or_default()).collect();
    let Some((program, arguments)) = words.split_first().filter(|(program, _)| !ONLY_DATA.contains(program)) else {
        return false;
    };
    let is_interpreter = is_interpreter(program);
    for (at, word) in arguments.iter().enumerate().filter(|(_, word)| word.contains(MARK)) {
        let before = if at == 0 { "" } else { arguments[at - 1] };
        if CODE_OPTIONS.contains(&before) {
            return true;
        }
        // The option may be joined to its value, as in `--eval=CODE`, or to other options, as in `-ne CODE`.
        let starts_with_option = word.len() > MARK.len() && CODE_OPTIONS.iter().any(|option| word.starts_with(option));
        let follows_joined_options =
            before.starts_with('-') && !before.starts_with("--") && before.ends_with(['c', 'e', 'p']);
        if is_interpreter && (starts_with_option || follows_joined_options) {
            return true;
        }
        let is_named_value = arguments[..at].iter().rev().take(2).any(|earlier| ["-v", "--arg"].contains(earlier));
        if CODE_OPERANDS.contains(program) && !is_named_value {
            return true;
        }
        let is_plain = word.chars().all(|character| character.is_alphanumeric() || " -_=./:,@+".contains(character));
        let is_message = !is_interpreter && ["-m", "--message", "--title", "--body"].contains(&before);
        if !is_plain && !is_message {
            return true;
        }
    }
    false
}

fn vet_other_interpreters(pieces: &[Piece]) -> Result<()> {
    let marked = joined(pieces, |reference, placement| {
        Ok(if matches!((reference, placement), (Reference::Input(_), Placement::Argument)) { "true" } else { MARK }
            .into())
    })?;
    if !marked.contains(MARK) {
        return Ok(());
    }
    let Some(line) = CommandLine::parse(&marked) else { return Ok(()) };
    let reads_code = |command: &Vec<Option<String>>| {
        let mut words = command.iter().map(|word| word.as_deref().unwrap_or_default());
        words.next().is_some_and(is_interpreter) && words.all(|word| word.starts_with('-'))
    };
    // Rules also see each command without its leading options, but those say what its words are.
    let is_abridged = |command: &Vec<Option<String>>| {
        let is_its_whole = |other: &Vec<_>| {
            other.len() > command.len() && other.first() == command.first() && other.ends_with(&command[1..])
        };
        !line.commands.contains(command) && line.reachable.iter().any(is_its_whole)
    };
    ensure!(
        !line.reachable.iter().any(|command| !is_abridged(command) && has_value_in_code(command))
            && !line.commands.iter().any(reads_code),
        "a value would become part of a program; pass it as an argument, as in python3 -c 'import sys; print(sys.argv[1])' VALUE"
    );
    Ok(())
}

/// Makes the command line of a check, with what `value` gives for each reference.
pub fn fill(text: &str, mut value: impl FnMut(Reference) -> Result<String>) -> Result<String> {
    let mut variables = Vec::new();
    let line = joined(&template::split(text)?, |reference, placement| {
        // The quoting below would be none to PowerShell or cmd.
        ws_sys::System::require_unix("putting a value into a workflow's check")?;
        let value = value(reference)?;
        ensure!(!value.contains('\0'), "a value has a NUL in it");
        let quoted = format!("'{}'", value.replace('\'', r"'\''"));
        let Placement::Part(quote) = placement else { return Ok(quoted) };
        variables.push(format!("ws_{}={quoted}; ", variables.len() + 1));
        Ok(format!("{quote}\"${{ws_{}}}\"{quote}", variables.len()))
    })?;
    Ok(variables.concat() + &line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_real_shell_prints_any_value_as_it_is() {
        let mut rng = fastrand::Rng::with_seed(3);
        let parts =
            ["'", "\"", "$(echo x)", "`echo x`", "\\", "\n", " ", "*", ";", "$HOME", "#", "é", "{{steps.a.output}}"];
        for (form, before) in
            [("V", ""), ("aV", "a"), ("'a V'", "a "), ("\"a V\"", "a "), ("\"$(printf %s. V)\" | sed '$s/.$//'", "")]
        {
            let check = format!("printf %s {}", form.replace('V', "{{steps.a.output}}"));
            vet(&check).unwrap();
            for _ in 0..25 {
                let value: String = (0..rng.usize(..6)).map(|_| parts[rng.usize(..parts.len())]).collect();
                let line = fill(&check, |_| Ok(value.clone())).unwrap();
                let printed = std::process::Command::new(ws_sys::shell::POSIX_SHELL)
                    .env_clear()
                    .args(["-c", &line])
                    .output()
                    .unwrap()
                    .stdout;
                assert_eq!(String::from_utf8(printed).unwrap(), format!("{before}{value}"), "{line}");
            }
        }
    }

    #[test]
    fn places_that_evaluate_text_are_refused() {
        let refused = [
            "V",
            "echo $((V))",
            "[[ V -eq 1 ]]",
            "cat <<E\nV\nE",
            "echo `echo V`",
            "true # V",
            "sh -c V",
            "sh -c 'echo V'",
            "eval \"echo V\"",
            "echo \\V",
            "echo ${a[V]}",
            "let V",
            "timeout 5 bash -c \"ls V\"",
            "echo V | sh",
            "python3 -c \"print('V')\"",
            "uv run python -c V",
            "node --eval=V",
            "perl -ne V",
            "awk '{print V}'",
            "sed s/a/V/ f",
            "ssh host ls V",
            "echo V | python3",
            "psql <<< V",
            "unheard-of \"f(V)\"",
        ];
        for check in refused {
            assert!(vet(&check.replace('V', "{{steps.a.output}}")).is_err(), "{check}");
        }
        for check in [
            "python3 -c 'print(1)' V",
            "jq --arg a V .a",
            "git commit -m 'fix(a): V'",
            "tool --name=V",
            "echo '(V)' | python3 a.py",
        ] {
            vet(&check.replace('V', "{{steps.a.output}}")).unwrap();
        }
        for check in ["sh -c V", "[ V = ok ]", "test -n \"V\" && echo V > out"] {
            vet(&check.replace('V', "{{trigger.payload.a}}")).unwrap();
        }
    }
}
