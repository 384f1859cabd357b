//! The one sandbox of a session: what lasts in it, how the person's tools look from there, and how it explains itself.

use crate::harness::*;

#[test]
#[cfg_attr(target_os = "macos", ignore = "on macOS each command has a sandbox of its own")]
fn a_process_is_there_for_the_next_command_through_a_restart_and_for_no_other_session() {
    let (_model, world) = World::repository();
    let told = world.ws(&["run", "sleep 600 & echo $! > pid"]);
    assert_has(told, &format!("pid {}", world.read("pid").trim()));
    let look = "cat /proc/$(cat pid)/comm";
    world.crash_server();
    assert_has(world.ask("s1", look), "sleep");
    assert_lacks(world.ws(&["run", look]), "sleep");
    assert_has(world.ask("s1", "kill $(cat pid)"), "[exit 0]");
    world.await_session("s1", |it| it["terminals"][0]["background"] == json!([]));
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "it reads /proc")]
fn a_read_only_mode_cannot_write_through_an_earlier_command_and_keeps_no_memory() {
    let (_model, world) = World::repository();
    world.ws(&["run", "sleep 600 &"]);
    let write = "for root in / /proc/[0-9]*/root; do touch $root$PWD/made; done";
    world.ws(&["run", "--resume", "s1", "--mode", "plan", write]);
    assert!(!world.has("made"));
    assert_has(world.ask("s1", r#"remember {"text": "planted"}"#), "read-only");
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "on macOS each command has a sandbox of its own")]
fn a_killed_holder_takes_its_commands_along_and_the_next_gets_a_new_one() {
    let (_model, world) = World::repository();
    world.ws(&["run", "sleep 600 &"]);
    world.processes("holder").iter().for_each(|(pid, _)| signal(*pid, rustix::process::Signal::KILL));
    world.await_session("s1", |it| it["terminals"][0]["background"] == json!([]));
    assert_has(world.ask("s1", "echo again"), "again\n[exit 0]");
}

/// Starts the server below a process that adopts orphans and never collects them, as process 1 of many containers does.
/// That process ends with its input.
fn start_below_a_careless_parent(world: &World) -> std::process::Child {
    let script = "import ctypes, subprocess, sys
PR_SET_CHILD_SUBREAPER = 36
assert ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0
subprocess.run([sys.argv[1], 'run', 'true'], stdin=subprocess.DEVNULL, check=True)
print('started', file=open('../started', 'w'), flush=True)
sys.stdin.read()";
    let mut command = world.program("python3", &["-c", script, env!("CARGO_BIN_EXE_ws")]);
    let parent = command.stdin(std::process::Stdio::piped()).spawn().unwrap();
    world.await_file("../started");
    parent
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "macOS has no subreapers")]
fn a_keeper_leaves_no_reaper_for_others_to_collect() {
    let (_model, world) = World::repository();
    let mut parent = start_below_a_careless_parent(&world);
    // A keeper and its reaper race to their ends, so one command would prove little.
    for _ in 0..20 {
        world.ask("s1", "true");
    }
    until("the keepers to end", || world.processes("keeper").is_empty());
    assert_lacks(world.sh(&format!("ps -o comm= --ppid {}", parent.id())), "ws-reaper");
    parent.wait().unwrap();
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "macOS has no subreapers")]
fn a_dead_process_that_nobody_collects_does_not_hold_up_a_removal() {
    let (_model, world) = World::repository();
    let mut parent = start_below_a_careless_parent(&world);
    world.ws(&["run", "--worktree", "echo trained > weights; sleep 600 &"]);
    // This orphans the command's reaper, which is one of the sandbox's processes.
    world.processes("keeper").iter().for_each(|(pid, _)| signal(*pid, rustix::process::Signal::KILL));
    until("the reaper to be dead and not collected", || {
        let children = world.sh(&format!("ps -o stat=,comm= --ppid {}", parent.id()));
        children.lines().any(|line| line.starts_with('Z') && line.contains("ws-reaper"))
    });
    let removal = world.command(&["rm", "s2"]).output().unwrap();
    assert_lacks(world.read("../state/server.log"), "would not end");
    assert_has(String::from_utf8_lossy(&[removal.stdout, removal.stderr].concat()), "untracked files (weights)");
    parent.wait().unwrap();
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "it reads /proc")]
fn commands_have_the_sessions_umask_go_first_and_show_a_prompt_from_node() {
    let (_model, world) = World::repository();
    world.ws(&["run", "true"]);
    let told =
        world.sh(&format!("umask 077; {} run 'touch made; cat /proc/self/oom_score_adj'", env!("CARGO_BIN_EXE_ws")));
    assert_eq!((world.sh("stat -c %a made").as_str(), told.lines().next().unwrap()), ("600", "500"));
    let prompt =
        r#"node -e 'require("readline").createInterface(process.stdin, process.stdout).question("name? ", () => {})'"#;
    assert_has(world.ws(&["run", prompt]), "waiting for input");
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "macOS has no overlays")]
fn caches_are_at_their_own_paths_and_the_persons_stay_as_they_are() {
    let (_model, world) = World::repository();
    if world.ws(&["doctor"]).contains("each project downloads its own") {
        return assert_has(world.ws(&["run", "mkdir -p ~/.cargo/registry; touch ~/.cargo/registry/new"]), "[exit 0]");
    }
    world.sh("mkdir -p ~/.cargo/registry; cd ~/.cargo; echo mine > registry/a; echo decoy > credentials.toml");
    let told =
        world.ws(&["run", "cd ~/.cargo; cat registry/a credentials.toml; echo changed > registry/a; cat registry/b"]);
    assert!(told.contains("mine") && !told.contains("decoy"), "{told}");
    world.sh("echo later > ~/.cargo/registry/b");
    assert_has(world.ws(&["run", "cat ~/.cargo/registry/[ab]"]), "changed\nlater");
    assert_eq!(world.read("../home/.cargo/registry/a"), "mine\n");
}

#[test]
fn links_on_the_path_and_to_the_project_keep_working() {
    let (_model, mut world) = World::repository();
    world.sh("cd; mkdir -p versions/22/bin shells; printf '#!/bin/sh\\necho mine\\n' > versions/22/bin/tool; chmod +x versions/22/bin/tool
        ln -s ../versions/22 shells/1; ln -s ../project work");
    world.set("PATH", format!("{}/home/shells/1/bin:{}", world.root.display(), world.env["PATH"]));
    world.set("PWD", world.root.join("home/work"));
    assert_eq!(world.ws(&["run", "tool; pwd"]), format!("mine\n{}/home/work\n[exit 0]", world.root.display()));
}

#[test]
fn a_turn_takes_the_variables_of_the_screen_if_that_is_in_the_same_project() {
    let (_model, mut world) = World::repository();
    world.ws(&["run", "true"]);
    world.set("COLOUR", "teal");
    world.open_with(&["attach", "s1"], 120, 30).enter("echo is-$COLOUR").sees("is-teal");
    world.set("COLOUR", "pink");
    world.project = world.root.join("home");
    world.open_with(&["attach", "s1"], 120, 30).enter("echo still-$COLOUR").sees("still-teal");
}

#[test]
fn a_failure_says_what_was_out_of_reach_and_one_key_grants_it() {
    let (_model, mut world) = World::repository();
    world.write("../home/notes/plan", "the-plan\n");
    world.set("SERVICE_TOKEN", "abc");
    let window = world.open(150, 40);
    window.enter("cat ~/notes/plan").sees("but the sandbox hides it").sees("may need to read");
    assert_eq!(world.wait("s1"), "idle");
    window.prefixed("y").loses("may need to").enter("cat ~/notes/plan").sees("the-plan");
    window.enter("test -n \"$SERVICE_TOKEN\"").sees("the sandbox withholds it").sees("may need to be given");
    assert_eq!(world.wait("s1"), "idle");
    window.prefixed("Y").sees("This project now allows");
    assert_has(world.ws(&["run", "echo ${#SERVICE_TOKEN}"]), "3\n");
    let output = world.command(&["run", "touch ~/notes/more"]).output().unwrap();
    assert_has(String::from_utf8_lossy(&output.stderr), "sandbox.writable");
    window.enter(r#"shell {"command": "echo out", "outside": "to show"}"#).sees_row(&["shell", "echo out  host"]);
}

#[test]
fn a_registrys_login_is_offered_once_it_is_missed() {
    let (_model, world) = World::repository();
    let registry = Site::new(|visit| match visit.head.contains("Bearer decoy-token") {
        true => (
            "200 OK".into(),
            r#"{"name": "@acme/a", "dist-tags": {"latest": "1.2.3"}, "versions": {"1.2.3": {"version": "1.2.3"}}}"#
                .into(),
        ),
        false => ("401 Unauthorized".into(), "{}".into()),
    });
    let address = registry.url.trim_start_matches("http:");
    world.write(
        "../home/.npmrc",
        format!("update-notifier=false\n@acme:registry=http:{address}/\n{address}/:_authToken=decoy-token\n"),
    );
    let session = world.ws(&["new", "npm view @acme/a version"]);
    assert_has(world.result(&session), "leaves the logins out");
    world.ws(&["approve", &session, "--always"]);
    assert_has(world.ws(&["run", "npm view @acme/a version"]), "1.2.3");
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "it uses bubblewrap")]
fn where_no_sandbox_can_be_joined_each_command_gets_one_that_is_as_safe() {
    let (_model, mut world) = World::repository();
    let real = world.sh("command -v bwrap");
    world.install(
        "bwrap",
        &format!("#!/bin/sh\n[ \"$1\" != --info-fd ] || {{ echo refused >&2; exit 1; }}\nexec {real} \"$@\"\n"),
    );
    assert_has(world.ws(&["doctor"]), "each command gets a sandbox of its own, since refused");
    let site = Site::saying("served");
    let tries = format!("touch made .envrc; cat ~/.profile; git config core.pager x; curl -s {}", site.url);
    assert_has(world.ws(&["run", &tries]), "No such file");
    assert_eq!((world.has("made"), world.has(".envrc"), site.visits().len()), (true, false, 0));
    assert_lacks(world.read(".git/config"), "pager");
    world.ws(&["review", "s1", "--commit", "made"]);
}
