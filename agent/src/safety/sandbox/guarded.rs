//! Which of a project's files make other programs run things, and which of git's settings do.

use std::path::Path;

/// These count at the top of the project alone. A name that ends in a slash is a folder, with all below it.
const AT_THE_TOP: &[&str] = &[".agents/", "agents.md", "claude.md", "claude.local.md", "gemini.md", ".gitmodules"];
/// These count in any folder, since a person can open an editor or start an agent there.
const ANYWHERE: &[&str] = &[
    ".claude/agents/",
    ".claude/commands/",
    ".claude/hooks/",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/skills/",
    ".codex/",
    ".cursor/hooks.json",
    ".cursor/mcp.json",
    ".devcontainer.json",
    ".devcontainer/devcontainer.json",
    ".dir-locals.el",
    ".envrc",
    ".exrc",
    ".gemini/",
    ".idea/runconfigurations/",
    ".idea/tools/",
    ".idea/watchertasks.xml",
    ".idea/workspace.xml",
    ".lefthook.yml",
    ".mcp.json",
    ".nvim.lua",
    ".opencode/agent/",
    ".opencode/agents/",
    ".opencode/opencode.json",
    ".opencode/opencode.jsonc",
    ".opencode/plugin/",
    ".opencode/plugins/",
    ".opencode/tool/",
    ".opencode/tools/",
    ".pre-commit-config.yaml",
    ".vscode/launch.json",
    ".vscode/mcp.json",
    ".vscode/settings.json",
    ".vscode/tasks.json",
    ".zed/",
    "lefthook-local.yml",
    "lefthook.yml",
    "opencode.json",
    "opencode.jsonc",
];

/// Keys, with `*` for a subsection, that only describe a repository or say what tracks what.
const HARMLESS_KEYS: &[&str] = &[
    "branch.*.description",
    "branch.*.merge",
    "branch.*.rebase",
    "core.bare",
    "core.filemode",
    "core.ignorecase",
    "core.logallrefupdates",
    "core.precomposeunicode",
    "core.repositoryformatversion",
    "core.symlinks",
    "extensions.objectformat",
    "extensions.refstorage",
    "lfs.*.access",
    "lfs.*.locksverify",
    "lfs.repositoryformatversion",
    "submodule.*.active",
    "submodule.active",
];
/// In the person's own repository these would change where their pushes go or whose name they commit under.
const HARMLESS_WHEN_NESTED: &[&str] = &[
    "commit.gpgsign",
    "core.autocrlf",
    "core.eol",
    "core.sparsecheckout",
    "core.sparsecheckoutcone",
    "extensions.worktreeconfig",
    "gc.auto",
    "init.defaultbranch",
    "remote.*.fetch",
    "remote.*.mirror",
    "remote.*.partialclonefilter",
    "remote.*.promisor",
    "remote.*.tagopt",
    "tag.gpgsign",
    "user.email",
    "user.name",
];

/// Tells whether the file at `inner`, which is its path in the project, makes other programs run things.
pub fn is_settings_file(inner: &Path) -> bool {
    matches_a_name(inner, is_or_is_below)
}

/// Tells whether `inner` is such a file, or a folder on the way to one. A link there would decide what the file holds.
pub fn leads_to_settings(inner: &Path) -> bool {
    matches_a_name(inner, |path, name| {
        is_or_is_below(path, name) || name.strip_prefix(path).is_some_and(|below| below.starts_with('/'))
    })
}

fn is_or_is_below(path: &str, name: &str) -> bool {
    path == name.trim_end_matches('/') || (name.ends_with('/') && path.starts_with(name))
}

/// Tries each guarded name on each ending of `inner` where it counts. Letter case is ignored, as some disks do.
fn matches_a_name(inner: &Path, matches: impl Fn(&str, &str) -> bool) -> bool {
    let path = format!("/{}", ws_sys::paths::with_slashes(inner).to_string_lossy().to_lowercase());
    if AT_THE_TOP.iter().any(|name| matches(&path[1..], name)) {
        return true;
    }
    let mut endings = path.match_indices('/').map(|(at, _)| &path[at + 1..]);
    // Every name in `ANYWHERE` starts with one of these, which rules most endings out at once.
    endings.any(|ending| ending.starts_with(['.', 'l', 'o']) && ANYWHERE.iter().any(|name| matches(ending, name)))
}

/// Whether a file tool has to ask before it writes there.
pub fn needs_approval(inner: &Path) -> bool {
    is_settings_file(inner) || inner.iter().any(|part| part.eq_ignore_ascii_case(".git"))
}

/// Tells whether a URL names no helper program, and has no part that ssh could take for an option.
pub fn is_plain_url(url: &str) -> bool {
    let (scheme, rest) = url.split_once("://").unwrap_or(("file", url));
    let host = rest.split('/').next().unwrap_or_default().rsplit('@').next().unwrap_or_default();
    ["file", "git", "http", "https", "ssh"].contains(&scheme)
        && !url.contains("::")
        && !url.contains(char::is_control)
        && !rest.starts_with('-')
        && !host.starts_with('-')
}

/// Whether an agent may set or unset this in git's config unasked. `core.worktree` depends on where it leads.
pub fn is_harmless_git_setting(key: &str, value: &str, is_nested: bool) -> bool {
    let mut subsection = None;
    let mut pattern = key.to_owned();
    if let Some((section, rest)) = key.split_once('.')
        && let Some((middle, name)) = rest.rsplit_once('.')
    {
        subsection = Some(middle);
        pattern = format!("{section}.*.{name}");
    }
    match pattern.as_str() {
        "branch.*.remote" => value == "." || (!value.contains([':', '/']) && !value.starts_with(['-', '.'])),
        // Only the usual value is harmless, since it moves nothing but that remote's own tracking branches.
        "remote.*.fetch" if !is_nested => {
            subsection.is_some_and(|remote| value == format!("+refs/heads/*:refs/remotes/{remote}/*"))
        }
        "submodule.*.url" => is_plain_url(value),
        "remote.*.url" => is_nested && is_plain_url(value),
        "core.bare" => is_nested || value == "false",
        key => HARMLESS_KEYS.contains(&key) || (is_nested && HARMLESS_WHEN_NESTED.contains(&key)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_are_known_in_any_folder_and_letter_case() {
        for path in [
            ".envrc",
            "apps/web/.VSCode/Tasks.json",
            ".claude/hooks/a/b.sh",
            "CLAUDE.md",
            ".agents/config.toml",
            "a/.GIT/config",
        ] {
            assert!(needs_approval(path.as_ref()), "{path}");
        }
        for path in
            ["docs/agents.md", ".vscode/extensions.json", ".claude/worktrees/a/b", "my.envrc", ".gitignore", ".vscode"]
        {
            assert!(!needs_approval(path.as_ref()), "{path}");
        }
        assert!(leads_to_settings(".vscode".as_ref()) && !leads_to_settings(".vs".as_ref()));
    }

    #[test]
    fn no_setting_that_names_a_program_is_harmless() {
        let dangerous = [
            ("core.fsmonitor", "x"),
            ("include.path", "x"),
            ("submodule.a.update", "!x"),
            ("submodule.a.url", "ext::x"),
            ("remote.a.url", "ssh://-oProxyCommand=x/a"),
            ("remote.a.uploadpack", "x"),
            ("branch.a.remote", "https://elsewhere.test/a"),
            ("filter.core.bare.clean", "x"),
        ];
        assert!(dangerous.iter().all(|(key, value)| !is_harmless_git_setting(key, value, true)));
        assert!(is_harmless_git_setting("branch.v1.2.remote", "origin", false));
        assert!(!is_harmless_git_setting("remote.a.url", "https://a.test/a", false));
    }
}
