//! What the system tells a process from outside, as a stream.

use std::io;
use std::task::Poll;

use rustix::process::{WaitId, WaitIdOptions, waitid};
use tokio::signal::unix::{self, SignalKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// The person pressed Ctrl+C.
    Interrupt,
    /// The person pressed Ctrl+\.
    Quit,
    /// Another program, or the system, asks this one to end.
    Terminate,
    /// The terminal has closed.
    Hangup,
    /// The terminal has another size.
    Resize,
    /// A child has ended, stopped or continued.
    ChildChanged,
}

impl Signal {
    /// Every way of asking a program to end.
    pub const ENDINGS: &[Self] = &[Self::Terminate, Self::Hangup, Self::Interrupt, Self::Quit];

    fn kind(self) -> SignalKind {
        match self {
            Self::Interrupt => SignalKind::interrupt(),
            Self::Quit => SignalKind::quit(),
            Self::Terminate => SignalKind::terminate(),
            Self::Hangup => SignalKind::hangup(),
            Self::Resize => SignalKind::window_change(),
            Self::ChildChanged => SignalKind::child(),
        }
    }
}

pub struct Signals(Vec<(Signal, unix::Signal)>);

impl Signals {
    /// From now on these signals no longer end the process, even once the value is dropped.
    pub fn listen(signals: &[Signal]) -> io::Result<Self> {
        let mut streams = Vec::new();
        for signal in signals {
            streams.push((*signal, unix::signal(signal.kind())?));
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
