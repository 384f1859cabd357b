//! Working out how a new session would start, from the config, the library and the options. This reads files.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use ws_agent::files::paths;
use ws_agent::library::{Library, Role};
use ws_agent::outside::Profile;
use ws_agent::tools::blocking;
use ws_log::place::Place;
use ws_log::settings::{Environment, Settings};

use super::Sessions;
use crate::config::{Config, OWN_LOOP};
use crate::core::Core;
use ws_api::{Env, Options};
use ws_client::Origin;

/// How a new session would start.
pub struct SessionPlan {
    pub place: Place,
    pub settings: Settings,
    /// This is `None` for the own agent.
    pub profile: Option<Profile>,
    /// The model that was asked of an outside agent, which is one of its own options and none of our settings.
    pub outside_model: Option<String>,
    pub role: Option<Role>,
}

pub fn place_of(origin: &Origin) -> Result<Place> {
    paths::find_place(&origin.cwd, origin.env.get("HOME").map(Path::new))
        .with_context(|| format!("cannot use the folder {}", origin.cwd.display()))
}

pub fn library_at(core: &Core, origin: &Origin) -> Result<Library> {
    Ok(core.paths.library(place_of(origin)?, &origin.env))
}

fn find_role(name: &str, library: &Library, config: &Config) -> Result<Role> {
    if let Some(role) = library.role(name)? {
        return Ok(role);
    }
    let mut known = Profile::names(&config.agents);
    known.extend(library.role_names());
    bail!("no agent is called {name:?}; there are {OWN_LOOP}, {}", known.join(", "))
}

impl Sessions {
    /// Runs `work`, which may plan sessions, off the server's thread.
    pub async fn on_thread<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let sessions = self.clone();
        blocking(move || work(&sessions)).await
    }

    /// A person who starts something new is there to mend a mistake, so the last good config does not stand in.
    pub fn ensure_config_is_sound(&self, origin: &Origin) -> Result<()> {
        self.core.configs.without_mistakes(place_of(origin)?.home_project()).map(drop)
    }

    /// What a session would start with if only its agent were chosen.
    pub fn defaults(&self, origin: &Origin, agent: Option<&str>) -> Result<SessionPlan> {
        let place = place_of(origin)?;
        let catalog = self.models.catalog(&origin.env, place.home_project())?;
        let config = &catalog.config;
        let mut settings = Settings {
            model: catalog.default_name(),
            permissions: config.permissions,
            environment: config.environment.clone(),
            reasoning: config.reasoning,
            ..Settings::default()
        };
        // Of several attempts, the first stands for all.
        let name = agent.and_then(|names| names.split(',').next()).or(config.agent.as_deref()).unwrap_or(OWN_LOOP);
        let library = self.core.paths.library(place.clone(), &origin.env);
        let mut profile = Profile::find(name, &config.agents)?;
        if profile.is_none() {
            profile = Profile::of_registry(name).filter(|_| matches!(library.role(name), Ok(None)));
        }
        let mut role = None;
        if let Some(profile) = &profile {
            settings.model = None;
            if let Some(environment) = &profile.config.environment {
                settings.environment = environment.clone();
            }
        } else if !name.eq_ignore_ascii_case(OWN_LOOP) {
            role.insert(find_role(name, &library, config)?).take_settings(&mut settings);
        }
        Ok(SessionPlan { place, settings, profile, outside_model: None, role })
    }

    /// The defaults with `options` over them, if such a session could start.
    pub fn plan(&self, origin: &Origin, mut options: Options) -> Result<SessionPlan> {
        ensure!(options.attempts().len() == 1, "several attempts need a task at once, as in `ws new --agent A,B TASK`");
        let mut plan = self.defaults(origin, options.agent.as_deref())?;
        if plan.profile.is_some() {
            plan.outside_model = options.model.take();
        }
        self.check_options(&options, &origin.env, &plan.place)?;
        plan.settings = options.over(plan.settings);
        if let Some(profile) = &plan.profile
            && !matches!(plan.settings.environment, Environment::Container(_))
            && profile.install_command(&origin.env).is_none()
        {
            profile.check_installed(&origin.env)?;
        }
        Ok(plan)
    }

    /// Refuses a plan for the own agent that has no model to use.
    pub fn check_model(&self, origin: &Origin, plan: &SessionPlan) -> Result<()> {
        if plan.profile.is_none() {
            self.models.catalog(&origin.env, plan.place.home_project())?.model(plan.settings.model.clone())?;
        }
        Ok(())
    }

    /// Refuses options that name what does not exist.
    pub(super) fn check_options(&self, options: &Options, env: &Env, place: &Place) -> Result<()> {
        if let Some(Environment::Container(name)) = &options.environment {
            self.core.configs.get(place.home_project())?.container(name)?;
        }
        if options.model.is_some() {
            self.models.catalog(env, place.home_project())?.model(options.model.clone())?;
        }
        Ok(())
    }
}
