//! An outside agent as the config and its recipe describe it.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use ws_pty::sandbox::Network;

use super::{RECIPES, Recipe, recipe, registry};
use crate::safety::policy::Policy;
use ws_log::settings::Environment;
use ws_log::settings::Permissions;

/// An `[agents.NAME]` table of the config.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AgentConfig {
    /// The command that starts it, as a list of words.
    pub acp: Vec<String>,
    /// The built-in agent that it is a build or a fork of.
    pub like: Option<String>,
    /// Where it runs when a person starts it. Without it, where the own agent would.
    #[schemars(with = "Option<String>")]
    pub environment: Option<Environment>,
    /// Its login may go into a container with it.
    pub login: bool,
    /// What to choose of its own options, in a new session.
    pub options: BTreeMap<String, String>,
    /// The MCP servers that it gets. Without it, all, except in a container.
    pub mcp: Option<Vec<String>>,
}

#[derive(Clone)]
pub struct Profile {
    pub name: String,
    pub config: AgentConfig,
    pub recipe: Option<&'static Recipe>,
}

impl Profile {
    pub fn names(configured: &BTreeMap<String, AgentConfig>) -> Vec<String> {
        let added = configured.keys().filter(|name| recipe(name).is_none()).cloned();
        RECIPES.iter().map(|recipe| recipe.name.into()).chain(added).collect()
    }

    /// Finds an agent that is built in or that the config names. A role may have the name of any other in the registry.
    pub fn find(name: &str, configured: &BTreeMap<String, AgentConfig>) -> Result<Option<Self>> {
        let name = name.trim().to_lowercase();
        match configured.get(&name) {
            Some(config) => Self::new(name, config.clone()).map(Some),
            None if recipe(&name).is_some() => Self::new(name, AgentConfig::default()).map(Some),
            None => Ok(None),
        }
    }

    pub fn of_registry(name: &str) -> Option<Self> {
        let agent = registry::listed(&name.trim().to_lowercase())?;
        Self::new(agent.name.into(), AgentConfig::default()).ok()
    }

    fn new(name: String, mut config: AgentConfig) -> Result<Self> {
        let mut recipe = recipe(&name);
        if let Some(like) = &config.like {
            let built_in = Self::names(&BTreeMap::new()).join(", ");
            let unknown = || format!("agents.{name}.like: {like:?} is not one of {built_in}");
            recipe = Some(super::recipe(&like.to_lowercase()).with_context(unknown)?);
        }
        if config.acp.is_empty() {
            config.acp = match (registry::listed(&name), recipe) {
                (Some(listed), _) => listed.acp.split(' ').map(String::from).collect(),
                (None, Some(recipe)) => recipe.acp.iter().map(|word| word.to_string()).collect(),
                (None, None) => bail!("agents.{name} needs acp, the command that starts it"),
            };
        }
        Ok(Self { name, config, recipe })
    }

    pub fn title(&self) -> String {
        match (registry::listed(&self.name), self.recipe) {
            (Some(listed), _) => listed.title.into(),
            (None, Some(recipe)) => recipe.title.into(),
            (None, None) => self.config.acp.join(" "),
        }
    }

    pub fn how_to_log_in(&self) -> &'static str {
        const UNKNOWN: &str =
            "log in with its own command. The sandbox hides your home from it, and `/env host` does not";
        self.recipe.map_or(UNKNOWN, |recipe| recipe.login)
    }

    pub fn counts_last_request_only(&self) -> bool {
        self.recipe.is_some_and(|recipe| recipe.counts_last_request_only)
    }

    /// What a person has to agree to before another agent starts this one. Fails where it could not work.
    pub fn warning(&self, policy: &Policy) -> Result<Option<String>> {
        let name = &self.name;
        ensure!(
            policy.confinement.as_ref().is_none_or(|confinement| confinement.network != Network::Closed),
            "{name} needs the network, which is off here"
        );
        Ok(match policy.confinement {
            None => Some(format!("{name} would run on the host, and ask only what its own rules ask.")),
            Some(_) if policy.settings.permissions == Permissions::Manual => {
                Some(format!("{name} would ask only what its own rules ask."))
            }
            Some(_) => None,
        })
    }
}
