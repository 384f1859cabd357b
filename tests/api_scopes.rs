//! What a caller of the API can do with each scope, and what it cannot.

use ws_api::Scope;
use ws_api::command::COMMANDS;
use ws_api::table::METHODS;

use crate::harness::*;

fn all_but(scope: Scope) -> String {
    let others: Vec<_> = Scope::ALL.iter().filter(|other| **other != scope).map(Scope::to_string).collect();
    others.join(",")
}

/// A stray parameter keeps each method from acting. `from_schema.py` makes the same check with real parameters.
#[test]
fn each_method_needs_its_scope_and_no_other() {
    let world = World::new();
    for scope in Scope::ALL {
        let mut without = world.caller_with(&all_but(scope));
        let mut with = world.caller_with(&scope.to_string());
        for method in METHODS.iter().filter(|method| method.scope == Some(scope)) {
            assert_eq!(without.outcome(method.name, json!({"stray": 1})), "forbidden", "{}", method.name);
            assert_eq!(with.outcome(method.name, json!({"stray": 1})), "invalid_params", "{}", method.name);
        }
    }
    let open_to_all: Vec<_> = METHODS.iter().filter(|method| method.scope.is_none()).map(|it| it.name).collect();
    assert_eq!(open_to_all, ["initialize", "command/run"]);
}

#[test]
fn each_command_needs_its_scope_and_no_other() {
    let model = Model::replying([]);
    let world = World::asking(&model);
    let mut admin = world.caller();
    for scope in Scope::ALL {
        let mut without = world.caller_with(&all_but(scope));
        let mut with = world.caller_with(&scope.to_string());
        for command in COMMANDS.iter().filter(|command| command.scope == scope) {
            let session = admin.call("session/create", json!({}))["id"].clone();
            for name in [command.name, &command.name.to_uppercase()] {
                assert_eq!(
                    without.outcome("command/run", json!({"session": session, "name": name})),
                    "forbidden",
                    "{name}"
                );
            }
            let outcome = with.outcome("command/run", json!({"session": session, "name": command.name}));
            assert!(!["forbidden", "internal"].contains(&&*outcome), "/{} gave {outcome}", command.name);
        }
    }
}

#[test]
fn only_the_message_scope_starts_a_session() {
    let world = World::new();
    let mut reader = world.caller_with("read");
    assert_eq!(reader.outcome("command/run", json!({"session": {}, "name": "status"})), "forbidden");
    assert!(reader.list("session/list", json!({})).is_empty());
}

#[test]
fn initialize_gives_scopes_up_and_never_gets_them_back() {
    let world = World::new();
    let mut caller = world.caller_with("read,message");
    let mut scopes_after = |params: Value| caller.call("initialize", params)["scopes"].clone();
    assert_eq!(scopes_after(json!({"client": "a", "scopes": Scope::ALL})), json!(["read", "message"]));
    assert_eq!(scopes_after(json!({"client": "a", "scopes": ["read", "admin"]})), json!(["read"]));
    assert_eq!(scopes_after(json!({"client": "a"})), json!(["read"]));
    assert_eq!(scopes_after(json!({"client": "a", "scopes": ["message"]})), json!([]));
    assert_eq!(caller.outcome("session/list", json!({})), "forbidden");
}

#[test]
fn only_an_admin_gives_sessions_their_variables() {
    let model = Model::running();
    let world = World::with(&model);
    let introduction = |colour: &str| {
        let mut variables = world.env.clone();
        variables.insert("COLOUR".into(), colour.into());
        json!({"client": "a", "variables": variables})
    };
    let mut admin = world.caller();
    admin.call("initialize", introduction("blue"));
    assert_has(admin.ask(json!({}), "echo is-$COLOUR")["answer"].as_str().unwrap(), "is-blue");

    let mut other = world.caller_with(&all_but(Scope::Admin));
    assert_eq!(other.outcome("initialize", introduction("red")), "forbidden");
    assert_lacks(other.ask(json!({}), "echo is-$COLOUR")["answer"].as_str().unwrap(), "is-red");
}

fn loosening_options() -> [Value; 6] {
    [
        json!({"permissions": "accept-all"}),
        json!({"permissions": "auto"}),
        json!({"environment": "host"}),
        json!({"check": "touch ran"}),
        json!({"mode": "objective", "check": "touch ran"}),
        json!({"permissions": "plan", "environment": "host"}),
    ]
}

#[test]
fn without_admin_no_method_starts_a_session_that_allows_more() {
    let model = Model::replying([]);
    let world = World::asking(&model);
    world.configure("permissions = 'manual'");
    let mut caller = world.caller_with(&all_but(Scope::Admin));
    for options in loosening_options() {
        for (method, params) in [
            ("session/create", options.clone()),
            ("message/send", json!({"session": options, "text": "hi"})),
            ("command/run", json!({"session": options, "name": "skill", "argument": "ws"})),
            ("task/add", json!({"session": options, "text": "hi"})),
            ("schedule/add", json!({"session": options, "text": "hi", "at": "in 2h"})),
            ("shell/run", json!({"session": options, "command": "true"})),
            ("terminal/create", json!({"session": options})),
        ] {
            assert_eq!(caller.outcome(method, params.clone()), "forbidden", "{method} {params}");
        }
    }
    for list in ["session/list", "task/list", "schedule/list"] {
        assert_eq!(caller.call(list, json!({}))["items"], json!([]));
    }
    assert_eq!(caller.call("session/create", json!({"permissions": "manual"}))["permissions"], "manual");
    assert_eq!(caller.call("session/create", json!({"mode": "researcher"}))["mode"], "researcher");
}

#[test]
fn without_admin_a_session_can_be_tightened_and_not_loosened() {
    let model = Model::replying([]);
    let world = World::asking(&model);
    world.configure("permissions = 'manual'");
    let mut caller = world.caller_with("read,message");
    let before = caller.call("session/create", json!({}));
    for mut params in loosening_options() {
        params["session"] = json!("s1");
        params["name"] = json!("renamed");
        assert_eq!(caller.outcome("session/configure", params.clone()), "forbidden", "{params}");
    }
    assert_eq!(caller.call("session/get", json!({"session": "s1"})), before);

    assert_eq!(caller.call("session/configure", json!({"session": "s1", "mode": "plan"}))["mode"], "plan");
    assert_eq!(caller.outcome("session/configure", json!({"session": "s1", "mode": "code"})), "forbidden");
    assert_eq!(world.caller().call("session/configure", json!({"session": "s1", "mode": "code"}))["mode"], "code");
}

#[test]
fn without_admin_nothing_starts_a_workflow() {
    let model = Model::replying([]);
    let world = World::asking(&model);
    let mut caller = world.caller_with(&all_but(Scope::Admin));
    caller.call("session/create", json!({}));
    let words = "best-of task=x";
    for session in [json!("s1"), json!({})] {
        for (method, params) in [
            ("workflow/run", json!({"session": session, "name": "best-of", "inputs": {"task": "x"}})),
            ("task/add", json!({"session": session, "command": "workflow", "text": words})),
            ("schedule/add", json!({"session": session, "command": "workflow", "text": words, "at": "in 2h"})),
            ("command/run", json!({"session": session, "name": "workflow", "argument": words})),
            ("command/run", json!({"session": session, "name": "queue", "argument": format!("/workflow {words}")})),
        ] {
            assert_eq!(caller.outcome(method, params.clone()), "forbidden", "{method} {params}");
        }
    }
    assert_eq!(caller.list("session/list", json!({})).len(), 1);
    assert!(caller.list("task/list", json!({})).is_empty() && caller.list("schedule/list", json!({})).is_empty());
}

#[test]
fn a_request_is_approved_only_with_approve_and_everywhere_only_with_admin() {
    let model = Model::replying([vec![shell("touch ran")]]);
    let world = World::asking(&model);
    let session = world.ws(&["new", "--permissions", "manual", "go"]);
    let request = world.await_request(&session)["id"].clone();

    let mut writer = world.caller_with("read,message");
    assert_ne!(writer.outcome("request/reply", json!({"request": request, "text": "yes"})), "ok");
    writer.call("message/send", json!({"session": session, "text": "/approve"}));
    let mut approver = world.caller_with(&all_but(Scope::Admin));
    assert_eq!(approver.outcome("request/answer", json!({"request": request, "verdict": "everywhere"})), "forbidden");
    assert_eq!(writer.list("request/list", json!({}))[0]["id"], request);

    approver.call("request/answer", json!({"request": request, "verdict": "deny"}));
    world.answer(&session);
    assert!(!world.has("ran"));
    assert_lacks(world.read("../state/config.toml"), "touch");
}

#[test]
fn files_are_put_back_only_with_approve_and_by_force_only_with_admin() {
    let (_model, world) = World::repository();
    let mut writer = world.caller_with("read,message");
    let session = world.caller().ask(json!({}), "echo changed > a")["session"].clone();
    let points = writer.list("history/list", json!({"session": session}));
    let point = points.iter().find(|point| point["kind"] == "prompt").unwrap()["id"].as_str().unwrap();
    let command = |name: &str, argument: &str| json!({"session": session, "name": name, "argument": argument});

    assert_eq!(writer.outcome("history/rewind", json!({"session": session, "point": point, "files": {}})), "forbidden");
    assert_eq!(writer.outcome("command/run", command("rewind", &format!("{point} files"))), "forbidden");
    let mut approver = world.caller_with(&all_but(Scope::Admin));
    for (method, params) in [
        ("history/rewind", json!({"session": session, "point": point, "files": {"force": true}})),
        ("history/roll_back", json!({"session": session, "force": true})),
        ("review/discard", json!({"session": session, "force": true})),
        ("command/run", command("rewind", &format!("{point} files force"))),
        ("command/run", command("rollback", "force")),
    ] {
        assert_eq!(approver.outcome(method, params.clone()), "forbidden", "{method} {params}");
    }
    assert_eq!(world.read("a"), "changed\n");

    approver.call("history/rewind", json!({"session": session, "point": point, "files": {}}));
    assert_eq!(world.read("a"), "one\ntwo\n");
}
