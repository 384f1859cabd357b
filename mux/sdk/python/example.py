"""Starts a session, streams it, answers its requests, and types into a terminal. Run it in a project's folder."""

import asyncio

from ws_sdk import Client, connect


async def approve_requests(ws: Client, session: str) -> None:
    answered = set()
    with ws.notifications() as notifications:
        await ws.session.subscribe(session=session)
        async for notification in notifications:
            if notification["method"] != "session/changed":
                continue
            for changed in notification["params"]["sessions"]:
                for request in changed["requests"]:
                    if request["id"] not in answered:
                        answered.add(request["id"])
                        # A real program would ask a person here. This one lets the agent list files, and no more.
                        is_allowed = request["subject"] == "ls"
                        print("approving:" if is_allowed else "denying:", request["subject"])
                        await ws.request.answer(request=request["id"], verdict="approve" if is_allowed else "deny")


async def main() -> None:
    async with connect(client="example") as ws:
        session = (await ws.session.create(permissions="manual"))["id"]
        approving = asyncio.create_task(approve_requests(ws, session))

        sent = await ws.message.send(session=session, text="Run `ls`, and tell me what is here.")
        async with ws.stream_transcript(session, after=sent["after"], until_turn=sent["turn"]) as updates:
            async for update in updates:
                if update["method"] == "transcript/changed":
                    for item in update["params"]["items"]:
                        print(f"{item['kind']} {item['status']}: {item['text'] or item['title']}")
        approving.cancel()

        terminal = (await ws.terminal.create(session=session, argv=["sh"]))["id"]
        await ws.terminal.write(terminal=terminal, text="echo $((6 * 7)); exit", enter=True)
        await ws.terminal.wait(terminal=terminal)
        print("\n".join((await ws.terminal.read(terminal=terminal))["lines"]).strip())


asyncio.run(main())
