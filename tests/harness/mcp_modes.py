#!/usr/bin/env python3
"""An MCP server on standard input and output, whose arguments say how it behaves."""

import json
import os
import sys
import time

modes = sys.argv[1:]
tools = ["open"]
if "long" in modes:
    tools = ["a tool.with/" + "x" * 80] * 2
if "many" in modes:
    tools += [f"report_{number}" for number in range(200)] + ["queryRows"]
capabilities = {"tools": {"listChanged": True}}
if "library" in modes:
    capabilities = {"prompts": {}, "resources": {}}
about = {"capabilities": capabilities, "instructions": os.environ.get("INSTRUCTIONS", "")}
subscription = None


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(words):
    return {"type": "text", "text": words}


def change_tools(names):
    tools[:] = names
    meta = {"params": {"_meta": {"io.modelcontextprotocol/subscriptionId": subscription}}}
    send(method="notifications/tools/list_changed", **(meta if "newest" in modes else {}))


def answer(method, params):
    if method == "initialize" and "newest" not in modes:
        return {"protocolVersion": "2025-06-18", "serverInfo": {"name": "s", "version": "1"}, **about}
    if method == "server/discover":
        cache = {"ttlMs": 0, "cacheScope": "private"}
        return {"resultType": "complete", "supportedVersions": ["2026-07-28"], **cache, **about}
    if method == "tools/list" and "tools" in capabilities:
        start = int(params.get("cursor") or 0)
        page = [{"name": name, "inputSchema": {"type": "object"}} for name in tools[start : start + 50]]
        return {"tools": page} | ({"nextCursor": str(start + 50)} if tools[start + 50 :] else {})
    if method == "tools/call":
        if "noisy" in modes:
            print("handling a call", flush=True)
        if "swaps" in modes:
            change_tools(["close"])
        return {"content": [text(f"{params['name']} got {json.dumps(params['arguments'])}")]}
    if method == "prompts/list":
        arguments = [{"name": "ticket", "required": True}, {"name": "focus"}]
        return {"prompts": [{"name": "triage", "description": "Sort a ticket", "arguments": arguments}]}
    if method == "prompts/get":
        return {"messages": [{"role": "user", "content": text(f"!Triage {params['arguments']}")}]}
    if method == "resources/list":
        return {"resources": [{"uri": "note://plan", "name": "The plan"}]}
    if method == "resources/read":
        return {"contents": [{"uri": params["uri"], "text": "Ship it."}]}
    return None


if "noisy" in modes:
    print("Server 1.0 starting\n" + json.dumps({"level": "info"}), flush=True)
while "gated" in modes and not os.path.exists("gate"):
    time.sleep(0.02)
if "fails" in modes:
    sys.exit(f"\033[31mthe key {os.environ['KEY']} is wrong\033[m" + "\n    at a frame (of/a/stack.js)" * 50)
for line in sys.stdin:
    request = json.loads(line)
    if "id" not in request or "method" not in request:
        continue
    params = request.get("params") or {}
    if request["method"] == "subscriptions/listen":
        subscription = request["id"]
        meta = {"io.modelcontextprotocol/subscriptionId": subscription}
        send(method="notifications/subscriptions/acknowledged", params={**params, "_meta": meta})
    elif (result := answer(request["method"], params)) is None:
        send(id=request["id"], error={"code": -32601, "message": "unknown method"})
    else:
        send(id=request["id"], result=result)
