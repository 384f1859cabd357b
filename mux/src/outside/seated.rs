//! The process in a person's terminal that runs an outside agent's own interface, and tells the server what it is doing.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::watch;
use ws_agent::outside::watch::WatchContext;
use ws_agent::outside::{self, Seat, SeatStatus, State, shim};
use ws_api::terminal::{OpenSeat, ReportSeat};
use ws_api::{Env, Method};
use ws_client::connection::{Connection, Start};
use ws_client::{Client, Origin, Paths};
use ws_log::{SessionId, TerminalId};
use ws_pty::protocol::{Notice, Request};
use ws_pty::screen::Screen;
use ws_sys::processes;
use ws_sys::signals::{Signal, Signals};

use crate::logged::Logged;

/// The agent must start, and the shell come back, whatever state the server is in.
const SERVER_PATIENCE: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_millis(500);

/// An agent that has its place on the rail.
struct Joined {
    paths: Paths,
    terminal: TerminalId,
    agent: SessionId,
    seat: Seat,
    env: Env,
    /// The variables that send its commands through the shim.
    shim_variables: Env,
}

async fn call<M: Method>(paths: &Paths, params: M) -> Result<M::Reply> {
    let asking = async {
        let connection = Connection::reach(paths, Start::Never).await?.context("no server runs")?;
        Client::over(connection, paths, "a seat")?.call(params).await
    };
    tokio::time::timeout(SERVER_PATIENCE, asking).await?
}

async fn join(program: &Path, arguments: &[OsString]) -> Option<Joined> {
    if !std::io::stdin().is_terminal() || !std::io::stdout().is_terminal() {
        return None;
    }
    let recipe = outside::recipe(program.file_name()?.to_str()?)?;
    let arguments: Vec<_> = arguments.iter().map(|word| word.to_string_lossy().into()).collect();
    let seat = (recipe.seat)(&arguments)?;
    let env = Origin::here().ok()?.env;
    let paths = Paths::new(PathBuf::new(), env.get("WS_STATE")?.into());
    let terminal = env.get("WS_TERMINAL")?.parse().ok()?;
    let opened = call(&paths, OpenSeat { terminal, name: recipe.name.into() }).await.ok()?;
    let shim_variables = shim::prepare(recipe, &opened.door, &env).unwrap_or_default();
    Some(Joined { paths, terminal, agent: opened.agent, seat, env, shim_variables })
}

/// Where the agent cannot join the rail, it runs untouched.
pub async fn run(words: Vec<OsString>) -> Result<ExitCode> {
    let (program, arguments) = words.split_first().context("this mode is for ws's own use")?;
    let cannot_run = || format!("cannot run {}", program.display());
    let mut command = Command::new(program);
    let Some(joined) = join(program.as_ref(), arguments).await else {
        return Err(processes::replace_with(command.args(arguments))).with_context(cannot_run);
    };
    let Joined { paths, terminal, agent, seat, env, shim_variables } = joined;
    command.args(seat.arguments).args(arguments).envs(seat.env).envs(shim_variables);
    // These keys are for the agent, and must not end this process.
    let _listening = Signals::listen(&[Signal::Interrupt, Signal::Quit]);

    let (screens, screen) = watch::channel(Screen::default());
    let (signs, latest_sign) = watch::channel(SeatStatus::default());
    let watching = async {
        tokio::join!(
            (seat.watch)(WatchContext { env, screen, signs }),
            report_signs(&paths, agent, latest_sign.clone()),
            follow_screen(&paths, terminal, screens),
        );
        std::future::pending().await
    };
    let mut command = tokio::process::Command::from(command);
    let status = tokio::select! {
        status = async { command.status().await } => status,
        never = watching => never,
    };
    let sign = SeatStatus { state: State::Gone, ..latest_sign.borrow().clone() };
    call(&paths, ReportSeat { agent, sign }).await.or_debug("the seat is cleared when its terminal ends");
    Ok(ExitCode::from(processes::exit_code(status.with_context(cannot_run)?)))
}

async fn report_signs(paths: &Paths, agent: SessionId, mut signs: watch::Receiver<SeatStatus>) {
    while signs.changed().await.is_ok() {
        loop {
            let sign = signs.borrow_and_update().clone();
            if call(paths, ReportSeat { agent, sign }).await.is_ok() {
                break;
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }
}

/// Wakes the watcher only when the window's title changes.
async fn follow_screen(paths: &Paths, terminal: TerminalId, screens: watch::Sender<Screen>) {
    let Some(mut link) = paths.terminal(terminal).connect().await else { return };
    link.requests.send(&[Request::Watch]).await.or_debug("the keeper has gone");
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
