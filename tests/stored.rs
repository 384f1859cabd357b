//! What released versions stored still opens whole, and disk use is bounded.

mod gateways;
mod keys;
mod packing;
mod project;
mod sessions;
mod unfinished;

use self::packing::{assert_keeps, fingerprint, move_folders};
use crate::harness::*;

const SAMPLES: [&str; 3] = [
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/format-1"),
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/format-2"),
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/format-3"),
];

#[test]
#[ignore = "writes the sample of a new format into WS_SAMPLE"]
fn write_a_sample() {
    let model = Model::new(Api::Chat, |request| match (request.task(), request.replies()) {
        ("write the greeting", 0) => vec![
            Step::Thinking("Easy.".into()),
            call("write", json!({"path": "greeting", "content": "héllo\n"})),
            shell("seq 60; printf '\\033[31m漢字\\033[0m'"),
            call("agent", json!({"task": "check it"})),
        ],
        _ => vec![say("Done.")],
    });
    let mut world = World::with(&model);
    world.add_fake_agent();
    world.write(
        "flow.yaml",
        "steps: [{id: a, prompt: step}, {id: b, check: 'echo {{steps.a.output}}'}, {id: c, approval: 'Ship?'}]",
    );
    world.await_task(&world.ws(&["queue", "add", "write the greeting"]), "done");
    world.ask("s1", "/compact");
    world.answer("s1");
    world.ws(&["send", "s1", "/branch copy"]);
    world.ws(&["run", "--agent", "fake", "run echo outside\nspend\nplan finish"]);
    world.wait(&world.ws(&["workflow", "run", "--detach", "flow.yaml"]));
    world.ws(&["approve", "s5"]);
    world.wait("s5");
    world.await_terminal(&world.ws(&["term", "new", "--session", "s1", "--", "echo", "mine"]), "exited");
    world.ws(&["schedule", "add", "--at", "2999-01-01T00:00Z", "--session", "s1", "later"]);
    world.ws(&["server", "stop"]);

    let lists = ["ls", "term ls", "queue ls", "audit", "search greeting"].map(String::from).into_iter();
    let each =
        (1..=5).map(|id| format!("export s{id}")).chain((1..=4).map(|id| format!("term screen t{id} --history")));
    let ask = |line: String| {
        let arguments: Vec<_> = line.split(' ').collect();
        json!([arguments, world.json(&arguments)])
    };
    let mut expected: Vec<_> = lists.chain(each).map(ask).collect();
    expected.push(json!([["schedule", "ls"], [{"id": "c1", "next_at": 32_472_144_000_000_u64, "text": "later"}]]));
    world.ws(&["server", "stop"]);
    let (root, sample) = (world.root.to_str().unwrap(), std::env::var("WS_SAMPLE").unwrap());
    move_folders(&world, root, "/sample");
    world.sh(&format!(
"mkdir -p {sample}/state; cd ../state; find terminals -type p -delete; cp -R ws.db terminals environments {sample}/state
         cd {sample}/state; for file in environments/*; do echo '{{}}' > $file; done; sed -i 's|{root}|/sample|g' terminals/*/*.json"
));
    std::fs::write(format!("{sample}/expected.json"), json!(expected).to_string().replace(root, "/sample")).unwrap();
}

#[test]
fn the_sample_of_each_format_opens_whole_and_goes_on() {
    SAMPLES.into_iter().for_each(open_and_go_on);
}

fn open_and_go_on(sample: &str) {
    let model = Model::new(Api::Chat, |_| vec![say("Still here.")]);
    let world = World::with(&model);
    world.sh(&format!("cp -R {sample}/state/. ../state"));
    let root = world.root.to_str().unwrap();
    move_folders(&world, "/sample", root);
    let expected = std::fs::read_to_string(format!("{sample}/expected.json")).unwrap().replace("/sample", root);
    let expected: Vec<(Vec<String>, Value)> = serde_json::from_str(&expected).unwrap();
    assert!(expected.len() > 10);
    for (arguments, output) in &expected {
        assert_keeps(
            &world.json(&arguments.iter().map(String::as_str).collect::<Vec<_>>()),
            output,
            &arguments.join(" "),
        );
    }
    assert_eq!(world.ws(&["run", "--resume", "s1", "--model", "mock/m", "and now?"]), "Still here.");
    assert_has(model.last().text(), "write the greeting");
}

#[test]
#[ignore = "adds a project with snapshots and a worktree to the sample in WS_SAMPLE"]
fn write_a_sample_of_changes() {
    let (_, world) = World::repository();
    world.sh("rm .git/hooks/* .git/description .git/info/exclude; echo mine > notes");
    world.ws(&["run", "echo agent > a; rm notes; echo new > made"]);
    world.ws(&["run", "--worktree", "--name", "apart", "echo apart > b; git add b; git commit -qm b; echo loose > c"]);
    world.ws(&["server", "stop"]);
    world.sh(&format!(
        "cd ..; printf %s $PWD > root; for file in state/environments/*; do echo '{{}}' > $file; done
         rm -rf state/run state/scratch state/server.* state/reserve state/config.toml state/terminals state/*/project-s2-*
         tar --owner=0 --group=0 --numeric-owner -czf {}/changes.tar.gz root project state",
        std::env::var("WS_SAMPLE").unwrap()
    ));
}

#[test]
fn the_snapshots_and_worktrees_of_each_format_still_serve() {
    for sample in SAMPLES {
        let model = Model::running();
        let world = World::with(&model);
        world.init_git();
        world.sh(&format!("rm -r .git; tar --no-same-owner -xpzf {sample}/changes.tar.gz -C .."));
        for session in ["s1", "s2"] {
            world.write(format!("../state/environments/{session}.json"), json!(world.env).to_string());
        }
        let old_root = world.read("../root");
        let root = world.root.to_str().unwrap();
        move_folders(&world, &old_root, root);
        let [old_name, name] = [&old_root, root].map(|root| fingerprint(&format!("{root}/project")));
        world.sh(&format!(
            "sed -i 's|{old_root}|{root}|' .git/worktrees/*/gitdir ../state/worktrees/*/.git
             for folder in ../state/*/project-{old_name}; do mv $folder ${{folder%-*}}-{name}; done"
        ));

        // Unpacking has changed the files, so this has to be told that they are not someone else's. For a user who
        // is not root they also have another owner than in the sample, so more of them are put back.
        assert_has(world.ws(&["send", "s1", "/rollback all"]), "a, notes. Deleted made.");
        assert_eq!(world.sh("cat a notes; ls"), "one\ntwo\nmine\na\nnotes", "{sample}");
        assert_eq!(world.sh("find ../state/projects -name snapshots 2>/dev/null || true"), "");
        let diff = world.ws(&["review", "apart"]);
        assert!(diff.contains("+apart") && diff.contains("+loose"), "{diff}");
        assert_has(world.ws(&["review", "apart", "--merge"]), "into main");
        assert_eq!(world.ws(&["rm", "apart"]), "");
        assert_eq!(world.sh("cat b c; git worktree list | tail -n +2"), "apart\nloose");
    }
}

#[test]
fn only_the_oldest_output_is_pruned_and_its_record_stays() {
    let world = World::new();
    world.configure("keep_output_mib = 2");
    let with_pane = world.start("seq 200000");
    world.await_terminal(&with_pane, "exited");
    (0..3).for_each(|_| _ = world.ask("s1", "!!seq 200000"));
    until("the old output to go", || !world.state.join("terminals/t3").exists());
    assert_has(world.refusal(&["term", "screen", "t2"]), "the output of t2 is gone");
    [&with_pane, "t4"].iter().for_each(|kept| assert_has(world.ws(&["term", "screen", kept]), "200000"));
    assert_eq!(world.list(&["term", "ls"]).len(), 4);
}
