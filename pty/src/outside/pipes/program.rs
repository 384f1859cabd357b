//! The program under a keeper of pipes: starting it, hearing of its end, and ending all that it started.

use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::Result;
use ws_sys::children::{self, Change};
use ws_sys::pipes::{Reader, Writer};
use ws_sys::process_table::{self, Pid};

use super::Launch;
use crate::keeper::command::{self, Enclosure, to_exit};
use crate::keeper::{guest, tree};
use crate::protocol::Exit;
use crate::sandbox::Reaper;
use crate::wire::Lines;

/// How long the program gets after its input closes, and again after SIGTERM.
pub const GRACE: Duration = Duration::from_secs(1);

/// Each stream is `None` once it has closed, or if the program never started.
#[derive(Default)]
pub struct Streams {
    pub input: Option<Writer>,
    pub output: Option<Lines<Reader>>,
    pub errors: Option<Reader>,
}

#[derive(Default)]
pub struct Program {
    child: Option<Pid>,
    reaper: Option<Reaper>,
    pub exit: Option<Exit>,
}

impl Program {
    pub fn start(&mut self, launch: &Launch) -> Result<Streams> {
        if launch.guest.is_none() {
            tree::adopt_orphans();
        }
        let mut command = command::from_argv(&launch.argv, &launch.cwd)?;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        children::make_expendable(&mut command);
        let enclosure = match &launch.entry {
            Some(entry) => Enclosure::join(entry)?,
            None if launch.is_sandbox => Enclosure::Bubblewrap,
            None => Enclosure::Nothing,
        };
        self.reaper = enclosure.prepare(&mut command)?;
        let child = children::spawn(&mut command)?;
        self.child = Some(Pid::of(&child));
        Ok(Streams {
            input: child.stdin.map(Writer::new).transpose()?,
            output: child.stdout.map(Reader::new).transpose()?.map(Lines::new),
            errors: child.stderr.map(Reader::new).transpose()?,
        })
    }

    /// Collects every child that has ended, and tells whether any is left.
    pub fn reap(&mut self) -> bool {
        let has_children = loop {
            match children::next_change() {
                Change::Ended(pid, ending) if Some(pid) == self.child => self.exit = Some(to_exit(ending)),
                Change::Ended(..) | Change::Suspended(_) | Change::Stopped(_) => {}
                Change::Nothing => break true,
                Change::NoChildren => break false,
            }
        };
        // In a sandbox the child is only the reaper, which knows how the program itself ended.
        if let Some(reaper) = &mut self.reaper
            && let Some(ending) = reaper.ending()
        {
            self.exit = Some(to_exit(ending));
        }
        has_children
    }

    /// The program's input has been closed. It gets time to end by itself, then SIGTERM, and then SIGKILL.
    pub async fn end_everything(&mut self, launch: &Launch) {
        const PAUSE: Duration = Duration::from_millis(10);
        let started = Instant::now();
        let mut has_terminated = false;
        let mut has_killed = false;
        while self.reap() {
            if started.elapsed() >= 5 * GRACE {
                tracing::warn!("some processes could not be ended");
                break;
            }
            if !has_terminated && (self.exit.is_some() || started.elapsed() > GRACE) {
                tree::terminate();
                has_terminated = true;
            } else if started.elapsed() > 2 * GRACE {
                if !has_killed {
                    tracing::warn!("processes did not end on SIGTERM, so they get SIGKILL");
                    has_killed = true;
                }
                process_table::kill_descendants();
            }
            tokio::time::sleep(PAUSE).await;
        }
        if let Some(guest) = &launch.guest {
            guest::run(&guest.kill);
            guest::run(&guest.remove);
        }
    }
}
