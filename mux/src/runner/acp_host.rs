//! What the link to an agent that speaks ACP asks of the server, beyond what any turn does.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use ws_agent::mcp::{Definition, Transport};
use ws_agent::outside::Profile;
use ws_agent::outside::acp::AcpHost;
use ws_log::event::{Event, Purpose};
use ws_log::{CallKey, SessionId};
use ws_pty::pipes::Pipes;
use ws_pty::relay::Feed;

use super::AgentHost;
use crate::mcp::{self, Found};
use crate::outside::Stage;
use crate::store::Write;
use crate::terminals::TerminalSpec;

#[async_trait]
impl AcpHost for AgentHost {
    fn id(&self) -> SessionId {
        self.id
    }

    fn profile(&self) -> Result<Profile> {
        self.runner.outside.profile(self.id)
    }

    fn pipes(&self) -> Pipes {
        self.runner.core.paths.pipes(self.id)
    }

    fn mcp_definitions(&self) -> Result<(Vec<Definition>, Vec<String>)> {
        let Found { mut servers, problems } = mcp::definitions(&self.runner.core, self.id)?;
        // The server below needs a door, which Windows has not.
        if ws_sys::System::is_windows() {
            return Ok((servers, problems));
        }
        // `ws` is a server too, through which the agent asks to be woken.
        let command = ws_sys::processes::installed_executable()?.display().to_string();
        let args = vec![
            ws_agent::tools::wakeup_server::SERVER.into(),
            self.runner.core.paths.door(self.id).display().to_string(),
        ];
        let transport = Transport::Stdio { command, args, env: Default::default() };
        servers.push(Definition {
            name: "ws".into(),
            transport,
            cwd: "/".into(),
            inherited: Default::default(),
            limits: Default::default(),
            plugin: None,
        });
        Ok((servers, problems))
    }

    async fn launch(&self) -> Result<()> {
        self.runner.outside.launch(self.id).await
    }

    async fn vet_command(&self, command: &str) -> Result<()> {
        self.runner.outside.vet_command(self.id, command, None, Stage::Shim).await
    }

    fn heard(&self) -> u64 {
        self.runner.core.agent(self.id).map_or(0, |agent| agent.last_heard_line())
    }

    fn record_heard(&self, events: Vec<Event>, line: u64) -> Result<()> {
        let mut writes: Vec<_> = events.into_iter().map(|event| Write::Event(self.id, event)).collect();
        writes.push(Write::Heard(self.id, line));
        self.runner.core.commit(writes)
    }

    fn open_view(&self, call: CallKey, command: &str) -> Result<Feed> {
        let (feed, wires) = Feed::new()?;
        let spec =
            TerminalSpec::new(self.id, command.into(), Purpose::Tool(call), self.runner.reach_of_relayed(self.id)?);
        self.runner.terminals.open_relayed(TerminalSpec { is_view_only: true, ..spec }, wires)?;
        Ok(feed)
    }

    fn has_open_terminals(&self) -> bool {
        self.runner.core.has_open_terminal(self.id, |_| true)
    }

    fn sub_agents(&self) -> Result<Vec<Arc<dyn AcpHost>>> {
        let mut hosts: Vec<Arc<dyn AcpHost>> = Vec::new();
        for sub_agent in self.runner.outside.sub_agents_of(self.id) {
            hosts.push(Arc::new(self.runner.host(sub_agent)?));
        }
        Ok(hosts)
    }

    fn add_sub_agent(&self, name: &str, events: Vec<Event>) -> Result<Arc<dyn AcpHost>> {
        Ok(Arc::new(self.runner.host(self.runner.add_sub_agent(self.id, name, events)?)?))
    }

    async fn sign_in(&self) -> Result<bool> {
        self.runner.outside.sign_in(self.id).await
    }
}
