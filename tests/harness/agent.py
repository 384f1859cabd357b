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
MEMORY = Path(os.environ.get("XDG_DATA_HOME") or os.environ["HOME"]) / "conversation"
MEMORY.parent.mkdir(parents=True, exist_ok=True)
numbers, answers, cancelled, lock = itertools.count(), {}, threading.Event(), threading.Lock()
state = {"model": "small", "mode": "careful", "cost": 0.0, "client": {}}


def send(**message):
    with lock:
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(name, /, **fields):
    send(method="session/update", params={"sessionId": "c1", "update": {"sessionUpdate": name, **fields}})


def request(method, **params):
    number = next(numbers)
    answers[number] = queue.Queue()
    send(id=number, method=method, params={"sessionId": "c1", **params})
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


def wake(arguments):
    server = json.loads(MEMORY.with_name("servers").read_text())[-1]
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "fake", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "schedule_wakeup", "arguments": json.loads(arguments)}},
    ]
    with subprocess.Popen([server["command"], *server["args"]], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as mcp:
        mcp.stdin.write("".join(json.dumps({"jsonrpc": "2.0", **it}) + "\n" for it in messages).encode())
        mcp.stdin.flush()
        say(next(it for it in map(json.loads, mcp.stdout) if it.get("id") == 2)["result"]["content"][0]["text"])


def crash(_):
    print("panic: out of cheese", file=sys.stderr, flush=True)
    os._exit(3)


STEPS = {
    **{step.__name__: step for step in (say, run, ask, edit, late, flood, terminal, spend, wake, crash, gate)},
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


def prompt(number, params):
    cancelled.clear()
    words = params["prompt"][0]["text"]
    if (limited := MEMORY.with_name("limited")).exists():
        limited.unlink()
        return send(id=number, error={"code": -32603, "message": "API Error: Rate limit reached"})
    with MEMORY.open("a") as memory:
        memory.write(words + ";")
    for name, _, argument in (line.partition(" ") for line in words.splitlines()):
        if not cancelled.is_set():
            STEPS.get(name, lambda _: None)(argument)
    if cancelled.is_set():
        return send(id=number, error={"code": -32800, "message": "Request cancelled"})
    usage = {"inputTokens": 60, "cachedReadTokens": 40, "outputTokens": 20, "totalTokens": 120}
    send(id=number, result={"stopReason": "end_turn", "usage": usage})


def offer():
    values = [{"value": name, "name": name.title()} for name in ("small", "large")]
    model = {"id": "m", "name": "Model", "category": "model", "type": "select", "options": values}
    modes = [{"id": name, "name": name.title()} for name in ("careful", "bold")]
    return {
        "configOptions": [model | {"currentValue": state["model"]}],
        "modes": {"currentModeId": state["mode"], "availableModes": modes},
    }


print("a banner that is not JSON", flush=True)
if FAULT == "junk":
    print("usage: fake-agent [--acp]", file=sys.stderr, flush=True)
    print("junk\n" * 1000, flush=True)
for message in map(json.loads, sys.stdin):
    number, params = message.get("id"), message.get("params")
    match message.get("method"):
        case None:
            answers[number].put(message.get("result", message.get("error")))
        case "initialize":
            state["client"] = params["clientCapabilities"]
            send(id=number, result={"protocolVersion": 1, "agentCapabilities": {"loadSession": FAULT != "forgets"}})
        case "session/new" if FAULT == "login":
            print("no credentials found", file=sys.stderr, flush=True)
            send(id=number, error={"code": -32000, "message": "Authentication required"})
        case "session/new" | "session/load" as method:
            if method == "session/new":
                MEMORY.write_text("")
                MEMORY.with_name("servers").write_text(json.dumps(params["mcpServers"]))
            else:
                say("replayed history")
            send(id=number, result={"sessionId": "c1", **offer()})
            update("available_commands_update", availableCommands=[{"name": "tidy", "description": "Tidy the code"}])
        case "session/set_mode":
            state["mode"] = params["modeId"]
            send(id=number, result={})
        case "session/set_config_option":
            state["model"] = params["value"]
            send(id=number, result={"configOptions": offer()["configOptions"]})
        case "session/prompt":
            threading.Thread(target=prompt, args=(number, params), daemon=True).start()
        case "session/cancel":
            cancelled.set()
os._exit(0)
