//! Reaching the `ws` of another machine: the person's own `ssh` runs it there, and no port is opened.
//!
//! On Windows, `wsl.exe` does the same for a Linux on this machine.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus, Stdio};

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use ws_api::wire::Hello;
use ws_api::{Env, VERSION};
use ws_pty::wire::{self, Lines};
use ws_sys::{System, paths, processes, shell};

use crate::config::ClientConfig;
use crate::connection::{Connection, Start};
use crate::{Origin, Paths};

/// The first argument that makes `ws` the far end.
pub const FAR_END: &str = "__remote";
/// Comes before the greeting, since a login profile may print anything.
const MARK: &str = "ws-greeting ";
const WITHOUT_PROMPTS: &[&str] = &["-T", "-o", "BatchMode=yes"];
/// The `PATH` of a command over SSH often lacks the folders that people install into.
const FIND_WS: &str = r#"sh -c 'PATH="$PATH:$HOME/.cargo/bin:$HOME/.local/bin"; exec "$0" "$@"'"#;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Host {
    #[serde(skip)]
    pub name: String,
    /// What to give to `ssh`, where that is not the name.
    ssh: Option<String>,
    /// The path of `ws` there, where a login does not find it.
    ws: Option<String>,
    /// Where new sessions start. Without it, the folder like the current one, or else the home folder.
    folder: Option<String>,
}

/// What the far end is to do. It only grows, so that any two versions get as far as comparing versions.
#[derive(Serialize, Deserialize)]
struct FarRequest {
    folder: Option<String>,
    like: PathBuf,
    /// A command line to run; without one, it connects to the server.
    arguments: Option<Vec<String>>,
    start: Start,
    is_logged_in: bool,
}

#[derive(Serialize, Deserialize)]
struct Greeting {
    server: Option<Hello>,
    origin: Origin,
}

impl FarRequest {
    fn encode(&self) -> Result<String> {
        Ok(BASE64.encode(serde_json::to_vec(self)?))
    }
}

impl Host {
    pub(crate) fn named(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    /// `NAME` or `NAME:FOLDER`. A name that is not in the config is one that `ssh` knows.
    pub fn find(paths: &Paths, text: &str) -> Result<Self> {
        let (name, folder) = text.split_once(':').map_or((text, None), |(name, folder)| (name, Some(folder.into())));
        ensure!(!name.is_empty(), "--host needs a name");
        let known = ClientConfig::load(paths)?.hosts().into_iter().find(|host| host.name.eq_ignore_ascii_case(name));
        let host = known.unwrap_or(Self { name: name.into(), ..Self::default() });
        Ok(Self { folder: folder.or(host.folder), ..host })
    }

    fn ssh(&self, flags: &[&str], arguments: Option<Vec<String>>, start: Start) -> Result<Command> {
        let here = std::env::current_dir().unwrap_or_default();
        let like = std::env::home_dir().and_then(|home| Some(here.strip_prefix(home).ok()?.into())).unwrap_or(here);
        let like = paths::with_slashes(like).into();
        let request =
            FarRequest { folder: self.folder.clone(), like, arguments, start, is_logged_in: false }.encode()?;
        let program = self.ws.as_deref().unwrap_or("ws");
        let (home, program) = program.strip_prefix("~/").map_or(("", program), |rest| ("~/", rest));
        let line = format!("{FIND_WS} {home}{} {FAR_END} {request}", shlex::try_quote(program)?);
        if let Some(mut wsl) = self.wsl() {
            wsl.args(["--cd", "~", "--exec", "sh", "-c", &line]);
            return Ok(wsl);
        }
        let mut ssh = Command::new("ssh");
        for option in ["ClearAllForwardings=yes", "RemoteCommand=none", "ConnectTimeout=10", "ServerAliveInterval=3"] {
            ssh.args(["-o", option]);
        }
        ssh.args(flags).arg("--").arg(self.destination()).arg(line);
        Ok(ssh)
    }

    fn destination(&self) -> &str {
        self.ssh.as_ref().unwrap_or(&self.name)
    }

    /// On Windows, `wsl` is the default distribution, and `wsl.NAME` another.
    fn wsl(&self) -> Option<Command> {
        let (first, distribution) = self.destination().split_once('.').unwrap_or((self.destination(), ""));
        if !System::is_windows() || first != "wsl" {
            return None;
        }
        let mut wsl = Command::new("wsl");
        if !distribution.is_empty() {
            wsl.args(["--distribution", distribution]);
        }
        Some(wsl)
    }

    fn cannot_run(&self) -> &'static str {
        if self.wsl().is_some() { "cannot run wsl" } else { "cannot run ssh" }
    }

    fn install_advice(&self) -> String {
        format!("Install ws {VERSION} there, or give its path as `ws` under [hosts.{}] in config.toml", self.name)
    }

    fn explain(&self, status: ExitStatus, complaint: &str) -> anyhow::Error {
        let name = &self.name;
        let complaint = complaint.trim().lines().last().unwrap_or("it gave no reason");
        match status.code() {
            Some(126 | 127) => anyhow!("ws is not installed on {name}. {}", self.install_advice()),
            Some(2) => anyhow!("the ws on {name} is too old. {}", self.install_advice()),
            Some(255) => {
                anyhow!("cannot reach {name}: {complaint} (`ssh {}` has to work without a prompt)", self.destination())
            }
            Some(-1) if self.wsl().is_some() => anyhow!("cannot start {name}; `wsl --list` shows what is installed"),
            _ => anyhow!("{name}: {}", complaint.trim_start_matches("ws: ")),
        }
    }

    /// Runs a command line there, for the commands that read files and not the server.
    pub fn run(&self, arguments: Vec<String>, has_terminal: bool) -> Result<ExitCode> {
        let flags = [if has_terminal { "-t" } else { "-T" }, "-o", "LogLevel=error"];
        let status = self.ssh(&flags, Some(arguments), Start::Never)?.status().context(self.cannot_run())?;
        match status.code() {
            Some(code @ (0 | 1)) => Ok(ExitCode::from(code as u8)),
            _ => Err(self.explain(status, "see above")),
        }
    }

    /// `None` when no server runs there and `start` starts none.
    pub(crate) async fn connect(&self, start: Start) -> Result<Option<Connection>> {
        self.greet(self.ssh(WITHOUT_PROMPTS, None, start)?).await
    }

    /// The same for the server, which has no variables of its own by which to find `ssh` and the person's keys.
    pub async fn connect_with(&self, start: Start, env: &Env) -> Result<Option<Connection>> {
        let mut ssh = self.ssh(WITHOUT_PROMPTS, None, start)?;
        ssh.env_clear().envs(env);
        self.greet(ssh).await
    }

    async fn greet(&self, mut ssh: Command) -> Result<Option<Connection>> {
        // In a group of its own, Ctrl+C leaves the link for the client to say so.
        processes::in_new_group(&mut ssh).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut ssh = tokio::process::Command::from(ssh);
        ssh.kill_on_drop(true);
        let mut ssh = ssh.spawn().context(self.cannot_run())?;
        let (Some(input), Some(output), Some(mut errors)) = (ssh.stdin.take(), ssh.stdout.take(), ssh.stderr.take())
        else {
            bail!("ssh has no pipes");
        };
        let complaint = tokio::spawn(async move {
            let mut bytes = Vec::new();
            (&mut errors).take(1 << 16).read_to_end(&mut bytes).await?;
            tokio::io::copy(&mut errors, &mut tokio::io::sink()).await?;
            anyhow::Ok(String::from_utf8_lossy(&bytes).into_owned())
        });
        let mut lines = Lines::new(Box::new(output) as _);
        while let Some(line) = lines.next().await {
            if let Some(json) = line.strip_prefix(MARK.as_bytes()) {
                let Greeting { server, origin } = serde_json::from_slice(json)?;
                let Some(server) = server else { return Ok(None) };
                let writer = Box::new(input);
                return Ok(Some(Connection { server, far_origin: Some(origin), lines, writer, ssh: Some(ssh) }));
            }
        }
        Err(self.explain(ssh.wait().await?, &complaint.await??))
    }
}

/// Runs on the other machine, where SSH has started `ws` with an encoded request.
pub async fn serve(encoded: &str) -> Result<()> {
    System::require_unix("being a host for another machine")?;
    let request: FarRequest = serde_json::from_slice(&BASE64.decode(encoded)?)?;
    let own = processes::installed_executable()?;
    // Keys and the PATH are set by a login, which a command over SSH is not.
    if !request.is_logged_in {
        let again = FarRequest { is_logged_in: true, ..request }.encode()?;
        let line = format!("exec {} {FAR_END} {again}", shlex::try_quote(&own.to_string_lossy())?);
        return Err(processes::replace_with(&mut shell::login_command(line))).context("cannot run the login shell");
    }
    let home = std::env::home_dir().unwrap_or("/".into());
    match &request.folder {
        Some(folder) => {
            let inside = Path::new(folder).strip_prefix("~").unwrap_or(Path::new(folder));
            std::env::set_current_dir(home.join(inside)).with_context(|| format!("cannot use the folder {folder}"))?;
        }
        // Where there is no such folder, it stays in the home folder.
        None => _ = std::env::set_current_dir(home.join(&request.like)),
    }
    if let Some(arguments) = request.arguments {
        return Err(processes::replace_with(Command::new(own).args(arguments)).into());
    }
    let connection = Connection::reach(&Paths::from_env()?, request.start).await?;
    let greeting = Greeting { server: connection.as_ref().map(|it| it.server.clone()), origin: Origin::here()? };
    let mut output = tokio::io::stdout();
    output.write_all(&[format!("\n{MARK}").into_bytes(), wire::to_line(&greeting)?].concat()).await?;
    output.flush().await?;
    let Some(Connection { mut lines, mut writer, .. }) = connection else { return Ok(()) };
    let down = async {
        while let Some(line) = lines.next().await {
            output.write_all(&line).await?;
            output.flush().await?;
        }
        anyhow::Ok(())
    };
    let mut input = tokio::io::stdin();
    tokio::select! {
        _ = down => {}
        _ = tokio::io::copy(&mut input, &mut writer) => {}
    }
    Ok(())
}
