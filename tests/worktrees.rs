//! Worktrees, and reviewing what was done in them.

use crate::harness::*;

#[test]
fn ten_agents_work_unattended_in_one_repository_and_all_merge() {
    let (_, world) = World::repository();
    let runs: Vec<_> = (0..10)
        .map(|n| {
            world
                .command(&["run", "--worktree", &format!("echo {n} > f{n} && git add . && git commit -qm {n}")])
                .spawn()
                .unwrap()
        })
        .collect();
    for run in runs {
        let output = run.wait_with_output().unwrap();
        assert!(output.stdout == b"[exit 0]\n" && output.stderr.is_empty(), "{output:?}");
    }
    assert_eq!(world.sh("ls"), "a");
    for session in world.json(&["ls"]).as_array().unwrap() {
        world.ws(&["review", session["id"].as_str().unwrap(), "--merge"]);
        assert_eq!(world.ws(&["rm", session["id"].as_str().unwrap()]), "");
    }
    assert_eq!(world.sh("echo $(cat f*) $(git branch --format '%(refname:short)') $(git worktree list | wc -l) $(git status --short)"), "0 1 2 3 4 5 6 7 8 9 main 1");
}

#[test]
fn removing_a_session_keeps_a_worktree_that_holds_work() {
    let (_, world) = World::repository();
    let cases = [
        ("touch untracked", "untracked files (untracked)"),
        ("echo edit >> a", "uncommitted changes (a)"),
        ("git update-index --assume-unchanged a; echo edit >> a", "told not to look at (a)"),
        ("git checkout -q --detach && git commit -q --allow-empty -m loose", "1 commit that is not merged into main"),
        (
            "git commit -q --allow-empty -m own && git checkout -q --detach main",
            "1 commit that is not merged into main",
        ),
        ("echo edit >> a; git stash -q", "a stash"),
        ("echo secret > .env", "ignored files (.env)"),
        ("mkdir out; echo trained > out/weights", "ignored files (out/weights)"),
        ("git init -q inner; cd inner; git commit -q --allow-empty -m x", "untracked files (inner/)"),
        ("mkdir target; echo tag > target/CACHEDIR.TAG; echo x > target/built; chmod a-w target", ""),
    ];
    for (command, reason) in cases {
        world.ws(&["run", "--worktree", "--name", "x", command]);
        let folder = world.folder_of("x");
        let said = world.ws(&["rm", "x"]);
        assert_has(&said, reason);
        assert_eq!(
            [said.contains(folder.to_str().unwrap()), folder.exists()],
            [!reason.is_empty(); 2],
            "{command}: {said}"
        );
    }
}

#[test]
fn a_merge_brings_a_submodules_commits_and_until_then_the_worktree_is_kept() {
    let (_, world) = World::repository();
    world.add_submodule();
    let fix = "git -c protocol.file.allow=always submodule update -q --init; cd vendor/lib; echo fix >> lib.c; git commit -qam fix";
    for (session, after) in [("s1", "git checkout -q HEAD~"), ("s2", "cd ../..; git submodule -q deinit -f --all")] {
        world.ws(&["new", "--worktree"]);
        world.sh_in(session, &format!("{fix}; git branch kept; {after}"));
        assert_has(world.ws(&["rm", session]), "commits in submodules that are nowhere else (vendor/lib)");
    }
    world.ws(&["new", "--worktree"]);
    world.sh_in("s3", &format!("{fix}; git commit -q --allow-empty -m more"));
    world.ws(&["review", "s3", "--merge"]);
    assert_eq!(world.ws(&["rm", "s3"]), "");
    assert_eq!(
        world.sh("git status --short; cd vendor/lib; git gc -q --prune=now; tail -1 lib.c; git log -1 --format=%s"),
        "fix\nmore"
    );
}

#[test]
fn a_worktree_keeps_its_base_whatever_the_checkout_moves_to() {
    let (_, world) = World::repository();
    world.sh("git branch release; echo wip > unreleased; git add .; git commit -qm unreleased");
    world.ws(&["run", "--worktree", "--name", "w", "echo agent > b"]);
    world.sh_in("s1", "echo person > c");
    world.sh("git switch -q release");
    assert_eq!(world.json(&["show", "s1"])["base"], "main");
    let diff = world.ws(&["review", "s1"]);
    assert!(diff.contains("+agent") && diff.contains("+person") && !diff.contains("unreleased"), "{diff}");
    assert_has(world.ws(&["review", "s1", "--merge"]), "Merged ws/w-s1 into main");
    assert_eq!(world.sh("ls; git status --short; git show main:b"), "a\nagent");
    assert_eq!(world.ws(&["rm", "s1"]), "");
}

#[test]
fn a_merge_does_not_bring_back_a_commit_that_the_branch_has_dropped() {
    let (_, world) = World::repository();
    world.sh("echo leak > dropped; git add .; git commit -qm dropped");
    world.ws(&["run", "--worktree", "touch b"]);
    world.sh("git reset -q --hard HEAD~");
    assert_lacks(world.ws(&["review", "s1"]), "dropped");
    let said = world.refusal(&["review", "s1", "--merge"]);
    world.ask("s1", said.split('`').nth(1).unwrap());
    world.ws(&["review", "s1", "--merge"]);
    assert_eq!(world.sh("ls"), "a\nb");
}

#[test]
fn a_session_whose_worktree_is_gone_stops() {
    let (model, world) = World::repository();
    world.ws(&["new", "--worktree"]);
    std::fs::remove_dir_all(world.folder_of("s1")).unwrap();
    assert_has(world.refusal(&["run", "--resume", "s1", "touch stray"]), "does not exist");
    assert!(model.requests().is_empty());
    world.ws(&["rm", "s1"]);
    assert_has(World::with(&model).refusal(&["new", "--worktree"]), "not in a git repository");
}

#[test]
fn a_worktree_is_offered_when_another_session_is_writing() {
    let (_, world) = World::repository();
    world.ws(&["new", "sleep 600"]);
    let window = world.open(120, 30);
    window
        .press("\x07")
        .enter("touch mine")
        .sees("“sleep 600” is already working here")
        .enter("")
        .sees_row(&["touch mine", "[exit 0]"]);
    assert!(!world.has("mine") && world.folder_of("s2").join("mine").exists());
    window
        .press("\x14")
        .sees("sandbox · worktree")
        .enter("touch keyed")
        .sees_row(&["touch keyed", "[exit 0]"])
        .loses("· worktree");
    assert_eq!(world.json(&["show", "s3"])["branch"], "ws/touch-keyed-s3");
}

#[test]
fn the_review_sends_comments_and_merges() {
    let (model, world) = World::repository();
    world.ws(&["run", "--worktree", "--name", "change", "sed -i s/two/2/ a; echo fresh > 'new file'"]);
    let window = world.open(120, 30);
    window.enter("/review").sees_row(&["a", "+1 −1"]).sees_row(&["new file", "+1 −0"]).sees("− two");
    window
        .press("j")
        .enter("")
        .sees("Comment on a:2")
        .enter("spell it out")
        .sees("◆ spell it out")
        .press("\t")
        .sees("+ fresh")
        .press("s");
    assert_has(model.await_request(2).text(), r"a:2\n+2\nspell it out");

    world.wait("change");
    window
        .enter("/review")
        .sees("c commit")
        .press("c")
        .sees("Commit message")
        .enter(" it")
        .sees("Committed.")
        .loses("Asking git")
        .sees("− two");
    window.press("m").sees("Merge ws/change-s1 into main?").press("y").sees("Nothing has changed");
    assert_eq!((world.read("a"), world.sh("git log --format=%s -1")), ("one\n2\n".into(), "change it".into()));
}

#[test]
fn a_conflict_loses_nothing_on_either_side() {
    let (_, world) = World::repository();
    world.ws(&["run", "--worktree", "echo agents > a"]);
    world.write("a", "uncommitted\n");
    assert_has(world.refusal(&["review", "s1", "--merge"]), "nothing was merged");
    assert_eq!(world.read("a"), "uncommitted\n");

    world.sh("git commit -qam mine");
    assert_has(world.refusal(&["review", "s1", "--merge"]), "these files conflict: a");
    assert_eq!([world.read("a"), world.read(world.folder_of("s1").join("a"))], ["uncommitted\n", "agents\n"]);
    assert_eq!(world.sh("git status --short"), "");
}

#[test]
fn what_is_discarded_can_be_had_back() {
    let (_, world) = World::repository();
    world.sh("echo old > conf; git add .; git commit -qm conf");
    let work = "echo committed > a; git rm -q --cached conf; echo conf > .gitignore; git commit -qam work; echo loose | tee b conf";
    world.ws(&["run", "--worktree", work]);
    let said = world.ws(&["review", "s1", "--discard"]);
    assert_eq!(
        (world.ws(&["review", "s1"]), world.sh_in("s1", "git status --short; cat conf")),
        (String::new(), "old".into())
    );
    let saved = said.rsplit(' ').next().unwrap().trim_end_matches('.');
    assert_eq!(world.sh(&format!("git show {saved}^:a {saved}:b")), "committed\nloose");
    world.ws(&["send", "s1", "/rollback"]);
    assert_eq!(world.sh_in("s1", "git log -1 --format=%s; cat b conf"), "work\nloose\nloose");
    world.ws(&["review", "s1", "--discard"]);
    assert_eq!(world.ws(&["rm", "s1"]), "");
    assert!(world.binned().contains(&("conf".into(), "loose\n".into())));
}

#[test]
fn a_sub_agent_can_write_on_a_branch_that_its_parent_merges() {
    let model = Model::new(Api::Chat, |request| match (request.task(), request.replies()) {
        ("go", 0) => vec![call("agent", json!({"task": "write", "name": "writer", "worktree": true})), shell("true")],
        ("go", 1) => vec![shell("test ! -e made && git merge -q ws/writer-s2")],
        ("write", 0) => vec![call("write", json!({"path": "made", "content": "by the writer"}))],
        _ => vec![say(request.results().concat())],
    });
    let world = World::asking(&model);
    world.init_git();
    world.sh("git commit -q --allow-empty -m first");
    assert_has(world.ws(&["run", "go"]), "[Its work is on the branch ws/writer-s2");
    assert_eq!(
        (world.read("made"), world.ws(&["rm", "s1"]), world.sh("git worktree list | wc -l")),
        ("by the writer".into(), String::new(), "1".into())
    );
}
