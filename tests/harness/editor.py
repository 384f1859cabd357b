# An editor on the protocol's official Python SDK, which checks every message against the schema.
import asyncio
import os
import sys

from acp import PROTOCOL_VERSION, Client, RequestPermissionResponse, spawn_agent_process
from acp.schema import AllowedOutcome, TextContentBlock


def text_block(text):
    return TextContentBlock(type="text", text=text)


class Editor(Client):
    def __init__(self):
        self.updates, self.asked, self.slow = [], [], asyncio.Event()

    def said(self, kind="agent_message_chunk"):
        return "".join(it.content.text for it in self.updates if it.session_update == kind)

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)
        if self.said().endswith("Slowly"):
            self.slow.set()

    async def request_permission(self, options, session_id, tool_call, **_):
        self.asked.append(tool_call.title)
        once = next(option.option_id for option in options if option.kind == "allow_once")
        return RequestPermissionResponse(outcome=AllowedOutcome(outcome="selected", option_id=once))


def connect(editor):
    return spawn_agent_process(editor, sys.argv[1], "acp", "--permissions", "manual", env=dict(os.environ))


async def main():
    async with connect(editor := Editor()) as (agent, _):
        await agent.initialize(protocol_version=PROTOCOL_VERSION)
        session = (await agent.new_session(cwd=os.getcwd(), mcp_servers=[])).session_id
        assert (await agent.prompt(session_id=session, prompt=[text_block("!do it")])).stop_reason == "end_turn"
        assert (editor.said(), editor.asked) == ("Running it.It ran.", ["run a command: echo from-the-pane"])
        assert any(getattr(it, "status", "") == "completed" and "from-the-pane" in str(it) for it in editor.updates)
        await agent.set_session_mode(session_id=session, mode_id="plan")
        slow = asyncio.create_task(agent.prompt(session_id=session, prompt=[text_block("again")]))
        await editor.slow.wait()
        await agent.cancel(session_id=session)
        assert (await slow).stop_reason == "cancelled"
    async with connect(editor := Editor()) as (agent, _):
        await agent.initialize(protocol_version=PROTOCOL_VERSION)
        loaded = await agent.load_session(cwd=os.getcwd(), session_id=session, mcp_servers=[])
        await editor.slow.wait()
        assert (loaded.modes.current_mode_id, editor.said("user_message_chunk")) == ("plan", "!do itagain")


asyncio.run(asyncio.wait_for(main(), 60))
