// One `ws api` child: the calls that wait for its replies, and the listeners that wait for its notifications.

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";

import type { Call } from "./paging.js";
import { ERROR_CODES, type ErrorName, type Notification, type Scope } from "./types.js";

const MAX_UNREAD_NOTIFICATIONS = 10_000;
const MAX_STDERR_LENGTH = 4096;

/** A call failed. `name` is for programs to branch on, and `message` is for people. */
export class WsError extends Error {
  constructor(
    override readonly name: ErrorName,
    message: string,
    readonly code: number = ERROR_CODES[name],
  ) {
    super(message);
  }
}

/** Says how to run `ws`. */
export interface Program {
  /** The `ws` to run. Without it, the one on the PATH. */
  path?: string;
  /** Work on this machine, over SSH. */
  host?: string;
  /** Keep only these scopes. */
  scopes?: Scope[];
  /** The folder that calls mean where they name none. With `host`, it is on that machine. */
  cwd?: string;
  /** Added to the environment of `ws api`, which new sessions get unless they are on a `host`. */
  variables?: Record<string, string>;
}

function start({ path = "ws", host, cwd, variables }: Program, command: string[]): ChildProcessWithoutNullStreams {
  const env = { ...process.env, ...variables };
  if (host === undefined) return spawn(path, command, { cwd, env });
  return spawn(path, [cwd ? `--host=${host}:${cwd}` : `--host=${host}`, ...command], { env });
}

/** Unlike `ws api`, this does not start a server. */
export function isServerRunning(program: Program): Promise<boolean> {
  return new Promise((resolve, reject) => {
    const child = start(program, ["server", "status"]);
    child.on("error", reject).on("close", (status) => {
      resolve(status === 0);
    });
  });
}

/** Gives the notifications that have come since it was made, to one `for await`. Leaving that loop closes it. */
export class Listener implements AsyncIterable<Notification> {
  readonly #unread: Notification[] = [];
  readonly #onEnd: () => void;
  #wake: (() => void) | undefined;
  #hasEnded = false;
  #error: Error | undefined;

  /** @internal */
  constructor(onEnd: () => void) {
    this.#onEnd = onEnd;
  }

  /** @internal */
  push(notification: Notification): void {
    if (this.#unread.length >= MAX_UNREAD_NOTIFICATIONS) {
      // To stop reading from the child would also hold up the replies.
      this.close(new WsError("overloaded", "notifications came faster than they were read; subscribe again"));
      return;
    }
    this.#unread.push(notification);
    this.#wake?.();
  }

  /** Stops collecting. The loop gets what is unread, and then ends, or throws the error. */
  close(error?: Error): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    this.#error = error;
    this.#onEnd();
    this.#wake?.();
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Notification> {
    try {
      for (;;) {
        const notification = this.#unread.shift();
        if (notification) yield notification;
        else if (this.#error) throw this.#error;
        else if (this.#hasEnded) return;
        else await new Promise<void>((resolve) => (this.#wake = resolve));
      }
    } finally {
      this.close();
    }
  }
}

interface Reply {
  id: number;
  result?: unknown;
  error?: { code: number; message: string; data: { name: ErrorName } };
}

interface OpenCall {
  resolve: (result: unknown) => void;
  reject: (error: WsError) => void;
}

export class Connection {
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #exited: Promise<void>;
  readonly #openCalls = new Map<number, OpenCall>();
  readonly #listeners = new Set<Listener>();
  #lastId = 0;
  #partialLine = "";
  #whyEnded: string | undefined;

  constructor(program: Program) {
    const child = start(program, program.scopes ? ["api", `--scope=${program.scopes.join(",")}`] : ["api"]);
    this.#child = child;
    let stderr = "";
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      stderr = (stderr + text).slice(-MAX_STDERR_LENGTH);
    });
    child.stdout.setEncoding("utf8").on("data", (text: string) => {
      this.#read(text);
    });
    // A write fails only when the child has gone, and its end then says why.
    child.stdin.on("error", () => undefined);
    child.on("error", (error) => {
      this.#end(`cannot run ws: ${error.message}`);
    });
    this.#exited = new Promise((resolve) => {
      child.on("close", (status, signal) => {
        this.#end(stderr.trim() || `\`ws api\` ended with ${signal ?? `status ${String(status)}`}`);
        resolve();
      });
    });
  }

  readonly call: Call = (method, params, options) =>
    new Promise((resolve, reject) => {
      if (this.#whyEnded !== undefined) throw new WsError("disconnected", this.#whyEnded);
      const id = ++this.#lastId;
      const line = JSON.stringify({ jsonrpc: "2.0", id, method, params, idempotency_key: options?.idempotencyKey });
      this.#openCalls.set(id, { resolve, reject });
      this.#child.stdin.write(`${line}\n`);
    });

  listen(): Listener {
    const listener: Listener = new Listener(() => this.#listeners.delete(listener));
    this.#listeners.add(listener);
    if (this.#whyEnded !== undefined) listener.close(new WsError("disconnected", this.#whyEnded));
    return listener;
  }

  async close(): Promise<void> {
    for (const listener of this.#listeners) listener.close();
    this.#end("the client was closed");
    await this.#exited;
  }

  #end(why: string): void {
    if (this.#whyEnded !== undefined) return;
    this.#whyEnded = why;
    for (const call of this.#openCalls.values()) call.reject(new WsError("disconnected", why));
    this.#openCalls.clear();
    for (const listener of this.#listeners) listener.close(new WsError("disconnected", why));
    // The end of its input would not do: `ws api` then still waits for the replies that are due.
    if (this.#child.pid !== undefined) this.#child.kill("SIGKILL");
  }

  /** Node's own `readline` also splits at U+2028 in some versions, and JSON may have that in a string. */
  #read(text: string): void {
    const pieces = text.split("\n");
    const rest = pieces.pop() ?? "";
    try {
      for (const piece of pieces) {
        this.#take(JSON.parse(this.#partialLine + piece) as Reply | Notification);
        this.#partialLine = "";
      }
    } catch (error) {
      this.#end(`\`ws api\` wrote something that is no message: ${String(error)}`);
    }
    this.#partialLine += rest;
  }

  #take(message: Reply | Notification): void {
    if (!("id" in message)) {
      for (const listener of this.#listeners) listener.push(message);
      return;
    }
    const { id, result, error } = message;
    const call = this.#openCalls.get(id);
    if (error) call?.reject(new WsError(error.data.name, error.message, error.code));
    else call?.resolve(result);
    this.#openCalls.delete(id);
  }
}
