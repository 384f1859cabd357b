//! Putting a project's files and its repository back.

use crate::harness::*;

/// What a repository means, however git happens to store it.
const GIT_STATE: &str = "git for-each-ref | grep -v refs/ws/; git symbolic-ref HEAD; git stash list; git ls-files -s
    git status --short; git log --exclude='refs/ws/*' --all --format=%s; git fsck --no-dangling 2>&1; git config user.name";

fn roll_back(world: &World, session: &str, words: &str) -> String {
    world.ws(&["send", session, &format!("/rollback {words}")])
}

#[test]
fn a_rollback_covers_shell_commands_leaves_git_alone_and_can_be_undone() {
    let (model, world) = World::repository();
    world.sh("echo gone > doomed; git add .; git commit -qm b; echo staged > a; git add a; echo mine > a; mkdir -m 700 empty");
    let files_of_git = "cksum .git/index .git/HEAD; find .git -type f | wc -l";
    let before = world.sh(files_of_git);
    world.ws(&[
        "run",
        "echo theirs > a; rm doomed; rmdir empty; mkdir new; touch new/file; chmod +x .gitignore; ln -s a link",
    ]);

    assert_has(roll_back(&world, "s1", ""), "Put back .gitignore, a, doomed, empty. Deleted link, new/file.");
    assert_eq!([world.read("a"), world.read("doomed")], ["mine\n", "gone\n"]);
    assert_eq!(world.sh("ls; test ! -x .gitignore; ls -ld empty | cut -c1-10"), "a\ndoomed\nempty\ndrwx------");
    assert_eq!(world.sh(files_of_git), before);

    roll_back(&world, "s1", "");
    assert!(world.read("a") == "theirs\n" && world.has("new/file") && !world.has("doomed"));
    world.ask("s1", "true");
    assert_has(model.last().text(), "The user put files back");
}

#[test]
fn the_screen_shows_what_a_rollback_will_do_and_asks_about_what_someone_else_changed() {
    let (_, world) = World::repository();
    world.ws(&["run", "--name", "x", "echo agent > a; echo agent > both; touch made"]);
    world.write("both", "person");
    world.write("notes", "person");
    assert_has(world.refusal(&["send", "s1", "/rollback"]), "someone else has changed both,");

    let window = world.open(120, 40);
    window.enter("/rollback").sees("before “echo").enter("").sees("Someone else changed").enter("keep");
    window.sees("Put the files back?").sees("Puts back:").sees("  made").sees("Leaves alone").sees("  notes");
    window.press("n").loses("Put the files back?");
    assert!(world.has("made"));
    window.enter("/rollback keep").sees("Put the files back?").press("y").sees("Put back a. Deleted made.");
    assert_eq!([world.read("a"), world.read("both"), world.read("notes")], ["one\ntwo\n", "person", "person"]);
}

#[test]
fn what_only_others_changed_is_left_alone_and_a_shared_file_can_lose_just_the_sessions_lines() {
    let (_, world) = World::repository();
    world.ws(&["run", "sed -i s/one/ONE/ a"]);
    world.ws(&["run", "echo second > theirs"]);
    world.sh("echo mine >> a; echo mine > notes");
    assert_has(roll_back(&world, "s1", "lines"), "Left alone what someone else changed: notes, theirs.");
    assert_eq!(
        [world.read("a"), world.read("theirs"), world.read("notes")],
        ["one\ntwo\nmine\n", "second\n", "mine\n"]
    );
}

#[test]
fn an_edit_made_while_the_model_thinks_is_not_the_agents() {
    let gate = Gate::default();
    let edit = call("edit", json!({"path": "f", "old": "one", "new": "ONE"}));
    let model = Model::replying([vec![shell("true")], vec![gate.step(), edit]]);
    let world = World::with(&model);
    world.write("f", "one\n");
    world.ws(&["new", "go"]);
    model.await_request(1);
    world.write("f", "one\nmine\n");
    gate.open();
    world.wait("s1");
    roll_back(&world, "s1", "");
    assert_eq!(world.read("f"), "one\nmine\n");
}

#[test]
fn what_changed_while_two_sessions_calls_overlapped_asks_unless_a_tool_named_the_file() {
    let (_, world) = World::repository();
    world.ws(&["new", "echo > started; until [ -e go ]; do sleep .05; done"]);
    world.await_file("started");
    world.ws(&["run", "echo work > by-command"]);
    world.ws(&["run", r#"write {"path": "deep/by-tool", "content": "work"}"#]);
    world.write("go", "");
    world.wait("s1");
    for session in ["s1", "s2"] {
        assert_has(world.refusal(&["send", session, "/rollback"]), "has changed by-command, or may have");
    }
    roll_back(&world, "s1", "keep");
    assert!(world.has("by-command") && world.has("deep/by-tool") && !world.has("started"));
    roll_back(&world, "s3", "");
    assert!(!world.has("deep"));
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "APFS refuses a name that is not UTF-8")]
fn ignored_files_come_back_and_tracked_ones_always_do() {
    let (_, world) = World::repository();
    world.sh("echo KEY=real > .env; chmod 600 .env; echo rows > dev.db; mkdir -p out node_modules/kept; echo trained > out/weights
        echo vendored > node_modules/kept/index.js; echo good > tracked.db; git add -f tracked.db node_modules; git commit -qm b
        echo mine > tracked.db; printf odd > \"$(printf 'caf\\351\\nname')\"");
    let listing = "find . -path ./.git -prune -o -type f -exec cksum {} + | cksum; ls -l .env | cut -c1-10";
    let before = world.sh(listing);
    world.ws(&[
        "run",
        "echo dist > .gitignore; echo PORT=1 >> .env; rm -r dev.db out node_modules caf*; echo bad > tracked.db",
    ]);
    assert_has(roll_back(&world, "s1", ""), r#""caf�\nname", dev.db"#);
    assert_eq!(world.sh(listing), before);
}

#[test]
fn what_was_not_captured_is_never_deleted_and_is_named() {
    let (_, world) = World::repository();
    world.sh("truncate -s 101M big.db; mkdir -p node_modules/x; touch node_modules/x/index.js");
    world.ws(&[
        "run",
        "truncate -s 1M big.db; truncate -s 101M made.db; rm -r node_modules; mkdir -p new/__pycache__; echo bad > a",
    ]);
    assert_has(world.notices("s1"), "Snapshots leave out big.db (too large)");
    let said = roll_back(&world, "s1", "");
    assert_has(said, "Put back a. Not captured, and so not undone: big.db, made.db, new/__pycache__, node_modules.");
    assert!(world.has("big.db") && world.has("made.db") && world.has("new/__pycache__"));
}

#[test]
fn real_bytes_come_back_where_git_would_convert_them_and_clean_files_are_not_copied() {
    let (_, world) = World::repository();
    world.sh("git config filter.seal.clean 'tr a-z n-za-m'; git config filter.seal.smudge 'tr a-z n-za-m'
        printf 'sealed filter=seal\\nmixed text=auto\\n' > .gitattributes; echo plain > sealed; printf 'a\\r\\nb\\n' > mixed
        echo in-git-already > clean; git add . 2>/dev/null; git commit -qm b");
    world.ws(&["run", "true"]);
    assert!(!world.has_stored("in-git-already"));
    world.ask("s1", "rm sealed mixed clean");
    roll_back(&world, "s1", "");
    assert_eq!(
        [world.read("sealed"), world.read("mixed"), world.read("clean")],
        ["plain\n", "a\r\nb\n", "in-git-already\n"]
    );
    assert_eq!(world.sh("find ../state/changes ../state/bin -maxdepth 2 -perm /077 2>/dev/null || true"), "");
}

#[test]
fn the_repository_comes_back_whatever_the_agent_did_to_it() {
    let deeds = [
        ("sandbox", "find . -type f -delete"),
        ("host", "rm -rf .git"),
        ("host", "rm -rf $PWD"),
        (
            "sandbox",
            "git stash clear; git branch -D side; git tag -d v1; git reflog expire --expire=now --all; git gc -q --prune=now",
        ),
        (
            "sandbox",
            "git reset -q --hard HEAD~; git switch -qc other; echo x > b; git add b; git commit -qm x; git stash pop",
        ),
        ("sandbox", "find .git/objects .git/index .git/refs -type f -exec sed -i 1d {} +"),
    ];
    for (format, (environment, deed)) in ["sha1", "sha256"].into_iter().cycle().zip(deeds) {
        let (_, world) = World::repository();
        world.sh(&format!("rm -rf .git; git init -qb main --object-format={format}; git add .; git commit -qm first
            git switch -qc side; git commit -q --allow-empty -m aside; git switch -q main; git tag v1; git gc -q
            echo second >> a; git commit -qam second; echo stashed >> a; git stash -q; echo staged >> a; git add a; echo mine >> a"));
        let before = world.sh(GIT_STATE);
        world.ws(&["run", "--env", environment, deed]);
        let said = world.command(&["send", "s1", "/rollback"]).current_dir("/").output().unwrap();
        assert_eq!(world.sh(GIT_STATE), before, "{deed}: {said:?}");
        assert_eq!(
            world.sh("git show stash:a | tail -1; git log -1 --format=%s side; tail -1 a"),
            "stashed\naside\nmine"
        );
    }
}

#[test]
fn a_submodules_repository_comes_back_too() {
    let (_, world) = World::repository();
    world.add_submodule();
    world.sh("cd vendor/lib; echo local >> lib.c; git commit -qam local; echo mine >> lib.c");
    world.ws(&["run", "find . -type f -delete"]);
    roll_back(&world, "s1", "");
    assert_eq!(world.sh("cd vendor/lib; git fsck; git log -1 --format=%s; git diff --numstat"), "local\n1\t0\tlib.c");
}

#[test]
fn a_branch_that_a_person_moved_is_never_moved_back_unasked_and_undone_commits_stay_reachable() {
    let (_, world) = World::repository();
    world.ws(&["run", "echo agent > a; git commit -qam agent"]);
    assert_has(roll_back(&world, "s1", "preview"), "the branch main in git");
    roll_back(&world, "s1", "");
    assert_eq!(
        world.sh("git log --format=%s; git status --short; git log -1 --format=%s --glob=refs/ws/rolled-back"),
        "first\nagent"
    );

    world.ask("s1", "echo again > a; git commit -qam again");
    world.sh("git commit -q --allow-empty -m mine; git branch kept");
    assert_has(world.refusal(&["send", "s1", "/rollback"]), "the branch main in git");
    roll_back(&world, "s1", "keep");
    assert_eq!(world.sh("git log --format=%s"), "mine\nagain\nfirst");

    world.ask("s1", "touch b");
    world.sh("git commit -q --allow-empty -m later; git gc -q");
    roll_back(&world, "s1", "all");
    assert_eq!(world.sh("git log -1 --format=%s; git branch --list kept"), "later\n  kept");
}

#[test]
fn a_repository_that_the_agent_made_goes_whole() {
    let (_, world) = World::repository();
    world.ws(&["run", "git init -q inner; cd inner; touch f; git add f; git commit -qm inner; git gc -q"]);
    roll_back(&world, "s1", "");
    assert!(!world.has("inner"));
    roll_back(&world, "s1", "");
    assert_eq!(world.sh("git -C inner log --format=%s"), "inner");
}

#[test]
fn files_and_folders_can_swap_places_and_hard_links_stay_joined_or_are_named() {
    let (_, world) = World::repository();
    world.sh("mkdir -p d/e; echo deep > d/e/f; echo old > one; ln one twin; echo old > lone; ln lone ../outside");
    world.ws(&[
        "run",
        "rm -r a d; mkdir -p a/b; touch a/b/c; chmod 500 a/b; echo file > d; echo new > one; echo new > lone",
    ]);
    assert_has(roll_back(&world, "s1", ""), "No longer a hard link, so its other names are as they were: lone.");
    assert_eq!(world.sh("cat a d/e/f twin lone; test one -ef twin"), "one\ntwo\ndeep\nold\nold");
}

#[test]
fn a_copy_that_a_power_cut_emptied_is_made_again() {
    let (_, world) = World::repository();
    world.write("f", "precious\n");
    world.ws(&["run", "true"]);
    world.sh("for copy in $(grep -rlx precious ../state/changes); do : > $copy; done");
    world.ws(&["run", "echo bad > f"]);
    roll_back(&world, "s2", "");
    assert_eq!(world.read("f"), "precious\n");
}

#[test]
fn a_rollback_that_a_reboot_cuts_short_is_finished() {
    let (_, world) = World::repository();
    (0..2000).for_each(|number| world.write(format!("f{number:04}"), format!("good {number}")));
    world.ws(&["run", "sed -i s/good/BAD/ f*"]);
    let mut client = world.spawn(&["send", "s1", "/rollback"]);
    let server = world.server_pid();
    let began = std::time::Instant::now();
    while !world.read("f0000").starts_with("good") {
        assert!(began.elapsed() < patience(), "the rollback never began");
    }
    signal(server, rustix::process::Signal::STOP);
    client.kill().and_then(|()| client.wait()).unwrap();
    world.reboot();
    eventually("its report", || {
        Some(world.ws(&["export", "s1"])).filter(|it| it.contains("Put back f0000")).ok_or_else(String::new)
    });
    assert_eq!(
        world.sh("grep -l good f* | wc -l; ls -A | wc -l").split_whitespace().collect::<Vec<_>>(),
        ["2000", "2003"]
    );
}

#[test]
fn a_command_that_outlives_the_server_is_still_the_agents_but_what_follows_a_reboot_is_not() {
    let (_, world) = World::repository();
    world.ws(&["new", "echo > started; until [ -e $TMPDIR/go ]; do sleep .05; done; echo agent > a"]);
    world.await_file("started");
    world.crash_server();
    world.write("../state/scratch/s1/tmp/go", "");
    world.wait("s1");
    roll_back(&world, "s1", "");
    assert_eq!(world.read("a"), "one\ntwo\n");

    world.ws(&["new", "--env", "host", "echo > again; exec sleep 600"]);
    world.await_file("again");
    world.reboot();
    // The machine was off for a while.
    let store = rusqlite::Connection::open(world.state.join("ws.db")).unwrap();
    store.execute_batch("UPDATE event SET at = at - 3600000; UPDATE session SET checkpoint = NULL").unwrap();
    world.sh("touch -t 202001010000 ../state/terminals/*; echo mine > notes");
    world.wait("s2");
    assert_has(world.refusal(&["send", "s2", "/rollback"]), "notes");
}

#[test]
fn only_a_turn_that_may_write_or_a_person_takes_a_snapshot() {
    let model = Model::replying([vec![call("search", json!({}))]]);
    let world = World::with(&model);
    world.ws(&["run", "go"]);
    assert_has(world.refusal(&["send", "s1", "/rollback"]), "no snapshot yet");
    world.write("file", "first");
    world.ws(&["send", "s1", "/snapshot good"]);
    world.write("file", "overwritten");
    assert_has(world.refusal(&["send", "s1", "/rollback"]), "someone else has changed file");
    roll_back(&world, "s1", "all");
    assert_eq!(world.read("file"), "first");
}

#[test]
fn an_outside_agents_calls_are_its_own_and_what_changes_between_them_asks() {
    let (_, mut world) = World::repository();
    world.add_fake_agent();
    world.ws(&["run", "--agent", "fake", "run echo agent > a; rm .gitignore\nwrite served"]);
    assert_has(world.ws(&["review", "s1"]), "+agent");
    assert_has(roll_back(&world, "s1", ""), "Put back .gitignore, a. Deleted served.");

    world.ws(&["send", "s1", "say thinking\nplan wait\ngate ../go"]);
    until("the agent to think", || world.events("s1").iter().any(|event| event["type"] == "planned"));
    world.write("notes", "mine");
    world.write("../go", "");
    world.wait("s1");
    assert_has(world.refusal(&["send", "s1", "/rollback"]), "has changed notes, or may have");
    world.ws(&["review", "s1", "--discard"]);
    assert_eq!(world.read("notes"), "mine");
}

#[test]
fn a_tasks_files_are_those_that_it_changed() {
    let (_, world) = World::repository();
    let task = world.ws(&["queue", "add", "echo x > new; rm a; echo x > .env"]);
    assert_eq!(world.await_task(&task, "done")["files"], json!(["a", "new"]));
}
