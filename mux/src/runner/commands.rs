//! Starting an agent's command, in whatever confines it.

use std::path::Path;

use anyhow::{Result, ensure};
use ws_agent::safety::policy::Policy;
use ws_agent::safety::sandbox::Confinement;
use ws_agent::safety::sandbox::container::Work;
use ws_log::event::{Purpose, Reach};
use ws_log::settings::Environment;
use ws_log::{SessionId, TerminalId};
use ws_pty::Launch;

use super::Runner;
use crate::sandboxes::{Entrance, Entrant};
use crate::terminals::{TerminalSpec, agents_shell, script};
use ws_api::Env;
use ws_client::fingerprint;

fn agents_script(command: &str, cwd: &Path, env: Env) -> Result<Launch> {
    Ok(Launch { is_agents: true, ..script(agents_shell(&env), command, cwd.into(), env)? })
}

impl Runner {
    /// The command is confined as `policy` says. Without one, it runs on the host.
    pub(super) async fn start_command(
        &self,
        agent: SessionId,
        purpose: Purpose,
        command: &str,
        cwd: &Path,
        policy: Option<&Policy>,
    ) -> Result<TerminalId> {
        let spec = TerminalSpec::new(agent, command.into(), purpose, policy.map_or(Reach::Host, Policy::reach));
        if let Some(policy) = policy
            && let Some(entrance) = self.sandboxes.enter(agent, policy, cwd, Entrant::Command).await?
        {
            return self.terminals.open(spec, self.confined_launch(agent, command, cwd, policy, &entrance)?);
        }
        self.terminals.open(spec, agents_script(command, cwd, self.env_on_host(agent)?)?)
    }

    fn env_on_host(&self, agent: SessionId) -> Result<Env> {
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
