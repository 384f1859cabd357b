"""Tries the installed Python SDK on a model that runs each message as a command. It prints nothing if all is well."""

import asyncio
import os
import signal
import subprocess
from collections.abc import Awaitable
from pathlib import Path

from ws_sdk import WsError, connect

WAIT_FOR_GO = "until [ -e go ]; do sleep 0.05; done"


def children() -> list[int]:
    listed = subprocess.run(["pgrep", "-P", str(os.getpid())], capture_output=True, text=True)
    return [int(pid) for pid in listed.stdout.split()]


async def failure(call: Awaitable[object]) -> WsError:
    try:
        await call
    except WsError as error:
        return error
    raise AssertionError("it did not fail")


async def run_ws(*arguments: str) -> None:
    await asyncio.to_thread(subprocess.run, ["ws", *arguments], check=True, capture_output=True)


async def options_errors_pages_and_keys() -> None:
    os.mkdir("inner")
    async with connect(cwd="inner", variables={"COLOUR": "blue"}) as ws:
        made = [await ws.session.create(idempotency_key=key) for key in ["a", "b", "a", "c"]]
        assert made[0]["id"] == made[2]["id"]
        listed = [session["id"] async for session in ws.session.list_all(limit=1)]
        assert listed[-3:] == [made[0]["id"], made[1]["id"], made[3]["id"]]
        terminal = await ws.shell.run(session=made[0]["id"], command="echo $COLOUR > colour; seq 100000")
        await ws.terminal.wait(terminal=terminal["id"])
        assert Path("inner/colour").read_text() == "blue\n"
        assert "100000" in (await ws.terminal.read(terminal=terminal["id"], history=True))["lines"]
    async with connect(host="box", cwd=os.environ["FAR_FOLDER"]) as ws:
        far = await ws.session.create()
        assert (far["id"], far["cwd"]) == ("s1", os.environ["FAR_FOLDER"])
    async with connect(scopes=["read"]) as ws:
        error = await failure(ws.session.create())
        assert (error.name, error.code) == ("forbidden", 2)
        assert (await failure(ws.session.get(session="s999"))).name == "not_found"
    error = await failure(connect(scopes=["root"]).__aenter__())  # type: ignore[list-item]
    assert error.name == "disconnected" and "root" in error.message


async def calls_overlap_and_end_with_the_child() -> None:
    async with connect() as ws:
        sent = await ws.message.send(session={"permissions": "manual"}, text="echo overlapped")
        turn = asyncio.create_task(ws.turn.wait(turn=sent["turn"]))
        while not (requests := (await ws.request.list())["items"]):
            await asyncio.sleep(0.02)
        await ws.request.answer(request=requests[0]["id"], verdict="approve")
        assert "overlapped" in (await turn)["answer"]

        terminal = (await ws.terminal.create(session=sent["session"], argv=["sleep", "600"]))["id"]
        waits = [asyncio.create_task(failure(ws.terminal.wait(terminal=terminal))) for _ in range(2)]
        with ws.notifications() as notifications:
            await ws.server.get()
            [child] = children()
            os.kill(child, signal.SIGKILL)
            assert [error.name for error in await asyncio.gather(*waits)] == ["disconnected"] * 2
            assert (await failure(anext(notifications))).name == "disconnected"
        assert (await failure(ws.server.get())).name == "disconnected"
    async with connect() as ws:
        still_open = asyncio.create_task(failure(ws.terminal.wait(terminal=terminal)))
        await ws.server.get()
        async with ws.stream_transcript(sent["session"]) as updates:
            async for _ in updates:
                assert len(children()) == 2
                break
    assert (await still_open).name == "disconnected"


async def a_stream_outlives_a_restart_and_not_a_stop() -> None:
    async with connect() as ws:
        sent = await ws.message.send(session={}, text=f"{WAIT_FOR_GO}; echo resumed")
        items = []
        async with ws.stream_transcript(sent["session"], after=sent["after"], until_turn=sent["turn"]) as updates:
            async for update in updates:
                if update["method"] == "transcript/changed":
                    items += update["params"]["items"]
                if any(item["status"] == "running" for item in items) and not Path("go").exists():
                    await run_ws("server", "restart")
                    Path("go").touch()
    async with connect() as ws:
        whole = [item async for item in ws.transcript.list_all(session=sent["session"])]
        assert [item for item in items if item["status"] == "done"] == whole, (items, whole)
        assert "resumed" in whole[-1]["text"]

        async with ws.stream_transcript(sent["session"]) as updates:
            await anext(aiter(updates))
            await run_ws("server", "stop")

            async def read_on() -> None:
                async for _ in updates:
                    pass

            assert (await failure(read_on())).name == "disconnected"
    assert subprocess.run(["ws", "server", "status"], capture_output=True).returncode == 1


async def main() -> None:
    for check in [
        options_errors_pages_and_keys,
        calls_overlap_and_end_with_the_child,
        a_stream_outlives_a_restart_and_not_a_stop,
    ]:
        await check()
        assert children() == [], check.__name__


# Debugging would report each slow step of a busy machine.
asyncio.run(main(), debug=False)
