//! What a keeper does after a while: saving the screen, looking at the program, and killing what does not end.

use std::time::{Duration, Instant};

use super::Keeper;
use super::occupant::Control;
use super::viewer::Viewer;
use crate::timer::Timer;

/// How long processes get to clean up after SIGTERM.
pub const KILL_GRACE: Duration = Duration::from_secs(2);
/// SIGKILL is repeated, since a process may have started another just before it.
pub const KILL_REPEAT: Duration = Duration::from_millis(100);
/// The screen is saved once it has been still for a moment, or has gone on changing for long.
const SAVE_WHEN_STILL: Duration = Duration::from_millis(700);
const SAVE_AT_LATEST: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Timers {
    pub look: Timer,
    pub glance: Timer,
    save: Timer,
    kill: Timer,
}

impl Keeper {
    /// The screen has changed, so viewers are owed a frame and it has to be saved.
    pub(super) fn note_change(&mut self, now: Instant) {
        for viewer in self.viewers.values_mut() {
            viewer.is_stale = true;
        }
        let unsaved_since = *self.unsaved_since.get_or_insert(now);
        self.timers.save.set((now + SAVE_WHEN_STILL).min(unsaved_since + SAVE_AT_LATEST));
    }

    /// Sends SIGTERM now, and SIGKILL to what is left after a while.
    pub(super) fn terminate(&mut self, now: Instant) {
        tracing::debug!("asking the processes to end");
        self.program.control(Control::Terminate);
        self.timers.kill.set_if_unset(now + KILL_GRACE);
    }

    /// Sends SIGKILL at once, because somebody has asked for just that.
    pub(super) fn kill(&mut self, now: Instant) {
        tracing::debug!("killing the processes");
        self.is_killing = true;
        self.timers.kill.set(now);
    }

    pub(super) fn next_deadline(&self) -> Option<Instant> {
        if self.has_output {
            // That time has passed, so the keeper does not sleep.
            return Some(self.active_at);
        }
        let Timers { look, glance, save, kill } = &self.timers;
        let own = [look.due_at(), glance.due_at(), save.due_at(), kill.due_at(), self.emulator.sync_deadline()];
        let frames = self.viewers.values().map(Viewer::frame_due);
        own.into_iter().chain(frames).flatten().min()
    }

    /// Tells whether any process is left, as far as it found out.
    pub(super) fn run_timers(&mut self, now: Instant) -> bool {
        if self.emulator.sync_deadline().is_some_and(|deadline| deadline <= now) {
            self.emulator.end_sync();
            self.pass_on_replies();
            self.note_change(now);
        }
        if self.timers.kill.take_if_due(now) {
            if !self.is_killing {
                tracing::warn!("processes did not end on SIGTERM, so they get SIGKILL");
                self.is_killing = true;
            }
            self.program.control(Control::Kill);
            self.timers.kill.set(now + KILL_REPEAT);
        }
        if self.timers.save.is_due(now) || self.timers.look.is_due(now) {
            self.put_off_for_steady_log(now);
        }
        if self.timers.save.take_if_due(now) && !self.is_abandoned {
            self.save();
        }
        if self.timers.glance.take_if_due(now) {
            self.glance();
        }
        if self.timers.look.take_if_due(now) {
            return self.look(now);
        }
        true
    }

    fn put_off_for_steady_log(&mut self, now: Instant) {
        let Some(overdue) = self.next_line_overdue() else { return };
        if let Some(due) = self.timers.save.due_at() {
            let latest = self.unsaved_since.unwrap_or(now) + SAVE_AT_LATEST;
            self.timers.save.set(due.max(overdue).min(latest));
        }
        if let Some(due) = self.timers.look.due_at() {
            self.timers.look.set(due.max(overdue));
        }
    }

    fn save(&mut self) {
        let snapshot = self.snapshot();
        let saved = self.folder.save(&snapshot);
        if let Err(error) = &saved
            && !self.cannot_save
        {
            tracing::warn!(%error, "cannot save the screen");
        }
        self.cannot_save = saved.is_err();
        self.unsaved_since = None;
        // A flood that has passed leaves large buffers behind.
        ws_sys::processes::release_memory();
    }
}
