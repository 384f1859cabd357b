//! The state folder on a bad day: damaged rows, a full disk, shortages, stopped keepers, and files that are moved or gone.

use std::process::Output;

use rusqlite::Connection;
use rustix::process::Signal;

use crate::harness::*;

const WS: &str = env!("CARGO_BIN_EXE_ws");

/// SQL for what a body becomes: cut short, not UTF-8, not text, and JSON of another shape.
const DAMAGES: &[&str] = &[
    "substr(body, 1, length(body) - 3)",
    "CAST(substr(CAST(body AS BLOB), 1, 12) || x'fffe' AS TEXT)",
    "x'00ff13'",
    r#"'{"type":"reply","usage":{"input":"many"},"stop":"finished"}'"#,
];

fn database(world: &World) -> Connection {
    Connection::open(world.state.join("ws.db")).unwrap()
}

fn echoing() -> Model {
    Model::new(Api::Chat, |request| vec![say(format!("heard {}", request.latest()))])
}

fn all_output(output: Output) -> String {
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

fn doctor(world: &World) -> String {
    all_output(world.command(&["doctor"]).output().unwrap())
}

/// Kills the processes of these modes with no chance to tidy up, as a power cut would.
fn cut_power(world: &World, modes: &[&str]) {
    let pids: Vec<_> = modes.iter().flat_map(|mode| world.processes(mode)).map(|(pid, _)| pid).collect();
    for kind in [Signal::STOP, Signal::KILL] {
        for pid in &pids {
            signal(*pid, kind);
        }
    }
    until("the processes to die", || !pids.iter().any(|pid| is_alive(*pid)));
}

#[track_caller]
fn assert_copy_has(world: &World, name: &str) {
    let elsewhere = World::new();
    std::fs::copy(world.state.join("ws.db"), elsewhere.state.join("ws.db")).unwrap();
    assert_has(elsewhere.ws(&["ls"]), name);
}

#[test]
fn ws_db_alone_is_whole_after_a_stop_an_idle_exit_and_a_stop_after_a_crash() {
    let world = World::with(&echoing());
    world.ws(&["run", "stopped"]);
    world.ws(&["server", "stop"]);
    assert_copy_has(&world, "stopped");

    world.ws(&["run", "crashed"]);
    cut_power(&world, &["supervisor", "server"]);
    world.ws(&["server", "stop"]);
    assert_copy_has(&world, "crashed");

    world.configure("idle_exit_seconds = 1");
    world.ws(&["run", "idled"]);
    until("the idle exit", || world.processes("").is_empty());
    assert_copy_has(&world, "idled");
}

#[test]
fn any_one_damaged_event_costs_only_that_event() {
    let model = Model::new(Api::Chat, |request| match request.number {
        0 => vec![shell("echo early-result")],
        1 => vec![shell("echo late-result")],
        2 => vec![say("Done.")],
        _ => vec![say(format!("heard {}", request.latest()))],
    });
    let mut world = World::with(&model);
    world.set("PWD", world.project.clone());
    world.ws(&["run", "--name", "named", "findable opening"]);
    world.ws(&["server", "stop"]);
    world.sh("cp ../state/ws.db ../whole.db");
    for (index, event) in world.events("s1").iter().enumerate() {
        let id = index + 1;
        let damage = DAMAGES[index % DAMAGES.len()];
        eprintln!("event {id}, {}, becomes {damage}", event["type"]);
        world.sh("cp ../whole.db ../state/ws.db");
        let change = format!("UPDATE event SET body = {damage} WHERE id = {id}; UPDATE session SET checkpoint = x'ff'");
        database(&world).execute_batch(&change).unwrap();

        let asked_before = model.requests().len();
        let shown = world.json(&["show", "s1"]);
        assert_eq!((&shown["state"], &shown["name"]), (&json!("idle"), &json!("named")));
        assert_eq!(world.folder_of("s1"), world.project);
        assert_has(world.ws(&["export", "s1"]), &format!("Event e{id} is damaged"));
        assert_has(doctor(&world), &format!("event e{id} of s1 is damaged"));
        assert_eq!(world.ws(&["search", "findable"]).contains("s1"), event["type"] != "prompt");
        world.ws(&["usage"]);
        world.ws(&["audit"]);
        assert!(world.ask("s1", "again").ends_with("again"));
        assert_eq!(model.requests().len(), asked_before + 1);
        let sent = model.last().text();
        assert_eq!(sent.matches("findable opening").count(), usize::from(event["type"] != "prompt"));
        if event["type"] == "reply" && event.to_string().contains("late-result") {
            assert_lacks(sent, "late-result");
        }
        world.ws(&["server", "stop"]);
    }
}

#[test]
fn a_first_event_that_is_all_gone_leaves_a_session_that_asks_first() {
    let mut world = World::with(&echoing());
    world.set("PWD", world.project.clone());
    world.ws(&["run", "hello"]);
    world.ws(&["server", "stop"]);
    let of_another_build = "UPDATE session SET checkpoint = json_set(checkpoint, '$[0]', 'another')";
    database(&world).execute_batch(&format!("UPDATE event SET body = x'00' WHERE id = 1; {of_another_build}")).unwrap();
    assert_eq!(world.json(&["show", "s1"])["name"], "hello");

    world.ws(&["server", "stop"]);
    database(&world).execute_batch("UPDATE session SET checkpoint = NULL").unwrap();
    assert_has(world.json(&["show", "s1"]).to_string(), r#""permissions":"manual""#);
    assert_eq!(world.folder_of("s1"), world.project);
    assert_eq!(world.ask("s1", "again"), "heard again");
}

#[test]
fn damaged_terminals_layouts_and_schedules_cost_only_themselves() {
    for damage in DAMAGES {
        let world = World::with(&echoing());
        let terminal = world.start("echo alive; sleep 600");
        world.await_output(&terminal, "alive");
        for name in ["lost", "kept"] {
            world.ws(&["schedule", "add", "--cron", "0 0 1 1 *", name]);
        }
        let desk = damage.replace("body", "desk");
        let change = format!(
            "UPDATE terminal SET body = {damage}; UPDATE schedule SET body = {damage} WHERE id = 1;
             UPDATE session SET desk = {desk}"
        );
        database(&world).execute_batch(&change).unwrap();
        world.ws(&["server", "restart"]);

        let findings = doctor(&world);
        for part in ["terminal t1 of s1 is damaged", "layout of s1 is damaged", "schedule c1 is damaged"] {
            assert_has(&findings, part);
        }
        assert_has(world.await_terminal(&terminal, "running").to_string(), "echo alive");
        assert_eq!(world.list(&["schedule", "ls"])[0]["text"], "kept");
        world.ws(&["schedule", "rm", "c1"]);
        world.ws(&["rm", "s1"]);
        assert_lacks(doctor(&world), "damaged");
    }
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "it mounts a small tmpfs")]
fn rm_empties_a_full_disk_also_when_the_server_has_to_start_on_it() {
    // Each session's log takes about 6 MiB.
    let world = World::with(&Model::new(Api::Chat, |_| vec![say("word ".repeat(400_000))]));
    let script = format!(
        r#"cp ../state/config.toml ..; mount -t tmpfs -o size=40m,mode=700 small ../state; cp ../config.toml ../state
        trap '{WS} server stop' EXIT
        fill() {{ cat /dev/zero >> ../state/filler 2>/dev/null || true; }}
        room() {{ echo $(( $(df -k --output=avail ../state | tail -1) + $(du -k ../state/reserve | cut -f 1) )); }}
        for name in one two three; do {WS} run $name >/dev/null; {WS} search word >/dev/null; done
        fill; {WS} rm s1; room
        {WS} server stop; fill; {WS} rm s2; room
        {WS} ls"#
    );
    let may_mount = ["--unshare-user", "--uid", "0", "--cap-add", "ALL", "--dev-bind", "/", "/"];
    let output = world.program("bwrap", &may_mount).args(["sh", "-ec", &script]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let output = all_output(output);
    for line in output.lines().take(2) {
        // The reserve's 4 MiB, and the session's own.
        assert!(line.parse::<u64>().unwrap() > 5 << 10, "{output}");
    }
    assert_has(&output, "three");
    assert_lacks(&output, "two");
}

/// Runs scripts as somebody whom file modes and process limits bind, which root is not.
struct OrdinaryUser<'a>(&'a World);

impl<'a> OrdinaryUser<'a> {
    fn take_over(world: &'a mut World) -> Self {
        world.install("ws", "");
        // Another test may fork while this process has the file open to write, and then the file could not be run.
        world.sh(&format!("cp '{WS}' ../bin/ws"));
        if rustix::process::geteuid().is_root() {
            world.sh("chown -R 65534:65534 ..");
        }
        Self(world)
    }

    fn run(&self, script: &str) -> Output {
        use std::os::unix::process::CommandExt;
        let mut command = self.0.program("/bin/sh", &["-ec", script]);
        if rustix::process::geteuid().is_root() {
            command.uid(65534).gid(65534);
        }
        command.output().unwrap()
    }

    #[track_caller]
    fn sh(&self, script: &str) -> String {
        let output = self.run(script);
        assert!(output.status.success(), "{output:?}");
        all_output(output)
    }
}

impl Drop for OrdinaryUser<'_> {
    fn drop(&mut self) {
        self.run("ws server stop");
    }
}

#[test]
fn rm_removes_read_only_folders_and_follows_no_link() {
    let mut world = World::with(&echoing());
    let user = OrdinaryUser::take_over(&mut world);
    user.sh("ws run hello; mkdir kept; touch kept/file; chmod 500 kept
        mkdir -p ../state/scratch/s1/tmp/cache/sealed; cd ../state/scratch/s1/tmp
        touch cache/sealed/file; ln -s $OLDPWD/kept cache/link; chmod 0 cache/sealed; chmod 500 cache");
    user.sh("ws rm s1");
    assert!(!user.0.state.join("scratch/s1").exists());
    assert_eq!(user.sh("stat -c %a kept; ls kept; chmod 700 kept"), "500\nfile\n");
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "macOS has no prlimit")]
fn a_shortage_of_processes_is_named_and_the_server_still_stops() {
    let mut world = World::with(&echoing());
    let user = OrdinaryUser::take_over(&mut world);
    user.sh("ws term new -- sleep 600");
    let [(server, _)] = user.0.processes("server")[..] else { panic!("not one server") };
    user.sh(&format!("prlimit --pid {server} --nproc=1"));
    for command in ["ws run hello", "ws term new -- true"] {
        assert_has(all_output(user.run(command)), "raise `ulimit -u`");
    }
    assert_has(user.sh("ws term ls"), "running");
    user.sh("ws term kill t1; ws server stop");
    assert_has(all_output(user.run("prlimit --nproc=1 ws ls")), "raise `ulimit -u`");
}

#[test]
fn a_shortage_of_descriptors_loses_no_terminal_and_the_server_still_answers() {
    let world = World::new();
    for _ in 0..50 {
        world.ws(&["term", "new", "--", "sleep", "600"]);
    }
    world.sh(&format!("ulimit -n 48; {WS} server restart"));
    assert_has(world.refusal(&["term", "new", "--", "true"]), "raise `ulimit -n`");
    world.ws(&["term", "kill", "t50"]);

    let socket = world.state.join("run/server.sock");
    let idle_clients: Vec<_> = (0..40).map(|_| std::os::unix::net::UnixStream::connect(&socket).unwrap()).collect();
    let terminals = world.list(&["term", "ls"]);
    assert_eq!(terminals.iter().filter(|terminal| terminal["state"] == "running").count(), 49);
    world.ws(&["server", "stop"]);
    drop(idle_clients);
    assert!(world.list(&["term", "ls"]).iter().all(|terminal| terminal["state"] != "lost"));
}

#[test]
fn a_new_store_gives_out_no_id_that_still_has_files() {
    let world = World::with(&echoing());
    world.await_terminal(&world.start("echo old"), "exited");
    world.ws(&["schedule", "add", "--cron", "0 0 1 1 *", "old"]);
    let start_anew = || {
        world.ws(&["server", "stop"]);
        world.sh("mv ../state/ws.db ..");
    };
    start_anew();
    assert_eq!(world.start("echo new"), "t2");
    assert_eq!(world.list(&["ls"])[0]["id"], "s2");
    assert_eq!(world.ws(&["schedule", "add", "--cron", "0 0 1 1 *", "new"]), "c2");
    for (folder, next) in [("scratch/s10", "s11"), ("outside/s20", "s21"), ("worktrees/my-t99-s30", "s31")] {
        start_anew();
        world.sh(&format!("mkdir -p ../state/{folder}"));
        assert_eq!(world.ws(&["new"]), next);
    }
}

#[test]
fn history_that_is_on_disk_shows_after_a_power_cut_whatever_was_saved() {
    let world = World::new();
    let terminal = world.start("seq -f 'line %g' 100; read; seq -f 'line %g' 101 300; read");
    let saved = "../state/terminals/t1/saved.json";
    until("the first save", || world.read(saved).contains("line 100"));
    let first_save = world.read(saved);
    world.ws(&["term", "send", &terminal, "--enter"]);
    world.await_output(&terminal, "line 300");
    cut_power(&world, &["supervisor", "server", "keeper"]);

    let assert_shows_each_line_once = || {
        let text = world.ws(&["term", "screen", &terminal, "--history"]);
        for number in 1..250 {
            assert_eq!(text.matches(&format!("line {number}\n")).count(), 1, "line {number} in:\n{text}");
        }
    };
    world.write(saved, first_save);
    assert_shows_each_line_once();
    std::fs::remove_file(world.project.join(saved)).unwrap();
    assert_shows_each_line_once();
}

fn stop_keepers(world: &World) {
    for (pid, _) in [world.processes("keeper"), world.processes("pipes")].concat() {
        signal(pid, Signal::STOP);
    }
}

#[test]
fn a_stopped_keeper_holds_up_nothing() {
    let mut world = World::new();
    world.add_fake_agent();
    let terminals = [(); 4].map(|()| world.start("echo ready; sleep 600"));
    world.await_output(&terminals[3], "ready");
    world.ws(&["run", "--agent", "fake", "say one"]);
    // A server hears at once when its own child stops, so this takes one that did not start them.
    world.ws(&["server", "restart"]);
    stop_keepers(&world);
    assert_eq!(world.ask("s5", "say two"), "two");
    let commands: [&[&str]; 6] =
        [&["ls"], &["term", "screen", "t1"], &["term", "kill", "t1"], &["stop", "s2"], &["rm", "s3"], &["rm", "s5"]];
    for command in commands {
        stop_keepers(&world);
        world.ws(command);
    }
    stop_keepers(&world);
    world.open_with(&["attach", "s4"], 100, 30).sees("typing").sees("\nready");
    stop_keepers(&world);
    world.ws(&["server", "stop"]);
}

#[test]
fn a_turn_goes_on_when_the_keeper_of_its_command_is_stopped() {
    for is_restarted in [false, true] {
        let script = "echo began > mark; until [ -e go ]; do sleep 0.05; done; echo ended";
        let model = Model::replying([vec![shell(script)]]);
        let world = World::with(&model);
        let session = world.ws(&["new", "go"]);
        world.await_file("mark");
        if is_restarted {
            world.ws(&["server", "restart"]);
            world.await_output("t1", "");
        }
        stop_keepers(&world);
        world.write("go", "");
        world.ws(&["wait", &session, "--timeout", "8"]);
        assert_has(&model.last().results()[0], "ended");
    }
}

#[test]
fn a_server_whose_folder_is_removed_or_moved_leaves_with_all_that_it_ran() {
    for removal in ["chmod -R u+r ../state; rm -r ../state", "mv ../state ../moved"] {
        let mut world = World::new();
        world.add_fake_agent();
        world.ws(&["run", "--agent", "fake", "say one"]);
        let terminal = world.start(STUBBORN_FAMILY);
        for word in ["stubborn", "apart"] {
            until("a save", || world.read(format!("../state/terminals/{terminal}/saved.json")).contains(word));
        }
        let window = world.open(100, 30);
        window.press("a draft").sees("a draft");
        world.sh(removal);
        window.sees("server was stopped");
        until("every process to end", || world.processes("").is_empty());
        assert!(!ws_pty::doorbell::is_held(&world.project.join("held")));
        world.ws(&["server", "stop"]);
        assert!(!world.state.exists());
    }
}
