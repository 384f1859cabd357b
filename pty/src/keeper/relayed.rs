//! A command that is not the keeper's child. Whoever runs it sends its output and its state, and takes orders.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::path::PathBuf;

use ws_sys::events::{self, Handle};
use ws_sys::pipes::Polled;

use super::occupant::{Control, Foreground, Occupant};
use super::program::MAX_LISTED_SURVIVORS;
use super::reader::Reader;
use crate::protocol::{Exit, Survivor};
use crate::relay::{self, Frames, Order, Piece, Report};

pub struct Relayed {
    up: Polled,
    down: Polled,
    frames: Frames,
    output: VecDeque<u8>,
    report: Report,
    has_news: bool,
    is_over: bool,
}

impl Relayed {
    pub fn inherit() -> io::Result<Self> {
        let pipes = ws_sys::resident::inherit_pipes()?;
        Ok(Self {
            up: pipes.incoming,
            down: pipes.outgoing,
            frames: Frames::default(),
            output: VecDeque::new(),
            report: Report::default(),
            has_news: false,
            is_over: false,
        })
    }
}

impl Occupant for Relayed {
    fn output(&self) -> Handle<'_> {
        Handle::of(&self.up)
    }

    fn separate_input(&self) -> Option<Handle<'_>> {
        Some(Handle::of(&self.down))
    }

    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.output.is_empty() && !self.is_over {
            match self.frames.next::<Report>() {
                Ok(Some(Piece::Bytes(bytes))) => {
                    self.output = bytes.into();
                    self.report.forget_reader();
                }
                Ok(Some(Piece::Message(report))) => {
                    self.report = report;
                    self.has_news = true;
                    // A sender that only ever reports must not keep the keeper in here.
                    return Err(ErrorKind::Interrupted.into());
                }
                Ok(None) if self.frames.fill(&mut self.up)? > 0 => {}
                Ok(None) | Err(_) => {
                    self.is_over = true;
                    self.has_news = true;
                }
            }
        }
        self.output.read(buffer)
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let whole = &bytes[..bytes.len().min(relay::ATOMIC_BYTES)];
        self.report.forget_reader();
        self.down.write_all(&relay::bytes(whole))?;
        Ok(whole.len())
    }

    fn control(&mut self, control: Control) {
        let order = match control {
            Control::Resize(size) => Order::Resize(size),
            Control::Interrupt | Control::InterruptSurvivors => Order::Interrupt,
            Control::Terminate => Order::Terminate,
            Control::Kill => Order::Kill,
            Control::Touched(touches) => Order::Touched(touches),
            Control::LeftWatchMode(exit) => Order::LeftWatchMode(exit),
            Control::Close => return,
        };
        if let Err(error) = relay::message(&order).and_then(|frame| self.down.write_all(&frame)) {
            tracing::debug!(%error, "whoever runs the command takes no order");
        }
    }

    fn take_news(&mut self) -> bool {
        std::mem::take(&mut self.has_news)
    }

    fn reap(&mut self) -> bool {
        // Where nothing reports a FIFO's end, the keeper keeps looking, and only a read finds it.
        if !events::REPORTS_END_OF_NAMED_PIPES && !self.is_over {
            self.is_over = matches!(self.frames.fill(&mut self.up), Ok(0));
        }
        !self.is_over
    }

    fn exit(&self) -> Option<Exit> {
        self.report.exit
    }

    fn survivors(&self) -> Vec<Survivor> {
        self.report.survivors.iter().take(MAX_LISTED_SURVIVORS).cloned().collect()
    }

    fn cwd(&self) -> Option<PathBuf> {
        None
    }

    fn foreground(&self) -> Foreground {
        // The shim of an older `ws` tells only that something reads.
        let reader = self.report.reader.or(self.report.waiting.map(|_| Reader::UNSEEN));
        Foreground { job: Vec::new(), reader, agent_typed: self.report.agent_typed }
    }

    fn job_name(&self) -> Option<String> {
        None
    }
}
