//! What a command's git may do to the config that the sandbox keeps read-only.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ws_agent::files::paths;
use ws_agent::safety::sandbox::Repository;
use ws_agent::tools::blocking;
use ws_log::SessionId;
use ws_log::access::{AccessRequest, Urgency};
use ws_sys::files::{no_follow, open_in_place};

use super::Sandboxes;
use crate::checkouts::inert_git;
use crate::repo::git::Git;
use crate::repo::guard::risky_changes;

struct Comparison {
    before: Vec<u8>,
    /// The changes that could make git run something, or send work elsewhere.
    risky: Vec<String>,
}

fn compare(git: &Git, checkout: &Path, config: &Path, wanted: &str) -> Result<Comparison> {
    let before = std::io::read_to_string(no_follow::open(config)?)?.into_bytes();
    let is_nested = Repository::of(checkout).is_none_or(|repository| config != repository.common.join("config"));
    let folder = config.parent().unwrap_or(config);
    let is_own_worktree =
        |value: &str| is_nested && paths::resolve(folder, value.as_ref()).is_ok_and(|it| it.starts_with(checkout));
    let risky = risky_changes(git, [&before, wanted.as_bytes()], is_nested, is_own_worktree)?;
    Ok(Comparison { before, risky })
}

/// The file has to stay the one that is mounted. Padding it first leaves a config that git can read at every moment.
fn write_in_place(path: &Path, before: &[u8], text: &str) -> Result<()> {
    let mut file = open_in_place(path)?;
    ensure!(std::io::read_to_string(&file)?.as_bytes() == before, "{} has changed meanwhile", path.display());
    let padding = "\n".repeat(before.len().saturating_sub(text.len()));
    file.rewind()?;
    file.write_all(format!("{text}{padding}").as_bytes())?;
    Ok(file.set_len(text.len() as u64)?)
}

impl Sandboxes {
    /// Tells whether it was written. A risky change asks first.
    pub(super) async fn write_git_config(&self, agent: SessionId, path: PathBuf, text: String) -> Result<bool> {
        let place = self.core.place(agent)?;
        let git = inert_git(&self.core, self.core.root_of(agent)?, &place);
        let checkout = place.project.context("it has no project")?;
        let config = path.clone();
        let wanted = text.clone();
        let Comparison { before, risky } = blocking(move || compare(&git, &checkout, &config, &wanted)).await?;
        if !risky.is_empty() {
            let subject = format!("{}\nin {}", risky.join("\n"), path.display());
            let request = AccessRequest::new(Urgency::Blocking, "change git's config", subject, Vec::new());
            if !self.access.ask(agent, request).await?.is_approval() {
                let why = "ws's sandbox kept it from changing git's config in that way, which needs the user's word";
                self.note_refusal(agent, why.into());
                return Ok(false);
            }
        }
        let writing = self.checkouts.with_guard(agent, move |guard| {
            guard.allow(vec![path.clone()]);
            write_in_place(&path, &before, &text)
        })?;
        writing.await?;
        Ok(true)
    }
}
