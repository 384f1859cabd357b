//! Agents as files. A role can only take away from what its session may do.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
pub use ws_log::role::Role;

use super::{Library, inside, read, yaml, yaml_files};
use crate::safety::sandbox::expand;
use crate::settings::{Effort, Mode};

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
struct File {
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

#[derive(Clone, PartialEq)]
enum Source {
    /// By its path in the project.
    Project(PathBuf),
    Person(PathBuf),
    BuiltIn(&'static str),
}

impl Library {
    /// The most particular first.
    fn sources(&self) -> Vec<(String, Source)> {
        let project = self.project_yaml(FOLDER).into_iter().map(|(name, path)| (name, Source::Project(path)));
        let folders = [self.config.join("agents")].into_iter().chain(self.home.iter().map(|home| home.join(FOLDER)));
        let own = folders.flat_map(|folder| yaml_files(&folder)).map(|(name, path)| (name, Source::Person(path)));
        project
            .chain(own)
            .chain(BUILT_IN.iter().map(|(name, text)| (name.to_string(), Source::BuiltIn(text))))
            .collect()
    }

    pub fn role_names(&self) -> BTreeSet<String> {
        self.sources().into_iter().map(|(name, _)| name).collect()
    }

    /// `None` when no file has that name.
    pub fn role(&self, name: &str) -> Result<Option<Role>> {
        let (sources, name) = (self.sources(), name.trim().to_lowercase());
        let Some(mut at) = sources.iter().position(|(known, _)| *known == name) else { return Ok(None) };
        let mut chain: Vec<(usize, File)> = Vec::new();
        loop {
            let (own, source) = &sources[at];
            let cycle = || chain.iter().map(|(at, _)| format!("{} → ", sources[*at].0)).collect::<String>();
            ensure!(chain.iter().all(|(seen, _)| *seen != at), "agents extend each other in a cycle: {}{own}", cycle());
            let file = self.load(own, source)?;
            let base = file.extends.as_ref().map(|base| base.trim().to_lowercase());
            chain.push((at, file));
            let Some(base) = base else { break };
            // A file that extends its own name means the one that it hides.
            let found =
                sources.iter().enumerate().position(|(index, (name, _))| *name == base && (base != *own || index > at));
            at = found
                .with_context(|| format!("the agent {own} extends {base:?}, and no other agent is called that"))?;
        }
        let inherit = |base: Role, (_, file): (usize, File)| Role {
            description: file.description.unwrap_or(base.description),
            prompt: format!("{}\n\n{}", base.prompt, file.prompt.trim()).trim().into(),
            model: file.model.or(base.model),
            reasoning: file.reasoning.or(base.reasoning),
            mode: file.mode.or(base.mode),
            // A limit on tools leaves out those of MCP servers too, unless they are named.
            mcp: file.mcp.or(base.mcp).or(file.tools.as_ref().map(|_| Vec::new())),
            tools: file.tools.or(base.tools),
            agents: file.agents.or(base.agents),
            name: base.name,
        };
        Ok(Some(chain.into_iter().rev().fold(Role { name, ..Role::default() }, inherit)))
    }

    fn load(&self, name: &str, source: &Source) -> Result<File> {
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
        let mut file: File = yaml::parse(&path.display().to_string(), &text)?;
        for tool in file.tools.iter().flatten() {
            let known = crate::tools::abilities();
            ensure!(known.contains(&&**tool), "{}: tools: {tool:?} is not one of {}", path.display(), known.join(", "));
        }
        if let Some(prompt) = self.prompt_path(&path, &file) {
            let missing = || format!("{}: prompt_file: {} does not exist", path.display(), prompt.display());
            file.prompt = format!("{}\n\n{}", read(&prompt)?.with_context(missing)?.trim(), file.prompt);
        }
        Ok(file)
    }

    fn prompt_path(&self, path: &Path, file: &File) -> Option<PathBuf> {
        Some(expand(file.prompt_file.as_ref()?, self.home.as_deref(), path.parent()?))
    }

    /// Whether a project's file picks a provider, turns on servers or reads from outside.
    pub(super) fn role_needs_trust(&self, name: &Path, text: &str) -> bool {
        let (Ok(file), Some(root)) = (yaml::parse::<File>("", text), self.place.home_project()) else { return false };
        let reads_outside =
            self.prompt_path(&root.join(name), &file).is_some_and(|it| it.exists() && inside(&it, root).is_none());
        file.model.is_some() || file.mcp.is_some_and(|servers| !servers.is_empty()) || reads_outside
    }
}
