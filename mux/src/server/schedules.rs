//! Schedules and wake-ups. All that one does when it is due is to file a task.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use ws_agent::event::{self, Millis};
use ws_agent::task::Source;
use ws_agent::wakeup::Wakeup;
use ws_agent::{ScheduleId, SessionId, TerminalId};

use super::state::State;
use super::store::Write;
use super::tasks::Job;
use super::{Server, environment};
use crate::protocol::{Options, Origin, Target};
use crate::timing::Timing;
use crate::view::ScheduleView;

const MAX_WAKEUPS: usize = 20;
const MAX_DELAY_SECONDS: f64 = 366.0 * 86_400.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Schedule {
    pub id: ScheduleId,
    pub timing: Timing,
    pub aim: Aim,
    pub job: Job,
    pub source: Source,
    pub next: Option<Millis>,
    /// Why the last run could not be filed.
    pub failure: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aim {
    Existing(SessionId),
    /// Its environment is in a private file, as a session's is.
    New(PathBuf, Options),
}

impl Schedule {
    pub fn agent(&self) -> Option<SessionId> {
        if let Aim::Existing(agent) = self.aim { Some(agent) } else { None }
    }

    pub fn is_pending(&self) -> bool {
        self.next.is_some() || matches!(self.timing, Timing::TerminalEnds(_)) && self.failure.is_none()
    }

    fn view(&self) -> ScheduleView {
        ScheduleView {
            id: self.id,
            when: self.timing.to_string(),
            next_at: self.next,
            session: self.agent(),
            cwd: if let Aim::New(cwd, _) = &self.aim { Some(cwd.clone()) } else { None },
            text: self.job.text.to_string(),
            source: if self.source == Source::Agent { Source::Agent } else { Source::Person }.name().into(),
            failure: self.failure.clone(),
        }
    }
}

impl State {
    pub fn schedule_views(&self) -> Vec<ScheduleView> {
        self.schedules.values().map(Schedule::view).collect()
    }

    pub fn wakeups(&self, agent: SessionId) -> impl Iterator<Item = &Schedule> {
        self.schedules.values().filter(move |it| it.source == Source::Agent && it.agent() == Some(agent))
    }

    pub fn cancel_wakeups(&mut self, agent: SessionId) -> Result<()> {
        self.wakeups(agent).map(|it| it.id).collect::<Vec<_>>().into_iter().try_for_each(|id| self.unschedule(id))
    }

    pub fn unschedule(&mut self, id: ScheduleId) -> Result<()> {
        ensure!(
            self.store.has_schedule(id)?,
            super::state::not_found(format!("no schedule is called {id}; `ws schedule ls` lists them"))
        );
        self.commit(vec![Write::Unschedule(id)])?;
        // A damaged schedule was never loaded, so the commit has not removed its environment.
        Ok(ws_pty::remove_tree(&self.paths.environment(id))?)
    }

    fn next_schedule_id(&self) -> Result<ScheduleId> {
        Ok(ScheduleId(self.store.last_id("schedule")?.max(self.last_schedule_on_disk) + 1))
    }

    /// Gives what to tell the agent.
    pub fn schedule_wakeup(&mut self, agent: SessionId, wakeup: Wakeup) -> Result<String> {
        self.ensure_takes_messages(agent)?;
        ensure!(!wakeup.prompt.trim().is_empty(), "the prompt is empty");
        ensure!(self.wakeups(agent).count() < MAX_WAKEUPS, "{MAX_WAKEUPS} wake-ups are already waiting");
        let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        let now = event::now();
        let timing = match (wakeup.delay_seconds, given(wakeup.at), given(wakeup.terminal)) {
            (None | Some(0.0), None, Some(terminal)) => {
                Timing::TerminalEnds(self.own_terminal(agent, terminal.trim())?)
            }
            (None | Some(0.0), Some(at), None) => Timing::at(&at, self.env(agent)?.get("TZ").map(|it| &**it), now)?,
            (Some(seconds @ 0.0..=MAX_DELAY_SECONDS), None, None) => Timing::At(now + (seconds * 1000.0) as Millis),
            _ => bail!("give one of delay_seconds (at most a year), at and terminal"),
        };
        let words = format!("You will be woken {timing}. End your turn now.");
        let schedule = Schedule {
            id: self.next_schedule_id()?,
            next: if let Timing::At(moment) = timing { Some(moment) } else { None },
            job: Job {
                text: format!("[The wake-up that you asked for, {timing}] {}", wakeup.prompt).into(),
                workflow: None,
            },
            timing,
            aim: Aim::Existing(agent),
            source: Source::Agent,
            failure: None,
        };
        self.commit(vec![Write::Schedule(schedule.into())]).map(|()| words)
    }

    fn own_terminal(&self, agent: SessionId, name: &str) -> Result<TerminalId> {
        let rows = self.session(self.agent(agent)?.root)?.terminals.values().map(|entry| &entry.row);
        let mut own = rows.filter(|row| row.agent == Some(agent)).map(|row| row.id);
        own.rfind(|id| name == "latest" || id.to_string() == name)
            .with_context(|| format!("{name} is not one of your terminals"))
    }

    /// Brings back the next runs that were worked out while the clock was ahead.
    fn follow_clock(&mut self, now: Millis) -> Result<()> {
        let mut writes = Vec::new();
        for schedule in self.schedules.values() {
            if let Some(next) = schedule.timing.corrected_next(schedule.next, now) {
                writes.push(Write::Schedule(Schedule { next: Some(next), ..schedule.clone() }.into()));
            }
        }
        if writes.is_empty() { Ok(()) } else { self.commit(writes) }
    }

    fn is_due(&self, schedule: &Schedule, now: Millis) -> bool {
        let Timing::TerminalEnds(terminal) = schedule.timing else {
            return schedule.next.is_some_and(|next| next <= now);
        };
        // A command that has ended may have left its work running in the background.
        schedule.is_pending() && self.terminal(terminal).map_or(true, |row| row.closed)
    }
}

impl Server {
    pub(super) fn add_schedule(&self, timing: Timing, target: Target, text: &str) -> Result<ScheduleView> {
        let next =
            timing.next_after(event::now())?.or(if let Timing::At(moment) = timing { Some(moment) } else { None });
        let ((target, job), state) = (self.check_job(target, text)?, &mut *self.state.lock());
        let id = state.next_schedule_id()?;
        let aim = match target {
            Target::Existing(name) => Aim::Existing(state.find(&name)?),
            Target::New(Origin { cwd, env }, options) => {
                environment::keep(&self.paths, id, &env).map(|()| Aim::New(cwd, options))?
            }
        };
        let next = Some(next.context("that time never comes")?);
        let schedule = Schedule { id, timing, aim, job, source: Source::Schedule(id), next, failure: None };
        let view = schedule.view();
        state.commit(vec![Write::Schedule(schedule.into())]).map(|()| view)
    }

    pub(super) async fn run_due_schedules(&self) -> Result<()> {
        self.state.lock().follow_clock(event::now())?;
        loop {
            let now = event::now();
            let (schedule, is_still_running) = {
                let state = self.state.lock();
                let due = state.schedules.values().find(|it| !state.is_stopping && state.is_due(it, now));
                let Some(schedule) = due.cloned() else { return Ok(()) };
                let own = state
                    .tasks_where(|task| task.order.source == Source::Schedule(schedule.id) && !task.state.is_over());
                (schedule, !own.is_empty())
            };
            let next = schedule.timing.next_after(now);
            let mut after = Schedule { next: next.as_ref().ok().copied().flatten(), failure: None, ..schedule };
            let filed = match next {
                Ok(_) if is_still_running => self.state.lock().commit(vec![Write::Schedule(after.clone().into())]),
                Ok(_) => self.fire(&after).await,
                Err(error) => Err(error),
            };
            let state = &mut *self.state.lock();
            if let Err(error) = filed
                && state.schedules.contains_key(&after.id)
            {
                after.failure = Some(format!("{error:#}"));
                state.commit(vec![Write::Schedule(after.into())])?;
            }
        }
    }

    /// The task and the schedule's next time are stored together, so a crash neither repeats nor loses a run.
    async fn fire(&self, schedule: &Schedule) -> Result<()> {
        let target = match schedule.aim.clone() {
            Aim::Existing(agent) => agent.into(),
            Aim::New(cwd, options) => {
                Target::New(Origin { cwd, env: environment::load(&self.paths, schedule.id)? }, options)
            }
        };
        let update = match schedule.next {
            Some(_) => Write::Schedule(schedule.clone().into()),
            None => Write::Unschedule(schedule.id),
        };
        self.file(target, schedule.job.clone(), schedule.source, vec![update]).await.map(drop)
    }
}
