//! `ws term`.

use anyhow::{Result, ensure};
use clap::Subcommand;
use serde_json::json;
use ws_agent::TerminalId;
use ws_mux::layout::Placement;
use ws_mux::paths::Paths;
use ws_mux::protocol::{Name, NewTerminal, Options, Origin, Request, Target};
use ws_mux::view::TerminalView;
use ws_pty::input::Input;
use ws_pty::protocol::{Actor, Request as Control};
use ws_pty::screen::Size;

use super::{Format, call, table};
use ws_tui::app::Opening;
use ws_tui::runtime;

#[derive(Subcommand)]
pub(super) enum Command {
    /// Start a command, or your shell, and print the terminal's id
    New {
        /// Without this, the terminal gets a session of its own
        #[arg(long)]
        session: Option<Name>,
        #[arg(long, value_name = "COLSxROWS", default_value_t)]
        size: Size,
        #[command(flatten)]
        format: Format,
        #[arg(trailing_var_arg = true)]
        command: Vec<String>,
    },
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
}

impl Command {
    pub async fn execute(self, paths: &Paths) -> Result<()> {
        let control = async |terminal, request| call(paths, Request::Control { terminal, request }).await;
        match self {
            Self::New { session, size, format, command } => {
                let target = match session {
                    Some(session) => Target::Existing(session),
                    None => Target::New(Origin::here()?, Options::default()),
                };
                let wanted = NewTerminal { target, argv: command, size, placement: Placement::OwnLayout, like: None };
                let terminal: TerminalView = call(paths, Request::NewTerminal(wanted)).await?;
                format.print(&terminal, || terminal.id.to_string())
            }
            Self::Ls { session, format } => {
                let terminals: Vec<TerminalView> = call(paths, Request::Terminals { session }).await?;
                format.print(&terminals, || listing(&terminals))
            }
            Self::Screen { term, history, format } => {
                let text: String = call(paths, Request::Screen { terminal: term, history }).await?;
                let lines: Vec<_> = text.lines().collect();
                format.print(&json!({"id": term, "lines": lines}), || lines.join("\n"))
            }
            Self::Send { term, text, enter } => {
                let keys = text.unwrap_or_default() + if enter { "\r" } else { "" };
                control(term, Control::Input(Input::Text(keys), Actor::Person)).await
            }
            Self::Resize { term, size } => control(term, Control::Resize(size)).await,
            Self::Interrupt { term } => control(term, Control::Interrupt(Actor::Person)).await,
            Self::Kill { term, force } => control(term, Control::Kill { force, by: Actor::Person }).await,
            Self::Attach { term } if paths.remote.is_some() => {
                call::<String>(paths, Request::Screen { terminal: term, history: false }).await?;
                runtime::run(paths, Opening::Terminal(term)).await
            }
            Self::Attach { term } => {
                ensure!(
                    paths.terminal(term).folder().exists(),
                    "no terminal is called {term}; `ws term ls` lists them"
                );
                runtime::run(paths, Opening::Terminal(term)).await
            }
        }
    }
}

pub fn listing(terminals: &[TerminalView]) -> String {
    let row = |it: &TerminalView| {
        let ending =
            it.exit_code.map(|code| format!(" {code}")).or(it.signal.map(|signal| format!(", signal {signal}")));
        let background: String = it.background.iter().map(|process| format!(", {} still runs", process.name)).collect();
        let state = format!("{}{}{background}", it.state, ending.unwrap_or_default());
        [
            it.id.to_string(),
            it.session.to_string(),
            it.agent.map_or("-".into(), |agent| agent.to_string()),
            state,
            it.command.clone(),
        ]
    };
    table(["TERM", "SESSION", "AGENT", "STATE", "COMMAND"], terminals.iter().map(row))
}
