//! One connection to a keeper. It is sent something new only once it has taken the last thing,
//! so a stalled viewer costs a fixed amount of memory and delays nobody.

use std::io::{ErrorKind, Read, Write};
use std::time::{Duration, Instant};

use ws_sys::events::{Interest, Poller};
use ws_sys::sockets::polled::Stream;

use crate::protocol::{Notice, Request, Status};
use crate::screen::{Screen, Size};
use crate::wire;

/// The gap between frames under load.
const FRAME_INTERVAL: Duration = Duration::from_millis(16);
/// Frames that may go out with no gap after a pause or a key press.
const BURST: u32 = 4;

pub struct Viewer {
    stream: Stream,
    inbox: Vec<u8>,
    outbox: Vec<u8>,
    pub is_gone: bool,
    /// What the poller reports. Room to write is asked for only while it is needed.
    interest: Interest,
    /// The viewer wants the status whenever that changes.
    pub follows: bool,
    sent_status: Option<Status>,
    /// The screen that the viewer has, if it watches.
    pub sent_screen: Option<Screen>,
    /// The screen may have changed since the last frame.
    pub is_stale: bool,
    /// When the frames sent so far would have been due at the steady rate.
    paced_until: Instant,
    /// The size that the viewer has room for, if it wants a say.
    pub fit: Option<Size>,
    pub typed_at: Option<Instant>,
}

impl Viewer {
    pub fn new(stream: Stream) -> Self {
        Self {
            stream,
            inbox: Vec::new(),
            outbox: Vec::new(),
            is_gone: false,
            interest: Interest::Read,
            follows: false,
            sent_status: None,
            sent_screen: None,
            is_stale: true,
            paced_until: Instant::now(),
            fit: None,
            typed_at: None,
        }
    }

    pub fn receive(&mut self) -> Vec<Request> {
        let mut buffer = [0; 4096];
        let known = self.inbox.len();
        loop {
            match self.stream.read(&mut buffer) {
                Ok(length @ 1..) if self.inbox.len() < wire::MAX_LINE_BYTES => self.inbox.extend(&buffer[..length]),
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                _ => {
                    self.is_gone = true;
                    break;
                }
            }
        }
        let Some(newline) = memchr::memrchr(b'\n', &self.inbox[known..]) else { return Vec::new() };
        let rest = self.inbox.split_off(known + newline + 1);
        let lines = std::mem::replace(&mut self.inbox, rest);
        lines.split_inclusive(|byte| *byte == b'\n').filter_map(wire::parse).collect()
    }

    pub fn send(&mut self, notice: &Notice) {
        match wire::to_line(notice) {
            Ok(line) => self.outbox.extend(line),
            Err(error) => tracing::warn!(%error, "cannot encode a notice"),
        }
        self.flush();
    }

    pub fn flush(&mut self) {
        while !self.outbox.is_empty() {
            match self.stream.write(&self.outbox) {
                Ok(length) => self.outbox = self.outbox.split_off(length),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => {
                    // The viewer is kept, since what it wrote before it left may still be unread.
                    tracing::debug!(%error, "a viewer has gone");
                    self.outbox.clear();
                }
            }
        }
    }

    pub fn update_interest(&mut self, poller: &Poller, id: usize) {
        let wanted = if self.outbox.is_empty() { Interest::Read } else { Interest::ReadOrWrite };
        if wanted == self.interest {
            return;
        }
        self.interest = wanted;
        if let Err(error) = poller.change(self.stream.handle(), id, wanted) {
            tracing::warn!(%error, "cannot change what is awaited of a viewer");
        }
    }

    pub fn is_ready(&self) -> bool {
        self.outbox.is_empty()
    }

    pub fn note_typing(&mut self, now: Instant) {
        self.typed_at = Some(now);
        self.paced_until = now;
    }

    /// When its next frame may go out, if it is owed one and can take it.
    pub fn frame_due(&self) -> Option<Instant> {
        let is_owed = self.sent_screen.is_some() && self.is_stale && self.is_ready();
        if !is_owed {
            return None;
        }
        Some(self.paced_until.checked_sub(FRAME_INTERVAL * BURST).unwrap_or(self.paced_until))
    }

    pub fn show(&mut self, screen: &Screen, now: Instant) {
        self.is_stale = false;
        let Some(sent) = &mut self.sent_screen else { return };
        self.paced_until = self.paced_until.max(now) + FRAME_INTERVAL;
        if let Some(frame) = screen.changes_since(sent) {
            sent.apply(frame.clone());
            self.send(&Notice::Frame(frame));
        }
    }

    pub fn tell(&mut self, status: &Status) {
        if self.follows && self.is_ready() && self.sent_status.as_ref() != Some(status) {
            self.sent_status = Some(status.clone());
            self.send(&Notice::Status(status.clone()));
        }
    }
}
