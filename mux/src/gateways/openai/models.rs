//! What the endpoint calls a model: `PROJECT` for a project's usual agent, and `PROJECT/AGENT` for another.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use axum::http::StatusCode;
use serde_json::{Value, json};
use ws_api::project::{KnownProject, ListAgents, ListProjects};
use ws_api::{Location, Millis};
use ws_client::{Client, fingerprint};
use ws_log::clip;

use super::error::Refusal;
use crate::logged::Logged;

/// Older projects are listed with their usual agent alone, since finding the others reads their files.
const PROJECTS_WITH_AGENTS: usize = 20;

pub struct Model {
    pub name: String,
    pub folder: PathBuf,
    /// It is `None` for the one that the config names.
    pub agent: Option<String>,
    updated_at: Millis,
}

impl Model {
    fn new(name: String, project: &KnownProject, agent: Option<String>) -> Self {
        Self { name, folder: project.folder.clone(), agent, updated_at: project.updated_at }
    }

    /// It is the same for each name of one model.
    pub fn identity(&self) -> String {
        format!("{}/{}", fingerprint(&self.folder), self.agent.as_deref().unwrap_or_default())
    }

    pub fn to_json(&self) -> Value {
        json!({"id": self.name, "object": "model", "created": self.updated_at / 1000, "owned_by": "ws"})
    }
}

fn short_name(folder: &Path) -> String {
    folder.file_name().map_or("root".into(), |name| name.to_string_lossy().into_owned())
}

/// It never comes to mean another project.
fn long_name(folder: &Path) -> String {
    // The last digits of a fingerprint are those that the end of the path stirs.
    format!("{}-{}", short_name(folder), &fingerprint(folder)[10..])
}

async fn usable_agents(client: &mut Client, folder: &Path) -> Result<Vec<String>> {
    let location = Location { session: None, cwd: Some(folder.into()) };
    let agents = client.list_all(ListAgents { location, ..ListAgents::default() }).await?.items;
    Ok(agents.into_iter().filter(|agent| agent.problem.is_none()).map(|agent| agent.name).collect())
}

pub async fn list(client: &mut Client) -> Result<Vec<Model>> {
    let projects = client.list_all(ListProjects::default()).await?.items;
    let mut uses = HashMap::<String, usize>::new();
    for project in &projects {
        *uses.entry(short_name(&project.folder)).or_default() += 1;
    }
    let mut models = Vec::new();
    for (place, project) in projects.iter().enumerate() {
        let short = short_name(&project.folder);
        let name = if uses[&short] == 1 { short } else { long_name(&project.folder) };
        models.push(Model::new(name.clone(), project, None));
        if place < PROJECTS_WITH_AGENTS {
            let agents = usable_agents(client, &project.folder).await.or_debug("a project's agents are not listed");
            for agent in agents.unwrap_or_default() {
                models.push(Model::new(format!("{name}/{agent}"), project, Some(agent)));
            }
        }
    }
    Ok(models)
}

pub async fn find(client: &mut Client, name: &str) -> Result<Model, Refusal> {
    let unknown = |why: String| Refusal::new(StatusCode::NOT_FOUND, "model_not_found", why).about("model");
    let quoted = format!("{:?}", clip(name, 200));
    let (project_name, agent) = name.split_once('/').map_or((name, None), |(project, agent)| (project, Some(agent)));
    let mut projects = client.list_all(ListProjects::default()).await?.items;
    projects.retain(|it| short_name(&it.folder) == project_name || long_name(&it.folder) == project_name);
    let project = match &projects[..] {
        [only] => only,
        [] => {
            return Err(unknown(format!("no model is called {quoted}; /v1/models lists the projects that ws knows")));
        }
        several => {
            let names = several.iter().map(|it| format!("{} for {}", long_name(&it.folder), it.folder.display()));
            return Err(unknown(format!(
                "{quoted} fits several projects; use {}",
                Vec::from_iter(names).join(", or ")
            )));
        }
    };
    if let Some(agent) = agent {
        let agents = usable_agents(client, &project.folder).await?;
        if !agents.iter().any(|usable| usable == agent) {
            return Err(unknown(format!("no model is called {quoted}; that project has {}", agents.join(", "))));
        }
    }
    Ok(Model::new(name.into(), project, agent.map(Into::into)))
}
