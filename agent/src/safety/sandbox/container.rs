//! Commands in Podman or Docker: one container for each, gone when its processes are.

use std::path::Path;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use ws_pty::Guest;
use ws_pty::sandbox::Network;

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
        let roots: Vec<&Path> = project.into_iter().chain(repository.as_deref()).chain([&*self.generated]).collect();
        self.paths.retain(|path, access| *access == Access::Write || roots.iter().any(|root| path.starts_with(root)));
        self
    }
}

pub enum Work<'a> {
    /// On a terminal.
    Command(&'a str),
    /// On pipes: a script for `sh -c`, with its arguments.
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
        let mut engine = self.engine.as_deref().and_then(shlex::split).unwrap_or_default();
        match engine.first_mut() {
            Some(program) => *program = confinement.find_program(program)?,
            None => engine.push(confinement.find_program("podman").or_else(|_| confinement.find_program("docker"))?),
        }
        let with =
            |more: &[&str]| engine.iter().cloned().chain(more.iter().map(|word| word.to_string())).collect::<Vec<_>>();
        let text = |path: &Path| path.display().to_string();
        let mut words = with(&[
            "run",
            "--rm",
            if matches!(work, Work::Command(_)) { "-it" } else { "-i" },
            "--name",
            name,
            "--workdir",
            &text(cwd),
            "--security-opt=no-new-privileges",
            "--entrypoint=sh",
        ]);
        let mut add = |option: &str, value: String| words.extend([option.into(), value]);
        // Files that it makes have to be the person's own, whichever user the image names. Podman maps its root to them.
        if engine[0].ends_with("podman") {
            add("--user", "0:0".into());
        } else {
            add("--user", format!("{}:{}", rustix::process::getuid().as_raw(), rustix::process::getgid().as_raw()));
        }
        if confinement.network == Network::Closed {
            add("--network", "none".into());
        }
        for (path, access) in confinement.paths.iter().filter(|(_, access)| **access > Access::Hidden) {
            anyhow::ensure!(
                !text(path).contains(':'),
                "a container cannot mount {}, which has a colon in it",
                path.display()
            );
            add(
                "--volume",
                format!(
                    "{}:{}:{}",
                    text(&confinement.on_host(path)),
                    text(path),
                    if *access == Access::Write { "rw" } else { "ro" }
                ),
            );
        }
        for (source, target) in self.mounts.iter().map(|mount| mount.split_once(':').unwrap_or((mount, mount))) {
            let is_path = source.starts_with(['/', '~', '.']);
            add(
                "--volume",
                format!(
                    "{}:{target}",
                    if is_path { text(&expand(source, env.get("HOME").map(Path::new), cwd)) } else { source.into() }
                ),
            );
        }
        let caches = REDIRECTED_CACHES.iter().map(|(name, _)| name);
        for (name, value) in PASSED_ON.iter().chain(caches).filter_map(|name| confinement.env.get_key_value(*name)) {
            add("--env", format!("{name}={value}"));
        }
        self.env.iter().for_each(|variable| add("--env", variable.clone()));
        let script = match work {
            Work::Command(command) => [include_str!("leader.sh"), "ws", command].map(Into::into).into(),
            Work::Piped(script) => script,
        };
        words.extend([self.args.clone(), vec![self.image.clone(), "-c".into()], script].concat());
        let signal = |signal: &str| with(&["exec", name, "sh", "-c", &format!("kill -{signal} -1")]);
        Ok((
            words,
            Guest {
                interrupt: signal("INT"),
                terminate: signal("TERM"),
                kill: with(&["kill", name]),
                remove: with(&["rm", "--force", name]),
            },
        ))
    }
}
