//! Reviewing, committing and discarding a session's work in a checkout that others share.

use crate::harness::*;

fn files_in(diff: &str) -> Vec<&str> {
    diff.lines().filter_map(|line| line.strip_prefix("diff --git a/")?.split(" b/").next()).collect()
}

/// The person has uncommitted work before and after the agent's, in its file and in others.
fn shared_checkout() -> (Model, World) {
    let (model, world) = World::repository();
    world.sh("seq 9 > list; echo old > staged; git add .; git commit -qm list
        sed -i s/1/mine/ list; echo new > staged; git add staged; echo decoy > passwords.txt");
    world.ws(&["run", "sed -i s/2/agent/ list; echo made > made; rm a; echo KEY=1 > .env"]);
    world.sh("sed -i s/3/later/ list");
    (model, world)
}

#[test]
fn a_review_shows_only_the_sessions_own_lines() {
    let (_, world) = shared_checkout();
    let output = world.command(&["review", "s1"]).output().unwrap();
    let diff = String::from_utf8(output.stdout).unwrap();
    assert_eq!(files_in(&diff), ["a", "list", "made"]);
    assert_has(&diff, " mine\n-2\n+agent\n later\n");
    assert_has(String::from_utf8(output.stderr).unwrap(), "files that git ignores: .env");
    world.write("../own.patch", diff);
    world.sh("git apply --reverse --check ../own.patch");
    assert_eq!(files_in(&world.ws(&["review", "s1", "--all"])), ["a", "list", "made", "passwords.txt", "staged"]);

    let window = world.open(120, 30);
    window.enter("/review").sees("This session's changes").sees("3 files").sees("ignores: .env");
    window.press("a").sees("All uncommitted changes").sees("passwords.txt").press("a").loses("passwords.txt");
}

#[test]
fn a_commit_takes_only_the_sessions_own_lines() {
    let (_, world) = shared_checkout();
    assert_eq!(world.ws(&["review", "s1", "--commit", "work"]), "Committed.");
    assert_eq!(
        world.sh("git show --format= --name-status; git show HEAD:list | head -3"),
        "D\ta\nM\tlist\nA\tmade\n1\nagent\n3"
    );
    assert_eq!(
        world.sh("git status --short; head -3 list"),
        " M list\nM  staged\n?? passwords.txt\nmine\nagent\nlater"
    );
    assert_has(world.refusal(&["review", "s1", "--commit", "again"]), "there is nothing to commit");
    assert_eq!(files_in(&world.ws(&["review", "s1"])), ["a", "list", "made"]);
    world.ask("s1", "sed -i s/4/more/ list");
    world.ws(&["review", "s1", "--commit", "more"]);
    assert_eq!(world.sh("git show HEAD:list | head -4"), "1\nagent\n3\nmore");
}

#[test]
fn a_discard_takes_only_the_sessions_own_lines_and_can_be_undone() {
    let (_, world) = shared_checkout();
    let window = world.open(120, 30);
    window.enter("/review").sees("x discard").press("x").sees("Discard the changes?").sees("  .env").press("y");
    window.sees("Nothing has changed");
    assert_eq!(world.sh("git status --short; head -3 list"), " M list\nM  staged\n?? passwords.txt\nmine\n2\nlater");
    assert!(world.binned().contains(&("made".into(), "made\n".into())));
    world.ws(&["send", "s1", "/rollback"]);
    assert_eq!(world.sh("cat made; head -3 list"), "made\nmine\nagent\nlater");
}

#[test]
fn a_review_has_the_sessions_commits_and_a_commit_builds_on_them() {
    let (_, world) = World::repository();
    world.ws(&["run", "echo first > a; git commit -qam agent; echo second > a"]);
    world.sh("echo mine > notes; git add notes; git commit -qm mine notes");
    let diff = world.ws(&["review", "s1"]);
    assert_eq!(files_in(&diff), ["a"]);
    assert_has(diff, "-one\n-two\n+second");
    world.ws(&["review", "s1", "--commit", "rest"]);
    assert_eq!(
        world.sh("git log --format=%s; git status --short; git show HEAD:a"),
        "rest\nmine\nagent\nfirst\nsecond"
    );
}

#[test]
fn lines_that_cannot_be_told_apart_are_neither_committed_nor_discarded() {
    let (_, world) = World::repository();
    world.sh("echo secret > notes");
    world.ws(&["run", "echo agent >> notes; echo agent > a"]);
    world.sh("echo reworked > a");
    assert_has(world.refusal(&["review", "s1", "--commit", "m"]), "in notes, its changes cannot be told from");
    assert_has(
        world.ws(&["review", "s1", "--discard"]),
        "Put back notes. Kept what someone else changed too, or may have: a.",
    );
    assert_eq!(world.sh("cat notes a; git log --format=%s"), "secret\nreworked\nfirst");
}

#[test]
fn nothing_is_decided_while_any_agent_is_at_work_there() {
    let (_, world) = World::repository();
    world.ws(&["run", "touch made"]);
    world.ws(&["run", "--worktree", "touch apart"]);
    world.ws(&["new", "echo > started; sleep 600"]);
    world.await_file("started");
    for arguments in [&["s1", "--commit", "m"][..], &["s1", "--discard"], &["s2", "--merge"]] {
        assert_has(world.refusal(&[&["review"], arguments].concat()), "s3 is still working in");
    }
    world.ws(&["review", "s2", "--commit", "m"]);
}

#[test]
fn with_no_record_only_all_changes_can_be_taken_and_that_has_to_be_said() {
    let (_, world) = World::repository();
    world.configure("snapshots = false");
    world.sh("echo mine > notes");
    world.ws(&["run", "echo agent > a"]);
    assert_eq!(files_in(&world.ws(&["review", "s1"])), ["a", "notes"]);
    assert_has(world.refusal(&["review", "s1", "--discard"]), "--all takes all");
    world.ws(&["review", "s1", "--discard", "--all"]);
    assert_eq!(world.binned(), [("a".into(), "agent\n".into()), ("notes".into(), "mine\n".into())]);
    assert!(!world.has("notes") && !world.has("../state/changes"));
}

#[test]
fn a_folder_with_no_repository_can_be_reviewed_and_discarded() {
    let model = Model::running();
    let world = World::with(&model);
    world.write("f", "old\n");
    world.ws(&["run", "echo new > f"]);
    assert_has(world.ws(&["review", "s1"]), "-old\n+new");
    assert_has(world.refusal(&["review", "s1", "--commit", "m"]), "not in a git repository");
    world.ws(&["review", "s1", "--discard"]);
    assert_eq!(world.read("f"), "old\n");
}

#[test]
fn unsent_comments_outlast_another_review_and_the_window() {
    let (_, world) = World::repository();
    world.ws(&["run", "--worktree", "--name", "first", "echo first > a"]);
    world.ws(&["run", "--worktree", "--name", "second", "echo second > a"]);
    let window = world.open_with(&["attach", "s2"], 120, 30);
    window
        .enter("/review")
        .sees("ws/second-s2, for main")
        .enter("")
        .sees("Comment on")
        .enter("keep me")
        .sees("1 comment");
    window.press("q").sees("Message").prefixed("n").enter("/review").sees("ws/first-s1, for main").loses("1 comment");
    signal(window.pid(), rustix::process::Signal::KILL);
    world.open_with(&["attach", "s2"], 120, 30).enter("/review").sees("◆ keep me");
}
