//! Starting an agent's command, in whatever confines it.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use ws_agent::safety::policy::Policy;
use ws_agent::safety::sandbox::Confinement;
use ws_agent::safety::sandbox::container::Work;
use ws_agent::tools::TerminalUse;
use ws_log::event::{AgentKind, Purpose, Reach};
use ws_log::settings::Environment;
use ws_log::{SessionId, TerminalId};
use ws_pty::{AutoEnd, Launch};
use ws_sys::System;
use ws_sys::shell::agents_shell;

use super::{Entrance, Entrant, Sandboxes};
use crate::terminals::{TerminalSpec, script};
use ws_api::Env;
use ws_client::fingerprint;

/// This goes before a command that is to find no terminal on its input. It works in a container as on the host.
const WITHOUT_INPUT: &str = "exec </dev/null; ";

fn agents_script(command: &str, cwd: &Path, env: Env) -> Result<Launch> {
    Ok(Launch { is_agents: true, ..script(agents_shell(&env), command, cwd.into(), env)? })
}

impl Sandboxes {
    /// The command is confined as `policy` says. Without one, it runs on the host.
    pub async fn start_command(
        self: &Arc<Self>,
        agent: SessionId,
        purpose: Purpose,
        command: &str,
        cwd: &Path,
        policy: Option<&Policy>,
    ) -> Result<TerminalId> {
        let spec = TerminalSpec::new(agent, command.into(), purpose, policy.map_or(Reach::Host, Policy::reach));
        let terminal_use = TerminalUse::of(command);
        let keeps_input = terminal_use.takes_input || System::is_windows();
        let command = if keeps_input { command } else { &format!("{WITHOUT_INPUT}{command}") };
        // Only the own agent's tool hands over a terminal to type into. All others wait for the command's end.
        let can_agent_type = matches!(purpose, Purpose::Tool(_)) && self.core.kind(agent)? == AgentKind::Own;
        let auto_end =
            AutoEnd { watch_mode: !terminal_use.is_meant_to_last, data: !can_agent_type && purpose != Purpose::Script };
        if let Some(policy) = policy
            && let Some(entrance) = self.enter(agent, policy, cwd, Entrant::Command).await?
        {
            let launch = self.confined_launch(agent, command, cwd, policy, &entrance)?;
            return self.terminals.open(spec, Launch { auto_end, ..launch });
        }
        let launch = agents_script(command, cwd, self.env_on_host(agent)?)?;
        self.terminals.open(spec, Launch { auto_end, ..launch })
    }

    pub fn env_on_host(&self, agent: SessionId) -> Result<Env> {
        self.core.environments.for_agent(self.core.root_of(agent)?, &*self.core.config(agent)?)
    }

    fn confined_launch(
        &self,
        agent: SessionId,
        command: &str,
        cwd: &Path,
        policy: &Policy,
        entrance: &Entrance,
    ) -> Result<Launch> {
        let confinement = &entrance.confinement;
        ensure!(confinement.on_host(cwd).is_dir(), "the folder {} does not exist", cwd.display());
        let starting_folder = Confinement::starting_folder(cwd);
        if let Environment::Container(name) = &policy.settings.environment {
            // What starts here is the container's engine, which runs on the host.
            let launch = agents_script(command, starting_folder, self.env_on_host(agent)?)?;
            let unique = format!("ws-{}-{}", fingerprint(&self.core.paths.state), self.core.next_terminal_id());
            let config = self.core.config(agent)?;
            let container = config.container(name)?;
            let (argv, guest) = container.wrap(confinement, Work::Command(command), cwd, &unique, &launch.env)?;
            return Ok(Launch { argv, guest: Some(guest), ..launch });
        }
        let launch = agents_script(command, starting_folder, confinement.env.clone())?;
        if entrance.entry.is_some() {
            return Ok(Launch { entry: entrance.entry.clone(), ..launch });
        }
        Ok(Launch { argv: confinement.wrap(launch.argv, cwd)?, is_sandbox: true, ..launch })
    }
}
