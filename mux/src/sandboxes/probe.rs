//! Trying the sandbox once, so that a broken one is explained once and never passed over.

use std::collections::HashMap;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use ws_agent::safety::sandbox::Confinement;
use ws_log::SessionId;
use ws_pty::sandbox::{Member, Network, Spec};
use ws_sys::System;

use super::Sandboxes;
use super::entering::joining_line;
use super::holders::{Key, SandboxId, spec_for};
use crate::logged::Logged;
use crate::refusals::NoSandbox;

/// How long a failure is believed, so that a repaired sandbox is noticed without a restart.
const FAILURE_MEMORY: Duration = Duration::from_secs(60);
const TIMEOUT: Duration = Duration::from_secs(10);

/// How commands get into a sandbox on this machine.
#[derive(Clone, PartialEq)]
pub(super) enum SandboxMethod {
    Joining,
    /// Each has one of its own, for this reason.
    Alone(String),
}

#[derive(Default)]
pub(super) struct Probes {
    /// Each installation of bubblewrap has its own, by the program's path.
    done: Mutex<HashMap<String, Probe>>,
    /// Is held while a probe runs, so that those who come meanwhile use its result.
    running: tokio::sync::Mutex<()>,
}

struct Probe {
    at: Instant,
    found: Result<SandboxMethod, String>,
}

/// One part of the sandbox, as `ws doctor` shows it.
pub struct Mechanism {
    pub subject: &'static str,
    pub works: bool,
    /// What it does, or what happens without it.
    pub words: String,
}

impl Mechanism {
    fn new(subject: &'static str, works: bool, with: &str, without: &str) -> Self {
        Self { subject, works, words: if works { with } else { without }.into() }
    }
}

impl Probes {
    fn known(&self, program: &str) -> Option<Result<SandboxMethod, String>> {
        let done = self.done.lock();
        let probe = done
            .get(program)
            .filter(|it| it.found == Ok(SandboxMethod::Joining) || it.at.elapsed() < FAILURE_MEMORY)?;
        Some(probe.found.clone())
    }
}

async fn try_command(mut argv: Vec<String>, confinement: &Confinement) -> Result<()> {
    argv.push("true".into());
    let mut command = tokio::process::Command::new(&argv[0]);
    command.args(&argv[1..]).env_clear().envs(&confinement.env).current_dir("/").stdin(Stdio::null());
    ws_pty::confine::prepare(command.as_std_mut())?;
    let output = tokio::time::timeout(TIMEOUT, command.kill_on_drop(true).output()).await.context("it hangs")??;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim().trim_start_matches("ws: "));
    Ok(())
}

impl Sandboxes {
    /// Only the first caller runs anything. For the others this is a look-up that takes no turn at the probes' lock.
    pub(super) async fn probe(self: &Arc<Self>, id: &SandboxId, confinement: &Confinement) -> Result<SandboxMethod> {
        let program = confinement.bubblewrap.as_deref().unwrap_or_default();
        let found = match self.probes.known(program) {
            Some(found) => found,
            None => self.run_probe(program, id, confinement).await,
        };
        self.is_broken.store(found.is_err(), Ordering::Relaxed);
        Ok(found.map_err(NoSandbox)?)
    }

    async fn run_probe(
        self: &Arc<Self>,
        program: &str,
        id: &SandboxId,
        confinement: &Confinement,
    ) -> Result<SandboxMethod, String> {
        let _alone = self.probes.running.lock().await;
        if let Some(found) = self.probes.known(program) {
            return found;
        }
        let found = self.find_way(id, confinement).await.map_err(|error| format!("{error:#}"));
        if found.is_err() {
            tracing::warn!("the sandbox cannot start; `ws doctor` says why");
        }
        self.probes.done.lock().insert(program.into(), Probe { at: Instant::now(), found: found.clone() });
        found
    }

    async fn find_way(self: &Arc<Self>, id: &SandboxId, confinement: &Confinement) -> Result<SandboxMethod> {
        try_command(confinement.wrap(Vec::new(), Path::new("/"))?, confinement).await?;
        match self.try_joining(id, confinement).await {
            Ok(()) => Ok(SandboxMethod::Joining),
            Err(why) => Ok(SandboxMethod::Alone(format!("{why:#}"))),
        }
    }

    async fn try_joining(self: &Arc<Self>, id: &SandboxId, confinement: &Confinement) -> Result<()> {
        ensure!(System::is_linux(), "only Linux has namespaces");
        self.open(id, || spec_for(&id.key, confinement)).await?;
        let entry = self.entry(id, Member::default(), confinement.view()?, Path::new("/"));
        try_command(joining_line(&entry, Vec::new())?, confinement).await
    }

    /// Tries each part afresh, in a sandbox of the session `trial`.
    pub async fn try_mechanisms(
        self: &Arc<Self>,
        trial: SessionId,
        confinement: &Confinement,
    ) -> Result<Vec<Mechanism>> {
        self.probes.done.lock().clear();
        let key = Key {
            session: trial,
            folder: "/".into(),
            is_read_only: false,
            network: Network::Listed,
            outside_agent: None,
        };
        let id = SandboxId::from(key);
        let opening = self.open(&id, || Ok(Spec { is_trial: true, ..spec_for(&id.key, confinement)? }));
        let has = opening.await.or_debug("the trial's holder did not start").unwrap_or_default();
        let way = self.probe(&id, confinement).await;
        self.end(|session| session == trial).await;
        let way = way?;
        let is_joined = way == SandboxMethod::Joining;
        let joining = match way {
            SandboxMethod::Joining => "one for each session, which commands join".into(),
            SandboxMethod::Alone(why) => format!("each command gets a sandbox of its own, since {why}"),
        };
        let sees_calls = "every connection is seen, and ports are published";
        let sees_no_calls = if is_joined || System::is_macos() {
            "only programs that obey a proxy variable get out"
        } else {
            "commands have none, unless sandbox.network is true"
        };
        let has_layers = is_joined && has.has_layers;
        Ok(vec![
            Mechanism { subject: "joining", works: is_joined, words: joining },
            Mechanism::new("network", is_joined && has.sees_calls, sees_calls, sees_no_calls),
            Mechanism::new("caches", has_layers, "yours, copy-on-write", "each project downloads its own"),
        ])
    }
}
