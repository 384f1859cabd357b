//! The queue as people see it.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::Result;
use ws_log::SessionId;
use ws_log::task::{self, Source, Task};

use super::Queue;
use crate::access::open_requests;
use crate::core::{AgentTask, tasks_of, title};
use ws_api::queue::TaskView;
use ws_api::request::RequestView;
use ws_api::session::Activity;

const MAX_TEXT_CHARS: usize = 2000;

impl Queue {
    /// The open tasks in their order, then those that have ended, the latest first.
    pub fn tasks_in(&self, sessions: &[SessionId]) -> Result<Vec<TaskView>> {
        let agents: Vec<_> = sessions.iter().flat_map(|session| self.core.members(*session)).collect();
        let mut tasks = tasks_of(&agents, |_| true);
        tasks.sort_by_key(|AgentTask { task, .. }| {
            (task.state.is_over(), task.state == task::State::Queued, task.ended.map(|end| Reverse(end.at)))
        });
        tasks.iter().map(|found| self.task_view(found.agent, &found.task)).collect()
    }

    /// What is open or has ended since anyone looked, with what needs a person first. Plain messages count too.
    pub fn away_in(&self, sessions: &[SessionId]) -> Result<Vec<TaskView>> {
        let mut rows = self.tasks_in(sessions)?;
        // A workflow stands for its steps.
        rows.retain(|row| (row.is_news || !row.state.is_over()) && row.source != Source::Workflow.name());
        let listed: BTreeSet<_> = rows.iter().map(|row| row.session).collect();
        for &session in sessions {
            if !listed.contains(&session) {
                rows.extend(self.row_for_plain_message(session)?);
            }
        }
        rows.sort_by_key(|row| {
            (row.state != task::State::Waiting, row.state != task::State::Failed, !row.state.is_over())
        });
        Ok(rows)
    }

    pub(super) fn task_view(&self, agent: SessionId, task: &Task) -> Result<TaskView> {
        let session = self.core.session_of(agent)?;
        let mut request = None;
        if task.state == task::State::Working {
            request = open_requests(&self.core, &self.core.family(agent)?).first().map(|first| first.words());
        }
        let ended = if task.state.is_over() { task.ended } else { None };
        Ok(TaskView {
            id: Some(task.id),
            session: session.id,
            agent,
            name: self.core.read(agent, |ledger| ledger.name.clone())?,
            text: ws_log::clip(&task.order.text, MAX_TEXT_CHARS),
            source: task.order.source.name().into(),
            schedule: if let Source::Schedule(id) = task.order.source { Some(id) } else { None },
            state: if request.is_some() { task::State::Waiting } else { task.state },
            attempts: task.attempts,
            began_at: task.began.map(|beginning| beginning.at),
            ended_at: ended.map(|end| end.at),
            result: request.unwrap_or_else(|| task.result.clone()),
            files: task.files.clone(),
            cost_usd: task.cost,
            is_news: ended.is_some_and(|task::End { event: id, .. }| id > session.arrangement.seen),
        })
    }

    /// This is `None` for a session that is at rest and has been seen.
    fn row_for_plain_message(&self, session: SessionId) -> Result<Option<TaskView>> {
        let view = self.views.session(session)?;
        let agent = view.agents.iter().find(|agent| agent.state == Activity::Waiting).unwrap_or(&view.agents[0]);
        let ended = self.core.read(session, |ledger| ledger.outcome().map(task::State::after))?;
        let state = match (agent.state, ended) {
            (Activity::Waiting, _) => task::State::Waiting,
            (Activity::Working, _) => task::State::Working,
            (_, Some(state)) if view.unseen => state,
            _ => return Ok(None),
        };
        Ok(Some(TaskView {
            id: None,
            session,
            agent: session,
            name: view.name.clone(),
            text: self.core.read(session, |ledger| title(&ledger.last_message))?,
            source: Source::Person.name().into(),
            schedule: None,
            state,
            attempts: 1,
            began_at: None,
            ended_at: state.is_over().then_some(view.updated_at),
            result: view.requests.iter().find(|it| !it.is_offer()).map_or(agent.status.clone(), RequestView::words),
            files: agent.files.clone(),
            cost_usd: view.cost_usd,
            is_news: state.is_over(),
        }))
    }
}
