"""The client, and the stream of a transcript that outlives a restart of the server."""

import asyncio
import os
from collections.abc import AsyncGenerator, AsyncIterator, Mapping, Sequence
from contextlib import AbstractContextManager, aclosing, asynccontextmanager
from typing import Any

from . import types
from ._connection import Connection, Listener, Program, WsError
from .methods import Methods

Update = types.TranscriptChangedNotification | types.TranscriptDraftNotification

# A stream looks for a new server for about ten seconds.
RESUME_ATTEMPTS = 40
RESUME_PAUSE_SECONDS = 0.25


@asynccontextmanager
async def connect(
    *,
    client: str = "python",
    path: str | os.PathLike[str] = "ws",
    host: str | None = None,
    scopes: Sequence[types.Scope] | None = None,
    cwd: str | os.PathLike[str] | None = None,
    variables: Mapping[str, str] | None = None,
) -> AsyncIterator["Client"]:
    """Runs `ws api` until the end of the `async with`. That starts the server if none runs.

    :param client: This program's name, for the audit.
    :param path: The `ws` to run.
    :param host: Work on this machine, over SSH.
    :param scopes: Keep only these scopes.
    :param cwd: The folder that calls mean where they name none. With `host`, it is on that machine.
    :param variables: Added to the environment of `ws api`, which new sessions get unless they are on a `host`.
    """
    program = Program(os.fspath(path), host, scopes, None if cwd is None else os.fspath(cwd), variables or {})
    connection = await Connection.open(program)
    try:
        ws = Client(program, connection)
        await ws.initialize(client=client)
        yield ws
    finally:
        await connection.close()


class Client(Methods):
    """Has each method of the API, as in `ws.session.create()` for `session/create`. Calls may overlap."""

    def __init__(self, program: Program, connection: Connection) -> None:
        super().__init__(connection.call)
        self._program = program
        self._connection = connection

    async def call(self, method: str, params: Mapping[str, object], *, idempotency_key: str | None = None) -> Any:
        """Calls a method by its name, such as one that is newer than this package."""
        return await self._connection.call(method, params, idempotency_key)

    def notifications(self) -> AbstractContextManager[Listener]:
        """Collects notifications until the end of the `with`. Subscribe inside it, so as not to miss the first."""
        return self._connection.listen()

    @asynccontextmanager
    async def stream_transcript(
        self, session: str, *, after: str | None = None, until_turn: str | None = None, sub_agents: bool = False
    ) -> AsyncIterator["TranscriptStream"]:
        """Follows a transcript until the end of the `async with`, through a `ws api` of its own.

        :param after: A stream's `cursor`, or a message's `after`. Without it, the first update has the latest page.
        :param until_turn: End once all of this turn has been given.
        :param sub_agents: Also give the items of the session's sub-agents.
        """
        stream = TranscriptStream(self._program, session, after, until_turn, sub_agents=sub_agents)
        async with aclosing(stream._updates):
            yield stream


class TranscriptStream:
    """Gives `transcript/changed` and `transcript/draft`, and goes on from its cursor when the server is restarted."""

    def __init__(
        self, program: Program, session: str, after: str | None, until_turn: str | None, *, sub_agents: bool
    ) -> None:
        self.cursor = after
        """The `after` that goes on from the last update that was given."""
        self._program = program
        self._session = session
        self._until_turn = until_turn
        self._sub_agents = sub_agents
        self._updates = self._follow()

    def __aiter__(self) -> AsyncIterator[Update]:
        return self._updates

    async def _follow(self) -> AsyncGenerator[Update, None]:
        attempts_left = RESUME_ATTEMPTS
        while True:
            connection = await Connection.open(self._program)
            try:
                with connection.listen() as listener:
                    ws = Methods(connection.call)
                    await ws.transcript.subscribe(session=self._session, after=self.cursor, sub_agents=self._sub_agents)
                    attempts_left = RESUME_ATTEMPTS
                    async with aclosing(self._read(ws, listener)) as updates:
                        async for update in updates:
                            yield update
                    return
            except WsError as error:
                if error.name not in ("disconnected", "overloaded"):
                    raise
                lost = error
            finally:
                await connection.close()
            # A new `ws api` would start a server, and undo a person's `ws server stop`.
            while True:
                if attempts_left == 0:
                    raise lost
                attempts_left -= 1
                await asyncio.sleep(RESUME_PAUSE_SECONDS)
                if await self._program.is_server_running():
                    break

    async def _read(self, ws: Methods, listener: Listener) -> AsyncGenerator[Update, None]:
        async def end_with(turn: str) -> None:
            try:
                # The server sends a reply only after the notifications that were due.
                await ws.turn.wait(turn=turn)
                listener._end(None)
            except WsError as error:
                listener._end(error)

        waiting = asyncio.create_task(end_with(self._until_turn)) if self._until_turn else None
        try:
            async for update in listener:
                if update["method"] == "transcript/changed":
                    self.cursor = update["params"]["cursor"]
                    yield update
                elif update["method"] == "transcript/draft":
                    yield update
        finally:
            if waiting:
                waiting.cancel()
