//! The methods about tasks, schedules and workflows.

use anyhow::{Result, bail, ensure};
use ws_agent::tools::blocking;
use ws_api::message::Sent;
use ws_api::queue::{
    AddSchedule, AddTask, CancelTask, ListAway, ListSchedules, ListTasks, ListWorkflows, MoveTask, PreviewSchedule,
    RemoveSchedule, RetryTask, RunWorkflow, SchedulePreview, ScheduleView, TaskView, When, Work, WorkCommand,
    WorkflowView,
};
use ws_api::table::Handle;
use ws_api::{Done, Page, Scope, TaskId, now};

use super::Context;
use crate::protocol::TaskChange;
use crate::server::rpc::errors::invalid;
use crate::server::rpc::paging;
use crate::timing::Timing;

fn timing(when: &When) -> Result<Timing> {
    match (&when.cron, &when.at) {
        (Some(spec), None) => Timing::cron(spec, when.zone.as_deref(), now()),
        (None, Some(time)) => Timing::at(time, when.zone.as_deref(), now()),
        _ => bail!(invalid("give either cron or at")),
    }
}

impl Context {
    /// A workflow can choose its steps' permissions.
    pub(super) fn require_for_work(&self, work: &Work) -> Result<()> {
        if work.command == Some(WorkCommand::Workflow) {
            self.caller.require(Scope::Admin, "a workflow")?;
        }
        Ok(())
    }

    fn change_task(&self, task: TaskId, change: TaskChange) -> Result<Done> {
        self.server.state.lock().change_task(task, change)?;
        Ok(Done {})
    }
}

impl Handle<ListTasks> for Context {
    async fn handle(&self, params: ListTasks) -> Result<Page<TaskView>> {
        let tasks = self.server.state.lock().tasks()?;
        paging::by_position(tasks, &params.paging)
    }
}

impl Handle<ListAway> for Context {
    async fn handle(&self, params: ListAway) -> Result<Page<TaskView>> {
        let rows = self.server.state.lock().away()?;
        paging::by_position(rows, &params.paging)
    }
}

impl Handle<AddTask> for Context {
    async fn handle(&self, params: AddTask) -> Result<TaskView> {
        self.require_for_work(&params.work)?;
        self.server.queue(self.target(params.session)?, &params.work.as_typed()).await
    }
}

impl Handle<RetryTask> for Context {
    async fn handle(&self, params: RetryTask) -> Result<Done> {
        self.change_task(params.task, TaskChange::Retry)
    }
}

impl Handle<CancelTask> for Context {
    async fn handle(&self, params: CancelTask) -> Result<Done> {
        self.change_task(params.task, TaskChange::Cancel)
    }
}

impl Handle<MoveTask> for Context {
    async fn handle(&self, params: MoveTask) -> Result<Done> {
        self.change_task(params.task, TaskChange::MoveTo(params.place as usize))
    }
}

impl Handle<ListSchedules> for Context {
    async fn handle(&self, params: ListSchedules) -> Result<Page<ScheduleView>> {
        let schedules = self.server.state.lock().schedule_views();
        paging::by_position(schedules, &params.paging)
    }
}

impl Handle<PreviewSchedule> for Context {
    async fn handle(&self, params: PreviewSchedule) -> Result<SchedulePreview> {
        Ok(SchedulePreview { runs: timing(&params.when)?.preview(now()) })
    }
}

impl Handle<AddSchedule> for Context {
    async fn handle(&self, params: AddSchedule) -> Result<ScheduleView> {
        self.require_for_work(&params.work)?;
        self.server.add_schedule(timing(&params.when)?, self.target(params.session)?, &params.work.as_typed())
    }
}

impl Handle<RemoveSchedule> for Context {
    async fn handle(&self, params: RemoveSchedule) -> Result<Done> {
        self.server.state.lock().unschedule(params.schedule)?;
        Ok(Done {})
    }
}

impl Handle<ListWorkflows> for Context {
    async fn handle(&self, params: ListWorkflows) -> Result<Page<WorkflowView>> {
        let library = self.server.library_at(&self.origin_at(params.location)?)?;
        let workflows = blocking(move || Ok(library.workflows())).await?;
        let view = |(name, (description, inputs))| WorkflowView { name, description, inputs };
        paging::by_position(workflows.into_iter().map(view), &params.paging)
    }
}

impl Handle<RunWorkflow> for Context {
    async fn handle(&self, params: RunWorkflow) -> Result<Sent> {
        let mut words = vec![params.name];
        for (key, value) in params.inputs {
            ensure!(!key.contains('='), invalid("an input's name has no ="));
            words.push(format!("{key}={value}"));
        }
        let words = shlex::try_join(words.iter().map(String::as_str))?;
        self.server.start_workflow(self.target(params.session)?, &words).await
    }
}
