//! Serving those who call at an agent's door: its shim with a command, its MCP server with a wake-up or a call to the
//! browser, its git with a transfer.

mod browsing;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde_json::Value;
use ws_agent::outside::codex_hook::PlannedCommand;
use ws_agent::tools::TerminalUse;
use ws_log::SessionId;
use ws_log::event::{AgentKind, Event, Purpose, Reach};
use ws_log::ledger::Ledger;
use ws_pty::AutoEnd;
use ws_pty::relay::{Caller, Hello, Welcome};

use super::Runner;
use crate::core::title;
use crate::logged::Logged;
use crate::outside::Stage;
use crate::terminals::TerminalSpec;

/// The word of a call can come a moment after its command.
const CALL_PATIENCE: Duration = Duration::from_millis(500);

impl Runner {
    pub async fn serve_caller(self: &Arc<Self>, agent: SessionId, mut caller: Caller) -> Result<()> {
        let Hello { command, call, wish, .. } = caller.hello.clone();
        let Some(wish) = wish else { return self.relay_command(agent, caller, command, call.as_deref()).await };
        let welcome = tokio::select! {
            granted = self.grant(agent, wish) => match granted {
                Ok(words) => Welcome::Granted(words),
                Err(error) => Welcome::Refuse(format!("{error:#}")),
            },
            () = caller.gone() => return Ok(()),
        };
        caller.answer(&welcome)?;
        Ok(())
    }

    /// The reach to store with a command that an outside agent runs itself.
    pub(super) fn reach_of_relayed(&self, agent: SessionId) -> Result<Reach> {
        if self.core.is_seated(agent) { Ok(Reach::Host) } else { self.core.read(agent, |it| it.settings.reach()) }
    }

    async fn grant(self: &Arc<Self>, agent: SessionId, mut wish: Value) -> Result<String> {
        if let Some(transfer) = wish.get_mut("git").map(Value::take) {
            return self.sandboxes.transfer(agent, serde_json::from_value(transfer)?).await;
        }
        ensure!(self.core.kind(agent)?.is_outside(), "this door is for git");
        if let Some(planned) = wish.get_mut("run").map(Value::take) {
            let PlannedCommand { command, call } = serde_json::from_value(planned)?;
            let vetted = self.vet(agent, &command, call.as_deref(), Stage::Hook).await;
            return Ok(vetted.err().map(|why| format!("{why:#}")).unwrap_or_default());
        }
        if let Some(call) = wish.get_mut("browser").map(Value::take) {
            return browsing::browse(self, agent, serde_json::from_value(call)?).await;
        }
        self.agents.schedule_wakeup(agent, serde_json::from_value(wish)?)
    }

    /// Fails, in words for the model, if the command may not run.
    async fn vet(&self, agent: SessionId, command: &str, call: Option<&str>, stage: Stage) -> Result<()> {
        self.core.report_config_mistake(agent).or_warn("a mistake in the config was not reported");
        if let Some(why) = self.core.config(agent)?.rules.denial(command) {
            let text = format!("Not run, since {why}: {}", title(command));
            self.core.record(agent, [Event::Notice { text }]).or_warn("a refusal is not in the transcript");
            bail!("Denied: {why}. Do not try to get around it.");
        }
        self.outside.vet_command(agent, command, call, stage).await
    }

    /// Gives an outside agent's command a terminal, unless it may not run. `call` is the agent's own id for it.
    async fn relay_command(
        &self,
        agent: SessionId,
        mut caller: Caller,
        command: String,
        call: Option<&str>,
    ) -> Result<()> {
        let kind = self.core.kind(agent)?;
        ensure!(kind.is_outside(), "the own agent's commands have their terminals already");
        let vetted = tokio::select! {
            vetted = self.vet(agent, &command, call, Stage::Shim) => vetted,
            () = caller.gone() => return Ok(()),
        };
        if let Err(why) = vetted {
            caller.answer(&Welcome::Refuse(format!("{why:#}")))?;
            return Ok(());
        }
        let terminal_use = TerminalUse::of(&command);
        let auto_end = AutoEnd { watch_mode: !terminal_use.is_meant_to_last, data: !caller.hello.has_terminal };
        let takes_input = terminal_use.takes_input && !self.core.agent(agent)?.is_unattended();
        let wires = caller.answer(&Welcome::Run { takes_input, hides_terminal: !terminal_use.takes_input })?;
        let its_call = |ledger: &Ledger| ledger.outside.call_for(call, &command);
        if matches!(kind, AgentKind::Acp(_)) {
            let mut ledger = self.core.agent(agent)?.watch_ledger();
            let hearing = ledger.wait_for(|ledger| its_call(ledger).is_some());
            tokio::time::timeout(CALL_PATIENCE, hearing).await.or_debug("a command belongs to no call");
        }
        let purpose = self.core.read(agent, its_call)?.map_or(Purpose::Agent, Purpose::Tool);
        let spec = TerminalSpec::new(agent, command, purpose, self.reach_of_relayed(agent)?);
        self.terminals.open_for_shim(spec, wires, auto_end)?;
        Ok(())
    }
}
