//! `ws queue` and `ws away`.

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use ws_api::queue::{AddTask, CancelTask, ListAway, ListSchedules, ListTasks, MoveTask, RetryTask, TaskView, Work};
use ws_api::session::MarkSeen;
use ws_api::{Method, Name, Options, Target, TaskId};
use ws_client::{Client, Paths};
use ws_tui::{tasks, text};

use crate::options::SessionOptions;
use crate::stdio::{Format, read_stdin, table, warn};
use crate::{project, rpc};

#[derive(Subcommand)]
pub enum Command {
    /// Add a task, which starts when fewer agents work than the limit, and print its id
    Add {
        #[command(flatten)]
        task: Box<NewTask>,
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
    Move { task: TaskId, place: u32 },
}

#[derive(Args)]
pub struct NewTask {
    /// A message, a /skill or a /workflow; - reads standard input
    #[arg(required = true)]
    task: Vec<String>,
    /// Go on with this session, in place of a new one
    #[arg(long)]
    session: Option<Name>,
    #[command(flatten)]
    options: SessionOptions,
}

impl NewTask {
    pub fn read(self, paths: &Paths) -> Result<AddTask> {
        let options = self.options.enter(paths)?;
        let session = match self.session {
            Some(session) => {
                ensure!(options == Options::default(), "with --session, the task has that session's options");
                session.into()
            }
            None => options.into(),
        };
        let mut typed = self.task.join(" ");
        if typed == "-" {
            typed = read_stdin()?;
        }
        Ok(AddTask { session, work: Work::parse(&typed).map_err(anyhow::Error::msg)? })
    }
}

/// Makes a call that gives `session` work. Only a new session is in the current folder, so only that has its checks.
pub async fn add_work<M: Method>(client: &mut Client, session: &Target, params: M) -> Result<M::Reply> {
    match session {
        Target::Existing(_) => client.call(params).await,
        Target::New(_) => project::start_here(client, async |client| client.call(params).await).await,
    }
}

impl Command {
    pub async fn execute(self, paths: &Paths) -> Result<()> {
        match self {
            Self::Add { task, format } => {
                let task = task.read(paths)?;
                let added = add_work(&mut rpc::connect(paths).await?, &task.session.clone(), task).await?;
                format.print(&added, || added.id.unwrap_or_default().to_string())
            }
            Self::Ls(format) => {
                let all = rpc::list(paths, ListTasks::default()).await?;
                let headings = ["ID", "STATE", "SESSION", "FROM", "TRIES", "FILES", "COST", "TASK"];
                format.print(&all, || table(headings, all.iter().map(row)))
            }
            Self::Retry { task } => rpc::perform(paths, RetryTask { task }).await,
            Self::Cancel { task } => rpc::perform(paths, CancelTask { task }).await,
            Self::Move { task, place } => rpc::perform(paths, MoveTask { task, place }).await,
        }
    }
}

fn row(task: &TaskView) -> [String; 8] {
    [
        task.id.unwrap_or_default().to_string(),
        task.state.to_string(),
        task.agent.to_string(),
        tasks::source(task),
        task.attempts.to_string(),
        task.files.len().to_string(),
        text::dollars(task.cost_usd),
        text::fit(&task.text, 60),
    ]
}

#[derive(Args)]
pub struct Away {
    /// Then mark it all as seen
    #[arg(long)]
    clear: bool,
    #[command(flatten)]
    format: Format,
}

impl Away {
    pub async fn execute(self, paths: &Paths) -> Result<()> {
        let mut client = rpc::connect(paths).await?;
        let happened = client.list_all(ListAway::default()).await?.items;
        self.format.print(&happened, || {
            if happened.is_empty() {
                return "Nothing has happened since you last looked.".into();
            }
            tasks::report(&happened)
        })?;
        for schedule in client.list_all(ListSchedules::default()).await?.items {
            if let Some(why) = &schedule.failure {
                warn(&format!("schedule {} could not run: {why}", schedule.id));
            }
        }
        if self.clear {
            client.call(MarkSeen { session: None }).await?;
        }
        Ok(())
    }
}
