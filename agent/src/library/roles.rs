//! Agents as files. A role can only take away from what its session may do.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
pub use ws_log::role::Role;
use ws_log::role::TOOL_NAMES;
use ws_log::settings::{Effort, Mode};

use super::other_agents::OtherAgents;
use super::{Library, Named, Source, inside, read, yaml};
use crate::safety::sandbox::expand;

pub(super) const FOLDER: &str = ".agents";
const BUILT_IN: &[(&str, &str)] = &[
    ("coder", include_str!("roles/coder.yaml")),
    ("objective", include_str!("roles/objective.yaml")),
    ("planner", include_str!("roles/planner.yaml")),
    ("researcher", include_str!("roles/researcher.yaml")),
    ("reviewer", include_str!("roles/reviewer.yaml")),
    ("tester", include_str!("roles/tester.yaml")),
];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct RoleFile {
    /// Many people write one, but the file's name is what counts.
    #[serde(rename = "name")]
    _name: String,
    extends: Option<String>,
    description: Option<String>,
    prompt: String,
    prompt_file: Option<String>,
    model: Option<String>,
    reasoning: Option<Effort>,
    mode: Option<Mode>,
    #[serde(deserialize_with = "yaml::names")]
    tools: Option<Vec<String>>,
    #[serde(deserialize_with = "yaml::names")]
    agents: Option<Vec<String>>,
    #[serde(deserialize_with = "yaml::names")]
    mcp: Option<Vec<String>>,
}

impl RoleFile {
    /// The role that this file makes of the one that it extends.
    fn over(self, base: Role) -> Role {
        let mut mcp = self.mcp.or(base.mcp);
        // A limit on tools leaves out those of MCP servers too, unless they are named.
        if mcp.is_none() && self.tools.is_some() {
            mcp = Some(Vec::new());
        }
        Role {
            name: base.name,
            description: self.description.unwrap_or(base.description),
            prompt: format!("{}\n\n{}", base.prompt, self.prompt.trim()).trim().into(),
            model: self.model.or(base.model),
            reasoning: self.reasoning.or(base.reasoning),
            mode: self.mode.or(base.mode),
            tools: self.tools.or(base.tools),
            agents: self.agents.or(base.agents),
            mcp,
        }
    }
}

/// A role that can be asked for by name.
enum Definition {
    /// It is in `ws`'s own form, and is read when it is wanted.
    File(Named),
    /// It was written for another agent, and extends no other.
    Whole(Role),
}

impl Definition {
    fn name(&self) -> &str {
        match self {
            Self::File(named) => &named.name,
            Self::Whole(role) => &role.name,
        }
    }
}

impl Library {
    /// The project's come first, then the person's, those of plugins, and those that are built in.
    fn role_definitions(&self) -> Vec<Definition> {
        let mut own_folders = vec![self.config.join("agents")];
        own_folders.extend(self.in_home(FOLDER));
        let mut files = self.definitions(FOLDER, &own_folders, BUILT_IN);
        let whole = |others: OtherAgents| others.agents.into_iter().map(|agent| Definition::Whole(agent.role));
        let mut all = Vec::new();
        all.extend(files.extract_if(.., |file| matches!(file.source, Source::Project(_))).map(Definition::File));
        all.extend(whole(self.projects_other_agents()));
        all.extend(files.extract_if(.., |file| matches!(file.source, Source::Person(_))).map(Definition::File));
        all.extend(whole(self.persons_other_agents()));
        all.extend(files.into_iter().map(Definition::File));
        all
    }

    pub fn role_names(&self) -> BTreeSet<String> {
        self.role_definitions().iter().map(|role| role.name().into()).collect()
    }

    /// Every role by its name, or what is wrong with it.
    pub fn roles(&self) -> BTreeMap<String, Result<Role>> {
        let all = self.role_definitions();
        let mut roles = BTreeMap::new();
        for (position, definition) in all.iter().enumerate() {
            roles.entry(definition.name().into()).or_insert_with(|| self.role_at(&all, position));
        }
        roles
    }

    /// Returns `None` when no file has that name. A plugin's agent is also found without the plugin's name.
    pub fn role(&self, name: &str) -> Result<Option<Role>> {
        let all = self.role_definitions();
        let name = name.trim().to_lowercase();
        let ending = format!(":{name}");
        let exact = all.iter().position(|role| role.name() == name);
        let position = exact.or_else(|| all.iter().position(|role| role.name().ends_with(&ending)));
        position.map(|position| self.role_at(&all, position)).transpose()
    }

    fn role_at(&self, all: &[Definition], mut position: usize) -> Result<Role> {
        let name = all[position].name().to_owned();
        let mut role = Role::default();
        let mut visited: Vec<usize> = Vec::new();
        let mut files = Vec::new();
        loop {
            let Named { name: own, source } = match &all[position] {
                Definition::File(named) => named,
                Definition::Whole(whole) => {
                    role = whole.clone();
                    break;
                }
            };
            if visited.contains(&position) {
                let names: Vec<_> = visited.iter().map(|earlier| all[*earlier].name()).collect();
                bail!("agents extend each other in a cycle: {} → {own}", names.join(" → "));
            }
            visited.push(position);
            let file = self.load_role(own, source)?;
            let base = file.extends.as_ref().map(|base| base.trim().to_lowercase());
            files.push(file);
            let Some(base) = base else { break };
            // A file that extends its own name means the one that it hides.
            let first = if base == *own { position + 1 } else { 0 };
            position = (first..all.len())
                .find(|other| all[*other].name() == base)
                .with_context(|| format!("the agent {own} extends {base:?}, and no other agent is called that"))?;
        }
        for file in files.into_iter().rev() {
            role = file.over(role);
        }
        Ok(Role { name, ..role })
    }

    fn load_role(&self, name: &str, source: &Source) -> Result<RoleFile> {
        let (path, text) = match source {
            Source::BuiltIn(text) => return yaml::parse(name, text),
            Source::Person(path) => (path.clone(), read(path)?.unwrap_or_default()),
            Source::Project(path) => {
                let text =
                    self.project_file(path)?.with_context(|| format!("{} leads out of the project", path.display()))?;
                if self.role_needs_trust(path, &text) {
                    self.trust.require(path, &text)?;
                }
                (self.place.home_project().unwrap_or(Path::new("")).join(path), text)
            }
        };
        let mut file: RoleFile = yaml::parse(&path.display().to_string(), &text)?;
        for tool in file.tools.iter().flatten() {
            ensure!(
                TOOL_NAMES.contains(&tool.as_str()),
                "{}: tools: {tool:?} is not one of {}",
                path.display(),
                TOOL_NAMES.join(", ")
            );
        }
        if let Some(prompt) = self.prompt_path(&path, &file) {
            let missing = || format!("{}: prompt_file: {} does not exist", path.display(), prompt.display());
            file.prompt = format!("{}\n\n{}", read(&prompt)?.with_context(missing)?.trim(), file.prompt);
        }
        Ok(file)
    }

    fn prompt_path(&self, path: &Path, file: &RoleFile) -> Option<PathBuf> {
        Some(expand(file.prompt_file.as_ref()?, self.home.as_deref(), path.parent()?))
    }

    /// Whether a project's file picks a provider, turns on servers or reads from outside.
    pub(super) fn role_needs_trust(&self, name: &Path, text: &str) -> bool {
        let Ok(file) = yaml::parse::<RoleFile>("", text) else { return false };
        let Some(root) = self.place.home_project() else { return false };
        let reads_outside = self
            .prompt_path(&root.join(name), &file)
            .is_some_and(|prompt| prompt.exists() && inside(&prompt, root).is_none());
        file.model.is_some() || file.mcp.is_some_and(|servers| !servers.is_empty()) || reads_outside
    }
}
