//! Putting the shim in the place of an agent's shell.
//!
//! The shim is `ws` itself, through a link that has a shell's name.

mod run;

use std::path::Path;

use anyhow::Result;
use ws_pty::relay::Door;
use ws_sys::files;

pub use self::run::run;
pub(super) use self::run::with_patience;
use super::Recipe;
use crate::safety::Env;

pub const SHELLS: &[&str] = &["bash", "zsh", "sh", "dash"];
pub(super) const DOOR: &str = "WS_DOOR";
const AGENT: &str = "WS_AGENT";
const SHELL: &str = "WS_SHELL";
/// This variable holds [`EarlierValues`] as JSON.
const BEFORE: &str = "WS_BEFORE";
/// This variable is set for an agent in the sandbox.
const CONFINED: &str = "WS_CONFINED";
/// This variable keeps a command's own shells from coming through the shim again.
pub const IN_PANE: &str = "WS_IN_PANE";

/// Nobody sits at an agent's terminal to quit a pager.
pub const NO_PAGERS: &[(&str, &str)] = &[
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GH_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("SYSTEMD_PAGER", "cat"),
    ("AWS_PAGER", ""),
];
pub const NO_EDITORS: &[(&str, &str)] =
    &[("GIT_MERGE_AUTOEDIT", "no"), ("GIT_EDITOR", NO_EDITOR), ("GIT_SEQUENCE_EDITOR", NO_EDITOR)];
const NO_EDITOR: &str =
    "echo 'There is no editor here. Pass -m, or set GIT_EDITOR=true to keep the message.' >&2; false";

/// The name of each variable that the agent has and its commands do not get, with the value that they get instead.
///
/// Agents outlive an upgrade, so the form of this has to stay as it is.
type EarlierValues = Vec<(String, Option<String>)>;

/// The ways to send an agent's commands through the shim. Each returns the variables to set.
pub struct Route<'a> {
    door: &'a Path,
    pub(super) env: &'a Env,
}

impl Route<'_> {
    fn in_door(&self, name: &str) -> String {
        self.door.join(name).display().to_string()
    }

    /// Has `variable` name the shim.
    ///
    /// It stands in for the shell that `variable` or `SHELL` names, if that is one of `usable`, and otherwise for bash.
    pub(super) fn replace_shell(&self, variable: &'static str, usable: &[&str]) -> Vec<(&'static str, String)> {
        let mut name = "bash";
        let mut real = "bash";
        for path in [variable, "SHELL"].iter().filter_map(|variable| self.env.get(*variable)) {
            if let Some(found) = usable.iter().find(|name| Path::new(path).ends_with(name)) {
                name = found;
                real = path;
                break;
            }
        }
        vec![(SHELL, real.into()), (variable, format!("{}/{name}", self.in_door(name)))]
    }

    /// Starts the `PATH` with a folder that holds only the shim, under the name of `shell`.
    pub(super) fn put_first_on_path(&self, shell: &str) -> Vec<(&'static str, String)> {
        let path = self.env.get("PATH").map_or("", String::as_str);
        vec![("PATH", format!("{}:{path}", self.in_door(shell)))]
    }

    /// Has every bash and zsh that starts with `CODEX_TOOL_CALL_ID` set become the shim.
    pub(super) fn start_up_files(&self) -> Vec<(&'static str, String)> {
        let own = |name: &str| self.env.get(name).cloned().unwrap_or_default();
        vec![
            ("WS_BASH_ENV", own("BASH_ENV")),
            ("WS_ZDOTDIR", own("ZDOTDIR")),
            ("BASH_ENV", self.in_door(".zshenv")),
            ("ZDOTDIR", self.door.display().to_string()),
        ]
    }
}

/// A line of shell with which an agent runs `ws` in the hidden mode `argument`.
pub fn hook_command(argument: &str) -> String {
    format!(r#""${DOOR}/ws" {argument}"#)
}

/// Fills the folder of a door, and returns the variables to start the agent with.
pub fn prepare(recipe: &Recipe, door: &Path, env: &Env) -> Result<Env> {
    for name in SHELLS {
        let link = door.join(name).join(name);
        std::fs::create_dir_all(door.join(name))?;
        files::remove_if_present(&link)?;
        files::symlink(Door::program(door), link)?;
    }
    files::write_atomically(&door.join(".zshenv"), include_bytes!("start_up.sh"))?;
    let mut variables = Env::new();
    let mut earlier = EarlierValues::new();
    for (name, value) in (recipe.route)(&Route { door, env }) {
        // The agent may add to its `PATH`, so the shim takes only itself out of that.
        if name != "PATH" {
            earlier.push((name.into(), env.get(name).cloned()));
        }
        variables.insert(name.into(), value);
    }
    variables.insert(DOOR.into(), door.display().to_string());
    variables.insert(AGENT.into(), recipe.name.into());
    variables.insert(BEFORE.into(), serde_json::to_string(&earlier)?);
    Ok(variables)
}

/// Returns the variables that have the commands of an agent in the sandbox go without those that are its `own`.
pub(super) fn set_commands_apart(routed: &Env, own: &Env, for_commands: &Env) -> Result<Env> {
    let Some(before) = routed.get(BEFORE) else { return Ok(Env::new()) };
    let mut before: EarlierValues = serde_json::from_str(before)?;
    before.extend(own.keys().map(|name| (name.clone(), for_commands.get(name).cloned())));
    Ok(Env::from([(BEFORE.into(), serde_json::to_string(&before)?), (CONFINED.into(), "1".into())]))
}
