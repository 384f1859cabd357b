//! Starting an outside agent where it is meant to run: on the host, in the sandbox or in a container.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use ws_pty::pipes::Launch;
use ws_pty::relay::Door;
use ws_pty::sandbox::{Entry, Network, View};
use ws_sys::{System, processes};

use super::acp::opencode;
use super::homes::Sharing;
use super::{Profile, find_program, shim};
use crate::mcp::Definition;
use crate::safety::Env;
use crate::safety::policy::Policy;
use crate::safety::sandbox::container::{Container, Work};
use crate::safety::sandbox::{Access, Confinement};

/// Runs the agent in a container, through the shim if this `ws` can run there. The shell stays, to reap orphans.
const IN_CONTAINER: &str = r#"if "$0" --version >/dev/null 2>&1; then eval "$1"; fi; shift; "$@"; exit"#;

/// What the server provides for one start.
pub struct LaunchContext<'a> {
    pub policy: Policy,
    /// The container to run in, with the name to give it.
    pub container: Option<(&'a Container, String)>,
    /// These are the session's own variables, keys included.
    pub env: Env,
    pub door: PathBuf,
    /// A confined agent keeps its own files here.
    pub home: PathBuf,
    pub last_line: u64,
    pub mcp_servers: Vec<Definition>,
    /// The way into its sandbox, where that can be joined. The view is filled in here.
    pub entry: Option<Entry>,
}

impl Profile {
    /// Returns what to start, and with which variables.
    pub fn launch(&self, mut room: LaunchContext) -> Result<(Launch, Env)> {
        let mut argv = self.config.acp.clone();
        if room.container.is_none() {
            self.check_installed(&room.env)?;
            argv[0] = find_program(&argv[0], &room.env).unwrap_or_default();
            if opencode::is_needed_by(self) {
                let ws = if System::is_windows() { processes::own_executable()? } else { Door::program(&room.door) };
                argv.splice(..0, [ws.display().to_string(), opencode::ARGUMENT.into()]);
            }
        }
        let cwd = room.policy.place.cwd.clone();
        let mut launch = Launch { argv, cwd, last_line: room.last_line, ..Launch::default() };
        let Some(mut confinement) = room.policy.confinement.take() else {
            let routed = self.route_through_shim(&room.door, &room.env)?;
            room.env.extend(routed);
            return Ok((launch, room.env));
        };
        let name = &self.name;
        ensure!(
            confinement.network != Network::Closed,
            "{name} needs the network, which is off in this sandbox; agents.{name}.environment = \"host\" runs it unconfined"
        );
        // What confines it changes folder itself, and must not start among an agent's files.
        launch.cwd = "/".into();
        confinement.show_door(&room.door)?;
        if let Some((container, name)) = &room.container {
            self.put_in_container(&mut launch, confinement, container, name, &room)?;
            return Ok((launch, room.env));
        }
        let env = self.put_in_sandbox(&mut launch, confinement, room)?;
        Ok((launch, env))
    }

    /// Returns the variables that send its commands through the shim. An agent with no recipe has none, and
    /// Windows has no shim.
    fn route_through_shim(&self, door: &Path, env: &Env) -> Result<Env> {
        match self.recipe {
            Some(recipe) if !System::is_windows() => shim::prepare(recipe, door, env),
            _ => Ok(Env::new()),
        }
    }

    fn put_in_container(
        &self,
        launch: &mut Launch,
        mut confinement: Confinement,
        container: &Container,
        name: &str,
        room: &LaunchContext,
    ) -> Result<()> {
        let sharing = if self.config.login { Sharing::AtTheirOwnPaths } else { Sharing::Nothing };
        let homes = self.prepare_homes(&mut confinement, &room.home, &room.env, sharing)?;
        let routed = self.route_through_shim(&room.door, &Env::from([("PATH".into(), "$PATH".into())]))?;
        let ws = processes::installed_executable()?;
        confinement.grant(&ws, Access::Read);
        let mut container = container.clone();
        container.env.extend(homes.iter().map(|(name, value)| format!("{name}={value}")));
        let mut script = vec![IN_CONTAINER.into(), ws.display().to_string(), exports(&routed)?];
        script.append(&mut launch.argv);
        let (argv, guest) =
            container.wrap(&confinement, Work::Piped(script), &room.policy.place.cwd, name, &room.env)?;
        launch.argv = argv;
        launch.guest = Some(guest);
        Ok(())
    }

    /// Returns the agent's variables.
    fn put_in_sandbox(&self, launch: &mut Launch, mut confinement: Confinement, room: LaunchContext) -> Result<Env> {
        let sharing = if System::is_linux() { Sharing::ApartFromCommands } else { Sharing::AtTheirOwnPaths };
        let mut own = self.own_variables(&room.env);
        own.retain(|name, _| !confinement.env.contains_key(name));
        own.extend(self.prepare_homes(&mut confinement, &room.home, &room.env, sharing)?);
        self.show_programs(&mut confinement, &room.env, &room.mcp_servers);
        let routed = self.route_through_shim(&room.door, &confinement.env)?;
        let apart = shim::set_commands_apart(&routed, &own, &confinement.env)?;
        if let Some(entry) = room.entry {
            let view = View { guarded: entry.view.guarded.clone(), ..confinement.view()? };
            launch.entry = Some(Entry { view, ..entry });
        } else {
            let cwd = &room.policy.place.cwd;
            launch.argv = confinement.wrap(launch.argv.clone(), cwd)?;
            launch.cwd = Confinement::starting_folder(cwd).into();
            launch.is_sandbox = true;
        }
        let mut env = confinement.env;
        env.extend(own);
        env.extend(routed);
        env.extend(apart);
        Ok(env)
    }
}

/// Writes a line of shell that sets `variables`. A closing `$PATH` stands for the container's own.
fn exports(variables: &Env) -> Result<String> {
    let mut line = String::new();
    for (name, value) in variables {
        line += &match value.strip_suffix("$PATH") {
            Some(start) => format!(r#"export {name}={}"$PATH";"#, shlex::try_quote(start)?),
            None => format!("export {name}={};", shlex::try_quote(value)?),
        };
    }
    Ok(line)
}
