//! An outside agent as the config and its recipe describe it, and how to start it where it is meant to run.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use ws_pty::pipes::Launch;
use ws_pty::sandbox::{Entry, Network, View};

use super::belongings::Sharing;
use super::{RECIPES, Recipe, recipe, shim};
use crate::mcp::Definition;
use crate::safety::policy::Policy;
use crate::safety::sandbox::container::{Container, Work};
use crate::safety::sandbox::{Access, Confinement, Env};
use crate::settings::{Environment, Permissions};

/// Runs the agent in a container, through the shim if this `ws` can run there. The shell stays, to reap orphans.
const IN_CONTAINER: &str = r#"if "$0" --version >/dev/null 2>&1; then eval "$1"; fi; shift; "$@"; exit"#;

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

/// What the server provides for one start.
pub struct Room<'a> {
    pub policy: Policy,
    /// With its name.
    pub container: Option<(&'a Container, String)>,
    /// The session's own, keys included.
    pub env: Env,
    pub door: PathBuf,
    /// For a confined agent's own files.
    pub home: PathBuf,
    pub last_line: u64,
    pub mcp_servers: Vec<Definition>,
    /// The way into its sandbox, where that can be joined. The view is filled in here.
    pub entry: Option<Entry>,
}

impl Profile {
    pub fn names(configured: &BTreeMap<String, AgentConfig>) -> Vec<String> {
        let added = configured.keys().filter(|name| recipe(name).is_none()).cloned();
        RECIPES.iter().map(|recipe| recipe.name.into()).chain(added).collect()
    }

    pub fn find(name: &str, configured: &BTreeMap<String, AgentConfig>) -> Result<Option<Self>> {
        let name = name.trim().to_lowercase();
        let Some(mut config) = configured.get(&name).cloned().or(recipe(&name).map(|_| AgentConfig::default())) else {
            return Ok(None);
        };
        let unknown = |like: &str| {
            format!("agents.{name}.like: {like:?} is not one of {}", Self::names(&BTreeMap::new()).join(", "))
        };
        let like = config.like.as_ref().map(|like| recipe(&like.to_lowercase()).with_context(|| unknown(like)));
        let recipe = like.transpose()?.or(recipe(&name));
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
            policy.confinement.as_ref().is_none_or(|it| it.network != Network::Closed),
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

    /// What to start, and with which variables.
    pub fn launch(&self, room: Room) -> Result<(Launch, Env)> {
        let Room {
            policy: Policy { confinement, place, .. },
            container,
            mut env,
            door,
            home,
            last_line,
            mcp_servers,
            entry,
        } = room;
        let mut launch = Launch { argv: self.config.acp.clone(), cwd: place.cwd, last_line, ..Launch::default() };
        let route = |env: &Env| self.recipe.map_or(Ok(Env::new()), |recipe| shim::prepare(recipe, &door, env));
        if container.is_none() {
            self.check_installed(&env)?;
        }
        let Some(mut confinement) = confinement else {
            env.extend(route(&env)?);
            return Ok((launch, env));
        };
        let name = &self.name;
        ensure!(
            confinement.network != Network::Closed,
            "{name} needs the network, which is off in this sandbox; agents.{name}.environment = \"host\" runs it unconfined"
        );
        let cwd = std::mem::replace(&mut launch.cwd, "/".into());
        confinement.show_door(&door)?;
        if let Some((container, name)) = container {
            let sharing = if self.config.login { Sharing::AtTheirOwnPaths } else { Sharing::Nothing };
            let homes = self.move_in(&mut confinement, &home, &env, sharing)?;
            let routed = route(&Env::from([("PATH".into(), "$PATH".into())]))?;
            let ws = ws_pty::installed_executable()?;
            confinement.grant(&ws, Access::Read);
            let mut container = container.clone();
            container.env.extend(homes.iter().map(|(name, value)| format!("{name}={value}")));
            let script = [vec![IN_CONTAINER.into(), ws.display().to_string(), exports(&routed)?], launch.argv].concat();
            let (argv, guest) = container.wrap(&confinement, Work::Piped(script), &cwd, &name, &env)?;
            return Ok((Launch { argv, guest: Some(guest), ..launch }, env));
        }
        let sharing = if cfg!(target_os = "linux") { Sharing::ApartFromCommands } else { Sharing::AtTheirOwnPaths };
        let mut own = self.own_variables(&env);
        own.retain(|name, _| !confinement.env.contains_key(name));
        own.extend(self.move_in(&mut confinement, &home, &env, sharing)?);
        self.show_programs(&mut confinement, &env, &mcp_servers);
        let routed = route(&confinement.env)?;
        let apart = shim::set_commands_apart(&routed, &own, &confinement.env)?;
        launch = match entry {
            Some(entry) => {
                let view = View { guarded: entry.view.guarded.clone(), ..confinement.view()? };
                Launch { entry: Some(Entry { view, ..entry }), ..launch }
            }
            None => {
                let starting_folder = Confinement::starting_folder(&cwd).into();
                Launch { argv: confinement.wrap(launch.argv, &cwd)?, cwd: starting_folder, is_sandbox: true, ..launch }
            }
        };
        Ok((launch, confinement.env.into_iter().chain(own).chain(routed).chain(apart).collect()))
    }
}

/// A line of shell that sets these. A closing `$PATH` stands for the container's own.
fn exports(variables: &Env) -> Result<String> {
    let export = |(name, value): (&String, &String)| {
        let (value, rest) = value.strip_suffix("$PATH").map_or((value.as_str(), ""), |start| (start, r#""$PATH""#));
        Ok(format!("export {name}={}{rest};", shlex::try_quote(value)?))
    };
    variables.iter().map(export).collect()
}
