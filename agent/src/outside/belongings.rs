//! What a confined agent takes along: its login, its settings, its variables and the addresses of its model.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;
use serde_json::{Map, Value};
use ws_pty::sandbox::Target;

use super::{Home, Profile};
use crate::mcp::{Definition, Transport};
use crate::safety::sandbox::network::{matches, target_of, urls_in};
use crate::safety::sandbox::{Access, Confinement, Env};
use crate::{files, library};

/// Where the sandbox shows an agent's login and its settings, which can hold keys. Its commands cannot open what is here.
pub(super) const FOR_THE_AGENT_ALONE: &str = "/run/ws";
/// How far before a URL its key can stand.
const KEY_BYTES: usize = 24;
const SCRIPT_ENDINGS: &[&str] = &["js", "mjs", "cjs", "ts", "py", "sh", "rb", "jar"];

/// How an agent's own things get to it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sharing {
    Nothing,
    AtTheirOwnPaths,
    ApartFromCommands,
}

impl Home {
    /// The part of its state file that a confined agent gets.
    fn kept_state(&self, env: &Env) -> Option<Value> {
        let (name, keys) = self.state?;
        let folder = env.get(self.variable).filter(|path| !path.is_empty()).or(env.get("HOME"))?;
        let mut all: Map<String, Value> = serde_json::from_slice(&fs::read(Path::new(folder).join(name)).ok()?).ok()?;
        let mut projects: Map<String, Value> =
            all.remove("projects").and_then(|it| serde_json::from_value(it).ok()).unwrap_or_default();
        projects.retain(|_, project| project["mcpServers"].as_object().is_some_and(|servers| !servers.is_empty()));
        projects
            .values_mut()
            .filter_map(Value::as_object_mut)
            .for_each(|project| project.retain(|key, _| key == "mcpServers"));
        all.retain(|key, _| keys.contains(&key.as_str()));
        all.insert("projects".into(), projects.into());
        Some(all.into())
    }
}

/// A word of a command line that names a program or a script by its whole path.
fn is_program(word: &str) -> bool {
    let path = Path::new(word);
    let is_script = path.extension().is_some_and(|ending| SCRIPT_ENDINGS.iter().any(|known| ending == *known));
    path.is_absolute()
        && path.metadata().is_ok_and(|found| found.is_file() && (is_script || found.permissions().mode() & 0o111 != 0))
}

impl Profile {
    /// The texts of the person's own settings for it, in files and in variables.
    fn settings(&self, env: &Env) -> Vec<String> {
        let mut texts = Vec::new();
        for home in self.recipe.iter().flat_map(|recipe| recipe.homes) {
            let names = home.settings.iter().filter(|name| !name.ends_with(".md"));
            texts.extend(names.filter_map(|name| library::read(&home.folder(env)?.join(name)).ok()?));
            texts.extend(home.kept_state(env).map(|state| state.to_string()));
        }
        let starts = self.recipe.map_or(&[][..], |recipe| recipe.variables);
        let variables = env.iter().filter(|(name, _)| starts.iter().any(|start| name.starts_with(start)));
        texts.extend(variables.map(|(name, value)| format!("{name}={value}")));
        texts
    }

    /// Those of the session's variables that are its own, or that its settings name.
    pub(super) fn own_variables(&self, env: &Env) -> Env {
        let settings = self.settings(env);
        let words = || settings.iter().flat_map(|text| text.split(|it: char| !it.is_alphanumeric() && it != '_'));
        let is_own = |name: &str| {
            self.recipe.is_some_and(|recipe| recipe.keys.contains(&name)) || words().any(|word| word == name)
        };
        let mut own = env.clone();
        own.retain(|name, _| !crate::safety::secrets::variables::is_channel(name) && is_own(name));
        own
    }

    /// The addresses that its settings and its MCP servers' definitions give.
    pub fn configured_addresses(&self, env: &Env, servers: &[Definition]) -> Vec<Target> {
        let mut addresses = Vec::new();
        for text in self.settings(env) {
            for url in urls_in(&text) {
                let at = url.as_ptr().addr() - text.as_ptr().addr();
                let key = text[text.floor_char_boundary(at.saturating_sub(KEY_BYTES))..at].to_lowercase();
                if key.contains("url") || key.contains("endpoint") {
                    addresses.extend(target_of(url));
                }
            }
        }
        // One that takes other makers' keys also takes their addresses.
        let beside_keys =
            self.recipe.iter().flat_map(|recipe| recipe.keys).filter_map(|key| key.strip_suffix("_API_KEY"));
        addresses.extend(beside_keys.filter_map(|maker| target_of(env.get(&format!("{maker}_BASE_URL"))?)));
        for server in servers {
            if let Transport::Http { url, .. } = &server.transport {
                addresses.extend(target_of(url));
            }
        }
        addresses
    }

    /// Whether its own process may connect there unasked.
    pub fn may_reach(&self, target: &Target, env: &Env, servers: &[Definition]) -> bool {
        self.recipe.is_some_and(|recipe| recipe.hosts.iter().any(|host| matches(host, target)))
            || self.configured_addresses(env, servers).contains(target)
    }

    pub fn can_do_without(&self, target: &Target) -> bool {
        self.recipe.is_some_and(|recipe| recipe.unneeded_hosts.iter().any(|host| matches(host, target)))
    }

    /// Shows its own program, and those of its MCP servers and hooks.
    pub(super) fn show_programs(&self, confinement: &mut Confinement, env: &Env, servers: &[Definition]) {
        confinement.show_program(&self.config.acp[0]);
        let settings = self.settings(env);
        let mut words: Vec<&str> = settings.iter().flat_map(|text| text.split(['"', '\'', ' ', '\\'])).collect();
        words.extend(self.config.acp.iter().map(String::as_str));
        for server in servers {
            if let Transport::Stdio { command, args, .. } = &server.transport {
                words.extend([command].into_iter().chain(args).map(String::as_str));
            }
        }
        for program in words.into_iter().filter(|word| is_program(word)) {
            confinement.show_program_or_script(Path::new(program));
        }
    }

    /// Gives the agent private folders, so that it cannot leave settings that would later run outside. Gives the
    /// variables that lead there.
    pub(super) fn move_in(
        &self,
        confinement: &mut Confinement,
        home: &Path,
        env: &Env,
        sharing: Sharing,
    ) -> Result<Env> {
        fs::create_dir_all(home)?;
        confinement.grant(home, Access::Write);
        let mut variables = Env::new();
        // Nothing says where any other agent keeps its things, so it gets a whole home folder.
        if let Some(persons) =
            env.get("HOME").and_then(|it| Path::new(it).canonicalize().ok()).filter(|_| self.recipe.is_none())
        {
            if sharing == Sharing::ApartFromCommands && confinement.access(&persons) == Access::Hidden {
                confinement.stand_in(persons, home.into(), Access::Write);
            } else {
                variables.insert("HOME".into(), home.display().to_string());
            }
        }
        for own in self.recipe.iter().flat_map(|recipe| recipe.homes) {
            let private = home.join(own.variable.to_lowercase());
            variables.insert(own.variable.into(), private.display().to_string());
            files::make_folder(&private)?;
            let Some(real) = own.folder(env).filter(|_| sharing != Sharing::Nothing) else { continue };
            let logins = own.logins.iter().map(|name| (*name, real.join(name), Access::Write));
            let mut shared: Vec<_> =
                logins.chain(own.settings.iter().map(|name| (*name, real.join(name), Access::Read))).collect();
            if let Some(((name, _), state)) = own.state.zip(own.kept_state(env)) {
                let copy = home.with_file_name(name);
                ws_pty::write_atomically(&copy, state.to_string().as_bytes())?;
                shared.push((name, copy, Access::Write));
            }
            let apart = Path::new(FOR_THE_AGENT_ALONE).join(own.variable);
            let mut links = Vec::new();
            if sharing == Sharing::ApartFromCommands {
                // Also for a login that the agent only makes in here.
                let unshared = home.with_file_name("apart").join(own.variable);
                files::make_folder(&unshared)?;
                own.holding_keys.iter().try_for_each(|name| files::make_folder(&unshared.join(name)))?;
                confinement.stand_in(apart.join("own"), unshared, Access::Write);
                let last_part = |name: &str| apart.join("own").join(name.rsplit('/').next().unwrap_or(name));
                links.extend(own.logins.iter().chain(own.holding_keys).map(|name| (*name, last_part(name))));
            }
            for (name, source, access) in shared {
                let Ok(source) = source.canonicalize() else { continue };
                if sharing == Sharing::ApartFromCommands && source.is_file() {
                    confinement.stand_in(apart.join(name), source, access);
                    links.push((name, apart.join(name)));
                } else {
                    confinement.grant(&source, access);
                    links.push((name, source));
                }
            }
            for (name, target) in links {
                // A file in the link's place is the agent's own, and may be a login that it has renewed.
                let link = private.join(name);
                if link.is_symlink() || !link.exists() {
                    files::put_link(&link, &files::draft_name(), target.as_os_str().as_bytes())?;
                }
            }
        }
        Ok(variables)
    }
}
