//! `ws queue` and `ws away`.

use anyhow::Result;
use clap::{Args, Subcommand};
use ws_agent::TaskId;
use ws_mux::paths::Paths;
use ws_mux::protocol::{Name, Options, Request, Target, TaskChange};
use ws_mux::view::{ScheduleView, TaskView};

use super::{Format, SessionOptions, call, oversight, read_stdin, table, warn};
use ws_tui::{tasks, text};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Add a task, which starts when fewer agents work than the limit, and print its id
    Add {
        #[command(flatten)]
        job: Job,
        #[command(flatten)]
        format: Format,
    },
    /// List tasks: the open ones in their order, then those that have ended
    Ls(Format),
    /// Queue a task that has ended again
    Retry { task: TaskId },
    /// Take a task out of the queue, or interrupt it
    Cancel { task: TaskId },
    /// Give a task that waits another place; 1 is the next
    Move { task: TaskId, place: usize },
}

#[derive(Args)]
pub(super) struct Job {
    /// A message, a /skill or a /workflow; - reads standard input
    #[arg(required = true)]
    task: Vec<String>,
    /// Go on with this session, in place of a new one
    #[arg(long)]
    session: Option<Name>,
    #[command(flatten)]
    options: SessionOptions,
}

impl Job {
    pub fn read(self, paths: &Paths) -> Result<(Target, String)> {
        let (text, options) = (self.task.join(" "), Options::from(self.options));
        let target = match self.session {
            None => Target::New(oversight::origin(paths)?, options),
            Some(session) => {
                anyhow::ensure!(options == Options::default(), "with --session, the task has that session's options");
                Target::Existing(session)
            }
        };
        Ok((target, if text == "-" { read_stdin()? } else { text }))
    }
}

impl Command {
    pub async fn execute(self, paths: &Paths) -> Result<()> {
        let (task, change) = match self {
            Self::Add { job, format } => {
                let (target, text) = job.read(paths)?;
                let task: TaskView = call(paths, Request::Queue { target, text }).await?;
                return format.print(&task, || task.id.unwrap_or_default().to_string());
            }
            Self::Ls(format) => return list(paths, format).await,
            Self::Retry { task } => (task, TaskChange::Retry),
            Self::Cancel { task } => (task, TaskChange::Cancel),
            Self::Move { task, place } => (task, TaskChange::MoveTo(place)),
        };
        call(paths, Request::ChangeTask(task, change)).await
    }
}

async fn list(paths: &Paths, format: Format) -> Result<()> {
    let all: Vec<TaskView> = call(paths, Request::Tasks).await?;
    let row = |it: &TaskView| {
        [
            it.id.unwrap_or_default().to_string(),
            it.state.to_string(),
            it.agent.to_string(),
            tasks::source(it),
            it.attempts.to_string(),
            it.files.len().to_string(),
            text::dollars(it.cost_usd),
            text::fit(&it.text, 60),
        ]
    };
    format.print(&all, || {
        table(["ID", "STATE", "SESSION", "FROM", "TRIES", "FILES", "COST", "TASK"], all.iter().map(row))
    })
}

pub(super) async fn away(paths: &Paths, clear: bool, format: Format) -> Result<()> {
    let rows: Vec<TaskView> = call(paths, Request::Away).await?;
    format.print(&rows, || {
        if rows.is_empty() { "Nothing has happened since you last looked.".into() } else { tasks::report(&rows) }
    })?;
    for schedule in call::<Vec<ScheduleView>>(paths, Request::Schedules).await? {
        schedule.failure.iter().for_each(|why| warn(&format!("schedule {} could not run: {why}", schedule.id)));
    }
    if clear { call(paths, Request::SeeAll).await } else { Ok(()) }
}
