//! The methods about tasks, schedules and workflows.

use anyhow::{Result, bail, ensure};
use ws_api::message::Sent;
use ws_api::queue::{
    AddSchedule, AddTask, CancelTask, ListAway, ListSchedules, ListTasks, ListWorkflows, MoveTask, PreviewSchedule,
    RemoveSchedule, RetryTask, RunWorkflow, SchedulePreview, ScheduleView, TaskView, When, Work, WorkCommand,
    WorkflowView,
};
use ws_api::table::Handle;
use ws_api::{Done, Page, Paging, Scope, now};

use super::Context;
use crate::rpc::errors::invalid;
use crate::rpc::paging;
use crate::sessions::Target;
use crate::store::TaskList;
use crate::timing::Timing;

fn timing(when: &When) -> Result<Timing> {
    match (&when.cron, &when.at) {
        (Some(spec), None) => Timing::cron(spec, when.zone.as_deref(), now()),
        (None, Some(time)) => Timing::at(time, when.zone.as_deref(), now()),
        _ => bail!(invalid("give either cron or at")),
    }
}

impl Context {
    /// Those of archived sessions have all ended, and come after the rest.
    async fn page_of_tasks(&self, current: Vec<TaskView>, list: TaskList, paging: &Paging) -> Result<Page<TaskView>> {
        let start: usize = paging::cursor(paging)?.unwrap_or(0);
        let skipped = start.saturating_sub(current.len());
        let mut rows: Vec<_> = current.into_iter().skip(start).map(Some).collect();
        // One more tells whether there is a next page.
        let wanted = (paging.size() + 1).saturating_sub(rows.len());
        if wanted > 0 && self.subjects.core.store().has_archive()? {
            rows.extend(
                self.subjects.core.reader.read(move |store| store.archived_tasks(list, skipped, wanted)).await?,
            );
        }
        let page = paging::take_page(rows.into_iter().map(Ok), paging, |_| String::new())?;
        let next = page.next.map(|_| (start + page.items.len()).to_string());
        Ok(Page::new(page.items.into_iter().flatten().collect(), next))
    }

    /// A task needs what it would need to be sent at once. A workflow can choose its steps' permissions.
    pub(super) fn require_for_work(&self, target: &Target, work: &Work) -> Result<()> {
        if work.command == Some(WorkCommand::Workflow) {
            self.caller.require(Scope::Admin, "a workflow")?;
        }
        match target {
            Target::Existing(agent) => self.require_to_write_to(*agent),
            Target::New(..) => Ok(()),
        }
    }
}

impl Handle<ListTasks> for Context {
    async fn handle(&self, params: ListTasks) -> Result<Page<TaskView>> {
        let current = self.subjects.queue.tasks_in(&self.subjects.core.current_sessions())?;
        self.page_of_tasks(current, TaskList::Tasks, &params.paging).await
    }
}

impl Handle<ListAway> for Context {
    async fn handle(&self, params: ListAway) -> Result<Page<TaskView>> {
        let current = self.subjects.queue.away_in(&self.subjects.core.current_sessions())?;
        self.page_of_tasks(current, TaskList::Away, &params.paging).await
    }
}

impl Handle<AddTask> for Context {
    async fn handle(&self, params: AddTask) -> Result<TaskView> {
        let target = self.target(params.session)?;
        self.require_for_work(&target, &params.work)?;
        self.subjects.queue.add(target, &params.work.as_typed()).await
    }
}

impl Handle<RetryTask> for Context {
    async fn handle(&self, params: RetryTask) -> Result<Done> {
        self.require_to_write_to(self.subjects.queue.agent_of(params.task)?)?;
        self.subjects.queue.retry(params.task)?;
        Ok(Done {})
    }
}

impl Handle<CancelTask> for Context {
    async fn handle(&self, params: CancelTask) -> Result<Done> {
        self.subjects.queue.cancel(params.task)?;
        Ok(Done {})
    }
}

impl Handle<MoveTask> for Context {
    async fn handle(&self, params: MoveTask) -> Result<Done> {
        self.subjects.queue.move_to(params.task, params.place as usize)?;
        Ok(Done {})
    }
}

impl Handle<ListSchedules> for Context {
    async fn handle(&self, params: ListSchedules) -> Result<Page<ScheduleView>> {
        let schedules = self.subjects.queue.schedules();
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
        let target = self.target(params.session)?;
        self.require_for_work(&target, &params.work)?;
        self.subjects.queue.add_schedule(timing(&params.when)?, target, &params.work.as_typed()).await
    }
}

impl Handle<RemoveSchedule> for Context {
    async fn handle(&self, params: RemoveSchedule) -> Result<Done> {
        self.subjects.queue.remove_schedule(params.schedule)?;
        Ok(Done {})
    }
}

impl Handle<ListWorkflows> for Context {
    async fn handle(&self, params: ListWorkflows) -> Result<Page<WorkflowView>> {
        paging::by_position(self.subjects.queue.workflows(self.origin_at(params.location)?).await?, &params.paging)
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
        self.subjects.queue.start_workflow(self.target(params.session)?, &words).await
    }
}
