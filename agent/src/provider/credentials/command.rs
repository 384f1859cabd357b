//! Running a person's command that prints a key. It runs on the host, and never starts among a project's files.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;
use ws_sys::processes::{GroupGuard, in_new_group};

use super::Env;

/// This leaves time to touch a security key, or to answer a password manager.
const TIMEOUT: Duration = Duration::from_mins(2);
const MAX_OUTPUT_BYTES: u64 = 64 << 10;

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> Result<String> {
    let mut bytes = Vec::new();
    pipe.context("it has no pipe")?.take(MAX_OUTPUT_BYTES + 1).read_to_end(&mut bytes).await?;
    ensure!(bytes.len() as u64 <= MAX_OUTPUT_BYTES, "it printed more than 64 KiB");
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Errors call the command `name`, and never quote its line or its standard output, since either may hold a key.
pub async fn output(name: &str, line: &str, env: &Env) -> Result<String> {
    let finished = tokio::time::timeout(TIMEOUT, run(line, env)).await;
    finished.ok().context("it took more than 2 minutes").flatten().with_context(|| format!("{name} failed"))
}

async fn run(line: &str, env: &Env) -> Result<String> {
    let mut command = Command::from(ws_sys::shell::command(line));
    command.env_clear().envs(env).current_dir("/").kill_on_drop(true);
    in_new_group(command.as_std_mut());
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let _group = GroupGuard::new(child.id().context("it has ended")?)?;
    let (printed, complaints) = tokio::try_join!(read(child.stdout.take()), read(child.stderr.take()))?;
    let status = child.wait().await?;
    if status.success() {
        return Ok(printed);
    }
    match complaints.lines().rfind(|line| !line.trim().is_empty()) {
        Some(last) => bail!("{status}: {}", last.trim()),
        None => bail!("{status}"),
    }
}
