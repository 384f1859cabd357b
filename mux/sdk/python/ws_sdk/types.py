# Generated from openrpc.json by mux/sdk/generate.py. Do not edit: run scripts/references.
"""The objects of the API, which are plain dictionaries at run time."""

from __future__ import annotations

from typing import Literal, TypeAlias, TypedDict


class Agent(TypedDict):
    """One agent of a session. Its figures are its own alone, and null where they are unknown."""

    id: str
    """The main agent has its session's id."""
    parent: str | None
    """The agent that started it. It is null for the main agent."""
    name: str
    task: str
    """The start of its latest message."""
    state: Activity
    status: str
    """What it is doing, or how its last turn ended."""
    model: str | None
    branch: str | None
    cost_usd: float | None
    """It is null for an outside agent's own sub-agent, whose cost is part of that agent's."""
    input_tokens: int | None
    """Cached tokens are included."""
    cached_tokens: int | None
    output_tokens: int | None
    cut_requests: int
    """Requests to the model that were cut short. What they used is unknown, and is not in the counts."""
    context_tokens: int | None
    """How much of the model's window is filled."""
    context_window: int | None
    """The size of that window, in tokens."""
    tool_calls: int
    elapsed_ms: int
    """How long it has worked."""
    counting_since: int | None
    """While a turn runs, the moment at which `elapsed_ms` was right, in Unix milliseconds."""
    queued: list[str]
    """The start of each message that waits for it."""
    queue_waits_for_turn: bool
    """They wait until its turn has ended. Otherwise they reach it at its next step, or for an agent in a terminal,
    once its input box is empty and no dialog is open.
    """
    quotas: list[Quota]
    """The limits of its subscription, the fullest first, where it or its provider tells of them."""
    files: list[str]
    """The first hundred of the files that its tools have changed."""
    confinement: str
    """What really confines it, in a few words."""
    outside: OutsideAgent | None
    """It is null for ws's own agent."""


class AgentChoice(TypedDict):
    """An agent that a new session can have."""

    name: str
    kind: AgentKind
    description: str
    problem: str | None
    """Why it cannot be used, such as that it is not installed."""
    install: str | None
    """How to install it, while it is missing: a command or an address. Where that is npm's, a session asks and
    does it.
    """


class _AgentChoicePageRequired(TypedDict):
    items: list[AgentChoice]
    next: str | None
    """Pass it as `after` for the next page. It is null on the last one."""


class AgentChoicePage(_AgentChoicePageRequired, total=False):
    """A part of a list."""

    warnings: list[str]
    """What kept the list from being whole, such as a file that cannot be read."""


class AgentOption(TypedDict):
    """One of an outside agent's own options."""

    id: str
    name: str
    role: OptionRole
    current: str
    """The id of the value that it has."""
    values: list[OptionValue]


class _AgentOptionPageRequired(TypedDict):
    items: list[AgentOption]
    next: str | None
    """Pass it as `after` for the next page. It is null on the last one."""


class AgentOptionPage(_AgentOptionPageRequired, total=False):
    """A part of a list."""

    warnings: list[str]
    """What kept the list from being whole, such as a file that cannot be read."""


class Alert(TypedDict):
    """Why a person is wanted. The config's notification command and webhook get the same object."""

    event: AlertKind
    session: str
    """The id of a session, such as `s4`."""
    name: str
    """The session's name."""
    agent: str
    """The agent's name."""
    cwd: str
    text: str
    at: int


class AlertRaised(TypedDict):
    """An agent needs a person, has finished or has failed, while nobody was looking at it."""

    alert: Alert
    is_on_desktop: bool
    """The server's own desktop has shown it, or a caller with `as_desktop` is about to."""
    wants_desktop: bool
    """The session's config has `notify.desktop` on."""


class AuditEntry(TypedDict):
    """Who did what, and why it was allowed."""

    id: str
    """The event that it comes from."""
    at: int
    session: str
    """The id of a session, such as `s4`."""
    agent: str
    """The agent that it is about."""
    who: str
    """An agent's name, `person` or `ws`."""
    kind: str
    """What sort of thing was done, in a word."""
    subject: str
    """The command, path or text."""
    why: str
    """For an answer to a request, this names the client that it came from."""


class _AuditEntryPageRequired(TypedDict):
    items: list[AuditEntry]
    next: str | None
    """Pass it as `after` for the next page. It is null on the last one."""


class AuditEntryPage(_AuditEntryPageRequired, total=False):
    """A part of a list."""

    warnings: list[str]
    """What kept the list from being whole, such as a file that cannot be read."""


class BinItem(TypedDict):
    """A file that ws took out of a project."""

    id: str
    path: str
    """Where it was."""
    at: int
    why: str
    """What took it out, in words."""
    bytes: int
    """Its size."""


class _BinItemPageRequired(TypedDict):
    items: list[BinItem]
    next: str | None
    """Pass it as `after` for the next page. It is null on the last one."""


class BinItemPage(_BinItemPageRequired, total=False):
    """A part of a list."""

    warnings: list[str]
    """What kept the list from being whole, such as a file that cannot be read."""


class ChangedFile(TypedDict):
    """The changes to one file in a review."""

    path: str
    """From the top of the project."""
    old_path: str | None
    """What it was called, if it has been renamed."""
    digest: str
    """This changes when its changes do."""
    added: int
    """The number of lines added."""
    removed: int
    """The number of lines removed."""
    lines: list[DiffLine]


class Command(TypedDict):
    """Something that a person types after a `/`."""

    name: str
    description: str
    argument: str
    """The form of the words that may follow. It is empty where none do."""
    scope: Scope
    """What a caller needs to run it."""
    is_agents_own: bool
    """It is an outside agent's own."""
    is_skill: bool
    """It is a skill, a command from a file, or an MCP server's prompt."""


class _CommandPageRequired(TypedDict):
    items: list[Command]
    next: str | None
    """Pass it as `after` for the next page. It is null on the last one."""


class CommandPage(_CommandPageRequired, total=False):
    """A part of a list."""

    warnings: list[str]
    """What kept the list from being whole, such as a file that cannot be read."""


class CommandResult(TypedDict):
    """What a command did."""

    session: str
    """The session that it ran in, or the one that it made."""
    text: str
    """What it has to say. It may be empty."""
    sent: SentMessage | None
    """The work that it started, if any."""


class Conversation(TypedDict):
    """A conversation that an outside agent has stored."""

    id: str
    """The agent's own id for it."""
    agent: str
    """A name from `agent/list`."""
    title: str
    """Its title, or the start of its first message."""
    cwd: str
    """The folder that it worked in."""
    updated_at: int


class _ConversationPageRequired(TypedDict):
    items: list[Conversation]
    next: str | None
    """Pass it as `after` for the next page. It is null on the last one."""


class ConversationPage(_ConversationPageRequired, total=False):
    """A part of a list."""

    warnings: list[str]
    """What kept the list from being whole, such as a file that cannot be read."""


class Defaults(TypedDict):
    """What a new session would start with."""

    settings: Settings
    outside_agent: str | None
    """The outside agent's name. It is null for ws's own agent."""


class Deleted(TypedDict):
    """What `bin/delete` did."""

    count: int
    """How many files it deleted."""


class Device(TypedDict):
    """A browser, a program or a chat that has been let in."""

    id: str
    """The id of a device, such as `d4`."""
    name: str
    kind: DeviceKind
    scopes: list[Scope]
    created_at: int
    last_seen_at: int | None
    """When it last connected or made a request. It is null until then."""
    has_push: bool
    """It is sent a push when an agent needs a person."""
    is_current: bool
    """It is the one that is calling."""


class _DevicePageRequired(TypedDict):
    items: list[Device]
    next: str | None
    """Pass it as `after` for the next page. It is null on the last one."""


class DevicePage(_DevicePageRequired, total=False):
    """A part of a list."""

    warnings: list[str]
    """What kept the list from being whole, such as a file that cannot be read."""


class Diff(TypedDict):
    """The changes to one file."""

    path: str
    """The file's path, which is relative if the file is in the agent's folder."""
    added: int
    """The number of lines added."""
    removed: int
    """The number of lines removed."""
    hunks: str
    """The changes as a unified diff without file headers. In a call's result, a very long one is cut short."""


class _DiffLineRequired(TypedDict):
    kind: LineKind
    number: int | None
    """Its number in the old file for a removed line, and otherwise in the new. Only the file's own lines have one."""
    text: str
    """Without the sign in front."""


class DiffLine(_DiffLineRequired, total=False):
    """One line of a file's changes."""

    changed_words: list[TextRange]
    """Where it differs from the line that it replaces, or that replaces it."""


class DiffSize(TypedDict):
    """How much a session has changed."""

    files: int
    added: int
    """The number of lines added."""
    removed: int
    """The number of lines removed."""


class Done(TypedDict):
    """The reply of a method that has nothing to say."""


class Draft(TypedDict):
    """More of the reply that is being streamed. When the reply is whole, its items come, and then an empty, fresh
    draft.
    """

    session: str
    """The id of a session, such as `s4`."""
    is_fresh: bool
    """This is all of the draft. Otherwise it goes after what came before."""
    thinking: str
    """The model's reasoning."""
    text: str
    """What the agent says."""


class EnvironmentChoice(TypedDict):
    """A place where an agent's commands can run."""

    name: Environment
    description: str
    """For a container, its image."""


class _EnvironmentChoicePageRequired(TypedDict):
    items: list[EnvironmentChoice]
    next: str | None
    """Pass it as `after` for the next page. It is null on the last one."""


class EnvironmentChoicePage(_EnvironmentChoicePageRequired, total=False):
    """A part of a list."""

    warnings: list[str]
    """What kept the list from being whole, such as a file that cannot be read."""


class Event(TypedDict):
    """An entry of a session's log. Its types and its other fields are private to ws, and change between releases."""

    id: str
    """As in `e4`. A later event has a higher number."""
    session: str
    """The agent whose log it is in."""
    at: int
    type: str


class _EventPageRequired(TypedDict):
    items: list[Event]
    next: str | None
    """Pass it as `after` for the next page. It is null on the last one."""


class EventPage(_EventPageRequired, total=False):
    """A part of a list."""

    warnings: list[str]
    """What kept the list from being whole, such as a file that cannot be read."""


class EventsAdded(TypedDict):
    """The next of a session's events, without their images."""

    session: str
    """The id of a session, such as `s4`."""
    events: list[Event]


class FetchedPlugin(TypedDict):
    """What `plugin/fetch` found: a plugin or a marketplace."""

    plugin: Plugin | None
    """Show it to the person before `plugin/install`."""
    installed: Plugin | None
    """The installed plugin of that name, which it would replace."""
    marketplace: str | None
    """The name of the marketplace that was added."""


class File(TypedDict):
    """A file that a search found."""

    path: str
    """From the folder that was searched."""


class _FilePageRequired(TypedDict):
    items: list[File]
    next: str | None
    """Pass it as `after` for the next page. It is null on the last one."""


class FilePage(_FilePageRequired, total=False):
    """A part of a list."""

    warnings: list[str]
    """What kept the list from being whole, such as a file that cannot be read."""


class Finding(TypedDict):
    """One line of `ws doctor`."""

    subject: str
    """What was checked."""
    state: Health
    text: str
    fix: str | None
    """What to do about it."""


class _FindingPageRequired(TypedDict):
    items: list[Finding]
    next: str | None
    """Pass it as `after` for the next page. It is null on the last one."""


class FindingPage(_FindingPageRequired, total=False):
    """A part of a list."""

    warnings: list[str]
    """What kept the list from being whole, such as a file that cannot be read."""


class HistoryPoint(TypedDict):
    """A place in a session's past."""

    id: str
    """`history/rewind` takes a prompt's or a tip's, and `history/roll_back` a snapshot's."""
    at: int
    kind: PointKind
    text: str
    """The prompt, or the snapshot's label."""


class _HistoryPointPageRequired(TypedDict):
    items: list[HistoryPoint]
    next: str | None
    """Pass it as `after` for the next page. It is null on the last one."""


class HistoryPointPage(_HistoryPointPageRequired, total=False):
    """A part of a list."""

    warnings: list[str]
    """What kept the list from being whole, such as a file that cannot be read."""


class _HistoryRowRequired(TypedDict):
    text: str
    styled: str


class HistoryRow(_HistoryRowRequired, total=False):
    """A row that has scrolled off a terminal's screen. Its fields mean what those of a row on the screen do."""

    widths: str | None


class _HistoryRowPageRequired(TypedDict):
    items: list[HistoryRow]
    next: str | None
    """Pass it as `after` for the next page. It is null on the last one."""


class HistoryRowPage(_HistoryRowPageRequired, total=False):
    """A part of a list."""

    warnings: list[str]
    """What kept the list from being whole, such as a file that cannot be read."""


class Host(TypedDict):
    """Another machine, which `/api?host=NAME` reaches."""

    name: str


class _HostPageRequired(TypedDict):
    items: list[Host]
    next: str | None
    """Pass it as `after` for the next page. It is null on the last one."""


class HostPage(_HostPageRequired, total=False):
    """A part of a list."""

    warnings: list[str]
    """What kept the list from being whole, such as a file that cannot be read."""


class Image(TypedDict):
    """A picture that a model was shown."""

    media_type: str
    """As in `image/png`."""
    data: str
    """The bytes of the file, in base64."""


class Initialized(TypedDict):
    """What a connection has been given."""

    version: str
    """The server's version."""
    scopes: list[Scope]
    """What this connection may do."""


class _ItemRequired(TypedDict):
    id: str
    """As in `e12.3`. Items are in the order of the first number, and then of the second."""
    agent: str
    """The agent in whose conversation it is."""
    at: int
    kind: ItemKind
    title: str
    """For a tool, what it acts on. For a command, its line. Otherwise a label, such as `You`."""
    status: ItemStatus
    text: str
    """A message, Markdown from the agent, or output."""


class Item(_ItemRequired, total=False):
    """One entry of a transcript. A client that does not know its kind can still show its title and text."""

    tool: str | None
    """The name of the tool that was called."""
    arguments: str | None
    """The tool's arguments as the model wrote them, which may not be JSON. They are left out past 16 KiB."""
    remark: str
    """How a tool or a command ended, in a few words, as in "exit 2"."""
    terminal: str | None
    """Where its command runs or ran."""
    purpose: Purpose | None
    """Why a command was run."""
    is_on_host: bool
    """No sandbox or container held its command."""
    sub_agent: str | None
    """The sub-agent that it started."""
    started_at: int | None
    ended_at: int | None
    diffs: list[Diff]
    """What a tool changed."""
    steps: list[Step]
    """A plan's steps."""
    attachments: list[str]
    """The names of the files that went with a prompt."""
    images: list[str]
    """The images that went with a prompt or came from a tool, as ids for `image/get`."""


class _ItemPageRequired(TypedDict):
    items: list[Item]
    next: str | None
    """Pass it as `after` for the next page. It is null on the last one."""


class ItemPage(_ItemPageRequired, total=False):
    """A part of a list."""

    warnings: list[str]
    """What kept the list from being whole, such as a file that cannot be read."""


class KeptWorktree(TypedDict):
    """A worktree that outlives its session."""

    path: str
    reason: str


class KnownProject(TypedDict):
    """A project that has sessions."""

    folder: str
    sessions: int
    """How many sessions it has."""
    updated_at: int


class _KnownProjectPageRequired(TypedDict):
    items: list[KnownProject]
    next: str | None
    """Pass it as `after` for the next page. It is null on the last one."""


class KnownProjectPage(_KnownProjectPageRequired, total=False):
    """A part of a list."""

    warnings: list[str]
    """What kept the list from being whole, such as a file that cannot be read."""


class McpServer(TypedDict, total=False):
    """An MCP server, as in `mcp.json`. It has either a command or a URL."""

    command: str | None
    args: list[str]
    env: dict[str, str]
    url: str | None
    headers: dict[str, str]
    type: str | None
    """`sse` for a server of the older transport."""


class McpServerStatus(TypedDict):
    """An MCP server, and how it stands."""

    name: str
    state: str
    """In a few words, such as `connected` or `not started`."""
    description: str
    """Its program's name or its host, without arguments or keys."""
    tools: int
    """How many tools it has. This is 0 until it has connected."""


class _McpServerStatusPageRequired(TypedDict):
    items: list[McpServerStatus]
    next: str | None
    """Pass it as `after` for the next page. It is null on the last one."""


class McpServerStatusPage(_McpServerStatusPageRequired, total=False):
    """A part of a list."""

    warnings: list[str]
    """What kept the list from being whole, such as a file that cannot be read."""


class Model(TypedDict):
    """A model that a provider offers."""

    name: str
    """`PROVIDER/MODEL`."""


class _ModelPageRequired(TypedDict):
    items: list[Model]
    next: str | None
    """Pass it as `after` for the next page. It is null on the last one."""


class ModelPage(_ModelPageRequired, total=False):
    """A part of a list."""

    warnings: list[str]
    """What kept the list from being whole, such as a file that cannot be read."""


class NewSession(TypedDict, total=False):
    """Starts a session. Options that allow more than the config's defaults need the `admin` scope."""

    cwd: str | None
    """The folder to work in. Without it, the connection's."""
    name: str | None
    """The session's name. Without it, the start of its first message."""
    model: str | None
    """`PROVIDER/MODEL`, or one of an outside agent's own. For `message/send`, several with commas make one attempt
    each.
    """
    permissions: Permissions | None
    """What asks first."""
    mode: Mode | None
    """What kind of work the agent does."""
    environment: Environment | None
    """Where the agent's commands run."""
    check: str | None
    """The command that has to pass, in the objective mode."""
    reasoning: Effort | None
    """How much the model reasons."""
    fast: bool | None
    """Pay more for the provider's faster tier."""
    worktree: bool
    """Work in a git worktree, on a branch of its own."""
    base: str | None
    """The branch, tag or commit that the worktree begins at. It implies `worktree`, as the next two do."""
    branch: str | None
    """The worktree's branch, which may exist already."""
    pull_request: int | None
    """The number of a pull request to work on."""
    agent: str | None
    """A name from `agent/list`. For `message/send`, several with commas make one attempt each."""


class OptionValue(TypedDict):
    """A value that an outside agent's option can have."""

    id: str
    name: str


class OutsideAgent(TypedDict):
    """What is particular to an agent that is another program."""

    name: str
    mode: str | None
    """The agent's own mode."""
    offered_at: str
    """It changes when the agent's options or commands do."""
    terminal: str | None
    """The terminal in which its own interface runs, if it does."""
    is_cut_off: bool
    """It was at work or open when the machine or the server stopped. The command `reopen` takes it up again."""


class Overlap(TypedDict):
    """Another session that has changed the same lines."""

    session: str
    """The id of a session, such as `s4`."""
    paths: list[str]
    """The files that those lines are in."""


class Pairing(TypedDict):
    """A way in for one browser."""

    link: str
    """The page's address, with the code in its fragment."""
    code: str
    """The code alone, for typing. Letter case, dashes and spaces do not matter."""
    expires_at: int


class PaneTerminal(TypedDict):
    """This terminal's pane."""

    terminal: str
    """The id of a terminal, such as `t4`."""


class Patch(TypedDict):
    """A session's changes, as one patch."""

    kind: ReviewKind
    branch: str | None
    """The worktree's branch."""
    base: str | None
    """The branch that a merge goes into."""
    folder: str | None
    """The top of the checkout that the files are in."""
    commit: str | None
    """For a pull request's worktree with nothing uncommitted, the commit that this shows."""
    patch: str
    """In git's unified form."""
    notes: list[str]
    """What the patch does not say, a sentence each."""


class PlacementBesideFields(TypedDict):
    pane: Pane
    axis: Axis


class PlacementBeside(TypedDict):
    """It splits this pane's place."""

    beside: PlacementBesideFields


class PlacementInsteadOf(TypedDict):
    """It takes the place of this terminal's pane."""

    instead_of: str
    """The id of a terminal, such as `t4`."""


class Plugin(TypedDict):
    """A plugin, with all that it can run."""

    name: str
    version: str | None
    description: str
    source: str
    """Where it came from, without any login."""
    sha256: str
    """It covers all of its files."""
    skills: int
    """How many skills it has."""
    commands: int
    """How many commands it has."""
    agents: int
    """How many sub-agents it has."""
    hooks: list[str]
    """The command of each hook, after its event. They run where the agent's commands do."""
    shell_lines: list[str]
    """The shell lines of its skills and commands, which run there too."""
    mcp_servers: list[str]
    """Each MCP server's name and definition. They run on the host."""
    unused: list[str]
    """What it has that ws does not use."""
    problem: str | None
    """Why its hooks and shell lines do not run, if they do not."""


class PluginOffer(TypedDict):
    """A plugin that a marketplace lists."""

    source: str
    """`NAME@MARKETPLACE`, for `plugin/fetch`."""
    description: str


class _PluginOfferPageRequired(TypedDict):
    items: list[PluginOffer]
    next: str | None
    """Pass it as `after` for the next page. It is null on the last one."""


class PluginOfferPage(_PluginOfferPageRequired, total=False):
    """A part of a list."""

    warnings: list[str]
    """What kept the list from being whole, such as a file that cannot be read."""


class _PluginPageRequired(TypedDict):
    items: list[Plugin]
    next: str | None
    """Pass it as `after` for the next page. It is null on the last one."""


class PluginPage(_PluginPageRequired, total=False):
    """A part of a list."""

    warnings: list[str]
    """What kept the list from being whole, such as a file that cannot be read."""


class Port(TypedDict):
    """A port on which a program in a sandbox listens."""

    port: int
    """The number that the program sees."""
    url: str
    """Where a person reaches it."""


class Position(TypedDict):
    """A cell of a screen, counted from zero."""

    row: int
    col: int


class Process(TypedDict):
    """A process that outlived its terminal's command."""

    pid: int | None
    """On the host. It is null in a container."""
    name: str


class Project(TypedDict):
    """The project that a folder is in."""

    root: str | None
    """The top of the git checkout, or else the folder itself. The home folder is no project, and has null."""
    is_git: bool
    """It is a git checkout, so sessions can have worktrees."""
    branch: str | None
    """The branch that it is on."""
    untrusted: list[str]
    """The files that ws ignores until a person trusts them."""
    memory_file: str
    """The file in which agents keep what they remember of it."""


class ProviderPreset(TypedDict):
    """What `provider/add` needs for a known provider."""

    name: str
    description: str
    api: Api
    base_url: str
    """It is empty where there is no usual address."""
    setup: Setup


class _ProviderPresetPageRequired(TypedDict):
    items: list[ProviderPreset]
    next: str | None
    """Pass it as `after` for the next page. It is null on the last one."""


class ProviderPresetPage(_ProviderPresetPageRequired, total=False):
    """A part of a list."""

    warnings: list[str]
    """What kept the list from being whole, such as a file that cannot be read."""


class Published(TypedDict):
    """What came of a push."""

    url: str | None
    """The pull request's page, or else the page on which a person can open one, where that is known."""
    text: str
    """What happened, in words for a person."""


class PullRequest(TypedDict):
    """A session's pull request, as its forge last described it."""

    number: int
    url: str
    state: PullRequestState
    head: str
    """The commit at its tip."""
    checks: Checks
    """How that commit's checks stand together."""
    failed_checks: list[str]
    """The names of the checks that have failed."""
    has_conflicts: bool
    """It conflicts with its base."""
    review: ReviewDecision | None
    """It is null until a reviewer has decided."""
    comments: int
    """How many comments and open threads it has, from anyone but you."""


class PullRequestDraft(TypedDict):
    """What a person sees before anything is pushed."""

    plan: str
    """What is going to happen, as in "Push fix to github.com/me/app, and open a pull request into main"."""
    title: str | None
    """It is null where no pull request is going to be made: there is one already, or no `gh` for this forge."""
    body: str
    """The description, in Markdown."""


class Push(TypedDict):
    """A change to a remote repository."""

    url: str
    name: str
    """The branch or tag."""
    description: str
    """All of it in a sentence, with whether it overwrites or deletes."""


class PushKey(TypedDict):
    """The key with which the server signs its pushes."""

    key: str
    """The public VAPID key, in base64url."""


class Quota(TypedDict):
    """One limit of a subscription, such as that on five hours of work."""

    name: str
    """What its provider calls it, as in "Weekly limit"."""
    used_percent: int | None
    """How much of it is used. It is 100 once the limit is reached, and null where the provider does not say."""
    resets_at: int | None
    """When it starts again from nothing, in Unix milliseconds."""


class Removed(TypedDict):
    """What is left of a session that was removed."""

    kept_worktrees: list[KeptWorktree]
    """The worktrees that stay, since they hold something of their own."""


class Report(TypedDict):
    """What happened, in words for a person."""

    text: str
    """Empty when there is nothing to say."""


class Request(TypedDict):
    """Something that waits for a person's answer. Show all of it before asking for one."""

    id: str
    """The id of a request, such as `e4`."""
    session: str
    """The id of a session, such as `s4`."""
    agent: str
    """The agent that asks."""
    item: str | None
    """The tool call that it is about. A question about a limit has none, and nor has one from the sandbox."""
    urgency: Urgency | None
    """Only the sandbox's requests have one."""
    asked_at: int
    action: str
    """What the agent wants to do, as in "run a command"."""
    subject: str
    """The exact command, path or text."""
    diff: Diff | None
    rule: str | None
    """What the verdict `always` would save. Without it, only a single approval is possible."""
    choices: list[str] | None
    """Suggested answers. Where this is not null, `request/reply` answers it."""
    choice_notes: list[str]
    """What each of `choices` means, in the same order. It is empty where none has a note."""
    is_multiple_choice: bool
    """An answer may name several of `choices`, with commas between them."""
    is_plan: bool
    """`subject` is an outside agent's plan in Markdown, and `choices` are its own ways to go on. A reply has to be
    one of them, and needs the `approve` scope. The verdict `approve` takes the one that allows nothing lasting.
    """
    pushes: list[Push]
    """The transfers that an approval covers."""


class _RequestPageRequired(TypedDict):
    items: list[Request]
    next: str | None
    """Pass it as `after` for the next page. It is null on the last one."""


class RequestPage(_RequestPageRequired, total=False):
    """A part of a list."""

    warnings: list[str]
    """What kept the list from being whole, such as a file that cannot be read."""


class Review(TypedDict):
    """A session's changes, by file and line."""

    kind: ReviewKind
    branch: str | None
    """The worktree's branch."""
    base: str | None
    """The branch that a merge goes into."""
    folder: str | None
    """The top of the checkout that the files are in."""
    commit: str | None
    """For a pull request's worktree with nothing uncommitted, the commit that this shows."""
    files: list[ChangedFile]
    notes: list[str]
    """What the files do not say, a sentence each."""


class _ReviewPartRequired(TypedDict):
    path: str
    digest: str
    """The file's `digest`, so that nothing is done to changes that were not seen."""


class ReviewPart(_ReviewPartRequired, total=False):
    """One file of a review, or one hunk of that."""

    hunk: int | None
    """The place of the hunk among the file's, from 0. Without it, the whole file."""
    all: bool
    """As it was given to `review/get`."""
    context: int
    """As it was given to `review/get`. The default is `3`."""


class Schedule(TypedDict):
    """A task that is added at set times."""

    id: str
    """The id of a schedule, such as `c4`."""
    when: str
    """In words."""
    next_at: int | None
    session: str | None
    """It is null when each run gets a session of its own, in `cwd`."""
    cwd: str | None
    text: str
    source: str
    """`person`, or `agent` for a wake-up."""
    failure: str | None
    """Why the last run could not start."""


class _SchedulePageRequired(TypedDict):
    items: list[Schedule]
    next: str | None
    """Pass it as `after` for the next page. It is null on the last one."""


class SchedulePage(_SchedulePageRequired, total=False):
    """A part of a list."""

    warnings: list[str]
    """What kept the list from being whole, such as a file that cannot be read."""


class SchedulePreview(TypedDict):
    """When a schedule would run."""

    runs: list[str]
    """Up to five, in words and in the schedule's zone."""


class Screen(TypedDict):
    """What a terminal shows."""

    id: str
    """The id of a terminal, such as `t4`."""
    lines: list[str]
    """A line for each row."""


class _ScreenRowRequired(TypedDict):
    row: int
    """Counted from zero."""
    text: str
    """Plain text."""
    styled: str
    """The same with its colours and links, as SGR and OSC 8 sequences. It has no other escape sequence."""


class ScreenRow(_ScreenRowRequired, total=False):
    """One row of a terminal's screen."""

    widths: str | None
    """How many cells each code point of `text` takes, as a digit: 0, 1 or 2. It is left out where each takes one."""


class SearchHit(TypedDict):
    """A place in a conversation that a search found."""

    session: str
    """The id of a session, such as `s4`."""
    name: str
    """The session's name."""
    agent: str
    """The agent in whose conversation it is."""
    event: str
    """The event that has the words."""
    at: int
    excerpt: str


class _SearchHitPageRequired(TypedDict):
    items: list[SearchHit]
    next: str | None
    """Pass it as `after` for the next page. It is null on the last one."""


class SearchHitPage(_SearchHitPageRequired, total=False):
    """A part of a list."""

    warnings: list[str]
    """What kept the list from being whole, such as a file that cannot be read."""


class SentMessage(TypedDict):
    """Work that has been stored, and will be done."""

    session: str
    """The session or the agent that has it."""
    turn: str
    """The turn that takes it up."""
    after: str
    """A cursor from just before it, for `transcript/subscribe` and `event/subscribe`."""


class Server(TypedDict):
    """The server's process."""

    pid: int
    version: str


class Session(TypedDict):
    """A conversation with an agent, together with its sub-agents and terminals."""

    id: str
    """The id of a session, such as `s4`."""
    name: str
    cwd: str
    """The folder that it works in."""
    project: str | None
    """The top of its project. For a worktree, this is the checkout that the person knows."""
    branch: str | None
    """Its worktree's branch, if it has a worktree."""
    base: str | None
    """The branch that its worktree began from and is merged into."""
    diff: DiffSize
    """How much it has changed, as of its last turn."""
    overlaps: list[Overlap]
    """The other sessions that have changed the same lines, in checkouts of their own."""
    pull_request: PullRequest | None
    is_following_up: bool
    """Its agent is given failed checks, comments and conflicts as they come, and its answer to them is pushed."""
    first_attempt: str | None
    """For one of several attempts at a task, this is the first of them."""
    has_passed_check: bool | None
    """How its objective's check, or the command `check`, has ended since its last message."""
    is_archived: bool
    """A person has put it out of the list. A message brings it back."""
    model: str | None
    """The model, as `provider/model`. Without one, each request goes to the default model of that moment."""
    permissions: Permissions
    """When the agent asks before it acts."""
    mode: Mode
    """What kind of work the agent does."""
    environment: Environment
    """Where the agent's commands run."""
    check: str | None
    """The command that ends an objective by passing."""
    reasoning: Effort
    """How much the model reasons before it answers."""
    fast: bool
    """Whether requests use the provider's faster tier, which costs more."""
    is_sandbox_broken: bool
    """The sandbox cannot start on this machine."""
    is_workflow: bool
    cost_usd: float | None
    """What all its agents have cost. It is null when any agent's cost is unknown."""
    state: Activity
    unseen: bool
    """A turn has ended since anyone looked."""
    updated_at: int
    store_error: str | None
    """Why the store refuses this session's writes, while it does."""
    agents: list[Agent]
    """The main agent first, and each one's sub-agents after it."""
    lead: str | None
    """The agent in a terminal that the session's messages go to. It is null where they go to the main agent."""
    requests: list[Request]
    """Oldest first, with offers last."""
    ports: list[Port]
    """The servers that listen in its sandboxes."""
    terminals: list[Terminal]
    """Those that run or have a pane, and the latest of the rest. Long commands are cut short here."""


class _SessionPageRequired(TypedDict):
    items: list[Session]
    next: str | None
    """Pass it as `after` for the next page. It is null on the last one."""


class SessionPage(_SessionPageRequired, total=False):
    """A part of a list."""

    warnings: list[str]
    """What kept the list from being whole, such as a file that cannot be read."""


class SessionsChanged(TypedDict):
    """Sessions as they are now. A client that reads slowly misses states in between, and never the last."""

    sessions: list[Session]
    removed: list[str]
    """The ids of sessions that have been deleted."""
    is_first: bool
    """This is the first since subscribing, so what the client knew before may be out of date."""
    has_older: bool
    """The first one left out some older sessions, which `session/list` has."""


class Settings(TypedDict):
    """What a person has chosen for a session."""

    model: str | None
    """The model, as `provider/model`. Without one, each request goes to the default model of that moment."""
    permissions: Permissions
    """When the agent asks before it acts."""
    mode: Mode
    """What kind of work the agent does."""
    environment: Environment
    """Where the agent's commands run."""
    check: str | None
    """The command that ends an objective by passing."""
    reasoning: Effort
    """How much the model reasons before it answers."""
    fast: bool
    """Whether requests use the provider's faster tier, which costs more."""


class SignIn(TypedDict):
    """A sign-in that has begun."""

    url: str
    """The page to open, in a browser on the server's machine."""


class Skill(TypedDict):
    """Instructions that an agent can load."""

    name: str
    description: str


class _SkillPageRequired(TypedDict):
    items: list[Skill]
    next: str | None
    """Pass it as `after` for the next page. It is null on the last one."""


class SkillPage(_SkillPageRequired, total=False):
    """A part of a list."""

    warnings: list[str]
    """What kept the list from being whole, such as a file that cannot be read."""


class Step(TypedDict):
    """One step of an agent's plan."""

    step: str
    """What is to be done."""
    status: StepStatus
    """How far the agent has got with it."""


class Task(TypedDict):
    """A message that waits or waited its turn, and how it went."""

    id: str | None
    """It is null for a plain message in `away/list`."""
    session: str
    """The id of a session, such as `s4`."""
    agent: str
    """The agent that does it."""
    name: str
    """The session's name."""
    text: str
    source: str
    """`person`, `schedule`, `workflow` or `agent`."""
    schedule: str | None
    """The id of a schedule, such as `c4`."""
    state: TaskState
    attempts: int
    """How many times it has been tried."""
    began_at: int | None
    ended_at: int | None
    result: str
    """The answer, why it failed, or what it asks."""
    files: list[str]
    """The files that it changed."""
    cost_usd: float | None
    is_news: bool
    """It has ended since anyone looked."""


class _TaskPageRequired(TypedDict):
    items: list[Task]
    next: str | None
    """Pass it as `after` for the next page. It is null on the last one."""


class TaskPage(_TaskPageRequired, total=False):
    """A part of a list."""

    warnings: list[str]
    """What kept the list from being whole, such as a file that cannot be read."""


class Terminal(TypedDict):
    """A process on a pseudo-terminal, with its screen."""

    id: str
    """The id of a terminal, such as `t4`."""
    session: str
    """The id of a session, such as `s4`."""
    agent: str | None
    """The agent that started it. It is null for a person's."""
    command: str
    name: str | None
    job: str | None
    """The program that a person's shell is running."""
    bells: int
    """How often the bell of a person's terminal has rung."""
    has_unseen_output: bool
    """A person's terminal that still runs has printed since a screen last had it in a pane."""
    purpose: Purpose
    item: str | None
    """The tool call that started it."""
    reach: Reach
    state: TerminalState
    exit_code: int | None
    """In a sandbox or container, a command that a signal ends may have 128 plus that number here."""
    signal: int | None
    """The number of the signal that ended it."""
    background: list[Process]
    """The processes that outlived the command."""
    needs_person: bool
    """It waits for input that no agent is about to give."""
    is_view_only: bool
    """It shows the output of a command that it cannot reach."""
    is_popup: bool
    """It was started as a popup. It is one for as long as no layout holds it."""
    started_at: int
    ended_at: int | None


class TerminalChanged(TypedDict):
    """The rows of a terminal's screen that have changed. A client that reads slowly misses screens in between."""

    terminal: str
    """The id of a terminal, such as `t4`."""
    cols: int
    rows: int
    title: str
    """The title that the program has set."""
    cursor: Position | None
    """It is null while the cursor is hidden."""
    changed_rows: list[ScreenRow]
    is_closed: bool
    """This is its last screen."""


class TerminalInput(TypedDict, total=False):
    """One thing that a person does to a terminal. It has exactly one of these fields."""

    key: str | None
    """A key as keymaps name it, such as `a`, `enter`, `S-tab`, `C-c` or `f5`."""
    text: str | None
    """Text, which is written as it is."""
    paste: str | None
    """Text, which is marked as a paste if the program has asked for that."""


class _TerminalPageRequired(TypedDict):
    items: list[Terminal]
    next: str | None
    """Pass it as `after` for the next page. It is null on the last one."""


class TerminalPage(_TerminalPageRequired, total=False):
    """A part of a list."""

    warnings: list[str]
    """What kept the list from being whole, such as a file that cannot be read."""


class TextRange(TypedDict):
    """A part of a text, in bytes of UTF-8."""

    start: int
    end: int
    """The first byte after it."""


class TranscriptChanged(TypedDict):
    """Items that are new or have changed. Each takes the place of the one with its id."""

    session: str
    """The id of a session, such as `s4`."""
    items: list[Item]
    cursor: str
    """Subscribe with this as `after`, to go on from here."""
    is_fresh: bool
    """These are the latest page, at the start or after a rewind. Drop all other items."""
    earlier: str | None
    """With `is_fresh`, the `after` for which `transcript/list` gives what came before, newest first. It is null
    where nothing did.
    """


class TrustedFile(TypedDict):
    """A file from `trust/list`, as a person has read it."""

    path: str
    sha256: str
    """As `trust/list` gave it."""


class Turn(TypedDict):
    """An agent's work on one or more messages."""

    id: str
    """The id of a turn, such as `u4`."""
    session: str
    """The id of a session, such as `s4`."""
    state: TurnState
    answer: str
    """The text of the agent's last reply in this turn."""
    error: str | None
    """Why it failed."""
    last_event: str | None
    """The event that ended it."""


class Undo(TypedDict, total=False):
    """How to put files back."""

    contested: Contested | None
    """What to do with files that someone else has changed too. Without it, those fail the call with
    `others_changes`.
    """
    force: bool
    """Also take out what does not fit in the bin. This needs the `admin` scope."""
    preview: bool
    """Only say what would be done."""


class UntrustedFile(TypedDict):
    """A file that ws ignores until a person trusts it."""

    path: str
    """From the top of the project."""
    text: str
    """Its contents. Show them to the person before `trust/grant`."""
    sha256: str


class _UntrustedFilePageRequired(TypedDict):
    items: list[UntrustedFile]
    next: str | None
    """Pass it as `after` for the next page. It is null on the last one."""


class UntrustedFilePage(_UntrustedFilePageRequired, total=False):
    """A part of a list."""

    warnings: list[str]
    """What kept the list from being whole, such as a file that cannot be read."""


class Usage(TypedDict):
    """What one agent used on one day. What is unknown is null."""

    day: str
    """In the server's zone, as in `2030-01-31`."""
    session: str
    """The id of a session, such as `s4`."""
    agent: str
    """The agent's id. The main agent has its session's."""
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None


class _UsagePageRequired(TypedDict):
    items: list[Usage]
    next: str | None
    """Pass it as `after` for the next page. It is null on the last one."""


class UsagePage(_UsagePageRequired, total=False):
    """A part of a list."""

    warnings: list[str]
    """What kept the list from being whole, such as a file that cannot be read."""


class Workflow(TypedDict):
    """A workflow that `workflow/run` can start."""

    name: str
    description: str
    inputs: list[str]
    """The inputs that have no default."""


class WorkflowCheck(TypedDict):
    """How the check of a workflow came out."""

    error: str | None
    """The first mistake. It is null where there is none."""


class _WorkflowPageRequired(TypedDict):
    items: list[Workflow]
    next: str | None
    """Pass it as `after` for the next page. It is null on the last one."""


class WorkflowPage(_WorkflowPageRequired, total=False):
    """A part of a list."""

    warnings: list[str]
    """What kept the list from being whole, such as a file that cannot be read."""


class WorkflowSource(TypedDict):
    """A workflow as it is written."""

    text: str
    path: str | None
    """It is null for one that is built in."""
    sha256: str
    """Pass it to `workflow/save`."""
    error: str | None
    """Why it could not run."""


class SessionChangedNotification(TypedDict):
    method: Literal["session/changed"]
    params: SessionsChanged


class TranscriptChangedNotification(TypedDict):
    method: Literal["transcript/changed"]
    params: TranscriptChanged


class TranscriptDraftNotification(TypedDict):
    method: Literal["transcript/draft"]
    params: Draft


class EventAddedNotification(TypedDict):
    method: Literal["event/added"]
    params: EventsAdded


class TerminalChangedNotification(TypedDict):
    method: Literal["terminal/changed"]
    params: TerminalChanged


class AlertRaisedNotification(TypedDict):
    method: Literal["alert/raised"]
    params: AlertRaised


Activity: TypeAlias = Literal["working", "waiting", "idle", "failed"]
"""What a session or an agent is doing."""

AgentKind: TypeAlias = Literal["own", "outside", "role"]
"""What sort of agent it is."""

AlertKind: TypeAlias = Literal["needs_you", "finished", "failed"]
"""What an alert is about."""

Api: TypeAlias = Literal["anthropic", "chat", "responses", "gemini", "ollama"]
"""The wire format that a provider speaks."""

Axis: TypeAlias = Literal["row", "column"]
"""How the two halves of a split lie."""

Checks: TypeAlias = Literal["none", "pending", "passed", "failed"]
"""How a commit's checks stand."""

Contested: TypeAlias = Literal["keep", "lines", "all"]
"""What to do with files that both the session and someone else have changed."""

DeviceKind: TypeAlias = Literal["browser", "token", "telegram"]
"""How a device was let in."""

Effort: TypeAlias = Literal["auto", "off", "low", "medium", "high", "xhigh", "max"]
"""How much a model reasons before it answers.

- `auto`: as the model sees fit
- `off`: as little as the model allows
- `low`: quick
- `medium`: balanced
- `high`: thorough
- `xhigh`: more, where the model has it
- `max`: the most, where the model has it
"""

Environment: TypeAlias = str
"""Where an agent's commands run: `sandbox`, `host`, or the name of a container in the config."""

Health: TypeAlias = Literal["ok", "note", "failed"]
"""How a check came out."""

ItemKind: TypeAlias = Literal[
    "prompt",
    "answer",
    "thinking",
    "reply",
    "tool",
    "command",
    "plan",
    "summary",
    "notice",
    "marker",
    "denial",
    "failure",
]
"""What an entry of a transcript is."""

ItemStatus: TypeAlias = Literal["pending", "running", "done", "failed", "denied", "interrupted", "not_run", "unknown"]
"""How far an entry of a transcript has got. One that is `pending` or `running` will change again."""

LineKind: TypeAlias = Literal["context", "added", "removed", "hunk", "note"]
"""What a line of a file's changes is."""

Mode: TypeAlias = Literal["code", "researcher", "plan", "objective"]
"""What kind of work an agent does.

- `code`: changes the project
- `researcher`: reads and answers; changes nothing
- `plan`: works out a plan; changes nothing
- `objective`: goes on until your check command passes
"""

OptionRole: TypeAlias = Literal["mode", "model", "other"]
"""What an outside agent's option chooses."""

Order: TypeAlias = Literal["oldest_first", "newest_first"]
"""Which end a list starts from."""

Pane: TypeAlias = Literal["chat"] | PaneTerminal
"""A place on the screen: the conversation, or a terminal."""

Permissions: TypeAlias = Literal["auto", "manual", "plan", "accept-all"]
"""When an agent asks a person before it acts.

- `auto`: asks for what is not contained, and before discarding or publishing
- `manual`: asks for every command and edit
- `plan`: changes nothing
- `accept-all`: never asks; deny rules and limits still hold
"""

Placement: TypeAlias = Literal["own_layout", "popup"] | PlacementBeside | PlacementInsteadOf
"""Where a new pane goes."""

PointKind: TypeAlias = Literal["prompt", "tip", "snapshot"]
"""What a place in a session's past is."""

PullRequestState: TypeAlias = Literal["open", "merged", "closed"]
"""Whether a pull request is still open."""

Purpose: TypeAlias = Literal[
    "tool", "agent", "check", "command", "private_command", "shell", "program", "git", "script"
]
"""Why a terminal was started."""

Reach: TypeAlias = Literal["host", "contained", "read_only"]
"""What a terminal's processes can get at."""

ReportedState: TypeAlias = Literal["working", "waiting", "idle", "gone"]
"""What a program says that it is doing."""

ReviewDecision: TypeAlias = Literal["approved", "changes_requested"]
"""What a pull request's reviewers have decided."""

ReviewKind: TypeAlias = Literal["own", "uncommitted", "worktree"]
"""Which changes a review is of."""

Scope: TypeAlias = Literal["read", "message", "approve", "shell", "admin"]
"""A group of methods that a caller may use. No scope includes another."""

Setup: TypeAlias = Literal["key", "address", "sign_in", "another_account"]
"""What a person has to give to set a provider up."""

StepStatus: TypeAlias = Literal["pending", "in_progress", "completed"]
"""How far an agent has got with a step of its plan."""

Target: TypeAlias = str | NewSession
"""A session's id or name, or the parameters of `session/create`. A new session is taken back if the call fails."""

TaskState: TypeAlias = Literal["queued", "working", "waiting", "done", "failed", "cancelled"]
"""How far a task has got."""

TerminalState: TypeAlias = Literal["running", "waiting", "exited", "lost"]
"""How far a terminal's command has got."""

TurnState: TypeAlias = Literal["working", "waiting", "done", "failed", "interrupted"]
"""How far a turn has got."""

Urgency: TypeAlias = Literal["blocking", "pending", "offer"]
"""How much depends on the answer to a request for access."""

Verdict: TypeAlias = Literal["approve", "always", "everywhere", "deny"]
"""An answer to a request."""

WorkCommand: TypeAlias = Literal["skill", "workflow"]
"""A command that a task can be."""

Notification: TypeAlias = (
    SessionChangedNotification
    | TranscriptChangedNotification
    | TranscriptDraftNotification
    | EventAddedNotification
    | TerminalChangedNotification
    | AlertRaisedNotification
)
ErrorName: TypeAlias = Literal[
    "parse_error",
    "invalid_request",
    "method_not_found",
    "invalid_params",
    "internal",
    "failed",
    "forbidden",
    "not_found",
    "busy",
    "no_model",
    "no_sandbox",
    "others_changes",
    "would_lose_work",
    "overloaded",
    "disconnected",
]
ERROR_CODES: dict[ErrorName, int] = {
    "parse_error": -32700,
    "invalid_request": -32600,
    "method_not_found": -32601,
    "invalid_params": -32602,
    "internal": -32603,
    "failed": 1,
    "forbidden": 2,
    "not_found": 3,
    "busy": 4,
    "no_model": 5,
    "no_sandbox": 6,
    "others_changes": 7,
    "would_lose_work": 8,
    "overloaded": 9,
    "disconnected": 10,
}
