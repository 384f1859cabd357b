//! Reading a line for PowerShell or `cmd`, whose quotes, escapes and variables are not those of a POSIX shell.
//!
//! Only one command of plain words is read, since that means the same to all three. Any other line asks.

use super::command_line::CommandLine;

/// Windows finds a program with or without these.
const EXTENSIONS: &[&str] = &[".exe", ".com", ".cmd", ".bat", ".ps1"];
/// These run their arguments as another line, or give a program another name.
const RUN_ANYTHING: &[&str] = &[
    ".",
    "call",
    "cmd",
    "conhost",
    "doskey",
    "for",
    "forfiles",
    "icm",
    "iex",
    "if",
    "ii",
    "invoke-command",
    "invoke-expression",
    "invoke-item",
    "nal",
    "new-alias",
    "powershell",
    "pwsh",
    "sajb",
    "sal",
    "saps",
    "set-alias",
    "start",
    "start-job",
    "start-process",
    "wsl",
];

fn is_plain(word: &str, marks: &str) -> bool {
    word.chars().all(|character| character.is_ascii_alphanumeric() || marks.contains(character))
}

fn posix_reading(program: &str, arguments: &[&str]) -> Option<CommandLine> {
    CommandLine::parse(&shlex::try_join([program].iter().chain(arguments).copied()).ok()?)
}

pub(super) fn parse(line: &str) -> Option<CommandLine> {
    let words: Vec<_> = line.trim_end_matches('\n').split(' ').filter(|word| !word.is_empty()).collect();
    let (program, arguments) = words.split_first()?;
    // In a program's name, `cmd` takes a slash or an equals sign for the start of the arguments.
    if !is_plain(program, "-_.\\") || !arguments.iter().all(|word| is_plain(word, "-_.\\/:=+")) {
        return None;
    }
    // An allow rule has to match the words as they are written, and a deny rule whatever they come to.
    let program = program.to_ascii_lowercase();
    let commands = posix_reading(&program, arguments)?.commands;
    let file = program.rsplit('\\').next()?;
    let name = EXTENSIONS.iter().find_map(|extension| file.strip_suffix(extension)).unwrap_or(file);
    let mut parsed = posix_reading(name, arguments)?;
    parsed.reachable.extend(commands.iter().cloned());
    if RUN_ANYTHING.contains(&name) {
        parsed.reachable.push(vec![None]);
    }
    Some(CommandLine { commands, ..parsed })
}

#[cfg(test)]
mod tests {
    use super::super::tests::policy;
    use super::*;

    #[test]
    fn a_line_that_only_a_posix_shell_would_find_harmless_is_not_read() {
        for line in [
            "echo 'a & calc'",
            r#"echo "a\"; calc; \"""#,
            r"echo a\; calc",
            "echo a # & calc",
            "echo %EVIL%",
            "echo !EVIL!",
            "echo @evil",
            "echo a^\ncalc",
            "echo (calc)",
            "echo a\ncalc",
            "echo a\u{a0}\u{2018}b",
            "git/../calc",
            "A=1 calc",
            "",
        ] {
            assert!(parse(line).is_none(), "{line}");
        }
    }

    #[test]
    fn plain_words_are_matched_and_a_denied_program_is_known_by_any_spelling() {
        let rules = policy(Default::default(), &["cargo test *"], &["git push *", "remove-item *"]).rules;
        let is_allowed = |line| rules.allow[0].matches(&parse(line).unwrap().commands[0]);
        assert!(is_allowed(r"cargo  test --manifest-path=C:\shop\Cargo.toml") && !is_allowed(r".\cargo test"));
        for line in ["git push", "GIT.exe push", r".\bin\Git.cmd -C a push -f", "Remove-Item a"] {
            assert!(rules.denial_of(&parse(line).unwrap()).is_some(), "{line}");
        }
        assert!(
            rules.might_deny(&parse("CMD /c git push").unwrap()) && !rules.might_deny(&parse("git status").unwrap())
        );
    }
}
