//! `write`: a whole file.

use anyhow::Result;
use async_trait::async_trait;
use serde::Deserialize;

use super::change::{self, Change};
use super::seen::Extent;
use super::{Entry, Job, Tool, parse};
use crate::event::ToolResult;
use crate::safety::policy::Need;
use crate::settings::Toolkit;

pub const ENTRY: Entry = Entry {
    name: "write",
    description: "Create or replace a file.",
    parameters: &[("path", "string", ""), ("content", "string", "")],
    parse: parse::<Write>,
    variant: None,
};

pub const WRITE_FILE: Entry = Entry {
    name: "write_file",
    parameters: &[("file_path", "string", ""), ("content", "string", "")],
    variant: Some((Toolkit::Gemini, &["write"])),
    ..ENTRY
};

#[derive(Deserialize)]
struct Write {
    #[serde(alias = "file_path")]
    path: String,
    content: String,
}

impl Write {
    fn change(&self, job: &Job) -> Result<Change> {
        Change::plan(job, &self.path, Extent::Whole, |bytes| {
            change::rewritten(&*job.host.mask()?, bytes, &self.content).map(Some)
        })
    }
}

#[async_trait]
impl Tool for Write {
    fn subject(&self) -> String {
        self.path.clone()
    }

    async fn need(&self, job: &Job) -> Result<Need> {
        // An error would tell about a file that the agent may not read yet, so it waits.
        let unplanned = || Ok(Need::Write(vec![(job.resolve(&self.path)?, Default::default())]));
        self.change(job).map(|change| Change::need(vec![change])).or_else(|_| unplanned())
    }

    async fn run(&self, job: &Job) -> Result<ToolResult> {
        Change::apply(vec![self.change(job)?], job).await
    }
}
