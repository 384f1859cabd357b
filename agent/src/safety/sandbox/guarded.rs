//! Which of a project's files make other programs run things, and which of git's settings do.

use std::path::Path;

/// They count at the top of the project alone. A name that ends in a slash is a folder, with all below it.
const AT_THE_TOP: &[&str] = &[".agents/", "agents.md", "claude.md", "claude.local.md", "gemini.md", ".gitmodules"];
/// They count in any folder, since a person can open an editor or start an agent there.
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

/// By its path in the project, in any letter case, since a disk may not mind that. A link in the place of a folder on the
/// way to such a file counts too.
pub fn is_settings_file(inner: &Path, is_link: bool) -> bool {
    let path = format!("/{}", inner.to_string_lossy().to_lowercase());
    let is_it = |rest: &str, name: &str| {
        rest == name.trim_end_matches('/')
            || name.ends_with('/') && rest.starts_with(name)
            || is_link && name.strip_prefix(rest).is_some_and(|below| below.starts_with('/'))
    };
    let mut endings = path.match_indices('/').map(|(at, _)| &path[at + 1..]);
    AT_THE_TOP.iter().any(|name| is_it(&path[1..], name))
        || endings.any(|rest| rest.starts_with(['.', 'l', 'o']) && ANYWHERE.iter().any(|name| is_it(rest, name)))
}

/// Whether a file tool has to ask before it writes there.
pub fn needs_persons_word(inner: &Path) -> bool {
    is_settings_file(inner, false) || inner.iter().any(|part| part.eq_ignore_ascii_case(".git"))
}

/// One that names no helper program, and that ssh cannot take for an option.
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
    let name = key.split_once('.').and_then(|(_, rest)| Some(rest.rsplit_once('.')?.0));
    let key = match (key.split_once('.'), key.rsplit_once('.')) {
        (Some((section, rest)), Some((_, name))) if rest != name => format!("{section}.*.{name}"),
        _ => key.to_owned(),
    };
    match key.as_str() {
        "branch.*.remote" => value == "." || !value.contains([':', '/']) && !value.starts_with(['-', '.']),
        // Only the usual one, which moves nothing but that remote's own tracking branches.
        "remote.*.fetch" if !is_nested => {
            Some(value) == name.map(|name| format!("+refs/heads/*:refs/remotes/{name}/*")).as_deref()
        }
        "submodule.*.url" => is_plain_url(value),
        "remote.*.url" => is_nested && is_plain_url(value),
        "core.bare" => is_nested || value == "false",
        key => HARMLESS_KEYS.contains(&key) || is_nested && HARMLESS_WHEN_NESTED.contains(&key),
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
            assert!(needs_persons_word(path.as_ref()), "{path}");
        }
        for path in
            ["docs/agents.md", ".vscode/extensions.json", ".claude/worktrees/a/b", "my.envrc", ".gitignore", ".vscode"]
        {
            assert!(!needs_persons_word(path.as_ref()), "{path}");
        }
        assert!(is_settings_file(".vscode".as_ref(), true) && !is_settings_file(".vs".as_ref(), true));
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
