//! One user's machine, with a throwaway home and its own server.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;
use ws_sys::paths::Canonical;

use crate::harness::{Model, Value, assert_lacks, eventually, until};
use crate::stand_ins;

/// Dropping it stops the server, and fails the test if a keeper is left.
pub struct World {
    _folder: TempDir,
    pub ws: PathBuf,
    pub bin: PathBuf,
    pub state: PathBuf,
    pub project: PathBuf,
    pub env: BTreeMap<String, String>,
}

impl World {
    /// Its `PATH` has no PowerShell, so all its shells are `cmd`.
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("ws é ").tempdir().unwrap();
        let root = folder.path().canonical().unwrap();
        let [home, bin, state, project] = ["home", "bin", "state", "project"].map(|name| root.join(name));
        for folder in [&home, &bin, &state, &project] {
            std::fs::create_dir(folder).unwrap();
        }
        let mut env = ws_sys::processes::variables();
        env.retain(|name, _| {
            ["COMSPEC", "PATHEXT", "SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "TMP", "WS_LOG"].contains(&&**name)
        });
        // This is how Windows spells it.
        env.insert("Path".into(), format!(r"{};{}\System32", bin.display(), env["SYSTEMROOT"]));
        env.insert("USERPROFILE".into(), home.display().to_string());
        env.insert("WS_HOME".into(), state.display().to_string());
        env.insert("WS_DIAGNOSTICS".into(), "off".into());
        let ws = std::path::absolute(env!("CARGO_BIN_EXE_ws")).unwrap();
        Self { _folder: folder, ws, bin, state, project, env }
    }

    pub fn with(model: &Model) -> Self {
        let world = Self::new();
        let api = model.api.name();
        world.configure(&format!("model = 'mock/m'\n[providers.mock]\napi = '{api}'\nbase_url = '{}'", model.url));
        world
    }

    /// Puts lines at the end of the config.
    pub fn configure(&self, lines: &str) {
        let file = self.state.join("config.toml");
        self.write(&file, &format!("{}\n{lines}\n", self.read(&file)));
    }

    pub fn add_to_path(&mut self, folder: &Path) {
        *self.env.get_mut("Path").unwrap() += &format!(";{}", folder.display());
    }

    /// Puts one of the [`stand_ins`] on the `PATH`.
    pub fn install(&self, name: &str) {
        assert!(stand_ins::NAMES.contains(&name));
        std::fs::copy(std::env::current_exe().unwrap(), self.bin.join(format!("{name}.exe"))).unwrap();
    }

    pub fn write(&self, name: impl AsRef<Path>, text: &str) {
        let path = self.project.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    pub fn read(&self, name: impl AsRef<Path>) -> String {
        std::fs::read_to_string(self.project.join(name)).unwrap_or_default()
    }

    pub fn has(&self, name: &str) -> bool {
        self.project.join(name).exists()
    }

    /// Whether the `sleeper` that was given this name still runs.
    pub fn has_sleeper(&self, name: &str) -> bool {
        ws_sys::doorbell::is_held(&self.project.join(name))
    }

    pub fn run(&self, program: impl AsRef<Path>, arguments: &[&str]) -> Output {
        let mut command = Command::new(program.as_ref());
        command.args(arguments).env_clear().envs(&self.env).current_dir(&self.project).stdin(Stdio::null());
        command.output().unwrap()
    }

    /// Standard output, of a command that has to succeed.
    #[track_caller]
    pub fn ws(&self, arguments: &[&str]) -> String {
        let output = self.run(&self.ws, arguments);
        assert!(output.status.success(), "ws {arguments:?} gave {output:?}");
        String::from_utf8(output.stdout).unwrap().trim_end().into()
    }

    /// Standard error, of a command that has to fail.
    #[track_caller]
    pub fn refusal(&self, arguments: &[&str]) -> String {
        let output = self.run(&self.ws, arguments);
        assert_eq!(output.status.code(), Some(1), "ws {arguments:?} gave {output:?}");
        String::from_utf8(output.stderr).unwrap()
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.ws(&[arguments, &["--json"]].concat())).unwrap()
    }

    pub fn type_line(&self, terminal: &str, line: &str) {
        self.ws(&["term", "send", terminal, line, "--enter"]);
    }

    /// Gives the screen, with the lines above it.
    #[track_caller]
    pub fn await_output(&self, terminal: &str, text: &str) -> String {
        eventually(&format!("{text:?} in {terminal}"), || {
            let screen = self.ws(&["term", "screen", terminal, "--history"]);
            if screen.contains(text) { Ok(screen) } else { Err(screen) }
        })
    }

    #[track_caller]
    pub fn await_exit(&self, terminal: &str) -> Value {
        eventually(&format!("{terminal} to end"), || {
            let all = self.json(&["term", "ls"]);
            let found = all.as_array().unwrap().iter().find(|it| it["id"] == terminal && it["state"] == "exited");
            found.cloned().ok_or(format!("{all:#}"))
        })
    }

    /// Waits until the session no longer works, and gives its request if it has one.
    #[track_caller]
    pub fn await_rest(&self, session: &str) -> Value {
        eventually(session, || {
            let shown = self.json(&["show", session]);
            let is_at_rest = shown["state"] == "idle" || shown["requests"][0].is_object();
            if is_at_rest { Ok(shown["requests"][0].clone()) } else { Err(format!("{shown:#}")) }
        })
    }
}

impl Drop for World {
    fn drop(&mut self) {
        self.run(&self.ws, &["server", "stop"]);
        let log = self.read(self.state.join("server.log"));
        if std::thread::panicking() {
            return eprintln!("server log:\n{log}");
        }
        let paths = ws_client::Paths::new(self.state.clone(), self.state.clone());
        until("every keeper to end", || !paths.has_live_keepers());
        assert_lacks(log, "panicked");
    }
}
