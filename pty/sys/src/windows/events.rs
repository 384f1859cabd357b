//! Waiting for many things in a process that has no async runtime. Each has a thread, which wakes the poller.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

pub use super::lacking::wait_for_any;
use super::wakeup::Wakeup;
pub use crate::types::{Awaited, Event, Interest};

pub const REPORTS_END_OF_NAMED_PIPES: bool = true;

/// It is empty for a plain file, of which nothing is ever reported.
#[derive(Clone, Copy)]
pub struct Handle<'a>(Option<&'a Wakeup>);

impl<'a> Handle<'a> {
    pub fn of(source: &'a impl Source) -> Self {
        source.handle()
    }

    pub(super) fn woken_by(wakeup: &'a Wakeup) -> Self {
        Self(Some(wakeup))
    }
}

pub trait Source {
    fn handle(&self) -> Handle<'_>;
}

impl Source for File {
    fn handle(&self) -> Handle<'_> {
        Handle(None)
    }
}

#[derive(Default)]
struct Ready {
    tokens: Mutex<BTreeSet<usize>>,
    changed: Condvar,
}

struct Registration {
    ready: Arc<Ready>,
    token: usize,
}

impl Wake for Registration {
    fn wake(self: Arc<Self>) {
        self.ready.tokens.lock().insert(self.token);
        self.ready.changed.notify_one();
    }
}

/// It reports all news of a source, whatever the interest. A caller finds out by trying.
pub struct Poller(Arc<Ready>);

impl Poller {
    pub fn new() -> io::Result<Self> {
        Ok(Self(Arc::default()))
    }

    pub fn add(&self, source: Handle, token: usize, _interest: Interest) -> io::Result<()> {
        let wakeup = source.0.ok_or_else(|| io::Error::other("a plain file cannot be waited for"))?;
        wakeup.set(Some(Waker::from(Arc::new(Registration { ready: self.0.clone(), token }))));
        // It may have had news already.
        wakeup.wake();
        Ok(())
    }

    pub fn change(&self, _source: Handle, _token: usize, _interest: Interest) -> io::Result<()> {
        Ok(())
    }

    pub fn remove(&self, source: Handle) -> io::Result<()> {
        if let Some(wakeup) = source.0 {
            wakeup.set(None);
        }
        Ok(())
    }

    pub fn wait(&mut self, events: &mut Events, timeout: Option<Duration>) -> io::Result<()> {
        let mut tokens = self.0.tokens.lock();
        match timeout {
            _ if !tokens.is_empty() => {}
            Some(timeout) => _ = self.0.changed.wait_for(&mut tokens, timeout),
            None => self.0.changed.wait(&mut tokens),
        }
        events.0 = std::mem::take(&mut tokens);
        Ok(())
    }
}

pub struct Events(BTreeSet<usize>);

impl Events {
    pub fn with_capacity(_capacity: usize) -> Self {
        Self(BTreeSet::new())
    }

    pub fn iter(&self) -> impl Iterator<Item = Event> {
        self.0.iter().map(|token| Event { token: *token, can_read: true })
    }
}
