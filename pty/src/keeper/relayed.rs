//! A command that is not the keeper's child. Whoever runs it sends its output and its state, and takes orders.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, RawFd};
use std::path::PathBuf;

use rustix::fs::{OFlags, fcntl_setfl};

use super::occupant::{Control, Occupant};
use crate::process::Process;
use crate::protocol::{Exit, Survivor, Waiting};
use crate::relay::{self, Frames, Order, Piece, Report};

pub struct Relayed {
    up: File,
    down: File,
    frames: Frames,
    output: VecDeque<u8>,
    report: Report,
    has_news: bool,
    is_over: bool,
}

impl Relayed {
    /// The way up is standard error, and the way down [`relay::DOWN_DESCRIPTOR`].
    pub fn inherit() -> io::Result<Self> {
        let up = File::from(io::stderr().as_fd().try_clone_to_owned()?);
        // SAFETY: whoever starts a relayed keeper puts this descriptor there, for it alone.
        #[expect(unsafe_code)]
        let down = unsafe { File::from_raw_fd(relay::DOWN_DESCRIPTOR) };
        [&up, &down].into_iter().try_for_each(|file| fcntl_setfl(file, OFlags::NONBLOCK))?;
        let (frames, output, report) = Default::default();
        Ok(Self { up, down, frames, output, report, has_news: false, is_over: false })
    }
}

impl Occupant for Relayed {
    fn descriptors(&self) -> (RawFd, Option<RawFd>) {
        (self.up.as_raw_fd(), Some(self.down.as_raw_fd()))
    }

    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.output.is_empty() && !self.is_over {
            match self.frames.next::<Report>() {
                Ok(Some(Piece::Bytes(bytes))) => (self.output, self.report.waiting) = (bytes.into(), None),
                Ok(Some(Piece::Message(report))) => {
                    (self.report, self.has_news) = (report, true);
                    // A sender that only ever reports must not keep the keeper in here.
                    return Err(ErrorKind::Interrupted.into());
                }
                Ok(None) if self.frames.fill(&mut self.up)? > 0 => {}
                Ok(None) | Err(_) => (self.is_over, self.has_news) = (true, true),
            }
        }
        self.output.read(buffer)
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let whole = &bytes[..bytes.len().min(relay::ATOMIC_BYTES)];
        self.report.waiting = None;
        self.down.write(&relay::bytes(whole)).map(|_| whole.len())
    }

    fn control(&mut self, control: Control) {
        let order = match control {
            Control::Resize(size) => Order::Resize(size),
            Control::Interrupt { .. } => Order::Interrupt,
            Control::Terminate => Order::Terminate,
            Control::Kill => Order::Kill,
            Control::Touched(touches) => Order::Touched(touches),
            Control::Close => return,
        };
        _ = self.down.write(&relay::message(&order));
    }

    fn take_news(&mut self) -> bool {
        std::mem::take(&mut self.has_news)
    }

    fn reap(&mut self) -> bool {
        // kqueue never reports a FIFO's end, so on macOS the keeper keeps looking, and only a read finds it.
        if cfg!(target_os = "macos") && !self.is_over {
            self.is_over = matches!(self.frames.fill(&mut self.up), Ok(0));
        }
        !self.is_over
    }

    fn exit(&self) -> Option<Exit> {
        self.report.exit
    }

    fn survivors(&self) -> Vec<Survivor> {
        self.report.survivors.iter().take(20).cloned().collect()
    }

    fn cwd(&self) -> Option<PathBuf> {
        None
    }

    fn look(&self) -> (Vec<Process>, Option<Waiting>) {
        (Vec::new(), self.report.waiting)
    }
}
