//! Commands that a sandbox lets through and that are still worth a question.

use std::path::Path;

use ignore::gitignore::Gitignore;

use super::command_line::Word;

const DISCARDS: &str = "discard work";
const DELETES: &str = "delete a branch or tag";
const PUBLISHES: &str = "publish";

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
        Gitignore::new(above.join(".gitignore")).0.matched_path_or_any_parents(&folder, true).is_ignore()
    };
    let has_marks = ["CACHEDIR.TAG", "pyvenv.cfg", ".gitignore"].iter().any(|mark| folder.join(mark).exists());
    let is_never_source = ["node_modules", "__pycache__"].iter().any(|name| folder.ends_with(name));
    let is_empty = folder.read_dir().map_or(true, |mut entries| entries.next().is_none());
    is_empty || is_never_source || has_marks || folder.ancestors().skip(1).any(is_ignored_by)
}

/// What the command would do, if that is risky.
pub fn of(command: &[Word], cwd: &Path) -> Option<&'static str> {
    let words: Vec<&str> = command.iter().map(|word| word.as_deref().unwrap_or("$?")).collect();
    let has = |short: &[char], long: &[&str]| {
        words.iter().any(|word| {
            long.contains(word) || (word.starts_with('-') && !word.starts_with("--") && word.contains(short))
        })
    };
    let operands = |from: usize| words.iter().skip(from).filter(|word| !word.starts_with('-'));
    let is_scratch =
        |path: &&str| !path.contains("..") && (path.starts_with("/tmp/") || is_built(cwd, Path::new(path)));
    let is_dry_run = has(&[], &["--dry-run"]);
    let (is_risky, what) = match words[..] {
        ["git", "reset", ..] => (has(&[], &["--hard", "--merge"]), DISCARDS),
        ["git", "clean", ..] => (!has(&['n'], &["--dry-run"]), DISCARDS),
        ["git", "checkout", ..] => (
            has(&['f', 'B'], &["--", "--force"])
                || operands(2).any(|it| it.contains(['*', '$']) || cwd.join(it).exists()),
            DISCARDS,
        ),
        ["git", "restore", ..] => (!has(&['S'], &["--staged"]) || has(&['W'], &["--worktree"]), DISCARDS),
        ["git", "switch" | "rm", ..] => {
            (has(&['f', 'C'], &["--force", "--discard-changes", "--force-create"]), DISCARDS)
        }
        // With this, ignored files such as `.env` leave the project too.
        ["git", "stash", ..] if has(&['a'], &["--all"]) => (true, DISCARDS),
        ["git", "stash", "drop" | "clear", ..]
        | ["git", "worktree", "remove" | "prune", ..]
        | ["git", "reflog", "expire" | "delete", ..] => (true, DISCARDS),
        ["git", "branch" | "tag" | "update-ref", ..] => (has(&['d', 'D', 'M', 'f'], &["--delete", "--force"]), DELETES),
        ["rm", ..] => (
            (has(&['r', 'R'], &["--recursive"]) || operands(1).any(|it| it.ends_with('*')))
                && !operands(1).all(is_scratch),
            DISCARDS,
        ),
        ["find", ..] => (has(&[], &["-delete"]), DISCARDS),
        ["git" | "docker" | "podman" | "gem", "push", ..]
        | ["npm" | "pnpm" | "yarn" | "bun" | "cargo" | "uv" | "poetry", "publish" | "unpublish" | "yank", ..]
        | ["yarn", "npm", "publish", ..]
        | ["hatch" | "flit" | "pdm" | "lerna" | "changeset" | "vsce", "publish", ..]
        | ["twine", "upload", ..]
        | ["gh", "pr" | "release" | "repo" | "gist", "create" | "merge" | "delete" | "upload", ..] => {
            (!is_dry_run, PUBLISHES)
        }
        _ => return None,
    };
    is_risky.then_some(what)
}
