//! What a keeper and those who reach it say to each other, as JSON lines.
//!
//! Keepers outlive upgrades, so this protocol only grows: new fields have defaults, and both sides skip
//! messages that they do not know.

pub mod input;
mod key_names;
pub mod screen;

use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::input::Input;
use crate::screen::{Frame, Screen, Size};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Actor {
    Person,
    Agent,
}

/// A side of a pane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Side {
    Left,
    Right,
    Above,
    Below,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Request {
    /// Send the status, now and when it changes. Sent again, it has the keeper check for waiting again.
    Follow,
    /// Send frames, now and when the screen changes.
    Watch,
    Snapshot,
    Input(Input, Actor),
    /// The size this viewer has room for, if it wants a say. The viewer who typed last decides.
    Fit(Option<Size>),
    Resize(Size),
    Palette(Palette),
    Interrupt(Actor),
    Kill {
        force: bool,
        by: Actor,
    },
    /// Name the processes of the foreground job.
    Foreground,
    /// Have the viewer who has just typed move its focus to the pane on that side.
    Leave(Side),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Notice {
    Status(Status),
    Frame(Frame),
    Snapshot(Box<Snapshot>),
    /// The program copied text just after this viewer typed.
    Clipboard(String),
    /// The names of the processes of the foreground job.
    Foreground(Vec<String>),
    /// The program asked for the focus to move on, just after this viewer typed.
    Leave(Side),
}

/// What a program is told when it asks for the terminal's colours.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Palette {
    pub foreground: [u8; 3],
    pub background: [u8; 3],
}

impl Default for Palette {
    fn default() -> Self {
        Self { foreground: [0xe5; 3], background: [0; 3] }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
}

impl std::fmt::Display for Exit {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exit {code}"),
            Self::Signal(signal) => write!(f, "signal {signal}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Waiting {
    /// A program has asked for something, and reads the answer.
    Input,
    /// A program is reading the terminal, and shows the alternate screen.
    FullScreen,
    /// An interactive shell is at its prompt.
    Prompt,
}

/// How a keeper has ended a watch mode that an agent's command went into unasked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum WatchExit {
    /// The program's key for quitting was pressed.
    Quit,
    /// That key would have reported success whatever the tests did.
    Terminated,
}

impl WatchExit {
    /// What the agent is told.
    pub fn note(self) -> &'static str {
        match self {
            Self::Quit => "It went into watch mode, so ws pressed q. Pass --watch to keep it running.",
            Self::Terminated => {
                "It went into watch mode, so ws ended it, and the exit status is not that of the tests. \
                 Pass --watchAll=false to run them once, or --watch to keep it running."
            }
        }
    }
}

/// How often a person has stepped in. What they typed is never recorded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Touches {
    pub typed: u32,
    pub interrupted: u32,
    pub killed: u32,
}

impl Touches {
    /// Says what the person has done since `then`, as in "typed into and killed".
    pub fn deeds_since(self, then: Self) -> Option<String> {
        let mut deeds = Vec::new();
        if self.typed > then.typed {
            deeds.push("typed into");
        }
        if self.interrupted > then.interrupted {
            deeds.push("interrupted");
        }
        if self.killed > then.killed {
            deeds.push("killed");
        }
        if deeds.is_empty() {
            return None;
        }
        Some(deeds.join(" and "))
    }
}

/// A process that lives on after the command that started it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Survivor {
    /// `None` in a container.
    pub pid: Option<i32>,
    /// The id by which the other commands of its sandbox know it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pid_inside: Option<i32>,
    pub name: String,
}

impl std::fmt::Display for Survivor {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.pid {
            Some(pid) => write!(f, "{} (pid {pid})", self.name),
            None => f.write_str(&self.name),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    pub waiting: Option<Waiting>,
    /// A program takes input and has asked for none, as a development server with hotkeys does.
    pub is_listening: bool,
    pub watch_exit: Option<WatchExit>,
    /// How the command ended. Its background children may live on.
    pub exit: Option<Exit>,
    pub survivors: Vec<Survivor>,
    pub touches: Touches,
    /// An agent has typed here, so a prompt is probably meant for it.
    pub agent_typed: bool,
    /// The name of the job that a person's shell runs in the foreground.
    pub job: Option<String>,
    /// How often the bell of a person's terminal has rung.
    pub bells: u32,
    /// A person's terminal shows something new since it was last in a pane on a screen.
    pub has_unseen_output: bool,
    /// The keeper has quit.
    pub closed: bool,
}

impl Status {
    /// The keeper went without seeing the command end, as in a reboot.
    pub fn is_lost(&self) -> bool {
        self.closed && self.exit.is_none()
    }

    pub fn has_ended(&self) -> bool {
        self.closed || self.exit.is_some()
    }
}

/// A terminal at one moment. This is also what a keeper saves.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Snapshot {
    pub screen: Screen,
    pub status: Status,
    /// The offsets of history that scrollback shows.
    pub history: Range<u64>,
    /// The folder that the foreground program is in.
    pub cwd: Option<PathBuf>,
}

impl Snapshot {
    /// The snapshot as it stands once the keeper has quit.
    pub fn into_closed(mut self) -> Self {
        self.status.closed = true;
        self.status.waiting = None;
        self.status.is_listening = false;
        self.status.survivors.clear();
        self
    }
}
