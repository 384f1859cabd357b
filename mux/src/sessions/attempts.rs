//! Several attempts at one task, each by another agent or model in a worktree of its own.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use futures_util::future::join_all;
use ws_api::Options;
use ws_api::message::Sent;
use ws_client::Origin;
use ws_log::{SessionId, delivery};

use super::{FirstWork, Removal, Sessions, Target};
use crate::agents::Audience;
use crate::changes::{Decision, Whose};
use crate::core::title;
use crate::logged::Logged;

const MAX_ATTEMPTS: usize = 10;

impl Sessions {
    /// Starts all of them or none. Gives the first's message.
    pub async fn start_attempts(
        self: &Arc<Self>,
        origin: Origin,
        attempts: Vec<Options>,
        task: &str,
        audience: Audience,
    ) -> Result<Sent> {
        ensure!(attempts.len() <= MAX_ATTEMPTS, "a task can have {MAX_ATTEMPTS} attempts at most");
        ensure!(!task.trim().is_empty(), "the message is empty");
        let is_on_one_branch =
            attempts.iter().any(|options| options.branch.is_some() || options.pull_request.is_some());
        ensure!(!is_on_one_branch, "each attempt gets a branch of its own; --base says where they begin");
        self.ensure_config_is_sound(&origin)?;
        let mut sessions = Vec::new();
        let sent = self.make_attempts(&origin, attempts, task, audience, &mut sessions).await;
        for session in sessions.into_iter().filter(|_| sent.is_err()) {
            self.remove(session, Removal::UnlessWorkIsLost)
                .await
                .or_warn(format_args!("{session} did not start, and stays"));
        }
        sent
    }

    async fn make_attempts(
        self: &Arc<Self>,
        origin: &Origin,
        attempts: Vec<Options>,
        task: &str,
        audience: Audience,
        sessions: &mut Vec<SessionId>,
    ) -> Result<Sent> {
        for (number, mut options) in (1..).zip(attempts) {
            options.name = Some(format!("{} ({number})", options.name.unwrap_or_else(|| title(task))));
            let session = self.create(origin.clone(), options, FirstWork::default()).await?;
            sessions.push(session);
            self.core.record(session, [delivery::Event::Attempted { first: sessions[0] }.into()])?;
        }
        let mut first = None;
        for session in sessions.iter() {
            first.get_or_insert(self.send_message(Target::Existing(*session), task, audience).await?);
        }
        first.context("there is no attempt")
    }

    /// Those that are not archived, the session itself among them.
    pub fn attempts_beside(&self, session: SessionId) -> Result<Vec<SessionId>> {
        let first = self.core.read(session, |ledger| ledger.delivery.first_attempt)?;
        let first = first.context("this is the only attempt at its task; `ws new --agent A,B` starts several")?;
        // They were made one after the other, but other sessions may have come in between.
        let nearby = (first.0..first.0 + 10 * MAX_ATTEMPTS as i64).map(SessionId);
        let is_sibling = |id: &SessionId| {
            self.core.ledger_is(*id, |it| {
                it.delivery.first_attempt == Some(first) && (*id == session || !it.delivery.is_archived)
            })
        };
        Ok(nearby.filter(is_sibling).collect())
    }

    /// Runs a check in each attempt at once, and says how many passed.
    pub async fn check_attempts(&self, session: SessionId, command: &str) -> Result<String> {
        let given = Some(command.to_owned()).filter(|command| !command.is_empty());
        let command =
            given.or(self.core.settings(session)?.check).or(self.core.config(session)?.worktree.check.clone());
        let command = command.context("give a command, or set `check` under [worktree] in .agents/config.toml")?;
        let attempts = self.attempts_beside(session).unwrap_or(vec![session]);
        let results = join_all(attempts.iter().map(|attempt| self.changes.check(*attempt, &command))).await;
        let passed =
            results.into_iter().collect::<Result<Vec<_>>>()?.into_iter().filter(|has_passed| *has_passed).count();
        Ok(format!("`{command}` passed in {passed} of {}", attempts.len()))
    }

    /// Stops the other attempts, puts their work in the bin, and archives them.
    pub async fn keep_attempt(&self, session: SessionId) -> Result<String> {
        let mut others = self.attempts_beside(session)?;
        others.retain(|other| *other != session);
        ensure!(!others.is_empty(), "no other attempt is left");
        for &other in &others {
            self.stop(other).await?;
            let discarding = self.changes.decide(other, Decision::Discard { force: false, preview: false }, Whose::Own);
            discarding.await.with_context(|| format!("{other} is as it was"))?;
            self.core.record(other, [delivery::Event::Archived { is_archived: true }.into()])?;
        }
        let names: Vec<_> = others.iter().map(SessionId::to_string).collect();
        Ok(format!("Kept {session}. Archived {}, whose work `ws bin ls` lists.", names.join(", ")))
    }

    /// Takes a session out of the list and ends what runs in it, or brings it back. Nothing of it is deleted.
    pub async fn archive(&self, session: SessionId, words: &str) -> Result<String> {
        ensure!(matches!(words, "" | "off"), "/archive takes nothing, or `off`");
        let is_archived = words.is_empty();
        if is_archived {
            self.stop(session).await?;
        }
        let overlaps = crate::changes::overlaps_of(&self.core, session);
        self.core.record(session, [delivery::Event::Archived { is_archived }.into()])?;
        for overlap in overlaps {
            self.core.touch(overlap.session);
        }
        Ok(String::new())
    }
}
