//! What is particular to each agent that `ws` knows: one file, and one entry in [`RECIPES`].

mod claude;
pub mod claude_hook;
mod codex;
pub mod codex_hook;
mod gemini;
mod opencode;
mod opencode_seat;

use std::path::{Path, PathBuf};

use futures_util::future::LocalBoxFuture;
use ws_pty::screen::Screen;

use super::conversations::Storage;
use super::input_box::InputBox;
use super::shim::Route;
use super::watch::WatchContext;
use crate::safety::Env;

pub const RECIPES: &[Recipe] = &[claude::RECIPE, codex::RECIPE, opencode::RECIPE, gemini::RECIPE];

pub struct Recipe {
    /// This is also the name of the program that has the agent's own interface.
    pub name: &'static str,
    pub title: &'static str,
    /// The command line that starts it for ACP.
    pub(super) acp: &'static [&'static str],
    /// The npm package that has `acp`.
    pub(super) package: &'static str,
    /// How a person logs in.
    pub(super) login: &'static str,
    /// The variables that hold its keys.
    pub(super) keys: &'static [&'static str],
    /// How the names of its other variables start. The sandbox withholds none of these from the agent itself.
    pub(super) variables: &'static [&'static str],
    /// Where its maker's models and sign-in are.
    pub(super) hosts: &'static [&'static str],
    /// What it calls by itself and works without: telemetry, updates and catalogues. Unless they are on the list, they
    /// are refused with no question.
    pub(super) unneeded_hosts: &'static [&'static str],
    /// What in a project makes it run programs or loosen its rules: files, and folders with all below them.
    pub(super) project_files: &'static [&'static str],
    pub(super) homes: &'static [Home],
    /// Returns the variables that send its commands through the shim.
    pub(super) route: fn(&Route) -> Vec<(&'static str, String)>,
    /// Finds a tool's command in a script that the agent gave its shell. Any other script has none.
    pub(super) recognise: fn(&str) -> Option<ToolCommand>,
    /// Its usage covers the last request of a turn, and not all of them.
    pub(super) counts_last_request_only: bool,
    /// In these modes it runs commands in a sandbox of its own.
    pub sandboxed_modes: &'static [&'static str],
    /// Its sandbox cannot start inside ours, so there it runs in this mode.
    pub mode_when_confined: Option<&'static str>,
    /// Prepares its own interface to be watched. Returns `None` when these arguments do not start one.
    pub seat: fn(&SeatRequest) -> Option<Seat>,
    /// Reads the screen of its own interface.
    pub input_box: fn(&Screen) -> InputBox,
    /// With this and a conversation's id as its arguments, its own interface goes on with that conversation.
    pub resume: &'static str,
    pub(super) storage: Storage,
}

/// How a person has started an agent's own interface.
pub struct SeatRequest {
    pub arguments: Vec<String>,
    /// A line of shell that puts a request in the queue, for an agent that can run one as a hook.
    pub hook: String,
}

/// A folder in which an agent keeps its own things. A confined agent gets a private one, with links to these.
pub(super) struct Home {
    /// This variable moves the folder. Without it, the folder is at `default` in the person's home.
    pub variable: &'static str,
    pub default: &'static str,
    /// The agent renews these files, so they stay writable.
    pub logins: &'static [&'static str],
    pub settings: &'static [&'static str],
    /// The agent writes down its keys in these folders.
    pub holding_keys: &'static [&'static str],
    pub state: Option<StateFile>,
}

/// A file of JSON that mixes an agent's login and MCP servers with its history.
///
/// It lies in the person's home itself, unless the variable of its [`Home`] is set.
pub(super) struct StateFile {
    pub name: &'static str,
    /// A private copy gets only these keys.
    pub kept_keys: &'static [&'static str],
}

/// A tool's command, as the agent gave it to its shell.
#[derive(Debug, PartialEq)]
pub(super) struct ToolCommand {
    /// The command is as the model wrote it.
    pub command: String,
    /// This is run in the place of the agent's script when a person may type into it.
    pub script: String,
    /// The agent's own id for the tool call, where it tells that.
    pub call: Option<String>,
}

/// How to start an agent's own interface so that `ws` can follow it.
pub struct Seat {
    /// These go before the person's own arguments.
    pub arguments: Vec<String>,
    pub env: Vec<(&'static str, String)>,
    pub watch: Box<dyn FnOnce(WatchContext) -> LocalBoxFuture<'static, ()>>,
}

pub fn recipe(name: &str) -> Option<&'static Recipe> {
    RECIPES.iter().find(|recipe| recipe.name == name)
}

impl Home {
    const fn empty(variable: &'static str, default: &'static str) -> Self {
        Self { variable, default, logins: &[], settings: &[], holding_keys: &[], state: None }
    }

    /// Returns a confined agent's own folder.
    pub fn within(&self, private_home: &Path) -> PathBuf {
        private_home.join(self.variable.to_lowercase())
    }

    /// Returns the person's own folder.
    pub fn folder(&self, env: &Env) -> Option<PathBuf> {
        match env.get(self.variable) {
            Some(moved) if !moved.is_empty() => Some(moved.into()),
            _ => Some(Path::new(env.get("HOME")?).join(self.default)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn recognised(agent: &str, script: &str) -> Option<ToolCommand> {
        (recipe(agent).unwrap().recognise)(script)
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
            let wanted = ToolCommand { command: command.clone(), script: claude(""), call: None };
            assert_eq!(recognised("claude", &claude(" < /dev/null")), Some(wanted), "seed {seed}");
            let codex = format!("__CODEX_SNAPSHOT_OVERRIDE_0=1\n\nexec '/bin/bash' -c {quoted}");
            assert_eq!(recognised("codex", &codex).unwrap().command, command, "seed {seed}");
            let gemini = format!("_bgpids_file=/f\n(\n  trap 'jobs -p' EXIT\n{command}\n)\n__code=$?\nexit $__code");
            assert_eq!(recognised("gemini", &gemini).unwrap().command, command, "seed {seed}");
        }
    }

    #[test]
    fn housekeeping_is_not_a_command() {
        assert_eq!(recognised("claude", "{ 'eval' 'true' || :; } && env"), None);
        assert_eq!(recognised("gemini", "node server.js"), None);
    }
}
