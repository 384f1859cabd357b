// Generated from openrpc.json by mux/sdk/generate.py. Do not edit: run scripts/references.

/** What a session or an agent is doing. */
export type Activity = "working" | "waiting" | "idle" | "failed";

/** One agent of a session. Its figures are its own alone, and null where they are unknown. */
export interface Agent {
  /** The main agent has its session's id. */
  id: string;
  /** The agent that started it. It is null for the main agent. */
  parent: string | null;
  name: string;
  /** The start of its latest message. */
  task: string;
  state: Activity;
  /** What it is doing, or how its last turn ended. */
  status: string;
  model: string | null;
  branch: string | null;
  /** It is null for an outside agent's own sub-agent, whose cost is part of that agent's. */
  cost_usd: number | null;
  /** Cached tokens are included. */
  input_tokens: number | null;
  cached_tokens: number | null;
  output_tokens: number | null;
  /** Requests to the model that were cut short. What they used is unknown, and is not in the counts. */
  cut_requests: number;
  /** How much of the model's window is filled. */
  context_tokens: number | null;
  /** The size of that window, in tokens. */
  context_window: number | null;
  tool_calls: number;
  /** How long it has worked. */
  elapsed_ms: number;
  /** While a turn runs, the moment at which `elapsed_ms` was right, in Unix milliseconds. */
  counting_since: number | null;
  /** The start of each message that waits for it. */
  queued: string[];
  /**
   * They wait until its turn has ended. Otherwise they reach it at its next step, or for an agent in a terminal,
   * once its input box is empty and no dialog is open.
   */
  queue_waits_for_turn: boolean;
  /** The limits of its subscription, the fullest first, where it or its provider tells of them. */
  quotas: Quota[];
  /** The first hundred of the files that its tools have changed. */
  files: string[];
  /** What really confines it, in a few words. */
  confinement: string;
  /** It is null for ws's own agent. */
  outside: OutsideAgent | null;
}

/** An agent that a new session can have. */
export interface AgentChoice {
  name: string;
  kind: AgentKind;
  description: string;
  /** Why it cannot be used, such as that it is not installed. */
  problem: string | null;
  /**
   * How to install it, while it is missing: a command or an address. Where that is npm's, a session asks and does
   * it.
   */
  install: string | null;
}

/** A part of a list. */
export interface AgentChoicePage {
  items: AgentChoice[];
  /** Pass it as `after` for the next page. It is null on the last one. */
  next: string | null;
  /** What kept the list from being whole, such as a file that cannot be read. */
  warnings?: string[];
}

/** What sort of agent it is. */
export type AgentKind = "own" | "outside" | "role";

/** One of an outside agent's own options. */
export interface AgentOption {
  id: string;
  name: string;
  role: OptionRole;
  /** The id of the value that it has. */
  current: string;
  values: OptionValue[];
}

/** A part of a list. */
export interface AgentOptionPage {
  items: AgentOption[];
  /** Pass it as `after` for the next page. It is null on the last one. */
  next: string | null;
  /** What kept the list from being whole, such as a file that cannot be read. */
  warnings?: string[];
}

/** Why a person is wanted. The config's notification command and webhook get the same object. */
export interface Alert {
  event: AlertKind;
  /** The id of a session, such as `s4`. */
  session: string;
  /** The session's name. */
  name: string;
  /** The agent's name. */
  agent: string;
  cwd: string;
  text: string;
  at: number;
}

/** What an alert is about. */
export type AlertKind = "needs_you" | "finished" | "failed";

/** An agent needs a person, has finished or has failed, while nobody was looking at it. */
export interface AlertRaised {
  alert: Alert;
  /** The server's own desktop has shown it, or a caller with `as_desktop` is about to. */
  is_on_desktop: boolean;
  /** The session's config has `notify.desktop` on. */
  wants_desktop: boolean;
}

/** The wire format that a provider speaks. */
export type Api = "anthropic" | "chat" | "responses" | "gemini" | "ollama";

/** Who did what, and why it was allowed. */
export interface AuditEntry {
  /** The event that it comes from. */
  id: string;
  at: number;
  /** The id of a session, such as `s4`. */
  session: string;
  /** The agent that it is about. */
  agent: string;
  /** An agent's name, `person` or `ws`. */
  who: string;
  /** What sort of thing was done, in a word. */
  kind: string;
  /** The command, path or text. */
  subject: string;
  /** For an answer to a request, this names the client that it came from. */
  why: string;
}

/** A part of a list. */
export interface AuditEntryPage {
  items: AuditEntry[];
  /** Pass it as `after` for the next page. It is null on the last one. */
  next: string | null;
  /** What kept the list from being whole, such as a file that cannot be read. */
  warnings?: string[];
}

/** How the two halves of a split lie. */
export type Axis = "row" | "column";

/** A file that ws took out of a project. */
export interface BinItem {
  id: string;
  /** Where it was. */
  path: string;
  at: number;
  /** What took it out, in words. */
  why: string;
  /** Its size. */
  bytes: number;
}

/** A part of a list. */
export interface BinItemPage {
  items: BinItem[];
  /** Pass it as `after` for the next page. It is null on the last one. */
  next: string | null;
  /** What kept the list from being whole, such as a file that cannot be read. */
  warnings?: string[];
}

/** The changes to one file in a review. */
export interface ChangedFile {
  /** From the top of the project. */
  path: string;
  /** What it was called, if it has been renamed. */
  old_path: string | null;
  /** This changes when its changes do. */
  digest: string;
  /** The number of lines added. */
  added: number;
  /** The number of lines removed. */
  removed: number;
  lines: DiffLine[];
}

/** How a commit's checks stand. */
export type Checks = "none" | "pending" | "passed" | "failed";

/** Something that a person types after a `/`. */
export interface Command {
  name: string;
  description: string;
  /** The form of the words that may follow. It is empty where none do. */
  argument: string;
  /** What a caller needs to run it. */
  scope: Scope;
  /** It is an outside agent's own. */
  is_agents_own: boolean;
  /** It is a skill, a command from a file, or an MCP server's prompt. */
  is_skill: boolean;
}

/** A part of a list. */
export interface CommandPage {
  items: Command[];
  /** Pass it as `after` for the next page. It is null on the last one. */
  next: string | null;
  /** What kept the list from being whole, such as a file that cannot be read. */
  warnings?: string[];
}

/** What a command did. */
export interface CommandResult {
  /** The session that it ran in, or the one that it made. */
  session: string;
  /** What it has to say. It may be empty. */
  text: string;
  /** The work that it started, if any. */
  sent: SentMessage | null;
}

/** What to do with files that both the session and someone else have changed. */
export type Contested = "keep" | "lines" | "all";

/** A conversation that an outside agent has stored. */
export interface Conversation {
  /** The agent's own id for it. */
  id: string;
  /** A name from `agent/list`. */
  agent: string;
  /** Its title, or the start of its first message. */
  title: string;
  /** The folder that it worked in. */
  cwd: string;
  updated_at: number;
}

/** A part of a list. */
export interface ConversationPage {
  items: Conversation[];
  /** Pass it as `after` for the next page. It is null on the last one. */
  next: string | null;
  /** What kept the list from being whole, such as a file that cannot be read. */
  warnings?: string[];
}

/** What a new session would start with. */
export interface Defaults {
  settings: Settings;
  /** The outside agent's name. It is null for ws's own agent. */
  outside_agent: string | null;
}

/** What `bin/delete` did. */
export interface Deleted {
  /** How many files it deleted. */
  count: number;
}

/** A browser, a program or a chat that has been let in. */
export interface Device {
  /** The id of a device, such as `d4`. */
  id: string;
  name: string;
  kind: DeviceKind;
  scopes: Scope[];
  created_at: number;
  /** When it last connected or made a request. It is null until then. */
  last_seen_at: number | null;
  /** It is sent a push when an agent needs a person. */
  has_push: boolean;
  /** It is the one that is calling. */
  is_current: boolean;
}

/** How a device was let in. */
export type DeviceKind = "browser" | "token" | "telegram";

/** A part of a list. */
export interface DevicePage {
  items: Device[];
  /** Pass it as `after` for the next page. It is null on the last one. */
  next: string | null;
  /** What kept the list from being whole, such as a file that cannot be read. */
  warnings?: string[];
}

/** The changes to one file. */
export interface Diff {
  /** The file's path, which is relative if the file is in the agent's folder. */
  path: string;
  /** The number of lines added. */
  added: number;
  /** The number of lines removed. */
  removed: number;
  /** The changes as a unified diff without file headers. In a call's result, a very long one is cut short. */
  hunks: string;
}

/** One line of a file's changes. */
export interface DiffLine {
  kind: LineKind;
  /** Its number in the old file for a removed line, and otherwise in the new. Only the file's own lines have one. */
  number: number | null;
  /** Without the sign in front. */
  text: string;
  /** Where it differs from the line that it replaces, or that replaces it. */
  changed_words?: TextRange[];
}

/** How much a session has changed. */
export interface DiffSize {
  files: number;
  /** The number of lines added. */
  added: number;
  /** The number of lines removed. */
  removed: number;
}

/** The reply of a method that has nothing to say. */
export type Done = Record<string, never>;

/**
 * More of the reply that is being streamed. When the reply is whole, its items come, and then an empty, fresh
 * draft.
 */
export interface Draft {
  /** The id of a session, such as `s4`. */
  session: string;
  /** This is all of the draft. Otherwise it goes after what came before. */
  is_fresh: boolean;
  /** The model's reasoning. */
  thinking: string;
  /** What the agent says. */
  text: string;
}

/**
 * How much a model reasons before it answers.
 *
 * - `auto`: as the model sees fit
 * - `off`: as little as the model allows
 * - `low`: quick
 * - `medium`: balanced
 * - `high`: thorough
 * - `xhigh`: more, where the model has it
 * - `max`: the most, where the model has it
 */
export type Effort = "auto" | "off" | "low" | "medium" | "high" | "xhigh" | "max";

/** Where an agent's commands run: `sandbox`, `host`, or the name of a container in the config. */
export type Environment = string;

/** A place where an agent's commands can run. */
export interface EnvironmentChoice {
  name: Environment;
  /** For a container, its image. */
  description: string;
}

/** A part of a list. */
export interface EnvironmentChoicePage {
  items: EnvironmentChoice[];
  /** Pass it as `after` for the next page. It is null on the last one. */
  next: string | null;
  /** What kept the list from being whole, such as a file that cannot be read. */
  warnings?: string[];
}

/** An entry of a session's log. Its types and its other fields are private to ws, and change between releases. */
export interface Event {
  /** As in `e4`. A later event has a higher number. */
  id: string;
  /** The agent whose log it is in. */
  session: string;
  at: number;
  type: string;
}

/** A part of a list. */
export interface EventPage {
  items: Event[];
  /** Pass it as `after` for the next page. It is null on the last one. */
  next: string | null;
  /** What kept the list from being whole, such as a file that cannot be read. */
  warnings?: string[];
}

/** The next of a session's events, without their images. */
export interface EventsAdded {
  /** The id of a session, such as `s4`. */
  session: string;
  events: Event[];
}

/** What `plugin/fetch` found: a plugin or a marketplace. */
export interface FetchedPlugin {
  /** Show it to the person before `plugin/install`. */
  plugin: Plugin | null;
  /** The installed plugin of that name, which it would replace. */
  installed: Plugin | null;
  /** The name of the marketplace that was added. */
  marketplace: string | null;
}

/** A file that a search found. */
export interface File {
  /** From the folder that was searched. */
  path: string;
}

/** A part of a list. */
export interface FilePage {
  items: File[];
  /** Pass it as `after` for the next page. It is null on the last one. */
  next: string | null;
  /** What kept the list from being whole, such as a file that cannot be read. */
  warnings?: string[];
}

/** One line of `ws doctor`. */
export interface Finding {
  /** What was checked. */
  subject: string;
  state: Health;
  text: string;
  /** What to do about it. */
  fix: string | null;
}

/** A part of a list. */
export interface FindingPage {
  items: Finding[];
  /** Pass it as `after` for the next page. It is null on the last one. */
  next: string | null;
  /** What kept the list from being whole, such as a file that cannot be read. */
  warnings?: string[];
}

/** How a check came out. */
export type Health = "ok" | "note" | "failed";

/** A place in a session's past. */
export interface HistoryPoint {
  /** `history/rewind` takes a prompt's or a tip's, and `history/roll_back` a snapshot's. */
  id: string;
  at: number;
  kind: PointKind;
  /** The prompt, or the snapshot's label. */
  text: string;
}

/** A part of a list. */
export interface HistoryPointPage {
  items: HistoryPoint[];
  /** Pass it as `after` for the next page. It is null on the last one. */
  next: string | null;
  /** What kept the list from being whole, such as a file that cannot be read. */
  warnings?: string[];
}

/** A row that has scrolled off a terminal's screen. Its fields mean what those of a row on the screen do. */
export interface HistoryRow {
  text: string;
  styled: string;
  widths?: string | null;
}

/** A part of a list. */
export interface HistoryRowPage {
  items: HistoryRow[];
  /** Pass it as `after` for the next page. It is null on the last one. */
  next: string | null;
  /** What kept the list from being whole, such as a file that cannot be read. */
  warnings?: string[];
}

/** Another machine, which `/api?host=NAME` reaches. */
export interface Host {
  name: string;
}

/** A part of a list. */
export interface HostPage {
  items: Host[];
  /** Pass it as `after` for the next page. It is null on the last one. */
  next: string | null;
  /** What kept the list from being whole, such as a file that cannot be read. */
  warnings?: string[];
}

/** A picture that a model was shown. */
export interface Image {
  /** As in `image/png`. */
  media_type: string;
  /** The bytes of the file, in base64. */
  data: string;
}

/** What a connection has been given. */
export interface Initialized {
  /** The server's version. */
  version: string;
  /** What this connection may do. */
  scopes: Scope[];
}

/** One entry of a transcript. A client that does not know its kind can still show its title and text. */
export interface Item {
  /** As in `e12.3`. Items are in the order of the first number, and then of the second. */
  id: string;
  /** The agent in whose conversation it is. */
  agent: string;
  at: number;
  kind: ItemKind;
  /** For a tool, what it acts on. For a command, its line. Otherwise a label, such as `You`. */
  title: string;
  status: ItemStatus;
  /** A message, Markdown from the agent, or output. */
  text: string;
  /** The name of the tool that was called. */
  tool?: string | null;
  /** The tool's arguments as the model wrote them, which may not be JSON. They are left out past 16 KiB. */
  arguments?: string | null;
  /** How a tool or a command ended, in a few words, as in "exit 2". */
  remark?: string;
  /** Where its command runs or ran. */
  terminal?: string | null;
  /** Why a command was run. */
  purpose?: Purpose | null;
  /** No sandbox or container held its command. */
  is_on_host?: boolean;
  /** The sub-agent that it started. */
  sub_agent?: string | null;
  started_at?: number | null;
  ended_at?: number | null;
  /** What a tool changed. */
  diffs?: Diff[];
  /** A plan's steps. */
  steps?: Step[];
  /** The names of the files that went with a prompt. */
  attachments?: string[];
  /** The images that went with a prompt or came from a tool, as ids for `image/get`. */
  images?: string[];
}

/** What an entry of a transcript is. */
export type ItemKind =
  | "prompt"
  | "answer"
  | "thinking"
  | "reply"
  | "tool"
  | "command"
  | "plan"
  | "summary"
  | "notice"
  | "marker"
  | "denial"
  | "failure";

/** A part of a list. */
export interface ItemPage {
  items: Item[];
  /** Pass it as `after` for the next page. It is null on the last one. */
  next: string | null;
  /** What kept the list from being whole, such as a file that cannot be read. */
  warnings?: string[];
}

/** How far an entry of a transcript has got. One that is `pending` or `running` will change again. */
export type ItemStatus = "pending" | "running" | "done" | "failed" | "denied" | "interrupted" | "not_run" | "unknown";

/** A worktree that outlives its session. */
export interface KeptWorktree {
  path: string;
  reason: string;
}

/** A project that has sessions. */
export interface KnownProject {
  folder: string;
  /** How many sessions it has. */
  sessions: number;
  updated_at: number;
}

/** A part of a list. */
export interface KnownProjectPage {
  items: KnownProject[];
  /** Pass it as `after` for the next page. It is null on the last one. */
  next: string | null;
  /** What kept the list from being whole, such as a file that cannot be read. */
  warnings?: string[];
}

/** What a line of a file's changes is. */
export type LineKind = "context" | "added" | "removed" | "hunk" | "note";

/** An MCP server, as in `mcp.json`. It has either a command or a URL. */
export interface McpServer {
  command?: string | null;
  args?: string[];
  env?: Record<string, string>;
  url?: string | null;
  headers?: Record<string, string>;
  /** `sse` for a server of the older transport. */
  type?: string | null;
}

/** An MCP server, and how it stands. */
export interface McpServerStatus {
  name: string;
  /** In a few words, such as `connected` or `not started`. */
  state: string;
  /** Its program's name or its host, without arguments or keys. */
  description: string;
  /** How many tools it has. This is 0 until it has connected. */
  tools: number;
}

/** A part of a list. */
export interface McpServerStatusPage {
  items: McpServerStatus[];
  /** Pass it as `after` for the next page. It is null on the last one. */
  next: string | null;
  /** What kept the list from being whole, such as a file that cannot be read. */
  warnings?: string[];
}

/**
 * What kind of work an agent does.
 *
 * - `code`: changes the project
 * - `researcher`: reads and answers; changes nothing
 * - `plan`: works out a plan; changes nothing
 * - `objective`: goes on until your check command passes
 */
export type Mode = "code" | "researcher" | "plan" | "objective";

/** A model that a provider offers. */
export interface Model {
  /** `PROVIDER/MODEL`. */
  name: string;
}

/** A part of a list. */
export interface ModelPage {
  items: Model[];
  /** Pass it as `after` for the next page. It is null on the last one. */
  next: string | null;
  /** What kept the list from being whole, such as a file that cannot be read. */
  warnings?: string[];
}

/** Starts a session. Options that allow more than the config's defaults need the `admin` scope. */
export interface NewSession {
  /** The folder to work in. Without it, the connection's. */
  cwd?: string | null;
  /** The session's name. Without it, the start of its first message. */
  name?: string | null;
  /**
   * `PROVIDER/MODEL`, or one of an outside agent's own. For `message/send`, several with commas make one attempt
   * each.
   */
  model?: string | null;
  /** What asks first. */
  permissions?: Permissions | null;
  /** What kind of work the agent does. */
  mode?: Mode | null;
  /** Where the agent's commands run. */
  environment?: Environment | null;
  /** The command that has to pass, in the objective mode. */
  check?: string | null;
  /** How much the model reasons. */
  reasoning?: Effort | null;
  /** Pay more for the provider's faster tier. */
  fast?: boolean | null;
  /** Work in a git worktree, on a branch of its own. */
  worktree?: boolean;
  /** The branch, tag or commit that the worktree begins at. It implies `worktree`, as the next two do. */
  base?: string | null;
  /** The worktree's branch, which may exist already. */
  branch?: string | null;
  /** The number of a pull request to work on. */
  pull_request?: number | null;
  /** A name from `agent/list`. For `message/send`, several with commas make one attempt each. */
  agent?: string | null;
}

/** What an outside agent's option chooses. */
export type OptionRole = "mode" | "model" | "other";

/** A value that an outside agent's option can have. */
export interface OptionValue {
  id: string;
  name: string;
}

/** Which end a list starts from. */
export type Order = "oldest_first" | "newest_first";

/** What is particular to an agent that is another program. */
export interface OutsideAgent {
  name: string;
  /** The agent's own mode. */
  mode: string | null;
  /** It changes when the agent's options or commands do. */
  offered_at: string;
  /** The terminal in which its own interface runs, if it does. */
  terminal: string | null;
  /** It was at work or open when the machine or the server stopped. The command `reopen` takes it up again. */
  is_cut_off: boolean;
}

/** Another session that has changed the same lines. */
export interface Overlap {
  /** The id of a session, such as `s4`. */
  session: string;
  /** The files that those lines are in. */
  paths: string[];
}

/** A way in for one browser. */
export interface Pairing {
  /** The page's address, with the code in its fragment. */
  link: string;
  /** The code alone, for typing. Letter case, dashes and spaces do not matter. */
  code: string;
  expires_at: number;
}

/** A place on the screen: the conversation, or a terminal. */
export type Pane = "chat" | { terminal: string };

/** A session's changes, as one patch. */
export interface Patch {
  kind: ReviewKind;
  /** The worktree's branch. */
  branch: string | null;
  /** The branch that a merge goes into. */
  base: string | null;
  /** The top of the checkout that the files are in. */
  folder: string | null;
  /** For a pull request's worktree with nothing uncommitted, the commit that this shows. */
  commit: string | null;
  /** In git's unified form. */
  patch: string;
  /** What the patch does not say, a sentence each. */
  notes: string[];
}

/**
 * When an agent asks a person before it acts.
 *
 * - `auto`: asks for what is not contained, and before discarding or publishing
 * - `manual`: asks for every command and edit
 * - `plan`: changes nothing
 * - `accept-all`: never asks; deny rules and limits still hold
 */
export type Permissions = "auto" | "manual" | "plan" | "accept-all";

/** Where a new pane goes. */
export type Placement = "own_layout" | { beside: { pane: Pane; axis: Axis } } | { instead_of: string } | "popup";

/** A plugin, with all that it can run. */
export interface Plugin {
  name: string;
  version: string | null;
  description: string;
  /** Where it came from, without any login. */
  source: string;
  /** It covers all of its files. */
  sha256: string;
  /** How many skills it has. */
  skills: number;
  /** How many commands it has. */
  commands: number;
  /** How many sub-agents it has. */
  agents: number;
  /** The command of each hook, after its event. They run where the agent's commands do. */
  hooks: string[];
  /** The shell lines of its skills and commands, which run there too. */
  shell_lines: string[];
  /** Each MCP server's name and definition. They run on the host. */
  mcp_servers: string[];
  /** What it has that ws does not use. */
  unused: string[];
  /** Why its hooks and shell lines do not run, if they do not. */
  problem: string | null;
}

/** A plugin that a marketplace lists. */
export interface PluginOffer {
  /** `NAME@MARKETPLACE`, for `plugin/fetch`. */
  source: string;
  description: string;
}

/** A part of a list. */
export interface PluginOfferPage {
  items: PluginOffer[];
  /** Pass it as `after` for the next page. It is null on the last one. */
  next: string | null;
  /** What kept the list from being whole, such as a file that cannot be read. */
  warnings?: string[];
}

/** A part of a list. */
export interface PluginPage {
  items: Plugin[];
  /** Pass it as `after` for the next page. It is null on the last one. */
  next: string | null;
  /** What kept the list from being whole, such as a file that cannot be read. */
  warnings?: string[];
}

/** What a place in a session's past is. */
export type PointKind = "prompt" | "tip" | "snapshot";

/** A port on which a program in a sandbox listens. */
export interface Port {
  /** The number that the program sees. */
  port: number;
  /** Where a person reaches it. */
  url: string;
}

/** A cell of a screen, counted from zero. */
export interface Position {
  row: number;
  col: number;
}

/** A process that outlived its terminal's command. */
export interface Process {
  /** On the host. It is null in a container. */
  pid: number | null;
  name: string;
}

/** The project that a folder is in. */
export interface Project {
  /** The top of the git checkout, or else the folder itself. The home folder is no project, and has null. */
  root: string | null;
  /** It is a git checkout, so sessions can have worktrees. */
  is_git: boolean;
  /** The branch that it is on. */
  branch: string | null;
  /** The files that ws ignores until a person trusts them. */
  untrusted: string[];
  /** The file in which agents keep what they remember of it. */
  memory_file: string;
}

/** What `provider/add` needs for a known provider. */
export interface ProviderPreset {
  name: string;
  description: string;
  api: Api;
  /** It is empty where there is no usual address. */
  base_url: string;
  setup: Setup;
}

/** A part of a list. */
export interface ProviderPresetPage {
  items: ProviderPreset[];
  /** Pass it as `after` for the next page. It is null on the last one. */
  next: string | null;
  /** What kept the list from being whole, such as a file that cannot be read. */
  warnings?: string[];
}

/** What came of a push. */
export interface Published {
  /** The pull request's page, or else the page on which a person can open one, where that is known. */
  url: string | null;
  /** What happened, in words for a person. */
  text: string;
}

/** A session's pull request, as its forge last described it. */
export interface PullRequest {
  number: number;
  url: string;
  state: PullRequestState;
  /** The commit at its tip. */
  head: string;
  /** How that commit's checks stand together. */
  checks: Checks;
  /** The names of the checks that have failed. */
  failed_checks: string[];
  /** It conflicts with its base. */
  has_conflicts: boolean;
  /** It is null until a reviewer has decided. */
  review: ReviewDecision | null;
  /** How many comments and open threads it has, from anyone but you. */
  comments: number;
}

/** What a person sees before anything is pushed. */
export interface PullRequestDraft {
  /** What is going to happen, as in "Push fix to github.com/me/app, and open a pull request into main". */
  plan: string;
  /** It is null where no pull request is going to be made: there is one already, or no `gh` for this forge. */
  title: string | null;
  /** The description, in Markdown. */
  body: string;
}

/** Whether a pull request is still open. */
export type PullRequestState = "open" | "merged" | "closed";

/** Why a terminal was started. */
export type Purpose =
  | "tool"
  | "agent"
  | "check"
  | "command"
  | "private_command"
  | "shell"
  | "program"
  | "git"
  | "script";

/** A change to a remote repository. */
export interface Push {
  url: string;
  /** The branch or tag. */
  name: string;
  /** All of it in a sentence, with whether it overwrites or deletes. */
  description: string;
}

/** The key with which the server signs its pushes. */
export interface PushKey {
  /** The public VAPID key, in base64url. */
  key: string;
}

/** One limit of a subscription, such as that on five hours of work. */
export interface Quota {
  /** What its provider calls it, as in "Weekly limit". */
  name: string;
  /** How much of it is used. It is 100 once the limit is reached, and null where the provider does not say. */
  used_percent: number | null;
  /** When it starts again from nothing, in Unix milliseconds. */
  resets_at: number | null;
}

/** What a terminal's processes can get at. */
export type Reach = "host" | "contained" | "read_only";

/** What is left of a session that was removed. */
export interface Removed {
  /** The worktrees that stay, since they hold something of their own. */
  kept_worktrees: KeptWorktree[];
}

/** What happened, in words for a person. */
export interface Report {
  /** Empty when there is nothing to say. */
  text: string;
}

/** What a program says that it is doing. */
export type ReportedState = "working" | "waiting" | "idle" | "gone";

/** Something that waits for a person's answer. Show all of it before asking for one. */
export interface Request {
  /** The id of a request, such as `e4`. */
  id: string;
  /** The id of a session, such as `s4`. */
  session: string;
  /** The agent that asks. */
  agent: string;
  /** The tool call that it is about. A question about a limit has none, and nor has one from the sandbox. */
  item: string | null;
  /** Only the sandbox's requests have one. */
  urgency: Urgency | null;
  asked_at: number;
  /** What the agent wants to do, as in "run a command". */
  action: string;
  /** The exact command, path or text. */
  subject: string;
  diff: Diff | null;
  /** What the verdict `always` would save. Without it, only a single approval is possible. */
  rule: string | null;
  /** Suggested answers. Where this is not null, `request/reply` answers it. */
  choices: string[] | null;
  /** What each of `choices` means, in the same order. It is empty where none has a note. */
  choice_notes: string[];
  /** An answer may name several of `choices`, with commas between them. */
  is_multiple_choice: boolean;
  /**
   * `subject` is an outside agent's plan in Markdown, and `choices` are its own ways to go on. A reply has to be
   * one of them, and needs the `approve` scope. The verdict `approve` takes the one that allows nothing lasting.
   */
  is_plan: boolean;
  /** The transfers that an approval covers. */
  pushes: Push[];
}

/** A part of a list. */
export interface RequestPage {
  items: Request[];
  /** Pass it as `after` for the next page. It is null on the last one. */
  next: string | null;
  /** What kept the list from being whole, such as a file that cannot be read. */
  warnings?: string[];
}

/** A session's changes, by file and line. */
export interface Review {
  kind: ReviewKind;
  /** The worktree's branch. */
  branch: string | null;
  /** The branch that a merge goes into. */
  base: string | null;
  /** The top of the checkout that the files are in. */
  folder: string | null;
  /** For a pull request's worktree with nothing uncommitted, the commit that this shows. */
  commit: string | null;
  files: ChangedFile[];
  /** What the files do not say, a sentence each. */
  notes: string[];
}

/** What a pull request's reviewers have decided. */
export type ReviewDecision = "approved" | "changes_requested";

/** Which changes a review is of. */
export type ReviewKind = "own" | "uncommitted" | "worktree";

/** One file of a review, or one hunk of that. */
export interface ReviewPart {
  path: string;
  /** The file's `digest`, so that nothing is done to changes that were not seen. */
  digest: string;
  /** The place of the hunk among the file's, from 0. Without it, the whole file. */
  hunk?: number | null;
  /** As it was given to `review/get`. */
  all?: boolean;
  /** As it was given to `review/get`. The default is `3`. */
  context?: number;
}

/** A task that is added at set times. */
export interface Schedule {
  /** The id of a schedule, such as `c4`. */
  id: string;
  /** In words. */
  when: string;
  next_at: number | null;
  /** It is null when each run gets a session of its own, in `cwd`. */
  session: string | null;
  cwd: string | null;
  text: string;
  /** `person`, or `agent` for a wake-up. */
  source: string;
  /** Why the last run could not start. */
  failure: string | null;
}

/** A part of a list. */
export interface SchedulePage {
  items: Schedule[];
  /** Pass it as `after` for the next page. It is null on the last one. */
  next: string | null;
  /** What kept the list from being whole, such as a file that cannot be read. */
  warnings?: string[];
}

/** When a schedule would run. */
export interface SchedulePreview {
  /** Up to five, in words and in the schedule's zone. */
  runs: string[];
}

/** A group of methods that a caller may use. No scope includes another. */
export type Scope = "read" | "message" | "approve" | "shell" | "admin";

/** What a terminal shows. */
export interface Screen {
  /** The id of a terminal, such as `t4`. */
  id: string;
  /** A line for each row. */
  lines: string[];
}

/** One row of a terminal's screen. */
export interface ScreenRow {
  /** Counted from zero. */
  row: number;
  /** Plain text. */
  text: string;
  /** The same with its colours and links, as SGR and OSC 8 sequences. It has no other escape sequence. */
  styled: string;
  /** How many cells each code point of `text` takes, as a digit: 0, 1 or 2. It is left out where each takes one. */
  widths?: string | null;
}

/** A place in a conversation that a search found. */
export interface SearchHit {
  /** The id of a session, such as `s4`. */
  session: string;
  /** The session's name. */
  name: string;
  /** The agent in whose conversation it is. */
  agent: string;
  /** The event that has the words. */
  event: string;
  at: number;
  excerpt: string;
}

/** A part of a list. */
export interface SearchHitPage {
  items: SearchHit[];
  /** Pass it as `after` for the next page. It is null on the last one. */
  next: string | null;
  /** What kept the list from being whole, such as a file that cannot be read. */
  warnings?: string[];
}

/** Work that has been stored, and will be done. */
export interface SentMessage {
  /** The session or the agent that has it. */
  session: string;
  /** The turn that takes it up. */
  turn: string;
  /** A cursor from just before it, for `transcript/subscribe` and `event/subscribe`. */
  after: string;
}

/** The server's process. */
export interface Server {
  pid: number;
  version: string;
}

/** A conversation with an agent, together with its sub-agents and terminals. */
export interface Session {
  /** The id of a session, such as `s4`. */
  id: string;
  name: string;
  /** The folder that it works in. */
  cwd: string;
  /** The top of its project. For a worktree, this is the checkout that the person knows. */
  project: string | null;
  /** Its worktree's branch, if it has a worktree. */
  branch: string | null;
  /** The branch that its worktree began from and is merged into. */
  base: string | null;
  /** How much it has changed, as of its last turn. */
  diff: DiffSize;
  /** The other sessions that have changed the same lines, in checkouts of their own. */
  overlaps: Overlap[];
  pull_request: PullRequest | null;
  /** Its agent is given failed checks, comments and conflicts as they come, and its answer to them is pushed. */
  is_following_up: boolean;
  /** For one of several attempts at a task, this is the first of them. */
  first_attempt: string | null;
  /** How its objective's check, or the command `check`, has ended since its last message. */
  has_passed_check: boolean | null;
  /** A person has put it out of the list. A message brings it back. */
  is_archived: boolean;
  /** The model, as `provider/model`. Without one, each request goes to the default model of that moment. */
  model: string | null;
  /** When the agent asks before it acts. */
  permissions: Permissions;
  /** What kind of work the agent does. */
  mode: Mode;
  /** Where the agent's commands run. */
  environment: Environment;
  /** The command that ends an objective by passing. */
  check: string | null;
  /** How much the model reasons before it answers. */
  reasoning: Effort;
  /** Whether requests use the provider's faster tier, which costs more. */
  fast: boolean;
  /** The sandbox cannot start on this machine. */
  is_sandbox_broken: boolean;
  is_workflow: boolean;
  /** What all its agents have cost. It is null when any agent's cost is unknown. */
  cost_usd: number | null;
  state: Activity;
  /** A turn has ended since anyone looked. */
  unseen: boolean;
  updated_at: number;
  /** Why the store refuses this session's writes, while it does. */
  store_error: string | null;
  /** The main agent first, and each one's sub-agents after it. */
  agents: Agent[];
  /** The agent in a terminal that the session's messages go to. It is null where they go to the main agent. */
  lead: string | null;
  /** Oldest first, with offers last. */
  requests: Request[];
  /** The servers that listen in its sandboxes. */
  ports: Port[];
  /** Those that run or have a pane, and the latest of the rest. Long commands are cut short here. */
  terminals: Terminal[];
}

/** A part of a list. */
export interface SessionPage {
  items: Session[];
  /** Pass it as `after` for the next page. It is null on the last one. */
  next: string | null;
  /** What kept the list from being whole, such as a file that cannot be read. */
  warnings?: string[];
}

/** Sessions as they are now. A client that reads slowly misses states in between, and never the last. */
export interface SessionsChanged {
  sessions: Session[];
  /** The ids of sessions that have been deleted. */
  removed: string[];
  /** This is the first since subscribing, so what the client knew before may be out of date. */
  is_first: boolean;
  /** The first one left out some older sessions, which `session/list` has. */
  has_older: boolean;
}

/** What a person has chosen for a session. */
export interface Settings {
  /** The model, as `provider/model`. Without one, each request goes to the default model of that moment. */
  model: string | null;
  /** When the agent asks before it acts. */
  permissions: Permissions;
  /** What kind of work the agent does. */
  mode: Mode;
  /** Where the agent's commands run. */
  environment: Environment;
  /** The command that ends an objective by passing. */
  check: string | null;
  /** How much the model reasons before it answers. */
  reasoning: Effort;
  /** Whether requests use the provider's faster tier, which costs more. */
  fast: boolean;
}

/** What a person has to give to set a provider up. */
export type Setup = "key" | "address" | "sign_in" | "another_account";

/** A sign-in that has begun. */
export interface SignIn {
  /** The page to open, in a browser on the server's machine. */
  url: string;
}

/** Instructions that an agent can load. */
export interface Skill {
  name: string;
  description: string;
}

/** A part of a list. */
export interface SkillPage {
  items: Skill[];
  /** Pass it as `after` for the next page. It is null on the last one. */
  next: string | null;
  /** What kept the list from being whole, such as a file that cannot be read. */
  warnings?: string[];
}

/** One step of an agent's plan. */
export interface Step {
  /** What is to be done. */
  step: string;
  /** How far the agent has got with it. */
  status: StepStatus;
}

/** How far an agent has got with a step of its plan. */
export type StepStatus = "pending" | "in_progress" | "completed";

/** A session's id or name, or the parameters of `session/create`. A new session is taken back if the call fails. */
export type Target = string | NewSession;

/** A message that waits or waited its turn, and how it went. */
export interface Task {
  /** It is null for a plain message in `away/list`. */
  id: string | null;
  /** The id of a session, such as `s4`. */
  session: string;
  /** The agent that does it. */
  agent: string;
  /** The session's name. */
  name: string;
  text: string;
  /** `person`, `schedule`, `workflow` or `agent`. */
  source: string;
  /** The id of a schedule, such as `c4`. */
  schedule: string | null;
  state: TaskState;
  /** How many times it has been tried. */
  attempts: number;
  began_at: number | null;
  ended_at: number | null;
  /** The answer, why it failed, or what it asks. */
  result: string;
  /** The files that it changed. */
  files: string[];
  cost_usd: number | null;
  /** It has ended since anyone looked. */
  is_news: boolean;
}

/** A part of a list. */
export interface TaskPage {
  items: Task[];
  /** Pass it as `after` for the next page. It is null on the last one. */
  next: string | null;
  /** What kept the list from being whole, such as a file that cannot be read. */
  warnings?: string[];
}

/** How far a task has got. */
export type TaskState = "queued" | "working" | "waiting" | "done" | "failed" | "cancelled";

/** A process on a pseudo-terminal, with its screen. */
export interface Terminal {
  /** The id of a terminal, such as `t4`. */
  id: string;
  /** The id of a session, such as `s4`. */
  session: string;
  /** The agent that started it. It is null for a person's. */
  agent: string | null;
  command: string;
  name: string | null;
  /** The program that a person's shell is running. */
  job: string | null;
  /** How often the bell of a person's terminal has rung. */
  bells: number;
  /** A person's terminal that still runs has printed since a screen last had it in a pane. */
  has_unseen_output: boolean;
  purpose: Purpose;
  /** The tool call that started it. */
  item: string | null;
  reach: Reach;
  state: TerminalState;
  /** In a sandbox or container, a command that a signal ends may have 128 plus that number here. */
  exit_code: number | null;
  /** The number of the signal that ended it. */
  signal: number | null;
  /** The processes that outlived the command. */
  background: Process[];
  /** It waits for input that no agent is about to give. */
  needs_person: boolean;
  /** It shows the output of a command that it cannot reach. */
  is_view_only: boolean;
  /** It was started as a popup. It is one for as long as no layout holds it. */
  is_popup: boolean;
  started_at: number;
  ended_at: number | null;
}

/** The rows of a terminal's screen that have changed. A client that reads slowly misses screens in between. */
export interface TerminalChanged {
  /** The id of a terminal, such as `t4`. */
  terminal: string;
  cols: number;
  rows: number;
  /** The title that the program has set. */
  title: string;
  /** It is null while the cursor is hidden. */
  cursor: Position | null;
  changed_rows: ScreenRow[];
  /** This is its last screen. */
  is_closed: boolean;
}

/** One thing that a person does to a terminal. It has exactly one of these fields. */
export interface TerminalInput {
  /** A key as keymaps name it, such as `a`, `enter`, `S-tab`, `C-c` or `f5`. */
  key?: string | null;
  /** Text, which is written as it is. */
  text?: string | null;
  /** Text, which is marked as a paste if the program has asked for that. */
  paste?: string | null;
}

/** A part of a list. */
export interface TerminalPage {
  items: Terminal[];
  /** Pass it as `after` for the next page. It is null on the last one. */
  next: string | null;
  /** What kept the list from being whole, such as a file that cannot be read. */
  warnings?: string[];
}

/** How far a terminal's command has got. */
export type TerminalState = "running" | "waiting" | "exited" | "lost";

/** A part of a text, in bytes of UTF-8. */
export interface TextRange {
  start: number;
  /** The first byte after it. */
  end: number;
}

/** Items that are new or have changed. Each takes the place of the one with its id. */
export interface TranscriptChanged {
  /** The id of a session, such as `s4`. */
  session: string;
  items: Item[];
  /** Subscribe with this as `after`, to go on from here. */
  cursor: string;
  /** These are the latest page, at the start or after a rewind. Drop all other items. */
  is_fresh: boolean;
  /**
   * With `is_fresh`, the `after` for which `transcript/list` gives what came before, newest first. It is null where
   * nothing did.
   */
  earlier: string | null;
}

/** A file from `trust/list`, as a person has read it. */
export interface TrustedFile {
  path: string;
  /** As `trust/list` gave it. */
  sha256: string;
}

/** An agent's work on one or more messages. */
export interface Turn {
  /** The id of a turn, such as `u4`. */
  id: string;
  /** The id of a session, such as `s4`. */
  session: string;
  state: TurnState;
  /** The text of the agent's last reply in this turn. */
  answer: string;
  /** Why it failed. */
  error: string | null;
  /** The event that ended it. */
  last_event: string | null;
}

/** How far a turn has got. */
export type TurnState = "working" | "waiting" | "done" | "failed" | "interrupted";

/** How to put files back. */
export interface Undo {
  /** What to do with files that someone else has changed too. Without it, those fail the call with `others_changes`. */
  contested?: Contested | null;
  /** Also take out what does not fit in the bin. This needs the `admin` scope. */
  force?: boolean;
  /** Only say what would be done. */
  preview?: boolean;
}

/** A file that ws ignores until a person trusts it. */
export interface UntrustedFile {
  /** From the top of the project. */
  path: string;
  /** Its contents. Show them to the person before `trust/grant`. */
  text: string;
  sha256: string;
}

/** A part of a list. */
export interface UntrustedFilePage {
  items: UntrustedFile[];
  /** Pass it as `after` for the next page. It is null on the last one. */
  next: string | null;
  /** What kept the list from being whole, such as a file that cannot be read. */
  warnings?: string[];
}

/** How much depends on the answer to a request for access. */
export type Urgency = "blocking" | "pending" | "offer";

/** What one agent used on one day. What is unknown is null. */
export interface Usage {
  /** In the server's zone, as in `2030-01-31`. */
  day: string;
  /** The id of a session, such as `s4`. */
  session: string;
  /** The agent's id. The main agent has its session's. */
  agent: string;
  input_tokens: number | null;
  output_tokens: number | null;
  cost_usd: number | null;
}

/** A part of a list. */
export interface UsagePage {
  items: Usage[];
  /** Pass it as `after` for the next page. It is null on the last one. */
  next: string | null;
  /** What kept the list from being whole, such as a file that cannot be read. */
  warnings?: string[];
}

/** An answer to a request. */
export type Verdict = "approve" | "always" | "everywhere" | "deny";

/** A command that a task can be. */
export type WorkCommand = "skill" | "workflow";

/** A workflow that `workflow/run` can start. */
export interface Workflow {
  name: string;
  description: string;
  /** The inputs that have no default. */
  inputs: string[];
}

/** How the check of a workflow came out. */
export interface WorkflowCheck {
  /** The first mistake. It is null where there is none. */
  error: string | null;
}

/** A part of a list. */
export interface WorkflowPage {
  items: Workflow[];
  /** Pass it as `after` for the next page. It is null on the last one. */
  next: string | null;
  /** What kept the list from being whole, such as a file that cannot be read. */
  warnings?: string[];
}

/** A workflow as it is written. */
export interface WorkflowSource {
  text: string;
  /** It is null for one that is built in. */
  path: string | null;
  /** Pass it to `workflow/save`. */
  sha256: string;
  /** Why it could not run. */
  error: string | null;
}

export interface InitializeParams {
  /** The program's name, for the audit. */
  client: string;
  /** Keep only these scopes. */
  scopes?: Scope[] | null;
  /** The folder that calls mean where they name none. */
  cwd?: string | null;
  /**
   * The environment variables of new sessions. This needs the `admin` scope. With none, a session gets those of its
   * project's latest session.
   */
  variables?: Record<string, string> | null;
  /**
   * From now on, refuse folders outside the projects of `project/list`, and attach to a message only files of its
   * own project. This holds for every device, and nothing takes it back.
   */
  known_projects_only?: boolean;
  /** A device's token. It goes in the first call on a WebSocket, and nowhere else. */
  token?: string | null;
}

export interface ServerCheckParams {
  /** The `next` of the page before. */
  after?: string | null;
  /** The most items to give: 200 by default, and 1,000 at most. A page of large items has fewer. */
  limit?: number | null;
}

export interface SessionListParams {
  /** Only those of the project that this folder is in. `.` is the connection's. */
  cwd?: string | null;
  /** Only those in which an agent is in the middle of a turn. */
  in_turn?: boolean;
  /**
   * `oldest_first` goes by when each began, and `newest_first` by when each last changed. The default is
   * `oldest_first`.
   */
  order?: Order;
  /** The `next` of the page before. */
  after?: string | null;
  /** The most items to give: 200 by default, and 1,000 at most. A page of large items has fewer. */
  limit?: number | null;
}

export interface SessionGetParams {
  /** A session's id or name, or a sub-agent's id. */
  session: string;
}

export interface SessionCreateParams {
  /** The folder to work in. Without it, the connection's. */
  cwd?: string | null;
  /** The session's name. Without it, the start of its first message. */
  name?: string | null;
  /**
   * `PROVIDER/MODEL`, or one of an outside agent's own. For `message/send`, several with commas make one attempt
   * each.
   */
  model?: string | null;
  /** What asks first. */
  permissions?: Permissions | null;
  /** What kind of work the agent does. */
  mode?: Mode | null;
  /** Where the agent's commands run. */
  environment?: Environment | null;
  /** The command that has to pass, in the objective mode. */
  check?: string | null;
  /** How much the model reasons. */
  reasoning?: Effort | null;
  /** Pay more for the provider's faster tier. */
  fast?: boolean | null;
  /** Work in a git worktree, on a branch of its own. */
  worktree?: boolean;
  /** The branch, tag or commit that the worktree begins at. It implies `worktree`, as the next two do. */
  base?: string | null;
  /** The worktree's branch, which may exist already. */
  branch?: string | null;
  /** The number of a pull request to work on. */
  pull_request?: number | null;
  /** A name from `agent/list`. For `message/send`, several with commas make one attempt each. */
  agent?: string | null;
}

export interface SessionGetDefaultsParams {
  /** Without it, the connection's folder. */
  cwd?: string | null;
  /** A name from `agent/list`. */
  agent?: string | null;
}

export interface SessionConfigureParams {
  /** A session's id or name, or a sub-agent's id. */
  session: string;
  /** Its new name. */
  name?: string | null;
  /** `PROVIDER/MODEL`, or one of an outside agent's own. */
  model?: string | null;
  /** What asks first. */
  permissions?: Permissions | null;
  /** What kind of work the agent does. */
  mode?: Mode | null;
  /** Where the agent's commands run. */
  environment?: Environment | null;
  /** The command that has to pass, in the objective mode. */
  check?: string | null;
  /** How much the model reasons. */
  reasoning?: Effort | null;
  /** Pay more for the provider's faster tier. */
  fast?: boolean | null;
}

export interface SessionUseVariablesParams {
  /** A session's id or name, or a sub-agent's id. */
  session: string;
  /** Do nothing unless the session is at rest and the connection's folder is in its project. */
  only_in_same_project?: boolean;
}

export interface SessionUseMcpServersParams {
  /** A session's id or name, or a sub-agent's id. */
  session: string;
  /** Each by its name. No variable in them is filled in. */
  servers: Record<string, McpServer>;
}

export interface SessionInterruptParams {
  /** A session's id or name, or a sub-agent's id. */
  session: string;
}

export interface SessionStopParams {
  /** A session's id or name, or a sub-agent's id. */
  session: string;
}

export interface SessionRemoveParams {
  /** A session's id or name, or a sub-agent's id. */
  session: string;
  /** Do it also where its snapshots hold the only copy of something. */
  force?: boolean;
}

export interface SessionMarkSeenParams {
  /** Without it, every session. */
  session?: string | null;
}

export interface SessionFocusParams {
  /** Without it, none. */
  session?: string | null;
}

export interface SessionSubscribeParams {
  /** Only this session. */
  session?: string | null;
}

export interface OptionListParams {
  /** A session's id or name, or a sub-agent's id. */
  session: string;
  /** The `next` of the page before. */
  after?: string | null;
  /** The most items to give: 200 by default, and 1,000 at most. A page of large items has fewer. */
  limit?: number | null;
}

export interface OptionSetParams {
  /** A session's id or name, or a sub-agent's id. */
  session: string;
  /** Its id or name, or `mode` or `model`. */
  option: string;
  /** Its id or name. */
  value: string;
}

export interface AlertSubscribeParams {
  /** The caller shows them on this machine's desktop, so the server does not. This needs the `admin` scope. */
  as_desktop?: boolean;
}

export interface MessageSendParams {
  session: Target;
  /** At most 8 MiB. `@path` attaches a file that the agent may read. */
  text: string;
  /** Nobody will answer requests, so they are denied at once. */
  unattended?: boolean;
  /** Write to the session's main agent, also where its `lead` is another. */
  to_main_agent?: boolean;
}

export interface TurnWaitParams {
  /** The id of a turn, such as `u4`. */
  turn: string;
  /** Reply after this long at the latest, with the state `working` or `waiting`. */
  timeout_seconds?: number | null;
}

export interface CommandListParams {
  /** Without this or `cwd`, all of ws's own. */
  session?: string | null;
  /** List those that a new session of the own agent would have in this folder. */
  cwd?: string | null;
  /** The `next` of the page before. */
  after?: string | null;
  /** The most items to give: 200 by default, and 1,000 at most. A page of large items has fewer. */
  limit?: number | null;
}

export interface CommandRunParams {
  session: Target;
  /** Without the `/`, in any letter case. */
  name: string;
  /** The words after it. */
  argument?: string;
  /** Nobody will answer the requests of a turn that it starts, so they are denied at once. */
  unattended?: boolean;
}

export interface RequestListParams {
  /** Only this session's. */
  session?: string | null;
  /** The `next` of the page before. */
  after?: string | null;
  /** The most items to give: 200 by default, and 1,000 at most. A page of large items has fewer. */
  limit?: number | null;
}

export interface RequestAnswerParams {
  verdict: Verdict;
  /** The request's id. It may be left out where `session` has only one. */
  request?: string | null;
  /** The session that it has to be of. */
  session?: string | null;
}

export interface RequestReplyParams {
  /** The id of a request, such as `e4`. */
  request: string;
  /** The answer. */
  text: string;
  /** The session that it has to be of. */
  session?: string | null;
}

export interface TranscriptListParams {
  /** A session's id or name, or a sub-agent's id. */
  session: string;
  /** The default is `oldest_first`. */
  order?: Order;
  /** The `next` of the page before. */
  after?: string | null;
  /** The most items to give: 200 by default, and 1,000 at most. A page of large items has fewer. */
  limit?: number | null;
}

export interface TranscriptSearchParams {
  /** The words to look for. */
  query: string;
  /** The `next` of the page before. */
  after?: string | null;
  /** The most items to give: 200 by default, and 1,000 at most. A page of large items has fewer. */
  limit?: number | null;
}

export interface TranscriptSubscribeParams {
  /** A session's id or name, or a sub-agent's id. */
  session: string;
  /**
   * A `cursor` that an earlier subscription gave, or the `after` of a message. Without it, the first notification
   * has the latest page.
   */
  after?: string | null;
  /** Also send the items of the session's sub-agents. A rewind then shows only as a marker. */
  sub_agents?: boolean;
}

export interface TranscriptUnsubscribeParams {
  /** A session's id or name, or a sub-agent's id. */
  session: string;
}

export interface EventListParams {
  /** A session's id or name, or a sub-agent's id. */
  session: string;
  /** The `next` of the page before. */
  after?: string | null;
  /** The most items to give: 200 by default, and 1,000 at most. A page of large items has fewer. */
  limit?: number | null;
}

export interface EventGetParams {
  /** A session's id or name, or a sub-agent's id. */
  session: string;
  /** An item's id begins with that of its event. */
  event: string;
}

export interface EventSubscribeParams {
  /** A session's id or name, or a sub-agent's id. */
  session: string;
  /** The last event that the client has. Without it, they start from the first. */
  after?: string | null;
}

export interface EventUnsubscribeParams {
  /** A session's id or name, or a sub-agent's id. */
  session: string;
}

export interface ImageGetParams {
  /** A session's id or name, or a sub-agent's id. */
  session: string;
  /** One of an item's `images`. */
  image: string;
}

export interface HistoryListParams {
  /** A session's id or name, or a sub-agent's id. */
  session: string;
  /** The `next` of the page before. */
  after?: string | null;
  /** The most items to give: 200 by default, and 1,000 at most. A page of large items has fewer. */
  limit?: number | null;
}

export interface HistoryRewindParams {
  /** A session's id or name, or a sub-agent's id. */
  session: string;
  /** A prompt or a tip from `history/list`. */
  point: string;
  /** Also put the files back, in this way. This needs the `approve` scope. */
  files?: Undo | null;
}

export interface HistoryBranchParams {
  /** A session's id or name, or a sub-agent's id. */
  session: string;
  /** The new session's name. */
  name?: string | null;
}

export interface HistoryRollBackParams {
  /** A session's id or name, or a sub-agent's id. */
  session: string;
  /** A snapshot from `history/list`. Without it, the latest. */
  snapshot?: string | null;
  /** What to do with files that someone else has changed too. Without it, those fail the call with `others_changes`. */
  contested?: Contested | null;
  /** Also take out what does not fit in the bin. This needs the `admin` scope. */
  force?: boolean;
  /** Only say what would be done. */
  preview?: boolean;
}

export interface ConversationListParams {
  /** A folder of the project. Without it, the caller's. */
  cwd?: string | null;
  /** The `next` of the page before. */
  after?: string | null;
  /** The most items to give: 200 by default, and 1,000 at most. A page of large items has fewer. */
  limit?: number | null;
}

export interface ConversationImportParams {
  /** An id from `conversation/list`, or a start of one that no other has. */
  id: string;
  /** A folder of the project. Without it, the caller's. */
  cwd?: string | null;
}

export interface ReviewGetParams {
  /** A session's id or name, or a sub-agent's id. */
  session: string;
  /** Take all that is uncommitted in the checkout, whoever changed it. */
  all?: boolean;
  /** How many unchanged lines to give around each change. The default is `3`. */
  context?: number;
}

export interface ReviewGetPatchParams {
  /** A session's id or name, or a sub-agent's id. */
  session: string;
  /** Take all that is uncommitted in the checkout, whoever changed it. */
  all?: boolean;
}

export interface ReviewCommitParams {
  /** A session's id or name, or a sub-agent's id. */
  session: string;
  /** The commit's message. */
  message: string;
  /** Take all that is uncommitted in the checkout, whoever changed it. */
  all?: boolean;
}

export interface ReviewMergeParams {
  /** A session's id or name, or a sub-agent's id. */
  session: string;
  /** A pull request is merged only at this commit. Without it, at the last that a person has reviewed or pushed. */
  commit?: string | null;
}

export interface ReviewDiscardParams {
  /** A session's id or name, or a sub-agent's id. */
  session: string;
  /** Take all that is uncommitted in the checkout, whoever changed it. */
  all?: boolean;
  /** Also take out what does not fit in the bin. This needs the `admin` scope. */
  force?: boolean;
  /** Only say what would be done. */
  preview?: boolean;
}

export interface ReviewTakeParams {
  /** A session's id or name, or a sub-agent's id. */
  session: string;
  part: ReviewPart;
}

export interface ReviewDropParams {
  /** A session's id or name, or a sub-agent's id. */
  session: string;
  part: ReviewPart;
}

export interface PullRequestDraftParams {
  /** A session's id or name, or a sub-agent's id. */
  session: string;
}

export interface PullRequestOpenParams {
  /** A session's id or name, or a sub-agent's id. */
  session: string;
  /** Without it, a new one has the session's name, and one that exists keeps its own. */
  title?: string | null;
  /** The description, in Markdown. Without it, one that exists keeps its own. */
  body?: string | null;
}

export interface BinListParams {
  /** The `next` of the page before. */
  after?: string | null;
  /** The most items to give: 200 by default, and 1,000 at most. A page of large items has fewer. */
  limit?: number | null;
}

export interface BinRestoreParams {
  /** Ids from `bin/list`. */
  ids: string[];
  /** Copy them to this file or folder instead. */
  to?: string | null;
}

export interface BinDeleteParams {
  /** Ids from `bin/list`. */
  ids?: string[];
  /** Empty the bin. */
  all?: boolean;
}

export interface ShellRunParams {
  session: Target;
  /** The line to run. */
  command: string;
  /** Keep the output from the agent, as `!!cmd` does. */
  private?: boolean;
}

export interface TerminalListParams {
  /** Only this session's. */
  session?: string | null;
  /** The `next` of the page before. */
  after?: string | null;
  /** The most items to give: 200 by default, and 1,000 at most. A page of large items has fewer. */
  limit?: number | null;
}

export interface TerminalCreateParams {
  session: Target;
  /** The program and its arguments. Without them, the person's shell. */
  argv?: string[];
  /** From 2 to 1,000. Without it, 120. */
  cols?: number | null;
  /** From 1 to 500. Without it, 40. */
  rows?: number | null;
  /** Without it, in a layout of its own. */
  placement?: Placement | null;
  /** Start in the folder that this terminal is in, and not in the session's. */
  cwd_of?: string | null;
  /** Start in this folder, whatever `cwd_of` says. A relative path begins at the connection's folder. */
  cwd?: string | null;
  /** What it is called, in place of its command. */
  name?: string | null;
}

export interface TerminalReadParams {
  /** The id of a terminal, such as `t4`. */
  terminal: string;
  /** Put the earlier lines first, unwrapped. */
  history?: boolean;
  /** Give the whole text, as `history` does, with the screen's own wrapped rows joined too. */
  unwrapped?: boolean;
}

export interface TerminalListHistoryParams {
  /** The id of a terminal, such as `t4`. */
  terminal: string;
  /** The `next` of the page before. */
  after?: string | null;
  /** The most items to give: 200 by default, and 1,000 at most. A page of large items has fewer. */
  limit?: number | null;
}

export interface TerminalWriteParams {
  /** The id of a terminal, such as `t4`. */
  terminal: string;
  /** What to type. */
  text: string;
  /** Press Enter afterwards. */
  enter?: boolean;
}

export interface TerminalInputParams {
  /** The id of a terminal, such as `t4`. */
  terminal: string;
  /** At most 4,096, with 8 MiB of text in all. If one is wrong, none is sent. */
  inputs: TerminalInput[];
}

export interface TerminalResizeParams {
  /** The id of a terminal, such as `t4`. */
  terminal: string;
  /** From 2 to 1,000. */
  cols: number;
  /** From 1 to 500. */
  rows: number;
}

export interface TerminalRenameParams {
  /** The id of a terminal, such as `t4`. */
  terminal: string;
  /** Its new name. */
  name: string;
}

export interface TerminalInterruptParams {
  /** The id of a terminal, such as `t4`. */
  terminal: string;
}

export interface TerminalKillParams {
  /** The id of a terminal, such as `t4`. */
  terminal: string;
  /** Give them no time to clean up. */
  force?: boolean;
}

export interface TerminalReportParams {
  /** The program finds this in the variable `WS_TERMINAL`. */
  terminal: string;
  /** What it is called on the rail. Reports with one name are of one program. */
  name: string;
  state: ReportedState;
  /** What it has been asked to do. */
  task?: string | null;
  /** What it has to say, such as its result. */
  answer?: string | null;
}

export interface TerminalWaitParams {
  /** The id of a terminal, such as `t4`. */
  terminal: string;
  /** Reply after this long at the latest, with the terminal as it is then. */
  timeout_seconds?: number | null;
}

export interface TerminalSubscribeParams {
  /** The id of a terminal, such as `t4`. */
  terminal: string;
}

export interface TerminalUnsubscribeParams {
  /** The id of a terminal, such as `t4`. */
  terminal: string;
}

export interface TaskListParams {
  /** The `next` of the page before. */
  after?: string | null;
  /** The most items to give: 200 by default, and 1,000 at most. A page of large items has fewer. */
  limit?: number | null;
}

export interface TaskAddParams {
  session: Target;
  /** The message. With `command`, the words after that. */
  text: string;
  /** Without it, `text` is a message. */
  command?: WorkCommand | null;
}

export interface TaskRetryParams {
  /** The id of a task, such as `q4`. */
  task: string;
}

export interface TaskCancelParams {
  /** The id of a task, such as `q4`. */
  task: string;
}

export interface TaskMoveParams {
  /** The id of a task, such as `q4`. */
  task: string;
  /** Among those that wait; 1 is the next. */
  place: number;
}

export interface AwayListParams {
  /** The `next` of the page before. */
  after?: string | null;
  /** The most items to give: 200 by default, and 1,000 at most. A page of large items has fewer. */
  limit?: number | null;
}

export interface ScheduleListParams {
  /** The `next` of the page before. */
  after?: string | null;
  /** The most items to give: 200 by default, and 1,000 at most. A page of large items has fewer. */
  limit?: number | null;
}

export interface SchedulePreviewParams {
  /** Five fields, or six with seconds first. */
  cron?: string | null;
  /** Once: `2030-01-31 09:00`, `09:00`, or `in 2h`. */
  at?: string | null;
  /** Such as `Europe/Paris`. Without it, the server's. */
  zone?: string | null;
}

export interface ScheduleAddParams {
  session: Target;
  /** The message. With `command`, the words after that. */
  text: string;
  /** Without it, `text` is a message. */
  command?: WorkCommand | null;
  /** Five fields, or six with seconds first. */
  cron?: string | null;
  /** Once: `2030-01-31 09:00`, `09:00`, or `in 2h`. */
  at?: string | null;
  /** Such as `Europe/Paris`. Without it, the server's. */
  zone?: string | null;
}

export interface ScheduleRemoveParams {
  /** The id of a schedule, such as `c4`. */
  schedule: string;
}

export interface WorkflowListParams {
  /** Look in this session's folder. */
  session?: string | null;
  /** Look in this folder. Without this or `session`, in the connection's. */
  cwd?: string | null;
  /** The `next` of the page before. */
  after?: string | null;
  /** The most items to give: 200 by default, and 1,000 at most. A page of large items has fewer. */
  limit?: number | null;
}

export interface WorkflowGetParams {
  /** A name from `workflow/list`. */
  name: string;
  /** Look in this session's folder. */
  session?: string | null;
  /** Look in this folder. Without this or `session`, in the connection's. */
  cwd?: string | null;
}

export interface WorkflowCheckParams {
  /** At most 1 MiB. */
  text: string;
  /** Look in this session's folder. */
  session?: string | null;
  /** Look in this folder. Without this or `session`, in the connection's. */
  cwd?: string | null;
}

export interface WorkflowSaveParams {
  /** For a new one, letters, digits, `-` and `_`. */
  name: string;
  /** All of the file. */
  text: string;
  /** As `workflow/get` gave it, or null for a new one. */
  sha256?: string | null;
  /** Look in this session's folder. */
  session?: string | null;
  /** Look in this folder. Without this or `session`, in the connection's. */
  cwd?: string | null;
}

export interface WorkflowRunParams {
  /** An existing session only lends it its folder, model and permissions. */
  session: Target;
  /** A name from `workflow/list`, or the path of a YAML file. */
  name: string;
  /** The values of its inputs, by name. */
  inputs?: Record<string, string>;
}

export interface ProjectListParams {
  /** The `next` of the page before. */
  after?: string | null;
  /** The most items to give: 200 by default, and 1,000 at most. A page of large items has fewer. */
  limit?: number | null;
}

export interface ProjectGetParams {
  /** Look in this session's folder. */
  session?: string | null;
  /** Look in this folder. Without this or `session`, in the connection's. */
  cwd?: string | null;
}

export interface TrustListParams {
  /** Look in this session's folder. */
  session?: string | null;
  /** Look in this folder. Without this or `session`, in the connection's. */
  cwd?: string | null;
  /** Also list those that only an outside agent would obey. */
  outside_agents?: boolean;
  /** The `next` of the page before. */
  after?: string | null;
  /** The most items to give: 200 by default, and 1,000 at most. A page of large items has fewer. */
  limit?: number | null;
}

export interface TrustGrantParams {
  /** Those that the person has read. */
  files: TrustedFile[];
  /** Look in this session's folder. */
  session?: string | null;
  /** Look in this folder. Without this or `session`, in the connection's. */
  cwd?: string | null;
}

export interface AgentListParams {
  /** Look in this session's folder. */
  session?: string | null;
  /** Look in this folder. Without this or `session`, in the connection's. */
  cwd?: string | null;
  /** The `next` of the page before. */
  after?: string | null;
  /** The most items to give: 200 by default, and 1,000 at most. A page of large items has fewer. */
  limit?: number | null;
}

export interface SkillListParams {
  /** Look in this session's folder. */
  session?: string | null;
  /** Look in this folder. Without this or `session`, in the connection's. */
  cwd?: string | null;
  /** The `next` of the page before. */
  after?: string | null;
  /** The most items to give: 200 by default, and 1,000 at most. A page of large items has fewer. */
  limit?: number | null;
}

export interface EnvironmentListParams {
  /** Look in this session's folder. */
  session?: string | null;
  /** Look in this folder. Without this or `session`, in the connection's. */
  cwd?: string | null;
  /** The `next` of the page before. */
  after?: string | null;
  /** The most items to give: 200 by default, and 1,000 at most. A page of large items has fewer. */
  limit?: number | null;
}

export interface McpServerListParams {
  /** Look in this session's folder. */
  session?: string | null;
  /** Look in this folder. Without this or `session`, in the connection's. */
  cwd?: string | null;
  /** The `next` of the page before. */
  after?: string | null;
  /** The most items to give: 200 by default, and 1,000 at most. A page of large items has fewer. */
  limit?: number | null;
}

export interface FileSearchParams {
  /** A part of the path. */
  query: string;
  /** Look in this session's folder. */
  session?: string | null;
  /** Look in this folder. Without this or `session`, in the connection's. */
  cwd?: string | null;
  /** The `next` of the page before. */
  after?: string | null;
  /** The most items to give: 200 by default, and 1,000 at most. A page of large items has fewer. */
  limit?: number | null;
}

export interface PluginListParams {
  /** The `next` of the page before. */
  after?: string | null;
  /** The most items to give: 200 by default, and 1,000 at most. A page of large items has fewer. */
  limit?: number | null;
}

export interface PluginSearchParams {
  /** Only plugins whose name or description has all of these words. */
  query?: string;
  /** The `next` of the page before. */
  after?: string | null;
  /** The most items to give: 200 by default, and 1,000 at most. A page of large items has fewer. */
  limit?: number | null;
}

export interface PluginFetchParams {
  /** A folder, a git URL that may end in `#REF`, `OWNER/REPOSITORY` on GitHub, or `NAME@MARKETPLACE`. */
  source: string;
  /** `source` is the name of an installed plugin, which is fetched from where it came. */
  update?: boolean;
  /** Where a relative folder starts. Without it, in the connection's. */
  cwd?: string | null;
}

export interface PluginInstallParams {
  /** As `plugin/fetch` gave it. */
  sha256: string;
}

export interface PluginRemoveParams {
  name: string;
}

export interface ModelListParams {
  /** The `next` of the page before. */
  after?: string | null;
  /** The most items to give: 200 by default, and 1,000 at most. A page of large items has fewer. */
  limit?: number | null;
}

export interface ModelChooseParams {
  /** `PROVIDER/MODEL`. */
  model: string;
  /** Also switch this session to it. */
  session?: string | null;
}

export interface ProviderListParams {
  /** The `next` of the page before. */
  after?: string | null;
  /** The most items to give: 200 by default, and 1,000 at most. A page of large items has fewer. */
  limit?: number | null;
}

export interface ProviderAddParams {
  /** Only a-z, 0-9, - and _. */
  name: string;
  api: Api;
  /** Its address, as in `https://api.openai.com/v1`. */
  base_url: string;
  /** It is stored in a file that only the person can read. */
  key?: string | null;
}

export interface ProviderBeginSignInParams {
  /** Use another account than last time. The present sign-in stays until the new one is finished. */
  another_account?: boolean;
}

export interface AuditListParams {
  /** Only this session's. */
  session?: string | null;
  /** The `next` of the page before. */
  after?: string | null;
  /** The most items to give: 200 by default, and 1,000 at most. A page of large items has fewer. */
  limit?: number | null;
}

export interface UsageListParams {
  /** The `next` of the page before. */
  after?: string | null;
  /** The most items to give: 200 by default, and 1,000 at most. A page of large items has fewer. */
  limit?: number | null;
}

export interface HostListParams {
  /** The `next` of the page before. */
  after?: string | null;
  /** The most items to give: 200 by default, and 1,000 at most. A page of large items has fewer. */
  limit?: number | null;
}

export interface DeviceListParams {
  /** The `next` of the page before. */
  after?: string | null;
  /** The most items to give: 200 by default, and 1,000 at most. A page of large items has fewer. */
  limit?: number | null;
}

export interface DevicePairParams {
  /** What the browser may do, which is no more than the caller may. Without it, the caller's scopes but `admin`. */
  scopes?: Scope[] | null;
}

export interface DeviceRevokeParams {
  /** The id of a device, such as `d4`. */
  device: string;
}

export interface PushSubscribeParams {
  /** An address at a browser's push service. */
  endpoint: string;
  /** The browser's public key, in base64url. */
  p256dh: string;
  /** The browser's secret, in base64url. */
  auth: string;
}

export type Notification =
  | { method: "session/changed"; params: SessionsChanged }
  | { method: "transcript/changed"; params: TranscriptChanged }
  | { method: "transcript/draft"; params: Draft }
  | { method: "event/added"; params: EventsAdded }
  | { method: "terminal/changed"; params: TerminalChanged }
  | { method: "alert/raised"; params: AlertRaised };

export const ERROR_CODES = {
  parse_error: -32700,
  invalid_request: -32600,
  method_not_found: -32601,
  invalid_params: -32602,
  internal: -32603,
  failed: 1,
  forbidden: 2,
  not_found: 3,
  busy: 4,
  no_model: 5,
  no_sandbox: 6,
  others_changes: 7,
  would_lose_work: 8,
  overloaded: 9,
  disconnected: 10,
} as const;

export type ErrorName = keyof typeof ERROR_CODES;
