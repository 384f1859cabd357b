//! `ws schedule`.

use std::io::Write;

use anyhow::Result;
use clap::{Args, Subcommand};
use jiff::tz::TimeZone;
use ws_api::ScheduleId;
use ws_api::queue::{AddSchedule, AddTask, ListSchedules, PreviewSchedule, RemoveSchedule, ScheduleView, When};
use ws_client::Paths;
use ws_tui::text;

use crate::queue::{self, NewTask};
use crate::rpc;
use crate::stdio::{Format, print, table};

#[derive(Subcommand)]
pub enum Command {
    /// Show the next runs, save the schedule, and print its id
    Add(Box<Add>),
    /// List schedules and agents' wake-ups
    Ls(Format),
    /// Remove one; a run that has begun goes on
    Rm { id: ScheduleId },
}

#[derive(Args)]
pub struct Add {
    /// Five fields, or six with seconds first
    #[arg(long, value_name = "SPEC", required_unless_present = "at", conflicts_with = "at")]
    cron: Option<String>,
    /// Once: 2030-01-31 09:00, 09:00, or in 2h
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    /// Such as Europe/Paris; without it, this machine's
    #[arg(long)]
    zone: Option<String>,
    /// Only show the next runs
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    task: NewTask,
    #[command(flatten)]
    format: Format,
}

impl Command {
    pub async fn execute(self, paths: &Paths) -> Result<()> {
        match self {
            Self::Add(add) => add.execute(paths).await,
            Self::Ls(format) => {
                let all = rpc::list(paths, ListSchedules::default()).await?;
                format.print(&all, || table(["ID", "WHEN", "NEXT", "SESSION", "TASK"], all.iter().map(row)))
            }
            Self::Rm { id } => rpc::perform(paths, RemoveSchedule { schedule: id }).await,
        }
    }
}

impl Add {
    async fn execute(self, paths: &Paths) -> Result<()> {
        // The server may be on another machine, or have been started with another TZ.
        let zone = self.zone.or_else(|| TimeZone::system().iana_name().map(String::from));
        let when = When { cron: self.cron, at: self.at, zone };
        let runs = rpc::call(paths, PreviewSchedule { when: when.clone() }).await?.runs;
        let preview = format!("It runs next on:\n  {}", runs.join("\n  "));
        if self.dry_run {
            return print(&preview);
        }
        let AddTask { session, work } = self.task.read(paths)?;
        writeln!(std::io::stderr(), "{}", text::harmless(&preview))?;
        let schedule = AddSchedule { session: session.clone(), work, when };
        let saved = queue::add_work(&mut rpc::connect(paths).await?, &session, schedule).await?;
        self.format.print(&saved, || saved.id.to_string())
    }
}

fn row(schedule: &ScheduleView) -> [String; 5] {
    let task = match &schedule.failure {
        Some(why) => format!("[its last run failed: {why}] {}", schedule.text),
        None => schedule.text.clone(),
    };
    [
        schedule.id.to_string(),
        schedule.when.clone(),
        schedule.next_at.map_or("-".into(), text::moment),
        schedule.session.map_or("new".into(), |id| id.to_string()),
        task,
    ]
}
