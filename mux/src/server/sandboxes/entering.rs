//! Getting a command, an outside agent or `ws`'s own git into the right sandbox.

use std::path::Path;

use anyhow::{Result, ensure};
use futures_util::future::OptionFuture;
use ws_agent::SessionId;
use ws_agent::event::Kind;
use ws_agent::place::Place;
use ws_agent::safety::policy::Policy;
use ws_agent::safety::sandbox::Confinement;
use ws_agent::settings::Environment;
use ws_pty::sandbox::{Entry, JOIN, Member, Network, View};

use super::probe::Way;
use super::{Key, guarded, spec_for};
use crate::server::Server;
use crate::server::changes::Admission;
use crate::server::state::State;

/// All that has to be ready before something confined starts. It is held until that has a terminal.
pub struct Entrance {
    pub confinement: Confinement,
    /// `None` in a container, and where there is no sandbox to join.
    pub entry: Option<Entry>,
    _admission: Admission,
}

/// A command line that runs the words after it in the sandbox. `alone` serves if the holder has gone by then.
pub(super) fn joining_line(entry: &Entry, alone: Vec<String>) -> Result<Vec<String>> {
    Ok(vec![ws_pty::own_executable()?.display().to_string(), JOIN.into(), serde_json::to_string(&(entry, alone))?])
}

fn key_of(session: SessionId, place: &Place, is_read_only: bool, confinement: &Confinement) -> Key {
    let folder = place.project.clone().unwrap_or(place.cwd.clone());
    Key { session, folder, is_read_only, network: confinement.network, outside_agent: None }
}

impl State {
    /// One of the session's agents that works in this checkout.
    pub fn agent_in(&self, session: SessionId, checkout: Option<&Path>) -> SessionId {
        let mut members = self.session(session).into_iter().flat_map(|session| session.agents.iter().copied());
        members.find(|id| self.ledger(*id).is_ok_and(|it| it.place.project.as_deref() == checkout)).unwrap_or(session)
    }

    fn sandbox_key(&self, agent: SessionId, place: &Place, confinement: &Confinement) -> Result<Key> {
        let ledger = self.ledger(agent)?;
        let key = key_of(self.agent(agent)?.root, place, ledger.settings.is_read_only(), confinement);
        Ok(Key { outside_agent: matches!(ledger.kind, Kind::Acp(_)).then_some(agent), ..key })
    }

    /// The port of the host that leads to one in the sandbox of `agent`.
    pub(super) fn published_port(&self, agent: SessionId, policy: &Policy, port: u16) -> Option<u16> {
        let key = self.sandbox_key(agent, &policy.place, policy.confinement.as_ref()?).ok()?;
        let status = self.sandboxes.0.get(&key.name())?.status.borrow();
        status.as_ref()?.ports.iter().find(|published| published.inside == port).map(|published| published.on_host)
    }
}

impl Server {
    pub(super) fn entry(&self, key: &Key, member: Member, view: View, cwd: &Path) -> Entry {
        Entry { socket: self.paths.holder(&key.name()).socket, member, view, cwd: cwd.into() }
    }

    /// Fails where no sandbox can start.
    pub(in crate::server) async fn check_sandbox(
        &self,
        agent: SessionId,
        place: &Place,
        confinement: &Confinement,
    ) -> Result<()> {
        let key = self.state.lock().sandbox_key(agent, place, confinement)?;
        if self.probe(&key, confinement).await? == Way::Joining {
            // It starts while the model thinks. If it cannot, the first command says why.
            _ = self.state.lock().open_sandbox(&key, || spec_for(&key, confinement, false));
        }
        Ok(())
    }

    /// Starts the holder where one is of use, and tells whether commands join it.
    async fn open_for(&self, key: &Key, confinement: &mut Confinement) -> Result<bool> {
        let is_joined = self.probe(key, confinement).await? == Way::Joining;
        if is_joined || cfg!(target_os = "macos") && key.network == Network::Listed {
            let mechanisms = self
                .open_sandbox(key, confinement, false)
                .await
                .map_err(|error| error.context("cannot start the sandbox"))?;
            confinement.use_holder(&mechanisms);
        }
        Ok(is_joined)
    }

    /// `None` on the host. With `is_agent`, it is for an outside agent's own process, whose view is filled in later.
    pub(in crate::server) async fn enter(
        &self,
        agent: SessionId,
        policy: &Policy,
        cwd: &Path,
        is_agent: bool,
    ) -> Result<Option<Entrance>> {
        let Some(mut confinement) = policy.confinement.clone() else { return Ok(None) };
        let key = self.state.lock().sandbox_key(agent, &policy.place, &confinement)?;
        let is_container = matches!(policy.settings.environment, Environment::Container(_));
        let is_joined = !is_container && self.open_for(&key, &mut confinement).await?;
        ensure!(
            !is_agent || is_joined || is_container || key.network != Network::Listed || cfg!(target_os = "macos"),
            "this machine's sandbox has no network of its own, as `ws doctor` shows, and an outside agent needs one. Set \
             sandbox.network = true, or agents.NAME.environment = \"host\""
        );
        let place = self.state.lock().agent_in(key.session, policy.place.project.as_deref());
        let is_own_place = self.state.lock().ledger(agent)?.place.project == policy.place.project;
        let guarded_place = (!key.is_read_only).then_some(if is_own_place { agent } else { place });
        let admitting = guarded_place.map(|place| self.admit(place, &confinement, is_joined)).transpose()?;
        // The guard looks on its own thread while the view is worked out here.
        tokio::task::yield_now().await;
        let view = if is_joined && !is_agent { confinement.view()? } else { View::default() };
        let admission = OptionFuture::from(admitting).await.transpose()?.unwrap_or_default();
        let mut entry = None;
        if is_joined {
            let files = (!key.is_read_only).then(|| guarded(&confinement.git_configs, &admission.to_mount));
            if let Some(sandbox) = self.state.lock().sandboxes.0.get_mut(&key.name()) {
                sandbox.git_configs.clone_from(&confinement.git_configs);
            }
            entry = Some(self.entry(
                &key,
                Member { name: agent.to_string(), is_agent },
                View { guarded: files, ..view },
                cwd,
            ));
        }
        Ok(Some(Entrance { confinement, entry, _admission: admission }))
    }

    /// The command line that puts `ws`'s own git into the session's sandbox, where it may change the guarded files.
    pub(in crate::server) async fn wrap_git(
        &self,
        session: SessionId,
        place: &Place,
        confinement: &mut Confinement,
    ) -> Result<Vec<String>> {
        let key = key_of(session, place, false, confinement);
        let is_joined = self.open_for(&key, confinement).await?;
        let mut alone = confinement.wrap(Vec::new(), &place.cwd)?;
        // What a killed job started must not go on while it is being taken back.
        if cfg!(target_os = "linux") {
            alone.insert(1, "--die-with-parent".into());
        }
        if !is_joined {
            return Ok(alone);
        }
        let member =
            Member { name: self.state.lock().agent_in(session, place.project.as_deref()).to_string(), is_agent: false };
        joining_line(&self.entry(&key, member, confinement.view()?, &place.cwd), alone)
    }
}
