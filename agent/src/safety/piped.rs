//! A program that `ws` talks to over pipes, such as a hook, a browser or a language server. It never outlives its handle.

use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use ws_pty::{Guest, UMASK};
use ws_sys::processes::{GroupGuard, exit_code, in_new_group};

use super::Env;

const TAIL_BYTES: usize = 8 << 10;
const MAX_LAST_WORDS: usize = 600;

/// What to start for an agent.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// The first word is looked up in the `PATH`, as the agent's commands see it.
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    /// These come on top of the agent's variables. What makes the sandbox gets them too, so no project may choose their names.
    pub env: Env,
    /// A confined program then cannot write in the project, although the agent's commands may.
    pub only_reads_project: bool,
}

/// The process that is started on the host for a [`Program`].
pub struct Launch {
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    pub env: Env,
    pub wrapper: Wrapper,
}

/// What stands between `ws` and the program, which decides how all of its processes are ended.
pub enum Wrapper {
    /// The program is the process itself, on the host or under Seatbelt. Its process group is killed.
    None,
    /// `ws` or bubblewrap runs it in a sandbox, and takes all of it along when it is killed or its parent ends.
    Sandbox,
    Container(Guest),
}

/// A running program. Dropping it ends the program and all that it started, and so does the end of this process.
///
/// Without a sandbox on Linux or a container, a process that has left the program's group is out of reach.
pub struct Process {
    child: Child,
    _group: Option<GroupGuard>,
    _container_remover: Option<Child>,
    _kept: Option<Box<dyn Send + Sync>>,
}

pub struct Pipes {
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    pub stderr: ChildStderr,
}

impl Process {
    pub fn spawn(launch: Launch) -> Result<(Self, Pipes)> {
        let Launch { argv, cwd, mut env, wrapper } = launch;
        let (name, arguments) = argv.split_first().context("no program was given")?;
        let search_path = env.get("PATH").map(String::as_str);
        let mut command = Command::from(ws_sys::processes::command(name, arguments, search_path, &cwd));
        if let Some(umask) = env.remove(UMASK).and_then(|text| u32::from_str_radix(&text, 8).ok()) {
            ws_sys::children::set_umask(command.as_std_mut(), umask);
        }
        command.env_clear().envs(env).current_dir(cwd).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        in_new_group(command.as_std_mut());
        ws_sys::children::make_expendable(command.as_std_mut());
        if matches!(wrapper, Wrapper::Sandbox) {
            ws_sys::confine::prepare(command.as_std_mut())?;
        }
        let mut child = command.spawn().with_context(|| format!("cannot run {name}"))?;
        let group = match wrapper {
            // Killing the group would kill the sandbox's reaper before it has ended the processes that left the group.
            Wrapper::Sandbox => None,
            Wrapper::None | Wrapper::Container(_) => Some(GroupGuard::new(child.id().context("it has ended")?)?),
        };
        let container_remover = match &wrapper {
            Wrapper::Container(guest) => Some(container_remover(guest, &command)?),
            Wrapper::None | Wrapper::Sandbox => None,
        };
        let pipes = Pipes {
            stdin: child.stdin.take().context("it has no standard input")?,
            stdout: child.stdout.take().context("it has no standard output")?,
            stderr: child.stderr.take().context("it has no standard error")?,
        };
        Ok((Self { child, _group: group, _container_remover: container_remover, _kept: None }, pipes))
    }

    /// Holds on to `value` for as long as the program may run.
    pub fn keep(&mut self, value: impl Send + Sync + 'static) {
        self._kept = Some(Box::new(value));
    }

    /// Waits for the program itself to end, and gives its status as a shell does. Safe to cancel.
    pub async fn wait(&mut self) -> Result<u8> {
        Ok(exit_code(self.child.wait().await?))
    }
}

/// Reads a program's standard error to its end, and gives the last of it as plain text.
pub async fn read_tail(mut stderr: ChildStderr) -> String {
    let mut tail = Vec::new();
    while let Ok(1..) = (&mut stderr).take(4096).read_buf(&mut tail).await {
        tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
    }
    ws_pty::packed::plain(&tail)
}

/// The end of what a program wrote, without the frames of a stack trace, which would push its message out.
pub fn last_words(stderr: &str) -> String {
    let is_frame = |line: &str| line.trim_start().starts_with("at ") && (line.starts_with(' ') || line.ends_with(')'));
    let lines: Vec<_> = stderr.lines().filter(|line| !line.trim().is_empty() && !is_frame(line)).collect();
    let text = lines.join("\n");
    text[text.ceil_char_boundary(text.len().saturating_sub(MAX_LAST_WORDS))..].trim().into()
}

/// Starts a shell that removes the container once its standard input closes. A container outlives the `engine` that ran it.
fn container_remover(guest: &Guest, engine: &Command) -> Result<Child> {
    let kill = shlex::try_join(guest.kill.iter().map(String::as_str))?;
    let remove = shlex::try_join(guest.remove.iter().map(String::as_str))?;
    let mut shell = ws_sys::shell::command(format!("read _; {kill}; {remove}"));
    let variables = engine.as_std().get_envs().filter_map(|(name, value)| Some((name, value?)));
    in_new_group(&mut shell).env_clear().envs(variables).current_dir("/");
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    Ok(Command::from(shell).spawn()?)
}
