"""Drives ws with nothing but `ws api --schema`, and checks each message in either direction against that.

Each call goes first to a connection that has every scope but the method's, which has to refuse it, and then to one that
has only that scope. The model, whose URL is the argument, runs each message as a command, or as `TOOL {arguments}`.
"""

import itertools
import json
import subprocess
import sys
import time
from pathlib import Path

from jsonschema import Draft7Validator

LEFT_OUT = {
    "provider/begin_sign_in": "it binds a fixed port, and tests/sign_in.rs covers it",
    "provider/finish_sign_in": "it needs a browser, and tests/sign_in.rs covers it",
    "push/subscribe": "only a device can call it, and tests/web/push.rs covers it",
    "push/unsubscribe": "only a device can call it, and tests/web/push.rs covers it",
}

DOCUMENT = json.loads(subprocess.check_output(["ws", "api", "--schema"]))
METHODS = {method["name"]: method for method in DOCUMENT["methods"]}
NOTIFICATIONS = {notification["name"]: notification for notification in DOCUMENT["x-notifications"]}
SCOPES = [scope["const"] for scope in DOCUMENT["components"]["schemas"]["Scope"]["oneOf"]]

called = set()
notified = []
connections = {}


def validate(value, schema):
    Draft7Validator({"allOf": [schema], "components": DOCUMENT["components"]}).validate(value)


def params_schema(method):
    return {
        "type": "object",
        "properties": {parameter["name"]: parameter["schema"] for parameter in method["params"]},
        "required": [parameter["name"] for parameter in method["params"] if parameter["required"]],
        "additionalProperties": False,
    }


class Connection:
    def __init__(self, scopes):
        command = ["ws", "api", "--scope", ",".join(scopes)]
        self.child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8")
        self.ids = itertools.count()

    def receive(self):
        message = json.loads(self.child.stdout.readline())
        assert message["jsonrpc"] == "2.0", message
        if "id" not in message:
            validate(message["params"], NOTIFICATIONS[message["method"]]["params"])
            notified.append(message)
        return message

    def exchange(self, name, params):
        validate(params, params_schema(METHODS[name]))
        request = {"jsonrpc": "2.0", "id": next(self.ids), "method": name, "params": params}
        print(json.dumps(request), file=self.child.stdin, flush=True)
        while "id" not in (reply := self.receive()):
            pass
        assert reply["id"] == request["id"], reply
        if "error" in reply:
            assert reply["error"]["code"] == DOCUMENT["components"]["errors"][reply["error"]["data"]["name"]]["code"]
        else:
            validate(reply["result"], METHODS[name]["result"]["schema"])
        return reply


def connection(*scopes):
    if scopes not in connections:
        connections[scopes] = Connection(scopes)
    return connections[scopes]


def disconnect():
    while connections:
        connections.popitem()[1].child.communicate()


def call(name, /, *, also=(), **params):
    """`also` has the scopes that these parameters need beside the method's own."""
    print(name, params, flush=True)
    scopes = also
    if scope := METHODS[name]["x-scope"]:
        refusal = connection(*(other for other in SCOPES if other != scope)).exchange(name, params)
        assert refusal.get("error", {}).get("data") == {"name": "forbidden"}, refusal
        scopes = (scope, *also)
    reply = connection(*scopes).exchange(name, params)
    assert "result" in reply, reply
    called.add(name)
    return reply["result"]


def items(name, /, **params):
    found = []
    while True:
        page = call(name, **params)
        found += page["items"]
        if page["next"] is None:
            return found
        params["after"] = page["next"]


def names(name, /, **params):
    return [item["name"] for item in items(name, **params)]


def eventually(look):
    while not (found := look()):
        time.sleep(0.05)
    return found


def notification(name, fits=lambda _: True):
    while not (found := [it["params"] for it in notified if it["method"] == name and fits(it["params"])]):
        connection("read").receive()
    return found[0]


def ask(session, text):
    turn = call("turn/wait", turn=call("message/send", session=session, text=text)["turn"])
    assert turn["state"] == "done", turn
    return turn["answer"]


def the_project():
    assert call("initialize", also=("read",), client="from-schema")["scopes"] == ["read"]
    assert call("server/get")["version"] == DOCUMENT["info"]["version"]
    assert items("server/check")
    assert call("project/get")["is_git"]
    assert "ws" in names("agent/list")
    assert "host" in names("environment/list")
    assert "ws" in names("skill/list")
    assert "best-of" in names("workflow/list")
    assert items("mcp_server/list") == []
    assert items("host/list") == []
    assert items("file/search", query="gitign")[0]["path"] == ".gitignore"

    Path("../shop/kit/commands").mkdir(parents=True)
    Path("../shop/kit/commands/ship.md").write_text("Ship it.")
    Path("../shop/.claude-plugin").mkdir()
    Path("../shop/.claude-plugin/marketplace.json").write_text(
        '{"name": "shop", "plugins": [{"name": "kit", "source": "./kit"}]}'
    )
    assert call("plugin/fetch", source="../shop")["marketplace"] == "shop"
    [offer] = items("plugin/search", query="kit")
    call("plugin/install", sha256=call("plugin/fetch", source=offer["source"])["plugin"]["sha256"])
    assert "kit" in names("plugin/list")
    call("plugin/remove", name="kit")

    Path(".agents").mkdir()
    Path(".agents/config.toml").write_text("permissions = 'accept-all'\n")
    [untrusted] = items("trust/list")
    call("trust/grant", files=[{"path": untrusted["path"], "sha256": untrusted["sha256"]}])
    assert call("project/get")["untrusted"] == []
    subprocess.run("git add . && git commit -qm config", shell=True, check=True)


def models():
    assert items("provider/list")
    [model, *_] = call("provider/add", name="second", api="chat", base_url=sys.argv[1])["items"]
    assert model["name"] in names("model/list")
    call("model/choose", model=model["name"])
    assert call("session/get_defaults")["settings"]["model"] == model["name"]


def a_conversation():
    # The project's later sessions take their variables from this one.
    session = call("session/create", also=("admin",), name="first")["id"]
    call("session/use_variables", session=session)
    call("session/use_mcp_servers", session=session, servers={})
    assert call("session/configure", session=session, permissions="manual")["permissions"] == "manual"
    call("alert/subscribe")
    call("session/subscribe")
    call("transcript/subscribe", session=session)
    call("event/subscribe", session=session)

    sent = call("message/send", session="first", text="echo changed > a; echo written")
    changed = notification("session/changed", lambda it: any(session["requests"] for session in it["sessions"]))
    assert notification("alert/raised")["alert"]["event"] == "needs_you"
    [request] = items("request/list")
    assert request == changed["sessions"][0]["requests"][0]
    assert call("turn/wait", turn=sent["turn"], timeout_seconds=0.01)["state"] == "waiting"
    call("request/answer", request=request["id"], verdict="approve")
    assert "written" in call("turn/wait", turn=sent["turn"])["answer"]
    notification("transcript/changed", lambda it: any(item["kind"] == "reply" for item in it["items"]))
    assert [item["kind"] for item in items("transcript/list", session=session)] == ["prompt", "tool", "reply"]
    assert notification("event/added")["events"][0] == items("event/list", session=session)[0]
    first_event = items("event/list", session=session)[0]
    assert call("event/get", session=session, event=first_event["id"]) == first_event
    assert items("transcript/search", query="written")[0]["session"] == session

    call("session/focus", session=session)
    sent = call("message/send", session=session, text='ask {"question": "Which?", "choices": ["red", "blue"]}')
    [question] = eventually(lambda: items("request/list"))
    call("request/reply", request=question["id"], text=question["choices"][1])
    assert "blue" in call("turn/wait", turn=sent["turn"])["answer"]

    sent = call("message/send", session=session, text="touch never")
    eventually(lambda: items("request/list"))
    call("session/interrupt", session=session)
    assert call("turn/wait", turn=sent["turn"])["state"] == "interrupted"
    call("session/mark_seen")
    assert not call("session/get", session=session)["unseen"]
    call("transcript/unsubscribe", session=session)
    call("event/unsubscribe", session=session)
    call("session/unsubscribe")

    status = next(command for command in items("command/list", session=session) if command["name"] == "status")
    assert "manual" in call("command/run", also=(status["scope"],), session=session, name="status")["text"]
    assert any("written" in entry["subject"] for entry in items("audit/list", session=session))
    assert items("usage/list")[0]["output_tokens"] > 0
    assert items("project/list")[0]["sessions"] == 1
    return session


def going_back(session):
    assert [file["path"] for file in call("review/get", session=session)["files"]] == ["a"]
    assert "+changed" in call("review/get_patch", session=session)["patch"]
    points = items("history/list", session=session)
    call("history/roll_back", session=session, snapshot=next(it for it in points if it["kind"] == "snapshot")["id"])
    assert Path("a").read_text() == "one\ntwo\n"
    [binned] = items("bin/list")
    call("bin/restore", ids=[binned["id"]], to=str(Path("../restored").absolute()))
    assert Path("../restored").read_text() == "changed\n"
    assert call("bin/delete", all=True)["count"] == 1

    branch = call("history/branch", session=session, name="copy")["id"]
    call("history/rewind", session=session, point=next(it for it in points if it["kind"] == "prompt")["id"])
    assert not any(item["kind"] == "reply" for item in items("transcript/list", session=session))
    assert any(item["kind"] == "reply" for item in items("transcript/list", session=branch))
    assert call("session/remove", session=branch)["kept_worktrees"] == []


def a_worktree():
    session = call("session/create", worktree=True)["id"]
    ask(session, "echo unwanted > b")
    call("review/discard", session=session)
    ask(session, "echo wanted > c")
    ask(session, "echo taken > d; echo dropped > e")
    taken, dropped = (
        {"path": it["path"], "digest": it["digest"]} for it in call("review/get", session=session)["files"][1:]
    )
    call("review/take", session=session, part=taken)
    Path("d").unlink()
    call("review/drop", session=session, part=dropped)
    subprocess.run("git init -q --bare ../far.git && git remote add origin $PWD/../far.git", shell=True, check=True)
    call("review/commit", session=session, message="Add c")
    assert call("pull_request/draft", session=session)["title"] is None
    assert call("pull_request/open", session=session)["text"].startswith("Pushed")
    call("review/merge", session=session)
    assert Path("c").exists() and not Path("b").exists()


def terminals(session):
    terminal = call("terminal/create", session=session, argv=["cat"], placement="own_layout")["id"]
    call("terminal/subscribe", terminal=terminal)
    call("terminal/resize", terminal=terminal, cols=50, rows=10)
    call("terminal/rename", terminal=terminal, name="parrot")
    call("terminal/write", terminal=terminal, text="typed", enter=True)
    notification("terminal/changed", lambda it: {"row": 1, "text": "typed", "styled": "typed"} in it["changed_rows"])
    assert call("terminal/read", terminal=terminal)["lines"][:2] == ["typed", "typed"]
    call("terminal/input", terminal=terminal, inputs=[{"text": "日"}, *[{"key": "enter"}] * 9])
    assert eventually(lambda: items("terminal/list_history", terminal=terminal))[-1]["text"] == "typed"
    call("terminal/unsubscribe", terminal=terminal)
    call("terminal/report", terminal=terminal, name="parrot", state="idle", task="repeat", answer="repeated")
    assert call("session/get", session=session)["agents"][-1]["status"] == "repeated"
    call("terminal/interrupt", terminal=terminal)
    ended = call("terminal/wait", terminal=terminal)
    assert (ended["name"], ended["signal"]) == ("parrot", 2), ended

    call("terminal/kill", terminal=call("shell/run", session=session, command="sleep 600")["id"])
    call("shell/run", session=session, command="sleep 600", private=True)
    call("session/stop", session=session)
    eventually(lambda: all(terminal["state"] == "exited" for terminal in items("terminal/list", session=session)))


def the_queue(session):
    def state_of(task):
        return next(listed for listed in items("task/list") if listed["id"] == task)["state"]

    # The first task waits for approval, and the others wait behind it.
    first, second, third = (call("task/add", session=session, text=f"echo {n}")["id"] for n in range(3))
    eventually(lambda: state_of(first) == "waiting")
    assert items("away/list")[0]["id"] == first
    call("task/move", task=third, place=1)
    assert [task["id"] for task in items("task/list")] == [first, third, second]
    call("task/cancel", task=second)
    assert state_of(second) == "cancelled"
    call("task/retry", task=second)
    assert state_of(second) == "queued"
    for task in second, third, first:
        call("task/cancel", task=task)

    assert len(call("schedule/preview", cron="0 9 * * *", zone="Europe/Paris")["runs"]) == 5
    schedule = call("schedule/add", session={"name": "nightly"}, text="true", at="in 2h")
    assert items("schedule/list") == [schedule]
    call("schedule/remove", schedule=schedule["id"])
    assert items("schedule/list") == []

    Path("../flow.yaml").write_text("inputs:\n  word:\nsteps:\n  - id: one\n    check: echo {{trigger.payload.word}}\n")
    sent = call("workflow/run", session={}, name=str(Path("../flow.yaml").resolve()), inputs={"word": "flowed"})
    assert "flowed" in call("turn/wait", turn=sent["turn"])["answer"]


def editing_a_workflow():
    built_in = call("workflow/get", name="best-of")
    assert call("workflow/check", text=built_in["text"])["error"] is None
    assert call("workflow/save", name="mine", text=built_in["text"])["sha256"] == built_in["sha256"]


def an_image():
    Path("dot.png").write_bytes(b"\x89PNG\r\n\x1a\ndot")
    session = call("session/create")["id"]
    ask(session, 'read {"path": "dot.png"}')
    [image] = items("transcript/list", session=session)[1]["images"]
    assert call("image/get", session=session, image=image)["media_type"] == "image/png"


def devices():
    subprocess.run("ws web --listen 127.0.0.1:0 && ws web token", shell=True, check=True, capture_output=True)
    assert "#pair=" in call("device/pair", also=("read",))["link"]
    [device] = items("device/list", also=("admin",))
    call("device/revoke", also=("admin",), device=device["id"])
    assert call("push/get_key")["key"]


def an_outside_agent():
    session = call("session/create", also=("admin",), agent="plain")["id"]
    call("transcript/subscribe", session=session)
    sent = call("message/send", session=session, text="say So far\ngate ../go")
    notification("transcript/draft", lambda it: it["session"] == session and "So far" in it["text"])
    Path("../go").touch()
    call("turn/wait", turn=sent["turn"])
    model = next(option for option in items("option/list", session=session) if option["role"] == "model")
    call("option/set", session=session, option=model["id"], value="large")
    assert ask(session, "recall").startswith("large")

    log = Path.home() / ".claude/projects/p/c9.jsonl"
    log.parent.mkdir(parents=True)
    log.write_text(
        json.dumps({"type": "user", "sessionId": "c9", "cwd": str(Path.cwd()), "message": {"content": "Hi"}})
    )
    [conversation] = items("conversation/list")
    assert call("conversation/import", id=conversation["id"])["name"] == "Hi"


def the_end():
    sessions = [session["id"] for session in items("session/list")]
    pid = call("server/get")["pid"]
    call("server/restart")
    disconnect()
    assert call("server/get")["pid"] != pid
    assert [session["id"] for session in items("session/list")] == sessions
    call("server/stop")
    disconnect()


def main():
    for schema in DOCUMENT["components"]["schemas"].values():
        Draft7Validator.check_schema(schema)
    the_project()
    models()
    session = a_conversation()
    going_back(session)
    a_worktree()
    terminals(session)
    the_queue(session)
    editing_a_workflow()
    an_image()
    devices()
    an_outside_agent()
    the_end()
    assert set(METHODS) - called == set(LEFT_OUT), f"call or leave out {set(METHODS) - called ^ set(LEFT_OUT)}"
    unseen = set(NOTIFICATIONS) - {message["method"] for message in notified}
    assert not unseen, f"nothing caused {unseen}"


main()
