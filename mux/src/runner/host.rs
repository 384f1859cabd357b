//! A session as its agent's loop sees it. Each method passes the question on to the subject that can answer it.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use tokio::sync::watch;
use url::Url;
use ws_agent::browser::BrowserSeat;
use ws_agent::diagnostics::Checker;
use ws_agent::host::Wakeup;
use ws_agent::library::Library;
use ws_agent::outside::Profile;
use ws_agent::provider::{Client, Model, Proxies};
use ws_agent::safety::piped::{Pipes, Process, Program};
use ws_agent::safety::policy::Policy;
use ws_agent::safety::sandbox;
use ws_agent::safety::secrets::Mask;
use ws_agent::safety::secrets::variables::is_channel;
use ws_agent::tools::SeenFiles;
use ws_agent::workflow::Assignment;
use ws_agent::{Host, LastChange, OutsideAgent, Progress, Writing, mcp};
use ws_log::event::{Event, Purpose, Reach, Record};
use ws_log::ledger::Ledger;
use ws_log::{CallKey, EventId, SessionId, TerminalId};
use ws_pty::Terminal;
use ws_sys::shell::{Dialect, agents_shell};

use super::Runner;
use crate::logged::Logged;
use crate::sessions::SubAgent;

/// How many events the loop reads at a time.
const PAGE: usize = 300;

pub struct AgentHost {
    pub(super) runner: Arc<Runner>,
    pub(super) id: SessionId,
    pub(super) ledger: watch::Receiver<Ledger>,
}

impl AgentHost {
    /// A session at work comes by here before each request and each call.
    fn report_config_mistake(&self) {
        self.runner.core.report_config_mistake(self.id).or_warn("a mistake in the config was not reported");
    }
}

#[async_trait]
impl Host for AgentHost {
    fn ledger(&self) -> watch::Receiver<Ledger> {
        self.ledger.clone()
    }

    fn ledger_of(&self, agent: SessionId) -> Result<watch::Receiver<Ledger>> {
        Ok(self.runner.core.agent(agent)?.watch_ledger())
    }

    fn record(&self, event: Event) -> Result<()> {
        self.runner.core.record(self.id, [event])
    }

    fn events_after(&self, cursor: EventId) -> Result<Vec<Record>> {
        let core = &self.runner.core;
        let lineage = self.ledger.borrow().lineage.clone();
        let page = core.store().path_after(self.id, &lineage, cursor.max(lineage.summarised()), PAGE)?;
        core.masked(self.id, page)
    }

    fn show(&self, progress: Progress) {
        self.runner.show(self.id, progress).or_warn("a request's progress was not stored");
    }

    async fn model(&self) -> Result<Model> {
        self.report_config_mistake();
        self.runner.models.ready_for(self.id).await
    }

    fn library(&self) -> Result<Library> {
        self.runner.core.library(self.id)
    }

    fn mcp_servers(&self) -> Result<(Vec<Arc<mcp::Server>>, Vec<String>)> {
        let found = self.runner.mcp.of_agent(self.id)?;
        Ok((found.servers, found.problems))
    }

    fn web_client(&self, url: &str) -> Result<Client> {
        self.runner.http.get(url, Proxies::from_env(&*self.runner.core.env(self.id)?))
    }

    async fn before_writing(&self) -> Result<()> {
        self.report_config_mistake();
        self.runner.outside.guard_turn(self.id).await?;
        self.runner.checkouts.begin_writing(self.id, None).await
    }

    async fn begin_writing(&self, writing: Writing) -> Result<()> {
        self.runner.checkouts.begin_writing(self.id, Some(writing)).await
    }

    async fn end_writing(&self, call: Option<CallKey>, folder_of: Option<SessionId>) -> Vec<String> {
        self.runner.checkouts.end_writing(self.id, call, folder_of.unwrap_or(self.id)).await
    }

    fn seen_files(&self) -> Result<SeenFiles> {
        let core = &self.runner.core;
        Ok(core.paths.seen_files(core.root_of(self.id)?, self.id))
    }

    async fn last_change_of(&self, file: &Path) -> Result<LastChange> {
        self.runner.checkouts.last_change_of(self.id, file.into()).await
    }

    async fn policy(&self) -> Result<Policy> {
        self.policy_at(self.id).await
    }

    async fn policy_at(&self, agent: SessionId) -> Result<Policy> {
        self.report_config_mistake();
        self.runner.sandboxes.policy_at(self.id, agent).await
    }

    fn limit_reached(&self) -> Result<Option<String>> {
        self.runner.agents.limits.reached(self.id)
    }

    async fn reserve_request(&self) -> Result<Option<Box<dyn Send>>> {
        match self.runner.agents.limits.reserve_request(self.id).await? {
            Some(reservation) => Ok(Some(Box::new(reservation))),
            None => Ok(None),
        }
    }

    fn mask(&self) -> Result<Arc<Mask>> {
        self.runner.core.mask(self.id)
    }

    fn shell(&self) -> Result<Dialect> {
        // Finding the shell is spared where it can only be one.
        if !ws_sys::System::is_windows() {
            return Ok(Dialect::Posix);
        }
        Ok(Dialect::of(&agents_shell(&self.runner.sandboxes.env_on_host(self.id)?)))
    }

    fn withheld_variables(&self) -> Result<Vec<String>> {
        let core = &self.runner.core;
        if core.read(self.id, |ledger| ledger.settings.reach())? == Reach::Host {
            return Ok(Vec::new());
        }
        let config = core.config_with_grants(self.id)?;
        let env = core.environments.for_agent(core.root_of(self.id)?, &config)?;
        Ok(sandbox::withheld_from(&env, &config.sandbox).filter(|name| !is_channel(name)).cloned().collect())
    }

    async fn reach(&self, url: Url) -> Result<Url> {
        self.runner.sandboxes.reach(self.id, url).await
    }

    async fn explain(&self, terminal: TerminalId, output: &str, has_failed: bool) -> Vec<String> {
        let mut reasons = self.runner.sandboxes.take_refusals(self.id);
        if has_failed {
            // The command's own result matters more than what can be said about it.
            let obstacles = self.runner.sandboxes.explain_failure(self.id, terminal, output).await;
            reasons.extend(obstacles.or_debug("a command's failure is not explained").unwrap_or_default());
        }
        reasons
    }

    async fn start_command(
        &self,
        purpose: Purpose,
        command: &str,
        cwd: &Path,
        policy: Option<&Policy>,
    ) -> Result<TerminalId> {
        self.runner.sandboxes.start_command(self.id, purpose, command, cwd, policy).await
    }

    async fn start_program(&self, program: Program, policy: Option<&Policy>) -> Result<(Process, Pipes)> {
        self.runner.sandboxes.start_program(self.id, program, policy).await
    }

    fn browser(&self, policy: &Policy) -> Result<BrowserSeat> {
        self.runner.sandboxes.browser(self.id, policy)
    }

    fn checker(&self, policy: &Policy) -> Result<Option<Checker>> {
        self.runner.sandboxes.checker(self.id, policy)
    }

    fn take_refusals(&self) -> Vec<String> {
        self.runner.sandboxes.take_refusals(self.id)
    }

    fn terminal(&self, id: TerminalId) -> Result<(Terminal, Reach)> {
        let core = &self.runner.core;
        let is_ours = |owner| core.descends_from(owner, self.id) && !core.is_seated(owner);
        let row = core.store().terminal(id)?;
        let row = row.filter(|row| row.agent.is_some_and(is_ours));
        Ok((core.paths.terminal(id), row.with_context(|| format!("{id} is not one of your terminals"))?.reach))
    }

    async fn start_agent(
        &self,
        call: CallKey,
        name: Option<String>,
        task: String,
        in_worktree: bool,
    ) -> Result<SessionId> {
        self.runner.sessions.start_sub_agent(self.id, call, SubAgent { name, task, in_worktree }).await
    }

    fn outside_agent(&self, name: &str, policy: &Policy) -> Result<Option<OutsideAgent>> {
        let Some(profile) = Profile::find(name, &self.runner.core.config(self.id)?.agents)? else { return Ok(None) };
        Ok(Some(OutsideAgent { warning: profile.warning(policy)? }))
    }

    async fn commit_work(&self, agent: SessionId) -> Result<()> {
        self.runner.changes.hand_in(agent).await
    }

    async fn assign(&self, call: CallKey, assignment: &Assignment) -> Result<SessionId> {
        self.runner.queue.assign(self.id, call, assignment).await
    }

    fn schedule_wakeup(&self, wakeup: Wakeup) -> Result<String> {
        self.runner.agents.schedule_wakeup(self.id, wakeup)
    }
}
