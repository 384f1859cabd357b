#!/usr/bin/python3
# A scripted ACP agent. Each line of a prompt names one of the steps below, with its argument.
import itertools
import json
import os
import queue
import subprocess
import sys
import threading
import time
import urllib.request
from pathlib import Path

FAULT = os.environ.get("FAULT", "")
# How it takes a message in mid-turn: "request", "prompt", or not at all.
STEERING = os.environ.get("STEERING", "")
MEMORY = Path(os.environ.get("XDG_DATA_HOME") or os.environ["HOME"]) / "conversation"
MEMORY.parent.mkdir(parents=True, exist_ok=True)
numbers, answers, cancelled, lock = itertools.count(), {}, threading.Event(), threading.Lock()
state = {"model": "small", "mode": "careful", "cost": 0.0, "client": {}, "conversation": "c1", "prompts": []}
steered, sub_agents, local = queue.Queue(), {}, threading.local()
if "--sign-in" in sys.argv:
    MEMORY.with_name("login").write_text(code := input("Your code: "))
    sys.exit(code != "right")


def send(**message):
    with lock:
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def conversation():
    return getattr(local, "sub_agent", state["conversation"])


def update(name, to=None, /, **fields):
    params = {"sessionId": to or conversation(), "update": {"sessionUpdate": name, **fields}}
    send(method="session/update", params=params)


def request(method, **params):
    number = state["request"] = next(numbers)
    answers[number] = queue.Queue()
    send(id=number, method=method, params={"sessionId": conversation(), **params})
    return answers[number].get()


def say(text):
    update("agent_message_chunk", content={"type": "text", "text": text})


def text(words):
    return [{"type": "content", "content": {"type": "text", "text": words}}]


def announce(command, **fields):
    call = f"call{os.getpid()}-{next(numbers)}"
    update("tool_call", toolCallId=call, title="Terminal", kind="execute", status="pending")
    update("tool_call_update", toolCallId=call, rawInput={"command": command}, **fields)
    return call


def gate(name):
    while not Path(name).exists():
        time.sleep(0.01)


def run(command):
    call = announce(command, status="in_progress")
    shell = [os.environ["SHELL"], "-c", command]
    done = subprocess.run(shell, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    update("tool_call_update", toolCallId=call, status="completed", content=text(done.stdout.decode()))
    say(f"status {done.returncode}: {done.stdout.decode()!r}")


def ask(command):
    call = announce(command)
    kinds = {"x": "reject_once", "y": "allow_always", "z": "allow_once"}
    options = [{"optionId": name, "name": kind, "kind": kind} for name, kind in kinds.items()]
    outcome = request("session/request_permission", toolCall={"toolCallId": call}, options=options)["outcome"]
    MEMORY.with_name("outcome").write_text(outcome["outcome"] + "\n")
    update("tool_call_update", toolCallId=call, status="failed" if outcome.get("optionId") == "x" else "completed")
    say(kinds.get(outcome.get("optionId"), "cancelled"))


def edit(path):
    diff = {"type": "diff", "path": os.path.abspath(path), "oldText": "one\n", "newText": "two\n"}
    update("tool_call", toolCallId=f"e{next(numbers)}", title=path, kind="edit", status="completed", content=[diff])


def late(name):
    call = announce("make slow", _meta={"terminal_info": {"terminal_id": "mine"}})
    gate(name)
    meta = {"terminal_output": {"data": "all at once\n"}, "terminal_exit": {"exit_code": 3}}
    update("tool_call_update", toolCallId=call, status="failed", _meta=meta)


def flood(way):
    call, whole = announce("count", status="in_progress"), ""
    assert state["client"]["_meta"]["terminal_output"]
    for number in range(2000):
        whole += (line := f"line {number} {'x' * 60}\n")
        news = {"_meta": {"terminal_output": {"data": line}}} if way == "deltas" else {"content": text(whole)}
        update("tool_call_update", toolCallId=call, **news)
    gate("go")
    update("tool_call_update", toolCallId=call, status="completed")


def terminal(command):
    own = {
        "terminalId": request("terminal/create", command=command, env=[{"name": "V", "value": "a 'b"}])["terminalId"]
    }
    request("terminal/wait_for_exit", **own)
    say(json.dumps(request("terminal/output", **own)))
    request("terminal/release", **own)


def spend(_):
    state["cost"] += 0.25
    update("usage_update", used=250, size=1000, cost={"amount": state["cost"], "currency": "USD"})


def use_tool(name, arguments):
    server = json.loads(MEMORY.with_name("servers").read_text())[-1]
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "fake", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": name, "arguments": json.loads(arguments)}},
    ]
    with subprocess.Popen([server["command"], *server["args"]], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as mcp:
        mcp.stdin.write("".join(json.dumps({"jsonrpc": "2.0", **it}) + "\n" for it in messages).encode())
        mcp.stdin.flush()
        return next(it for it in map(json.loads, mcp.stdout) if it.get("id") == 2)["result"]["content"]


def wake(arguments):
    say(use_tool("schedule_wakeup", arguments)[0]["text"])


def browse(arguments):
    say("".join(it.get("text") or f"{it['mimeType']} {len(it['data'])}" for it in use_tool("browser", arguments)))


def form(properties):
    schema = {"type": "object", "properties": json.loads(properties)}
    say(json.dumps(request("elicitation/create", mode="form", message="About the store", requestedSchema=schema)))


def propose(plan):
    call = {"toolCallId": f"p{next(numbers)}", "kind": "switch_mode", "title": "Ready?"}
    kinds = {"Yes, and never ask": "allow_always", "Yes, and ask": "allow_once", "No, think on": "reject_once"}
    options = [{"optionId": name, "name": name, "kind": kind} for name, kind in kinds.items()]
    asked = call | {"rawInput": {"plan": plan.replace("|", "\n")}}
    outcome = request("session/request_permission", toolCall=asked, options=options)["outcome"]
    update("tool_call_update", toolCallId=call["toolCallId"], status="completed")
    say(outcome.get("optionId", "cancelled"))


def withdraw(name):
    """Takes its latest request back, once there is a file by this name."""

    def wait_and_cancel():
        gate(name)
        send(method="$/cancel_request", params={"requestId": state["request"]})

    threading.Thread(target=wait_and_cancel).start()


def delegate(words):
    """Starts a sub-agent: its name, and then its steps with semicolons between them."""
    name, _, script = words.partition(" ")
    parent = conversation()

    def work():
        local.sub_agent = name
        update("session_message", messageId="m", recipientSessionId=name, content=[{"type": "text", "text": script}])
        perform(script.split("; "), sub_agents[name])
        usage = {"inputTokens": 7, "outputTokens": 2, "totalTokens": 9}
        reason = "cancelled" if sub_agents[name].is_set() else "end_turn"
        update("subagent_update", parent, sessionId=name, state={"state": "idle", "stopReason": reason, "usage": usage})

    sub_agents[name] = threading.Event()
    update("subagent_update", sessionId=name, title=name, state={"state": "running"})
    state["worker"] = threading.Thread(target=work)
    state["worker"].start()


def quota(percent):
    meter = {"label": "5-hour limit", "usedPercent": float(percent), "resetsAt": "2999-01-01T12:00:00Z"}
    old = {"label": "Old limit", "usedPercent": 99, "resetsAt": "2000-01-01T00:00:00Z"}
    send(method="quota/status_update", params={"pools": [{"label": "Plan usage", "meters": [old, meter]}]})


def tool(result):
    content = text(result.replace("|", "\n"))
    update("tool_call", toolCallId=f"t{next(numbers)}", title="Look", kind="other", status="failed", content=content)


def crash(_):
    print("panic: out of cheese", file=sys.stderr, flush=True)
    os._exit(3)


STEPS = {
    **{step.__name__: step for step in (say, run, ask, edit, late, flood, terminal, spend, wake, browse, crash, gate)},
    **{step.__name__: step for step in (form, propose, withdraw, delegate, quota, tool)},
    "join": lambda _: state["worker"].join(),
    "listen": lambda _: say(f"heard {steered.get()}"),
    "halt": lambda _: sub_agents[conversation()].wait(),
    "think": lambda words: update("agent_thought_chunk", content={"type": "text", "text": words}),
    "plan": lambda step: update("plan", entries=[{"content": step, "priority": "high", "status": "in_progress"}]),
    "read": lambda path: say(json.dumps(request("fs/read_text_file", path=os.path.abspath(path), line=2, limit=1))),
    "write": lambda path: say(json.dumps(request("fs/write_text_file", path=os.path.abspath(path), content="new\n"))),
    "open": lambda path: say(Path(os.path.expandvars(path)).read_text()),
    "get": lambda url: say(urllib.request.urlopen(url).read().decode()),
    "variable": lambda name: say(str(len(os.environ.get(name, "")))),
    "pid": lambda _: say(str(os.getpid())),
    "recall": lambda _: say(f"{state['model']} {state['mode']} {MEMORY.read_text()!r}"),
    "later": lambda name: threading.Thread(target=lambda: (gate(name), say("unprompted"))).start(),
    "/tidy": lambda words: say(f"tidied {words}"),
}


def perform(lines, stop):
    for name, _, argument in (line.partition(" ") for line in lines):
        if not stop.is_set():
            STEPS.get(name, lambda _: None)(argument)


def prompt(number, params):
    cancelled.clear()
    if FAULT == "signed-out" and not MEMORY.with_name("login").exists():
        return send(id=number, error={"code": -32000, "message": "Authentication required"})
    words = params["prompt"][0]["text"]
    if (limited := MEMORY.with_name("limited")).exists():
        limited.unlink()
        return send(id=number, error={"code": -32603, "message": "API Error: Rate limit reached"})
    with MEMORY.open("a") as memory:
        memory.write(words + ";")
    state["prompts"] = [number]
    perform(words.splitlines(), cancelled)
    ended, state["prompts"] = state["prompts"], []
    usage = {"inputTokens": 60, "cachedReadTokens": 40, "outputTokens": 20, "totalTokens": 120}
    for each in ended:
        if cancelled.is_set():
            send(id=each, error={"code": -32800, "message": "Request cancelled"})
        else:
            send(id=each, result={"stopReason": "end_turn", "usage": usage})


def introduction():
    agent = {"protocolVersion": 1, "agentCapabilities": {"loadSession": FAULT != "forgets"}}
    if FAULT == "signed-out":
        agent["authMethods"] = [{"id": "code", "name": "Code", "type": "terminal", "args": ["--sign-in"]}]
    if STEERING == "prompt":
        agent["agentInfo"] = {"name": "OpenCode", "version": "1"}
    return agent | {"_meta": {"steering": {"supported": STEERING == "request"}}}


def offer():
    values = [{"value": name, "name": name.title()} for name in ("small", "large")]
    model = {"id": "m", "name": "Model", "category": "model", "type": "select", "options": values}
    modes = [{"id": name, "name": name.title()} for name in ("careful", "plan" if FAULT == "plans" else "bold")]
    return {
        "configOptions": [model | {"currentValue": state["model"]}],
        "modes": {"currentModeId": state["mode"], "availableModes": modes},
    }


print("a banner that is not JSON", flush=True)
if FAULT == "junk":
    print("usage: fake-agent [--acp]", file=sys.stderr, flush=True)
    print("junk\n" * 1000, flush=True)
    sys.stdin.read()
for message in map(json.loads, sys.stdin):
    number, params = message.get("id"), message.get("params")
    match message.get("method"):
        case None:
            answers[number].put(message.get("result", message.get("error")))
        case "initialize":
            state["client"] = params["clientCapabilities"]
            send(id=number, result=introduction())
        case "session/new" if FAULT == "login":
            print("no credentials found", file=sys.stderr, flush=True)
            send(id=number, error={"code": -32000, "message": "Authentication required"})
        case "session/new" | "session/load" as method:
            if method == "session/new":
                MEMORY.write_text("")
                MEMORY.with_name("servers").write_text(json.dumps(params["mcpServers"]))
            else:
                state["conversation"] = params["sessionId"]
                say("replayed history")
            send(id=number, result={"sessionId": state["conversation"], **offer()})
            update("available_commands_update", availableCommands=[{"name": "tidy", "description": "Tidy the code"}])
        case "session/set_mode":
            state["mode"] = params["modeId"]
            send(id=number, result={})
        case "session/set_config_option":
            state["model"] = params["value"]
            send(id=number, result={"configOptions": offer()["configOptions"]})
        case "_session/steering" if FAULT == "deaf" or not state["prompts"]:
            send(id=number, result={"outcome": "promptRequired"})
        case "_session/steering":
            send(id=number, result={"outcome": "injected"})
            steered.put(params["prompt"][0]["text"])
        case "session/prompt" if state["prompts"]:
            state["prompts"].append(number)
            steered.put(params["prompt"][0]["text"])
        case "session/prompt":
            threading.Thread(target=prompt, args=(number, params), daemon=True).start()
        case "session/cancel":
            sub_agents.get(params["sessionId"], cancelled).set()
os._exit(0)
