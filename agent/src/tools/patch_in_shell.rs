//! Finding the patch in a command line that runs `apply_patch`, which OpenAI's models take for a program.

use std::path::PathBuf;
use std::sync::LazyLock;

use regex::Regex;

use super::patch::Patch;

/// What may come before the program: a change of folder, and a shell's options.
const PREAMBLE: &str = r#"^\s*(?:cd[ \t]+((?:'[^']*'|"[^"$`]*"|\\.|[^\s;&|$`'"~<>()*?])+)|set[ \t]+-[a-z]+(?: pipefail)?)[ \t]*(?:&&|;|\r?\n)"#;
const PROGRAM: &str = r"^\s*apply[_-]?patch\b[ \t]*";
const HEREDOC: &str = r#"^<<(-?)[ \t]*(['"\\]?)([\w.-]+)['"]?"#;
/// One word in quotes, with a single quote inside written in either of the usual ways.
const QUOTED: &str = r#"(?s)^(?:<<<[ \t]*)?((?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.)+)"#;

struct Patterns {
    preamble: Regex,
    program: Regex,
    heredoc: Regex,
    quoted: Regex,
}

static PATTERNS: LazyLock<Result<Patterns, regex::Error>> = LazyLock::new(|| {
    Ok(Patterns {
        preamble: Regex::new(PREAMBLE)?,
        program: Regex::new(PROGRAM)?,
        heredoc: Regex::new(HEREDOC)?,
        quoted: Regex::new(QUOTED)?,
    })
});

struct Heredoc<'a> {
    text: String,
    /// What follows the delimiter on the line that opens it.
    same_line: &'a str,
    later_lines: &'a str,
}

/// Whether these are the first words of `bash -c LINE`.
pub(super) fn runs_a_line(shell: &str, option: &str) -> bool {
    matches!(shell.rsplit('/').next(), Some("bash" | "sh")) && matches!(option, "-c" | "-lc")
}

/// Gives `None` for any command that does something else first, or only speaks of a patch.
pub(super) fn find(command: &str) -> Option<Patch> {
    // Most commands get no further, and so never pay for the patterns.
    if !["apply_patch", "applypatch", "apply-patch", "*** Begin Patch"].iter().any(|name| command.contains(name)) {
        return None;
    }
    if let Some([shell, option, line]) = shlex::split(command).as_deref()
        && runs_a_line(shell, option)
    {
        return find_in_line(line);
    }
    find_in_line(command)
}

fn find_in_line(mut line: &str) -> Option<Patch> {
    let patterns = PATTERNS.as_ref().ok()?;
    let mut folder = PathBuf::new();
    while let Some(step) = patterns.preamble.captures(line) {
        if let Some(word) = step.get(1) {
            folder.push(shlex::split(word.as_str())?.concat());
        }
        line = &line[step[0].len()..];
    }
    let line = line.trim_start();
    let (input, rest) = if line.starts_with("*** Begin Patch") {
        (line.to_owned(), String::new())
    } else if let Some(piped) = line.strip_prefix("cat") {
        let heredoc = heredoc(piped.trim_start(), patterns)?;
        let receiver = heredoc.same_line.trim_start().strip_prefix('|')?;
        let after = &receiver[patterns.program.find(receiver)?.end()..];
        (heredoc.text, format!("{after}\n{}", heredoc.later_lines))
    } else {
        input_of_program(&line[patterns.program.find(line)?.end()..], patterns)?
    };
    let not_run = rest.trim().trim_start_matches(['&', ';']).trim_start().into();
    Some(Patch { input, folder, not_run })
}

/// Gives the patch in what follows the program's name, and then the rest of the command line.
fn input_of_program(arguments: &str, patterns: &Patterns) -> Option<(String, String)> {
    if let Some(substituted) = arguments.strip_prefix("\"$(cat") {
        let heredoc = heredoc(substituted.trim_start(), patterns)?;
        return Some((heredoc.text, heredoc.later_lines.trim_start().strip_prefix(")\"")?.into()));
    }
    if let Some(heredoc) = heredoc(arguments, patterns) {
        return Some((heredoc.text, format!("{}\n{}", heredoc.same_line, heredoc.later_lines)));
    }
    if arguments.trim_start().starts_with("*** Begin Patch") {
        return Some((arguments.into(), String::new()));
    }
    let quoted = patterns.quoted.captures(arguments)?;
    Some((shlex::split(&quoted[1])?.concat(), arguments[quoted[0].len()..].into()))
}

/// Reads the here-document that `text` starts with. As in a shell, the end of the text can stand for its delimiter.
fn heredoc<'a>(text: &'a str, patterns: &Patterns) -> Option<Heredoc<'a>> {
    let opening = patterns.heredoc.captures(text)?;
    let strips_tabs = !opening[1].is_empty();
    let is_quoted = !opening[2].is_empty();
    let (same_line, mut rest) = text[opening[0].len()..].split_once('\n')?;
    let mut body = String::new();
    while let Some(line) = rest.split_inclusive('\n').next() {
        rest = &rest[line.len()..];
        let line = if strips_tabs { line.trim_start_matches('\t') } else { line };
        if line.trim_end() == &opening[3] {
            break;
        }
        body += line;
    }
    Some(Heredoc { text: if is_quoted { body } else { unescaped(body) }, same_line, later_lines: rest })
}

/// A model that escapes every `$` and backtick writes for a shell. One that leaves any bare means the text as it is.
fn unescaped(body: String) -> String {
    let special: Vec<_> = body.match_indices(['$', '`']).collect();
    if special.is_empty() || !special.iter().all(|(at, _)| body[..*at].ends_with('\\')) {
        return body;
    }
    let parts: Vec<_> = body.split("\\\\").map(|part| part.replace("\\$", "$").replace("\\`", "`")).collect();
    parts.join("\\")
}

#[cfg(test)]
mod tests {
    use super::find;

    const PATCH: &str = "*** Begin Patch\n*** Add File: a\n+it's $HOME\n*** End Patch\n";

    #[test]
    fn the_patch_is_found_however_the_command_passes_it() {
        let heredoc = format!("apply_patch <<'EOF'\n{PATCH}EOF\n");
        let commands = [
            heredoc.clone(),
            format!("applypatch<<PATCH\n{PATCH}PATCH"),
            format!("apply_patch << EOF\n{}EOF", PATCH.replace('$', "\\$")),
            format!("set -euo pipefail\napply_patch <<-\"E\"\n\t{}E", PATCH.replace('\n', "\n\t")),
            format!("cat <<'EOF' | apply_patch\n{PATCH}EOF"),
            format!("apply_patch \"$(cat <<'EOF'\n{PATCH}EOF\n)\""),
            format!("apply_patch {}", shlex::try_quote(PATCH).unwrap()),
            format!("bash -lc {}", shlex::try_quote(&heredoc).unwrap()),
            PATCH.into(),
        ];
        for command in commands {
            let patch = find(&command).unwrap_or_else(|| panic!("{command}"));
            assert_eq!((&*patch.input, &*patch.not_run), (PATCH, ""), "{command}");
        }
    }

    #[test]
    fn the_folder_before_it_and_the_commands_after_it_are_kept() {
        let patch = find(&format!("cd 'a b' && cd c; apply_patch <<'E' && make\n{PATCH}E\nls")).unwrap();
        assert_eq!((patch.folder.to_str().unwrap(), &*patch.not_run), ("a b/c", "make\nls"));
    }

    #[test]
    fn any_other_command_is_left_to_the_shell() {
        let others = [
            "grep -r apply_patch .".into(),
            "apply_patch --help".into(),
            format!("cat > notes <<'E'\napply_patch <<X\n{PATCH}X\nE"),
            format!("cd $OTHER && apply_patch <<'E'\n{PATCH}E"),
            format!("false && apply_patch <<'E'\n{PATCH}E"),
        ];
        for command in others {
            assert!(find(&command).is_none(), "{command}");
        }
    }
}
