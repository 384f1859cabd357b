use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use rustix::process::{Pid, Signal};
use tempfile::TempDir;

use super::{Model, Step, Value, Window, eventually, until};

/// Three children that each hold a FIFO open: a plain one, one that ignores signals, and one in a session of its own.
pub const STUBBORN_FAMILY: &str =
    "mkfifo held; exec 3<>held; sleep 600 & (trap '' INT TERM HUP; echo stubborn; exec sleep 600) &
    command -v setsid >/dev/null || setsid() { exec perl -MPOSIX -e 'setsid; exec @ARGV' \"$@\"; };
    setsid sh -c 'echo apart; exec sleep 600' & wait";

/// One user's machine. Dropping it stops the server, and fails the test if a process of `ws` is left.
pub struct World {
    _folder: TempDir,
    pub root: PathBuf,
    pub state: PathBuf,
    pub project: PathBuf,
    pub env: BTreeMap<String, String>,
}

impl World {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new()
            .prefix("ws")
            .tempdir_in(std::env::var("WS_TEST_FOLDER").unwrap_or("/tmp".into()))
            .unwrap();
        let root = folder.path().canonicalize().unwrap();
        let [home, state, project] = ["home", "state", "project"].map(|name| root.join(name));
        [&home, &state, &project].iter().for_each(|path| std::fs::create_dir(path).unwrap());
        // Login shells read this last, whatever the machine's own profile did.
        std::fs::write(home.join(".profile"), "PS1='$ '\n").unwrap();
        let variables = [
            ("HOME", home.to_str().unwrap()),
            ("WS_HOME", state.to_str().unwrap()),
            ("PATH", &std::env::var("PATH").unwrap()),
            ("SHELL", "/bin/sh"),
            ("TERM", "xterm-256color"),
            ("LANG", "C.UTF-8"),
            ("WS_DIAGNOSTICS", "off"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
        ];
        let env = variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        Self { _folder: folder, root, state, project, env }
    }

    /// With a model, and nothing asking for approval.
    pub fn with(model: &Model) -> Self {
        let world = Self::asking(model);
        world.configure("permissions = \"accept-all\"");
        world
    }

    pub fn asking(model: &Model) -> Self {
        let world = Self::new();
        let api = model.api.name();
        world
            .configure(&format!("model = \"mock/m\"\n[providers.mock]\napi = \"{api}\"\nbase_url = \"{}\"", model.url));
        world
    }

    /// Puts lines at the top of the config.
    pub fn configure(&self, lines: &str) {
        self.save_config(format!("{lines}\n{}", self.read(self.state.join("config.toml"))));
    }

    /// In one step, since a server that is running could otherwise read the file while it is empty.
    fn save_config(&self, text: String) {
        self.write(self.state.join("config.draft"), text);
        std::fs::rename(self.state.join("config.draft"), self.state.join("config.toml")).unwrap();
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<Path>) {
        self.env.insert(name.into(), value.as_ref().to_str().unwrap().into());
    }

    pub fn add_provider(&self, name: &str, model: &Model) {
        self.add_tables(&format!("[providers.{name}]\napi = '{}'\nbase_url = '{}'", model.api.name(), model.url));
    }

    /// Sends a message, waits for the turn, and gives the answer.
    #[track_caller]
    pub fn ask(&self, session: &str, text: &str) -> String {
        self.ws(&["run", "--resume", session, text])
    }

    /// What ws has told the person in a session, and not the model.
    pub fn notices(&self, session: &str) -> String {
        let notices = self.events(session).into_iter().filter(|event| event["type"] == "notice");
        notices.map(|event| format!("{}\n", event["text"].as_str().unwrap())).collect()
    }

    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let path = self.project.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
    }

    pub fn read(&self, name: impl AsRef<Path>) -> String {
        std::fs::read_to_string(self.project.join(name)).unwrap_or_default()
    }

    pub fn has(&self, name: &str) -> bool {
        self.project.join(name).exists()
    }

    /// Waits for a file to have a whole line, and gives its text.
    #[track_caller]
    pub fn await_file(&self, name: &str) -> String {
        eventually(name, || Some(self.read(name)).filter(|text| text.ends_with('\n')).ok_or_else(String::new))
    }

    pub fn program(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).env_clear().envs(&self.env).current_dir(&self.project);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        self.program(env!("CARGO_BIN_EXE_ws"), arguments)
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        succeeded(self.program("sh", &["-ec", script]).output().unwrap())
    }

    pub fn init_git(&self) {
        self.sh("git init -qb main; git config --global user.name t; git config --global user.email t@example.com");
    }

    /// Standard output, of a command that has to succeed.
    #[track_caller]
    pub fn ws(&self, arguments: &[&str]) -> String {
        succeeded(self.command(arguments).output().unwrap())
    }

    #[track_caller]
    pub fn ws_with_input(&self, arguments: &[&str], input: &str) -> String {
        let mut child = self.command(arguments).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        succeeded(child.wait_with_output().unwrap())
    }

    /// Standard error, of a command that has to fail.
    #[track_caller]
    pub fn refusal(&self, arguments: &[&str]) -> String {
        let output = self.command(arguments).output().unwrap();
        assert!(matches!(output.status.code(), Some(1 | 2)), "ws {arguments:?} gave {output:?}");
        String::from_utf8(output.stderr).unwrap()
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.ws(&[arguments, &["--json"]].concat())).unwrap()
    }

    /// Has an obeying model make these calls in a headless run, and gives their results.
    #[track_caller]
    pub fn attempt(&self, model: &Model, options: &[&str], calls: impl IntoIterator<Item = Step>) -> Vec<String> {
        *model.orders.lock().unwrap() = calls.into_iter().collect();
        self.ws(&[&["run"], options, &["go"]].concat());
        model.last().results()
    }

    /// Pids mean nothing across namespaces, so the FIFO shows whether any of them lives.
    #[track_caller]
    pub fn kill_the_stubborn_family(&self, terminal: &str) {
        ["stubborn", "apart"].iter().for_each(|word| _ = self.await_output(terminal, word));
        assert!(ws_pty::doorbell::is_held(&self.project.join("held")));
        self.ws(&["term", "kill", terminal]);
        assert!(!ws_pty::doorbell::is_held(&self.project.join("held")));
    }

    /// Puts a program on the `PATH`.
    pub fn install(&mut self, name: &str, script: &str) {
        // The Python that comes with macOS is too old for these scripts.
        let python = if cfg!(target_os = "macos") { "#!/usr/bin/env python3" } else { "#!/usr/bin/python3" };
        self.write(format!("../bin/{name}"), script.replacen("#!/usr/bin/python3", python, 1));
        self.sh(&format!("chmod +x ../bin/{name}"));
        self.set("PATH", format!("{}/bin:{}", self.root.display(), self.env["PATH"]));
    }

    /// The scripted ACP agent. As `fake` on the host and as `confined` in the sandbox, its commands go through the shim as
    /// OpenCode's do.
    pub fn add_fake_agent(&mut self) {
        self.install("fake-agent", include_str!("agent.py"));
        self.set("SHELL", "/bin/bash");
        let config = std::fs::read_to_string(self.state.join("config.toml")).unwrap_or_default();
        let tables = "[agents.confined]\nacp = ['fake-agent']\nlike = 'opencode'\n\
            [agents.fake]\nacp = ['fake-agent']\nlike = 'opencode'\nenvironment = 'host'\n\
            [agents.plain]\nacp = ['fake-agent']\nenvironment = 'host'";
        std::fs::write(self.state.join("config.toml"), format!("{config}\n{tables}\n")).unwrap();
    }

    /// A session's stored events.
    pub fn events(&self, session: &str) -> Vec<Value> {
        let store = rusqlite::Connection::open(self.state.join("ws.db")).unwrap();
        let mut query = store.prepare("SELECT body FROM event WHERE session = ? ORDER BY id").unwrap();
        let bodies = query.query_map([&session[1..]], |row| row.get::<_, String>(0)).unwrap();
        bodies.map(|body| serde_json::from_str(&body.unwrap()).unwrap()).collect()
    }

    /// Waits until the session is at rest, and gives its main agent's answer or failure.
    #[track_caller]
    pub fn answer(&self, session: &str) -> String {
        let shown = self.await_session(session, |it| ["idle", "failed"].contains(&it["state"].as_str().unwrap()));
        shown["agents"][0]["status"].as_str().unwrap().into()
    }

    /// Puts tables at the end of the config.
    pub fn add_tables(&self, tables: &str) {
        self.save_config(format!("{}\n{tables}\n", self.read(self.state.join("config.toml"))));
    }

    pub fn list(&self, arguments: &[&str]) -> Vec<Value> {
        self.json(arguments).as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn await_task(&self, id: &str, state: &str) -> Value {
        eventually(&format!("{id} to be {state}"), || {
            let all = self.list(&["queue", "ls"]);
            all.iter().find(|it| it["id"] == id && it["state"] == state).cloned().ok_or(format!("{all:#?}"))
        })
    }

    /// Waits until the session has a request, and gives the first.
    #[track_caller]
    pub fn await_request(&self, session: &str) -> Value {
        self.await_session(session, |it| it["requests"][0].is_object())["requests"][0].clone()
    }

    /// Waits until the session is at rest, and gives the result of its last call.
    #[track_caller]
    pub fn result(&self, session: &str) -> String {
        self.answer(session);
        let results = self.events(session).into_iter().filter(|event| event["type"] == "tool_finished");
        results.into_iter().next_back().unwrap()["result"]["output"].as_str().unwrap().into()
    }

    /// Sends a message with a person at hand, and gives the result of its last call. A request would fail the test.
    #[track_caller]
    pub fn unasked(&self, session: &str, text: &str) -> String {
        self.ws(&["send", session, text]);
        assert_eq!(self.wait(session), "idle", "{}", self.ws(&["requests"]));
        self.result(session)
    }

    pub fn folder_of(&self, session: &str) -> PathBuf {
        self.json(&["show", session])["cwd"].as_str().unwrap().into()
    }

    #[track_caller]
    pub fn wait(&self, session: &str) -> String {
        self.ws(&["wait", session, "--timeout", "60"])
    }

    #[track_caller]
    pub fn await_session(&self, session: &str, condition: impl Fn(&Value) -> bool) -> Value {
        eventually(session, || {
            let shown = self.json(&["show", session]);
            if condition(&shown) { Ok(shown) } else { Err(format!("{shown:#}")) }
        })
    }

    #[track_caller]
    pub fn start(&self, script: &str) -> String {
        self.ws(&["term", "new", "--", "bash", "-c", script])
    }

    #[track_caller]
    pub fn await_terminal(&self, id: &str, state: &str) -> Value {
        eventually(&format!("{id} to be {state}"), || {
            let all = self.json(&["term", "ls"]);
            all.as_array()
                .unwrap()
                .iter()
                .find(|it| it["id"] == id && it["state"] == state)
                .cloned()
                .ok_or(format!("{all:#}"))
        })
    }

    #[track_caller]
    pub fn await_output(&self, id: &str, text: &str) -> String {
        eventually(&format!("{text:?} in {id}"), || {
            let output = self.command(&["term", "screen", id]).output().unwrap();
            let screen = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
            if screen.contains(text) { Ok(screen) } else { Err(screen) }
        })
    }

    #[track_caller]
    pub fn open(&self, cols: u16, rows: u16) -> Window {
        self.open_with(&[], cols, rows)
    }

    /// Returns once the workspace is drawn.
    #[track_caller]
    pub fn open_with(&self, arguments: &[&str], cols: u16, rows: u16) -> Window {
        let window = self.window(arguments, cols, rows);
        window.sees("ws  ");
        window
    }

    pub fn window(&self, arguments: &[&str], cols: u16, rows: u16) -> Window {
        Window::open(self, env!("CARGO_BIN_EXE_ws"), arguments, cols, rows)
    }

    pub fn server_pid(&self) -> i32 {
        self.json(&["server", "status"])["pid"].as_i64().unwrap() as i32
    }

    /// `kill -9`, which its parent answers by starting it again.
    pub fn crash_server(&self) {
        let pid = self.server_pid();
        signal(pid, Signal::KILL);
        until("the server to die", || !is_alive(pid));
    }

    /// This world's keepers, servers and their parents, as pid and command line.
    pub fn processes(&self, mode: &str) -> Vec<(i32, String)> {
        let listing = String::from_utf8_lossy(
            &Command::new("ps").args(["-axww", "-o", "pid=,command="]).output().unwrap().stdout,
        )
        .into_owned();
        let ours = listing.lines().filter(|line| {
            line.contains(&format!("ws __{mode}")) && line.contains(&format!("{}/", self.root.display()))
        });
        ours.filter_map(|line| line.trim().split_once(' '))
            .map(|(pid, command)| (pid.parse().unwrap(), command.into()))
            .collect()
    }

    /// Whether any file that `ws` keeps has `text` in it.
    pub fn has_stored(&self, text: &str) -> bool {
        let files = self.sh(&format!("find {} -type f", self.state.display()));
        files.lines().any(|path| String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).contains(text))
    }
}

impl Drop for World {
    fn drop(&mut self) {
        _ = self.command(&["server", "stop"]).output();
        if std::thread::panicking() {
            eprintln!("server log:\n{}", std::fs::read_to_string(self.state.join("server.log")).unwrap_or_default());
        } else {
            eventually("every process to end", || {
                Some(()).filter(|()| self.processes("").is_empty()).ok_or(format!("{:?}", self.processes("")))
            });
            super::assert_lacks(std::fs::read_to_string(self.state.join("server.log")).unwrap_or_default(), "panicked");
        }
    }
}

#[track_caller]
fn succeeded(output: Output) -> String {
    assert!(output.status.success(), "{output:?}");
    let text = String::from_utf8(output.stdout).unwrap();
    text.strip_suffix('\n').unwrap_or(&text).into()
}

/// Only for processes that this test's own `ws` started.
pub fn signal(pid: i32, signal: Signal) {
    _ = rustix::process::kill_process(Pid::from_raw(pid).unwrap(), signal);
}

pub fn is_alive(pid: i32) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output().unwrap().stdout;
    state.trim_ascii().first().is_some_and(|letter| *letter != b'Z')
}
