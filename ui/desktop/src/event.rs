//! All that can happen to the app.

use tao::event_loop::EventLoopProxy;

use crate::app::Launch;
use crate::following::News;
use crate::pairing::Paired;
use crate::session::Machine;
use crate::view::Message;

pub enum Event {
    Launched(Launch),
    /// A panel that starts at login has had its time.
    TrayIsDue,
    /// Bring the window to the front, and perhaps to a route of the page.
    Open(Option<String>),
    Close,
    Quit,
    ToggleStartAtLogin,
    News(Machine, News),
    /// The hosts that the config names now.
    Hosts(Vec<String>),
    Paired(Round, anyhow::Result<Paired>),
    FromView(Round, Message),
    Title(Round, String),
}

/// Counts what the window has shown, so that a late word from or for an earlier view is known as such.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Round(u64);

impl Round {
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// Takes events to the main thread.
#[derive(Clone)]
pub struct Events(EventLoopProxy<Event>);

impl Events {
    pub fn new(proxy: EventLoopProxy<Event>) -> Self {
        Self(proxy)
    }

    pub fn send(&self, event: Event) {
        // It fails only once the app is quitting.
        _ = self.0.send_event(event);
    }
}
