//! Commits, merges and checkouts run in terminals, and are finished or taken back whatever befalls them.

use crate::harness::*;

/// The sandbox's temporary folder is the one place that both the test and a hook can reach.
fn wait_in_sandbox(name: &str) -> String {
    format!("echo > $TMPDIR/{name}; until [ -e $TMPDIR/go ]; do sleep .05; done")
}

fn await_sandbox(world: &World, name: &str) {
    world.await_file(&format!("../state/scratch/s1/tmp/{name}"));
}

fn let_go(world: &World) {
    world.write("../state/scratch/s1/tmp/go", "");
}

fn running_job(world: &World) -> String {
    let terminals = world.list(&["term", "ls"]);
    let job = terminals.iter().rfind(|terminal| terminal["purpose"] == "git" && terminal["state"] == "running");
    job.unwrap()["id"].as_str().unwrap().into()
}

/// A merge into the person's checkout that has written some files, and waits in the filter of the next.
pub fn half_merged() -> (Model, World, std::process::Child) {
    let (model, world) = World::repository();
    world.sh("echo old > slow; echo old > gone; echo 'slow filter=slow' > .gitattributes; git add .; git commit -qm b");
    world.ws(&["run", "--worktree", "echo new | tee a slow; rm gone; mkdir d; touch d/added"]);
    world.sh(&format!(
        "git config filter.slow.smudge '{}; cat'; echo mine > notes; git add notes",
        wait_in_sandbox("smudging")
    ));
    let merge = world.spawn(&["review", "s1", "--merge"]);
    await_sandbox(&world, "smudging");
    assert_eq!(world.read("a"), "new\n");
    (model, world, merge)
}

pub const CHECKOUT: &str = "git log -1 --format=%s; git status --short; cat a slow; ls; find .git -name '*.lock'";
pub const UNMERGED: &str = "b\nA  notes\none\ntwo\nold\na\ngone\nnotes\nslow";

#[test]
fn a_merge_goes_on_through_a_restart_and_is_reported() {
    let (_, world, merge) = half_merged();
    world.ws(&["server", "restart"]);
    merge.wait_with_output().unwrap();
    let_go(&world);
    until("the report", || world.ws(&["export", "s1"]).contains("Merged ws/"));
    assert_eq!(world.sh("git status --short; cat a slow; ls"), "A  notes\nnew\nnew\na\nd\nnotes\nslow");
}

#[test]
fn a_merge_that_is_ended_in_any_way_leaves_the_checkout_as_it_was() {
    let endings: [fn(&World); 5] = [
        |world| drop(world.ws(&["term", "interrupt", &running_job(world)])),
        |world| drop(world.ws(&["term", "kill", &running_job(world)])),
        |world| drop(world.ws(&["stop", "s1"])),
        |world| drop(world.ws(&["server", "stop"])),
        |world| {
            world.reboot();
            until("the report", || world.ws(&["export", "s1"]).contains("taken back"));
        },
    ];
    for (number, end) in endings.into_iter().enumerate() {
        let (_, world, merge) = half_merged();
        end(&world);
        assert!(!merge.wait_with_output().unwrap().status.success());
        assert_eq!(world.sh(CHECKOUT), UNMERGED, "ending {number}");
        let_go(&world);
        world.ws(&["review", "s1", "--merge"]);
    }
}

#[test]
fn an_edit_made_to_a_half_merged_file_after_a_reboot_goes_to_the_bin() {
    let (_, world, merge) = half_merged();
    world.reboot();
    merge.wait_with_output().unwrap();
    world.write("a", "mine");
    until("the report", || world.ws(&["export", "s1"]).contains("taken back"));
    assert!(world.binned().contains(&("a".into(), "mine".into())));
}

#[test]
fn a_filter_that_fails_half_way_leaves_the_checkout_as_it_was() {
    let (_, world) = World::repository();
    world.sh("echo old > slow; echo old > gone; echo 'slow filter=slow' > .gitattributes; git add .; git commit -qm b");
    world.ws(&["run", "--worktree", "echo new | tee a slow; rm gone"]);
    world.sh("git config filter.slow.smudge false; git config filter.slow.clean cat; echo mine > notes; git add notes");
    assert_has(world.refusal(&["review", "s1", "--merge"]), "nothing was merged");
    assert_eq!(world.sh(CHECKOUT), UNMERGED);
}

#[test]
fn a_commit_that_hangs_in_a_hook_ends_with_its_session_and_holds_up_no_other() {
    let (_, world) = World::repository();
    world.ws(&["run", "touch b"]);
    world.add_hook("pre-commit", &format!("echo linting; {}", wait_in_sandbox("hooked")));
    let commit = world.spawn(&["review", "s1", "--commit", "b"]);
    await_sandbox(&world, "hooked");
    world.await_output(&running_job(&world), "linting");
    assert_has(world.refusal(&["review", "s1", "--discard"]), "git is still at work");
    assert_eq!(world.ws(&["run", "--worktree", "echo apart"]), "apart\n[exit 0]");
    world.ws(&["rm", "s1"]);
    assert!(!commit.wait_with_output().unwrap().status.success());
    assert_eq!(
        world.sh("git log --format=%s; git status --short; find .git -name '*.lock'; ls ../state/git-jobs"),
        "first\n?? b"
    );
}

#[test]
fn a_scheduled_run_gets_its_worktree_through_a_restart_or_a_reboot() {
    let faults: [fn(&World); 2] = [|world| drop(world.ws(&["server", "restart"])), World::reboot];
    for fault in faults {
        let (_, world) = World::repository();
        world.add_hook("post-checkout", &wait_in_sandbox("hooked"));
        world.ws(&["schedule", "add", "--worktree", "--at", "in 1s", "echo nightly >> a"]);
        await_sandbox(&world, "hooked");
        fault(&world);
        let_go(&world);
        until("the task", || world.list(&["queue", "ls"])[0]["state"] == "done");
        assert_eq!(world.sh_in("s1", "tail -n +2 a; git worktree list | wc -l").replace(' ', ""), "two\nnightly\n2");
    }
}

#[test]
fn a_worktree_is_made_or_nothing_is_left_of_it() {
    let (_, world) = World::repository();
    let leftovers = "git branch --list 'ws/*'; git worktree list | tail -n +2; ls ../state/worktrees ../state/private-git | grep project || true";
    world.add_hook("post-checkout", &wait_in_sandbox("hooked"));
    let run = world.spawn(&["run", "--worktree", "true"]);
    await_sandbox(&world, "hooked");
    world.ws(&["term", "kill", &running_job(&world)]);
    assert_has(String::from_utf8(run.wait_with_output().unwrap().stderr).unwrap(), "cannot add a worktree");
    assert_eq!(world.sh(leftovers), "");

    world.sh("echo 'a filter=broken' > .git/info/attributes; git config filter.broken.smudge false; git config filter.broken.required true");
    assert_has(world.refusal(&["run", "--worktree", "true"]), "smudge filter broken failed");
    assert_eq!((world.sh(leftovers), world.list(&["ls"]).len()), (String::new(), 0));

    world.sh("rm .git/info/attributes");
    world.add_hook("post-checkout", "echo from $1; node_modules/.bin/sync-deps");
    world.ws(&["run", "--worktree", "--name", "x", "true"]);
    assert_has(world.ws(&["export", "x"]), "post-checkout hook failed");
    assert_has(world.ws(&["export", "x"]), "from 00000000");
}

#[test]
fn a_commit_whose_index_could_not_follow_is_settled_before_the_next_job() {
    let (_model, world) = World::repository();
    world.add_hook("post-commit", "touch $(git rev-parse --git-dir)/index.lock");
    world.ws(&["run", "--worktree", "echo changed > a"]);
    assert_has(world.refusal(&["review", "s1", "--merge"]), "the index does not show it yet");
    assert_has(world.refusal(&["review", "s1", "--merge"]), "neither finished nor taken back");
    world.sh("rm .git/worktrees/*/index.lock");
    world.ws(&["review", "s1", "--merge"]);
    assert_eq!((world.ws(&["rm", "s1"]).as_str(), world.read("a").as_str()), ("", "changed\n"));
    assert_eq!(world.sh("ls $WS_HOME/git-jobs"), "");
}
