//! Runs agents: a task for each open turn, and all that such a task, an outside agent's link or its shim asks of the server.
//!
//! Nobody starts or stops a turn's task but this, and it goes by the log alone.

mod acp_host;
mod door;
mod host;
mod progress;
mod sub_agents;

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::task::AbortHandle;
use tracing::Instrument;
use ws_agent::outside::acp;
use ws_agent::provider::Clients;
use ws_agent::turn;
use ws_log::SessionId;
use ws_log::event::{AgentKind, Event, Outcome};

use self::host::AgentHost;
use crate::agents::{Agents, QueuedMessages};
use crate::changes::Changes;
use crate::checkouts::Checkouts;
use crate::core::{Commit, Core, STORE_RETRY};
use crate::logged::Logged;
use crate::mcp::McpServers;
use crate::models::Models;
use crate::outside::OutsideAgents;
use crate::queue::Queue;
use crate::sandboxes::Sandboxes;
use crate::sessions::Sessions;
use crate::terminals::Terminals;

/// The search for secrets that went with a message is good for the turn that it starts.
const RECENT_SEARCH: Duration = Duration::from_millis(250);

pub struct Runner {
    core: Arc<Core>,
    http: Arc<Clients>,
    models: Arc<Models>,
    mcp: Arc<McpServers>,
    terminals: Arc<Terminals>,
    checkouts: Arc<Checkouts>,
    sandboxes: Arc<Sandboxes>,
    changes: Arc<Changes>,
    outside: Arc<OutsideAgents>,
    agents: Arc<Agents>,
    sessions: Arc<Sessions>,
    queue: Arc<Queue>,
    turns: Mutex<HashMap<SessionId, AbortHandle>>,
}

impl Runner {
    pub fn new(http: Arc<Clients>, sessions: Arc<Sessions>, queue: Arc<Queue>) -> Arc<Self> {
        Arc::new(Self {
            core: sessions.core.clone(),
            http,
            models: sessions.models.clone(),
            mcp: sessions.mcp.clone(),
            terminals: sessions.terminals.clone(),
            checkouts: sessions.checkouts.clone(),
            sandboxes: sessions.sandboxes.clone(),
            changes: sessions.changes.clone(),
            outside: sessions.outside.clone(),
            agents: sessions.agents.clone(),
            sessions,
            queue,
            turns: Mutex::default(),
        })
    }

    /// Takes up the turns that the last server left open.
    pub fn resume_turns(self: &Arc<Self>) {
        for agent in self.core.active_agents() {
            self.agents.note_restart(agent.id).or_warn(format_args!("the restart of {} was not stored", agent.id));
            self.run_if_open(agent.id);
        }
    }

    pub fn on_commit(self: &Arc<Self>, commit: &Commit) {
        for record in commit.records.iter().filter(|record| matches!(record.event, Event::TurnEnded { .. })) {
            self.abort(record.session);
            if record.event == (Event::TurnEnded { outcome: Outcome::Interrupted }) && !self.core.is_stopping() {
                tokio::spawn(self.sessions.clone().tell_hooks_of_interruption(record.session));
            }
        }
        for agent in &commit.removed_agents {
            self.abort(*agent);
        }
        for agent in commit.agents() {
            self.run_if_open(agent);
        }
    }

    /// Stops every turn where it is, for the next server to take up.
    pub fn freeze(&self) {
        self.core.begin_stopping();
        for task in self.turns.lock().values() {
            task.abort();
        }
    }

    pub fn is_busy(&self) -> bool {
        !self.turns.lock().is_empty()
    }

    /// A session as its agent's loop sees it.
    pub fn host(self: &Arc<Self>, agent: SessionId) -> Result<AgentHost> {
        Ok(AgentHost { runner: self.clone(), id: agent, ledger: self.core.agent(agent)?.watch_ledger() })
    }

    /// Talks to an outside agent until its process ends.
    pub async fn run_link(self: &Arc<Self>, agent: SessionId) {
        self.core.fresh_mask(agent).await.or_debug("the session has no mask");
        if let Some(host) = self.host(agent).or_debug("the link has no agent") {
            acp::drive(Arc::new(host)).await;
        }
    }

    fn abort(&self, agent: SessionId) {
        if let Some(task) = self.turns.lock().remove(&agent) {
            task.abort();
        }
    }

    fn run_if_open(self: &Arc<Self>, id: SessionId) {
        let mut turns = self.turns.lock();
        if turns.contains_key(&id) || self.core.is_stopping() {
            return;
        }
        // Another program runs the turns of these.
        let is_only_heard = |kind: &AgentKind| matches!(kind, AgentKind::Seated { .. } | AgentKind::AcpSubAgent(_));
        if self.core.ledger_is(id, |ledger| ledger.turn.is_some() && !is_only_heard(&ledger.kind)) {
            let span = tracing::info_span!(parent: None, "turn", agent = %id);
            turns.insert(id, tokio::spawn(self.clone().run_and_close(id).instrument(span)).abort_handle());
        }
    }

    async fn run_and_close(self: Arc<Self>, agent: SessionId) {
        tracing::debug!("started");
        let outcome = match AssertUnwindSafe(self.run_turn(agent)).catch_unwind().await {
            Ok(Ok(())) => Outcome::Done,
            Ok(Err(error)) => Outcome::Failed(format!("{error:#}")),
            Err(_) => Outcome::Failed(format!("ws hit a bug; see {}", self.core.paths.log().display())),
        };
        while let Err(error) = self.agents.close_turn(agent, outcome.clone(), QueuedMessages::StartNextTurn) {
            tracing::warn!("{agent} cannot end its turn: {error:#}");
            if let Ok(session) = self.core.root_of(agent) {
                self.core.show_store_error(session, &error);
            }
            tokio::time::sleep(STORE_RETRY).await;
        }
        tracing::debug!("ended");
    }

    async fn run_turn(self: &Arc<Self>, agent: SessionId) -> Result<()> {
        self.changes.await_setup(agent).await?;
        self.core.search_for_secrets(agent, RECENT_SEARCH).await;
        turn::run(&self.host(agent)?, self.sessions.hook_identity(agent)?).await
    }
}
