"""One `ws api` child: the calls that wait for its replies, and the listeners that wait for its notifications."""

import asyncio
import itertools
import json
import os
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from .types import ERROR_CODES, ErrorName, Notification

# A page of large items is one line, and asyncio's own limit is 64 KiB.
MAX_LINE_BYTES = 1 << 30
MAX_UNREAD_NOTIFICATIONS = 10_000
MAX_STDERR_BYTES = 4096


class WsError(Exception):
    """A call failed. `name` is for programs to branch on, and `message` is for people."""

    def __init__(self, name: ErrorName, message: str, code: int | None = None) -> None:
        super().__init__(name, message, code)
        self.name = name
        self.message = message
        self.code = ERROR_CODES[name] if code is None else code

    def __str__(self) -> str:
        return f"{self.message} ({self.name})"


@dataclass(frozen=True)
class Program:
    """Says how to run `ws`."""

    path: str
    host: str | None
    scopes: Sequence[str] | None
    cwd: str | None
    variables: Mapping[str, str]

    async def start(self, *arguments: str) -> asyncio.subprocess.Process:
        folder = self.cwd
        if self.host is not None:
            arguments = (f"--host={self.host}:{folder}" if folder else f"--host={self.host}", *arguments)
            folder = None
        return await asyncio.create_subprocess_exec(
            self.path,
            *arguments,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            cwd=folder,
            env={**os.environ, **self.variables},
            limit=MAX_LINE_BYTES,
        )

    async def is_server_running(self) -> bool:
        """Unlike `ws api`, this does not start a server."""
        child = await self.start("server", "status")
        try:
            await child.communicate()
        finally:
            kill(child)
            await child.wait()
        return child.returncode == 0


def kill(child: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        child.kill()


class Listener:
    """Gives the notifications that have come since it was made, to one `async for`."""

    def __init__(self) -> None:
        self._unread: deque[Notification] = deque()
        self._has_news = asyncio.Event()
        self._has_ended = False
        self._error: WsError | None = None

    def _push(self, notification: Notification) -> None:
        if len(self._unread) >= MAX_UNREAD_NOTIFICATIONS:
            # To stop reading from the child would also hold up the replies.
            self._end(WsError("overloaded", "notifications came faster than they were read; subscribe again"))
        elif not self._has_ended:
            self._unread.append(notification)
            self._has_news.set()

    def _end(self, error: WsError | None) -> None:
        if not self._has_ended:
            self._has_ended = True
            self._error = error
            self._has_news.set()

    def __aiter__(self) -> "Listener":
        return self

    async def __anext__(self) -> Notification:
        while not self._unread:
            if self._has_ended:
                raise self._error or StopAsyncIteration
            self._has_news.clear()
            await self._has_news.wait()
        return self._unread.popleft()


class Connection:
    def __init__(self, child: asyncio.subprocess.Process) -> None:
        self._child = child
        self._ids = itertools.count(1)
        self._open_calls: dict[int, asyncio.Future[Any]] = {}
        self._listeners: set[Listener] = set()
        self._why_ended: str | None = None
        self._reader = asyncio.create_task(self._read())

    @classmethod
    async def open(cls, program: Program) -> "Connection":
        scopes = [] if program.scopes is None else [f"--scope={','.join(program.scopes)}"]
        return cls(await program.start("api", *scopes))

    async def call(self, method: str, params: Mapping[str, object], idempotency_key: str | None) -> Any:
        if self._why_ended is not None:
            raise WsError("disconnected", self._why_ended)
        call_id = next(self._ids)
        given = {name: value for name, value in params.items() if value is not None}
        request = {"jsonrpc": "2.0", "id": call_id, "method": method, "params": given}
        if idempotency_key is not None:
            request["idempotency_key"] = idempotency_key
        line = json.dumps(request, allow_nan=False).encode() + b"\n"
        reply = self._open_calls[call_id] = asyncio.get_running_loop().create_future()
        try:
            assert self._child.stdin
            self._child.stdin.write(line)
            return await reply
        finally:
            del self._open_calls[call_id]

    @contextmanager
    def listen(self) -> Iterator[Listener]:
        listener = Listener()
        if self._why_ended is not None:
            listener._end(WsError("disconnected", self._why_ended))
        self._listeners.add(listener)
        try:
            yield listener
        finally:
            self._listeners.remove(listener)
            listener._end(None)

    async def close(self) -> None:
        for listener in self._listeners:
            listener._end(None)
        self._end("the client was closed")
        # The end of its input would not do: `ws api` then still waits for the replies that are due.
        kill(self._child)
        await asyncio.shield(self._reader)

    def _end(self, why: str) -> None:
        if self._why_ended is not None:
            return
        self._why_ended = why
        for reply in self._open_calls.values():
            if not reply.done():
                reply.set_exception(WsError("disconnected", why))
        for listener in self._listeners:
            listener._end(WsError("disconnected", why))

    def _take(self, message: Any) -> None:
        if "id" not in message:
            for listener in self._listeners:
                listener._push(message)
            return
        reply = self._open_calls.get(message["id"])
        if reply is None or reply.done():
            # Its caller was cancelled.
            return
        if error := message.get("error"):
            reply.set_exception(WsError(error["data"]["name"], error["message"], error["code"]))
        else:
            reply.set_result(message["result"])

    async def _read_stderr(self) -> str:
        assert self._child.stderr
        latest = b""
        while chunk := await self._child.stderr.read(MAX_STDERR_BYTES):
            latest = (latest + chunk)[-MAX_STDERR_BYTES:]
        return latest.decode(errors="replace").strip()

    async def _read(self) -> None:
        assert self._child.stdin and self._child.stdout
        stderr = asyncio.create_task(self._read_stderr())
        try:
            while (line := await self._child.stdout.readline()).endswith(b"\n"):
                self._take(json.loads(line))
        except (ValueError, KeyError, TypeError) as error:
            self._end(f"`ws api` wrote something that is no message: {error!r}")
            kill(self._child)
        self._child.stdin.close()
        status = await self._child.wait()
        self._end(await stderr or f"`ws api` ended with status {status}")
