//! Other machines, through a real `ssh` and `sshd`.

use crate::harness::*;

fn pair(model: &Model) -> (World, Far) {
    let mut near = World::with(model);
    let far = Far::new(&mut near, World::with(model));
    (near, far)
}

fn echoing() -> Model {
    Model::new(Api::Chat, |request| vec![say(format!("heard {}", request.latest()))])
}

#[test]
fn commands_work_on_a_host_with_its_own_folder_and_environment() {
    let model = Model::replying([vec![shell("echo $FROM_PROFILE-$NEAR_ONLY > where")], vec![say("Ran there.")]]);
    let (mut near, far) = pair(&model);
    near.set("NEAR_ONLY", "near-secret");
    assert_eq!(near.ws(&["--host", "box", "run", "--env", "host", "go"]), "Ran there.");
    assert_eq!((far.world.read("where").as_str(), near.has("where")), ("far-\n", false));
    assert!(!far.world.has_stored("near-secret"));

    assert_eq!(near.list(&["ls"]).len(), 0);
    assert_eq!(near.list(&["ls", "--host=box"])[0]["cwd"], far.world.project.to_str().unwrap());
    assert_eq!(near.list(&["ls", "--all"])[0]["host"], "box");
    assert_has(near.ws(&["--host", "box", "export", "s1"]), "Ran there.");
    assert_has(near.ws(&["--host", "box", "server", "status"]), &format!("pid {}", far.world.server_pid()));

    let terminal = near.ws(&["--host", "box", "term", "new", "--", "cat"]);
    near.ws(&["--host", "box", "term", "send", &terminal, "it's $(text)", "--enter"]);
    far.world.await_output(&terminal, "it's $(text)\nit's $(text)");
    near.window(&["--host", "box", "term", "attach", &terminal], 80, 24)
        .sees("it's $(text)")
        .enter("typed")
        .sees("typed \ntyped");

    far.world.write(".agents/config.toml", "keymap = 'vim'");
    assert_has(near.ws(&["--host", "box", "trust", "--yes"]), "keymap = 'vim'");
    assert_has(far.world.ws(&["trust"]), "nothing here");
}

#[test]
fn hosts_share_one_list_and_one_approval_queue_although_their_ids_are_the_same() {
    let model = Model::replying([vec![shell("echo yes > approved; echo name?; read name; echo $name > name")]]);
    let (near, far) = pair(&model);
    let options = ["--permissions", "manual", "--env", "host"];
    far.world.ws(&[&["new"], &options[..], &["far task"]].concat());
    assert_eq!(far.world.wait("s1"), "waiting");
    near.ws(&[&["new"], &options[..], &["near task"]].concat());

    let window = near.open(140, 36);
    window.sees("2 need you").sees("box:").sees("far task").prefixed("Q").sees("Requests").press(ENTER);
    window.sees_row(&["ws", "box:"]).sees("echo yes > approved").sees("approve").press("y");
    far.world.await_file("approved");
    assert!(!near.has("approved"));
    window.loses("box:/").sees("echo yes > approved").press("n");

    far.world.await_session("s1", |it| it["terminals"][0]["needs_person"] == true);
    near.answer("s1");
    window.sees("1 needs you").prefixed("a").sees("name?").sees("typing").enter("Ada");
    assert_eq!(far.world.await_file("name"), "Ada\n");
}

#[test]
fn the_screen_offers_a_hosts_own_files_skills_agents_and_settings() {
    let model = echoing();
    let (near, far) = pair(&model);
    near.write("readme-near.txt", "near words");
    far.world.write("readme-far.txt", "far words");
    far.world.write(".agents/skills/deploy/SKILL.md", "---\nname: deploy\ndescription: Ships from afar\n---\nShip it.");
    far.world.write(".agents/config.toml", "keymap = 'vim'");
    far.world.add_tables("[agents.faraway]\nacp = ['no-such-agent']\n[environments.roomy]\nimage = 'far-image'");
    let window = near.open_with(&["--host", "box"], 100, 30);

    window.sees("to read and use this project's own settings").enter("/trust").sees("keymap = 'vim'").press("y");
    window.sees("Trusted").loses("to read and use this project's own settings");
    assert_has(far.world.ws(&["trust"]), "nothing here");

    window.enter("/agent").sees_row(&["faraway", "not installed"]).press(ESC).loses("faraway");
    window.enter("/env").sees_row(&["roomy", "far-image"]).press(ESC).loses("roomy");
    window.enter("/skill").sees_row(&["deploy", "Ships from afar"]).press(ESC).loses("Ships from afar");

    window.press("explain @rea\tplease\r").sees("heard explain @readme-far.txt please");
    assert_has(model.last().text(), "far words");

    window.enter("/cron tidy up").sees("When").enter("0 9 * * MON").sees("Into which session").press(ENTER);
    window.sees("It runs next on").press("y").sees("Scheduled as");
    assert_eq!(far.world.list(&["schedule", "ls"])[0]["text"], "tidy up");
}

#[test]
fn a_dropped_link_is_stale_and_comes_back_with_its_panes_while_the_work_goes_on() {
    let (near, far) = pair(&echoing());
    let window = near.open_with(&["--host", "box"], 100, 30);
    window.shell("c").enter("seq 100; until [ -e go ]; do sleep 0.01; done; echo after the $((6*7))nd").sees("100");
    far.cut();
    window.sees("box is stale").press("x").sees("box is not connected");
    far.world.write("go", "");
    far.world.await_output("t1", "after the 42nd");
    far.mend();
    window.loses("box is stale").sees("after the 42nd").enter("echo back $((1+1))").sees("back 2");
    window.prefixed("[").press("g").sees("seq 100");
}

#[test]
fn a_message_whose_receipt_was_lost_is_not_sent_twice() {
    let model = echoing();
    let (near, far) = pair(&model);
    let window = near.open_with(&["--host", "box"], 100, 30);
    window.enter("one").sees("heard one");
    far.lose_replies();
    window.enter("two");
    model.await_request(1);
    far.cut();
    window.sees("box is stale").enter("late").sees("box is not connected").sees("› late").press("\x15");
    far.mend();
    window.sees("heard two").enter("three").sees("heard three");
    let sent: Vec<_> =
        far.world.events("s1").into_iter().filter(|it| it["type"] == "queued").map(|it| it["text"].clone()).collect();
    assert_eq!(sent, ["one", "two", "three"]);
}

#[test]
fn a_headless_run_outlasts_a_dropped_link() {
    let gate = Gate::default();
    let model = Model::replying([vec![shell("true")], vec![gate.step(), say("Whole.")]]);
    let (near, far) = pair(&model);
    let run = near.command(&["--host", "box", "run", "go"]).spawn().unwrap();
    model.await_request(1);
    far.cut();
    gate.open();
    assert_eq!(far.world.answer("s1"), "Whole.");
    far.mend();
    assert_eq!(run.wait_with_output().unwrap().stdout, b"Whole.\n");
    assert_eq!(far.world.list(&["ls"]).len(), 1);
}

#[test]
fn a_host_without_a_fit_ws_is_named_with_the_fix() {
    let (near, mut far) = pair(&echoing());
    far.world.install("old-ws", "#!/bin/sh\necho \"error: unrecognized subcommand '$1'\" >&2; exit 2\n");
    let root = far.world.root.display().to_string();
    near.add_tables(&format!("[hosts.bare]\nws = '{root}/none'\n[hosts.old]\nws = '{root}/bin/old-ws'"));
    assert_has(near.refusal(&["--host", "bare", "ls"]), "ws is not installed on bare. Install ws");
    assert_has(near.refusal(&["--host", "old", "ls"]), "the ws on old is too old. Install ws");
    assert_has(near.refusal(&["--host", "box:/no/where", "ls"]), "box: cannot use the folder /no/where");
    far.cut();
    assert_has(near.refusal(&["--host", "box", "ls"]), "cannot reach box");
    near.open(100, 30).sees("box is stale").enter("still here").sees("heard still here");
}
