//! A device keeps to the projects that `ws` knows, and attaches nothing from outside them.

use super::client::Served;
use crate::harness::*;

const PNG: &[u8] = b"\x89PNG\r\n\x1a\nnot much of a picture";

/// Its project has the session `s1`. The folder `other` beside it has none, and a file and an image.
fn world_with_a_neighbour(model: &Model) -> World {
    let world = World::with(model);
    world.init_git();
    world.write("inside.txt", "text from inside\n");
    world.write("deep/inside.png", PNG);
    world.write("../other/outside.txt", "text from outside\n");
    world.write("../other/outside.png", [PNG, b" from outside"].concat());
    world.sh("git add .; git commit -qm first; ln -s ../other link; ln -s ../other/outside.png link.png");
    world.ws(&["run", "hello"]);
    world
}

fn attached(world: &World, session: &str) -> Vec<String> {
    let events = world.events(session).into_iter().filter(|event| event["type"] == "attached");
    events.map(|event| event["name"].as_str().unwrap().into()).collect()
}

#[test]
fn no_method_takes_a_folder_outside_the_known_projects() {
    let world = world_with_a_neighbour(&Model::replying([]));
    let served = Served::start(&world, &[]);
    let mut socket = served.socket(&served.token("read,message,approve,shell,admin"));
    let unknown = ["../other", "link", "deep/../../other", "..", "../home", "../missing", "../state/worktrees"];
    for cwd in unknown.map(|path| world.project.join(path)) {
        let new = json!({"cwd": cwd});
        for (method, params) in [
            ("session/create", new.clone()),
            ("message/send", json!({"session": new, "text": "a"})),
            ("command/run", json!({"session": new, "name": "init"})),
            ("task/add", json!({"session": new, "text": "a"})),
            ("schedule/add", json!({"session": new, "text": "a", "at": "in 2h"})),
            ("workflow/run", json!({"session": new, "name": "best-of"})),
            ("file/search", json!({"cwd": cwd, "query": ""})),
            ("workflow/get", json!({"cwd": cwd, "name": "best-of"})),
            ("workflow/check", json!({"cwd": cwd, "text": ""})),
        ] {
            assert_eq!(socket.outcome(method, params), "forbidden", "{method} {cwd:?}");
        }
        for subject in ["session", "command", "workflow", "agent", "skill", "environment", "mcp_server", "trust"] {
            assert_eq!(socket.outcome(&format!("{subject}/list"), new.clone()), "forbidden", "{subject} {cwd:?}");
        }
        socket.call("initialize", json!({"client": "a test", "cwd": cwd, "known_projects_only": false}));
        assert_eq!(socket.outcome("project/get", json!({})), "forbidden");
    }
    assert_eq!(world.list(&["ls"]).len(), 1);

    let in_worktree = socket.call("session/create", json!({"cwd": world.project.join("deep"), "worktree": true}));
    assert_eq!(socket.outcome("skill/list", json!({"cwd": in_worktree["cwd"]})), "ok");
}

#[test]
fn any_caller_can_narrow_itself_and_not_go_back() {
    let world = world_with_a_neighbour(&Model::replying([]));
    let mut caller = world.caller();
    let other = json!({"cwd": world.root.join("other")});
    assert_eq!(caller.outcome("project/get", other.clone()), "ok");
    caller.call("initialize", json!({"client": "a", "known_projects_only": true}));
    caller.call("initialize", json!({"client": "a", "known_projects_only": false}));
    assert_eq!(caller.outcome("project/get", other), "forbidden");
    assert_eq!(caller.outcome("initialize", json!({"client": "a", "token": "ws_any"})), "invalid_params");
}

#[test]
fn no_way_of_writing_to_an_agent_attaches_a_file_from_outside() {
    let model = Model::replying([]);
    let world = world_with_a_neighbour(&model);
    world.write(".agents/skills/look/SKILL.md", "---\nname: look\ndescription: Looks\n---\nLook at $ARGUMENTS");
    let other = world.root.join("other");
    let other = other.display();
    let text = format!(
        "See @inside.txt deep/inside.png @{other}/outside.txt '{other}/outside.png' @../other/outside.txt \
         @link/outside.txt link.png"
    );
    let served = Served::start(&world, &[]);
    let mut socket = served.socket(&served.token("read,message"));
    let new = json!({"cwd": world.project});
    for (method, mut params) in [
        ("message/send", json!({"text": text})),
        ("command/run", json!({"name": "init", "argument": text})),
        ("command/run", json!({"name": "queue", "argument": text})),
        ("task/add", json!({"text": text})),
        ("schedule/add", json!({"text": text, "at": "in 1s"})),
    ] {
        let asked = model.requests().len();
        params["session"] = new.clone();
        socket.call(method, params);
        model.await_request(asked);
        let session = format!("s{}", world.list(&["ls"]).len());
        world.wait(&session);
        assert_eq!(attached(&world, &session), ["inside.txt", "deep/inside.png"], "{method}");
    }
    let used = socket.call("command/run", json!({"session": "s1", "name": "look", "argument": text}));
    socket.call("turn/wait", json!({"turn": used["sent"]["turn"]}));
    assert_eq!(attached(&world, "s1"), ["look"]);
    assert!(model.requests().iter().all(|request| !request.text().contains("text from outside")));

    // The person at the keyboard still can.
    world.ask("s1", &text);
    assert_has(attached(&world, "s1").join(" "), "outside.png");
}

#[test]
fn a_task_stays_narrowed_through_a_restart_and_a_link_that_comes_later() {
    let gate = Gate::default();
    let step = gate.step();
    let model =
        Model::new(
            Api::Chat,
            move |it| if it.latest() == "wait" { vec![step.clone(), say("a")] } else { vec![say("b")] },
        );
    let world = world_with_a_neighbour(&model);
    let served = Served::start(&world, &[]);
    world.ws(&["send", "s1", "wait"]);
    let task =
        served.call(&served.token("message"), "task/add", json!({"session": "s1", "text": "later.png @inside.txt"}));
    world.sh("ln -s ../other/outside.png later.png");
    world.ws(&["server", "restart"]);
    gate.open();
    world.await_task(task["id"].as_str().unwrap(), "done");
    assert_eq!(attached(&world, "s1"), ["inside.txt"]);
}

#[test]
fn an_outside_agent_is_not_told_to_attach_what_the_device_may_not() {
    let mut world = World::with(&Model::replying([]));
    world.add_fake_agent();
    world.sh("mkdir ../other; touch ../other/a; ln -s ../other/a link");
    world.ws(&["run", "--agent", "plain", "say hello"]);
    let served = Served::start(&world, &[]);
    let mut socket = served.socket(&served.token("read,message"));
    let text = "say @src/a.rs me@example.com @../other/a `@~/a` @link#L1 @\"/a b\"";
    let sent = socket.call("message/send", json!({"session": "s1", "text": text}));
    let answer = socket.call("turn/wait", json!({"turn": sent["turn"]}))["answer"].clone();
    assert_has(answer.as_str().unwrap(), r#"@src/a.rs me@example.com \@../other/a `\@~/a` \@link#L1 \@"/a b""#);
}

#[test]
fn a_handover_gives_a_device_no_agent_and_no_file_that_it_could_not_have_had() {
    let mut world = World::with(&Model::replying([]));
    world.add_fake_agent();
    world.ws(&["run", "hello"]);
    let served = Served::start(&world, &[]);
    let handover = json!({"session": "s1", "name": "Handover", "argument": "plain see @../elsewhere"});
    // That agent runs on the host.
    assert_eq!(served.outcome(&served.token("message"), "command/run", handover.clone()), "forbidden");
    served.call(&served.token("message,admin"), "command/run", handover);
    let queued = world.events("s2").into_iter().find(|event| event["type"] == "queued").unwrap();
    assert_has(queued["text"].as_str().unwrap(), r"see \@../elsewhere");
}

#[test]
fn a_schedule_does_not_follow_its_folder_out_of_the_project() {
    let world = world_with_a_neighbour(&Model::replying([]));
    let served = Served::start(&world, &[]);
    let each_run = json!({"cwd": world.project.join("deep")});
    served.call(&served.token("message"), "schedule/add", json!({"session": each_run, "text": "a", "at": "in 2h"}));
    world.ws(&["server", "stop"]);
    world.sh("rm -r deep; ln -s ../other deep");
    let store = rusqlite::Connection::open(world.state.join("ws.db")).unwrap();
    store.execute("UPDATE schedule SET body = json_set(body, '$.next', 1)", []).unwrap();
    drop(store);
    let failure = eventually("the run to fail", || {
        let listed = world.list(&["schedule", "ls"]);
        listed.first().and_then(|it| it["failure"].as_str()).map(String::from).ok_or(format!("{listed:?}"))
    });
    assert_has(failure, "now leads to another folder");
    assert_eq!(world.list(&["ls"]).len(), 1);
}
