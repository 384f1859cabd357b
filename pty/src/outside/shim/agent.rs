//! The agent, as a shim's leader sees it: the standard streams that it gave the shim, and the process that it waits for.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::time::Instant;

use ws_sys::events::{self, Awaited, Handle, Interest};
use ws_sys::stdio;

use super::Verdict;
use super::clean::Cleaner;
use crate::keeper::END_OF_FILE;
use crate::keeper::program::Stdin;
use crate::pace::Position;
use crate::protocol::{Exit, Touches, WatchExit};
use crate::screen::Size;

pub struct Agent {
    /// The pipe to the front, which is the process that the agent waits for.
    pub front: File,
    output: File,
    /// This is `Some` while the agent may still write to the command.
    pub input: Option<File>,
    pub has_written: bool,
    cleaner: Cleaner,
}

impl Agent {
    /// Takes the standard streams, so that dropping this is what closes them.
    pub fn take(front: File, stdin: Stdin) -> io::Result<Self> {
        let output = stdio::duplicate_output()?;
        let mut input = None;
        if stdin == Stdin::Terminal {
            let own_input = stdio::duplicate_input()?;
            // Where the agent brings a PTY of its own, ours does the echoing and the signals.
            stdio::pass_keys_through(&own_input)?;
            input = Some(own_input);
        }
        stdio::release_outputs()?;
        Ok(Self { front, output, input, has_written: false, cleaner: Cleaner::new(Size::default(), Instant::now()) })
    }

    /// Reads what the agent has written, and gives what to type for it.
    pub fn read_input(&mut self) -> Vec<u8> {
        let Some(input) = &mut self.input else { return Vec::new() };
        let mut buffer = [0; 4096];
        if let Ok(length @ 1..) = input.read(&mut buffer) {
            self.has_written = true;
            return buffer[..length].into();
        }
        self.input = None;
        // The end of an empty input is not passed on: a person may want to type.
        if self.has_written { vec![END_OF_FILE] } else { Vec::new() }
    }

    /// Takes a command's output, and gives the agent those lines that can no longer change.
    pub fn show(&mut self, output: &[u8], now: Instant) {
        let text = self.cleaner.feed(output, now);
        self.give(&text);
    }

    /// Gives the agent the lines that have been still for a while, and tells when the next one will have.
    pub fn give_settled(&mut self, now: Instant) -> Option<Instant> {
        let settled = self.cleaner.settle(now);
        self.give(&settled.text);
        settled.next_at
    }

    pub fn position(&self) -> Position {
        self.cleaner.position()
    }

    pub fn resize(&mut self, size: Size) {
        self.cleaner.resize(size);
    }

    /// Gives the agent all that the terminal shows, since that is a prompt.
    pub fn flush(&mut self) {
        let text = self.cleaner.flush();
        self.give(&text);
    }

    /// Gives the agent the rest of the output and the exit status, and closes its streams.
    pub fn finish(mut self, exit: Exit, touches: Touches, watch_exit: Option<WatchExit>) -> io::Result<()> {
        // Some agents never show the model an exit status, so a killed command would look like a success.
        let mut notes = Vec::new();
        if let Some(deeds) = touches.deeds_since(Touches::default()) {
            notes.push(format!("[The user {deeds} this command ({exit}).]"));
        }
        if let Some(watch_exit) = watch_exit {
            notes.push(format!("[{}]", watch_exit.note()));
        }
        let text = self.cleaner.finish(&notes);
        self.give(&text);
        let told = Verdict::Ended(exit).send(&self.front);
        stdio::release_input()?;
        told
    }

    fn give(&mut self, text: &str) {
        if let Err(error) = self.write_all(text.as_bytes()) {
            tracing::debug!(%error, "the agent no longer reads");
        }
    }

    /// The agent may have made its end non-blocking.
    fn write_all(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match self.output.write(bytes) {
                Ok(length) => bytes = &bytes[length..],
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                    events::wait_for_any([Awaited::Ready(Handle::of(&self.output), Interest::Write)], None)?;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
