//! An outside agent as the config and its recipe describe it.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use ws_pty::sandbox::Network;

use super::{RECIPES, Recipe, recipe};
use crate::safety::Env;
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

    pub fn find(name: &str, configured: &BTreeMap<String, AgentConfig>) -> Result<Option<Self>> {
        let name = name.trim().to_lowercase();
        let mut recipe = recipe(&name);
        let mut config = match configured.get(&name) {
            Some(config) => config.clone(),
            None if recipe.is_some() => AgentConfig::default(),
            None => return Ok(None),
        };
        if let Some(like) = &config.like {
            let built_in = Self::names(&BTreeMap::new()).join(", ");
            let unknown = || format!("agents.{name}.like: {like:?} is not one of {built_in}");
            recipe = Some(super::recipe(&like.to_lowercase()).with_context(unknown)?);
        }
        if config.acp.is_empty() {
            let recipe = recipe.with_context(|| format!("agents.{name} needs acp, the command that starts it"))?;
            config.acp = recipe.acp.iter().map(|word| word.to_string()).collect();
        }
        Ok(Some(Self { name, config, recipe }))
    }

    pub fn check_installed(&self, env: &Env) -> Result<()> {
        let program = &self.config.acp[0];
        let fix = match self.recipe.filter(|recipe| recipe.acp[0] == program) {
            Some(recipe) => format!("`npm install -g {}` installs it", recipe.package),
            None => format!("check agents.{}.acp in the config", self.name),
        };
        ensure!(which::which_in(program, env.get("PATH"), "/").is_ok(), "{program} is not on the PATH; {fix}");
        Ok(())
    }

    pub fn how_to_log_in(&self) -> &'static str {
        self.recipe.map_or("log in with its own command", |recipe| recipe.login)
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
