//! Ending the waits that an agent's command has only because it is on a terminal.

use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::occupant::Control;
use super::reader::Reader;
use super::{END_OF_FILE, Keeper};
use crate::protocol::WatchExit;

const QUIT_KEY: u8 = b'q';

/// What a keeper ends by itself. It ends nothing once somebody has typed, since the terminal is theirs then.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AutoEnd {
    /// A test runner is not to stay in watch mode.
    pub watch_mode: bool,
    /// A program that reads data gets the end of file, since nobody will give it any.
    pub data: bool,
}

impl Keeper {
    /// Tells whether it has tried.
    pub(super) fn end_watch_mode(&mut self, exit: WatchExit, reader: Option<Reader>, now: Instant) -> bool {
        if !self.spec.auto_end.watch_mode || !self.take_attempt(reader) {
            return false;
        }
        tracing::debug!(?exit, "ending a watch mode");
        self.status.watch_exit = Some(exit);
        self.program.control(Control::LeftWatchMode(exit));
        match exit {
            WatchExit::Quit => self.write_input(&[QUIT_KEY]),
            WatchExit::Terminated => self.terminate(now),
        }
        self.note_activity(now);
        true
    }

    /// Tells whether it has tried.
    pub(super) fn end_data(&mut self, reader: Option<Reader>, now: Instant) -> bool {
        if !self.spec.auto_end.data || !self.take_attempt(reader) {
            return false;
        }
        tracing::debug!("ending the input of a program that asks for none");
        self.write_input(&[END_OF_FILE]);
        self.note_activity(now);
        true
    }

    /// Each process gets one attempt, or one that ignores it would be typed at for ever.
    fn take_attempt(&mut self, reader: Option<Reader>) -> bool {
        let pid = reader.unwrap_or(Reader::UNSEEN).pid;
        if self.status.touches.typed > 0 || self.status.agent_typed || self.ended_reader == Some(pid) {
            return false;
        }
        self.ended_reader = Some(pid);
        true
    }
}
