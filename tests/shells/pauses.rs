//! A terminal must not make an agent worse: its commands end, their text is plain, and only a prompt needs a person.
//!
//! Each test runs for the own agent and for an outside one, with small stand-ins for the programs of `real_programs`.

use ws_pty::protocol::Status;

use crate::harness::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Agent {
    Own,
    Outside,
}

/// An agent that runs the commands that it is given, with a person at hand.
pub struct Trial {
    pub world: World,
    pub agent: Agent,
    _model: Model,
}

/// One command, in a session of its own.
pub struct Run<'a> {
    world: &'a World,
    session: String,
    terminal: String,
}

pub fn trials() -> impl Iterator<Item = Trial> {
    [Agent::Own, Agent::Outside].into_iter().map(|agent| {
        let model = Model::running();
        let mut world = World::with(&model);
        world.add_fake_agent();
        println!("with the agent {agent:?}");
        Trial { world, agent, _model: model }
    })
}

impl Trial {
    pub fn start(&self, command: &str) -> Run<'_> {
        let world = &self.world;
        let session = match self.agent {
            Agent::Own => world.ws(&["new", command]),
            Agent::Outside => world.ws(&["new", "--agent", "fake", &format!("run {command}")]),
        };
        let shown = world.await_session(&session, |it| it["terminals"][0].is_object());
        Run { world, session, terminal: shown["terminals"][0]["id"].as_str().unwrap().into() }
    }
}

impl Run<'_> {
    /// Waits for the command's end, before which it must ask nothing, and gives its terminal.
    #[track_caller]
    pub fn ends_unasked(&self) -> Value {
        eventually("the command to end", || {
            let terminal = self.world.json(&["show", &self.session])["terminals"][0].clone();
            assert_ne!(terminal["state"], "waiting", "{}", self.screen());
            if terminal["state"] == "exited" { Ok(terminal) } else { Err(self.screen()) }
        })
    }

    #[track_caller]
    pub fn exit_code(&self) -> Value {
        self.world.await_terminal(&self.terminal, "exited")["exit_code"].clone()
    }

    /// What the agent got from its call.
    #[track_caller]
    pub fn told(&self) -> String {
        self.world.result(&self.session)
    }

    #[track_caller]
    pub fn shows(&self, text: &str) -> &Self {
        self.world.await_output(&self.terminal, text);
        self
    }

    /// Waits until the command needs a person at `prompt`.
    #[track_caller]
    pub fn asks(&self, prompt: &str) -> &Self {
        self.shows(prompt);
        eventually(&format!("{prompt:?} to need a person"), || {
            let shown = self.world.json(&["show", &self.session]);
            if shown["terminals"][0]["needs_person"] == true { Ok(()) } else { Err(self.screen()) }
        });
        self
    }

    pub fn press(&self, keys: &str) -> &Self {
        self.world.ws(&["term", "send", &self.terminal, keys]);
        self
    }

    pub fn enter(&self, line: &str) -> &Self {
        self.world.ws(&["term", "send", &self.terminal, line, "--enter"]);
        self
    }

    /// Waits until the keeper has found that the command takes input, and checks that it needs nobody.
    #[track_caller]
    pub fn only_runs(&self) -> &Self {
        eventually("a look at the command", || if self.status().is_listening { Ok(()) } else { Err(self.screen()) });
        let terminal = &self.world.json(&["show", &self.session])["terminals"][0];
        assert_eq!(terminal["state"], "running");
        assert_eq!(terminal["needs_person"], false);
        self
    }

    pub fn kill(&self) {
        self.world.ws(&["term", "kill", &self.terminal]);
    }

    fn screen(&self) -> String {
        let output = self.world.command(&["term", "screen", &self.terminal]).output().unwrap();
        String::from_utf8_lossy(&output.stdout).trim_end().into()
    }

    fn status(&self) -> Status {
        let paths = ws_client::Paths::new(self.world.state.clone(), self.world.state.clone());
        let terminal = paths.terminal(self.terminal.parse().unwrap());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(terminal.snapshot()).unwrap().status
    }
}

/// Like Vitest, it stays in watch mode if its input is a terminal, and its `q` gives the status of the tests.
const VITEST: &str = r#"#!/bin/bash
echo "1 failed, CI=$CI"
[ -t 0 ] || exit 1
echo 'Watching for file changes...'; echo 'press h to show help, press q to quit'
while read -rsn1 key; do [ "$key" != q ] || exit 1; done"#;

/// Like `jest --watch`, it stays whatever its input is, and its `q` reports success.
const JEST: &str = r#"#!/bin/bash
echo '1 failed'; echo 'Watch Usage'; echo ' › Press Enter to trigger a test run.'
if [ -t 0 ]; then read -rsn1; else sleep 600; fi"#;

/// It takes lines as hotkeys while it listens on a port, and nothing on its screen says so.
const SERVER: &str = r#"#!/usr/bin/python3
import select, socket, sys
listener = socket.create_server(("127.0.0.1", 0))
print("GET / 200", flush=True)
while select.select([listener, sys.stdin], [], []) and (line := sys.stdin.readline()):
    print("hotkey", line.strip(), flush=True)"#;

const MENU: &str = r#"#!/usr/bin/python3
import os, tty
tty.setcbreak(0)
fruits, chosen = ["apple", "pear"], 0
print("\033[?25l", end="")
while True:
    print("".join(f"{'*' if index == chosen else ' '} {fruit}\n" for index, fruit in enumerate(fruits)), end="", flush=True)
    key = os.read(0, 3)
    print("\033[2A\033[J", end="")
    if key == b"\n":
        break
    chosen = 1 - chosen
print("picked", fruits[chosen])"#;

#[test]
fn a_test_runner_ends_with_the_status_of_its_tests() {
    for mut trial in trials() {
        trial.world.install("vitest", VITEST);
        trial.world.install("check", "#!/bin/sh\nvitest");
        for command in ["vitest", "set -o pipefail; date; vitest 2>&1 | tail -3", "check > log"] {
            let run = trial.start(command);
            assert_eq!(run.ends_unasked()["exit_code"], 1, "{command}");
            assert_lacks(run.told(), "atch");
        }
        let indirect = trial.start("check");
        assert_eq!(indirect.ends_unasked()["exit_code"], 1);
        assert_has(indirect.told(), "1 failed, CI=\n");
        assert_has(indirect.told(), "ws pressed q");

        let wanted = trial.start("vitest --watch");
        assert_eq!(wanted.only_runs().press("q").exit_code(), 1);
    }
}

#[test]
fn a_watch_mode_that_would_hide_a_failure_is_not_a_success() {
    for mut trial in trials() {
        trial.world.install("jest", JEST);
        for command in ["jest && echo shipped", "jest && touch shipped"] {
            let run = trial.start(command);
            assert_eq!(run.ends_unasked()["signal"], 15);
            assert_has(run.told(), "the exit status is not that of the tests");
            assert_lacks(run.told(), "shipped");
        }
        assert!(!trial.world.has("shipped"));
    }
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "macOS does not show which program reads a terminal")]
fn a_program_that_reads_data_holds_up_no_agent() {
    for trial in trials() {
        let run = trial.start("echo begun; grep word; wc -l");
        if trial.agent == Agent::Own {
            assert_eq!(run.only_runs().told(), "begun\n[t1 is still running; it takes input, and has asked for none]");
        } else {
            assert_eq!(run.ends_unasked()["exit_code"], 0);
            assert_eq!(run.told().trim_end(), "begun\n0");
        }
    }
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "macOS does not show which program reads a terminal")]
fn a_check_that_watches_or_reads_ends() {
    let mut world = World::with(&Model::replying([]));
    world.install("check", "#!/bin/bash\ncat; echo 'Waiting for file changes'; read -rn1");
    assert_has(world.ws(&["run", "--mode", "objective", "--check", "check", "go"]), "Done.");
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "macOS does not show which program reads a terminal")]
fn a_server_with_hotkeys_is_just_running() {
    for mut trial in trials() {
        trial.world.install("server", SERVER);
        trial.start("server").only_runs().enter("r").shows("hotkey r").only_runs().kill();
        trial.start("echo 'press h + enter to show help'; while read -r _; do :; done").only_runs().kill();
    }
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "macOS does not show which program reads a terminal")]
fn real_prompts_need_a_person_who_can_answer_them() {
    for mut trial in trials() {
        trial.world.install("menu", MENU);
        let menu = trial.start("menu");
        menu.asks("* apple").press("\x1b[B").asks("* pear").enter("").shows("picked pear");
        assert_lacks(menu.told(), "* pear");

        let line = trial.start("/usr/bin/python3 -c 'print(\"Wer da\"); print(\"hello\", input())'");
        line.asks("Wer da").enter("ada").shows("hello ada");

        let password =
            trial.start("{ printf Password: >/dev/tty; read -rs word </dev/tty; echo got $word; } | tail -1");
        password.asks("Password:").enter("dummy").shows("got dummy");
    }
}

#[test]
fn spinners_and_redrawn_lines_do_not_reach_the_agent() {
    let spinner =
        r"for frame in @ @ @; do printf '\033[1G\033[0K%s' $frame; sleep 0.2; done; printf '\033[1G\033[0Kadded 5\n'";
    let bars = r"printf 'a 1%%\nb 1%%\n'; printf '\033[2A\033[Ka done\n\033[Kb done\n'";
    for trial in trials() {
        let told = trial.start(&format!("{spinner}; {bars}")).told();
        assert_eq!(told.trim_end_matches("[exit 0]").trim_end(), "added 5\na done\nb done");
    }
}
