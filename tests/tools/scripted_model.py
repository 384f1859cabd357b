"""A model's server on loopback whose replies come from a function. It speaks four wire formats."""

import json
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]
# Gets what the user has said and how many replies came before; gives the Chat Completions deltas of the next reply.
Script = Callable[[str, int], Iterable[Json]]
# What each agent calls its shell tool, and that tool's command.
SHELL_TOOLS = {
    "shell": "command",
    "Bash": "command",
    "exec_command": "cmd",
    "bash": "command",
    "run_shell_command": "command",
}


def say(text: str) -> Json:
    return {"content": text}


def calls(*wanted: tuple[str, Json]) -> Json:
    functions = ({"name": name, "arguments": json.dumps(arguments)} for name, arguments in wanted)
    return {
        "tool_calls": [
            {"index": index, "id": f"call_{uuid.uuid4().hex}", "type": "function", "function": function}
            for index, function in enumerate(functions)
        ]
    }


def parts(deltas: Iterable[Json]) -> Iterator[tuple[str, str, str]]:
    """Each piece as a call's id, a tool's name and its arguments; or as two blanks and text."""
    for delta in deltas:
        if "content" in delta:
            yield "", "", delta["content"]
        for call in delta.get("tool_calls", []):
            yield call["id"], call["function"]["name"], call["function"]["arguments"]


def chat(deltas: Iterable[Json], tokens: int) -> Iterator[Json]:
    written = 0
    for delta in deltas:
        written += len(json.dumps(delta))
        yield {"choices": [{"index": 0, "delta": delta}]}
    usage = {"prompt_tokens": tokens, "completion_tokens": written // 4}
    yield {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}], "usage": usage}


def anthropic(deltas: Iterable[Json], tokens: int) -> Iterator[Json]:
    usage, reason = {"input_tokens": tokens, "output_tokens": 20}, "end_turn"
    message = {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "content": [],
    }
    yield {"type": "message_start", "message": message | {"usage": usage}}
    for index, (call, name, text) in enumerate(parts(deltas)):
        block: Json = (
            {"type": "tool_use", "id": call, "name": name, "input": {}} if call else {"type": "text", "text": ""}
        )
        delta = {"type": "input_json_delta", "partial_json": text} if call else {"type": "text_delta", "text": text}
        reason = "tool_use" if call else reason
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


def responses(deltas: Iterable[Json], tokens: int) -> Iterator[Json]:
    response = {"id": f"resp_{uuid.uuid4().hex}"}
    yield {"type": "response.created", "response": response}
    for call, name, text in parts(deltas):
        item: Json = {"type": "function_call", "call_id": call, "name": name, "arguments": text}
        if not call:
            item = {"type": "message", "id": f"msg_{uuid.uuid4().hex}", "role": "assistant", "content": []}
            yield {"type": "response.output_item.added", "item": item}
            yield {"type": "response.output_text.delta", "item_id": item["id"], "delta": text}
            item["content"] = [{"type": "output_text", "text": text}]
        yield {"type": "response.output_item.done", "item": item}
    usage = {"input_tokens": tokens, "output_tokens": 20, "total_tokens": tokens + 20}
    yield {"type": "response.completed", "response": response | {"usage": usage}}


def gemini(deltas: Iterable[Json], tokens: int) -> Iterator[Json]:
    said = [
        {"functionCall": {"name": name, "args": json.loads(text)}} if call else {"text": text}
        for call, name, text in parts(deltas)
    ]
    usage = {"promptTokenCount": tokens, "candidatesTokenCount": 20, "totalTokenCount": tokens + 20}
    yield {
        "candidates": [{"content": {"role": "model", "parts": said}, "finishReason": "STOP"}],
        "usageMetadata": usage,
    }


def with_own_shell(deltas: Iterable[Json], body: Json) -> Iterator[Json]:
    """Turns calls of `shell` into calls of the shell tool that the request offers."""
    tools = [each for tool in body["tools"] for each in tool.get("functionDeclarations", [tool.get("function", tool)])]
    own = next(tool["name"] for tool in tools if tool.get("name") in SHELL_TOOLS)
    for delta in deltas:
        for function in (call["function"] for call in delta.get("tool_calls", [])):
            if function["name"] == "shell" != own:
                function.update(
                    name=own, arguments=json.dumps({SHELL_TOOLS[own]: json.loads(function["arguments"])["command"]})
                )
        yield delta


def reply(script: Script, body: Json) -> Iterable[Json]:
    """Agents also ask for titles and the like, which must not use up the script."""
    if not body.get("tools") or body.get("text", {}).get("format"):
        return [say("A title")]
    turns = body.get("messages") or body.get("input") or body["contents"]
    said = [turn.get("content") or turn.get("parts") for turn in turns if turn.get("role") == "user"]
    texts = [block.get("text", "") for it in said for block in (it if isinstance(it, list) else [{"text": it}])]
    replies = sum(turn.get("role") in ("assistant", "model") or turn.get("type") == "function_call" for turn in turns)
    return with_own_shell(script("\n".join(texts).strip(), replies), body)


def serve(script: Script, model: str = "scripted", on_request: Callable[[int], None] = lambda _: None) -> str:
    """Starts the server in the background, and gives its address. `on_request` is told the size of each request."""

    class Handler(BaseHTTPRequestHandler):
        disable_nagle_algorithm = True

        def log_message(self, *_: object) -> None:
            pass

        def begin(self, kind: str) -> None:
            self.send_response(200)
            self.send_header("content-type", kind)
            self.end_headers()

        def do_GET(self) -> None:
            self.begin("application/json")
            self.wfile.write(json.dumps({"data": [{"id": model, "context_length": 1_000_000}]}).encode())

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["content-length"]))
            wires = {
                "/chat/completions": chat,
                "/messages": anthropic,
                "/responses": responses,
                ":streamGenerateContent": gemini,
            }
            wire = next((wire for path, wire in wires.items() if self.path.split("?")[0].endswith(path)), None)
            if wire is None:
                return self.send_error(404)
            on_request(len(body))
            self.begin("text/event-stream")
            try:
                for event in wire(reply(script, json.loads(body)), len(body) // 4):
                    name = f"event: {event['type']}\n" if "type" in event else ""
                    self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
            except ConnectionError:
                pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 256

    server = Server(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def config(address: str, model: str = "scripted") -> str:
    """What points ws at that server."""
    return f'model = "local/{model}"\n[providers.local]\napi = "chat"\nbase_url = "{address}/v1"\n'
