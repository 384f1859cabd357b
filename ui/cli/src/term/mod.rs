//! `ws term`.

mod new;
mod wait;

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Subcommand, ValueEnum};
use ws_api::terminal::{
    InterruptTerminal, KillTerminal, ListTerminals, ReadTerminal, ReportFromTerminal, ReportedState, ResizeTerminal,
    SendInput, TerminalInput, TerminalView, WriteTerminal,
};
use ws_api::{Name, TerminalId};
use ws_client::Paths;
use ws_pty::protocol::{Request, Side};
use ws_pty::screen::Size;
use ws_tui::app::Opening;
use ws_tui::runtime;

use crate::rpc;
use crate::stdio::{Format, table};

#[derive(Subcommand)]
pub enum Command {
    /// Start a command, or your shell, and print the terminal's id
    New(new::New),
    /// List terminals, running and finished
    Ls {
        #[arg(long)]
        session: Option<Name>,
        #[command(flatten)]
        format: Format,
    },
    /// Print the screen as plain text, a line a row
    Screen {
        term: TerminalId,
        /// Put the earlier lines first
        #[arg(long)]
        history: bool,
        #[command(flatten)]
        format: Format,
    },
    /// Type into a terminal
    Send {
        term: TerminalId,
        #[arg(allow_hyphen_values = true, required_unless_present = "enter")]
        text: Option<String>,
        /// Press Enter afterwards
        #[arg(long)]
        enter: bool,
    },
    /// Press keys, named as in a keymap: C-c, enter, f5
    Keys {
        term: TerminalId,
        #[arg(value_name = "KEY", required = true, allow_hyphen_values = true)]
        keys: Vec<String>,
    },
    /// Wait until the command ends, or the terminal shows a text
    Wait(wait::Wait),
    /// Set a terminal's size
    Resize {
        term: TerminalId,
        #[arg(value_name = "COLSxROWS")]
        size: Size,
    },
    /// Press Ctrl+C
    Interrupt { term: TerminalId },
    /// End the command and everything it started
    Kill {
        term: TerminalId,
        /// Give them no time to clean up
        #[arg(long)]
        force: bool,
    },
    /// Fill the window with one terminal, and type into it
    Attach { term: TerminalId },
    /// Move the focus from this terminal to the pane beside it, as an editor does at its edge
    Focus { direction: Direction },
    /// Say what a program in this terminal is doing, so that it shows among the agents
    Report {
        state: State,
        /// What it has been asked to do
        #[arg(long)]
        task: Option<String>,
        /// What it has to say, such as its result
        #[arg(long)]
        answer: Option<String>,
        /// What it is called on the rail
        #[arg(long, default_value = "program")]
        name: String,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Direction {
    Left,
    Down,
    Up,
    Right,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum State {
    Working,
    Waiting,
    Idle,
    Gone,
}

impl From<State> for ReportedState {
    fn from(state: State) -> Self {
        match state {
            State::Working => Self::Working,
            State::Waiting => Self::Waiting,
            State::Idle => Self::Idle,
            State::Gone => Self::Gone,
        }
    }
}

impl Command {
    pub async fn execute(self, paths: &Paths) -> Result<ExitCode> {
        let done = match self {
            Self::New(new) => new.execute(paths).await,
            Self::Wait(wait) => return wait.execute(paths).await,
            Self::Ls { session, format } => {
                let terminals = rpc::list(paths, ListTerminals { session, ..ListTerminals::default() }).await?;
                format.print(&terminals, || listing(&terminals))
            }
            Self::Screen { term, history, format } => {
                let screen = rpc::call(paths, ReadTerminal { terminal: term, history, unwrapped: false }).await?;
                format.print(&screen, || screen.lines.join("\n"))
            }
            Self::Send { term, text, enter } => {
                rpc::perform(paths, WriteTerminal { terminal: term, text: text.unwrap_or_default(), enter }).await
            }
            Self::Keys { term, keys } => {
                let inputs = keys.into_iter().map(|key| TerminalInput { key: Some(key), ..TerminalInput::default() });
                rpc::perform(paths, SendInput { terminal: term, inputs: inputs.collect() }).await
            }
            Self::Resize { term, size } => {
                rpc::perform(paths, ResizeTerminal { terminal: term, cols: size.cols, rows: size.rows }).await
            }
            Self::Interrupt { term } => rpc::perform(paths, InterruptTerminal { terminal: term }).await,
            Self::Kill { term, force } => rpc::perform(paths, KillTerminal { terminal: term, force }).await,
            Self::Attach { term } => attach(paths, term).await,
            Self::Focus { direction } => move_focus(paths, direction).await,
            Self::Report { state, task, answer, name } => {
                let terminal = own_terminal().context("this works in a terminal of ws, which sets WS_TERMINAL")?;
                rpc::perform(paths, ReportFromTerminal { terminal, name, state: state.into(), task, answer }).await
            }
        };
        done.map(|()| ExitCode::SUCCESS)
    }
}

/// The terminal of `ws` that this process runs in.
fn own_terminal() -> Option<TerminalId> {
    std::env::var("WS_TERMINAL").ok()?.parse().ok()
}

/// The keeper knows which screen has just typed, so this needs no server.
async fn move_focus(paths: &Paths, direction: Direction) -> Result<()> {
    let terminal = own_terminal().context("this works in a terminal of ws, which sets WS_TERMINAL")?;
    let side = match direction {
        Direction::Left => Side::Left,
        Direction::Down => Side::Below,
        Direction::Up => Side::Above,
        Direction::Right => Side::Right,
    };
    paths.terminal(terminal).send(Request::Leave(side)).await.with_context(|| format!("cannot reach {terminal}"))
}

/// A terminal on this machine is reached through its keeper, so that needs no server.
async fn attach(paths: &Paths, terminal: TerminalId) -> Result<()> {
    if paths.remote.is_some() {
        // This fails if there is no such terminal.
        rpc::call(paths, ReadTerminal { terminal, history: false, unwrapped: false }).await?;
    } else {
        let is_known = paths.terminal(terminal).folder().exists();
        ensure!(is_known, "no terminal is called {terminal}; `ws term ls` lists them");
    }
    runtime::run(paths, Opening::Terminal(terminal)).await
}

pub fn listing(terminals: &[TerminalView]) -> String {
    table(["TERM", "SESSION", "AGENT", "STATE", "COMMAND"], terminals.iter().map(row))
}

fn state_in_words(terminal: &TerminalView) -> String {
    let mut state = terminal.state.to_string();
    if let Some(code) = terminal.exit_code {
        state += &format!(" {code}");
    } else if let Some(signal) = terminal.signal {
        state += &format!(", signal {signal}");
    }
    for process in &terminal.background {
        state += &format!(", {} still runs", process.name);
    }
    state
}

fn row(terminal: &TerminalView) -> [String; 5] {
    [
        terminal.id.to_string(),
        terminal.session.to_string(),
        terminal.agent.map_or("-".into(), |agent| agent.to_string()),
        state_in_words(terminal),
        terminal.command.clone(),
    ]
}
