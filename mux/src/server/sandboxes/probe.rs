//! Trying the sandbox once, so that a broken one is explained once and never passed over.

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use ws_agent::safety::sandbox::Confinement;
use ws_pty::sandbox::{Member, Network};

use super::Key;
use crate::protocol::NoSandbox;
use crate::server::Server;

/// How long a failure is believed, so that a repaired sandbox is noticed without a restart.
const FAILURE_MEMORY: Duration = Duration::from_secs(60);
const TIMEOUT: Duration = Duration::from_secs(10);

/// How commands get into a sandbox on this machine.
#[derive(Clone, PartialEq)]
pub enum Way {
    Joining,
    /// Each has one of its own, for this reason.
    Alone(String),
}

/// For one installation of bubblewrap.
pub struct Probe {
    program: String,
    at: Instant,
    found: Result<Way, String>,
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

impl Server {
    async fn find_way(&self, key: &Key, confinement: &Confinement) -> Result<Way> {
        try_command(confinement.wrap(Vec::new(), Path::new("/"))?, confinement).await?;
        let joining = async {
            ensure!(cfg!(target_os = "linux"), "only Linux has namespaces");
            self.open_sandbox(key, confinement, false).await?;
            let entry = self.entry(key, Member::default(), confinement.view()?, Path::new("/"));
            try_command(super::entering::joining_line(&entry, Vec::new())?, confinement).await
        };
        Ok(joining.await.map_or_else(|why| Way::Alone(format!("{why:#}")), |()| Way::Joining))
    }

    pub(super) async fn probe(&self, key: &Key, confinement: &Confinement) -> Result<Way> {
        let program = confinement.bubblewrap.clone().unwrap_or_default();
        let mut probes = self.probes.lock().await;
        probes.retain(|probe| probe.found == Ok(Way::Joining) || probe.at.elapsed() < FAILURE_MEMORY);
        let found = match probes.iter().find(|probe| probe.program == program) {
            Some(probe) => probe.found.clone(),
            None => {
                let found = self.find_way(key, confinement).await.map_err(|error| format!("{error:#}"));
                probes.push(Probe { program, at: Instant::now(), found: found.clone() });
                found
            }
        };
        self.state.lock().is_sandbox_broken = found.is_err();
        match found {
            Ok(way) => Ok(way),
            Err(cause) => bail!(NoSandbox(cause)),
        }
    }

    /// For `ws doctor`: each mechanism, with what happens without it where this machine lacks it.
    pub(in crate::server) async fn try_mechanisms(
        &self,
        trial: ws_agent::SessionId,
        confinement: &Confinement,
    ) -> Result<Vec<(&'static str, Result<&'static str, String>)>> {
        self.probes.lock().await.clear();
        let key = Key {
            session: trial,
            folder: "/".into(),
            is_read_only: false,
            network: Network::Listed,
            outside_agent: None,
        };
        let mechanisms = self.open_sandbox(&key, confinement, true).await.unwrap_or_default();
        let way = self.probe(&key, confinement).await;
        self.end_sandboxes(Some(trial)).await;
        let is_joined = way.as_ref().is_ok_and(|way| *way == Way::Joining);
        let either =
            |has: bool, with: &'static str, without: &str| if has { Ok(with) } else { Err(without.to_owned()) };
        let lasting = match way? {
            Way::Joining => Ok("one for each session, which commands join"),
            Way::Alone(why) => Err(format!("each command gets a sandbox of its own, since {why}")),
        };
        let without_calls = match is_joined || cfg!(target_os = "macos") {
            true => "only programs that obey a proxy variable get out",
            false => "commands have none, unless sandbox.network is true",
        };
        Ok(vec![
            ("joining", lasting),
            (
                "network",
                either(
                    is_joined && mechanisms.sees_calls,
                    "every connection is seen, and ports are published",
                    without_calls,
                ),
            ),
            (
                "caches",
                either(is_joined && mechanisms.has_layers, "yours, copy-on-write", "each project downloads its own"),
            ),
        ])
    }
}
