//! The process in a person's terminal that runs an outside agent's own interface, and stands between it and the server.

mod link;
mod outbox;
mod typing;

use std::cell::Cell;
use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::rc::Rc;

use anyhow::{Context, Result};
use futures_util::FutureExt;
use tokio::sync::watch;
use ws_agent::outside::watch::WatchContext;
use ws_agent::outside::{self, Recipe, Seat, SeatRequest, claude_hook, shim};
use ws_api::Env;
use ws_api::terminal::OpenSeat;
use ws_client::{Origin, Paths};
use ws_pty::Terminal;
use ws_pty::protocol::{Notice, Request};
use ws_pty::screen::Screen;
use ws_sys::signals::{self, Signal, Signals};
use ws_sys::{console, process_table, processes};

use self::link::SeatLink;
use self::outbox::Outbox;
use self::typing::Typist;
use crate::logged::Logged;

/// The first argument that makes `ws` the hook through which Claude Code's requests join the queue.
pub const HOOK: &str = "__seat-hook";
/// This variable tells the hook whose it is.
const SEAT: &str = "WS_SEAT";
/// This leaves the alternate screen, shows the cursor, and turns off reports of keys, pastes, focus and the mouse.
const PLAIN_TERMINAL: &[u8] =
    b"\x1b[<9u\x1b[?1049l\x1b[<9u\x1b[>4m\x1b[?25h\x1b[?2004;1004;1000;1002;1003;1006l\x1b[m\r\n";

/// An agent that has its place on the rail.
struct Joined {
    link: SeatLink,
    terminal: Terminal,
    recipe: &'static Recipe,
    seat: Seat,
    env: Env,
    /// The variables that send its commands through the shim.
    shim_variables: Env,
    stored_entries: u64,
}

fn paths_in(env: &Env) -> Option<Paths> {
    Some(Paths::new(PathBuf::new(), env.get("WS_STATE")?.into()))
}

async fn join(program: &Path, arguments: &[OsString]) -> Option<Joined> {
    if !std::io::stdin().is_terminal() || !std::io::stdout().is_terminal() {
        return None;
    }
    let recipe = outside::recipe(program.file_name()?.to_str()?)?;
    let arguments = arguments.iter().map(|word| word.to_string_lossy().into()).collect();
    let seat = (recipe.seat)(&SeatRequest { arguments, hook: shim::hook_command(HOOK) })?;
    let env = Origin::here().ok()?.env;
    let paths = paths_in(&env)?;
    let terminal = env.get("WS_TERMINAL")?.parse().ok()?;
    let opened = link::call_briefly(&paths, OpenSeat { terminal, name: recipe.name.into() }).await.ok()?;
    let shim_variables = shim::prepare(recipe, &opened.door, &env).unwrap_or_default();
    let terminal = paths.terminal(terminal);
    let link = SeatLink { paths, agent: opened.agent };
    Some(Joined { link, terminal, recipe, seat, env, shim_variables, stored_entries: opened.entries })
}

/// Where the agent cannot join the rail, it runs untouched.
pub async fn run(words: Vec<OsString>) -> Result<ExitCode> {
    let (program, arguments) = words.split_first().context("this mode is for ws's own use")?;
    let cannot_run = || format!("cannot run {}", program.display());
    let mut command = Command::new(program);
    let Some(joined) = join(program.as_ref(), arguments).await else {
        return Err(processes::replace_with(command.args(arguments))).with_context(cannot_run);
    };
    let Joined { link, terminal, recipe, seat, env, shim_variables, stored_entries } = joined;
    command.args(seat.arguments).args(arguments).envs(shim_variables).envs(seat.env).env(SEAT, link.agent.to_string());
    // These keys are for the agent, and must not end this process.
    let _listening = Signals::listen(&[Signal::Interrupt, Signal::Quit]);

    let (screens, screen) = watch::channel(Screen::default());
    let outbox = Rc::new(Outbox::new(link.clone(), stored_entries));
    let typist = Typist { link: &link, terminal: &terminal, recipe, screen: screen.clone(), outbox: &outbox };
    let for_reports = outbox.clone();
    let for_requests = link.clone();
    let context = WatchContext {
        env,
        screen,
        report: Box::new(move |sighting| for_reports.add(sighting)),
        ask: Rc::new(move |question| for_requests.clone().ask(question).boxed_local()),
    };
    let was_dismissed = Cell::new(false);
    let obeying_dismissal = async {
        was_dismissed.set(link.is_dismissed().await);
        if was_dismissed.get() {
            // Gemini CLI's first process passes no signal on to the one that has the screen.
            for process in process_table::descendants() {
                signals::send(process.pid, Signal::Terminate);
            }
        }
    };
    let watching = async {
        let following = follow_screen(&terminal, recipe, screens);
        tokio::join!((seat.watch)(context), outbox.keep_sending(), typist.run(), following, obeying_dismissal);
        std::future::pending().await
    };
    let mut command = tokio::process::Command::from(command);
    let status = tokio::select! {
        status = async { command.status().await } => status,
        never = watching => never,
    };
    if was_dismissed.get() {
        // Not every agent puts the terminal back when it is ended.
        console::write(PLAIN_TERMINAL).or_debug("the terminal has gone");
    }
    outbox.say_goodbye().await.or_debug("the seat is cleared when its terminal ends");
    let code = processes::exit_code(status.with_context(cannot_run)?);
    Ok(ExitCode::from(if was_dismissed.get() { 0 } else { code }))
}

/// If this prints nothing, the agent's own dialog decides.
pub async fn run_hook() -> Result<()> {
    let input = serde_json::from_reader(std::io::stdin().lock())?;
    let env = Origin::here()?.env;
    let agent = env.get(SEAT).and_then(|id| id.parse().ok());
    let (paths, agent) = paths_in(&env).zip(agent).context("this mode is for ws's own use")?;
    if let Some(question) = claude_hook::question(&input)
        && let Some(answer) = (SeatLink { paths, agent }).ask(question).await
    {
        println!("{}", claude_hook::decision(answer));
    }
    Ok(())
}

/// Tells of a change only when the window's title changes, or the input box does.
async fn follow_screen(terminal: &Terminal, recipe: &Recipe, screens: watch::Sender<Screen>) {
    let Some(mut link) = terminal.connect().await else { return };
    link.requests.send(&[Request::Watch]).await.or_debug("the keeper has gone");
    let mut input_box = Default::default();
    while let Some(notice) = link.notices.next().await {
        if let Notice::Frame(frame) = notice {
            screens.send_if_modified(|screen| {
                let has_new_title = screen.header.title != frame.header.title;
                screen.apply(frame);
                let before = std::mem::replace(&mut input_box, (recipe.input_box)(screen));
                has_new_title || before != input_box
            });
        }
    }
}
