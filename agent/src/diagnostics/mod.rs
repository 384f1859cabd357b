//! The errors that a change has brought into a file, as the project's language server sees them.
//!
//! The server is shown the new text, and if that has errors the old one too. Whatever is in doubt is not reported.
//!
//! `languages` chooses a server, `connection` carries its messages, `server` asks it, `files` keeps it up with the disk,
//! and `compare` tells new errors from old.

mod compare;
mod connection;
mod files;
mod languages;
mod server;

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::future::join_all;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};
use tracing::debug;

pub use self::compare::Diagnostic;
use self::languages::Choice;
use self::server::Server;
use crate::safety::Env;
use crate::safety::piped::{Pipes, Process, Program};
use crate::safety::policy::Policy;
use crate::safety::slot::{Lease, Slot};

/// A server that is still at one check after this long is ended.
const CHECK_LIMIT: Duration = Duration::from_secs(90);
/// After this many checks in a row that came too late, a server is left alone until it has been idle.
const MAX_LATE_CHECKS: u32 = 3;

/// After the own agent changes a file, it hears of new errors from the project's language server.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DiagnosticsConfig {
    /// Use a language server where one is installed.
    pub enabled: bool,
    /// Also in a session on the host, where a project's settings can make a language server run its code unconfined.
    pub on_host: bool,
    /// A change waits at most this long for the errors.
    pub wait_seconds: NonZeroU32,
    /// A language server ends after this long without a change.
    pub idle_seconds: NonZeroU32,
    pub servers: BTreeMap<String, ServerConfig>,
}

/// A language server that comes before the built-in ones. Its name is the language's, as the server knows that.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ServerConfig {
    /// The program and its arguments. An empty list gives these files no server.
    pub command: Vec<String>,
    /// The extensions of its files, such as `py`.
    pub extensions: Vec<String>,
}

impl Default for DiagnosticsConfig {
    fn default() -> Self {
        let seconds = |count| NonZeroU32::new(count).unwrap_or(NonZeroU32::MIN);
        Self {
            enabled: true,
            on_host: false,
            wait_seconds: seconds(8),
            idle_seconds: seconds(300),
            servers: BTreeMap::new(),
        }
    }
}

/// A file that has been changed, by the path that the agent's commands see.
#[derive(Clone)]
pub struct Revision {
    pub path: PathBuf,
    /// This is `None` for a new file.
    pub before: Option<String>,
    pub after: String,
}

/// The language servers of one checkout, by what they serve. They end with the last clone.
#[derive(Clone, Default)]
pub struct LanguageServers {
    slots: Arc<Mutex<HashMap<Choice, Slot<State>>>>,
    /// Nothing is sent on this. It closes with the last clone, which ends the checks that still hold a server.
    lifeline: watch::Sender<()>,
}

#[derive(Default)]
struct State {
    server: Option<Server>,
    /// This many of the choice's commands have failed to start, and are not tried again.
    failed_commands: usize,
    late_checks: u32,
}

pub struct Checker {
    pub servers: LanguageServers,
    pub config: DiagnosticsConfig,
    /// The agent's variables, whose `PATH` is searched for a server.
    pub env: Env,
}

impl Checker {
    /// Never fails, and returns within the configured wait. `start` runs a program as the agent's commands are run.
    pub async fn new_errors<F: Future<Output = Result<(Process, Pipes)>>>(
        &self,
        policy: &Policy,
        revisions: Vec<Revision>,
        start: impl Fn(Program) -> F,
    ) -> Vec<Diagnostic> {
        let deadline = Instant::now() + Duration::from_secs(self.config.wait_seconds.get().into());
        let mut groups = BTreeMap::<Choice, Vec<Revision>>::new();
        for revision in revisions {
            if let Some(choice) = languages::choose(&revision.path, policy, &self.config, &self.env) {
                groups.entry(choice).or_default().push(revision);
            }
        }
        let mut checks = Vec::new();
        for (choice, revisions) in groups {
            checks.push(timeout_at(deadline, self.check(choice, revisions, deadline, &start)));
        }
        let mut errors = Vec::new();
        for checked in join_all(checks).await {
            match checked {
                Ok(Ok(found)) => errors.extend(found),
                // A server's words can quote the project, so they stay out of the log.
                Ok(Err(_)) => debug!("a language server did not check a change"),
                Err(_) => debug!("a language server was too slow for a change"),
            }
        }
        errors
    }

    async fn check<F: Future<Output = Result<(Process, Pipes)>>>(
        &self,
        choice: Choice,
        revisions: Vec<Revision>,
        deadline: Instant,
        start: &impl Fn(Program) -> F,
    ) -> Result<Vec<Diagnostic>> {
        let slot = self.servers.slots.lock().entry(choice.clone()).or_default().clone();
        let mut state = slot.lease(Duration::from_secs(self.config.idle_seconds.get().into())).await;
        let mut may_restart = true;
        while state.late_checks < MAX_LATE_CHECKS {
            if state.server.is_none() {
                let Some(program) = choice.program(state.failed_commands) else { break };
                let (process, pipes) = start(program).await?;
                state.server = Some(Server::new(process, pipes, choice.clone()));
                may_restart = false;
            }
            // The work goes on if the caller stops waiting, so that a server which starts slowly is ready next time.
            let checking = finish_check(state, revisions.clone(), deadline);
            let mut lifeline = self.servers.lifeline.subscribe();
            let task = tokio::spawn(async move {
                tokio::select! {
                    finished = checking => Some(finished),
                    _ = lifeline.changed() => None,
                }
            });
            let (returned, outcome) = task.await?.context("the session has ended")?;
            state = returned;
            match outcome {
                Outcome::Checked(errors) => return Ok(errors),
                Outcome::NeverStarted => {}
                Outcome::Ended if may_restart => {}
                Outcome::Ended => break,
            }
        }
        Ok(Vec::new())
    }
}

enum Outcome {
    Checked(Vec<Diagnostic>),
    NeverStarted,
    /// The server has crashed, hung, or was out of date.
    Ended,
}

async fn finish_check(mut state: Lease<State>, revisions: Vec<Revision>, deadline: Instant) -> (Lease<State>, Outcome) {
    let Some(mut server) = state.server.take() else { return (state, Outcome::Ended) };
    let checked = timeout(CHECK_LIMIT, server.new_errors(&revisions, deadline)).await;
    state.late_checks = if Instant::now() >= deadline { state.late_checks + 1 } else { 0 };
    let outcome = match checked {
        Ok(Ok(errors)) => {
            state.server = Some(server).filter(|_| state.late_checks < MAX_LATE_CHECKS);
            Outcome::Checked(errors)
        }
        _ if server.has_started() => Outcome::Ended,
        _ => {
            state.failed_commands += 1;
            Outcome::NeverStarted
        }
    };
    (state, outcome)
}
