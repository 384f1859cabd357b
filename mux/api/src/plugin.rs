//! Plugins, which bring skills, commands, sub-agents, hooks and MCP servers, and the marketplaces that list them.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Paging;

/// Lists the plugins that are installed.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListPlugins {
    #[serde(flatten)]
    pub paging: Paging,
}

/// A plugin, with all that it can run.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Plugin")]
pub struct PluginView {
    pub name: String,
    pub version: Option<String>,
    pub description: String,
    /// Where it came from, without any login.
    pub source: String,
    /// It covers all of its files.
    pub sha256: String,
    /// How many skills it has.
    pub skills: usize,
    /// How many commands it has.
    pub commands: usize,
    /// How many sub-agents it has.
    pub agents: usize,
    /// The command of each hook, after its event. They run where the agent's commands do.
    pub hooks: Vec<String>,
    /// The shell lines of its skills and commands, which run there too.
    pub shell_lines: Vec<String>,
    /// Each MCP server's name and definition. They run on the host.
    pub mcp_servers: Vec<String>,
    /// What it has that ws does not use.
    pub unused: Vec<String>,
    /// Why its hooks and shell lines do not run, if they do not.
    pub problem: Option<String>,
}

/// Gets a plugin ready to be installed, and runs nothing of it. A marketplace is added at once.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FetchPlugin {
    /// A folder, a git URL that may end in `#REF`, `OWNER/REPOSITORY` on GitHub, or `NAME@MARKETPLACE`.
    pub source: String,
    /// `source` is the name of an installed plugin, which is fetched from where it came.
    #[serde(default)]
    pub update: bool,
    /// Where a relative folder starts. Without it, in the connection's.
    pub cwd: Option<PathBuf>,
}

/// What `plugin/fetch` found: a plugin or a marketplace.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct FetchedPlugin {
    /// Show it to the person before `plugin/install`.
    pub plugin: Option<PluginView>,
    /// The installed plugin of that name, which it would replace.
    pub installed: Option<PluginView>,
    /// The name of the marketplace that was added.
    pub marketplace: Option<String>,
}

/// Installs exactly the files that `plugin/fetch` showed.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct InstallPlugin {
    /// As `plugin/fetch` gave it.
    pub sha256: String,
}

/// Removes a plugin, or else the marketplace of that name.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RemovePlugin {
    pub name: String,
}

/// Lists what the known marketplaces offer, Claude Code's among them.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SearchPlugins {
    /// Only plugins whose name or description has all of these words.
    #[serde(default)]
    pub query: String,
    #[serde(flatten)]
    pub paging: Paging,
}

/// A plugin that a marketplace lists.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PluginOffer {
    /// `NAME@MARKETPLACE`, for `plugin/fetch`.
    pub source: String,
    pub description: String,
}

impl PluginView {
    /// Its parts, as in "2 skills, 1 hook".
    pub fn contents(&self) -> String {
        let counts = [
            (self.skills, "skill"),
            (self.commands, "command"),
            (self.agents, "agent"),
            (self.hooks.len(), "hook"),
            (self.mcp_servers.len(), "MCP server"),
        ];
        let present = counts.iter().filter(|(count, _)| *count > 0);
        let parts: Vec<_> =
            present.map(|(count, noun)| format!("{count} {noun}{}", if *count == 1 { "" } else { "s" })).collect();
        if parts.is_empty() { "nothing that ws uses".into() } else { parts.join(", ") }
    }

    /// All that a person should see before they agree to it.
    pub fn describe(&self) -> String {
        let title = format!("{} {}", self.name, self.version.as_deref().unwrap_or_default());
        let mut text = format!("{}, from {}\n", title.trim_end(), self.source);
        for line in [&self.description, self.problem.as_deref().unwrap_or_default()] {
            if !line.is_empty() {
                text += &format!("{line}\n");
            }
        }
        text += &format!("\nIt has {}.\n", self.contents());
        let sections = [
            ("Hooks, which run by themselves where the agent's commands do:", &self.hooks),
            ("Shell lines, which run where the agent's commands do, when a command is used:", &self.shell_lines),
            ("MCP servers, which run on this machine, outside the sandbox:", &self.mcp_servers),
            ("Not used:", &self.unused),
        ];
        for (heading, lines) in sections.into_iter().filter(|(_, lines)| !lines.is_empty()) {
            text += &format!("\n{heading}\n");
            for line in lines {
                text += &format!("  {}\n", line.replace('\n', "\n    "));
            }
        }
        if self.hooks.is_empty() && self.shell_lines.is_empty() && self.mcp_servers.is_empty() {
            text += "\nIt runs nothing by itself.\n";
        }
        text.trim_end().into()
    }
}

impl FetchedPlugin {
    /// Whether the very same files are installed already.
    pub fn is_installed(&self) -> bool {
        let both = self.plugin.as_ref().zip(self.installed.as_ref());
        both.is_some_and(|(new, old)| new.sha256 == old.sha256 && old.problem.is_none())
    }
}
