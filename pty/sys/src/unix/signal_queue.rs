//! Signals for a process that has no async runtime.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::events::Handle;
use super::pipes;
use super::signals::Signal;

/// Becomes readable when one of its signals arrives. Those no longer end the process.
pub struct SignalQueue {
    wakeups: File,
    arrived: Vec<(Signal, Arc<AtomicBool>)>,
}

impl SignalQueue {
    pub fn listen(signals: &[Signal]) -> io::Result<Self> {
        // All of a user's pipes share one allowance, which hundreds of keepers would use up.
        let (reader, writer) = UnixStream::pair()?;
        Self::over(OwnedFd::from(reader).into(), OwnedFd::from(writer).into(), signals)
    }

    /// Does the same in somebody else's sandbox, which may refuse every socket.
    pub fn listen_without_sockets(signals: &[Signal]) -> io::Result<Self> {
        let (reader, writer) = pipes::pair()?;
        Self::over(reader, writer, signals)
    }

    fn over(wakeups: File, writer: File, signals: &[Signal]) -> io::Result<Self> {
        pipes::make_nonblocking(&wakeups)?;
        let mut arrived = Vec::new();
        for signal in signals {
            let flag = Arc::new(AtomicBool::new(false));
            // The flag comes first, so that whoever is woken finds it set.
            signal_hook::flag::register(signal.number(), flag.clone())?;
            signal_hook::low_level::pipe::register(signal.number(), writer.try_clone()?)?;
            arrived.push((*signal, flag));
        }
        Ok(Self { wakeups, arrived })
    }

    pub fn handle(&self) -> Handle<'_> {
        Handle::of(&self.wakeups)
    }

    /// Empties the queue, and tells whether any signal had come.
    pub fn drain(&mut self) -> bool {
        let mut has_any = false;
        while let Ok(1..) = self.wakeups.read(&mut [0; 64]) {
            has_any = true;
        }
        has_any
    }

    /// Whether `signal` has arrived since this was last asked. This makes no system call.
    pub fn take(&self, signal: Signal) -> bool {
        self.arrived.iter().any(|(known, flag)| *known == signal && flag.swap(false, Ordering::Relaxed))
    }
}
