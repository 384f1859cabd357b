//! Finding out what the program is doing: running, waiting for input, or over.

use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use mio::Interest;
use mio::unix::SourceFd;

use super::{EXITS, Keeper};
use crate::process;
use crate::protocol::Waiting;

/// The silence after which the keeper first looks at what the processes are doing.
const FIRST_LOOK: Duration = Duration::from_millis(400);
/// After this much silence it looks again only when a foreground process ends or someone asks.
const LAST_LOOK: Duration = Duration::from_millis(1000);
/// Lines that come further apart than this do not count as a steady log.
const SLOWEST_PACE: Duration = Duration::from_secs(2);

impl Keeper {
    pub(super) fn hear_guest(&mut self) {
        if self.spec.guest.is_some()
            && self.status.exit.is_none()
            && let Some((exit, survivor)) = self.emulator.report().ending.clone()
        {
            (self.status.exit, self.status.survivors) = (Some(exit), vec![survivor]);
        }
    }

    pub(super) fn note_activity(&mut self, now: Instant) {
        (self.active_at, self.status.waiting) = (now, None);
        if self.spec.detects_waiting {
            self.timers.look = Some(self.mid_line_until.max(now + FIRST_LOOK));
        }
    }

    pub(super) fn note_pace(&mut self, now: Instant) {
        let pause = now - self.active_at;
        if pause >= FIRST_LOOK {
            self.pace = (pause <= SLOWEST_PACE).then_some(pause);
        }
    }

    /// Between its lines, a steady log is neither waiting nor still. Looking each time would pass over all of the
    /// machine's processes, so many such terminals would cost the square of their number.
    pub(super) fn next_line_overdue(&mut self) -> Option<Instant> {
        let (pace, header) = (self.pace?, &self.emulator.screen().header);
        let is_log = header.cursor.col == 0 && !header.alternate && self.status.exit.is_none();
        is_log.then(|| self.active_at + pace + FIRST_LOOK)
    }

    /// Tells whether any process is left.
    pub(super) fn reap(&mut self) -> bool {
        let has_processes = self.program.reap();
        if self.program.exit().is_some() {
            if self.status.exit.is_none() {
                // The command's last words come before the news of its end, unless a child never stops talking.
                self.has_output = true;
                self.read_output(Duration::from_millis(200));
                self.emulator.end_sync();
                self.note_change(Instant::now());
            }
            self.count_typing();
            (self.status.exit, self.status.waiting) = (self.status.exit.or(self.program.exit()), None);
            self.status.survivors = if has_processes { self.program.survivors() } else { Vec::new() };
            self.timers.look = Some(Instant::now() + FIRST_LOOK);
        }
        has_processes
    }

    pub(super) fn count_typing(&mut self) {
        self.status.touches.typed += u32::from(std::mem::take(&mut self.has_typing_to_count));
    }

    /// Finds out whether the program waits for input, and tells whether any process is left.
    pub(super) fn look(&mut self, now: Instant) -> bool {
        let (has_processes, (job, waiting)) = (self.reap(), self.program.look());
        self.count_typing();
        self.status.waiting = match self.spec.guest {
            Some(_) => self.emulator.report().is_reading.then_some(Waiting::Input),
            None => waiting,
        };
        if self.status.waiting == Some(Waiting::Input) && self.emulator.screen().header.alternate {
            self.status.waiting = Some(Waiting::FullScreen);
        }
        self.exits = job.iter().filter_map(|member| process::exit_notice(member.pid)).collect();
        for notice in &self.exits {
            _ = self.poll.registry().register(&mut SourceFd(&notice.as_raw_fd()), EXITS, Interest::READABLE);
        }
        // Without subreapers, nothing announces the end of a background child.
        let must_poll = cfg!(target_os = "macos") && (self.status.exit.is_some() || self.spec.is_relayed);
        self.timers.look = (must_poll || now - self.active_at < LAST_LOOK).then(|| now + 2 * FIRST_LOOK);
        has_processes
    }

    pub(super) fn look_soon(&mut self, now: Instant) {
        if self.spec.detects_waiting {
            self.timers.look.get_or_insert(now + FIRST_LOOK);
        }
    }
}
