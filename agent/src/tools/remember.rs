//! `remember`: a line in the project's memory file, which every later conversation starts with.

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use serde::Deserialize;

use super::{Entry, Job, Tool, parse};
use crate::event::{Ending, ToolResult};
use crate::library;
use crate::safety::policy::Need;

pub const ENTRY: Entry = Entry {
    name: "remember",
    description: "Keep one lasting fact about this project or the user's wishes, for later conversations.",
    parameters: &[("text", "string", ""), ("replaces?", "string", "part of a line to take out")],
    parse: parse::<Remember>,
    variant: None,
};

const MAX_BYTES: usize = 16 << 10;

#[derive(Deserialize)]
struct Remember {
    text: String,
    replaces: Option<String>,
}

#[async_trait]
impl Tool for Remember {
    fn subject(&self) -> String {
        self.text.clone()
    }

    async fn need(&self, _: &Job) -> Result<Need> {
        Ok(Need::Remember)
    }

    async fn run(&self, job: &Job) -> Result<ToolResult> {
        let path = job.host.library()?.memory;
        let before = library::read(&path)?.unwrap_or_default();
        let mut lines: Vec<String> = before.lines().map(Into::into).collect();
        if let Some(part) = self.replaces.as_deref().map(str::trim).filter(|part| !part.is_empty()) {
            let found = lines.extract_if(.., |line| line.contains(part)).count();
            ensure!(found == 1, "replaces has to match one line, and it matches {found}");
        }
        let text = job.host.mask()?.text(&self.text).into_owned();
        let words: Vec<_> = text.split_whitespace().collect();
        lines.extend(
            (!words.is_empty())
                .then(|| format!("- {}", words.join(" ")))
                .filter(|line| !before.lines().any(|it| it == line)),
        );
        let after = lines.join("\n") + "\n";
        ensure!(after.len() <= MAX_BYTES.max(before.len()), "the memory is full; replace a line");
        ws_pty::doorbell::private_folder(path.parent().unwrap_or(&path))?;
        let real = crate::place::resolve(&job.policy.place.cwd, &path)?;
        ws_pty::write_atomically(&real, after.as_bytes()).context("cannot write the memory")?;
        let diffs = vec![crate::tools::diff_between(&job.policy.place.cwd, &path, &before, &after)];
        Ok(ToolResult { diffs, ..ToolResult::new(Ending::Done, "Noted.") })
    }
}
