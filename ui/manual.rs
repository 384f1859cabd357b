//! The manual, built in so that an agent can read the one that matches this very `ws`.

macro_rules! pages {
    ($($name:literal),*) => {
        &[("README", include_str!("../README.md")), $(($name, include_str!(concat!("../docs/", $name, ".md")))),*]
    };
}

pub const PAGES: ws_agent::library::Manual = pages!(
    "install",
    "tutorial",
    "troubleshooting",
    "glossary",
    "workspace",
    "agents",
    "tools",
    "models",
    "outside-agents",
    "history",
    "undo",
    "customising",
    "mcp",
    "plugins",
    "safety",
    "sandbox",
    "worktrees",
    "pull-requests",
    "away",
    "workflows",
    "hosts",
    "web",
    "desktop",
    "windows",
    "telegram",
    "endpoint",
    "command-line",
    "commands",
    "api",
    "api-reference",
    "configuration",
    "settings",
    "tmux",
    "keys",
    "performance",
    "architecture"
);
