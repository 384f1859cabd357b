//! An agent's definition. A role can only take away from what its session may do.

use serde::{Deserialize, Serialize};

use crate::settings::{Effort, Mode, Settings};

/// The names that a role's `tools` can have. They are those of the standard tools, and cover each toolkit's variants.
pub const TOOL_NAMES: &[&str] = &[
    "shell",
    "terminal",
    "read",
    "write",
    "edit",
    "search",
    "agent",
    "plan",
    "ask",
    "fetch",
    "browser",
    "remember",
    "skill",
    "schedule_wakeup",
];

/// What an agent is told to be, and what it may use. A list that is left out allows everything.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Role {
    pub name: String,
    pub description: String,
    pub prompt: String,
    pub model: Option<String>,
    pub reasoning: Option<Effort>,
    pub mode: Option<Mode>,
    pub tools: Option<Vec<String>>,
    pub agents: Option<Vec<String>>,
    pub mcp: Option<Vec<String>>,
}

fn allows(list: &Option<Vec<String>>, name: &str) -> bool {
    list.as_ref().is_none_or(|names| names.iter().any(|listed| listed.eq_ignore_ascii_case(name)))
}

impl Role {
    pub fn has_tool(&self, name: &str) -> bool {
        allows(&self.tools, name) || (name == "terminal" && allows(&self.tools, "shell"))
    }

    pub fn may_start(&self, agent: &str) -> bool {
        allows(&self.agents, agent)
    }

    pub fn has_server(&self, name: &str) -> bool {
        allows(&self.mcp, name)
    }

    fn is_read_only(&self) -> bool {
        matches!(self.mode, Some(Mode::Researcher | Mode::Plan))
    }

    /// This role as a sub-agent of `parent`, which it cannot outdo.
    pub fn under(self, parent: &Self) -> Self {
        let both = |own: Option<Vec<String>>, above: &Option<Vec<String>>| match own {
            Some(names) => Some(names.into_iter().filter(|name| allows(above, name)).collect()),
            None => above.clone(),
        };
        Self {
            model: self.model.or(parent.model.clone()),
            reasoning: self.reasoning.or(parent.reasoning),
            mode: if parent.is_read_only() { parent.mode } else { self.mode },
            tools: both(self.tools, &parent.tools),
            agents: both(self.agents, &parent.agents),
            mcp: both(self.mcp, &parent.mcp),
            ..self
        }
    }

    /// What the session's settings come to for a sub-agent in this role.
    pub fn narrow(&self, settings: Settings) -> Settings {
        let mode = match self.mode {
            Some(mode) if self.is_read_only() => mode,
            _ => settings.mode,
        };
        let model = self.model.clone().or(settings.model);
        let reasoning = self.reasoning.unwrap_or(settings.reasoning);
        Settings { mode, model, reasoning, ..settings }
    }

    /// For a main agent, the model and the mode are only where its session starts.
    pub fn take_settings(&mut self, settings: &mut Settings) {
        settings.model = self.model.take().or(settings.model.take());
        settings.reasoning = self.reasoning.take().unwrap_or(settings.reasoning);
        settings.mode = self.mode.take().unwrap_or(settings.mode);
    }
}
