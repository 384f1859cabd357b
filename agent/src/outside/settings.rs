//! What the person's settings for an agent tell a sandbox: the variables, addresses and programs that the agent needs.

use std::path::Path;

use ws_pty::sandbox::Target;
use ws_sys::files::is_executable;

use super::{Profile, find_program};
use crate::files::read_text;
use crate::mcp::{Definition, Transport};
use crate::safety::Env;
use crate::safety::network::{matches, target_of, urls_in};
use crate::safety::sandbox::Confinement;
use crate::safety::secrets::variables::is_channel;

/// How far before a URL its key can stand.
const KEY_BYTES: usize = 24;
const SCRIPT_ENDINGS: &[&str] = &["js", "mjs", "cjs", "ts", "py", "sh", "rb", "jar"];

/// Tells whether a word of a command line names a program or a script by its whole path.
fn is_program(word: &str) -> bool {
    let path = Path::new(word);
    let is_script = path.extension().is_some_and(|ending| SCRIPT_ENDINGS.iter().any(|known| ending == *known));
    path.is_absolute() && path.metadata().is_ok_and(|found| is_executable(&found) || (is_script && found.is_file()))
}

impl Profile {
    /// The texts of the person's own settings for it, in files and in variables.
    fn settings(&self, env: &Env) -> Vec<String> {
        let mut texts = Vec::new();
        let Some(recipe) = self.recipe else { return texts };
        for home in recipe.homes {
            let Some(folder) = home.folder(env) else { continue };
            for name in home.settings.iter().filter(|name| !name.ends_with(".md")) {
                // Some of these are folders, which have no text.
                if let Ok(Some(text)) = read_text(&folder.join(name)) {
                    texts.push(text);
                }
            }
            if let Some(state) = home.kept_state(env) {
                texts.push(state.to_string());
            }
        }
        let variables = env.iter().filter(|(name, _)| recipe.variables.iter().any(|start| name.starts_with(start)));
        texts.extend(variables.map(|(name, value)| format!("{name}={value}")));
        texts
    }

    /// Those of the session's variables that are its own, or that its settings name.
    pub(super) fn own_variables(&self, env: &Env) -> Env {
        let settings = self.settings(env);
        let words = || {
            settings
                .iter()
                .flat_map(|text| text.split(|character: char| !character.is_alphanumeric() && character != '_'))
        };
        let is_own = |name: &str| {
            self.recipe.is_some_and(|recipe| recipe.keys.contains(&name)) || words().any(|word| word == name)
        };
        let mut own = env.clone();
        own.retain(|name, _| !is_channel(name) && is_own(name));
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
        // An agent that takes other makers' keys also takes their addresses.
        for key in self.recipe.map_or(&[][..], |recipe| recipe.keys) {
            if let Some(maker) = key.strip_suffix("_API_KEY")
                && let Some(url) = env.get(&format!("{maker}_BASE_URL"))
            {
                addresses.extend(target_of(url));
            }
        }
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
        let program = find_program(&self.config.acp[0], env).unwrap_or_default();
        confinement.show_program(&program);
        let settings = self.settings(env);
        let mut words: Vec<&str> = settings.iter().flat_map(|text| text.split(['"', '\'', ' ', '\\'])).collect();
        words.push(&program);
        words.extend(self.config.acp.iter().map(String::as_str));
        for server in servers {
            if let Transport::Stdio { command, args, .. } = &server.transport {
                words.push(command);
                words.extend(args.iter().map(String::as_str));
            }
        }
        for program in words.into_iter().filter(|word| is_program(word)) {
            confinement.show_program_or_script(Path::new(program));
        }
    }
}
