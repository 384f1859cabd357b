//! Sub-agents as Claude Code and Codex define them: Markdown with front matter, and TOML.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use serde::Deserialize;
use ws_log::role::{Role, TOOL_NAMES};
use ws_log::settings::Mode;

use super::front_matter::{Document, FrontMatter};
use super::{Library, inside, markdown_files, plain_name, read};
use crate::safety::locate::readable_entries;

/// Claude Code's tools, each with the one of ours that does its job.
const TOOLS: &[(&str, &str)] = &[
    ("agent", "agent"),
    ("askuserquestion", "ask"),
    ("bash", "shell"),
    ("edit", "edit"),
    ("glob", "search"),
    ("grep", "search"),
    ("ls", "search"),
    ("multiedit", "edit"),
    ("read", "read"),
    ("skill", "skill"),
    ("task", "agent"),
    ("todowrite", "plan"),
    ("webfetch", "fetch"),
    ("write", "write"),
];

pub struct OtherAgent {
    pub role: Role,
    /// Whether its file names a model. Such a name is one maker's, so the session's model is used.
    pub names_model: bool,
}

/// The sub-agents of one owner, and what was wrong with their files.
#[derive(Default)]
pub struct OtherAgents {
    pub agents: Vec<OtherAgent>,
    pub problems: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CodexAgent {
    name: Option<String>,
    description: String,
    developer_instructions: String,
    model: Option<String>,
    sandbox_mode: Option<String>,
}

/// The names in a list of tools, in lower case and without their patterns, as in `Bash(git *)`.
fn listed_tools(front: &FrontMatter, key: &str) -> Option<Vec<String>> {
    let items = front.list(key)?;
    let names = items.iter().flat_map(|item| item.split('(').next().unwrap_or_default().split_whitespace());
    Some(names.map(str::to_lowercase).collect::<Vec<_>>()).filter(|names| !names.iter().any(|name| name == "*"))
}

fn our_tools(names: &[String]) -> Vec<String> {
    let is_named = |ours: &str| TOOLS.iter().any(|(theirs, tool)| *tool == ours && names.iter().any(|it| it == theirs));
    TOOL_NAMES.iter().filter(|ours| is_named(ours)).map(ToString::to_string).collect()
}

fn from_markdown(file_name: String, text: &str) -> OtherAgent {
    let Document { front, body } = Document::parse(text);
    let allowed = listed_tools(&front, "tools");
    let mut tools = allowed.as_deref().map(our_tools);
    if let Some(disallowed) = listed_tools(&front, "disallowedtools") {
        let mut disallowed = our_tools(&disallowed);
        if disallowed.iter().any(|tool| tool == "shell") {
            disallowed.push("terminal".into());
        }
        let all = || TOOL_NAMES.iter().map(ToString::to_string).collect();
        tools.get_or_insert_with(all).retain(|tool| !disallowed.contains(tool));
    }
    let server_of = |tool: &String| Some(tool.strip_prefix("mcp__")?.split("__").next()?.to_owned());
    let description = front.text("description").unwrap_or_default();
    let role = Role {
        name: front.text("name").map(|name| plain_name(&name)).filter(|name| !name.is_empty()).unwrap_or(file_name),
        // Examples take most of many descriptions, and every request would carry them.
        description: description.split("<example>").next().unwrap_or_default().trim().into(),
        prompt: body,
        reasoning: front.text("effort").and_then(|effort| effort.parse().ok()),
        mode: front.text("permissionmode").filter(|mode| mode.eq_ignore_ascii_case("plan")).map(|_| Mode::Plan),
        tools,
        mcp: allowed.map(|names| names.iter().filter_map(server_of).collect()),
        ..Role::default()
    };
    OtherAgent { role, names_model: front.text("model").is_some_and(|model| !model.eq_ignore_ascii_case("inherit")) }
}

fn from_toml(path: &Path, text: &str) -> Result<OtherAgent> {
    let file: CodexAgent = toml::from_str(text).map_err(|error| anyhow!("{}: {}", path.display(), error.message()))?;
    let role = Role {
        name: plain_name(&file.name.unwrap_or_else(|| path.file_stem().unwrap_or_default().to_string_lossy().into())),
        description: file.description,
        prompt: file.developer_instructions.trim().into(),
        mode: file.sandbox_mode.filter(|mode| mode == "read-only").map(|_| Mode::Researcher),
        ..Role::default()
    };
    Ok(OtherAgent { role, names_model: file.model.is_some() })
}

impl OtherAgents {
    fn add(&mut self, agent: Result<OtherAgent>) {
        match agent {
            Ok(agent) => self.agents.push(agent),
            Err(error) => self.problems.push(format!("{error:#}")),
        }
    }

    /// No link may lead out of `bounds`.
    fn add_markdown(&mut self, folder: &Path, bounds: &Path) {
        for file in markdown_files(folder) {
            if let Some(real) = inside(&file.path, bounds) {
                self.add(read(&real).map(|text| from_markdown(file.name, &text.unwrap_or_default())));
            }
        }
    }

    fn add_toml(&mut self, folder: &Path, bounds: &Path) {
        let entries = readable_entries(folder).into_iter();
        let mut paths: Vec<PathBuf> = entries.filter_map(|entry| inside(&entry.path(), bounds)).collect();
        paths.retain(|path| path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("toml")));
        paths.sort();
        for path in paths {
            self.add(read(&path).and_then(|text| from_toml(&path, &text.unwrap_or_default())));
        }
    }
}

impl Library {
    pub(super) fn projects_other_agents(&self) -> OtherAgents {
        let mut found = OtherAgents::default();
        if let Some(root) = self.place.home_project() {
            found.add_markdown(&root.join(".claude/agents"), root);
            found.add_toml(&root.join(".codex/agents"), root);
        }
        found
    }

    /// The person's own, and then those of plugins.
    pub(super) fn persons_other_agents(&self) -> OtherAgents {
        let anywhere = Path::new("/");
        let mut found = OtherAgents::default();
        for folder in self.persons_folders("agents", &[".claude/agents", ".codex/agents"]) {
            found.add_markdown(&folder, anywhere);
            found.add_toml(&folder, anywhere);
        }
        for plugin in self.plugins() {
            let first = found.agents.len();
            for folder in plugin.paths(&plugin.parts.agents) {
                found.add_markdown(&folder, anywhere);
            }
            for OtherAgent { role, .. } in &mut found.agents[first..] {
                role.name = plugin.qualify(&role.name);
                for (name, value) in plugin.root_variables() {
                    role.prompt = role.prompt.replace(&format!("${{{name}}}"), &value);
                }
            }
        }
        found
    }
}
