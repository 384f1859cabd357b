//! A keeper's socket and its viewers: taking them in, hearing them, and sending them what is new.

use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use ws_sys::events::Interest;
use ws_sys::sockets::polled::Listener;

use super::viewer::Viewer;
use super::{Keeper, LISTENER};
use crate::protocol::Notice;

/// How soon after a key press a program may set that person's clipboard, or move their focus.
const ANSWER_WINDOW: Duration = Duration::from_secs(3);

impl Keeper {
    pub(super) fn accept(&mut self) {
        loop {
            let stream = match self.listener.accept() {
                Ok(stream) => stream,
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a viewer");
                    return;
                }
            };
            let id = self.next_viewer;
            if let Err(error) = self.poller.add(stream.handle(), id, Interest::Read) {
                tracing::warn!(%error, "cannot listen to a viewer");
                continue;
            }
            self.next_viewer += 1;
            self.viewers.insert(id, Viewer::new(stream));
            self.attend(id);
        }
    }

    /// Makes the socket anew if it has been removed.
    pub(super) fn bind_again(&mut self) -> io::Result<()> {
        if self.spec.socket.exists() || self.is_abandoned {
            return Ok(());
        }
        self.accept();
        let listener = Listener::bind(&self.spec.socket)?;
        // The old socket is still open as standard output, so dropping it would not take it out of the poller.
        self.poller.remove(self.listener.handle())?;
        self.listener = listener;
        self.poller.add(self.listener.handle(), LISTENER, Interest::Read)
    }

    /// Sends a viewer what it has room for, and does what it asks.
    pub(super) fn attend(&mut self, id: usize) {
        let Some(viewer) = self.viewers.get_mut(&id) else { return };
        viewer.flush();
        let requests = viewer.receive();
        let is_gone = viewer.is_gone;
        let was_in_sight = self.is_in_sight();
        for request in requests {
            self.serve(id, request, Instant::now());
        }
        if is_gone {
            self.viewers.remove(&id);
            self.choose_size();
        }
        self.note_sight(was_in_sight);
    }

    pub(super) fn name_foreground(&mut self, id: usize) {
        let names = self.program.foreground().job.into_iter().map(|process| process.name).collect();
        if let Some(viewer) = self.viewers.get_mut(&id) {
            viewer.send(&Notice::Foreground(names));
        }
    }

    /// Sends a notice to the viewer who has just typed, if any has.
    pub(super) fn tell_typist(&mut self, notice: &Notice) {
        if let Some(typist) = self.viewers.values_mut().max_by_key(|viewer| viewer.typed_at)
            && typist.typed_at.is_some_and(|at| at.elapsed() < ANSWER_WINDOW)
            && typist.is_ready()
        {
            typist.send(notice);
        }
    }

    /// Sends each viewer the frame and the status that it is owed.
    pub(super) fn publish(&mut self) {
        let now = Instant::now();
        for (id, viewer) in &mut self.viewers {
            if viewer.frame_due().is_some_and(|due| due <= now) {
                viewer.show(self.emulator.screen(), now);
            }
            viewer.tell(&self.status);
            viewer.update_interest(&self.poller, *id);
        }
    }
}
