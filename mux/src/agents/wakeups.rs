//! The schedules that agents set for themselves. [`crate::queue`] runs them like any other.

use anyhow::{Context, Result, bail, ensure};
use ws_agent::host::Wakeup;
use ws_log::event::{self, Millis};
use ws_log::task::Source;
use ws_log::{SessionId, TerminalId};

use super::Agents;
use crate::store::{Schedule, ScheduleTarget, TaskSpec, Write};
use crate::timing::Timing;

const MAX_WAKEUPS: usize = 20;
const MAX_DELAY_SECONDS: f64 = 366.0 * 86_400.0;

/// Models fill in fields that they do not mean with blanks.
fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

impl Agents {
    /// Gives what to tell the agent.
    pub fn schedule_wakeup(&self, agent: SessionId, wakeup: Wakeup) -> Result<String> {
        self.ensure_takes_messages(agent)?;
        ensure!(!wakeup.prompt.trim().is_empty(), "the prompt is empty");
        ensure!(self.core.wakeups(agent).len() < MAX_WAKEUPS, "{MAX_WAKEUPS} wake-ups are already waiting");
        let timing = self.timing_of(agent, &wakeup)?;
        let words = format!("You will be woken {timing}. End your turn now.");
        let text = format!("[The wake-up that you asked for, {timing}] {}", wakeup.prompt);
        let schedule = Schedule {
            id: self.core.next_schedule_id()?,
            next: if let Timing::At(moment) = timing { Some(moment) } else { None },
            timing,
            target: ScheduleTarget::Existing(agent),
            task: TaskSpec { text: text.into(), workflow: None, is_narrowed: false },
            source: Source::Agent,
            failure: None,
        };
        self.core.commit(vec![Write::Schedule(schedule.into())])?;
        Ok(words)
    }

    pub(super) fn cancel_wakeups(&self, agent: SessionId) -> Result<()> {
        self.core.commit(self.core.wakeups(agent).iter().map(|wakeup| Write::Unschedule(wakeup.id)).collect())
    }

    fn timing_of(&self, agent: SessionId, wakeup: &Wakeup) -> Result<Timing> {
        let now = event::now();
        match (wakeup.delay_seconds, given(&wakeup.at), given(&wakeup.terminal)) {
            (None | Some(0.0), None, Some(terminal)) => Ok(Timing::TerminalEnds(self.own_terminal(agent, terminal)?)),
            (None | Some(0.0), Some(at), None) => {
                Timing::at(at, self.core.env(agent)?.get("TZ").map(String::as_str), now)
            }
            (Some(seconds @ 0.0..=MAX_DELAY_SECONDS), None, None) => Ok(Timing::At(now + (seconds * 1000.0) as Millis)),
            _ => bail!("give one of delay_seconds (at most a year), at and terminal"),
        }
    }

    fn own_terminal(&self, agent: SessionId, name: &str) -> Result<TerminalId> {
        let session = self.core.session_of(agent)?;
        let mut own = session.terminals.values().filter(|it| it.row.agent == Some(agent)).map(|it| it.row.id);
        own.rfind(|id| name == "latest" || id.to_string() == name)
            .with_context(|| format!("{name} is not one of your terminals"))
    }
}
