//! A confined agent's private folders, with the links in them to the person's login and settings.
//!
//! The folders are private so that the agent cannot leave settings that would later run outside.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Map, Value};
use ws_sys::files::{no_follow, write_atomically};
use ws_sys::paths;
use ws_sys::paths::Canonical;

use super::Profile;
use super::recipes::Home;
use crate::safety::Env;
use crate::safety::sandbox::{Access, Confinement};

/// Where the sandbox shows an agent's login and its settings, which can hold keys. Its commands cannot open what is here.
pub(super) const FOR_THE_AGENT_ALONE: &str = "/run/ws";

/// How the person's login and settings get to an agent.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sharing {
    Nothing,
    AtTheirOwnPaths,
    ApartFromCommands,
}

/// A file or folder of the person's that the agent gets.
struct SharedPath {
    /// The agent looks for it under this name in its folder.
    name: &'static str,
    source: PathBuf,
    access: Access,
}

/// A link in the agent's private folder.
struct Symlink {
    name: &'static str,
    target: PathBuf,
}

impl Profile {
    /// Makes the agent's private folders in `private_home`. Returns the variables that lead there.
    pub(super) fn prepare_homes(
        &self,
        confinement: &mut Confinement,
        private_home: &Path,
        env: &Env,
        sharing: Sharing,
    ) -> Result<Env> {
        fs::create_dir_all(private_home)?;
        confinement.grant(private_home, Access::Write);
        let Some(recipe) = self.recipe else { return Ok(replace_whole_home(confinement, private_home, env, sharing)) };
        let mut variables = Env::new();
        for home in recipe.homes {
            let private = home.within(private_home);
            variables.insert(home.variable.into(), private.display().to_string());
            no_follow::make_folder(&private)?;
            for Symlink { name, target } in home.share(confinement, private_home, env, sharing)? {
                // A file in the link's place is the agent's own, and may be a login that it has renewed.
                let link = private.join(name);
                if link.is_symlink() || !link.exists() {
                    no_follow::put_link(&link, &no_follow::draft_name(), paths::as_bytes(&target))?;
                }
            }
        }
        Ok(variables)
    }
}

/// Nothing says where an agent with no recipe keeps its things, so it gets a whole home folder.
fn replace_whole_home(confinement: &mut Confinement, private_home: &Path, env: &Env, sharing: Sharing) -> Env {
    let mut variables = Env::new();
    let Some(real_home) = env.get("HOME").and_then(|home| Path::new(home).canonical().ok()) else {
        return variables;
    };
    if sharing == Sharing::ApartFromCommands && confinement.access(&real_home) == Access::Hidden {
        confinement.stand_in(real_home, private_home.into(), Access::Write);
    } else {
        variables.insert("HOME".into(), private_home.display().to_string());
    }
    variables
}

/// Keeps of each project in a state file only its MCP servers, and only the projects that have any.
fn mcp_servers_by_project(projects: Option<Value>) -> Map<String, Value> {
    let mut kept = Map::new();
    let Some(Value::Object(projects)) = projects else { return kept };
    for (path, project) in projects {
        let servers = &project["mcpServers"];
        if servers.as_object().is_some_and(|servers| !servers.is_empty()) {
            kept.insert(path, serde_json::json!({"mcpServers": servers}));
        }
    }
    kept
}

impl Home {
    /// The part of its state file that a confined agent gets.
    pub(super) fn kept_state(&self, env: &Env) -> Option<Value> {
        let file = self.state.as_ref()?;
        let folder = env.get(self.variable).filter(|path| !path.is_empty()).or(env.get("HOME"))?;
        let json = fs::read(Path::new(folder).join(file.name)).ok()?;
        let mut state: Map<String, Value> = serde_json::from_slice(&json).ok()?;
        let projects = mcp_servers_by_project(state.remove("projects"));
        state.retain(|key, _| file.kept_keys.contains(&key.as_str()));
        state.insert("projects".into(), projects.into());
        Some(state.into())
    }

    /// Shows the person's login and settings in the sandbox. Returns the links by which the agent finds them.
    ///
    /// Of two links with one name, the later one counts.
    fn share(
        &self,
        confinement: &mut Confinement,
        private_home: &Path,
        env: &Env,
        sharing: Sharing,
    ) -> Result<Vec<Symlink>> {
        let mut links = Vec::new();
        if sharing == Sharing::Nothing {
            return Ok(links);
        }
        let Some(real) = self.folder(env) else { return Ok(links) };
        let shared = self.shared_paths(&real, private_home, env)?;
        let apart = Path::new(FOR_THE_AGENT_ALONE).join(self.variable);
        if sharing == Sharing::ApartFromCommands {
            // This also holds a login that the agent only makes in here.
            let unshared = private_home.with_file_name("apart").join(self.variable);
            no_follow::make_folder(&unshared)?;
            for name in self.holding_keys {
                no_follow::make_folder(&unshared.join(name))?;
            }
            confinement.stand_in(apart.join("own"), unshared, Access::Write);
            for name in self.logins.iter().chain(self.holding_keys) {
                let file_name = name.rsplit('/').next().unwrap_or(name);
                links.push(Symlink { name, target: apart.join("own").join(file_name) });
            }
        }
        for SharedPath { name, source, access } in shared {
            let Ok(source) = source.canonical() else { continue };
            if sharing == Sharing::ApartFromCommands && source.is_file() {
                confinement.stand_in(apart.join(name), source, access);
                links.push(Symlink { name, target: apart.join(name) });
            } else {
                confinement.grant(&source, access);
                links.push(Symlink { name, target: source });
            }
        }
        Ok(links)
    }

    /// Lists what the agent gets from `real`, the person's own folder. It writes the private copy of the state file.
    fn shared_paths(&self, real: &Path, private_home: &Path, env: &Env) -> Result<Vec<SharedPath>> {
        let mut shared = Vec::new();
        for name in self.logins {
            shared.push(SharedPath { name, source: real.join(name), access: Access::Write });
        }
        for name in self.settings {
            shared.push(SharedPath { name, source: real.join(name), access: Access::Read });
        }
        if let Some(file) = &self.state
            && let Some(state) = self.kept_state(env)
        {
            let copy = private_home.with_file_name(file.name);
            write_atomically(&copy, state.to_string().as_bytes())?;
            shared.push(SharedPath { name: file.name, source: copy, access: Access::Write });
        }
        Ok(shared)
    }
}
