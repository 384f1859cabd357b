//! OpenCode.

use super::{Home, Recipe, ToolCommand, opencode_seat};
use crate::outside::acp::opencode::PASSWORD;
use crate::outside::conversations::Storage;
use crate::outside::shim;

pub const RECIPE: Recipe = Recipe {
    name: "opencode",
    title: "OpenCode",
    acp: &["opencode", "acp"],
    package: "opencode-ai",
    login: "run `opencode auth login`",
    keys: &["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY", "OPENCODE_API_KEY"],
    variables: &["OPENCODE_"],
    hosts: &[
        "opencode.ai",
        "models.opencode.ai",
        "models.dev",
        "api.anthropic.com",
        "api.openai.com",
        "chatgpt.com",
        "auth.openai.com",
        "generativelanguage.googleapis.com",
        "openrouter.ai",
        "api.githubcopilot.com",
    ],
    unneeded_hosts: &[],
    project_files: &[
        "opencode.json",
        "opencode.jsonc",
        ".opencode/opencode.json",
        ".opencode/opencode.jsonc",
        ".opencode/plugin",
        ".opencode/plugins",
        ".opencode/tool",
        ".opencode/tools",
    ],
    homes: &[
        Home::empty("XDG_STATE_HOME", ".local/state"),
        Home { logins: &["opencode/auth.json"], ..Home::empty("XDG_DATA_HOME", ".local/share") },
        Home {
            settings: &["opencode/opencode.json", "opencode/opencode.jsonc", "opencode/AGENTS.md"],
            ..Home::empty("XDG_CONFIG_HOME", ".config")
        },
    ],
    route: |route| {
        let mut variables = route.replace_shell("SHELL", shim::SHELLS);
        // Its commands get none of these, and so cannot drive it over HTTP.
        variables.push((PASSWORD, uuid::Uuid::new_v4().to_string()));
        variables
    },
    // Its MCP servers and formatters do not go through a shell, so every script is a command.
    recognise: |script| Some(ToolCommand { command: script.into(), script: script.into(), call: None }),
    counts_last_request_only: true,
    sandboxed_modes: &[],
    mode_when_confined: None,
    seat: opencode_seat::seat,
    input_box: opencode_seat::input_box,
    resume: "--session",
    storage: Storage::OpenCode,
};
