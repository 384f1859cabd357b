//! The file tools never overwrite what the agent has not seen, nor change bytes that it did not mean to.

use crate::harness::*;

const WRITE: &str = r#"write {"path": "a", "content": "one\ntwo\nagent\n"}"#;
const PATCH: &str = r#"apply_patch {"input": "*** Begin Patch\n*** Update File: a\n@@\n-one\n+ONE\n*** End Patch"}"#;
const DELETE: &str = r#"apply_patch {"input": "*** Begin Patch\n*** Delete File: a\n*** End Patch"}"#;

#[test]
fn a_change_since_the_agent_looked_is_refused_once_with_the_difference() {
    for look in [r#"read {"path": "a"}"#, "cat a", "true @a"] {
        for change in [WRITE, PATCH, DELETE] {
            let (_, world) = World::repository();
            world.ws(&["run", look]);
            world.write("a", "one\ntwo\nmine\n");
            let said = world.ask("s1", change);
            assert_has(&said, "nothing was written: a has changed since you read it");
            assert_has(said, " two\n+mine");
            assert_eq!(world.read("a"), "one\ntwo\nmine\n");
            assert_lacks(world.ask("s1", change), "Error");
        }
    }
}

#[test]
fn an_exact_edit_goes_through_but_does_not_count_as_having_seen_the_rest() {
    let (_, world) = World::repository();
    world.ws(&["run", r#"read {"path": "a"}"#]);
    world.write("a", "one\ntwo\nmine\n");
    world.ask("s1", r#"edit {"path": "a", "old": "one", "new": "ONE"}"#);
    world.ws(&["server", "restart"]);
    assert_has(world.ask("s1", WRITE), "+mine");
    assert_eq!(world.read("a"), "ONE\ntwo\nmine\n");
}

#[test]
fn the_agents_own_writes_and_new_files_are_not_held_against_it() {
    let (_, world) = World::repository();
    world.ws(&["run", WRITE]);
    world.ask("s1", "echo formatted >> a");
    assert_has(world.ask("s1", PATCH), "Wrote a");
    world.ask("s1", r#"read {"path": "a"}"#);
    assert_has(world.ask("s1", WRITE), "Wrote a");
    assert_has(world.ask("s1", WRITE), "Wrote a");
    world.sh("rm a");
    assert_has(world.ask("s1", WRITE), "a has been deleted since you read it");
}

#[test]
fn an_outside_agent_that_writes_through_ws_is_refused_too() {
    let (_, mut world) = World::repository();
    world.add_fake_agent();
    world.ws(&["run", "--agent", "fake", "read a"]);
    world.write("a", "mine\n");
    assert_has(world.ask("s1", "write a"), "has changed since you read it");
    assert_eq!(world.read("a"), "mine\n");
}

#[test]
fn other_encodings_line_endings_and_modes_stay() {
    let (_, world) = World::repository();
    let changes = [
        r#"edit {"path": "p", "old": "n > 1", "new": "n >= 1"}"#,
        r#"apply_patch {"input": "*** Begin Patch\n*** Update File: p\n@@\n // op��o\n-n > 1 // �\n+n >= 1 // �\n*** End Patch"}"#,
        r#"write {"path": "p", "content": "// op��o\nn >= 1 // �\n"}"#,
    ];
    for change in changes {
        world.write("p", b"// op\xe7\xe3o\r\nn > 1 // \xe9\r\n");
        world.sh("chmod 2750 p");
        assert_has(world.ws(&["run", change]), "Wrote p");
        assert_eq!(
            std::fs::read(world.project.join("p")).unwrap(),
            b"// op\xe7\xe3o\r\nn >= 1 // \xe9\r\n",
            "{change}"
        );
        assert_eq!(world.sh("ls -l p | cut -c1-10"), "-rwxr-s---");
    }
    assert_has(world.ws(&["run", r#"edit {"path": "p", "old": "n >=", "new": "ñ >="}"#]), "not in UTF-8");
}

#[test]
fn another_users_file_stays_theirs_through_an_edit_and_a_rollback() {
    let (_, world) = World::repository();
    // Only root can give a file away. Anyone else keeps a group of their own.
    let owner = if rustix::process::geteuid().is_root() {
        "1234:5678".into()
    } else {
        world.sh("echo $(id -u):$(id -G | sed 's/.* //')")
    };
    world.sh(&format!("chown {owner} a"));
    let owner_now = "ls -ln a | awk '{print $3 \":\" $4}'";
    assert_has(world.ws(&["run", PATCH]), "Wrote a");
    assert_eq!(world.sh(owner_now), owner);
    world.ask("s1", "rm -f a");
    world.ws(&["send", "s1", "/rollback"]);
    assert_eq!(world.sh(owner_now), owner);
}

#[test]
fn a_hard_link_is_never_split_in_silence() {
    let (_, world) = World::repository();
    for change in [WRITE, PATCH, r#"edit {"path": "a", "old": "two", "new": "2"}"#] {
        world.sh("git checkout -q a; ln -f a twin");
        assert_has(world.ws(&["run", change]), "It was a hard link, and is now a file of its own");
        assert_eq!(world.read("twin"), "one\ntwo\n");
    }
}
