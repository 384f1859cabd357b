//! Finding out what the program is doing: running, waiting for input, or over.

use std::time::{Duration, Instant};

use ws_sys::children;
use ws_sys::events::{self, Handle, Interest};
use ws_sys::process_table::{self, Process};

use super::pause::Pause;
use super::reader::{Reader, Wait};
use super::{EXITS, Keeper};
use crate::pace::{self, FIRST_LOOK, Position};
use crate::protocol::Waiting;

/// After this much silence it looks again only when a foreground process ends or someone asks.
const LAST_LOOK: Duration = Duration::from_millis(1000);
/// A job's name and the bell are told this long after output, so short commands and floods do not wake the server.
const GLANCE: Duration = Duration::from_millis(250);

impl Keeper {
    pub(super) fn hear_guest(&mut self) {
        if self.spec.guest.is_some()
            && self.status.exit.is_none()
            && let Some(ending) = self.emulator.report().ending.clone()
        {
            self.status.exit = Some(ending.exit);
            self.status.survivors = vec![ending.survivor];
        }
    }

    pub(super) fn note_activity(&mut self, now: Instant) {
        self.active_at = now;
        self.status.waiting = None;
        self.status.is_listening = false;
        if self.spec.detects_waiting {
            self.timers.look.set(self.mid_line_until.max(now + FIRST_LOOK));
        }
        if !self.spec.is_agents {
            self.timers.glance.set_if_unset(now + GLANCE);
        }
    }

    /// Notes what a layout's tab shows. Unlike [`Self::look`], it reads of one process only.
    pub(super) fn glance(&mut self) {
        self.status.job = self.program.job_name();
        self.status.bells = self.emulator.bells();
        self.look_for_unseen_output();
    }

    pub(super) fn note_pace(&mut self, now: Instant) {
        self.pace = pace::after_pause(self.pace, now - self.active_at);
    }

    /// When the next line is overdue, if the program prints a line at a steady pace.
    pub(super) fn next_line_overdue(&mut self) -> Option<Instant> {
        if self.pace.is_none() || self.status.exit.is_some() {
            return None;
        }
        let header = &self.emulator.screen().header;
        let position = Position { column: header.cursor.col.into(), is_on_alternate_screen: header.alternate };
        pace::next_line_overdue(self.pace, self.active_at, position)
    }

    /// Tells whether any process is left.
    pub(super) fn reap(&mut self) -> bool {
        let has_processes = self.program.reap();
        if self.program.exit().is_none() {
            return has_processes;
        }
        if self.status.exit.is_none() {
            // The command's last words come before the news of its end.
            self.read_last_words();
            self.emulator.end_sync();
            self.note_change(Instant::now());
            // A guest's last words may have told the true status.
            self.status.exit = self.status.exit.or(self.program.exit());
            tracing::debug!(exit = ?self.status.exit, has_processes, "the command has ended");
        }
        self.count_typing();
        self.status.waiting = None;
        self.status.is_listening = false;
        self.status.survivors = if has_processes { self.program.survivors() } else { Vec::new() };
        self.timers.look.set(Instant::now() + FIRST_LOOK);
        has_processes
    }

    pub(super) fn count_typing(&mut self) {
        if self.has_typing_to_count {
            self.has_typing_to_count = false;
            self.status.touches.typed += 1;
        }
    }

    /// Finds out whether the program waits for input, and tells whether any process is left.
    pub(super) fn look(&mut self, now: Instant) -> bool {
        let has_processes = self.reap();
        let foreground = self.program.foreground();
        self.count_typing();
        self.status.agent_typed |= foreground.agent_typed;
        let reader = match self.spec.guest {
            Some(_) if self.emulator.report().is_reading => Some(Reader::UNSEEN),
            Some(_) => None,
            None => foreground.reader,
        };
        self.status.waiting = None;
        self.status.is_listening = false;
        if self.status.exit.is_none() {
            self.note_pause(reader, now);
        }
        self.watch_for_exits(&foreground.job);
        if self.must_poll() || now - self.active_at < LAST_LOOK {
            self.timers.look.set(now + 2 * FIRST_LOOK);
        } else {
            self.timers.look.unset();
        }
        has_processes
    }

    fn note_pause(&mut self, reader: Option<Reader>, now: Instant) {
        match Pause::of(reader, self.emulator.screen()) {
            Pause::Running => {}
            Pause::Waiting(waiting) => self.status.waiting = Some(waiting),
            Pause::Hotkeys => self.status.is_listening = true,
            Pause::WatchMode(exit) => self.status.is_listening = !self.end_watch_mode(exit, reader, now),
            Pause::Data => {
                // One that waits for more than input is at work, as `ssh` is.
                let is_stuck = reader.is_some_and(|reader| reader.wait == Wait::OnlyForInput);
                if self.end_data(reader, now) || !is_stuck {
                    return;
                }
                // The agent that started it is told, and can give it data. Otherwise only a person can.
                if self.spec.is_agents && !self.spec.auto_end.data {
                    self.status.is_listening = true;
                } else {
                    self.status.waiting = Some(Waiting::Input);
                }
            }
        }
    }

    /// On some systems nothing announces the end of a background child, or of a relay.
    fn must_poll(&self) -> bool {
        (self.status.exit.is_some() && !children::CAN_ADOPT_ORPHANS)
            || (self.spec.is_relayed && !events::REPORTS_END_OF_NAMED_PIPES)
    }

    fn watch_for_exits(&mut self, job: &[Process]) {
        self.exit_notices = job.iter().filter_map(|member| process_table::exit_notice(member.pid)).collect();
        for notice in &self.exit_notices {
            if let Err(error) = self.poller.add(Handle::of(notice), EXITS, Interest::Read) {
                tracing::warn!(%error, "cannot watch for the end of a foreground process");
            }
        }
    }

    pub(super) fn look_soon(&mut self, now: Instant) {
        if self.spec.detects_waiting {
            self.timers.look.set_if_unset(now + FIRST_LOOK);
        }
    }
}
