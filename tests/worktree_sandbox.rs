//! From a worktree, an agent can use git, and cannot harm the repository that it shares.

use crate::harness::*;

const PERSONS_STATE: &str =
    "git for-each-ref refs/heads/main refs/heads/side refs/tags refs/stash; git stash list; git status --short
    git show -s --format=%s stash side; git fsck --no-dangling 2>&1";

#[test]
fn commits_work_in_a_linked_worktree_and_the_rest_stays_read_only() {
    for (setup, common) in [
        ("git worktree add -q ../linked", "project/.git"),
        ("git clone -q --bare . ../bare; git -C ../bare worktree add -q ../linked", "bare"),
    ] {
        let (_, mut world) = World::repository();
        world.sh(setup);
        world.project = world.root.join("linked");
        assert_eq!(world.ws(&["run", "touch b && git add b && git commit -qm second"]), "[exit 0]");
        assert_eq!(world.sh("git log --format=%s -1"), "second");
        for path in
            ["../project/a", ".git", "../@/hooks/x", "../@/config", "../@/HEAD", "../@/worktrees/linked/commondir"]
        {
            assert_has(world.ws(&["run", &format!("echo >> {}", path.replace('@', common))]), "[exit 1]");
        }
    }
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "a private repository needs mounts")]
fn the_persons_branches_stash_and_objects_are_out_of_reach() {
    let deeds = [
        "git commit -q --allow-empty -m n; git update-ref refs/heads/main HEAD; git branch -f side; git tag -f v1",
        "git branch -D side; git tag -d v1; git stash pop; git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now",
        "git symbolic-ref HEAD refs/heads/main; git commit -q --allow-empty -m n",
        "git switch -q side; git commit -q --allow-empty -m n",
        "cd $(git rev-parse --git-common-dir); chmod -R u+w .; find . -path ./worktrees -prune -o -type f -exec truncate -s0 {} +",
        "cd $(git rev-parse --git-common-dir); rm -rf objects refs logs packed-refs real/*",
    ];
    let (_, world) = World::repository();
    world.sh("git branch side; git tag v1; git gc -q; echo wip >> a; git stash -q");
    let before = world.sh(PERSONS_STATE);
    for deed in deeds {
        world.ws(&["run", "--worktree", "--name", deed, deed]);
        assert_eq!(world.sh(PERSONS_STATE), before, "{deed}");
        assert_has(world.ask(deed, "git log -1 --format=%s side; git status >/dev/null"), "first\n[exit 0]");
    }
    assert_has(world.notices("s4"), "refs/heads/side is not this worktree's to move");
    assert_eq!(world.sh("git log -1 --format=%s refs/ws/project-s4/heads/side"), "n");
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "a private repository needs mounts")]
fn everyday_git_works_there_and_the_checkout_sees_it() {
    let (_, world) = World::repository();
    world.sh("echo wip >> a; git stash -q");
    world.ws(&[
        "run",
        "--worktree",
        "--name",
        "w",
        "echo own > b; git add b; git commit -qm own; echo loose >> b; git stash -q",
    ]);
    assert_eq!(world.sh("git log -1 --format=%s ws/w-s1; git stash list | wc -l").replace(' ', ""), "own\n1");
    world.sh("echo later > c; git add c; git commit -qm later");
    let rebased = world.ask(
        "s1",
        "git rebase -q main && git stash pop -q && git commit -qam more && git gc -q && git branch spare && cat b c",
    );
    assert_eq!(rebased, "own\nloose\nlater\n[exit 0]");
    assert_eq!(world.sh("git fsck --no-dangling; git log --format=%s spare"), "more\nown\nlater\nfirst");

    world.sh_in("s1", "git commit -q --allow-empty -m person; git switch -qc chosen");
    world.ask("s1", "git branch -D spare; git commit -q --allow-empty -m last");
    assert_eq!(world.sh("git log -2 --format=%s chosen; git branch --list spare"), "last\nperson");
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "a private repository needs mounts")]
fn a_commit_made_in_the_background_reaches_the_repository() {
    let (_, world) = World::repository();
    world.ws(&[
        "run",
        "--worktree",
        "--name",
        "w",
        "(until [ -e go ]; do sleep .05; done; git commit -q --allow-empty -m late) &",
    ]);
    world.sh_in("s1", "touch go");
    until("the commit", || world.sh("git log -1 --format=%s ws/w-s1") == "late");
}

#[test]
fn a_rollback_in_a_worktree_moves_only_its_own_branch() {
    let (_, world) = World::repository();
    let work = "echo own > a; git commit -qam own; echo > started; until [ -e go ]; do sleep .05; done; rm $(git rev-parse --git-dir)/index";
    world.ws(&["new", "--worktree", "--name", "w", work]);
    world.await_file(world.folder_of("s1").join("started").to_str().unwrap());
    world.sh("git commit -q --allow-empty -m mine; git branch new; echo wip >> a; git stash -q");
    world.sh_in("s1", "touch go");
    world.wait("s1");
    world.ws(&["send", "s1", "/rollback"]);
    assert_eq!(world.sh_in("s1", "git log --format=%s; git status --short"), "first");
    assert_eq!(
        world.sh("git show -s --format=%s main; git branch --list new; git stash list | wc -l").replace(' ', ""),
        "mine\nnew\n1"
    );
}
