//! Schedules. All that one does when it is due is to file a task.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use ws_log::ScheduleId;
use ws_log::event::{self, Millis};
use ws_log::task::Source;
use ws_sys::paths::Canonical;

use super::Queue;
use super::tasks::CheckedTask;
use crate::core::not_found;
use crate::sessions::Target;
use crate::store::{Schedule, ScheduleTarget, Write};
use crate::timing::Timing;
use ws_api::queue::ScheduleView;
use ws_client::Origin;

fn view(schedule: &Schedule) -> ScheduleView {
    let source = if schedule.source == Source::Agent { Source::Agent } else { Source::Person };
    ScheduleView {
        id: schedule.id,
        when: schedule.timing.to_string(),
        next_at: schedule.next,
        session: schedule.agent(),
        cwd: if let ScheduleTarget::New(cwd, _) = &schedule.target { Some(cwd.clone()) } else { None },
        text: schedule.task.text.to_string(),
        source: source.name().into(),
        failure: schedule.failure.clone(),
    }
}

impl Queue {
    pub fn schedules(&self) -> Vec<ScheduleView> {
        self.core.schedules().values().map(view).collect()
    }

    pub async fn add_schedule(&self, timing: Timing, target: Target, text: &str) -> Result<ScheduleView> {
        let next = match timing {
            // A moment that has passed since the person named it is due at once.
            Timing::At(moment) => moment,
            _ => timing.next_after(event::now())?.context("that time never comes")?,
        };
        let CheckedTask { target, spec } = self.check(target, text).await?;
        let id = self.core.next_schedule_id()?;
        let target = match target {
            Target::Existing(agent) => ScheduleTarget::Existing(agent),
            Target::New(Origin { cwd, env }, options) => {
                self.core.environments.write(id, &env)?;
                ScheduleTarget::New(cwd, options)
            }
        };
        let source = Source::Schedule(id);
        let schedule = Schedule { id, timing, target, task: spec, source, next: Some(next), failure: None };
        let view = view(&schedule);
        self.core.commit(vec![Write::Schedule(schedule.into())])?;
        Ok(view)
    }

    pub fn remove_schedule(&self, id: ScheduleId) -> Result<()> {
        let exists = self.core.store().has_schedule(id)?;
        ensure!(exists, not_found(format!("no schedule is called {id}; `ws schedule ls` lists them")));
        self.core.commit(vec![Write::Unschedule(id)])?;
        // A damaged schedule was never loaded, so the commit has not removed its environment.
        Ok(ws_sys::files::remove_if_present(&self.core.paths.environment(id))?)
    }

    /// Brings back the next runs that were worked out while the clock was ahead.
    pub(super) fn follow_clock(&self) -> Result<()> {
        let mut writes = Vec::new();
        for schedule in self.core.schedules().values() {
            if let Some(next) = schedule.timing.corrected_next(schedule.next, event::now()) {
                writes.push(Write::Schedule(Schedule { next: Some(next), ..schedule.clone() }.into()));
            }
        }
        self.core.commit(writes)
    }

    pub(super) fn due_schedules(&self) -> Vec<ScheduleId> {
        let now = event::now();
        self.core.schedules().values().filter(|schedule| self.is_due(schedule, now)).map(|it| it.id).collect()
    }

    /// Files a schedule's task, or stores why that failed. This itself fails only if the store does.
    pub(super) async fn fire(self: Arc<Self>, id: ScheduleId) -> Result<()> {
        let Some(mut schedule) = self.core.schedules().get(&id).cloned() else { return Ok(()) };
        let Err(error) = self.file_run(&mut schedule).await else { return Ok(()) };
        if !self.core.schedules().contains_key(&id) {
            return Ok(());
        }
        tracing::warn!("a run of {id} did not start; `ws schedule ls` says why");
        schedule.failure = Some(format!("{error:#}"));
        self.core.commit(vec![Write::Schedule(schedule.into())])
    }

    fn is_due(&self, schedule: &Schedule, now: Millis) -> bool {
        match schedule.timing {
            // A command that has ended may have left its work running in the background, so its keeper has to be gone.
            Timing::TerminalEnds(terminal) => schedule.is_pending() && self.core.open_terminal(terminal).is_none(),
            _ => schedule.next.is_some_and(|next| next <= now),
        }
    }

    /// Moves `schedule` on to its next time. That and the task are stored together, so a crash neither repeats nor loses
    /// a run.
    async fn file_run(&self, schedule: &mut Schedule) -> Result<()> {
        schedule.failure = None;
        // If the next time cannot be worked out, there is none.
        schedule.next = None;
        schedule.next = schedule.timing.next_after(event::now())?;
        let source = Source::Schedule(schedule.id);
        let is_still_running = !self.core.open_tasks(|task| task.order.source == source).is_empty();
        if is_still_running {
            return self.core.commit(vec![Write::Schedule(schedule.clone().into())]);
        }
        let target = match schedule.target.clone() {
            ScheduleTarget::Existing(agent) => Target::Existing(agent),
            ScheduleTarget::New(cwd, options) => {
                // The path had no link in it when it was checked.
                let leads_elsewhere = schedule.task.is_narrowed && cwd.canonical().is_ok_and(|real| real != cwd);
                ensure!(!leads_elsewhere, "{} now leads to another folder", cwd.display());
                Target::New(Origin { cwd, env: (*self.core.environments.load(schedule.id)?).clone() }, options)
            }
        };
        let update = match schedule.next {
            Some(_) => Write::Schedule(schedule.clone().into()),
            None => Write::Unschedule(schedule.id),
        };
        self.file(CheckedTask { target, spec: schedule.task.clone() }, schedule.source, vec![update]).await?;
        Ok(())
    }
}
