//! Starting, reading and steering terminals.

mod input;
mod internal;
mod view;

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::input::{SendInput, TerminalInput};
pub use self::internal::{
    AskForSeat, AwaitDismissal, ChangeLayout, GetScrollback, KeeperNews, NextSeatMessage, OpenSeat, RelayToKeeper,
    Relayed, ReportSeat, Scrollback, Seat, SeatAnswer, SeatMessage,
};
pub use self::view::{Process, Purpose, TerminalState, TerminalView, VIEW_ONLY};
use crate::layout::Placement;
use crate::{Name, Paging, Target, TerminalId};

/// Runs a line in the person's shell, in the session's folder and outside its sandbox, as `!cmd` does. It replies once
/// the command has started.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunShell {
    pub session: Target,
    /// The line to run.
    pub command: String,
    /// Keep the output from the agent, as `!!cmd` does.
    #[serde(default)]
    pub private: bool,
}

/// Lists terminals, running and finished, oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListTerminals {
    /// Only this session's.
    pub session: Option<Name>,
    #[serde(flatten)]
    pub paging: Paging,
}

/// Starts a program, or the person's shell, in a pane of its own and outside the sandbox.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CreateTerminal {
    pub session: Target,
    /// The program and its arguments. Without them, the person's shell.
    #[serde(default)]
    pub argv: Vec<String>,
    /// From 2 to 1,000. Without it, 120.
    pub cols: Option<u16>,
    /// From 1 to 500. Without it, 40.
    pub rows: Option<u16>,
    /// Without it, in a layout of its own.
    pub placement: Option<Placement>,
    /// Start in the folder that this terminal is in, and not in the session's.
    pub cwd_of: Option<TerminalId>,
    /// Start in this folder, whatever `cwd_of` says. A relative path begins at the connection's folder.
    pub cwd: Option<PathBuf>,
    /// What it is called, in place of its command.
    pub name: Option<String>,
}

/// Says what a program in a person's terminal is doing. It shows among the session's agents until it has gone.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReportFromTerminal {
    /// The program finds this in the variable `WS_TERMINAL`.
    pub terminal: TerminalId,
    /// What it is called on the rail. Reports with one name are of one program.
    pub name: String,
    pub state: ReportedState,
    /// What it has been asked to do.
    pub task: Option<String>,
    /// What it has to say, such as its result.
    pub answer: Option<String>,
}

/// What a program says that it is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReportedState {
    /// It is at work.
    Working,
    /// It needs a person, in its terminal.
    Waiting,
    /// It has done its task.
    Idle,
    /// It has ended.
    Gone,
}

/// Gives what a terminal shows, as plain text. Secrets are not masked here.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadTerminal {
    pub terminal: TerminalId,
    /// Put the earlier lines first, unwrapped.
    #[serde(default)]
    pub history: bool,
    /// Give the whole text, as `history` does, with the screen's own wrapped rows joined too.
    #[serde(default)]
    pub unwrapped: bool,
}

/// What a terminal shows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Screen")]
pub struct ScreenView {
    pub id: TerminalId,
    /// A line for each row.
    pub lines: Vec<String>,
}

/// Lists the rows that have scrolled off a terminal's screen, newest first and wrapped at its width. The rows of one line
/// stay together, so a page can pass its limit. Secrets are not masked here.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListScrollback {
    pub terminal: TerminalId,
    #[serde(flatten)]
    pub paging: Paging,
}

/// A row that has scrolled off a terminal's screen. Its fields mean what those of a row on the screen do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HistoryRow {
    pub text: String,
    pub styled: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub widths: Option<String>,
}

/// Types into a terminal.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WriteTerminal {
    pub terminal: TerminalId,
    /// What to type.
    pub text: String,
    /// Press Enter afterwards.
    #[serde(default)]
    pub enter: bool,
}

/// Sets a terminal's size.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ResizeTerminal {
    pub terminal: TerminalId,
    /// From 2 to 1,000.
    pub cols: u16,
    /// From 1 to 500.
    pub rows: u16,
}

/// Names a terminal. An empty name takes its name away.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RenameTerminal {
    pub terminal: TerminalId,
    /// Its new name.
    pub name: String,
}

/// Presses Ctrl+C in a terminal.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct InterruptTerminal {
    pub terminal: TerminalId,
}

/// Ends a terminal's command and all that it started. It replies once they are gone.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KillTerminal {
    pub terminal: TerminalId,
    /// Give them no time to clean up.
    #[serde(default)]
    pub force: bool,
}

/// Waits until a terminal's command has ended.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WaitForTerminal {
    pub terminal: TerminalId,
    /// Reply after this long at the latest, with the terminal as it is then.
    pub timeout_seconds: Option<f64>,
}

/// Starts `terminal/changed`. The first one has every row, so after a lost connection, subscribe again. Looking never
/// resizes a terminal.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SubscribeToTerminal {
    pub terminal: TerminalId,
}

/// Ends a subscription to a terminal.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UnsubscribeFromTerminal {
    pub terminal: TerminalId,
}

/// The rows of a terminal's screen that have changed. A client that reads slowly misses screens in between.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TerminalChanged {
    pub terminal: TerminalId,
    pub cols: u16,
    pub rows: u16,
    /// The title that the program has set.
    pub title: String,
    /// It is null while the cursor is hidden.
    pub cursor: Option<Position>,
    pub changed_rows: Vec<ScreenRow>,
    /// This is its last screen.
    pub is_closed: bool,
}

/// A cell of a screen, counted from zero.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Position {
    pub row: u16,
    pub col: u16,
}

/// One row of a terminal's screen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ScreenRow {
    /// Counted from zero.
    pub row: u16,
    /// Plain text.
    pub text: String,
    /// The same with its colours and links, as SGR and OSC 8 sequences. It has no other escape sequence.
    pub styled: String,
    /// How many cells each code point of `text` takes, as a digit: 0, 1 or 2. It is left out where each takes one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub widths: Option<String>,
}
