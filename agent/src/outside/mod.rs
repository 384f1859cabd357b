//! Agents that other people make. What is particular to each is one file and one entry in [`RECIPES`].

pub mod acp;
mod belongings;
mod claude;
mod codex;
mod gemini;
mod opencode;
mod profile;
pub mod project_files;
pub mod shim;
pub mod watch;

use std::path::Path;

use futures_util::future::LocalBoxFuture;
pub use ws_log::outside::{Event, Handed, Sign, Standing, State};

pub use self::profile::{AgentConfig, Profile, Room};
use self::watch::Scene;
use crate::safety::sandbox::Env;

pub const RECIPES: &[Recipe] = &[claude::RECIPE, codex::RECIPE, opencode::RECIPE, gemini::RECIPE];

pub struct Recipe {
    /// Also the program that has its own interface.
    pub name: &'static str,
    pub title: &'static str,
    acp: &'static [&'static str],
    /// The npm package that has `acp`.
    package: &'static str,
    /// How a person logs in.
    login: &'static str,
    /// The variables that hold its keys.
    keys: &'static [&'static str],
    /// How the names of its other variables start. The sandbox withholds none of these from the agent itself.
    variables: &'static [&'static str],
    /// Where its maker's models and sign-in are.
    hosts: &'static [&'static str],
    /// What it calls by itself and works without: telemetry, updates and catalogues. Unless they are on the list, they
    /// are refused with no question.
    unneeded_hosts: &'static [&'static str],
    /// What in a project makes it run programs or loosen its rules: files, and folders with all below them.
    project_files: &'static [&'static str],
    homes: &'static [Home],
    /// Gives the variables that send its commands through the shim.
    route: fn(&shim::Route) -> Vec<(&'static str, String)>,
    /// `None` for a script that is not a tool's command.
    recognise: fn(&str) -> Option<Form>,
    /// Its usage covers the last request of a turn, and not all of them.
    counts_last_request_only: bool,
    /// Those of its modes in which it runs commands in a sandbox of its own.
    pub sandboxed_modes: &'static [&'static str],
    /// Its sandbox cannot start inside ours, so there it runs in this mode.
    pub mode_when_confined: Option<&'static str>,
    /// Prepares its own interface to be watched. `None` when these arguments do not start one.
    pub seat: fn(&[String]) -> Option<Seat>,
}

/// A folder in which an agent keeps its own things. A confined agent gets a private one, with links to these.
struct Home {
    /// Moves the folder. By default it is in the home folder, under `default`.
    variable: &'static str,
    default: &'static str,
    /// The agent renews these, so they stay writable.
    logins: &'static [&'static str],
    settings: &'static [&'static str],
    /// Folders of its own in which it writes down its keys.
    holding_keys: &'static [&'static str],
    /// A file of JSON that mixes its login and MCP servers with its history, and the keys of it that a private copy gets.
    /// It lies in the home folder itself, unless `variable` is set.
    state: Option<(&'static str, &'static [&'static str])>,
}

/// A tool's command, as the agent gave it to its shell.
#[derive(Debug, PartialEq)]
struct Form {
    /// As the model wrote it.
    command: String,
    /// What to run when a person may type into it.
    script: String,
    call: Option<String>,
}

pub struct Seat {
    /// They go before the person's own.
    pub arguments: Vec<String>,
    pub env: Vec<(&'static str, String)>,
    pub watch: Box<dyn FnOnce(Scene) -> LocalBoxFuture<'static, ()>>,
}

pub fn recipe(name: &str) -> Option<&'static Recipe> {
    RECIPES.iter().find(|recipe| recipe.name == name)
}

impl Home {
    fn folder(&self, env: &Env) -> Option<std::path::PathBuf> {
        let moved = env.get(self.variable).filter(|path| !path.is_empty()).map(Into::into);
        moved.or_else(|| Some(Path::new(env.get("HOME")?).join(self.default)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn form(agent: &str, script: &str) -> Option<(String, String)> {
        (recipe(agent).unwrap().recognise)(script).map(|form| (form.command, form.script))
    }

    #[test]
    fn each_agents_command_is_found_whatever_it_contains() {
        let pieces =
            ["echo", " ", "'", "\"", "\n", " && eval ", "\nexec '", "EXIT\n", "\n)\n__code", " < /dev/null", "é"];
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let command: String = (0..random.usize(1..9)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let quoted = format!("'{}'", command.replace('\'', r#"'"'"'"#));
            let claude =
                |input: &str| format!("source s || true && eval {quoted}{input} && pwd -P >| /tmp/claude-1-cwd");
            assert_eq!(form("claude", &claude(" < /dev/null")), Some((command.clone(), claude(""))), "seed {seed}");
            let codex = format!("__CODEX_SNAPSHOT_OVERRIDE_0=1\n\nexec '/bin/bash' -c {quoted}");
            assert_eq!(form("codex", &codex).unwrap().0, command, "seed {seed}");
            let gemini = format!("_bgpids_file=/f\n(\n  trap 'jobs -p' EXIT\n{command}\n)\n__code=$?\nexit $__code");
            assert_eq!(form("gemini", &gemini).unwrap().0, command, "seed {seed}");
        }
    }

    #[test]
    fn housekeeping_is_not_a_command() {
        assert_eq!(form("claude", "{ 'eval' 'true' || :; } && env"), None);
        assert_eq!(form("gemini", "node server.js"), None);
    }
}
