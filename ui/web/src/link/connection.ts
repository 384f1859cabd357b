// A WebSocket to one server, which is opened again whenever it is lost.

import { signal } from "@preact/signals";
import type { Call } from "ws/paging.js";
import type { ErrorName, Initialized, Notification, Scope } from "ws/types.js";

/** The server closes with this when it does not know the token. */
const UNAUTHORISED = 4401;
const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 5000;
/** A socket can look open long after a phone has slept or changed networks. */
const PING_GAP_MS = 20_000;
const PING_PATIENCE_MS = 5000;

export class CallError extends Error {
  constructor(
    readonly kind: ErrorName,
    message: string,
  ) {
    super(message);
  }
}

export function isLostLink(error: unknown): boolean {
  return error instanceof CallError && error.kind === "disconnected";
}

interface Reply {
  id: number;
  result?: unknown;
  error?: { message: string; data?: { name: ErrorName } };
}

interface OpenCall {
  resolve: (result: unknown) => void;
  reject: (error: CallError) => void;
}

export class Connection {
  /** It is 0 while there is no link, and a new number for each link, so that subscriptions know to start again. */
  readonly link = signal(0);
  readonly scopes = signal<Scope[]>([]);
  /** Why there is no link, once a try has failed. */
  readonly trouble = signal<string | null>(null);

  readonly #openCalls = new Map<number, OpenCall>();
  readonly #listeners = new Set<(notification: Notification) => void>();
  readonly #closing = new AbortController();
  #socket: WebSocket | undefined;
  #lastId = 0;
  #lastLink = 0;
  #retryMs = FIRST_RETRY_MS;
  #timer: number | undefined;

  constructor(
    private readonly path: string,
    private readonly token: string,
    private readonly onRefused: () => void,
  ) {
    const options = { signal: this.#closing.signal };
    document.addEventListener("visibilitychange", () => this.#check(), options);
    addEventListener("online", () => this.#check(), options);
    this.#open();
  }

  readonly call: Call = (method, params, options) =>
    new Promise((resolve, reject) => {
      if (this.#socket?.readyState !== WebSocket.OPEN) throw new CallError("disconnected", "There is no link to ws.");
      const id = ++this.#lastId;
      this.#openCalls.set(id, { resolve, reject });
      this.#socket.send(
        JSON.stringify({ jsonrpc: "2.0", id, method, params, idempotency_key: options?.idempotencyKey }),
      );
    });

  /** Gives the function that ends the listening. */
  listen(listener: (notification: Notification) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  close(): void {
    this.#closing.abort();
    this.#drop();
  }

  #open(): void {
    const socket = new WebSocket(location.origin.replace(/^http/, "ws") + this.path);
    this.#socket = socket;
    socket.onopen = () => void this.#greet();
    socket.onmessage = (event: MessageEvent<string>) => this.#take(JSON.parse(event.data) as Reply | Notification);
    socket.onclose = ({ code, reason }) => {
      if (code === UNAUTHORISED) this.onRefused();
      else this.#retry(reason);
    };
    this.#after(PING_GAP_MS, () => this.#retry(""));
  }

  async #greet(): Promise<void> {
    try {
      const greeting = (await this.call("initialize", { client: "page", token: this.token })) as Initialized;
      this.scopes.value = greeting.scopes;
      this.trouble.value = null;
      this.#retryMs = FIRST_RETRY_MS;
      this.link.value = ++this.#lastLink;
      this.#after(PING_GAP_MS, () => this.#check());
    } catch (error) {
      // The server closes the socket next, and its code says whether to try again.
      if (error instanceof CallError && error.kind !== "disconnected") this.trouble.value = error.message;
    }
  }

  #check(): void {
    if (document.hidden) return;
    if (this.#socket === undefined) {
      this.#open();
    } else if (this.link.value > 0) {
      const link = this.link.value;
      const answered = () => {
        if (this.link.value === link) this.#after(PING_GAP_MS, () => this.#check());
      };
      this.#after(PING_PATIENCE_MS, () => this.#retry(""));
      this.call("server/get", {}).then(answered, answered);
    }
  }

  #retry(reason: string): void {
    this.#drop();
    this.trouble.value = reason || (this.trouble.value ?? "The link is down.");
    this.#after(this.#retryMs, () => this.#open());
    this.#retryMs = Math.min(this.#retryMs * 2, LONGEST_RETRY_MS);
  }

  #drop(): void {
    clearTimeout(this.#timer);
    if (this.#socket) {
      this.#socket.onopen = this.#socket.onmessage = this.#socket.onclose = null;
      this.#socket.close();
      this.#socket = undefined;
    }
    this.link.value = 0;
    const lost = new CallError("disconnected", "The link was lost before ws answered. Look whether it took effect.");
    for (const call of this.#openCalls.values()) call.reject(lost);
    this.#openCalls.clear();
  }

  /** One thing at a time is due: the next try, the next ping, or giving up on one. */
  #after(milliseconds: number, act: () => void): void {
    clearTimeout(this.#timer);
    this.#timer = window.setTimeout(act, milliseconds);
  }

  #take(message: Reply | Notification): void {
    if (!("id" in message)) {
      for (const listener of this.#listeners) listener(message);
      return;
    }
    const call = this.#openCalls.get(message.id);
    this.#openCalls.delete(message.id);
    if (message.error) call?.reject(new CallError(message.error.data?.name ?? "failed", message.error.message));
    else call?.resolve(message.result);
  }
}
