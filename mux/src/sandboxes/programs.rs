//! Starting a program on pipes, in whatever confines an agent's commands.

use std::sync::Arc;

use anyhow::{Result, ensure};
use ws_agent::safety::piped::{Launch, Pipes, Process, Program, Wrapper};
use ws_agent::safety::policy::Policy;
use ws_agent::safety::sandbox::Confinement;
use ws_agent::safety::sandbox::container::Work;
use ws_client::fingerprint;
use ws_log::SessionId;
use ws_log::settings::Environment;
use ws_pty::sandbox::View;
use ws_sys::System;

use super::entering::joining_line;
use super::{Entrance, Entrant, Sandboxes};

/// The shell stays as the container's first process, to reap orphans.
const IN_CONTAINER: &str = r#""$@"; exit"#;

impl Sandboxes {
    /// The program is confined as `policy` says. Without one, it runs on the host.
    pub async fn start_program(
        self: &Arc<Self>,
        agent: SessionId,
        program: Program,
        policy: Option<&Policy>,
    ) -> Result<(Process, Pipes)> {
        self.core.ensure_not_stopping()?;
        if let Some(policy) = policy
            && let Some(mut entrance) = self.enter(agent, policy, &program.cwd, Entrant::Command).await?
        {
            let only_reads_project = program.only_reads_project;
            if only_reads_project {
                make_project_read_only(&mut entrance)?;
            }
            let (mut process, pipes) = Process::spawn(self.confined_program(agent, program, policy, &entrance)?)?;
            // The guard knows of no terminal for it, and goes on watching only while the entrance is held.
            if !only_reads_project {
                process.keep(entrance);
            }
            return Ok((process, pipes));
        }
        let Program { argv, cwd, env: extra, .. } = program;
        ensure!(cwd.is_dir(), "the folder {} does not exist", cwd.display());
        let mut env = self.env_on_host(agent)?;
        env.extend(extra);
        Process::spawn(Launch { argv, cwd, env, wrapper: Wrapper::None })
    }

    fn confined_program(
        &self,
        agent: SessionId,
        program: Program,
        policy: &Policy,
        entrance: &Entrance,
    ) -> Result<Launch> {
        let Program { argv, cwd, env: extra, .. } = program;
        let confinement = &entrance.confinement;
        ensure!(confinement.on_host(&cwd).is_dir(), "the folder {} does not exist", cwd.display());
        let starting_folder = Confinement::starting_folder(&cwd).to_owned();
        if let Environment::Container(name) = &policy.settings.environment {
            // What starts here is the container's engine, which runs on the host.
            let env = self.env_on_host(agent)?;
            let mut container = self.core.config(agent)?.container(name)?.clone();
            container.env.extend(extra.iter().map(|(name, value)| format!("{name}={value}")));
            let unique = format!("ws-{}-p{:08x}", fingerprint(&self.core.paths.state), fastrand::u32(..));
            let script = [vec![IN_CONTAINER.into(), "ws".into()], argv].concat();
            let (argv, guest) = container.wrap(confinement, Work::Piped(script), &cwd, &unique, &env)?;
            return Ok(Launch { argv, cwd: starting_folder, env, wrapper: Wrapper::Container(guest) });
        }
        let mut env = confinement.env.clone();
        env.extend(extra);
        let mut words = confinement.wrap(Vec::new(), &cwd)?;
        let mut wrapper = Wrapper::None;
        if System::is_linux() {
            words.insert(1, "--die-with-parent".into());
            wrapper = Wrapper::Sandbox;
        }
        if let Some(entry) = &entrance.entry {
            words = joining_line(entry, words)?;
        }
        words.extend(argv);
        Ok(Launch { argv: words, cwd: starting_folder, env, wrapper })
    }
}

/// The program still joins the same sandbox, with a view of its own.
fn make_project_read_only(entrance: &mut Entrance) -> Result<()> {
    entrance.confinement.make_project_read_only();
    if let Some(entry) = &mut entrance.entry {
        entry.view = View { guarded: entry.view.guarded.take(), ..entrance.confinement.view()? };
    }
    Ok(())
}
