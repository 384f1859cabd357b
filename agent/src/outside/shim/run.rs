//! The shim's own process: it relays a tool's command to a terminal, and for anything else becomes the real shell.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use ws_pty::relay::Hello;
use ws_sys::paths::Canonical;
use ws_sys::processes;

use super::{AGENT, BEFORE, CONFINED, DOOR, EarlierValues, IN_PANE, NO_EDITORS, NO_PAGERS, SHELL};
use crate::outside::homes::FOR_THE_AGENT_ALONE;
use crate::outside::recipes::{ToolCommand, recipe};

/// How long the command of an agent in the sandbox waits for a server that is starting again.
const SERVER_PATIENCE: Duration = Duration::from_secs(30);
const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// A call of the shell that runs a tool's command.
struct ToolCall<'a> {
    door: PathBuf,
    /// These are the shell's options, which come before the script.
    options: &'a [OsString],
    script: &'a OsString,
    tool_command: ToolCommand,
}

/// Runs as the shell called `name`. Whatever it does not know for a tool's command, it runs untouched.
pub fn run(name: &str, arguments: Vec<OsString>) -> Result<()> {
    let mut shell = real_shell(name)?;
    if let Some(call) = ToolCall::recognise(&arguments) {
        call.relay(name)?;
        restore_variables(&mut shell);
    }
    shell.env(IN_PANE, "1").args(arguments);
    Err(processes::replace_with(&mut shell)).with_context(|| format!("cannot run {name}"))
}

impl<'a> ToolCall<'a> {
    fn recognise(arguments: &'a [OsString]) -> Option<Self> {
        let (script, options) = arguments.split_last()?;
        let is_plain = |option: &OsString| ["-c", "-l", "-lc"].iter().any(|plain| option == plain);
        if options.is_empty() || !options.iter().all(is_plain) {
            return None;
        }
        let recipe = recipe(&std::env::var(AGENT).ok()?)?;
        let tool_command = (recipe.recognise)(script.to_str()?)?;
        Some(Self { door: std::env::var_os(DOOR)?.into(), options, script, tool_command })
    }

    /// Runs the command on a terminal of the server's, and ends this process with it.
    ///
    /// It returns `Ok` only where the server cannot be reached, and the command may run without it.
    fn relay(self, shell_name: &str) -> Result<()> {
        let ToolCommand { command, script: script_with_input, call } = self.tool_command;
        let hello = Hello { command, call, has_terminal: std::io::stdin().is_terminal(), wish: None };
        with_patience(|| {
            let mut shell = real_shell(shell_name)?;
            restore_variables(&mut shell);
            shell.args(self.options).envs(NO_PAGERS.iter().copied());
            for (name, value) in NO_EDITORS {
                if std::env::var_os(name).is_none() {
                    shell.env(name, value);
                }
            }
            Ok(ws_pty::shim::run(&self.door, &hello, |takes_input| {
                shell.arg(if takes_input { script_with_input.as_ref() } else { self.script.as_os_str() });
                shell
            })?)
        })?;
        Ok(())
    }
}

/// Calls at the door. On the host, it gives `None` if no server answers.
///
/// In the sandbox, nothing runs that the server has not had the chance to ask about, so there it waits and then fails.
pub fn with_patience<T>(mut call: impl FnMut() -> Result<T>) -> Result<Option<T>> {
    let began = Instant::now();
    loop {
        let error = match call() {
            Ok(answer) => return Ok(Some(answer)),
            Err(error) => error,
        };
        if !is_confined() {
            return Ok(None);
        }
        if began.elapsed() >= SERVER_PATIENCE {
            return Err(error.context("not run, since ws's server does not answer"));
        }
        std::thread::sleep(RETRY_PAUSE);
    }
}

fn is_confined() -> bool {
    std::env::var_os(CONFINED).is_some()
}

/// Finds the shell that would have run without the shim, and takes the shim off its `PATH`.
fn real_shell(name: &str) -> Result<Command> {
    let this_program = std::env::current_exe().and_then(|path| path.canonical()).ok();
    // A shim of another `ws` is known by the door that it lies in.
    let is_shim = |shell: &Path| {
        shell.canonical().ok() == this_program
            || shell.parent().is_some_and(|folder| folder.with_file_name("knock").exists())
    };
    let mut folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    let count_with_shims = folders.len();
    folders.retain(|folder| !(folder.ends_with(name) && is_shim(&folder.join(name))));

    let mut candidates = Vec::new();
    if let Some(named) = std::env::var_os(SHELL).map(PathBuf::from)
        && named.is_absolute()
        && named.ends_with(name)
    {
        candidates.push(named);
    }
    candidates.extend(folders.iter().map(|folder| folder.join(name)));
    candidates.push(Path::new("/bin").join(name));
    let real = candidates.into_iter().find(|shell| shell.is_file() && !is_shim(shell));
    let mut command = Command::new(real.with_context(|| format!("{name} is not installed"))?);
    if folders.len() < count_with_shims {
        command.env("PATH", std::env::join_paths(folders)?);
    }
    Ok(command)
}

/// Gives a command the variables that it would have had without the shim, and in the sandbox none of the agent's own.
fn restore_variables(command: &mut Command) {
    let earlier: EarlierValues = serde_json::from_str(&std::env::var(BEFORE).unwrap_or_default()).unwrap_or_default();
    for (name, value) in earlier {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    for name in [DOOR, AGENT, BEFORE, CONFINED] {
        command.env_remove(name);
    }
    command.env(IN_PANE, "1");
    if is_confined() {
        ws_pty::sandbox::set_apart(command, FOR_THE_AGENT_ALONE);
    }
}
