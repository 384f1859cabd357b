//! Sending what a person typed: a message, a `!cmd` or a `/command`, each by its own method.

use anyhow::Result;
use ws_api::command::{CommandResult, RunCommand};
use ws_api::composer::Typed;
use ws_api::message::{SendMessage, Sent};
use ws_api::terminal::{RunShell, TerminalView};
use ws_api::{SessionId, Target};

use crate::Client;

/// Whether a person is there to answer the requests of a turn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Attendance {
    Attended,
    Unattended,
}

pub enum Started {
    Message(Sent),
    Shell(Box<TerminalView>),
    Command(CommandResult),
}

impl Started {
    pub fn session(&self) -> SessionId {
        match self {
            Self::Message(sent) => sent.session,
            Self::Shell(terminal) => terminal.session,
            Self::Command(result) => result.session,
        }
    }
}

impl Client {
    pub async fn send_typed(&mut self, session: Target, text: &str, attendance: Attendance) -> Result<Started> {
        let unattended = attendance == Attendance::Unattended;
        Ok(match Typed::parse(text) {
            Typed::Message(text) => {
                Started::Message(self.call(SendMessage { unattended, ..SendMessage::new(session, text) }).await?)
            }
            Typed::Shell { command, shared } => {
                Started::Shell(self.call(RunShell { session, command: command.into(), private: !shared }).await?.into())
            }
            Typed::Slash { name, argument } => Started::Command(
                self.call(RunCommand { unattended, ..RunCommand::new(session, name, argument) }).await?,
            ),
        })
    }
}
