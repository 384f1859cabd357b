//! Putting the shim in the place of an agent's shell, and what the shim makes of its arguments.
//!
//! The shim is `ws` itself, through a link that has a shell's name.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use ws_pty::relay::Hello;

use super::belongings::FOR_THE_AGENT_ALONE;
use super::{Recipe, recipe};
use crate::safety::sandbox::Env;

pub const SHELLS: &[&str] = &["bash", "zsh", "sh", "dash"];
const DOOR: &str = "WS_DOOR";
const AGENT: &str = "WS_AGENT";
const SHELL: &str = "WS_SHELL";
/// What the route's variables were before, as JSON.
const BEFORE: &str = "WS_BEFORE";
/// Set for an agent in the sandbox.
const CONFINED: &str = "WS_CONFINED";
/// How long such an agent's command waits for a server that is starting again.
const SERVER_PATIENCE: Duration = Duration::from_secs(30);
/// Keeps a command's own shells from coming through the shim again.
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

pub struct Route<'a> {
    door: &'a Path,
    pub(super) env: &'a Env,
}

impl Route<'_> {
    /// A folder that holds only the shim, under this name.
    pub(super) fn folder(&self, name: &str) -> String {
        self.door.join(name).display().to_string()
    }

    /// Stands in for the first of `variables` that names one of `able`, or else for bash.
    pub(super) fn shell(&self, variables: &[&str], able: &[&str]) -> [(&'static str, String); 2] {
        let named =
            |real: &String| able.iter().find(|name| Path::new(real).ends_with(name)).map(|name| (*name, real.clone()));
        let found = variables.iter().filter_map(|name| self.env.get(*name)).find_map(named);
        let (name, real) = found.unwrap_or(("bash", "bash".into()));
        [(SHELL, real), ("SHELL", format!("{}/{name}", self.folder(name)))]
    }

    /// Has every bash and zsh that starts with `CODEX_TOOL_CALL_ID` set become the shim.
    pub(super) fn start_up_files(&self) -> Vec<(&'static str, String)> {
        let own = |name: &str| self.env.get(name).cloned().unwrap_or_default();
        vec![
            ("WS_BASH_ENV", own("BASH_ENV")),
            ("WS_ZDOTDIR", own("ZDOTDIR")),
            ("BASH_ENV", self.folder(".zshenv")),
            ("ZDOTDIR", self.door.display().to_string()),
        ]
    }
}

/// Fills the folder of a door, and gives the variables to start the agent with.
pub fn prepare(recipe: &Recipe, door: &Path, env: &Env) -> Result<Env> {
    for name in SHELLS {
        let link = door.join(name).join(name);
        std::fs::create_dir_all(door.join(name))?;
        _ = std::fs::remove_file(&link);
        std::os::unix::fs::symlink(ws_pty::installed_executable()?, link)?;
    }
    ws_pty::write_atomically(&door.join(".zshenv"), include_bytes!("start_up.sh"))?;
    let routed = (recipe.route)(&Route { door, env });
    let before: Vec<_> =
        routed.iter().filter(|(name, _)| *name != "PATH").map(|(name, _)| (name, env.get(*name))).collect();
    let own =
        [(DOOR, door.display().to_string()), (AGENT, recipe.name.into()), (BEFORE, serde_json::to_string(&before)?)];
    Ok(routed.into_iter().chain(own).map(|(name, value)| (name.into(), value)).collect())
}

/// For an agent in the sandbox: the variables that have its commands go without those that are its `own`.
pub(super) fn set_commands_apart(routed: &Env, own: &Env, for_commands: &Env) -> Result<Env> {
    let Some(before) = routed.get(BEFORE) else { return Ok(Env::new()) };
    let mut before: Vec<(&str, Option<String>)> = serde_json::from_str(before)?;
    before.extend(own.keys().map(|name| (name.as_str(), for_commands.get(name).cloned())));
    Ok(Env::from([(BEFORE.into(), serde_json::to_string(&before)?), (CONFINED.into(), "1".into())]))
}

/// The shell that would have run without the shim, in the environment that it would have had.
fn real_shell(name: &str) -> Result<Command> {
    let own = std::env::current_exe().and_then(|path| path.canonicalize()).ok();
    let is_shim = |path: &PathBuf| {
        path.canonicalize().ok() == own || path.parent().is_some_and(|it| it.with_file_name("knock").exists())
    };
    let mut path: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    let length = path.len();
    path.retain(|folder| !(folder.ends_with(name) && is_shim(&folder.join(name))));
    let named = std::env::var_os(SHELL).map(PathBuf::from).filter(|shell| shell.is_absolute() && shell.ends_with(name));
    let searched = path.iter().map(PathBuf::as_path).chain([Path::new("/bin")]).map(|folder| folder.join(name));
    let real = named.into_iter().chain(searched).find(|shell| shell.is_file() && !is_shim(shell));
    let mut command = Command::new(real.with_context(|| format!("{name} is not installed"))?);
    if path.len() < length {
        command.env("PATH", std::env::join_paths(path)?);
    }
    Ok(command)
}

fn restore(command: &mut Command) {
    let before: Vec<(String, Option<String>)> =
        std::env::var(BEFORE).ok().and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
    for (name, value) in before.into_iter().chain([DOOR, AGENT, BEFORE, CONFINED].map(|name| (name.into(), None))) {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command.env(IN_PANE, "1");
    if std::env::var_os(CONFINED).is_some() {
        ws_pty::sandbox::set_apart(command, FOR_THE_AGENT_ALONE);
    }
}

/// Runs as the shell called `name`. Whatever it does not know for a tool's command, it runs untouched.
pub fn run(name: &str, arguments: Vec<OsString>) -> Result<()> {
    let mut command = real_shell(name)?;
    let recognised = || {
        let [options @ .., script] = &arguments[..] else { return None };
        let is_plain = |option: &OsString| ["-c", "-l", "-lc"].map(OsString::from).contains(option);
        let form = (recipe(&std::env::var(AGENT).ok()?)?.recognise)(script.to_str()?)?;
        let door = std::env::var_os(DOOR).filter(|_| !options.is_empty() && options.iter().all(is_plain))?;
        Some((PathBuf::from(door), options, script, form))
    };
    if let Some((door, options, script, form)) = recognised() {
        restore(&mut command);
        let hello = Hello { command: form.command, call: form.call, wish: None };
        let began = Instant::now();
        loop {
            let mut on_terminal = real_shell(name)?;
            restore(&mut on_terminal);
            let unset = NO_EDITORS.iter().filter(|(name, _)| std::env::var_os(name).is_none());
            on_terminal.args(options).envs(NO_PAGERS.iter().chain(unset).copied());
            let unreached = ws_pty::shim::run(&door, &hello, |takes_input| {
                on_terminal.arg(if takes_input { form.script.as_ref() } else { script.as_os_str() });
                on_terminal
            });
            // In the sandbox, nothing runs that the server has not had the chance to ask about.
            match unreached.err().filter(|_| std::env::var_os(CONFINED).is_some()) {
                Some(_) if began.elapsed() < SERVER_PATIENCE => std::thread::sleep(Duration::from_millis(100)),
                Some(error) => return Err(error).context("not run, since ws's server does not answer"),
                None => break,
            }
        }
    }
    Err(command.env(IN_PANE, "1").args(arguments).exec()).with_context(|| format!("cannot run {name}"))
}
