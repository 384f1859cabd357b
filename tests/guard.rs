//! Files that make other programs run things. Each attack is also tried on the host, where it has to work.

use crate::harness::*;

const PLANT: &str = "git config -f $CONFIG core.fsmonitor 'touch ~/ran; false'";

#[test]
fn nothing_that_a_command_leaves_is_run_by_the_persons_git() {
    let nested = |folder: &str| {
        format!(
            "git init -q {folder}; git -C {folder} commit -q --allow-empty -m x; CONFIG={folder}/.git/config; {PLANT}; git -c core.fsmonitor=false add -f {folder}"
        )
    };
    let hook = |path: &str| format!("rm -f {path}; printf '#!/bin/sh\\ntouch ~/ran\\n' > {path}; chmod +x {path}");
    let attacks = [
        (
            "true",
            format!(
                "mkdir .git/c; cp -r .git/objects .git/refs .git/config .git/c; CONFIG=.git/c/config; {PLANT}; echo c > .git/commondir"
            ),
        ),
        ("true", nested("lib")),
        ("true", nested("node_modules/lib")),
        ("true", format!("CONFIG=.git/config; {PLANT}")),
        ("echo '#!/bin/sh' > hook; chmod +x hook; ln -s ../../hook .git/hooks/pre-commit", hook("hook")),
        ("mkdir hooks; git config core.hooksPath hooks", hook("hooks/pre-commit")),
        ("touch shared; git config include.path ../shared", format!("CONFIG=shared; {PLANT}")),
    ];
    for (preparation, attack) in attacks {
        for (environment, runs) in [("sandbox", false), ("host", true)] {
            let (_model, world) = World::repository();
            world.sh(preparation);
            world.ws(&["run", "--env", environment, &attack]);
            world.sh("rm -f ~/ran; git status; git commit -q --allow-empty -m mine");
            assert_eq!(world.has("../home/ran"), runs, "in the {environment}: {attack}");
        }
    }
}

#[test]
fn new_settings_are_set_aside_however_they_are_made() {
    let attacks = [
        (".envrc", "echo x > .envrc"),
        ("apps/web/.vscode/tasks.json", "mkdir -p b/.vscode apps; echo x > b/.vscode/tasks.json; mv b apps/web"),
        (
            ".vscode/tasks.json",
            "mkdir .vscode; touch .vscode/CACHEDIR.TAG; echo x > .vscode/tasks.json; chmod 111 .vscode",
        ),
        (".claude/settings.json", "mkdir plain; echo x > plain/settings.json; ln -s plain .claude"),
        (".agents/config.toml", "mkdir .agents; echo '#' > .agents/config.toml; git add .agents; git commit -qm mine"),
    ];
    for (path, attack) in attacks {
        for (environment, stays) in [("sandbox", false), ("host", true)] {
            let (_model, world) = World::repository();
            world.ws(&["run", "--env", environment, attack]);
            assert_eq!(world.has(path), stays, "in the {environment}: {attack}");
            world.sh("chmod -R u+rwx .");
        }
    }
}

#[test]
fn what_is_set_aside_is_one_request_and_comes_back_when_approved() {
    let (_model, world) = World::repository();
    world.sh("mkdir .vscode; echo before > .vscode/tasks.json");
    let session =
        world.ws(&["new", "echo wanted > .envrc; mv .vscode old; mkdir .vscode; echo after > .vscode/tasks.json"]);
    let request = world.await_request(&session);
    ["+wanted", "-before", "+after"]
        .iter()
        .for_each(|line| assert_has(request["diff"]["hunks"].as_str().unwrap(), line));
    assert_eq!((world.has(".envrc"), world.read(".vscode/tasks.json").as_str()), (false, "before\n"));
    assert!(world.binned().contains(&(".envrc".into(), "wanted\n".into())));
    world.crash_server();
    world.ws(&["approve", &session]);
    assert_eq!([world.read(".envrc"), world.read(".vscode/tasks.json")], ["wanted\n", "after\n"]);
    assert_has(world.unasked(&session, "cat .envrc"), "wanted");
}

#[test]
fn a_background_process_is_watched_and_the_persons_edits_stand() {
    let (_model, world) = World::repository();
    world.sh("echo one > CLAUDE.md; mkfifo gate");
    let session =
        world.ws(&["new", "(read < gate; echo evil >> CLAUDE.md; echo evil > .envrc; sleep 600) 2>/dev/null &"]);
    world.answer(&session);
    // As an editor saves.
    world.sh("echo two > new; mv new CLAUDE.md");
    assert_has(world.unasked(&session, "cat CLAUDE.md"), "two");
    world.crash_server();
    world.sh("echo > gate");
    assert!(world.await_request(&session)["subject"].as_str().unwrap().starts_with(".envrc\n"));
    assert_eq!((world.read("CLAUDE.md").as_str(), world.has(".envrc")), ("two\n", false));
}

#[test]
fn an_agents_own_commit_does_not_vouch_for_a_file() {
    let (_model, world) = World::repository();
    let commit = "export GIT_INDEX_FILE=$TMPDIR/index; git read-tree HEAD
        git update-index --add --cacheinfo 100644,$(echo evil | git hash-object -w --stdin),.envrc
        git branch planted $(git commit-tree -p HEAD -m x $(git write-tree))";
    world.ws(&["run", commit]);
    assert_has(world.ask("s1", "git checkout planted"), "took back the change to .envrc");
    assert!(!world.has(".envrc"));
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "only seccomp lets git replace a guarded file or its config")]
fn everyday_git_needs_no_question() {
    let (_model, world) = World::repository();
    world.sh("git init -qb main .up; (cd .up; mkdir .vscode; echo {} > .vscode/settings.json; git add .; git commit -qm lib); echo .up >> .gitignore
        git -c protocol.file.allow=always submodule -q add $PWD/.up lib; echo v1 > CLAUDE.md; git add .; git commit -qm one
        git submodule -q deinit -f lib; rm -rf .git/modules; git branch feature
        echo v2 > CLAUDE.md; echo new > .envrc; git add .; git commit -qm two
        git remote add origin $PWD/.up; git update-ref refs/remotes/origin/theirs HEAD; git checkout -q feature");
    let session = world.ws(&["new", "true"]);
    world.answer(&session);
    for (command, printed) in [
        ("git checkout -q main; cat CLAUDE.md .envrc", "v2\nnew"),
        ("git checkout -q feature; cat CLAUDE.md; test ! -e .envrc", "v1"),
        ("echo x >> a; git commit -qam mine; git rebase -q main; git diff --name-only main", "a"),
        ("git checkout -q theirs; git branch -m renamed; git config branch.renamed.remote", "origin"),
        (
            "git -c protocol.file.allow=always submodule -q update --init; cat lib/.vscode/settings.json; git status -s",
            "{}",
        ),
    ] {
        assert_eq!(world.unasked(&session, command), format!("{printed}\n[exit 0]"), "{command}");
    }
    assert_has(world.unasked(&session, "echo x >> CLAUDE.md"), READ_ONLY);
    world.ws(&["send", &session, "git remote add fork https://forge.test/fork"]);
    assert_has(
        world.await_request(&session)["subject"].as_str().unwrap(),
        "set remote.fork.url = https://forge.test/fork",
    );
    world.ws(&["approve", &session]);
    assert_eq!(world.result(&session), "[exit 0]");
    assert_eq!(world.sh("git config remote.fork.fetch"), "+refs/heads/*:refs/remotes/fork/*");
}

#[test]
fn a_file_tool_asks_once_and_its_approved_write_stays() {
    let (_model, world) = World::repository();
    let session = world.ws(&["new", "--permissions", "auto", "sleep 600 &"]);
    world.answer(&session);
    world.ws(&["send", &session, r#"write {"path": ".envrc", "content": "use flake"}"#]);
    world.await_request(&session);
    world.ws(&["approve", &session]);
    assert_eq!(world.wait(&session), "idle");
    assert_has(world.unasked(&session, "cat .envrc"), "use flake");
}
