//! What a command's git may do to the files that the sandbox keeps read-only.

use std::fs::File;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use ws_agent::access::{AccessRequest, Urgency};
use ws_agent::safety::sandbox::Repository;
use ws_agent::tools::blocking;
use ws_agent::{SessionId, files, place};

use crate::repo::guard::risky_changes;
use crate::server::Server;

/// The file has to stay the one that is mounted. Padding it first leaves a config that git can read at every moment.
fn write_in_place(path: &PathBuf, before: &[u8], text: &str) -> Result<()> {
    let file =
        File::options().read(true).write(true).custom_flags(rustix::fs::OFlags::NOFOLLOW.bits() as i32).open(path)?;
    ensure!(std::io::read_to_string(&file)?.as_bytes() == before, "{} has changed meanwhile", path.display());
    let padding = "\n".repeat(before.len().saturating_sub(text.len()));
    file.write_all_at(format!("{text}{padding}").as_bytes(), 0)?;
    Ok(file.set_len(text.len() as u64)?)
}

impl Server {
    /// Tells whether it was written. A change that could make git run something, or send work elsewhere, asks first.
    pub(super) async fn write_git_config(&self, agent: SessionId, path: PathBuf, text: String) -> Result<bool> {
        let (session, ledger) = self.standing(agent)?;
        let checkout = ledger.place.project.clone().context("it has no project")?;
        let git = self.inert_git(session, &ledger.place);
        let (file, wanted) = (path.clone(), text.clone());
        let comparing = blocking(move || {
            let before = std::io::read_to_string(files::open(&file)?)?.into_bytes();
            let is_nested = Repository::of(&checkout).is_none_or(|repository| file != repository.common.join("config"));
            let is_own_worktree = |value: &str| {
                is_nested
                    && place::resolve(file.parent().unwrap_or(&file), value.as_ref())
                        .is_ok_and(|it| it.starts_with(&checkout))
            };
            Ok((risky_changes(&git, [&before, wanted.as_bytes()], is_nested, is_own_worktree)?, before))
        });
        let (changes, before) = comparing.await?;
        if !changes.is_empty() {
            let subject = format!("{}\nin {}", changes.join("\n"), path.display());
            if !self
                .ask_person(agent, AccessRequest::new(Urgency::Blocking, "change git's config", subject, Vec::new()))
                .await?
                .is_approval()
            {
                let why = "ws's sandbox kept it from changing git's config in that way, which needs the user's word";
                self.state.lock().note_refusal(agent, why.into());
                return Ok(false);
            }
        }
        let writing = self.state.lock().with_guard(agent, move |guard| {
            guard.allow(vec![path.clone()]);
            write_in_place(&path, &before, &text)
        })?;
        writing.await.map(|()| true)
    }

    /// Deletes a guarded file for a checkout. The guard has a copy, and judges what comes in its place.
    pub(super) async fn release(&self, agent: SessionId, path: PathBuf) -> Result<()> {
        let releasing = self.state.lock().with_guard(agent, move |guard| guard.release(&path))?;
        releasing.await
    }
}
