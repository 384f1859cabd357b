//! `ws workflow`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use ws_mux::paths::Paths;
use ws_mux::protocol::{Origin, Request, Target};
use ws_mux::view::WorkflowView;

use super::run::Run;
use super::{Format, SessionOptions, call, oversight, sessions, table};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Run a workflow to its end, and print its last step's output
    Run {
        /// A YAML file, or a name that `ws workflow ls` lists
        file: String,
        #[arg(long, value_name = "KEY=VALUE")]
        input: Vec<String>,
        /// Print the session's id, and do not wait
        #[arg(long)]
        detach: bool,
        #[command(flatten)]
        options: Box<SessionOptions>,
        #[command(flatten)]
        format: Format,
    },
    /// List the project's workflows, yours, and those built in
    Ls(Format),
}

impl Command {
    pub async fn execute(self, paths: &Paths) -> Result<ExitCode> {
        match self {
            Self::Run { file, input, detach, options, format } => {
                let text =
                    format!("/workflow {}", shlex::try_join([&file].into_iter().chain(&input).map(String::as_str))?);
                if !detach {
                    return Run { task: vec![text], resume: None, json: format.json, options: *options }
                        .execute(paths)
                        .await;
                }
                sessions::new(paths, Target::New(oversight::origin(paths)?, (*options).into()), Some(text), format)
                    .await?;
            }
            Self::Ls(format) => {
                let all: Vec<WorkflowView> = call(paths, Request::Workflows(Origin::here()?)).await?;
                let row = |it: &WorkflowView| [it.name.clone(), it.inputs.join(", "), it.description.clone()];
                format.print(&all, || table(["NAME", "NEEDS", "DESCRIPTION"], all.iter().map(row)))?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
