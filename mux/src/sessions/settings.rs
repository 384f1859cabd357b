//! Changing what a session works with: its name, its settings, its variables and its MCP servers.

use std::path::Path;

use anyhow::{Result, ensure};
use ws_log::SessionId;
use ws_log::event::{AgentKind, Event, Outcome};

use super::{Sessions, place_of};
use crate::agents::QueuedMessages;
use crate::store::Write;
use ws_api::Options;
use ws_client::Origin;

impl Sessions {
    /// Settings belong to the whole session, or to a whole step of a workflow, so no sub-agent can have more than its parent.
    pub fn configure(&self, agent: SessionId, mut options: Options) -> Result<()> {
        let session = self.core.root_of(agent)?;
        if matches!(self.core.kind(agent)?, AgentKind::Acp(_))
            && let Some(model) = options.model.take()
        {
            self.outside.choose(agent, "model", &model)?;
        }
        self.check_options(&options, &*self.core.env(session)?, &self.core.place(session)?)?;
        let top = self.core.chain_of_command(agent).last().unwrap_or(session);
        let mut writes = Vec::new();
        for member in self.core.family(top)? {
            let before = self.core.settings(member)?;
            let settings = options.over(before.clone());
            let is_confined_otherwise =
                settings.reach() != before.reach() || settings.environment != before.environment;
            // An outside agent's whole process is confined, so it has to start again.
            if is_confined_otherwise && matches!(self.core.kind(member)?, AgentKind::Acp(_)) {
                self.agents.close_turn(member, Outcome::Interrupted, QueuedMessages::StartNothing)?;
                self.outside.end_process(member);
            }
            if settings != before {
                writes.push(Write::Event(member, Event::Configured { settings }));
            }
        }
        self.core.commit(writes)
    }

    pub fn rename(&self, agent: SessionId, name: &str) -> Result<()> {
        self.core.record(agent, [Event::Renamed { name: name.replace(char::is_control, " ") }])
    }

    /// For the next turn, takes the variables of the screen that a person is typing into, if that is in the same project.
    pub fn take_variables(&self, agent: SessionId, origin: &Origin) -> Result<()> {
        let session = self.core.root_of(agent)?;
        let own = self.core.place(session)?;
        let screens = place_of(origin)?;
        let is_same_project = match &screens.project {
            Some(project) => [own.home_project(), own.project.as_deref()].contains(&Some(project)),
            None => screens.cwd == own.cwd,
        };
        let has_them = self.core.env(session).is_ok_and(|env| *env == origin.env);
        if is_same_project && !has_them && self.agents.ensure_at_rest(session).is_ok() {
            self.core.environments.save(session, &origin.env)?;
        }
        Ok(())
    }

    /// Points a session's shells at a person's SSH agent, and also the running shells whose own agent has gone.
    pub fn use_ssh_agent(&self, session: SessionId, socket: &Path) {
        let mut sessions = self.core.active_sessions();
        sessions.retain(|id| {
            let link = self.core.paths.ssh_agent(*id);
            link.is_symlink() && !link.exists()
        });
        if self.core.session(session).is_ok() {
            sessions.insert(session);
        }
        for id in sessions {
            self.core.environments.link_ssh_agent(id, socket);
        }
    }

    /// Notes that a person has seen how a session's last turn ended.
    pub fn mark_seen(&self, sessions: &[SessionId]) -> Result<()> {
        let mut writes = Vec::new();
        for &id in sessions {
            let session = self.core.session(id)?;
            let ended = super::views::last_ending(&self.core, id);
            if ended > session.arrangement.seen {
                let mut arrangement = session.arrangement.clone();
                arrangement.seen = ended;
                writes.push(Write::Arrangement(id, arrangement));
            }
        }
        self.core.commit(writes)
    }

    /// The same for every session, a few at a time.
    pub async fn mark_all_seen(&self) -> Result<()> {
        const SESSIONS_PER_STEP: usize = 50;
        self.mark_seen(&self.core.current_sessions())?;
        for step in self.core.reader.read(|store| store.archived_unseen()).await?.chunks(SESSIONS_PER_STEP) {
            self.mark_seen(&step.iter().copied().filter(|id| self.core.has_agent(*id)).collect::<Vec<_>>())?;
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    /// Has an agent's MCP servers start afresh when they are next needed. An outside agent has to start again for that.
    pub async fn restart_mcp_servers(&self, agent: SessionId) -> Result<()> {
        if !self.core.kind(agent)?.is_outside() {
            self.mcp.end_those_of(self.core.root_of(agent)?).await;
            return Ok(());
        }
        ensure!(
            self.core.ledger_is(agent, |ledger| ledger.turn.is_none() && ledger.outside.can_resume),
            "that would cut its work or its conversation short"
        );
        self.outside.end_process(agent);
        Ok(())
    }
}
