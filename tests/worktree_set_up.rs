//! A new worktree is ready to run, begins where a person says, and is found again after its project has moved.

use crate::harness::*;

#[test]
fn a_worktree_gets_its_ignored_files_its_submodules_and_its_set_up_and_goes_without_a_trace() {
    let (_model, world) = World::repository();
    world.add_submodule();
    world.write(".worktreeinclude", "\u{feff}.env\r\n\r\nconfig/*.db\r\nuntracked\r\n");
    for name in [".env", "config/dev.db", "other.db", "untracked"] {
        world.write(name, name);
    }
    world.configure("worktree.setup = 'cat .env vendor/lib/lib.c > $TMPDIR/seen; touch ~/escaped'");
    world.configure("worktree.teardown = 'test ! -e $TMPDIR/in-use || { echo the database is in use; exit 3; }'");
    let answer =
        world.ws(&["run", "--worktree", "cat $TMPDIR/seen; touch $TMPDIR/in-use; git status --short; ls -1A . config"]);
    assert_has(&answer, ".envcode\n.:\n.env\n.git\n.gitignore\n.gitmodules\na\nconfig\nvendor\n\nconfig:\ndev.db");
    assert!(!world.has("../home/escaped"));
    let output = world.command(&["rm", "s1"]).output().unwrap();
    assert_has(String::from_utf8([output.stdout, output.stderr].concat()).unwrap(), "the database is in use");

    world.ws(&["run", "--worktree", "true"]);
    let folder = world.folder_of("s2");
    let removed = world.command(&["rm", "s2"]).output().unwrap();
    assert!(!folder.exists(), "{removed:?}");
    world.ws(&["run", "--worktree", "echo changed >> .env"]);
    let folder = world.folder_of("s3");
    world.ws(&["rm", "s3"]);
    assert!(folder.join(".env").exists());
}

#[test]
fn an_outside_agent_waits_for_the_set_up_too() {
    let (_model, mut world) = World::repository();
    world.add_fake_agent();
    world.configure("worktree.setup = 'until [ -e go ]; do sleep 0.05; done; echo ready > made'");
    let session = world.ws(&["new", "--worktree", "--agent", "confined", "run cat made"]);
    world.await_session(&session, |it| it["agents"][0]["status"] == "setting up its worktree");
    world.crash_server();
    world.sh_in(&session, "touch go");
    assert_eq!(world.answer(&session), r"status 0: 'ready\n'");
}

#[test]
fn a_failing_set_up_keeps_its_pane_through_a_crash_and_offers_to_try_again_or_go_on() {
    let (model, world) = World::repository();
    world.configure("worktree.setup = 'echo try >> tries; test -e mended || { echo no such package; exit 4; }'");
    let session = world.ws(&["new", "--worktree", "cat tries"]);
    assert_has(world.await_request(&session)["subject"].as_str().unwrap(), "(exit 4)");
    world.crash_server();
    let window = world.open_with(&["attach", &session], 120, 35);
    window.sees("│no such package").sees("try the set-up again");
    assert!(model.requests().is_empty());
    world.sh_in(&session, "touch mended");
    world.ws(&["approve", &session]);
    assert_has(world.answer(&session), "try try");
    window.loses("│no such package");

    let session = world.ws(&["new", "--worktree", "echo went on"]);
    world.await_request(&session);
    world.ws(&["deny", &session]);
    assert_has(world.answer(&session), "went on");
    assert_has(world.ws(&["run", "--worktree", "echo headless"]), "headless");
    assert_has(world.notices("s3"), "no such package");

    let session = world.ws(&["new", "--worktree", "true"]);
    world.await_request(&session);
    world.ws(&["rm", &session]);
}

#[test]
fn a_set_up_is_proposed_from_the_lock_file_once_and_runs_the_real_npm() {
    let (_model, world) = World::repository();
    world.write("package.json", json!({"name": "app", "scripts": {"postinstall": "touch installed"}}).to_string());
    world.sh("npm install --package-lock-only --ignore-scripts --offline --no-audit; git add .; git commit -qm npm");
    assert_lacks(world.ws(&["run", "--worktree", "ls"]), "installed");
    let sessions = [(); 2].map(|()| world.ws(&["new", "--worktree", "ls"]));
    assert_eq!(world.await_request(&sessions[0])["subject"], "npm ci");
    world.await_request(&sessions[1]);
    world.ws(&["approve", &sessions[0]]);
    for session in sessions {
        world.await_session(&session, |it| it["agents"][0]["status"].as_str().unwrap().contains("installed"));
    }
    assert_has(world.ws(&["run", "--worktree", "ls"]), "installed");
}

#[test]
fn a_projects_commands_need_trust_and_wait_until_the_agent_may_write() {
    let (_model, world) = World::repository();
    world.write(".agents/config.toml", "[worktree]\r\nSetup = 'touch ready'\r\n");
    assert_lacks(world.ws(&["run", "--worktree", "ls"]), "ready");
    world.ws(&["trust", "--yes"]);
    assert_lacks(world.ws(&["run", "--worktree", "--mode", "plan", "ls"]), "ready");
    world.ws(&["send", "s2", "/mode code"]);
    assert_has(world.ask("s2", "ls"), "ready");
    assert_has(world.refusal(&["send", "s2", "/run"]), "set `run` under [worktree]");
    assert_has(world.refusal(&["send", "s2", "/run echo port taken; exit 1"]), "port taken");
}

#[test]
fn a_worktree_begins_at_any_base_or_on_any_branch_and_loses_none() {
    let (_model, world) = World::repository();
    world.sh("git checkout -qb side; echo side > b; git add b; git commit -qm side; git checkout -q main");
    for (option, value, words) in [
        ("--base", "nothing", "no branch, tag or commit is called"),
        ("--branch", "two words", "cannot be a branch's name"),
        ("--branch", "main", "main is checked out already"),
        ("--cwd", "nowhere", "cannot use the folder nowhere"),
    ] {
        assert_has(world.refusal(&["new", option, value]), words);
    }
    world.ws(&["run", "--name", "from", "--base", "side", "echo more >> b"]);
    assert_eq!(world.json(&["show", "from"])["base"], "side");
    assert_lacks(world.ws(&["review", "from"]), "+side");

    world.ws(&["run", "--name", "on", "--branch", "side", "echo unwanted > c"]);
    assert_has(world.ws(&["review", "on"]), "+side");
    world.ws(&["review", "on", "--discard"]);
    let folder = world.folder_of("on");
    world.ws(&["rm", "on"]);
    assert!(!folder.exists());
    assert_eq!(world.sh("git log --format=%s side"), "side\nfirst");

    world.sh("cd ..; mkdir elsewhere");
    let mut naming = world.command(&[
        "run",
        "--name",
        "named",
        "--cwd",
        "../project",
        "--branch",
        "me/fix",
        "git commit -q --allow-empty -m own",
    ]);
    assert!(naming.current_dir(world.root.join("elsewhere")).status().unwrap().success());
    world.ws(&["rm", "named"]);
    assert_eq!(world.sh("git log -1 --format=%s me/fix"), "own");
}

#[test]
fn sessions_follow_their_project_when_it_moves() {
    let (_model, mut world) = World::repository();
    world.add_submodule();
    world.ws(&["run", "--worktree", "echo apart > b"]);
    world.ws(&["run", "echo in place > a"]);
    assert_has(world.refusal(&["send", "s1", "/move /tmp"]), "is still there");
    world.sh("cd ..; mv project moved; git init -q other");
    world.project = world.root.join("moved");
    assert_has(world.refusal(&["review", "s1"]), "`/move FOLDER`");
    assert_has(
        world.refusal(&["send", "s1", &format!("/move {}/other", world.root.display())]),
        "is not the repository",
    );

    world.ws(&["send", "s1", &format!("/move {}", world.project.display())]);
    assert_has(world.ask("s1", "git status --short; git -C vendor/lib log --format=%s"), "?? b\nlib");
    assert_has(world.ws(&["review", "s2"]), "+in place");
    world.ws(&["send", "s2", "/rollback"]);
    world.ws(&["review", "s1", "--merge"]);
    assert_eq!(world.sh("cat a b"), "one\ntwo\napart");
}
