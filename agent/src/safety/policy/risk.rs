//! Commands that a sandbox lets through and that are still worth a question.

use std::path::Path;

use ignore::gitignore::Gitignore;

use super::command_line::{Word, has_short_option};

#[derive(Clone, Copy)]
pub enum Risk {
    DiscardsWork,
    DeletesRef,
    Publishes,
}

impl Risk {
    /// These words follow "may" in a question.
    pub fn description(self) -> &'static str {
        match self {
            Self::DiscardsWork => "discard work",
            Self::DeletesRef => "delete a branch or tag",
            Self::Publishes => "publish",
        }
    }
}

/// Folders that a build makes again.
const REBUILT: &[&str] = &[
    "target",
    "node_modules",
    "dist",
    "build",
    "out",
    "coverage",
    "__pycache__",
    ".venv",
    "venv",
    ".next",
    ".tox",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
];

/// A folder of source can have such a name too, so one with files in it has to be ignored by git, or marked as built.
fn is_built(cwd: &Path, path: &Path) -> bool {
    let is_named_so = |folder: &&Path| REBUILT.iter().any(|name| folder.ends_with(name));
    let Some(folder) = path.ancestors().filter(is_named_so).last().map(|folder| cwd.join(folder)) else { return false };
    let is_ignored_by = |above: &Path| {
        // A pattern that cannot be read is left out, as it is by git.
        let (rules, _) = Gitignore::new(above.join(".gitignore"));
        rules.matched_path_or_any_parents(&folder, true).is_ignore()
    };
    let has_marks = ["CACHEDIR.TAG", "pyvenv.cfg", ".gitignore"].iter().any(|mark| folder.join(mark).exists());
    let is_never_source = ["node_modules", "__pycache__"].iter().any(|name| folder.ends_with(name));
    let is_empty = folder.read_dir().map_or(true, |mut entries| entries.next().is_none());
    is_empty || is_never_source || has_marks || folder.ancestors().skip(1).any(is_ignored_by)
}

/// What the command would do, if that is risky.
pub fn of(command: &[Word], cwd: &Path) -> Option<Risk> {
    let words: Vec<&str> = command.iter().map(|word| word.as_deref().unwrap_or("$?")).collect();
    if discards_work(&words, cwd) {
        Some(Risk::DiscardsWork)
    } else if deletes_ref(&words) {
        Some(Risk::DeletesRef)
    } else if publishes(&words) {
        Some(Risk::Publishes)
    } else {
        None
    }
}

fn has_option(words: &[&str], short: &[char], long: &[&str]) -> bool {
    words.iter().any(|word| long.contains(word) || has_short_option(word, short))
}

fn operands<'a>(arguments: &[&'a str]) -> impl Iterator<Item = &'a str> {
    arguments.iter().copied().filter(|word| !word.starts_with('-'))
}

fn discards_work(words: &[&str], cwd: &Path) -> bool {
    let has = |short: &[char], long: &[&str]| has_option(words, short, long);
    match words {
        ["git", "reset", ..] => has(&[], &["--hard", "--merge"]),
        ["git", "clean", ..] => !has(&['n'], &["--dry-run"]),
        ["git", "checkout", arguments @ ..] => {
            let may_be_file = |word: &str| word.contains(['*', '$']) || cwd.join(word).exists();
            has(&['f', 'B'], &["--", "--force"]) || operands(arguments).any(may_be_file)
        }
        ["git", "restore", ..] => !has(&['S'], &["--staged"]) || has(&['W'], &["--worktree"]),
        ["git", "switch" | "rm", ..] => has(&['f', 'C'], &["--force", "--discard-changes", "--force-create"]),
        ["git", "stash", "drop" | "clear", ..]
        | ["git", "worktree", "remove" | "prune", ..]
        | ["git", "reflog", "expire" | "delete", ..] => true,
        // With this option, ignored files such as `.env` leave the project too.
        ["git", "stash", ..] => has(&['a'], &["--all"]),
        ["rm", arguments @ ..] => {
            let is_scratch =
                |path: &str| !path.contains("..") && (path.starts_with("/tmp/") || is_built(cwd, Path::new(path)));
            let removes_many =
                has(&['r', 'R'], &["--recursive"]) || operands(arguments).any(|path| path.ends_with('*'));
            removes_many && !operands(arguments).all(is_scratch)
        }
        ["find", ..] => has(&[], &["-delete"]),
        _ => false,
    }
}

fn deletes_ref(words: &[&str]) -> bool {
    matches!(words, ["git", "branch" | "tag" | "update-ref", ..])
        && has_option(words, &['d', 'D', 'M', 'f'], &["--delete", "--force"])
}

fn publishes(words: &[&str]) -> bool {
    let is_publishing_command = matches!(
        words,
        ["git" | "docker" | "podman" | "gem", "push", ..]
            | ["npm" | "pnpm" | "yarn" | "bun" | "cargo" | "uv" | "poetry", "publish" | "unpublish" | "yank", ..]
            | ["yarn", "npm", "publish", ..]
            | ["hatch" | "flit" | "pdm" | "lerna" | "changeset" | "vsce", "publish", ..]
            | ["twine", "upload", ..]
            | ["gh", "pr" | "release" | "repo" | "gist", "create" | "merge" | "delete" | "upload", ..]
    );
    is_publishing_command && !words.contains(&"--dry-run")
}
