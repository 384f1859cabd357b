//! Runs an outside agent's own interface in a person's terminal, and tells the server what it is doing.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Duration;

use crate::client::Client;
use crate::paths::Paths;
use crate::protocol::{Env, Origin, Request};
use anyhow::{Context, Result};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use ws_agent::outside::watch::Scene;
use ws_agent::outside::{self, Seat, Sign, State, shim};
use ws_agent::{SessionId, TerminalId};
use ws_pty::protocol::{Notice, Request as Control};
use ws_pty::screen::Screen;

/// The agent must start, and the shell come back, whatever state the server is in.
const SERVER_PATIENCE: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_millis(500);

struct Joined {
    paths: Paths,
    terminal: TerminalId,
    agent: SessionId,
    seat: Seat,
    env: Env,
    routed: Env,
}

async fn call<T: serde::de::DeserializeOwned>(paths: &Paths, request: Request) -> Result<T> {
    let asking = async { Client::connect_if_running(paths).await?.context("no server runs")?.call(request).await };
    tokio::time::timeout(SERVER_PATIENCE, asking).await?
}

async fn join(program: &Path, arguments: &[OsString]) -> Option<Joined> {
    let (recipe, env) = (outside::recipe(program.file_name()?.to_str()?)?, Origin::here().ok()?.env);
    let arguments: Vec<_> = arguments.iter().map(|word| word.to_string_lossy().into()).collect();
    let seat =
        (recipe.seat)(&arguments).filter(|_| std::io::stdin().is_terminal() && std::io::stdout().is_terminal())?;
    let (paths, terminal) =
        (Paths::new(PathBuf::new(), env.get("WS_STATE")?.into()), env.get("WS_TERMINAL")?.parse().ok()?);
    let (agent, door): (_, PathBuf) = call(&paths, Request::Seat { terminal, name: recipe.name.into() }).await.ok()?;
    let routed = shim::prepare(recipe, &door, &env).unwrap_or_default();
    Some(Joined { paths, terminal, agent, seat, env, routed })
}

/// Where it cannot join the rail, it runs untouched.
pub async fn run(words: Vec<OsString>) -> Result<ExitCode> {
    let (program, arguments) = words.split_first().context("this mode is for ws's own use")?;
    let (mut command, cannot_run) = (Command::new(program), || format!("cannot run {}", program.display()));
    let Some(Joined { paths, terminal, agent, seat, env, routed }) = join(program.as_ref(), arguments).await else {
        return Err(command.args(arguments).exec()).with_context(cannot_run);
    };
    command.args(seat.arguments).args(arguments).envs(seat.env).envs(routed);
    // These keys are for the agent.
    let _heard = [SignalKind::interrupt(), SignalKind::quit()].map(signal);
    let ((screens, screen), (signs, mut sign)) = (watch::channel(Screen::default()), watch::channel(Sign::default()));
    let last = sign.clone();
    let report = async {
        while sign.changed().await.is_ok() {
            while call::<()>(&paths, Request::Observe { agent, sign: { sign.borrow_and_update().clone() } })
                .await
                .is_err()
            {
                tokio::time::sleep(RETRY_PAUSE).await;
            }
        }
    };
    let watching = async {
        tokio::join!((seat.watch)(Scene { env, screen, signs }), report, follow_screen(&paths, terminal, screens));
        std::future::pending().await
    };
    let mut command = tokio::process::Command::from(command);
    let status = tokio::select! {
        status = async { command.status().await } => status,
        never = watching => never,
    };
    let sign = Sign { state: State::Gone, ..last.borrow().clone() };
    _ = call::<()>(&paths, Request::Observe { agent, sign }).await;
    let status = status.with_context(cannot_run)?;
    Ok(ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8))
}

async fn follow_screen(paths: &Paths, terminal: TerminalId, screens: watch::Sender<Screen>) {
    let Some(mut link) = paths.terminal(terminal).connect().await else { return };
    _ = link.requests.send(&[Control::Watch]).await;
    while let Some(notice) = link.notices.next().await {
        if let Notice::Frame(frame) = notice {
            screens.send_if_modified(|screen| {
                let has_new_title = screen.header.title != frame.header.title;
                screen.apply(frame);
                has_new_title
            });
        }
    }
}
