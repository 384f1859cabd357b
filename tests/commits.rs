//! A commit from review is the one that the person's git would make.

use crate::harness::*;

fn program(world: &World, name: &str, script: &str) {
    world.write(name, format!("#!/bin/sh\n{script}\n"));
    world.sh(&format!("chmod +x {name}"));
}

#[test]
fn global_hooks_run_in_the_sandbox_and_can_refuse() {
    let (_, world) = World::repository();
    program(&world, "../home/dotfiles/check", "cat ~/secret; touch ~/escaped; echo no trailing work >&2; exit 1");
    world.sh("echo decoy > ~/secret; mkdir ~/hooks; ln -s ../dotfiles/check ~/hooks/pre-commit; git config --global core.hooksPath '~/hooks'");
    for (session, options) in [("s1", &["--worktree"][..]), ("s2", &[])] {
        world.ws(&[&["run"], options, &["touch b"]].concat());
        let said = world.refusal(&["review", session, "--commit", "b"]);
        assert_has(&said, "no trailing work");
        assert_lacks(said, "decoy");
        assert_eq!(world.sh_in(session, "git log --format=%s; git status --short"), "first\n?? b");
    }
    assert!(!world.has("../home/escaped"));
    assert_eq!(world.sh("find .git -name '*.lock'"), "");

    program(&world, "../home/dotfiles/check", "true");
    program(&world, "../home/hooks/commit-msg", "echo 'Checked: yes' >> $1");
    world.ws(&["review", "s2", "--commit", "b"]);
    assert_has(world.sh("git log -1 --format=%B"), "Checked: yes");
}

#[test]
fn a_hook_that_links_into_the_main_checkout_runs_for_a_worktree() {
    let (_, world) = World::repository();
    program(&world, "lint", "echo lint says no; exit 1");
    world.sh("ln -s ../../lint .git/hooks/pre-commit");
    world.ws(&["run", "--worktree", "touch b"]);
    assert_has(world.refusal(&["review", "s1", "--merge"]), "lint says no");
}

#[test]
fn global_filters_and_attributes_apply_or_the_commit_fails() {
    let (_, world) = World::repository();
    program(&world, "../home/tools/seal", "tr a-z n-za-m");
    world.sh("git config --global filter.seal.clean ~/tools/seal; git config --global filter.keyed.clean 'cat ~/key -'
        echo k > ~/key; printf '*.sealed filter=seal\\n*.keyed filter=keyed\\n' > ~/tools/attributes
        mkdir -p ~/.config/git; ln -s ~/tools/attributes ~/.config/git/attributes");
    world.ws(&["run", "echo plain > own.sealed; git add .; git commit -qm own; echo plain > review.sealed"]);
    world.ws(&["review", "s1", "--commit", "m"]);
    assert_eq!(world.sh("git show HEAD:own.sealed HEAD:review.sealed"), "cynva\ncynva");

    world.ask("s1", "echo plain > a.keyed");
    assert_has(world.refusal(&["review", "s1", "--commit", "m"]), "filter 'keyed' failed");
    assert_eq!(world.sh("git ls-tree --name-only HEAD a.keyed"), "");
}

#[test]
fn git_lfs_works_from_a_worktree_to_the_checkout() {
    let (_, world) = World::repository();
    world.sh("git lfs install >/dev/null; git lfs track '*.bin' >/dev/null; echo old > old.bin; git add .; git commit -qm lfs");
    assert_eq!(world.ws(&["run", "--worktree", "cat old.bin; echo large > new.bin"]), "old\n[exit 0]");
    world.ws(&["review", "s1", "--merge"]);
    assert_eq!(world.ws(&["rm", "s1"]), "");
    assert_has(world.sh("git show HEAD:new.bin; git lfs fsck"), "oid sha256:");
    assert_eq!(world.sh("rm new.bin; git checkout -q new.bin; cat new.bin"), "large");
}

fn sign_with_ssh(world: &World, passphrase: &str) {
    world.sh(&format!(
        "ssh-keygen -qt ed25519 -N '{passphrase}' -f ~/key; echo t@example.com $(cat ~/key.pub) > ~/signers
         git config --global gpg.format ssh; git config --global user.signingKey ~/key
         git config --global gpg.ssh.allowedSignersFile ~/signers; git config commit.gpgSign true"
    ));
}

#[test]
fn commits_and_merges_are_signed_outside_while_hooks_cannot_read_the_key() {
    let (_, world) = World::repository();
    sign_with_ssh(&world, "");
    world.add_hook("pre-commit", "! cat ~/key");
    world.ws(&["run", "--worktree", "--name", "é work", "touch b"]);
    world.sh("git commit -q --no-verify --allow-empty -m meanwhile");
    world.ws(&["review", "s1", "--merge"]);
    assert_eq!(
        world.sh("git log --first-parent -2 --format='%G? %an %s'; git status --short"),
        "G t Merge main\nG t é work"
    );

    world.sh("rm ~/key");
    world.ws(&["run", "touch c"]);
    assert_has(world.refusal(&["review", "s2", "--commit", "c"]), "nothing was committed: it could not be signed");
    assert_eq!(world.sh("git log -1 --format=%s; git status --short"), "Merge main\n?? c");
}

#[test]
fn a_passphrase_is_asked_for_in_the_commits_terminal() {
    let (_, world) = World::repository();
    sign_with_ssh(&world, "dummy-123");
    world.ws(&["run", "touch b"]);
    let commit = world.spawn(&["review", "s1", "--commit", "b"]);
    assert_eq!(world.await_terminal("t2", "waiting")["command"], "git commit");
    world.ws(&["term", "send", "t2", "dummy-123", "--enter"]);
    assert!(commit.wait_with_output().unwrap().status.success());
    assert_eq!(world.sh("git log -1 --format=%G?"), "G");
}

#[test]
fn gpg_signs_too() {
    let (_, world) = World::repository();
    world.sh("gpg -q --batch --passphrase '' --quick-generate-key 't <t@example.com>' ed25519 2>&1; git config --global commit.gpgSign true");
    world.ws(&["run", "touch b"]);
    let committed = world.command(&["review", "s1", "--commit", "b"]).output().unwrap();
    assert_eq!(world.sh("git log -1 --format=%G?; gpgconf --kill all"), "G", "{committed:?}");
}
