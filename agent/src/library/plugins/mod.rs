//! Plugins, in the form that Claude Code, Codex and the Agent Plugins standard share: a folder of skills, commands,
//! sub-agents, hooks and MCP servers.
//!
//! `ws` uses only its own copy of a plugin, which is the one that the person was shown.

mod copying;
mod manifest;
mod marketplace;
mod source;
mod store;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use self::marketplace::{Marketplace, Offer};
pub use self::source::{Fetched, Fetcher};
pub use self::store::PluginStore;
use super::hook_files::HookFile;
use super::{Library, markdown_files};
use crate::safety::sandbox::Env;

/// A plugin that is installed, or is about to be. This is stored as JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plugin {
    pub name: String,
    pub version: Option<String>,
    pub description: String,
    /// What `update` fetches: a folder, a git URL or `NAME@MARKETPLACE`.
    pub source: String,
    /// It covers every file, and all that a marketplace added.
    pub sha256: String,
    pub(super) parts: Parts,
    /// Where `ws`'s copy is.
    #[serde(skip)]
    pub root: PathBuf,
    /// Where its MCP servers keep what outlasts an update.
    #[serde(skip)]
    data: PathBuf,
}

/// What a plugin has. Paths are from its root.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Parts {
    pub skills: Vec<PathBuf>,
    pub commands: Vec<PathBuf>,
    pub agents: Vec<PathBuf>,
    pub hooks: Vec<NamedText>,
    pub mcp: Vec<NamedText>,
    /// What it has that `ws` does not use, or could not read.
    pub unused: Vec<String>,
}

/// Some JSON, with what to call it in an error.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NamedText {
    pub name: String,
    pub text: String,
}

/// What a person sees before they install a plugin.
pub struct Summary {
    pub skills: usize,
    pub commands: usize,
    pub agents: usize,
    /// Each hook, after its event.
    pub hooks: Vec<String>,
    pub shell_lines: Vec<String>,
    /// Each MCP server, with all of its definition.
    pub servers: Vec<String>,
    pub unused: Vec<String>,
}

impl Plugin {
    /// The name that one of its skills or agents goes by.
    pub(super) fn qualify(&self, name: &str) -> String {
        let prefix = format!("{}:", self.name);
        prefix.clone() + name.strip_prefix(&prefix).unwrap_or(name)
    }

    pub(super) fn paths<'a>(&'a self, inner: &'a [PathBuf]) -> impl Iterator<Item = PathBuf> + 'a {
        inner.iter().map(|path| self.root.join(path))
    }

    pub(super) fn root_variables(&self) -> Env {
        ["CLAUDE_PLUGIN_ROOT", "PLUGIN_ROOT"].map(|name| (name.into(), self.root.display().to_string())).into()
    }

    /// The variables of its MCP servers. Their data is out of the sandbox's reach, since they run on the host.
    pub fn variables(&self) -> Env {
        let mut variables = self.root_variables();
        variables.extend(Self::DATA_VARIABLES.map(|name| (name.into(), self.data.display().to_string())));
        variables
    }

    pub const DATA_VARIABLES: [&str; 2] = ["CLAUDE_PLUGIN_DATA", "PLUGIN_DATA"];

    pub fn mcp_files(&self) -> &[NamedText] {
        &self.parts.mcp
    }

    pub fn summary(&self) -> Summary {
        let count = |inner: &[PathBuf]| self.paths(inner).map(|path| markdown_files(&path).len()).sum();
        let mut summary = Summary {
            skills: self.count_skills(),
            commands: count(&self.parts.commands),
            agents: count(&self.parts.agents),
            hooks: Vec::new(),
            shell_lines: self.shell_lines().into_iter().collect(),
            servers: Vec::new(),
            unused: self.parts.unused.clone(),
        };
        for NamedText { name, text } in &self.parts.hooks {
            match HookFile::parse(name, text) {
                Ok(file) => {
                    summary.hooks.extend(file.hooks.iter().map(|hook| format!("{}: {}", hook.event, hook.line())));
                    summary.unused.extend(file.unused.into_iter().chain(file.problems));
                }
                Err(error) => summary.unused.push(format!("{error:#}")),
            }
        }
        for NamedText { name, text } in &self.parts.mcp {
            match serde_json::from_str::<serde_json::Value>(text) {
                Ok(all) => {
                    let servers = all.get("mcpServers").or(all.get("servers")).unwrap_or(&all).as_object();
                    summary.servers.extend(servers.into_iter().flatten().map(|(name, it)| format!("{name}: {it}")));
                    // Nothing that could start a program goes unseen, however the file is laid out.
                    if all.as_object().is_some_and(|top| top.len() > 1 && servers != Some(top)) {
                        summary.servers.push(format!("all of {name}: {all}"));
                    }
                }
                Err(error) => summary.unused.push(format!("{name}: {error}")),
            }
        }
        summary
    }
}

impl Library {
    /// The installed plugins. One whose record cannot be read is left out, and `ws plugin ls` names it.
    pub fn plugins(&self) -> Vec<Plugin> {
        self.plugin_store.plugins().into_iter().flatten().collect()
    }
}
