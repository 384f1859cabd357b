//! Commands in Podman or Docker: one container for each, gone when its processes are.

use std::path::Path;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use ws_pty::Guest;
use ws_pty::sandbox::Network;
use ws_sys::files::Owner;

use super::home::REDIRECTED_CACHES;
use super::{Access, Confinement, Env, expand};

/// Variables that describe the terminal, and not the host.
const PASSED_ON: &[&str] = &[
    "TERM",
    "COLORTERM",
    "LANG",
    "PAGER",
    "GIT_PAGER",
    "GIT_EDITOR",
    "GIT_SEQUENCE_EDITOR",
    "GIT_MERGE_AUTOEDIT",
    "GIT_CONFIG_GLOBAL",
];

/// An `[environments.NAME]` table of the config.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Container {
    /// The image that each command runs in.
    pub image: String,
    /// Without it, Podman where that is installed, or else Docker. It may have options of its own.
    pub engine: Option<String>,
    /// Each `SOURCE:TARGET` or `SOURCE:TARGET:ro`.
    #[serde(default)]
    pub mounts: Vec<String>,
    /// Each `NAME=value`, or `NAME` to pass the session's on.
    #[serde(default)]
    pub env: Vec<String>,
    /// More options for `run`.
    #[serde(default)]
    pub args: Vec<String>,
}

impl Confinement {
    /// Narrows it to what is mounted in a container, where the host's programs are of no use.
    pub fn for_container(mut self, project: Option<&Path>) -> Self {
        let repository = project.and_then(super::Repository::of).map(|repository| repository.common);
        let mut roots = vec![self.generated.as_path()];
        roots.extend(project);
        roots.extend(repository.as_deref());
        self.paths.retain(|path, access| *access == Access::Write || roots.iter().any(|root| path.starts_with(root)));
        self
    }
}

pub enum Work<'a> {
    /// A command line that runs on a terminal.
    Command(&'a str),
    /// A script for `sh -c` with its arguments, which runs on pipes.
    Piped(Vec<String>),
}

impl Container {
    /// The engine's command line, which needs the session's `env`, and how to end what it starts.
    pub fn wrap(
        &self,
        confinement: &Confinement,
        work: Work,
        cwd: &Path,
        name: &str,
        env: &Env,
    ) -> Result<(Vec<String>, Guest)> {
        let engine = self.engine_command(confinement)?;
        let with_engine = |arguments: &[&str]| {
            let mut words = engine.clone();
            words.extend(arguments.iter().map(|word| word.to_string()));
            words
        };
        let streams = if matches!(work, Work::Command(_)) { "-it" } else { "-i" };
        let mut words = with_engine(&["run", "--rm", streams, "--name", name, "--workdir", &cwd.to_string_lossy()]);
        words.extend(["--security-opt=no-new-privileges", "--entrypoint=sh"].map(String::from));
        let mut add = |option: &str, value: String| words.extend([option.into(), value]);
        // Files that it makes have to be the person's own, whichever user the image names. Podman maps its root to them.
        if engine[0].ends_with("podman") {
            add("--user", "0:0".into());
        } else {
            let Owner { user, group } = Owner::current();
            add("--user", format!("{user}:{group}"));
        }
        if confinement.network == Network::Closed {
            add("--network", "none".into());
        }
        for volume in self.volumes(confinement, cwd, env)? {
            add("--volume", volume);
        }
        for variable in self.variables(confinement) {
            add("--env", variable);
        }
        words.extend_from_slice(&self.args);
        words.extend([self.image.clone(), "-c".into()]);
        match work {
            Work::Command(command) => words.extend([include_str!("leader.sh"), "ws", command].map(String::from)),
            Work::Piped(script) => words.extend(script),
        }
        let signal_all = |signal: &str| with_engine(&["exec", name, "sh", "-c", &format!("kill -{signal} -1")]);
        let guest = Guest {
            interrupt: signal_all("INT"),
            terminate: signal_all("TERM"),
            kill: with_engine(&["kill", name]),
            remove: with_engine(&["rm", "--force", name]),
        };
        Ok((words, guest))
    }

    fn engine_command(&self, confinement: &Confinement) -> Result<Vec<String>> {
        let mut engine = self.engine.as_deref().and_then(shlex::split).unwrap_or_default();
        match engine.first_mut() {
            Some(program) => *program = confinement.find_program(program)?,
            None => engine.push(confinement.find_program("podman").or_else(|_| confinement.find_program("docker"))?),
        }
        Ok(engine)
    }

    /// Lists what the confinement shows, and then the config's own mounts.
    fn volumes(&self, confinement: &Confinement, cwd: &Path, env: &Env) -> Result<Vec<String>> {
        let mut volumes = Vec::new();
        for (path, access) in &confinement.paths {
            let mode = match access {
                Access::Hidden => continue,
                Access::Read => "ro",
                Access::Write => "rw",
            };
            let inside = path.display().to_string();
            ensure!(!inside.contains(':'), "a container cannot mount {inside}, which has a colon in it");
            volumes.push(format!("{}:{inside}:{mode}", confinement.on_host(path).display()));
        }
        for mount in &self.mounts {
            let (source, target) = mount.split_once(':').unwrap_or((mount, mount));
            // Any other source is the name of one of the engine's volumes.
            if source.starts_with(['/', '~', '.']) {
                volumes.push(format!("{}:{target}", expand(source, env.get("HOME").map(Path::new), cwd).display()));
            } else {
                volumes.push(format!("{source}:{target}"));
            }
        }
        Ok(volumes)
    }

    fn variables(&self, confinement: &Confinement) -> Vec<String> {
        let mut names = PASSED_ON.to_vec();
        names.extend(REDIRECTED_CACHES.iter().map(|cache| cache.variable));
        let mut variables = Vec::new();
        for name in names {
            if let Some(value) = confinement.env.get(name) {
                variables.push(format!("{name}={value}"));
            }
        }
        variables.extend_from_slice(&self.env);
        variables
    }
}
