//! `git push` and `git fetch` from the sandbox, to a remote that only the person can reach.

use crate::harness::*;

/// The remote's default branch is `trunk`, and the work is on `feature`.
fn with_remote() -> (Model, World) {
    let (model, world) = World::repository();
    world.sh("git init -q --bare -b trunk ~/remote.git; git remote add origin ~/remote.git; git push -q origin main:trunk; git checkout -qb feature");
    (model, world)
}

fn on_remote(world: &World, name: &str) -> String {
    world.sh(&format!("git -C ~/remote.git rev-parse -q --verify {name} || true"))
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "only seccomp lets git replace a guarded file or its config")]
fn one_question_covers_a_push_and_its_hooks_run_in_the_sandbox() {
    let (_model, world) = with_remote();
    world.add_hook("pre-push", "touch hooked; touch ~/escaped; true");
    let session = world.ws(&["new", "--permissions", "auto", "git push -u origin feature"]);
    world.await_request(&session);
    assert_has(world.ws(&["requests"]), &format!("Updates feature at {}/home/remote.git", world.root.display()));
    world.ws(&["approve", &session]);
    assert_has(world.result(&session), "[exit 0]");
    assert_eq!(
        [on_remote(&world, "feature"), world.sh("git rev-parse @{upstream}")],
        [(); 2].map(|()| world.sh("git rev-parse HEAD"))
    );
    assert!(world.has("hooked") && !world.has("../home/escaped"));
}

#[test]
fn a_push_that_was_not_shown_asks_and_a_refusal_sends_nothing() {
    let (_model, world) = with_remote();
    world.write("script", "git push origin HEAD:other");
    let session = world.ws(&["new", "--permissions", "auto", "git push origin feature; sh script"]);
    world.await_request(&session);
    world.ws(&["approve", &session]);
    assert_eq!(world.await_request(&session)["pushes"][0]["name"], "other");
    world.ws(&["deny", &session]);
    assert_has(world.result(&session), "has not lent theirs");
    assert_eq!((on_remote(&world, "feature").is_empty(), on_remote(&world, "other").as_str()), (false, ""));
}

#[test]
fn no_rule_covers_force_deletion_or_the_default_branch() {
    let (_model, world) = with_remote();
    world.configure("rules.allow = ['git push *']");
    world.sh("git commit -q --allow-empty -m more");
    assert_has(world.ws(&["run", "git push origin feature"]), "[exit 0]");
    let before = [on_remote(&world, "feature"), on_remote(&world, "trunk")];
    for command in ["git push origin +HEAD~:feature", "git push origin :feature", "git push origin HEAD:trunk"] {
        assert_has(world.ws(&["run", command]), "nobody to ask");
    }
    assert_eq!([on_remote(&world, "feature"), on_remote(&world, "trunk")], before);
}

#[test]
fn a_worktree_pulls_a_teammates_settings_and_pushes_after_one_question_each() {
    let (_model, world) = with_remote();
    world.sh("git clone -q ~/remote.git ../mate; cd ../mate; echo theirs > CLAUDE.md; git add .; git commit -qm theirs; git push -q");
    let session = world.ws(&["new", "--worktree", "git pull -q origin trunk; cat CLAUDE.md"]);
    assert_eq!(world.await_request(&session)["action"], "fetch with your login");
    world.ws(&["approve", &session]);
    assert_has(world.result(&session), "theirs\n[exit 0]");
    world.ws(&["send", &session, "git commit -q --allow-empty -m mine; git push origin HEAD:work"]);
    world.await_request(&session);
    world.ws(&["approve", &session]);
    assert_has(world.result(&session), "[exit 0]");
    assert_eq!(world.sh("git -C ~/remote.git log -1 --format=%s work"), "mine");
}
