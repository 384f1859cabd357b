//! The process of an MCP server that speaks over its standard input and output.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tracing::debug;
use ws_sys::processes::{GroupGuard, in_new_group};

use super::{Definition, Transport};
use crate::safety::piped::read_tail;

const EXIT_TIMEOUT: Duration = Duration::from_millis(500);

pub struct Process {
    child: Child,
    /// This ends all that the server has started, even if `ws` itself is killed.
    group: GroupGuard,
    stderr_tail: JoinHandle<String>,
}

impl Process {
    pub fn spawn(definition: &Definition) -> Result<Self> {
        let Definition { transport, cwd, inherited, .. } = definition;
        let Transport::Stdio { command: name, args, env } = transport else { bail!("it has no command") };
        ensure!(cwd.is_dir(), "its folder {} does not exist", cwd.display());
        let program = which::which_in(name, env.get("PATH").or(inherited.get("PATH")), cwd);
        let mut command = Command::new(program.ok().with_context(|| format!("{name} is not installed"))?);
        command.args(args).env_clear().envs(inherited).envs(env).current_dir(cwd);
        in_new_group(command.as_std_mut());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().with_context(|| format!("{name} cannot be run"))?;
        let group = GroupGuard::new(child.id().context("it has ended")?)?;
        let stderr = child.stderr.take().context("it has no pipes")?;
        Ok(Self { child, group, stderr_tail: tokio::spawn(read_tail(stderr)) })
    }

    pub fn take_pipes(&mut self) -> Result<(ChildStdout, ChildStdin)> {
        self.child.stdout.take().zip(self.child.stdin.take()).context("it has no pipes")
    }

    /// Call this once the pipes are closed, which asks the server to leave. Returns the end of its standard error.
    pub async fn end(mut self) -> String {
        if timeout(EXIT_TIMEOUT, self.child.wait()).await.is_err() {
            debug!("an MCP server did not leave by itself");
        }
        drop(self.group);
        if let Err(error) = self.child.kill().await {
            debug!(%error, "cannot kill an MCP server");
        }
        match timeout(EXIT_TIMEOUT, self.stderr_tail).await {
            Ok(Ok(tail)) => tail,
            // A process that left the group may hold the pipe open.
            Ok(Err(_)) | Err(_) => String::new(),
        }
    }
}
