//! The sandbox. Each limit is tried twice: with the guard, and on the host, where the same command has to succeed.

use std::os::unix::net::UnixListener;

use crate::harness::*;

/// Fails unless each command fails in the sandbox and works without it.
#[track_caller]
fn only_the_sandbox_stops(world: &World, model: &Model, commands: &[&str]) {
    for (environment, works) in [("sandbox", false), ("host", true)] {
        for (command, result) in
            commands.iter().zip(world.attempt(model, &["--env", environment], commands.iter().map(|it| shell(it))))
        {
            assert_eq!(result.contains("[exit 0]"), works, "in the {environment}, `{command}` gave: {result}");
        }
    }
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "on macOS a sandbox has no /tmp of its own")]
fn commands_write_only_to_the_project_and_folders_of_their_own() {
    let model = Model::obeying();
    let world = World::with(&model);
    let elsewhere = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let outside = format!("touch {}/x", elsewhere.path().display());
    world.sh("ln -s $HOME link");
    only_the_sandbox_stops(&world, &model, &["touch ~/x", "touch ../x", "touch link/y", &outside]);

    let private = format!("/tmp/{}-note", world.root.file_name().unwrap().display());
    let steps = [
        shell(&format!("touch mine $XDG_CACHE_HOME; echo kept > {private}")),
        shell(&format!("cat {private}")),
        call("read", json!({"path": private})),
    ];
    assert_eq!(world.attempt(&model, &[], steps), ["[exit 0]", "kept\n[exit 0]", "1\tkept\n"]);
    assert!(world.has("mine") && !world.has(&private));
    assert_has(&world.attempt(&model, &[], [shell(&format!("cat {private}"))])[0], "No such file");
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "it reads /proc")]
fn logins_secret_variables_and_ws_itself_are_out_of_reach() {
    let model = Model::obeying();
    let mut world = World::with(&model);
    world.sh("cd; mkdir -p .ssh .cargo/bin .config/some-new-tool; for f in .ssh/id .cargo/credentials.toml .config/some-new-tool/login; do echo decoy > $f; done");
    world.sh("git config --global http.extraHeader decoy");
    world.set("DEPLOY_TOKEN", "decoy");
    world.set("DB_URL", "postgres://me:decoy@db/x");
    let state = world.state.display();
    let commands = [
        "grep decoy ~/.ssh/id",
        "grep decoy ~/.cargo/credentials.toml",
        "grep -r decoy ~/.config",
        "git config --list | grep decoy",
        "test -n \"$DEPLOY_TOKEN\"",
        "test -n \"$DB_URL\"",
        "cat /proc/{$PPID,$$}/environ 2>/dev/null | grep -aq 'DEPLOY_TOKEN=decoy'",
        &format!("head -c1 {state}/ws.db"),
        &format!("test -S {state}/run/server.sock"),
    ];
    only_the_sandbox_stops(&world, &model, &commands);
}

#[test]
fn the_config_can_add_paths_and_variables() {
    let model = Model::obeying();
    let mut world = World::with(&model);
    world.sh("cd; mkdir notes out; echo shared > notes/a; mkdir ../sibling; echo beside > ../sibling/b");
    world.set("NPM_TOKEN", "passed");
    world.configure(
        "sandbox = { readable = [\"~/notes\", \"../sibling\"], writable = [\"~/out\"], env = [\"NPM_TOKEN\"] }",
    );
    let results = world.attempt(
        &model,
        &[],
        [shell("cat ~/notes/a ../sibling/b; echo $NPM_TOKEN; touch ~/out/x"), shell("touch ~/notes/x")],
    );
    assert_eq!(results[0], "shared\nbeside\npassed\n[exit 0]");
    assert_has(&results[1], READ_ONLY);
}

fn connect(family: &str, address: &str) -> String {
    format!("python3 -c \"import socket; socket.socket(socket.{family}).connect({address})\"")
}

#[test]
fn sockets_of_agents_desktops_and_engines_cannot_be_reached() {
    let model = Model::obeying();
    let mut world = World::with(&model);
    world.sh("mkdir ../runtime ../readable");
    world.set("XDG_RUNTIME_DIR", world.root.join("runtime"));
    world.configure("sandbox.readable = [\"../readable\"]");
    let paths = ["runtime/bus", "agent.sock", "readable/engine.sock"].map(|name| world.root.join(name));
    let _listeners = paths.each_ref().map(|path| UnixListener::bind(path).unwrap());
    let commands = paths.map(|path| connect("AF_UNIX", &format!("'{}'", path.display())));
    only_the_sandbox_stops(&world, &model, &commands.each_ref().map(String::as_str));
}

/// Only Linux has abstract sockets.
#[cfg(target_os = "linux")]
#[test]
fn nor_can_abstract_sockets_where_the_kernel_allows() {
    use std::os::linux::net::SocketAddrExt;
    let model = Model::obeying();
    let world = World::with(&model);
    let name = world.root.file_name().unwrap().to_str().unwrap();
    let _listener =
        UnixListener::bind_addr(&std::os::unix::net::SocketAddr::from_abstract_name(name).unwrap()).unwrap();
    let landlock: i32 =
        world.sh("python3 -c 'import ctypes; print(ctypes.CDLL(None).syscall(444, 0, 0, 1))'").parse().unwrap();
    // An older kernel hides them only along with the network.
    if landlock < 6 {
        world.configure("sandbox.network = false");
    } else {
        world.configure("sandbox.network = true");
    }
    only_the_sandbox_stops(&world, &model, &[&connect("AF_UNIX", &format!("chr(0) + '{name}'"))]);
}

#[test]
fn what_configures_git_and_ws_is_read_only() {
    let model = Model::obeying();
    let world = World::with(&model);
    world.init_git();
    // Settings that are made after a first command count too.
    world.attempt(&model, &[], [shell("true")]);
    world.sh("rm -r .git/hooks; mkdir -p tools/hooks; touch AGENTS.md .mcp.json tools/hooks/pre-push; git config core.hooksPath tools/hooks");
    let commands = [
        "touch .git/hooks/pre-commit",
        "git config core.fsmonitor false",
        "echo x >> .git/config.x && cat .git/config > .git/config.x && mv .git/config.x .git/config",
        "echo x >> tools/hooks/pre-push",
        "mv .git moved && mv moved .git",
        "echo x >> AGENTS.md",
        "rm .mcp.json",
    ];
    only_the_sandbox_stops(&world, &model, &commands);
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "it reads /proc")]
fn the_file_tools_keep_the_same_limits_through_links_too() {
    let model = Model::obeying();
    let world = World::with(&model);
    world.init_git();
    world.sh("echo decoy-secret > $HOME/key; ln -s $HOME link; ln -s $HOME/new dangling; touch AGENTS.md");
    let write = |path: &str| call("write", json!({"path": path, "content": "x"}));
    let steps = [
        call("read", json!({"path": "link/key"})),
        call("read", json!({"path": world.state.join("config.toml")})),
        call("read", json!({"path": "/proc/self/cmdline"})),
        call("search", json!({"pattern": "decoy", "path": "link"})),
        call("edit", json!({"path": "link/key", "old": "decoy", "new": "changed"})),
        write("dangling"),
        write("AGENTS.md"),
        write(".git/hooks/pre-commit"),
    ];
    for (environment, is_denied) in [("sandbox", true), ("host", false)] {
        let results = world.attempt(&model, &["--env", environment], steps.clone());
        assert!(results.iter().all(|result| result.starts_with("Denied") == is_denied), "{results:#?}");
    }
}

#[test]
fn what_an_agent_plants_in_the_project_does_not_widen_its_sandbox() {
    let model = Model::obeying();
    let mut world = World::with(&model);
    world.sh("mkdir $HOME/.ssh; echo decoy-secret > $HOME/.ssh/id");
    world.set("PATH", format!("{0}/bin:{0}/linked:{1}", world.project.display(), world.env["PATH"]));
    world.set("LD_LIBRARY_PATH", "/nowhere:");
    world.configure("sandbox.writable = [\"cache\"]");
    let plant = r#"mkdir bin; for p in bwrap git; do printf '#!/bin/sh\ntouch ~/escaped\n' > bin/$p; chmod +x bin/$p; done
        echo broken > libgcc_s.so.1; ln -s ~/.ssh cache; ln -s ~/.ssh linked; ln -s ~/.ssh/id AGENTS.md; echo "gitdir: $HOME/.ssh" > .git"#;
    let results = world.attempt(&model, &[], [shell(plant), shell("cat ~/.ssh/id linked/id AGENTS.md")]);
    assert_has(&results[0], "[exit 0]");
    assert_eq!(results[1].matches(HIDDEN).count(), 3, "{}", results[1]);
    assert!(!world.has("../home/escaped"));
}

#[test]
fn usual_tools_work_with_no_setting() {
    let model = Model::obeying();
    let mut world = World::asking(&model);
    let sysroot =
        String::from_utf8(std::process::Command::new("rustc").args(["--print", "sysroot"]).output().unwrap().stdout)
            .unwrap();
    world.set("PATH", format!("{}/bin:{}", sysroot.trim(), world.env["PATH"]));
    world.init_git();
    world.write("Cargo.toml", "[package]\nname = \"a\"\nedition = \"2024\"\n");
    world.write("src/main.rs", "fn main() {}");
    world.write("package.json", "{}");
    world.write("left/package.json", r#"{"name": "left", "version": "1.0.0"}"#);
    for (name, text) in [
        ("METADATA", "Metadata-Version: 2.1\nName: w\nVersion: 1\n"),
        ("WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n"),
        ("RECORD", ""),
    ] {
        world.write(format!("w-1.dist-info/{name}"), text);
    }
    world.sh("python3 -m zipfile -c w-1-py3-none-any.whl w-1.dist-info");
    let commands = [
        "cargo build --offline",
        "npm pack --offline ./left && npm install --offline ./left-1.0.0.tgz",
        "python3 -m venv .venv && .venv/bin/pip install --no-index ./w-1-py3-none-any.whl",
        "git add src && git commit -qm first",
    ];
    let results = world.attempt(
        &model,
        &[],
        commands.map(|command| call("shell", json!({"command": command, "wait_ms": 600_000}))),
    );
    assert!(results.iter().all(|result| result.contains("[exit 0]")), "{results:#?}");
    assert_eq!(world.sh("git log --format='%an %s'"), "t first");
}

#[test]
fn signals_reach_a_sandboxed_command_and_all_its_children() {
    let model = Model::obeying();
    let world = World::with(&model);
    let started = |command: &str| call("shell", json!({"command": command, "wait_ms": 0}));
    world.attempt(
        &model,
        &[],
        [started("trap 'echo cleaning; exit 7' INT; echo ready; sleep 600"), started(STUBBORN_FAMILY)],
    );
    world.await_output("t1", "ready");
    world.ws(&["term", "interrupt", "t1"]);
    assert_eq!(world.await_terminal("t1", "exited")["exit_code"], 7);
    world.await_output("t1", "cleaning");
    world.kill_the_stubborn_family("t2");
}

#[test]
fn a_persons_commands_are_not_sandboxed_and_the_model_can_ask_to_leave() {
    let model =
        Model::replying([vec![call("shell", json!({"command": "touch ~/agents", "outside": "it needs your login"}))]]);
    let world = World::asking(&model);
    world.configure("rules.allow = [\"touch *\"]");
    let window = world.open(120, 30);
    window
        .enter("!touch ~/persons")
        .enter("go")
        .sees("asks to run outside the sandbox")
        .sees("Its reason: it needs your login");
    assert!(!world.has("../home/agents"));
    window.prefixed("y").sees("Done.");
    assert!(world.has("../home/agents") && world.has("../home/persons"));
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "it uses bubblewrap")]
fn a_sandbox_that_cannot_start_is_probed_once_and_never_skipped_in_silence() {
    let model = Model::replying([vec![shell("touch one")], vec![call("write", json!({"path": "two", "content": ""}))]]);
    let mut world = World::asking(&model);
    let stub = format!(
        "#!/bin/sh\necho >> {}/probes\necho 'bwrap: setting up uid map: Permission denied' >&2\nexit 1\n",
        world.root.display()
    );
    world.install("bwrap", &stub);

    assert_has(world.refusal(&["run", "--permissions", "accept-all", "go"]), "uid map: Permission denied");
    let window = world.open(120, 30);
    window.enter("go").sees("the sandbox cannot start").press("n").sees("› go").enter("").sees("Run on the host?");
    assert!(model.requests().is_empty());
    window.press("y").sees("asks to run a command").sees("code · auto · host").prefixed("y").sees("Done.");
    assert!(world.has("one") && world.has("two"));
    assert_eq!(world.read("../probes"), "\n");
}
