//! The methods about what a folder offers: its trust, agents, skills, environments and files.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use ws_agent::library::Library;
use ws_agent::outside::Profile;
use ws_agent::outside::registry::REGISTRY;
use ws_agent::safety::sandbox::Repository;
use ws_agent::tools::blocking;
use ws_api::project::{
    AgentChoice, AgentKind, EnvironmentView, FileView, GetProject, GrantTrust, KnownProject, ListAgents,
    ListEnvironments, ListProjects, ListSkills, ListUntrusted, ProjectView, SearchFiles, SkillView, UntrustedFile,
};
use ws_api::table::Handle;
use ws_api::{Done, Env, Environment, Location, OWN_LOOP, Page};

use super::Context;
use crate::config::{self, Config, TrustFor};
use crate::repo::refs;
use crate::rpc::paging;
use crate::sessions::library_at;

const MAX_SEARCHED_FILES: usize = 50_000;

impl Context {
    /// For a session this is the library that its agents have, which a worktree takes from its own files.
    pub(super) fn library(&self, location: Location) -> Result<Library> {
        let Some(name) = &location.session else { return library_at(&self.subjects.core, &self.origin(location.cwd)?) };
        let agent = self.agent(name)?;
        self.subjects.core.library(agent)
    }

    /// A worktree shares the trust of the project that it came from.
    fn home_library(&self, location: Location) -> Result<Library> {
        library_at(&self.subjects.core, &self.origin_at(location)?)
    }

    fn config_for(&self, library: &Library) -> Result<Arc<Config>> {
        self.subjects.core.configs.without_mistakes(library.place.home_project())
    }
}

impl Handle<ListProjects> for Context {
    async fn handle(&self, params: ListProjects) -> Result<Page<KnownProject>> {
        paging::by_position(self.subjects.core.projects().await?, &params.paging)
    }
}

fn branch_of(checkout: &Path) -> Option<String> {
    let head = refs::read_loose(&Repository::of(checkout)?.own.join("HEAD")).ok()??;
    // A repository with `reftable` has this in the place of its branch.
    Some(refs::target(&head)?.strip_prefix("refs/heads/")?.to_owned()).filter(|name| name != ".invalid")
}

impl Handle<GetProject> for Context {
    async fn handle(&self, params: GetProject) -> Result<ProjectView> {
        let library = self.home_library(params.location)?;
        blocking(move || {
            let root = library.place.project.clone();
            Ok(ProjectView {
                is_git: root.as_ref().is_some_and(|root| root.join(".git").exists()),
                branch: root.as_deref().and_then(branch_of),
                untrusted: config::untrusted_files(&library, TrustFor::OwnAgent)
                    .into_iter()
                    .map(|file| file.path)
                    .collect(),
                memory_file: library.memory,
                root,
            })
        })
        .await
    }
}

impl Handle<ListUntrusted> for Context {
    async fn handle(&self, params: ListUntrusted) -> Result<Page<UntrustedFile>> {
        let library = self.home_library(params.location)?;
        let trust_for = if params.outside_agents { TrustFor::EveryAgent } else { TrustFor::OwnAgent };
        paging::by_position(blocking(move || Ok(config::untrusted_files(&library, trust_for))).await?, &params.paging)
    }
}

impl Handle<GrantTrust> for Context {
    async fn handle(&self, params: GrantTrust) -> Result<Done> {
        let library = self.home_library(params.location)?;
        blocking(move || config::trust(&library, &params.files)).await?;
        Ok(Done {})
    }
}

fn outside_choice(profile: &Profile, env: &Env) -> AgentChoice {
    let is_missing = !profile.is_installed(env);
    AgentChoice {
        name: profile.name.clone(),
        kind: AgentKind::Outside,
        description: profile.title(),
        problem: is_missing.then(|| "not installed".into()),
        install: profile.how_to_install().filter(|_| is_missing),
    }
}

/// `described` is the error for one whose definition cannot be read.
fn plain_choice(name: String, kind: AgentKind, described: Result<String>) -> AgentChoice {
    let problem = described.as_ref().err().map(|error| format!("{error:#}"));
    AgentChoice { name, kind, description: described.unwrap_or_default(), problem, install: None }
}

/// Those of the registry come last, and among them the installed ones first.
fn agent_choices(library: &Library, config: &Config, env: &Env) -> Result<Vec<AgentChoice>> {
    let mut choices = vec![plain_choice(OWN_LOOP.into(), AgentKind::Own, Ok("ws's own agent, on any model".into()))];
    for name in Profile::names(&config.agents) {
        match Profile::find(&name, &config.agents) {
            Ok(profile) => choices.extend(profile.map(|profile| outside_choice(&profile, env))),
            Err(error) => choices.push(plain_choice(name, AgentKind::Outside, Err(error))),
        }
    }
    for (name, role) in library.roles() {
        choices.push(plain_choice(name, AgentKind::Role, role.map(|role| role.description)));
    }
    let others = REGISTRY.iter().filter(|listed| choices.iter().all(|choice| choice.name != listed.name));
    let profiles = others.filter_map(|listed| Profile::of_registry(listed.name));
    let mut others: Vec<_> = profiles.map(|profile| outside_choice(&profile, env)).collect();
    others.sort_by_key(|choice| choice.problem.is_some());
    choices.extend(others);
    Ok(choices)
}

impl Handle<ListAgents> for Context {
    async fn handle(&self, params: ListAgents) -> Result<Page<AgentChoice>> {
        let origin = self.origin_at(params.location)?;
        let library = library_at(&self.subjects.core, &origin)?;
        let config = self.config_for(&library)?;
        paging::by_position(blocking(move || agent_choices(&library, &config, &origin.env)).await?, &params.paging)
    }
}

impl Handle<ListSkills> for Context {
    async fn handle(&self, params: ListSkills) -> Result<Page<SkillView>> {
        let library = self.library(params.location)?;
        let (skills, warnings) = blocking(move || Ok(library.skills())).await?;
        let views = skills.into_iter().map(|skill| SkillView { name: skill.name, description: skill.description });
        Ok(Page { warnings, ..paging::by_position(views, &params.paging)? })
    }
}

impl Handle<ListEnvironments> for Context {
    async fn handle(&self, params: ListEnvironments) -> Result<Page<EnvironmentView>> {
        let config = self.config_for(&self.home_library(params.location)?)?;
        let mut views = vec![
            EnvironmentView { name: Environment::Sandbox, description: "writes only to the project".into() },
            EnvironmentView { name: Environment::Host, description: "unconfined".into() },
        ];
        if ws_sys::System::is_windows() {
            views.retain(|view| view.name == Environment::Host);
        }
        for (name, container) in config.environments.clone() {
            views.push(EnvironmentView { name: Environment::Container(name), description: container.image });
        }
        paging::by_position(views, &params.paging)
    }
}

/// The very path comes first, then files whose own name starts with the query, and shorter paths before longer ones.
fn matching_files(folder: &Path, query: &str) -> Vec<FileView> {
    let wanted = query.to_lowercase();
    let mut paths: Vec<_> = ws_agent::files::paths::files_in(folder).take(MAX_SEARCHED_FILES).collect();
    paths.retain(|path| path.to_lowercase().contains(&wanted));
    paths.sort_by_cached_key(|path| {
        let name = path.rsplit('/').next().unwrap_or_default().to_lowercase();
        (path != query, !name.starts_with(&wanted), path.len(), path.clone())
    });
    paths.into_iter().map(|path| FileView { path }).collect()
}

impl Handle<SearchFiles> for Context {
    async fn handle(&self, params: SearchFiles) -> Result<Page<FileView>> {
        let folder = self.library(params.location)?.place.cwd;
        paging::by_position(blocking(move || Ok(matching_files(&folder, &params.query))).await?, &params.paging)
    }
}
