//! Getting a command, an outside agent or `ws`'s own git into the right sandbox.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use ws_agent::safety::policy::Policy;
use ws_agent::safety::sandbox::Confinement;
use ws_log::SessionId;
use ws_log::event::AgentKind;
use ws_log::place::Place;
use ws_log::settings::Environment;
use ws_pty::sandbox::{Entry, JOIN, Member, Network, View};
use ws_sys::System;

use super::Sandboxes;
use super::holders::{Key, SandboxId, guarded, spec_for};
use super::probe::SandboxMethod;
use crate::checkouts::{Admission, GuardedFiles};
use crate::logged::Logged;

/// What runs in a sandbox.
#[derive(Clone, Copy, PartialEq)]
pub enum Entrant {
    Command,
    /// An outside agent's own process, whose view is filled in later.
    OutsideAgent,
}

/// All that has to be ready before something confined starts. It is held until that has a terminal.
pub struct Entrance {
    pub confinement: Confinement,
    /// This is `None` in a container, and where there is no sandbox to join.
    pub entry: Option<Entry>,
    _admission: Admission,
}

/// A command line that runs the words after it in the sandbox. `alone` serves if the holder has gone by then.
pub(super) fn joining_line(entry: &Entry, alone: Vec<String>) -> Result<Vec<String>> {
    let program = ws_sys::processes::own_executable()?.display().to_string();
    Ok(vec![program, JOIN.into(), serde_json::to_string(&(entry, alone))?])
}

fn writable_key(session: SessionId, place: &Place, confinement: &Confinement) -> Key {
    let folder = place.project.as_ref().unwrap_or(&place.cwd).clone();
    Key { session, folder, is_read_only: false, network: confinement.network, outside_agent: None }
}

impl Sandboxes {
    /// This gives `None` on the host.
    pub async fn enter(
        self: &Arc<Self>,
        agent: SessionId,
        policy: &Policy,
        cwd: &Path,
        entrant: Entrant,
    ) -> Result<Option<Entrance>> {
        let Some(mut confinement) = policy.confinement.clone() else { return Ok(None) };
        let id = self.sandbox_of(agent, &policy.place, &confinement)?;
        let is_agent = entrant == Entrant::OutsideAgent;
        let is_container = matches!(policy.settings.environment, Environment::Container(_));
        let is_joined = !is_container && self.open_for(&id, &mut confinement).await? == SandboxMethod::Joining;
        ensure!(
            !is_agent || is_joined || is_container || id.key.network != Network::Listed || System::is_macos(),
            "this machine's sandbox has no network of its own, as `ws doctor` shows, and an outside agent needs one. Set \
             sandbox.network = true, or agents.NAME.environment = \"host\""
        );
        let mut admitting = None;
        if !id.key.is_read_only {
            let guarded_files = if is_joined { GuardedFiles::Mounted } else { GuardedFiles::NotMounted };
            admitting =
                Some(self.checkouts.admit(self.agent_at(agent, &policy.place)?, &confinement, guarded_files)?);
        }
        // The guard looks on its own thread while the view is worked out here.
        tokio::task::yield_now().await;
        let mut view = if is_joined && !is_agent { confinement.view()? } else { View::default() };
        let admission = match admitting {
            Some(admitting) => admitting.await?,
            None => Admission::default(),
        };
        if !is_joined {
            return Ok(Some(Entrance { confinement, entry: None, _admission: admission }));
        }
        view.guarded =
            if id.key.is_read_only { None } else { Some(guarded(&confinement.git_configs, &admission.to_mount)) };
        if let Some(sandbox) = self.running.lock().get_mut(&id.name) {
            sandbox.git_configs = Some(confinement.git_configs.clone());
        }
        let entry = self.entry(&id, Member { name: agent.to_string(), is_agent }, view, cwd);
        Ok(Some(Entrance { confinement, entry: Some(entry), _admission: admission }))
    }

    /// The command line that puts `ws`'s own git into the session's sandbox, where it may change the guarded files.
    pub async fn wrap_git(
        self: &Arc<Self>,
        session: SessionId,
        place: &Place,
        confinement: &mut Confinement,
    ) -> Result<Vec<String>> {
        let id = writable_key(session, place, confinement).into();
        let way = self.open_for(&id, confinement).await?;
        let mut alone = confinement.wrap(Vec::new(), &place.cwd)?;
        // What a killed job started must not go on while it is being taken back.
        if System::is_linux() {
            alone.insert(1, "--die-with-parent".into());
        }
        if way != SandboxMethod::Joining {
            return Ok(alone);
        }
        let name = self.core.first_agent_in(session, place.project.as_deref()).to_string();
        joining_line(&self.entry(&id, Member { name, is_agent: false }, confinement.view()?, &place.cwd), alone)
    }

    /// Fails where no sandbox can start. Otherwise the holder starts while the model thinks.
    pub(super) async fn prepare(
        self: &Arc<Self>,
        agent: SessionId,
        place: &Place,
        confinement: &Confinement,
    ) -> Result<()> {
        let id = self.sandbox_of(agent, place, confinement)?;
        if self.probe(&id, confinement).await? == SandboxMethod::Joining {
            // If it cannot start, the first command says why.
            self.start_holder(&id, || spec_for(&id.key, confinement)).or_debug("a holder did not start early");
        }
        Ok(())
    }

    pub(super) fn sandbox_of(&self, agent: SessionId, place: &Place, confinement: &Confinement) -> Result<SandboxId> {
        let mut key = writable_key(self.core.root_of(agent)?, place, confinement);
        key.is_read_only = self.core.read(agent, |ledger| ledger.settings.is_read_only())?;
        if matches!(self.core.kind(agent)?, AgentKind::Acp(_)) {
            key.outside_agent = Some(agent);
        }
        Ok(key.into())
    }

    pub(super) fn entry(&self, id: &SandboxId, member: Member, view: View, cwd: &Path) -> Entry {
        Entry { socket: self.core.paths.holder(&id.name).socket, member, view, cwd: cwd.into() }
    }

    /// The agent itself if it works in `place`, and otherwise the one of its session that does.
    fn agent_at(&self, agent: SessionId, place: &Place) -> Result<SessionId> {
        if self.core.checkout_of(agent) == place.project {
            return Ok(agent);
        }
        Ok(self.core.first_agent_in(self.core.root_of(agent)?, place.project.as_deref()))
    }

    /// Waits for the holder where one is of use.
    async fn open_for(self: &Arc<Self>, id: &SandboxId, confinement: &mut Confinement) -> Result<SandboxMethod> {
        let way = self.probe(id, confinement).await?;
        if way == SandboxMethod::Joining || (System::is_macos() && id.key.network == Network::Listed) {
            let opening = self.open(id, || spec_for(&id.key, confinement));
            let mechanisms = opening.await.context("cannot start the sandbox")?;
            confinement.use_holder(&mechanisms);
        }
        Ok(way)
    }
}
