//! Commands in real Podman, from an image of BusyBox that each test builds in a store of its own.

use rustix::process::Signal;

use crate::harness::*;

struct Engine {
    world: World,
    podman: String,
}

impl Engine {
    fn new(model: &Model) -> Self {
        // Podman's first runs on a machine race each other to make its shared locks.
        static SETUP: std::sync::Mutex<()> = std::sync::Mutex::new(());
        let _one_at_a_time = SETUP.lock();
        let mut world = World::asking(model);
        let root = world.root.display().to_string();
        world.set("XDG_RUNTIME_DIR", format!("{root}/runtime"));
        let podman = format!(
            "podman --root {root}/store --runroot {root}/runtime/run --tmpdir {root}/runtime/tmp --storage-driver vfs \
             --cgroup-manager cgroupfs --events-backend none --runtime runc"
        );
        world.sh(&format!(
            "cd ..; mkdir -m 700 runtime; mkdir -p image/bin data; cp \"$(command -v busybox)\" image/bin; echo mounted > data/file
            for name in $(busybox --list); do ln -s busybox image/bin/$name 2>/dev/null || true; done
            echo inside > image/marker; tar -C image -cf image.tar .; {podman} import -q image.tar localhost/box"
        ));
        world.set("PASSED", "from-session");
        world.set("UNLISTED", "decoy");
        world.configure(&format!(
            r#"environment = "box"
            environments.box.engine = "{podman}"
            environments.box.image = "localhost/box"
            environments.box.mounts = ["{root}/data:/data:ro"]
            environments.box.env = ["FIXED=yes", "PASSED"]
            environments.box.args = ["--pull=never", "--ulimit=nofile=1024:1024", "--ulimit=nproc=4096:4096"]
            sandbox.network = false"#
        ));
        Self { world, podman }
    }

    #[track_caller]
    fn has_no_container_left(&self) {
        eventually("the containers to go", || {
            Some(self.world.sh(&format!("{} ps -aq", self.podman))).filter(|ids| !ids.is_empty()).map_or(Ok(()), Err)
        });
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        // Without root, this also ends the process that Podman keeps for its user namespace.
        _ = self
            .world
            .program("sh", &["-c", &format!("{0} rm -af -t0; {0} rmi -a; {0} system migrate", self.podman)])
            .output();
    }
}

#[test]
fn a_command_gets_the_image_the_project_and_what_the_config_names() {
    let model = Model::obeying();
    let engine = Engine::new(&model);
    let world = &engine.world;
    world.init_git();
    let steps = [
        shell("cat /marker /data/file; echo $FIXED $PASSED [$UNLISTED]; echo made > made; exit 3"),
        shell("touch .git/hooks/x"),
        call("read", json!({"path": "made"})),
        call("read", json!({"path": "/etc/passwd"})),
    ];
    let results = world.attempt(&model, &[], steps);
    assert_eq!(results[0], "inside\nmounted\nyes from-session []\n[exit 3]");
    assert!(
        results[1].contains("Read-only") && results[2] == "1\tmade\n" && results[3].starts_with("Denied"),
        "{results:#?}"
    );
    assert_has(&world.attempt(&model, &["--mode", "plan"], [shell("touch more")])[0], "Read-only");
    assert_has(world.refusal(&["run", "--env", "other", "go"]), "there are sandbox, host, box");
    engine.has_no_container_left();
}

#[test]
fn a_prompt_in_a_container_is_a_live_pane_that_needs_you() {
    let ask = "stty raw -echo; printf '\\033[6n'; head -c6 >/dev/null; stty sane; printf Password:; read -s secret </dev/tty; echo; echo length ${#secret}; sleep 600";
    let model = Model::replying([vec![call("shell", json!({"command": ask, "wait_ms": 0}))]]);
    let engine = Engine::new(&model);
    let window = engine.world.open(120, 30);
    window
        .enter("go")
        .sees("code · auto · box")
        .sees("│Password:")
        .sees("1 needs you")
        .prefixed("a")
        .sees("typing")
        .enter("dummy-123");
    window.sees("length 9").loses("needs you").press("\x03");
    assert_eq!(engine.world.await_terminal("t1", "exited")["exit_code"], 130);
    assert!(!engine.world.has_stored("dummy-123"));
    engine.has_no_container_left();
}

#[test]
fn a_background_child_lives_on_until_it_is_killed() {
    let model = Model::obeying();
    let engine = Engine::new(&model);
    let world = &engine.world;
    world.sh("mkfifo gate");
    let result = &world.attempt(&model, &[], [shell("(read x < gate; echo $x > heard; sleep 300) & echo ok")])[0];
    assert!(result.starts_with("ok\n[exit 0]\n[still running in the background of t1"), "{result}");
    world.write("gate", "alive\n");
    assert_eq!(world.await_file("heard"), "alive\n");
    world.ws(&["term", "kill", "t1"]);
    engine.has_no_container_left();
}

#[test]
fn no_container_outlives_a_kill_or_its_keeper() {
    let model = Model::obeying();
    let engine = Engine::new(&model);
    let world = &engine.world;
    let started = |command: &str| call("shell", json!({"command": command, "wait_ms": 0}));
    world.attempt(
        &model,
        &["--permissions", "accept-all"],
        [started(STUBBORN_FAMILY), started("trap '' HUP; echo up; sleep 600")],
    );
    world.kill_the_stubborn_family("t1");
    world.await_output("t2", "up");
    world.processes("keeper").into_iter().for_each(|(pid, _)| signal(pid, Signal::KILL));
    world.await_terminal("t2", "lost");
    engine.has_no_container_left();
}

#[test]
fn an_outside_agent_runs_in_a_container_with_live_panes_and_its_login_only_if_asked() {
    let mut engine = Engine::new(&Model::obeying());
    let world = &mut engine.world;
    world.add_fake_agent();
    world.write("../home/.local/share/opencode/auth.json", "its-login");
    let config = world.read("../state/config.toml");
    // The image has no C library and no Python, so it borrows the host's.
    let borrowed = format!(
        "mounts = ['/usr:/usr:ro', '/lib:/lib:ro', '/lib64:/lib64:ro', '{}/bin:/sbin:ro', ",
        world.root.display()
    );
    let script = "run cat /marker $XDG_DATA_HOME/opencode/auth.json; read line; echo got $line";
    for (terminal, login) in [("t1", false), ("t2", true)] {
        let own = config
            .replace("mounts = [", &borrowed)
            .replace("sandbox.network = false", "")
            .replace("\"--pull=never\"", "\"--pull=never\", \"--network=none\"")
            .replace("[agents.confined]", &format!("[agents.confined]\nlogin = {login}"));
        world.write("../state/config.toml", own);
        let session = world.ws(&["new", "--agent", "confined", script]);
        world.await_session(&session, |it| it["terminals"][0]["state"] == "waiting");
        world.ws(&["term", "send", terminal, "this", "--enter"]);
        let answer = world.answer(&session);
        assert!(
            answer.contains("inside") && answer.contains("got this") && answer.contains("its-login") == login,
            "{answer}"
        );
        assert_eq!(world.json(&["show", &session])["agents"][0]["confinement"], "container box");
        world.ws(&["stop", &session]);
    }
    assert_eq!(engine.world.sh(&format!("{} ps --all --quiet", engine.podman)), "");
}

#[test]
fn a_program_on_pipes_has_a_container_that_goes_with_its_session_or_with_ws() {
    let model = Model::running();
    let engine = Engine::new(&model);
    let world = &engine.world;
    world.configure("idle_exit_seconds = 600\nbrowser.program = '/data/browser'");
    world.write("../data/browser", "#!/bin/sh\ntouch made; exec sleep 600");
    world.sh("chmod +x ../data/browser");
    for session in ["s1", "s2"] {
        world.ws(&["new", r#"browser {"action": "open", "url": "page.html"}"#]);
        until("the program to run", || {
            world.sh(&format!("{0} exec $({0} ps -q) ps 2>&1 || true", engine.podman)).contains("sleep 600")
        });
        if session == "s1" {
            world.ws(&["stop", session]);
        } else {
            world.crash_server();
        }
        engine.has_no_container_left();
    }
    assert!(!world.has("made"));
}
