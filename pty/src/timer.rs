//! A deadline for a loop that has no async runtime.

use std::time::Instant;

/// It goes off once, and is then unset.
#[derive(Default)]
pub struct Timer(Option<Instant>);

impl Timer {
    pub fn set(&mut self, due_at: Instant) {
        self.0 = Some(due_at);
    }

    pub fn set_if_unset(&mut self, due_at: Instant) {
        self.0.get_or_insert(due_at);
    }

    pub fn set_if_sooner(&mut self, due_at: Instant) {
        self.0 = Some(self.0.map_or(due_at, |earlier| earlier.min(due_at)));
    }

    pub fn unset(&mut self) {
        self.0 = None;
    }

    pub fn due_at(&self) -> Option<Instant> {
        self.0
    }

    pub fn is_due(&self, now: Instant) -> bool {
        self.0.is_some_and(|due_at| due_at <= now)
    }

    pub fn take_if_due(&mut self, now: Instant) -> bool {
        let is_due = self.is_due(now);
        if is_due {
            self.unset();
        }
        is_due
    }
}
