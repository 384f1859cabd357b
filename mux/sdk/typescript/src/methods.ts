// Generated from openrpc.json by mux/sdk/generate.py. Do not edit: run scripts/references.

import { allItems, type Call, type CallOptions } from "./paging.js";
import type * as types from "./types.js";

export class ServerMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Gives the server's process id and version.
   *
   * Scope: `read`.
   */
  get(): Promise<types.Server> {
    return this.#call("server/get", {}) as Promise<types.Server>;
  }

  /**
   * Checks the config, the store, the sandbox, the providers and the outside agents, as `ws doctor` does.
   *
   * Scope: `admin`.
   */
  check(params: types.ServerCheckParams = {}): Promise<types.FindingPage> {
    return this.#call("server/check", params) as Promise<types.FindingPage>;
  }

  /** Gives the items of every page of `check`. */
  checkAll(params: types.ServerCheckParams = {}): AsyncGenerator<types.Finding> {
    return allItems(this.#call, "server/check", params);
  }

  /**
   * Ends the server, and leaves terminals and turns for the next one, which any client starts.
   *
   * Scope: `admin`.
   */
  restart(options?: CallOptions): Promise<types.Done> {
    return this.#call("server/restart", {}, options) as Promise<types.Done>;
  }

  /**
   * Ends every turn and terminal, and then the server.
   *
   * Scope: `admin`.
   */
  stop(): Promise<types.Done> {
    return this.#call("server/stop", {}) as Promise<types.Done>;
  }
}

export class SessionMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Lists sessions.
   *
   * Scope: `read`.
   */
  list(params: types.SessionListParams = {}): Promise<types.SessionPage> {
    return this.#call("session/list", params) as Promise<types.SessionPage>;
  }

  /** Gives the items of every page of `list`. */
  listAll(params: types.SessionListParams = {}): AsyncGenerator<types.Session> {
    return allItems(this.#call, "session/list", params);
  }

  /**
   * Gives a session. For a sub-agent, it gives the session that it works in.
   *
   * Scope: `read`.
   */
  get(params: types.SessionGetParams): Promise<types.Session> {
    return this.#call("session/get", params) as Promise<types.Session>;
  }

  /**
   * Starts a session. Options that allow more than the config's defaults need the `admin` scope.
   *
   * Scope: `message`.
   */
  create(params: types.SessionCreateParams = {}, options?: CallOptions): Promise<types.Session> {
    return this.#call("session/create", params, options) as Promise<types.Session>;
  }

  /**
   * Gives what a new session would start with.
   *
   * Scope: `read`.
   */
  getDefaults(params: types.SessionGetDefaultsParams = {}): Promise<types.Defaults> {
    return this.#call("session/get_defaults", params) as Promise<types.Defaults>;
  }

  /**
   * Changes a session's name or settings. What is left out stays. A change that allows more needs the `admin`
   * scope.
   *
   * Scope: `message`.
   */
  configure(params: types.SessionConfigureParams): Promise<types.Session> {
    return this.#call("session/configure", params) as Promise<types.Session>;
  }

  /**
   * Gives a session this connection's environment variables, for the commands that it starts from now on.
   *
   * Scope: `admin`.
   */
  useVariables(params: types.SessionUseVariablesParams): Promise<types.Done> {
    return this.#call("session/use_variables", params) as Promise<types.Done>;
  }

  /**
   * Gives one session MCP servers beside those that are defined, in place of any that it was given before.
   *
   * Scope: `admin`.
   */
  useMcpServers(params: types.SessionUseMcpServersParams): Promise<types.Done> {
    return this.#call("session/use_mcp_servers", params) as Promise<types.Done>;
  }

  /**
   * Ends the turn of a session or a sub-agent. With no turn, it cancels the session's tasks and wake-ups.
   *
   * Scope: `message`.
   */
  interrupt(params: types.SessionInterruptParams, options?: CallOptions): Promise<types.Done> {
    return this.#call("session/interrupt", params, options) as Promise<types.Done>;
  }

  /**
   * Ends the turn and every terminal of a session or a sub-agent.
   *
   * Scope: `shell`.
   */
  stop(params: types.SessionStopParams): Promise<types.Done> {
    return this.#call("session/stop", params) as Promise<types.Done>;
  }

  /**
   * Stops a session and deletes it.
   *
   * Scope: `admin`.
   */
  remove(params: types.SessionRemoveParams): Promise<types.Removed> {
    return this.#call("session/remove", params) as Promise<types.Removed>;
  }

  /**
   * Notes that a person has seen how a session ended. Its shells get the connection's SSH agent, if it has one.
   *
   * Scope: `message`.
   */
  markSeen(params: types.SessionMarkSeenParams = {}): Promise<types.Done> {
    return this.#call("session/mark_seen", params) as Promise<types.Done>;
  }

  /**
   * Says which session a person is looking at through this connection. Nobody is alerted about it meanwhile.
   *
   * Scope: `message`.
   */
  focus(params: types.SessionFocusParams = {}): Promise<types.Done> {
    return this.#call("session/focus", params) as Promise<types.Done>;
  }

  /**
   * Starts `session/changed`. The first one has the sessions that are at work or need a person, and the latest of
   * the rest. Later ones have every session that changes. After a lost connection, subscribe again.
   *
   * Scope: `read`.
   */
  subscribe(params: types.SessionSubscribeParams = {}): Promise<types.Done> {
    return this.#call("session/subscribe", params) as Promise<types.Done>;
  }

  /**
   * Ends `session/changed`.
   *
   * Scope: `read`.
   */
  unsubscribe(): Promise<types.Done> {
    return this.#call("session/unsubscribe", {}) as Promise<types.Done>;
  }
}

export class OptionMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Lists the options that a session's outside agent offers. They are known once it runs.
   *
   * Scope: `read`.
   */
  list(params: types.OptionListParams): Promise<types.AgentOptionPage> {
    return this.#call("option/list", params) as Promise<types.AgentOptionPage>;
  }

  /** Gives the items of every page of `list`. */
  listAll(params: types.OptionListParams): AsyncGenerator<types.AgentOption> {
    return allItems(this.#call, "option/list", params);
  }

  /**
   * Sets one of an outside agent's own options.
   *
   * Scope: `admin`.
   */
  set(params: types.OptionSetParams): Promise<types.Report> {
    return this.#call("option/set", params) as Promise<types.Report>;
  }
}

export class AlertMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Starts `alert/raised`, for as long as the connection lasts.
   *
   * Scope: `read`.
   */
  subscribe(params: types.AlertSubscribeParams = {}): Promise<types.Done> {
    return this.#call("alert/subscribe", params) as Promise<types.Done>;
  }
}

export class MessageMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Sends a message. It is only ever text: one that starts with `!` or `/` runs nothing. During a turn, the agent
   * gets it at its next step. If the agent has asked a question in words, the message is the answer.
   *
   * Scope: `message`.
   */
  send(params: types.MessageSendParams, options?: CallOptions): Promise<types.SentMessage> {
    return this.#call("message/send", params, options) as Promise<types.SentMessage>;
  }
}

export class TurnMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Waits until a turn has ended. A turn that asks a person goes on until someone answers.
   *
   * Scope: `read`.
   */
  wait(params: types.TurnWaitParams): Promise<types.Turn> {
    return this.#call("turn/wait", params) as Promise<types.Turn>;
  }
}

export class CommandMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Lists a session's commands, with its skills, or with those that its outside agent offers.
   *
   * Scope: `read`.
   */
  list(params: types.CommandListParams = {}): Promise<types.CommandPage> {
    return this.#call("command/list", params) as Promise<types.CommandPage>;
  }

  /** Gives the items of every page of `list`. */
  listAll(params: types.CommandListParams = {}): AsyncGenerator<types.Command> {
    return allItems(this.#call, "command/list", params);
  }

  /** Runs a command. It needs the scope that `command/list` gives for it. */
  run(params: types.CommandRunParams, options?: CallOptions): Promise<types.CommandResult> {
    return this.#call("command/run", params, options) as Promise<types.CommandResult>;
  }
}

export class RequestMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Lists the requests that wait for an answer, oldest first.
   *
   * Scope: `read`.
   */
  list(params: types.RequestListParams = {}): Promise<types.RequestPage> {
    return this.#call("request/list", params) as Promise<types.RequestPage>;
  }

  /** Gives the items of every page of `list`. */
  listAll(params: types.RequestListParams = {}): AsyncGenerator<types.Request> {
    return allItems(this.#call, "request/list", params);
  }

  /**
   * Approves or denies a request. The first answer wins, and a later one gets `not_found`.
   *
   * Scope: `approve`.
   */
  answer(params: types.RequestAnswerParams, options?: CallOptions): Promise<types.Report> {
    return this.#call("request/answer", params, options) as Promise<types.Report>;
  }

  /**
   * Answers a question that has `choices`, with one of them or in other words.
   *
   * Scope: `message`.
   */
  reply(params: types.RequestReplyParams, options?: CallOptions): Promise<types.Done> {
    return this.#call("request/reply", params, options) as Promise<types.Done>;
  }
}

export class TranscriptMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Lists the conversation of a session or a sub-agent as it stands, without what was rewound. The items that come
   * of one reply stay together, so a page can pass its limit.
   *
   * Scope: `read`.
   */
  list(params: types.TranscriptListParams): Promise<types.ItemPage> {
    return this.#call("transcript/list", params) as Promise<types.ItemPage>;
  }

  /** Gives the items of every page of `list`. */
  listAll(params: types.TranscriptListParams): AsyncGenerator<types.Item> {
    return allItems(this.#call, "transcript/list", params);
  }

  /**
   * Finds the latest hundred places, in all sessions, that have every word or a word that starts with it.
   *
   * Scope: `read`.
   */
  search(params: types.TranscriptSearchParams): Promise<types.SearchHitPage> {
    return this.#call("transcript/search", params) as Promise<types.SearchHitPage>;
  }

  /** Gives the items of every page of `search`. */
  searchAll(params: types.TranscriptSearchParams): AsyncGenerator<types.SearchHit> {
    return allItems(this.#call, "transcript/search", params);
  }

  /**
   * Starts `transcript/changed` and `transcript/draft` for a session or a sub-agent.
   *
   * Scope: `read`.
   */
  subscribe(params: types.TranscriptSubscribeParams): Promise<types.Done> {
    return this.#call("transcript/subscribe", params) as Promise<types.Done>;
  }

  /**
   * Ends a subscription to a transcript.
   *
   * Scope: `read`.
   */
  unsubscribe(params: types.TranscriptUnsubscribeParams): Promise<types.Done> {
    return this.#call("transcript/unsubscribe", params) as Promise<types.Done>;
  }
}

export class EventMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Lists all that is stored of a session and its sub-agents, for an export.
   *
   * Scope: `read`.
   */
  list(params: types.EventListParams): Promise<types.EventPage> {
    return this.#call("event/list", params) as Promise<types.EventPage>;
  }

  /** Gives the items of every page of `list`. */
  listAll(params: types.EventListParams): AsyncGenerator<types.Event> {
    return allItems(this.#call, "event/list", params);
  }

  /**
   * Gives one stored event of a session or its sub-agents, without its images.
   *
   * Scope: `read`.
   */
  get(params: types.EventGetParams): Promise<types.Event> {
    return this.#call("event/get", params) as Promise<types.Event>;
  }

  /**
   * Starts `event/added` for a session and its sub-agents.
   *
   * Scope: `read`.
   */
  subscribe(params: types.EventSubscribeParams): Promise<types.Done> {
    return this.#call("event/subscribe", params) as Promise<types.Done>;
  }

  /**
   * Ends a subscription to events.
   *
   * Scope: `read`.
   */
  unsubscribe(params: types.EventUnsubscribeParams): Promise<types.Done> {
    return this.#call("event/unsubscribe", params) as Promise<types.Done>;
  }
}

export class ImageMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Gives one of a transcript's images.
   *
   * Scope: `read`.
   */
  get(params: types.ImageGetParams): Promise<types.Image> {
    return this.#call("image/get", params) as Promise<types.Image>;
  }
}

export class HistoryMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Lists the places that a session can go back to, oldest first.
   *
   * Scope: `read`.
   */
  list(params: types.HistoryListParams): Promise<types.HistoryPointPage> {
    return this.#call("history/list", params) as Promise<types.HistoryPointPage>;
  }

  /** Gives the items of every page of `list`. */
  listAll(params: types.HistoryListParams): AsyncGenerator<types.HistoryPoint> {
    return allItems(this.#call, "history/list", params);
  }

  /**
   * Goes on with the conversation from before a prompt, or from a tip. What it leaves is still stored.
   *
   * Scope: `message`.
   */
  rewind(params: types.HistoryRewindParams, options?: CallOptions): Promise<types.Report> {
    return this.#call("history/rewind", params, options) as Promise<types.Report>;
  }

  /**
   * Starts a session with a copy of this one's conversation, in the same folder.
   *
   * Scope: `message`.
   */
  branch(params: types.HistoryBranchParams, options?: CallOptions): Promise<types.Session> {
    return this.#call("history/branch", params, options) as Promise<types.Session>;
  }

  /**
   * Puts the project's files back as they were at a snapshot. The bin keeps what that takes out.
   *
   * Scope: `approve`.
   */
  rollBack(params: types.HistoryRollBackParams, options?: CallOptions): Promise<types.Report> {
    return this.#call("history/roll_back", params, options) as Promise<types.Report>;
  }
}

export class ConversationMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Lists the conversations that Claude Code, Codex, OpenCode and Gemini CLI have stored for a project, and that no
   * session has. The latest come first, up to 200 for each agent.
   *
   * Scope: `admin`.
   */
  list(params: types.ConversationListParams = {}): Promise<types.ConversationPage> {
    return this.#call("conversation/list", params) as Promise<types.ConversationPage>;
  }

  /** Gives the items of every page of `list`. */
  listAll(params: types.ConversationListParams = {}): AsyncGenerator<types.Conversation> {
    return allItems(this.#call, "conversation/list", params);
  }

  /**
   * Makes a session that goes on with such a conversation. Its history joins the transcript once the agent has
   * started.
   *
   * Scope: `admin`.
   */
  import(params: types.ConversationImportParams, options?: CallOptions): Promise<types.Session> {
    return this.#call("conversation/import", params, options) as Promise<types.Session>;
  }
}

export class ReviewMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Gives the changes of a session or a sub-agent, by file and line. Past 8 MiB of them it fails.
   *
   * Scope: `read`.
   */
  get(params: types.ReviewGetParams): Promise<types.Review> {
    return this.#call("review/get", params) as Promise<types.Review>;
  }

  /**
   * Gives the same changes as `review/get`, as one patch.
   *
   * Scope: `read`.
   */
  getPatch(params: types.ReviewGetPatchParams): Promise<types.Patch> {
    return this.#call("review/get_patch", params) as Promise<types.Patch>;
  }

  /**
   * Commits the changes. The project's hooks run in the sandbox.
   *
   * Scope: `approve`.
   */
  commit(params: types.ReviewCommitParams, options?: CallOptions): Promise<types.Report> {
    return this.#call("review/commit", params, options) as Promise<types.Report>;
  }

  /**
   * Commits a worktree's changes, and merges its branch into the one that it began from. An open pull request is
   * merged on its forge instead.
   *
   * Scope: `approve`.
   */
  merge(params: types.ReviewMergeParams, options?: CallOptions): Promise<types.Report> {
    return this.#call("review/merge", params, options) as Promise<types.Report>;
  }

  /**
   * Discards the changes. The bin keeps a copy.
   *
   * Scope: `approve`.
   */
  discard(params: types.ReviewDiscardParams, options?: CallOptions): Promise<types.Report> {
    return this.#call("review/discard", params, options) as Promise<types.Report>;
  }

  /**
   * Copies a part of a worktree's changes into the checkout that it came from. Without a worktree, it stages that
   * part.
   *
   * Scope: `approve`.
   */
  take(params: types.ReviewTakeParams, options?: CallOptions): Promise<types.Report> {
    return this.#call("review/take", params, options) as Promise<types.Report>;
  }

  /**
   * Undoes a part of the changes. The bin keeps the file as it was.
   *
   * Scope: `approve`.
   */
  drop(params: types.ReviewDropParams, options?: CallOptions): Promise<types.Report> {
    return this.#call("review/drop", params, options) as Promise<types.Report>;
  }
}

export class PullRequestMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Says what `pull_request/open` would do. For a new pull request, the agent is asked for a title and a
   * description.
   *
   * Scope: `admin`.
   */
  draft(params: types.PullRequestDraftParams, options?: CallOptions): Promise<types.PullRequestDraft> {
    return this.#call("pull_request/draft", params, options) as Promise<types.PullRequestDraft>;
  }

  /**
   * Commits a worktree's changes, pushes its branch with the person's login, and opens or updates its pull request.
   *
   * Scope: `admin`.
   */
  open(params: types.PullRequestOpenParams, options?: CallOptions): Promise<types.Published> {
    return this.#call("pull_request/open", params, options) as Promise<types.Published>;
  }
}

export class BinMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Lists what is in the bin, the latest first.
   *
   * Scope: `read`.
   */
  list(params: types.BinListParams = {}): Promise<types.BinItemPage> {
    return this.#call("bin/list", params) as Promise<types.BinItemPage>;
  }

  /** Gives the items of every page of `list`. */
  listAll(params: types.BinListParams = {}): AsyncGenerator<types.BinItem> {
    return allItems(this.#call, "bin/list", params);
  }

  /**
   * Copies files back to where they were. What is there now goes into the bin.
   *
   * Scope: `admin`.
   */
  restore(params: types.BinRestoreParams, options?: CallOptions): Promise<types.Report> {
    return this.#call("bin/restore", params, options) as Promise<types.Report>;
  }

  /**
   * Deletes files from the bin for good.
   *
   * Scope: `admin`.
   */
  delete(params: types.BinDeleteParams = {}): Promise<types.Deleted> {
    return this.#call("bin/delete", params) as Promise<types.Deleted>;
  }
}

export class ShellMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Runs a line in the person's shell, in the session's folder and outside its sandbox, as `!cmd` does. It replies
   * once the command has started.
   *
   * Scope: `shell`.
   */
  run(params: types.ShellRunParams, options?: CallOptions): Promise<types.Terminal> {
    return this.#call("shell/run", params, options) as Promise<types.Terminal>;
  }
}

export class TerminalMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Lists terminals, running and finished, oldest first.
   *
   * Scope: `read`.
   */
  list(params: types.TerminalListParams = {}): Promise<types.TerminalPage> {
    return this.#call("terminal/list", params) as Promise<types.TerminalPage>;
  }

  /** Gives the items of every page of `list`. */
  listAll(params: types.TerminalListParams = {}): AsyncGenerator<types.Terminal> {
    return allItems(this.#call, "terminal/list", params);
  }

  /**
   * Starts a program, or the person's shell, in a pane of its own and outside the sandbox.
   *
   * Scope: `shell`.
   */
  create(params: types.TerminalCreateParams, options?: CallOptions): Promise<types.Terminal> {
    return this.#call("terminal/create", params, options) as Promise<types.Terminal>;
  }

  /**
   * Gives what a terminal shows, as plain text. Secrets are not masked here.
   *
   * Scope: `read`.
   */
  read(params: types.TerminalReadParams): Promise<types.Screen> {
    return this.#call("terminal/read", params) as Promise<types.Screen>;
  }

  /**
   * Lists the rows that have scrolled off a terminal's screen, newest first and wrapped at its width. The rows of
   * one line stay together, so a page can pass its limit. Secrets are not masked here.
   *
   * Scope: `read`.
   */
  listHistory(params: types.TerminalListHistoryParams): Promise<types.HistoryRowPage> {
    return this.#call("terminal/list_history", params) as Promise<types.HistoryRowPage>;
  }

  /** Gives the items of every page of `listHistory`. */
  listHistoryAll(params: types.TerminalListHistoryParams): AsyncGenerator<types.HistoryRow> {
    return allItems(this.#call, "terminal/list_history", params);
  }

  /**
   * Types into a terminal.
   *
   * Scope: `shell`.
   */
  write(params: types.TerminalWriteParams, options?: CallOptions): Promise<types.Done> {
    return this.#call("terminal/write", params, options) as Promise<types.Done>;
  }

  /**
   * Presses keys, types and pastes, in order and in the form that the program has asked for. It never resizes the
   * terminal. On a connection that has subscribed to the terminal, the echo comes sooner.
   *
   * Scope: `shell`.
   */
  input(params: types.TerminalInputParams, options?: CallOptions): Promise<types.Done> {
    return this.#call("terminal/input", params, options) as Promise<types.Done>;
  }

  /**
   * Sets a terminal's size.
   *
   * Scope: `shell`.
   */
  resize(params: types.TerminalResizeParams): Promise<types.Done> {
    return this.#call("terminal/resize", params) as Promise<types.Done>;
  }

  /**
   * Names a terminal. An empty name takes its name away.
   *
   * Scope: `shell`.
   */
  rename(params: types.TerminalRenameParams): Promise<types.Done> {
    return this.#call("terminal/rename", params) as Promise<types.Done>;
  }

  /**
   * Presses Ctrl+C in a terminal.
   *
   * Scope: `shell`.
   */
  interrupt(params: types.TerminalInterruptParams, options?: CallOptions): Promise<types.Done> {
    return this.#call("terminal/interrupt", params, options) as Promise<types.Done>;
  }

  /**
   * Ends a terminal's command and all that it started. It replies once they are gone.
   *
   * Scope: `shell`.
   */
  kill(params: types.TerminalKillParams): Promise<types.Done> {
    return this.#call("terminal/kill", params) as Promise<types.Done>;
  }

  /**
   * Says what a program in a person's terminal is doing. It shows among the session's agents until it has gone.
   *
   * Scope: `shell`.
   */
  report(params: types.TerminalReportParams): Promise<types.Done> {
    return this.#call("terminal/report", params) as Promise<types.Done>;
  }

  /**
   * Waits until a terminal's command has ended.
   *
   * Scope: `read`.
   */
  wait(params: types.TerminalWaitParams): Promise<types.Terminal> {
    return this.#call("terminal/wait", params) as Promise<types.Terminal>;
  }

  /**
   * Starts `terminal/changed`. The first one has every row, so after a lost connection, subscribe again. Looking
   * never resizes a terminal.
   *
   * Scope: `read`.
   */
  subscribe(params: types.TerminalSubscribeParams): Promise<types.Done> {
    return this.#call("terminal/subscribe", params) as Promise<types.Done>;
  }

  /**
   * Ends a subscription to a terminal.
   *
   * Scope: `read`.
   */
  unsubscribe(params: types.TerminalUnsubscribeParams): Promise<types.Done> {
    return this.#call("terminal/unsubscribe", params) as Promise<types.Done>;
  }
}

export class TaskMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Lists tasks: the open ones in their order, and then those that have ended, the latest first.
   *
   * Scope: `read`.
   */
  list(params: types.TaskListParams = {}): Promise<types.TaskPage> {
    return this.#call("task/list", params) as Promise<types.TaskPage>;
  }

  /** Gives the items of every page of `list`. */
  listAll(params: types.TaskListParams = {}): AsyncGenerator<types.Task> {
    return allItems(this.#call, "task/list", params);
  }

  /**
   * Adds a task, which starts when fewer agents work than the limit.
   *
   * Scope: `message`.
   */
  add(params: types.TaskAddParams, options?: CallOptions): Promise<types.Task> {
    return this.#call("task/add", params, options) as Promise<types.Task>;
  }

  /**
   * Queues a task that has ended again.
   *
   * Scope: `message`.
   */
  retry(params: types.TaskRetryParams, options?: CallOptions): Promise<types.Done> {
    return this.#call("task/retry", params, options) as Promise<types.Done>;
  }

  /**
   * Takes a task out of the queue, or interrupts it.
   *
   * Scope: `message`.
   */
  cancel(params: types.TaskCancelParams, options?: CallOptions): Promise<types.Done> {
    return this.#call("task/cancel", params, options) as Promise<types.Done>;
  }

  /**
   * Gives a task that waits another place.
   *
   * Scope: `message`.
   */
  move(params: types.TaskMoveParams): Promise<types.Done> {
    return this.#call("task/move", params) as Promise<types.Done>;
  }
}

export class AwayMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Lists what is open and what has ended since anyone looked, with what needs a person first. Plain messages count
   * too.
   *
   * Scope: `read`.
   */
  list(params: types.AwayListParams = {}): Promise<types.TaskPage> {
    return this.#call("away/list", params) as Promise<types.TaskPage>;
  }

  /** Gives the items of every page of `list`. */
  listAll(params: types.AwayListParams = {}): AsyncGenerator<types.Task> {
    return allItems(this.#call, "away/list", params);
  }
}

export class ScheduleMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Lists schedules and agents' wake-ups.
   *
   * Scope: `read`.
   */
  list(params: types.ScheduleListParams = {}): Promise<types.SchedulePage> {
    return this.#call("schedule/list", params) as Promise<types.SchedulePage>;
  }

  /** Gives the items of every page of `list`. */
  listAll(params: types.ScheduleListParams = {}): AsyncGenerator<types.Schedule> {
    return allItems(this.#call, "schedule/list", params);
  }

  /**
   * Checks a time, and gives its next runs.
   *
   * Scope: `read`.
   */
  preview(params: types.SchedulePreviewParams = {}): Promise<types.SchedulePreview> {
    return this.#call("schedule/preview", params) as Promise<types.SchedulePreview>;
  }

  /**
   * Adds a task at set times. With a new session, each run gets one of its own.
   *
   * Scope: `message`.
   */
  add(params: types.ScheduleAddParams, options?: CallOptions): Promise<types.Schedule> {
    return this.#call("schedule/add", params, options) as Promise<types.Schedule>;
  }

  /**
   * Removes a schedule. A run that has begun goes on.
   *
   * Scope: `message`.
   */
  remove(params: types.ScheduleRemoveParams): Promise<types.Done> {
    return this.#call("schedule/remove", params) as Promise<types.Done>;
  }
}

export class WorkflowMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Lists the project's workflows, the person's, and those built in.
   *
   * Scope: `read`.
   */
  list(params: types.WorkflowListParams = {}): Promise<types.WorkflowPage> {
    return this.#call("workflow/list", params) as Promise<types.WorkflowPage>;
  }

  /** Gives the items of every page of `list`. */
  listAll(params: types.WorkflowListParams = {}): AsyncGenerator<types.Workflow> {
    return allItems(this.#call, "workflow/list", params);
  }

  /**
   * Gives a workflow as it is written.
   *
   * Scope: `read`.
   */
  get(params: types.WorkflowGetParams): Promise<types.WorkflowSource> {
    return this.#call("workflow/get", params) as Promise<types.WorkflowSource>;
  }

  /**
   * Looks for a mistake in a workflow's text. It runs and saves nothing.
   *
   * Scope: `read`.
   */
  check(params: types.WorkflowCheckParams): Promise<types.WorkflowCheck> {
    return this.#call("workflow/check", params) as Promise<types.WorkflowCheck>;
  }

  /**
   * Writes a workflow where it was. A new one, or one that was built in, goes into the project's
   * `.agents/workflows/`. It refuses text with a mistake, and a file that has changed since it was read.
   *
   * Scope: `admin`.
   */
  save(params: types.WorkflowSaveParams, options?: CallOptions): Promise<types.WorkflowSource> {
    return this.#call("workflow/save", params, options) as Promise<types.WorkflowSource>;
  }

  /**
   * Queues a workflow, in a session of its own. A workflow can choose its steps' permissions, hence the scope.
   *
   * Scope: `admin`.
   */
  run(params: types.WorkflowRunParams, options?: CallOptions): Promise<types.SentMessage> {
    return this.#call("workflow/run", params, options) as Promise<types.SentMessage>;
  }
}

export class ProjectMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Lists the projects that have sessions, the latest first.
   *
   * Scope: `read`.
   */
  list(params: types.ProjectListParams = {}): Promise<types.KnownProjectPage> {
    return this.#call("project/list", params) as Promise<types.KnownProjectPage>;
  }

  /** Gives the items of every page of `list`. */
  listAll(params: types.ProjectListParams = {}): AsyncGenerator<types.KnownProject> {
    return allItems(this.#call, "project/list", params);
  }

  /**
   * Gives the project that a folder is in.
   *
   * Scope: `read`.
   */
  get(params: types.ProjectGetParams = {}): Promise<types.Project> {
    return this.#call("project/get", params) as Promise<types.Project>;
  }
}

export class TrustMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Lists a project's files that could run programs, and that nobody has trusted as they are now.
   *
   * Scope: `admin`.
   */
  list(params: types.TrustListParams = {}): Promise<types.UntrustedFilePage> {
    return this.#call("trust/list", params) as Promise<types.UntrustedFilePage>;
  }

  /** Gives the items of every page of `list`. */
  listAll(params: types.TrustListParams = {}): AsyncGenerator<types.UntrustedFile> {
    return allItems(this.#call, "trust/list", params);
  }

  /**
   * Trusts files until they change. It trusts none if any has changed since it was listed.
   *
   * Scope: `admin`.
   */
  grant(params: types.TrustGrantParams): Promise<types.Done> {
    return this.#call("trust/grant", params) as Promise<types.Done>;
  }
}

export class AgentMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Lists the agents that a new session can have.
   *
   * Scope: `read`.
   */
  list(params: types.AgentListParams = {}): Promise<types.AgentChoicePage> {
    return this.#call("agent/list", params) as Promise<types.AgentChoicePage>;
  }

  /** Gives the items of every page of `list`. */
  listAll(params: types.AgentListParams = {}): AsyncGenerator<types.AgentChoice> {
    return allItems(this.#call, "agent/list", params);
  }
}

export class SkillMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Lists the skills that the command `skill` can use.
   *
   * Scope: `read`.
   */
  list(params: types.SkillListParams = {}): Promise<types.SkillPage> {
    return this.#call("skill/list", params) as Promise<types.SkillPage>;
  }

  /** Gives the items of every page of `list`. */
  listAll(params: types.SkillListParams = {}): AsyncGenerator<types.Skill> {
    return allItems(this.#call, "skill/list", params);
  }
}

export class EnvironmentMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Lists where an agent's commands can run.
   *
   * Scope: `read`.
   */
  list(params: types.EnvironmentListParams = {}): Promise<types.EnvironmentChoicePage> {
    return this.#call("environment/list", params) as Promise<types.EnvironmentChoicePage>;
  }

  /** Gives the items of every page of `list`. */
  listAll(params: types.EnvironmentListParams = {}): AsyncGenerator<types.EnvironmentChoice> {
    return allItems(this.#call, "environment/list", params);
  }
}

export class McpServerMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Lists the MCP servers that are defined for a folder. It starts none.
   *
   * Scope: `read`.
   */
  list(params: types.McpServerListParams = {}): Promise<types.McpServerStatusPage> {
    return this.#call("mcp_server/list", params) as Promise<types.McpServerStatusPage>;
  }

  /** Gives the items of every page of `list`. */
  listAll(params: types.McpServerListParams = {}): AsyncGenerator<types.McpServerStatus> {
    return allItems(this.#call, "mcp_server/list", params);
  }
}

export class FileMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Finds files by a part of their path, the likeliest first. It looks at the first 50,000 that git does not
   * ignore.
   *
   * Scope: `message`.
   */
  search(params: types.FileSearchParams): Promise<types.FilePage> {
    return this.#call("file/search", params) as Promise<types.FilePage>;
  }

  /** Gives the items of every page of `search`. */
  searchAll(params: types.FileSearchParams): AsyncGenerator<types.File> {
    return allItems(this.#call, "file/search", params);
  }
}

export class PluginMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Lists the plugins that are installed.
   *
   * Scope: `admin`.
   */
  list(params: types.PluginListParams = {}): Promise<types.PluginPage> {
    return this.#call("plugin/list", params) as Promise<types.PluginPage>;
  }

  /** Gives the items of every page of `list`. */
  listAll(params: types.PluginListParams = {}): AsyncGenerator<types.Plugin> {
    return allItems(this.#call, "plugin/list", params);
  }

  /**
   * Lists what the known marketplaces offer, Claude Code's among them.
   *
   * Scope: `read`.
   */
  search(params: types.PluginSearchParams = {}): Promise<types.PluginOfferPage> {
    return this.#call("plugin/search", params) as Promise<types.PluginOfferPage>;
  }

  /** Gives the items of every page of `search`. */
  searchAll(params: types.PluginSearchParams = {}): AsyncGenerator<types.PluginOffer> {
    return allItems(this.#call, "plugin/search", params);
  }

  /**
   * Gets a plugin ready to be installed, and runs nothing of it. A marketplace is added at once.
   *
   * Scope: `admin`.
   */
  fetch(params: types.PluginFetchParams): Promise<types.FetchedPlugin> {
    return this.#call("plugin/fetch", params) as Promise<types.FetchedPlugin>;
  }

  /**
   * Installs exactly the files that `plugin/fetch` showed.
   *
   * Scope: `admin`.
   */
  install(params: types.PluginInstallParams, options?: CallOptions): Promise<types.Plugin> {
    return this.#call("plugin/install", params, options) as Promise<types.Plugin>;
  }

  /**
   * Removes a plugin, or else the marketplace of that name.
   *
   * Scope: `admin`.
   */
  remove(params: types.PluginRemoveParams, options?: CallOptions): Promise<types.Done> {
    return this.#call("plugin/remove", params, options) as Promise<types.Done>;
  }
}

export class ModelMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Asks each provider that is set up for its models. One that does not answer gives a warning.
   *
   * Scope: `read`.
   */
  list(params: types.ModelListParams = {}): Promise<types.ModelPage> {
    return this.#call("model/list", params) as Promise<types.ModelPage>;
  }

  /** Gives the items of every page of `list`. */
  listAll(params: types.ModelListParams = {}): AsyncGenerator<types.Model> {
    return allItems(this.#call, "model/list", params);
  }

  /**
   * Checks a model, and saves it in the config as the default.
   *
   * Scope: `admin`.
   */
  choose(params: types.ModelChooseParams): Promise<types.Done> {
    return this.#call("model/choose", params) as Promise<types.Done>;
  }
}

export class ProviderMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Lists the providers that ws knows how to set up.
   *
   * Scope: `read`.
   */
  list(params: types.ProviderListParams = {}): Promise<types.ProviderPresetPage> {
    return this.#call("provider/list", params) as Promise<types.ProviderPresetPage>;
  }

  /** Gives the items of every page of `list`. */
  listAll(params: types.ProviderListParams = {}): AsyncGenerator<types.ProviderPreset> {
    return allItems(this.#call, "provider/list", params);
  }

  /**
   * Saves a provider if it answers, and gives its first thousand models.
   *
   * Scope: `admin`.
   */
  add(params: types.ProviderAddParams): Promise<types.ModelPage> {
    return this.#call("provider/add", params) as Promise<types.ModelPage>;
  }

  /**
   * Begins to sign in with a ChatGPT plan.
   *
   * Scope: `admin`.
   */
  beginSignIn(params: types.ProviderBeginSignInParams = {}): Promise<types.SignIn> {
    return this.#call("provider/begin_sign_in", params) as Promise<types.SignIn>;
  }

  /**
   * Waits until the browser has come back, saves the sign-in, and gives its models.
   *
   * Scope: `admin`.
   */
  finishSignIn(options?: CallOptions): Promise<types.ModelPage> {
    return this.#call("provider/finish_sign_in", {}, options) as Promise<types.ModelPage>;
  }
}

export class AuditMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Lists every command, edit and approval, oldest first. A page may be empty and still have a `next`.
   *
   * Scope: `read`.
   */
  list(params: types.AuditListParams = {}): Promise<types.AuditEntryPage> {
    return this.#call("audit/list", params) as Promise<types.AuditEntryPage>;
  }

  /** Gives the items of every page of `list`. */
  listAll(params: types.AuditListParams = {}): AsyncGenerator<types.AuditEntry> {
    return allItems(this.#call, "audit/list", params);
  }
}

export class UsageMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Lists tokens and cost, by day and by agent.
   *
   * Scope: `read`.
   */
  list(params: types.UsageListParams = {}): Promise<types.UsagePage> {
    return this.#call("usage/list", params) as Promise<types.UsagePage>;
  }

  /** Gives the items of every page of `list`. */
  listAll(params: types.UsageListParams = {}): AsyncGenerator<types.Usage> {
    return allItems(this.#call, "usage/list", params);
  }
}

export class HostMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Lists the other machines that the config names.
   *
   * Scope: `read`.
   */
  list(params: types.HostListParams = {}): Promise<types.HostPage> {
    return this.#call("host/list", params) as Promise<types.HostPage>;
  }

  /** Gives the items of every page of `list`. */
  listAll(params: types.HostListParams = {}): AsyncGenerator<types.Host> {
    return allItems(this.#call, "host/list", params);
  }
}

export class DeviceMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Lists the devices, oldest first. Without the `admin` scope, it gives only the caller's own.
   *
   * Scope: `read`.
   */
  list(params: types.DeviceListParams = {}): Promise<types.DevicePage> {
    return this.#call("device/list", params) as Promise<types.DevicePage>;
  }

  /** Gives the items of every page of `list`. */
  listAll(params: types.DeviceListParams = {}): AsyncGenerator<types.Device> {
    return allItems(this.#call, "device/list", params);
  }

  /**
   * Makes a code that pairs one browser, within ten minutes. The page has to be on.
   *
   * Scope: `admin`.
   */
  pair(params: types.DevicePairParams = {}, options?: CallOptions): Promise<types.Pairing> {
    return this.#call("device/pair", params, options) as Promise<types.Pairing>;
  }

  /**
   * Shuts a device out, and ends its connections. For any but the caller's own, this needs the `admin` scope.
   *
   * Scope: `read`.
   */
  revoke(params: types.DeviceRevokeParams, options?: CallOptions): Promise<types.Done> {
    return this.#call("device/revoke", params, options) as Promise<types.Done>;
  }
}

export class PushMethods {
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /**
   * Gives the key that a browser needs in order to subscribe to pushes.
   *
   * Scope: `read`.
   */
  getKey(): Promise<types.PushKey> {
    return this.#call("push/get_key", {}) as Promise<types.PushKey>;
  }

  /**
   * Has the calling device sent a Web Push whenever an agent needs a person. It replaces the device's earlier
   * subscription.
   *
   * Scope: `read`.
   */
  subscribe(params: types.PushSubscribeParams): Promise<types.Done> {
    return this.#call("push/subscribe", params) as Promise<types.Done>;
  }

  /**
   * Ends the calling device's subscription to pushes.
   *
   * Scope: `read`.
   */
  unsubscribe(): Promise<types.Done> {
    return this.#call("push/unsubscribe", {}) as Promise<types.Done>;
  }
}

export class Methods {
  readonly #call: Call;
  readonly server: ServerMethods;
  readonly session: SessionMethods;
  readonly option: OptionMethods;
  readonly alert: AlertMethods;
  readonly message: MessageMethods;
  readonly turn: TurnMethods;
  readonly command: CommandMethods;
  readonly request: RequestMethods;
  readonly transcript: TranscriptMethods;
  readonly event: EventMethods;
  readonly image: ImageMethods;
  readonly history: HistoryMethods;
  readonly conversation: ConversationMethods;
  readonly review: ReviewMethods;
  readonly pullRequest: PullRequestMethods;
  readonly bin: BinMethods;
  readonly shell: ShellMethods;
  readonly terminal: TerminalMethods;
  readonly task: TaskMethods;
  readonly away: AwayMethods;
  readonly schedule: ScheduleMethods;
  readonly workflow: WorkflowMethods;
  readonly project: ProjectMethods;
  readonly trust: TrustMethods;
  readonly agent: AgentMethods;
  readonly skill: SkillMethods;
  readonly environment: EnvironmentMethods;
  readonly mcpServer: McpServerMethods;
  readonly file: FileMethods;
  readonly plugin: PluginMethods;
  readonly model: ModelMethods;
  readonly provider: ProviderMethods;
  readonly audit: AuditMethods;
  readonly usage: UsageMethods;
  readonly host: HostMethods;
  readonly device: DeviceMethods;
  readonly push: PushMethods;

  constructor(call: Call) {
    this.#call = call;
    this.server = new ServerMethods(call);
    this.session = new SessionMethods(call);
    this.option = new OptionMethods(call);
    this.alert = new AlertMethods(call);
    this.message = new MessageMethods(call);
    this.turn = new TurnMethods(call);
    this.command = new CommandMethods(call);
    this.request = new RequestMethods(call);
    this.transcript = new TranscriptMethods(call);
    this.event = new EventMethods(call);
    this.image = new ImageMethods(call);
    this.history = new HistoryMethods(call);
    this.conversation = new ConversationMethods(call);
    this.review = new ReviewMethods(call);
    this.pullRequest = new PullRequestMethods(call);
    this.bin = new BinMethods(call);
    this.shell = new ShellMethods(call);
    this.terminal = new TerminalMethods(call);
    this.task = new TaskMethods(call);
    this.away = new AwayMethods(call);
    this.schedule = new ScheduleMethods(call);
    this.workflow = new WorkflowMethods(call);
    this.project = new ProjectMethods(call);
    this.trust = new TrustMethods(call);
    this.agent = new AgentMethods(call);
    this.skill = new SkillMethods(call);
    this.environment = new EnvironmentMethods(call);
    this.mcpServer = new McpServerMethods(call);
    this.file = new FileMethods(call);
    this.plugin = new PluginMethods(call);
    this.model = new ModelMethods(call);
    this.provider = new ProviderMethods(call);
    this.audit = new AuditMethods(call);
    this.usage = new UsageMethods(call);
    this.host = new HostMethods(call);
    this.device = new DeviceMethods(call);
    this.push = new PushMethods(call);
  }

  /**
   * Says who is calling. On the server's socket it has to come first; `ws api` has already called it. Calling it
   * again can give scopes up, and never gets any back.
   */
  initialize(params: types.InitializeParams): Promise<types.Initialized> {
    return this.#call("initialize", params) as Promise<types.Initialized>;
  }
}
