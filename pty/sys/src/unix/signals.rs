//! What a process is told from outside: hearing it as a stream, and telling it to others.

use std::io;
use std::task::Poll;

use rustix::io::Errno;
use rustix::process::{self as process, WaitId, WaitIdOptions, waitid};
use tokio::signal::unix::{self, SignalKind};

use super::process_table::Pid;
pub use super::signal_queue::SignalQueue;
pub use crate::types::Signal;

impl Signal {
    fn native(self) -> process::Signal {
        match self {
            Self::Interrupt => process::Signal::INT,
            Self::Quit => process::Signal::QUIT,
            Self::Terminate => process::Signal::TERM,
            Self::Hangup => process::Signal::HUP,
            Self::Resize => process::Signal::WINCH,
            Self::ChildChanged => process::Signal::CHILD,
            Self::Abandon => process::Signal::USR1,
            Self::Continue => process::Signal::CONT,
            Self::Kill => process::Signal::KILL,
        }
    }

    pub(super) fn number(self) -> i32 {
        self.native().as_raw()
    }
}

/// A process that has ended needs no signal. Any other failure, as with a command under `sudo`, is logged.
pub fn send(pid: Pid, signal: Signal) {
    log_failure(process::kill_process(pid.0, signal.native()), pid, signal);
}

/// Does as [`send`] for every process of a group.
pub fn send_to_group(group: Pid, signal: Signal) {
    log_failure(process::kill_process_group(group.0, signal.native()), group, signal);
}

fn log_failure(sent: Result<(), Errno>, pid: Pid, signal: Signal) {
    match sent {
        Ok(()) | Err(Errno::SRCH) => {}
        Err(error) => tracing::debug!(%error, %pid, ?signal, "cannot send a signal"),
    }
}

pub struct Signals(Vec<(Signal, unix::Signal)>);

impl Signals {
    /// From now on these signals no longer end the process, even once the value is dropped.
    pub fn listen(signals: &[Signal]) -> io::Result<Self> {
        let mut streams = Vec::new();
        for signal in signals {
            streams.push((*signal, unix::signal(SignalKind::from_raw(signal.number()))?));
        }
        Ok(Self(streams))
    }

    /// Waits for the next signal. Several of one kind may arrive as one. Safe to cancel.
    pub async fn next(&mut self) -> Signal {
        std::future::poll_fn(|context| {
            for (signal, stream) in &mut self.0 {
                if stream.poll_recv(context).is_ready() {
                    return Poll::Ready(*signal);
                }
            }
            Poll::Pending
        })
        .await
    }
}

/// Whether a child of this process has been stopped since the last call. It reaps nothing.
pub fn has_newly_stopped_child() -> bool {
    let mut has_any = false;
    while let Ok(Some(_)) = waitid(WaitId::All, WaitIdOptions::STOPPED | WaitIdOptions::NOHANG) {
        has_any = true;
    }
    has_any
}
