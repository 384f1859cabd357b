# Generated from openrpc.json by mux/sdk/generate.py. Do not edit: run scripts/references.
"""A function for each method of the API."""

from collections.abc import AsyncIterator, Sequence
from typing import cast

from . import types
from ._paging import Call, all_items


class ServerMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def get(self) -> types.Server:
        """Gives the server's process id and version.

        Scope: `read`.
        """
        return cast(types.Server, await self._call("server/get", {}, None))

    async def check(self, *, after: str | None = None, limit: int | None = None) -> types.FindingPage:
        """Checks the config, the store, the sandbox, the providers and the outside agents, as `ws doctor` does.

        Scope: `admin`.

        :param after: The `next` of the page before.
        :param limit: The most items to give: 200 by default, and 1,000 at most. A page of large items has
        fewer.
        """
        return cast(types.FindingPage, await self._call("server/check", {"after": after, "limit": limit}, None))

    def check_all(self, *, after: str | None = None, limit: int | None = None) -> AsyncIterator[types.Finding]:
        """Gives the items of every page of `check`."""
        return all_items(self._call, "server/check", {"after": after, "limit": limit})

    async def restart(self, *, idempotency_key: str | None = None) -> types.Done:
        """Ends the server, and leaves terminals and turns for the next one, which any client starts.

        Scope: `admin`.

        :param idempotency_key: A repeat with the same key has no second effect.
        """
        return cast(types.Done, await self._call("server/restart", {}, idempotency_key))

    async def stop(self) -> types.Done:
        """Ends every turn and terminal, and then the server.

        Scope: `admin`.
        """
        return cast(types.Done, await self._call("server/stop", {}, None))


class SessionMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def list(
        self,
        *,
        cwd: str | None = None,
        in_turn: bool | None = None,
        order: types.Order | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> types.SessionPage:
        """Lists sessions.

        Scope: `read`.

        :param cwd: Only those of the project that this folder is in. `.` is the connection's.
        :param in_turn: Only those in which an agent is in the middle of a turn.
        :param order: `oldest_first` goes by when each began, and `newest_first` by when each last changed. The
        default is `oldest_first`.
        :param after: The `next` of the page before.
        :param limit: The most items to give: 200 by default, and 1,000 at most. A page of large items has
        fewer.
        """
        return cast(
            types.SessionPage,
            await self._call(
                "session/list", {"cwd": cwd, "in_turn": in_turn, "order": order, "after": after, "limit": limit}, None
            ),
        )

    def list_all(
        self,
        *,
        cwd: str | None = None,
        in_turn: bool | None = None,
        order: types.Order | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[types.Session]:
        """Gives the items of every page of `list`."""
        return all_items(
            self._call, "session/list", {"cwd": cwd, "in_turn": in_turn, "order": order, "after": after, "limit": limit}
        )

    async def get(self, *, session: str) -> types.Session:
        """Gives a session. For a sub-agent, it gives the session that it works in.

        Scope: `read`.

        :param session: A session's id or name, or a sub-agent's id.
        """
        return cast(types.Session, await self._call("session/get", {"session": session}, None))

    async def create(
        self,
        *,
        cwd: str | None = None,
        name: str | None = None,
        model: str | None = None,
        permissions: types.Permissions | None = None,
        mode: types.Mode | None = None,
        environment: types.Environment | None = None,
        check: str | None = None,
        reasoning: types.Effort | None = None,
        fast: bool | None = None,
        worktree: bool | None = None,
        base: str | None = None,
        branch: str | None = None,
        pull_request: int | None = None,
        agent: str | None = None,
        idempotency_key: str | None = None,
    ) -> types.Session:
        """Starts a session. Options that allow more than the config's defaults need the `admin` scope.

        Scope: `message`.

        :param cwd: The folder to work in. Without it, the connection's.
        :param name: The session's name. Without it, the start of its first message.
        :param model: `PROVIDER/MODEL`, or one of an outside agent's own. For `message/send`, several with
        commas make one attempt each.
        :param permissions: What asks first.
        :param mode: What kind of work the agent does.
        :param environment: Where the agent's commands run.
        :param check: The command that has to pass, in the objective mode.
        :param reasoning: How much the model reasons.
        :param fast: Pay more for the provider's faster tier.
        :param worktree: Work in a git worktree, on a branch of its own.
        :param base: The branch, tag or commit that the worktree begins at. It implies `worktree`, as the next
        two do.
        :param branch: The worktree's branch, which may exist already.
        :param pull_request: The number of a pull request to work on.
        :param agent: A name from `agent/list`. For `message/send`, several with commas make one attempt each.
        :param idempotency_key: A repeat with the same key has no second effect.
        """
        return cast(
            types.Session,
            await self._call(
                "session/create",
                {
                    "cwd": cwd,
                    "name": name,
                    "model": model,
                    "permissions": permissions,
                    "mode": mode,
                    "environment": environment,
                    "check": check,
                    "reasoning": reasoning,
                    "fast": fast,
                    "worktree": worktree,
                    "base": base,
                    "branch": branch,
                    "pull_request": pull_request,
                    "agent": agent,
                },
                idempotency_key,
            ),
        )

    async def get_defaults(self, *, cwd: str | None = None, agent: str | None = None) -> types.Defaults:
        """Gives what a new session would start with.

        Scope: `read`.

        :param cwd: Without it, the connection's folder.
        :param agent: A name from `agent/list`.
        """
        return cast(types.Defaults, await self._call("session/get_defaults", {"cwd": cwd, "agent": agent}, None))

    async def configure(
        self,
        *,
        session: str,
        name: str | None = None,
        model: str | None = None,
        permissions: types.Permissions | None = None,
        mode: types.Mode | None = None,
        environment: types.Environment | None = None,
        check: str | None = None,
        reasoning: types.Effort | None = None,
        fast: bool | None = None,
    ) -> types.Session:
        """Changes a session's name or settings. What is left out stays. A change that allows more needs the
        `admin` scope.

        Scope: `message`.

        :param session: A session's id or name, or a sub-agent's id.
        :param name: Its new name.
        :param model: `PROVIDER/MODEL`, or one of an outside agent's own.
        :param permissions: What asks first.
        :param mode: What kind of work the agent does.
        :param environment: Where the agent's commands run.
        :param check: The command that has to pass, in the objective mode.
        :param reasoning: How much the model reasons.
        :param fast: Pay more for the provider's faster tier.
        """
        return cast(
            types.Session,
            await self._call(
                "session/configure",
                {
                    "session": session,
                    "name": name,
                    "model": model,
                    "permissions": permissions,
                    "mode": mode,
                    "environment": environment,
                    "check": check,
                    "reasoning": reasoning,
                    "fast": fast,
                },
                None,
            ),
        )

    async def use_variables(self, *, session: str, only_in_same_project: bool | None = None) -> types.Done:
        """Gives a session this connection's environment variables, for the commands that it starts from now on.

        Scope: `admin`.

        :param session: A session's id or name, or a sub-agent's id.
        :param only_in_same_project: Do nothing unless the session is at rest and the connection's folder is in
        its project.
        """
        return cast(
            types.Done,
            await self._call(
                "session/use_variables", {"session": session, "only_in_same_project": only_in_same_project}, None
            ),
        )

    async def use_mcp_servers(self, *, session: str, servers: dict[str, types.McpServer]) -> types.Done:
        """Gives one session MCP servers beside those that are defined, in place of any that it was given before.

        Scope: `admin`.

        :param session: A session's id or name, or a sub-agent's id.
        :param servers: Each by its name. No variable in them is filled in.
        """
        return cast(
            types.Done, await self._call("session/use_mcp_servers", {"session": session, "servers": servers}, None)
        )

    async def interrupt(self, *, session: str, idempotency_key: str | None = None) -> types.Done:
        """Ends the turn of a session or a sub-agent. With no turn, it cancels the session's tasks and wake-ups.

        Scope: `message`.

        :param session: A session's id or name, or a sub-agent's id.
        :param idempotency_key: A repeat with the same key has no second effect.
        """
        return cast(types.Done, await self._call("session/interrupt", {"session": session}, idempotency_key))

    async def stop(self, *, session: str) -> types.Done:
        """Ends the turn and every terminal of a session or a sub-agent.

        Scope: `shell`.

        :param session: A session's id or name, or a sub-agent's id.
        """
        return cast(types.Done, await self._call("session/stop", {"session": session}, None))

    async def remove(self, *, session: str, force: bool | None = None) -> types.Removed:
        """Stops a session and deletes it.

        Scope: `admin`.

        :param session: A session's id or name, or a sub-agent's id.
        :param force: Do it also where its snapshots hold the only copy of something.
        """
        return cast(types.Removed, await self._call("session/remove", {"session": session, "force": force}, None))

    async def mark_seen(self, *, session: str | None = None) -> types.Done:
        """Notes that a person has seen how a session ended. Its shells get the connection's SSH agent, if it has
        one.

        Scope: `message`.

        :param session: Without it, every session.
        """
        return cast(types.Done, await self._call("session/mark_seen", {"session": session}, None))

    async def focus(self, *, session: str | None = None) -> types.Done:
        """Says which session a person is looking at through this connection. Nobody is alerted about it meanwhile.

        Scope: `message`.

        :param session: Without it, none.
        """
        return cast(types.Done, await self._call("session/focus", {"session": session}, None))

    async def subscribe(self, *, session: str | None = None) -> types.Done:
        """Starts `session/changed`. The first one has the sessions that are at work or need a person, and the
        latest of the rest. Later ones have every session that changes. After a lost connection, subscribe
        again.

        Scope: `read`.

        :param session: Only this session.
        """
        return cast(types.Done, await self._call("session/subscribe", {"session": session}, None))

    async def unsubscribe(self) -> types.Done:
        """Ends `session/changed`.

        Scope: `read`.
        """
        return cast(types.Done, await self._call("session/unsubscribe", {}, None))


class OptionMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def list(self, *, session: str, after: str | None = None, limit: int | None = None) -> types.AgentOptionPage:
        """Lists the options that a session's outside agent offers. They are known once it runs.

        Scope: `read`.

        :param session: A session's id or name, or a sub-agent's id.
        :param after: The `next` of the page before.
        :param limit: The most items to give: 200 by default, and 1,000 at most. A page of large items has
        fewer.
        """
        return cast(
            types.AgentOptionPage,
            await self._call("option/list", {"session": session, "after": after, "limit": limit}, None),
        )

    def list_all(
        self, *, session: str, after: str | None = None, limit: int | None = None
    ) -> AsyncIterator[types.AgentOption]:
        """Gives the items of every page of `list`."""
        return all_items(self._call, "option/list", {"session": session, "after": after, "limit": limit})

    async def set(self, *, session: str, option: str, value: str) -> types.Report:
        """Sets one of an outside agent's own options.

        Scope: `admin`.

        :param session: A session's id or name, or a sub-agent's id.
        :param option: Its id or name, or `mode` or `model`.
        :param value: Its id or name.
        """
        return cast(
            types.Report, await self._call("option/set", {"session": session, "option": option, "value": value}, None)
        )


class AlertMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def subscribe(self, *, as_desktop: bool | None = None) -> types.Done:
        """Starts `alert/raised`, for as long as the connection lasts.

        Scope: `read`.

        :param as_desktop: The caller shows them on this machine's desktop, so the server does not. This needs
        the `admin` scope.
        """
        return cast(types.Done, await self._call("alert/subscribe", {"as_desktop": as_desktop}, None))


class MessageMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def send(
        self,
        *,
        session: types.Target,
        text: str,
        unattended: bool | None = None,
        to_main_agent: bool | None = None,
        idempotency_key: str | None = None,
    ) -> types.SentMessage:
        """Sends a message. It is only ever text: one that starts with `!` or `/` runs nothing. During a turn, the
        agent gets it at its next step. If the agent has asked a question in words, the message is the answer.

        Scope: `message`.

        :param text: At most 8 MiB. `@path` attaches a file that the agent may read.
        :param unattended: Nobody will answer requests, so they are denied at once.
        :param to_main_agent: Write to the session's main agent, also where its `lead` is another.
        :param idempotency_key: A repeat with the same key has no second effect.
        """
        return cast(
            types.SentMessage,
            await self._call(
                "message/send",
                {"session": session, "text": text, "unattended": unattended, "to_main_agent": to_main_agent},
                idempotency_key,
            ),
        )


class TurnMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def wait(self, *, turn: str, timeout_seconds: float | None = None) -> types.Turn:
        """Waits until a turn has ended. A turn that asks a person goes on until someone answers.

        Scope: `read`.

        :param turn: The id of a turn, such as `u4`.
        :param timeout_seconds: Reply after this long at the latest, with the state `working` or `waiting`.
        """
        return cast(types.Turn, await self._call("turn/wait", {"turn": turn, "timeout_seconds": timeout_seconds}, None))


class CommandMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def list(
        self, *, session: str | None = None, cwd: str | None = None, after: str | None = None, limit: int | None = None
    ) -> types.CommandPage:
        """Lists a session's commands, with its skills, or with those that its outside agent offers.

        Scope: `read`.

        :param session: Without this or `cwd`, all of ws's own.
        :param cwd: List those that a new session of the own agent would have in this folder.
        :param after: The `next` of the page before.
        :param limit: The most items to give: 200 by default, and 1,000 at most. A page of large items has
        fewer.
        """
        return cast(
            types.CommandPage,
            await self._call("command/list", {"session": session, "cwd": cwd, "after": after, "limit": limit}, None),
        )

    def list_all(
        self, *, session: str | None = None, cwd: str | None = None, after: str | None = None, limit: int | None = None
    ) -> AsyncIterator[types.Command]:
        """Gives the items of every page of `list`."""
        return all_items(self._call, "command/list", {"session": session, "cwd": cwd, "after": after, "limit": limit})

    async def run(
        self,
        *,
        session: types.Target,
        name: str,
        argument: str | None = None,
        unattended: bool | None = None,
        idempotency_key: str | None = None,
    ) -> types.CommandResult:
        """Runs a command. It needs the scope that `command/list` gives for it.

        :param name: Without the `/`, in any letter case.
        :param argument: The words after it.
        :param unattended: Nobody will answer the requests of a turn that it starts, so they are denied at once.
        :param idempotency_key: A repeat with the same key has no second effect.
        """
        return cast(
            types.CommandResult,
            await self._call(
                "command/run",
                {"session": session, "name": name, "argument": argument, "unattended": unattended},
                idempotency_key,
            ),
        )


class RequestMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def list(
        self, *, session: str | None = None, after: str | None = None, limit: int | None = None
    ) -> types.RequestPage:
        """Lists the requests that wait for an answer, oldest first.

        Scope: `read`.

        :param session: Only this session's.
        :param after: The `next` of the page before.
        :param limit: The most items to give: 200 by default, and 1,000 at most. A page of large items has
        fewer.
        """
        return cast(
            types.RequestPage,
            await self._call("request/list", {"session": session, "after": after, "limit": limit}, None),
        )

    def list_all(
        self, *, session: str | None = None, after: str | None = None, limit: int | None = None
    ) -> AsyncIterator[types.Request]:
        """Gives the items of every page of `list`."""
        return all_items(self._call, "request/list", {"session": session, "after": after, "limit": limit})

    async def answer(
        self,
        *,
        verdict: types.Verdict,
        request: str | None = None,
        session: str | None = None,
        idempotency_key: str | None = None,
    ) -> types.Report:
        """Approves or denies a request. The first answer wins, and a later one gets `not_found`.

        Scope: `approve`.

        :param request: The request's id. It may be left out where `session` has only one.
        :param session: The session that it has to be of.
        :param idempotency_key: A repeat with the same key has no second effect.
        """
        return cast(
            types.Report,
            await self._call(
                "request/answer", {"verdict": verdict, "request": request, "session": session}, idempotency_key
            ),
        )

    async def reply(
        self, *, request: str, text: str, session: str | None = None, idempotency_key: str | None = None
    ) -> types.Done:
        """Answers a question that has `choices`, with one of them or in other words.

        Scope: `message`.

        :param request: The id of a request, such as `e4`.
        :param text: The answer.
        :param session: The session that it has to be of.
        :param idempotency_key: A repeat with the same key has no second effect.
        """
        return cast(
            types.Done,
            await self._call("request/reply", {"request": request, "text": text, "session": session}, idempotency_key),
        )


class TranscriptMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def list(
        self, *, session: str, order: types.Order | None = None, after: str | None = None, limit: int | None = None
    ) -> types.ItemPage:
        """Lists the conversation of a session or a sub-agent as it stands, without what was rewound. The items
        that come of one reply stay together, so a page can pass its limit.

        Scope: `read`.

        :param session: A session's id or name, or a sub-agent's id.
        :param order: The default is `oldest_first`.
        :param after: The `next` of the page before.
        :param limit: The most items to give: 200 by default, and 1,000 at most. A page of large items has
        fewer.
        """
        return cast(
            types.ItemPage,
            await self._call(
                "transcript/list", {"session": session, "order": order, "after": after, "limit": limit}, None
            ),
        )

    def list_all(
        self, *, session: str, order: types.Order | None = None, after: str | None = None, limit: int | None = None
    ) -> AsyncIterator[types.Item]:
        """Gives the items of every page of `list`."""
        return all_items(
            self._call, "transcript/list", {"session": session, "order": order, "after": after, "limit": limit}
        )

    async def search(self, *, query: str, after: str | None = None, limit: int | None = None) -> types.SearchHitPage:
        """Finds the latest hundred places, in all sessions, that have every word or a word that starts with it.

        Scope: `read`.

        :param query: The words to look for.
        :param after: The `next` of the page before.
        :param limit: The most items to give: 200 by default, and 1,000 at most. A page of large items has
        fewer.
        """
        return cast(
            types.SearchHitPage,
            await self._call("transcript/search", {"query": query, "after": after, "limit": limit}, None),
        )

    def search_all(
        self, *, query: str, after: str | None = None, limit: int | None = None
    ) -> AsyncIterator[types.SearchHit]:
        """Gives the items of every page of `search`."""
        return all_items(self._call, "transcript/search", {"query": query, "after": after, "limit": limit})

    async def subscribe(self, *, session: str, after: str | None = None, sub_agents: bool | None = None) -> types.Done:
        """Starts `transcript/changed` and `transcript/draft` for a session or a sub-agent.

        Scope: `read`.

        :param session: A session's id or name, or a sub-agent's id.
        :param after: A `cursor` that an earlier subscription gave, or the `after` of a message. Without it, the
        first notification has the latest page.
        :param sub_agents: Also send the items of the session's sub-agents. A rewind then shows only as a
        marker.
        """
        return cast(
            types.Done,
            await self._call(
                "transcript/subscribe", {"session": session, "after": after, "sub_agents": sub_agents}, None
            ),
        )

    async def unsubscribe(self, *, session: str) -> types.Done:
        """Ends a subscription to a transcript.

        Scope: `read`.

        :param session: A session's id or name, or a sub-agent's id.
        """
        return cast(types.Done, await self._call("transcript/unsubscribe", {"session": session}, None))


class EventMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def list(self, *, session: str, after: str | None = None, limit: int | None = None) -> types.EventPage:
        """Lists all that is stored of a session and its sub-agents, for an export.

        Scope: `read`.

        :param session: A session's id or name, or a sub-agent's id.
        :param after: The `next` of the page before.
        :param limit: The most items to give: 200 by default, and 1,000 at most. A page of large items has
        fewer.
        """
        return cast(
            types.EventPage, await self._call("event/list", {"session": session, "after": after, "limit": limit}, None)
        )

    def list_all(
        self, *, session: str, after: str | None = None, limit: int | None = None
    ) -> AsyncIterator[types.Event]:
        """Gives the items of every page of `list`."""
        return all_items(self._call, "event/list", {"session": session, "after": after, "limit": limit})

    async def get(self, *, session: str, event: str) -> types.Event:
        """Gives one stored event of a session or its sub-agents, without its images.

        Scope: `read`.

        :param session: A session's id or name, or a sub-agent's id.
        :param event: An item's id begins with that of its event.
        """
        return cast(types.Event, await self._call("event/get", {"session": session, "event": event}, None))

    async def subscribe(self, *, session: str, after: str | None = None) -> types.Done:
        """Starts `event/added` for a session and its sub-agents.

        Scope: `read`.

        :param session: A session's id or name, or a sub-agent's id.
        :param after: The last event that the client has. Without it, they start from the first.
        """
        return cast(types.Done, await self._call("event/subscribe", {"session": session, "after": after}, None))

    async def unsubscribe(self, *, session: str) -> types.Done:
        """Ends a subscription to events.

        Scope: `read`.

        :param session: A session's id or name, or a sub-agent's id.
        """
        return cast(types.Done, await self._call("event/unsubscribe", {"session": session}, None))


class ImageMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def get(self, *, session: str, image: str) -> types.Image:
        """Gives one of a transcript's images.

        Scope: `read`.

        :param session: A session's id or name, or a sub-agent's id.
        :param image: One of an item's `images`.
        """
        return cast(types.Image, await self._call("image/get", {"session": session, "image": image}, None))


class HistoryMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def list(self, *, session: str, after: str | None = None, limit: int | None = None) -> types.HistoryPointPage:
        """Lists the places that a session can go back to, oldest first.

        Scope: `read`.

        :param session: A session's id or name, or a sub-agent's id.
        :param after: The `next` of the page before.
        :param limit: The most items to give: 200 by default, and 1,000 at most. A page of large items has
        fewer.
        """
        return cast(
            types.HistoryPointPage,
            await self._call("history/list", {"session": session, "after": after, "limit": limit}, None),
        )

    def list_all(
        self, *, session: str, after: str | None = None, limit: int | None = None
    ) -> AsyncIterator[types.HistoryPoint]:
        """Gives the items of every page of `list`."""
        return all_items(self._call, "history/list", {"session": session, "after": after, "limit": limit})

    async def rewind(
        self, *, session: str, point: str, files: types.Undo | None = None, idempotency_key: str | None = None
    ) -> types.Report:
        """Goes on with the conversation from before a prompt, or from a tip. What it leaves is still stored.

        Scope: `message`.

        :param session: A session's id or name, or a sub-agent's id.
        :param point: A prompt or a tip from `history/list`.
        :param files: Also put the files back, in this way. This needs the `approve` scope.
        :param idempotency_key: A repeat with the same key has no second effect.
        """
        return cast(
            types.Report,
            await self._call("history/rewind", {"session": session, "point": point, "files": files}, idempotency_key),
        )

    async def branch(
        self, *, session: str, name: str | None = None, idempotency_key: str | None = None
    ) -> types.Session:
        """Starts a session with a copy of this one's conversation, in the same folder.

        Scope: `message`.

        :param session: A session's id or name, or a sub-agent's id.
        :param name: The new session's name.
        :param idempotency_key: A repeat with the same key has no second effect.
        """
        return cast(
            types.Session, await self._call("history/branch", {"session": session, "name": name}, idempotency_key)
        )

    async def roll_back(
        self,
        *,
        session: str,
        snapshot: str | None = None,
        contested: types.Contested | None = None,
        force: bool | None = None,
        preview: bool | None = None,
        idempotency_key: str | None = None,
    ) -> types.Report:
        """Puts the project's files back as they were at a snapshot. The bin keeps what that takes out.

        Scope: `approve`.

        :param session: A session's id or name, or a sub-agent's id.
        :param snapshot: A snapshot from `history/list`. Without it, the latest.
        :param contested: What to do with files that someone else has changed too. Without it, those fail the
        call with `others_changes`.
        :param force: Also take out what does not fit in the bin. This needs the `admin` scope.
        :param preview: Only say what would be done.
        :param idempotency_key: A repeat with the same key has no second effect.
        """
        return cast(
            types.Report,
            await self._call(
                "history/roll_back",
                {"session": session, "snapshot": snapshot, "contested": contested, "force": force, "preview": preview},
                idempotency_key,
            ),
        )


class ConversationMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def list(
        self, *, cwd: str | None = None, after: str | None = None, limit: int | None = None
    ) -> types.ConversationPage:
        """Lists the conversations that Claude Code, Codex, OpenCode and Gemini CLI have stored for a project, and
        that no session has. The latest come first, up to 200 for each agent.

        Scope: `admin`.

        :param cwd: A folder of the project. Without it, the caller's.
        :param after: The `next` of the page before.
        :param limit: The most items to give: 200 by default, and 1,000 at most. A page of large items has
        fewer.
        """
        return cast(
            types.ConversationPage,
            await self._call("conversation/list", {"cwd": cwd, "after": after, "limit": limit}, None),
        )

    def list_all(
        self, *, cwd: str | None = None, after: str | None = None, limit: int | None = None
    ) -> AsyncIterator[types.Conversation]:
        """Gives the items of every page of `list`."""
        return all_items(self._call, "conversation/list", {"cwd": cwd, "after": after, "limit": limit})

    async def import_(self, *, id: str, cwd: str | None = None, idempotency_key: str | None = None) -> types.Session:
        """Makes a session that goes on with such a conversation. Its history joins the transcript once the agent
        has started.

        Scope: `admin`.

        :param id: An id from `conversation/list`, or a start of one that no other has.
        :param cwd: A folder of the project. Without it, the caller's.
        :param idempotency_key: A repeat with the same key has no second effect.
        """
        return cast(types.Session, await self._call("conversation/import", {"id": id, "cwd": cwd}, idempotency_key))


class ReviewMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def get(self, *, session: str, all: bool | None = None, context: int | None = None) -> types.Review:
        """Gives the changes of a session or a sub-agent, by file and line. Past 8 MiB of them it fails.

        Scope: `read`.

        :param session: A session's id or name, or a sub-agent's id.
        :param all: Take all that is uncommitted in the checkout, whoever changed it.
        :param context: How many unchanged lines to give around each change. The default is `3`.
        """
        return cast(
            types.Review, await self._call("review/get", {"session": session, "all": all, "context": context}, None)
        )

    async def get_patch(self, *, session: str, all: bool | None = None) -> types.Patch:
        """Gives the same changes as `review/get`, as one patch.

        Scope: `read`.

        :param session: A session's id or name, or a sub-agent's id.
        :param all: Take all that is uncommitted in the checkout, whoever changed it.
        """
        return cast(types.Patch, await self._call("review/get_patch", {"session": session, "all": all}, None))

    async def commit(
        self, *, session: str, message: str, all: bool | None = None, idempotency_key: str | None = None
    ) -> types.Report:
        """Commits the changes. The project's hooks run in the sandbox.

        Scope: `approve`.

        :param session: A session's id or name, or a sub-agent's id.
        :param message: The commit's message.
        :param all: Take all that is uncommitted in the checkout, whoever changed it.
        :param idempotency_key: A repeat with the same key has no second effect.
        """
        return cast(
            types.Report,
            await self._call("review/commit", {"session": session, "message": message, "all": all}, idempotency_key),
        )

    async def merge(
        self, *, session: str, commit: str | None = None, idempotency_key: str | None = None
    ) -> types.Report:
        """Commits a worktree's changes, and merges its branch into the one that it began from. An open pull
        request is merged on its forge instead.

        Scope: `approve`.

        :param session: A session's id or name, or a sub-agent's id.
        :param commit: A pull request is merged only at this commit. Without it, at the last that a person has
        reviewed or pushed.
        :param idempotency_key: A repeat with the same key has no second effect.
        """
        return cast(
            types.Report, await self._call("review/merge", {"session": session, "commit": commit}, idempotency_key)
        )

    async def discard(
        self,
        *,
        session: str,
        all: bool | None = None,
        force: bool | None = None,
        preview: bool | None = None,
        idempotency_key: str | None = None,
    ) -> types.Report:
        """Discards the changes. The bin keeps a copy.

        Scope: `approve`.

        :param session: A session's id or name, or a sub-agent's id.
        :param all: Take all that is uncommitted in the checkout, whoever changed it.
        :param force: Also take out what does not fit in the bin. This needs the `admin` scope.
        :param preview: Only say what would be done.
        :param idempotency_key: A repeat with the same key has no second effect.
        """
        return cast(
            types.Report,
            await self._call(
                "review/discard", {"session": session, "all": all, "force": force, "preview": preview}, idempotency_key
            ),
        )

    async def take(self, *, session: str, part: types.ReviewPart, idempotency_key: str | None = None) -> types.Report:
        """Copies a part of a worktree's changes into the checkout that it came from. Without a worktree, it stages
        that part.

        Scope: `approve`.

        :param session: A session's id or name, or a sub-agent's id.
        :param idempotency_key: A repeat with the same key has no second effect.
        """
        return cast(types.Report, await self._call("review/take", {"session": session, "part": part}, idempotency_key))

    async def drop(self, *, session: str, part: types.ReviewPart, idempotency_key: str | None = None) -> types.Report:
        """Undoes a part of the changes. The bin keeps the file as it was.

        Scope: `approve`.

        :param session: A session's id or name, or a sub-agent's id.
        :param idempotency_key: A repeat with the same key has no second effect.
        """
        return cast(types.Report, await self._call("review/drop", {"session": session, "part": part}, idempotency_key))


class PullRequestMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def draft(self, *, session: str, idempotency_key: str | None = None) -> types.PullRequestDraft:
        """Says what `pull_request/open` would do. For a new pull request, the agent is asked for a title and a
        description.

        Scope: `admin`.

        :param session: A session's id or name, or a sub-agent's id.
        :param idempotency_key: A repeat with the same key has no second effect.
        """
        return cast(
            types.PullRequestDraft, await self._call("pull_request/draft", {"session": session}, idempotency_key)
        )

    async def open(
        self, *, session: str, title: str | None = None, body: str | None = None, idempotency_key: str | None = None
    ) -> types.Published:
        """Commits a worktree's changes, pushes its branch with the person's login, and opens or updates its pull
        request.

        Scope: `admin`.

        :param session: A session's id or name, or a sub-agent's id.
        :param title: Without it, a new one has the session's name, and one that exists keeps its own.
        :param body: The description, in Markdown. Without it, one that exists keeps its own.
        :param idempotency_key: A repeat with the same key has no second effect.
        """
        return cast(
            types.Published,
            await self._call("pull_request/open", {"session": session, "title": title, "body": body}, idempotency_key),
        )


class BinMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def list(self, *, after: str | None = None, limit: int | None = None) -> types.BinItemPage:
        """Lists what is in the bin, the latest first.

        Scope: `read`.

        :param after: The `next` of the page before.
        :param limit: The most items to give: 200 by default, and 1,000 at most. A page of large items has
        fewer.
        """
        return cast(types.BinItemPage, await self._call("bin/list", {"after": after, "limit": limit}, None))

    def list_all(self, *, after: str | None = None, limit: int | None = None) -> AsyncIterator[types.BinItem]:
        """Gives the items of every page of `list`."""
        return all_items(self._call, "bin/list", {"after": after, "limit": limit})

    async def restore(
        self, *, ids: Sequence[str], to: str | None = None, idempotency_key: str | None = None
    ) -> types.Report:
        """Copies files back to where they were. What is there now goes into the bin.

        Scope: `admin`.

        :param ids: Ids from `bin/list`.
        :param to: Copy them to this file or folder instead.
        :param idempotency_key: A repeat with the same key has no second effect.
        """
        return cast(types.Report, await self._call("bin/restore", {"ids": ids, "to": to}, idempotency_key))

    async def delete(self, *, ids: Sequence[str] | None = None, all: bool | None = None) -> types.Deleted:
        """Deletes files from the bin for good.

        Scope: `admin`.

        :param ids: Ids from `bin/list`.
        :param all: Empty the bin.
        """
        return cast(types.Deleted, await self._call("bin/delete", {"ids": ids, "all": all}, None))


class ShellMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def run(
        self, *, session: types.Target, command: str, private: bool | None = None, idempotency_key: str | None = None
    ) -> types.Terminal:
        """Runs a line in the person's shell, in the session's folder and outside its sandbox, as `!cmd` does. It
        replies once the command has started.

        Scope: `shell`.

        :param command: The line to run.
        :param private: Keep the output from the agent, as `!!cmd` does.
        :param idempotency_key: A repeat with the same key has no second effect.
        """
        return cast(
            types.Terminal,
            await self._call(
                "shell/run", {"session": session, "command": command, "private": private}, idempotency_key
            ),
        )


class TerminalMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def list(
        self, *, session: str | None = None, after: str | None = None, limit: int | None = None
    ) -> types.TerminalPage:
        """Lists terminals, running and finished, oldest first.

        Scope: `read`.

        :param session: Only this session's.
        :param after: The `next` of the page before.
        :param limit: The most items to give: 200 by default, and 1,000 at most. A page of large items has
        fewer.
        """
        return cast(
            types.TerminalPage,
            await self._call("terminal/list", {"session": session, "after": after, "limit": limit}, None),
        )

    def list_all(
        self, *, session: str | None = None, after: str | None = None, limit: int | None = None
    ) -> AsyncIterator[types.Terminal]:
        """Gives the items of every page of `list`."""
        return all_items(self._call, "terminal/list", {"session": session, "after": after, "limit": limit})

    async def create(
        self,
        *,
        session: types.Target,
        argv: Sequence[str] | None = None,
        cols: int | None = None,
        rows: int | None = None,
        placement: types.Placement | None = None,
        cwd_of: str | None = None,
        cwd: str | None = None,
        name: str | None = None,
        idempotency_key: str | None = None,
    ) -> types.Terminal:
        """Starts a program, or the person's shell, in a pane of its own and outside the sandbox.

        Scope: `shell`.

        :param argv: The program and its arguments. Without them, the person's shell.
        :param cols: From 2 to 1,000. Without it, 120.
        :param rows: From 1 to 500. Without it, 40.
        :param placement: Without it, in a layout of its own.
        :param cwd_of: Start in the folder that this terminal is in, and not in the session's.
        :param cwd: Start in this folder, whatever `cwd_of` says. A relative path begins at the connection's
        folder.
        :param name: What it is called, in place of its command.
        :param idempotency_key: A repeat with the same key has no second effect.
        """
        return cast(
            types.Terminal,
            await self._call(
                "terminal/create",
                {
                    "session": session,
                    "argv": argv,
                    "cols": cols,
                    "rows": rows,
                    "placement": placement,
                    "cwd_of": cwd_of,
                    "cwd": cwd,
                    "name": name,
                },
                idempotency_key,
            ),
        )

    async def read(self, *, terminal: str, history: bool | None = None, unwrapped: bool | None = None) -> types.Screen:
        """Gives what a terminal shows, as plain text. Secrets are not masked here.

        Scope: `read`.

        :param terminal: The id of a terminal, such as `t4`.
        :param history: Put the earlier lines first, unwrapped.
        :param unwrapped: Give the whole text, as `history` does, with the screen's own wrapped rows joined too.
        """
        return cast(
            types.Screen,
            await self._call("terminal/read", {"terminal": terminal, "history": history, "unwrapped": unwrapped}, None),
        )

    async def list_history(
        self, *, terminal: str, after: str | None = None, limit: int | None = None
    ) -> types.HistoryRowPage:
        """Lists the rows that have scrolled off a terminal's screen, newest first and wrapped at its width. The
        rows of one line stay together, so a page can pass its limit. Secrets are not masked here.

        Scope: `read`.

        :param terminal: The id of a terminal, such as `t4`.
        :param after: The `next` of the page before.
        :param limit: The most items to give: 200 by default, and 1,000 at most. A page of large items has
        fewer.
        """
        return cast(
            types.HistoryRowPage,
            await self._call("terminal/list_history", {"terminal": terminal, "after": after, "limit": limit}, None),
        )

    def list_history_all(
        self, *, terminal: str, after: str | None = None, limit: int | None = None
    ) -> AsyncIterator[types.HistoryRow]:
        """Gives the items of every page of `list_history`."""
        return all_items(self._call, "terminal/list_history", {"terminal": terminal, "after": after, "limit": limit})

    async def write(
        self, *, terminal: str, text: str, enter: bool | None = None, idempotency_key: str | None = None
    ) -> types.Done:
        """Types into a terminal.

        Scope: `shell`.

        :param terminal: The id of a terminal, such as `t4`.
        :param text: What to type.
        :param enter: Press Enter afterwards.
        :param idempotency_key: A repeat with the same key has no second effect.
        """
        return cast(
            types.Done,
            await self._call("terminal/write", {"terminal": terminal, "text": text, "enter": enter}, idempotency_key),
        )

    async def input(
        self, *, terminal: str, inputs: Sequence[types.TerminalInput], idempotency_key: str | None = None
    ) -> types.Done:
        """Presses keys, types and pastes, in order and in the form that the program has asked for. It never
        resizes the terminal. On a connection that has subscribed to the terminal, the echo comes sooner.

        Scope: `shell`.

        :param terminal: The id of a terminal, such as `t4`.
        :param inputs: At most 4,096, with 8 MiB of text in all. If one is wrong, none is sent.
        :param idempotency_key: A repeat with the same key has no second effect.
        """
        return cast(
            types.Done, await self._call("terminal/input", {"terminal": terminal, "inputs": inputs}, idempotency_key)
        )

    async def resize(self, *, terminal: str, cols: int, rows: int) -> types.Done:
        """Sets a terminal's size.

        Scope: `shell`.

        :param terminal: The id of a terminal, such as `t4`.
        :param cols: From 2 to 1,000.
        :param rows: From 1 to 500.
        """
        return cast(
            types.Done, await self._call("terminal/resize", {"terminal": terminal, "cols": cols, "rows": rows}, None)
        )

    async def rename(self, *, terminal: str, name: str) -> types.Done:
        """Names a terminal. An empty name takes its name away.

        Scope: `shell`.

        :param terminal: The id of a terminal, such as `t4`.
        :param name: Its new name.
        """
        return cast(types.Done, await self._call("terminal/rename", {"terminal": terminal, "name": name}, None))

    async def interrupt(self, *, terminal: str, idempotency_key: str | None = None) -> types.Done:
        """Presses Ctrl+C in a terminal.

        Scope: `shell`.

        :param terminal: The id of a terminal, such as `t4`.
        :param idempotency_key: A repeat with the same key has no second effect.
        """
        return cast(types.Done, await self._call("terminal/interrupt", {"terminal": terminal}, idempotency_key))

    async def kill(self, *, terminal: str, force: bool | None = None) -> types.Done:
        """Ends a terminal's command and all that it started. It replies once they are gone.

        Scope: `shell`.

        :param terminal: The id of a terminal, such as `t4`.
        :param force: Give them no time to clean up.
        """
        return cast(types.Done, await self._call("terminal/kill", {"terminal": terminal, "force": force}, None))

    async def report(
        self,
        *,
        terminal: str,
        name: str,
        state: types.ReportedState,
        task: str | None = None,
        answer: str | None = None,
    ) -> types.Done:
        """Says what a program in a person's terminal is doing. It shows among the session's agents until it has
        gone.

        Scope: `shell`.

        :param terminal: The program finds this in the variable `WS_TERMINAL`.
        :param name: What it is called on the rail. Reports with one name are of one program.
        :param task: What it has been asked to do.
        :param answer: What it has to say, such as its result.
        """
        return cast(
            types.Done,
            await self._call(
                "terminal/report",
                {"terminal": terminal, "name": name, "state": state, "task": task, "answer": answer},
                None,
            ),
        )

    async def wait(self, *, terminal: str, timeout_seconds: float | None = None) -> types.Terminal:
        """Waits until a terminal's command has ended.

        Scope: `read`.

        :param terminal: The id of a terminal, such as `t4`.
        :param timeout_seconds: Reply after this long at the latest, with the terminal as it is then.
        """
        return cast(
            types.Terminal,
            await self._call("terminal/wait", {"terminal": terminal, "timeout_seconds": timeout_seconds}, None),
        )

    async def subscribe(self, *, terminal: str) -> types.Done:
        """Starts `terminal/changed`. The first one has every row, so after a lost connection, subscribe again.
        Looking never resizes a terminal.

        Scope: `read`.

        :param terminal: The id of a terminal, such as `t4`.
        """
        return cast(types.Done, await self._call("terminal/subscribe", {"terminal": terminal}, None))

    async def unsubscribe(self, *, terminal: str) -> types.Done:
        """Ends a subscription to a terminal.

        Scope: `read`.

        :param terminal: The id of a terminal, such as `t4`.
        """
        return cast(types.Done, await self._call("terminal/unsubscribe", {"terminal": terminal}, None))


class TaskMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def list(self, *, after: str | None = None, limit: int | None = None) -> types.TaskPage:
        """Lists tasks: the open ones in their order, and then those that have ended, the latest first.

        Scope: `read`.

        :param after: The `next` of the page before.
        :param limit: The most items to give: 200 by default, and 1,000 at most. A page of large items has
        fewer.
        """
        return cast(types.TaskPage, await self._call("task/list", {"after": after, "limit": limit}, None))

    def list_all(self, *, after: str | None = None, limit: int | None = None) -> AsyncIterator[types.Task]:
        """Gives the items of every page of `list`."""
        return all_items(self._call, "task/list", {"after": after, "limit": limit})

    async def add(
        self,
        *,
        session: types.Target,
        text: str,
        command: types.WorkCommand | None = None,
        idempotency_key: str | None = None,
    ) -> types.Task:
        """Adds a task, which starts when fewer agents work than the limit.

        Scope: `message`.

        :param text: The message. With `command`, the words after that.
        :param command: Without it, `text` is a message.
        :param idempotency_key: A repeat with the same key has no second effect.
        """
        return cast(
            types.Task,
            await self._call("task/add", {"session": session, "text": text, "command": command}, idempotency_key),
        )

    async def retry(self, *, task: str, idempotency_key: str | None = None) -> types.Done:
        """Queues a task that has ended again.

        Scope: `message`.

        :param task: The id of a task, such as `q4`.
        :param idempotency_key: A repeat with the same key has no second effect.
        """
        return cast(types.Done, await self._call("task/retry", {"task": task}, idempotency_key))

    async def cancel(self, *, task: str, idempotency_key: str | None = None) -> types.Done:
        """Takes a task out of the queue, or interrupts it.

        Scope: `message`.

        :param task: The id of a task, such as `q4`.
        :param idempotency_key: A repeat with the same key has no second effect.
        """
        return cast(types.Done, await self._call("task/cancel", {"task": task}, idempotency_key))

    async def move(self, *, task: str, place: int) -> types.Done:
        """Gives a task that waits another place.

        Scope: `message`.

        :param task: The id of a task, such as `q4`.
        :param place: Among those that wait; 1 is the next.
        """
        return cast(types.Done, await self._call("task/move", {"task": task, "place": place}, None))


class AwayMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def list(self, *, after: str | None = None, limit: int | None = None) -> types.TaskPage:
        """Lists what is open and what has ended since anyone looked, with what needs a person first. Plain
        messages count too.

        Scope: `read`.

        :param after: The `next` of the page before.
        :param limit: The most items to give: 200 by default, and 1,000 at most. A page of large items has
        fewer.
        """
        return cast(types.TaskPage, await self._call("away/list", {"after": after, "limit": limit}, None))

    def list_all(self, *, after: str | None = None, limit: int | None = None) -> AsyncIterator[types.Task]:
        """Gives the items of every page of `list`."""
        return all_items(self._call, "away/list", {"after": after, "limit": limit})


class ScheduleMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def list(self, *, after: str | None = None, limit: int | None = None) -> types.SchedulePage:
        """Lists schedules and agents' wake-ups.

        Scope: `read`.

        :param after: The `next` of the page before.
        :param limit: The most items to give: 200 by default, and 1,000 at most. A page of large items has
        fewer.
        """
        return cast(types.SchedulePage, await self._call("schedule/list", {"after": after, "limit": limit}, None))

    def list_all(self, *, after: str | None = None, limit: int | None = None) -> AsyncIterator[types.Schedule]:
        """Gives the items of every page of `list`."""
        return all_items(self._call, "schedule/list", {"after": after, "limit": limit})

    async def preview(
        self, *, cron: str | None = None, at: str | None = None, zone: str | None = None
    ) -> types.SchedulePreview:
        """Checks a time, and gives its next runs.

        Scope: `read`.

        :param cron: Five fields, or six with seconds first.
        :param at: Once: `2030-01-31 09:00`, `09:00`, or `in 2h`.
        :param zone: Such as `Europe/Paris`. Without it, the server's.
        """
        return cast(
            types.SchedulePreview, await self._call("schedule/preview", {"cron": cron, "at": at, "zone": zone}, None)
        )

    async def add(
        self,
        *,
        session: types.Target,
        text: str,
        command: types.WorkCommand | None = None,
        cron: str | None = None,
        at: str | None = None,
        zone: str | None = None,
        idempotency_key: str | None = None,
    ) -> types.Schedule:
        """Adds a task at set times. With a new session, each run gets one of its own.

        Scope: `message`.

        :param text: The message. With `command`, the words after that.
        :param command: Without it, `text` is a message.
        :param cron: Five fields, or six with seconds first.
        :param at: Once: `2030-01-31 09:00`, `09:00`, or `in 2h`.
        :param zone: Such as `Europe/Paris`. Without it, the server's.
        :param idempotency_key: A repeat with the same key has no second effect.
        """
        return cast(
            types.Schedule,
            await self._call(
                "schedule/add",
                {"session": session, "text": text, "command": command, "cron": cron, "at": at, "zone": zone},
                idempotency_key,
            ),
        )

    async def remove(self, *, schedule: str) -> types.Done:
        """Removes a schedule. A run that has begun goes on.

        Scope: `message`.

        :param schedule: The id of a schedule, such as `c4`.
        """
        return cast(types.Done, await self._call("schedule/remove", {"schedule": schedule}, None))


class WorkflowMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def list(
        self, *, session: str | None = None, cwd: str | None = None, after: str | None = None, limit: int | None = None
    ) -> types.WorkflowPage:
        """Lists the project's workflows, the person's, and those built in.

        Scope: `read`.

        :param session: Look in this session's folder.
        :param cwd: Look in this folder. Without this or `session`, in the connection's.
        :param after: The `next` of the page before.
        :param limit: The most items to give: 200 by default, and 1,000 at most. A page of large items has
        fewer.
        """
        return cast(
            types.WorkflowPage,
            await self._call("workflow/list", {"session": session, "cwd": cwd, "after": after, "limit": limit}, None),
        )

    def list_all(
        self, *, session: str | None = None, cwd: str | None = None, after: str | None = None, limit: int | None = None
    ) -> AsyncIterator[types.Workflow]:
        """Gives the items of every page of `list`."""
        return all_items(self._call, "workflow/list", {"session": session, "cwd": cwd, "after": after, "limit": limit})

    async def get(self, *, name: str, session: str | None = None, cwd: str | None = None) -> types.WorkflowSource:
        """Gives a workflow as it is written.

        Scope: `read`.

        :param name: A name from `workflow/list`.
        :param session: Look in this session's folder.
        :param cwd: Look in this folder. Without this or `session`, in the connection's.
        """
        return cast(
            types.WorkflowSource, await self._call("workflow/get", {"name": name, "session": session, "cwd": cwd}, None)
        )

    async def check(self, *, text: str, session: str | None = None, cwd: str | None = None) -> types.WorkflowCheck:
        """Looks for a mistake in a workflow's text. It runs and saves nothing.

        Scope: `read`.

        :param text: At most 1 MiB.
        :param session: Look in this session's folder.
        :param cwd: Look in this folder. Without this or `session`, in the connection's.
        """
        return cast(
            types.WorkflowCheck,
            await self._call("workflow/check", {"text": text, "session": session, "cwd": cwd}, None),
        )

    async def save(
        self,
        *,
        name: str,
        text: str,
        sha256: str | None = None,
        session: str | None = None,
        cwd: str | None = None,
        idempotency_key: str | None = None,
    ) -> types.WorkflowSource:
        """Writes a workflow where it was. A new one, or one that was built in, goes into the project's
        `.agents/workflows/`. It refuses text with a mistake, and a file that has changed since it was read.

        Scope: `admin`.

        :param name: For a new one, letters, digits, `-` and `_`.
        :param text: All of the file.
        :param sha256: As `workflow/get` gave it, or null for a new one.
        :param session: Look in this session's folder.
        :param cwd: Look in this folder. Without this or `session`, in the connection's.
        :param idempotency_key: A repeat with the same key has no second effect.
        """
        return cast(
            types.WorkflowSource,
            await self._call(
                "workflow/save",
                {"name": name, "text": text, "sha256": sha256, "session": session, "cwd": cwd},
                idempotency_key,
            ),
        )

    async def run(
        self,
        *,
        session: types.Target,
        name: str,
        inputs: dict[str, str] | None = None,
        idempotency_key: str | None = None,
    ) -> types.SentMessage:
        """Queues a workflow, in a session of its own. A workflow can choose its steps' permissions, hence the
        scope.

        Scope: `admin`.

        :param session: An existing session only lends it its folder, model and permissions.
        :param name: A name from `workflow/list`, or the path of a YAML file.
        :param inputs: The values of its inputs, by name.
        :param idempotency_key: A repeat with the same key has no second effect.
        """
        return cast(
            types.SentMessage,
            await self._call("workflow/run", {"session": session, "name": name, "inputs": inputs}, idempotency_key),
        )


class ProjectMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def list(self, *, after: str | None = None, limit: int | None = None) -> types.KnownProjectPage:
        """Lists the projects that have sessions, the latest first.

        Scope: `read`.

        :param after: The `next` of the page before.
        :param limit: The most items to give: 200 by default, and 1,000 at most. A page of large items has
        fewer.
        """
        return cast(types.KnownProjectPage, await self._call("project/list", {"after": after, "limit": limit}, None))

    def list_all(self, *, after: str | None = None, limit: int | None = None) -> AsyncIterator[types.KnownProject]:
        """Gives the items of every page of `list`."""
        return all_items(self._call, "project/list", {"after": after, "limit": limit})

    async def get(self, *, session: str | None = None, cwd: str | None = None) -> types.Project:
        """Gives the project that a folder is in.

        Scope: `read`.

        :param session: Look in this session's folder.
        :param cwd: Look in this folder. Without this or `session`, in the connection's.
        """
        return cast(types.Project, await self._call("project/get", {"session": session, "cwd": cwd}, None))


class TrustMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def list(
        self,
        *,
        session: str | None = None,
        cwd: str | None = None,
        outside_agents: bool | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> types.UntrustedFilePage:
        """Lists a project's files that could run programs, and that nobody has trusted as they are now.

        Scope: `admin`.

        :param session: Look in this session's folder.
        :param cwd: Look in this folder. Without this or `session`, in the connection's.
        :param outside_agents: Also list those that only an outside agent would obey.
        :param after: The `next` of the page before.
        :param limit: The most items to give: 200 by default, and 1,000 at most. A page of large items has
        fewer.
        """
        return cast(
            types.UntrustedFilePage,
            await self._call(
                "trust/list",
                {"session": session, "cwd": cwd, "outside_agents": outside_agents, "after": after, "limit": limit},
                None,
            ),
        )

    def list_all(
        self,
        *,
        session: str | None = None,
        cwd: str | None = None,
        outside_agents: bool | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[types.UntrustedFile]:
        """Gives the items of every page of `list`."""
        return all_items(
            self._call,
            "trust/list",
            {"session": session, "cwd": cwd, "outside_agents": outside_agents, "after": after, "limit": limit},
        )

    async def grant(
        self, *, files: Sequence[types.TrustedFile], session: str | None = None, cwd: str | None = None
    ) -> types.Done:
        """Trusts files until they change. It trusts none if any has changed since it was listed.

        Scope: `admin`.

        :param files: Those that the person has read.
        :param session: Look in this session's folder.
        :param cwd: Look in this folder. Without this or `session`, in the connection's.
        """
        return cast(types.Done, await self._call("trust/grant", {"files": files, "session": session, "cwd": cwd}, None))


class AgentMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def list(
        self, *, session: str | None = None, cwd: str | None = None, after: str | None = None, limit: int | None = None
    ) -> types.AgentChoicePage:
        """Lists the agents that a new session can have.

        Scope: `read`.

        :param session: Look in this session's folder.
        :param cwd: Look in this folder. Without this or `session`, in the connection's.
        :param after: The `next` of the page before.
        :param limit: The most items to give: 200 by default, and 1,000 at most. A page of large items has
        fewer.
        """
        return cast(
            types.AgentChoicePage,
            await self._call("agent/list", {"session": session, "cwd": cwd, "after": after, "limit": limit}, None),
        )

    def list_all(
        self, *, session: str | None = None, cwd: str | None = None, after: str | None = None, limit: int | None = None
    ) -> AsyncIterator[types.AgentChoice]:
        """Gives the items of every page of `list`."""
        return all_items(self._call, "agent/list", {"session": session, "cwd": cwd, "after": after, "limit": limit})


class SkillMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def list(
        self, *, session: str | None = None, cwd: str | None = None, after: str | None = None, limit: int | None = None
    ) -> types.SkillPage:
        """Lists the skills that the command `skill` can use.

        Scope: `read`.

        :param session: Look in this session's folder.
        :param cwd: Look in this folder. Without this or `session`, in the connection's.
        :param after: The `next` of the page before.
        :param limit: The most items to give: 200 by default, and 1,000 at most. A page of large items has
        fewer.
        """
        return cast(
            types.SkillPage,
            await self._call("skill/list", {"session": session, "cwd": cwd, "after": after, "limit": limit}, None),
        )

    def list_all(
        self, *, session: str | None = None, cwd: str | None = None, after: str | None = None, limit: int | None = None
    ) -> AsyncIterator[types.Skill]:
        """Gives the items of every page of `list`."""
        return all_items(self._call, "skill/list", {"session": session, "cwd": cwd, "after": after, "limit": limit})


class EnvironmentMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def list(
        self, *, session: str | None = None, cwd: str | None = None, after: str | None = None, limit: int | None = None
    ) -> types.EnvironmentChoicePage:
        """Lists where an agent's commands can run.

        Scope: `read`.

        :param session: Look in this session's folder.
        :param cwd: Look in this folder. Without this or `session`, in the connection's.
        :param after: The `next` of the page before.
        :param limit: The most items to give: 200 by default, and 1,000 at most. A page of large items has
        fewer.
        """
        return cast(
            types.EnvironmentChoicePage,
            await self._call(
                "environment/list", {"session": session, "cwd": cwd, "after": after, "limit": limit}, None
            ),
        )

    def list_all(
        self, *, session: str | None = None, cwd: str | None = None, after: str | None = None, limit: int | None = None
    ) -> AsyncIterator[types.EnvironmentChoice]:
        """Gives the items of every page of `list`."""
        return all_items(
            self._call, "environment/list", {"session": session, "cwd": cwd, "after": after, "limit": limit}
        )


class McpServerMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def list(
        self, *, session: str | None = None, cwd: str | None = None, after: str | None = None, limit: int | None = None
    ) -> types.McpServerStatusPage:
        """Lists the MCP servers that are defined for a folder. It starts none.

        Scope: `read`.

        :param session: Look in this session's folder.
        :param cwd: Look in this folder. Without this or `session`, in the connection's.
        :param after: The `next` of the page before.
        :param limit: The most items to give: 200 by default, and 1,000 at most. A page of large items has
        fewer.
        """
        return cast(
            types.McpServerStatusPage,
            await self._call("mcp_server/list", {"session": session, "cwd": cwd, "after": after, "limit": limit}, None),
        )

    def list_all(
        self, *, session: str | None = None, cwd: str | None = None, after: str | None = None, limit: int | None = None
    ) -> AsyncIterator[types.McpServerStatus]:
        """Gives the items of every page of `list`."""
        return all_items(
            self._call, "mcp_server/list", {"session": session, "cwd": cwd, "after": after, "limit": limit}
        )


class FileMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def search(
        self,
        *,
        query: str,
        session: str | None = None,
        cwd: str | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> types.FilePage:
        """Finds files by a part of their path, the likeliest first. It looks at the first 50,000 that git does not
        ignore.

        Scope: `message`.

        :param query: A part of the path.
        :param session: Look in this session's folder.
        :param cwd: Look in this folder. Without this or `session`, in the connection's.
        :param after: The `next` of the page before.
        :param limit: The most items to give: 200 by default, and 1,000 at most. A page of large items has
        fewer.
        """
        return cast(
            types.FilePage,
            await self._call(
                "file/search", {"query": query, "session": session, "cwd": cwd, "after": after, "limit": limit}, None
            ),
        )

    def search_all(
        self,
        *,
        query: str,
        session: str | None = None,
        cwd: str | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[types.File]:
        """Gives the items of every page of `search`."""
        return all_items(
            self._call, "file/search", {"query": query, "session": session, "cwd": cwd, "after": after, "limit": limit}
        )


class PluginMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def list(self, *, after: str | None = None, limit: int | None = None) -> types.PluginPage:
        """Lists the plugins that are installed.

        Scope: `admin`.

        :param after: The `next` of the page before.
        :param limit: The most items to give: 200 by default, and 1,000 at most. A page of large items has
        fewer.
        """
        return cast(types.PluginPage, await self._call("plugin/list", {"after": after, "limit": limit}, None))

    def list_all(self, *, after: str | None = None, limit: int | None = None) -> AsyncIterator[types.Plugin]:
        """Gives the items of every page of `list`."""
        return all_items(self._call, "plugin/list", {"after": after, "limit": limit})

    async def search(
        self, *, query: str | None = None, after: str | None = None, limit: int | None = None
    ) -> types.PluginOfferPage:
        """Lists what the known marketplaces offer, Claude Code's among them.

        Scope: `read`.

        :param query: Only plugins whose name or description has all of these words.
        :param after: The `next` of the page before.
        :param limit: The most items to give: 200 by default, and 1,000 at most. A page of large items has
        fewer.
        """
        return cast(
            types.PluginOfferPage,
            await self._call("plugin/search", {"query": query, "after": after, "limit": limit}, None),
        )

    def search_all(
        self, *, query: str | None = None, after: str | None = None, limit: int | None = None
    ) -> AsyncIterator[types.PluginOffer]:
        """Gives the items of every page of `search`."""
        return all_items(self._call, "plugin/search", {"query": query, "after": after, "limit": limit})

    async def fetch(self, *, source: str, update: bool | None = None, cwd: str | None = None) -> types.FetchedPlugin:
        """Gets a plugin ready to be installed, and runs nothing of it. A marketplace is added at once.

        Scope: `admin`.

        :param source: A folder, a git URL that may end in `#REF`, `OWNER/REPOSITORY` on GitHub, or
        `NAME@MARKETPLACE`.
        :param update: `source` is the name of an installed plugin, which is fetched from where it came.
        :param cwd: Where a relative folder starts. Without it, in the connection's.
        """
        return cast(
            types.FetchedPlugin,
            await self._call("plugin/fetch", {"source": source, "update": update, "cwd": cwd}, None),
        )

    async def install(self, *, sha256: str, idempotency_key: str | None = None) -> types.Plugin:
        """Installs exactly the files that `plugin/fetch` showed.

        Scope: `admin`.

        :param sha256: As `plugin/fetch` gave it.
        :param idempotency_key: A repeat with the same key has no second effect.
        """
        return cast(types.Plugin, await self._call("plugin/install", {"sha256": sha256}, idempotency_key))

    async def remove(self, *, name: str, idempotency_key: str | None = None) -> types.Done:
        """Removes a plugin, or else the marketplace of that name.

        Scope: `admin`.

        :param idempotency_key: A repeat with the same key has no second effect.
        """
        return cast(types.Done, await self._call("plugin/remove", {"name": name}, idempotency_key))


class ModelMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def list(self, *, after: str | None = None, limit: int | None = None) -> types.ModelPage:
        """Asks each provider that is set up for its models. One that does not answer gives a warning.

        Scope: `read`.

        :param after: The `next` of the page before.
        :param limit: The most items to give: 200 by default, and 1,000 at most. A page of large items has
        fewer.
        """
        return cast(types.ModelPage, await self._call("model/list", {"after": after, "limit": limit}, None))

    def list_all(self, *, after: str | None = None, limit: int | None = None) -> AsyncIterator[types.Model]:
        """Gives the items of every page of `list`."""
        return all_items(self._call, "model/list", {"after": after, "limit": limit})

    async def choose(self, *, model: str, session: str | None = None) -> types.Done:
        """Checks a model, and saves it in the config as the default.

        Scope: `admin`.

        :param model: `PROVIDER/MODEL`.
        :param session: Also switch this session to it.
        """
        return cast(types.Done, await self._call("model/choose", {"model": model, "session": session}, None))


class ProviderMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def list(self, *, after: str | None = None, limit: int | None = None) -> types.ProviderPresetPage:
        """Lists the providers that ws knows how to set up.

        Scope: `read`.

        :param after: The `next` of the page before.
        :param limit: The most items to give: 200 by default, and 1,000 at most. A page of large items has
        fewer.
        """
        return cast(types.ProviderPresetPage, await self._call("provider/list", {"after": after, "limit": limit}, None))

    def list_all(self, *, after: str | None = None, limit: int | None = None) -> AsyncIterator[types.ProviderPreset]:
        """Gives the items of every page of `list`."""
        return all_items(self._call, "provider/list", {"after": after, "limit": limit})

    async def add(self, *, name: str, api: types.Api, base_url: str, key: str | None = None) -> types.ModelPage:
        """Saves a provider if it answers, and gives its first thousand models.

        Scope: `admin`.

        :param name: Only a-z, 0-9, - and _.
        :param base_url: Its address, as in `https://api.openai.com/v1`.
        :param key: It is stored in a file that only the person can read.
        """
        return cast(
            types.ModelPage,
            await self._call("provider/add", {"name": name, "api": api, "base_url": base_url, "key": key}, None),
        )

    async def begin_sign_in(self, *, another_account: bool | None = None) -> types.SignIn:
        """Begins to sign in with a ChatGPT plan.

        Scope: `admin`.

        :param another_account: Use another account than last time. The present sign-in stays until the new one
        is finished.
        """
        return cast(
            types.SignIn, await self._call("provider/begin_sign_in", {"another_account": another_account}, None)
        )

    async def finish_sign_in(self, *, idempotency_key: str | None = None) -> types.ModelPage:
        """Waits until the browser has come back, saves the sign-in, and gives its models.

        Scope: `admin`.

        :param idempotency_key: A repeat with the same key has no second effect.
        """
        return cast(types.ModelPage, await self._call("provider/finish_sign_in", {}, idempotency_key))


class AuditMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def list(
        self, *, session: str | None = None, after: str | None = None, limit: int | None = None
    ) -> types.AuditEntryPage:
        """Lists every command, edit and approval, oldest first. A page may be empty and still have a `next`.

        Scope: `read`.

        :param session: Only this session's.
        :param after: The `next` of the page before.
        :param limit: The most items to give: 200 by default, and 1,000 at most. A page of large items has
        fewer.
        """
        return cast(
            types.AuditEntryPage,
            await self._call("audit/list", {"session": session, "after": after, "limit": limit}, None),
        )

    def list_all(
        self, *, session: str | None = None, after: str | None = None, limit: int | None = None
    ) -> AsyncIterator[types.AuditEntry]:
        """Gives the items of every page of `list`."""
        return all_items(self._call, "audit/list", {"session": session, "after": after, "limit": limit})


class UsageMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def list(self, *, after: str | None = None, limit: int | None = None) -> types.UsagePage:
        """Lists tokens and cost, by day and by agent.

        Scope: `read`.

        :param after: The `next` of the page before.
        :param limit: The most items to give: 200 by default, and 1,000 at most. A page of large items has
        fewer.
        """
        return cast(types.UsagePage, await self._call("usage/list", {"after": after, "limit": limit}, None))

    def list_all(self, *, after: str | None = None, limit: int | None = None) -> AsyncIterator[types.Usage]:
        """Gives the items of every page of `list`."""
        return all_items(self._call, "usage/list", {"after": after, "limit": limit})


class HostMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def list(self, *, after: str | None = None, limit: int | None = None) -> types.HostPage:
        """Lists the other machines that the config names.

        Scope: `read`.

        :param after: The `next` of the page before.
        :param limit: The most items to give: 200 by default, and 1,000 at most. A page of large items has
        fewer.
        """
        return cast(types.HostPage, await self._call("host/list", {"after": after, "limit": limit}, None))

    def list_all(self, *, after: str | None = None, limit: int | None = None) -> AsyncIterator[types.Host]:
        """Gives the items of every page of `list`."""
        return all_items(self._call, "host/list", {"after": after, "limit": limit})


class DeviceMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def list(self, *, after: str | None = None, limit: int | None = None) -> types.DevicePage:
        """Lists the devices, oldest first. Without the `admin` scope, it gives only the caller's own.

        Scope: `read`.

        :param after: The `next` of the page before.
        :param limit: The most items to give: 200 by default, and 1,000 at most. A page of large items has
        fewer.
        """
        return cast(types.DevicePage, await self._call("device/list", {"after": after, "limit": limit}, None))

    def list_all(self, *, after: str | None = None, limit: int | None = None) -> AsyncIterator[types.Device]:
        """Gives the items of every page of `list`."""
        return all_items(self._call, "device/list", {"after": after, "limit": limit})

    async def pair(
        self, *, scopes: Sequence[types.Scope] | None = None, idempotency_key: str | None = None
    ) -> types.Pairing:
        """Makes a code that pairs one browser, within ten minutes. The page has to be on.

        Scope: `admin`.

        :param scopes: What the browser may do, which is no more than the caller may. Without it, the caller's
        scopes but `admin`.
        :param idempotency_key: A repeat with the same key has no second effect.
        """
        return cast(types.Pairing, await self._call("device/pair", {"scopes": scopes}, idempotency_key))

    async def revoke(self, *, device: str, idempotency_key: str | None = None) -> types.Done:
        """Shuts a device out, and ends its connections. For any but the caller's own, this needs the `admin`
        scope.

        Scope: `read`.

        :param device: The id of a device, such as `d4`.
        :param idempotency_key: A repeat with the same key has no second effect.
        """
        return cast(types.Done, await self._call("device/revoke", {"device": device}, idempotency_key))


class PushMethods:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def get_key(self) -> types.PushKey:
        """Gives the key that a browser needs in order to subscribe to pushes.

        Scope: `read`.
        """
        return cast(types.PushKey, await self._call("push/get_key", {}, None))

    async def subscribe(self, *, endpoint: str, p256dh: str, auth: str) -> types.Done:
        """Has the calling device sent a Web Push whenever an agent needs a person. It replaces the device's
        earlier subscription.

        Scope: `read`.

        :param endpoint: An address at a browser's push service.
        :param p256dh: The browser's public key, in base64url.
        :param auth: The browser's secret, in base64url.
        """
        return cast(
            types.Done, await self._call("push/subscribe", {"endpoint": endpoint, "p256dh": p256dh, "auth": auth}, None)
        )

    async def unsubscribe(self) -> types.Done:
        """Ends the calling device's subscription to pushes.

        Scope: `read`.
        """
        return cast(types.Done, await self._call("push/unsubscribe", {}, None))


class Methods:
    def __init__(self, call: Call) -> None:
        self._call = call
        self.server = ServerMethods(call)
        self.session = SessionMethods(call)
        self.option = OptionMethods(call)
        self.alert = AlertMethods(call)
        self.message = MessageMethods(call)
        self.turn = TurnMethods(call)
        self.command = CommandMethods(call)
        self.request = RequestMethods(call)
        self.transcript = TranscriptMethods(call)
        self.event = EventMethods(call)
        self.image = ImageMethods(call)
        self.history = HistoryMethods(call)
        self.conversation = ConversationMethods(call)
        self.review = ReviewMethods(call)
        self.pull_request = PullRequestMethods(call)
        self.bin = BinMethods(call)
        self.shell = ShellMethods(call)
        self.terminal = TerminalMethods(call)
        self.task = TaskMethods(call)
        self.away = AwayMethods(call)
        self.schedule = ScheduleMethods(call)
        self.workflow = WorkflowMethods(call)
        self.project = ProjectMethods(call)
        self.trust = TrustMethods(call)
        self.agent = AgentMethods(call)
        self.skill = SkillMethods(call)
        self.environment = EnvironmentMethods(call)
        self.mcp_server = McpServerMethods(call)
        self.file = FileMethods(call)
        self.plugin = PluginMethods(call)
        self.model = ModelMethods(call)
        self.provider = ProviderMethods(call)
        self.audit = AuditMethods(call)
        self.usage = UsageMethods(call)
        self.host = HostMethods(call)
        self.device = DeviceMethods(call)
        self.push = PushMethods(call)

    async def initialize(
        self,
        *,
        client: str,
        scopes: Sequence[types.Scope] | None = None,
        cwd: str | None = None,
        variables: dict[str, str] | None = None,
        known_projects_only: bool | None = None,
        token: str | None = None,
    ) -> types.Initialized:
        """Says who is calling. On the server's socket it has to come first; `ws api` has already called it.
        Calling it again can give scopes up, and never gets any back.

        :param client: The program's name, for the audit.
        :param scopes: Keep only these scopes.
        :param cwd: The folder that calls mean where they name none.
        :param variables: The environment variables of new sessions. This needs the `admin` scope. With none, a
        session gets those of its project's latest session.
        :param known_projects_only: From now on, refuse folders outside the projects of `project/list`, and
        attach to a message only files of its own project. This holds for every device, and nothing takes it
        back.
        :param token: A device's token. It goes in the first call on a WebSocket, and nowhere else.
        """
        return cast(
            types.Initialized,
            await self._call(
                "initialize",
                {
                    "client": client,
                    "scopes": scopes,
                    "cwd": cwd,
                    "variables": variables,
                    "known_projects_only": known_projects_only,
                    "token": token,
                },
                None,
            ),
        )
