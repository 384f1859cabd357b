//! The bin, which keeps what `ws` takes out of a project.

use crate::harness::*;

fn pair(name: &str, text: &str) -> (String, String) {
    (name.into(), text.into())
}

#[test]
fn what_a_rollback_takes_out_outlives_the_session_and_can_be_restored() {
    let (_, world) = World::repository();
    assert_eq!(world.ws(&["bin", "ls"]), "The bin is empty.");
    world.ws(&["run", "echo agent > a; mkdir d; echo tool-$((6*7)) > d/run; chmod 750 d/run"]);
    world.ws(&["send", "s1", "/rollback"]);
    world.ws(&["rm", "s1"]);
    let listed = world.list(&["bin", "ls"]);
    assert_eq!((&listed[1]["id"], &listed[1]["why"]), (&json!("b2"), &json!("rollback of s1")));
    assert_eq!(listed[1]["path"], json!(world.project.join("d/run")));
    assert!(listed[1]["at"].as_i64().unwrap() > 1_700_000_000_000);

    assert_has(world.ws(&["bin", "restore", "b1", "b2"]), "What was there is now in the bin");
    assert_eq!(world.sh("cat a d/run; ls -l d/run | cut -c1-10"), "agent\ntool-42\n-rwxr-x---");
    assert_eq!(world.binned()[0], pair("a", "one\ntwo\n"));
    assert_eq!(world.sh("find ../state/bin -perm /077"), "");

    assert_has(world.refusal(&["bin", "restore", "b9"]), "nothing in the bin is called b9");
    world.ws(&["bin", "rm", "b1"]);
    assert_eq!(world.list(&["bin", "ls"]).len(), 2);
    world.ws(&["bin", "rm", "--all"]);
    assert!(!world.has_stored("tool-42"));
}

#[test]
fn what_does_not_fit_asks_first() {
    let (_, world) = World::repository();
    world.configure("bin_mib = 1");
    world.ws(&["run", "seq 400000 > large; echo agent > a"]);
    assert_has(world.refusal(&["send", "s1", "/rollback"]), "the bin has no room for large");
    assert_has(world.refusal(&["review", "s1", "--discard"]), "the bin has no room for large");
    assert_eq!(world.read("a"), "agent\n");
    assert_has(world.ws(&["send", "s1", "/rollback keep"]), "Put back a. Left what does not fit in the bin: large.");
    assert_has(world.ws(&["review", "s1", "--discard", "--force"]), "Deleted large. The bin had no room for large.");

    world.ws(&["run", "--worktree", "seq 400000 > large"]);
    assert_has(world.refusal(&["review", "s2", "--discard"]), "the bin has no room for large");
    world.ws(&["review", "s2", "--discard", "--force"]);
    assert_eq!(world.sh_in("s2", "ls"), "a");
}

#[test]
fn files_leave_the_bin_after_thirty_days() {
    let (_, world) = World::repository();
    for (session, days) in [(1, 31), (2, 29)] {
        world.ws(&["run", &format!("echo aged > f{days}")]);
        world.ws(&["send", &format!("s{session}"), "/rollback"]);
        let listing = format!("../state/bin/{session}/items.json");
        let mut batch: Value = serde_json::from_str(&world.read(&listing)).unwrap();
        batch["at"] = json!(batch["at"].as_i64().unwrap() - days * 86_400_000);
        world.write(listing, batch.to_string());
    }
    assert_eq!(world.binned(), [pair("f29", "aged\n")]);
    assert!(!world.has("../state/bin/1"));
}

#[test]
fn removing_a_session_bins_what_only_its_snapshots_held() {
    let (_, world) = World::repository();
    world.sh("echo KEY=real > .env; echo rebuilt > junk");
    world.ws(&["run", "echo KEY=changeme > .env; echo first > a; echo agent > draft"]);
    world.ask("s1", "echo second > a");
    world.sh("echo person > draft; echo again > junk");
    world.ws(&["rm", "s1"]);
    assert_eq!(world.binned(), [pair(".env", "KEY=real\n"), pair("draft", "agent\n")]);
    assert_eq!(world.sh("ls ../state/changes"), "");
}

#[test]
fn a_session_is_not_removed_while_only_it_can_bring_the_repository_back() {
    let (_, world) = World::repository();
    world.ws(&["run", "find . -type f -delete"]);
    assert_has(world.refusal(&["rm", "s1"]), "it destroyed the repository");
    world.ws(&["rm", "s1", "--force"]);
    assert!(world.list(&["ls"]).is_empty());
}
