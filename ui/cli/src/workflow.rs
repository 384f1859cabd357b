//! `ws workflow`.

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use ws_api::queue::{ListWorkflows, RunWorkflow, WorkflowView};
use ws_client::Paths;

use crate::options::SessionOptions;
use crate::run::{self, Progress};
use crate::stdio::{Format, table};
use crate::{project, rpc, sessions};

#[derive(Subcommand)]
pub enum Command {
    /// Run a workflow to its end, and print its last step's output
    Run(Box<Run>),
    /// List the project's workflows, yours, and those built in
    Ls(Format),
}

#[derive(Args)]
pub struct Run {
    /// A YAML file, or a name that `ws workflow ls` lists
    file: String,
    #[arg(long, value_name = "KEY=VALUE")]
    input: Vec<String>,
    /// Print the session's id, and do not wait
    #[arg(long)]
    detach: bool,
    #[command(flatten)]
    options: SessionOptions,
    #[command(flatten)]
    format: Format,
}

impl Command {
    pub async fn execute(self, paths: &Paths) -> Result<ExitCode> {
        match self {
            Self::Run(run) => run.execute(paths).await,
            Self::Ls(format) => {
                project::check_folder()?;
                let workflows = rpc::list(paths, ListWorkflows::default()).await?;
                format.print(&workflows, || table(["NAME", "NEEDS", "DESCRIPTION"], workflows.iter().map(row)))?;
                Ok(ExitCode::SUCCESS)
            }
        }
    }
}

impl Run {
    async fn execute(self, paths: &Paths) -> Result<ExitCode> {
        let mut inputs = BTreeMap::new();
        for word in &self.input {
            let (key, value) = word.split_once('=').with_context(|| format!("{word:?} is not KEY=VALUE"))?;
            inputs.insert(key.into(), value.into());
        }
        let workflow = RunWorkflow { session: self.options.enter(paths)?.into(), name: self.file, inputs };
        let mut client = rpc::connect(paths).await?;
        let signals = if self.detach { None } else { Some(run::listen_for_interrupt()?) };
        let sent = project::start_here(&mut client, async |client| client.call(workflow).await).await?;
        if let Some(signals) = signals {
            return Progress::of_turn(&sent, self.format).follow(&mut client, signals).await;
        }
        sessions::announce(&mut client, sent.session, self.format).await?;
        Ok(ExitCode::SUCCESS)
    }
}

fn row(workflow: &WorkflowView) -> [String; 3] {
    [workflow.name.clone(), workflow.inputs.join(", "), workflow.description.clone()]
}
