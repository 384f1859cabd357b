//! `ws schedule`.

use std::io::Write;

use anyhow::Result;
use clap::Subcommand;
use ws_agent::{ScheduleId, event};
use ws_mux::paths::Paths;
use ws_mux::protocol::Request;
use ws_mux::timing::Timing;
use ws_mux::view::ScheduleView;

use super::queue::Job;
use super::{Format, call, print, table};
use ws_tui::text;

#[derive(Subcommand)]
pub(super) enum Command {
    /// Show the next runs, save the schedule, and print its id
    Add {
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
        job: Box<Job>,
        #[command(flatten)]
        format: Format,
    },
    /// List schedules and agents' wake-ups
    Ls(Format),
    /// Remove one; a run that has begun goes on
    Rm { id: ScheduleId },
}

impl Command {
    pub async fn execute(self, paths: &Paths) -> Result<()> {
        match self {
            Self::Add { cron, at, zone, dry_run, job, format } => {
                let now = event::now();
                let timing = match cron {
                    Some(spec) => Timing::cron(&spec, zone.as_deref(), now)?,
                    None => Timing::at(&at.unwrap_or_default(), zone.as_deref(), now)?,
                };
                let preview = format!("It runs next on:\n  {}", timing.preview(now).join("\n  "));
                if dry_run {
                    return print(&preview);
                }
                let (target, text) = job.read(paths)?;
                writeln!(std::io::stderr(), "{preview}")?;
                let saved: ScheduleView = call(paths, Request::Schedule { timing, target, text }).await?;
                format.print(&saved, || saved.id.to_string())
            }
            Self::Ls(format) => {
                let all: Vec<ScheduleView> = call(paths, Request::Schedules).await?;
                let row = |it: &ScheduleView| {
                    let failure =
                        it.failure.as_ref().map(|why| format!("[its last run failed: {why}] ")).unwrap_or_default();
                    let (next, session) = (it.next_at.map(text::moment), it.session.map(|id| id.to_string()));
                    [
                        it.id.to_string(),
                        it.when.clone(),
                        next.unwrap_or("-".into()),
                        session.unwrap_or("new".into()),
                        failure + &it.text,
                    ]
                };
                format.print(&all, || table(["ID", "WHEN", "NEXT", "SESSION", "TASK"], all.iter().map(row)))
            }
            Self::Rm { id } => call(paths, Request::Unschedule(id)).await,
        }
    }
}
